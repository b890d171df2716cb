"""Build a `Portfolio` from its entry in the study file.

`build_portfolio` reads the holdings, matches their symbols to the study's assets, gives each asset its currency, checks
the amounts against the file's own prices and values, and finds the proxies (similar assets that fill in a short
history) and the assets that stress tests shock. It runs when a study's data are loaded.
"""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.core.settings import did_you_mean
from volgrid.core.wording import join_names, join_sentences
from volgrid.portfolio.holdings.asset_universe import MAX_SPELLING_CANDIDATES, AssetUniverse
from volgrid.portfolio.holdings.currencies import Instrument
from volgrid.portfolio.holdings.file_checks import check_against_prices
from volgrid.portfolio.holdings.holdings_file import HoldingsTable, read_holdings
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.holdings.positions import EqualWeights, Holdings, holdings_from_rows
from volgrid.portfolio.holdings.quote_units import (
    assign_currencies,
    refuse_foreign_cash,
    refuse_possible_hundredths,
    refuse_unstated_currencies,
)
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio

# A portfolio of only newly listed assets gets up to this many older assets as possible proxies. Each must be loaded and
# forecast too.
MAX_FALLBACK_PROXIES = 5


def build_portfolio(
    settings: PortfolioSettings, universe: AssetUniverse, frame: pd.DataFrame | None = None
) -> Portfolio:
    """Read and check a portfolio's holdings. A `frame`, if there is one, takes the place of its file."""
    if settings.name.lower() in map(str.lower, universe.symbols):
        raise VolgridError("an asset has this name too; choose another")
    if settings.weights == "equal":
        # In a portfolio with a currency, the exchange rates are there for conversion, and are not held.
        excluded = {*universe.constant_assets, *(universe.currency_pairs if settings.currency else ())}
        assets = sorted(universe.symbols.keys() - excluded)
        table = HoldingsTable(pd.DataFrame({"symbol": assets, "amount": 1.0}), "weight")
        portfolio = Portfolio(settings, list(map(Instrument, assets)), EqualWeights(settings.join_after))
        portfolio = assign_currencies(portfolio, table, universe)
    else:
        portfolio = _from_stated_holdings(settings, universe, frame)
    return _with_supporting_assets(portfolio, universe)


def _from_stated_holdings(
    settings: PortfolioSettings, universe: AssetUniverse, frame: pd.DataFrame | None
) -> Portfolio:
    def find_asset(symbol: str) -> str | None:
        return universe.find(settings.symbol_map.get(symbol, symbol))

    table = read_holdings(settings, frame, is_asset=lambda symbol: bool(find_asset(symbol)))
    table = replace(table, rows=table.rows[~table.rows["symbol"].isin(settings.skip_rows)])
    asset_of = {symbol: find_asset(symbol) for symbol in table.rows["symbol"].unique()}
    # An unknown symbol is an error only if it is still held. If it was sold, the backtests skip those days.
    held_symbols = table.newest.loc[table.newest["amount"] != 0, "symbol"].unique()
    _refuse_unknown([symbol for symbol in held_symbols if not asset_of[symbol]], settings, universe)
    rows = table.rows.assign(
        file_symbol=table.rows["symbol"], symbol=table.rows["symbol"].map(lambda symbol: asset_of[symbol] or symbol)
    )

    # Assets of constant price are cash. Their rows stay with an amount of 0, because a date on which only cash is held
    # must still end the holdings before it.
    is_cash = rows["symbol"].isin(list(universe.constant_assets))
    cash_assets = tuple(rows["symbol"][is_cash].unique())
    cash_rows = rows[is_cash].assign(symbol=rows["file_symbol"]).reindex(columns=table.cash.columns)
    cash_note = f"Left out as cash, since the price is constant: {join_names(cash_assets)}." if cash_assets else ""
    table = replace(
        table, rows=rows.assign(amount=rows["amount"].mask(is_cash, 0.0)), cash=pd.concat([table.cash, cash_rows])
    )

    assets, holdings = holdings_from_rows(table.rows, table.unit)
    portfolio = Portfolio(
        settings,
        list(map(Instrument, assets)),
        holdings,
        unvalued_assets={asset: "the study has no such asset" for asset in assets if asset not in universe.symbols},
        note=join_sentences(cash_note, table.note),
        cash_assets=cash_assets,
    )
    portfolio = assign_currencies(portfolio, table, universe)
    with prefix_errors("holdings"):
        refuse_foreign_cash(portfolio, table)
        refuse_unstated_currencies(portfolio, table, universe)
        return _with_checked_amounts(portfolio, table, universe)


