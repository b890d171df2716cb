"""Tests of one model against another: Diebold-Mariano, Giacomini-White, Giacomini-Rossi and Clark-West.

They fill the tables `dm`, `conditional`, `fluctuation` and `nested`. Rankings and backtests use Diebold-Mariano too.
`losses_a` and `losses_b` are two models' losses on the same n targets (realized variances) in time order, and d is
`losses_a - losses_b`. `overlap` is the volatility estimator's window less one, and `memory` is the horizon plus that
overlap: the number of periods over which forecast errors overlap. `method` is "ewc" for the equal-weighted cosine
long-run variance, or "classic" for a test's textbook form.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from volgrid.core.arrays import Floats, Ints
from volgrid.evaluation.long_run_variance import (
    MIN_TERMS,
    TOO_FEW_TARGETS_NOTE,
    bonferroni_wald_test,
    cosine_projections,
    cosine_terms,
    joint_wald_test,
    newey_west_wald_test,
)
from volgrid.evaluation.losses import Loss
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

# A test rejects its null hypothesis if its p-value is below this.
SIGNIFICANCE_LEVEL = 0.05
# Two series of losses that differ by no more than this share of the mean loss are the same, up to rounding.
IDENTICAL_TOLERANCE = 1e-10
# A loss difference that varies by no more than this share of its size is constant, up to rounding.
CONSTANT_TOLERANCE = 1e-12
CONSTANT_DIFFERENCE_NOTE = "the loss difference has no variance"

# The fluctuation test's window as a share of the targets. A shorter window finds briefer leads, but is noisier.
FLUCTUATION_WINDOW_SHARE = 0.3
# That test's null distribution is simulated from this many series of white noise. The smallest p-value is about 0.0002.
NULL_DRAWS = 5000
# The length of each simulated series. Longer series come closer to the limiting Brownian motion, and take longer.
NULL_PERIODS = 300
# The fluctuation test uses at most this many cosine components, which the simulated series can supply.
MAX_FLUCTUATION_TERMS = 100


class Comparison(NamedTuple):
    """A test's result. The fields become table columns. If the statistic and p-value are NaN, `note` says why."""

    statistic: float = np.nan
    p_value: float = np.nan
    note: str = ""

    def one_sided(self) -> "Comparison":
        """Turn a two-sided test into the one-sided test that rejects for a large positive statistic."""
        return self._replace(p_value=self.p_value / 2 if self.statistic > 0 else 1 - self.p_value / 2)


def are_identical(losses_a: Floats, losses_b: Floats) -> bool:
    return bool(np.abs(losses_a - losses_b).max() <= IDENTICAL_TOLERANCE * np.abs(losses_a).mean())


def why_untestable(losses_a: Floats, losses_b: Floats, too_few: bool) -> str:
    """Return the reason that two series of losses cannot be compared, or an empty string if they can."""
    if too_few:
        return TOO_FEW_TARGETS_NOTE
    if are_identical(losses_a, losses_b):
        return "the two models' losses are identical"
    difference = losses_a - losses_b
    return CONSTANT_DIFFERENCE_NOTE if np.ptp(difference) <= CONSTANT_TOLERANCE * abs(difference[0]) else ""


def diebold_mariano(
    losses_a: Floats, losses_b: Floats, horizon: int, method: str = "ewc", overlap: int = 0
) -> Comparison:
    """Test the null hypothesis that two models have the same expected loss, against a two-sided alternative.

    The statistic is mean(d) / sqrt(V / n) for the long-run variance V of d, and is negative when model a is better.
    It follows Student's t, with a degree of freedom for each cosine component, or with n - 1 in the classic form.
    """
    difference = losses_a - losses_b
    n = len(difference)
    terms = cosine_terms(n, horizon + overlap)
    if note := why_untestable(losses_a, losses_b, too_few=terms < 1):
        return Comparison(note=note)
    if method == "ewc":
        variance = float(np.mean(cosine_projections(difference, terms) ** 2))
        degrees_of_freedom = terms
    else:
        variance = _bartlett_variance(difference, horizon, overlap)
        degrees_of_freedom = n - 1
    if variance <= CONSTANT_TOLERANCE**2 * (difference @ difference) / n:
        return Comparison(note=CONSTANT_DIFFERENCE_NOTE)
    statistic = float(difference.mean() / np.sqrt(variance / n))
    return Comparison(statistic, float(2 * special.stdtr(degrees_of_freedom, -abs(statistic))))


