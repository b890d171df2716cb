"""Realized measures of one period's intraday log returns. NaN is a period that has too few, or a value under zero."""

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.data.estimators import Estimator

# Of the Parzen kernel's best bandwidth, as its authors give it.
PARZEN_CONSTANT = 3.5134


def measure_of(estimator: Estimator, returns: Floats, usual: Floats) -> float:
    """`usual` are the same period's returns at the asset's own sampling, from which a bandwidth is chosen."""
    count, sizes = len(returns), np.abs(returns)
    match estimator.measure:
        case "realized":
            return float(returns @ returns)
        case "bipower" if count > 1:
            return float(np.pi / 2 * sizes[1:] @ sizes[:-1])
        case "minrv" if count > 1:
            least = np.minimum(sizes[1:], sizes[:-1])
            return float(np.pi / (np.pi - 2) * count / (count - 1) * least @ least)
        case "medrv" if count > 2:
            middle = np.median([sizes[2:], sizes[1:-1], sizes[:-2]], axis=0)
            return float(np.pi / (6 - 4 * np.sqrt(3) + np.pi) * count / (count - 2) * middle @ middle)
        case "kernel":
            value = kernel(returns, estimator.bandwidth or _best_bandwidth(returns, usual), estimator.weights)
        case "two_scale":
            value = two_scale(returns, estimator.bandwidth or max(round(count / max(len(usual), 1)), 2))
        case _:
            value = np.nan
    return value if value >= 0 else np.nan


def _best_bandwidth(returns: Floats, usual: Floats) -> int:
    noise = returns @ returns / (2 * max(int(np.count_nonzero(returns)), 1))
    share = noise / (usual @ usual) if usual.any() else 0.0
    return int(np.ceil(PARZEN_CONSTANT * share**0.4 * len(returns) ** 0.6))


def kernel(returns: Floats, bandwidth: int, weights: str) -> float:
    """The sum of squares plus twice the weighted autocovariances. Parzen's weights keep it positive."""
    lags = np.arange(1, min(bandwidth, len(returns) - 1) + 1)
    x = lags / (bandwidth + 1)
    parzen = np.where(x < 0.5, 1 - 6 * x**2 + 6 * x**3, 2 * (1 - x) ** 3)
    by_lag = parzen if weights == "parzen" else len(returns) / (len(returns) - lags)
    return float(returns @ returns + 2 * by_lag @ np.array([returns[lag:] @ returns[:-lag] for lag in lags]))


def two_scale(returns: Floats, slow: int) -> float:
    """The mean variance of all grids of every so many prices, less the noise."""
    prices = np.append(0.0, np.cumsum(returns))
    if len(prices) <= slow:
        return np.nan
    moves, share = prices[slow:] - prices[:-slow], (len(prices) - slow + 1) / slow / len(prices)
    return float((moves @ moves / slow - share * returns @ returns) / (1 - share))
