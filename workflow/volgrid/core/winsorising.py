"""Means that one period cannot rule."""

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel

# One value supplies at most this share of a sum. In a short sample it may still be this many times the mean,
# so that ordinary large moves count in full.
LARGEST_SHARE = 0.05
LEAST_LIMIT = 30.0


def limit(count: Ints | int) -> Floats:
    """How many times the mean one of `count` values may be."""
    return np.asarray(np.maximum(LARGEST_SHARE * count, LEAST_LIMIT))


def winsorised_mean(values: Floats, counts: Ints | None = None) -> Floats:
    """The mean along the last axis, after cutting each value down to `limit` times that mean.

    Values are not negative, and NaN is skipped. With `counts`, absent values are zeros instead.
    """
    rows = values.reshape(-1, values.shape[-1])
    counts = rows.shape[1] - np.isnan(rows).sum(axis=1) if counts is None else counts.ravel()
    edges = np.arange(len(rows) + 1) * rows.shape[1]
    return bounded_means(rows.ravel(), edges[:-1], edges[1:], counts, limit(counts)).reshape(values.shape[:-1])


@kernel
def bounded_means(values: Floats, starts: Ints, ends: Ints, counts: Ints, times: Floats) -> Floats:
    """Of each values[starts[i]:ends[i]], in which a value may be times[i] the mean."""
    means = np.empty(len(ends))
    for i in range(len(ends)):
        total, row = 0.0, values[starts[i] : ends[i]]
        for t in range(len(row)):
            total += row[t] if row[t] > 0 else 0.0
        means[i] = total / counts[i]
        while True:
            ceiling, large, rest = times[i] * means[i], 0, 0.0
            for t in range(len(row)):
                large += row[t] > ceiling
                rest += row[t] if row[t] <= ceiling else 0.0
            lower = rest / max(counts[i] - times[i] * large, 1.0)
            if not (large and rest > 1e-12 * total and lower < means[i] * (1 - 1e-12)):
                break
            means[i] = lower
    return means


def winsorise(values: Floats) -> Floats:
    """One series, with each value cut down as in `bounded_mean`."""
    return np.minimum(values, limit(len(values)) * winsorised_mean(values))
