"""The Diebold-Mariano test of equal expected loss."""

from typing import NamedTuple

import numpy as np
from scipy import fft, stats

from volgrid.arrays import Floats

SAME = "the two models' losses are identical"
TOO_FEW = "too few targets for this horizon"
CONSTANT = "the loss difference has no variance"


class Comparison(NamedTuple):
    """An undefined test has a NaN statistic and p-value, and a note that says why."""

    statistic: float = np.nan
    p_value: float = np.nan
    note: str = ""


def identical(a: Floats, b: Floats) -> bool:
    return bool(np.abs(a - b).max() <= 1e-10 * np.abs(a).mean())


def cosine_terms(n: int, horizon: int) -> int:
    return int(min(0.4 * n ** (2 / 3), n / (3 * horizon)) + 1e-9)


def cosine_projections(values: Floats, terms: int) -> Floats:
    """The first cosine components. Their mean square is the long-run variance (Lazarus et al. 2018)."""
    return np.asarray(fft.dct(values, norm="ortho", axis=0)[1 : terms + 1])


def diebold_mariano(a: Floats, b: Floats, horizon: int, method: str = "ewc") -> Comparison:
    """Two-sided. The statistic is negative when `a` has the lower mean loss."""
    n, difference = len(a), a - b
    terms = cosine_terms(n, horizon)
    if terms < 1:
        return Comparison(note=TOO_FEW)
    if identical(a, b):
        return Comparison(note=SAME)
    if method == "ewc":
        variance, freedom = np.mean(cosine_projections(difference, terms) ** 2), terms
    else:
        centred = difference - difference.mean()
        lagged = sum((1 - k / horizon) * centred[k:] @ centred[:-k] for k in range(1, horizon))
        harvey = (n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n
        variance, freedom = (centred @ centred + 2 * lagged) / n / harvey, n - 1
    if variance <= 1e-24 * np.mean(difference**2):
        return Comparison(note=CONSTANT)
    statistic = float(difference.mean() / np.sqrt(variance / n))
    return Comparison(statistic, float(2 * stats.t.sf(abs(statistic), freedom)))


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment over the tests that are defined."""
    from statsmodels.stats.multitest import multipletests

    adjusted, defined = np.full(len(p_values), np.nan), np.isfinite(p_values)
    if defined.any():
        adjusted[defined] = multipletests(p_values[defined], method="holm")[1]
    return adjusted
