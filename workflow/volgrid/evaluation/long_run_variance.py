"""Long-run variances of autocorrelated series, and the Wald tests that the forecast tests build on them.

The default is the equal-weighted cosine (EWC) estimator of Lazarus et al. (2018): the mean square of a series'
lowest-frequency cosine components. With `terms` components, a mean divided by its standard error follows Student's t
with `terms` degrees of freedom. The tests' `classic` forms use the Newey-West estimator instead.

`memory` is the number of periods over which forecast errors overlap: the horizon plus the volatility estimator's
window, less one.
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

# The note in a table's row when the sample is too short for its test. A target is one forecast's outcome.
TOO_FEW_TARGETS_NOTE = "too few targets for this horizon"
# A joint test, a search over windows or a ranking is uninformative with fewer cosine components than this.
MIN_TERMS = 3
# The rule of Lazarus et al. takes this multiple of n^(2/3) components from n observations.
LAZARUS_FACTOR = 0.4
# Each component needs this many times `memory` periods. Higher frequencies understate overlapping errors' variance.
MEMORIES_PER_TERM = 3
# A divisor is raised to at least this, so that a series of zeros causes no division by zero.
MIN_DIVISOR = 1e-300


def cosine_terms(n: float, memory: float) -> int:
    """Return the number of cosine components for n observations: min(0.4 n^(2/3), n / (3 memory)), rounded down."""
    # The 1e-9 keeps a whole number from being rounded down because of floating-point error.
    return int(min(LAZARUS_FACTOR * n ** (2 / 3), n / (MEMORIES_PER_TERM * memory)) + 1e-9)


def cosine_projections(values: Floats, terms: int) -> Floats:
    """Return the first `terms` cosine components of each column of `values`, whose n rows are times.

    Component j is sqrt(2 / n) sum_t x_t cos(pi j (t + 1/2) / n), for j = 1..terms. It does not depend on the mean.
    """
    return np.asarray(fft.dct(values, norm="ortho", axis=0)[1 : terms + 1])


def joint_wald_test(moments: Floats, terms: int) -> tuple[float, float]:
    """Test the null hypothesis that all k columns of `moments`, of shape (n, k), have mean zero.

    Returns the statistic W = n m' S^-1 m, with the means m and the EWC covariance S, and its p-value.
    Under the null, W (terms - k + 1) / (k terms) follows F(k, terms - k + 1), as Hotelling's statistic does.
    """
    n, k = moments.shape
    moments = moments / _root_mean_squares(moments)
    means = moments.mean(axis=0)
    projections = cosine_projections(moments, terms)
    wald = float(n * means @ np.linalg.pinv(projections.T @ projections / terms, hermitian=True) @ means)
    degrees_of_freedom = terms - k + 1
    return wald, float(special.fdtrc(k, degrees_of_freedom, wald * degrees_of_freedom / (k * terms)))


def bonferroni_wald_test(moments: Floats, terms: int) -> tuple[float, float]:
    """Test the null hypothesis that all k columns of `moments` have mean zero, one column at a time.

    Returns the largest of the columns' Wald statistics, and k times its p-value. On products of overlapping errors
    the joint test rejects about twice as often as it should, and this test does not.
    """
    wald, p_value = max(joint_wald_test(column[:, None], terms) for column in moments.T)
    return wald, min(1.0, moments.shape[1] * p_value)


def newey_west_wald_test(means: Floats, moments: Floats, memory: int) -> tuple[float, float]:
    """Test the null hypothesis that the k `means` have expectation zero, in the textbook form.

    Returns the statistic n m' S^-1 m and its chi-squared(k) p-value. S is the Newey-West covariance of `moments`, of
    shape (n, k), with Bartlett weights on `memory` - 1 lags. The moments are not centred first.
    """
    scales = _root_mean_squares(moments)
    means, moments = means / scales, moments / scales
    products = moments.T @ moments
    for lag in range(1, memory):
        lagged = moments[lag:].T @ moments[:-lag]
        products += (1 - lag / memory) * (lagged + lagged.T)
    wald = float(len(moments) ** 2 * means @ np.linalg.pinv(products, hermitian=True) @ means)
    return wald, float(special.chdtrc(len(means), wald))


def _root_mean_squares(moments: Floats) -> Floats:
    """Return each column's scale. Dividing by it keeps the pseudo-inverse from dropping a column of small values."""
    return np.sqrt(np.mean(moments**2, axis=0)).clip(min=MIN_DIVISOR)
