"""A portfolio's entry, and its holdings. A column that could change their meaning stops the file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from volgrid.errors import VolgridError, about
from volgrid.files import digest
from volgrid.io.names import CURRENCIES, normalise
from volgrid.io.numbers import CURRENCY_SIGN
from volgrid.io.records import OtherColumn, Records, read_records
from volgrid.io.source import Reading
from volgrid.portfolio.correlation_models import Correlating
from volgrid.portfolio.holdings import EqualWeights, Holdings, dated_holdings
from volgrid.settings import Name, quoted, unknown


class Portfolio(Correlating, Reading):
    """A book of the study's assets. It has one of `weights`, `positions` and `path`."""

    roles = ("symbol", "date", "weight", "position", "side")

    name: Name = Field(description="The portfolio's name, which no asset may have.")
    weights: dict[str, float] | Literal["equal"] | None = Field(
        None, description="Fractions of capital, negative if short, as in `{SPY: 0.6, TLT: 0.4}`; or `equal`."
    )
    positions: dict[str, float] | None = Field(None, description="Amounts of money in one currency, negative if short.")
    path: str | None = Field(
        None, description="A file with the columns `symbol`, `weight` or `position`, and optionally `date` and `side`."
    )
    capital: PositiveFloat | None = Field(
        None, description="The money that returns are a share of. Default: the positions' sum without their signs."
    )
    join_after: PositiveInt = Field(
        1000, description="With `weights: equal`, the periods after which an asset that lists late joins the book."
    )

    @field_validator("weights", "positions", mode="before")
    @classmethod
    def _amounts(cls, amounts: Any) -> Any:
        if amounts is None or (isinstance(amounts, str) and amounts == "equal"):
            return amounts
        if not isinstance(amounts, dict):
            raise ValueError("write an amount for each symbol, as in `{SPY: 0.6, TLT: 0.4}`, or `weights: equal`")
        for symbol, amount in amounts.items():
            quoted(symbol, "a symbol")
            if isinstance(amount, bool) or not np.isfinite(pd.to_numeric(str(amount), errors="coerce")):
                raise ValueError(f"{symbol} needs a plain number, not {amount!r}")
        return amounts

    @model_validator(mode="after")
    def _one_kind_of_holdings(self) -> Self:
        if sum(given is not None for given in (self.weights, self.positions, self.path)) != 1:
            raise ValueError("give exactly one of `weights`, `positions` and `path`")
        return self


AMOUNTS = ("weight", "position")
LAYOUT = (
    "the table needs the column `symbol`, one of `weight` and `position`, and `date` if the holdings change; "
    "write a row for each date and symbol, or name the columns, as in `columns: {symbol: NAME, position: NAME}`"
)
SIGNS = dict.fromkeys(("long", "l", "buy", "b", "+"), 1) | dict.fromkeys(("short", "s", "sell", "-"), -1)
SIDE_WORDS = r"(?i)\b(?:long|short|buy|sell|bought|sold)\b"
CURRENCY = rf"(?i:{'|'.join(sorted(CURRENCIES))})|{CURRENCY_SIGN}"
CURRENCY_NAME = r"(?i)(?:[\w.]+ ){0,2}(?:dollar|euro|yen|pound|sterling|franc|yuan|renminbi|rupee|kron[ae]|peso|won)s?"
PERCENT = r"(?i)%|percent|pct"
# A column of no more values than this, none longer than this, could be a side in any language.
MOST_SIDES, LONGEST_SIDE = 3, 8
# Under a header with %, weights that add up to less than this could be fractions.
LEAST_PERCENT = 2.0


def holdings_table(portfolio: Portfolio, frame: pd.DataFrame | None = None) -> tuple[pd.DataFrame, str]:
    """`symbol`, one of `weight` and `position`, and perhaps `date`; and a sentence on what the file has besides.

    `frame` stands in for the portfolio's file.
    """
    for column, amounts in zip(AMOUNTS, (portfolio.weights, portfolio.positions), strict=True):
        if isinstance(amounts, dict):
            return pd.DataFrame({"symbol": list(amounts), column: np.array(list(amounts.values()), dtype=float)}), ""
    if frame is not None:
        return _read(frame.rename_axis("date") if isinstance(frame.index, pd.DatetimeIndex) else frame, portfolio)
    path = Path(str(portfolio.path))
    with about(path.name):
        if not path.is_file():
            raise VolgridError(f"there is no file {path}")
        return _read(path, portfolio)


