"""What scheduled events do to variance, learnt as they pass. Row t uses rows up to t."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.data.events import EVENT_PREFIX, RECENT_EVENTS, marked
from volgrid.models.base import History
from volgrid.models.smoothing import smooth

# The variance on an event's day and the next, over the usual, before any has been seen; and that guess's weight.
FIRST_GUESS, GUESS_WEIGHT = (2.0, 1.5), 1.5
LARGEST_REACTION = 100.0
LEVEL_DECAY = 0.97
# The odds that a calendar has no entry for its next event.
RUNS_OUT = 0.05
# An unlisted event shows as this many times the level, on a day from which at least this factor was expected.
LEAP, DUE_FACTOR = 6.0, 1.05
# The power of the variance that each column is in.
POWERS = dict.fromkeys(["single", "realized", "bipower", "downside", "upside"], 1.0)
POWERS |= {"return": 0.5, "quarticity": 2.0}


@dataclass(frozen=True)
class Reactions:
    """One calendar. `sizes[t]` holds the factors of an event's day and of the next, from the events before row t.

    An event's time of day is not known, so its move may come on either. `ratios` are each period's
    variance over the level.
    """

    marks: Ints
    sizes: Floats
    ratios: Floats

    @classmethod
    def learn(cls, marks: Ints, values: Floats, floor: Floats) -> Self:
        on, after = _days(marks)
        quiet = ~(on | after)
        level = smooth(values * quiet, LEVEL_DECAY) / np.maximum(smooth(quiet.astype(float), LEVEL_DECAY), 1e-9)
        ratios = np.minimum(values / np.maximum(level, floor), LARGEST_REACTION)
        sizes = [
            (np.cumsum(ratios * days) - ratios * days + GUESS_WEIGHT * guess) / (np.cumsum(days) - days + GUESS_WEIGHT)
            for days, guess in zip((on, after), FIRST_GUESS, strict=True)
        ]
        return cls(marks, np.maximum(np.column_stack(sizes), 1.0), ratios)

    @property
    def factors(self) -> Floats:
        """Where the calendar has run out, a leap on a day that was due is taken for the event."""
        on, after = _days(self.marks)
        leaps, unmarked = np.flatnonzero((self.ratios[1:] > LEAP) & (self.marks[:-1] == 0)), np.ones(len(self.marks))
        due = leaps[self.ahead(leaps, 1)[:, 0] > DUE_FACTOR] + 1
        unmarked[due] = np.minimum(self.ratios[due], self.sizes[due].max(axis=1))
        return np.where(on, self.sizes[:, 0], np.where(after, self.sizes[:, 1], unmarked))

    def ahead(self, origins: Ints, steps: int) -> Floats:
        """The expected factor of each step, from the events that are known and those that are due."""
        chance = np.maximum(marked(self.marks[origins], steps), self._due(origins, steps))
        on, after = (self.sizes[origins] - 1).T[:, :, None]
        return 1 + on * chance[:, 1:] + after * chance[:, :-1] * (1 - chance[:, 1:])

    def _due(self, origins: Ints, steps: int) -> Floats:
        """The chance of an event that is not announced yet, if the calendar keeps its recent rhythm.

        An event that should have been announced by now is not coming, unless the calendar has run out. That grows
        likelier the longer it is silent, and is judged from the silence alone, which each origin knows.
        """
        events, chance = np.flatnonzero(self.marks & 1), np.zeros((len(origins), steps + 1))
        last = np.searchsorted(events, origins, side="right") - 1
        rows = np.flatnonzero(last >= 2)
        if not len(rows):
            return chance
        # The notice of an event is the run of periods before it in which one was marked ahead.
        silent = np.maximum.accumulate(np.where(self.marks > 1, -1, np.arange(len(self.marks))))
        history = pd.DataFrame({"gap": np.diff(events, prepend=np.nan), "notice": events - 1 - silent[events - 1]})
        gap, notice = history.rolling(RECENT_EVENTS, min_periods=1).median().to_numpy()[last[rows]].T[:, :, None]
        furthest = np.frexp(self.marks[origins[rows]].astype(float))[1][:, None] - 1
        anchor = np.where(furthest > 0, furthest, (events[last[rows]] - origins[rows])[:, None])
        ahead, passed = np.arange(steps + 1), np.floor(np.maximum(-anchor, 0) / gap)
        jitter = 0.06 * gap + 0.4
        for turn in range(int(steps / gap.min()) + 3):
            count = passed + turn
            spread = jitter * np.sqrt(np.maximum(count, 1))
            density = np.exp(-(((ahead - anchor - count * gap) / spread) ** 2) / 2) / (spread * np.sqrt(2 * np.pi))
            chance[rows] += density * (count > 0) * (turn <= steps / gap + 1 + (passed > 0))
        unannounced = np.where(furthest > 0, furthest + gap / 2, notice)
        scatter = np.fmax(history["gap"].rolling(RECENT_EVENTS, 1).std().to_numpy()[last[rows], None], jitter)
        silence = ndtr((anchor + gap - notice) / scatter)
        has_run_out = np.where(silence < 0.5, (1 - 2 * silence) * RUNS_OUT / (RUNS_OUT + silence), 0.0)
        chance[rows] *= np.where(ahead > unannounced, 1.0, has_run_out * (furthest <= 0))
        return np.minimum(chance, 1.0)


def _days(marks: Ints) -> tuple[Flags, Flags]:
    on = marks & 1 == 1
    return on, np.concatenate([[False], on[:-1]]) & ~on


@dataclass(frozen=True)
class EventEffects:
    """All of a series' calendars together."""

    reactions: list[Reactions]
    factors: Floats

    @classmethod
    def learn(cls, columns: Mapping[str, NDArray], values: Floats, floor: Floats) -> Self:
        reactions, factors = [], np.ones(len(values))
        for name in (name for name in columns if name.startswith(EVENT_PREFIX)):
            reactions.append(Reactions.learn(columns[name], values / factors, floor))
            factors = factors * reactions[-1].factors
        return cls(reactions, factors)

    def ahead(self, origins: Ints, steps: int) -> Floats:
        return np.asarray(
            np.prod([np.ones((len(origins), steps)), *(r.ahead(origins, steps) for r in self.reactions)], 0)
        )


