"""The QLIKE loss, which training diagnostics and scoring share."""

import numpy as np

from volgrid.arrays import Floats


def qlike(realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    """y/f - ln(y/f) - 1. A zero y stays in y/f; `stand_in`, the same for all models, replaces it in the logarithm."""
    return realized / forecast - np.log(np.where(realized == 0, stand_in, realized) / forecast) - 1
