"""A portfolio's forecasts from every past origin, by a volatility model or by the RiskMetrics benchmark.

Each history has the VaR, ES and volatility of the portfolio, and the returns of the minimum-variance portfolio of the
same assets. `tables/backtest_tables.py` scores them. `weights` are fractions of capital, of shape (origins, assets).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.evaluation.scoring import Scoring
from volgrid.portfolio.risk.aligned_variances import RISKMETRICS_DECAY, AlignedVariances
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.correlations import walk_correlations
from volgrid.portfolio.risk.covariance_matrix import covariance_matrix, minimum_variance_weights, returns_and_turnover
from volgrid.portfolio.risk.distribution import portfolio_distributions
from volgrid.portfolio.risk.prices import AlignedPrices, holding_period_returns, log_return
from volgrid.portfolio.risk.scenarios import ScenarioSimulator
from volgrid.risk.tails import Tails


@dataclass(frozen=True)
class PortfolioHistory:
    """One method's forecasts of a portfolio. Arrays have a row for each origin.

    Attributes
    ----------
    tails
        By horizon: the VaR, the ES, the volatility, and the rank of the return that followed. NaN without a forecast.
    minimum_variance_returns
        The simple return of the minimum-variance portfolio in the period after each origin. NaN while it is not held.
    minimum_variance_turnover
        The share of that portfolio's capital that was traded at each origin.
    """

    tails: dict[int, Tails]
    minimum_variance_returns: Floats
    minimum_variance_turnover: Floats


def model_histories(
    stages: Iterable[tuple[AlignedVariances, Ints]],
    prices: AlignedPrices,
    weights: Floats,
    settings: CorrelationSettings,
    scoring: Scoring,
    first_traded: int,
    trading_horizon: int,
) -> dict[str, PortfolioHistory]:
    """Return one volatility model's history under each correlation model.

    Each of the `stages` has the assets' forecasts and the origins at which they apply. There are several if a newly
    listed asset has its history filled in from similar assets, since that backfill is estimated anew as it ages. The
    minimum-variance portfolio is held from the origin `first_traded`, and minimises the variance over the next
    `trading_horizon` periods.
    """
    realized = {horizon: holding_period_returns(prices, weights, horizon) for horizon in scoring.outlook_horizons}
    tails_by_model: dict[str, dict[int, Tails]] = {
        model: {horizon: _blank_tails(len(weights), len(scoring.risk.levels)) for horizon in realized}
        for model in settings.correlations
    }
    target_weights: dict[str, dict[int, Floats]] = {model: {} for model in settings.correlations}
    for forecasts, origins in stages:
        simulator = ScenarioSimulator(forecasts, weights, scoring.risk)
        for correlations in walk_correlations(forecasts, origins, settings.correlations, settings):
            origin = correlations.origin
            for horizon in scoring.outlook_horizons:
                for model, distribution in portfolio_distributions(simulator, correlations, horizon).items():
                    tails = tails_by_model[model][horizon]
                    tails.var[origin], tails.es[origin] = distribution.log_losses()
                    tails.rank[origin] = distribution.rank(realized[horizon][origin])
                    tails.volatility[origin] = np.sqrt(distribution.variance)
            is_held = weights[origin] != 0
            if _is_rebalanced(origin, first_traded, is_held, settings.rebalance_every):
                for model in settings.correlations:
                    matrix = covariance_matrix(
                        simulator, correlations, model, trading_horizon, is_held, "cautious_dated"
                    )
                    if matrix is not None:
                        target_weights[model][origin] = minimum_variance_weights(matrix, is_held)
    return {
        model: PortfolioHistory(
            tails_by_model[model], *returns_and_turnover(target_weights[model], prices, settings.rebalance_every)
        )
        for model in settings.correlations
    }


def benchmark_history(
    prices: AlignedPrices, weights: Floats, settings: CorrelationSettings, scoring: Scoring, first_traded: int
) -> PortfolioHistory:
    """Return the history of RiskMetrics: an exponentially weighted covariance, normal tails and square-root scaling."""
    variances = np.empty(len(weights))
    target_weights = {}
    for origin, covariance in enumerate(riskmetrics_covariances(prices)):
        variances[origin] = weights[origin] @ covariance @ weights[origin]
        is_held = weights[origin] != 0
        if _is_rebalanced(origin, first_traded, is_held, settings.rebalance_every):
            target_weights[origin] = minimum_variance_weights(covariance[np.ix_(is_held, is_held)], is_held)
    tails = {
        horizon: normal_tails(
            horizon * variances, holding_period_returns(prices, weights, horizon), np.array(scoring.risk.levels)
        )
        for horizon in scoring.outlook_horizons
    }
    return PortfolioHistory(tails, *returns_and_turnover(target_weights, prices, settings.rebalance_every))


def riskmetrics_covariances(prices: AlignedPrices) -> Iterator[Floats]:
    """Yield the exponentially weighted covariance matrix of the log returns up to each period.

    Each asset's weights are normalised over its own returns, so that a late listing does not start at zero variance.
    """
    products = np.zeros((len(prices.assets), len(prices.assets)))
    weight_sums = np.zeros(len(prices.assets))
    for returns, is_present in zip(np.nan_to_num(prices.returns), ~np.isnan(prices.returns), strict=True):
        products *= RISKMETRICS_DECAY
        products += np.outer(returns, returns)
        weight_sums = RISKMETRICS_DECAY * weight_sums + is_present
        scale = np.maximum(weight_sums, 1e-100) ** -0.5
        yield products * np.outer(scale, scale)


def normal_tails(variances: Floats, realized: Floats, levels: Floats) -> Tails:
    """Return the VaR and ES of normal log returns with a mean of zero, and the ranks of the `realized` ones."""
    volatilities = np.sqrt(np.maximum(variances, 0))
    quantiles = ndtri(levels)
    tail_means = -np.exp(-(quantiles**2) / 2) / np.sqrt(2 * np.pi) / levels
    # The round trip through simple returns applies the same cap on a loss as the models' forecasts have.
    var, es = (-log_return(np.expm1(np.outer(volatilities, multiples))) for multiples in (quantiles, tail_means))
    return Tails(var, es, ndtr(realized / np.maximum(volatilities, 1e-100)), volatilities)


def _is_rebalanced(origin: int, first_traded: int, is_held: Flags, every: int) -> bool:
    """Return whether the minimum-variance portfolio, which needs two assets, gets new weights at this origin.

    Weights last for `every` periods, so the first are set at the last scheduled origin up to `first_traded`.
    """
    return origin % every == 0 and origin + every > first_traded and is_held.sum() > 1


def _blank_tails(origin_count: int, level_count: int) -> Tails:
    var, es = np.full((2, origin_count, level_count), np.nan)
    return Tails(var, es, np.full(origin_count, np.nan), np.full(origin_count, np.nan))
