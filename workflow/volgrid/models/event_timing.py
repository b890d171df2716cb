"""The probability of scheduled events that have not been announced yet, from the spacing of the earlier ones.

A company reports about every quarter, but names the date only weeks before. A forecast that reaches further must still
allow for the event, so `event_effects` spreads its effect over the periods in which it is likely.

A calendar arrives as *marks*: one integer for each period, whose bit k is set if an event was then known to fall k
periods later. All times here are counts of periods.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from volgrid.core.arrays import Floats, Ints
from volgrid.data.events import RECENT_EVENTS

# A calendar needs this many past events, and so two gaps, before its spacing is extrapolated.
MIN_PAST_EVENTS = 3
# The standard deviation of the gap to the next event is this share of the usual gap, plus a constant in periods. For
# quarterly results that spreads the event over about two weeks.
TIMING_SD_SHARE = 0.06
TIMING_SD_PERIODS = 0.4
# The prior odds that a calendar has run out, so that it lacks its next event. Higher odds make a missing announcement
# count sooner as an unlisted event.
RUN_OUT_ODDS = 0.05


def unannounced_probabilities(marks: Ints, origins: Ints, steps: int) -> Floats:
    """Return the probability of an unannounced event 0 to `steps` periods after each origin.

    The result has the shape (origins, 1 + steps), and a row uses only the marks up to its origin. The k-th event after
    the last known one is expected k usual gaps later, with a normal error whose variance grows with k.

    An event so near that it should have been announced already is not coming, unless the calendar has run out. That
    grows more likely the longer the announcement is overdue.
    """
    probabilities = np.zeros((len(origins), steps + 1))
    event_rows = np.flatnonzero(marks & 1)
    latest_event = np.searchsorted(event_rows, origins, side="right") - 1
    has_pattern = np.flatnonzero(latest_event + 1 >= MIN_PAST_EVENTS)
    if not len(has_pattern):
        return probabilities
    origins, latest_event = origins[has_pattern], latest_event[has_pattern]

    # An event's notice is the run of periods before it in which some event was marked ahead.
    last_unmarked_row = np.maximum.accumulate(np.where(marks > 1, -1, np.arange(len(marks))))
    past_events = pd.DataFrame(
        {"gap": np.diff(event_rows, prepend=np.nan), "notice": event_rows - 1 - last_unmarked_row[event_rows - 1]}
    )
    # From here on, each array has a row for each origin.
    gap, notice = past_events.rolling(RECENT_EVENTS, min_periods=1).median().to_numpy()[latest_event].T[:, :, None]
    timing_sd = TIMING_SD_SHARE * gap + TIMING_SD_PERIODS
    # The step of the furthest announced event is the highest bit of the marks.
    furthest_announced = np.frexp(marks[origins].astype(float))[1][:, None] - 1
    has_announced = furthest_announced > 0
    # The step of the last known event. It is not positive if that event has already happened.
    last_known = np.where(has_announced, furthest_announced, (event_rows[latest_event] - origins)[:, None])
    gaps_elapsed = np.floor(np.maximum(-last_known, 0) / gap)

    step = np.arange(steps + 1)
    # The range covers the origin with the shortest gap. The last factor gives each origin its own number of terms, so
    # that its result does not depend on the other origins.
    for term in range(int(steps / gap.min()) + 3):
        k = gaps_elapsed + term
        sd = timing_sd * np.sqrt(np.maximum(k, 1))
        density = np.exp(-(((step - last_known - k * gap) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
        probabilities[has_pattern] += density * (k > 0) * (term <= steps / gap + 1 + (gaps_elapsed > 0))

    # Up to this step, any further event should have been announced by now.
    announced_until = np.where(has_announced, furthest_announced + gap / 2, notice)
    gap_sd = np.fmax(past_events["gap"].rolling(RECENT_EVENTS, 1).std().to_numpy()[latest_event, None], timing_sd)
    # This is the probability that a complete calendar would not have announced its next event yet.
    silence = ndtr((last_known + gap - notice) / gap_sd)
    has_run_out = np.where(silence < 0.5, (1 - 2 * silence) * RUN_OUT_ODDS / (RUN_OUT_ODDS + silence), 0.0)
    probabilities[has_pattern] *= np.where(step > announced_until, 1.0, has_run_out * ~has_announced)
    return np.minimum(probabilities, 1.0)
