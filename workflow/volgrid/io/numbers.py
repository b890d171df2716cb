"""Parse columns of numbers as people and vendors write them, with either decimal mark, thousands marks and signs.

A caller first passes each column through `standardise`. It then lets `infer_decimal_mark` choose one mark for the whole
file, and converts the columns with `parse_numbers` or `parse_leniently`. Columns are indexed by line number.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype

from volgrid.core.errors import VolgridError
from volgrid.io.cell_text import NUMERIC_TAG, BadCellsError, column_to_text, is_text
from volgrid.io.setting_offers import format_choices

# The ways in which a cell can say that it has no value, a spreadsheet's errors such as #N/A among them.
MISSING_PATTERN = rf"(?i){NUMERIC_TAG}?(?:|[-.–—?]+|nan|n/?a|n\.a\.|nd|null|none|[-+]?inf(?:inity)?|∞|#.*)"
# A number, for each decimal mark. Its digits may be grouped in threes or, as in India, in twos before the last three.
PATTERN_BY_DECIMAL_MARK = {
    mark: rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:(?:[{group_marks}]\d\d)*[{group_marks}]\d{{3}})+|\d+)"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, group_marks in ((".", ", '’"), (",", ". '’"))
}
CURRENCY_SIGN = r"(?:US|R|C|A|HK)?\$|[€£¥₹₺₩]"
# The suffixes of abbreviated volumes, such as 1.64B.
MULTIPLIERS = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "b": 1e9, "B": 1e9, "T": 1e12, "万": 1e4, "亿": 1e8, "億": 1e8}
# The decimal mark is first looked for in this many rows, which spares a pass over the whole of a large file.
DECIMAL_SAMPLE_ROWS = 2000


def standardise(cells: pd.Series) -> pd.Series:
    """Remove currency signs and typographic forms from text cells, and put NaN where a cell says it has no value.

    The accountant's (1.5) and 1.5- both become -1.5. A column that is already numeric is returned as it is.
    """
    if is_any_real_numeric_dtype(cells):
        return cells
    cells = column_to_text(cells)
    is_unusual = cells.notna() & ~cells.str.fullmatch(rf"{NUMERIC_TAG}?[0-9][0-9.,]*")
    if not is_unusual.any():
        return cells
    cleaned = (
        cells[is_unusual]
        .str.normalize("NFKC")
        .str.replace("−", "-")
        .str.replace(CURRENCY_SIGN, "", regex=True)
        .str.strip()
        .str.replace(r"^\((.*)\)$", r"-\1", regex=True)
        .str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    )
    return cells.mask(is_unusual, cleaned.mask(cleaned.str.fullmatch(MISSING_PATTERN)))


def infer_decimal_mark(columns: list[pd.Series], other_cells: list[str], separator: str) -> str:
    """Return the decimal mark of these standardised columns, or raise if their values depend on it and it is unknown.

    The columns decide by a vote of the cells that only one mark can explain. If the columns have no such cell,
    `other_cells` from the rest of the table vote, such as `3,77%`. `separator` is the mark between a text file's cells.
    """
    columns = [cells for cells in columns if is_text(cells)]
    if not columns:
        return "."
    other_numbers = pd.Series(other_cells, dtype="str").str.replace(r"\s*[%KMB]$", "", regex=True)
    for evidence in ([cells.head(DECIMAL_SAMPLE_ROWS) for cells in columns], columns, [other_numbers]):
        point_votes, comma_votes = _count_votes(evidence)
        if point_votes or comma_votes:
            return "," if comma_votes > point_votes else "."
    for cells in map(_written_cells, columns):
        # 41.340 is taken at face value, except in a file with semicolons, where a point may well group thousands.
        ambiguous = cells[cells.str.contains("[.,]" if separator == ";" else ",")]
        if len(ambiguous):
            raise VolgridError(
                f"the decimal mark is ambiguous: '{ambiguous.iloc[0]}' on line {ambiguous.index[0]} may have a decimal "
                f"or a thousands mark; set {format_choices('decimal', list(PATTERN_BY_DECIMAL_MARK))}"
            )
    return "."


def _written_cells(cells: pd.Series) -> pd.Series:
    """Return the cells that the file stores as text, since only those depend on the decimal mark."""
    return cells[cells.notna() & ~cells.str.startswith(NUMERIC_TAG)]


def _count_votes(columns: Iterable[pd.Series]) -> tuple[int, int]:
    """Return how many cells are numbers only with a decimal point, and how many only with a decimal comma."""
    point_votes = comma_votes = 0
    for cells in map(_written_cells, columns):
        fits_point, fits_comma = (cells.str.fullmatch(pattern) for pattern in PATTERN_BY_DECIMAL_MARK.values())
        point_votes += int((fits_point & ~fits_comma).sum())
        comma_votes += int((fits_comma & ~fits_point).sum())
    return point_votes, comma_votes


def parse_numbers(cells: pd.Series, decimal: str, role: str) -> pd.Series:
    """Convert standardised cells to floats. A bad cell raises a `BadCellsError`, which calls the column `role`."""
    if not is_text(cells):
        return _finite_floats(cells)
    is_bad = cells.notna() & ~_is_number(cells, decimal)
    if is_bad.any():
        advice = (
            "remove the % signs, and for returns set `return_units: percent_simple`"
            if cells[is_bad].str.endswith("%").all()
            else "correct or empty that cell, or set `decimal`"
        )
        raise BadCellsError(
            cells[is_bad],
            f"line {{line}}: the {role} '{{cell}}' is not a number with the decimal mark '{decimal}'; {advice}",
        )
    return _text_to_floats(cells, decimal)


def parse_leniently(cells: pd.Series, decimal: str) -> pd.Series:
    """Convert any cells to floats, with NaN for those that are no number. A multiplier, as in `1.64B`, is applied."""
    cells = standardise(cells)
    if not is_text(cells):
        return _finite_floats(cells)
    multipliers = pd.Series(1.0, cells.index)
    if cells.str.contains(f"[{''.join(MULTIPLIERS)}]$").any():
        multipliers = cells.str[-1].map(MULTIPLIERS).astype(float).fillna(1.0)
        cells = cells.mask(multipliers > 1, cells.str[:-1].str.strip())
    return _text_to_floats(cells.where(_is_number(cells, decimal)), decimal) * multipliers


def _is_number(cells: pd.Series, decimal: str) -> pd.Series:
    return cells.str.fullmatch(f"(?:{PATTERN_BY_DECIMAL_MARK[decimal]}|{NUMERIC_TAG}{PATTERN_BY_DECIMAL_MARK['.']})")


def _text_to_floats(cells: pd.Series, decimal: str) -> pd.Series:
    """Convert cells that are known to be numbers or NaN. Plain numbers with a decimal point need no rewriting."""
    if decimal == "," or cells.str.contains(f"[ '’,{NUMERIC_TAG}]").any():
        group_marks = "[ '’,]" if decimal == "." else "[ '’.]"
        rewritten = cells.str.replace(group_marks, "", regex=True).str.replace(",", ".")
        cells = rewritten.mask(cells.str.startswith(NUMERIC_TAG), cells.str[1:])
    return _finite_floats(cells.astype("float64[pyarrow]"))


def _finite_floats(cells: pd.Series) -> pd.Series:
    """Return a numeric column as NumPy floats, with NaN in place of infinities."""
    numbers = cells.to_numpy(dtype="float64", na_value=np.nan)
    return pd.Series(np.where(np.isfinite(numbers), numbers, np.nan), cells.index)
