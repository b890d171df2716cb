"""The long-run covariance of the textbook tests, with Bartlett's weights."""

import numpy as np
from scipy import special

from volgrid.core.arrays import Floats


def classic_wald(mean: Floats, scores: Floats, memory: int) -> tuple[float, float]:
    """The Wald statistic that `mean` is zero, and its chi-squared p-value.

    Its variance comes from the columns of `scores` as they stand, with `memory` - 1 lags.
    """
    sizes = np.sqrt(np.mean(scores**2, axis=0)).clip(min=1e-300)
    mean, scores = mean / sizes, scores / sizes
    products = scores.T @ scores
    for lag in range(1, memory):
        lagged = scores[lag:].T @ scores[:-lag]
        products += (1 - lag / memory) * (lagged + lagged.T)
    wald = float(len(scores) ** 2 * mean @ np.linalg.pinv(products, hermitian=True) @ mean)
    return wald, float(special.chdtrc(len(mean), wald))
