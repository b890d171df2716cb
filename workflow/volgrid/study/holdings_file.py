"""A portfolio's holdings, as they are kept. A column that could change their meaning stops the file."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.errors import VolgridError, about
from volgrid.io.names import CURRENCIES, normalise
from volgrid.io.numbers import CURRENCY_SIGN
from volgrid.io.records import OtherColumn, Records, read_records
from volgrid.portfolio.currencies import PENCE
from volgrid.portfolio.holdings import Unit
from volgrid.study.portfolio_entries import Portfolio
from volgrid.wording import listing

AMOUNTS = ("weight", "position", "quantity")
PLURALS = {"weight": "weights", "position": "positions", "quantity": "quantities"}
MEANINGS = {
    "weight": "a fraction of the capital",
    "position": "money, and not shares or contracts",
    "quantity": "a plain count of shares or contracts",
}
SIGNS_OF_MONEY = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP"}
LAYOUT = (
    "the table needs the column `symbol`, one of `quantity`, `position` and `weight`, and `date` if the holdings "
    "change; write a row for each date and symbol, or name the columns, as in `columns: {symbol: NAME, position: NAME}`"
)
SIGNS = dict.fromkeys(("long", "l", "buy", "b", "+"), 1) | dict.fromkeys(("short", "s", "sell", "-"), -1)
SIDE_WORDS = r"(?i)\b(?:long|short|buy|sell|bought|sold)\b"
CURRENCY = rf"(?i:{'|'.join(sorted(CURRENCIES))})|{CURRENCY_SIGN}"
CURRENCY_NAME = r"(?i)(?:[\w.]+ ){0,2}(?:dollar|euro|yen|pound|sterling|franc|yuan|renminbi|rupee|kron[ae]|peso|won)s?"
# The words of a column of types. Only a future's changes anything.
FUTURE = r"fut|(?:\w+ )?(?:future|forward)s?"
OUTRIGHT = r"(?:common )?(?:stock|share|equity|equities|etf|fund|bond|index|coin|crypto|adr|reit|fx|spot)s?"
DERIVATIVE = r"(?:\w+ )?(?:option|call|put|swap|warrant)s?"
PERCENT = r"(?i)%|percent|pct"
# A column of no more values than this, none longer than this, could be a side in any language.
MOST_SIDES, LONGEST_SIDE = 3, 8
# Under a header with %, weights that add up to less than this could be fractions.
LEAST_PERCENT = 2.0


@dataclass(frozen=True)
class HoldingsTable:
    """`rows` has `symbol` and `amount`, and perhaps `date`, `currency`, `multiplier` and `is_future`.

    `note` names the unused columns.
    """

    rows: pd.DataFrame
    unit: Unit
    note: str = ""


def holdings_table(portfolio: Portfolio, frame: pd.DataFrame | None = None) -> HoldingsTable:
    """`frame` stands in for the portfolio's file."""
    if isinstance(amounts := portfolio.weights or portfolio.positions or {}, dict) and not portfolio.path:
        rows = pd.DataFrame({"symbol": list(amounts), "amount": np.array(list(amounts.values()), dtype=float)})
        return HoldingsTable(rows, "position" if portfolio.weights is None else "weight")
    if frame is not None:
        return _read(frame.rename_axis("date") if isinstance(frame.index, pd.DatetimeIndex) else frame, portfolio)
    path = Path(str(portfolio.path))
    with about(path.name):
        if not path.is_file():
            raise VolgridError(f"there is no file {path}")
        return _read(path, portfolio)


def _read(given: Path | pd.DataFrame, portfolio: Portfolio) -> HoldingsTable:
    amounts = [name for name in AMOUNTS if name in portfolio.columns] or AMOUNTS
    records = read_records(given, ["symbol"], ["date", *amounts, "currency"], portfolio, LAYOUT)
    found = [name for name in AMOUNTS if name in records]
    if len(found) > 1:
        offers = " or ".join(portfolio.offer_columns(**{name: records.headers[name]}) for name in found)
        raise VolgridError(f"it has both {listing(PLURALS[name] for name in found)}; choose with {offers}")
    if not found:
        raise VolgridError(LAYOUT)
    [amount] = found
    if amount == "quantity":
        records = read_records(given, ["symbol"], ["date", amount, "currency", "multiplier"], portfolio, LAYOUT)
    table = pd.DataFrame(
        {"symbol": records.labels("symbol"), "amount": _amounts(records, amount), **records.times("date")}
    )
    blank = table.isna().any(axis=1) | (table["symbol"] == "")
    if blank.any():
        raise VolgridError(f"row {table.index[blank][0]} lacks its date, symbol or {amount}; write 0 for no holding")
    _refuse_lots(table, records, portfolio)
    others = list(records.others)
    if (sides := _column(records, others, "side", "long|short")) is not None:
        table["amount"] = _signed(table["amount"], sides)
    if "multiplier" in records:
        multipliers = _multipliers(records, amount)
        table["amount"] *= multipliers.fillna(1.0)
        table = table.assign(multiplier=multipliers, is_future=multipliers > 1)
    if (types := _column(records, others, "type", f"{FUTURE}|{OUTRIGHT}|{DERIVATIVE}")) is not None:
        table["is_future"] = _are_futures(types, table)
    if "currency" in records:
        table["currency"] = _currencies(records.labels("currency"), table["amount"])
    _refuse_meaningful(others, amount, records, portfolio)
    unused = ", ".join(str(other.label) for other in others)
    note = f"The holdings' columns {unused} are not used." if unused else ""
    return HoldingsTable(table, _unit(records, amount, portfolio), note)


