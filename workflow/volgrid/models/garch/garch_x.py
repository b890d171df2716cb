"""GARCH(1,1) with predictors x in the variance: h' = omega exp(slopes . (x - mean of x)) + alpha e^2 + beta h."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.winsorising import winsorise
from volgrid.models.base import Coefficient, Fit, History, steady
from volgrid.models.garch.returns_model import Estimate
from volgrid.models.garch.textbook import Garch
from volgrid.models.information import ExogenousModel, note_on, predictor_names, usable
from volgrid.models.smoothing import recurse

# After its window a predictor counts up to this many standard deviations beyond the range that it had.
REACH = 2.0


@dataclass(frozen=True)
class Scaler:
    """The predictors that vary within a window, and their standard scores."""

    names: list[str]
    mean: Floats
    spread: Floats
    low: Floats
    high: Floats

    @classmethod
    def fit(cls, history: History) -> Self:
        names = [name for name in predictor_names(history.columns) if np.ptp(history.column(name)) > 0]
        values = np.reshape([history.column(name) for name in names], (len(names), len(history))).T
        spread = values.std(axis=0)
        low, high = values.min(axis=0) - REACH * spread, values.max(axis=0) + REACH * spread
        return cls(names, values.mean(axis=0), spread, low, high)

    def scores(self, history: History) -> dict[str, Floats]:
        """NaN before a predictor begins."""
        return {
            name: steady(
                (np.clip(history.column(name), self.low[i], self.high[i]) - self.mean[i]) / self.spread[i], 2.0**-20
            )
            for i, name in enumerate(self.names)
        }


@dataclass(frozen=True)
class State:
    """The intercept, omega exp(...), returns to its training `mean` at the rate `memory`."""

    estimate: Estimate
    scaler: Scaler
    mean: float
    memory: float


class GarchX(Garch, ExogenousModel):
    """GARCH(1,1) whose intercept moves with the asset's `predictors`, scaled to the estimator."""

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *self.required(available)]

    def fit(self, history: History, previous: Fit | None) -> Fit:
        scaler = Scaler.fit(window := _complete(history))
        estimate = self.search(window, previous, scores := scaler.scores(window))
        intercepts = winsorise(_intercepts(estimate, scores, len(window)))
        moves = intercepts - intercepts.mean()
        memory = max(moves[1:] @ moves[:-1], 0.0) / (moves @ moves) if moves.any() else 0.0
        raw = self.raw(estimate.standard, estimate.sd)
        raw |= {name: raw[name] / spread for name, spread in zip(scaler.names, scaler.spread, strict=True)}
        return Fit(State(estimate, scaler, intercepts.mean(), memory), raw, estimate.converged, note=note_on(history))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        estimate, p = state.estimate, state.estimate.standard
        intercepts = np.nan_to_num(_intercepts(estimate, state.scaler.scores(history), len(history)), nan=state.mean)
        news = intercepts + p["alpha"] * (history.returns / estimate.sd - p["mu"]) ** 2
        first = p["omega"] + (p["alpha"] + p["beta"]) * estimate.presample
        following = recurse(np.concatenate([[first], news]), p["beta"])[1:]
        inputs = state.mean + np.outer(intercepts[origins] - state.mean, state.memory ** np.arange(history.max_horizon))
        inputs[:, 0] = following[origins]
        return estimate.ratio * estimate.sd**2 * recurse(inputs, p["alpha"] + p["beta"])

    def coefficients(self, history: History, robust: bool = True, predictors: object = None) -> list[Coefficient]:
        scaler = Scaler.fit(window := _complete(history))
        units = dict(zip(scaler.names, scaler.spread, strict=True))
        return [
            own.per(units.get(own.parameter, 1)) for own in super().coefficients(window, robust, scaler.scores(window))
        ]


def _complete(history: History) -> History:
    """The part of a window in which every predictor that it can use is known."""
    rows = usable(history)
    unusable = set(predictor_names(history.columns)) - rows.keys()
    kept = {name: values for name, values in history.columns.items() if name not in unusable}
    return history.of(kept)[max(rows.values(), default=0) :]


def _intercepts(estimate: Estimate, scores: Mapping[str, Floats], periods: int) -> Floats:
    p = estimate.standard
    return p["omega"] * np.exp(sum((p[name] * own for name, own in scores.items()), np.zeros(periods)))
