"""Moments, autocorrelations and classical tests of one series, for the table `descriptive`.

The series is an asset's returns, or an estimator's variances or their logarithms. The results equal those of
statsmodels and SciPy, but are computed directly, because a study may have thousands of series.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from volgrid.core.arrays import Floats

# The lags of the Ljung-Box and ARCH-LM tests, and the most that the ADF test may choose: about a trading month.
TEST_LAGS = 20
# The autocorrelations that are reported: those at a day, a week and a month of daily periods.
REPORTED_LAGS = (1, 5, 22)
# A shorter series would leave the regressions on TEST_LAGS lags with under two rows for each lag.
MIN_VALUES = 3 * TEST_LAGS
# Squared standardised values whose range is below this count as constant.
CONSTANT_RANGE = 1e-12
# A regression of standardised values counts as exact if its residual sum of squares is below this.
EXACT_FIT_RESIDUAL = 1e-20
DESCRIPTIVE_COLUMNS = (
    *("n", "mean", "median", "sd", "min", "max", "skewness", "excess_kurtosis"),
    *(f"acf_{lag}" for lag in REPORTED_LAGS),
    *("jarque_bera", "jarque_bera_p", "ljung_box", "ljung_box_p", "adf", "adf_p", "arch_lm", "arch_lm_p"),
)


def describe(values: Floats) -> dict[str, float]:
    """Return the `DESCRIPTIVE_COLUMNS` of the n finite values. Each test has a statistic and a p-value (`_p`).

    - `jarque_bera` tests the null hypothesis of normality by n (S² + K² / 4) / 6, for the skewness S and the excess
      kurtosis K.
    - `ljung_box` tests the null of no autocorrelation by n (n + 2) sum_k r_k² / (n - k), over the first 20 lags.
    - `arch_lm` tests the null of no ARCH effects, and `adf` the null of a unit root. See their functions below.

    A constant series, or one with fewer than 60 values, has NaN for everything after `max`.
    """
    values = values[np.isfinite(values)]
    n = len(values)
    summary: dict[str, float] = dict.fromkeys(DESCRIPTIVE_COLUMNS, np.nan) | {"n": n}
    if n < 2:
        return summary
    summary |= {
        "mean": values.mean(),
        "median": float(np.median(values)),
        "sd": values.std(ddof=1),
        "min": values.min(),
        "max": values.max(),
    }
    if n < MIN_VALUES or values.min() == values.max():
        return summary

    standardised = (values - values.mean()) / values.std()
    squares = standardised**2
    skewness = squares @ standardised / n
    excess_kurtosis = squares @ squares / n - 3
    acf = np.array([standardised[lag:] @ standardised[:-lag] / n for lag in range(1, max(REPORTED_LAGS) + 1)])
    summary |= {
        "skewness": skewness,
        "excess_kurtosis": excess_kurtosis,
        **{f"acf_{lag}": acf[lag - 1] for lag in REPORTED_LAGS},
        **_chi_squared_test("jarque_bera", n / 6 * (skewness**2 + excess_kurtosis**2 / 4), 2),
        **_chi_squared_test(
            "ljung_box", n * (n + 2) * np.sum(acf[:TEST_LAGS] ** 2 / (n - np.arange(1, TEST_LAGS + 1))), TEST_LAGS
        ),
        **_chi_squared_test("arch_lm", _arch_lm_statistic(squares), TEST_LAGS),
    }
    return summary | _augmented_dickey_fuller(standardised)


def _chi_squared_test(name: str, statistic: float, degrees_of_freedom: int) -> dict[str, float]:
    return {name: statistic, f"{name}_p": special.chdtrc(degrees_of_freedom, statistic)}


def _sequential_sums_of_squares(*columns: Floats) -> Floats:
    """Regress the last column on a constant and the other columns, and split its sum of squares between them.

    The result has the part that the constant explains, the part that each regressor adds in turn, and last the
    residual. So the entries after the first k add up to the residual sum of squares of a regression on the first k.
    """
    triangle = np.asarray(np.linalg.qr(np.column_stack([np.ones(len(columns[0])), *columns]), mode="r"))
    return np.asarray(triangle[:, -1] * np.sign(np.diag(triangle))) ** 2


def _arch_lm_statistic(squares: Floats) -> float:
    """Return Engle's statistic: the number of rows times the R² of the squares on their own lags."""
    if np.ptp(squares[TEST_LAGS:]) < CONSTANT_RANGE:
        return np.nan
    sums = _sequential_sums_of_squares(sliding_window_view(squares, TEST_LAGS + 1))
    return float((len(squares) - TEST_LAGS) * sums[1:-1].sum() / sums[1:].sum())


def _augmented_dickey_fuller(values: Floats) -> dict[str, float]:
    """Return `adf` and `adf_p`, or nothing if the regression fits exactly.

    The statistic is the t ratio of the lagged level, in a regression of the change on a constant, that level and
    lagged changes. AIC chooses the number of lags. One QR decomposition gives the AIC of every lag length, about 20
    times faster than the search in statsmodels.
    """
    from statsmodels.tsa.stattools import adfuller

    # Column k holds the change k periods earlier.
    changes = sliding_window_view(np.diff(values), TEST_LAGS + 1)[:, ::-1]
    sums = _sequential_sums_of_squares(values[TEST_LAGS:-1], changes[:, 1:], changes[:, 0])
    # Entry k is the residual sum of squares with k lagged changes.
    residual_sums = np.cumsum(sums[:1:-1])[::-1]
    if residual_sums[-1] < EXACT_FIT_RESIDUAL:
        return {}
    aic = len(changes) * np.log(residual_sums) + 2 * np.arange(TEST_LAGS + 1)
    test = adfuller(values, int(np.argmin(aic)), autolag=None, result_object=True)
    return {"adf": test.statistic, "adf_p": test.pvalue}
