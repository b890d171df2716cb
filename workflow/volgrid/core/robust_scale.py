"""Robust, backward-looking yardsticks for what is normal in a price series.

The data check measures each suspect return in robust scales (robust standard deviations), and each range or volume
against its recent median. The yardsticks use medians, so that a bad price cannot hide by inflating them, and only
earlier rows, so that new data never change them.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, previous

# The window of the median absolute return: about a quarter of daily bars.
SCALE_WINDOW_ROWS = 60
# With fewer non-zero returns than this in the window, the median is too noisy, and the last estimate is kept.
MIN_SCALE_RETURNS = 10
# The scale, as a log return, until there is a first estimate. It is about that of a single stock's day.
INITIAL_SCALE = 0.02
# A normal distribution's standard deviation is about this many times its median absolute value.
MEDIAN_TO_DEVIATION = 1.5
# The window that a range or a volume is compared with: about a month of daily bars.
RATIO_WINDOW_ROWS = 20
# This is the fewest values whose median ignores one outlier.
MIN_RATIO_VALUES = 3


def log_returns(close: Floats) -> Floats:
    """Return the log return into each row, which is NaN for the first."""
    return np.log(close / previous(close))


def baseline_scale(close: Floats) -> Floats:
    """Estimate the standard deviation of each row's log return from the median non-zero absolute return before it."""
    sizes = np.abs(log_returns(close))
    non_zero = pd.Series(np.where(sizes > 0, sizes, np.nan))
    median = non_zero.rolling(SCALE_WINDOW_ROWS, min_periods=MIN_SCALE_RETURNS).median().ffill().to_numpy()
    return np.nan_to_num(MEDIAN_TO_DEVIATION * previous(median), nan=INITIAL_SCALE)


def robust_scale(close: Floats) -> Floats:
    """Return the larger of `baseline_scale` and the median of the last three absolute returns, which reacts faster."""
    return np.fmax(baseline_scale(close), median_of_last_three(np.abs(log_returns(close))))


def median_of_last_three(values: Floats) -> Floats:
    """Return the median of the three rows before each row, or NaN if any of them is NaN."""
    lag_1 = previous(values)
    lag_2 = previous(lag_1)
    return np.asarray(np.maximum(np.minimum(lag_1, lag_2), np.minimum(np.maximum(lag_1, lag_2), previous(lag_2))))


def ratio_to_recent_median(values: Floats, rows: Flags) -> Floats:
    """Divide each value by the median of the positive values in the `RATIO_WINDOW_ROWS` rows before it.

    To save time, only the flagged `rows` are computed. The result is NaN at the other rows, and wherever the value is
    not positive or has too little history.
    """
    ratios = np.full(len(values), np.nan)
    positions = np.flatnonzero(rows & (values > 0))
    if len(positions):
        padded = np.concatenate([np.full(RATIO_WINDOW_ROWS, np.nan), np.where(values > 0, values, np.nan)])
        windows = padded[positions[:, None] + np.arange(RATIO_WINDOW_ROWS)]
        has_history = np.isfinite(windows).sum(axis=1) >= MIN_RATIO_VALUES
        ratios[positions[has_history]] = values[positions[has_history]] / np.nanmedian(windows[has_history], axis=1)
    return ratios
