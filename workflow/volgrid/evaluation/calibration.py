"""Mincer-Zarnowitz calibration: is realized = 0 + 1 x forecast?"""

import numpy as np

from volgrid.arrays import Floats
from volgrid.evaluation.cosine import MIN_TERMS, TOO_FEW, cosine_terms, zero_means_test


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
    result |= {"intercept": intercept * unit, "slope": slope, "r_squared": np.corrcoef(realized, forecast)[0, 1] ** 2}
    terms = cosine_terms(len(y), memory)
    if terms < MIN_TERMS:
        return result | {"note": TOO_FEW}
    return result | {"p_value": zero_means_test(x * (y - 1)[:, None], terms)[1]}
