"""Put one series' timestamps in one time zone, and move rows that a vendor dated a day off to their true dates.

`dates.parse_times` reads the timestamps as they are written. This module then gives daily bars plain dates and intraday
bars a time zone. It also recognises night sessions, which some exchanges stamp with the date of the next trading day.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.times import DAY, FRIDAY, HOUR, MONDAY, SATURDAY, SUNDAY, TUESDAY, Times, is_intraday
from volgrid.io.data_check import DataCheck

# From this hour on, a daily bar's stamp may mark the start of the next trading day.
EVENING_HOUR = 20
# For stamps in UTC the limit is earlier, since midnight in Asia and Australia falls from this hour on.
EARLIEST_MIDNIGHT_UTC_HOUR = 13
# Midnight in Auckland is earlier still, at 11:00 or 12:00 UTC. The limit above cannot be lowered that far, because some
# markets trade on Sundays and close at about that time. Auckland is instead recognised by its daylight saving, which
# makes the stamps use both of these hours and no other.
AUCKLAND_MIDNIGHT_UTC_HOURS = {11, 12}
# Dates that are a day off show in their weekdays: there are Sundays and no Fridays, or Saturdays and no Mondays. The
# unexpected weekday must have over this many times the rows of the missing weekday, which allows for a few odd rows.
MIN_WEEKDAY_RATIO = 4
# The unexpected weekday must also have over this share of all rows. An ordinary trading day has about a fifth.
MIN_WEEKDAY_SHARE = 0.1

# A pause that ends before this time of day is a lunch break, and does not start a night session.
EARLIEST_NIGHT_START = np.timedelta64(14, "h")
# Trading must pause for at least this long, beyond the spacing of the bars, before a night session.
MIN_PAUSE_BEFORE_NIGHT = np.timedelta64(30, "m")
# Night sessions are moved to the day before only if the prices favour that on this share of dates. Chance alone gives
# about a half.
MIN_NIGHT_FIRST_SHARE = 0.75
# With fewer dates than this, that share says too little.
MIN_NIGHT_DATES = 4


def resolve_times(times: pd.DataFrame, timezone: str | None, check: DataCheck) -> pd.Series:
    """Return one series' times in one zone. `times` has the columns `wall` (as written) and `offset` (from UTC).

    Daily bars get dates without a time of day. Intraday bars are put in `timezone`. Without that setting they are put
    in UTC if the file gives offsets, and otherwise stay as written.
    """
    wall = times["wall"]
    # A date at midnight is meant as written. Any other time is an instant, whose date depends on the zone.
    if (wall.to_numpy() == wall.to_numpy().astype("datetime64[D]")).all():
        return wall
    has_offsets = times["offset"].notna().all()
    instants = (wall - times["offset"]).dt.tz_localize("UTC").dt.tz_convert(timezone or "UTC")
    if not is_intraday(wall):
        in_utc = timezone in (None, "UTC") and (times["offset"] == pd.Timedelta(0)).all()
        stamps = instants.dt.tz_localize(None) if timezone and has_offsets else wall
        return _trading_dates(stamps, in_utc, check)
    if has_offsets:
        return instants
    return localize(wall, timezone) if timezone else wall


def localize(wall: pd.Series, timezone: str) -> pd.Series:
    """Attach a zone to wall-clock times. The order of the rows settles the hour that a clock change repeats."""
    ascending = wall if wall.iloc[0] <= wall.iloc[-1] else wall.iloc[::-1]
    try:
        return ascending.dt.tz_localize(timezone, ambiguous="infer").reindex(wall.index)
    except ValueError as error:
        raise VolgridError(
            f"a time is skipped or repeated by a clock change in {timezone} ({str(error).split('. ')[0]}); "
            "if the vendor's clock has no daylight saving, set `timezone` to a fixed one such as Etc/GMT+5"
        ) from error


def _trading_dates(stamps: pd.Series, in_utc: bool, check: DataCheck) -> pd.Series:
    """Return the trading date of each daily bar, from stamps that have a time of day.

    In another time zone than its market's, a bar can be stamped on the evening before its day, or in the night after
    it. The weekdays show which: the week then runs from Sunday to Thursday, or from Tuesday to Saturday.
    """
    dates = stamps.dt.normalize()
    hours = (stamps - dates) / HOUR
    is_auckland = in_utc and set(hours.unique()) == AUCKLAND_MIDNIGHT_UTC_HOURS
    is_evening = is_auckland | (hours >= (EARLIEST_MIDNIGHT_UTC_HOUR if in_utc else EVENING_HOUR))
    if _trades_on(dates[is_evening], SUNDAY, instead_of=FRIDAY):
        shift_days = is_evening.astype(int)
    else:
        # Stamps at midnight slip to 23:00 in the weeks when only one of the market's and the vendor's zones has changed
        # for daylight saving.
        are_near_midnight = (hours == 0).any() and hours.isin([0, 1, 23]).all()
        shift_days = ((hours == 23) & are_near_midnight).astype(int)
    # Saturdays without Mondays mean that the dates are a day late. Weekly bars may rightly be dated on Saturdays, so
    # Tuesdays are required too, to show that the bars are daily.
    if all(_trades_on(dates + shift_days * DAY, weekday, instead_of=MONDAY) for weekday in (TUESDAY, SATURDAY)):
        shift_days -= 1
    dates = dates + shift_days * DAY
    if shift_days.any():
        check.note("evening_stamps", dates[shift_days != 0])  # This rule covers a shift in either direction.
    return dates


def _trades_on(dates: pd.Series, weekday: int, instead_of: int) -> bool:
    """Return whether `weekday` is common among the dates, while the weekday `instead_of` is rare."""
    weekdays = dates.dt.day_of_week
    threshold = max(MIN_WEEKDAY_RATIO * (weekdays == instead_of).sum(), MIN_WEEKDAY_SHARE * len(dates))
    return bool((weekdays == weekday).sum() > threshold)


class NightSession(NamedTuple):
    """A night session's first time of day, and the gap in the bars before it less their usual spacing."""

    start: np.timedelta64
    pause: np.timedelta64


