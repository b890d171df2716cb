"""Read a portfolio's holdings as brokers and funds export them. A column that could change their meaning stops it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError, about
from volgrid.core.wording import listing, sentences
from volgrid.io.names import CURRENCIES, PERCENT, normalise
from volgrid.io.offers import setting
from volgrid.io.records import OtherColumn, Records, named_roles_of, read_all_rows
from volgrid.portfolio.holdings import holdings_vocabulary as words
from volgrid.portfolio.holdings.currencies import PENCE
from volgrid.portfolio.holdings.holdings_rows import CASH, POSITION, SKIPPED, Rows, sorted_rows, wrong_total
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.holdings.positions import MOST_LEVERAGE, Unit

PLURALS = {"weight": "weights", "position": "positions", "quantity": "quantities"}
MEANINGS = {
    "weight": "a fraction of the capital",
    "position": "money, and not shares or contracts",
    "quantity": "a plain count of shares or contracts",
}
LAYOUT = (
    "the table needs the column `symbol`, one of `quantity`, `position` and `weight`, and `date` if the holdings "
    "change; write a row for each date and symbol, or name the columns, as in `columns: {symbol: NAME, position: NAME}`"
)
# A column of no more values than this, none longer than this, could be a side in any language.
MOST_SIDES, LONGEST_SIDE = 3, 8
# Under a header with %, weights that add up to less than this could be fractions.
LEAST_PERCENT = 2.0
# Weights that add up to more than this, without their signs, could be percentages. Few books are as leveraged.
USUAL_LEVERAGE = 4.0


@dataclass(frozen=True)
class HoldingsTable:
    """The positions of a file, a frame or a study's entry.

    `rows` is indexed by line, and has `symbol` and `amount`. It may have `date`, `currency`, `multiplier`, `is_future`,
    `is_bond` and `price_sign`, and the file's own `price`, `value` and `weight`, whose `headers` are given by role. The
    `ignored` ones among those only show whether prices are in hundredths. `cash` has the `symbol`, `currency` and
    `value` of the rows of cash. `note` says what is not used, and `wrong_total` why a total does not add up.
    """

    rows: pd.DataFrame
    unit: Unit
    note: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    cash: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["symbol", "currency", "value"]))
    wrong_total: str = ""

    @property
    def newest(self) -> pd.DataFrame:
        """The rows of the last date."""
        return self.rows[self.rows["date"] == self.rows["date"].max()] if "date" in self.rows else self.rows


def holdings_table(
    portfolio: PortfolioSettings, frame: pd.DataFrame | None, is_asset: Callable[[str], bool]
) -> HoldingsTable:
    """`frame` stands in for the portfolio's file, and `is_asset` says whether the study has a symbol."""
    if isinstance(amounts := portfolio.weights or portfolio.positions or {}, dict) and not portfolio.path:
        rows = pd.DataFrame({"symbol": list(amounts), "amount": np.array(list(amounts.values()), dtype=float)})
        return HoldingsTable(rows, "position" if portfolio.weights is None else "weight")
    if frame is not None:
        is_dated = isinstance(frame.index, pd.DatetimeIndex)
        return _read(frame.rename_axis("date") if is_dated else frame, portfolio, is_asset)
    path = Path(str(portfolio.path))
    with about(path.name):
        if not path.is_file():
            raise VolgridError(f"there is no file {path}")
        return _read(path, portfolio, is_asset)


