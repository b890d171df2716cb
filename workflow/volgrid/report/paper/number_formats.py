"""Format numbers, p-values and significance stars for the cells of the paper's tables.

The results are plain text in Python's notation, such as "1.2e-05", which `typesetting` turns into LaTeX. NaN gives an
empty string, which a table prints as a dash.
"""

import pandas as pd

from volgrid.report.paper.table_parts import TableCell

# Decimals are dropped where they would give a number more digits than this, which keeps the columns narrow.
MAX_DIGITS = 4
# The conventional levels for one, two and three stars.
STAR_LEVELS = (0.10, 0.05, 0.01)
STARS_NOTE = "*, ** and *** mark p-values below 0.10, 0.05 and 0.01."


def format_fixed(value: float, decimals: int = 3) -> str:
    """The value with at most this many decimals: 1.234, 12.35, 1235, and 1.2e+05 from 100,000 up."""
    if pd.isna(value):
        return ""
    if abs(value) >= 1e5:
        return f"{value:.1e}"
    integer_digits = len(f"{abs(value):.0f}")
    return f"{value:z.{max(min(decimals, MAX_DIGITS - integer_digits), 0)}f}"


def format_significant(value: float) -> str:
    """Like `format_fixed`, but a small value keeps three significant digits: 0.0123 or 1.23e-05."""
    if pd.isna(value) or value == 0 or abs(value) >= 0.1:
        return format_fixed(value)
    return f"{value:#.3g}" if abs(value) >= 1e-3 else f"{value:.2e}"


def p_value_cell(p_value: float, decimals: int = 3) -> TableCell:
    """A p-value, or a bound such as "<0.001" if it is too small for the decimals."""
    smallest = 10.0**-decimals
    return TableCell(f"<{smallest:g}" if p_value < smallest else format_fixed(p_value, decimals))


def stars(p_value: float) -> str:
    return "".join("*" for level in STAR_LEVELS if p_value < level)


def starred_cell(statistic: float, p_value: float) -> TableCell:
    return TableCell(format_fixed(statistic, 2), stars(p_value))
