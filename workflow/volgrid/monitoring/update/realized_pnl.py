"""The profit or loss of each asset and portfolio since its last final issue, beside the VaR that was issued.

`volgrid update` reports every period, so that a VaR breach is seen even if no update ran on that day.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.data.staleness import missed_sessions
from volgrid.monitoring.ledger.snapshots import Holding, LedgerRow, PositionSnapshot, StudyPrices
from volgrid.monitoring.ledger.splits import split_ratio_since
from volgrid.portfolio.risk.prices import log_return


@dataclass(frozen=True)
class RealizedPnl:
    """One period's result, with the VaR of the last issue before it. The fields are keys of `update --json`.

    Attributes
    ----------
    origin, date
        The origin of that issue, and the end of the period.
    loss, var
        Log returns, with a loss as positive. `loss_money` and `var_money` are in a portfolio's currency.
    missing
        The symbols that have no price for the period, whose moves the loss therefore lacks.
    """

    asset: str
    symbol: str
    origin: pd.Timestamp
    date: pd.Timestamp
    level: float
    loss: float
    var: float
    loss_money: float
    var_money: float
    is_breach: bool
    missing: list[str]


def realized_pnl(
    prices: StudyPrices, headlines: pd.DataFrame, origins: Mapping[str, pd.Timestamp]
) -> Iterator[RealizedPnl]:
    """Yield the result of each period up to today's `origins`, which are by asset or portfolio.

    `headlines` has a row of the ledger for each earlier origin, oldest first. Each covers the periods until the next.
    """
    rows = headlines[headlines["horizon"] == 1].dropna(subset="var").to_dict("records")
    next_origins = dict(origins)
    for row in reversed(rows):
        row["next_origin"] = next_origins[row["asset"]]
        next_origins[row["asset"]] = row["origin"]
    for row in rows:
        # Nothing is reported of an issue whose prices the study no longer has.
        with suppress(VolgridError):
            if snapshot := PositionSnapshot.from_row(row):
                # A provisional issue need not match, since its prices may since have arrived or been corrected.
                if not row["provisional"]:
                    prices.match(snapshot, row["origin"])
                holdings = [_revalued(prices, row, holding) for holding in snapshot.holdings]
                yield from _pnl_until_next_origin(prices, row, holdings)


def _revalued(prices: StudyPrices, row: LedgerRow, holding: Holding) -> Holding:
    """Recompute a quantity's weight from the origin's prices as they are known today, which may be corrected ones."""
    if holding.unit != "quantity" or not holding.amount:
        return holding
    shares = holding.amount * split_ratio_since(prices, row, holding, row["next_origin"])
    price = prices.share_price(prices.asset_of(holding.symbol, holding.asset), row["origin"], row["next_origin"])
    return holding._replace(weight=shares * price * prices.exchange_rate(holding, row["origin"]) / row["capital"])


def _pnl_until_next_origin(prices: StudyPrices, row: LedgerRow, holdings: list[Holding]) -> Iterator[RealizedPnl]:
    """Hold quantities without trading, but rebalance positions that were given as money or weights in each period."""
    position = prices.position(holdings, row["origin"], across_gaps=True)
    times, weights = position.prices.times, position.weights
    assets_and_rates = [
        prices.data.assets[name]
        for instrument in map(prices.instrument, holdings)
        for name in (instrument.asset, *(rate.asset for rate in instrument.rates))
    ]
    end_row = np.searchsorted(times, row["next_origin"].to_datetime64(), side="right")
    for period in range(position.origin_row + 1, end_row):
        simple_returns = np.expm1(np.nan_to_num(position.prices.returns[period]))
        gain = float(simple_returns @ weights)
        loss = float(-log_return(np.array(gain)))
        if holdings[0].unit == "quantity":
            weights = weights * (1 + simple_returns)
        date = pd.Timestamp(times[period])
        missing = {
            facts.symbol
            for facts in assets_and_rates
            if facts.last_fresh < date and len(missed_sessions(facts, times[period]))
        }
        yield RealizedPnl(
            asset=row["asset"],
            symbol=row["symbol"],
            origin=row["origin"],
            date=date,
            level=row["level"],
            loss=loss,
            var=row["var"],
            loss_money=-gain * row["capital"],
            var_money=row["var_money"],
            is_breach=bool(loss > row["var"]),
            missing=sorted(missing),
        )
