"""Exponentially weighted correlations."""

from volgrid.arrays import Floats
from volgrid.portfolio.options import Correlating
from volgrid.portfolio.recursion import Recursion

# A little of the target keeps the matrix positive definite when the assets outnumber the periods that count.
TARGET_SHARE = 0.05


def fit(shocks: Floats, target: Floats, options: Correlating) -> Recursion:
    return Recursion(1 - TARGET_SHARE, options.decay, reverts=False)
