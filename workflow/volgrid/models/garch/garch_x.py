"""GARCH-X: a GARCH(1,1) whose intercept moves with predictors, such as the VIX.

The recursion itself is that of `Garch`. This module standardises the predictors, and forecasts beyond one step, where
their values are not known.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.winsorising import winsorise
from volgrid.models.base import Fit, History, round_to_step
from volgrid.models.exogenous import ExogenousModel, late_predictor_note, predictor_names, usable_predictor_starts
from volgrid.models.garch.returns_model import PREDICTOR_ROUNDING, GarchEstimate, GarchState
from volgrid.models.garch.standard_garch import Garch
from volgrid.models.smoothing import ar1_filter
from volgrid.models.standard_errors import Coefficient

# A later value of a predictor is clipped this many standard deviations beyond its range in the training window. A
# predictor enters through an exponential, which would magnify any further extrapolation.
MAX_EXTRAPOLATION_SDS = 2.0


@dataclass(frozen=True)
class GarchXScaler:
    """Turns predictors into z-scores.

    `names` are the columns of the predictors that vary within the training window. The arrays have an entry for each:
    its mean and standard deviation in that window, and the limits at which it is clipped.
    """

    names: list[str]
    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def fit(cls, history: History) -> Self:
        names = [name for name in predictor_names(history.columns) if np.ptp(history.column(name)) > 0]
        values = np.reshape([history.column(name) for name in names], (len(names), len(history))).T
        sd = values.std(axis=0)
        margin = MAX_EXTRAPOLATION_SDS * sd
        return cls(names, values.mean(axis=0), sd, values.min(axis=0) - margin, values.max(axis=0) + margin)

    @property
    def sd_by_name(self) -> dict[str, float]:
        return dict(zip(self.names, self.sd, strict=True))

    def z_scores(self, history: History) -> dict[str, Floats]:
        """Return each predictor's z-scores, which are NaN before it starts."""
        return {
            name: round_to_step((np.clip(history.column(name), lower, upper) - mean) / sd, PREDICTOR_ROUNDING)
            for name, mean, sd, lower, upper in zip(self.names, self.mean, self.sd, self.lower, self.upper, strict=True)
        }


@dataclass(frozen=True)
class GarchXState(GarchState):
    """Beyond one step, the time-varying intercept is forecast as an AR(1) with this mean and autocorrelation."""

    scaler: GarchXScaler
    intercept_mean: float
    intercept_autocorrelation: float


class GarchX(Garch, ExogenousModel):
    """GARCH(1,1) whose intercept moves with the asset's `predictors`, scaled to the estimator.

        h' = omega exp(sum_j c_j (x_j - mean of x_j)) + alpha e^2 + beta h

    h is a period's conditional variance, h' the next period's, e the return less its mean, and x_j a predictor.
    """

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *self.required_columns(available)]

    def fit(self, history: History, previous: Fit | None) -> Fit:
        window = _usable_window(history)
        scaler = GarchXScaler.fit(window)
        z_scores = scaler.z_scores(window)
        estimate = self.maximise_likelihood(window, previous, z_scores)
        intercepts = winsorise(_intercepts(estimate, z_scores, len(window)))
        centred = intercepts - intercepts.mean()
        autocorrelation = max(centred[1:] @ centred[:-1], 0.0) / (centred @ centred) if centred.any() else 0.0
        params = self.published(estimate.standardised_params, estimate.sd)
        params |= {name: params[name] / sd for name, sd in scaler.sd_by_name.items()}
        state = GarchXState(estimate, scaler, intercepts.mean(), autocorrelation)
        return Fit(state, params, estimate.converged, note=late_predictor_note(history))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: GarchXState = fit.state
        estimate = state.estimate
        params = estimate.standardised_params
        persistence = params["alpha"] + params["beta"]
        # The filter runs over the whole history, with the mean intercept wherever a predictor has not started.
        intercepts = _intercepts(estimate, state.scaler.z_scores(history), len(history))
        intercepts = np.nan_to_num(intercepts, nan=state.intercept_mean)
        news = intercepts + params["alpha"] * (history.returns / estimate.sd - params["mu"]) ** 2
        first_variance = params["omega"] + persistence * estimate.presample
        next_variances = ar1_filter(np.concatenate([[first_variance], news]), params["beta"])[1:]
        # After the first step, the expected variance follows h' = the expected intercept + persistence * h.
        decay = state.intercept_autocorrelation ** np.arange(history.max_horizon)
        increments = state.intercept_mean + np.outer(intercepts[origins] - state.intercept_mean, decay)
        increments[:, 0] = next_variances[origins]
        return estimate.forecast_scale * ar1_filter(increments, persistence)

    def coefficients(self, history: History, robust: bool = True) -> list[Coefficient]:
        window = _usable_window(history)
        scaler = GarchXScaler.fit(window)
        return self.coefficients_with_predictors(window, robust, scaler.z_scores(window), scaler.sd_by_name)


def _usable_window(history: History) -> History:
    """Drop the predictors that start too late for this window, and then the rows before the rest have all started."""
    starts = usable_predictor_starts(history)
    unusable = set(predictor_names(history.columns)) - starts.keys()
    columns = {name: values for name, values in history.columns.items() if name not in unusable}
    return history.with_columns(columns)[max(starts.values(), default=0) :]


def _intercepts(estimate: GarchEstimate, z_scores: Mapping[str, Floats], periods: int) -> Floats:
    """Return the intercept that each period's predictors set for the next period's variance."""
    params = estimate.standardised_params
    exponents = sum((params[name] * scores for name, scores in z_scores.items()), np.zeros(periods))
    return params["omega"] * np.exp(exponents)
