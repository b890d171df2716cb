"""Writes and reads the files of a results folder: tables as CSV and LaTeX, and forecasts and risk histories as Parquet.

The workflow's jobs and `Results.save` write them, and `volgrid.load` reads them. A cell is one model's forecasts of one
asset, estimator and horizon, and has a file of its own. A folder may also hold files of older releases, and the user's.
"""

import fnmatch
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from volgrid.evaluation.columns import Columns
from volgrid.evaluation.risk_history import RiskHistory
from volgrid.evaluation.slices import CellKey
from volgrid.evaluation.tables import TABLES, declaration_or_default
from volgrid.report.table_writing import FORMULA_START, write_csv, write_table
from volgrid.results.file_names import OUTLOOK, RISK_HISTORY
from volgrid.results.migrations import cells_of_release_0_1, types_of_undeclared_columns

CELL_COLUMNS = ["origin", "target_time", "forecast", "realized", "stand_in", "floored"]
HISTORY_COLUMNS = [
    *("asset", "estimator", "model", "origin", "horizon", "level", "volatility", "var", "es", "return", "capital"),
]
# This column is declared as text, but pandas infers its type, so that a rolling window loads as a number of periods.
INFERRED_COLUMN = "window"


def write_tables(tables: Mapping[str, pd.DataFrame], root: Path) -> None:
    """Write the outlook into the results folder `root`, and the other published tables into its `tables/`."""
    for name, table in tables.items():
        if name == "outlook":
            write_csv(table, root / OUTLOOK)
        elif declaration_or_default(name).files:
            write_table(table, root / "tables" / name)


def read_table(path: Path) -> pd.DataFrame:
    """Read a table's CSV file, with the text and time columns that are declared for the file's name.

    Text such as NA or 000001 stays as it is, and a blank is an empty string. The apostrophe that keeps a spreadsheet
    from running text as a formula is removed. pandas infers the numbers and the flags.
    """
    types = types_of_undeclared_columns()
    if path.stem in TABLES and TABLES[path.stem].files:
        header = pd.read_csv(path, nrows=0).columns
        for pattern, kind in TABLES[path.stem].column_types.items():
            types |= dict.fromkeys([pattern] if pattern in header else fnmatch.filter(header, pattern), kind)
    text_columns = {name for name, kind in types.items() if kind == "text" and name != INFERRED_COLUMN}
    table = pd.read_csv(path, dtype=dict.fromkeys(text_columns, "str"), keep_default_na=False, na_values=[""])
    for name in table.select_dtypes("str"):
        table[name] = table[name].fillna("").str.replace(f"^'({FORMULA_START})", r"\1", regex=True)
    for name in table.columns.intersection([name for name, kind in types.items() if kind == "time"]):
        table[name] = pd.to_datetime(table[name], format="ISO8601")
    return table


def cell_path(cell: CellKey) -> str:
    return f"forecasts/{cell.asset}/{cell.estimator}/h{cell.horizon}/{cell.model}.parquet"


def write_cells(cells: Iterable[tuple[CellKey, Columns]], root: Path) -> None:
    """Write each cell to its file. The file records its own path, which distinguishes it from a user's copy."""
    for cell, columns in cells:
        _write_parquet(
            pa.table(columns, metadata={"volgrid": json.dumps({"path": cell_path(cell)})}),
            root / cell_path(cell),
            times=["origin", "target_time"],
            numbers=["forecast", "realized", "stand_in"],
        )


def read_cell(path: Path) -> Columns:
    table = pq.ParquetFile(path).read(CELL_COLUMNS, use_threads=False)
    return {name: table[name].to_numpy() for name in CELL_COLUMNS}


def find_cell_files(root: Path) -> Iterator[tuple[CellKey, Path]]:
    """Find the cells' files that volgrid wrote under `forecasts/`, and skip a user's own files and copies."""
    old_cells = cache(partial(cells_of_release_0_1, root))
    for path in sorted(root.glob("forecasts/*/*/h*/*.parquet")):
        asset, estimator, horizon_folder, _ = path.parts[-4:]
        try:
            recorded_path = json.loads(pq.read_metadata(path).metadata[b"volgrid"]).get("path")
        except (OSError, ValueError, KeyError, TypeError):
            continue
        if not horizon_folder[1:].isdecimal():
            continue
        cell = CellKey(asset, estimator, int(horizon_folder[1:]), path.stem)
        if recorded_path == cell_path(cell) or (not recorded_path and cell in old_cells()):
            yield cell, path


def history_path(name: str) -> str:
    """Return the path, within a results folder, of an asset's or a portfolio's risk history."""
    return f"{RISK_HISTORY}/{name}.parquet"


def write_histories(histories: Iterable[RiskHistory], root: Path) -> None:
    """Write one file for each asset or portfolio. The histories of one asset must be adjacent."""
    for asset, asset_histories in groupby(histories, lambda history: history.cell.asset):
        _write_parquet(
            pa.concat_tables(map(_history_table, asset_histories)),
            root / history_path(asset),
            times=["origin"],
            numbers=["var", "es"],
            labels=[*CellKey._fields, "level"],
        )


def read_histories(root: Path) -> pd.DataFrame:
    """Read all risk histories of a results folder into one frame, skipping files with other columns."""
    tables = [pq.read_table(file) for file in sorted(root.glob(f"{RISK_HISTORY}/[!._]*.parquet"))]
    return _stack_histories([table for table in tables if table.column_names == HISTORY_COLUMNS])


def history_frame(histories: Iterable[RiskHistory]) -> pd.DataFrame:
    """Return risk histories that are in memory as the frame that `read_histories` would give."""
    return _stack_histories([_history_table(history) for history in histories])


def _stack_histories(tables: list[pa.Table]) -> pd.DataFrame:
    return pa.concat_tables(tables).to_pandas() if tables else pd.DataFrame(columns=HISTORY_COLUMNS)


def _history_table(history: RiskHistory) -> pa.Table:
    labels = {name: pa.repeat(value, history.var.size) for name, value in history.cell._asdict().items()}
    return pa.table(labels | history.to_columns()).select(HISTORY_COLUMNS)


def _write_parquet(
    table: pa.Table, path: Path, times: list[str], numbers: list[str], labels: Sequence[str] = ()
) -> None:
    """Write a table with the encodings that suit ascending `times`, distinct `numbers` and repeated `labels`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(
        table,
        path,
        use_dictionary=list(labels),
        column_encoding=dict.fromkeys(times, "DELTA_BINARY_PACKED") | dict.fromkeys(numbers, "BYTE_STREAM_SPLIT"),
        compression="zstd",
        write_statistics=False,
    )