def find_night_session(local_times: Times) -> NightSession | None:
    """Return the session that follows the longest afternoon or evening pause that all days share, if there is one.

    `local_times` are the dates and times of intraday bars, without a zone.
    """
    times_of_day = np.sort(pd.unique(local_times - local_times.astype("datetime64[D]")))
    is_late = times_of_day[1:] >= EARLIEST_NIGHT_START
    if not is_late.any():
        return None
    spacings = np.diff(times_of_day)
    pauses = np.where(is_late, spacings - np.median(spacings), np.timedelta64(0, "m"))
    if pauses.max() < MIN_PAUSE_BEFORE_NIGHT:
        return None
    return NightSession(times_of_day[pauses.argmax() + 1], pauses.max())


def redate_night_sessions(table: pd.DataFrame, check: DataCheck) -> pd.DataFrame:
    """Move each night session back one calendar day, if its prices lead into the morning of the date that it bears.

    `table` is one series, oldest first. For each date, the price gaps between sessions are added up in both orders:
    with the night after that date's day session, and with the night before it. The true order has the smaller gaps.
    """
    if "close" not in table or not is_intraday(table["time"]):
        return table
    # Only a table whose times are in UTC has the column `utc_offset`, which leads back to the file's local times.
    local_times = table["time"].dt.tz_localize(None) + table.get("utc_offset", pd.Timedelta(0))
    session = find_night_session(local_times.to_numpy())
    if session is None:
        return table
    dates = local_times.dt.normalize()
    is_night = local_times - dates >= session.start
    prices = pd.DataFrame({"first": table.get("open", table["close"]), "last": table["close"]})
    day, night = (
        prices[rows].groupby(dates[rows]).agg({"first": "first", "last": "last"}).reindex(dates.unique())
        for rows in (~is_night, is_night)
    )
    gaps_as_stamped = (night["first"] - day["last"]).abs() + (day["first"].shift(-1) - night["last"]).abs()
    gaps_night_first = (night["first"] - day["last"].shift()).abs() + (day["first"] - night["last"]).abs()
    improvements = (gaps_as_stamped - gaps_night_first).dropna()
    if len(improvements) < MIN_NIGHT_DATES or (improvements > 0).mean() < MIN_NIGHT_FIRST_SHARE:
        return table
    check.note("night_dates", dates[is_night].drop_duplicates())
    return table.assign(time=table["time"].mask(is_night, table["time"] - DAY)).sort_values("time", kind="stable")
