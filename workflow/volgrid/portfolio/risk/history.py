"""A book's forecasts from every origin, by one volatility model or by the benchmark."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.evaluation.scoring import Scoring
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.correlations import walk_correlations
from volgrid.portfolio.risk.covariance_matrix import covariance_matrix, safest_weights, trade
from volgrid.portfolio.risk.distribution import distributions
from volgrid.portfolio.risk.prices import Prices, log_return, outcomes
from volgrid.portfolio.risk.scenarios import Simulator
from volgrid.portfolio.risk.volatilities import Volatilities
from volgrid.risk.tails import Tails


@dataclass(frozen=True)
class BookHistory:
    """`tails` are by horizon. The rest are the return and the trade of the minimum-variance portfolio, by origin."""

    tails: dict[int, Tails]
    safest_returns: Floats
    safest_trades: Floats


def model_histories(
    stages: Iterable[tuple[Volatilities, Ints]],
    prices: Prices,
    weights: Floats,
    options: CorrelationSettings,
    scoring: Scoring,
    first: int,
    ahead: int,
) -> dict[str, BookHistory]:
    """By correlation model. Each of the `stages` has forecasts, and the origins that they serve.

    The minimum-variance portfolio is held from origin `first`, and looks `ahead` periods.
    """
    following = {horizon: outcomes(prices, weights, horizon) for horizon in scoring.outlook_horizons}
    safest: dict[str, dict[int, Floats]] = {model: {} for model in options.correlations}
    by_model = {model: {h: _blank(len(weights), scoring.risk.levels) for h in following} for model in safest}
    for found, origins in stages:
        simulator = Simulator(found, weights, scoring.risk)
        for forecast in walk_correlations(found, origins, options.correlations, options):
            origin, held = forecast.origin, weights[forecast.origin] != 0
            for horizon in scoring.outlook_horizons:
                for model, distribution in distributions(simulator, forecast, horizon).items():
                    tails = by_model[model][horizon]
                    tails.var[origin], tails.es[origin] = distribution.log_losses()
                    tails.rank[origin] = distribution.rank(following[horizon][origin])
                    tails.volatility[origin] = np.sqrt(distribution.variance)
            for model in options.correlations if _chooses(origin, first, held, options) else ():
                if (
                    covariance := covariance_matrix(simulator, forecast, model, ahead, held, "cautious_dated")
                ) is not None:
                    safest[model][origin] = safest_weights(covariance, held)
    return {m: BookHistory(by_model[m], *trade(safest[m], prices, options.rebalance_every)) for m in by_model}


def _chooses(origin: int, first: int, held: Flags, options: CorrelationSettings) -> bool:
    return origin % options.rebalance_every == 0 and origin + options.rebalance_every > first and held.sum() > 1


def _blank(periods: int, levels: Sequence[float]) -> Tails:
    var, es = np.full((2, periods, len(levels)), np.nan)
    return Tails(var, es, np.full(periods, np.nan), np.full(periods, np.nan))


# The benchmark is RiskMetrics' exponentially weighted covariance of returns, with normal tails.
DECAY = 0.94


def riskmetrics(prices: Prices) -> Iterator[Floats]:
    """The forecast from each period in turn. An asset's weights add up to 1 from its own first return."""
    count = len(prices.assets)
    products, weight = np.zeros((count, count)), np.zeros(count)
    for returns, present in zip(np.nan_to_num(prices.returns), ~np.isnan(prices.returns), strict=True):
        products *= DECAY
        products += np.outer(returns, returns)
        weight = DECAY * weight + present
        scale = np.maximum(weight, 1e-100) ** -0.5
        yield products * np.outer(scale, scale)


def normal_tails(variance: Floats, outcomes: Floats, levels: Floats) -> Tails:
    volatility, quantiles = np.sqrt(np.maximum(variance, 0)), ndtri(levels)
    means = -np.exp(-(quantiles**2) / 2) / np.sqrt(2 * np.pi) / levels
    var, es = (-log_return(np.expm1(np.outer(volatility, unit))) for unit in (quantiles, means))
    return Tails(var, es, ndtr(outcomes / np.maximum(volatility, 1e-100)), volatility)


def benchmark_history(
    prices: Prices, weights: Floats, options: CorrelationSettings, scoring: Scoring, first: int
) -> BookHistory:
    variance, safest = np.empty(len(weights)), {}
    for origin, covariance in enumerate(riskmetrics(prices)):
        variance[origin], held = weights[origin] @ covariance @ weights[origin], weights[origin] != 0
        if _chooses(origin, first, held, options):
            safest[origin] = safest_weights(covariance[np.ix_(held, held)], held)
    levels = np.array(scoring.risk.levels)
    tails = {h: normal_tails(h * variance, outcomes(prices, weights, h), levels) for h in scoring.outlook_horizons}
    return BookHistory(tails, *trade(safest, prices, options.rebalance_every))
