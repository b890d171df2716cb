"""The two ridge regressions of `blend`, which aim at the lowest QLIKE loss.

The QLIKE of a forecast f of a variance y is y / f + log f, up to a constant. Its minimiser is the conditional mean,
and it is far less swayed by crises than the squared error. In both functions, the regressors `x` have the shape
(n, k), and `y` has the shape (n,) and is a ratio to the recent level of variance, so it is near 1.
"""

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.core.kernels import kernel

# The intercept's penalty is only large enough to keep the Hessian invertible.
INTERCEPT_PENALTY = 1e-6
# The most Newton steps. The loss is convex, so a fit that needs more has failed.
MAX_NEWTON_STEPS = 50
# The Hessian is the costly part, and hardly changes near the minimum. So it is renewed once in this many steps.
HESSIAN_EVERY_STEPS = 4
# The search ends when gradient' step, which is twice the predicted fall of the summed loss, is below this.
DECREMENT_TOLERANCE = 1e-3
# The reweighting takes a fitted ratio to be at least this, so that a few low forecasts cannot get most of the weight.
MIN_FITTED_RATIO = 0.3
# The number of periods that are summed at a time, which keeps them in the processor's cache.
BLOCK_PERIODS = 512


def log_link_qlike(x: Floats, y: Floats, ridge: float, start: Floats) -> tuple[Floats, bool]:
    """Minimise sum(y exp(-x b) + x b) + ridge |b|^2 / 2 over b, by damped Newton steps from `start`.

    This is a gamma regression with a log link. The first column of `x` is the intercept, which is not penalised.
    Returns b, and whether the search converged.
    """
    penalty = np.concatenate([[INTERCEPT_PENALTY], np.full(x.shape[1] - 1, ridge)])
    columns = np.ascontiguousarray(x.T)

    def loss_and_ratios(b: Floats) -> tuple[float, Floats]:
        log_fitted = b @ columns
        ratios = y * np.exp(-log_fitted)
        return float(np.sum(ratios + log_fitted) + penalty @ b**2 / 2), ratios

    b = start
    loss, ratios = loss_and_ratios(b)
    for iteration in range(MAX_NEWTON_STEPS):
        if iteration % HESSIAN_EVERY_STEPS == 0:
            hessian = cross_products(columns, ratios) + np.diag(penalty)
        gradient = columns @ (1 - ratios) + penalty * b
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < DECREMENT_TOLERANCE:
            return b - step, True
        previous_loss = loss
        loss, ratios = loss_and_ratios(b - step)
        while loss > previous_loss and np.abs(step).max() > 1e-12:
            step = step / 2
            loss, ratios = loss_and_ratios(b - step)
        b = b - step
    return b, False


def nonnegative_qlike(x: Floats, y: Floats, ridge: float) -> Floats:
    """Return coefficients b >= 0 for the forecast x b, with a ridge penalty.

    A first fit by least squares is repeated once with the weights 1 / (x b)^2. That is one step of the iteratively
    reweighted least squares whose fixed point minimises QLIKE.
    """
    from scipy.optimize import nnls

    columns = np.vstack([x.T, y])

    def weighted_fit(weights: Floats) -> Floats:
        # With X'WX + ridge I = R R', the problem shrinks to the least squares of R^-1 X'Wy on R'.
        sums = cross_products(columns, weights)
        root = np.linalg.cholesky(sums[:-1, :-1] + ridge * np.eye(x.shape[1]))
        return np.asarray(nnls(root.T, np.linalg.solve(root, sums[-1, :-1]))[0])

    fitted = weighted_fit(np.ones(len(y))) @ columns[:-1]
    return weighted_fit(1 / np.maximum(fitted, MIN_FITTED_RATIO) ** 2)


@kernel
def cross_products(columns: Floats, weights: Floats) -> Floats:
    """Return the matrix (columns * weights) @ columns.T, for `columns` of shape (k, n).

    For a few long rows, this is several times as fast as BLAS. It multiplies the weighted row i by four other rows at
    a time, a, b, c and d, and computes only one triangle.
    """
    k, n = columns.shape
    # The three spare rows take the results of a group of four that runs past the last row.
    sums = np.zeros((k + 3, k))
    weighted = np.empty(BLOCK_PERIODS)
    for first in range(0, n, BLOCK_PERIODS):
        block = slice(first, min(first + BLOCK_PERIODS, n))
        for i in range(k):
            row, block_weights = columns[i, block], weights[block]
            for t in range(len(row)):
                weighted[t] = row[t] * block_weights[t]
            for j in range(0, i + 1, 4):
                a, b = columns[j, block], columns[min(j + 1, i), block]
                c, d = columns[min(j + 2, i), block], columns[min(j + 3, i), block]
                sum_a = sum_b = sum_c = sum_d = 0.0
                for t in range(len(row)):
                    sum_a, sum_b = sum_a + weighted[t] * a[t], sum_b + weighted[t] * b[t]
                    sum_c, sum_d = sum_c + weighted[t] * c[t], sum_d + weighted[t] * d[t]
                for offset, total in enumerate((sum_a, sum_b, sum_c, sum_d)):
                    sums[j + offset, i] += total
    for i in range(k):
        for j in range(i):
            sums[i, j] = sums[j, i]
    return sums[:k]
