"""The names of futures contracts, and the future to which each row of a table belongs."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

MONTH_LETTERS = "FGHJKMNQUVXZ"
MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_LETTER, _NUMBER = f"(?P<month>[{MONTH_LETTERS}])", "(?P<month>0[1-9]|1[0-2])"
_YEAR, _EXCHANGE = r"(?P<year>(?:19|20)\d\d|\d\d?)", r"(?:[. ][A-Za-z]+)?"
# CLZ2012, CLZ12.NYM and CLZ2 Comdty.
TICKER_FORM = rf"(?P<root>.*?){_LETTER} ?{_YEAR}{_EXCHANGE}"
FORMS = (
    rf"(?i)(?P<root>.*?)(?P<month>{'|'.join(MONTH_NAMES)})[A-Z]*[ '-]*{_YEAR}",  # Crude Dec 12
    TICKER_FORM,
    rf"(?P<root>\D*)(?P<year>(?:19|20)\d\d)[-/]?{_NUMBER}(?:-?\d\d)?",  # 201212, 2012-12
    rf"(?P<root>\D+)(?P<year>\d\d?){_NUMBER}{_EXCHANGE}",  # cu1212.SHF, SR212
    rf"(?P<root>.*?){_YEAR}{_LETTER}",  # CL2012Z
    f"(?i){TICKER_FORM}",
)


@dataclass(frozen=True)
class Code:
    """What a contract's name says. `year` may be only its last digits."""

    root: str
    year: str
    month: int


def parse_codes(names: Collection[str]) -> dict[str, Code]:
    """The names that show a month. CU2012 has two readings, so the form that fits the most names comes first."""
    readings = [{name: _code(parts) for name in names if (parts := re.fullmatch(form, name))} for form in FORMS]
    readings.sort(key=lambda codes: (-len(codes), len({code.root for code in codes.values()})))
    return {name: code for codes in reversed(readings) for name, code in codes.items()}


def _code(parts: re.Match[str]) -> Code:
    month = parts["month"].upper()
    names = MONTH_NAMES if len(month) == 3 else tuple(MONTH_LETTERS)
    return Code(parts["root"].strip(" _-/"), parts["year"], int(month) if month.isdigit() else names.index(month) + 1)


def are_contracts(symbols: pd.Series) -> bool:
    """Whether all the symbols are tickers such as CLZ12, with several months for each root, as shares never have."""
    months: dict[str, set[str]] = {}
    for symbol in symbols.unique():
        parts = re.fullmatch(TICKER_FORM, symbol)
        if not (parts and parts["root"]):
            return False
        months.setdefault(parts["root"], set()).add(parts["month"])
    return all(len(own) > 1 for own in months.values())


def futures_of(
    symbols: pd.Series | None, contracts: pd.Series | None, expiries: pd.Series | None
) -> tuple[pd.Series, pd.Series | None]:
    """Each row's symbol and contract, from the text of those columns that a table has. One of them must be given."""
    if symbols is not None and (are_contracts(symbols) or _one_code_each(symbols, expiries)):
        return _roots(symbols), symbols
    if contracts is None:
        if symbols is not None:
            return symbols, expiries
        assert expiries is not None
        return pd.Series("", expiries.index, dtype="str"), expiries
    roots = _roots(contracts)
    if symbols is None:
        # Such a column names the future, as in Gold, and only the expiry tells its contracts apart.
        names_futures = expiries is not None and (roots == "").all() and _most(contracts, expiries) > 2
        return (contracts, expiries) if names_futures else (roots, contracts)
    # A column such as Name may describe the contract, and not its future.
    describes = (roots != "").all() and _most(symbols, contracts) == 1 and roots.nunique() < symbols.nunique()
    return (roots if describes else symbols), contracts


def _one_code_each(symbols: pd.Series, expiries: pd.Series | None) -> bool:
    return expiries is not None and bool((_roots(symbols) != "").all()) and _most(symbols, expiries) == 1


def _roots(contracts: pd.Series) -> pd.Series:
    roots = {name: code.root for name, code in parse_codes(contracts.unique()).items()}
    return contracts.map(roots).astype("str").fillna("")


def _most(groups: pd.Series, values: pd.Series) -> int:
    """The most distinct values that any group has."""
    return int(values.groupby(groups).nunique().max())
