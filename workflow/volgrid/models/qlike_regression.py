"""Regressions that are fitted on QLIKE."""

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.core.kernels import kernel

# Periods summed at a time, which keeps them in the processor's cache.
BLOCK = 512


def log_link_qlike(x: Floats, y: Floats, ridge: float, start: Floats) -> tuple[Floats, bool]:
    """Minimise the QLIKE of exp(x b) plus a ridge penalty on all but the intercept, by damped Newton steps."""
    penalty = np.concatenate([[1e-6], np.full(x.shape[1] - 1, ridge)])

    columns = np.ascontiguousarray(x.T)

    def objective(b: Floats) -> tuple[float, Floats]:
        fitted = b @ columns
        ratios = y * np.exp(-fitted)
        return float(np.sum(ratios + fitted) + penalty @ b**2 / 2), ratios

    b = start
    value, ratios = objective(b)
    for count in range(50):
        # The curvature is the costly part, and near the minimum it hardly changes.
        if count % 4 == 0:
            curvature = cross_products(columns, ratios) + np.diag(penalty)
        gradient = columns @ (1 - ratios) + penalty * b
        move = np.linalg.solve(curvature, gradient)
        if gradient @ move < 1e-3:
            return b - move, True
        while (trial := objective(b - move))[0] > value and np.abs(move).max() > 1e-12:
            move = move / 2
        b, (value, ratios) = b - move, trial
    return b, False


def nonnegative_qlike(x: Floats, y: Floats, ridge: float) -> Floats:
    """Weights b >= 0 for y = x b, by least squares reweighted towards QLIKE. Both are ratios to the level."""
    from scipy.optimize import nnls

    columns, b = np.vstack([x.T, y]), None
    for _ in range(2):
        sums = cross_products(columns, np.ones(len(y)) if b is None else 1 / np.maximum(b @ columns[:-1], 0.3) ** 2)
        root = np.linalg.cholesky(sums[:-1, :-1] + ridge * np.eye(x.shape[1]))
        b = nnls(root.T, np.linalg.solve(root, sums[-1, :-1]))[0]
    return np.asarray(b)


@kernel
def cross_products(columns: Floats, weights: Floats) -> Floats:
    """The weighted sum of products of each pair of rows. For a few long rows, this is several times as fast as BLAS."""
    k, n = columns.shape
    sums, weighted = np.zeros((k + 3, k)), np.empty(BLOCK)
    for first in range(0, n, BLOCK):
        rows = slice(first, min(first + BLOCK, n))
        for i in range(k):
            own, weight = columns[i, rows], weights[rows]
            for t in range(len(own)):
                weighted[t] = own[t] * weight[t]
            for j in range(0, i + 1, 4):
                a, b = columns[j, rows], columns[min(j + 1, i), rows]
                c, d = columns[min(j + 2, i), rows], columns[min(j + 3, i), rows]
                by_a = by_b = by_c = by_d = 0.0
                for t in range(len(own)):
                    by_a, by_b = by_a + weighted[t] * a[t], by_b + weighted[t] * b[t]
                    by_c, by_d = by_c + weighted[t] * c[t], by_d + weighted[t] * d[t]
                for place, total in enumerate((by_a, by_b, by_c, by_d)):
                    sums[j + place, i] += total
    for i in range(k):
        for j in range(i):
            sums[i, j] = sums[j, i]
    return sums[:k]
