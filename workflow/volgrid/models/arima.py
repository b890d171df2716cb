"""ARIMA on log variance, with the exact likelihood from statsmodels."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Classical, Corrected, Fit, History, RefitEvery, RefitGrowth, mean_correction, steady
from volgrid.models.search import Limits, Peak, Point, maximise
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
# Of a parameter as the search sees it, which statsmodels maps into the stationary and invertible region.
LARGEST, STEP = 300.0, 1e-6


@dataclass(frozen=True)
class State:
    centre: float
    params: Floats
    peak: Peak
    corrections: Floats


class Arima(Classical):
    """ARIMA on log variance by maximum likelihood, converted back without bias."""

    cited_works = (BOX_JENKINS,)
    fresh_every = 4
    refit_every: RefitEvery = 252
    refit_growth: RefitGrowth = 0.05
    order: tuple[Order, Annotated[int, Field(ge=0, le=1)], Order] = Field((1, 0, 1), description="p, d and q.")
    correction: Corrected = True

    @property
    def warmup(self) -> int:
        return self.order[1]

    def _model(self, values: Floats) -> Any:
        from statsmodels.tsa.arima.model import ARIMA

        # With the scale concentrated out, a model with no other parameter would have nothing to estimate.
        concentrate = self.order != (0, 1, 0)
        return ARIMA(values, order=self.order, concentrate_scale=concentrate)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        values = steady(history.log_variance, 2.0**-22)
        centre = float(values.mean())
        model = self._model(values - centre)
        with warnings.catch_warnings(action="ignore"):
            peak = maximise(
                partial(_point, model),
                Limits.of(dict.fromkeys(model.param_names, (-LARGEST, LARGEST))),
                previous.state.peak if previous else None,
                partial(_guesses, model),
            )
        state = State(centre, model.transform_params(peak.theta), peak, np.ones(history.max_horizon))
        if self.correction:
            origins = np.arange(self.warmup, len(history))
            plain = self.forecast(Fit(state), history, origins)
            state = replace(state, corrections=mean_correction(history, origins, plain))
        parameters = dict(zip(model.param_names, state.params, strict=True))
        if "const" in parameters:
            parameters["mean"] = centre + parameters.pop("const")
        return Fit(state, parameters, peak.converged)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        filtered = self._model(history.log_variance - state.centre).filter(state.params, return_ssm=True)
        mean = state.centre + filtered.obs_intercept[0, 0]
        design, transition = filtered.design[0, :, 0], filtered.transition[:, :, 0]
        loadings = np.array([design @ np.linalg.matrix_power(transition, k) for k in range(history.max_horizon)])
        return np.exp(mean + (loadings @ filtered.predicted_state[:, origins + 1]).T) * state.corrections


def _guesses(model: Any) -> Floats:
    """statsmodels' guess may be zeros, at which the AR and MA terms cancel. Log variance is persistent and noisy."""
    guesses = [model.start_params]
    if "ma.L1" in model.param_names:
        persistent = {"ar.L1": 0.97 * (model.order[1] == 0), "ma.L1": -0.85}
        guesses.insert(0, np.array([persistent.get(name, 0.0) for name in model.param_names]))
    return np.array([model.untransform_params(guess) for guess in guesses])


def _point(model: Any, theta: Floats) -> Point:
    here, *moved = (model.loglikeobs(theta + move, transformed=False) for move in STEP * np.eye(len(theta) + 1)[:, 1:])
    scores = (np.array(moved) - here) / STEP
    return Point(here.sum(), scores.sum(axis=1), lambda: scores @ scores.T)
