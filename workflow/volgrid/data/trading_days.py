"""Assign each intraday bar to its trading day, and to its period (a day or an hour).

A trading day need not be a calendar day: currencies and futures open the evening before, and some exchanges have a
night session that belongs to the next day. The asset's `session` setting gives the hours if it is set. Otherwise the
hours are inferred from when trading resumes after each weekend. `intraday.py` aggregates the bars by the result.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from volgrid.core.errors import VolgridError
from volgrid.core.times import DAY, HOUR, MONDAY, ONE_DAY, SATURDAY, SUNDAY, TUESDAY, Times, to_utc_array, weekdays
from volgrid.data.asset import Asset
from volgrid.io.clocks import find_night_session

ONE_HOUR = np.timedelta64(1, "h")
MIDNIGHT = np.timedelta64(0, "us")
# An inferred opening is rounded down to this, since the first bar may come a few minutes late.
OPENING_RESOLUTION = np.timedelta64(30, "m")
# A pause of this length, which is more than any overnight break, is a weekend if it ends on Sunday to Tuesday.
MIN_WEEKEND_PAUSE = 30 * ONE_HOUR
# An inferred opening holds for a week, with room for a holiday. A market that goes on longer trades every day.
OPENING_LIFETIME = 9 * ONE_DAY
# A market whose week begins between these times of day opens in the morning, and may have a night session.
MORNING_HOURS = (6 * ONE_HOUR, 12 * ONE_HOUR)
# A night session follows an afternoon pause of this length. An hour is enough if trading runs past midnight.
MIN_PAUSE_BEFORE_NIGHT = 3 * ONE_HOUR
# A night session has ended by this time of day.
NIGHT_ENDS = 7 * HOUR
# A week that begins on Sunday from this time on, as in American futures, begins with Monday's trading day.
SUNDAY_EVENING = 15 * ONE_HOUR
# Trading continues through midnight if the bars on either side of it are at most this far apart.
MAX_MIDNIGHT_PAUSE = 4 * ONE_HOUR


def place_bars(bars: pd.DataFrame, asset: Asset, bar_length: pd.Timedelta) -> pd.DataFrame:
    """Return a table with the same index as `bars`, and these columns.

    - `start`: when the bar begins, in UTC.
    - `day`: the date of its trading day.
    - `time`: the label of its period, which is that date or, for hours, the end of the hour in UTC.
    - `offset`: the time from the beginning of its period to `start`.
    - `hour`: the whole hours since its trading day opened.
    - `in_session`: whether it lies within the trading hours.
    """
    start = bars["time"] - (bar_length if asset.stamp == "end" else pd.Timedelta(0))
    utc_time, local_time = _utc_and_local_times(start, bars.get("utc_offset"), asset)
    opening, closing = (pd.Timedelta(f"{hours}:00") for hours in (asset.session or "00:00-24:00").split("-"))
    session_length = (closing - opening) % DAY or DAY
    # A trading day takes the date of a stated session's last second, or of an inferred day's middle.
    naming_moment = opening + session_length - pd.Timedelta(seconds=1)
    if not asset.session and asset.period == "day":
        opening = pd.Series(_day_openings(to_utc_array(local_time)), index=local_time.index)
        naming_moment = opening + DAY / 2
    opening_date = (local_time - opening).dt.normalize()
    since_opening = local_time - opening - opening_date
    day = _move_friday_nights((opening_date + naming_moment).dt.normalize(), local_time)
    offset = since_opening % HOUR if asset.period == "hour" else since_opening
    return pd.DataFrame(
        {
            "start": utc_time,
            "day": day,
            "time": utc_time - offset + HOUR if asset.period == "hour" else day,
            "offset": offset,
            "hour": since_opening // HOUR,
            "in_session": since_opening < session_length,
        }
    )


def _utc_and_local_times(times: pd.Series, utc_offsets: pd.Series | None, asset: Asset) -> tuple[pd.Series, pd.Series]:
    """Return the times in UTC and in the market's local time, both without a zone. Naive times are UTC.

    Local time follows `session_timezone` if that is set, or else the offsets that the file wrote, or else the zone
    of the times.
    """
    if times.dt.tz is None and asset.session_timezone:
        raise VolgridError("`session_timezone` needs `timezone`, the zone in which the file's times are written")
    times = times if times.dt.tz else times.dt.tz_localize("UTC")
    utc_times = times.dt.tz_convert(None)
    if asset.session_timezone or utc_offsets is None:
        return utc_times, times.dt.tz_convert(asset.session_timezone or times.dt.tz).dt.tz_localize(None)
    if asset.session and (utc_offsets == pd.Timedelta(0)).all():
        raise VolgridError("the file's times are in UTC, so `session` needs `session_timezone`")
    return utc_times, utc_times + utc_offsets


def _move_friday_nights(day: pd.Series, local_time: pd.Series) -> pd.Series:
    """Give Friday's night session, which would otherwise make a Saturday of its own, to the next trading day."""
    if not (day.dt.day_of_week == SATURDAY).any():
        return day
    bar_times = local_time.groupby(day).agg(["min", "max"])
    dates = bar_times.index
    # If the file ends on such a Saturday, the next day is taken to be Monday.
    next_dates = pd.Series(dates, dates).shift(-1).fillna(pd.Series(dates + 2 * DAY, dates))
    only_night = (bar_times["min"] < dates) & (bar_times["max"] < dates + NIGHT_ENDS)
    next_day_has_night = bar_times["min"].shift(-1) < next_dates + NIGHT_ENDS
    new_dates = next_dates[(dates.day_of_week == SATURDAY) & only_night & ~next_day_has_night]
    return day.mask(day.isin(new_dates.index), day.map(new_dates)) if len(new_dates) else day


