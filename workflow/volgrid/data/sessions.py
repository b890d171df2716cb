"""When the days of a market that trades through midnight begin, read from its weekend breaks."""

import numpy as np
from numpy.typing import NDArray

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
    """The bar's time of day if trading goes on from it through the next midnight, and otherwise midnight."""
    date = clock[row].astype("datetime64[D]")
    after = int(np.searchsorted(clock, date + DAY))
    # If the data end first, only a Sunday evening is sure to run into the next date.
    sunday_evening = weekdays(clock[row : row + 1])[0] == 6 and clock[row] - date >= 15 * HOUR
    crosses = clock[after] - clock[after - 1] <= 4 * HOUR if after < len(clock) else sunday_evening
    return (clock[row] - date) // HALF_HOUR * HALF_HOUR if crosses else MIDNIGHT
