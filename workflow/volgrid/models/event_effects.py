"""The effect of scheduled events, such as a company's results, on the variance.

An event multiplies the variance of its own day and of the next, since its news may come after the close. The two
factors are estimated from the events so far, so row t uses only the periods up to t. A model is fitted with these
factors divided out, and its forecasts are multiplied by the factors that are expected. `blend` and `pooled` do this
themselves, with `EventEffects`; the walk-forward loop does it for other models, with `EventAdjustedHistory`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.data.events import EVENT_PREFIX, unpack_marks
from volgrid.models.base import History
from volgrid.models.event_timing import unannounced_probabilities
from volgrid.models.path_building import window_sums
from volgrid.models.smoothing import exponential_mean

# The factors of an event's day and of the next before any event has been seen. They suit a company's results.
PRIOR_FACTORS = (2.0, 1.5)
# That prior counts as this many events, so a few observed events outweigh it.
PRIOR_EVENTS = 1.5
# One period's ratio to the level, the recent mean variance of periods without events, is capped here.
# That bounds its influence on the factors.
MAX_RATIO = 100.0
# The decay per period of the level. The half-life is about a month.
LEVEL_DECAY = 0.97
# Once a calendar lists no further event, a period is taken for an unlisted event only if its variance exceeds this
# multiple of the level.
UNLISTED_EVENT_RATIO = 6.0
# An event must also have been due: the factor that was expected for the period must exceed this.
MIN_EXPECTED_FACTOR = 1.05
# The power of the variance that each column scales with.
VARIANCE_POWERS = {
    **dict.fromkeys(["single", "realized", "bipower", "downside", "upside"], 1.0),
    "return": 0.5,
    "quarticity": 2.0,
}


@dataclass(frozen=True)
class CalendarEffect:
    """The effect of one calendar's events on one series.

    Attributes
    ----------
    marks : ndarray of int, of shape (periods,)
        Bit k of a period's entry is set if an event was then known to fall k periods later.
    estimates : ndarray of shape (periods, 2)
        The factors of an event's day and of the next, as estimated from the periods before each row. They are at
        least 1.
    ratios : ndarray of shape (periods,)
        Each period's variance over the recent level of the periods without events.
    """

    marks: Ints
    estimates: Floats
    ratios: Floats

    @classmethod
    def estimate(cls, marks: Ints, variances: Floats, floor: Floats) -> Self:
        """Estimate each factor as the mean ratio on the earlier days of its type, shrunk towards its prior."""
        is_event, is_day_after = _event_days(marks)
        is_quiet = ~(is_event | is_day_after)
        quiet_share = np.maximum(exponential_mean(is_quiet.astype(float), LEVEL_DECAY), 1e-9)
        level = exponential_mean(variances * is_quiet, LEVEL_DECAY) / quiet_share
        ratios = np.minimum(variances / np.maximum(level, floor), MAX_RATIO)
        estimates = [
            (_sum_before(ratios * days) + PRIOR_EVENTS * prior) / (_sum_before(days) + PRIOR_EVENTS)
            for days, prior in zip((is_event, is_day_after), PRIOR_FACTORS, strict=True)
        ]
        return cls(marks, np.maximum(np.column_stack(estimates), 1.0), ratios)

    @property
    def factors(self) -> Floats:
        """The factor of each past period. It is 1 except on an event's day and the day after.

        Once the calendar lists no further event, a spike in a period in which an event was due is taken for that event.
        """
        is_event, is_day_after = _event_days(self.marks)
        before_spikes = np.flatnonzero((self.ratios[1:] > UNLISTED_EVENT_RATIO) & (self.marks[:-1] == 0))
        unlisted = before_spikes[self.factors_ahead(before_spikes, 1)[:, 0] > MIN_EXPECTED_FACTOR] + 1
        factors = np.ones(len(self.marks))
        factors[unlisted] = np.minimum(self.ratios[unlisted], self.estimates[unlisted].max(axis=1))
        return np.where(is_event, self.estimates[:, 0], np.where(is_day_after, self.estimates[:, 1], factors))

    def factors_ahead(self, origins: Ints, steps: int) -> Floats:
        """Return the expected factors, of shape (origins, steps), from announced and from likely events."""
        announced = unpack_marks(self.marks[origins], steps)
        probability = np.maximum(announced, unannounced_probabilities(self.marks, origins, steps))
        on_step, on_step_before = probability[:, 1:], probability[:, :-1]
        event_excess, day_after_excess = (self.estimates[origins] - 1).T[:, :, None]
        return 1 + event_excess * on_step + day_after_excess * on_step_before * (1 - on_step)


def _event_days(marks: Ints) -> tuple[Flags, Flags]:
    """Return which periods hold an event, and which other periods directly follow an event."""
    is_event = marks & 1 == 1
    return is_event, np.concatenate([[False], is_event[:-1]]) & ~is_event


def _sum_before(values: NDArray) -> Floats:
    """Return the sum of the earlier values at each row."""
    return np.cumsum(values) - values


@dataclass(frozen=True)
class EventEffects:
    """The effects of all of a series' calendars. `factors` is the product of their factors in each past period."""

    calendars: list[CalendarEffect]
    factors: Floats

    @classmethod
    def estimate(cls, columns: Mapping[str, NDArray], variances: Floats, floor: Floats) -> Self:
        """Estimate each calendar among a history's `columns`, after dividing out the calendars before it."""
        calendars = []
        factors = np.ones(len(variances))
        for name, marks in columns.items():
            if name.startswith(EVENT_PREFIX):
                calendars.append(CalendarEffect.estimate(marks, variances / factors, floor))
                factors = factors * calendars[-1].factors
        return cls(calendars, factors)

    def factors_ahead(self, origins: Ints, steps: int) -> Floats:
        """Return the product of the calendars' expected factors, in the shape (origins, steps)."""
        by_calendar = [calendar.factors_ahead(origins, steps) for calendar in self.calendars]
        return np.asarray(np.prod([np.ones((len(origins), steps)), *by_calendar], axis=0))


