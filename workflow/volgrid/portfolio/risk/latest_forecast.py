"""A portfolio's forecast from its last period, with an interval for its variance. The outlook's rows are made of it.

The interval is computed as for a single asset, from how earlier variance forecasts compared with the returns that
followed. Those earlier forecasts come straight from the assets' variance forecasts and the correlations, without any
scenarios.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.portfolio.risk.aligned_variances import AlignedVariances
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.correlations import OriginCorrelations, walk_correlations
from volgrid.portfolio.risk.distribution import PortfolioDistribution, can_forecast, portfolio_distributions
from volgrid.portfolio.risk.prices import holding_period_returns
from volgrid.portfolio.risk.scenarios import ScenarioSimulator
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.intervals import variance_intervals
from volgrid.risk.risk_settings import RiskSettings


@dataclass(frozen=True)
class LatestForecast:
    """A portfolio's forecast over one horizon.

    Attributes
    ----------
    distribution
        The distribution of its return.
    low, high
        The interval for its realized variance per period.
    factor
        Its variance, divided by the variance that the model's unscaled forecasts and the correlations alone imply.
    variance_ratio
        The part of `factor` that is due to autocorrelation, and to markets that close at different times.
    has_leads
        Whether some market was found to lead another.
    """

    distribution: PortfolioDistribution
    low: float
    high: float
    factor: float
    variance_ratio: float
    has_leads: bool


@dataclass(frozen=True)
class _PortfolioVarianceHistory(ForecastHistory):
    """A portfolio's past forecasts, for `variance_intervals`. The interval is put around `last_variance`."""

    last_variance: float

    def variance(self, origins: Ints, horizon: int) -> Floats:
        return np.full(len(origins), self.last_variance)


def latest_forecasts(
    forecasts: AlignedVariances,
    weights: Floats,
    horizons: Sequence[int],
    settings: CorrelationSettings,
    risk_settings: RiskSettings,
) -> dict[int, LatestForecast]:
    """Return the forecasts by horizon, under the first correlation model.

    `weights` are fractions of the capital, of shape (origins, assets). A horizon is left out if a held asset lacks a
    forecast of it.
    """
    correlation_model = settings.correlations[0]
    last_origin = len(weights) - 1
    origins = np.arange(max(last_origin - risk_settings.window - max(horizons), 0), last_origin + 1)
    simulator = ScenarioSimulator(forecasts, weights, risk_settings)
    past_variances = np.full((len(horizons), len(weights)), np.nan)
    correlations = None
    for correlations in walk_correlations(forecasts, origins, [correlation_model], settings):
        past_variances[:, correlations.origin] = [
            _path_variance(simulator, correlations, correlation_model, horizon) for horizon in horizons
        ]
    if correlations is None or correlations.origin != last_origin:
        return {}
    next_returns = holding_period_returns(forecasts.prices, weights, 1)
    by_horizon = {}
    for horizon, variances in zip(horizons, past_variances, strict=True):
        distribution = portfolio_distributions(simulator, correlations, horizon).get(correlation_model)
        if not distribution:
            continue
        without_dependence = _path_variance(
            simulator, correlations, correlation_model, horizon, forecasts.close_to_close_scale[last_origin]
        )
        ratio = distribution.variance / horizon / without_dependence if distribution.variance else 1.0
        # The interval is for the mean of single periods' squared returns, and is multiplied by the ratio afterwards.
        mean_square = distribution.variance / horizon / ratio
        # The history has only the origins with a forecast. Its row k holds the return that followed row k - 1.
        rows = np.flatnonzero(np.isfinite(variances))
        paths = np.repeat(variances[rows, None], horizon, axis=1)
        history = _PortfolioVarianceHistory(
            paths, np.append(0.0, next_returns[rows[:-1]]), True, risk_settings, last_variance=mean_square
        )
        bounds = variance_intervals(history, np.array([len(rows) - 1]), horizon)
        by_horizon[horizon] = LatestForecast(
            distribution,
            low=ratio * bounds.low[0] if mean_square else 0.0,
            high=ratio * bounds.high[0] if mean_square else 0.0,
            factor=ratio * mean_square / variances[-1],
            variance_ratio=ratio,
            has_leads=correlations.has_leads,
        )
    return by_horizon


def _path_variance(
    simulator: ScenarioSimulator,
    correlations: OriginCorrelations,
    correlation_model: str,
    horizon: int,
    close_to_close_scale: Floats | float = 1.0,
) -> float:
    """Return the portfolio's variance per period over the horizon, or NaN if a held asset lacks a forecast.

    It uses each asset's summed variance forecasts times its `close_to_close_scale`, and the correlations of returns
    with the same date. It therefore leaves out the effects of autocorrelation and of markets that close at different
    times.
    """
    origin = correlations.origin
    weights = simulator.weights[origin]
    is_held = weights != 0
    asset_variances = close_to_close_scale * simulator.forecasts.path_sums[horizon][origin]
    if not can_forecast(is_held, asset_variances, correlations):
        return np.nan
    spread = simulator.spreads.split_off(weights, origin, horizon, simulator.past_origins(is_held, origin))
    exposures = np.zeros(len(is_held))
    exposures[is_held] = (weights[is_held] - (spread.weights if spread else 0)) * np.sqrt(asset_variances[is_held])
    outright_variance = correlations.dated.variance(correlation_model, horizon, exposures[correlations.covered])
    return max((outright_variance + (spread.variance if spread else 0)) / horizon, 1e-300)
