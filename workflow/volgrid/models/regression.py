"""Weighted least squares for every step ahead and every training window at once.

The HAR models refit one regression for each step in every period. Cumulative sums of the cross products give any
window's normal equations by one subtraction, so the cost of a refit does not grow with the window's length.
"""

import numpy as np

from volgrid.core.arrays import Floats, Ints, future_windows, round_down_to_bits
from volgrid.core.kernels import kernel
from volgrid.core.winsorising import winsorised_mean

# A regressor gets the coefficient 0 if the earlier regressors explain all but this share of its sum of squares. That is
# the case for a regressor that is constant within a window.
COLLINEAR_SHARE = 1e-12
# A bias correction is renewed when its window's length changes in this many leading bits, which is after every 1.6%
# to 3.1% of growth. Renewing it in every period would make the cost quadratic in the length of the series.
CORRECTION_LENGTH_BITS = 6


@kernel
def solve_windows(x: Floats, y: Floats, weights: Floats, starts: Ints, ends: Ints, steps: int) -> Floats:
    """Regress y[t+h] on x[t] with the weights[t], for each step h = 1..steps and each window.

    `x` has the shape (n, k), and `y` and `weights` have the shape (n,). Window i uses the pairs for which both t and
    t+h lie within the rows starts[i] to ends[i]. The coefficients have the shape (windows, steps, k).
    """
    n, k = x.shape
    coefficients = np.zeros((len(ends), steps, k))
    # The normal equations [X'WX | X'Wy], of which only the upper triangle is filled. a, b and c index its columns.
    system = np.empty((k, k + 1))
    # sums[t] holds that matrix for the rows before t. Its last column is rewritten for each step.
    sums = np.zeros((n + 1, k, k + 1))
    for t in range(n):
        for a in range(k):
            for b in range(a, k):
                sums[t + 1, a, b] = sums[t, a, b] + weights[t] * x[t, a] * x[t, b]
    for h in range(1, steps + 1):
        for t in range(n - h):
            for a in range(k):
                sums[t + 1, a, k] = sums[t, a, k] + weights[t] * x[t, a] * y[t + h]
        for i in range(len(ends)):
            start, stop = starts[i], ends[i] - h + 1
            for a in range(k):
                for b in range(a, k + 1):
                    system[a, b] = sums[stop, a, b] - sums[start, a, b]
            # Gaussian elimination, which leaves the inverse of each pivot in its place.
            for a in range(k):
                system[a, a] = 1 / system[a, a] if system[a, a] > COLLINEAR_SHARE * sums[stop, a, a] else 0.0
                for b in range(a + 1, k):
                    for c in range(b, k + 1):
                        system[b, c] -= system[a, b] * system[a, a] * system[a, c]
            # Back substitution.
            for a in range(k - 1, -1, -1):
                for b in range(a + 1, k):
                    system[a, k] -= system[a, b] * coefficients[i, h - 1, b]
                coefficients[i, h - 1, a] = system[a, k] * system[a, a]
    return coefficients


def log_corrections(
    x: Floats, y: Floats, weights: Floats, variance: Floats, starts: Ints, ends: Ints, steps: int
) -> Floats:
    """Return the factors, of shape (windows, steps), that turn exp(forecast of y) into a mean of the variance.

    `y` is the log of `variance`, and the other arguments are those of `solve_windows`. A factor is the window's
    winsorised mean of variance[t+h] / exp(fitted y[t+h]). That takes a pass over the whole window, so each window's
    length is first rounded down, and consecutive windows that then coincide share their factors.
    """
    lengths = round_down_to_bits(ends + 1 - starts, CORRECTION_LENGTH_BITS)
    is_new = (np.diff(starts, prepend=-1) != 0) | (np.diff(lengths, prepend=-1) != 0)
    starts, lengths = starts[is_new], lengths[is_new]
    coefficients = solve_windows(x, y, weights, starts, starts + lengths - 1, steps)
    outcomes = future_windows(variance, steps).T
    corrections = np.empty((len(starts), steps))
    # By step, which of a window's last `steps` rows have their outcome after the window's end.
    is_after_window = np.arange(steps)[::-1] <= np.arange(steps)[:, None]
    for i, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        # The ratios are computed in place, in the shape (steps, rows), since they are the costly part.
        ratios = -coefficients[i] @ x[start : start + length].T
        np.exp(ratios, out=ratios)
        ratios *= outcomes[:, start : start + length]
        ratios[:, -steps:][is_after_window] = 0
        corrections[i] = winsorised_mean(ratios, length - np.arange(1, steps + 1))
    return corrections[is_new.cumsum() - 1]
