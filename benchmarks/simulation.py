"""Simulated prices with a known variance, for tests and benchmarks."""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats

STEPS_A_DAY = 24
OVERNIGHT_STEPS = 3


def garch_returns(
    n: int, seed: int, alpha: float = 0.08, beta: float = 0.9, freedom: float | None = None
) -> tuple[Floats, Floats]:
    """Log returns and their conditional variances, with a long-run variance of 1e-4 and normal or Student shocks."""
    random = np.random.default_rng(seed)
    shocks = random.standard_t(freedom, n) * np.sqrt(1 - 2 / freedom) if freedom else random.standard_normal(n)
    variances = np.full(n, 1e-4)
    for t in range(1, n):
        variances[t] = 1e-4 * (1 - alpha - beta) + (alpha * shocks[t - 1] ** 2 + beta) * variances[t - 1]
    return shocks * np.sqrt(variances), variances


def daily_bars(returns: Floats, variances: Floats, seed: int) -> pd.DataFrame:
    """Weekday bars from 2001, each a Brownian bridge to its close, with the realized measures of that path."""
    steps = np.random.default_rng([seed, 1]).standard_normal((len(returns), STEPS_A_DAY))
    steps = (steps - steps.mean(axis=1, keepdims=True)) * np.sqrt(variances / STEPS_A_DAY)[:, None]
    steps += returns[:, None] / STEPS_A_DAY
    prices = 100 * np.exp(steps.cumsum().reshape(steps.shape))[:, OVERNIGHT_STEPS - 1 :]
    return pd.DataFrame(
        {
            "time": pd.bdate_range("2001-01-01", periods=len(returns)),
            "open": prices[:, 0],
            "high": prices.max(axis=1),
            "low": prices.min(axis=1),
            "close": prices[:, -1],
            "realized": (steps**2).sum(axis=1),
            "downside": (np.minimum(steps, 0) ** 2).sum(axis=1),
            "quarticity": (steps**4).sum(axis=1) * STEPS_A_DAY / 3,
        }
    )


def garch_bars(n: int, seed: int = 0, alpha: float = 0.08, beta: float = 0.9) -> pd.DataFrame:
    return daily_bars(*garch_returns(n, seed, alpha, beta), seed)
