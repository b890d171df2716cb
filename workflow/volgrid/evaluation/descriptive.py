"""Descriptive statistics and classical tests of one series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from volgrid.core.arrays import Floats

LAGS = 20
SHOWN_LAGS = (1, 5, 22)
MIN_VALUES = 3 * LAGS
TESTS = ("jarque_bera", "ljung_box", "adf", "arch_lm")
COLUMNS = (
    *("n", "mean", "median", "sd", "min", "max", "skewness", "excess_kurtosis"),
    *(f"acf_{lag}" for lag in SHOWN_LAGS),
    *(name + suffix for name in TESTS for suffix in ("", "_p")),
)


def describe(values: Floats) -> dict[str, float]:
    """Kurtosis is in excess of the normal's. Ljung-Box and ARCH-LM use 20 lags; ADF picks up to 20 by AIC.

    A constant series, or one of fewer than 60 values, has NaN for its shape and its tests.
    """
    values = values[np.isfinite(values)]
    n = len(values)
    summary: dict[str, float] = dict.fromkeys(COLUMNS, np.nan) | {"n": n}
    if n < 2:
        return summary
    summary |= {"mean": values.mean(), "median": float(np.median(values)), "sd": values.std(ddof=1)}
    summary |= {"min": values.min(), "max": values.max()}
    if n < MIN_VALUES or values.min() == values.max():
        return summary

    scores = (values - values.mean()) / values.std()
    squares = scores**2
    skewness, kurtosis = squares @ scores / n, squares @ squares / n - 3
    correlations = np.array([scores[lag:] @ scores[:-lag] / n for lag in range(1, max(SHOWN_LAGS) + 1)])
    summary |= {"skewness": skewness, "excess_kurtosis": kurtosis}
    summary |= {f"acf_{lag}": correlations[lag - 1] for lag in SHOWN_LAGS}
    chi_squared = {
        "jarque_bera": (n / 6 * (skewness**2 + kurtosis**2 / 4), 2),
        "ljung_box": (n * (n + 2) * np.sum(correlations[:LAGS] ** 2 / (n - np.arange(1, LAGS + 1))), LAGS),
        "arch_lm": (_arch_lm(squares), LAGS),
    }
    for name, (statistic, freedom) in chi_squared.items():
        summary |= {name: statistic, f"{name}_p": special.chdtrc(freedom, statistic)}
    return summary | _dickey_fuller(scores)


def _explained(*columns: Floats) -> Floats:
    """The last column's coordinates on a constant and each other column in turn, then the length of its residual.

    So the squares after the first k add up to the residual sum of squares of a regression on the first k.
    """
    triangle = np.asarray(np.linalg.qr(np.column_stack([np.ones(len(columns[0])), *columns]), mode="r"))
    return np.asarray(triangle[:, -1] * np.sign(np.diag(triangle)))


def _arch_lm(squares: Floats) -> float:
    if np.ptp(squares[LAGS:]) < 1e-12:
        return np.nan
    parts = _explained(sliding_window_view(squares, LAGS + 1)) ** 2
    return float((len(squares) - LAGS) * parts[1:-1].sum() / parts[1:].sum())


def _dickey_fuller(scores: Floats) -> dict[str, float]:
    """One QR decomposition gives the AIC of every lag length, 20 times sooner than statsmodels' own search."""
    from statsmodels.tsa.stattools import adfuller

    changes = sliding_window_view(np.diff(scores), LAGS + 1)[:, ::-1]
    residual_sums = np.cumsum(_explained(scores[LAGS:-1], changes[:, 1:], changes[:, 0])[:1:-1] ** 2)[::-1]
    if residual_sums[-1] < 1e-20:
        return {}
    lags = int(np.argmin(len(changes) * np.log(residual_sums) + 2 * np.arange(LAGS + 1)))
    test = adfuller(scores, lags, autolag=None, result_object=True)
    return {"adf": test.statistic, "adf_p": test.pvalue}
