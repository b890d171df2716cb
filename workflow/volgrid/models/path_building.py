"""Ways to build a path, which is the forecasts for the steps 1 to `max_horizon` from one origin.

A model can iterate a linear recursion, or forecast a few steps (the knots) and interpolate between them. Paths are
arrays of shape (origins, steps).
"""

from collections.abc import Sequence

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import History

# The steps that get regressions of their own. They are about evenly spaced in the logarithm of the step. The list is
# fixed, so that raising `max_horizon` does not move the earlier knots.
KNOTS = np.array([1, 2, 3, 5, 8, 13, 22, 36, 60, 100, 165, 270, 450, 750, 1250])


def ar1_paths(first_step: Floats, constant: float, persistence: float, steps: int) -> Floats:
    """Return paths that start at `first_step`, of shape (origins,), and follow y[k+1] = constant + persistence y[k]."""
    powers = persistence ** np.arange(steps)
    return first_step[:, None] * powers + constant * (np.cumsum(powers) - powers)


def knots_for(max_horizon: int) -> Ints:
    """Return the knots up to the first knot that is at least `max_horizon`."""
    return KNOTS[: np.searchsorted(KNOTS, max_horizon) + 1]


def interpolate_knots(values: Floats, log_knots: Sequence[float] | Floats, steps: int) -> Floats:
    """Return paths from their `values` at the knots, which have the shape (origins, knots).

    The interpolation is linear in the logarithm of the step, and a path is flat beyond the last knot.
    """
    log_steps = np.log(np.arange(1, steps + 1))
    return values @ np.array([np.interp(log_steps, log_knots, unit) for unit in np.eye(len(log_knots))])


def window_sums(paths: Floats, window: int) -> Floats:
    """At each step, sum the path over the last `window` steps, or over all steps so far if they are fewer."""
    sums = np.cumsum(paths, axis=1)
    sums[:, window:] -= sums[:, :-window].copy()
    return sums


def to_estimator_paths(period_paths: Floats, history: History, origins: Ints) -> Floats:
    """Turn forecasts of each single period's variance into forecasts of the estimator.

    Only a rolling estimator, such as Yang-Zhang over 21 periods, needs this. Its value h steps ahead is the part
    that the periods up to the origin already fix, plus the forecasts of the later periods divided by the window.
    """
    estimator = history.estimator
    if not estimator.overlaps:
        return period_paths
    first_row = max(origins[0] - estimator.window, 0)
    known_parts = [
        estimator.known_part(history[first_row:].columns, step)[origins - first_row]
        for step in range(1, history.max_horizon + 1)
    ]
    return np.transpose(known_parts) + window_sums(period_paths, estimator.window) / estimator.window
