"""Walk the correlation models forward. Each fit rests on its own window alone, so any origin can be had by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from volgrid.arrays import Flags, Floats, Ints
from volgrid.bounded import bounded_mean, limit
from volgrid.portfolio.correlation_models import FITS, Correlating, Recursion
from volgrid.portfolio.leads import leads, synchronised
from volgrid.portfolio.target import shrunken_target
from volgrid.portfolio.volatilities import Volatilities

LEAST_SHOCKS = 30


@dataclass(frozen=True)
class Correlations:
    """The forecasts from one origin, by correlation model. The matrices span the assets that are `known`."""

    origin: int
    known: Flags
    target: Floats
    has_leads: bool
    recursions: dict[str, Recursion]
    next_period: dict[str, Floats]

    def over(self, model: str, horizon: int) -> Floats:
        """The mean correlation of the next `horizon` periods."""
        return self.target + self.recursions[model].remaining(horizon) * (self.next_period[model] - self.target)


def walk_correlations(
    found: Volatilities, origins: Ints, models: Sequence[str], options: Correlating, synchronise: bool = False
) -> Iterator[Correlations]:
    """The forecasts from those of the `origins` that have any. Without `synchronise` they are of dated returns."""
    origins = origins[origins >= found.start]
    refits = origins - (origins - found.start) % options.refit_every
    for refit in np.unique(refits):
        first, served = max(refit - options.correlation_window, 0), origins[refits == refit]
        shocks, fitted = np.nan_to_num(found.shocks[first : served[-1]]), refit - first
        known = np.count_nonzero(shocks[:fitted], axis=0) >= LEAST_SHOCKS
        if not known.any():
            continue
        shocks = _standardised(shocks[:, known], fitted)
        slopes = leads(shocks[:fitted], [market for market, kept in zip(found.markets, known, strict=True) if kept])
        if synchronise and slopes.any():
            shocks = _standardised(synchronised(shocks, slopes), fitted)
        target = shrunken_target(shocks[:fitted])
        recursions = {model: FITS[model](shocks[:fitted], target, options) for model in models}
        means = {model: recursion.start(shocks[:fitted], target) for model, recursion in recursions.items()}
        for origin in range(refit, served[-1] + 1):
            if origin > refit:
                means = {model: recursions[model].advance(means[model], shocks[origin - 1 - first]) for model in models}
            if origin in served:
                matrices = {model: recursions[model].correlation(means[model], target) for model in models}
                yield Correlations(origin, known, target, bool(slopes.any()), recursions, matrices)


def _standardised(shocks: Floats, fitted: int) -> Floats:
    """With a variance of 1 over each asset's time in the first `fitted` periods, and cut so that no period rules."""
    counts = np.maximum.accumulate(shocks[:fitted] != 0).sum(axis=0)
    largest = np.sqrt(limit(counts))
    return np.asarray(np.clip(shocks / np.sqrt(bounded_mean(shocks[:fitted].T ** 2, counts)), -largest, largest))