def _refuse_unknown(symbols: list[str], settings: PortfolioSettings, universe: AssetUniverse) -> None:
    if not symbols:
        return
    first = settings.symbol_map.get(symbols[0], symbols[0])
    others = f", and also {join_names(symbols[1:], 10)}" if symbols[1:] else ""
    suggestion = did_you_mean(first, list(universe.symbols.values())[:MAX_SPELLING_CANDIDATES])
    ending = f"; {suggestion}" if suggestion else "."
    raise VolgridError(
        f"holdings: unknown symbol '{first}'{others}{ending} Add the prices to the study, or give the study's "
        f"spelling, as in `symbol_map: {{{symbols[0]}: NAME}}`. To go on without their risk, set "
        f"{settings.offer_skipping(symbols)}"
    )


def _with_checked_amounts(portfolio: Portfolio, table: HoldingsTable, universe: AssetUniverse) -> Portfolio:
    """Check the amounts against the file's own prices, values and totals, and apply any unit that those reveal."""
    holdings = portfolio.holdings
    if portfolio.error or not isinstance(holdings, Holdings):
        return portfolio
    newest_amounts = pd.Series(holdings.amounts[-1], portfolio.assets)
    check = check_against_prices(table, newest_amounts, portfolio.instruments, universe, portfolio.settings)
    # A wrong total is reported after that check, since a message about the row that causes it is more useful.
    if table.total_error:
        raise VolgridError(table.total_error)
    if table.unit == "quantity":
        refuse_possible_hundredths(
            portfolio, table, universe, exempt=[*check.confirmed_assets, *portfolio.unvalued_assets]
        )
        quantities = table.newest["amount"] / table.newest["multiplier"].fillna(1.0)
        portfolio = replace(portfolio, quantities=quantities.groupby(table.newest["symbol"]).sum().to_dict())
    amounts = holdings.amounts * [check.amount_multiples.get(asset, 1.0) for asset in portfolio.assets]
    return replace(
        portfolio, holdings=replace(holdings, amounts=amounts), note=join_sentences(check.note, portfolio.note)
    )


def _with_supporting_assets(portfolio: Portfolio, universe: AssetUniverse) -> Portfolio:
    """Add the proxies, the assets that stress tests shock, and any day on which only some markets have closed."""
    settings, ever_held = portfolio.settings, set(portfolio.assets)
    with prefix_errors("proxies"):
        named_proxies = {universe.find(symbol) or symbol: proxy for symbol, proxy in settings.proxies.items()}
        proxies = {asset: universe.require(proxy) for asset, proxy in named_proxies.items() if asset in ever_held}
        for asset, proxy in proxies.items():
            if proxy in proxies:
                raise VolgridError(f"the proxy of {asset} has a proxy itself; name an asset with a long history")
    with prefix_errors("stress"):
        shocked_assets = {
            symbol: symbol if symbol in ever_held else universe.require(symbol)
            for scenario in settings.stress
            for symbol in scenario.shocks
        }
    never_held = [asset for asset in named_proxies if asset not in ever_held]
    proxy_note = f"It never holds {join_names(never_held)}, which `proxies` names." if never_held else ""
    return replace(
        portfolio,
        proxies=proxies,
        fallback_proxies=_fallback_proxies([*portfolio.assets, *proxies.values()], universe),
        shocked_assets=shocked_assets,
        note=join_sentences(portfolio.note, proxy_note),
        unfinished_day=_unfinished_day(portfolio.assets, universe),
    )


def _fallback_proxies(names: Sequence[str], universe: AssetUniverse) -> list[str]:
    """If all these assets have too short a history for a VaR, return older assets that could be their proxies.

    Assets that close at the same time as one of them come first, and then the oldest.
    """
    assets = [universe.facts[name] for name in names if name in universe.facts]
    if not assets or any(asset.periods >= universe.min_periods_for_var for asset in assets):
        return []
    markets = {asset.closing_group for asset in assets}
    candidates = [
        candidate
        for candidate in universe.facts.values()
        if candidate.periods >= universe.min_periods_for_var
        and candidate.has_prices
        and candidate.intraday == assets[0].intraday
        and candidate.name not in universe.currency_pairs
    ]
    candidates.sort(key=lambda candidate: (candidate.closing_group not in markets, candidate.first))
    return [candidate.name for candidate in candidates[:MAX_FALLBACK_PROXIES]]


def _unfinished_day(names: Sequence[str], universe: AssetUniverse) -> pd.Timestamp | None:
    """Return the day, if any, on which some of these assets have closed while another's session is still under way."""
    daily = [universe.facts[name] for name in names if name in universe.facts and not universe.facts[name].intraday]
    if not daily:
        return None
    newest = max(asset.last for asset in daily)
    is_unfinished = any(asset.last < newest and asset.sessions.is_under_way(newest.to_datetime64()) for asset in daily)
    return newest if is_unfinished else None
