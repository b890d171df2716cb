"""Statistics of a window that slides along a series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel
from volgrid.core.winsorising import limit, window_means


@dataclass(frozen=True)
class Windows:
    """Window i holds values[starts[i]:ends[i]], without any NaN. Neither end moves backwards."""

    values: Floats
    starts: Ints
    ends: Ints

    @cached_property
    def counts(self) -> Ints:
        before = np.cumulative_sum(~np.isnan(self.values), include_initial=True)
        return before[self.ends] - before[self.starts]

    def ordered(self, places: Ints, limits: Floats | None = None) -> tuple[Floats, Ints]:
        """The values at these places of each sorted window, or infinity, and how many values lie below its limit."""
        places = np.broadcast_to(places, (len(self.ends), places.shape[-1]))
        return _ordered(
            self.values, self.starts, self.ends, places, np.zeros(len(places)) if limits is None else limits
        )

    def bounded_moments(self) -> tuple[Floats, Floats]:
        """The bounded mean of values that are not negative, and their mean square once they are cut down to match."""
        values, counts = np.where(np.isnan(self.values), 0.0, self.values), np.maximum(self.counts, 1)
        means = window_means(values, self.starts, self.ends, counts, limit(counts))
        return means, _sums_of_squares(values, self.starts, self.ends, limit(counts) * means) / counts


@kernel
def _ordered(values: Floats, starts: Ints, ends: Ints, places: Ints, limits: Floats) -> tuple[Floats, Ints]:
    picked, below = np.full(places.shape, np.inf), np.zeros(len(ends), np.int64)
    window, size = np.empty(len(values) + 1), 0
    start = end = starts[0] if len(starts) else 0
    for i in range(len(ends)):
        for value in values[end : ends[i]]:
            if not np.isnan(value):
                later = window[np.searchsorted(window[:size], value) : size + 1]
                for place in range(len(later) - 1, 0, -1):
                    later[place] = later[place - 1]
                later[0], size = value, size + 1
        for value in values[start : starts[i]]:
            if not np.isnan(value):
                later, size = window[np.searchsorted(window[:size], value) : size], size - 1
                for place in range(len(later) - 1):
                    later[place] = later[place + 1]
        start, end, below[i] = starts[i], ends[i], np.searchsorted(window[:size], limits[i])
        for j in range(places.shape[1]):
            if 0 <= places[i, j] < size:
                picked[i, j] = window[places[i, j]]
    return picked, below


@kernel
def _sums_of_squares(values: Floats, starts: Ints, ends: Ints, ceilings: Floats) -> Floats:
    sums = np.empty(len(ends))
    for i in range(len(ends)):
        total, window = 0.0, values[starts[i] : ends[i]]
        for t in range(len(window)):
            total += min(window[t], ceilings[i]) ** 2
        sums[i] = total
    return sums
