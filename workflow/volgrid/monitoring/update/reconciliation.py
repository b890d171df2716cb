"""Reconcile today's prices and holdings with those of the last issues.

`volgrid update` reports three kinds of difference: prices that the vendor has restated, rows that are missing, and
portfolios that have traded. The fields of `Restatement` and `MissingRow` are keys of its JSON.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.times import DAY, show_time
from volgrid.data.sessions import AsOf
from volgrid.data.staleness import stale_assets
from volgrid.monitoring.ledger.snapshots import PositionSnapshot, StudyPrices
from volgrid.monitoring.ledger.splits import split_ratio_since
from volgrid.portfolio.holdings.currencies import Instrument
from volgrid.portfolio.holdings.positions import UNDATED, Holdings
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio
from volgrid.portfolio.tables.valuation import Valuation

# A log return has been restated if it moved by more than this. Rounding adjusted prices anew moves it by less.
RESTATED_RETURN = 5e-4
# A year has been restated if its sum of squared returns moved by more than this share.
RESTATED_YEAR_SHARE = 2e-3
# Amounts that differ by less than this share differ only by floating-point error.
SAME_AMOUNT_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Restatement:
    """An asset whose past prices have changed. `when` has the dates of recent ones, or else the years of older ones."""

    asset: str
    symbol: str
    when: list[str]


def restatements(prices: StudyPrices, issued: pd.DataFrame) -> Iterator[Restatement]:
    """Compare each asset's prices with the snapshot in its last row of `issued`, which is in order of issue."""
    assets = prices.data.assets
    if issued.empty:
        return
    for row in issued[issued["asset"].isin(list(assets))].drop_duplicates("asset", keep="last").to_dict("records"):
        with suppress(VolgridError):
            recorded = PositionSnapshot.from_row(row)
            if recorded and assets[row["asset"]].symbol == row["symbol"]:
                current = prices.snapshot(row["asset"], row["origin"])
                if when := _restated_dates(recorded, current) or _restated_years(recorded, current):
                    yield Restatement(row["asset"], row["symbol"], when)


def first_restated_times(prices: StudyPrices, restated: list[Restatement]) -> dict[str, pd.Timestamp]:
    """Give the time of the earliest recent price that has changed, by asset and portfolio. Whole years do not count."""
    times = {change.asset: pd.Timestamp(change.when[0]) for change in restated if not change.when[0].isdigit()}
    for name, portfolio in prices.data.portfolios.items():
        if asset_times := [times[asset] for asset in portfolio.needed_assets if asset in times]:
            times[name] = min(asset_times)
    return times


def _restated_dates(recorded: PositionSnapshot, current: PositionSnapshot) -> list[str]:
    """List the dates whose close has changed, among those that both snapshots cover.

    A changed close moves its own return, and the next return by the opposite amount. The second is not listed.
    """
    old, new = recorded.recent_returns, current.recent_returns
    if not old or not new:
        return []
    times = [time for time in sorted({*old, *new}) if time >= max(min(old), min(new))]
    changes = [new.get(time, 0.0) - old.get(time, 0.0) for time in times]
    return [
        show_time(pd.Timestamp(time))
        for time, change, previous_change in zip(times, changes, [0.0, *changes], strict=False)
        if abs(change) > RESTATED_RETURN and abs(change + previous_change) > RESTATED_RETURN
    ]


def _restated_years(recorded: PositionSnapshot, current: PositionSnapshot) -> list[str]:
    """List the years whose returns have changed. Each first year is skipped, since a vendor may cut a file's start."""
    old, new = recorded.yearly_squares, current.yearly_squares
    years = [year for year in list(old)[1:] if year in list(new)[1:]]
    return [year for year in years if not np.isclose(new[year], old[year], rtol=RESTATED_YEAR_SHARE, atol=0)]


@dataclass(frozen=True)
class MissingRow:
    """An asset whose `last` price is from before the day that is `expected`.

    Attributes
    ----------
    cause
        It is `late` if its exchange traded that day, `holiday` if not, and `unknown` if it has no calendar.
    books
        The portfolios that need the price.
    is_fault
        Whether the update must exit with an error because of it.
    """

    asset: str
    symbol: str
    last: pd.Timestamp
    expected: pd.Timestamp
    cause: Literal["late", "holiday", "unknown"]
    books: list[str]
    is_fault: bool


