"""Helpers for columns of timestamps: their spacing, their weekdays, and how they are printed.

Tables hold times as pandas columns, which may have a time zone. Numerical code uses `Times` arrays, which have none.
"""

from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Times = NDArray[np.datetime64]
MONDAY, TUESDAY, THURSDAY, FRIDAY, SATURDAY, SUNDAY = 0, 1, 3, 4, 5, 6
# DAY and HOUR go with pandas objects, and ONE_DAY with NumPy arrays.
DAY = pd.Timedelta(days=1)
HOUR = pd.Timedelta(hours=1)
ONE_DAY = np.timedelta64(1, "D")
# A series counts as daily if its number of periods a year lies in this range.
DAILY_PERIODS_A_YEAR = (200, 366)
# Bars are intraday if at least two fit in a day.
MAX_INTRADAY_SPACING = 12 * HOUR
# A series' spacing is judged on this many of its oldest distinct times, so that later rows cannot change it.
SPACING_SAMPLE_TIMES = 200


def to_utc_array(times: pd.Series) -> Times:
    """Return the times as an array in microseconds, converted to UTC if they have a zone."""
    return times.to_numpy(dtype="datetime64[us]")


def weekdays(times: Times) -> NDArray[np.int64]:
    """Return the weekday of each time, from 0 for Monday to 6 for Sunday."""
    # NumPy counts days from 1 January 1970, which was a Thursday.
    return (times.astype("datetime64[D]").astype(np.int64) + THURSDAY) % 7


def modal_spacing(times: pd.Series) -> pd.Timedelta:
    """Return the most common spacing between the oldest times, or one day if there is only one distinct time."""
    intervals = np.diff(np.sort(to_utc_array(times), kind="stable"))
    oldest = intervals[intervals > np.timedelta64(0, "us")][: SPACING_SAMPLE_TIMES - 1]
    spacings, counts = np.unique(oldest, return_counts=True)
    return pd.Timedelta(spacings[counts.argmax()]) if len(counts) else DAY


def is_intraday(times: pd.Series) -> bool:
    return bool(modal_spacing(times) <= MAX_INTRADAY_SPACING)


def show_time(time: object) -> str:
    """Format a timestamp as a date, with hours and minutes unless it is at midnight. Any other value goes to `str`."""
    if not isinstance(time, pd.Timestamp):
        return str(time)
    return f"{time:%Y-%m-%d}" if time == time.normalize() else f"{time:%Y-%m-%d %H:%M}"


def is_between(times: Times, start: datetime | None, end: datetime | None) -> NDArray[np.bool_]:
    """Flag the times from `start` to `end`, both included. A bound of None leaves that side open."""
    times = times.astype("datetime64[us]")
    return (times >= np.datetime64(start or datetime.min)) & (times <= np.datetime64(end or datetime.max))
