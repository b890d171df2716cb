"""Returns over several periods, simulated from whole past periods.

A past period brings its shock and the revision that the model then made to its path. Chaining periods drawn at
random therefore lets a bad day raise the volatility of the days after it, as much as the model itself does.
"""

from functools import lru_cache

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.bounded import bounded_mean, limit

DRAWS = 8000
# The simulation is renewed after this many origins, since the shape of the distribution changes slowly.
RENEW_EVERY = 63
LARGEST_REVISION = 4.0


def last_renewal(origins: Ints, first: int) -> Ints:
    return origins - (origins - first) % RENEW_EVERY


def unit_shocks(shocks: Floats) -> Floats:
    """Shocks along the last axis with no mean and a variance of 1, in which no one period rules."""
    largest = np.sqrt(limit(shocks.shape[-1]) * bounded_mean(shocks**2))[..., None]
    clipped = np.clip(shocks, -largest, largest)
    centred = clipped - clipped.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-300))


def revisions(paths: Floats, horizon: int) -> Floats:
    """Row t: the factor by which the period after origin t changed the forecast of the periods that follow it."""
    steps = max(2 * (horizon - 1) // 3, 1)
    ratios = paths[1:, :steps].sum(axis=1) / paths[:-1, 1 : steps + 1].sum(axis=1)
    return np.asarray(np.clip(ratios, 1 / LARGEST_REVISION, LARGEST_REVISION))


@lru_cache(maxsize=8)
def _drawn_periods(count: int, horizon: int) -> Ints:
    """Shape (horizon, DRAWS). At each step every past period is drawn about equally often."""
    even = np.arange(DRAWS) * count // DRAWS
    return np.random.default_rng(0).permuted(np.tile(even, (horizon, 1)), axis=1)


def simulate_sums(shocks: Floats, revised: Floats, horizon: int) -> Floats:
    """DRAWS returns over `horizon` periods, with a variance of 1, from the past periods' shocks and revisions."""
    shocks, growth = unit_shocks(shocks), np.sqrt(revised / revised.mean())
    total, volatility = np.zeros(DRAWS), np.ones(DRAWS)
    for periods in _drawn_periods(len(shocks), horizon):
        total += volatility * shocks[periods]
        volatility *= growth[periods]
    return np.asarray((total - total.mean()) / max(total.std(), 1e-300))
