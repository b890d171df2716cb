"""A model's track record: its paths beside the returns that followed, and what each origin knew of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from volgrid.arrays import Floats, Ints, ahead
from volgrid.bounded import bounded_mean
from volgrid.risk.options import Risk

# Origins handled at a time, which keeps their windows in the processor's cache.
CHUNK = 128
# A forecast of squared returns stands as it is while their ratio to it has stayed within this factor of 1.
TOLERATED_BIAS = 1.5


@dataclass(frozen=True)
class Track:
    """Row t of `paths` is the forecast from origin t, and `returns[t]` the log return of that origin's own period.

    `is_close` says that the paths forecast squared returns, not a range or a realized measure. A measure that
    comes without prices has no `returns`, and stands as it is.
    """

    paths: Floats
    returns: Floats | None
    is_close: bool
    risk: Risk

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def shocks(self) -> Floats:
        """The return after each origin over its forecast volatility; NaN at the last."""
        return self.outcome(1) / np.sqrt(self.paths[:, 0])

    def covers(self, horizon: int) -> bool:
        """Whether every earlier origin has this many steps, as imported forecasts may not."""
        return bool(np.isfinite(self.paths[:-1, :horizon]).all())

    def outcome(self, horizon: int) -> Floats:
        """The log return over the `horizon` periods after each origin; NaN where they have not passed."""
        return np.asarray(ahead(self._known_returns, horizon).sum(axis=1))

    def realized(self, horizon: int) -> Floats:
        """The mean squared return over the same periods."""
        return np.asarray(ahead(self._known_returns**2, horizon).mean(axis=1))

    @property
    def _known_returns(self) -> Floats:
        return np.full(len(self), np.nan) if self.returns is None else self.returns

    def known(self, values: Floats, origins: Ints, delay: int, filler: float) -> Iterator[tuple[Ints, Floats]]:
        """For some origins at a time: the count and the window of the latest values, each known after `delay`."""
        padded = np.concatenate([np.full(self.risk.window + delay - 1, filler), values])
        windows = sliding_window_view(padded, self.risk.window)
        for first in range(0, len(origins), CHUNK):
            rows = origins[first : first + CHUNK]
            yield np.clip(rows - delay + 1, 0, self.risk.window), windows[rows]

    def mean_square(self, origins: Ints) -> Floats:
        """The bounded mean of the squared shocks before each origin; NaN until there are `min_history`."""
        means = [np.empty(0)]
        for counts, squares in self.known(self.shocks**2, origins, 1, 0.0):
            mean = bounded_mean(squares, np.maximum(counts, 1))
            means.append(np.where((counts >= self.risk.min_history) & (mean > 0), mean, np.nan))
        return np.concatenate(means)

    def factor(self, mean_square: Floats) -> Floats:
        """What turns a path into the variance of close-to-close returns."""
        if not self.is_close and self.returns is not None:
            return mean_square
        return np.nan_to_num(mean_square / np.clip(mean_square, 1 / TOLERATED_BIAS, TOLERATED_BIAS), nan=1.0)

    def variance(self, origins: Ints, horizon: int) -> Floats:
        """The variance per period of the close-to-close returns over the next `horizon` periods."""
        return self.factor(self.mean_square(origins)) * self.paths[origins, :horizon].mean(axis=1)