def dm_against_benchmark(
    losses: Floats, benchmark_losses: Floats, horizon: int, method: str, overlap: int = 0
) -> Comparison:
    """Run the Diebold-Mariano test for one row of a table in which the benchmark has a row too.

    For the benchmark's row, pass the same array object as both series of losses. It gets a note in place of a test.
    """
    if losses is benchmark_losses:
        return Comparison(note="this is the benchmark")
    return diebold_mariano(losses, benchmark_losses, horizon, method, overlap)


def _bartlett_variance(difference: Floats, horizon: int, overlap: int) -> float:
    """Return the classic Diebold-Mariano long-run variance, with the small-sample correction of Harvey et al. (1997).

    The first `overlap` lags have full weight, and the next `horizon` - 1 have Bartlett's falling weights.
    """
    n = len(difference)
    memory = horizon + overlap
    centred = difference - difference.mean()
    lags = np.arange(1, memory)
    products = np.array([centred[lag:] @ centred[:-lag] for lag in lags])
    # Full weights can give a negative variance. Bartlett's weights over all the lags cannot, so they set a lower limit.
    weighted_sum = max(np.minimum(1, (memory - lags) / horizon) @ products, (1 - lags / memory) @ products)
    harvey_correction = (n + 1 - 2 * memory + memory * (memory - 1) / n) / n
    return float((centred @ centred + 2 * weighted_sum) / n / harvey_correction)


def holm(p_values: Floats) -> Floats:
    """Adjust p-values for multiple testing by Holm's step-down procedure. A NaN stays, and does not count as a test."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


class GiacominiWhiteResult(NamedTuple):
    """The fields are columns of the table `conditional`. If they are NaN, `note` says why."""

    # The number of targets at whose origin an earlier loss difference was known.
    n: int
    statistic: float = np.nan
    p_value: float = np.nan
    # The least-squares line that predicts the loss difference from the last one known at the origin.
    intercept: float = np.nan
    slope: float = np.nan
    # The share of the origins at which that line favours model a.
    preferred_share: float = np.nan
    note: str = ""


def giacomini_white(
    losses_a: Floats, losses_b: Floats, last_known: Ints, memory: int, method: str = "ewc"
) -> GiacominiWhiteResult:
    """Test the null hypothesis of equal conditional predictive ability: nothing known at the origin predicts d.

    The instruments are a constant and the last d that was known at the origin. The statistic is the Wald statistic that
    both products of instrument and d have mean zero. If errors overlap, the default form takes the larger of the two
    products' own statistics instead, and doubles its p-value.

    `last_known` gives, for each target, the row of the latest target that had passed at its origin, or -1 if none had.
    """
    is_usable = last_known >= 0
    n = int(is_usable.sum())
    terms = cosine_terms(n, memory)
    if note := why_untestable(losses_a[is_usable], losses_b[is_usable], too_few=terms < MIN_TERMS):
        return GiacominiWhiteResult(n, note=note)
    scale = np.abs(losses_a - losses_b).mean()
    difference = (losses_a - losses_b) / scale
    instruments = np.column_stack([np.ones(n), difference[last_known[is_usable]]])
    moments = instruments * difference[is_usable, None]
    if method == "classic":
        statistic, p_value = newey_west_wald_test(moments.mean(axis=0), moments, memory)
    else:
        statistic, p_value = joint_wald_test(moments, terms) if memory == 1 else bonferroni_wald_test(moments, terms)
    coefficients = np.linalg.lstsq(instruments, difference[is_usable])[0]
    return GiacominiWhiteResult(
        n,
        statistic,
        p_value,
        intercept=scale * coefficients[0],
        slope=coefficients[1],
        preferred_share=float(np.mean(instruments @ coefficients < 0)),
    )


@dataclass(frozen=True)
class FluctuationResult:
    """The result of the fluctuation test. If everything but `window` is NaN, `note` says why."""

    # For each target, the standardised mean of d in the window that ends there. It is negative while model a leads,
    # and NaN before the first whole window.
    path: Floats
    # The number of targets in a window.
    window: int
    # The largest absolute value of the path.
    statistic: float = np.nan
    # Under the null hypothesis, the statistic exceeds this value 5% of the time.
    critical_value: float = np.nan
    p_value: float = np.nan
    note: str = ""


def fluctuation_test(losses_a: Floats, losses_b: Floats, memory: int) -> FluctuationResult:
    """Test the null hypothesis that two models have the same expected loss at all times (Giacomini and Rossi, 2010).

    The statistic is the largest |sum of d| / sqrt(w V) over all rolling windows of w targets, where V is the cosine
    long-run variance of d in the whole sample.
    """
    difference = losses_a - losses_b
    window = round(FLUCTUATION_WINDOW_SHARE * len(difference))
    terms = min(cosine_terms(len(difference), memory), MAX_FLUCTUATION_TERMS)
    path = np.full(len(difference), np.nan)
    if note := why_untestable(losses_a, losses_b, too_few=terms < MIN_TERMS):
        return FluctuationResult(path, window, note=note)
    long_run_deviation = np.sqrt(np.mean(cosine_projections(difference, terms) ** 2))
    path[window - 1 :] = _scaled_rolling_sums(difference, window) / long_run_deviation
    statistic = float(np.nanmax(np.abs(path)))
    null_statistics = _fluctuation_null_statistics(terms)
    return FluctuationResult(
        path,
        window,
        statistic,
        critical_value=float(null_statistics[-round(SIGNIFICANCE_LEVEL * NULL_DRAWS)]),
        p_value=(1 + NULL_DRAWS - int(np.searchsorted(null_statistics, statistic))) / (1 + NULL_DRAWS),
    )


def _scaled_rolling_sums(values: Floats, window: int) -> Floats:
    """Return the sum of every `window` successive rows, divided by sqrt(window)."""
    totals = np.cumulative_sum(values, axis=0, include_initial=True)
    return np.asarray((totals[window:] - totals[:-window]) / np.sqrt(window))


@cache
def _fluctuation_null_statistics(terms: int) -> Floats:
    """Return the sorted fluctuation statistics of white noise, with a variance estimated from `terms` components.

    The published critical values take the variance as known, and so are too low when there are few components.
    """
    largest_sums, squared_components = _simulate_white_noise()
    return np.sort(largest_sums / np.sqrt(squared_components[:terms].mean(axis=0)))


@cache
def _simulate_white_noise() -> tuple[Floats, Floats]:
    """Return each draw's largest absolute rolling sum, and its squared cosine components of shape (terms, draws)."""
    noise = np.random.default_rng(0).standard_normal((NULL_PERIODS, NULL_DRAWS))
    rolling_sums = _scaled_rolling_sums(noise, round(FLUCTUATION_WINDOW_SHARE * NULL_PERIODS))
    return np.abs(rolling_sums).max(axis=0), cosine_projections(noise, MAX_FLUCTUATION_TERMS) ** 2


