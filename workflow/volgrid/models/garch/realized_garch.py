"""Realized GARCH(1,1): returns and a realized measure x in one Gaussian likelihood, with a zero mean.

log-linear: log h' = omega + beta log h + gamma log x,   log x = xi + phi log h + tau1 z + tau2 (z^2 - 1) + u
linear:     h' = omega + alpha r^2 + beta h + gamma x,   x = xi + phi h + u

Given h, the measurement equation is a regression, so the optimiser searches the variance equation alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.core.winsorising import winsorised_mean
from volgrid.data.series import typical_level
from volgrid.models.base import Classical, Coefficient, Fit, History, RefitGrowth, Scaled, estimator_ratio
from volgrid.models.garch.returns_model import FREE
from volgrid.models.search import Limits, Peak, Point, maximise
from volgrid.models.smoothing import recurse, revert
from volgrid.models.standard_errors import Likelihood, small_steps
from volgrid.works import Work

REALIZED_GARCH = Work(
    "Hansen, P. R. and Huang, Z. and Shek, H. H.",
    2012,
    "Realized GARCH: A joint model for returns and realized measures of volatility",
    "Journal of Applied Econometrics",
    27,
    "877-906",
)

UNIDENTIFIED = (
    "The measure is the squared return, so only alpha + gamma is identified: "
    "gamma is fixed at 0 and the model is a zero-mean GARCH(1,1)."
)


@dataclass(frozen=True)
class Sample:
    """Returns and the measure in units of the training window's mean squared return, where h starts at 1."""

    returns: Floats
    measure: Floats
    logs: bool
    identified: bool

    @cached_property
    def inputs(self) -> dict[str, Floats]:
        """What each parameter other than beta multiplies."""
        inputs = {"omega": np.ones(len(self.returns)), "alpha": self.returns**2, "gamma": self.measure}
        unused = "alpha" if self.logs else None if self.identified else "gamma"
        return {name: values for name, values in inputs.items() if name != unused}

    @property
    def limits(self) -> Limits:
        first, others = ((-10.0, 10.0), (0.0, 2.0)) if self.logs else ((1e-6, 10.0), (0.0, 5.0))
        sums = [] if self.logs or self.identified else [({"alpha": 1.0, "beta": 1.0}, 1.0)]
        return Limits.of(dict.fromkeys(self.inputs, others) | {"omega": first, "beta": (0.0, 0.9999)}, sums)

    @property
    def guesses(self) -> Floats:
        if self.logs:
            return np.array([[-gamma * self.measure.mean(), gamma, 0.95 - gamma] for gamma in (0.1, 0.35)])
        slopes = len(self.inputs) - 1
        return np.array([[0.05, *[news / slopes] * slopes, 0.95 - news] for news in (0.1, 0.35)])

    def filter(self, theta: Floats) -> Floats:
        """h, or log h, for every period and the one after the last. Beta is the last of theta."""
        news = theta[:-1] @ np.array(list(self.inputs.values()))
        return recurse(np.concatenate([[0.0 if self.logs else 1.0], news]), theta[-1])

    def design(self, state: Floats) -> tuple[Floats, Floats]:
        """The measurement equation's regressors, and the standardised returns."""
        z = self.returns * (np.exp(-state / 2) if self.logs else state**-0.5)
        return np.array([np.ones(len(z)), state, *([z, z**2 - 1] if self.logs else [])]), z

    def regress(self, state: Floats) -> tuple[Floats, Floats, Floats]:
        """The measurement equation's coefficients and residuals, and the standardised returns."""
        x, z = self.design(state)
        coefficients = np.linalg.lstsq(x @ x.T, x @ self.measure, rcond=1e-13)[0]
        return np.asarray(coefficients, float), self.measure - coefficients @ x, z

    def persistence(self, theta: Floats) -> float:
        p, phi = dict(zip([*self.inputs, "beta"], theta, strict=True)), self.regress(self.filter(theta)[:-1])[0][1]
        return float(p.get("alpha", 0.0) + p["beta"] + p.get("gamma", 0.0) * phi)

    def is_usable(self, theta: Floats) -> bool:
        return abs(self.persistence(theta)) < 1.01

    def objective(self, theta: Floats) -> Point:
        """The log-likelihood, but for a constant."""
        state = self.filter(theta)[:-1]
        state = np.clip(state, -30, 30) if self.logs else np.maximum(state, 1e-9)
        coefficients, u, z = self.regress(state)
        value, by_log = np.sum((state if self.logs else np.log(state)) + z**2), 1.0 if self.logs else 1 / state
        slope, weights = (1 - z**2) * by_log, np.broadcast_to(by_log**2 / 2, len(z))
        if self.logs or self.identified:
            noise = u @ u / len(u) + 1e-12
            response = coefficients[1] - (z * (coefficients[2] / 2 + coefficients[3] * z) if self.logs else 0)
            value, slope = value + len(u) * np.log(noise), slope - 2 * u * response / noise
        # How each parameter moves the state of every period but the first.
        moves = recurse(np.array([*self.inputs.values(), state])[:, :-1], theta[-1])

        def information() -> Floats:
            own = moves * weights[1:] @ moves.T
            if not (self.logs or self.identified):
                return own
            # The measurement equation's own coefficients take up a shift or a scaling of the state.
            x = np.array([np.ones(len(state) - 1), state[1:]])
            rest = moves - np.linalg.lstsq(x @ x.T, x @ moves.T)[0].T @ x
            return own + coefficients[1] ** 2 / noise * rest @ rest.T

        return Point(-value / 2, moves @ slope[1:] / -2, information)

    def with_measurement(self, theta: Floats) -> Floats:
        """Theta, then the measurement equation's coefficients and sigma_u if the model has that equation."""
        coefficients, u, _ = self.regress(self.filter(theta)[:-1])
        return np.concatenate([theta, coefficients, [u.std()]]) if self.logs or self.identified else theta

    def log_likelihoods(self, everything: Floats) -> Floats:
        """Each period's, but for a constant, at the parameters of `with_measurement`."""
        theta, measurement = np.split(everything, [len(self.inputs) + 1])
        state = self.filter(theta)[:-1]
        x, z = self.design(state)
        value = -((state if self.logs else np.log(state)) + z**2) / 2
        if not len(measurement):
            return value
        return value - np.log(measurement[-1]) - ((self.measure - measurement[:-1] @ x) / measurement[-1]) ** 2 / 2

    def raw(self, everything: Floats, unit: float) -> dict[str, float]:
        """The parameters of `with_measurement` by name, in the units of raw log returns."""
        names = [*self.inputs, "beta", "xi", "phi", *(["tau1", "tau2"] if self.logs else []), "sigma_u"]
        p = dict(zip(names, everything, strict=False))
        if not self.logs:
            return p | {name: p[name] * unit for name in ("omega", "xi", "sigma_u") if name in p}
        shift = np.log(unit)
        return p | {"omega": p["omega"] + (1 - p["beta"] - p["gamma"]) * shift, "xi": p["xi"] + (1 - p["phi"]) * shift}


