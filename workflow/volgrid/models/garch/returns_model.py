"""The base class of the GARCH models, which fits any variance recursion by maximum likelihood.

The returns are r = mu + sqrt(h) z, where h is the conditional variance and the shock z has one of the distributions in
`shocks`. A subclass supplies the recursion for h with its derivatives, the parameters' bounds and starting values, and
its forecast. Most bounds, and by default the variance before the first period, follow the arch package.

The search works on *standardised* returns, which are divided by the training window's standard deviation, so that the
same bounds and starting values suit every asset. The *published* parameters, which the tables show, are
converted back to raw log returns.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats
from volgrid.models.base import Fit, History, estimator_ratio, round_to_step
from volgrid.models.classical import Classical
from volgrid.models.garch.shocks import DISTRIBUTIONS, LogDensity
from volgrid.models.likelihood_search import LikelihoodPoint, LinearConstraints, Optimum, maximise
from volgrid.models.setting_types import RefitGrowth, Scaled
from volgrid.models.smoothing import exponential_mean
from volgrid.models.standard_errors import Coefficient, derivative_steps, likelihood_coefficients

DistributionName = Annotated[
    Literal["normal", "t", "skewed_t", "ged"], Field(description="The distribution of the shocks.")
]
Parameters = Mapping[str, float]

UNBOUNDED = (-np.inf, np.inf)
UNIT_INTERVAL = (0.0, 1.0)
# The bounds of the intercept omega, for returns of variance 1.
INTERCEPT_BOUNDS = (1e-8, 10.0)
# The bounds of a predictor's slope: the change in the log variance or log intercept for a z-score of 1.
PREDICTOR_SLOPE_BOUNDS = (-3.0, 3.0)
# The decay per period of a recent mean of squared residuals, as in RiskMetrics.
RECENT_DECAY = 0.94
# As in arch, the variance before a window is the mean of its first 75 squared residuals with these weights.
PRESAMPLE_WEIGHTS = RECENT_DECAY ** np.arange(75)
# The step of the numerical derivatives by mu, in standard deviations. A term in |z| puts a kink in the likelihood
# wherever mu equals a return, so a shorter step, such as arch's, would measure one kink and not the curvature.
MEAN_DERIVATIVE_STEP = 0.01
# Standardised returns, and the z-scores of predictors, are rounded to these steps; `round_to_step` says why.
RETURN_ROUNDING = 2.0**-26
PREDICTOR_ROUNDING = 2.0**-20
# A warm start rescales the last estimates by a ratio of standard deviations, which is rounded for the same reason.
SD_RATIO_DECIMALS = 7
# `variance_limits` let a variance be this many times too high or too low, so they stop only a diverging filter.
VARIANCE_LIMIT_FACTOR = 100.0


class GarchSample(NamedTuple):
    """The data that a recursion filters.

    Attributes
    ----------
    returns : ndarray of shape (n,)
        The standardised returns.
    presample : float
        The variance before the first period, in the same units.
    predictors : mapping of str to ndarray
        Each predictor's z-scores, with the periods along the last axis.
    """

    returns: Floats
    presample: float
    predictors: Mapping[str, Floats]


class FilteredVariance(NamedTuple):
    """The result of a recursion over n returns.

    Attributes
    ----------
    variances : ndarray of shape (n + 1,)
        The conditional variance h of each period, and of the period after the last. So variances[t + 1] is the
        one-step forecast from origin t.
    log_derivatives : ndarray of shape (parameters, n + 1)
        The derivatives of log h: a row for mu, and then one for each parameter of the variance equation.
    """

    variances: Floats
    log_derivatives: Floats


class ParameterSpace(NamedTuple):
    """The region in which to search for the parameters of a variance equation.

    Attributes
    ----------
    bounds
        Each parameter's lowest and highest value. Their order is that of the recursion's derivatives.
    sums
        Upper limits on weighted sums: ({"alpha": 1, "beta": 1}, 1) says alpha + beta <= 1.
    starting_values
        The points from which to search. There is one near each kind of optimum that the likelihood tends to have.
    """

    bounds: dict[str, tuple[float, float]]
    sums: list[tuple[dict[str, float], float]]
    starting_values: list[tuple[float, ...]]


@dataclass(frozen=True)
class GarchEstimate:
    """The maximum-likelihood estimate on one training window.

    Attributes
    ----------
    standardised_params : dict of str to float
        The parameters for standardised returns.
    sd : float
        The standard deviation by which the returns were divided.
    presample : float
        The variance before the window, for standardised returns.
    estimator_ratio : float
        The factor from the variance of returns to the estimator that is forecast.
    log_likelihood : float
        The maximised log-likelihood of the raw returns.
    optimum : Optimum
        Where the search ended, for the next refit's warm start.
    """

    standardised_params: dict[str, float]
    sd: float
    presample: float
    estimator_ratio: float
    log_likelihood: float
    optimum: Optimum

    @property
    def converged(self) -> bool:
        return self.optimum.converged

    @property
    def forecast_scale(self) -> float:
        """The factor from a variance of standardised returns to a forecast of the estimator."""
        return self.estimator_ratio * self.sd**2

    def sample(self, history: History, predictors: Mapping[str, Floats] | None = None) -> GarchSample:
        """Standardise the returns of a history that starts where the training window did."""
        return GarchSample(history.returns / self.sd, self.presample, predictors or {})


@dataclass(frozen=True)
class GarchState:
    """The state in a GARCH model's `Fit`. A model whose forecasts need more than the estimate extends it."""

    estimate: GarchEstimate