@dataclass(frozen=True)
class EventAdjustedHistory:
    """A history with the effects of events divided out, for a model that knows nothing of calendars.

    Attributes
    ----------
    history : History
        The adjusted history. Its returns, measures and price ranges are all shrunk on event days.
    effects : EventEffects
    excess : ndarray of shape (periods,)
        The variance that events added to each single period.
    """

    history: History
    effects: EventEffects
    excess: Floats

    @classmethod
    def of(cls, history: History) -> Self:
        columns = dict(history.columns)
        period_variance = history.column("single")
        effects = EventEffects.estimate(columns, period_variance, history.floor)
        excess = period_variance - period_variance / effects.factors
        for name in columns.keys() & VARIANCE_POWERS.keys():
            columns[name] = columns[name] / effects.factors ** VARIANCE_POWERS[name]
        if "close" in columns:
            # The log distance of these prices from the close scales like a return.
            for name in columns.keys() & {"open", "high", "low"}:
                columns[name] = columns["close"] * (columns[name] / columns["close"]) ** effects.factors**-0.5
        window = history.estimator.window
        columns["variance"] = np.maximum(history.variance - _trailing_sums(excess, window) / window, 0)
        return cls(history.with_columns(columns), effects, excess)

    def restore_events(self, paths: Floats) -> Floats:
        """Put the effects of events back into forecasts, of shape (origins, steps), from the history's last rows.

        A rolling estimator, which spans several periods, also gets back the excess of the past events that will still
        be in its window.
        """
        origins = np.arange(len(self.excess))[-len(paths) :]
        window = self.history.estimator.window
        added = window_sums(paths * (self.effects.factors_ahead(origins, paths.shape[1]) - 1), window)
        for step in range(min(window - 1, paths.shape[1])):
            added[:, step] += _trailing_sums(self.excess, window - 1 - step)[origins]
        return paths + added / window


def _trailing_sums(values: Floats, length: int) -> Floats:
    """Return the sum of the last `length` values at each row, or of all so far where they are fewer."""
    return np.convolve(values, np.ones(length))[: len(values)]