def nested_pairs(kinds: Mapping[str, str], requested: Sequence[tuple[str, str]] | None) -> list[tuple[str, str]]:
    """Return the (small, large) pairs of models for the Clark-West test, among the models whose `kinds` are given.

    They are the `requested` pairs or, if `requested` is None, the pairs whose kinds are nested. Of several models of
    one kind, only the model that is named after the kind is paired, since the others' settings differ.
    """
    if requested is not None:
        return [(small, large) for small, large in requested if small in kinds and large in kinds]
    all_kinds = list(kinds.values())
    model_by_kind = {kind: model for model, kind in kinds.items() if model == kind or all_kinds.count(kind) == 1}
    return [
        (model_by_kind[small], model_by_kind[large])
        for small, large_kinds in NESTED_KINDS.items()
        for large in large_kinds
        if small in model_by_kind and large in model_by_kind
    ]


def clark_west(
    realized: Floats, small_forecast: Floats, large_forecast: Floats, stand_in: Floats, loss: Loss, memory: int
) -> Comparison:
    """Test the null hypothesis that the small model of a nested pair is right, so that the large one adds nothing.

    Under the null, the large model loses only by the noise in its extra coefficients, and the test subtracts that loss.
    The statistic is the t statistic of the mean of L(y, small) - (L(y, large) - L(small, large)), where y is the
    realized variance. With the squared error as L this is the published test. It is one-sided, and the statistic is
    positive when the large model adds information. `stand_in` replaces a zero y inside QLIKE's logarithm.
    """
    adjusted_losses = loss.per_period(realized, large_forecast, stand_in) - loss.per_period(
        small_forecast, large_forecast, stand_in
    )
    return diebold_mariano(loss.per_period(realized, small_forecast, stand_in), adjusted_losses, memory).one_sided()