def _read(given: Path | pd.DataFrame, portfolio: Portfolio) -> tuple[pd.DataFrame, str]:
    amounts = [name for name in AMOUNTS if name in portfolio.columns] or AMOUNTS
    records = read_records(given, ["symbol"], ["date", *amounts], portfolio, LAYOUT)
    found = [name for name in AMOUNTS if name in records]
    if len(found) == 2:
        offers = " or ".join(portfolio.offer_columns(**{name: records.headers[name]}) for name in found)
        raise VolgridError(f"it has both weights and positions; choose with {offers}")
    if not found:
        raise VolgridError(LAYOUT)
    [amount] = found
    table = pd.DataFrame(
        {"symbol": records.labels("symbol"), amount: _amounts(records, amount), **records.times("date")}
    )
    blank = table.isna().any(axis=1) | (table["symbol"] == "")
    if blank.any():
        raise VolgridError(f"row {table.index[blank][0]} lacks its date, symbol or {amount}; write 0 for no holding")
    _refuse_lots(table, records, portfolio)
    others = records.others
    sides = records.labels("side") if "side" in records else None
    for other in others if sides is None else ():
        if other.values.str.lower().isin(["long", "short"]).all():
            sides, others = other.values, [own for own in others if own is not other]
            break
    if sides is not None:
        table[amount] = _signed(table[amount], sides.reindex(table.index, fill_value=""))
    _refuse_meaningful(others, amount, records, portfolio)
    unused = ", ".join(str(other.label) for other in others)
    return table, f"The holdings' columns {unused} are not used." if unused else ""


def _refuse_lots(table: pd.DataFrame, records: Records, portfolio: Portfolio) -> None:
    """Each date's rows replace the book, which would leave only the last of a list of purchases."""
    header = records.headers.get("date", "date")
    if normalise(header) == "date" or "date" in portfolio.columns:
        return
    books = [set(symbols) for _, symbols in table.groupby("date")["symbol"]]
    if 2 * sum(len(old - new) for old, new in pairwise(books)) > sum(map(len, books[:-1])):
        raise VolgridError(
            f"most holdings of one {header} are gone on the next, as in a list of purchases. If all of them are held "
            f"now, set {portfolio.offer_ignoring([header])}; if each date has the whole book, "
            f"{portfolio.offer_columns(date=header)}"
        )


def _amounts(records: Records, amount: str) -> pd.Series:
    cells, header, values = records.cells[amount], records.headers[amount], records.numbers(amount)[amount]
    has_percent = cells.str.endswith("%")
    signs = cells.str.extract(f"({CURRENCY})", expand=False).dropna().unique()
    if len(signs) > 1:
        raise VolgridError(f"the amounts are in {' and '.join(signs)}; convert them, and the prices, to one currency")
    if amount == "position" and (has_percent.any() or re.search(PERCENT, header)):
        raise VolgridError("positions are money, but these are percentages; call their column `weight`")
    if has_percent.any():
        if (bare := ~has_percent & (values.fillna(0) != 0)).any():
            raise VolgridError(f"row {bare.idxmax()} has no % sign, unlike other weights; write them alike")
        return values
    if re.search(PERCENT, header):
        gross = values.abs().groupby(records.cells.get("date", cells.str[:0])).sum().max()
        if gross < LEAST_PERCENT:
            raise VolgridError(
                f"'{header}' adds up to {gross:g}, which could be percent or a fraction; write % after each weight, "
                "or call the column `weight` if they are fractions"
            )
        return values / 100
    for unit in re.findall(r"[(\[]\s*(.+?)\s*[)\]]", header):
        if not re.fullmatch(CURRENCY, unit) or amount == "weight":
            raise VolgridError(
                f"'{header}' has the unit {unit}, but a position is plain money and a weight a fraction; convert the "
                f"amounts, and call their column `{amount}`"
            )
    return values


