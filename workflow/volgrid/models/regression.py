"""Least squares for every step ahead and every refit at once, from running sums."""

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.bounded import bounded_mean

# Keeps a window with a constant regressor solvable, and moves other solutions by about 1e-10.
JITTER = 1e-13
BLOCK = 32


def solve_windows(x: Floats, y: Floats, weights: Floats, starts: Ints, ends: Ints, steps: int) -> Floats:
    """Coefficients of y[t+h] on x[t], shape (windows, steps, regressors).

    Window i uses the pairs that lie wholly within rows starts[i]..ends[i].
    """
    weighted = x * weights[:, None]
    gram = np.cumulative_sum(weighted[:, :, None] * x[:, None, :], axis=0, include_initial=True)
    diagonal = np.arange(x.shape[1])
    gram[:, diagonal, diagonal] *= 1 + JITTER
    coefficients = np.empty((len(ends), steps, x.shape[1]))
    for h in range(1, steps + 1):
        cross = np.cumulative_sum(weighted[:-h] * y[h:, None], axis=0, include_initial=True)
        left, right = gram[ends - h + 1] - gram[starts], cross[ends - h + 1] - cross[starts]
        left[:, diagonal, diagonal] += np.finfo(float).tiny
        coefficients[:, h - 1] = np.linalg.solve(left, right[:, :, None])[:, :, 0]
    return coefficients


def log_corrections(x: Floats, realized: Floats, coefficients: Floats, starts: Ints, ends: Ints) -> Floats:
    """Each window's bounded mean of realized[t+h] / exp(fitted), shape (windows, steps)."""
    windows, steps, _ = coefficients.shape
    corrections = np.empty((windows, steps))
    # With log(realized) as one more regressor, one product and one exp give the ratios.
    weights = np.concatenate([-coefficients, np.ones((windows, steps, 1))], axis=2)
    logs = np.log(np.maximum(realized, 1e-100))
    columns = np.vstack([x.T, logs])
    for h in range(1, steps + 1):
        columns[-1, :-h] = logs[h:]
        for first in range(0, windows, BLOCK):
            block = slice(first, first + BLOCK)
            lows, highs = starts[block], ends[block] - h + 1
            ratios = weights[block, h - 1] @ columns[:, lows[0] : highs[-1]]
            np.exp(ratios, out=ratios)
            # The windows of a block differ only at their edges.
            ratios[:, : lows[-1] - lows[0]][np.arange(lows[0], lows[-1]) < lows[:, None]] = 0
            ratios[:, highs[0] - lows[0] :][np.arange(highs[0], highs[-1]) >= highs[:, None]] = 0
            corrections[block, h - 1] = bounded_mean(ratios, highs - lows)
    return corrections
