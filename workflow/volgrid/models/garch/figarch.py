"""Fractionally integrated GARCH. It supplies its recursion to `ReturnsModel`, which fits it on returns of variance 1.

The model is computed in its ARCH(infinity) form, as a weighted sum of past squared residuals.
"""

from typing import ClassVar

import numpy as np
from scipy import fft

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Fit, History
from volgrid.models.garch.returns_model import (
    INTERCEPT_BOUNDS,
    FilteredVariance,
    GarchEstimate,
    GarchSample,
    GarchState,
    Parameters,
    ReturnsModel,
)
from volgrid.models.setting_types import RefitEvery, RefitGrowth
from volgrid.models.smoothing import ar1_filter
from volgrid.works import Work

FIGARCH = Work(
    "Baillie, R. T. and Bollerslev, T. and Mikkelsen, H. O.",
    1996,
    "Fractionally integrated generalized autoregressive conditional heteroskedasticity",
    "Journal of Econometrics",
    74,
    "3-30",
)

# The sum is cut off after this many lags, as in arch.
TRUNCATION_LAGS = 1000
# The formulas divide by 1 - d and by 1 - beta.
BELOW_ONE = (0.0, 1 - 1.5e-8)


class Figarch(ReturnsModel):
    """GARCH whose shocks fade slowly, scaled to the estimator.

        h = omega / (1 - beta) + [1 - (1 - phi L) (1 - L)^d / (1 - beta L)] e^2

    This is FIGARCH(1, d, 1). h is the conditional variance, e the return less its mean, and L the lag operator.
    """

    cited_works = (FIGARCH,)
    cold_start_every = 8
    bounds: ClassVar = {"omega": INTERCEPT_BOUNDS, "phi": (0.0, 0.5), "d": BELOW_ONE, "beta": BELOW_ONE}
    # The limits 2 phi + d <= 1 and beta <= phi + d keep every lag's weight from being negative.
    sums: ClassVar = [({"phi": 2, "d": 1}, 1), ({"phi": -1, "d": -1, "beta": 1}, 0)]
    # The starting values have a middling, a high and a low d.
    starting_values: ClassVar = [(0.05, 0.2, 0.4, 0.5), (0.02, 0.1, 0.75, 0.8), (0.3, 0.1, 0.15, 0.1)]

    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.015

    def recursion(self, params: Parameters, sample: GarchSample) -> FilteredVariance:
        omega, beta = params["omega"], params["beta"]
        residuals = sample.returns - params["mu"]
        weights = _lag_weights(params)
        # Every square before the window is the presample variance, so only departures from that need a convolution.
        size = fft.next_fast_len(len(residuals) + TRUNCATION_LAGS, real=True)
        lagged_inputs = np.pad([residuals**2 - sample.presample, -2 * residuals], ((0, 0), (1, 0)))
        squares_spectrum, by_mu_spectrum = fft.rfft(lagged_inputs, size)
        weight_spectra = fft.rfft(weights, size)
        products = np.vstack([weight_spectra[0] * by_mu_spectrum, weight_spectra * squares_spectrum])
        # Row 1 is the weighted sum of the squares. Rows 0, 2, 3 and 4 are its derivatives by mu, phi, d and beta.
        sums = fft.irfft(products, size)[:, : len(residuals) + 1]
        sums[1:] += sample.presample * weights.sum(axis=1, keepdims=True)
        variances = np.maximum(omega / (1 - beta) + sums[1], 1e-8)
        # The constant omega / (1 - beta) supplies the derivative by omega, which takes row 1, and a part of beta's.
        sums[1] = 1 / (1 - beta)
        sums[4] += omega / (1 - beta) ** 2
        return FilteredVariance(variances, sums / variances)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        return self.as_fit(GarchState(self.maximise_likelihood(history, previous)))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        estimate: GarchEstimate = fit.state.estimate
        params = estimate.standardised_params
        first_origin = origins.min()
        weights = np.append(_lag_weights(params)[0], np.zeros(history.max_horizon))
        residuals = estimate.sample(history).returns - params["mu"]
        squares = np.concatenate([np.full(TRUNCATION_LAGS - 1, estimate.presample), residuals**2])
        squares = squares[first_origin : origins.max() + TRUNCATION_LAGS]
        paths = np.empty((len(origins), history.max_horizon))
        for step in range(history.max_horizon):
            past_part = np.convolve(squares, weights[step : step + TRUNCATION_LAGS], "valid")[origins - first_origin]
            # The expectation of a squared residual after the origin is the forecast for its own period.
            future_part = paths[:, :step] @ weights[:step][::-1]
            paths[:, step] = params["omega"] / (1 - params["beta"]) + past_part + future_part
        return estimate.forecast_scale * paths


def _lag_weights(params: Parameters) -> Floats:
    """Return an array of shape (4, lags): the weight w of each lag of e^2, and its derivatives by phi, d and beta.

    With c the coefficients of 1 - (1 - L)^d, w[1] = d + phi - beta, and w[k] = beta w[k-1] + c[k] - phi c[k-1].
    """
    phi, d, beta = params["phi"], params["d"], params["beta"]
    k = np.arange(1, TRUNCATION_LAGS)
    c_over_d = np.cumprod(np.append(1.0, (k - d) / (k + 1)))
    # In the next three arrays, the first row is a value and the second is its derivative by d.
    c = np.array([d * c_over_d, c_over_d * (1 - d * np.cumsum(np.append(0.0, 1 / (k - d))))])
    previous_c = np.column_stack([[-1.0, 0.0], c[:, :-1]])
    increments, increments_by_d = c - phi * previous_c
    increments[0] -= beta
    weights = ar1_filter(increments, beta)
    direct_effects = np.array([-previous_c[0], increments_by_d, np.append(-1.0, weights[:-1])])
    return np.vstack([weights, ar1_filter(direct_effects, beta)])
