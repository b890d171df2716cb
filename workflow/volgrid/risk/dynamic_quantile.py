"""The dynamic quantile (DQ) test of a value at risk (VaR), one of the backtests in the table `risk`.

It asks whether a violation can be predicted from the last few violations, or from the VaR itself. Under a correct VaR
it cannot.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc

from volgrid.core.arrays import Floats
from volgrid.works import Work

ENGLE_MANGANELLI = Work(
    "Engle, R. F. and Manganelli, S.",
    2004,
    "CAViaR: Conditional autoregressive value at risk by regression quantiles",
    "Journal of Business & Economic Statistics",
    22,
    "367-381",
)

# The regression has this many lagged violations, as in the paper.
LAGS = 4
# The null distribution is simulated with this many draws, which resolves p-values down to 0.0001.
NULL_DRAWS = 10_000


def dynamic_quantile(returns: Floats, var: Floats, level: float, horizon: int, method: str) -> tuple[float, float]:
    """Return the DQ statistic and its p-value.

    With Hit = 1 for a violation, less `level`, and X = (a constant, the VaR, the lags of Hit), the statistic is
    Hit' X (X'X)^-1 X' Hit / (level (1 - level)). `returns` are over the `horizon` after each origin, and `var` is a
    positive loss. Only every `horizon`-th origin counts, so that no two returns overlap. The p-value is simulated,
    unless `method` is "classic", which takes the asymptotic chi-squared.
    """
    hits_and_lags = sliding_window_view((returns < -var)[::horizon] - level, LAGS + 1)
    hits, lagged_hits = hits_and_lags[:, -1], hits_and_lags[:, :-1]
    var = var[::horizon][LAGS:]
    # The VaR is rescaled to keep X'X well conditioned, and least squares allows X'X to be singular.
    x = np.column_stack([np.ones(len(hits)), var / np.abs(var).mean(), lagged_hits])
    moments = x.T @ hits
    statistic = float(moments @ np.linalg.lstsq(x.T @ x, moments, rcond=1e-12)[0] / (level * (1 - level)))
    if method == "classic":
        return statistic, float(chdtrc(x.shape[1], statistic))
    # The sample size is rounded to two significant digits, so that similar samples share one cached simulation.
    null = _null_statistics(int(float(f"{len(hits):.2g}")), level)
    return statistic, (1 + NULL_DRAWS - int(np.searchsorted(null, statistic))) / (1 + NULL_DRAWS)


@cache
def _null_statistics(n: int, level: float) -> Floats:
    """Return sorted draws of the statistic for `n` observations of a correct VaR.

    Chi-squared is a poor guide when violations are few, since one chance pair of them makes the statistic very large.
    The regressors are nearly orthogonal, so the statistic is drawn as a sum of their separate terms. Those follow from
    the number of violations, and the number of pairs of violations at each lag.
    """
    random = np.random.default_rng(0)
    violations = random.binomial(n, level, NULL_DRAWS)
    pairs = random.hypergeometric(violations, n - violations, violations, (LAGS, NULL_DRAWS))
    hit_variance = violations / n * (1 - violations / n)
    constant_term = (violations - n * level) ** 2 / n
    lag_terms = np.sum((pairs - violations**2 / n) ** 2, axis=0) / np.maximum(n * hit_variance, 1e-300)
    var_term = hit_variance * random.chisquare(1, NULL_DRAWS)
    return np.sort((constant_term + lag_terms + var_term) / (level * (1 - level)))
