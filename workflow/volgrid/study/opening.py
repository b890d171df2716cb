"""A portfolio's holdings, tied to the study's assets."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from volgrid.data.facts import AssetFacts
from volgrid.errors import VolgridError, about
from volgrid.files import digest
from volgrid.io.offers import setting
from volgrid.portfolio.currencies import PENCE, Instrument, pair_of, rates_between
from volgrid.portfolio.holdings import EqualWeights, Holdings, dated_holdings
from volgrid.settings import unknown
from volgrid.study.holdings_file import HoldingsTable, holdings_table
from volgrid.study.portfolio_entries import Portfolio
from volgrid.wording import listing, sentences

# The other assets that a book of young ones borrows from.
LENDERS = 5


@dataclass(frozen=True)
class Listed:
    """The study's assets. `symbols` has all of them, `facts` the usable ones, and an old one `mature` periods."""

    symbols: Mapping[str, str]
    facts: Mapping[str, AssetFacts] = field(default_factory=dict)
    mature: int = 0

    def find(self, given: str) -> str | None:
        """The name of the asset with this name or symbol."""
        if given in self.symbols:
            return given
        found = [name for name, symbol in self.symbols.items() if given == symbol]
        found = found or [name for name, own in self.symbols.items() if given.lower() in (name.lower(), own.lower())]
        if len(found) > 1:
            raise VolgridError(f"{given} could be {' or '.join(found)}; write the asset's name")
        return found[0] if found else None

    def named(self, given: str) -> str:
        if (name := self.find(given)) is None:
            raise VolgridError(unknown("symbol", given, list(self.symbols)[:1000]))
        return name

    @cached_property
    def pairs(self) -> dict[str, tuple[str, str]]:
        return {name: pair for name, symbol in self.symbols.items() if (pair := pair_of(name, symbol))}


@dataclass(frozen=True)
class Book:
    """A portfolio with its holdings read. It has an instrument for each asset that it ever holds.

    `lacking` says why any of those cannot be valued, and `fault` why none can. `note` names what is not used.
    `proxies` is by borrower, and `lenders` are further assets to borrow from. `shocked` has the asset of each symbol in
    its scenarios. For an update, `earlier` is the book as it was last issued, if it has traded since.
    """

    portfolio: Portfolio
    instruments: list[Instrument]
    holdings: Holdings | EqualWeights
    currency: str = ""
    lacking: dict[str, str] = field(default_factory=dict)
    proxies: dict[str, str] = field(default_factory=dict)
    lenders: list[str] = field(default_factory=list)
    shocked: dict[str, str] = field(default_factory=dict)
    note: str = ""
    fault: str = ""
    earlier: "Book | None" = None

    @property
    def name(self) -> str:
        return self.portfolio.name

    @property
    def assets(self) -> list[str]:
        return [own.asset for own in self.instruments]

    @cached_property
    def needed(self) -> list[str]:
        """All the assets that its figures rest on."""
        rates = [rate.asset for own in self.instruments for rate in own.rates]
        return list(
            dict.fromkeys([*self.assets, *self.proxies.values(), *self.lenders, *rates, *self.shocked.values()])
        )

    @cached_property
    def digest(self) -> str:
        held = self.holdings
        content = [v.tobytes().hex() for v in (held.dates, held.amounts)] if isinstance(held, Holdings) else []
        settings = self.portfolio.model_dump(mode="json", exclude={"path"})
        return digest(
            settings, repr(self.instruments), held.unit, content, self.needed, self.lacking, self.note, self.fault
        )


def open_book(portfolio: Portfolio, listed: Listed, frame: pd.DataFrame | None = None) -> Book:
    """`frame` stands in for the portfolio's file."""
    if portfolio.name.lower() in map(str.lower, listed.symbols):
        raise VolgridError("an asset has this name too; choose another")
    if portfolio.weights == "equal":
        names = sorted(listed.symbols.keys() - (listed.pairs.keys() if portfolio.currency else set()))
        table = HoldingsTable(pd.DataFrame({"symbol": names, "amount": 1.0}), "weight")
        book = Book(portfolio, list(map(Instrument, names)), EqualWeights(portfolio.join_after))
        return _with_other_assets(_with_currencies(book, table, listed), listed)
    return _with_other_assets(_of_table(portfolio, holdings_table(portfolio, frame), listed), listed)


def _of_table(portfolio: Portfolio, table: HoldingsTable, listed: Listed) -> Book:
    """A symbol that the study lacks is an error only if the newest holdings have it."""
    rows = table.rows
    newest = rows[rows["date"] == rows["date"].max()] if "date" in rows else rows
    with about("holdings"):
        for given in newest.loc[newest["amount"] != 0, "symbol"]:
            listed.named(given)
    names = {given: listed.find(given) or given for given in rows["symbol"].unique()}
    table = replace(table, rows=rows.assign(symbol=rows["symbol"].map(names)))
    assets, holdings = dated_holdings(table.rows, table.unit)
    lacking = {asset: "the study has no such asset" for asset in assets if asset not in listed.symbols}
    book = Book(portfolio, list(map(Instrument, assets)), holdings, lacking=lacking, note=table.note)
    return _with_currencies(book, table, listed)


