"""Put one series' times on one clock and their true dates: daily bars, intraday bars and night sessions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.times import DAY, FRIDAY, MONDAY, SATURDAY, SUNDAY, TUESDAY, Times, is_intraday
from volgrid.io.data_check import DataCheck

# The hours from which a stamp can be the start of the next day: on any clock, and in UTC. Auckland's midnight comes
# sooner, when markets that do trade on Sundays close, so it is told by its summer time.
EVENING, FIRST_MIDNIGHT_IN_UTC, AUCKLAND = 20, 13, {11, 12}


def on_one_clock(times: pd.DataFrame, timezone: str | None, check: DataCheck) -> pd.Series:
    """`times` is as `parse_times` gives it."""
    wall, has_offsets = times["wall"], times["offset"].notna().all()
    if (wall.to_numpy() == wall.to_numpy().astype("datetime64[D]")).all():
        return wall  # A date at midnight is meant as written. Any other time is an instant, with a date in each zone.
    instants = (wall - times["offset"]).dt.tz_localize("UTC").dt.tz_convert(timezone or "UTC")
    if not is_intraday(wall):
        in_utc = timezone in (None, "UTC") and (times["offset"] == pd.Timedelta(0)).all()
        stamps = instants.dt.tz_localize(None) if timezone and has_offsets else wall
        return _dates(stamps, in_utc, check)
    if has_offsets:
        return instants
    return localize(wall, timezone) if timezone else wall


def localize(wall: pd.Series, timezone: str) -> pd.Series:
    ascending = wall if wall.iloc[0] <= wall.iloc[-1] else wall.iloc[::-1]
    try:
        return ascending.dt.tz_localize(timezone, ambiguous="infer").reindex(wall.index)
    except ValueError as error:
        raise VolgridError(
            f"a time is skipped or repeated by a clock change in {timezone} ({str(error).split('. ')[0]}); "
            "if the vendor's clock has no daylight saving, set `timezone` to a fixed one such as Etc/GMT+5"
        ) from error


def _dates(stamps: pd.Series, in_utc: bool, check: DataCheck) -> pd.Series:
    """On another clock than its market's, a daily bar can show the evening before its day, or the night after."""
    days = stamps.dt.normalize()
    hours = (stamps - days) / pd.Timedelta(hours=1)
    evening = (hours >= (FIRST_MIDNIGHT_IN_UTC if in_utc else EVENING)) | (in_utc and set(hours.unique()) == AUCKLAND)
    if _trades_on(days[evening], SUNDAY, instead_of=FRIDAY):
        early = evening
    else:  # Midnight, in the part of the year when only one of the two clocks has changed.
        early = (hours == 23) & (hours == 0).any() & hours.isin([0, 1, 23]).all()
    shift = early.astype(int)
    # Weekly bars may be dated on Saturdays, so there must be Tuesdays too.
    if all(_trades_on(days + shift * DAY, weekday, instead_of=MONDAY) for weekday in (TUESDAY, SATURDAY)):
        shift -= 1
    days = days + shift * DAY
    if shift.any():
        check.note("evening_stamps", days[shift != 0])
    return days


def _trades_on(days: pd.Series, weekday: int, instead_of: int) -> bool:
    weekdays = days.dt.day_of_week
    return bool((weekdays == weekday).sum() > max(4 * (weekdays == instead_of).sum(), 0.1 * len(days)))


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
