"""HEAVY: two equations, each fitted by quasi-likelihood, in which the last realized measure x is the only news.

returns:  h' = omega + alpha x + beta h,                 the mean of the next squared return
measure:  m' = omega_rm + alpha_rm x + beta_rm m,        the mean of the next x
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.data.estimators import MEASURE_PREFIX, OHLC
from volgrid.models.base import Classical, Coefficient, Fit, History, RefitGrowth, steady
from volgrid.models.blend import roll
from volgrid.models.garch.returns_model import ROUNDING
from volgrid.models.search import Limits, Peak, Point, maximise
from volgrid.models.smoothing import recurse, revert
from volgrid.models.standard_errors import Likelihood, small_steps
from volgrid.works import Work

HEAVY = Work(
    "Shephard, N. and Sheppard, K.",
    2010,
    "Realising the future: Forecasting with high-frequency-based volatility (HEAVY) models",
    "Journal of Applied Econometrics",
    25,
    "197-231",
)

# Each equation, by the suffix of its parameters' names.
RETURNS, MEASURE = "", "_rm"
NAMES = ("omega", "alpha", "beta")
BOUNDS = dict(zip(NAMES, [(1e-6, 10.0), (0.0, 5.0), (0.0, 0.9999)], strict=True))
LIMITS = {RETURNS: Limits.of(BOUNDS), MEASURE: Limits.of(BOUNDS, [({"alpha": 1, "beta": 1}, 1)])}
GUESSES = np.array([[0.05, 0.35, 0.6], [0.02, 0.06, 0.92]])


def _means(theta: Floats, measure: Floats) -> Floats:
    """Of every period and the one after the last, from a start of 1."""
    return recurse(np.append(1.0, theta[0] + theta[1] * measure), theta[2])


@dataclass(frozen=True)
class Equation:
    """The measure and the outcomes, each in units of its own mean."""

    measure: Floats
    outcomes: Floats

    def log_likelihoods(self, theta: Floats) -> Floats:
        means = _means(theta, self.measure)[:-1]
        return -(np.log(means) + self.outcomes / means) / 2

    def objective(self, theta: Floats) -> Point:
        means = _means(theta, self.measure)[:-1]
        ratios = self.outcomes / means
        slopes = recurse(np.array([np.ones(len(means)), self.measure, means])[:, :-1], theta[2]) / means[1:]
        return Point(-np.sum(np.log(means) + ratios) / 2, slopes @ (ratios[1:] - 1) / 2, lambda: slopes @ slopes.T / 2)


@dataclass(frozen=True)
class State:
    """By equation: the mean of its outcomes, and its peak."""

    units: dict[str, float]
    peaks: dict[str, Peak]

    def raw(self, equation: str, theta: Floats) -> dict[str, float]:
        unit = self.units[equation]
        values = theta * [unit, unit / self.units[MEASURE], 1]
        return {name + equation: value for name, value in zip(NAMES, values, strict=True)}


class Heavy(Classical):
    """Equations for the returns' variance and for a realized measure, driven by it."""

    cited_works = (HEAVY,)
    fresh_every = 48
    uses_returns = True

    refit_growth: RefitGrowth = 0.005

    def columns(self, available: Sequence[str]) -> list[str]:
        return [
            *super().columns(available),
            *(n for n in available if n in ("realized", *OHLC) or n.startswith(MEASURE_PREFIX)),
        ]

    def _measure(self, history: History) -> Floats:
        """The estimator's own value. Squared returns are forecast from a better measure, if the data have one."""
        single, measures = history.column("single"), history.measures
        better = measures.get("realized", measures.get("parkinson", single))
        return np.where(np.isnan(better), single, better) if history.estimator.kind == "close" else single

    def _equations(self, history: History) -> tuple[dict[str, float], dict[str, Equation]]:
        outcomes = {MEASURE: self._measure(history)} | (
            {RETURNS: history.returns**2} if "return" in history.columns else {}
        )
        units = {name: float(values.mean()) or 1.0 for name, values in outcomes.items()}
        scaled = {name: steady(values / units[name], ROUNDING) for name, values in outcomes.items()}
        return units, {name: Equation(scaled[MEASURE], values) for name, values in scaled.items()}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        units, equations = self._equations(history)
        state = State(units, {})
        for name, equation in equations.items():
            warm = previous.state.peaks[name] if previous else None
            state.peaks[name] = maximise(equation.objective, LIMITS[name], warm, lambda: GUESSES)
        parameters = {
            key: value for name, peak in state.peaks.items() for key, value in state.raw(name, peak.theta).items()
        }
        return Fit(state, parameters, all(peak.converged for peak in state.peaks.values()))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        measure, theta = self._measure(history) / state.units[MEASURE], state.peaks[MEASURE].theta
        paths = revert(_means(theta, measure)[origins + 1], theta[0], theta[1] + theta[2], history.max_horizon)
        target = RETURNS if history.estimator.kind == "close" else MEASURE
        if target == RETURNS:
            theta = state.peaks[RETURNS].theta
            news = np.column_stack([_means(theta, measure)[origins + 1], theta[0] + theta[1] * paths[:, :-1]])
            paths = recurse(news, theta[2])
        paths = paths * state.units[target]
        return roll(paths, history, origins) if history.estimator.overlaps else paths

    def coefficients(self, history: History) -> list[Coefficient]:
        state, found = self.fit(history, None).state, []
        for name, equation in self._equations(history)[1].items():
            peak = state.peaks[name]
            likelihood = Likelihood(equation.log_likelihoods, peak.theta, LIMITS[name].bounds, small_steps(peak.theta))
            found += likelihood.coefficients(partial(state.raw, name), peak.converged)
        return found
