"""The regressors of `blend`: every variance measure in the data, smoothed, and trends in the returns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.arrays import Floats
from volgrid.data.estimators import garman_klass, overnight, parkinson
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.models.base import History
from volgrid.models.reactions import EventEffects
from volgrid.models.seasons import Seasons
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


def smoothed(values: Floats, half_lives: tuple[float, ...]) -> Floats:
    """Shape (periods, half-lives x series)."""
    return np.vstack([smooth(values, 0.5 ** (1 / half_life)) for half_life in half_lives]).T


def _other_measures(history: History) -> list[Floats]:
    frame, kind = history.frame, history.estimator.kind
    measures = {name: history.column(name) for name in ("realized", "bipower", "downside") if name in frame}
    if "return" in frame:
        measures["close"] = history.returns**2
    if "open" in frame:
        measures["overnight"] = overnight(frame) ** 2
    if "high" in frame and "low" in frame:
        measures["parkinson"] = parkinson(frame)
        if "open" in frame:
            measures["garman_klass"] = garman_klass(frame)
    return [values for name, values in measures.items() if name != kind]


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
        events = EventEffects.learn(history.frame, history.column("single") / season, history.floor)
        season = season * events.factors
        target = history.column("single") / season
        limits = jump_limits(target, history.column("typical"))
        returns = history.returns / np.sqrt(season) if "return" in history.frame else np.zeros(len(target))
        returns = np.sign(returns) * np.sqrt(tamed(returns**2, limits))
        measures = np.array([target, *(np.where(np.isnan(m), target, m / season) for m in _other_measures(history))])
        measures = tamed(measures, limits)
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
    names = [name for name in history.frame if name.startswith(PREDICTOR_PREFIX)]
    if not names:
        return np.empty((len(history), 0))
    values = history.frame[names]
    return np.hstack([values, values - values.ewm(halflife=HALF_LIVES[1]).mean()])
