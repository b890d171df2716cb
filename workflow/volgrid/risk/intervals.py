"""Intervals for the volatility that will be realized, from the model's past ratios of outcome to forecast."""

from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.risk.forecast_history import ForecastHistory

COVERAGE = 0.8
# Overlapping windows hold few independent outcomes, so their range is too narrow. Each tail is made smaller by
# this, divided by the number of separate windows.
WIDENING = 0.35
LEAST_WINDOWS = 5
# Fewer outcomes say nothing of how often an interval holds.
LEAST_TESTED = 20


@dataclass(frozen=True)
class Intervals:
    """Variances per period, by origin. The bounds are NaN where the history is too short."""

    low: Floats
    high: Floats
    realized: Floats

    @property
    def coverage(self) -> float:
        """How often the outcome lay within the bounds."""
        tested = np.isfinite(self.low + self.realized)
        held = (self.low <= self.realized) & (self.realized <= self.high)
        return float(held[tested].mean()) if tested.sum() >= LEAST_TESTED else np.nan


def intervals(track: ForecastHistory, origins: Ints, horizon: int) -> Intervals:
    realized, forecast = track.realized(horizon), track.paths[:, :horizon].mean(axis=1)
    needed = max(track.risk.min_history // 2, min(LEAST_WINDOWS * horizon, track.risk.window))
    ratios = track.known(realized / forecast, origins, horizon)
    tail = np.maximum((1 - COVERAGE) / 2 - WIDENING * horizon / np.maximum(ratios.counts, 1), 0)
    left_out = np.round(tail * ratios.counts).astype(int)
    bounds, _ = ratios.ordered(np.column_stack([left_out, ratios.counts - 1 - left_out]))
    bounds[(ratios.counts[:, None] < needed) | np.isinf(bounds)] = np.nan
    low, high = (bounds * forecast[origins, None]).T
    expected = track.variance(origins, horizon)
    return Intervals(np.minimum(low, expected), np.maximum(high, expected), realized[origins])
