"""First-order linear recursions and exponentially weighted means.

The GARCH models, the inputs of `blend` and `pooled`, and the portfolio code all use them. Every result at period t
depends only on the values up to t.
"""

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel

ALL_ROWS = slice(None)


def ar1_filter(inputs: Floats, decay: float | Floats, as_mean: bool = False) -> Floats:
    """Compute y[t] = decay * y[t-1] + inputs[t] along the last axis, with y[-1] = 0.

    With `as_mean`, y[t] is divided by the sum of the weights, 1 + decay + ... + decay^t. The result has the shape of
    `inputs`, with a new first axis if `decay` is an array.
    """
    series = inputs.reshape(-1, inputs.shape[-1]).astype(float, copy=False)
    filtered = _filter_each(series, np.array(decay, float, ndmin=1), as_mean)
    return filtered.reshape(np.shape(decay) + inputs.shape)


@kernel
def _filter_each(series: Floats, decays: Floats, as_mean: bool) -> Floats:
    """Filter each row of `series` with each decay. The result has the shape (decays, series, periods)."""
    filtered = np.empty((len(decays), *series.shape))
    for k, decay in enumerate(decays):
        for i in range(len(series)):
            total = weight = 0.0
            for t in range(series.shape[1]):
                total = decay * total + series[i, t]
                weight = decay * weight + 1
                filtered[k, i, t] = total / weight if as_mean else total
    return filtered


def exponential_mean(values: Floats, decay: float | Floats) -> Floats:
    """Return the exponentially weighted mean up to each period, along the last axis.

    It is sum_k decay^k values[t-k] / sum_k decay^k. An array of decays adds a first axis.
    """
    return ar1_filter(values, decay, as_mean=True)


def half_life_means(values: Floats, half_lives: tuple[float, ...], rows: Ints | slice = ALL_ROWS) -> Floats:
    """Return exponentially weighted means at several half-lives (in periods), as the columns of a table.

    `values` has the shape (periods,) or (series, periods). The result has a row for each of the periods in `rows`.
    Its columns hold every series at the first half-life, then every series at the second, and so on.
    """
    means = exponential_mean(values, 0.5 ** (1 / np.array(half_lives)))
    return means.reshape(-1, values.shape[-1])[:, rows].T


def half_life_mean(values: Floats, half_life: float) -> Floats:
    """Return the exponentially weighted mean of one series at one half-life, in the shape (periods,)."""
    return half_life_means(values, (half_life,))[:, 0]


def lagged(values: Floats) -> Floats:
    """Return the previous row's value for each row. The first row keeps its own."""
    return np.concatenate([values[:1], values[:-1]])
