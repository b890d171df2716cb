"""An asset's drift and autocorrelation, where its own past shows them clearly.

A variance path forecasts each period's squared return. The sum of several returns has the sum of those as its variance
only if they have no mean and no autocorrelation. That holds well enough for most assets, but not for a crawling peg, a
stale net asset value or a price that bounces between bid and ask.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Floats, previous, trailing_sum
from volgrid.risk.windows import Windows

# The t-statistics from which each effect begins to count. They are high, since a lucky stock reaches 3 in some window
# of its life, and its luck must not lower its VaR.
CLEAR_DRIFT, CLEAR_AUTOCORRELATION = 4.5, 4.0
# Standardised returns are capped here, so that one crash cannot pass for either effect.
LARGEST_SHOCK = 4.0
# A longer horizon takes the variance ratio of this one, since a window holds too few longer spans.
LONGEST_SPAN = 22
FEWEST_SHOCKS = 60
# The drift's share of today's volatility may exceed its share in the window by this factor.
DRIFT_SLACK = 1.25
# However steady the drift, this share of the mean squared return is left to chance.
LEAST_RANDOM_SHARE = 0.01


def credibility(t_statistics: Floats, threshold: float) -> Floats:
    """The share of an estimate to believe: none up to the threshold, and then 1 - (threshold / t)^4."""
    return np.asarray(1 - (threshold / np.fmax(np.abs(t_statistics), threshold)) ** 4)


@dataclass(frozen=True)
class Dependence:
    """Estimates by origin, from the `windows` of standardised returns that each origin knew.

    `volatilities` are the forecasts, by origin, that the returns were divided by.
    """

    windows: Windows
    volatilities: Floats

    @cached_property
    def drift(self) -> Floats:
        """The expected log return per period, which is 0 unless it is clear.

        It is the window's mean return, but falls with the volatility, as a cash fund's does after a cut in rates.
        """
        t_statistics = self._mean * np.sqrt(self.windows.counts / (self._variance * self.variance_ratio(LONGEST_SPAN)))
        root_mean_square = np.sqrt(self._variance + self._mean**2)
        share = np.abs(self._mean) / root_mean_square
        largest = np.minimum(DRIFT_SLACK * share, (1 + share) / 2) * root_mean_square * self.volatilities
        size = np.clip(self._average(self._shocks * self.volatilities) * np.sign(self._mean), 0, largest)
        return np.nan_to_num(np.sign(self._mean) * size * credibility(t_statistics, CLEAR_DRIFT))

    def variance_ratio(self, horizon: int) -> Floats:
        """The variance of a sum of `horizon` returns over `horizon` times that of one. It is 1 unless that is clear."""
        if horizon == 1 or not self._credibility.any():
            return np.ones(len(self.volatilities))
        return np.asarray(np.nan_to_num(self._sample_ratio(min(horizon, LONGEST_SPAN)), nan=1.0) ** self._credibility)

    @cached_property
    def _credibility(self) -> Floats:
        """By the variance-ratio tests of two periods and of the longest span, allowing for volatility clustering."""
        clustering = self._average((self._shocks * previous(self._shocks)) ** 2) / self._average(self._shocks**2) ** 2
        t_statistics = []
        for span in (2, LONGEST_SPAN):
            variance = 2 * (2 * span - 1) * (span - 1) / (3 * span) / np.maximum(self.windows.counts, 1)
            t_statistics.append(np.abs(np.log(self._sample_ratio(span))) / np.sqrt(variance * np.fmax(clustering, 1)))
        return credibility(np.fmax(*t_statistics), CLEAR_AUTOCORRELATION)

    def _sample_ratio(self, span: int) -> Floats:
        """The squares of overlapping sums of returns over their sums of squares, both about the mean.

        Each span is weighted by the inverse of its forecast variance, so that calm and wild spans count alike. The
        result is corrected for the degrees of freedom that the mean takes.
        """
        returns = self._shocks * self.volatilities
        sums, squares = trailing_sum(returns, span), trailing_sum(returns**2, span)
        weights = np.where(np.isnan(sums), np.nan, 1 / trailing_sum(self.volatilities**2, span))
        of_mean = self._average(weights * sums) ** 2 / self._average(weights)
        together, apart = self._average(weights * sums**2) - of_mean, self._average(weights * squares) - of_mean / span
        freedom = 1 - span / np.maximum(self.windows.counts, FEWEST_SHOCKS)
        return np.asarray(np.maximum(together / np.where(apart > 0, freedom * apart, np.nan), LEAST_RANDOM_SHARE))

    @cached_property
    def _shocks(self) -> Floats:
        return np.asarray(np.clip(self.windows.values, -LARGEST_SHOCK, LARGEST_SHOCK))

    @cached_property
    def _mean(self) -> Floats:
        return self._average(self._shocks)

    @cached_property
    def _variance(self) -> Floats:
        variance = self._average(self._shocks**2) - self._mean**2
        return np.where(variance > 1e-12, variance, np.nan)

    def _average(self, values: Floats) -> Floats:
        """The mean in each window of the values that are known, or NaN if too few are."""
        starts, ends = self.windows.starts, self.windows.ends
        totals = np.cumulative_sum(np.nan_to_num(values), include_initial=True)
        counts = Windows(values, starts, ends).counts
        return np.asarray((totals[ends] - totals[starts]) / np.where(counts >= FEWEST_SHOCKS, counts, np.nan))


def horizon_multiplier(variance_ratio: Floats, drift: Floats, mean_square: Floats) -> Floats:
    """What autocorrelation multiplies a horizon's mean squared return by. It leaves the part that is drift as it is."""
    return np.asarray(1 + (variance_ratio - 1) * np.nan_to_num(random_share(drift, mean_square), nan=1.0))


def random_share(drift: Floats, mean_square: Floats) -> Floats:
    """The share of a mean squared return that is variance, and not the square of the drift."""
    return np.asarray(np.maximum(1 - drift**2 / mean_square, LEAST_RANDOM_SHARE))
