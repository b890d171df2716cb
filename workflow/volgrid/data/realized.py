"""Realized measures of one period's variance, from its intraday log returns.

`intraday.py` calls `realized_measure` for each period, if an estimator asks for anything but the realized variance or
the bipower variation at the asset's sampling interval, which are always computed. The papers behind the measures are
declared in `estimators.py`. Every result is in squared log returns per period.
"""

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.data.estimators import Estimator

# The constant c in the Parzen kernel's optimal bandwidth, from Barndorff-Nielsen et al. (2009).
PARZEN_CONSTANT = 3.5134


def realized_measure(estimator: Estimator, returns: Floats, coarse_returns: Floats) -> float:
    """Return the estimator's measure of the M `returns` r, or NaN if they are too few or the result is negative.

    - realized: sum of r[i]^2
    - bipower: pi / 2 * sum of |r[i]| |r[i-1]|
    - minrv: pi / (pi - 2) * M / (M - 1) * sum of min(|r[i]|, |r[i-1]|)^2
    - medrv: pi / (6 - 4 sqrt(3) + pi) * M / (M - 2) * sum of median(|r[i-1]|, |r[i]|, |r[i+1]|)^2

    `returns` are sampled at the estimator's interval. If it has none, they are sampled at the interval in the asset's
    setting `sampling`, or at every price for `kernel` and `two_scale`. `coarse_returns` are the same period's returns
    at the asset's interval, such as five minutes. They set the default bandwidths of `kernel` and `two_scale`.
    """
    count, abs_returns = len(returns), np.abs(returns)
    match estimator.measure:
        case "realized":
            value = float(returns @ returns)
        case "bipower" if count > 1:
            value = float(np.pi / 2 * abs_returns[1:] @ abs_returns[:-1])
        case "minrv" if count > 1:
            minima = np.minimum(abs_returns[1:], abs_returns[:-1])
            value = float(np.pi / (np.pi - 2) * count / (count - 1) * minima @ minima)
        case "medrv" if count > 2:
            medians = np.median([abs_returns[2:], abs_returns[1:-1], abs_returns[:-2]], axis=0)
            value = float(np.pi / (6 - 4 * np.sqrt(3) + np.pi) * count / (count - 2) * medians @ medians)
        case "kernel":
            bandwidth = estimator.bandwidth or _optimal_bandwidth(returns, coarse_returns)
            value = realized_kernel(returns, bandwidth, estimator.weights)
        case "two_scale":
            prices_per_interval = round(count / max(len(coarse_returns), 1))
            value = two_scale_variance(returns, estimator.bandwidth or max(prices_per_interval, 2))
        case _:
            value = np.nan
    return value if value >= 0 else np.nan


def _optimal_bandwidth(returns: Floats, coarse_returns: Floats) -> int:
    """Return c (noise variance / integrated variance)^(2/5) M^(3/5), rounded up, for M returns.

    The noise variance is estimated as the sum of squared `returns` over twice the number that are not zero, and the
    integrated variance as the sum of squared `coarse_returns`.
    """
    noise_variance = returns @ returns / (2 * max(int(np.count_nonzero(returns)), 1))
    noise_to_signal = noise_variance / (coarse_returns @ coarse_returns) if coarse_returns.any() else 0.0
    return int(np.ceil(PARZEN_CONSTANT * noise_to_signal**0.4 * len(returns) ** 0.6))


def realized_kernel(returns: Floats, bandwidth: int, weights: str) -> float:
    """Return the sum of squares plus twice the weighted autocovariances at lags h = 1..bandwidth.

    Parzen's weights, a function of x = h / (bandwidth + 1), keep the result from being negative. The rectangular
    weights M / (M - h) only make up for the terms that an autocovariance of M returns lacks.
    """
    lags = np.arange(1, min(bandwidth, len(returns) - 1) + 1)
    x = lags / (bandwidth + 1)
    parzen = np.where(x < 0.5, 1 - 6 * x**2 + 6 * x**3, 2 * (1 - x) ** 3)
    lag_weights = parzen if weights == "parzen" else len(returns) / (len(returns) - lags)
    autocovariances = np.array([returns[lag:] @ returns[:-lag] for lag in lags])
    return float(returns @ returns + 2 * lag_weights @ autocovariances)


def two_scale_variance(returns: Floats, slow_step: int) -> float:
    """Return (slow RV - w * fast RV) / (1 - w), the two-scale realized variance with its small-sample correction.

    The fast RV uses every price, and mostly measures noise. The slow RV is the mean over the K grids that take every
    K-th price, where K is `slow_step`. With n prices, w = (n - K + 1) / (K n).
    """
    log_prices = np.append(0.0, np.cumsum(returns))
    if len(log_prices) <= slow_step:
        return np.nan
    slow_returns = log_prices[slow_step:] - log_prices[:-slow_step]
    w = (len(log_prices) - slow_step + 1) / slow_step / len(log_prices)
    return float((slow_returns @ slow_returns / slow_step - w * returns @ returns) / (1 - w))