class ReturnsModel(Classical):
    """A model of close-to-close returns with a constant mean, scaled to the estimator."""

    cold_start_every = 48
    # The estimator only sets the scale of the forecasts.
    ignored_columns = ("variance",)
    # A subclass declares these fields of its `ParameterSpace`, without any predictors.
    bounds: ClassVar[dict[str, tuple[float, float]]]
    sums: ClassVar[list[tuple[dict[str, float], float]]] = []
    starting_values: ClassVar[list[tuple[float, ...]]]

    refit_growth: RefitGrowth = 0.005
    distribution: DistributionName = "normal"
    scale: Scaled = True
    presample: Literal["start", "mean"] = Field(
        default="start", description="The variance before the window: that of its first 75 periods, or of all of it."
    )

    def parameter_space(self, predictors: Collection[str]) -> ParameterSpace:
        """Return the model's own parameters, followed by a slope for each predictor, which starts at 0."""
        slopes = dict.fromkeys(predictors, PREDICTOR_SLOPE_BOUNDS)
        starts = [(*start, *[0.0] * len(slopes)) for start in self.starting_values]
        return ParameterSpace(self.bounds | slopes, self.sums, starts)

    def recursion(self, params: Parameters, sample: GarchSample) -> FilteredVariance:
        """Run the variance equation over the sample."""
        raise NotImplementedError

    def is_usable(self, params: Parameters, sample: GarchSample) -> bool:
        """Return whether the model can forecast beyond its window with the parameters of an optimum."""
        return True

    def rescaled(self, params: Parameters, factor: float) -> dict[str, float]:
        """Return the parameters of the same model for returns that are `factor` times as large."""
        return {**params, "mu": params["mu"] * factor, "omega": params["omega"] * factor**2}

    def published(self, params: Parameters, sd: float) -> dict[str, float]:
        """Return the parameters as the tables show them: for raw log returns, and with nu in place of 1 / nu."""
        shapes = {name: 1 / params[name] for name in DISTRIBUTIONS[self.distribution].inverted}
        return self.rescaled(params, sd) | shapes

    def standardised_residuals(self, params: Parameters, sample: GarchSample) -> Floats:
        """Return the shocks z = (r - mu) / sqrt(h)."""
        return (sample.returns - params["mu"]) / np.sqrt(self.recursion(params, sample).variances[:-1])

    def maximise_likelihood(
        self, history: History, previous: Fit | None, predictors: Mapping[str, Floats] | None = None
    ) -> GarchEstimate:
        """Fit a training window, starting from the `previous` fit if that had the same parameters."""
        predictors = predictors or {}
        sd = float(history.returns.std()) or 1.0
        returns = round_to_step(history.returns / sd, RETURN_ROUNDING)
        sample = GarchSample(returns, 1.0 if self.presample == "mean" else _early_variance(returns), predictors)
        names, constraints = _names_and_constraints(self, tuple(predictors))

        def named(theta: Floats) -> dict[str, float]:
            return dict(zip(names, theta.tolist(), strict=True))

        warm_start = None
        last: GarchEstimate | None = previous.state.estimate if previous else None
        if last and list(last.standardised_params) == names:
            rescaled = self.rescaled(last.standardised_params, round(last.sd / sd, SD_RATIO_DECIMALS))
            warm_start = last.optimum._replace(theta=np.clip(list(rescaled.values()), *constraints.bounds.T))

        def starting_values() -> Floats:
            shape = DISTRIBUTIONS[self.distribution].starting_values
            starts = self.parameter_space(predictors).starting_values
            return np.array([[returns.mean(), *start, *shape] for start in starts])

        optimum = maximise(
            lambda theta: self.evaluate_likelihood(named(theta), sample),
            constraints,
            warm_start,
            starting_values,
            lambda theta: self.is_usable(named(theta), sample),
        )
        return GarchEstimate(
            standardised_params=named(optimum.theta),
            sd=sd,
            presample=sample.presample,
            estimator_ratio=estimator_ratio(history) if self.scale else 1.0,
            log_likelihood=optimum.value - len(returns) * np.log(sd),
            optimum=optimum,
        )

    def _log_density(self, params: Parameters, shocks: Floats) -> LogDensity:
        distribution = DISTRIBUTIONS[self.distribution]
        return distribution.log_density(shocks, *(params[name] for name in distribution.bounds))

    def evaluate_likelihood(self, params: Parameters, sample: GarchSample) -> LikelihoodPoint:
        """Evaluate the sum of log f(z) - log(h) / 2 over the periods, and its gradient by the chain rule."""
        filtered = self.recursion(params, sample)
        log_derivatives = filtered.log_derivatives[:, :-1]
        inverse_sd = 1 / np.sqrt(filtered.variances[:-1])
        shocks = (sample.returns - params["mu"]) * inverse_sd
        density = self._log_density(params, shocks)
        # The derivatives of each period's log-likelihood by log h, and by the residual r - mu.
        by_log_variance = (shocks * density.by_shock + 1) * -0.5
        by_residual = density.by_shock * inverse_sd
        gradient = np.array([*(log_derivatives @ by_log_variance), *(scores.sum() for scores in density.by_shape)])
        # The first parameter is mu, which acts on the residual directly as well as through h.
        gradient[0] -= by_residual.sum()

        def information() -> Floats:
            if not density.by_shape:
                # For normal shocks, use the expected information. Returns have fatter tails than the normal, so the
                # outer product of the scores would overstate the curvature.
                expected = log_derivatives @ log_derivatives.T / 2
                expected[0, 0] += inverse_sd @ inverse_sd
                return expected
            scores = np.vstack([log_derivatives * by_log_variance, *density.by_shape])
            scores[0] -= by_residual
            return scores @ scores.T

        return LikelihoodPoint(density.values.sum() + np.log(inverse_sd).sum(), gradient, information)

    def as_fit(self, state: GarchState) -> Fit:
        estimate = state.estimate
        return Fit(state, self.published(estimate.standardised_params, estimate.sd), estimate.converged)

    def coefficients(self, history: History, robust: bool = True) -> list[Coefficient]:
        """Return the estimates with sandwich errors or, if not `robust`, with errors from the Hessian alone."""
        return self.coefficients_with_predictors(history, robust, predictors={}, predictor_sds={})

    def coefficients_with_predictors(
        self, history: History, robust: bool, predictors: Mapping[str, Floats], predictor_sds: Mapping[str, float]
    ) -> list[Coefficient]:
        """Return the `coefficients` for these z-scores of `predictors`, with slopes in the predictors' own units."""
        estimate = self.maximise_likelihood(history, None, predictors)
        sample = estimate.sample(history, predictors)
        names, constraints = _names_and_constraints(self, tuple(predictors))

        def log_likelihoods(theta: Floats) -> Floats:
            params = dict(zip(names, theta.tolist(), strict=True))
            inverse_sd = 1 / np.sqrt(self.recursion(params, sample).variances[:-1])
            return self._log_density(params, (sample.returns - params["mu"]) * inverse_sd).values + np.log(inverse_sd)

        coefficients = likelihood_coefficients(
            log_likelihoods,
            estimate.optimum.theta,
            constraints.bounds,
            to_published=lambda theta: self.published(dict(zip(names, theta, strict=True)), estimate.sd),
            converged=estimate.converged,
            steps=np.concatenate([[MEAN_DERIVATIVE_STEP], derivative_steps(estimate.optimum.theta[1:])]),
            robust=robust,
        )
        return [coefficient.divided_by(predictor_sds.get(coefficient.parameter, 1)) for coefficient in coefficients]


