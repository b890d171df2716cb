"""Convert a table's cells to text, and report the cells that cannot be read.

Workbooks and DataFrames have typed cells, and CSV files only text. Converting them all to text lets one set of rules
find the header, the dates and the numbers in every format.
"""

from collections.abc import Hashable
from datetime import date, time
from decimal import Decimal
from numbers import Integral, Real

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.io.limits import MAX_CELL_LENGTH

# This private-use character is put before the text of a cell that the file stores as a number. Such a cell's decimal
# mark is always a point, whatever mark the file's text cells use.
NUMERIC_TAG = "\ue000"


class BadCellsError(VolgridError):
    """Some cells cannot be read, all for the same reason. The error's message names the first of them.

    `cells` holds the bad cells, indexed by line number, so that in a file of many symbols only their symbols fail.
    `template` is the message, with the placeholders {line} and {cell}.
    """

    def __init__(self, cells: pd.Series, template: str) -> None:
        self.cells = cells
        self.template = template
        super().__init__(self.message_for(cells.index[0]))

    def message_for(self, line: Hashable) -> str:
        cell = str(self.cells.loc[[line]].iloc[0]).removeprefix(NUMERIC_TAG)
        return self.template.replace("{line}", str(line)).replace("{cell}", f"{cell:.40}")


def cell_to_text(value: object) -> str:
    """Return a cell as text: blank for None, NaT and NA, tagged for a number, and in ISO form for a date or a time."""
    if isinstance(value, str):
        return value.strip()[:MAX_CELL_LENGTH]
    if value is None or value is pd.NaT or value is pd.NA:
        return ""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, Integral):
        return f"{NUMERIC_TAG}{value}"
    if isinstance(value, Real | Decimal):
        return f"{NUMERIC_TAG}{float(value)!r}".removesuffix(".0")
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value)[:MAX_CELL_LENGTH]


def is_text(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.StringDtype)


def column_to_text(cells: pd.Series) -> pd.Series:
    """Return a column of any type as text, blank where it has no value. Each distinct value is converted once."""
    if is_text(cells):
        return cells
    codes, distinct = pd.factorize(cells)
    # A missing value has the code -1, which picks the blank at the end.
    texts = pd.array([*map(cell_to_text, distinct), ""], dtype="str")
    return pd.Series(texts.take(codes), cells.index)


def quote_row(row: list[str]) -> str:
    """Return the start of a row in quotes, for a message."""
    return f"'{', '.join(row).replace(NUMERIC_TAG, ''):.100}'"
