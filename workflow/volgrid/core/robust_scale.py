"""What is usual for an asset, judged at each row from the rows before it."""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, Ints

# Stands in until an asset has shown ten moves of its own.
FIRST_MOVE = 0.02
MEDIAN_TO_DEVIATION = 1.5


def previous(values: Floats) -> Floats:
    return np.concatenate([[np.nan], values[:-1]])


def following(values: Floats) -> Floats:
    return np.concatenate([values[1:], np.full((1, *values.shape[1:]), np.nan)])


def log_returns(close: Floats) -> Floats:
    return np.log(close / previous(close))


def typical_move(close: Floats) -> Floats:
    """A robust standard deviation of each row's log return, from the 60 rows before it."""
    size = np.abs(log_returns(close))
    median = pd.Series(np.where(size > 0, size, np.nan)).rolling(60, min_periods=10).median().ffill().to_numpy()
    return np.nan_to_num(MEDIAN_TO_DEVIATION * previous(median), nan=FIRST_MOVE)


def robust_scale(close: Floats) -> Floats:
    """The `typical_move`, or the median move of the last three rows if they were wilder."""
    return np.fmax(typical_move(close), median_of_last_three(np.abs(log_returns(close))))


def median_of_last_three(values: Floats) -> Floats:
    """The median of the three rows before each row."""
    last = previous(values)
    second = previous(last)
    return np.asarray(np.maximum(np.minimum(last, second), np.minimum(np.maximum(last, second), previous(second))))


def times_usual(values: Floats, rows: Flags) -> Floats:
    """At the chosen rows, the value over the median positive value of the 20 rows before. NaN elsewhere."""
    ratios = np.full(len(values), np.nan)
    chosen = np.flatnonzero(rows & (values > 0))
    if len(chosen):
        padded = np.concatenate([np.full(20, np.nan), np.where(values > 0, values, np.nan)])
        windows = padded[chosen[:, None] + np.arange(20)]
        known = np.isfinite(windows).sum(axis=1) >= 3
        ratios[chosen[known]] = values[chosen[known]] / np.nanmedian(windows[known], axis=1)
    return ratios


def count_before(flags: Flags, length: int) -> Ints:
    """How many of the `length` rows before each row are flagged."""
    totals = np.concatenate([np.zeros(length + 1, dtype=np.int64), np.cumsum(flags)])
    return totals[length:-1] - totals[: len(flags)]


def run_length(flags: Flags) -> Ints:
    """How many flagged rows in a row end at each row."""
    rows = np.arange(1, len(flags) + 1)
    return rows - np.maximum.accumulate(np.where(flags, 0, rows))