def missing_rows(prices: StudyPrices, portfolios: list[str], as_of: AsOf) -> Iterator[MissingRow]:
    """Find the assets without a price for the expected day.

    That is a fault if a portfolio needs the price, or if no asset is up to date. In a study without portfolios every
    asset counts as held, unless the study gives it an `end`.
    """
    assets = prices.data.assets
    stale = stale_assets(assets, as_of)
    needed_prices = {name: prices.valuation(name).current_assets for name in portfolios}
    today = pd.Timestamp(as_of.day or max(facts.last for facts in assets.values())).normalize()
    for name, facts in assets.items():
        holders = [portfolio for portfolio, needed in needed_prices.items() if name in needed]
        if late := stale.get(name):
            is_held = bool(holders) if prices.data.portfolios else not facts.has_end
            is_fault = is_held or len(stale) == len(assets)
            cause: Literal["late", "unknown"] = "late" if late.has_calendar else "unknown"
            yield MissingRow(name, facts.symbol, late.last, late.expected, cause, holders, is_fault)
        elif facts.last < today and facts.spacing <= DAY and facts.sessions.is_holiday(today.to_datetime64()):
            yield MissingRow(name, facts.symbol, facts.last, today, "holiday", holders, is_fault=False)


@dataclass(frozen=True)
class Trades:
    """Which portfolios have traded since their last issue. One that cannot be compared with it is in neither field."""

    # Each portfolio that has traded, by name, with the holdings of its last issue.
    before_trades: dict[str, Portfolio] = field(default_factory=dict)
    untraded: set[str] = field(default_factory=set)


def find_trades(prices: StudyPrices, last_headlines: pd.DataFrame) -> Trades:
    """Compare each portfolio's holdings with those in its row of `last_headlines`, allowing for splits since."""
    trades = Trades()
    for row in last_headlines[last_headlines["asset"].isin(list(prices.data.portfolios))].to_dict("records"):
        portfolio, snapshot = prices.data.portfolios[row["asset"]], PositionSnapshot.from_row(row)
        unit = snapshot.holdings[0].unit if snapshot else None
        if not snapshot or not unit or (pd.notna(row["currency"]) and row["currency"] != portfolio.currency):
            continue
        with suppress(VolgridError):
            # Weights say nothing of size, so a change of their capital is a trade too.
            capital = row["capital"] if unit == "weight" and pd.notna(row["capital"]) else None
            origin = prices.valuation(portfolio.name).origin
            amounts = [
                holding.amount * split_ratio_since(prices, row, holding, origin)
                for holding in snapshot.holdings
                if holding.amount
            ]
            as_issued = replace(
                portfolio,
                settings=portfolio.settings.model_copy(update={"capital": capital or portfolio.settings.capital}),
                instruments=list(map(prices.instrument, snapshot.holdings)),
                holdings=Holdings(np.array([UNDATED], "datetime64[us]"), np.array([amounts]), unit),
                unvalued_assets={},
            )
            if _holds_the_same_today(prices, as_issued) and capital in (None, portfolio.settings.capital):
                trades.untraded.add(portfolio.name)
            else:
                trades.before_trades[portfolio.name] = as_issued
    return trades


def _holds_the_same_today(prices: StudyPrices, as_issued: Portfolio) -> bool:
    old = _last_amounts(Valuation(as_issued, prices.data, prices.returns))
    new = _last_amounts(prices.valuation(as_issued.name))
    return (
        as_issued.holdings.unit == prices.data.portfolios[as_issued.name].holdings.unit
        and old.keys() == new.keys()
        and all(np.isclose(old[held], new[held], rtol=SAME_AMOUNT_TOLERANCE, atol=0) for held in new)
    )


def _last_amounts(valuation: Valuation) -> dict[Instrument, float]:
    """Give the open positions after the last period, and so after any split."""
    return {held: amount for held, amount in zip(valuation.instruments, valuation.amounts[-1], strict=True) if amount}
