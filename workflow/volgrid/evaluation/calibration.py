"""The Mincer-Zarnowitz regression of realized variance on its forecast, which shows whether a forecast is biased.

`slice_tables.py` calls it for each model on each asset, estimator and horizon, to fill the table `calibration`.
"""

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.evaluation.long_run_variance import (
    MIN_TERMS,
    TOO_FEW_TARGETS_NOTE,
    bonferroni_wald_test,
    cosine_terms,
    joint_wald_test,
    newey_west_wald_test,
)
from volgrid.works import Work

MINCER_ZARNOWITZ = Work(
    "Mincer, J. A. and Zarnowitz, V.",
    1969,
    "The evaluation of economic forecasts",
    "Economic Forecasts and Expectations: Analysis of Forecasting Behavior and Performance",
    pages="3-46",
    kind="incollection",
    publisher="National Bureau of Economic Research",
)
WEIGHTED_REGRESSION = Work(
    "Patton, A. J. and Sheppard, K.",
    2009,
    "Evaluating volatility and correlation forecasts",
    "Handbook of Financial Time Series",
    pages="801-838",
    kind="incollection",
    publisher="Springer",
)

# A crisis that no forecast foresaw raises the outcomes of about this multiple of `memory` successive forecasts, where
# `memory` is the number of periods over which forecast errors overlap.
CRISIS_MEMORIES = 2
# Winsorising more than this share of a short sample would bias the slope.
MAX_WINSORISED_SHARE = 0.05
# A series counts as constant if its standard deviation is below this share of the mean forecast.
CONSTANT_TOLERANCE = 1e-9


def mincer_zarnowitz(realized: Floats, forecast: Floats, memory: int, method: str = "ewc") -> dict[str, float | str]:
    """Fit realized = intercept + slope * forecast, and test the null hypothesis of intercept 0 and slope 1.

    By default both sides are divided by the forecast, as in Patton and Sheppard (2009). The coefficients and R² are
    then fitted to winsorised outcomes, but the test uses every outcome as it is. Its statistic is the Wald statistic,
    with a cosine long-run variance, that the forecast errors are orthogonal to both regressors. With
    `method="classic"` the regression is ordinary least squares, and the Wald statistic has a Newey-West variance.

    `realized` and `forecast` are variances per period. `memory` is the number of periods over which their errors
    overlap. Returns `intercept` (a variance), `slope`, `r_squared`, `p_value`, `mean_ratio` (the mean of
    realized / forecast) and a `note` that explains any NaN.
    """
    # The constant regressor is the mean forecast and not 1, so that both regressors have a similar size.
    mean_forecast = forecast.mean()
    result: dict[str, float | str] = {
        **dict.fromkeys(("intercept", "slope", "r_squared", "p_value"), np.nan),
        "mean_ratio": float(np.mean(realized / forecast)),
        "note": "",
    }
    if forecast.std() < CONSTANT_TOLERANCE * mean_forecast or realized.std() < CONSTANT_TOLERANCE * mean_forecast:
        return result | {"note": "the forecast or the target is constant"}

    divisor = np.full(len(forecast), mean_forecast) if method == "classic" else forecast
    regressors = np.column_stack([mean_forecast / divisor, forecast / divisor])
    constant = regressors[:, 0]
    outcomes = realized / divisor
    errors = outcomes - regressors[:, 1]
    if method != "classic":
        outcomes = _winsorised(outcomes, memory)
    intercept, slope = np.linalg.lstsq(regressors, outcomes)[0]
    residuals = outcomes - regressors @ [intercept, slope]
    # R² compares this regression with one that has the same weights and only the constant.
    constant_residuals = outcomes - constant * (constant @ outcomes) / (constant @ constant)
    result |= {
        "intercept": intercept * mean_forecast,
        "slope": slope,
        "r_squared": 1 - (residuals @ residuals) / (constant_residuals @ constant_residuals),
    }

    terms = cosine_terms(len(errors), memory)
    if terms < MIN_TERMS:
        return result | {"note": TOO_FEW_TARGETS_NOTE}
    moments = regressors * errors[:, None]
    if method == "classic":
        _, p_value = newey_west_wald_test(moments.mean(axis=0), regressors * residuals[:, None], memory)
    elif memory == 1:
        _, p_value = joint_wald_test(moments, terms)
    else:
        # Tested one at a time, the two moments miss a wrong intercept and a wrong slope that offset each other.
        # The third moment finds that case.
        _, p_value = bonferroni_wald_test(np.column_stack([moments, (constant - constant.mean()) * errors]), terms)
    return result | {"p_value": p_value}


def _winsorised(ratios: Floats, memory: int) -> Floats:
    """Cap as many of the highest ratios of outcome to forecast as one crisis can raise."""
    capped_count = min(CRISIS_MEMORIES * memory, int(MAX_WINSORISED_SHARE * len(ratios)))
    return np.minimum(ratios, np.sort(ratios)[-capped_count - 1])
