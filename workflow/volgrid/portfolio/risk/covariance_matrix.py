"""The assets' covariance matrix, its cautious form for optimisers, and the minimum-variance portfolio that tests it.

`volgrid.covariance` returns these matrices, and the minimum-variance backtest trades on the cautious form. Covariances
are of log returns per period.
"""

from typing import Literal

import numpy as np

from volgrid.core.arrays import Flags, Floats
from volgrid.portfolio.risk.correlation_models import unit_diagonal
from volgrid.portfolio.risk.correlations import OriginCorrelations
from volgrid.portfolio.risk.prices import MIN_CAPITAL_SHARE, AlignedPrices
from volgrid.portfolio.risk.scenarios import ScenarioSimulator

# Volatility forecasts have errors, so a hedge leaves more risk than the correlations say. The cautious matrix raises
# each asset's residual variance, which the other assets cannot hedge, by this share.
RESIDUAL_VARIANCE_MARKUP = 0.3
# A rise in an asset's variance is measured against its geometric mean over this many periods, or about two years.
BASELINE_PERIODS = 500
# This many bisections find a number between 0 and 1 to within 1e-12.
BISECTIONS = 40
# Each variance is raised by this share before solving. That makes a singular matrix solvable, and barely moves any
# other.
RIDGE_SHARE = 1e-8


def covariance_matrix(
    simulator: ScenarioSimulator,
    correlations: OriginCorrelations,
    model: str,
    horizon: int,
    assets: Flags,
    kind: Literal["plain", "cautious", "cautious_dated"] = "plain",
) -> Floats | None:
    """Return the `assets`' covariances per period over the horizon, or None if one of them lacks a forecast.

    `model` names the correlation model. The `plain` matrix gives a portfolio of these assets the volatility of its
    outlook. The `cautious` matrix trusts hedges less, and uses the correlations that the markets would have if they
    closed together. `cautious_dated` uses the correlations of returns with the same date instead, as a backtest
    observes them.
    """
    forecasts, origin = simulator.forecasts, correlations.origin
    volatilities = np.sqrt(forecasts.horizon_variances(origin, horizon)[assets] / horizon)
    if not (correlations.covered[assets].all() and np.isfinite(volatilities).all()):
        return None
    if kind == "plain":
        correlation = correlations.matrix(model, horizon, assets)
    else:
        forecast = correlations.synchronised if kind == "cautious" else correlations.dated
        selected = assets[correlations.covered]
        baseline = forecasts.next_variance[max(origin + 1 - BASELINE_PERIODS, 0) : origin + 1, assets]
        current = forecasts.path_sums[horizon][origin, assets] / horizon / forecasts.trading_frequency[origin, assets]
        log_rises = np.log(current) - np.nanmean(np.log(baseline), axis=0)
        correlation = cautious_correlation(
            forecast.matrix(model, horizon)[np.ix_(selected, selected)], log_rises - log_rises.mean()
        )
    covariance = correlation * np.outer(volatilities, volatilities)
    return simulator.spreads.adjust_covariance(
        covariance, assets, origin, horizon, simulator.past_origins(assets, origin)
    )


def cautious_correlation(correlation: Floats, excess_log_rises: Floats) -> Floats:
    """Raise each asset's residual variance, while keeping the variance of the first principal component.

    `excess_log_rises` is the log of each asset's variance over its baseline, less the mean of that over the assets. A
    rise that the others do not share, as before a company's earnings, is added to the residual variance, so that an
    optimiser does not mistake the asset for a better hedge.
    """
    from scipy.linalg import eigh

    residual_variances = 1 / np.diag(np.linalg.inv(correlation))
    markups = RESIDUAL_VARIANCE_MARKUP + np.expm1(np.maximum(excess_log_rises, 0))
    widened = correlation + np.diag(residual_variances * markups)
    [first_eigenvalue], eigenvectors = eigh(correlation, subset_by_index=[len(correlation) - 1] * 2)
    loadings = eigenvectors[:, 0] * np.sqrt(first_eigenvalue)
    # Widening lowers all correlations. Bisect for the share of the first component that restores its variance.
    low, high = 0.0, 1.0
    for _ in range(BISECTIONS):
        share = (low + high) / 2
        direction = eigenvectors[:, 0] / np.sqrt((1 - share) * np.diag(widened) + share * loadings**2)
        variance = (1 - share) * direction @ widened @ direction + share * (direction @ loadings) ** 2
        low, high = (share, high) if variance < first_eigenvalue else (low, share)
    return unit_diagonal((1 - low) * widened + low * np.outer(loadings, loadings))


def minimum_variance_weights(covariance: Floats, is_held: Flags) -> Floats:
    """Return the fully invested minimum-variance weights, with shorts allowed.

    `covariance` spans only the assets that `is_held` marks. The weights span all assets, and are 0 for the others.
    """
    ridge = np.diag(RIDGE_SHARE * np.diag(covariance) + 1e-30)
    unscaled = np.linalg.solve(covariance + ridge, np.ones(len(covariance)))
    weights = np.zeros(len(is_held))
    weights[is_held] = unscaled / unscaled.sum()
    return weights


def returns_and_turnover(target_weights: dict[int, Floats], prices: AlignedPrices, every: int) -> tuple[Floats, Floats]:
    """Return a strategy's simple return after each origin, and the share of its capital that it trades there.

    The `target_weights` of an origin apply for `every` periods, and the positions are traded back to them each period.
    Where none apply, the return is NaN and nothing is traded.
    """
    weights = np.full(prices.returns.shape, np.nan)
    for origin, target in target_weights.items():
        weights[origin : origin + every] = target
    asset_returns = np.expm1(np.nan_to_num(prices.returns[1:]))
    returns = (weights[:-1] * asset_returns).sum(axis=1)
    drifted_weights = weights[:-1] * (1 + asset_returns) / np.maximum(1 + returns, MIN_CAPITAL_SHARE)[:, None]
    turnover = np.nan_to_num(np.abs(weights[1:] - drifted_weights).sum(axis=1))
    return np.append(returns, np.nan), np.append(0.0, turnover)
