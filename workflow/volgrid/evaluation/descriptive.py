"""Descriptive statistics and classical tests of one series."""

import warnings

import numpy as np
from scipy import stats

from volgrid.arrays import Floats

LAGS = 20


def describe(values: Floats) -> dict[str, float]:
    """Kurtosis is in excess of the normal's. Ljung-Box and ARCH-LM use 20 lags; ADF picks up to 20 by AIC."""
    from statsmodels.stats.diagnostic import acorr_ljungbox, het_arch
    from statsmodels.tsa.stattools import acf, adfuller

    values = values[np.isfinite(values)]
    scores = (values - values.mean()) / values.std()
    correlations = acf(scores, nlags=22)
    with warnings.catch_warnings(action="ignore"):
        tests = {
            "jarque_bera": stats.jarque_bera(scores),
            "ljung_box": acorr_ljungbox(scores, lags=[LAGS]).iloc[0],
            "adf": adfuller(scores, maxlag=LAGS),
            "arch_lm": het_arch(scores, nlags=LAGS),
        }
    summary = {"n": len(values), "mean": values.mean(), "median": np.median(values), "sd": values.std(ddof=1)}
    summary |= {"min": values.min(), "max": values.max(), "skewness": stats.skew(scores)}
    summary |= {"excess_kurtosis": stats.kurtosis(scores)} | {f"acf_{k}": correlations[k] for k in (1, 5, 22)}
    for name, (statistic, p_value, *_) in tests.items():
        summary |= {name: statistic, f"{name}_p": p_value}
    return summary