def _read(given: Path | pd.DataFrame, portfolio: PortfolioSettings, is_asset: Callable[[str], bool]) -> HoldingsTable:
    whole, ignored = _with_checks(read_all_rows(given, words.WANTED, portfolio, LAYOUT))
    _refuse_trades(whole)
    kinds = sorted_rows(whole, portfolio, is_asset)
    if not (kinds.kinds == POSITION).any():
        raise VolgridError(sentences("the file has a header but no data rows that hold a security.", kinds.note))
    records, amount = _with_amount(whole.only(kinds.kinds == POSITION), ignored, portfolio)
    amounts = _amounts(records, amount)
    if amount == "weight" and not records.cells[amount].str.endswith("%").any():
        amounts /= _weight_divisor(whole, kinds, portfolio)
    table = pd.DataFrame({"symbol": kinds.symbols[amounts.index], "amount": amounts, **records.times("date")})
    _refuse_blanks(table, amount, kinds, portfolio)
    _refuse_purchases(table, records, portfolio)
    checks = [role for role in ("price", "value", "weight") if role in records and amount not in (role, "weight")]
    table = table.assign(**{role: records.numbers_if_any(role) for role in checks})
    others = list(records.others)
    if (sides := _column(records, others, "side", "long|short")) is not None:
        table["amount"] = _signed(table["amount"], sides)
    table["amount"] = table["amount"].mask(kinds.is_short[table.index], -table["amount"].abs())
    table = _with_instruments(table, records, others, amount, portfolio)
    is_checked = "value" in checks and "value" not in ignored
    _refuse_meaningful(others, amount, is_checked, records, portfolio)
    unused = ", ".join(str(other.label) for other in others)
    note = sentences(kinds.note, unused and f"Columns of the holdings that are not used: {unused}.")
    if "weight" in checks:
        note = sentences(note, _shortfall(whole.only(kinds.kinds.isin([POSITION, CASH, SKIPPED]))))
    _refuse_repeats(table, records, kinds, portfolio)
    unit, cash = _unit(records, amount, table, portfolio), _cash(whole.only(kinds.kinds == CASH), kinds)
    return HoldingsTable(table, unit, note, records.headers, ignored, cash, wrong_total(whole, kinds))


def _shortfall(records: Records) -> str:
    """A sentence if the weights beside the amounts show that the file is only a part of a book."""
    total = records.numbers_if_any("weight").abs().sum()
    share = total / 100 if total > LEAST_PERCENT else total
    return f"The holdings' own weights add up to {share:.0%}, so rows may be missing." if 0 < share < 0.95 else ""


def _refuse_trades(records: Records) -> None:
    for header in (name for name in records.head.header if re.search(words.TRADES, name)):
        raise VolgridError(f"its column {header} shows that it lists trades; export the account's positions instead")


def _with_checks(records: Records) -> tuple[Records, tuple[str, ...]]:
    """With any market value or price that a setting ignores, and those roles. The instrument's own currency wins."""
    columns, named = dict(records.columns), named_roles_of(records.names, words.WANTED, {})
    ignored = {role: named[role] for role in ("value", "price") if role in named and role not in columns}
    ignored = {role: i for role, i in ignored.items() if not records.head.name(i)}
    if "quote_currency" in columns and "currency" not in records.reading.columns:
        columns["reporting_currency"] = columns.get("currency", columns["quote_currency"])
        columns["currency"] = columns.pop("quote_currency")
    if "position" in columns and records.labels("position").str.lower().isin(["long", "short"]).any():
        columns["side"] = columns.pop("position")
    return replace(records, columns=columns | ignored), tuple(ignored)


def _with_amount(records: Records, ignored: tuple[str, ...], portfolio: PortfolioSettings) -> tuple[Records, str]:
    """The role that says how much is held. Any other amount is kept as a check on it."""
    columns, headers = dict(records.columns), records.headers
    if chosen := [role for role in PLURALS if role in portfolio.columns]:
        amount = chosen[0]
        if len(chosen) > 1:
            raise VolgridError(f"`columns` names both {listing(PLURALS[role] for role in chosen)}; keep one")
    elif "quantity" in columns:
        amount = "quantity"
        if "position" in columns and "value" not in columns:
            columns["value"] = columns.pop("position")
    elif "position" in columns:
        amount = _meaning_of_position(records, portfolio)
        columns[amount] = columns.pop("position")
    elif "value" in columns and "value" not in ignored:
        amount, columns["position"] = "position", columns.pop("value")
        codes = set(records.labels("currency")) if "currency" in columns else set()
        if (len(codes) > 1 or codes & set(PENCE)) and not _is_in_base(headers["value"]):
            raise VolgridError(
                f"{headers['value']} could be in each row's currency or in the book's. If it is in each row's, set "
                f"{portfolio.offer_columns(position=headers['value'])}. If not, name its currency in the header, as in "
                f"'{headers['value']} (USD)'"
            )
    elif "weight" in columns:
        amount = "weight"
    else:
        raise VolgridError(LAYOUT)
    return replace(records, columns=columns), amount