def _one_value(rows: pd.DataFrame, column: str, what: str) -> dict[str, object]:
    """By asset, if the table has the column."""
    values = rows[rows["amount"] != 0].groupby("symbol")[column].unique() if column in rows else {}
    for asset, own in values.items():
        if len(own) > 1:
            raise VolgridError(f"the rows of {asset} differ in their {what}; make them agree")
    return {asset: own[0] for asset, own in values.items()}


def _with_currencies(book: Book, table: HoldingsTable, listed: Listed) -> Book:
    """Each asset's currency is the one that its holdings, its prices or its name give, or else the book's."""
    stated, futures = _one_value(table.rows, "currency", "currency"), _one_value(table.rows, "is_future", "type")
    is_in_money = bool(book.portfolio.currency) or table.unit == "quantity"
    currencies, units = {}, []
    for asset in book.assets:
        facts, pair = listed.facts.get(asset), listed.pairs.get(asset) if is_in_money else None
        quoted = facts.currency.code if facts and facts.currency else pair[1] if pair else None
        codes = [str(code) for code in (stated.get(asset), quoted) if code]
        if len(whole := dict.fromkeys("GBP" if code in PENCE else code for code in codes)) > 1:
            raise VolgridError(f"{asset} is held in {codes[0]}, but its prices are in {codes[1]}; correct one of them")
        currencies[asset] = next(iter(whole), "")
        in_pence = codes if table.unit == "quantity" else [stated.get(asset)] * (table.unit == "local_position")
        units.append(0.01 if set(in_pence) & set(PENCE) else 1.0)
    used, lacking, instruments = list(dict.fromkeys(filter(None, currencies.values()))), dict(book.lacking), []
    if len(used) > 1 and not book.portfolio.currency:
        return _without_base(book, used, stated, listed)
    base = book.portfolio.currency or next(iter(used), "")
    rows = table.rows.reindex(columns=["symbol", "amount", "multiplier"])
    is_bare = (table.unit == "quantity") & (rows["amount"] != 0) & rows["multiplier"].isna()
    without_multiplier = set(rows["symbol"][is_bare])
    for asset, currency in currencies.items():
        if (rates := rates_between(currency or base, base, listed.pairs)) is None:
            lacking[asset] = f"the study has no exchange rate {currency}{base} or {base}{currency}; add it as an asset"
        has_contracts = asset in listed.facts and listed.facts[asset].has_contracts
        # A holding of a pair is a forward: only its gains are in the second currency.
        is_future = has_contracts or bool(futures.get(asset)) or (is_in_money and asset in listed.pairs)
        if is_future and asset in without_multiplier and asset not in listed.pairs:
            raise VolgridError(f"{asset} is a future; give its `multiplier` in every row, even if that is 1")
        instruments.append(Instrument(asset, currency or base, rates or (), is_future))
    held = book.holdings
    held = replace(held, amounts=held.amounts * units) if isinstance(held, Holdings) else held
    return replace(book, instruments=instruments, holdings=held, currency=base, lacking=lacking)


def _without_base(book: Book, used: list[str], stated: Collection[str], listed: Listed) -> Book:
    """Several currencies in the holdings stop their file, and several in the prices only the book."""
    rates = f"add the exchange rates as assets, and give the portfolio {setting('currency', used[0])} or another"
    if stated:
        raise VolgridError(f"its holdings have the currencies {', '.join(used)}; {rates}")
    columns = list(dict.fromkeys(own.currency.column for own in listed.facts.values() if own.currency))
    hedged = f"If their risk is hedged, give the assets {setting('ignore_columns', columns)}" if columns else ""
    return replace(book, fault=sentences(f"its assets' prices are in {listing(used)}; {rates}.", hedged))


def _with_other_assets(book: Book, listed: Listed) -> Book:
    """With its proxies, the assets of its shocks and, if all its own are young, some older ones."""
    portfolio, held = book.portfolio, set(book.assets)
    with about("proxies"):
        given = {listed.find(name) or name: proxy for name, proxy in portfolio.proxies.items()}
        proxies = {name: listed.named(proxy) for name, proxy in given.items() if name in held}
        for name in (name for name, proxy in proxies.items() if proxy in proxies):
            raise VolgridError(f"the proxy of {name} has a proxy itself; name an asset with a long history")
    with about("stress"):
        symbols = [symbol for scenario in portfolio.stress for symbol in scenario.shocks]
        shocked = {symbol: symbol if symbol in held else listed.named(symbol) for symbol in symbols}
    own, lenders = [listed.facts[name] for name in [*held, *proxies.values()] if name in listed.facts], []
    if own and max(facts.periods for facts in own) < listed.mature:
        markets, intraday = {facts.market for facts in own}, own[0].intraday
        older = [f for f in listed.facts.values() if f.periods >= listed.mature and f.has_prices]
        older = [facts for facts in older if facts.intraday == intraday and facts.name not in listed.pairs]
        lenders = [facts.name for facts in sorted(older, key=lambda f: (f.market not in markets, f.first))[:LENDERS]]
    unused = [name for name in given if name not in held]
    note = f"{book.note} It never holds {listing(unused)}, which `proxies` names.".strip() if unused else book.note
    return replace(book, proxies=proxies, lenders=lenders, shocked=shocked, note=note)
