"""The covariance matrix of a book's assets, its cautious form for optimisers, and the portfolio that tests that."""

from typing import Literal

import numpy as np

from volgrid.core.arrays import Flags, Floats
from volgrid.portfolio.risk.correlation_models import unit_diagonal
from volgrid.portfolio.risk.correlations import Correlations
from volgrid.portfolio.risk.distribution import held_correlation
from volgrid.portfolio.risk.prices import Prices
from volgrid.portfolio.risk.scenarios import Simulator

# Volatility forecasts err, so a hedge leaves this much more of each asset's own variance than the correlations say.
SLIPPAGE = 0.3
USUAL_PERIODS = 500
BISECTIONS = 40
# The correlations of a matrix: a book's own, or the cautious ones, of synchronised returns or of returns as dated.
Use = Literal["book", "cautious", "cautious_dated"]


def covariance_matrix(
    simulator: Simulator, forecast: Correlations, model: str, horizon: int, chosen: Flags, correlation: Use = "book"
) -> Floats | None:
    """Per period over the horizon, among the `chosen` assets; None if any of them lacks a forecast."""
    found, origin = simulator.found, forecast.origin
    volatilities = np.sqrt(found.variances(origin, horizon)[chosen] / horizon)
    if not (forecast.known[chosen].all() and np.isfinite(volatilities).all()):
        return None
    matrix = held_correlation(forecast, model, horizon, chosen)
    if correlation != "book":
        among = np.ix_(chosen[forecast.known], chosen[forecast.known])
        source = forecast.synchronised if correlation == "cautious" else forecast.dated
        recent = found.next_period[max(origin + 1 - USUAL_PERIODS, 0) : origin + 1, chosen]
        paths = found.sums[horizon][origin, chosen] / horizon / found.pace[origin, chosen]
        rise = np.log(paths) - np.nanmean(np.log(recent), axis=0)
        matrix = cautious(source.over(model, horizon)[among], rise - rise.mean())
    covariance = matrix * np.outer(volatilities, volatilities)
    return simulator.spreads.respected_in(covariance, chosen, origin, horizon, simulator.periods(chosen, origin))


def cautious(correlation: Floats, rise: Floats) -> Floats:
    """The correlations with more variance that no other asset can hedge, and as much in their main direction as before.

    `rise` is the logarithm of each variance over its usual level, less the assets' mean. A rise that the others do not
    share, as before a company's results, is taken for the asset's own, lest an optimiser use it as a hedge.
    """
    from scipy.linalg import eigh

    unhedged = 1 / np.diag(np.linalg.inv(correlation))
    wider = correlation + np.diag(unhedged * (SLIPPAGE + np.expm1(np.maximum(rise, 0))))
    [largest], directions = eigh(correlation, subset_by_index=[len(correlation) - 1] * 2)
    main, low, high = directions[:, 0], 0.0, 1.0
    loadings = main * np.sqrt(largest)
    for _ in range(BISECTIONS):
        share = (low + high) / 2
        scaled = main / np.sqrt((1 - share) * np.diag(wider) + share * loadings**2)
        variance = (1 - share) * scaled @ wider @ scaled + share * (scaled @ loadings) ** 2
        low, high = (share, high) if variance < largest else (low, share)
    return unit_diagonal((1 - low) * wider + low * np.outer(loadings, loadings))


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
