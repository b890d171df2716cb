"""The Mincer-Zarnowitz regression of the outcome on its forecast."""

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.evaluation.cosine import MIN_TERMS, TOO_FEW, cosine_terms, separate_means_test, zero_means_test
from volgrid.evaluation.newey_west import classic_wald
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


# A crisis that no forecast foresaw raises the outcomes of about two horizons' worth of origins. Capping more than this
# share of a short sample would bias the slope.
EPISODE_HORIZONS, MOST_CAPPED = 2, 0.05


def winsorised(ratios: Floats, memory: int) -> Floats:
    """The ratios of outcome to forecast, with as many of the highest capped as one episode can raise."""
    capped = min(EPISODE_HORIZONS * memory, int(MOST_CAPPED * len(ratios)))
    return np.minimum(ratios, np.sort(ratios)[-capped - 1])


def mincer_zarnowitz(realized: Floats, forecast: Floats, memory: int, method: str = "ewc") -> dict[str, float | str]:
    """Unless it is `classic`, both sides are divided by the forecast, and the coefficients are of winsorised outcomes.

    `memory` is the horizon plus the estimator's overlap.
    """
    unit = forecast.mean()
    result: dict[str, float | str] = dict.fromkeys(("intercept", "slope", "r_squared", "p_value"), np.nan)
    result |= {"mean_ratio": float(np.mean(realized / forecast)), "note": ""}
    if forecast.std() < 1e-9 * unit or realized.std() < 1e-9 * unit:
        return result | {"note": "the forecast or the target is constant"}
    scale = np.full(len(forecast), unit) if method == "classic" else forecast
    x, y = np.column_stack([unit / scale, forecast / scale]), realized / scale
    outcomes = y if method == "classic" else winsorised(y, memory)
    intercept, slope = np.linalg.lstsq(x, outcomes)[0]
    # R² is that of this same regression, against one with the same weights on the constant alone.
    residuals = outcomes - x @ [intercept, slope]
    about_mean = outcomes - x[:, 0] * (x[:, 0] @ outcomes) / (x[:, 0] @ x[:, 0])
    r_squared = 1 - (residuals @ residuals) / (about_mean @ about_mean)
    result |= {"intercept": intercept * unit, "slope": slope, "r_squared": r_squared}
    terms, errors = cosine_terms(len(y), memory), y - x[:, 1]
    if terms < MIN_TERMS:
        return result | {"note": TOO_FEW}
    scores = x * errors[:, None]
    if method == "classic":
        return result | {"p_value": classic_wald(scores.mean(axis=0), x * residuals[:, None], memory)[1]}
    if memory == 1:
        return result | {"p_value": zero_means_test(scores, terms)[1]}
    # The two scores find a wrong intercept and a wrong slope. Tested one by one, they miss the two offsetting.
    tilt = (x[:, 0] - x[:, 0].mean()) * errors
    return result | {"p_value": separate_means_test(np.column_stack([scores, tilt]), terms)[1]}
