"""First-order recursions."""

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
