"""The long-run variance that the tests share: the mean square of a series' slowest cosine components.

With `terms` components, a mean over its standard error follows Student's t with `terms` degrees of freedom.
`memory` is the horizon plus the estimator's overlap: the periods over which errors are shared.
"""

import numpy as np
from scipy import fft, special

from volgrid.core.arrays import Floats
from volgrid.works import Work

LAZARUS = Work(
    "Lazarus, E. and Lewis, D. J. and Stock, J. H. and Watson, M. W.",
    2018,
    "HAR inference: Recommendations for practice",
    "Journal of Business & Economic Statistics",
    36,
    "541-559",
)

TOO_FEW = "too few targets for this horizon"
# A joint test, a search over windows or a ranking says nothing with fewer components.
MIN_TERMS = 3


def cosine_terms(n: float, memory: float) -> int:
    return int(min(0.4 * n ** (2 / 3), n / (3 * memory)) + 1e-9)


def cosine_projections(values: Floats, terms: int) -> Floats:
    """The first components of each column. They ignore its mean."""
    return np.asarray(fft.dct(values, norm="ortho", axis=0)[1 : terms + 1])


def zero_means_test(scores: Floats, terms: int) -> tuple[float, float]:
    """The Wald statistic that every column of `scores` has mean zero, and its p-value by Hotelling's F."""
    n, count = scores.shape
    scores = scores / np.sqrt(np.mean(scores**2, axis=0)).clip(min=1e-300)
    projections, mean = cosine_projections(scores, terms), scores.mean(axis=0)
    wald = float(n * mean @ np.linalg.pinv(projections.T @ projections / terms, hermitian=True) @ mean)
    freedom = terms - count + 1
    return wald, float(special.fdtrc(count, freedom, wald * freedom / (count * terms)))


def separate_means_test(scores: Floats, terms: int) -> tuple[float, float]:
    """The same null, by the largest of the columns' own Wald statistics and Bonferroni's bound.

    On products of overlapping errors the joint test rejects about twice as often as it should, and this one does not.
    """
    wald, p_value = max(zero_means_test(column[:, None], terms) for column in scores.T)
    return wald, min(1.0, scores.shape[1] * p_value)
