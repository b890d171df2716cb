"""A portfolio's holdings, tied to the study's assets."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError, about
from volgrid.core.files import digest
from volgrid.core.settings import nearest, unknown
from volgrid.core.wording import listing, sentences
from volgrid.data.facts import AssetFacts
from volgrid.io.offers import plain, setting
from volgrid.portfolio.holdings.currencies import PENCE, Instrument, pair_of, rates_between
from volgrid.portfolio.holdings.file_checks import HUNDREDTH, reconcile
from volgrid.portfolio.holdings.holdings_file import HoldingsTable, holdings_table
from volgrid.portfolio.holdings.holdings_vocabulary import SUFFIX_CURRENCIES
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.holdings.positions import EqualWeights, Holdings, dated_holdings

# The other assets that a book of young ones borrows from.
LENDERS = 5
# Foreign cash under this share of a book's value has too little currency risk to stop it.
SMALL_CASH = 0.005


@dataclass(frozen=True)
class AssetUniverse:
    """The study's assets. `symbols` has all of them, `facts` the usable ones, and an old one `mature` periods.

    `constant` names those whose price never moves, and `closes` gives a usable asset's closes.
    """

    symbols: Mapping[str, str]
    facts: Mapping[str, AssetFacts] = field(default_factory=dict)
    mature: int = 0
    constant: Collection[str] = ()
    closes: Callable[[str], pd.DataFrame] | None = None

    def find(self, given: str) -> str | None:
        """The name of the asset with this name or symbol."""
        if given in self.symbols:
            return given
        found = [name for name, symbol in self.symbols.items() if given == symbol]
        found = found or [name for name, own in self.symbols.items() if given.lower() in (name.lower(), own.lower())]
        found = found or [name for name, own in self.symbols.items() if _spelling(given) == _spelling(own)]
        if len(found) > 1:
            raise VolgridError(f"{given} could be {' or '.join(found)}; write the asset's name")
        return found[0] if found else None

    def named(self, given: str) -> str:
        if (name := self.find(given)) is None:
            raise VolgridError(unknown("symbol", given, list(self.symbols)[:1000]))
        return name

    def closes_of(self, name: str) -> pd.DataFrame | None:
        has_closes = name in self.facts and self.facts[name].has_closes
        return self.closes(name) if self.closes and has_closes else None

    @cached_property
    def pairs(self) -> dict[str, tuple[str, str]]:
        return {name: pair for name, symbol in self.symbols.items() if (pair := pair_of(name, symbol))}


def _spelling(symbol: str) -> str:
    """Vendors write a share class as BRK.B, BRK-B, BRK/B or BRK B, and brokers mark footnotes with stars."""
    return re.sub(r"[-./ ]+", ".", symbol.rstrip("*").upper())


@dataclass(frozen=True)
class Portfolio:
    """A portfolio with its holdings read. It has an instrument for each asset that it ever holds.

    `lacking` says why any of those cannot be valued, and `fault` why none can. `note` names what is not used.
    `proxies` is by borrower, and `lenders` are further assets to borrow from. `shocked` has the asset of each symbol in
    its scenarios. For an update, `earlier` is the book as it was last issued, if it has traded since.
    `cash` names the assets of constant price that it holds. It has no period from the day `awaited` on, whose close
    some of its markets have yet to reach. `quantities` are the newest in its file, by asset. `pending_splits` has
    the ratio of each split that those have missed, by which its holdings are multiplied.
    """

    settings: PortfolioSettings
    instruments: list[Instrument]
    holdings: Holdings | EqualWeights
    currency: str = ""
    lacking: dict[str, str] = field(default_factory=dict)
    proxies: dict[str, str] = field(default_factory=dict)
    lenders: list[str] = field(default_factory=list)
    shocked: dict[str, str] = field(default_factory=dict)
    note: str = ""
    fault: str = ""
    earlier: "Portfolio | None" = None
    cash: tuple[str, ...] = ()
    awaited: pd.Timestamp | None = None
    quantities: dict[str, float] = field(default_factory=dict)
    pending_splits: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.settings.name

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
        settings = self.settings.model_dump(mode="json", exclude={"path"})
        return digest(
            settings,
            repr(self.instruments),
            held.unit,
            content,
            self.needed,
            self.lacking,
            self.note,
            self.fault,
            self.cash,
            str(self.awaited),
        )


def build_portfolio(
    portfolio: PortfolioSettings, listed: AssetUniverse, frame: pd.DataFrame | None = None
) -> Portfolio:
    """`frame` stands in for the portfolio's file."""
    if portfolio.name.lower() in map(str.lower, listed.symbols):
        raise VolgridError("an asset has this name too; choose another")
    if portfolio.weights == "equal":
        names = sorted(listed.symbols.keys() - {*listed.constant, *(listed.pairs if portfolio.currency else ())})
        table = HoldingsTable(pd.DataFrame({"symbol": names, "amount": 1.0}), "weight")
        book = Portfolio(portfolio, list(map(Instrument, names)), EqualWeights(portfolio.join_after))
        return _with_other_assets(_with_currencies(book, table, listed), listed)
    table = holdings_table(portfolio, frame, lambda given: bool(listed.find(portfolio.symbol_map.get(given, given))))
    return _with_other_assets(_of_table(portfolio, table, listed), listed)


