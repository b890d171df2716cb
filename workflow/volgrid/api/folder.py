"""The documented files under a results folder: how they are written, and read back."""

import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from volgrid.api.scoring import Cell
from volgrid.evaluation.columns import Columns

OUTLOOK = "outlook.csv"
OUT_OF_DATE = "OUT_OF_DATE.txt"
NAMES = ("asset", "estimator", "model", "model_a", "model_b", "symbol", "market", "group", "regime", "variant", "best")
TEXTS = (*NAMES, "portfolio", "warnings", "note", "reason", "data_hash", "events", "beaten_by")
TIMES = ("origin", "time", "first", "last", "test_start", "through")


def cell_path(cell: Cell) -> str:
    return f"forecasts/{cell.asset}/{cell.estimator}/h{cell.horizon}/{cell.model}.parquet"


def cell_at(path: Path) -> Cell | None:
    """The cell that a file under `forecasts/` is named after."""
    asset, estimator, horizon, _ = path.parts[-4:]
    return Cell(asset, estimator, int(horizon[1:]), path.stem) if horizon[1:].isdecimal() else None


def cell_bytes(cell: Cell, columns: Columns) -> bytes:
    """The file records its own place, which tells it from a copy that a user made."""
    table = pa.table(columns, metadata={"volgrid": json.dumps({"path": cell_path(cell)})})
    stream = pa.BufferOutputStream()
    pq.write_table(table, stream, use_dictionary=False, write_statistics=False)
    return bytes(stream.getvalue().to_pybytes())


def own_cells(root: Path) -> Iterator[tuple[Cell, Path]]:
    """The files that volgrid wrote under `forecasts/`, and not a user's copies of them."""
    scored = cache(partial(_scored_cells, root))
    for path in sorted(root.glob("forecasts/*/*/h*/*.parquet")):
        try:
            place = json.loads(pq.read_metadata(path).metadata[b"volgrid"]).get("path")
        except (OSError, ValueError, KeyError, TypeError):
            continue
        # The cells of release 0.1 record no place, so they are known by its table of losses.
        if (cell := cell_at(path)) and (place == cell_path(cell) if place else cell in scored()):
            yield cell, path


def _scored_cells(root: Path) -> set[Cell]:
    try:
        return {Cell(*row) for row in read_table(root / "tables" / "losses.csv")[list(Cell._fields)].values}
    except (OSError, ValueError, KeyError):
        return set()


def read_table(path: Path) -> pd.DataFrame:
    """A table's CSV file. Names such as NA and 000001 stay text, and the guard against formulas is taken off."""
    table = pd.read_csv(path, dtype=dict.fromkeys(TEXTS, "str"), keep_default_na=False, na_values=[""])
    for name in table.select_dtypes("str"):
        table[name] = table[name].fillna("").str.replace(r"^'([-=+@\t\r])", r"\1", regex=True)
    for name in table.columns.intersection(TIMES):
        table[name] = pd.to_datetime(table[name], format="ISO8601")
    return table
