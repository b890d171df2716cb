"""A quantile of a book's scenarios that changes smoothly with its weights.

The sample quantile is one scenario's return. Its slope in a weight is that asset's return on that one day, which is
noise, and a small trade swaps the day. A weighted mean of the scenarios around the quantile has a steady slope.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from volgrid.core.arrays import Floats
from volgrid.risk.tails import lower_tail

# The weights are Harrell and Davis's for a sample of this size, whatever the number of scenarios. At 1%, nine tenths
# of them lie between the worst 0.2% and 3%. A narrower spread leaves the slope too noisy to predict a small trade.
SMOOTHING_SAMPLE = 150
# At a lower level the sample grows, so that it still has this many values beyond the quantile.
FEWEST_IN_TAIL = 1.5
# A part of a book begins to decide its quantile once it has this share of the parts' summed variances.
DOMINANT_SHARE = 0.5


def sample_tail(ordered: Floats, count: int, levels: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The sample quantile at each level and the mean below it, from the lowest of `count` sorted values."""
    quantiles, means = lower_tail(ordered[None], np.array([count]), np.array(levels))
    return quantiles[0], means[0]


def smoothed_quantiles(ordered: Floats, levels: tuple[float, ...]) -> Floats:
    weights = rank_weights(len(ordered), levels)
    return np.asarray(weights @ ordered[: weights.shape[1]])


@lru_cache(maxsize=64)
def rank_weights(count: int, levels: tuple[float, ...]) -> Floats:
    """A row for each level: the weights of the sorted scenarios in its quantile, for as long as any is above rounding.

    They are those of a Beta distribution whose mean logarithm is the level's, since a tail's quantile is nearly linear
    in that logarithm.
    """
    level, edges = np.array(levels)[:, None], (np.arange(count + 1) + 0.5) / (count + 1)
    edges[[0, -1]] = 0, 1
    size = np.maximum(SMOOTHING_SAMPLE, FEWEST_IN_TAIL / level)
    weights = np.diff(betainc(level * size + 0.5, (1 - level) * size + 0.5, edges), axis=1)
    return np.ascontiguousarray(weights[:, : np.flatnonzero(weights.max(axis=0) > 1e-15)[-1] + 1])


class Dominance(NamedTuple):
    """The `part` of a book with the largest variance, and the `share` to which it decides the quantile.

    The share rises smoothly from 0 at `DOMINANT_SHARE` to 1 for a lone part. `slopes` are its slopes in each variance.
    """

    part: int
    share: float
    slopes: Floats


def dominance(variances: Floats) -> Dominance:
    largest, total = int(variances.argmax()), variances.sum() or 1.0
    excess = max(variances[largest] / total - DOMINANT_SHARE, 0) / (1 - DOMINANT_SHARE)
    slopes = ((np.arange(len(variances)) == largest) - variances[largest] / total) / total
    return Dominance(largest, excess**2, 2 * excess / (1 - DOMINANT_SHARE) * slopes)
