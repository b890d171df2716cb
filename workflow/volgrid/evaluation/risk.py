"""One-period value at risk and expected shortfall, by filtered historical simulation.

Row t of every array belongs to origin t: `forecasts[t]` is the variance forecast for the next period, and
`following[t]` the log return of that period, which is NaN at the last origin.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from volgrid.arrays import Floats
from volgrid.evaluation.options import Risk

CHUNK = 1000


@dataclass(frozen=True)
class Tails:
    """VaR and ES as positive log-return losses, shape (origins, levels), and NaN until there is enough history.

    `rank` is where the following return fell in the simulated distribution, from 0 to 1.
    """

    var: Floats
    es: Floats
    rank: Floats


def simulate_tails(forecasts: Floats, following: Floats, risk: Risk) -> Tails:
    shocks, levels = following / np.sqrt(forecasts), np.array(risk.levels)
    # Row t holds the shocks of the origins before t, padded with infinities that sort to the end.
    past = sliding_window_view(np.concatenate([np.full(risk.window, np.inf), shocks[:-1]]), risk.window)
    quantiles, shortfalls = np.full((2, len(shocks), len(levels)), np.nan)
    rank = np.full(len(shocks), np.nan)
    depth = int(levels[-1] * (risk.window + 1)) + 1
    for first in range(risk.min_history, len(shocks), CHUNK):
        rows = np.arange(first, min(first + CHUNK, len(shocks)))
        count = np.minimum(rows, risk.window)
        worst = np.sort(past[rows], axis=1)[:, :depth]
        # A new draw falls below the k-th smallest of n with probability k / (n + 1).
        position = levels * (count[:, None] + 1)
        whole = (position + 1e-9).astype(int)
        part = position - whole
        low, high = np.take_along_axis(worst, whole - 1, axis=1), np.take_along_axis(worst, whole, axis=1)
        quantiles[rows] = low + part * (high - low)
        shortfalls[rows] = (
            np.take_along_axis(worst.cumsum(axis=1), whole - 1, axis=1) + part * quantiles[rows]
        ) / position
        rank[rows] = ((past[rows] < shocks[rows, None]).sum(axis=1) + 0.5) / (count + 1)
    volatility = np.sqrt(forecasts)[:, None]
    return Tails(-quantiles * volatility, -shortfalls * volatility, rank)


def close_to_close_scale(forecasts: Floats, following: Floats, risk: Risk) -> Floats:
    """The past mean of squared return over forecast, which puts any estimator's forecast in close-to-close terms."""
    return pd.Series(following**2 / forecasts).shift().rolling(risk.window, risk.min_history).mean().to_numpy()
