"""The documented files under a results folder: how they are written, and read back."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from volgrid.evaluation.columns import Columns
from volgrid.evaluation.slices import Cell
from volgrid.evaluation.tables import declared
from volgrid.report.table_files import read_table, write_csv, write_table

OUTLOOK = "outlook.csv"
OUT_OF_DATE = "OUT_OF_DATE.txt"
CELL_COLUMNS = ["origin", "target_time", "forecast", "realized", "stand_in", "floored"]


def cell_path(cell: Cell) -> str:
    return f"forecasts/{cell.asset}/{cell.estimator}/h{cell.horizon}/{cell.model}.parquet"


def _cell_at(path: Path) -> Cell | None:
    """The cell that a file under `forecasts/` is named after."""
    asset, estimator, horizon, _ = path.parts[-4:]
    return Cell(asset, estimator, int(horizon[1:]), path.stem) if horizon[1:].isdecimal() else None


def write_cells(cells: Iterable[tuple[Cell, Columns]], root: Path) -> None:
    """A file records its own place, which tells it from a copy that a user made."""
    for cell, columns in cells:
        table = pa.table(columns, metadata={"volgrid": json.dumps({"path": cell_path(cell)})})
        (root / cell_path(cell)).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, root / cell_path(cell), use_dictionary=False, write_statistics=False)


def read_cell(path: Path) -> Columns:
    table = pq.ParquetFile(path).read(CELL_COLUMNS, use_threads=False)
    return {name: table[name].to_numpy() for name in CELL_COLUMNS}


def write_tables(tables: Mapping[str, pd.DataFrame], root: Path) -> None:
    for name, table in tables.items():
        if name == "outlook":
            write_csv(table, root / OUTLOOK)
        elif declared(name).files:
            write_table(table, root / "tables" / name)


def own_cells(root: Path) -> Iterator[tuple[Cell, Path]]:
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


def _scored_cells(root: Path) -> set[Cell]:
    try:
        return {Cell(*row) for row in read_table(root / "tables" / "losses.csv")[list(Cell._fields)].values}
    except (OSError, ValueError, KeyError):
        return set()
