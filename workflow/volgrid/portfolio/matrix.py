"""The covariance matrix that an optimiser gets, and the minimum-variance portfolio that tests it."""

import numpy as np

from volgrid.arrays import Flags, Floats
from volgrid.portfolio.correlation_models import unit_diagonal
from volgrid.portfolio.correlations import Correlations
from volgrid.portfolio.prices import Prices
from volgrid.portfolio.spreads import Spreads

# Volatility forecasts err, so a hedge leaves this much more of each asset's own variance than the correlations say.
SLIPPAGE = 0.3
USUAL_PERIODS = 500
BISECTIONS = 40


def covariance_matrix(
    spreads: Spreads, forecast: Correlations, model: str, horizon: int, chosen: Flags
) -> Floats | None:
    """Per period over the horizon, among the `chosen` assets; None if any of them lacks a forecast."""
    found, origin = spreads.found, forecast.origin
    paths = found.sums[horizon][origin, chosen] / horizon
    volatilities = np.sqrt(found.factor[origin, chosen] * paths)
    if not (forecast.known[chosen].all() and np.isfinite(volatilities).all()):
        return None
    recent = found.next_period[max(origin + 1 - USUAL_PERIODS, 0) : origin + 1, chosen]
    rise = np.log(paths / found.pace[origin, chosen]) - np.nanmean(np.log(recent), axis=0)
    correlation = forecast.over(model, horizon)[np.ix_(chosen[forecast.known], chosen[forecast.known])]
    covariance = cautious(correlation, rise - rise.mean()) * np.outer(volatilities, volatilities)
    return spreads.respected_in(covariance, chosen, origin, horizon)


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
