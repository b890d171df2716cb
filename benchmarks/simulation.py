"""Simulate daily prices from a GARCH(1,1), so that tests and benchmarks have data whose true variance is known."""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats

# The long-run variance of a daily log return, for a volatility of 1% a day.
LONG_RUN_VARIANCE = 1e-4
# Each day's price path has this many steps, of which the first few come before the open.
STEPS_A_DAY = 24
OVERNIGHT_STEPS = 3


def garch_returns(
    n: int, seed: int, alpha: float = 0.08, beta: float = 0.9, freedom: float | None = None
) -> tuple[Floats, Floats]:
    """Return `n` log returns r = sqrt(h) z, and their conditional variances h[t] = omega + alpha r[t-1]² + beta h[t-1].

    The shocks z have variance 1. They are normal, or Student's t with `freedom` degrees of freedom.
    """
    random = np.random.default_rng(seed)
    shocks = random.standard_t(freedom, n) * np.sqrt(1 - 2 / freedom) if freedom else random.standard_normal(n)
    omega = LONG_RUN_VARIANCE * (1 - alpha - beta)
    variances = np.full(n, LONG_RUN_VARIANCE)
    for t in range(1, n):
        variances[t] = omega + (alpha * shocks[t - 1] ** 2 + beta) * variances[t - 1]
    return shocks * np.sqrt(variances), variances


def daily_bars(returns: Floats, variances: Floats, seed: int) -> pd.DataFrame:
    """Return a bar for each weekday from 2001 on, with these close-to-close log returns.

    Within a day, the log price is a Brownian bridge with that day's variance. The columns `realized`, `downside` and
    `quarticity` are the realized variance, negative semivariance and quarticity of all its steps, overnight included.
    """
    noise = np.random.default_rng([seed, 1]).standard_normal((len(returns), STEPS_A_DAY))
    bridge_steps = (noise - noise.mean(axis=1, keepdims=True)) * np.sqrt(variances / STEPS_A_DAY)[:, None]
    steps = bridge_steps + returns[:, None] / STEPS_A_DAY
    session_prices = 100 * np.exp(steps.cumsum().reshape(steps.shape))[:, OVERNIGHT_STEPS - 1 :]
    return pd.DataFrame(
        {
            "time": pd.bdate_range("2001-01-01", periods=len(returns)),
            "open": session_prices[:, 0],
            "high": session_prices.max(axis=1),
            "low": session_prices.min(axis=1),
            "close": session_prices[:, -1],
            "realized": (steps**2).sum(axis=1),
            "downside": (np.minimum(steps, 0) ** 2).sum(axis=1),
            "quarticity": (steps**4).sum(axis=1) * STEPS_A_DAY / 3,
        }
    )


def garch_bars(n: int, seed: int = 0, alpha: float = 0.08, beta: float = 0.9) -> pd.DataFrame:
    """Return the `daily_bars` of `n` GARCH returns with normal shocks."""
    return daily_bars(*garch_returns(n, seed, alpha, beta), seed)
