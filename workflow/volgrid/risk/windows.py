"""Order statistics and winsorised moments of a window that slides along a series.

The risk figures at each forecast origin come from the last thousand or so standardised returns. Sorting each of those
windows afresh would be slow, so a compiled loop keeps one sorted window up to date.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel
from volgrid.core.winsorising import cap_multiple, window_means


@dataclass(frozen=True)
class Windows:
    """A sequence of windows, of which window i holds values[starts[i]:ends[i]] without any NaN.

    Neither `starts` nor `ends` may decrease.
    """

    values: Floats
    starts: Ints
    ends: Ints

    @cached_property
    def counts(self) -> Ints:
        """The number of values in each window."""
        counts_before = np.cumulative_sum(~np.isnan(self.values), include_initial=True)
        return counts_before[self.ends] - counts_before[self.starts]

    def order_statistics(self, ranks: Ints, thresholds: Floats | None = None) -> tuple[Floats, Ints]:
        """Return the values at these ranks in each window, and how many of its values lie below its threshold.

        Rank 0 is the smallest value, and a rank that a window does not have gives infinity. `ranks` has the shape (k,)
        or (windows, k), and the values have the shape (windows, k). The thresholds are 0 by default.
        """
        ranks = np.broadcast_to(ranks, (len(self.ends), ranks.shape[-1]))
        thresholds = np.zeros(len(ranks)) if thresholds is None else thresholds
        return _order_statistics(self.values, self.starts, self.ends, ranks, thresholds)

    def winsorised_moments(self) -> tuple[Floats, Floats]:
        """Return each window's mean and mean square after winsorising. The values must not be negative."""
        values = np.where(np.isnan(self.values), 0.0, self.values)
        counts = np.maximum(self.counts, 1)
        means = window_means(values, self.starts, self.ends, counts, cap_multiple(counts))
        return means, _capped_sums_of_squares(values, self.starts, self.ends, cap_multiple(counts) * means) / counts


@kernel
def _order_statistics(values: Floats, starts: Ints, ends: Ints, ranks: Ints, thresholds: Floats) -> tuple[Floats, Ints]:
    statistics = np.full(ranks.shape, np.inf)
    counts_below = np.zeros(len(ends), np.int64)
    # window[:size] holds values[start:end] in sorted order.
    window, size = np.empty(len(values) + 1), 0
    start = end = starts[0] if len(starts) else 0
    for i in range(len(ends)):
        # Insert each value that enters, by shifting the larger ones up.
        for value in values[end : ends[i]]:
            if not np.isnan(value):
                larger = window[np.searchsorted(window[:size], value) : size + 1]
                for position in range(len(larger) - 1, 0, -1):
                    larger[position] = larger[position - 1]
                larger[0] = value
                size += 1
        # Remove each value that leaves, by shifting the larger ones down.
        for value in values[start : starts[i]]:
            if not np.isnan(value):
                larger = window[np.searchsorted(window[:size], value) : size]
                for position in range(len(larger) - 1):
                    larger[position] = larger[position + 1]
                size -= 1
        start, end = starts[i], ends[i]
        counts_below[i] = np.searchsorted(window[:size], thresholds[i])
        for j in range(ranks.shape[1]):
            if 0 <= ranks[i, j] < size:
                statistics[i, j] = window[ranks[i, j]]
    return statistics, counts_below


@kernel
def _capped_sums_of_squares(values: Floats, starts: Ints, ends: Ints, caps: Floats) -> Floats:
    sums = np.empty(len(ends))
    for i in range(len(ends)):
        window = values[starts[i] : ends[i]]
        total = 0.0
        for t in range(len(window)):
            total += min(window[t], caps[i]) ** 2
        sums[i] = total
    return sums
