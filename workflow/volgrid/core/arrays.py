"""Array types, and windows over a series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]


def ahead(values: Floats, steps: int) -> Floats:
    """Row t holds values[t+1..t+steps], and NaN past the end. Shape (n, steps), read-only."""
    return sliding_window_view(np.concatenate([values[1:], np.full(steps, np.nan)]), steps)


def trailing_sum(values: Floats, length: int) -> Floats:
    """The sum of the last `length` values at each row, and NaN until there are that many."""
    return np.concatenate([np.full(length - 1, np.nan), np.convolve(values, np.ones(length), "valid")])[: len(values)]


def trailing_mean(values: Floats, length: int) -> Floats:
    return trailing_sum(values, length) / length


def running_mean(paths: Floats) -> Floats:
    """Column h of the result is the mean of the first h + 1 columns."""
    return np.cumsum(paths, axis=-1) / np.arange(1, paths.shape[-1] + 1)


def leading_bits(counts: Ints, bits: int) -> Ints:
    """Each count, rounded down to so many binary digits. Among large counts, the result changes ever more seldom."""
    return np.asarray(counts - counts % 2 ** np.maximum(np.frexp(counts)[1] - bits, 0))
