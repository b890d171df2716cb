"""Walk the correlation models forward. Each fit rests on its own window alone, so any origin can be had by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.winsorising import limit, winsorised_mean
from volgrid.portfolio.risk.correlation_models import FITS, CorrelationSettings, Recursion, unit_diagonal
from volgrid.portfolio.risk.volatilities import Volatilities

LEAST_SHOCKS = 30


@dataclass(frozen=True)
class CorrelationForecast:
    """The long-run `target`, and by correlation model the forecast of the next period."""

    target: Floats
    recursions: dict[str, Recursion]
    next_period: dict[str, Floats]

    def over(self, model: str, horizon: int) -> Floats:
        """The mean correlation of the next `horizon` periods."""
        return self.target + self.recursions[model].remaining(horizon) * (self.next_period[model] - self.target)

    def variance(self, model: str, horizon: int, exposures: Floats) -> float:
        """That of a mixture of standardised returns under the same correlations, without forming their matrix."""
        usual, soon = (float(exposures @ matrix @ exposures) for matrix in (self.target, self.next_period[model]))
        return usual + self.recursions[model].remaining(horizon) * (soon - usual)


@dataclass(frozen=True)
class Correlations:
    """The forecasts from one origin. The matrices span the assets that are `known`.

    `dated` is of returns with the same date. `synchronised` is as if all markets closed together, which is the same
    forecast unless some market leads another.
    """

    origin: int
    known: Flags
    dated: CorrelationForecast
    synchronised: CorrelationForecast

    def over(self, model: str, horizon: int) -> Floats:
        """The correlation of returns over the horizon. News that arrives a date late is missed in only one period."""
        dated = self.dated.over(model, horizon)
        if self.synchronised is self.dated:
            return dated
        return dated / horizon + (1 - 1 / horizon) * self.synchronised.over(model, horizon)


def last_correlations(found: Volatilities, model: str, options: CorrelationSettings) -> Correlations | None:
    last = np.array([len(found.prices.times) - 1])
    return next(walk_correlations(found, last, [model], options), None)


def walk_correlations(
    found: Volatilities, origins: Ints, models: Sequence[str], options: CorrelationSettings
) -> Iterator[Correlations]:
    """The forecasts from those of the `origins` that have any."""
    origins = origins[origins >= found.start]
    refits = origins - (origins - found.start) % options.refit_every
    for refit in np.unique(refits):
        first, served = max(refit - options.correlation_window, 0), origins[refits == refit]
        shocks, fitted = np.nan_to_num(found.shocks[first : served[-1]]), refit - first
        known = np.count_nonzero(shocks[:fitted], axis=0) >= LEAST_SHOCKS
        if not known.any():
            continue
        versions = [_standardised(shocks[:, known], fitted)]
        markets = [market for market, kept in zip(found.markets, known, strict=True) if kept]
        if (slopes := leads(versions[0][:fitted], markets)).any():
            versions.append(_standardised(synchronised(versions[0], slopes), fitted))
        walks = [_after_fit(own, fitted, served - first, models, options) for own in versions]
        for origin, forecasts in zip(served, zip(*walks, strict=True), strict=True):
            yield Correlations(int(origin), known, forecasts[0], forecasts[-1])


def _after_fit(
    shocks: Floats, fitted: int, wanted: Ints, models: Sequence[str], options: CorrelationSettings
) -> Iterator[CorrelationForecast]:
    """Fit on the first `fitted` shocks, and forecast once each of the `wanted` numbers of shocks is known."""
    target = shrunken_target(shocks[:fitted])
    recursions = {model: FITS[model](shocks[:fitted], target, options) for model in models}
    means = {model: recursion.start(shocks[:fitted], target) for model, recursion in recursions.items()}
    for count in range(fitted, wanted[-1] + 1):
        if count > fitted:
            means = {model: recursions[model].advance(means[model], shocks[count - 1]) for model in models}
        if count in wanted:
            matrices = {model: recursions[model].correlation(means[model], target) for model in models}
            yield CorrelationForecast(target, recursions, matrices)


def _standardised(shocks: Floats, fitted: int) -> Floats:
    """With a variance of 1 over each asset's time in the first `fitted` periods, and cut so that no period rules."""
    counts = np.maximum.accumulate(shocks[:fitted] != 0).sum(axis=0)
    largest = np.sqrt(limit(counts))
    return np.asarray(np.clip(shocks / np.sqrt(winsorised_mean(shocks[:fitted].T ** 2, counts)), -largest, largest))


