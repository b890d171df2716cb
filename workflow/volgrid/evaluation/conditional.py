"""The test of conditional predictive ability of Giacomini and White (2006)."""

from typing import NamedTuple

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.evaluation.cosine import MIN_TERMS, cosine_terms, separate_means_test, zero_means_test
from volgrid.evaluation.dm import why_untestable


class Conditional(NamedTuple):
    """`intercept` and `slope` predict the loss difference from the last one known at the origin.

    `preferred_share` is the share of origins at which that line favours the first model.
    """

    n: int
    statistic: float = np.nan
    p_value: float = np.nan
    intercept: float = np.nan
    slope: float = np.nan
    preferred_share: float = np.nan
    note: str = ""


def giacomini_white(a: Floats, b: Floats, last_known: Ints, memory: int) -> Conditional:
    """Could one have told at the origin which of two models would have the lower loss?

    `last_known` is, for each target, the row of the latest target that had passed at its origin, or -1.
    `memory` is the horizon plus the estimator's overlap.
    """
    usable = last_known >= 0
    n = int(usable.sum())
    terms = cosine_terms(n, memory)
    if note := why_untestable(a[usable], b[usable], terms < MIN_TERMS):
        return Conditional(n, note=note)
    difference = a - b
    instruments, outcome = np.column_stack([np.ones(n), difference[last_known[usable]]]), difference[usable]
    test = zero_means_test if memory == 1 else separate_means_test
    statistic, p_value = test(instruments * outcome[:, None], terms)
    line = np.linalg.lstsq(instruments, outcome)[0]
    return Conditional(n, statistic, p_value, line[0], line[1], float(np.mean(instruments @ line < 0)))
