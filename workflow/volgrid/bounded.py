"""Means that one period cannot rule."""

import numpy as np

from volgrid.arrays import Floats, Ints

# One value supplies at most this share of a sum. In a short sample it may still be this many times the mean,
# so that ordinary large moves count in full.
LARGEST_SHARE = 0.05
LEAST_LIMIT = 30.0


def limit(count: Ints | int) -> Floats:
    """How many times the mean one of `count` values may be."""
    return np.asarray(np.maximum(LARGEST_SHARE * count, LEAST_LIMIT))


def bounded_mean(values: Floats, counts: Ints | None = None) -> Floats:
    """The mean along the last axis, after cutting each value down to `limit` times that mean.

    Values are not negative, and NaN is skipped. With `counts`, absent values are zeros instead.
    """
    if counts is None:
        counts, values = np.sum(~np.isnan(values), axis=-1), np.nan_to_num(values)
    times, total = limit(counts), values @ np.ones(values.shape[-1])
    mean, peaks = total / counts, np.fmax.reduce(values.reshape(-1, values.shape[-1]), axis=0, initial=0)
    while True:
        # Only the few places that hold a large value in some row need a second look.
        ceiling = np.asarray(times * mean)
        suspects = values[..., peaks > np.min(ceiling, where=ceiling > 0, initial=np.inf)]
        large = suspects > ceiling[..., None]
        rest = total - np.sum(suspects, axis=-1, where=large)
        lower = np.where(rest > 1e-12 * total, rest / np.maximum(counts - times * large.sum(axis=-1), 1), mean)
        if not np.any(lower < mean * (1 - 1e-12)):
            return np.asarray(mean)
        mean = np.minimum(lower, mean)


def bounded(values: Floats) -> Floats:
    """One series, with each value cut down as in `bounded_mean`."""
    return np.minimum(values, limit(len(values)) * bounded_mean(values))