def _early_variance(returns: Floats) -> float:
    """Return a weighted mean of the first squared residuals, which is positive even if they are all zero."""
    squares = (returns[: len(PRESAMPLE_WEIGHTS)] - returns.mean()) ** 2
    weights = PRESAMPLE_WEIGHTS[: len(squares)]
    return max(float(squares @ weights / weights.sum()), 1e-8)


@cache
def _names_and_constraints(model: ReturnsModel, predictors: tuple[str, ...]) -> tuple[list[str], LinearConstraints]:
    """Return the order of the search's vector theta (mu, the variance equation, the shape) and its constraints."""
    space = model.parameter_space(predictors)
    bounds = {"mu": UNBOUNDED} | space.bounds | DISTRIBUTIONS[model.distribution].bounds
    return list(bounds), LinearConstraints.of(bounds, space.sums, mean="mu")


def variance_limits(residuals: Floats) -> Floats:
    """Return the lowest and the highest variance of each period and the next, in the shape (2, n + 1).

    EGARCH and APARCH can fit their window well and then collapse or explode. So their forecasts start from a variance
    within VARIANCE_LIMIT_FACTOR of either the window's variance, which is 1, or the recent mean squared residual.
    """
    recent = np.concatenate([[1.0], exponential_mean(residuals**2, RECENT_DECAY)])
    return np.array([np.clip(recent, 1e-6, 1) / VARIANCE_LIMIT_FACTOR, np.maximum(recent, 1) * VARIANCE_LIMIT_FACTOR])
