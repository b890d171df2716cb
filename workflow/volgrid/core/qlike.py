"""The QLIKE loss, which training diagnostics and scoring share."""

import numpy as np

from volgrid.core.arrays import Floats

# Of the typical variance. A third of the default floor keeps the loss of a zero above zero, so ratios stay defined.
STAND_IN_SHARE = 1 / 30


def qlike(realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    """y/f - ln(y/f) - 1. A zero y stays in y/f; `stand_in`, the same for all models, replaces it in the logarithm."""
    return realized / forecast - np.log(np.where(realized == 0, stand_in, realized) / forecast) - 1
