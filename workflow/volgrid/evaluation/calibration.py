"""Mincer-Zarnowitz calibration: is realized = 0 + 1 x forecast?"""

import numpy as np

from volgrid.arrays import Floats
from volgrid.evaluation.cosine import MIN_TERMS, TOO_FEW, cosine_terms, separate_means_test, zero_means_test


def mincer_zarnowitz(realized: Floats, forecast: Floats, memory: int) -> dict[str, float | str]:
    """The regression is weighted by 1 / forecast, as in Patton and Sheppard (2009).

    `memory` is the horizon plus the estimator's overlap.
    """
    unit, y = forecast.mean(), realized / forecast
    result: dict[str, float | str] = dict.fromkeys(("intercept", "slope", "r_squared", "p_value"), np.nan)
    result |= {"mean_ratio": y.mean(), "note": ""}
    if forecast.std() < 1e-9 * unit or realized.std() < 1e-9 * unit:
        return result | {"note": "the forecast or the target is constant"}
    x = np.column_stack([unit / forecast, np.ones(len(y))])
    intercept, slope = np.linalg.lstsq(x, y)[0]
    # R² is that of this same regression, against a weighted one on the constant alone.
    about_mean = y - x[:, 0] * (x[:, 0] @ y) / (x[:, 0] @ x[:, 0])
    r_squared = 1 - np.sum((y - x @ [intercept, slope]) ** 2) / (about_mean @ about_mean)
    result |= {"intercept": intercept * unit, "slope": slope, "r_squared": r_squared}
    terms = cosine_terms(len(y), memory)
    if terms < MIN_TERMS:
        return result | {"note": TOO_FEW}
    scores = x * (y - 1)[:, None]
    if memory == 1:
        return result | {"p_value": zero_means_test(scores, terms)[1]}
    # The two scores find a wrong intercept and a wrong slope. Tested one by one, they miss the two offsetting.
    tilt = (x[:, 0] - x[:, 0].mean()) * (y - 1)
    return result | {"p_value": separate_means_test(np.column_stack([scores, tilt]), terms)[1]}