def _of_table(portfolio: PortfolioSettings, table: HoldingsTable, listed: AssetUniverse) -> Portfolio:
    """A symbol that the study lacks is an error only if the newest holdings have it."""
    rows = table.rows[~table.rows["symbol"].isin(portfolio.skip_rows)]
    names = {given: listed.find(portfolio.symbol_map.get(given, given)) for given in rows["symbol"].unique()}
    newest = replace(table, rows=rows).newest
    _refuse_unknown(
        [s for s in newest.loc[newest["amount"] != 0, "symbol"].unique() if not names[s]], portfolio, listed
    )
    rows = rows.assign(written=rows["symbol"], symbol=rows["symbol"].map(lambda given: names[given] or given))
    is_cash = rows["symbol"].isin(list(listed.constant))
    cash = tuple(rows["symbol"][is_cash].unique())
    note = sentences(f"Left out as cash, since the price is constant: {listing(cash)}." if cash else "", table.note)
    constant = rows[is_cash].assign(symbol=rows["written"]).reindex(columns=table.cash.columns)
    # A date on which only cash is held must still end the holdings before it.
    rows = rows.assign(amount=rows["amount"].mask(is_cash, 0.0))
    table = replace(table, rows=rows, cash=pd.concat([table.cash, constant]))
    assets, holdings = dated_holdings(table.rows, table.unit)
    lacking = {asset: "the study has no such asset" for asset in assets if asset not in listed.symbols}
    book = Portfolio(portfolio, list(map(Instrument, assets)), holdings, lacking=lacking, note=note, cash=cash)
    book = _with_currencies(book, table, listed)
    with about("holdings"):
        _refuse_foreign_cash(table, book)
        _refuse_unstated_currencies(table, book, listed)
        return _reconciled(book, table, listed)


def _refuse_unknown(symbols: list[str], portfolio: PortfolioSettings, listed: AssetUniverse) -> None:
    if not symbols:
        return
    first = portfolio.symbol_map.get(symbols[0], symbols[0])
    text = f"unknown symbol '{first}'" + (f", and also {listing(symbols[1:], 10)}" if symbols[1:] else "")
    guess = nearest(first, list(listed.symbols.values())[:1000])
    advice = (
        f"Add the prices to the study, or give the study's spelling, as in `symbol_map: {{{symbols[0]}: NAME}}`. To go "
        f"on without their risk, set {portfolio.offer_skipping(symbols)}"
    )
    raise VolgridError(f"holdings: {text}{f'; {guess}' if guess else '.'} {advice}")


def _refuse_foreign_cash(table: HoldingsTable, book: Portfolio) -> None:
    """Cash has no risk only in the book's own currency."""
    cash = table.cash[table.cash["currency"].fillna("").ne("") & table.cash["currency"].ne(book.currency)]
    size = table.rows["value"].abs().sum() if "value" in table.rows else np.nan
    if book.currency and len(cash) and not cash["value"].abs().sum(skipna=False) < SMALL_CASH * size:
        code = cash["currency"].iloc[0]
        raise VolgridError(
            f"row {cash.index[0]} is cash in {code}, which has currency risk in a book of {book.currency}. Enter it as "
            f"a holding of the pair {code}{book.currency}. To go on without that risk, set "
            f"{book.settings.offer_skipping(cash['symbol'])}"
        )


