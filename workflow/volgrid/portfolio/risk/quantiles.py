"""A quantile of a portfolio's scenarios that changes smoothly with its weights, from which the VaR is taken.

The sample quantile is one scenario's return. Its slope in a weight is that asset's return on that one day, which is
noise, and a small trade swaps the day. A weighted mean of the scenarios around the quantile, as in the Harrell-Davis
estimator, has a steady slope, so the marginal VaR predicts the effect of a trade. `distribution.py` uses it.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from volgrid.core.arrays import Floats
from volgrid.risk.tails import lower_tail

# The weights are Harrell and Davis's for a sample of this size, whatever the number of scenarios. At 1%, nine tenths
# of them lie between the worst 0.2% and 3%. Narrower weights leave the slope too noisy to predict a small trade.
SMOOTHING_SAMPLE_SIZE = 150
# At levels below 1% that sample grows, so that it still has this many values beyond the quantile.
MIN_VALUES_IN_TAIL = 1.5
# The smoothing begins to fade out once one component of a portfolio has this share of the components' summed variances.
DOMINANT_VARIANCE_SHARE = 0.5


def sample_tail(ordered: Floats, count: int, levels: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Return the sample quantile at each level and the mean below it. `ordered` has the lowest of `count` values."""
    quantiles, tail_means = lower_tail(ordered[None], np.array([count]), np.array(levels))
    return quantiles[0], tail_means[0]


def smoothed_quantiles(ordered: Floats, levels: tuple[float, ...]) -> Floats:
    """Return the smoothed quantile at each level, from all values in rising order."""
    weights = rank_weights(len(ordered), levels)
    return np.asarray(weights @ ordered[: weights.shape[1]])


@lru_cache(maxsize=64)
def rank_weights(count: int, levels: tuple[float, ...]) -> Floats:
    """Return the weights of `count` sorted values in the smoothed quantiles, with shape (levels, ranks).

    The high ranks, whose weights are below rounding error, are cut off. The weights are those of a Beta distribution
    whose mean logarithm is the level's, since a quantile in the tail is nearly linear in the logarithm of its level.
    """
    level = np.array(levels)[:, None]
    sample_size = np.maximum(SMOOTHING_SAMPLE_SIZE, MIN_VALUES_IN_TAIL / level)
    edges = (np.arange(count + 1) + 0.5) / (count + 1)
    edges[[0, -1]] = 0, 1
    weights = np.diff(betainc(level * sample_size + 0.5, (1 - level) * sample_size + 0.5, edges), axis=1)
    last_rank = np.flatnonzero(weights.max(axis=0) > 1e-15)[-1]
    return np.ascontiguousarray(weights[:, : last_rank + 1])


class Dominance(NamedTuple):
    """How far one component makes up a portfolio. A component is a position, or all tight hedges (spreads) together.

    The smoothing is undone to that extent, so that a portfolio of one asset has exactly that asset's VaR.

    Attributes
    ----------
    component
        The index of the component with the largest variance.
    weight
        It rises smoothly from 0, at `DOMINANT_VARIANCE_SHARE` of the summed variances, to 1 for a lone component.
    slopes
        The derivative of `weight` with respect to each component's variance.
    """

    component: int
    weight: float
    slopes: Floats


def measure_dominance(variances: Floats) -> Dominance:
    """Measure how far the largest of these stand-alone variances dominates their sum."""
    largest = int(variances.argmax())
    total = variances.sum() or 1.0
    share = variances[largest] / total
    share_slopes = ((np.arange(len(variances)) == largest) - share) / total
    excess = max(share - DOMINANT_VARIANCE_SHARE, 0) / (1 - DOMINANT_VARIANCE_SHARE)
    return Dominance(largest, weight=excess**2, slopes=2 * excess / (1 - DOMINANT_VARIANCE_SHARE) * share_slopes)
