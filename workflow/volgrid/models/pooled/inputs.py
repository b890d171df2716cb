"""What the pooled network sees of an asset's own past."""

from functools import cached_property

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.data.events import weekmask
from volgrid.models.base import History
from volgrid.models.blend_features import LEVEL_HALF_LIVES, OFFSET, jump_limits, lagged, smoothed, tamed
from volgrid.models.information import predictor_names
from volgrid.models.reactions import EventEffects
from volgrid.times import ONE_DAY

TARGET_HALF_LIVES = (0.1, 1, 2.5, 5, 10, 25, 64, 250, 1000)
MEASURE_HALF_LIVES = (1, 5, 25, 125)
TREND_HALF_LIVES = (0.1, 2, 8, 32, 128)
CHARACTER_HALF_LIFE = (500,)
MEASURES = ("close", "parkinson", "garman_klass", "overnight", "realized", "bipower")
PREDICTOR_SLOTS = 3
RETURN_LIMIT = 5.0
# Results days recur every 13 weeks, so the shocks of that many weeks before a day say whether it may be one.
QUARTER_WEEKS = 13


class AssetInputs:
    """One asset by itself. `state` is what it adds to the state of the market."""

    def __init__(self, history: History) -> None:
        self.history, single = history, history.column("single")
        self.events = EventEffects.learn(history.columns, single, history.floor)
        self.limits = jump_limits(single / self.events.factors, history.column("typical"))
        self.target = tamed(single / self.events.factors, self.limits)
        self.level = np.maximum(smoothed(self.target, LEVEL_HALF_LIVES).mean(axis=1), history.floor)
        self.surprise = np.minimum(single / lagged(self.level), 30.0)
        has_returns = "return" in history.columns
        self.returns = history.returns / np.sqrt(self.events.factors) if has_returns else np.zeros(len(single))
        spread = np.sqrt(lagged(smoothed(tamed(self.returns**2, self.limits), (25,))[:, 0]) + history.floor)
        self.shocks = np.clip(self.returns / spread, -RETURN_LIMIT, RETURN_LIMIT)

    @cached_property
    def state(self) -> Floats:
        levels = self._relative(self.target, TARGET_HALF_LIVES[1::2], slice(None))
        return np.column_stack([levels, self._trends(TREND_HALF_LIVES[:3])])

    def own(self, rows: Ints) -> Floats:
        history, columns = self.history, [self._relative(self.target, TARGET_HALF_LIVES, rows)]
        for name in MEASURES:
            values = np.maximum(history.measures.get(name, np.full(len(history), np.nan)), 0)
            if (known := np.isfinite(values)).any():
                filled = np.where(known, tamed(values / self.events.factors, self.limits), self.target)
                seen = smoothed(known * 1.0, (5,))[rows]
                columns += [self._relative(filled, MEASURE_HALF_LIVES, rows) * seen, seen]
            else:
                columns.append(np.zeros((len(rows), len(MEASURE_HALF_LIVES) + 1)))
        columns += [
            self._trends(TREND_HALF_LIVES)[rows],
            self._relative(2 * self.target * (self.returns < 0), (5, 25), rows),
        ]
        character = _character(self.level, self.shocks, self.surprise)
        columns += [_volume(history)[rows], character[rows], _predictors(history, self.level)[rows]]
        return np.column_stack([*columns, history.slots[rows, None] == np.arange(5)]).astype(np.float32)

    def by_step(self, origins: Ints) -> Floats:
        """Shape (origins, steps, inputs): what is known of each day ahead."""
        (days, week), steps = _calendar(self.history), self.history.max_horizon
        by_day, ahead = _by_day(self.surprise / self.events.factors, days, week, steps), np.arange(1, steps + 1)
        known = by_day[days[origins, None] + ahead] * (ahead <= week * (QUARTER_WEEKS - 1))[:, None]
        return np.concatenate([known, np.log(self.events.ahead(origins, steps))[:, :, None]], axis=2)

    def _relative(self, values: Floats, half_lives: tuple[float, ...], rows: Ints | slice) -> Floats:
        return np.log(smoothed(values, half_lives)[rows] / self.level[rows, None] + OFFSET)

    def _trends(self, half_lives: tuple[float, ...]) -> Floats:
        return smoothed(self.shocks, half_lives) * np.sqrt(np.maximum(half_lives, 0.3))