def _meaning_of_position(records: Records, portfolio: PortfolioSettings) -> str:
    """volgrid's own header `position` is money, but brokers write share counts under Position."""
    header = records.headers["position"]
    if "value" in records:
        ratios = (records.numbers_if_any("position") / records.numbers_if_any("value")).abs()
        return "position" if abs(ratios.median() - 1) < 0.01 else "quantity"
    offers = {role: portfolio.offer_columns(**{role: header}) for role in ("quantity", "position")}
    if "weight" in records:
        weights = portfolio.offer_columns(weight=records.headers["weight"])
        raise VolgridError(
            f"it has both weights and positions; choose with {weights}, or with {offers['position']} for money or "
            f"{offers['quantity']} for shares"
        )
    has_unit = re.search(r"[(\[%]", header) or records.cells["position"].str.contains(words.CURRENCY).any()
    if header != "position" and not has_unit:
        raise VolgridError(
            f"the column {header} could count shares or money. For shares or contracts, set {offers['quantity']}; "
            f"for money, set {offers['position']}"
        )
    return "position"


def _refuse_blanks(table: pd.DataFrame, amount: str, kinds: Rows, portfolio: PortfolioSettings) -> None:
    blank = table.isna().any(axis=1) | (table["symbol"] == "")
    if blank.any():
        skip = portfolio.offer_skipping(kinds.names[table.index[blank]])
        raise VolgridError(
            f"row {table.index[blank][0]} lacks its date, symbol or {amount}; write 0 for no holding, or leave such "
            f"rows out with {skip}"
        )


def _column(records: Records, others: list[OtherColumn], role: str, pattern: str) -> pd.Series | None:
    """The column that has this role, or else one that holds only words of this pattern, which leaves the `others`."""
    if role in records:
        return records.labels(role)
    for place, other in enumerate(others):
        if other.values.str.fullmatch(pattern, case=False).all():
            return others.pop(place).values.reindex(records.cells.index, fill_value="")
    return None


def _currency_in(header: str) -> str:
    """The currency that a header names, as in `Value (USD)`, or nothing."""
    names = [words.SIGNS_OF_MONEY.get(word, word.upper()) for word in re.findall("[A-Za-z]+|[€£]", header)]
    return next((name for name in names if name in CURRENCIES), "")


def _unit(records: Records, amount: str, table: pd.DataFrame, portfolio: PortfolioSettings) -> Unit:
    """A position is in the currency of its row, unless its header names one."""
    if amount != "position":
        return "weight" if amount == "weight" else "quantity"
    named = _currency_in(records.headers[amount])
    if named and portfolio.currency and named != portfolio.currency:
        raise VolgridError(f"the positions are in {named}, but the book's `currency` is {portfolio.currency}")
    for title in (cell for row in records.head.above for cell in row if re.search(words.SCALED, cell)):
        raise VolgridError(f"its title says '{title}', but a position is plain money; multiply the amounts out")
    return "local_position" if "currency" in table and not _is_in_base(records.headers[amount]) else "position"


def _is_in_base(header: str) -> bool:
    """Whether a header says that all its amounts are in one currency."""
    return bool(_currency_in(header)) or "base" in header.lower()


