"""An asset's *level*, which is its recent mean variance, and the damping of jumps that would dominate that mean.

`blend` and `pooled` express their inputs and their forecasts as ratios to this level. All arrays have one value for
each period along their last axis, in squared log returns, and the value at t uses only the periods up to t.
"""

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.models.smoothing import half_life_means

# The level averages three exponentially weighted means, with these half-lives in periods, to mimic a long memory.
LEVEL_HALF_LIVES = (4, 16, 64)
# A variance above this multiple of the level before it counts as a jump.
JUMP_MULTIPLE = 15.0
# Beyond that threshold, a variance counts only by this power of its size. A jump raises the variance of the following
# periods, but by far less than its own size.
JUMP_POWER = 0.6
# The level behind the threshold caps each variance at this multiple of the recent median, so that one jump does not
# hide the next.
THRESHOLD_CAP_MULTIPLE = 3 * JUMP_MULTIPLE
# The offset in log(ratio to the level + offset), which keeps the logarithm finite through a run of zeros.
LOG_RATIO_OFFSET = 0.05


def recent_level(variances: Floats, floor: Floats) -> Floats:
    """Return the mean of the three exponentially weighted means of `variances`, or `floor` where that is higher."""
    return np.maximum(half_life_means(variances, LEVEL_HALF_LIVES).mean(axis=1), floor)


def jump_thresholds(variances: Floats, typical: Floats) -> Floats:
    """Return the variance above which each period counts as a jump. `typical` is the recent median variance."""
    capped = np.minimum(variances, THRESHOLD_CAP_MULTIPLE * typical)
    level = half_life_means(capped, LEVEL_HALF_LIVES).mean(axis=1)
    previous_level = np.concatenate([[0.0], level[:-1]])
    return JUMP_MULTIPLE * np.maximum(previous_level, typical)


def damp_jumps(variances: Floats, thresholds: Floats) -> Floats:
    """Replace each variance v above its threshold c by c (v / c)^JUMP_POWER, which is a soft form of winsorising."""
    return variances * np.maximum(variances / thresholds, 1.0) ** (JUMP_POWER - 1)
