"""The spacing of a column of times, and how a time is shown."""

from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Times = NDArray[np.datetime64]
MONDAY, TUESDAY, FRIDAY, SATURDAY, SUNDAY = 0, 1, 4, 5, 6
DAY, HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)
# Periods that come this often are days.
DAILY_PERIODS_A_YEAR = (200, 366)
# For arrays of times.
ONE_DAY = np.timedelta64(1, "D")


def instants(times: pd.Series) -> Times:
    """The times as an array, in UTC if they have a zone."""
    return times.to_numpy(dtype="datetime64[us]")


def weekdays(times: Times) -> NDArray[np.int64]:
    """Monday is 0."""
    return (times.astype("datetime64[D]").astype(np.int64) + 3) % 7


def step(times: pd.Series) -> pd.Timedelta:
    """The most common spacing of the oldest 200 times, so that later rows cannot change it."""
    ordered = np.sort(instants(times), kind="stable")
    spacings = np.diff(ordered)
    spacings, counts = np.unique(spacings[spacings > np.timedelta64(0, "us")][:199], return_counts=True)
    return pd.Timedelta(spacings[counts.argmax()]) if len(counts) else DAY


def is_intraday(times: pd.Series) -> bool:
    return bool(step(times) <= 12 * HOUR)


def show_time(time: object) -> str:
    if not isinstance(time, pd.Timestamp):
        return str(time)
    return f"{time:%Y-%m-%d}" if time == time.normalize() else f"{time:%Y-%m-%d %H:%M}"


def within(times: Times, start: datetime | None, end: datetime | None) -> NDArray[np.bool_]:
    moments = times.astype("datetime64[us]")
    return (moments >= np.datetime64(start or datetime.min)) & (moments <= np.datetime64(end or datetime.max))
