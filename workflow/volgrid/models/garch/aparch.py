"""Asymmetric power ARCH. It supplies its recursion to `ReturnsModel`, which fits it on returns of variance 1.

The recursion is in a power of the volatility, so the expected variance beyond one step has no closed form. It is
computed by numerical integration over the training window's shocks, and not by simulation.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.winsorising import winsorise
from volgrid.models.base import Fit, History
from volgrid.models.garch.returns_model import (
    INTERCEPT_BOUNDS,
    UNIT_INTERVAL,
    FilteredVariance,
    GarchSample,
    GarchState,
    Parameters,
    ReturnsModel,
    variance_limits,
)
from volgrid.models.setting_types import RefitEvery, RefitGrowth
from volgrid.models.smoothing import ar1_filter
from volgrid.works import Work

APARCH = Work(
    "Ding, Z. and Granger, C. W. J. and Engle, R. F.",
    1993,
    "A long memory property of stock market returns and a new model",
    "Journal of Empirical Finance",
    1,
    "83-106",
)

# The log variances, relative to the window's variance, at which expectations are computed. Splines fill the gaps.
LOG_VARIANCE_GRID = np.linspace(-16, 16, 97)
# The training shocks are grouped into this many bins, so that the integration's cost does not grow with the window.
SHOCK_BINS = 100


@dataclass(frozen=True)
class AparchState(GarchState):
    """The estimate, and a discrete distribution of m in s' = omega + m s, with a value for each bin of the shocks."""

    multipliers: Floats
    probabilities: Floats


class Aparch(ReturnsModel):
    """Asymmetric GARCH for a fitted power of volatility, scaled to the estimator.

        s' = omega + alpha (|e| - gamma e)^delta + beta s, where s = h^(delta / 2)

    h is a period's conditional variance, s' is the next period's s, and e is the return less its mean.
    """

    cited_works = (APARCH,)
    cold_start_every = 8
    bounds: ClassVar = {
        "omega": INTERCEPT_BOUNDS,
        "alpha": UNIT_INTERVAL,
        "gamma": (-0.9997, 0.9997),
        "beta": UNIT_INTERVAL,
        "delta": (0.05, 4.0),
    }
    sums: ClassVar = [({"alpha": 1, "beta": 1}, 1)]
    starting_values: ClassVar = [
        (0.04, 0.08, 0.3, 0.89, 1.3),  # Typical of daily returns.
        (0.005, 0.015, 0.3, 0.98, 1.8),  # A slow reaction.
        (0.005, 0.015, 0.95, 0.98, 1.1),  # A slow reaction, to falls alone.
        (0.015, 0.04, 0.7, 0.95, 0.6),  # A low power.
        (0.5, 0.2, 0.0, 0.3, 1.3),  # A short memory.
    ]

    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.015

    def recursion(self, params: Parameters, sample: GarchSample) -> FilteredVariance:
        alpha, gamma, beta, delta = params["alpha"], params["gamma"], params["beta"], params["delta"]
        residuals = sample.returns - params["mu"]
        # From here on, entry t of an array is what drives period t. The presample volatility drives the first period.
        sizes = np.maximum(np.concatenate([[np.sqrt(sample.presample)], np.abs(residuals) - gamma * residuals]), 1e-100)
        residuals = np.concatenate([[0.0], residuals])
        log_sizes = np.log(sizes)
        powers = np.exp(delta * log_sizes)
        # The value of s before the first period enters the recursion as a part of its first input.
        presample_s = np.concatenate([powers[:1], np.zeros(len(powers) - 1)])
        s = ar1_filter(params["omega"] + alpha * powers + beta * presample_s, beta)
        log_s = np.log(s)

        by_size = alpha * delta * powers / sizes
        direct_effects = [
            by_size * (gamma - np.sign(residuals)) * (residuals != 0),  # mu
            np.ones(len(sizes)),  # omega
            powers,  # alpha
            -by_size * residuals,  # gamma
            np.append(powers[0], s[:-1]),  # beta
            (alpha * powers + beta * presample_s) * log_sizes,  # delta
        ]
        # log h = 2 / delta log s, so delta also acts through that exponent.
        log_derivatives = ar1_filter(np.array(direct_effects), beta) * (2 / delta / s)
        log_derivatives[-1] -= 2 / delta**2 * log_s
        return FilteredVariance(np.exp(2 / delta * log_s), log_derivatives)

    def rescaled(self, params: Parameters, factor: float) -> dict[str, float]:
        return {**params, "mu": params["mu"] * factor, "omega": params["omega"] * factor ** params["delta"]}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        """Estimate the parameters, and bin the multiplier m = beta + alpha (|z| - gamma z)^delta of the shocks z."""
        estimate = self.maximise_likelihood(history, previous)
        params = estimate.standardised_params
        z = self.standardised_residuals(params, estimate.sample(history))
        sizes = np.sqrt(winsorise(z**2)) * (1 - params["gamma"] * np.sign(z))
        counts, _ = np.histogram(sizes, SHOCK_BINS)
        power_sums, _ = np.histogram(sizes, SHOCK_BINS, weights=sizes ** params["delta"])
        # With a large delta, alpha + beta <= 1 does not stop the mean of s from exploding. This keeps E m at most 1.
        alpha = min(params["alpha"], (1 - params["beta"]) * len(z) / power_sums.sum())
        multipliers = params["beta"] + alpha * power_sums[counts > 0] / counts[counts > 0]
        return self.as_fit(AparchState(estimate, multipliers, counts[counts > 0] / len(z)))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """Forecast by the recursion g_k(h) = E g_(k-1)(h'), where g_k(h) is the expected variance k periods after h.

        g_0(h) = h, and the expectation is over the next shock. Each log g_k is a spline on LOG_VARIANCE_GRID.
        """
        from scipy.interpolate import CubicSpline

        state: AparchState = fit.state
        params = state.estimate.standardised_params
        exponent = params["delta"] / 2
        grid_ends = LOG_VARIANCE_GRID[0], LOG_VARIANCE_GRID[-1]
        # The next two arrays hold s' and log h' for each point of the grid and each bin of the shocks.
        next_s = params["omega"] + np.outer(np.exp(exponent * LOG_VARIANCE_GRID), state.multipliers)
        next_log_variances = np.clip(np.log(np.maximum(next_s, np.finfo(float).tiny)) / exponent, *grid_ends)

        sample = state.estimate.sample(history)
        variances = np.clip(self.recursion(params, sample).variances, *variance_limits(sample.returns - params["mu"]))
        log_first_step = np.clip(np.log(variances[origins + 1]), *grid_ends)
        log_expected = LOG_VARIANCE_GRID
        log_forecasts = []
        for _ in range(history.max_horizon):
            spline = CubicSpline(LOG_VARIANCE_GRID, log_expected)
            log_forecasts.append(spline(log_first_step))
            log_expected = np.log(np.exp(spline(next_log_variances)) @ state.probabilities)
        return state.estimate.forecast_scale * np.exp(np.transpose(log_forecasts))
