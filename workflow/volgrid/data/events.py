"""Scheduled events, as marks on an asset's periods."""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Ints
from volgrid.core.errors import Notice, VolgridError
from volgrid.core.times import ONE_DAY, step
from volgrid.data.sessions import sessions_of, weekmask

EVENT_PREFIX = "e_"
# A period's marks are the bits of one integer.
FURTHEST_STEP = 62
RECENT_EVENTS = 8
# Between events, in a calendar that has only one.
FIRST_GAP = np.timedelta64(91, "D")


def marked(marks: Ints, steps: int) -> Flags:
    """Shape (rows, 1 + steps): whether an event is known to fall in the row's own period, or that many later."""
    bits = np.arange(steps + 1)
    return np.asarray((marks[:, None] >> np.minimum(bits, FURTHEST_STEP + 1)) & 1 == 1)


def event_marks(events: pd.DataFrame, times: pd.Series, market: str | None = None) -> Ints:
    """For each period, bit k is set if an event was then known to fall k periods later.

    The periods ahead are the sessions of the market's calendar or, without one, weekdays.
    """
    if step(times) != pd.Timedelta(days=1):
        raise VolgridError("events need daily periods; remove them from this study")
    days = times.to_numpy("datetime64[D]")
    marks, sessions = np.zeros(len(days), dtype=np.int64), sessions_of(market, weekmask(days))
    for date, known in events[["date", "known_from"]].to_numpy("datetime64[D]"):
        row, first = np.searchsorted(days, [date, known])
        if 0 < row < len(days) and first <= row and days[row] - date < 5 * ONE_DAY:
            marks[row] |= 1
        before = np.arange(max(first, row - FURTHEST_STEP), row)
        steps = sessions.count(days[before], date - ONE_DAY) + 1
        near = steps <= FURTHEST_STEP
        marks[before[near]] |= 1 << steps[near]
    return marks


def upcoming_events(name: str, events: pd.DataFrame, times: pd.Series, market: str | None) -> list[tuple[int, Notice]]:
    """The step and a notice for each event that is known at the last period and whose move may be still to come."""
    days = times.to_numpy("datetime64[D]")
    known = events[(events["date"] >= days[-1]) & (events["known_from"] <= days[-1])]
    dates = np.unique(known["date"].to_numpy("datetime64[D]"))
    steps = sessions_of(market, weekmask(days)).count(days[-1], dates - ONE_DAY) + 1
    return [
        (
            max(int(ahead), 1),
            Notice("event", f"The event {name} of {date} falls within the horizon.", dates=(pd.Timestamp(date),)),
        )
        for ahead, date in zip(np.where(dates > days[-1], steps, 1), dates, strict=True)
        if ahead <= FURTHEST_STEP
    ]


def run_out(name: str, events: pd.DataFrame, times: pd.Series, notice: int) -> list[Notice]:
    """A warning if the calendar's next event should have been known by the last period."""
    dates = np.unique(events["date"].to_numpy("datetime64[D]"))
    gap = np.median(np.diff(dates[-RECENT_EVENTS:])) if len(dates) > 1 else FIRST_GAP
    if dates[-1] + max(gap - notice * ONE_DAY, ONE_DAY) > times.to_numpy("datetime64[D]")[-1]:
        return []
    text = f"The dates of {name} end on {dates[-1]}. Later ones are estimated from their usual spacing"
    return [Notice("calendar_ended", text, "Add the later dates to the events file.", (pd.Timestamp(dates[-1]),))]