def _known_mean(values: Floats, half_life: float) -> Floats:
    """The running mean of the values that are known."""
    sums, weights = (smoothed(own, (half_life,))[:, 0] for own in (np.nan_to_num(values), np.isfinite(values) * 1.0))
    return sums / np.maximum(weights, 1e-12)


def _departures(values: Floats, half_life: float) -> Floats:
    """From that mean, and 0 where the value is not known."""
    return np.nan_to_num(values - _known_mean(values, half_life))


def _volume(history: History) -> Floats:
    volume = history.column("volume") if "volume" in history.columns else np.zeros(len(history))
    logs = np.log(np.where(volume > 0, volume, np.nan))
    surprises = 2 * smoothed(np.clip(_departures(logs, 64), -2, 2), (0.1, 2, 8))
    return np.column_stack([surprises, smoothed(np.isfinite(logs) * 1.0, (5,))])


def _character(level: Floats, shocks: Floats, surprise: Floats) -> Floats:
    """What kind of asset it is: how jumpy, how variable and how asymmetric its variance is, and its age."""
    swings = _departures(np.log(level), 250)
    traits = [
        np.log(surprise + OFFSET),
        surprise * (surprise > 8),
        swings**2,
        lagged(smoothed(shocks, (5,))[:, 0]) * np.log(surprise + 0.3),
    ]
    means = smoothed(np.array(traits), CHARACTER_HALF_LIFE) * [1, 3, 2, 10]
    return np.column_stack([means, swings, 10 / np.sqrt(np.arange(len(level)) + 60)])


def _predictors(history: History, level: Floats) -> Floats:
    """The last few, since a study's shared ones come last. A log implied volatility is set against the level."""
    names = predictor_names(history.columns)[::-1][:PREDICTOR_SLOTS]
    columns = np.zeros((len(level), PREDICTOR_SLOTS, 3))
    for slot, name in enumerate(names):
        values = history.column(name)
        slow = _departures(values, 500)
        spread = np.sqrt(_known_mean(np.where(np.isfinite(values), slow**2, np.nan), *CHARACTER_HALF_LIFE)) + 1e-12
        gap = _departures(2 * values - np.log(level), 250)
        columns[:, slot] = np.column_stack([slow / spread / 2, 2 * _departures(values, 5) / spread, gap])
    return columns.reshape(len(level), -1)


def _calendar(history: History) -> tuple[Ints, int]:
    """Each period's place among its market's weekdays, holidays included, and the days in its week.

    Periods that are not days have no such calendar, and a week of 0.
    """
    days = history.columns["time"].astype("datetime64[D]")
    if len(days) < 2 or np.median(np.diff(days[:60])) != ONE_DAY:
        return np.arange(len(days)), 0
    mask = weekmask(days)
    return np.busday_count(days[0], days, weekmask=mask), mask.count("1")


def _by_day(surprise: Floats, days: Ints, week: int, steps: int) -> Floats:
    """For each day, from days at least 12 weeks before it: its weekday's pattern, and earlier quarters' shocks."""
    size = days[-1] + steps + 1
    if not week:
        return np.zeros((size, 5))
    quarter, excess = week * QUARTER_WEEKS, np.zeros(size + week)
    excess[days] = np.minimum(surprise, 8.0) - 1
    weeks = excess[: len(excess) // week * week].reshape(-1, week)
    weeks = weeks - weeks.mean(axis=1, keepdims=True)
    pattern = (weeks.cumsum(axis=0) / (np.arange(len(weeks))[:, None] + 50)).ravel()
    spikes = np.zeros(size)
    spikes[days] = np.log(np.maximum(surprise, 3.0) / 3)

    def before(values: Floats, lag: int) -> Floats:
        return np.concatenate([np.zeros(lag), values])[:size]

    quarters = sum(before(spikes, k * quarter) for k in (1, 2, 3))
    years = before(spikes, 4 * quarter) + before(spikes, 8 * quarter) / 2
    nearby = [
        sum(before(spikes, k * quarter + shift) for k in (1, 2, 3, 4) for shift in shifts) / len(shifts)
        for shifts in ((-1, 1), (-week, week))
    ]
    return np.column_stack([3 * before(pattern, quarter), quarters, years, *nearby])
