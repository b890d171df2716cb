"""The documented files under a results folder: tables as CSV and LaTeX, and cells as Parquet."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from volgrid.evaluation.columns import Columns
from volgrid.evaluation.risk_history import HISTORY_COLUMNS, RiskHistory
from volgrid.evaluation.slices import CellKey
from volgrid.evaluation.tables import declared
from volgrid.report.table_writing import FORMULA, write_csv, write_table
from volgrid.results.file_names import HISTORY, OUTLOOK

TEXTS = (
    *("asset", "estimator", "model", "model_a", "model_b", "symbol", "market", "group", "regime", "variant", "best"),
    *("portfolio", "warnings", "note", "reason", "data_hash", "events", "beaten_by", "dates", "text", "advice"),
    *("input", "inputs", "outside_inputs", "settings", "scenario", "currency", "lenders"),
    *("deciding_asset", "deciding_day", "left_out_models", "left_out_assets", "short_assets", "examples"),
    *("pretrained_on", "fell_back_to"),
)
TIMES = ("origin", "time", "first", "last", "test_start", "through", "start", "end")


def read_table(path: Path) -> pd.DataFrame:
    """A table's CSV file. Names such as NA and 000001 stay text, and the guard against formulas is taken off."""
    table = pd.read_csv(path, dtype=dict.fromkeys(TEXTS, "str"), keep_default_na=False, na_values=[""])
    for name in table.select_dtypes("str"):
        table[name] = table[name].fillna("").str.replace(f"^'({FORMULA})", r"\1", regex=True)
    for name in table.columns.intersection(TIMES):
        table[name] = pd.to_datetime(table[name], format="ISO8601")
    return table


CELL_COLUMNS = ["origin", "target_time", "forecast", "realized", "stand_in", "floored"]


def cell_path(cell: CellKey) -> str:
    return f"forecasts/{cell.asset}/{cell.estimator}/h{cell.horizon}/{cell.model}.parquet"


def _cell_at(path: Path) -> CellKey | None:
    """The cell that a file under `forecasts/` is named after."""
    asset, estimator, horizon, _ = path.parts[-4:]
    return CellKey(asset, estimator, int(horizon[1:]), path.stem) if horizon[1:].isdecimal() else None


def write_cells(cells: Iterable[tuple[CellKey, Columns]], root: Path) -> None:
    """A file records its own place, which tells it from a copy that a user made."""
    for cell, columns in cells:
        table = pa.table(columns, metadata={"volgrid": json.dumps({"path": cell_path(cell)})})
        _write_parquet(table, root / cell_path(cell), ["origin", "target_time"], ["forecast", "realized", "stand_in"])


def _write_parquet(
    table: pa.Table, path: Path, times: list[str], figures: list[str], labels: Sequence[str] = ()
) -> None:
    """With the encodings that suit rising `times`, `figures` that seldom repeat, and `labels` that often do."""
    encodings = dict.fromkeys(times, "DELTA_BINARY_PACKED") | dict.fromkeys(figures, "BYTE_STREAM_SPLIT")
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"compression": "zstd", "write_statistics": False}
    pq.write_table(table, path, use_dictionary=list(labels), column_encoding=encodings, **options)


def read_cell(path: Path) -> Columns:
    table = pq.ParquetFile(path).read(CELL_COLUMNS, use_threads=False)
    return {name: table[name].to_numpy() for name in CELL_COLUMNS}


def _history_table(own: RiskHistory) -> pa.Table:
    labels = {name: pa.repeat(value, len(own)) for name, value in own.cell._asdict().items()}
    return pa.table(labels | own.figures()).select(HISTORY_COLUMNS)


def history_frame(histories: Iterable[RiskHistory]) -> pd.DataFrame:
    tables = list(map(_history_table, histories))
    return pa.concat_tables(tables).to_pandas() if tables else pd.DataFrame(columns=HISTORY_COLUMNS)


def history_path(name: str) -> str:
    return f"{HISTORY}/{name}.parquet"


def write_histories(histories: Iterable[RiskHistory], root: Path) -> None:
    """A file for each asset or book."""
    for asset, own in groupby(histories, lambda history: history.cell.asset):
        table, labels = pa.concat_tables(map(_history_table, own)), [*CellKey._fields, "level"]
        _write_parquet(table, root / history_path(asset), ["origin"], ["var", "es"], labels)


def read_histories(root: Path) -> pd.DataFrame:
    tables = [pq.read_table(file) for file in sorted(root.glob(f"{HISTORY}/[!._]*.parquet"))]
    tables = [table for table in tables if table.column_names == list(HISTORY_COLUMNS)]
    return pa.concat_tables(tables).to_pandas() if tables else history_frame([])


def write_tables(tables: Mapping[str, pd.DataFrame], root: Path) -> None:
    for name, table in tables.items():
        if name == "outlook":
            write_csv(table, root / OUTLOOK)
        elif declared(name).files:
            write_table(table, root / "tables" / name)


def own_cells(root: Path) -> Iterator[tuple[CellKey, Path]]:
    """The files that volgrid wrote under `forecasts/`, and not a user's copies of them."""
    scored = cache(partial(_scored_cells, root))
    for path in sorted(root.glob("forecasts/*/*/h*/*.parquet")):
        try:
            place = json.loads(pq.read_metadata(path).metadata[b"volgrid"]).get("path")
        except (OSError, ValueError, KeyError, TypeError):
            continue
        # The cells of release 0.1 record no place, so they are known by its table of losses.
        if (cell := _cell_at(path)) and (place == cell_path(cell) if place else cell in scored()):
            yield cell, path


def _scored_cells(root: Path) -> set[CellKey]:
    try:
        return {CellKey(*row) for row in read_table(root / "tables" / "losses.csv")[list(CellKey._fields)].values}
    except (OSError, ValueError, KeyError):
        return set()
