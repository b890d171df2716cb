"""A book's forecasts from every origin, by one volatility model or by the benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from volgrid.arrays import Flags, Floats
from volgrid.evaluation.scoring import Scoring
from volgrid.portfolio import riskmetrics
from volgrid.portfolio.correlation_models import Correlating
from volgrid.portfolio.correlations import walk_correlations
from volgrid.portfolio.distribution import distributions
from volgrid.portfolio.matrix import covariance_matrix, safest_weights, trade
from volgrid.portfolio.prices import Prices, outcomes
from volgrid.portfolio.scenarios import Simulator
from volgrid.portfolio.volatilities import Volatilities
from volgrid.risk.tails import Tails


@dataclass(frozen=True)
class History:
    """`tails` are by horizon. The rest are the return and the trade of the minimum-variance portfolio, by origin."""

    tails: dict[int, Tails]
    safest_returns: Floats
    safest_trades: Floats


@dataclass
class _Notes:
    tails: dict[int, Tails]
    safest: dict[int, Floats] = field(default_factory=dict)


def model_histories(
    found: Volatilities, weights: Floats, options: Correlating, scoring: Scoring, first: int, ahead: int
) -> dict[str, History]:
    """By correlation model. The minimum-variance portfolio is held from origin `first`, and looks `ahead` periods."""
    prices, simulator, periods = found.prices, Simulator(found, weights, scoring.risk), len(weights)
    following = {horizon: outcomes(prices, weights, horizon) for horizon in scoring.outlook_horizons}
    notes: dict[str, _Notes] = {
        model: _Notes({h: _blank(periods, scoring.risk.levels) for h in scoring.outlook_horizons})
        for model in options.correlations
    }
    for forecast in walk_correlations(found, np.arange(periods), options.correlations, options):
        origin, held = forecast.origin, weights[forecast.origin] != 0
        for horizon in scoring.outlook_horizons:
            for model, distribution in distributions(simulator, forecast, horizon).items():
                tails = notes[model].tails[horizon]
                tails.var[origin], tails.es[origin] = distribution.log_losses()
                tails.rank[origin] = distribution.rank(following[horizon][origin])
                tails.volatility[origin] = np.sqrt(distribution.variance)
        for model in options.correlations if _chooses(origin, first, held, options) else ():
            if (covariance := covariance_matrix(simulator.spreads, forecast, model, ahead, held)) is not None:
                notes[model].safest[origin] = safest_weights(covariance, held)
    return {m: History(own.tails, *trade(own.safest, prices, options.rebalance_every)) for m, own in notes.items()}


def benchmark_history(prices: Prices, weights: Floats, options: Correlating, scoring: Scoring, first: int) -> History:
    variance, safest = np.empty(len(weights)), {}
    for origin, covariance in enumerate(riskmetrics.covariances(prices)):
        variance[origin], held = weights[origin] @ covariance @ weights[origin], weights[origin] != 0
        if _chooses(origin, first, held, options):
            safest[origin] = safest_weights(covariance[np.ix_(held, held)], held)
    levels = np.array(scoring.risk.levels)
    tails = {
        h: riskmetrics.normal_tails(h * variance, outcomes(prices, weights, h), levels)
        for h in scoring.outlook_horizons
    }
    return History(tails, *trade(safest, prices, options.rebalance_every))


def _chooses(origin: int, first: int, held: Flags, options: Correlating) -> bool:
    return origin % options.rebalance_every == 0 and origin + options.rebalance_every > first and held.sum() > 1


def _blank(periods: int, levels: Sequence[float]) -> Tails:
    var, es = np.full((2, periods, len(levels)), np.nan)
    return Tails(var, es, np.full(periods, np.nan), np.full(periods, np.nan))
