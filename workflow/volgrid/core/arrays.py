"""The array types used throughout volgrid, and lags, leads and moving windows of a time series.

Unless a function says otherwise, the first axis is time, with the oldest row first, and NaN stands for a value that is
not known.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]


def previous(values: Floats) -> Floats:
    """Lag a series by one row: row t holds values[t - 1], and the first row is NaN."""
    return np.concatenate([[np.nan], values[:-1]])


def following(values: Floats) -> Floats:
    """Lead a series, or each column of a matrix, by one row: row t holds values[t + 1], and the last row is NaN."""
    return np.concatenate([values[1:], np.full((1, *values.shape[1:]), np.nan)])


def future_windows(values: Floats, steps: int) -> Floats:
    """Return a read-only view of shape (n, steps), whose row t holds values[t + 1..t + steps], or NaN past the end."""
    return sliding_window_view(np.concatenate([values[1:], np.full(steps, np.nan)]), steps)


def trailing_sum(values: Floats, length: int) -> Floats:
    """Return the sum of the `length` values that end at each row, or NaN until there are that many."""
    return np.concatenate([np.full(length - 1, np.nan), np.convolve(values, np.ones(length), "valid")])[: len(values)]


def trailing_mean(values: Floats, length: int) -> Floats:
    return trailing_sum(values, length) / length


def running_mean(paths: Floats) -> Floats:
    """Return the cumulative mean along the last axis: column h is the mean of the first h + 1 columns."""
    return np.cumsum(paths, axis=-1) / np.arange(1, paths.shape[-1] + 1)


def count_before(flags: Flags, length: int) -> Ints:
    """Count the true flags among the `length` rows before each row. The row itself is not counted."""
    totals = np.concatenate([np.zeros(length + 1, dtype=np.int64), np.cumsum(flags)])
    return totals[length:-1] - totals[: len(flags)]


def run_length(flags: Flags) -> Ints:
    """Count the consecutive true flags that end at each row, so that [1, 1, 0, 1] gives [1, 2, 0, 1]."""
    row_numbers = np.arange(1, len(flags) + 1)
    return row_numbers - np.maximum.accumulate(np.where(flags, 0, row_numbers))


def round_down_to_bits(counts: Ints, bits: int) -> Ints:
    """Round each count down to `bits` significant binary digits.

    With 3 bits the results are 0, 1, ..., 8, 10, 12, 14, 16, 20, 24, ... Work that is redone only when the rounded size
    of a sample changes is thus redone ever less often as the sample grows.
    """
    return np.asarray(counts - counts % 2 ** np.maximum(np.frexp(counts)[1] - bits, 0))
