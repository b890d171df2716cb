"""Least squares for every step ahead and every refit at once, from running sums."""

import numpy as np

from volgrid.core.arrays import Floats, Ints, ahead, leading_bits
from volgrid.core.kernels import kernel
from volgrid.core.winsorising import winsorised_mean

# A regressor is left out if the earlier ones explain all but this share of it, as they do a constant one.
REDUNDANT = 1e-12
# A correction is renewed when its window's length changes in this many leading bits: every 1.6% to 3.1% of growth.
LEADING_BITS = 6


@kernel
def solve_windows(x: Floats, y: Floats, weights: Floats, starts: Ints, ends: Ints, steps: int) -> Floats:
    """Coefficients of y[t+h] on x[t], shape (windows, steps, regressors).

    Window i uses the pairs that lie wholly within rows starts[i]..ends[i].
    """
    n, k = x.shape
    coefficients, system = np.zeros((len(ends), steps, k)), np.empty((k, k + 1))
    # Before each row: the sums of products of the regressors with each other, and then with the response.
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
            first, last = starts[i], ends[i] - h + 1
            for a in range(k):
                for b in range(a, k + 1):
                    system[a, b] = sums[last, a, b] - sums[first, a, b]
            # Gaussian elimination, which leaves the inverse of each pivot in its place.
            for a in range(k):
                system[a, a] = 1 / system[a, a] if system[a, a] > REDUNDANT * sums[last, a, a] else 0.0
                for b in range(a + 1, k):
                    for c in range(b, k + 1):
                        system[b, c] -= system[a, b] * system[a, a] * system[a, c]
            for a in range(k - 1, -1, -1):
                for b in range(a + 1, k):
                    system[a, k] -= system[a, b] * coefficients[i, h - 1, b]
                coefficients[i, h - 1, a] = system[a, k] * system[a, a]
    return coefficients


def log_corrections(
    x: Floats, y: Floats, weights: Floats, realized: Floats, starts: Ints, ends: Ints, steps: int
) -> Floats:
    """Each window's bounded mean of realized[t+h] / exp(fitted), shape (windows, steps), in a regression of y on x.

    That takes a pass over the window. So it leaves out its last few rows, and serves the next windows too.
    """
    lengths = leading_bits(ends + 1 - starts, LEADING_BITS)
    is_new = (np.diff(starts, prepend=-1) != 0) | (np.diff(lengths, prepend=-1) != 0)
    starts, lengths = starts[is_new], lengths[is_new]
    coefficients = solve_windows(x, y, weights, starts, starts + lengths - 1, steps)
    labels, corrections = ahead(realized, steps).T, np.empty((len(starts), steps))
    # The labels of a window's last rows that lie beyond it.
    beyond = np.arange(steps)[::-1] <= np.arange(steps)[:, None]
    for i, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        ratios = -coefficients[i] @ x[start : start + length].T
        np.exp(ratios, out=ratios)
        ratios *= labels[:, start : start + length]
        ratios[:, -steps:][beyond] = 0
        corrections[i] = winsorised_mean(ratios, length - np.arange(1, steps + 1))
    return corrections[is_new.cumsum() - 1]
