"""What each asset and book gained or lost in every period since it was last issued in full."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.data.staleness import missed_sessions
from volgrid.monitoring.ledger.snapshots import Holding, PositionSnapshot, StudyPrices
from volgrid.monitoring.ledger.splits import split_since
from volgrid.portfolio.risk.prices import log_return


@dataclass(frozen=True)
class RealizedPnl:
    """The period that ends on `date`, beside the VaR of the last issue before it, which was made at `origin`.

    `loss` is a log return, as `var` is, and a gain is negative. It lacks the moves of the symbols that are `missing`.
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


def outcomes(market: StudyPrices, issued: pd.DataFrame, origins: Mapping[str, pd.Timestamp]) -> Iterator[RealizedPnl]:
    """Up to each asset's or book's newest origin. `issued` has a row for each earlier origin, oldest first."""
    rows = issued[issued["horizon"] == 1].dropna(subset="var").to_dict("records")
    following = dict(origins)
    for row in reversed(rows):
        row["until"], following[row["asset"]] = following[row["asset"]], row["origin"]
    for row in rows:
        with suppress(VolgridError):
            if subject := PositionSnapshot.of_row(row):
                # A provisional issue rested on prices that may since have arrived or been corrected.
                if not row["provisional"]:
                    market.find(subject, row["origin"])
                yield from _periods_after(market, row, [_revalued(market, row, own) for own in subject.holdings])


def _revalued(market: StudyPrices, row: Mapping[Any, Any], holding: Holding) -> Holding:
    """With the weight that its quantity has at the origin's prices as they are known now, which may be corrected."""
    if holding.unit != "quantity" or not holding.amount:
        return holding
    shares = holding.amount * split_since(market, row, holding, row["until"])
    price = market.share_price(market.name_of(holding.symbol, holding.asset), row["origin"], row["until"])
    rate = np.prod([market.close(symbol, row["origin"]) ** power for symbol, power in holding.rates])
    return holding._replace(weight=shares * price * rate / row["capital"])


def _periods_after(market: StudyPrices, row: Mapping[Any, Any], holdings: list[Holding]) -> Iterator[RealizedPnl]:
    """Quantities are left alone, and money and weights are rebalanced each period."""
    position = market.position(holdings, row["origin"], across_gaps=True)
    times, weights = position.prices.times, position.weights
    instruments = list(map(market.instrument, holdings))
    needed = [market.facts[name] for own in instruments for name in (own.asset, *(rate.asset for rate in own.rates))]
    for period in range(position.row + 1, np.searchsorted(times, row["until"].to_datetime64(), side="right")):
        returns = np.expm1(np.nan_to_num(position.prices.returns[period]))
        gain, date = float(returns @ weights), pd.Timestamp(times[period])
        weights = weights * (1 + returns) if holdings[0].unit == "quantity" else weights
        missing = [
            facts.symbol for facts in needed if facts.last_new < date and len(missed_sessions(facts, times[period]))
        ]
        loss = float(-log_return(np.array(gain)))
        figures = loss, row["var"], -gain * row["capital"], row["var_money"], bool(loss > row["var"])
        yield RealizedPnl(
            row["asset"], row["symbol"], row["origin"], date, row["level"], *figures, sorted(set(missing))
        )
