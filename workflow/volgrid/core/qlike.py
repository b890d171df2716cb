"""The QLIKE loss of a variance forecast. It is in `core` because both the models and the scoring use it."""

import numpy as np

from volgrid.core.arrays import Floats

# The value that replaces a realized variance of zero in the logarithm, as a share of the series' typical variance. It
# is a third of the default floor on forecasts, which keeps the loss of a zero positive, so that ratios of losses stay
# defined.
STAND_IN_SHARE = 1 / 30


def qlike(realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    """Return y/f - ln(y/f) - 1 for each realized variance y and forecast f.

    Where y is zero, `stand_in` replaces it in the logarithm only. That value is the same for all models, so it cancels
    from the differences between their losses.
    """
    return realized / forecast - np.log(np.where(realized == 0, stand_in, realized) / forecast) - 1
