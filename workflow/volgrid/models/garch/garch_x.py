"""GARCH(1,1) with predictors x in the variance: h' = omega exp(slopes . (x - mean of x)) + alpha e^2 + beta h."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.bounded import bounded
from volgrid.models.base import Coefficient, Fit, History, steady
from volgrid.models.garch.arch_model import ArchModel, Estimate
from volgrid.models.known_predictors import note_on, predictor_names, required_predictors, usable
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
        names = [name for name in predictor_names(history.frame) if np.ptp(history.column(name)) > 0]
        values = history.frame[names].to_numpy(float)
        spread = values.std(axis=0)
        low, high = values.min(axis=0) - REACH * spread, values.max(axis=0) + REACH * spread
        return cls(names, values.mean(axis=0), spread, low, high)

    def scores(self, history: History) -> Floats:
        return (np.clip(history.frame[self.names].to_numpy(float), self.low, self.high) - self.mean) / self.spread


@dataclass(frozen=True)
class State:
    """The intercept, omega exp(...), returns to its training `mean` at the rate `memory`."""

    estimate: Estimate
    scaler: Scaler
    mean: float
    memory: float


class GarchX(ArchModel):
    """GARCH(1,1) whose intercept moves with the asset's `predictors`, scaled to the estimator."""

    refit_seconds = 0.01

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *required_predictors(available)]

    def process(self, history: History) -> Any:
        from volgrid.models.garch.arch_processes import GarchXProcess

        scaler = Scaler.fit(history)
        return GarchXProcess(scaler.names, steady(scaler.scores(history), 2.0**-20))

    def raw(self, standard: dict[str, float], sd: float, history: History) -> dict[str, float]:
        scaler = Scaler.fit(history)
        slopes = {name: standard[name] / spread for name, spread in zip(scaler.names, scaler.spread, strict=True)}
        return super().raw(standard, sd, history) | slopes

    def fit(self, history: History, previous: Fit | None) -> Fit:
        window = _complete(history)
        estimate, scaler = self.search(window, previous), Scaler.fit(window)
        intercepts = bounded(_intercepts(estimate, scaler, window))
        moves = intercepts - intercepts.mean()
        memory = max(moves[1:] @ moves[:-1], 0.0) / (moves @ moves) if moves.any() else 0.0
        state = State(estimate, scaler, intercepts.mean(), memory)
        return Fit(state, self.raw(estimate.standard, estimate.sd, window), estimate.converged, note=note_on(history))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        estimate, p = state.estimate, state.estimate.standard
        intercepts = np.nan_to_num(_intercepts(estimate, state.scaler, history), nan=state.mean)
        news = intercepts + p["alpha"] * estimate.residuals(history) ** 2
        following = recurse(np.concatenate([[estimate.first_variance / estimate.sd**2], news]), p["beta"])[1:]
        inputs = state.mean + np.outer(intercepts[origins] - state.mean, state.memory ** np.arange(history.max_horizon))
        inputs[:, 0] = following[origins]
        return estimate.ratio * estimate.sd**2 * recurse(inputs, p["alpha"] + p["beta"])

    def coefficients(self, history: History, robust: bool = True) -> list[Coefficient]:
        return super().coefficients(_complete(history), robust)


def _complete(history: History) -> History:
    """The part of a window in which every predictor that it can use is known."""
    rows = usable(history)
    frame = history.frame.drop(columns=[name for name in predictor_names(history.frame) if name not in rows])
    return replace(history, frame=frame)[max(rows.values(), default=0) :]


def _intercepts(estimate: Estimate, scaler: Scaler, history: History) -> Floats:
    slopes = np.array([estimate.standard[name] for name in scaler.names])
    return estimate.standard["omega"] * np.exp(scaler.scores(history) @ slopes)
