"""Put one series' times on one clock: dates for daily bars, and instants or wall times for intraday ones."""

import pandas as pd

from volgrid.errors import VolgridError
from volgrid.io.check import DataCheck
from volgrid.times import DAY, is_intraday

MONDAY, TUESDAY, FRIDAY, SATURDAY, SUNDAY = 0, 1, 4, 5, 6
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
