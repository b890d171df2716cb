"""The Diebold-Mariano test of equal expected loss, and Holm's adjustment."""

from typing import NamedTuple

import numpy as np
from scipy import special

from volgrid.arrays import Floats
from volgrid.evaluation.cosine import TOO_FEW, cosine_projections, cosine_terms

# A test rejects where its p-value is below this.
SIZE = 0.05
SAME = "the two models' losses are identical"
CONSTANT = "the loss difference has no variance"


class Comparison(NamedTuple):
    """An undefined test has a NaN statistic and p-value, and a note that says why."""

    statistic: float = np.nan
    p_value: float = np.nan
    note: str = ""


def identical(a: Floats, b: Floats) -> bool:
    return bool(np.abs(a - b).max() <= 1e-10 * np.abs(a).mean())


def why_untestable(a: Floats, b: Floats, too_few: bool) -> str:
    """The reason that two series of losses cannot be compared, or an empty string."""
    if too_few:
        return TOO_FEW
    if identical(a, b):
        return SAME
    difference = a - b
    return CONSTANT if np.ptp(difference) <= 1e-12 * abs(difference[0]) else ""


def diebold_mariano(a: Floats, b: Floats, horizon: int, method: str = "ewc", overlap: int = 0) -> Comparison:
    """Two-sided. The statistic is negative when `a` has the lower mean loss.

    `overlap` is the estimator's window less one.
    """
    n, difference = len(a), a - b
    terms = cosine_terms(n, horizon + overlap)
    if note := why_untestable(a, b, terms < 1):
        return Comparison(note=note)
    if method == "ewc":
        variance, freedom = float(np.mean(cosine_projections(difference, terms) ** 2)), terms
    else:
        variance, freedom = _classic_variance(difference, horizon, overlap), n - 1
    if variance <= 1e-24 * (difference @ difference) / n:
        return Comparison(note=CONSTANT)
    statistic = float(difference.mean() / np.sqrt(variance / n))
    return Comparison(statistic, float(2 * special.stdtr(freedom, -abs(statistic))))


def _classic_variance(difference: Floats, horizon: int, overlap: int) -> float:
    """Bartlett weights on horizon - 1 lags, after `overlap` lags at full weight, with Harvey's correction."""
    n, memory, centred = len(difference), horizon + overlap, difference - difference.mean()
    lags = np.arange(1, memory)
    products = np.array([centred[k:] @ centred[:-k] for k in lags])
    # Full weights can give a negative variance. Bartlett's over all the lags cannot.
    lagged = max(np.minimum(1, (memory - lags) / horizon) @ products, (1 - lags / memory) @ products)
    harvey = (n + 1 - 2 * memory + memory * (memory - 1) / n) / n
    return float((centred @ centred + 2 * lagged) / n / harvey)


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment over the tests that are defined."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
