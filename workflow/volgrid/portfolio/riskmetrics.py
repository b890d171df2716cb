"""The benchmark: RiskMetrics' exponentially weighted covariance of returns, with normal tails."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from volgrid.arrays import Floats
from volgrid.portfolio.prices import Prices, log_return
from volgrid.risk.tails import Tails

NAME = "riskmetrics"
DECAY = 0.94


def covariances(prices: Prices, decay: float = DECAY) -> Iterator[Floats]:
    """The forecast from each period in turn. An asset's weights add up to 1 from its own first return."""
    count = len(prices.assets)
    products, weight = np.zeros((count, count)), np.zeros(count)
    for returns, present in zip(np.nan_to_num(prices.returns), ~np.isnan(prices.returns), strict=True):
        products *= decay
        products += np.outer(returns, returns)
        weight = decay * weight + present
        scale = np.maximum(weight, 1e-100) ** -0.5
        yield products * np.outer(scale, scale)


def normal_tails(variance: Floats, outcomes: Floats, levels: Floats) -> Tails:
    volatility, quantiles = np.sqrt(np.maximum(variance, 0)), ndtri(levels)
    means = -np.exp(-(quantiles**2) / 2) / np.sqrt(2 * np.pi) / levels
    var, es = (-log_return(np.expm1(np.outer(volatility, unit))) for unit in (quantiles, means))
    return Tails(var, es, ndtr(outcomes / np.maximum(volatility, 1e-100)), volatility)
