"""ARFIMA on log variance y: (1 - ar L) (1 - L)^d (y - mean) = (1 + ma L) e, by least squares on the innovations e."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import fft

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import (
    Classical,
    Coefficient,
    Corrected,
    Fit,
    History,
    RefitEvery,
    RefitGrowth,
    mean_correction,
    steady,
)
from volgrid.models.search import Limits, Peak, Point, maximise
from volgrid.models.smoothing import recurse
from volgrid.models.standard_errors import Likelihood, small_steps
from volgrid.works import Work

GRANGER_JOYEUX = Work(
    "Granger, C. W. J. and Joyeux, R.",
    1980,
    "An introduction to long-memory time series models and fractional differencing",
    "Journal of Time Series Analysis",
    1,
    "15-29",
)

Order = Annotated[int, Field(ge=0, le=1)]
BOUNDS = {"d": (0.0, 0.99), "ar": (-0.99, 0.99), "ma": (-0.99, 0.99)}
GUESSES = [{"d": 0.4, "ar": 0.2, "ma": -0.5}, {"d": 0.1, "ar": 0.95, "ma": -0.8}]


def _filtered(weights: Floats, values: Floats) -> Floats:
    """Each value's weighted sum with those before it. Values before the first are zero."""
    size = fft.next_fast_len(2 * len(values), real=True)
    return fft.irfft(fft.rfft(weights, size) * fft.rfft(values, size), size)[..., : len(values)]


def _lagged(values: Floats) -> Floats:
    return np.append(0.0, values[:-1])


def _weights(d: float, ar: float, ma: float, count: int) -> Floats:
    """The coefficients of (1 - L)^d (1 - ar L) / (1 + ma L)."""
    fractional = np.cumprod(np.append(1.0, 1 - (d + 1) / np.arange(1, count)))
    return recurse(fractional - ar * _lagged(fractional), -ma)


@dataclass(frozen=True)
class State:
    mean: float
    peak: Peak
    corrections: Floats | float = 1.0


class Arfima(Classical):
    """Log variance with a long memory, converted back without bias."""

    cited_works = (GRANGER_JOYEUX,)
    fresh_every = 8

    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.05
    order: tuple[Order, Order] = Field((1, 1), description="p and q, each 0 or 1. The order d is estimated.")
    correction: Corrected = True

    @property
    def _names(self) -> list[str]:
        return ["d", *["ar"] * self.order[0], *["ma"] * self.order[1]]

    def _parameters(self, theta: Floats) -> dict[str, float]:
        return {"ar": 0.0, "ma": 0.0} | dict(zip(self._names, theta.tolist(), strict=True))

    def _innovations(self, values: Floats, theta: Floats) -> Floats:
        return _filtered(_weights(**self._parameters(theta), count=len(values)), values)

    def _objective(self, values: Floats, theta: Floats) -> Point:
        p, errors = self._parameters(theta), self._innovations(values, theta)
        by_name = {
            "d": _filtered(np.append(0.0, 1 / np.arange(1, len(errors))), errors),
            "ar": recurse(_lagged(errors), p["ar"]),
            "ma": recurse(_lagged(errors), -p["ma"]),
        }
        slopes, noise = np.array([by_name[name] for name in self._names]), np.mean(errors**2) + 1e-12
        return Point(-len(errors) / 2 * np.log(noise), slopes @ errors / noise, lambda: slopes @ slopes.T / noise)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        mean, limits = float(history.log_variance.mean()), Limits.of({name: BOUNDS[name] for name in self._names})
        objective = partial(self._objective, steady(history.log_variance - mean, 2.0**-18))
        guesses = np.array([[guess[name] for name in self._names] for guess in GUESSES])
        state = State(mean, maximise(objective, limits, previous.state.peak if previous else None, lambda: guesses))
        if self.correction:
            origins = np.arange(len(history))
            state = State(
                mean, state.peak, mean_correction(history, origins, self.forecast(Fit(state), history, origins))
            )
        return Fit(state, {"mean": mean, **dict(zip(self._names, state.peak.theta, strict=True))}, state.peak.converged)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        p, errors = (
            self._parameters(state.peak.theta),
            self._innovations(history.log_variance - state.mean, state.peak.theta),
        )
        responses = _weights(-p["d"], -p["ma"], -p["ar"], len(history) + history.max_horizon)
        later = np.lib.stride_tricks.sliding_window_view(responses[1:], len(history))
        return np.exp(state.mean + _filtered(later, errors).T[origins]) * state.corrections

    def coefficients(self, history: History) -> list[Coefficient]:
        state: State = self.fit(history, None).state
        values, theta = history.log_variance - state.mean, state.peak.theta
        noise, bounds = np.mean(self._innovations(values, theta) ** 2), np.array([BOUNDS[name] for name in self._names])
        likelihood = Likelihood(
            lambda at: -(self._innovations(values, at) ** 2) / noise / 2, theta, bounds, small_steps(theta)
        )
        return likelihood.coefficients(lambda at: dict(zip(self._names, at, strict=True)), state.peak.converged)
