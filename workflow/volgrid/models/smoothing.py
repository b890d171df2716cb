"""First-order recursions, and interpolation along a path."""

from collections.abc import Sequence

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel

# The steps that get their own regressions; others are interpolated. They do not depend on max_horizon.
KNOTS = np.array([1, 2, 3, 5, 8, 13, 22, 36, 60, 100, 165, 270, 450, 750, 1250])


def recurse(inputs: Floats, decay: float | Floats, as_mean: bool = False) -> Floats:
    """y[t] = decay * y[t-1] + inputs[t] along the last axis, from zero. `as_mean` divides by the weights' sum.

    Several decays give a new first axis.
    """
    rows = inputs.reshape(-1, inputs.shape[-1]).astype(float, copy=False)
    return _recurse(rows, np.array(decay, float, ndmin=1), as_mean).reshape(np.shape(decay) + inputs.shape)


@kernel
def _recurse(rows: Floats, decays: Floats, as_mean: bool) -> Floats:
    found = np.empty((len(decays), *rows.shape))
    for k, decay in enumerate(decays):
        for i in range(len(rows)):
            total = weight = 0.0
            for t in range(rows.shape[1]):
                total, weight = decay * total + rows[i, t], decay * weight + 1
                found[k, i, t] = total / weight if as_mean else total
    return found


def smooth(values: Floats, decay: float | Floats) -> Floats:
    """The exponentially weighted mean up to each period, along the last axis."""
    return recurse(values, decay, as_mean=True)


def revert(first: Floats, constant: float, persistence: float, steps: int) -> Floats:
    """Paths that start at `first` and follow y[k+1] = constant + persistence * y[k]."""
    powers = persistence ** np.arange(steps)
    return first[:, None] * powers + constant * (np.cumsum(powers) - powers)


def knots_for(max_horizon: int) -> Ints:
    return KNOTS[: np.searchsorted(KNOTS, max_horizon) + 1]


def between_knots(values: Floats, log_knots: Sequence[float] | Floats, steps: int) -> Floats:
    """Paths from their values at a few steps, which are joined by straight lines in the logarithm of the step."""
    return values @ np.array(
        [np.interp(np.log(np.arange(1, steps + 1)), log_knots, at) for at in np.eye(len(log_knots))]
    )
