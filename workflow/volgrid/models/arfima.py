"""ARFIMA(p, d, q) for the log variance, with p and q of at most 1.

The parameters minimise the sum of squared innovations, for which all values before the training window are taken to
equal the mean. Every filter is a convolution, done by FFT, so the long memory is never truncated.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import fft

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Fit, History, in_sample_correction, round_to_step
from volgrid.models.classical import Classical
from volgrid.models.likelihood_search import LikelihoodPoint, LinearConstraints, Optimum, maximise
from volgrid.models.setting_types import Corrected, RefitEvery, RefitGrowth
from volgrid.models.smoothing import ar1_filter
from volgrid.models.standard_errors import Coefficient, likelihood_coefficients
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
# The bounds stop just short of a unit root.
BOUNDS = {"d": (0.0, 0.99), "ar": (-0.99, 0.99), "ma": (-0.99, 0.99)}
# Persistence can come from the long memory or from the AR term. Either may be a local optimum, so each gets a start.
STARTING_VALUES = [{"d": 0.4, "ar": 0.2, "ma": -0.5}, {"d": 0.1, "ar": 0.95, "ma": -0.8}]
# Log variances are rounded to this before the search; `round_to_step` says why.
LOG_VARIANCE_ROUNDING = 2.0**-18


def _convolve(weights: Floats, values: Floats) -> Floats:
    """Return sum_k weights[..., k] values[t-k] for each period t. Values before the first count as zero."""
    size = fft.next_fast_len(2 * len(values), real=True)
    return fft.irfft(fft.rfft(weights, size) * fft.rfft(values, size), size)[..., : len(values)]


def _shift(values: Floats) -> Floats:
    """Apply the lag operator, with a zero before the first value."""
    return np.append(0.0, values[:-1])


def _lag_polynomial(d: float, ar: float, ma: float, count: int) -> Floats:
    """Return the first `count` coefficients of (1 - L)^d (1 - ar L) / (1 + ma L)."""
    fractional = np.cumprod(np.append(1.0, 1 - (d + 1) / np.arange(1, count)))
    return ar1_filter(fractional - ar * _shift(fractional), -ma)


@dataclass(frozen=True)
class ArfimaState:
    """The window's mean log variance, the estimates, and each step's factor from exp(log forecast) to a mean."""

    mean: float
    optimum: Optimum
    corrections: Floats | float = 1.0


class Arfima(Classical):
    """Log variance with a long memory, converted back without bias.

        (1 - ar L) (1 - L)^d (y - mean) = (1 + ma L) e

    y is the log variance, L the lag operator and e the innovation.
    """

    cited_works = (GRANGER_JOYEUX,)
    cold_start_every = 8

    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.05
    order: tuple[Order, Order] = Field(default=(1, 1), description="p and q, each 0 or 1. The order d is estimated.")
    correction: Corrected = True

    @property
    def _names(self) -> list[str]:
        """The names of the parameters that are estimated, in the order of the search's vector theta."""
        return [name for name, order in zip(("d", "ar", "ma"), (1, *self.order), strict=True) if order]

    def _parameters(self, theta: Floats) -> dict[str, float]:
        """Return d, ar and ma by name, with 0 for a term that the model lacks."""
        return {"ar": 0.0, "ma": 0.0} | dict(zip(self._names, theta.tolist(), strict=True))

    def _innovations(self, centred: Floats, theta: Floats) -> Floats:
        return _convolve(_lag_polynomial(**self._parameters(theta), count=len(centred)), centred)

    def _objective(self, centred: Floats, theta: Floats) -> LikelihoodPoint:
        """Evaluate the concentrated Gaussian log-likelihood, -n/2 log(mean of e^2)."""
        params = self._parameters(theta)
        innovations = self._innovations(centred, theta)
        # Each entry is minus the derivative of e by one parameter. For d, -log(1 - L) = L + L^2/2 + L^3/3 + ...
        derivatives_by_name = {
            "d": _convolve(np.append(0.0, 1 / np.arange(1, len(innovations))), innovations),
            "ar": ar1_filter(_shift(innovations), params["ar"]),
            "ma": ar1_filter(_shift(innovations), -params["ma"]),
        }
        derivatives = np.array([derivatives_by_name[name] for name in self._names])
        noise_variance = np.mean(innovations**2) + 1e-12
        return LikelihoodPoint(
            value=-len(innovations) / 2 * np.log(noise_variance),
            gradient=derivatives @ innovations / noise_variance,
            information=lambda: derivatives @ derivatives.T / noise_variance,
        )

    def fit(self, history: History, previous: Fit | None) -> Fit:
        mean = float(history.log_variance.mean())
        optimum = maximise(
            partial(self._objective, round_to_step(history.log_variance - mean, LOG_VARIANCE_ROUNDING)),
            LinearConstraints.of({name: BOUNDS[name] for name in self._names}),
            previous.state.optimum if previous else None,
            lambda: np.array([[start[name] for name in self._names] for start in STARTING_VALUES]),
        )
        state = ArfimaState(mean, optimum)
        if self.correction:
            state = replace(state, corrections=in_sample_correction(self, Fit(state), history))
        return Fit(state, {"mean": mean, **dict(zip(self._names, optimum.theta, strict=True))}, optimum.converged)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """Forecast y[t+h] as the mean plus sum_k psi[h+k] e[t-k], where psi is the impulse response."""
        state: ArfimaState = fit.state
        params = self._parameters(state.optimum.theta)
        innovations = self._innovations(history.log_variance - state.mean, state.optimum.theta)
        # The inverse filter has the same form, with the signs changed and the AR and MA terms swapped.
        responses = _lag_polynomial(-params["d"], -params["ma"], -params["ar"], len(history) + history.max_horizon)
        responses_by_step = np.lib.stride_tricks.sliding_window_view(responses[1:], len(history))
        return np.exp(state.mean + _convolve(responses_by_step, innovations).T[origins]) * state.corrections

    def coefficients(self, history: History) -> list[Coefficient]:
        state: ArfimaState = self.fit(history, None).state
        centred = history.log_variance - state.mean
        noise_variance = np.mean(self._innovations(centred, state.optimum.theta) ** 2)
        return likelihood_coefficients(
            log_likelihoods=lambda theta: -(self._innovations(centred, theta) ** 2) / noise_variance / 2,
            theta=state.optimum.theta,
            bounds=np.array([BOUNDS[name] for name in self._names]),
            to_published=lambda theta: dict(zip(self._names, theta, strict=True)),
            converged=state.optimum.converged,
        )