def _suffix_currency(symbol: str) -> str:
    """The currency of the exchange that a symbol such as SAP.DE names, or nothing."""
    return SUFFIX_CURRENCIES.get(symbol.rpartition(".")[2].upper(), "") if "." in symbol else ""


def _without_currency(table: HoldingsTable, book: Portfolio, listed: AssetUniverse) -> pd.DataFrame:
    """A row for each held asset whose currency neither the setting nor its price file gives."""
    given, rows = _given_currencies(book.settings, listed), table.rows[table.rows["amount"] != 0]
    unstated = [name for name, facts in listed.facts.items() if not facts.currency and name not in given]
    return rows[rows["symbol"].isin(unstated)].drop_duplicates("symbol")


def _refuse_unstated_currencies(table: HoldingsTable, book: Portfolio, listed: AssetUniverse) -> None:
    """Quantities of an asset whose symbol or price shows it to be foreign must not be valued in the book's money."""
    rows = _without_currency(table, book, listed)
    if "currency" in rows:
        # A broker that gives prices may have converted them all, and then names the account's currency in each row.
        rows = rows[(rows["currency"] == book.currency) & bool({"price", "value"} & set(rows))]
    if table.unit != "quantity" or rows.empty:
        return
    suffixes = rows["symbol"].map(lambda name: _suffix_currency(listed.symbols[name])).astype("str")
    likely = rows["price_sign"].mask(rows["price_sign"] == "", suffixes) if "price_sign" in rows else suffixes
    foreign = likely[(likely != "") & (likely != book.currency)]
    if len(foreign) and (book.currency or likely.nunique() > 1):
        codes = dict(zip(rows["written"][foreign.index], foreign.replace("GBP", "GBX"), strict=True))
        raise VolgridError(
            f"{listing(codes)} may be quoted in a foreign currency, which the holdings do not name. Set "
            f"{setting('currencies', book.settings.currencies | codes)}, or whichever currency the price file is in"
        )


def _reconciled(book: Portfolio, table: HoldingsTable, listed: AssetUniverse) -> Portfolio:
    """With the amounts that the file's own prices and values confirm."""
    holdings, portfolio, newest = book.holdings, book.settings, table.newest
    if book.fault or not isinstance(holdings, Holdings):
        return book
    amounts = pd.Series(holdings.amounts[-1], book.assets)
    found = reconcile(table, amounts, book.instruments, listed.closes_of, portfolio)
    if table.wrong_total:
        raise VolgridError(table.wrong_total)
    if table.unit == "quantity":
        counts = (newest["amount"] / newest["multiplier"].fillna(1.0)).groupby(newest["symbol"]).sum()
        book = replace(book, quantities=counts.to_dict())
        _refuse_unproven_units(table, book, listed, [*found.settled, *book.lacking])
    scaled = holdings.amounts * [found.factors.get(asset, 1.0) for asset in book.assets]
    return replace(book, holdings=replace(holdings, amounts=scaled), note=sentences(found.note, book.note))


def _refuse_unproven_units(table: HoldingsTable, book: Portfolio, listed: AssetUniverse, settled: list[str]) -> None:
    """A bond or a London share may be quoted in hundredths, unless the file's own figures have `settled` that."""
    portfolio = book.settings
    is_open = table.rows["multiplier"].isna() & (table.rows["amount"] != 0) & ~table.rows["symbol"].isin(settled)
    if bonds := list(table.rows["written"][is_open & table.rows["is_bond"]].unique()):
        face, units = (plain(portfolio.multipliers | dict.fromkeys(bonds, size)) for size in (HUNDREDTH, 1))
        raise VolgridError(
            f"{listing(bonds)} may be quoted in percent of face value, as bonds are. If the quantity is a face value, "
            f"set {setting('multipliers', face)}. If it counts units at the quoted price, as of a bond fund, set "
            f"{setting('multipliers', units)}"
        )
    rows = _without_currency(replace(table, rows=table.rows[is_open]), book, listed)
    in_pounds = rows["currency"] == "GBP" if "currency" in rows else book.currency == "GBP"
    in_london = rows["symbol"].map(lambda name: _suffix_currency(listed.symbols[name])) == "GBP"
    if shares := list(rows["written"][in_london & in_pounds]):
        pence, pounds = (portfolio.currencies | dict.fromkeys(shares, code) for code in ("GBX", "GBP"))
        raise VolgridError(
            f"{listing(shares)} may be quoted in pence, as most of London's shares are. If the price file has pence, "
            f"set {setting('currencies', pence)}; if it has pounds, set {setting('currencies', pounds)}"
        )