def _with_instruments(
    table: pd.DataFrame, records: Records, others: list[OtherColumn], amount: str, portfolio: PortfolioSettings
) -> pd.DataFrame:
    """With each row's multiplier, type and currency, where the file has them. A quantity is multiplied."""
    if amount != "quantity" and ("multiplier" in portfolio.columns or portfolio.multipliers):
        raise VolgridError(f"a multiplier belongs to a quantity, but the amounts are {PLURALS[amount]}")
    multipliers = pd.Series(np.nan, table.index)
    if amount == "quantity" and "multiplier" in records:
        multipliers = records.numbers("quantity", "multiplier")["multiplier"]
    if (multipliers <= 0).any():
        raise VolgridError(f"row {(multipliers <= 0).idxmax()} has a multiplier of zero or less; leave it blank for 1")
    types = _column(records, others, "type", words.KNOWN_TYPE)
    described = _described_types(records)
    types = described if types is None else types.mask(~types.str.fullmatch(words.KNOWN_TYPE, case=False), described)
    if (other := types.str.fullmatch(words.DERIVATIVE, case=False) & (table["amount"] != 0)).any():
        # Skipping an option by its underlying's symbol would skip the shares too.
        is_shared = table["symbol"][other].isin(table["symbol"][~other]).any()
        remedy = "delete them" if is_shared else f"set {portfolio.offer_skipping(table['symbol'][other])}"
        raise VolgridError(
            f"row {other.idxmax()} has the type {types[other].iloc[0]}, which volgrid cannot value. To go on without "
            f"the risk of such rows, {remedy}"
        )
    is_outright = types.str.fullmatch(f"{words.OUTRIGHT}|{words.BOND}", case=False)
    is_future = types.str.fullmatch(words.FUTURE, case=False) | (~is_outright & (multipliers > 1))
    is_bond = types.str.fullmatch(words.BOND, case=False) | bool(re.match(words.FACE_VALUE, records.headers[amount]))
    multipliers = table["symbol"].map(portfolio.multipliers).astype(float).fillna(multipliers)
    table = table.assign(amount=table["amount"] * multipliers.fillna(1.0), multiplier=multipliers)
    if "currency" in records:
        table["currency"] = _currencies(records.labels("currency"), table["amount"])
    if "price" in records:
        signs = records.cells["price"].str.extract("([€£])", expand=False).map(words.SIGNS_OF_MONEY)
        table["price_sign"] = signs.fillna(_currency_in(records.headers["price"].replace("pence", "GBP")))
    return table.assign(is_future=is_future, is_bond=is_bond)


def _described_types(records: Records) -> pd.Series:
    """By row: `option`, `future` or `bond` if its description or a price in percent shows that, or else nothing."""
    types = pd.Series("", records.table.index)
    for other in (other for other in records.others if not (other.holds_numbers or other.holds_dates)):
        texts = other.values.drop_duplicates()
        texts = texts[~texts.str.contains(words.FUND)]
        for kind, pattern in words.DESCRIBED.items():
            types[other.values.index[other.values.isin(texts[texts.str.contains(pattern)])]] = kind
    return types.mask(records.cells["price"].str.endswith("%"), "bond") if "price" in records else types


def _currency_codes(cells: pd.Series) -> pd.Series:
    return cells.where(cells.isin(PENCE), cells.str.upper()).replace(words.SIGNS_OF_MONEY)


def _currencies(cells: pd.Series, amounts: pd.Series) -> pd.Series:
    codes = _currency_codes(cells)
    if (bad := ~codes.str.fullmatch("[A-Za-z]{3}") & (amounts != 0)).any():
        given = f"has the currency '{cells[bad].iloc[0]}'" if cells[bad].iloc[0] else "lacks its currency"
        raise VolgridError(f"row {bad.idxmax()} {given}; write its three letters, such as EUR")
    return codes


def _cash(records: Records, kinds: Rows) -> pd.DataFrame:
    """The rows of cash, with the currency that each names."""
    names = kinds.names[kinds.kinds == CASH]
    stated = _currency_codes(records.labels("currency")) if "currency" in records else ""
    named = names.map(lambda name: _currency_in(name.replace("_", " "))).astype("str")
    values = records.numbers_if_any("value") if "value" in records and len(names) else np.nan
    return pd.DataFrame({"symbol": names, "currency": named.mask(named == "", stated), "value": values})


