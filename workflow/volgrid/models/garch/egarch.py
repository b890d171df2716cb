"""Exponential GARCH. It supplies its recursion to `ReturnsModel`, which fits it on returns of variance 1."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel
from volgrid.core.winsorising import winsorised_mean
from volgrid.models.base import Fit, History
from volgrid.models.garch.returns_model import (
    UNBOUNDED,
    UNIT_INTERVAL,
    VARIANCE_LIMIT_FACTOR,
    FilteredVariance,
    GarchSample,
    GarchState,
    Parameters,
    ReturnsModel,
    variance_limits,
)
from volgrid.models.path_building import ar1_paths
from volgrid.works import Work

NELSON = Work(
    "Nelson, D. B.",
    1991,
    "Conditional heteroskedasticity in asset returns: A new approach",
    "Econometrica",
    59,
    "347-370",
)

# During the search, the variance is limited only as far as is needed to prevent overflow.
SEARCH_VARIANCE_LIMITS = np.array([[1e-12], [1e12]])


@dataclass(frozen=True)
class EgarchState(GarchState):
    """`corrections`, of shape (max_horizon,), are the factors from exp(E log h) to E h at each step."""

    corrections: Floats


class Egarch(ReturnsModel):
    """GARCH for the log variance, with a separate effect of a shock's sign, scaled to the estimator.

        log h' = omega + alpha (|z| - sqrt(2 / pi)) + gamma z + beta log h

    h is a period's conditional variance, h' is the next period's, and z is the standardised residual.
    """

    cited_works = (NELSON,)
    # Unlike in arch, alpha cannot be negative. If it were, a variance that is too low would make the next one lower
    # still, and forecasts would collapse. Omega's bounds are the logarithms of 10,000 and of its inverse.
    bounds: ClassVar = {"omega": (-9.2, 9.2), "alpha": (0.0, np.inf), "gamma": UNBOUNDED, "beta": UNIT_INTERVAL}
    starting_values: ClassVar = [
        (0.0, 0.15, -0.05, 0.95),  # Typical of daily returns.
        (0.0, 0.02, -0.08, 0.99),  # A long memory, driven by the shocks' sign.
        (0.0, 0.25, 0.0, 0.5),  # A short memory.
    ]

    def recursion(
        self, params: Parameters, sample: GarchSample, limits: Floats = SEARCH_VARIANCE_LIMITS
    ) -> FilteredVariance:
        """Run the equation, with h clipped to `limits`: the lowest and highest h, of shape (2, 1) or (2, n + 1)."""
        equation = params["omega"], params["alpha"], params["gamma"], params["beta"]
        residuals = sample.returns - params["mu"]
        return FilteredVariance(*_egarch_kernel(residuals, np.log(sample.presample), np.log(limits), *equation))

    def rescaled(self, params: Parameters, factor: float) -> dict[str, float]:
        omega = params["omega"] + (1 - params["beta"]) * np.log(factor**2)
        return {**params, "mu": params["mu"] * factor, "omega": omega}

    def is_usable(self, params: Parameters, sample: GarchSample) -> bool:
        """Return whether the filter is invertible: whether an error in log h fades on average, and does not grow."""
        z = self.standardised_residuals(params, sample)
        # The growth is the size of the derivative of log h' by log h.
        error_growth = np.abs(params["beta"] - (params["alpha"] * np.abs(z) + params["gamma"] * z) / 2)
        return bool(np.log(np.maximum(error_growth, 1e-12)).mean() < 0)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        estimate = self.maximise_likelihood(history, previous)
        params = estimate.standardised_params
        z = self.standardised_residuals(params, estimate.sample(history))
        # E h is exp(E log h) times E exp(beta^k news) for the shock k periods earlier, for each shock still to come.
        # Under Student's t that expectation is infinite, so it is taken over the training residuals, with a cap.
        news = params["alpha"] * (np.abs(z) - np.sqrt(2 / np.pi)) + params["gamma"] * z
        news = np.minimum(news, np.log(VARIANCE_LIMIT_FACTOR))
        weights = params["beta"] ** np.arange(history.max_horizon - 1)
        corrections = np.cumprod([1.0, *winsorised_mean(np.exp(weights[:, None] * news))])
        return self.as_fit(EgarchState(estimate, corrections))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: EgarchState = fit.state
        params = state.estimate.standardised_params
        sample = state.estimate.sample(history)
        limits = variance_limits(sample.returns - params["mu"])
        first_step = self.recursion(params, sample, limits).variances[origins + 1]
        log_paths = ar1_paths(np.log(first_step), params["omega"], params["beta"], history.max_horizon)
        return state.estimate.forecast_scale * np.exp(log_paths) * state.corrections


@kernel
def _egarch_kernel(
    residuals: Floats, log_presample: float, log_limits: Floats, omega: float, alpha: float, gamma: float, beta: float
) -> tuple[Floats, Floats]:
    """Return the fields of `FilteredVariance`. The derivatives are by mu, omega, alpha, gamma and beta."""
    variances = np.empty(len(residuals) + 1)
    log_derivatives = np.empty((5, len(residuals) + 1))
    # The next variables describe the previous period. `by_z` and `by_log_variance` are the derivatives of log h' by z
    # and by log h.
    log_variance = log_presample
    z = centred_size = inverse_sd = by_z = by_log_variance = 0.0
    for t in range(len(variances)):
        for i, direct_effect in enumerate((-by_z * inverse_sd, 1.0, centred_size, z, log_variance)):
            log_derivatives[i, t] = direct_effect + (by_log_variance * log_derivatives[i, t - 1] if t else 0.0)
        column = min(t, log_limits.shape[1] - 1)
        log_variance = omega + alpha * centred_size + gamma * z + beta * log_variance
        log_variance = min(max(log_variance, log_limits[0, column]), log_limits[1, column])
        inverse_sd = np.exp(-log_variance / 2)
        variances[t] = 1 / inverse_sd**2
        # The period after the last has no residual, and what is computed for it below is never used.
        z = residuals[min(t, len(residuals) - 1)] * inverse_sd
        centred_size = abs(z) - np.sqrt(2 / np.pi)
        by_z = gamma + np.copysign(alpha, z)
        by_log_variance = beta - by_z * z / 2
    return variances, log_derivatives
