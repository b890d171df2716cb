"""When the days of a market that trades through midnight begin, read from its weekend breaks."""

import numpy as np
from numpy.typing import NDArray

from volgrid.io.clocks import find_night
from volgrid.times import Times, weekdays

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")
HALF_HOUR, MIDNIGHT = np.timedelta64(30, "m"), np.timedelta64(0, "us")
# A week, with room for a holiday. A market that goes longer without a weekend break trades every day.
WEEK = 9 * DAY


def day_openings(clock: Times) -> NDArray[np.timedelta64]:
    """For each bar, the time of day at which its trading day opens.

    That is when the market last reopened after a weekend, which follows daylight saving on any clock. The bars before
    the first weekend take their time from it.
    """
    pause = np.diff(clock, prepend=clock[:1])
    reopenings = np.flatnonzero((pause >= 30 * HOUR) & np.isin(weekdays(clock), (6, 0, 1)))
    openings = np.full(len(clock), MIDNIGHT)
    current = seen = None
    for row in reopenings:
        latest = _opening(clock, int(row))
        # One late opening after a holiday does not move the day.
        if current is None or latest == seen or abs(latest - current) <= HOUR or MIDNIGHT in (latest, current):
            current = latest
        first = 0 if seen is None and clock[row] - clock[0] < WEEK else row
        openings[first : np.searchsorted(clock, clock[row] + WEEK)] = current
        seen = latest
    return openings


def _opening(clock: Times, row: int) -> np.timedelta64:
    """When the day opens, for the week that begins with this bar.

    That is the start of the night session, in a market that has one and reopens in the morning. Otherwise it is this
    bar's time of day if trading goes on from it through the next midnight, or else midnight.
    """
    date = clock[row].astype("datetime64[D]")
    after, since_midnight = int(np.searchsorted(clock, date + DAY)), clock[row] - date
    is_sunday_evening = weekdays(clock[row : row + 1])[0] == 6 and since_midnight >= 15 * HOUR
    if 6 * HOUR <= since_midnight < 12 * HOUR:
        week = np.searchsorted(clock, max(clock[row] - 7 * DAY, clock[0]) + np.array([0, 7]) * DAY)
        days = clock[slice(*week)]
        night, has_small_hours = find_night(days), ((days - days.astype("datetime64[D]")) < HOUR).any()
        if night and night.pause >= (HOUR if has_small_hours else 3 * HOUR):
            return night.start // HALF_HOUR * HALF_HOUR
    crosses = after < len(clock) and clock[after] - clock[after - 1] <= 4 * HOUR
    return since_midnight // HALF_HOUR * HALF_HOUR if crosses or is_sunday_evening else MIDNIGHT