def _refuse_purchases(table: pd.DataFrame, records: Records, portfolio: PortfolioSettings) -> None:
    """Each date's rows replace the book, which would leave only the last of a list of purchases."""
    header = records.headers.get("date", "date")
    is_export = records.others or "price" in records or "value" in records
    if "date" not in table or "date" in portfolio.columns:
        return
    books = [set(symbols) for _, symbols in table.groupby("date")["symbol"]]
    is_own_layout = header == "date" or (normalise(header) == "date" and not is_export)
    if is_own_layout and not (len(books) > 2 and table["symbol"].is_unique):
        return
    accounts = [records.table[i] for i in _account_columns(records)]
    is_by_account = any((table["date"].groupby(own).nunique() == 1).all() for own in accounts) and len(books) > 1
    if is_by_account or 2 * sum(len(old - new) for old, new in pairwise(books)) > sum(map(len, books[:-1])):
        raise VolgridError(
            f"most holdings of one {header} are gone on the next, as in a list of purchases. If all of them are held "
            f"now, set {portfolio.offer_ignoring([header])}; if each date has the whole book, "
            f"{portfolio.offer_columns(date=header)}"
        )


def _account_columns(records: Records) -> list[int]:
    names = map(normalise, records.names)
    return [
        i
        for i, name in enumerate(names)
        if re.match("(client)?(account|acct|portfolio)", name) and i not in records.columns.values()
    ]


def _refuse_repeats(table: pd.DataFrame, records: Records, kinds: Rows, portfolio: PortfolioSettings) -> None:
    """Rows of one symbol are added up later. That needs an account, a lot or a section that tells them apart."""
    keys = [table["symbol"].str.casefold(), *([table["date"]] if "date" in table else [])]
    counts, sums = (table["amount"].groupby(keys).transform(how) for how in ("size", "sum"))
    if portfolio.add_repeated or not (counts > 1).any():
        return
    labels = records.table.drop(columns=[records.columns[role] for role in words.AMOUNTS if role in records])
    sections = kinds.sections[table.index]
    is_alike = labels.apply(lambda cells: cells.str.casefold()).assign(section=sections).duplicated(keep=False)
    accounts = records.table[_account_columns(records)].assign(section=sections)
    in_one_account = accounts.groupby(keys).transform("nunique").le(1).all(axis=1)
    may_sum_lots = (counts > 2) & np.isclose(2 * table["amount"], sums) & in_one_account
    if (unsure := is_alike | may_sum_lots).any():
        line = unsure.idxmax()
        lines = listing(map(str, table.index[keys[0] == keys[0][line]]))
        how = (
            f"and row {line} may be the sum of the others" if may_sum_lots[line] else "with nothing to tell them apart"
        )
        raise VolgridError(
            f"{table['symbol'][line].upper()} is listed twice or more, on rows {lines}, {how}. If every row is "
            f"held, set {setting('add_repeated', True)}; if not, delete the row that repeats"
        )


def _amounts(records: Records, amount: str) -> pd.Series:
    cells, header, values = records.cells[amount], records.headers[amount], records.numbers(amount)[amount]
    has_percent = cells.str.endswith("%")
    signs = cells.str.extract(f"({words.CURRENCY})", expand=False).dropna().unique()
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
    for unit in re.findall(r"[(\[]\s*(.+?)\s*[)\]]", header):
        is_money = amount == "position" and re.fullmatch(words.CURRENCY, unit)
        is_name = normalise(unit) in (amount, "base", *words.SYNONYMS.get(amount, ()), *words.SYNONYMS["value"])
        if not (is_money or is_name or re.search(PERCENT, unit)):
            raise VolgridError(
                f"'{header}' has the unit {unit}, but a {amount} is {MEANINGS[amount]}; convert the amounts, and call "
                f"their column `{amount}`"
            )
    return values


