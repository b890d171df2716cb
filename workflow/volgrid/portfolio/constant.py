"""Constant correlations: the shrunken target, until the next fit."""

from volgrid.arrays import Floats
from volgrid.portfolio.options import Correlating
from volgrid.portfolio.recursion import Recursion


def fit(shocks: Floats, target: Floats, options: Correlating) -> Recursion:
    return Recursion(share=0.0, decay=0.0)