@dataclass(frozen=True)
class State:
    unit: float
    peak: Peak
    constant: float
    factors: Floats


class RealizedGarch(Classical):
    """GARCH driven by a realized measure, scaled to the estimator."""

    cited_works = (REALIZED_GARCH,)
    fresh_every = 48
    uses_returns = True
    refit_growth: RefitGrowth = 0.005
    form: Literal["log_linear", "linear"] = Field("log_linear", description="`linear` is the copper paper's form.")

    scale: Scaled = True

    def _sample(self, history: History, unit: float) -> Sample:
        measure, logs = history.column("single"), self.form == "log_linear"
        if logs:
            floor = self.floor * typical_level(measure) if history.estimator.overlaps else history.floor
            measure = np.log(np.maximum(measure, floor) / unit)
        returns = history.returns / np.sqrt(unit)
        return Sample(returns, measure if logs else measure / unit, logs, history.estimator.kind != "close")

    def fit(self, history: History, previous: Fit | None) -> Fit:
        unit = float(np.mean(history.returns**2))
        sample, warm = self._sample(history, unit), previous.state.peak if previous else None
        peak = maximise(sample.objective, sample.limits, warm, lambda: sample.guesses, sample.is_usable)
        theta = peak.theta
        p = dict(zip([*sample.inputs, "beta"], theta, strict=True))
        state = sample.filter(theta)[:-1]
        coefficients, _, _ = sample.regress(state)
        (xi, phi), gamma = coefficients[:2], p.get("gamma", 0.0)
        persistence = sample.persistence(theta)
        factors = np.full(history.max_horizon, unit * (estimator_ratio(history) if self.scale else 1.0))
        constant = p["omega"] + gamma * xi
        if sample.logs:
            # The mean of h is exp(mean of log h) times E exp(weight * shock) for each shock still to come.
            shocks = sample.measure - xi - phi * state
            weights = gamma * np.clip(persistence, -1, 1) ** np.arange(history.max_horizon - 1)
            factors[1:] *= np.cumprod(winsorised_mean(np.exp(weights[:, None] * shocks)))
        p = sample.raw(sample.with_measurement(theta), unit)
        note = "" if sample.logs or sample.identified else UNIDENTIFIED
        return Fit(State(unit, peak, constant, factors), p | {"persistence": persistence}, peak.converged, note=note)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        sample = self._sample(history, state.unit)
        following = sample.filter(state.peak.theta)[origins + 1]
        paths = revert(following, state.constant, min(fit.parameters["persistence"], 1.0), history.max_horizon)
        return (np.exp(paths) if sample.logs else paths) * state.factors

    def coefficients(self, history: History) -> list[Coefficient]:
        """Both equations, with robust errors."""
        try:
            fit = self.fit(history, None)
        except (ValueError, ArithmeticError):
            return []
        sample = self._sample(history, fit.state.unit)
        everything = sample.with_measurement(fit.state.peak.theta)
        bounds = np.vstack([sample.limits.bounds, *[FREE] * (len(everything) - len(fit.state.peak.theta))])
        likelihood = Likelihood(sample.log_likelihoods, everything, bounds, small_steps(everything))
        return likelihood.coefficients(lambda at: sample.raw(at, fit.state.unit), fit.converged)
