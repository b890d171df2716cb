"""Mincer-Zarnowitz calibration: is realized = 0 + 1 x forecast?"""

import numpy as np
from scipy import stats

from volgrid.arrays import Floats
from volgrid.evaluation.dm import TOO_FEW, cosine_projections, cosine_terms


def mincer_zarnowitz(realized: Floats, forecast: Floats, horizon: int) -> dict[str, float | str]:
    """The regression is weighted by 1 / forecast, as in Patton and Sheppard (2009).

    The joint test uses the same cosine long-run variance as the DM test, with Hotelling's F.
    """
    unit, y = forecast.mean(), realized / forecast
    result: dict[str, float | str] = dict.fromkeys(("intercept", "slope", "r_squared", "p_value"), np.nan)
    result |= {"mean_ratio": y.mean(), "note": ""}
    terms = cosine_terms(len(y), horizon)
    if terms < 3 or forecast.std() < 1e-9 * unit or realized.std() < 1e-9 * unit:
        return result | {"note": TOO_FEW if terms < 3 else "the forecast or the target is constant"}
    x = np.column_stack([unit / forecast, np.ones(len(y))])
    intercept, slope = np.linalg.lstsq(x, y)[0]
    scores = x * (y - 1)[:, None]
    projections, mean = cosine_projections(scores, terms), scores.mean(axis=0)
    wald = len(y) * mean @ np.linalg.pinv(projections.T @ projections / terms) @ mean
    return result | {
        "intercept": intercept * unit,
        "slope": slope,
        "r_squared": np.corrcoef(realized, forecast)[0, 1] ** 2,
        "p_value": stats.f.sf(wald * (terms - 1) / (2 * terms), 2, terms - 1),
    }