def _day_openings(local_time: Times) -> NDArray[np.timedelta64]:
    """Return, for each bar, the time of day at which its trading day opens. That is midnight for most markets.

    It is inferred anew after each weekend, so it follows daylight saving in any time zone. The bars before the first
    weekend take their opening from the week after it.
    """
    pauses = np.diff(local_time, prepend=local_time[:1])
    week_starts = np.flatnonzero(
        (pauses >= MIN_WEEKEND_PAUSE) & np.isin(weekdays(local_time), (SUNDAY, MONDAY, TUESDAY))
    )
    openings = np.full(len(local_time), MIDNIGHT)
    current_opening = last_week = None
    for row in week_starts:
        this_week = _week_opening(local_time, int(row))
        # One late opening after a holiday does not move the day. The same new opening in two weeks running does, and so
        # does a change of up to an hour, or to or from midnight.
        if (
            current_opening is None
            or this_week == last_week
            or abs(this_week - current_opening) <= ONE_HOUR
            or MIDNIGHT in (this_week, current_opening)
        ):
            current_opening = this_week
        first = 0 if last_week is None and local_time[row] - local_time[0] < OPENING_LIFETIME else row
        openings[first : np.searchsorted(local_time, local_time[row] + OPENING_LIFETIME)] = current_opening
        last_week = this_week
    return openings


def _week_opening(local_time: Times, row: int) -> np.timedelta64:
    """Return the time of day at which trading days open, in the week that begins with this bar.

    In a market that reopens in the morning and has a night session, that is the start of the night session. Otherwise
    it is this bar's time of day if trading goes on from it through the next midnight, or else midnight.
    """
    date = local_time[row].astype("datetime64[D]")
    time_of_day = local_time[row] - date
    if MORNING_HOURS[0] <= time_of_day < MORNING_HOURS[1]:
        # The night session is looked for in the week before this bar, or in the file's first week.
        week_start = max(local_time[row] - 7 * ONE_DAY, local_time[0])
        first, end = np.searchsorted(local_time, [week_start, week_start + 7 * ONE_DAY])
        week = local_time[first:end]
        night = find_night_session(week)
        runs_past_midnight = (week - week.astype("datetime64[D]") < ONE_HOUR).any()
        if night and night.pause >= (ONE_HOUR if runs_past_midnight else MIN_PAUSE_BEFORE_NIGHT):
            return night.start // OPENING_RESOLUTION * OPENING_RESOLUTION
    next_date_row = int(np.searchsorted(local_time, date + ONE_DAY))
    crosses_midnight = (
        next_date_row < len(local_time)
        and local_time[next_date_row] - local_time[next_date_row - 1] <= MAX_MIDNIGHT_PAUSE
    )
    is_sunday_evening = weekdays(local_time[row : row + 1])[0] == SUNDAY and time_of_day >= SUNDAY_EVENING
    return time_of_day // OPENING_RESOLUTION * OPENING_RESOLUTION if crosses_midnight or is_sunday_evening else MIDNIGHT
