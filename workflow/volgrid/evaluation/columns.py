"""Tables held as dictionaries of columns, and the functions that build, label and stack them.

A study computes small tables for every asset, estimator and horizon, and plain columns cost far less to build than
DataFrames. Most become DataFrames only when `results/scores.py` has stacked the tables of all assets.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

# Maps each column's name to its values, a list or a one-dimensional array. All columns have the same length.
Columns = dict[str, Any]
# Pairs of a table's name and some of its rows. A name may occur more than once.
TablePieces = Iterator[tuple[str, Columns]]


def from_rows(rows: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> Columns:
    """Turn rows into columns, with NaN for a value that a row lacks.

    The columns in `names` come first, and are present even if there are no rows.
    """
    all_names = dict.fromkeys([*names, *(name for row in rows for name in row)])
    return {name: [row.get(name, float("nan")) for row in rows] for name in all_names}


def from_tuples(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> Columns:
    """Turn rows into columns. Each row lists its values in the order of `names`."""
    return {name: [row[position] for row in rows] for position, name in enumerate(names)}


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def with_labels(columns: Columns, **labels: object) -> Columns:
    """Put a constant column for each label, such as `asset="SPY"`, in front of the other columns."""
    return {label: [value] * row_count(columns) for label, value in labels.items()} | columns


def label_tables(tables: Iterable[tuple[str, Columns]], **labels: object) -> TablePieces:
    """Put the same constant columns in front of every table."""
    return ((name, with_labels(columns, **labels)) for name, columns in tables)


def stack_pieces(pieces: Sequence[Columns]) -> Columns:
    """Stack the pieces one below another. A column that a piece lacks is NaN in that piece's rows."""
    nonempty = [piece for piece in pieces if row_count(piece)]
    columns: Columns = {}
    for name in dict.fromkeys(name for piece in pieces for name in piece):
        parts = [piece[name] if name in piece else np.full(row_count(piece), np.nan) for piece in nonempty]
        # Arrays of different kinds are joined in a list, since NumPy would turn numbers into text, for example.
        if all(isinstance(part, np.ndarray) for part in parts) and len({part.dtype.kind for part in parts}) == 1:
            columns[name] = np.concatenate(parts)
        else:
            columns[name] = [value for part in parts for value in part]
    return columns


def stack_by_name(tables: Iterable[tuple[str, Columns]]) -> dict[str, Columns]:
    """Stack the pieces that have the same table name."""
    pieces_by_name: dict[str, list[Columns]] = {}
    for name, columns in tables:
        pieces_by_name.setdefault(name, []).append(columns)
    return {name: stack_pieces(pieces) for name, pieces in pieces_by_name.items()}
