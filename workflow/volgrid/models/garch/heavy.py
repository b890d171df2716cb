"""The HEAVY model: two GARCH-like equations that are driven by a realized measure in place of the squared return.

One equation is for the variance of returns, and the other for the measure itself. Each is fitted on its own by Gaussian
quasi-likelihood, on data that are divided by their training mean. The estimator `close` is forecast by the first
equation, and any other estimator by the second.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.data.estimators import MEASURE_PREFIX, OHLC
from volgrid.models.base import Fit, History, round_to_step
from volgrid.models.classical import Classical
from volgrid.models.garch.returns_model import RETURN_ROUNDING
from volgrid.models.likelihood_search import LikelihoodPoint, LinearConstraints, Optimum, maximise
from volgrid.models.path_building import ar1_paths, to_estimator_paths
from volgrid.models.setting_types import RefitGrowth
from volgrid.models.smoothing import ar1_filter
from volgrid.models.standard_errors import Coefficient, likelihood_coefficients
from volgrid.works import Work

HEAVY = Work(
    "Shephard, N. and Sheppard, K.",
    2010,
    "Realising the future: Forecasting with high-frequency-based volatility (HEAVY) models",
    "Journal of Applied Econometrics",
    25,
    "197-231",
)

# Each equation's key is the suffix of its parameters' names in the tables, as in "omega" and "omega_rm".
RETURNS_EQUATION = ""
MEASURE_EQUATION = "_rm"
# An equation's vector theta has these parameters, in this order.
BOUNDS = {"omega": (1e-6, 10.0), "alpha": (0.0, 5.0), "beta": (0.0, 0.9999)}
# Only the measure's equation feeds back on itself, so only it must be kept from exploding.
CONSTRAINTS = {
    RETURNS_EQUATION: LinearConstraints.of(BOUNDS),
    MEASURE_EQUATION: LinearConstraints.of(BOUNDS, [({"alpha": 1, "beta": 1}, 1)]),
}
# The first start reacts quickly, which suits a precise measure. The second suits a noisy one, like the squared return.
STARTING_VALUES = np.array([[0.05, 0.35, 0.6], [0.02, 0.06, 0.92]])


def _conditional_means(theta: Floats, measure: Floats) -> Floats:
    """Run m' = omega + alpha measure + beta m from m = 1. The result also covers the period after the last."""
    omega, alpha, beta = theta
    return ar1_filter(np.append(1.0, omega + alpha * measure), beta)


@dataclass(frozen=True)
class HeavyEquation:
    """One equation's training data: the measure that drives it and the outcomes that it explains, each of mean 1."""

    measure: Floats
    outcomes: Floats

    def log_likelihoods(self, theta: Floats) -> Floats:
        """Return each period's quasi-log-likelihood, -(log m + outcome / m) / 2."""
        means = _conditional_means(theta, self.measure)[:-1]
        return -(np.log(means) + self.outcomes / means) / 2

    def objective(self, theta: Floats) -> LikelihoodPoint:
        means = _conditional_means(theta, self.measure)[:-1]
        ratios = self.outcomes / means
        # The derivatives of log m start with the second period, since the first m is fixed.
        direct_effects = np.array([np.ones(len(means)), self.measure, means])[:, :-1]
        log_derivatives = ar1_filter(direct_effects, theta[-1]) / means[1:]
        return LikelihoodPoint(
            value=-np.sum(np.log(means) + ratios) / 2,
            gradient=log_derivatives @ (ratios[1:] - 1) / 2,
            information=lambda: log_derivatives @ log_derivatives.T / 2,
        )


@dataclass(frozen=True)
class HeavyState:
    """For each equation, `scales` has the training mean by which its outcomes were divided, and `optima` its fit."""

    scales: dict[str, float]
    optima: dict[str, Optimum]

    def published(self, equation: str, theta: Floats) -> dict[str, float]:
        """Return an equation's parameters by name, in the units of the raw data."""
        scale = self.scales[equation]
        values = theta * [scale, scale / self.scales[MEASURE_EQUATION], 1]
        return {name + equation: value for name, value in zip(BOUNDS, values, strict=True)}


class Heavy(Classical):
    """Equations for the returns' variance and for a realized measure, driven by it.

        h' = omega + alpha x + beta h
        m' = omega_rm + alpha_rm x + beta_rm m

    x is a period's realized measure. h' and m' are the expectations of the next squared return and of the next x.
    """

    cited_works = (HEAVY,)
    cold_start_every = 48
    ignored_columns = ()

    refit_growth: RefitGrowth = 0.005

    def columns(self, available: Sequence[str]) -> list[str]:
        measure_columns = [name for name in available if name in ("realized", *OHLC) or name.startswith(MEASURE_PREFIX)]
        return [*super().columns(available), *measure_columns]

    def _measure(self, history: History) -> Floats:
        """Return x: the estimator's one-period value or, for squared returns, a less noisy measure if there is one."""
        period_variance = history.column("single")
        if history.estimator.kind != "close":
            return period_variance
        less_noisy = history.measures.get("realized", history.measures.get("parkinson", period_variance))
        return np.where(np.isnan(less_noisy), period_variance, less_noisy)

    def _equations(self, history: History) -> tuple[dict[str, float], dict[str, HeavyEquation]]:
        """Return each equation's scale and its data. Without returns, there is only the measure's equation."""
        outcomes = {MEASURE_EQUATION: self._measure(history)}
        if "return" in history.columns:
            outcomes[RETURNS_EQUATION] = history.returns**2
        scales = {name: float(values.mean()) or 1.0 for name, values in outcomes.items()}
        scaled = {name: round_to_step(values / scales[name], RETURN_ROUNDING) for name, values in outcomes.items()}
        return scales, {name: HeavyEquation(scaled[MEASURE_EQUATION], values) for name, values in scaled.items()}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        scales, equations = self._equations(history)
        state = HeavyState(scales, optima={})
        parameters: dict[str, float] = {}
        for name, equation in equations.items():
            warm_start = previous.state.optima[name] if previous else None
            state.optima[name] = maximise(equation.objective, CONSTRAINTS[name], warm_start, lambda: STARTING_VALUES)
            parameters |= state.published(name, state.optima[name].theta)
        return Fit(state, parameters, all(optimum.converged for optimum in state.optima.values()))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: HeavyState = fit.state
        measure = self._measure(history) / state.scales[MEASURE_EQUATION]
        omega, alpha, beta = theta = state.optima[MEASURE_EQUATION].theta
        paths = ar1_paths(_conditional_means(theta, measure)[origins + 1], omega, alpha + beta, history.max_horizon)
        if history.estimator.kind != "close":
            return to_estimator_paths(paths * state.scales[MEASURE_EQUATION], history, origins)
        # Beyond the first step, the returns' equation is driven by those forecasts of the measure.
        omega, alpha, beta = theta = state.optima[RETURNS_EQUATION].theta
        increments = np.column_stack([_conditional_means(theta, measure)[origins + 1], omega + alpha * paths[:, :-1]])
        return to_estimator_paths(ar1_filter(increments, beta) * state.scales[RETURNS_EQUATION], history, origins)

    def coefficients(self, history: History) -> list[Coefficient]:
        state: HeavyState = self.fit(history, None).state
        _, equations = self._equations(history)
        coefficients = []
        for name, optimum in state.optima.items():
            coefficients += likelihood_coefficients(
                equations[name].log_likelihoods,
                optimum.theta,
                CONSTRAINTS[name].bounds,
                partial(state.published, name),
                optimum.converged,
            )
        return coefficients
