"""What a book needs of one model's paths: first for each asset, and then for all on the book's calendar."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.arrays import Floats
from volgrid.data.series import FLOOR_SHARE
from volgrid.models.smoothing import smooth
from volgrid.portfolio.prices import Prices
from volgrid.risk.tails import revisions
from volgrid.risk.track import Track
from volgrid.times import Times, instants
from volgrid.usual import following

# Before a model's first forecast, returns are standardised by a moving average. It is never used as a forecast.
EARLY_DECAY, EARLY_PERIODS = 0.94, 20
PACE_PERIODS = 250


@dataclass(frozen=True)
class Record:
    """One asset's forecasts. Each array ends at the last of `times`, and goes back only as far as it is needed.

    `next_period` is the first step of each path, with a stand-in before the model's `origins` forecasts. By horizon,
    `sums` are the paths' sums, and `revised` the running logarithm of their revisions.
    """

    times: Times
    origins: int
    next_period: Floats
    factor: Floats
    sums: dict[int, Floats]
    revised: dict[int, Floats]


def record_of(track: Track, series: pd.DataFrame, kept: Mapping[int, int]) -> Record:
    """`kept` gives the periods to keep for each horizon."""
    own = track.paths[track.borrowed :]
    origins, early = len(own), len(series) - len(own)
    average = np.maximum(smooth(series["variance"].to_numpy(), EARLY_DECAY), FLOOR_SHARE * series["typical"].to_numpy())
    average[:EARLY_PERIODS] = np.nan
    paths = np.concatenate([np.repeat(average[:early, None], own.shape[1], axis=1), own])
    factor = track.scale(np.arange(len(track))[-min(origins, max(kept.values())) :]).factor
    sums = {h: own[-rows:, :h].sum(axis=1) * (1 if track.covers(h) else np.nan) for h, rows in kept.items()}
    changes = {h: np.nan_to_num(np.log(revisions(paths[-rows:], h))) for h, rows in kept.items() if h > 1}
    revised = {h: np.concatenate([[0.0], np.cumsum(logs)]) for h, logs in changes.items()}
    return Record(instants(series["time"]), origins, paths[:, 0].copy(), factor, sums, revised)


class Volatilities:
    """The records of a book's assets, as arrays of shape (periods, assets) that are NaN where nothing is known.

    On a holiday an asset keeps its last forecast. One without a record is unknown throughout.
    """

    def __init__(self, prices: Prices, records: Mapping[str, Record], markets: Sequence[str | None]) -> None:
        self.prices, self.markets = prices, markets
        self._records = {i: records[asset] for i, asset in enumerate(prices.assets) if asset in records}
        self._rows = {i: np.searchsorted(r.times, prices.times, side="right") - 1 for i, r in self._records.items()}
        begun = [np.searchsorted(self._rows[i], len(r.times) - r.origins) for i, r in self._records.items()]
        self.start = int(min(begun, default=len(prices.times)))
        self._sums: dict[int, Floats] = {}

    @cached_property
    def next_period(self) -> Floats:
        return self._aligned({i: record.next_period for i, record in self._records.items()})

    @cached_property
    def pace(self) -> Floats:
        """An asset's periods in each of the book's recent ones: 1.4 for a coin among shares, below 1 for holidays."""
        own = self.prices.own_periods
        earlier, listed = np.maximum(np.arange(len(own)) - PACE_PERIODS, 0), np.cumsum(own > 0, axis=0)
        return np.asarray(np.maximum(own - own[earlier], 1) / np.maximum(listed - listed[earlier], 1))

    @cached_property
    def shocks(self) -> Floats:
        """The return after each origin over its forecast volatility; NaN at the last."""
        return following(self.prices.returns) / np.sqrt(self.next_period)

    @cached_property
    def factor(self) -> Floats:
        """What turns each asset's path into the variance of its returns."""
        return self._aligned({i: record.factor for i, record in self._records.items()})

    def sums(self, horizon: int) -> Floats:
        """Each path's sum over the horizon, times the asset's own periods in one of the book's."""
        if horizon not in self._sums:
            own = self._aligned({i: record.sums[horizon] for i, record in self._records.items()})
            self._sums[horizon] = own * self.pace
        return self._sums[horizon]

    def variances(self, origin: int, horizon: int) -> Floats:
        """Of each asset's return over the whole horizon."""
        return np.asarray(self.factor[origin] * self.sums(horizon)[origin])

    def revised(self, horizon: int) -> Floats:
        """The factor by which the period after each origin changed the forecast of the periods that follow it."""
        logs = self._aligned({i: record.revised[horizon] for i, record in self._records.items()})
        return np.exp(np.nan_to_num(np.diff(logs, axis=0, append=logs[-1:])))

    def _aligned(self, tails: Mapping[int, Floats]) -> Floats:
        table = np.full(self.prices.returns.shape, np.nan)
        for i, values in tails.items():
            rows = self._rows[i] - (len(self._records[i].times) - len(values))
            table[:, i] = np.where((rows >= 0) & self.prices.live[:, i], values[np.maximum(rows, 0)], np.nan)
        return table
