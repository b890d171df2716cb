"""Forecasts made from other forecasts: their mean, weights learnt from past errors, or the best so far."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from volgrid.arrays import Floats, Ints, ahead
from volgrid.bounded import LEAST_LIMIT
from volgrid.models.base import Model
from volgrid.settings import Name, as_list

# The first step of each range of steps that shares its learnt weights.
BANDS = (1, 2, 8)
# How strongly learnt weights keep to their starting values. Forecasts that differ by 20% match it in 500 periods.
PRIOR_STRENGTH = 10.0


class Combination(Model):
    """A weighted mean of the study's other models, which refits nothing."""

    family = "combination"

    of: Annotated[tuple[Name, ...], BeforeValidator(as_list)] = Field(
        (), description="The models to combine. Default: all but other combinations and imported forecasts."
    )
    weights: Literal["equal", "learnt"] = Field("equal", description="Equal, or learnt from past errors at each refit.")

    def min_window(self, max_horizon: int) -> int:
        return 1


def _relative(paths: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The forecasts (parts, origins, steps) and their outcomes over the parts' mean. One outcome has bounded size."""
    centre = paths.mean(axis=0)
    return paths / centre, np.minimum(ahead(variance, paths.shape[2]) / centre, LEAST_LIMIT)


def _known_sums(values: Floats, steps: Sequence[int], origins: Ints) -> Floats:
    """At each origin, the sum over these steps of the `values` (origins, steps, ...) whose period has passed."""
    arrivals = np.zeros((len(values), *values.shape[2:]))
    for step in steps:
        arrivals[step:] += values[:-step, step - 1]
    return np.asarray(arrivals.cumsum(axis=0)[origins])


def best_so_far(paths: Floats, variance: Floats, refits: Ints) -> Ints:
    """At each refit, the part with the lowest QLIKE over all steps on the outcomes known by then."""
    forecasts, outcomes = _relative(paths, variance)
    losses = np.moveaxis(outcomes / forecasts + np.log(forecasts), 0, -1)
    return np.asarray(_known_sums(losses, range(1, paths.shape[2] + 1), refits).argmin(axis=1))


def learnt_weights(paths: Floats, variance: Floats, refits: Ints, priors: Floats, kept: float = 0.0) -> Floats:
    """Weights (refits, steps, parts) that sum to 1 and minimise the squared relative errors known at each refit.

    `priors` has a row of starting weights for each band, of which the share `kept` never moves.
    """
    forecasts, outcomes = _relative(paths, variance)
    errors, steps = np.moveaxis(outcomes - forecasts, 0, -1), paths.shape[2]
    weights = np.empty((len(refits), steps, len(paths)))
    for first, end, prior in zip(BANDS, [*BANDS[1:], steps + 1], priors, strict=True):
        band = range(first, min(end, steps + 1))
        products = np.zeros((len(refits), len(paths), len(paths)))
        for step in band:
            error = errors[:, step - 1 : step]
            known = _known_sums(error[..., None] * error[..., None, :], [1], np.maximum(refits - step + 1, 0))
            # Outcomes further ahead say less about which forecast is better.
            products += known / len(band) / np.sqrt(first)
        learnt = np.array([_least_error(product, prior) for product in products])
        weights[:, first - 1 : end - 1] = (kept * prior + (1 - kept) * learnt)[:, None]
    return weights


def _least_error(products: Floats, prior: Floats) -> Floats:
    """The weights on the simplex with the least w' products w + PRIOR_STRENGTH |w - prior|^2."""
    from scipy.optimize import nnls

    departures = np.eye(len(prior)) - prior[:, None]
    matrix = products + PRIOR_STRENGTH * departures.T @ departures
    # On the simplex a constant changes nothing, and it makes the matrix invertible.
    root = np.linalg.cholesky(matrix + 1.0)
    weights = nnls(root.T, np.linalg.solve(root, np.ones(len(prior))))[0]
    return np.asarray(weights / weights.sum())
