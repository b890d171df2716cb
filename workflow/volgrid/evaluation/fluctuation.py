"""The fluctuation test of Giacomini and Rossi (2010): was one model ever ahead of the other for a while?"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from volgrid.arrays import Floats
from volgrid.evaluation.cosine import MIN_TERMS, cosine_projections, cosine_terms
from volgrid.evaluation.dm import SIZE, why_untestable

WINDOW_SHARE = 0.3
NULL_DRAWS, NULL_STEPS, MAX_TERMS = 5000, 300, 100


@dataclass(frozen=True)
class Fluctuation:
    """`path` has the statistic of the window that ends at each target: negative when the first model leads.

    It is NaN before the first whole window, and everywhere if `note` says why there is no test.
    `statistic` is its largest absolute value, which exceeds `critical_value` 5% of the time by chance.
    """

    path: Floats
    window: int
    statistic: float = np.nan
    critical_value: float = np.nan
    p_value: float = np.nan
    note: str = ""


def fluctuation_test(a: Floats, b: Floats, memory: int) -> Fluctuation:
    """From two models' losses on the same targets. `memory` is the horizon plus the estimator's overlap."""
    n, difference = len(a), a - b
    window, terms = round(WINDOW_SHARE * n), min(cosine_terms(n, memory), MAX_TERMS)
    path = np.full(n, np.nan)
    if note := why_untestable(a, b, terms < MIN_TERMS):
        return Fluctuation(path, window, note=note)
    path[window - 1 :] = _scaled_sums(difference, window) / np.sqrt(np.mean(cosine_projections(difference, terms) ** 2))
    statistic, null = float(np.nanmax(np.abs(path))), _null_statistics(terms)
    p_value = (1 + NULL_DRAWS - int(np.searchsorted(null, statistic))) / (1 + NULL_DRAWS)
    return Fluctuation(path, window, statistic, float(null[-round(SIZE * NULL_DRAWS)]), p_value)


def _scaled_sums(values: Floats, window: int) -> Floats:
    totals = np.cumulative_sum(values, axis=0, include_initial=True)
    return np.asarray((totals[window:] - totals[:-window]) / np.sqrt(window))


@cache
def _null_statistics(terms: int) -> Floats:
    """The statistic on white noise, sorted. The published critical values take the variance as known."""
    peaks, squares = _white_noise()
    return np.sort(peaks / np.sqrt(squares[:terms].mean(axis=0)))


@cache
def _white_noise() -> tuple[Floats, Floats]:
    noise = np.random.default_rng(0).standard_normal((NULL_STEPS, NULL_DRAWS))
    peaks = np.abs(_scaled_sums(noise, round(WINDOW_SHARE * NULL_STEPS))).max(axis=0)
    return peaks, cosine_projections(noise, MAX_TERMS) ** 2