def _signed(amounts: pd.Series, sides: pd.Series) -> pd.Series:
    signs = sides.str.lower().map(SIGNS).mask(amounts == 0, 1)
    if signs.isna().any():
        raise VolgridError(f"row {signs.isna().idxmax()} has a side other than long or short; write one of those")
    if (contrary := (signs > 0) & (amounts < 0)).any():
        raise VolgridError(f"row {contrary.idxmax()} is long, but its amount is negative; correct one of them")
    return amounts.abs() * signs


def _refuse_meaningful(others: list[OtherColumn], amount: str, records: Records, portfolio: Portfolio) -> None:
    doubts = {other.label: doubt for other in others if (doubt := _doubt(other, amount, records, portfolio))}
    if doubts:
        reasons = " ".join(f"The column {label} {doubt}." for label, doubt in doubts.items())
        raise VolgridError(
            f"it has more than holdings. {reasons} If that is harmless, set {portfolio.offer_ignoring(list(doubts))}"
        )


def _doubt(other: OtherColumn, amount: str, records: Records, portfolio: Portfolio) -> str:
    """How a column could change what the amounts mean, or nothing if it cannot."""
    values = other.values.drop_duplicates()
    varies = len(values) > 1 or len(other.values) < len(records.cells)
    if other.holds_dates:
        is_second = "date" in records
        return f"holds {'other ' * is_second}dates; if the book is as of these, set " + portfolio.offer_columns(
            date=other.label
        )
    if other.holds_numbers:
        if amount in portfolio.columns or set(values) == {"1"} or normalise(str(other.label)).startswith("unnamed"):
            return ""
        own, instead = (portfolio.offer_columns(**{amount: label}) for label in (records.headers[amount], other.label))
        what = "money, and not shares or contracts" if amount == "position" else "a fraction of the capital"
        return f"holds numbers too; a {amount} is {what}, so say which that is, with {instead} or {own}"
    if values.str.lower().isin(SIGNS).all():
        return f"could be the side; if it is, set {portfolio.offer_columns(side=other.label)}"
    if varies and (values.str.fullmatch(CURRENCY).any() or values.str.fullmatch(CURRENCY_NAME).all()):
        return f"has the currencies {', '.join(values[:5])}; convert the amounts, and the prices, to one"
    is_terse = varies and len(values) <= MOST_SIDES and values.str.len().max() <= LONGEST_SIDE
    if is_terse or values.str.contains(SIDE_WORDS).all():
        return f"has {', '.join(values[:5])}, which could be a side or a unit; give a short position a minus sign"
    return ""


@dataclass(frozen=True)
class Book:
    """A portfolio with its holdings read. `assets` are names, and `digest` covers the settings and holdings.

    `note` names the columns of its file that are not used.
    """

    name: str
    assets: list[str]
    digest: str
    portfolio: Portfolio
    holdings: Holdings | EqualWeights
    note: str = ""


def open_book(portfolio: Portfolio, symbols: Mapping[str, str], frame: pd.DataFrame | None = None) -> Book:
    """`symbols` maps every asset's name to its symbol. `frame` stands in for the portfolio's file."""
    if portfolio.name.lower() in map(str.lower, symbols):
        raise VolgridError("an asset has this name too; choose another")
    settings = portfolio.model_dump(mode="json", exclude={"path"})
    if portfolio.weights == "equal":
        equal = EqualWeights(portfolio.join_after, portfolio.capital or np.nan)
        return Book(portfolio.name, sorted(symbols), digest(settings, sorted(symbols)), portfolio, equal)
    table, note = holdings_table(portfolio, frame)
    names = {given: _asset_called(given, symbols) for given in table["symbol"].unique()}
    assets, held = dated_holdings(table.assign(symbol=table["symbol"].map(names)), portfolio.capital)
    content = [values.tobytes().hex() for values in (held.dates, held.weights, held.capital)]
    return Book(portfolio.name, assets, digest(settings, assets, content, note), portfolio, held, note)


def _asset_called(given: str, symbols: Mapping[str, str]) -> str:
    if given in symbols:
        return given
    found = [name for name, symbol in symbols.items() if given == symbol]
    found = found or [name for name, symbol in symbols.items() if given.lower() in (name.lower(), symbol.lower())]
    if len(found) > 1:
        raise VolgridError(f"{given} could be {' or '.join(found)}; write the asset's name")
    if not found:
        raise VolgridError(unknown("symbol", given, list(symbols)[:1000]))
    return found[0]
