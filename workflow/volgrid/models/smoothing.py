"""First-order recursions, and interpolation along a path."""

from collections.abc import Sequence

import numpy as np

from volgrid.arrays import Floats


def recurse(inputs: Floats, decay: float) -> Floats:
    """y[t] = decay * y[t-1] + inputs[t] along the last axis, from zero."""
    from scipy.signal import lfilter

    return np.asarray(lfilter([1.0], [1.0, -decay], inputs))


def smooth(values: Floats, decay: float) -> Floats:
    """The exponentially weighted mean up to each period, along the last axis."""
    return recurse(values, decay) / recurse(np.ones(values.shape[-1]), decay)


def revert(first: Floats, constant: float, persistence: float, steps: int) -> Floats:
    """Paths that start at `first` and follow y[k+1] = constant + persistence * y[k]."""
    powers = persistence ** np.arange(steps)
    return first[:, None] * powers + constant * (np.cumsum(powers) - powers)


def between_knots(values: Floats, log_knots: Sequence[float] | Floats, steps: int) -> Floats:
    """Paths from their values at a few steps, which are joined by straight lines in the logarithm of the step."""
    return values @ np.array(
        [np.interp(np.log(np.arange(1, steps + 1)), log_knots, at) for at in np.eye(len(log_knots))]
    )
