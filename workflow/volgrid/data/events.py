"""Place scheduled events, such as earnings dates, on an asset's daily periods.

A calendar of events is a frame with the columns `date` and `known_from`. It becomes one column `e_<name>` of the
periods, which holds *marks*: integers whose bit k is set if an event was then known to fall k periods later. A model
can thus see coming events without look-ahead. This module also words the notices about events that go with a current
forecast.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Ints
from volgrid.core.errors import Notice, VolgridError
from volgrid.core.times import DAY, ONE_DAY, modal_spacing
from volgrid.data.sessions import sessions_of, weekmask

EVENT_PREFIX = "e_"
# The highest bit of a signed 64-bit integer, apart from the sign. Events further ahead are not marked.
MAX_STEPS_AHEAD = 62
# An event on a day without a period falls on the next period, if that comes sooner than this, as after a long weekend.
MAX_EVENT_DELAY = 5 * ONE_DAY
# A calendar's usual spacing is judged on this many of its last events, which is two years of quarterly events.
RECENT_EVENTS = 8
# A calendar with a single event is assumed to be quarterly.
DEFAULT_EVENT_SPACING = 91 * ONE_DAY


def unpack_marks(marks: Ints, steps: int) -> Flags:
    """Unpack marks to shape (rows, 1 + steps). Column k says whether an event is known to fall k periods later."""
    # Steps beyond the last mark all read the sign bit, which is never set.
    bits = np.minimum(np.arange(steps + 1), MAX_STEPS_AHEAD + 1)
    return np.asarray((marks[:, None] >> bits) & 1 == 1)


def event_marks(events: pd.DataFrame, times: pd.Series, market: str | None = None) -> Ints:
    """Return the marks of each period.

    The periods ahead are counted in the market's sessions, and not in the asset's later rows, which were not yet known.
    """
    if modal_spacing(times) != DAY:
        raise VolgridError("events need daily periods; remove them from this study")
    days = times.to_numpy("datetime64[D]")
    sessions = sessions_of(market, weekmask(days))
    marks = np.zeros(len(days), dtype=np.int64)
    for date, known_from in events[["date", "known_from"]].to_numpy("datetime64[D]"):
        event_row, first_known_row = np.searchsorted(days, [date, known_from])
        if 0 < event_row < len(days) and first_known_row <= event_row and days[event_row] - date < MAX_EVENT_DELAY:
            marks[event_row] |= 1
        earlier_rows = np.arange(max(first_known_row, event_row - MAX_STEPS_AHEAD), event_row)
        steps = sessions.count(days[earlier_rows], date - ONE_DAY) + 1
        fits = steps <= MAX_STEPS_AHEAD
        marks[earlier_rows[fits]] |= 1 << steps[fits]
    return marks


def upcoming_events(name: str, events: pd.DataFrame, times: pd.Series, market: str | None) -> list[tuple[int, Notice]]:
    """Return the number of periods ahead, and a notice, for each coming event that is known at the last period.

    An event on the last day itself counts as one period ahead, since it may have come after the close.
    """
    days = times.to_numpy("datetime64[D]")
    announced = events[(events["date"] >= days[-1]) & (events["known_from"] <= days[-1])]
    dates = np.unique(announced["date"].to_numpy("datetime64[D]"))
    steps = np.maximum(sessions_of(market, weekmask(days)).count(days[-1], dates - ONE_DAY) + 1, 1)
    return [
        (
            int(steps_ahead),
            Notice("event", f"The event {name} of {date} falls within the horizon.", dates=(pd.Timestamp(date),)),
        )
        for steps_ahead, date in zip(steps, dates, strict=True)
        if steps_ahead <= MAX_STEPS_AHEAD
    ]


def calendar_end_warnings(name: str, events: pd.DataFrame, times: pd.Series, notice_days: int) -> list[Notice]:
    """Return a warning if the calendar has ended, in that its next event should be known by the last period.

    `notice_days` is how long in advance an event is normally announced.
    """
    dates = np.unique(events["date"].to_numpy("datetime64[D]"))
    spacing = np.median(np.diff(dates[-RECENT_EVENTS:])) if len(dates) > 1 else DEFAULT_EVENT_SPACING
    next_announcement = dates[-1] + max(spacing - notice_days * ONE_DAY, ONE_DAY)
    if next_announcement > times.to_numpy("datetime64[D]")[-1]:
        return []
    text = f"The dates of {name} end on {dates[-1]}. Later ones are estimated from their usual spacing"
    return [Notice("calendar_ended", text, "Add the later dates to the events file.", (pd.Timestamp(dates[-1]),))]
