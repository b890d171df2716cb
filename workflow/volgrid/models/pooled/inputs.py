"""What the pooled network sees of an asset's own past. Row t uses rows up to t."""

from functools import cached_property

import numpy as np

from volgrid.core.arrays import Floats, Ints, running_mean
from volgrid.data.estimators import overnight
from volgrid.models.base import History
from volgrid.models.blend_features import LEVEL_HALF_LIVES, OFFSET, jump_limits, lagged, smoothed, tamed
from volgrid.models.information import predictor_names
from volgrid.models.pooled.days import ECHOES, Days
from volgrid.models.reactions import EventEffects

TARGET_HALF_LIVES = (0.1, 1, 2.5, 5, 10, 25, 64, 250, 1000)
MEASURE_HALF_LIVES = (1, 5, 25, 125)
TREND_HALF_LIVES = (0.1, 2, 8, 32, 128)
CHARACTER_HALF_LIFE = (500,)
MEASURES = ("close", "parkinson", "garman_klass", "overnight", "realized", "bipower")
PREDICTOR_SLOTS = 3
RETURN_LIMIT = 5.0
EVERY_ROW = slice(None)


class AssetInputs:
    """One asset by itself, without its events. `state` is what it adds to the state of the market."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.events = EventEffects.learn(history.columns, history.column("single"), history.floor)
        self.single = history.column("single") / self.events.factors
        self.limits = jump_limits(self.single, history.column("typical"))
        self.target = tamed(self.single, self.limits)
        self.level = np.maximum(smoothed(self.target, LEVEL_HALF_LIVES).mean(axis=1), history.floor)
        self.surprise = np.minimum(self.single / lagged(self.level), 30.0)
        has_returns = "return" in history.columns
        self.returns = history.returns / np.sqrt(self.events.factors) if has_returns else np.zeros(len(history))
        spread = np.sqrt(lagged(smoothed(tamed(self.returns**2, self.limits), (25,))[:, 0]) + history.floor)
        self.shocks = np.clip(self.returns / spread, -RETURN_LIMIT, RETURN_LIMIT)

    @cached_property
    def state(self) -> Floats:
        levels = self._relative(self.target, TARGET_HALF_LIVES[1::2], EVERY_ROW)
        return np.column_stack([levels, self._trends(TREND_HALF_LIVES[:3], EVERY_ROW)])

    @cached_property
    def days(self) -> Days:
        return Days.of(self.history.columns["time"], self.surprise, self._news, np.clip(self._busy, -1, 1))

    def own(self, rows: Ints) -> Floats:
        """All that the network sees of the asset at these origins."""
        columns = [
            *self._levels(rows),
            *self._measures(rows),
            *self._moves(rows),
            *self._volume(rows),
            _character(self.level, self.shocks, self.surprise)[rows],
            _predictors(self.history, self.level)[rows],
            np.full(len(rows), self.history.estimator.kind == "close"),
            self.days.at(rows, 0),
            self.days.at(rows, 1)[:, :ECHOES],
        ]
        return np.column_stack(columns)

    def _levels(self, rows: Ints) -> list[Floats]:
        """Means of the target, of its root, and of the logarithm of the least noisy measure, over the level."""
        history, level, logs = self.history, self.level[rows], np.log(self.level)
        sharpest = history.measures.get("realized", history.measures.get("parkinson", self.single))
        sharpest = np.where(np.isnan(sharpest), self.single, sharpest / self.events.factors)
        return [
            self._relative(self.target, TARGET_HALF_LIVES, rows),
            np.log(running_mean(self.target)[rows] / level + OFFSET),
            (running_mean(logs) - logs)[rows],
            np.log(history.column("typical")[rows] / level) + 1,
            2 * np.log(smoothed(np.sqrt(self.target), (1, 4, 16, 64), rows) / np.sqrt(level)[:, None] + 0.1) + 0.3,
            smoothed(np.log(np.maximum(sharpest, history.floor / 2)), (1, 3, 10, 40, 200), rows)
            - logs[rows, None]
            + 0.5,
        ]

    def _measures(self, rows: Ints) -> list[Floats]:
        """Each measure over the level, and how fully it is known."""
        columns = []
        for name in MEASURES:
            values = self.history.measures.get(name, np.full(len(self.history), np.nan))
            if (known := np.isfinite(values)).any():
                filled = np.where(known, tamed(np.maximum(values, 0) / self.events.factors, self.limits), self.target)
                seen = smoothed(known * 1.0, (5,), rows)
                columns += [self._relative(filled, MEASURE_HALF_LIVES, rows) * seen, seen]
            else:
                columns.append(np.zeros((len(rows), len(MEASURE_HALF_LIVES) + 1)))
        return columns

    def _moves(self, rows: Ints) -> list[Floats]:
        """Trends, falls, and where the close lies in its bar."""
        columns, parts = self.history.columns, np.zeros((3, len(self.history)))
        if "high" in columns and "low" in columns:
            parts[:2] = np.log([columns["high"] / columns["close"], columns["close"] / columns["low"]])
        if "overnight" in self.history.measures:
            parts[2] = overnight(columns)
        parts = np.clip(np.nan_to_num(parts) / np.sqrt(self.level * self.events.factors), -4, 4)
        return [
            self._trends(TREND_HALF_LIVES, rows),
            self._relative(2 * self.target * (self.returns < 0), (5, 25), rows),
            smoothed(np.minimum(self.shocks, 0), (0.1, 2), rows),
            smoothed(parts, (0.1, 3), rows),
        ]

    def _volume(self, rows: Ints) -> list[Floats]:
        surprises = np.clip(_departures(self._log_volume, 64), -2, 2)
        return [
            2 * smoothed(surprises, (0.1, 2, 8), rows),
            smoothed(np.isfinite(self._log_volume) * 1.0, (5,), rows),
            smoothed(self._news, (0.1, 3, 10, 250), rows) * [3, 6, 12, 10],
        ]

    @cached_property
    def _log_volume(self) -> Floats:
        volume = self.history.columns.get("volume", np.zeros(len(self.history)))
        return np.log(np.where(volume > 0, volume, np.nan))

    @cached_property
    def _busy(self) -> Floats:
        """Log volume over its recent mean, but for the events that a calendar explains."""
        known = np.isfinite(self._log_volume)
        is_counted = known & (known.cumsum() > 1) & (self.events.factors == 1)
        return np.where(is_counted, self._log_volume - lagged(_known_mean(self._log_volume, 10)), 0.0)

    @cached_property
    def _news(self) -> Floats:
        """How much a period looks like a results day: heavy volume, with a gap at the open."""
        gaps = np.nan_to_num(self.history.measures.get("overnight", 0.3 * self.returns**2))
        usual = lagged(smoothed(np.minimum(gaps, self.limits / 3), (25,))[:, 0] + 0.3 * self.history.floor)
        return np.asarray(np.clip(self._busy - 0.3, 0, 1) * np.log1p(np.minimum(gaps / usual, 30)) / 2)

    def _relative(self, values: Floats, half_lives: tuple[float, ...], rows: Ints | slice) -> Floats:
        return np.log(smoothed(values, half_lives, rows) / self.level[rows, None] + OFFSET)

    def _trends(self, half_lives: tuple[float, ...], rows: Ints | slice) -> Floats:
        return smoothed(self.shocks, half_lives, rows) * np.sqrt(np.maximum(half_lives, 0.3))


def _known_mean(values: Floats, half_life: float) -> Floats:
    """The running mean of the values that are known."""
    sums, weights = (smoothed(own, (half_life,))[:, 0] for own in (np.nan_to_num(values), np.isfinite(values) * 1.0))
    return sums / np.maximum(weights, 1e-12)


def _departures(values: Floats, half_life: float) -> Floats:
    """From that mean, and 0 where the value is not known."""
    return np.nan_to_num(values - _known_mean(values, half_life))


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
