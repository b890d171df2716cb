"""What one model says of a book from its last period."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.robust_scale import previous
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.correlations import Correlations, last_correlations, walk_correlations
from volgrid.portfolio.risk.distribution import Distribution, distributions, is_covered
from volgrid.portfolio.risk.prices import outcomes
from volgrid.portfolio.risk.scenarios import Simulator
from volgrid.portfolio.risk.volatilities import Volatilities
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.intervals import intervals
from volgrid.risk.risk_settings import RiskSettings


@dataclass(frozen=True)
class Latest:
    """One horizon. `low` and `high` are variances per period.

    `factor` is the book's variance over the one that the paths and correlations alone imply. It includes the
    `variance_ratio`, which is the effect of autocorrelation and of markets that close at different times.
    """

    distribution: Distribution
    low: float
    high: float
    factor: float
    variance_ratio: float
    has_leads: bool


@dataclass(frozen=True)
class _BookTrack(ForecastHistory):
    """The book's implied variances beside its returns, with the variance that its scenarios gave last."""

    expected: float

    def variance(self, origins: Ints, horizon: int) -> Floats:
        return np.full(len(origins), self.expected)


def latest(
    found: Volatilities, weights: Floats, horizons: Sequence[int], options: CorrelationSettings, risk: RiskSettings
) -> dict[int, Latest]:
    """By horizon, with the first correlation model. A horizon is absent if a held asset lacks a forecast of it."""
    model, last = options.correlations[0], len(weights) - 1
    origins = np.arange(max(last - risk.window - max(horizons), 0), last + 1)
    implied, forecast = np.full((len(horizons), len(weights)), np.nan), None
    simulator = Simulator(found, weights, risk)
    for forecast in walk_correlations(found, origins, [model], options):
        implied[:, forecast.origin] = [_implied(simulator, forecast, model, horizon) for horizon in horizons]
    if forecast is None or forecast.origin != last:
        return {}
    views, has_leads = {}, forecast.synchronised is not forecast.dated
    returns = previous(outcomes(found.prices, weights, 1))
    for horizon, variances in zip(horizons, implied, strict=True):
        if distribution := distributions(simulator, forecast, horizon).get(model):
            single = _implied(simulator, forecast, model, horizon, found.factor[last])
            ratio = distribution.variance / horizon / single if distribution.variance else 1.0
            expected = distribution.variance / horizon / ratio
            # The interval rests on the origins that have a forecast, each followed by its own return.
            rows = np.flatnonzero(np.isfinite(variances))
            paths = np.repeat(variances[rows, None], horizon, axis=1)
            track = _BookTrack(paths, np.concatenate([[0.0], returns[rows[:-1] + 1]]), True, risk, expected)
            bounds = intervals(track, np.array([len(rows) - 1]), horizon)
            low, high = (ratio * bounds.low[0], ratio * bounds.high[0]) if expected else (0.0, 0.0)
            views[horizon] = Latest(distribution, low, high, ratio * expected / variances[-1], ratio, has_leads)
    return views


def last_distribution(
    found: Volatilities, weights: Floats, horizon: int, options: CorrelationSettings, risk: RiskSettings
) -> Distribution | None:
    """That of `latest`, without the walk that its interval needs."""
    model, simulator = options.correlations[0], Simulator(found, weights, risk)
    forecast = last_correlations(found, model, options)
    return distributions(simulator, forecast, horizon).get(model) if forecast else None


def _implied(
    simulator: Simulator, forecast: Correlations, model: str, horizon: int, factor: Floats | float = 1.0
) -> float:
    """The mean squared return of single periods over the horizon, from the paths times each asset's `factor`."""
    origin, weights = forecast.origin, simulator.weights[forecast.origin]
    held, sums = weights != 0, factor * simulator.found.sums[horizon][origin]
    if not is_covered(held, sums, forecast):
        return np.nan
    spread = simulator.spreads.part(weights, origin, horizon, simulator.periods(held, origin))
    exposures = np.zeros(len(held))
    exposures[held] = (weights[held] - (spread.weights if spread else 0)) * np.sqrt(sums[held])
    variance = forecast.dated.variance(model, horizon, exposures[forecast.known]) + (spread.variance if spread else 0)
    return max(variance / horizon, 1e-300)
