"""Tests of one model against another: Diebold-Mariano, Giacomini-White, Giacomini-Rossi and Clark-West."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from volgrid.core.arrays import Floats, Ints
from volgrid.evaluation.cosine import (
    MIN_TERMS,
    TOO_FEW,
    cosine_projections,
    cosine_terms,
    separate_means_test,
    zero_means_test,
)
from volgrid.evaluation.losses import Loss
from volgrid.evaluation.newey_west import classic_wald
from volgrid.models.registry import NESTED_KINDS
from volgrid.works import Work

DIEBOLD_MARIANO = Work(
    "Diebold, F. X. and Mariano, R. S.",
    1995,
    "Comparing predictive accuracy",
    "Journal of Business & Economic Statistics",
    13,
    "253-263",
)
HARVEY = Work(
    "Harvey, D. and Leybourne, S. and Newbold, P.",
    1997,
    "Testing the equality of prediction mean squared errors",
    "International Journal of Forecasting",
    13,
    "281-291",
)
HOLM = Work(
    "Holm, S.",
    1979,
    "A simple sequentially rejective multiple test procedure",
    "Scandinavian Journal of Statistics",
    6,
    "65-70",
)
GIACOMINI_WHITE = Work(
    "Giacomini, R. and White, H.", 2006, "Tests of conditional predictive ability", "Econometrica", 74, "1545-1578"
)
GIACOMINI_ROSSI = Work(
    "Giacomini, R. and Rossi, B.",
    2010,
    "Forecast comparisons in unstable environments",
    "Journal of Applied Econometrics",
    25,
    "595-620",
)
CLARK_WEST = Work(
    "Clark, T. E. and West, K. D.",
    2007,
    "Approximately normal tests for equal predictive accuracy in nested models",
    "Journal of Econometrics",
    138,
    "291-311",
)

# A test rejects where its p-value is below this.
SIZE = 0.05
SAME = "the two models' losses are identical"
CONSTANT = "the loss difference has no variance"


class Comparison(NamedTuple):
    """An undefined test has a NaN statistic and p-value, and a note that says why."""

    statistic: float = np.nan
    p_value: float = np.nan
    note: str = ""

    def one_sided(self) -> "Comparison":
        """From a two-sided test, that against a positive statistic."""
        return self._replace(p_value=self.p_value / 2 if self.statistic > 0 else 1 - self.p_value / 2)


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


def against_benchmark(own: Floats, benchmark: Floats, horizon: int, method: str, overlap: int = 0) -> Comparison:
    """The Diebold-Mariano test in a table in which the benchmark has a row too."""
    if own is benchmark:
        return Comparison(note="this is the benchmark")
    return diebold_mariano(own, benchmark, horizon, method, overlap)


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


def giacomini_white(a: Floats, b: Floats, last_known: Ints, memory: int, method: str = "ewc") -> Conditional:
    """Could one have told at the origin which of two models would have the lower loss?

    `last_known` is, for each target, the row of the latest target that had passed at its origin, or -1.
    `memory` is the horizon plus the estimator's overlap.
    """
    usable = last_known >= 0
    n = int(usable.sum())
    terms = cosine_terms(n, memory)
    if note := why_untestable(a[usable], b[usable], terms < MIN_TERMS):
        return Conditional(n, note=note)
    unit = np.abs(a - b).mean()
    difference = (a - b) / unit
    instruments, outcome = np.column_stack([np.ones(n), difference[last_known[usable]]]), difference[usable]
    scores = instruments * outcome[:, None]
    if method == "classic":
        statistic, p_value = classic_wald(scores.mean(axis=0), scores, memory)
    else:
        statistic, p_value = (zero_means_test if memory == 1 else separate_means_test)(scores, terms)
    line = np.linalg.lstsq(instruments, outcome)[0]
    return Conditional(n, statistic, p_value, unit * line[0], line[1], float(np.mean(instruments @ line < 0)))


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


def nested_pairs(kinds: Mapping[str, str], given: Sequence[tuple[str, str]] | None) -> list[tuple[str, str]]:
    """The (small, large) pairs among the models in `kinds`: those given, or else those that the kinds imply.

    Of several models of one kind, only the one named after it is paired, since the others' settings differ.
    """
    if given is not None:
        return [(small, large) for small, large in given if small in kinds and large in kinds]
    listed = list(kinds.values())
    model = {kind: name for name, kind in kinds.items() if name == kind or listed.count(kind) == 1}
    pairs = [(small, large) for small, larger in NESTED_KINDS.items() for large in larger]
    return [(model[small], model[large]) for small, large in pairs if small in model and large in model]


def clark_west(realized: Floats, small: Floats, large: Floats, stand_in: Floats, loss: Loss, memory: int) -> Comparison:
    """One-sided, from two models' forecasts. The statistic is positive when the large model adds information.

    If the small model is right, the large one loses only by the noise in its extra coefficients. That loss is the
    large forecast's own against the small one, and is refunded. Under `mse` this is the published adjustment.
    """
    refunded = loss.of(realized, large, stand_in) - loss.of(small, large, stand_in)
    return diebold_mariano(loss.of(realized, small, stand_in), refunded, memory).one_sided()
