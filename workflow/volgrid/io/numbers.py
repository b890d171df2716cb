"""Read columns of numbers. The decimal mark is decided once, from all rows."""

from collections.abc import Iterable

import pandas as pd

from volgrid.errors import VolgridError
from volgrid.io.sheets import STORED

MISSING = rf"(?i){STORED}?(?:|[-.–—?]+|nan|n/?a|n\.a\.|nd|null|none|[-+]?inf(?:inity)?|∞|#.*)"
FORMS = {
    mark: rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:(?:[{group}]\d\d)*[{group}]\d{{3}})+|\d+)"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, group in ((".", ", '’"), (",", ". '’"))
}
MULTIPLIERS = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "b": 1e9, "B": 1e9, "T": 1e12, "万": 1e4, "亿": 1e8, "億": 1e8}


def tidy(cells: pd.Series) -> pd.Series:
    """Cells without currency signs or typographic forms, and NaN where a cell says that there is no value."""
    unusual = cells.str.contains(rf"[^0-9.,{STORED}]")
    if unusual.any():
        plain = cells[unusual].str.normalize("NFKC").str.replace("−", "-")
        plain = plain.str.replace(r"(?:US|R|C|A|HK)?\$|[€£¥₹₺₩]", "", regex=True).str.strip()
        cells = cells.mask(unusual, plain.str.replace(r"^\((.*)\)$", r"-\1", regex=True))
    return cells.mask(cells.str.fullmatch(MISSING))


def _typed(cells: pd.Series) -> pd.Series:
    return cells[cells.notna() & ~cells.str.startswith(STORED)]


def _votes(columns: Iterable[pd.Series]) -> dict[str, int]:
    """For each mark, the cells that only it can explain."""
    votes = dict.fromkeys(FORMS, 0)
    for cells in map(_typed, columns):
        point, comma = (cells.str.fullmatch(form) for form in FORMS.values())
        votes["."] += int((point & ~comma).sum())
        votes[","] += int((comma & ~point).sum())
    return votes


def decide_decimal(columns: list[pd.Series], other_cells: list[str], separator: str) -> str:
    """The prices decide; if they cannot, the other columns (such as `3,77%`); and then the file's convention."""
    others = pd.Series(other_cells, dtype="str").str.replace(r"\s*[%KMB]$", "", regex=True)
    for evidence in (columns, [others]):
        votes = _votes(evidence)
        if any(votes.values()):
            return max(votes, key=lambda mark: votes[mark])
    for cells in map(_typed, columns):
        # A file with semicolons comes from a place where the point may group thousands.
        doubtful = cells[cells.str.contains("[.,]" if separator == ";" else ",")]
        if len(doubtful):
            raise VolgridError(
                f"the decimal mark is ambiguous: '{doubtful.iloc[0]}' on line {doubtful.index[0]} may have a decimal "
                "or a thousands mark; set `decimal` to '.' or ','"
            )
    return "."


def parse_leniently(cells: pd.Series, decimal: str) -> pd.Series:
    """Numbers that may have a multiplier, as in `1.64B`, and NaN for whatever else."""
    cells, factor = tidy(cells), pd.Series(1.0, cells.index)
    if cells.str.contains(f"[{''.join(MULTIPLIERS)}]$").any():
        factor = cells.str[-1].map(MULTIPLIERS).fillna(1.0)
        cells = cells.mask(factor > 1, cells.str[:-1].str.strip())
    readable = cells.str.fullmatch(f"{FORMS[decimal]}|{STORED}{FORMS['.']}")
    return parse_numbers(cells.where(readable), decimal, "") * factor


def parse_numbers(cells: pd.Series, decimal: str, role: str) -> pd.Series:
    stored = cells.str.startswith(STORED)
    bad = cells.notna() & ~stored & ~cells.str.fullmatch(FORMS[decimal])
    bad |= stored & ~cells.str[1:].str.fullmatch(FORMS["."])
    if bad.any():
        line = bad.idxmax()
        raise VolgridError(
            f"line {line}: the {role} '{cells[line].removeprefix(STORED)[:40]}' is not a number with the decimal mark "
            f"'{decimal}'; correct or empty that cell, or set `decimal`"
        )
    typed = cells.str.replace(f"[ '’{',' if decimal == '.' else '.'}]", "", regex=True).str.replace(",", ".")
    numbers = typed.mask(stored, cells.str[1:]).astype("float64[pyarrow]").astype("float64")
    return numbers.where(numbers.abs() < float("inf"))
