"""Realized GARCH(1,1): a joint Gaussian model of returns, which have a zero mean, and a realized measure.

`RealizedGarch` gives the equations. Given the variance h, the measurement equation is a linear regression. So its
parameters are concentrated out of the likelihood, and the search covers only the variance equation, whose parameters
are the vector `theta`. The filter's *latent* value is log h in the log-linear form, and h in the linear.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.core.winsorising import winsorised_mean
from volgrid.data.series import typical_level
from volgrid.models.base import Fit, History, estimator_ratio
from volgrid.models.classical import Classical
from volgrid.models.garch.returns_model import UNBOUNDED
from volgrid.models.likelihood_search import LikelihoodPoint, LinearConstraints, Optimum, maximise
from volgrid.models.path_building import ar1_paths
from volgrid.models.setting_types import RefitGrowth, Scaled
from volgrid.models.smoothing import ar1_filter
from volgrid.models.standard_errors import Coefficient, likelihood_coefficients
from volgrid.works import Work

REALIZED_GARCH = Work(
    "Hansen, P. R. and Huang, Z. and Shek, H. H.",
    2012,
    "Realized GARCH: A joint model for returns and realized measures of volatility",
    "Journal of Applied Econometrics",
    27,
    "877-906",
)

UNIDENTIFIED_NOTE = (
    "The measure is the squared return, so only alpha + gamma is identified: "
    "gamma is fixed at 0 and the model is a zero-mean GARCH(1,1)."
)
# The bounds of each form, for returns with a mean square of 1. They are wide, and only keep the search from diverging.
LOG_LINEAR_BOUNDS = {"omega": (-10.0, 10.0), "gamma": (0.0, 2.0), "beta": (0.0, 0.9999)}
LINEAR_BOUNDS = {"omega": (1e-6, 10.0), "alpha": (0.0, 5.0), "gamma": (0.0, 5.0), "beta": (0.0, 0.9999)}
# The search starts with each of these total weights on the last period's data: for a noisy measure and a precise one.
STARTING_NEWS_WEIGHTS = (0.1, 0.35)
# Beta starts at this persistence, which is typical of daily data, less that weight.
STARTING_PERSISTENCE = 0.95
# With that persistence, this intercept gives the linear form a mean variance of 1.
STARTING_LINEAR_OMEGA = 0.05
# A fit with this persistence or more is explosive, and fails. A persistence just above 1 is forecast as 1.
MAX_PERSISTENCE = 1.01
# The search clips log h at this size, to prevent overflow at extreme parameters.
MAX_LOG_VARIANCE = 30


@dataclass(frozen=True)
class RealizedGarchLikelihood:
    """The likelihood of one sample, which is scaled so that the training window's mean squared return is 1.

    Attributes
    ----------
    returns : ndarray of shape (n,)
    measure : ndarray of shape (n,)
        The realized measure x or, in the log-linear form, its logarithm.
    in_logs : bool
        Whether the form is log-linear.
    has_measurement : bool
        False for the linear form when x is the squared return itself. The model is then a plain GARCH, with neither a
        gamma nor a measurement equation.
    """

    returns: Floats
    measure: Floats
    in_logs: bool
    has_measurement: bool

    @cached_property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """The bounds of theta, by name. Beta is the last parameter."""
        if self.in_logs:
            return LOG_LINEAR_BOUNDS
        return {name: bounds for name, bounds in LINEAR_BOUNDS.items() if name != "gamma" or self.has_measurement}

    @cached_property
    def inputs(self) -> Floats:
        """The series that each parameter other than beta multiplies, in the shape (parameters - 1, n)."""
        series = {"omega": np.ones(len(self.returns)), "alpha": self.returns**2, "gamma": self.measure}
        return np.array([series[name] for name in self.bounds if name != "beta"])

    @property
    def constraints(self) -> LinearConstraints:
        return LinearConstraints.of(self.bounds, [] if self.has_measurement else [({"alpha": 1.0, "beta": 1.0}, 1.0)])

    def starting_values(self) -> Floats:
        starts = []
        for weight in STARTING_NEWS_WEIGHTS:
            omega = -weight * self.measure.mean() if self.in_logs else STARTING_LINEAR_OMEGA
            slope_count = len(self.inputs) - 1
            starts.append([omega, *[weight / slope_count] * slope_count, STARTING_PERSISTENCE - weight])
        return np.array(starts)

    def filter(self, theta: Floats) -> Floats:
        """Return the latent value in every period and the one after the last, starting from h = 1."""
        return ar1_filter(np.concatenate([[0.0 if self.in_logs else 1.0], theta[:-1] @ self.inputs]), theta[-1])

    def _measurement_design(self, latent: Floats) -> tuple[Floats, Floats]:
        """Return the measurement equation's regressors, as rows, and the standardised returns z."""
        z = self.returns * (np.exp(-latent / 2) if self.in_logs else latent**-0.5)
        leverage_terms = [z, z**2 - 1] if self.in_logs else []
        return np.array([np.ones(len(z)), latent, *leverage_terms]), z

    def fit_measurement(self, latent: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the measurement equation's least-squares (xi, phi, and any tau1, tau2), its residuals u, and z."""
        design, z = self._measurement_design(latent)
        coefficients = np.linalg.lstsq(design @ design.T, design @ self.measure, rcond=1e-13)[0]
        return np.asarray(coefficients, float), self.measure - coefficients @ design, z

    def persistence(self, theta: Floats) -> float:
        """Return alpha + beta + gamma phi, the rate at which the expected latent value decays."""
        params = dict(zip(self.bounds, theta, strict=True))
        (_, phi, *_), _, _ = self.fit_measurement(self.filter(theta)[:-1])
        return float(params.get("alpha", 0.0) + params["beta"] + params.get("gamma", 0.0) * phi)

    def is_usable(self, theta: Floats) -> bool:
        return abs(self.persistence(theta)) < MAX_PERSISTENCE

    def objective(self, theta: Floats) -> LikelihoodPoint:
        """Evaluate the concentrated log-likelihood -(sum(log h + z^2) + n log(mean of u^2)) / 2, up to a constant."""
        latent = self.filter(theta)[:-1]
        if self.in_logs:
            latent = log_variance = np.clip(latent, -MAX_LOG_VARIANCE, MAX_LOG_VARIANCE)
            log_variance_by_latent = np.ones(len(latent))
        else:
            latent = np.maximum(latent, 1e-9)
            log_variance, log_variance_by_latent = np.log(latent), 1 / latent
        (_, phi, *taus), u, z = self.fit_measurement(latent)
        # The deviance is -2 times the log-likelihood.
        deviance = np.sum(log_variance + z**2)
        deviance_by_latent = (1 - z**2) * log_variance_by_latent
        if self.has_measurement:
            noise_variance = u @ u / len(u) + 1e-12
            # In the log-linear form, the latent value also moves the fitted measure through z.
            fitted_by_latent = phi - z * (taus[0] / 2 + taus[1] * z) if self.in_logs else phi
            deviance = deviance + len(u) * np.log(noise_variance)
            deviance_by_latent = deviance_by_latent - 2 * u * fitted_by_latent / noise_variance
        # The derivatives of the latent value by theta start with the second period, since the first value is fixed.
        derivatives = ar1_filter(np.vstack([self.inputs, latent])[:, :-1], theta[-1])

        def information() -> Floats:
            from_returns = derivatives * (log_variance_by_latent[1:] ** 2 / 2) @ derivatives.T
            if not self.has_measurement:
                return from_returns
            # xi and phi absorb any shift or scaling of the latent value, so the measure informs only about the rest.
            design = np.array([np.ones(len(latent) - 1), latent[1:]])
            rest = derivatives - np.linalg.lstsq(design @ design.T, design @ derivatives.T)[0].T @ design
            return from_returns + phi**2 / noise_variance * rest @ rest.T

        return LikelihoodPoint(-deviance / 2, derivatives @ deviance_by_latent[1:] / -2, information)

    def all_parameters(self, theta: Floats) -> Floats:
        """Return theta, followed by the measurement equation's coefficients and sigma_u if the model has them."""
        coefficients, u, _ = self.fit_measurement(self.filter(theta)[:-1])
        return np.concatenate([theta, coefficients, [u.std()]]) if self.has_measurement else theta

    def log_likelihoods(self, all_parameters: Floats) -> Floats:
        """Return each period's joint log-likelihood, up to a constant, with nothing concentrated out."""
        theta, measurement = np.split(all_parameters, [len(self.bounds)])
        latent = self.filter(theta)[:-1]
        design, z = self._measurement_design(latent)
        of_returns = -((latent if self.in_logs else np.log(latent)) + z**2) / 2
        if not self.has_measurement:
            return of_returns
        coefficients, sigma_u = measurement[:-1], measurement[-1]
        return of_returns - np.log(sigma_u) - ((self.measure - coefficients @ design) / sigma_u) ** 2 / 2

    def published(self, all_parameters: Floats, mean_square: float) -> dict[str, float]:
        """Return the parameters by name, for raw log returns whose mean square is `mean_square`."""
        names = [*self.bounds, "xi", "phi", *(["tau1", "tau2"] if self.in_logs else []), "sigma_u"]
        # Without a measurement equation, the values end after theta.
        params = dict(zip(names, all_parameters, strict=False))
        if not self.in_logs:
            return params | {name: params[name] * mean_square for name in ("omega", "xi", "sigma_u") if name in params}
        shift = np.log(mean_square)
        return params | {
            "omega": params["omega"] + (1 - params["beta"] - params["gamma"]) * shift,
            "xi": params["xi"] + (1 - params["phi"]) * shift,
        }


@dataclass(frozen=True)
class RealizedGarchState:
    """The estimates of one training window.

    Attributes
    ----------
    mean_square : float
        The window's mean squared return, by which variances were divided.
    optimum : Optimum
    constant : float
        omega + gamma xi. The expected latent value follows latent' = constant + persistence * latent.
    forecast_scales : ndarray of shape (max_horizon,)
        Each step's factor from the expected h, or from exp(the expected log h), to a forecast of the estimator.
    """

    mean_square: float
    optimum: Optimum
    constant: float
    forecast_scales: Floats


class RealizedGarch(Classical):
    """GARCH driven by a realized measure, scaled to the estimator.

        log-linear:  log h' = omega + beta log h + gamma log x
                     log x = xi + phi log h + tau1 z + tau2 (z^2 - 1) + u
        linear:      h' = omega + alpha r^2 + beta h + gamma x
                     x = xi + phi h + u

    r is a period's return, h its conditional variance, h' the next period's, and z = r / sqrt(h). x is the estimator's
    one-period value, and u is a normal error with the standard deviation sigma_u.
    """

    cited_works = (REALIZED_GARCH,)
    cold_start_every = 48
    ignored_columns = ()

    refit_growth: RefitGrowth = 0.005
    form: Literal["log_linear", "linear"] = Field(
        default="log_linear", description="`linear` is the copper paper's form."
    )
    scale: Scaled = True

    def _likelihood(self, history: History, mean_square: float) -> RealizedGarchLikelihood:
        measure = history.column("single")
        returns = history.returns / np.sqrt(mean_square)
        if self.form == "linear":
            has_measurement = history.estimator.kind != "close"
            return RealizedGarchLikelihood(returns, measure / mean_square, False, has_measurement)
        # A rolling estimator's floor is too high for its noisier one-period values, which get a floor of their own.
        floor = self.floor * typical_level(measure) if history.estimator.overlaps else history.floor
        log_measure = np.log(np.maximum(measure, floor) / mean_square)
        return RealizedGarchLikelihood(returns, log_measure, in_logs=True, has_measurement=True)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        mean_square = float(np.mean(history.returns**2))
        likelihood = self._likelihood(history, mean_square)
        optimum = maximise(
            likelihood.objective,
            likelihood.constraints,
            previous.state.optimum if previous else None,
            likelihood.starting_values,
            likelihood.is_usable,
        )
        params = dict(zip(likelihood.bounds, optimum.theta, strict=True))
        gamma = params.get("gamma", 0.0)
        latent = likelihood.filter(optimum.theta)[:-1]
        (xi, phi, *_), _, _ = likelihood.fit_measurement(latent)
        persistence = likelihood.persistence(optimum.theta)
        forecast_scales = np.full(history.max_horizon, mean_square * (estimator_ratio(history) if self.scale else 1.0))
        if likelihood.in_logs:
            # E h is exp(E log h) times E exp(gamma persistence^k shock) for the shock k periods earlier, for each shock
            # still to come. That expectation is taken over the training window.
            shocks = likelihood.measure - xi - phi * latent
            weights = gamma * np.clip(persistence, -1, 1) ** np.arange(history.max_horizon - 1)
            forecast_scales[1:] *= np.cumprod(winsorised_mean(np.exp(weights[:, None] * shocks)))
        return Fit(
            RealizedGarchState(mean_square, optimum, params["omega"] + gamma * xi, forecast_scales),
            likelihood.published(likelihood.all_parameters(optimum.theta), mean_square) | {"persistence": persistence},
            optimum.converged,
            note="" if likelihood.has_measurement else UNIDENTIFIED_NOTE,
        )

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: RealizedGarchState = fit.state
        likelihood = self._likelihood(history, state.mean_square)
        first_step = likelihood.filter(state.optimum.theta)[origins + 1]
        paths = ar1_paths(first_step, state.constant, min(fit.parameters["persistence"], 1.0), history.max_horizon)
        return (np.exp(paths) if likelihood.in_logs else paths) * state.forecast_scales

    def coefficients(self, history: History) -> list[Coefficient]:
        """Return the parameters of both equations with sandwich errors, or nothing if the data are degenerate."""
        try:
            state: RealizedGarchState = self.fit(history, None).state
        except (ValueError, ArithmeticError):
            return []
        likelihood = self._likelihood(history, state.mean_square)
        estimates = likelihood.all_parameters(state.optimum.theta)
        bounds = np.array([*likelihood.bounds.values(), *[UNBOUNDED] * (len(estimates) - len(likelihood.bounds))])
        return likelihood_coefficients(
            likelihood.log_likelihoods,
            estimates,
            bounds,
            to_published=lambda values: likelihood.published(values, state.mean_square),
            converged=state.optimum.converged,
        )
