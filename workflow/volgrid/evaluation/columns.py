"""Tables as plain columns, which cost far less to build than small DataFrames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

# Column name to its values: a list or a one-dimensional array. All have the same length.
Columns = dict[str, Any]
# A table's name and some of its rows. A name may come more than once.
Tables = Iterator[tuple[str, Columns]]


def from_rows(rows: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> Columns:
    """A value that a row lacks is NaN. `names` come first, so that a table without rows still has its columns."""
    ordered = dict.fromkeys([*names, *(name for row in rows for name in row)])
    return {name: [row.get(name, float("nan")) for row in rows] for name in ordered}


def from_tuples(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> Columns:
    return {name: [row[i] for row in rows] for i, name in enumerate(names)}


def length(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def labelled(columns: Columns, **labels: object) -> Columns:
    """With the labels as its first columns."""
    return {label: [value] * length(columns) for label, value in labels.items()} | columns


def all_labelled(tables: Iterable[tuple[str, Columns]], **labels: object) -> Tables:
    return ((name, labelled(columns, **labels)) for name, columns in tables)


def stacked(pieces: Sequence[Columns]) -> Columns:
    """One piece below another. A column that a piece lacks is NaN there."""
    names = dict.fromkeys(name for piece in pieces for name in piece)
    filled = [piece for piece in pieces if length(piece)]
    columns: Columns = {}
    for name in names:
        parts = [piece[name] if name in piece else np.full(length(piece), np.nan) for piece in filled]
        if all(isinstance(part, np.ndarray) for part in parts) and len({part.dtype.kind for part in parts}) == 1:
            columns[name] = np.concatenate(parts)
        else:
            columns[name] = [value for part in parts for value in part]
    return columns


def gathered(tables: Iterable[tuple[str, Columns]]) -> dict[str, Columns]:
    pieces: dict[str, list[Columns]] = {}
    for name, columns in tables:
        pieces.setdefault(name, []).append(columns)
    return {name: stacked(parts) for name, parts in pieces.items()}
