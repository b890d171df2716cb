"""`Results`, which `volgrid.backtest` returns from memory and `volgrid.load` reads from a finished run's folder."""

import html
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.files import write_if_changed
from volgrid.core.settings import unknown_name_message
from volgrid.core.wording import join_names
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.risk_history import RiskHistory
from volgrid.evaluation.slices import CellKey
from volgrid.evaluation.verdict import Verdict
from volgrid.monitoring.ledger.issues import read_ledger
from volgrid.report.findings import Findings
from volgrid.report.verdict_text import ranking_caveats, verdict_sentences
from volgrid.results.file_names import OUT_OF_DATE, OUTLOOK, RISK_HISTORY
from volgrid.results.provenance import report_provenance
from volgrid.results.result_files import (
    CELL_COLUMNS,
    find_cell_files,
    history_frame,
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

    from volgrid.report.figures.drawing import Drawing

# The columns of the empty leaderboard that a printed `Results` shows if the study has none.
SUMMARY_COLUMNS = ["group", "model", "qlike_ratio", "low", "high", "versus_benchmark"]


@dataclass(repr=False)
class Results:
    """The results of a study. Get them from `volgrid.backtest` or `volgrid.load`.

    Attributes
    ----------
    name : str
        The study's name.
    verdict : str
        Which model is best, and whether the difference is significant, in sentences.
    tables : dict of pandas.DataFrame
        Every table by name, such as `leaderboard`, `losses`, `dm` and `risk`. docs/study.md describes them.
    outlook : pandas.DataFrame
        Each model's volatility, VaR and ES from the last bar, as `volgrid.forecast` gives them.
    forecasts : pandas.DataFrame
        Every out-of-sample forecast beside the variance that followed, in squared log returns per period.
    risk_history : pandas.DataFrame
        Every date's volatility, VaR and ES, with the return that followed. It starts after `risk.min_history` earlier
        forecasts, and so by default after 1,000 periods.
    failures : pandas.DataFrame
        Each asset, estimator and model that is missing, and why.
    ledger : pandas.DataFrame
        The forecasts that `volgrid update` has issued, if the results were loaded from its folder.
    figures : list of str
        The names that `plot` takes.
    findings
        What `volgrid.report.paper.write_paper` takes. Loaded results have None.

    Examples
    --------
    >>> import volgrid
    >>> from arch.data import sp500
    >>> results = volgrid.backtest(sp500.load(), models=["ewma"], estimators="parkinson", horizons=[1])
    >>> list(results.tables["leaderboard"]["model"])
    ['log_har', 'ewma']
    >>> results.forecasts.groupby("model").size().to_dict()
    {'ewma': 4281, 'log_har': 4281}
    >>> results.failures.empty
    True
    """

    name: str
    tables: dict[str, pd.DataFrame]
    outlook: pd.DataFrame
    # Loads the forecasts of each asset, estimator, horizon and model, which may be many.
    cells: Callable[[], Iterable[tuple[CellKey, Columns]]]
    # Loaded results have their folder, and notes on any file in it that is old or unreadable.
    root: Path | None = None
    notes: list[str] = field(default_factory=list)
    # Results in memory have the three fields below instead.
    findings: Findings | None = None
    histories: list[RiskHistory] = field(default_factory=list)
    study: Study | None = None

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """A row for each asset, estimator, horizon, model and origin whose outcome is known."""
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
        """Each asset, estimator and model that has no results, with the reason."""
        return self.tables.get("failures", pd.DataFrame(columns=FAILURE_COLUMNS))

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """Every forecast that `volgrid update` has issued, oldest first."""
        return read_ledger(self.root)

    @property
    def verdict(self) -> str:
        """What the tests say, in sentences."""
        sentences = list(self.notes)
        # The leaderboard of release 0.1 lacks the columns that a verdict needs.
        if "deciding_asset" in self.tables.get("leaderboard", ()):
            for group, ranking in self.tables["leaderboard"].groupby("group", sort=False):
                verdict = Verdict.from_ranking(ranking)
                text = " ".join([*verdict_sentences(verdict), *ranking_caveats(verdict, self.failures)])
                sentences.append(f"{group}: {text}")
        if len(self.failures):
            sentences.append(
                f"Some models failed on {join_names(self.failures['asset'].unique())}; `failures` says why."
            )
        return "\n".join(sentences)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the tables, the outlook and the forecasts into a new or empty folder, which `volgrid.load` opens.

        Figures and the report are not saved. Returns the folder's path.
        """
        root = Path(path).expanduser()
        if root.exists() and (not root.is_dir() or any(root.iterdir())):
            raise VolgridError(f"{root} is not empty and is left as it is; choose another folder")
        root.mkdir(parents=True, exist_ok=True)
        write_tables(self.tables | {"outlook": self.outlook}, root)
        write_cells(self.cells(), root)
        write_histories(self.histories, root)
        if self.root and (self.root / RISK_HISTORY).is_dir():
            shutil.copytree(self.root / RISK_HISTORY, root / RISK_HISTORY)
        return root

    @property
    def figures(self) -> list[str]:
        """The names that `plot` takes."""
        if self.findings:
            return [drawing.name for drawing in self._drawings()]
        return sorted(file.stem for file in self._published("figures").glob("*.png"))

    def plot(self, name: str = "leaderboard") -> "Figure":
        """Draw one of the `figures` as a matplotlib figure, whose label is its caption.

        Loaded results show the picture that their run saved.
        """
        from volgrid.report.figures.gallery import figure_from_png  # Importing matplotlib takes a second.

        names = []
        for drawing in self._drawings():
            if drawing.name == name:
                drawing.figure.set_label(drawing.caption)
                return drawing.figure
            names.append(drawing.name)
        if not self.findings:
            names = self.figures
            if name in names:
                return figure_from_png(self._published("figures") / f"{name}.png")
        raise VolgridError(unknown_name_message("figure", name, names))

    def write_report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write the interactive report as one HTML file, in place of any earlier one, and return its path.

        Results that were loaded from the folder of `save` have no report, and raise VolgridError.
        """
        from volgrid.report.page.rendering import render_page

        target = Path(path).expanduser()
        if target.suffix.lower() not in (".html", ".htm"):
            raise VolgridError(f"the report is a web page, so end its name in .html (got {target})")
        if self.findings and self.study:
            cells = dict(self.cells())
            pictures = [drawing.picture() for drawing in self._drawings()]
            page = render_page(
                self.findings, pictures, report_provenance(self.study), lambda *key: cells.get(CellKey(*key))
            )
        else:
            page = self._published("report.html").read_text(encoding="utf-8")
        write_if_changed(target, page.encode())
        return target

    def _drawings(self) -> Iterator["Drawing"]:
        from volgrid.report.figures.gallery import draw_all_figures

        return draw_all_figures(self.findings) if self.findings else iter(())

    def _published(self, name: str) -> Path:
        """Give the path of a file or folder that a loaded run wrote, or raise VolgridError if there is none."""
        if not self.root or not (self.root / name).exists():
            raise VolgridError(f"these results have no {name}; use those that `backtest` returns, or of `volgrid run`")
        return self.root / name

    def _summary_table(self) -> pd.DataFrame:
        """Return the leaderboard's columns up to `versus_benchmark`, rounded for printing."""
        board = self.tables.get("leaderboard", pd.DataFrame(columns=SUMMARY_COLUMNS))
        return board.loc[:, :"versus_benchmark"].round(3)

    def __repr__(self) -> str:
        board = self._summary_table().to_string(index=False)
        return f"Results of {self.name}\n{self.verdict}\n\n{board}\n\nTables: {', '.join(sorted(self.tables))}"

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self.verdict.splitlines())
        tables = html.escape(", ".join(sorted(self.tables)))
        board = self._summary_table().to_html(index=False, border=0)
        return f"<h4>Results of {html.escape(self.name)}</h4>{lines}{board}<p><small>Tables: {tables}</small></p>"


