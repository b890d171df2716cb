"""Find the symbol column of a long table (with a row for each time and symbol) whose header names none.

If many rows share a time, some column must tell them apart, and ignoring it would mix several series into one.
`sheet_parser` calls `with_inferred_symbol` once it has read the table's cells.
"""

import re
from dataclasses import replace

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.io.column_names import IDENTIFIER_PATTERN, field_role, normalise_header
from volgrid.io.layout import Layout
from volgrid.io.source import Source

# Rows that repeat a time are taken for corrections, and not for another series, if they are rare and fewer than this.
MIN_REPEATED_ROWS = 10
# Repeated rows are rare if they are under this share of all rows. Likewise, a column tells the repeated rows apart if
# under this share of the repeats remain once that column is compared too.
MIN_REPEATED_SHARE = 0.1


def with_inferred_symbol(layout: Layout, cells: pd.DataFrame, source: Source) -> Layout:
    """Return the layout, with an unused column as its symbol if that column tells the rows of one time apart.

    This happens for text, and for numbers under a header such as `scheme_code`. Any other column that tells the rows
    apart raises an error, which offers the roles that it may have. `cells` has the table's columns by position.
    """
    column = _find_separating_column(layout, cells)
    if column is None:
        return layout
    head = layout.head
    label = head.label(column)
    values = head.cells(column)

    # A long table of a numeric code and a price looks like a wide table of two series.
    closes = [roles["close"] for roles in layout.series.values()] if layout.is_wide else []
    if sorted(map(head.holds_prices, closes)) == [False, True]:
        code, price = map(head.label, sorted(closes, key=head.holds_prices))
        offer = source.offer_columns(symbol=code, close=price)
        advice = f"If one column of numbers is a code for it and the other is the price, set {offer}"
    elif layout.is_wide or "symbol" in layout.keys or all(map(field_role, values)) or head.holds_written_dates(column):
        advice = "Keep the rows of one of its values, or give each value columns or a symbol of its own"
    elif all(":" in value for value in values):
        advice = f"If it is the time of day, set {source.offer_columns(clock=label)}"
    elif head.holds_numbers(column) and not re.fullmatch(IDENTIFIER_PATTERN, normalise_header(head.name(column))):
        advice = (
            f"If it names the securities, set {source.offer_columns(symbol=label)}; if it is the hour, "
            f"{source.offer_columns(clock=label)}"
        )
    else:
        return replace(layout, keys=layout.keys | {"symbol": column}, inferred=layout.inferred | {"symbol": column})
    raise VolgridError(
        f"the column {label} tells apart rows that have the same time. {advice}. "
        f"If they are versions of one row, set {source.offer_ignoring([label])}"
    )


def _find_separating_column(layout: Layout, cells: pd.DataFrame) -> int | None:
    """Return the first unused column whose values tell apart the rows with the same keys. Text is tried first."""
    keys = list(layout.keys.values())
    candidates = sorted((i for i in layout.unused if i in cells), key=layout.head.holds_numbers)
    if not candidates or not cells.duplicated(keys).any():
        return None
    cells = cells.drop_duplicates(sorted(layout.used))
    repeats = cells.duplicated(keys).sum()
    if not repeats or repeats < min(MIN_REPEATED_SHARE * len(cells), MIN_REPEATED_ROWS):
        return None
    # A column of symbols has each value on two rows or more, on average. A row number or a volume would tell any rows
    # apart.
    with_repeated_values = (i for i in candidates if cells[i].nunique() <= max(len(cells) / 2, 2))
    return next(
        (i for i in with_repeated_values if cells.duplicated([*keys, i]).sum() < MIN_REPEATED_SHARE * repeats), None
    )
