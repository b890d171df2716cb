"""Parse the names of futures contracts, and work out the future and the contract of each row of a table.

A future, such as crude oil, has a root (CL) and a contract for each delivery month (CLZ12). `sheet_parser` groups a
file's rows by future, and `data.futures` then joins each future's contracts into one series.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

# The exchanges' codes for January to December.
MONTH_LETTERS = "FGHJKMNQUVXZ"
MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")

_MONTH_LETTER = f"(?P<month>[{MONTH_LETTERS}])"
_MONTH_NUMBER = "(?P<month>0[1-9]|1[0-2])"
_YEAR = r"(?P<year>(?:19|20)\d\d|\d\d?)"
_EXCHANGE = r"(?:[. ][A-Za-z]+)?"
CONTRACT_TICKER_PATTERN = rf"(?P<root>.*?){_MONTH_LETTER} ?{_YEAR}{_EXCHANGE}"
CONTRACT_PATTERNS = (
    rf"(?i)(?P<root>.*?)(?P<month>{'|'.join(MONTH_NAMES)})[A-Z]*[ '-]*{_YEAR}",  # Crude Dec 12
    CONTRACT_TICKER_PATTERN,  # CLZ2012, CLZ12.NYM, CLZ2 Comdty
    rf"(?P<root>\D*)(?P<year>(?:19|20)\d\d)[-/]?{_MONTH_NUMBER}(?:-?\d\d)?",  # 201212, 2012-12
    rf"(?P<root>\D+)(?P<year>\d\d?){_MONTH_NUMBER}{_EXCHANGE}",  # cu1212.SHF, SR212
    rf"(?P<root>.*?){_YEAR}{_MONTH_LETTER}",  # CL2012Z
    f"(?i){CONTRACT_TICKER_PATTERN}",  # clz12
)


@dataclass(frozen=True)
class ContractCode:
    """The parts of a contract's name. `root` may be blank, and `year` may be only the year's last one or two digits."""

    root: str
    year: str
    month: int


def parse_contract_names(names: Collection[str]) -> dict[str, ContractCode]:
    """Return the code of each name that shows a delivery month. Other names are left out.

    A name can fit several patterns: CU2012 is C for September 2012, or CU for December 2020. The pattern that fits the
    most names wins, and among equals the pattern that gives the fewest roots.
    """
    codes_by_pattern = [
        {name: _contract_code(match) for name in names if (match := re.fullmatch(pattern, name))}
        for pattern in CONTRACT_PATTERNS
    ]
    codes_by_pattern.sort(key=lambda codes: (-len(codes), len({code.root for code in codes.values()})))
    # The best pattern is applied last, so that it overwrites the others.
    return {name: code for codes in reversed(codes_by_pattern) for name, code in codes.items()}


def _contract_code(match: re.Match[str]) -> ContractCode:
    month = match["month"].upper()
    spellings = MONTH_NAMES if month in MONTH_NAMES else tuple(MONTH_LETTERS)
    return ContractCode(
        root=match["root"].strip(" _-/"),
        year=match["year"],
        month=int(month) if month.isdigit() else spellings.index(month) + 1,
    )


def futures_and_contracts(
    symbols: pd.Series | None, contracts: pd.Series | None, expiries: pd.Series | None
) -> tuple[pd.Series, pd.Series | None]:
    """Return the symbol of each row's series, and its contract. The contracts are None if the rows are not futures.

    The arguments are the text of the table's columns of symbols, contracts and expiries, or None where it has no such
    column. At least one must be present. Vendors use the headers loosely, so the values decide what each column holds.
    """
    if symbols is not None and _are_contract_names(symbols, expiries):
        return _roots(symbols), symbols
    if contracts is None:
        if symbols is not None:
            return symbols, expiries
        assert expiries is not None
        # The table is one unnamed future, whose symbol is blank.
        return pd.Series("", expiries.index, dtype="str"), expiries
    roots = _roots(contracts)
    if symbols is None:
        # A contract column may name the future, as in Gold, so that only the expiry tells its contracts apart.
        names_futures = expiries is not None and (roots == "").all() and _max_distinct(expiries, per=contracts) > 2
        return (contracts, expiries) if names_futures else (roots, contracts)
    # A symbol column such as Name may describe each contract, and not its future.
    describes_contracts = (
        (roots != "").all() and _max_distinct(contracts, per=symbols) == 1 and roots.nunique() < symbols.nunique()
    )
    return (roots if describes_contracts else symbols), contracts


def _are_contract_names(symbols: pd.Series, expiries: pd.Series | None) -> bool:
    """Return whether a column of symbols names futures contracts.

    It does if every symbol is a ticker such as CLZ12 and every root has several delivery months, as the tickers of
    shares never have. It also does if every symbol parses as a contract's name and has one expiry.
    """
    matches = [re.fullmatch(CONTRACT_TICKER_PATTERN, symbol) for symbol in symbols.unique()]
    months_per_root = Counter(root for root, _ in {match.group("root", "month") for match in matches if match})
    if all(matches) and all(root and months > 1 for root, months in months_per_root.items()):
        return True
    return expiries is not None and bool((_roots(symbols) != "").all()) and _max_distinct(expiries, per=symbols) == 1


def _roots(contracts: pd.Series) -> pd.Series:
    """Return the root of each row's contract, blank where its name shows none."""
    roots = {name: code.root for name, code in parse_contract_names(contracts.unique()).items()}
    return contracts.map(roots).astype("str").fillna("")


def _max_distinct(values: pd.Series, per: pd.Series) -> int:
    """Return the largest number of distinct `values` that go with one value of `per`."""
    return int(values.groupby(per).nunique().max())