def load(path: str | os.PathLike[str]) -> Results:
    """Open the results of `volgrid run`, or those that `Results.save` wrote.

    Parameters
    ----------
    path
        The study's folder, such as ``"results/demo"``. Folders of earlier releases open too.

    Returns
    -------
    Results
        The tables are read at once, and the forecasts when they are first used. If the folder is out of date, or a
        table cannot be read, `Results.verdict` says so.

    Raises
    ------
    VolgridError
        If the folder holds no results.

    Examples
    --------
    >>> import volgrid
    >>> from arch.data import sp500
    >>> folder = volgrid.backtest(sp500.load(), models=["ewma"], horizons=[1]).save("saved")
    >>> sorted(volgrid.load(folder).tables["leaderboard"]["model"])
    ['ewma', 'log_har']
    """
    root = Path(path).expanduser()
    table_files = sorted(root.glob("tables/*.csv"))
    if not table_files and not (root / OUTLOOK).is_file() and not (root / "ledger").is_dir():
        raise VolgridError(f"{root} holds no results; give the folder of a study, such as results/demo")

    def cells() -> Iterable[tuple[CellKey, Columns]]:
        return ((cell, read_cell(file)) for cell, file in find_cell_files(root))

    notes = [" ".join(file.read_text(encoding="utf-8").split()) for file in root.glob(OUT_OF_DATE)]
    outlook = read_table(root / OUTLOOK) if (root / OUTLOOK).is_file() else pd.DataFrame()
    tables = {}
    for file in table_files:
        try:
            tables[file.stem] = read_table(file)
        except ValueError:
            notes.append(f"tables/{file.name} cannot be read, and is left out.")
    return Results(root.resolve().name, tables, outlook, cells, root, notes)