def _one_value(rows: pd.DataFrame, column: str, what: str) -> dict[str, object]:
    """By asset, if the table has the column."""
    values = rows[rows["amount"] != 0].groupby("symbol")[column].unique() if column in rows else {}
    for asset, own in values.items():
        if len(own) > 1:
            raise VolgridError(f"the rows of {asset} differ in their {what}; make them agree")
    return {asset: own[0] for asset, own in values.items()}


def _with_currencies(book: Portfolio, table: HoldingsTable, listed: AssetUniverse) -> Portfolio:
    """Each asset's currency is the one that its holdings, its prices or its name give, or else the book's."""
    stated, futures = _one_value(table.rows, "currency", "currency"), _one_value(table.rows, "is_future", "type")
    stated |= _given_currencies(book.settings, listed)
    is_in_money = bool(book.settings.currency) or table.unit == "quantity"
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
    if len(used) > 1 and not book.settings.currency:
        return _without_base(book, used, stated, listed)
    base = book.settings.currency or next(iter(used), "")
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
            raise VolgridError(
                f"{asset} is a future; give its `multiplier` in every row, or under `multipliers`, even if that is 1"
            )
        instruments.append(Instrument(asset, currency or base, rates or (), is_future))
    held = book.holdings
    held = replace(held, amounts=held.amounts * units) if isinstance(held, Holdings) else held
    return replace(book, instruments=instruments, holdings=held, currency=base, lacking=lacking)


def _given_currencies(portfolio: PortfolioSettings, listed: AssetUniverse) -> dict[str, str]:
    """By asset, those of the setting `currencies`."""
    return {
        listed.find(portfolio.symbol_map.get(given, given)) or given: code
        for given, code in portfolio.currencies.items()
    }


def _without_base(book: Portfolio, used: list[str], stated: Collection[str], listed: AssetUniverse) -> Portfolio:
    """Several currencies in the holdings stop their file, and several in the prices only the book."""
    rates = f"add the exchange rates as assets, and give the portfolio {setting('currency', used[0])} or another"
    if stated:
        raise VolgridError(f"its holdings have the currencies {', '.join(used)}; {rates}")
    columns = list(dict.fromkeys(own.currency.column for own in listed.facts.values() if own.currency))
    hedged = f"If their risk is hedged, give the assets {setting('ignore_columns', columns)}" if columns else ""
    return replace(book, fault=sentences(f"its assets' prices are in {listing(used)}; {rates}.", hedged))


def _with_other_assets(book: Portfolio, listed: AssetUniverse) -> Portfolio:
    """With its proxies, the assets of its shocks and, if all its own are young, some older ones."""
    portfolio, held = book.settings, set(book.assets)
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
        markets, intraday = {facts.closing_group for facts in own}, own[0].intraday
        older = [f for f in listed.facts.values() if f.periods >= listed.mature and f.has_prices]
        older = [facts for facts in older if facts.intraday == intraday and facts.name not in listed.pairs]
        lenders = [
            facts.name for facts in sorted(older, key=lambda f: (f.closing_group not in markets, f.first))[:LENDERS]
        ]
    unused = [name for name in given if name not in held]
    note = f"{book.note} It never holds {listing(unused)}, which `proxies` names.".strip() if unused else book.note
    return replace(book, proxies=proxies, lenders=lenders, shocked=shocked, note=note, awaited=_awaited(held, listed))


def _awaited(held: Collection[str], listed: AssetUniverse) -> pd.Timestamp | None:
    """The day on which some of the book's markets have closed while another has not, as Tokyo has before New York."""
    assets = [listed.facts[name] for name in held if name in listed.facts and not listed.facts[name].intraday]
    days = np.unique([facts.last.to_datetime64() for facts in assets])[-1:]
    if any(facts.last < days[0] and facts.sessions.is_under_way(days[0]) for facts in assets):
        return pd.Timestamp(days[0])
    return None