def _weight_divisor(whole: Records, kinds: Rows, portfolio: PortfolioSettings) -> int:
    """100 if the weights are percentages: as a setting or the header says, or as a sum of 100 shows."""
    if portfolio.weight_units:
        return 100 if portfolio.weight_units == "percent" else 1
    header = whole.headers["weight"]
    weights = whole.only(kinds.kinds.isin([POSITION, CASH])).numbers_if_any("weight")
    dates = whole.cells["date"][weights.index] if "date" in whole else weights.index * 0
    gross, net = weights.abs().groupby(dates).sum().max(), weights.groupby(dates).sum()
    offers = f"set {setting('weight_units', 'percent')} or {setting('weight_units', 'fraction')}"
    if re.search(PERCENT, header):
        if gross < LEAST_PERCENT:
            raise VolgridError(f"'{header}' adds up to {gross:g}, which could be percent or a fraction; {offers}")
        return 100
    if net.between(98, 102).all():
        return 100
    if gross > (MOST_LEVERAGE if header == "weight" else USUAL_LEVERAGE):
        raise VolgridError(f"'{header}' adds up to {gross:,.6g}, which could be percent or leverage; {offers}")
    return 1


def _signed(amounts: pd.Series, sides: pd.Series) -> pd.Series:
    signs = sides.str.lower().map(words.SIGNS).mask(amounts == 0, 1)
    if signs.isna().any():
        raise VolgridError(f"row {signs.isna().idxmax()} has a side other than long or short; write one of those")
    if (contrary := (signs > 0) & (amounts < 0)).any():
        raise VolgridError(f"row {contrary.idxmax()} is long, but its amount is negative; correct one of them")
    return amounts.abs() * signs


def _refuse_meaningful(
    others: list[OtherColumn], amount: str, is_checked: bool, records: Records, portfolio: PortfolioSettings
) -> None:
    """With `is_checked`, a market value will confirm the amounts, so no further number can change them."""
    unproven = [other for other in others if other.holds_dates or not (is_checked and other.holds_numbers)]
    doubts = {other.label: doubt for other in unproven if (doubt := _doubt(other, amount, records, portfolio))}
    if doubts:
        reasons = " ".join(f"The column {label} {doubt}." for label, doubt in doubts.items())
        raise VolgridError(
            f"it has more than holdings. {reasons} If that is harmless, set {portfolio.offer_ignoring(list(doubts))}"
        )


def _doubt(other: OtherColumn, amount: str, records: Records, portfolio: PortfolioSettings) -> str:
    """How a column could change what the amounts mean, or nothing if it cannot."""
    values = other.values.drop_duplicates()
    varies = len(values) > 1 or len(other.values) < len(records.cells)
    header = normalise(str(other.label))
    # Numbers under "Lot" are lot sizes, unless they tell a symbol's rows apart.
    names_lots = header == "lot" and not (other.holds_numbers and records.cells["symbol"].is_unique)
    is_descriptive = words.DESCRIPTIVE.search(header) or names_lots or values.str.fullmatch(words.LEVELS).all()
    if values.str.lower().isin(words.SIGNS).all() and set(values) != {"-"} and not is_descriptive:
        return f"could be the side; if it is, set {portfolio.offer_columns(side=other.label)}"
    if is_descriptive:
        return ""
    if other.holds_dates:
        dates = "other dates" if "date" in records else "dates"
        return f"holds {dates}; if the book is as of these, set {portfolio.offer_columns(date=other.label)}"
    if other.holds_numbers:
        if amount in portfolio.columns or set(values) == {"1"} or header.startswith("unnamed"):
            return ""
        own, instead = (portfolio.offer_columns(**{amount: label}) for label in (records.headers[amount], other.label))
        return f"holds numbers too; a {amount} is {MEANINGS[amount]}, so say which that is, with {instead} or {own}"
    shown = ", ".join(values[:5])
    if varies and (values.str.fullmatch(words.CURRENCY).any() or values.str.fullmatch(words.CURRENCY_NAME).all()):
        offer = portfolio.offer_columns(currency=other.label)
        return f"has the currencies {shown}; if they are the holdings', set {offer}"
    is_terse = varies and len(values) <= MOST_SIDES and values.str.len().max() <= LONGEST_SIDE
    if is_terse or values.str.contains(words.SIDE_WORDS).all():
        return f"has {shown}, which could be a side or a unit; give a short position a minus sign"
    return ""
