"""ARIMA on log variance, estimated by statsmodels."""

import warnings
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from volgrid.arrays import Floats, Ints
from volgrid.models.base import Classical, Corrected, Fit, History, RefitEvery, mean_correction, steady

Order = Annotated[int, Field(ge=0, le=22)]


@dataclass(frozen=True)
class State:
    centre: float
    params: Floats
    corrections: Floats


class Arima(Classical):
    """ARIMA on log variance by maximum likelihood, corrected to a mean."""

    refit_seconds = 0.08

    refit_every: RefitEvery = 252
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
        for start in [previous.state.params, None] if previous else [None]:
            with warnings.catch_warnings(action="ignore"):
                result = model.fit(start_params=start, cov_type="none", low_memory=True, method_kwargs={"maxiter": 200})
            converged = bool(result.mle_retvals["converged"])
            if converged:
                break
        state = State(centre, result.params, np.ones(history.max_horizon))
        if self.correction:
            origins = np.arange(self.warmup, len(history))
            plain = self.forecast(Fit(state), history, origins)
            state = replace(state, corrections=mean_correction(history, origins, plain))
        parameters = dict(zip(model.param_names, result.params, strict=True))
        if "const" in parameters:
            parameters["mean"] = centre + parameters.pop("const")
        return Fit(state, parameters, converged)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        filtered = self._model(history.log_variance - state.centre).filter(state.params, return_ssm=True)
        mean = state.centre + filtered.obs_intercept[0, 0]
        design, transition = filtered.design[0, :, 0], filtered.transition[:, :, 0]
        loadings = np.array([design @ np.linalg.matrix_power(transition, k) for k in range(history.max_horizon)])
        return np.exp(mean + (loadings @ filtered.predicted_state[:, origins + 1]).T) * state.corrections
