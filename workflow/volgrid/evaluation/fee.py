"""The performance fee of Fleming, Kirby and Ostdiek (2001)."""

import numpy as np

from volgrid.arrays import Floats


def performance_fee(returns: Floats, benchmark_returns: Floats, periods_per_year: float, risk_aversion: float) -> float:
    """The fraction of wealth a year that an investor would pay to get `returns` in place of `benchmark_returns`.

    Both are simple returns of the same periods. The utility of a gross return R is R - a R^2, where
    a = risk_aversion / (2 (1 + risk_aversion)), and the fee of each period makes the two mean utilities equal.
    NaN if no fee does, or if the mean return lies where that utility falls.
    """
    a = risk_aversion / (2 * (1 + risk_aversion))
    own, other = 1 + returns, 1 + benchmark_returns
    gain = np.mean((own - other) * (1 - a * (own + other)))
    slope = 1 - 2 * a * own.mean()
    discriminant = slope**2 + 4 * a * gain
    if slope <= 0 or discriminant < 0:
        return np.nan
    # The root of a fee^2 + slope fee = gain that is zero when the gain is.
    return float(periods_per_year * 2 * gain / (slope + np.sqrt(discriminant)))