FOLDS = 5
LEAST_EIGENVALUE = 1e-6


def shrunken_target(shocks: Floats) -> Floats:
    """A positive definite correlation matrix of shocks of shape (periods, assets), in which a zero is absent.

    A sample matrix spreads its eigenvalues too far, so that some mixtures of many assets look safer than they are.
    Each eigenvalue is replaced by the variance that its direction had on periods left out of the estimate.
    """
    from scipy.optimize import isotonic_regression

    # Each pair is scaled over the periods since both began, so a late listing does not look uncorrelated.
    overlap = (shocks**2).T @ _listed(shocks)
    scale = np.sqrt(np.maximum(overlap * overlap.T, 1e-300))
    sample, variances = shocks.T @ shocks / scale, np.zeros(shocks.shape[1])
    for fold in range(FOLDS):
        left_out = shocks[fold::FOLDS].T @ shocks[fold::FOLDS] / scale
        directions = np.linalg.eigh(sample - left_out)[1]
        variances += (directions * (left_out @ directions)).sum(axis=0)
    variances = np.maximum(isotonic_regression(variances).x, LEAST_EIGENVALUE)
    root = np.linalg.eigh(sample)[1] * np.sqrt(variances)
    return unit_diagonal(root @ root.T)


def _listed(shocks: Floats) -> Floats:
    moved = shocks != 0
    return np.asarray(np.maximum.accumulate(moved) & np.maximum.accumulate(moved[::-1])[::-1], dtype=float)


# The t-statistic that shows a lead between two markets that are known to differ.
KNOWN_THRESHOLD = 2.5
# Among assets whose markets are unknown, the chance of finding any lead where there is none.
FALSE_ALARM = 0.01


def leads(shocks: Floats, markets: Sequence[str | None]) -> Floats:
    """Row i holds the slopes of asset i's shock on the other assets' shocks of the period before.

    Where markets close at different times, news after one's close reaches its price on the next date. The slopes are
    zero within a market, and wherever the data show no clear lead.
    """
    now, before, count = shocks[1:], shocks[:-1], len(markets)
    lagged, noise = now.T @ before, np.sqrt((now**2).T @ before**2)
    names, known = np.array([market or "" for market in markets]), np.array([bool(market) for market in markets])
    threshold = np.where(np.outer(known, known), KNOWN_THRESHOLD, -ndtri(FALSE_ALARM / 2 / max(count**2 - count, 1)))
    apart = (names[:, None] != names) | ~known
    # A reversal that two assets share runs both ways, and is no lead.
    one_way = np.abs(lagged) - np.abs(lagged.T) > 2 * noise
    mixtures = np.where(apart & one_way & (np.abs(lagged) > threshold * noise), lagged, 0.0)
    followers = mixtures.any(axis=1)
    # Each follower is regressed on one mixture of its leaders, since they move together.
    signals = before @ mixtures[followers].T * (now[:, followers] != 0)
    mixtures[followers] *= ((signals * now[:, followers]).sum(axis=0) / (signals**2).sum(axis=0))[:, None]
    return mixtures


def synchronised(shocks: Floats, slopes: Floats) -> Floats:
    """The shocks as if all markets closed with the last: each follower gets today's news in place of yesterday's."""
    change = np.diff(shocks, axis=0, prepend=np.zeros((1, shocks.shape[1])))
    return np.asarray(shocks + (change @ slopes.T) * np.maximum.accumulate(shocks != 0))
