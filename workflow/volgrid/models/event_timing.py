"""The probability of scheduled events that have not been announced yet, from the spacing of earlier events.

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
# The standard deviation of the gap to the next event is this share of the median gap, plus a constant in periods. For
# quarterly results that spreads the event over about two weeks.
TIMING_SD_SHARE = 0.06
TIMING_SD_PERIODS = 0.4
# The prior odds that a calendar has run out, so that it lacks its next event. Higher odds make a missing announcement
# count sooner as an unlisted event.
RUN_OUT_ODDS = 0.05


def unannounced_probabilities(marks: Ints, origins: Ints, steps: int) -> Floats:
    """Return the probability of an unannounced event 0 to `steps` periods after each origin.

    The result has the shape (origins, 1 + steps), and a row uses only the marks up to its origin. The k-th event after
    the last known event is expected k median gaps later, with a normal error whose variance grows with k.

    An event so near that it should have been announced already is not coming, unless the calendar has run out, that
    is, no longer lists the events. That grows more likely the longer the announcement is overdue.
    """
    probabilities = np.zeros((len(origins), steps + 1))
    event_rows = np.flatnonzero(marks & 1)
    latest_event = np.searchsorted(event_rows, origins, side="right") - 1
    predictable_rows = np.flatnonzero(latest_event + 1 >= MIN_PAST_EVENTS)
    if not len(predictable_rows):
        return probabilities
    origins, latest_event = origins[predictable_rows], latest_event[predictable_rows]

    # An event's lead time is the run of periods before it in which some event was marked ahead.
    last_unmarked_row = np.maximum.accumulate(np.where(marks > 1, -1, np.arange(len(marks))))
    past_events = pd.DataFrame(
        {"gap": np.diff(event_rows, prepend=np.nan), "lead_time": event_rows - 1 - last_unmarked_row[event_rows - 1]}
    )
    # From here on, each array has a row for each origin.
    gap, lead_time = past_events.rolling(RECENT_EVENTS, min_periods=1).median().to_numpy()[latest_event].T[:, :, None]
    timing_sd = TIMING_SD_SHARE * gap + TIMING_SD_PERIODS
    # The step of the furthest announced event is the highest bit of the marks.
    furthest_announced_step = np.frexp(marks[origins].astype(float))[1][:, None] - 1
    has_announced = furthest_announced_step > 0
    # The step of the last known event. It is not positive if that event has already happened.
    last_known_step = np.where(has_announced, furthest_announced_step, (event_rows[latest_event] - origins)[:, None])
    gaps_elapsed = np.floor(np.maximum(-last_known_step, 0) / gap)

    step = np.arange(steps + 1)
    # Each term is one future event. The last factor limits an origin to at most steps / gap + 3 terms, so that
    # its result does not depend on the other origins. The range covers that limit for the shortest gap.
    for term in range(int(steps / gap.min()) + 3):
        k = gaps_elapsed + term
        sd = timing_sd * np.sqrt(np.maximum(k, 1))
        density = np.exp(-(((step - last_known_step - k * gap) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
        probabilities[predictable_rows] += density * (k > 0) * (term <= steps / gap + 1 + (gaps_elapsed > 0))

    # Up to this step, any further event should have been announced by now.
    announced_until = np.where(has_announced, furthest_announced_step + gap / 2, lead_time)
    gap_sd = np.fmax(past_events["gap"].rolling(RECENT_EVENTS, 1).std().to_numpy()[latest_event, None], timing_sd)
    # This is the probability that a complete calendar would not have announced its next event yet.
    silence_probability = ndtr((last_known_step + gap - lead_time) / gap_sd)
    # While that probability is at least a half, the announcement is not yet due, and the calendar counts as complete.
    run_out_probability = np.where(
        silence_probability < 0.5,
        (1 - 2 * silence_probability) * RUN_OUT_ODDS / (RUN_OUT_ODDS + silence_probability),
        0.0,
    )
    probabilities[predictable_rows] *= np.where(step > announced_until, 1.0, run_out_probability * ~has_announced)
    return np.minimum(probabilities, 1.0)
