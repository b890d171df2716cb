"""Forecast the assets' correlations from each origin, which is the last period that a forecast uses.

The models are refitted every `refit_every` periods, and see each new shock (standardised return) in between. A fit
depends only on its own window, so the forecast from one origin can be computed without the earlier ones. The forecasts
feed the portfolio's distribution and the covariance matrix.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.winsorising import cap_multiple, winsorised_mean
from volgrid.portfolio.risk.aligned_variances import AlignedVariances
from volgrid.portfolio.risk.correlation_models import (
    CorrelationRecursion,
    CorrelationSettings,
    fit_recursion,
    shrunken_target,
)
from volgrid.portfolio.risk.lead_lag import lead_slopes, synchronise

# The smallest sample for correlations, scenarios or spreads. With less, estimates would start sooner but be noisier.
MIN_SHOCKS = 30


@dataclass(frozen=True)
class CorrelationForecast:
    """The long-run `target` and, by correlation model, the fitted recursion and the next period's matrix."""

    target: Floats
    recursions: dict[str, CorrelationRecursion]
    next_matrices: dict[str, Floats]

    def matrix(self, model: str, horizon: int) -> Floats:
        """Return the mean of the correlation matrices of the next `horizon` periods."""
        return self.target + self.recursions[model].mean_persistence(horizon) * (
            self.next_matrices[model] - self.target
        )

    def variance(self, model: str, horizon: int, exposures: Floats) -> float:
        """Return `exposures @ self.matrix(model, horizon) @ exposures`, without forming that matrix."""
        long_run_variance = float(exposures @ self.target @ exposures)
        next_variance = float(exposures @ self.next_matrices[model] @ exposures)
        return long_run_variance + self.recursions[model].mean_persistence(horizon) * (
            next_variance - long_run_variance
        )


@dataclass(frozen=True)
class OriginCorrelations:
    """The correlation forecasts from one origin.

    Attributes
    ----------
    origin
        The row of the last period that they use.
    covered
        Which assets had enough shocks at the last refit. The matrices span only these.
    dated
        The forecast for returns that have the same date.
    synchronised
        The forecast as if all markets closed together. It is the same object as `dated` unless a market leads another.
    """

    origin: int
    covered: Flags
    dated: CorrelationForecast
    synchronised: CorrelationForecast

    @property
    def has_leads(self) -> bool:
        return self.synchronised is not self.dated

    def matrix(self, model: str, horizon: int, assets: Flags) -> Floats:
        """Return the correlations of the `assets`' returns over the horizon. All of them must be covered.

        News that reaches a market a day late is missed in only one period of the horizon, so the dated forecast gets
        the weight 1 / horizon, and the synchronised forecast the rest.
        """
        matrix = self.dated.matrix(model, horizon)
        if self.has_leads:
            matrix = matrix / horizon + (1 - 1 / horizon) * self.synchronised.matrix(model, horizon)
        selected = assets[self.covered]
        return matrix if selected.all() else matrix[np.ix_(selected, selected)]


def last_correlations(
    forecasts: AlignedVariances, model: str, settings: CorrelationSettings
) -> OriginCorrelations | None:
    """Return one model's forecast from the last period, or None if the history is too short."""
    last_origin = len(forecasts.prices.times) - 1
    return next(walk_correlations(forecasts, np.array([last_origin]), [model], settings), None)


def walk_correlations(
    forecasts: AlignedVariances, origins: Ints, models: Sequence[str], settings: CorrelationSettings
) -> Iterator[OriginCorrelations]:
    """Yield the forecasts from the `origins`, which must rise. Origins with too little history are skipped."""
    origins = origins[origins >= forecasts.first_origin]
    refits = origins - (origins - forecasts.first_origin) % settings.refit_every
    for refit in np.unique(refits):
        refit_origins = origins[refits == refit]
        window_start = max(refit - settings.correlation_window, 0)
        fit_length = refit - window_start
        shocks = np.nan_to_num(forecasts.shocks[window_start : refit_origins[-1]])
        covered = np.count_nonzero(shocks[:fit_length], axis=0) >= MIN_SHOCKS
        if not covered.any():
            continue
        # versions[0] has the shocks as they are dated. If a market leads another, versions[1] has them synchronised.
        versions = [_standardise(shocks[:, covered], fit_length)]
        markets = [market for market, is_covered in zip(forecasts.markets, covered, strict=True) if is_covered]
        slopes = lead_slopes(versions[0][:fit_length], markets)
        if slopes.any():
            versions.append(_standardise(synchronise(versions[0], slopes), fit_length))
        shock_counts = refit_origins - window_start
        walks = [_fit_and_forecast(version, fit_length, shock_counts, models, settings) for version in versions]
        for origin, *by_version in zip(refit_origins, *walks, strict=True):
            yield OriginCorrelations(int(origin), covered, dated=by_version[0], synchronised=by_version[-1])


def _fit_and_forecast(
    shocks: Floats, fit_length: int, shock_counts: Ints, models: Sequence[str], settings: CorrelationSettings
) -> Iterator[CorrelationForecast]:
    """Fit the models on `shocks[:fit_length]`, and yield a forecast after each of the rising `shock_counts`."""
    window = shocks[:fit_length]
    target = shrunken_target(window)
    recursions = {model: fit_recursion(model, window, target, settings) for model in models}
    averages = {model: recursions[model].moving_average(window, target) for model in models}
    for shock_count in range(fit_length, shock_counts[-1] + 1):
        if shock_count > fit_length:
            averages = {model: recursions[model].update(averages[model], shocks[shock_count - 1]) for model in models}
        if shock_count in shock_counts:
            next_matrices = {model: recursions[model].correlation(averages[model], target) for model in models}
            yield CorrelationForecast(target, recursions, next_matrices)


def _standardise(shocks: Floats, fit_length: int) -> Floats:
    """Scale each asset's shocks to a variance of 1 in the first `fit_length` periods, and cap the extreme ones.

    The variance is a winsorised mean over the periods since the asset's first shock, so one crash cannot dominate it.
    """
    counts = np.maximum.accumulate(shocks[:fit_length] != 0).sum(axis=0)
    volatilities = np.sqrt(winsorised_mean(shocks[:fit_length].T ** 2, counts))
    caps = np.sqrt(cap_multiple(counts))
    return np.asarray(np.clip(shocks / volatilities, -caps, caps))
