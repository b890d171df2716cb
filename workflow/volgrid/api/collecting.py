"""Gather many small pieces of tables, and join them once."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from volgrid.evaluation.columns import Columns, Tables


def length(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def labelled(tables: Iterable[tuple[str, Columns]], **labels: object) -> Tables:
    """Each piece with the labels as its first columns."""
    for name, columns in tables:
        yield name, {label: [value] * length(columns) for label, value in labels.items()} | columns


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


def as_columns(frame: pd.DataFrame) -> Columns:
    return {str(name): frame[name].tolist() for name in frame}
