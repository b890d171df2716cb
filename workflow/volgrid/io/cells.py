"""A table's cells as text, and the error for those that cannot be read."""

from collections.abc import Hashable
from datetime import date, time
from decimal import Decimal
from numbers import Integral, Real

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.io.limits import MAX_CELL_LENGTH

# Marks a cell that the file stores as a number, so that no decimal mark needs deciding.
STORED = "\ue000"


class BadCells(VolgridError):
    """Cells, by line, that share a fault. In `template`, {line} and {cell} stand for one of them."""

    def __init__(self, cells: pd.Series, template: str) -> None:
        self.cells, self.template = cells, template
        super().__init__(self.explain(cells.index[0]))

    def explain(self, line: Hashable) -> str:
        cell = str(self.cells.loc[[line]].iloc[0]).removeprefix(STORED)[:40]
        return self.template.replace("{line}", str(line)).replace("{cell}", cell)


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()[:MAX_CELL_LENGTH]
    if value is None or value is pd.NaT or value is pd.NA:
        return ""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, Integral):
        return f"{STORED}{value}"
    if isinstance(value, Real | Decimal):
        return f"{STORED}{float(value)!r}".removesuffix(".0")
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value)[:MAX_CELL_LENGTH]


def is_text(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.StringDtype)


def text_of(cells: pd.Series) -> pd.Series:
    """A column of any type as text, blank where it has no value."""
    if is_text(cells):
        return cells
    codes, distinct = pd.factorize(cells)
    texts = pd.array([*(as_text(value) for value in distinct), ""], dtype="str")
    return pd.Series(texts.take(codes), cells.index)


def show_row(row: list[str]) -> str:
    return f"'{', '.join(row).replace(STORED, '')[:100]}'"
