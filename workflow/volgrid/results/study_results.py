"""The results of a study, in memory or from its folder."""

import html
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.files import write_if_changed
from volgrid.core.settings import unknown
from volgrid.core.wording import listing
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.risk_history import RiskHistory
from volgrid.evaluation.slices import CellKey
from volgrid.evaluation.verdict import Verdict
from volgrid.monitoring.ledger.issues import read_ledger
from volgrid.report.answer import caveats_of, verdict_sentences
from volgrid.report.findings import Findings
from volgrid.results.file_names import HISTORY, OUT_OF_DATE, OUTLOOK
from volgrid.results.result_files import (
    CELL_COLUMNS,
    history_frame,
    own_cells,
    read_cell,
    read_histories,
    read_table,
    write_cells,
    write_histories,
    write_tables,
)
from volgrid.results.scores import FAILURE_COLUMNS
from volgrid.study.definition import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from volgrid.report.figures.common import Drawing

SHOWN = ["group", "model", "qlike_ratio", "low", "high", "versus_benchmark"]


@dataclass(repr=False)
class Results:
    """`tables` holds every table by name, `outlook` the forecasts from the last bar, and `forecasts` all the others."""

    name: str
    tables: dict[str, pd.DataFrame]
    outlook: pd.DataFrame
    cells: Callable[[], Iterable[tuple[CellKey, Columns]]]
    root: Path | None = None
    findings: Findings | None = None
    notes: list[str] = field(default_factory=list)
    histories: list[RiskHistory] = field(default_factory=list)
    study: Study | None = None

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """A row for each asset, estimator, horizon, model and origin whose target is known."""
        cells = dict(self.cells())
        if not cells:
            return pd.DataFrame(columns=[*CellKey._fields, *CELL_COLUMNS])
        keys = pd.DataFrame(list(cells))
        rows = keys.loc[keys.index.repeat([len(cell["origin"]) for cell in cells.values()])].reset_index(drop=True)
        return rows.assign(**{name: np.concatenate([cell[name] for cell in cells.values()]) for name in CELL_COLUMNS})

    @cached_property
    def risk_history(self) -> pd.DataFrame:
        """Every origin's volatility, VaR and ES at each horizon and level, with the return that followed."""
        return read_histories(self.root) if self.root else history_frame(self.histories)

    @property
    def failures(self) -> pd.DataFrame:
        return self.tables.get("failures", pd.DataFrame(columns=FAILURE_COLUMNS))

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """Every forecast that `volgrid update` has issued, oldest first."""
        return read_ledger(self.root)

    @property
    def verdict(self) -> str:
        """What the tests say, in sentences."""
        sentences = list(self.notes)
        leaderboard = self.tables.get("leaderboard", pd.DataFrame())
        # Release 0.1 lacks the columns that a verdict rests on.
        for group, board in leaderboard.groupby("group", sort=False) if "deciding_asset" in leaderboard else ():
            verdict = Verdict.of(board)
            sentences.append(f"{group}: {' '.join([*verdict_sentences(verdict), *caveats_of(verdict, self.failures)])}")
        if len(self.failures):
            sentences.append(f"Some models failed on {listing(self.failures['asset'].unique())}; `failures` says why.")
        return "\n".join(sentences)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the tables, the outlook and the forecasts into a new or empty folder, which `volgrid.load` opens."""
        root = Path(path).expanduser()
        if root.exists() and (not root.is_dir() or any(root.iterdir())):
            raise VolgridError(f"{root} is not empty and is left as it is; choose another folder")
        root.mkdir(parents=True, exist_ok=True)
        write_tables(self.tables | {"outlook": self.outlook}, root)
        write_cells(self.cells(), root)
        write_histories(self.histories, root)
        if self.root and (self.root / HISTORY).is_dir():
            shutil.copytree(self.root / HISTORY, root / HISTORY)
        return root

    @property
    def figures(self) -> list[str]:
        """The names that `plot` takes."""
        if self.findings:
            return [drawing.name for drawing in self._drawings()]
        return sorted(file.stem for file in self._made("figures").glob("*.png"))

    def plot(self, name: str = "leaderboard") -> "Figure":
        """One of the `figures`, with its caption as its label. That of a loaded run is its picture."""
        from volgrid.report.figures.gallery import picture_figure  # Importing matplotlib takes a second.

        names = []
        for drawing in self._drawings():
            if drawing.name == name:
                drawing.figure.set_label(drawing.caption)
                return drawing.figure
            names.append(drawing.name)
        if not self.findings and name in (names := self.figures):
            return picture_figure(self._made("figures") / f"{name}.png")
        raise VolgridError(unknown("figure", name, names))

    def write_report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """The report that `volgrid run` writes. An earlier one is replaced."""
        from volgrid.report.page.rendering import render_page
        from volgrid.results.provenance import report_provenance

        target = Path(path).expanduser()
        if target.suffix.lower() not in (".html", ".htm"):
            raise VolgridError(f"the report is a web page, so end its name in .html (got {target})")
        if self.findings and self.study:
            cells, pictures = dict(self.cells()), [drawing.picture() for drawing in self._drawings()]
            page = render_page(
                self.findings, pictures, report_provenance(self.study), lambda *key: cells.get(CellKey(*key))
            )
        else:
            page = self._made("report.html").read_text(encoding="utf-8")
        write_if_changed(target, page.encode())
        return target

    def _drawings(self) -> Iterator["Drawing"]:
        from volgrid.report.figures.gallery import draw

        return draw(self.findings) if self.findings else iter(())

    def _made(self, name: str) -> Path:
        """A file or folder of a loaded run."""
        if not self.root or not (self.root / name).exists():
            raise VolgridError(f"these results have no {name}; use those that `backtest` returns, or of `volgrid run`")
        return self.root / name

    def _board(self) -> pd.DataFrame:
        board = self.tables.get("leaderboard", pd.DataFrame(columns=SHOWN))
        return board.loc[:, :"versus_benchmark"].round(3)

    def __repr__(self) -> str:
        board, tables = self._board().to_string(index=False), ", ".join(sorted(self.tables))
        return f"Results of {self.name}\n{self.verdict}\n\n{board}\n\nTables: {tables}"

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self.verdict.splitlines())
        tables = html.escape(", ".join(sorted(self.tables)))
        board = self._board().to_html(index=False, border=0)
        return f"<h4>Results of {html.escape(self.name)}</h4>{lines}{board}<p><small>Tables: {tables}</small></p>"


def load(path: str | os.PathLike[str]) -> Results:
    """The results of a finished run, or of `Results.save`, from their folder."""
    root = Path(path).expanduser()
    tables: Mapping[str, Path] = {file.stem: file for file in sorted(root.glob("tables/*.csv"))}
    if not tables and not (root / OUTLOOK).is_file() and not (root / "ledger").is_dir():
        raise VolgridError(f"{root} holds no results; give the folder of a study, such as results/demo")

    def cells() -> Iterable[tuple[CellKey, Columns]]:
        return ((cell, read_cell(file)) for cell, file in own_cells(root))

    notes = [" ".join(file.read_text(encoding="utf-8").split()) for file in root.glob(OUT_OF_DATE)]
    outlook = read_table(root / OUTLOOK) if (root / OUTLOOK).is_file() else pd.DataFrame()
    return Results(root.resolve().name, _readable(tables, notes), outlook, cells, root, notes=notes)


def _readable(files: Mapping[str, Path], notes: list[str]) -> dict[str, pd.DataFrame]:
    tables = {}
    for name, file in files.items():
        try:
            tables[name] = read_table(file)
        except ValueError:
            notes.append(f"tables/{file.name} cannot be read, and is left out.")
    return tables
