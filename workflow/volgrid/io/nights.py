"""Night sessions, which belong to the next trading day, and which some vendors stamp with that day's date."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.io.check import DataCheck
from volgrid.times import DAY, Times, is_intraday

# A pause that ends before this time of day is a lunch break.
AFTERNOON = np.timedelta64(14, "h")
SHORTEST_PAUSE = np.timedelta64(30, "m")
# The share of dates on which the prices must show that the night came first, and the fewest such dates.
CLEAR_MAJORITY, FEWEST_DATES = 0.75, 4


class Night(NamedTuple):
    """The time of day at which the night session starts, and the length of the pause before it."""

    start: np.timedelta64
    pause: np.timedelta64


def find_night(clock: Times) -> Night | None:
    """What follows the longest pause of the afternoon or evening that all these days share."""
    times = np.sort(pd.unique(clock - clock.astype("datetime64[D]")))
    spacings = np.diff(times)
    if not (times[1:] >= AFTERNOON).any():
        return None
    pauses = np.where(times[1:] >= AFTERNOON, spacings - np.median(spacings), 0 * SHORTEST_PAUSE)
    return Night(times[pauses.argmax() + 1], pauses.max()) if pauses.max() >= SHORTEST_PAUSE else None


def with_true_dates(table: pd.DataFrame, check: DataCheck) -> pd.DataFrame:
    """Move each evening to the date before, if its prices lead into the morning of its own date. Rows are in order."""
    if "close" not in table or not is_intraday(table["time"]):
        return table
    clock = table["time"].dt.tz_localize(None) + table.get("utc_offset", pd.Timedelta(0))
    night = find_night(clock.to_numpy())
    if night is None:
        return table
    dates = clock.dt.normalize()
    is_late = clock - dates >= night.start
    prices = pd.DataFrame({"first": table.get("open", table["close"]), "last": table["close"]})
    day, evening = (
        prices[rows].groupby(dates[rows]).agg({"first": "first", "last": "last"}).reindex(dates.unique())
        for rows in (~is_late, is_late)
    )
    as_stamped = (evening["first"] - day["last"]).abs() + (day["first"].shift(-1) - evening["last"]).abs()
    night_first = (evening["first"] - day["last"].shift()).abs() + (day["first"] - evening["last"]).abs()
    gains = (as_stamped - night_first).dropna()
    if len(gains) < FEWEST_DATES or (gains > 0).mean() < CLEAR_MAJORITY:
        return table
    check.note("night_dates", dates[is_late].drop_duplicates())
    return table.assign(time=table["time"].mask(is_late, table["time"] - DAY)).sort_values("time", kind="stable")
