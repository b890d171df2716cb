"""Winsorised means of variances: each value is capped, so that one crash cannot dominate a mean.

The cap is a multiple k of the winsorised mean itself, so the winsorised mean m solves m = mean(min(x, k m)). Models use
it for their scales and bias corrections, and the risk code for the mean square of standardised returns.
"""

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel

# In a long sample, one value may supply at most this share of the sum.
MAX_SHARE_OF_SUM = 0.05
# In a short sample a value may still be this many times the mean, so that ordinary large moves count in full. For a
# squared return, that is a move of 5.5 standard deviations.
MIN_CAP_MULTIPLE = 30.0
# Relative differences below this are rounding error.
TOLERANCE = 1e-12


def cap_multiple(count: Ints | int) -> Floats:
    """Return k, the cap as a multiple of the mean, for a sample of `count` values."""
    return np.asarray(np.maximum(MAX_SHARE_OF_SUM * count, MIN_CAP_MULTIPLE))


def winsorised_mean(values: Floats, counts: Ints | None = None) -> Floats:
    """Return the winsorised mean of non-negative values along the last axis, skipping NaN.

    `counts` overrides the size of each sample, for values from which zeros have been left out.
    """
    samples = values.reshape(-1, values.shape[-1])
    counts = samples.shape[1] - np.isnan(samples).sum(axis=1) if counts is None else counts.ravel()
    edges = np.arange(len(samples) + 1) * samples.shape[1]
    return window_means(samples.ravel(), edges[:-1], edges[1:], counts, cap_multiple(counts)).reshape(values.shape[:-1])


@kernel
def window_means(values: Floats, starts: Ints, ends: Ints, counts: Ints, multiples: Floats) -> Floats:
    """Return the winsorised mean of each window values[starts[i]:ends[i]], with n = counts[i] and k = multiples[i].

    If c values lie above the cap, the mean is m = (the sum of the others) / (n - k c). Starting from the plain mean,
    this is repeated until m stops falling. It also stops if the other values are all zero, where m would be zero too.
    """
    means = np.empty(len(ends))
    for i in range(len(ends)):
        window = values[starts[i] : ends[i]]
        total = 0.0
        for t in range(len(window)):
            total += window[t] if window[t] > 0 else 0.0
        means[i] = total / counts[i]
        while True:
            cap = multiples[i] * means[i]
            capped_count, uncapped_sum = 0, 0.0
            for t in range(len(window)):
                capped_count += window[t] > cap
                uncapped_sum += window[t] if window[t] <= cap else 0.0
            new_mean = uncapped_sum / max(counts[i] - multiples[i] * capped_count, 1.0)
            if not (capped_count and uncapped_sum > TOLERANCE * total and new_mean < means[i] * (1 - TOLERANCE)):
                break
            means[i] = new_mean
    return means


def winsorise(values: Floats) -> Floats:
    """Cap the values of one series, so that their plain mean is their `winsorised_mean`."""
    return np.minimum(values, cap_multiple(len(values)) * winsorised_mean(values))
