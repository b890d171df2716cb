"""The dynamic quantile test: can a violation be predicted from the last ones, or from the VaR itself?"""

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

LAGS, NULL_DRAWS = 4, 10_000


def dynamic_quantile(returns: Floats, var: Floats, level: float, horizon: int, method: str) -> tuple[float, float]:
    """The statistic and its p-value. Every `horizon`th origin counts, so that no two returns overlap."""
    excess = (returns < -var)[::horizon] - level
    windows, limits = sliding_window_view(excess, LAGS + 1), var[::horizon][LAGS:]
    x = np.column_stack([np.ones(len(windows)), limits / np.abs(limits).mean(), windows[:, :-1]])
    moments = x.T @ windows[:, -1]
    statistic = float(moments @ np.linalg.lstsq(x.T @ x, moments, rcond=1e-12)[0] / (level * (1 - level)))
    if method == "classic":
        return statistic, float(chdtrc(x.shape[1], statistic))
    null = _null_statistics(int(float(f"{len(windows):.2g}")), level)
    return statistic, (1 + NULL_DRAWS - int(np.searchsorted(null, statistic))) / (1 + NULL_DRAWS)


@cache
def _null_statistics(n: int, level: float) -> Floats:
    """Under a right VaR, sorted. With few violations, one chance pair takes the statistic far beyond chi-squared.

    The regressors are nearly orthogonal, so it is drawn as a sum of their parts, from the counts that decide those.
    """
    random = np.random.default_rng(0)
    hits = random.binomial(n, level, NULL_DRAWS)
    pairs = random.hypergeometric(hits, n - hits, hits, (LAGS, NULL_DRAWS))
    spread = hits / n * (1 - hits / n)
    of_rate = (hits - n * level) ** 2 / n
    of_lags = np.sum((pairs - hits**2 / n) ** 2, axis=0) / np.maximum(n * spread, 1e-300)
    of_var = spread * random.chisquare(1, NULL_DRAWS)
    return np.sort((of_rate + of_lags + of_var) / (level * (1 - level)))