@dataclass(frozen=True)
class Uneventful:
    """A `history` with the events' effects divided out, for a model that knows nothing of calendars.

    `excess` is what they added to each period's share of the estimator.
    """

    history: History
    effects: EventEffects
    excess: Floats

    @classmethod
    def of(cls, history: History) -> Self:
        single, columns = history.column("single"), dict(history.columns)
        effects = EventEffects.learn(columns, single, history.floor)
        excess, window = single - single / effects.factors, history.estimator.window
        for name in columns.keys() & POWERS.keys():
            columns[name] = columns[name] / effects.factors ** POWERS[name]
        for name in columns.keys() & {"open", "high", "low"} if "close" in columns else ():
            columns[name] = columns["close"] * (columns[name] / columns["close"]) ** effects.factors**-0.5
        columns["variance"] = np.maximum(history.variance - _last_sums(excess, window) / window, 0)
        return cls(history.of(columns), effects, excess)

    def restored(self, paths: Floats) -> Floats:
        """The paths from the last origins, with the events that are due and those still in a rolling window."""
        origins, window = np.arange(len(self.excess))[-len(paths) :], self.history.estimator.window
        added = np.cumsum(paths * (self.effects.ahead(origins, paths.shape[1]) - 1), axis=1)
        added[:, window:] -= added[:, :-window].copy()
        for step in range(min(window - 1, paths.shape[1])):
            added[:, step] += _last_sums(self.excess, window - 1 - step)[origins]
        return paths + added / window


def _last_sums(values: Floats, length: int) -> Floats:
    return np.convolve(values, np.ones(length))[: len(values)]
