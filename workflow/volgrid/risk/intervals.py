"""Prediction intervals for the variance that will be realized over a horizon.

The bounds are today's forecast times two quantiles of the model's past ratios of realized to forecast variance, so they
assume no distribution. The outlook prints their square roots as the interval of the volatility.
"""

from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.risk.forecast_history import ForecastHistory

# The probability with which an interval should contain the outcome.
COVERAGE = 0.8
# Overlapping horizons hold few independent outcomes, so their quantiles lie too close together. Each tail probability
# is lowered by this, divided by the number of non-overlapping horizons in the sample.
TAIL_REDUCTION = 0.35
# An interval needs past ratios that span this many non-overlapping horizons, or else a full `risk.window` of ratios.
MIN_SEPARATE_HORIZONS = 5
# Fewer outcomes than this say nothing of how often an interval holds.
MIN_TESTED_OUTCOMES = 20


@dataclass(frozen=True)
class VarianceIntervals:
    """The bounds and the outcome at each origin, as variances per period. Too short a history gives NaN bounds."""

    low: Floats
    high: Floats
    realized: Floats

    @property
    def coverage(self) -> float:
        """The share of the known outcomes that lay within their bounds."""
        tested = np.isfinite(self.low + self.realized)
        inside = (self.low <= self.realized) & (self.realized <= self.high)
        return float(inside[tested].mean()) if tested.sum() >= MIN_TESTED_OUTCOMES else np.nan


def variance_intervals(history: ForecastHistory, origins: Ints, horizon: int) -> VarianceIntervals:
    """Return the interval at each of these forecast origins, for the mean squared return over the horizon."""
    realized = history.realized(horizon)
    forecast = history.paths[:, :horizon].mean(axis=1)
    ratios = history.known_windows(realized / forecast, origins, delay=horizon)
    tail_probability = np.maximum((1 - COVERAGE) / 2 - TAIL_REDUCTION * horizon / np.maximum(ratios.counts, 1), 0)
    tail_counts = np.round(tail_probability * ratios.counts).astype(int)
    quantiles, _ = ratios.order_statistics(np.column_stack([tail_counts, ratios.counts - 1 - tail_counts]))
    # Up to half of the `min_history` outcomes may be missing.
    ratios_needed = max(history.risk.min_history // 2, min(MIN_SEPARATE_HORIZONS * horizon, history.risk.window))
    quantiles[(ratios.counts[:, None] < ratios_needed) | np.isinf(quantiles)] = np.nan
    low, high = (quantiles * forecast[origins, None]).T
    # The interval is widened where necessary, so that it contains the forecast that is printed beside it.
    expected = history.variance(origins, horizon)
    return VarianceIntervals(np.minimum(low, expected), np.maximum(high, expected), realized[origins])
