"""Read columns of numbers. The decimal mark is decided once, from all rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype

from volgrid.core.errors import VolgridError
from volgrid.io.cells import STORED, BadCells, is_text, text_of
from volgrid.io.offers import choices

MISSING = rf"(?i){STORED}?(?:|[-.–—?]+|nan|n/?a|n\.a\.|nd|null|none|[-+]?inf(?:inity)?|∞|#.*)"
FORMS = {
    mark: rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:(?:[{group}]\d\d)*[{group}]\d{{3}})+|\d+)"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, group in ((".", ", '’"), (",", ". '’"))
}
CURRENCY_SIGN = r"(?:US|R|C|A|HK)?\$|[€£¥₹₺₩]"
FIRST_ROWS = 2000
MULTIPLIERS = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "b": 1e9, "B": 1e9, "T": 1e12, "万": 1e4, "亿": 1e8, "億": 1e8}


def tidy(cells: pd.Series) -> pd.Series:
    """Cells without currency signs or typographic forms, and NaN where a cell says that there is no value."""
    if is_any_real_numeric_dtype(cells):
        return cells
    cells = text_of(cells)
    unusual = cells.notna() & ~cells.str.fullmatch(rf"{STORED}?[0-9][0-9.,]*")
    if not unusual.any():
        return cells
    plain = cells[unusual].str.normalize("NFKC").str.replace("−", "-")
    plain = plain.str.replace(CURRENCY_SIGN, "", regex=True).str.strip()
    plain = plain.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    return cells.mask(unusual, plain.mask(plain.str.fullmatch(MISSING)))


def _written(cells: pd.Series) -> pd.Series:
    return cells[cells.notna() & ~cells.str.startswith(STORED)]


def _votes(columns: Iterable[pd.Series]) -> dict[str, int]:
    """For each mark, the cells that only it can explain."""
    votes = dict.fromkeys(FORMS, 0)
    for cells in map(_written, columns):
        point, comma = (cells.str.fullmatch(form) for form in FORMS.values())
        votes["."] += int((point & ~comma).sum())
        votes[","] += int((comma & ~point).sum())
    return votes


def decide_decimal(columns: list[pd.Series], other_cells: list[str], separator: str) -> str:
    """The prices decide; if they cannot, the other columns (such as `3,77%`); and then the file's convention."""
    columns = [cells for cells in columns if is_text(cells)]
    if not columns:
        return "."
    others = pd.Series(other_cells, dtype="str").str.replace(r"\s*[%KMB]$", "", regex=True)
    for evidence in ([cells.head(FIRST_ROWS) for cells in columns], columns, [others]):
        votes = _votes(evidence)
        if any(votes.values()):
            return max(votes, key=lambda mark: votes[mark])
    for cells in map(_written, columns):
        # A file with semicolons comes from a place where the point may group thousands.
        doubtful = cells[cells.str.contains("[.,]" if separator == ";" else ",")]
        if len(doubtful):
            raise VolgridError(
                f"the decimal mark is ambiguous: '{doubtful.iloc[0]}' on line {doubtful.index[0]} may have a decimal "
                f"or a thousands mark; set {choices('decimal', list(FORMS))}"
            )
    return "."


def parse_leniently(cells: pd.Series, decimal: str) -> pd.Series:
    """Numbers that may have a multiplier, as in `1.64B`, and NaN for whatever else."""
    cells = tidy(cells)
    if not is_text(cells):
        return _finite(cells)
    factor = pd.Series(1.0, cells.index)
    if cells.str.contains(f"[{''.join(MULTIPLIERS)}]$").any():
        factor = cells.str[-1].map(MULTIPLIERS).astype(float).fillna(1.0)
        cells = cells.mask(factor > 1, cells.str[:-1].str.strip())
    return _convert(cells.where(_readable(cells, decimal)), decimal) * factor


def parse_numbers(cells: pd.Series, decimal: str, role: str) -> pd.Series:
    """`cells` are as `tidy` gives them."""
    if not is_text(cells):
        return _finite(cells)
    bad = cells.notna() & ~_readable(cells, decimal)
    if bad.any():
        advice = "correct or empty that cell, or set `decimal`"
        if cells[bad].str.endswith("%").all():
            advice = "remove the % signs, and for returns set `return_units: percent_simple`"
        fault = f"line {{line}}: the {role} '{{cell}}' is not a number with the decimal mark '{decimal}'"
        raise BadCells(cells[bad], f"{fault}; {advice}")
    return _convert(cells, decimal)


def _readable(cells: pd.Series, decimal: str) -> pd.Series:
    return cells.str.fullmatch(f"(?:{FORMS[decimal]}|{STORED}{FORMS['.']})")


def _convert(cells: pd.Series, decimal: str) -> pd.Series:
    if decimal == "," or cells.str.contains(f"[ '’,{STORED}]").any():
        written = cells.str.replace(f"[ '’{',' if decimal == '.' else '.'}]", "", regex=True).str.replace(",", ".")
        cells = written.mask(cells.str.startswith(STORED), cells.str[1:])
    return _finite(cells.astype("float64[pyarrow]"))


def _finite(cells: pd.Series) -> pd.Series:
    numbers = cells.to_numpy(dtype="float64", na_value=np.nan)
    return pd.Series(np.where(np.isfinite(numbers), numbers, np.nan), cells.index)
