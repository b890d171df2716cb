"""The portfolio that a covariance forecast takes for the safest: fully invested, with short positions allowed."""

import numpy as np

from volgrid.arrays import Flags, Floats
from volgrid.portfolio.prices import Prices

# Of each variance. It lets a singular matrix be solved, and changes no other.
RIDGE = 1e-8


def safest_weights(covariance: Floats, held: Flags) -> Floats:
    """`covariance` spans the `held` assets, and the weights all assets."""
    ridge = np.diag(RIDGE * np.diag(covariance) + 1e-30)
    solved, weights = np.linalg.solve(covariance + ridge, np.ones(len(covariance))), np.zeros(len(held))
    weights[held] = solved / solved.sum()
    return weights


def trade(chosen: dict[int, Floats], prices: Prices, every: int) -> tuple[Floats, Floats]:
    """The simple return after each origin and the share of capital traded at it; NaN where nothing was chosen.

    The weights that were chosen at an origin are kept for `every` periods.
    """
    weights = np.full(prices.returns.shape, np.nan)
    for origin, values in chosen.items():
        weights[origin : origin + every] = values
    moves = np.expm1(np.nan_to_num(prices.returns[1:]))
    returns = (weights[:-1] * moves).sum(axis=1)
    drifted = weights[:-1] * (1 + moves) / np.maximum(1 + returns, 1e-4)[:, None]
    traded = np.nan_to_num(np.abs(weights[1:] - drifted).sum(axis=1))
    return np.append(returns, np.nan), np.concatenate([[0.0], traded])
