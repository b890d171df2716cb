"""An asset's drift and autocorrelation, where its own past shows them clearly.

A model forecasts each period's squared return. These forecasts add up to the variance of a sum of returns only if the
returns have no mean and no autocorrelation. That holds well enough for most assets, but not for a crawling peg, a stale
net asset value or a price that bounces between bid and ask. `ForecastHistory` therefore corrects its figures for
several periods with the estimates here, which are shrunk to nothing unless they are highly significant.

A *shock* is a return divided by its forecast volatility. The estimates have one value for each forecast origin, which
is the last period that a forecast uses.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Floats, previous, trailing_sum
from volgrid.risk.windows import Windows

# The t-statistic from which a drift begins to count. It is high, since a lucky stock reaches 3 in some window of its
# life, and its luck must not lower its VaR.
DRIFT_T_THRESHOLD = 4.5
# The t-statistic from which autocorrelation begins to count, which is high for the same reason.
AUTOCORRELATION_T_THRESHOLD = 4.0
# Shocks are capped at this many standard deviations, so that one crash cannot pass for either effect.
MAX_SHOCK = 4.0
# A longer horizon takes the variance ratio of this many periods, since a window holds too few longer spans.
MAX_SPAN_PERIODS = 22
# A window with fewer shocks than this gives no estimate.
MIN_SHOCKS = 60
# The ratio of drift to volatility may be at most this many times as high today as it was in the window.
DRIFT_SHARE_MARGIN = 1.25
# However steady the drift, this share of the mean squared return is left to chance. It also floors a variance ratio.
MIN_RANDOM_SHARE = 0.01


def shrinkage_weight(t_statistics: Floats, threshold: float) -> Floats:
    """Return the weight that an estimate gets: 0 up to the threshold, and then 1 - (threshold / t)^4."""
    return np.asarray(1 - (threshold / np.fmax(np.abs(t_statistics), threshold)) ** 4)


@dataclass(frozen=True)
class ReturnDependence:
    """Estimates of drift and variance ratios at every origin.

    `windows` holds the shocks that each origin knew, and `volatilities` the forecasts that they were divided by.
    """

    windows: Windows
    volatilities: Floats

    @cached_property
    def drift(self) -> Floats:
        """The expected log return per period, which is 0 unless the shocks' mean clearly differs from 0.

        It is the window's mean return, but capped at a share of today's volatility. So it falls with the volatility, as
        a cash fund's does after a cut in rates.
        """
        mean = self._window_mean(self._shocks)
        variance = self._window_mean(self._shocks**2) - mean**2
        variance = np.where(variance > 1e-12, variance, np.nan)
        t_statistics = mean * np.sqrt(self.windows.counts / (variance * self.variance_ratio(MAX_SPAN_PERIODS)))
        root_mean_square = np.sqrt(variance + mean**2)
        drift_share = np.abs(mean) / root_mean_square
        # The second bound, halfway to 1, keeps the drift below the whole of the volatility.
        cap = np.minimum(DRIFT_SHARE_MARGIN * drift_share, (1 + drift_share) / 2) * root_mean_square * self.volatilities
        size = np.clip(self._window_mean(self._shocks * self.volatilities) * np.sign(mean), 0, cap)
        return np.nan_to_num(np.sign(mean) * size * shrinkage_weight(t_statistics, DRIFT_T_THRESHOLD))

    def variance_ratio(self, horizon: int) -> Floats:
        """Return the variance of a sum of `horizon` returns over the sum of their variances, shrunk towards 1."""
        if horizon == 1 or not self._autocorrelation_weight.any():
            return np.ones(len(self.volatilities))
        sample_ratio = np.nan_to_num(self._sample_variance_ratio(min(horizon, MAX_SPAN_PERIODS)), nan=1.0)
        return np.asarray(sample_ratio**self._autocorrelation_weight)

    @cached_property
    def _autocorrelation_weight(self) -> Floats:
        """The shrinkage weight from the stronger of two variance-ratio tests, of 2 periods and of the longest span.

        For a span q and n independent returns, the ratio has the variance 2 (2q - 1) (q - 1) / (3 q n). Volatility
        clustering inflates that by about E[z(t)^2 z(t-1)^2] / E[z^2]^2, for the shocks z.
        """
        shocks = self._shocks
        clustering = self._window_mean((shocks * previous(shocks)) ** 2) / self._window_mean(shocks**2) ** 2
        t_statistics = []
        for span in (2, MAX_SPAN_PERIODS):
            null_variance = 2 * (2 * span - 1) * (span - 1) / (3 * span) / np.maximum(self.windows.counts, 1)
            standard_error = np.sqrt(null_variance * np.fmax(clustering, 1))
            t_statistics.append(np.abs(np.log(self._sample_variance_ratio(span))) / standard_error)
        return shrinkage_weight(np.fmax(*t_statistics), AUTOCORRELATION_T_THRESHOLD)

    def _sample_variance_ratio(self, span: int) -> Floats:
        """Return the mean square of overlapping sums of `span` returns over their mean sum of squares, about the mean.

        Each span is weighted by the inverse of its forecast variance, so that calm and volatile spans count alike. The
        result is corrected for the degrees of freedom that the mean takes.
        """
        returns = self._shocks * self.volatilities
        sums = trailing_sum(returns, span)
        weights = np.where(np.isnan(sums), np.nan, 1 / trailing_sum(self.volatilities**2, span))
        squared_mean = self._window_mean(weights * sums) ** 2 / self._window_mean(weights)
        variance_of_sum = self._window_mean(weights * sums**2) - squared_mean
        sum_of_variances = self._window_mean(weights * trailing_sum(returns**2, span)) - squared_mean / span
        correction = 1 - span / np.maximum(self.windows.counts, MIN_SHOCKS)
        denominator = np.where(sum_of_variances > 0, correction * sum_of_variances, np.nan)
        return np.asarray(np.maximum(variance_of_sum / denominator, MIN_RANDOM_SHARE))

    @cached_property
    def _shocks(self) -> Floats:
        return np.asarray(np.clip(self.windows.values, -MAX_SHOCK, MAX_SHOCK))

    def _window_mean(self, values: Floats) -> Floats:
        """Return the mean of `values` over the rows of each window, skipping NaN. Too few values give NaN."""
        starts, ends = self.windows.starts, self.windows.ends
        totals = np.cumulative_sum(np.nan_to_num(values), include_initial=True)
        counts = Windows(values, starts, ends).counts
        return np.asarray((totals[ends] - totals[starts]) / np.where(counts >= MIN_SHOCKS, counts, np.nan))


def random_share(drift: Floats, mean_square: Floats) -> Floats:
    """Return the share of a mean squared return that is variance, and not the square of the drift."""
    return np.asarray(np.maximum(1 - drift**2 / mean_square, MIN_RANDOM_SHARE))
