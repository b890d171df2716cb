"""The regressors of `blend`: every variance measure in the data, smoothed, trends in the returns, and seasons."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import History
from volgrid.models.information import predictor_names
from volgrid.models.reactions import EventEffects
from volgrid.models.smoothing import smooth

HALF_LIVES = (1, 5, 25)
LEVEL_HALF_LIVES = (4, 16, 64)
TREND_HALF_LIVES = (2, 8, 32)
# Keeps the logarithm of a measure finite through a run of zeros.
OFFSET = 0.05
RETURN_LIMIT = 6.0
# Beyond this many times the level before it, a period counts only by a power of its size: a jump raises the
# variance of the days that follow, but by far less than its own.
JUMP_LIMIT, JUMP_POWER = 15.0, 0.6


SLOTS = 24
SPIKE = 10.0


@dataclass(frozen=True)
class Seasons:
    """A factor for each slot (weekday, or hour of the session), and the slot that usually follows it."""

    factors: Floats
    successor: Ints

    @classmethod
    def fit(cls, slots: Ints, values: Floats) -> Self:
        """Each slot's mean ratio to the level around it, shrunk towards 1 as far as noise explains the pattern."""
        span = np.ones(min(2 * len(np.unique(slots)) + 1, len(values)))
        level = np.convolve(values, span, "same") / np.convolve(np.ones(len(values)), span, "same")
        ratios = np.minimum(np.divide(values, level, out=np.ones(len(values)), where=level > 0), SPIKE)
        ratios /= ratios.mean()
        counts = np.bincount(slots, minlength=SLOTS)
        means = np.divide(np.bincount(slots, ratios, SLOTS), counts, out=np.ones(SLOTS), where=counts > 0)
        logs = np.log(np.maximum(means, 1 / SPIKE**2))
        noise = np.var(ratios / np.exp(logs)[slots]) / np.maximum(counts, 1) + 1e-12
        signal = max(np.average(logs**2 - 2 * noise, weights=counts), 0.0)
        moves = np.bincount(slots[:-1] * SLOTS + slots[1:], minlength=SLOTS**2).reshape(SLOTS, SLOTS)
        return cls(
            np.exp(logs * signal / (signal + noise)), np.where(moves.any(axis=1), moves.argmax(axis=1), slots[0])
        )

    def ahead(self, slots: Ints, steps: int) -> Floats:
        """The factors of the periods expected after each slot. Future times are not known, so none are used."""
        factors = np.empty((len(slots), steps))
        for step in range(steps):
            slots = self.successor[slots]
            factors[:, step] = self.factors[slots]
        return factors


def smoothed(values: Floats, half_lives: tuple[float, ...], rows: Ints | slice = slice(None)) -> Floats:
    """Shape (rows, half-lives x series)."""
    return smooth(values, 0.5 ** (1 / np.array(half_lives))).reshape(-1, values.shape[-1])[:, rows].T


def lagged(values: Floats) -> Floats:
    return np.concatenate([values[:1], values[:-1]])


def jump_limits(target: Floats, typical: Floats) -> Floats:
    level = smoothed(np.minimum(target, 3 * JUMP_LIMIT * typical), LEVEL_HALF_LIVES).mean(axis=1)
    return JUMP_LIMIT * np.maximum(np.concatenate([[0.0], level[:-1]]), typical)


def tamed(values: Floats, limits: Floats) -> Floats:
    return values * np.maximum(values / limits, 1.0) ** (JUMP_POWER - 1)


@dataclass(frozen=True)
class Features:
    """Everything is adjusted for seasons and events, and row t uses rows up to t. Only `target` holds jumps in full."""

    target: Floats
    level: Floats
    relative: Floats
    additive: Floats
    predictors: Floats
    events: EventEffects

    @classmethod
    def of(cls, history: History, seasons: Seasons) -> Self:
        season = seasons.factors[history.slots]
        events = EventEffects.learn(history.columns, history.column("single") / season, history.floor)
        season = season * events.factors
        target = history.column("single") / season
        limits = jump_limits(target, history.column("typical"))
        returns = history.returns / np.sqrt(season) if "return" in history.columns else np.zeros(len(target))
        returns = np.sign(returns) * np.sqrt(tamed(returns**2, limits))
        others = [values for name, values in history.measures.items() if name != history.estimator.kind]
        measures = tamed(np.array([target, *(np.where(np.isnan(m), target, m / season) for m in others)]), limits)
        level = np.maximum(smoothed(measures[0], LEVEL_HALF_LIVES).mean(axis=1), history.floor)
        means = smoothed(measures, HALF_LIVES)
        trends = smoothed(np.clip(returns / np.sqrt(level), -RETURN_LIMIT, RETURN_LIMIT), TREND_HALF_LIVES)
        relative = [np.log(level), np.log(means / level[:, None] + OFFSET), trends, np.minimum(trends, 0)]
        on_falls = smoothed(2 * np.array([measures.mean(axis=0), returns**2]) * (returns < 0), HALF_LIVES)
        falls = np.minimum(trends, 0) ** 2 * TREND_HALF_LIVES * level[:, None]
        additive = [means, smoothed(measures[0], LEVEL_HALF_LIVES[-1:]), on_falls, falls]
        return cls(target, level, np.column_stack(relative), np.hstack(additive), _predictors(history), events)


def _predictors(history: History) -> Floats:
    """Each predictor, and its surprise over its own recent mean."""
    names = predictor_names(history.columns)
    if not names:
        return np.empty((len(history), 0))
    values = history.frame[names]
    return np.hstack([values, values - values.ewm(halflife=HALF_LIVES[1]).mean()])
