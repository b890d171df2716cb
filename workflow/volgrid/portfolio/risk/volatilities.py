"""What a book needs of one model's paths: first for each asset, and then for all on the book's calendar."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.core.robust_scale import following
from volgrid.core.times import Times, instants
from volgrid.data.series import FLOOR_SHARE
from volgrid.models.smoothing import smooth
from volgrid.portfolio.risk.prices import Prices
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.tails import revisions

# Before a model's first forecast, returns are standardised by a moving average. It is never used as a forecast.
EARLY_DECAY, EARLY_PERIODS = 0.94, 20
PACE_PERIODS = 250


@dataclass(frozen=True)
class Record:
    """One asset's forecasts. Each array ends at the last of `times`, and goes back only as far as it is needed.

    `next_period` is the first step of each path, with a stand-in before the model's `origins` forecasts. By horizon,
    `sums` are the paths' sums, `ratios` the variance ratios, and `revised` the running logarithm of the revisions.
    """

    times: Times
    origins: int
    next_period: Floats
    factor: Floats
    drift: Floats
    sums: dict[int, Floats]
    ratios: dict[int, Floats]
    revised: dict[int, Floats]


def record_of(track: ForecastHistory, series: pd.DataFrame, kept: Mapping[int, int]) -> Record:
    """`kept` gives the periods to keep for each horizon."""
    own = track.paths[track.borrowed :]
    origins, early = len(own), len(series) - len(own)
    average = np.maximum(smooth(series["variance"].to_numpy(), EARLY_DECAY), FLOOR_SHARE * series["typical"].to_numpy())
    average[:EARLY_PERIODS] = np.nan
    paths = np.concatenate([np.repeat(average[:early, None], own.shape[1], axis=1), own])
    last = np.arange(len(track))[-min(origins, max(kept.values())) :]
    factor, ratios = track.scale(last).factor, {h: track.variance_ratio(last, h)[-rows:] for h, rows in kept.items()}
    sums = {h: own[-rows:, :h].sum(axis=1) * (1 if track.covers(h) else np.nan) for h, rows in kept.items()}
    changes = {h: np.nan_to_num(np.log(revisions(paths[-rows:], h))) for h, rows in kept.items() if h > 1}
    revised = {h: np.concatenate([[0.0], np.cumsum(logs)]) for h, logs in changes.items()}
    return Record(
        instants(series["time"]), origins, paths[:, 0].copy(), factor, track.drift(last), sums, ratios, revised
    )


@dataclass(frozen=True)
class Volatilities:
    """The forecasts of a book's assets, as arrays of shape (periods, assets) that are NaN where nothing is known.

    `returns` are those of the `prices`, with any that were borrowed. `start` is the first origin of any forecast.
    `factor` turns each asset's path into the variance of its returns. By horizon, `sums` are the paths' sums, times
    the asset's `pace`, and `revised` is the factor by which the period after each origin changed the forecast of the
    periods that follow it. `drift` is the expected log return per period, and `ratios` are the effects of
    autocorrelation on each horizon's variance. Where those two are not known, they are 0 and 1.
    """

    prices: Prices
    markets: Sequence[str | None]
    start: int
    returns: Floats
    next_period: Floats
    factor: Floats
    drift: Floats
    sums: dict[int, Floats]
    ratios: dict[int, Floats]
    revised: dict[int, Floats]

    @cached_property
    def shocks(self) -> Floats:
        """The return after each origin over its forecast volatility; NaN at the last."""
        return following(self.returns) / np.sqrt(self.next_period)

    @cached_property
    def pace(self) -> Floats:
        return _pace(self.prices)

    def variances(self, origin: int, horizon: int) -> Floats:
        """Of each asset's return over the whole horizon."""
        return np.asarray(self.factor[origin] * self.sums[horizon][origin] * self.ratios[horizon][origin])

    def of_columns(self, columns: list[int], prices: Prices, returns: Floats) -> "Volatilities":
        """A copy of those assets' forecasts."""
        by_horizon = [{h: own[:, columns] for h, own in t.items()} for t in (self.sums, self.ratios, self.revised)]
        markets = [self.markets[i] for i in columns]
        next_period, factor, drift = self.next_period[:, columns], self.factor[:, columns], self.drift[:, columns]
        return Volatilities(prices, markets, self.start, returns, next_period, factor, drift, *by_horizon)


def _pace(prices: Prices) -> Floats:
    """An asset's periods in each of the book's recent ones: 1.4 for a coin among shares, below 1 for holidays."""
    own = prices.own_periods
    earlier, listed = np.maximum(np.arange(len(own)) - PACE_PERIODS, 0), np.cumsum(own > 0, axis=0)
    return np.asarray(np.maximum(own - own[earlier], 1) / np.maximum(listed - listed[earlier], 1))


def on_calendar(
    prices: Prices,
    records: Mapping[str, Record],
    markets: Sequence[str | None],
    horizons: Sequence[int],
    leading: Collection[str],
) -> Volatilities:
    """On a holiday an asset keeps its last forecast. The first forecast of the `leading` assets is the start."""
    own = {i: records[asset] for i, asset in enumerate(prices.assets) if asset in records}
    rows = {i: np.searchsorted(record.times, prices.times, side="right") - 1 for i, record in own.items()}

    def aligned(tails: Mapping[int, Floats]) -> Floats:
        table = np.full(prices.returns.shape, np.nan)
        for i, values in tails.items():
            places = rows[i] - (len(own[i].times) - len(values))
            table[:, i] = np.where((places >= 0) & prices.live[:, i], values[np.maximum(places, 0)], np.nan)
        return table

    sums, ratios, revised, pace = {}, {}, {}, _pace(prices)
    for horizon in horizons:
        sums[horizon] = aligned({i: record.sums[horizon] for i, record in own.items()}) * pace
        ratios[horizon] = np.nan_to_num(aligned({i: record.ratios[horizon] for i, record in own.items()}), nan=1.0)
        if horizon > 1:
            logs = aligned({i: record.revised[horizon] for i, record in own.items()})
            revised[horizon] = np.exp(np.nan_to_num(np.diff(logs, axis=0, append=logs[-1:])))
    begun = [np.searchsorted(rows[i], len(r.times) - r.origins) for i, r in own.items() if prices.assets[i] in leading]
    start = int(min(begun, default=len(prices.times)))
    next_period = aligned({i: record.next_period for i, record in own.items()})
    factor = aligned({i: record.factor for i, record in own.items()})
    drift = np.nan_to_num(aligned({i: record.drift for i, record in own.items()})) * pace
    return Volatilities(prices, markets, start, prices.returns, next_period, factor, drift, sums, ratios, revised)
