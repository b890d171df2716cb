"""GARCH(1,1) and its asymmetric form, GJR-GARCH.

Each supplies its variance recursion to `ReturnsModel`, which fits it on returns of variance 1. In the equations, h is a
period's conditional variance, h' is the next period's, and e is the return less its mean.
"""

from typing import ClassVar

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel
from volgrid.models.base import Fit, History
from volgrid.models.garch.returns_model import (
    INTERCEPT_BOUNDS,
    UNIT_INTERVAL,
    DistributionName,
    FilteredVariance,
    GarchEstimate,
    GarchSample,
    GarchState,
    Parameters,
    ReturnsModel,
)
from volgrid.models.path_building import ar1_paths
from volgrid.models.smoothing import ar1_filter
from volgrid.works import Work

BOLLERSLEV = Work(
    "Bollerslev, T.",
    1986,
    "Generalized autoregressive conditional heteroskedasticity",
    "Journal of Econometrics",
    31,
    "307-327",
)
GJR = Work(
    "Glosten, L. R. and Jagannathan, R. and Runkle, D. E.",
    1993,
    "On the relation between the expected value and the volatility of the nominal excess return on stocks",
    "Journal of Finance",
    48,
    "1779-1801",
)


class Garch(ReturnsModel):
    """GARCH(1,1) with a constant mean, scaled to the estimator.

    h' = omega + alpha e^2 + beta h
    """

    cited_works = (BOLLERSLEV,)
    bounds: ClassVar = {"omega": INTERCEPT_BOUNDS, "alpha": UNIT_INTERVAL, "beta": UNIT_INTERVAL}
    sums: ClassVar = [({"alpha": 1, "beta": 1}, 1)]
    starting_values: ClassVar = [
        (0.03, 0.05, 0.92),  # Typical of daily returns.
        (0.004, 0.012, 0.984),  # A slow reaction.
        (0.001, 0.0, 0.998),  # A smooth drift from the presample variance.
        (0.4, 0.15, 0.45),  # A short memory.
    ]

    def recursion(self, params: Parameters, sample: GarchSample) -> FilteredVariance:
        """Run the GARCH equation: GJR's if `params` has a gamma, and GARCH-X's if the sample has predictors."""
        intercept_factors = np.ones(len(sample.returns) + 1)
        for name, z_scores in sample.predictors.items():
            intercept_factors[1:] *= np.exp(params[name] * z_scores)
        filtered = filter_garch(params, sample.returns - params["mu"], intercept_factors, sample.presample)
        if not sample.predictors:
            return filtered
        lagged_scores = np.pad(list(sample.predictors.values()), ((0, 0), (1, 0)))
        by_slopes = ar1_filter(lagged_scores * params["omega"] * intercept_factors, params["beta"]) / filtered.variances
        return FilteredVariance(filtered.variances, np.vstack([filtered.log_derivatives, by_slopes]))

    def fit(self, history: History, previous: Fit | None) -> Fit:
        estimate = self.maximise_likelihood(history, previous)
        params = self.published(estimate.standardised_params, estimate.sd)
        return Fit(GarchState(estimate), params | {"persistence": persistence(params)}, estimate.converged)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """Beyond the first step, the expected variance follows h' = omega + persistence * h."""
        estimate: GarchEstimate = fit.state.estimate
        first_step = self.recursion(estimate.standardised_params, estimate.sample(history)).variances[origins + 1]
        paths = ar1_paths(
            first_step, estimate.standardised_params["omega"], fit.parameters["persistence"], history.max_horizon
        )
        return estimate.forecast_scale * paths


class GjrGarch(Garch):
    """GARCH in which a fall raises the variance more than a rise.

    h' = omega + (alpha + gamma [e < 0]) e^2 + beta h
    """

    cited_works = (GJR,)
    bounds: ClassVar = {"omega": INTERCEPT_BOUNDS, "alpha": UNIT_INTERVAL, "gamma": (-1.0, 2.0), "beta": UNIT_INTERVAL}
    # The persistence under symmetric shocks is at most 1, and a fall cannot lower the variance.
    sums: ClassVar = [({"alpha": 1, "gamma": 0.5, "beta": 1}, 1), ({"alpha": -1, "gamma": -1}, 0)]
    starting_values: ClassVar = [
        (0.03, 0.02, 0.08, 0.91),  # Typical of stocks.
        (0.004, 0.03, -0.02, 0.976),  # A slow reaction, which is stronger after a rise.
        (0.4, 0.1, 0.1, 0.45),  # A short memory.
    ]

    distribution: DistributionName = "t"


def persistence(params: Parameters) -> float:
    """Return alpha + gamma E[z^2; z < 0] + beta, from parameters in the form that the tables show.

    The expectation is the share of the shocks' variance that falls supply, which is a half unless they are skewed.
    """
    downside_share = 0.5
    if "lambda" in params and "gamma" in params:
        from arch.univariate import SkewStudent

        downside_share = SkewStudent().partial_moment(2, 0.0, [params["eta"], params["lambda"]])
    return params["alpha"] + params.get("gamma", 0.0) * downside_share + params["beta"]


def filter_garch(
    params: Parameters, residuals: Floats, intercept_factors: Floats, presample: float
) -> FilteredVariance:
    """Run the GJR-GARCH recursion over n residuals, or the plain one if `params` has no gamma.

    `intercept_factors`, of shape (n + 1,), multiply each period's omega. The derivatives are by mu, omega, alpha,
    gamma if there is one, and beta.
    """
    equation = params["omega"], params["alpha"], params.get("gamma", 0.0), params["beta"]
    return FilteredVariance(*_garch_kernel(residuals, intercept_factors, presample, *equation, "gamma" in params))


@kernel
def _garch_kernel(
    residuals: Floats,
    intercept_factors: Floats,
    presample: float,
    omega: float,
    alpha: float,
    gamma: float,
    beta: float,
    has_gamma: bool,
) -> tuple[Floats, Floats]:
    """Return the fields of `FilteredVariance`: h, and the derivatives of log h by each parameter."""
    periods = len(intercept_factors)
    variances = np.empty(periods)
    log_derivatives = np.empty((4 + has_gamma, periods))
    # The next variables describe the previous period. At first, falls supply half of the presample variance.
    variance = square = presample
    downside_square = presample / 2
    residual = square_coefficient = 0.0
    # Each derivative of h follows a recursion of its own, with the same beta.
    by_mu = by_omega = by_alpha = by_gamma = by_beta = 0.0
    for t in range(periods):
        by_mu = beta * by_mu - 2 * square_coefficient * residual
        by_omega = beta * by_omega + intercept_factors[t]
        by_alpha = beta * by_alpha + square
        by_gamma = beta * by_gamma + downside_square
        by_beta = beta * by_beta + variance
        variances[t] = variance = (
            omega * intercept_factors[t] + alpha * square + gamma * downside_square + beta * variance
        )
        inverse = 1 / variance
        log_derivatives[0, t], log_derivatives[1, t] = by_mu * inverse, by_omega * inverse
        log_derivatives[2, t], log_derivatives[3, t] = by_alpha * inverse, by_gamma * inverse
        # Without a gamma, beta takes over its row.
        log_derivatives[3 + has_gamma, t] = by_beta * inverse
        # The period after the last has no residual, and what is computed for it below is never used.
        residual = residuals[min(t, len(residuals) - 1)]
        square = residual * residual
        is_fall = 1.0 * (residual < 0)
        downside_square = is_fall * square
        square_coefficient = alpha + gamma * is_fall
    return variances, log_derivatives
