"""ARIMA for the log variance.

statsmodels supplies the exact likelihood and the Kalman filter. volgrid's own search maximises that likelihood, since
it can start from the last refit's optimum and Hessian. The search works on statsmodels' unconstrained parameters,
which statsmodels maps into the stationary and invertible region.
"""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Fit, History, in_sample_correction, round_to_step
from volgrid.models.classical import Classical
from volgrid.models.likelihood_search import LikelihoodPoint, LinearConstraints, Optimum, maximise
from volgrid.models.setting_types import Corrected, RefitEvery, RefitGrowth
from volgrid.works import Work

BOX_JENKINS = Work(
    "Box, G. E. P. and Jenkins, G. M.",
    1970,
    "Time Series Analysis: Forecasting and Control",
    "",
    kind="book",
    publisher="Holden-Day",
)

Order = Annotated[int, Field(ge=0, le=22)]
# The bound on an unconstrained parameter. A unit root lies at infinity, so this keeps the search just short of one.
MAX_UNCONSTRAINED = 300.0
# The step of the forward differences that give the scores.
DERIVATIVE_STEP = 1e-6
# Log variances are rounded to this before the search; `round_to_step` says why.
LOG_VARIANCE_ROUNDING = 2.0**-22
# Log variance is a persistent signal plus much noise, which makes an AR term near 1 and an MA term that nearly cancels
# it. The search starts from these values too, since it may not find that optimum from statsmodels' starting values.
PERSISTENT_AR = 0.97
PERSISTENT_MA = -0.85


@dataclass(frozen=True)
class ArimaState:
    """The estimates of one training window.

    Attributes
    ----------
    centre : float
        The window's mean log variance, which is subtracted before statsmodels sees the series.
    params : ndarray
        The ARIMA parameters, in statsmodels' order.
    optimum : Optimum
        Where the search ended, in the unconstrained parameters, for the next refit's warm start.
    corrections : ndarray of shape (max_horizon,)
        Each step's factor from exp(log forecast) to a mean.
    """

    centre: float
    params: Floats
    optimum: Optimum
    corrections: Floats


class Arima(Classical):
    """ARIMA on log variance by maximum likelihood, converted back without bias.

        (1 - ar_1 L - ... - ar_p L^p) (1 - L)^d (y - mean) = (1 + ma_1 L + ... + ma_q L^q) e

    y is the log variance, L the lag operator and e the innovation.
    """

    cited_works = (BOX_JENKINS,)
    cold_start_every = 4

    refit_every: RefitEvery = 252
    refit_growth: RefitGrowth = 0.05
    order: tuple[Order, Annotated[int, Field(ge=0, le=1)], Order] = Field(default=(1, 0, 1), description="p, d and q.")
    correction: Corrected = True

    @property
    def warmup(self) -> int:
        return self.order[1]

    def _state_space(self, values: Floats) -> Any:
        """Return statsmodels' ARIMA model of these values."""
        from statsmodels.tsa.arima.model import ARIMA

        # With the scale concentrated out, a random walk would have no parameter left to estimate.
        return ARIMA(values, order=self.order, concentrate_scale=self.order != (0, 1, 0))

    def fit(self, history: History, previous: Fit | None) -> Fit:
        values = round_to_step(history.log_variance, LOG_VARIANCE_ROUNDING)
        centre = float(values.mean())
        model = self._state_space(values - centre)
        with warnings.catch_warnings(action="ignore"):
            optimum = maximise(
                partial(_evaluate_likelihood, model),
                LinearConstraints.of(dict.fromkeys(model.param_names, (-MAX_UNCONSTRAINED, MAX_UNCONSTRAINED))),
                previous.state.optimum if previous else None,
                partial(_starting_values, model),
            )
        state = ArimaState(centre, model.transform_params(optimum.theta), optimum, np.ones(history.max_horizon))
        if self.correction:
            state = replace(state, corrections=in_sample_correction(self, Fit(state), history))
        parameters = dict(zip(model.param_names, state.params, strict=True))
        if "const" in parameters:
            parameters["mean"] = centre + parameters.pop("const")
        return Fit(state, parameters, optimum.converged)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """Forecast y[t+h] as the mean plus Z T^(h-1) a[t+1], from one run of the Kalman filter.

        Z is the design vector, T the transition matrix, and a[t+1] the state that is predicted at t.
        """
        state: ArimaState = fit.state
        filtered = self._state_space(history.log_variance - state.centre).filter(state.params, return_ssm=True)
        mean = state.centre + filtered.obs_intercept[0, 0]
        design, transition = filtered.design[0, :, 0], filtered.transition[:, :, 0]
        loadings = np.array([design @ np.linalg.matrix_power(transition, step) for step in range(history.max_horizon)])
        return np.exp(mean + (loadings @ filtered.predicted_state[:, origins + 1]).T) * state.corrections


def _starting_values(model: Any) -> Floats:
    """Return unconstrained starting values. statsmodels' default may be zeros, where AR and MA terms cancel."""
    starts = [model.start_params]
    if "ma.L1" in model.param_names:
        # With d = 1, the differencing already supplies the persistence, so the AR term starts at 0.
        persistent = {"ar.L1": PERSISTENT_AR if model.order[1] == 0 else 0.0, "ma.L1": PERSISTENT_MA}
        starts.insert(0, np.array([persistent.get(name, 0.0) for name in model.param_names]))
    return np.array([model.untransform_params(start) for start in starts])


def _evaluate_likelihood(model: Any, theta: Floats) -> LikelihoodPoint:
    """Evaluate the log-likelihood, with numerical scores whose outer product estimates the information matrix."""
    log_likelihoods = model.loglikeobs(theta, transformed=False)
    moved = [model.loglikeobs(theta + move, transformed=False) for move in DERIVATIVE_STEP * np.eye(len(theta))]
    scores = (np.array(moved) - log_likelihoods) / DERIVATIVE_STEP
    return LikelihoodPoint(log_likelihoods.sum(), scores.sum(axis=1), lambda: scores @ scores.T)
