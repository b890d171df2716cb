"""Decide whether the last row of a daily file is an unfinished day.

A file that was saved during trading hours ends with a partial bar. It would pass for a calm day, and lower the very
forecast that the user wants, so `cleaning.py` leaves it out. Ranges and volumes are compared with their recent medians.
"""

from datetime import date

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.core.robust_scale import RATIO_WINDOW_ROWS, baseline_scale, log_returns, ratio_to_recent_median
from volgrid.core.times import DAY
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.sessions import AsOf, sessions_of
from volgrid.io.data_check import DataCheck

# A range below this share of the median is too small for a whole day. Even a half day has about a third of the median.
TINY_RANGE_SHARE = 0.2
# A volume below this share of the median is too small as well. A half day has about a third here too.
TINY_VOLUME_SHARE = 0.15
# A row that is dated today is likely to be partial, so it is left out if its range or volume is below this looser
# share.
PARTIAL_DAY_SHARE = 0.6
# A return of more robust standard deviations than this keeps the row, since a crash or a day locked at its limit must
# count.
MAX_CALM_SCALES = 2
# A thinly traded asset often has tiny days, so a tiny value is also compared with this many rows before it.
RARITY_WINDOW_ROWS = 60
# The tiny value is evidence only if at most this many of those rows were as small.
MAX_EQUALLY_SMALL_ROWS = 2


def is_unfinished(bars: Bars, asset: Asset, as_of: AsOf, check: DataCheck) -> bool:
    """Return whether to leave out the last row. If it may be partial but stays, that is recorded in `check` too."""
    if bars.intraday or len(bars) < RATIO_WINDOW_ROWS:
        return False
    sessions = sessions_of(asset.market)
    if sessions.relative_length(bars.local_time[-1:]) < 1:  # A scheduled half day is quiet by nature.
        return False
    is_last = np.arange(len(bars)) == len(bars) - 1
    ranges = bars.log_ranges if "high" in bars and "low" in bars else np.sqrt(bars["realized"])
    # Either ratio is NaN if the file lacks the columns. One tiny ratio counts unless the other contradicts it.
    range_ratio = 0.0 if ranges[-1] == 0 else ratio_to_recent_median(ranges, is_last)[-1]
    volume_ratio = ratio_to_recent_median(bars["volume"], is_last)[-1]
    is_tiny = range_ratio < TINY_RANGE_SHARE and _is_rarely_so_small(ranges) and not volume_ratio > PARTIAL_DAY_SHARE
    is_tiny |= volume_ratio < TINY_VOLUME_SHARE and _is_rarely_so_small(bars["volume"]) and not range_ratio > 1
    # A ticker's download has today's bar only once the market has closed, and --as-of declares its day closed. With an
    # exchange calendar, `selection.py` has already dropped the row of a session that is under way.
    known_to_have_closed = asset.ticker or as_of.day or sessions.has_calendar(bars.local_time[-1])
    may_be_open = bars.spacing <= DAY and not known_to_have_closed and bars.timestamp(-1).date() >= date.today()
    if not (is_tiny or may_be_open):
        return False

    return_in_scales = np.nan_to_num(abs(log_returns(bars["close"])[-1]) / baseline_scale(bars["close"])[-1])
    activity = np.fmin(range_ratio, volume_ratio)
    is_quiet = return_in_scales < 1 if np.isnan(activity) else activity < PARTIAL_DAY_SHARE
    unfinished = bool((is_tiny or is_quiet) and return_in_scales < MAX_CALM_SCALES)
    check.note("unfinished_period" if unfinished else "possibly_unfinished", bars.time[is_last])
    return unfinished


def _is_rarely_so_small(values: Floats) -> bool:
    earlier = values[-RARITY_WINDOW_ROWS - 1 : -1]
    return bool((earlier <= values[-1]).sum() <= MAX_EQUALLY_SMALL_ROWS)