def _column(records: Records, others: list[OtherColumn], role: str, words: str) -> pd.Series | None:
    """The column that has this role, or else one that holds only these `words`, which then leaves the `others`."""
    if role in records:
        return records.labels(role)
    for place, other in enumerate(others):
        if other.values.str.fullmatch(words, case=False).all():
            return others.pop(place).values.reindex(records.cells.index, fill_value="")
    return None


def _unit(records: Records, amount: str, portfolio: Portfolio) -> Unit:
    """A position is in the currency of its row, unless its header names one."""
    if amount != "position":
        return "weight" if amount == "weight" else "quantity"
    named = [word.upper() for word in re.findall("[A-Za-z]+", records.headers[amount]) if word.upper() in CURRENCIES]
    if named and portfolio.currency and named[0] != portfolio.currency:
        raise VolgridError(f"the positions are in {named[0]}, but the book's `currency` is {portfolio.currency}")
    return "local_position" if "currency" in records and not named else "position"


def _multipliers(records: Records, amount: str) -> pd.Series:
    if amount != "quantity":
        raise VolgridError(f"a multiplier belongs to a quantity, but the amounts are {PLURALS[amount]}")
    multipliers = records.numbers("quantity", "multiplier")["multiplier"]
    if (multipliers <= 0).any():
        raise VolgridError(f"row {(multipliers <= 0).idxmax()} has a multiplier of zero or less; leave it blank for 1")
    return multipliers


def _are_futures(types: pd.Series, table: pd.DataFrame) -> pd.Series:
    if (other := types.str.fullmatch(DERIVATIVE, case=False) & (table["amount"] != 0)).any():
        raise VolgridError(f"row {other.idxmax()} has the type {types[other].iloc[0]}, which volgrid cannot value")
    return types.str.fullmatch(FUTURE, case=False).where(types != "", table.get("is_future", False))


def _currencies(cells: pd.Series, amounts: pd.Series) -> pd.Series:
    codes = cells.where(cells.isin(PENCE), cells.str.upper()).replace(SIGNS_OF_MONEY)
    if (bad := ~codes.str.fullmatch("[A-Za-z]{3}") & (amounts != 0)).any():
        given = f"has the currency '{cells[bad].iloc[0]}'" if cells[bad].iloc[0] else "lacks its currency"
        raise VolgridError(f"row {bad.idxmax()} {given}; write its three letters, such as EUR")
    return codes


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
    if len(signs) and amount == "quantity":
        raise VolgridError("a quantity counts shares or contracts, but these are money; call their column `position`")
    if len(signs) > 1 and "currency" not in records:
        raise VolgridError(f"the amounts are in {' and '.join(signs)}; give each one's code in a column `currency`")
    if amount != "weight" and (has_percent.any() or re.search(PERCENT, header)):
        raise VolgridError(f"these {PLURALS[amount]} are percentages; call their column `weight`")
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
        if not re.fullmatch(CURRENCY, unit) or amount != "position":
            raise VolgridError(
                f"'{header}' has the unit {unit}, but a {amount} is {MEANINGS[amount]}; convert the amounts, and call "
                f"their column `{amount}`"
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
        return f"holds numbers too; a {amount} is {MEANINGS[amount]}, so say which that is, with {instead} or {own}"
    if values.str.lower().isin(SIGNS).all():
        return f"could be the side; if it is, set {portfolio.offer_columns(side=other.label)}"
    if varies and (values.str.fullmatch(CURRENCY).any() or values.str.fullmatch(CURRENCY_NAME).all()):
        return f"has the currencies {', '.join(values[:5])}; if they are the holdings', set " + portfolio.offer_columns(
            currency=other.label
        )
    is_terse = varies and len(values) <= MOST_SIDES and values.str.len().max() <= LONGEST_SIDE
    if is_terse or values.str.contains(SIDE_WORDS).all():
        return f"has {', '.join(values[:5])}, which could be a side or a unit; give a short position a minus sign"
    return ""
