"""A quantile of a book's scenarios that changes smoothly with its weights.

The sample quantile is one scenario's return. Its slope in a weight is that asset's return on that one day, which is
noise, and a small trade swaps the day. A weighted mean of the scenarios around the quantile has a steady slope.
"""

from functools import lru_cache

import numpy as np
from scipy.special import betainc

from volgrid.arrays import Floats

# The weights are Harrell and Davis's for a sample of this size, whatever the number of scenarios. At 1%, nine tenths
# of them lie between the worst 0.2% and 3%. A narrower spread leaves the slope too noisy to predict a small trade.
SMOOTHING_SAMPLE = 150
# At a lower level the sample grows, so that it still has this many values beyond the quantile.
FEWEST_IN_TAIL = 1.5
# A part of a book begins to decide its quantile once it has this share of the parts' summed variances.
DOMINANT_SHARE = 0.5


@lru_cache(maxsize=64)
def rank_weights(count: int, levels: tuple[float, ...]) -> Floats:
    """Shape (levels, count): the weight of each of the sorted scenarios in the quantile at each level.

    The Beta distribution of the weights is shifted so that the mean of its logarithm is the level's, since a tail's
    quantile is nearly linear in that logarithm.
    """
    level, edges = np.array(levels)[:, None], np.clip((np.arange(count + 1) + 0.5) / (count + 1), 0, 1)
    edges[[0, -1]] = 0, 1
    size = np.maximum(SMOOTHING_SAMPLE, FEWEST_IN_TAIL / level)
    return np.asarray(np.diff(betainc(level * size + 0.5, (1 - level) * size + 0.5, edges), axis=1))


def dominance(variances: Floats) -> tuple[int, float, Floats]:
    """The part with the largest of these variances, how far it makes up the book, and the slopes of that.

    The measure rises smoothly from 0 at `DOMINANT_SHARE` to 1 for a lone part. The slopes are with respect to each
    of the variances.
    """
    largest, total = int(variances.argmax()), variances.sum()
    share = variances[largest] / total if total else 0.0
    excess = max(share - DOMINANT_SHARE, 0) / (1 - DOMINANT_SHARE)
    share_slopes = ((np.arange(len(variances)) == largest) - share) / (total or 1)
    return largest, excess**2, 2 * excess / (1 - DOMINANT_SHARE) * share_slopes
