"""The one procedure behind every ranking of models, and the rules for which assets and models enter it.

A slice holds all models' losses on one asset, estimator and horizon. A model's score is the mean over the slices of its
log mean loss. Each pair of models gets one t test of the null hypothesis that their scores are equal. Those tests
decide which models may be the best, and which beat the benchmark. `verdict.py` turns the result into the rows of tables
such as `rankings` and `leaderboard`. A target is one realized variance against which the forecasts are scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from volgrid.core.arrays import Flags, Floats
from volgrid.core.times import ONE_DAY, Times
from volgrid.evaluation.long_run_variance import MIN_DIVISOR, MIN_TERMS, cosine_terms
from volgrid.evaluation.pair_tests import SIGNIFICANCE_LEVEL, diebold_mariano, holm

# The columns that identify a series, which is one asset under one estimator, and those that identify a slice.
SERIES = ["asset", "estimator"]
SLICE = [*SERIES, "horizon"]
# A loss of zero has no logarithm, so a perfect forecast's loss counts as this share of the slice's highest.
MIN_LOSS_SHARE = 1e-12
# Log ratios that are closer than this come from the same forecasts, up to rounding.
LOG_RATIO_TOLERANCE = 1e-9
# A ranking of n targets uses at most this multiple of sqrt(n) cosine components. That is fewer than a Diebold-Mariano
# test uses, because a model can stay ahead or behind for months.
TERMS_PER_ROOT_TARGET = 0.5
# An asset is short if its scored span is below this share of the median asset's. Every asset has the same weight in
# a ranking, so the noise of a short asset would swamp the others.
SHORT_SPAN_SHARE = 0.2


@dataclass(frozen=True)
class SliceLosses:
    """All models' losses on one asset, estimator and horizon.

    Attributes
    ----------
    times
        The target times, in ascending order.
    values
        The losses, with the shape (targets, models). They may stay on disk until NumPy converts them, so that a
        ranking holds only one slice in memory at a time.
    memory
        The number of periods over which forecast errors overlap: the horizon plus `overlap`.
    overlap
        The volatility estimator's window less one.
    dm_test
        The form of the Diebold-Mariano tests in the table `dm`, with which a ranking of this slice alone must agree.
    is_heavy_tailed
        One crisis may hold most of every model's total loss. This is assumed of every loss but QLIKE.
    """

    asset: str
    times: Times
    values: ArrayLike
    memory: int
    overlap: int = 0
    dm_test: str = "ewc"
    is_heavy_tailed: bool = False

    @property
    def is_testable(self) -> bool:
        """Whether the slice has enough targets for a ranking of this slice alone to test anything."""
        return _ranking_terms(len(self.times), self.memory) >= MIN_TERMS


@dataclass(frozen=True)
class Ranking:
    """The outcome of a ranking. Models are identified by their column in the slices' losses.

    Attributes
    ----------
    log_ratios
        Each model's score less the benchmark's: the logarithm of its geometric-mean loss ratio.
    margins
        The half-widths of the 95% intervals of the log ratios, or NaN if there are too few targets for a test.
    beats
        `beats[i, j]` is true if model i has a significantly lower loss than model j.
    deciding_day, deciding_asset
        A date and an asset without which another model would have the lowest loss, or an empty string.
    """

    benchmark: int
    log_ratios: Floats
    margins: Floats
    beats: Flags
    deciding_day: str
    deciding_asset: str

    @property
    def is_tested(self) -> bool:
        return bool(np.isfinite(self.margins).all())

    @property
    def order(self) -> list[int]:
        """Return the models from the lowest loss to the highest."""
        return list(np.argsort(self.log_ratios, kind="stable"))

    @property
    def separated_from_best(self) -> Flags:
        """Flag the models that the tests rule out as the best.

        A model is ruled out if the model with the lowest loss, or the benchmark, beats it. The benchmark is ruled out
        if any model beats it.
        """
        is_separated = self.beats[self.order[0]] | self.beats[self.benchmark]
        is_separated[self.benchmark] = self.beats[:, self.benchmark].any()
        return np.asarray(is_separated)


def rank(slices: Sequence[SliceLosses], benchmark: int) -> Ranking:
    """Rank the models over all the slices, which must have the same columns. `benchmark` is the benchmark's column.

    The statistic of a pair is the difference of the two scores over its cosine standard error. Under a heavy-tailed
    loss, and for a single slice, that error is widened until the pair would also pass a test of its loss difference.
    """
    # The mean losses have the shape (slices, models).
    means = np.array([np.asarray(losses.values).mean(axis=0) for losses in slices])
    means = np.maximum(means, MIN_LOSS_SHARE * means.max(axis=1, keepdims=True)).clip(min=MIN_DIVISOR)
    log_means = np.log(means)
    scores = log_means.mean(axis=0)
    # Entry [i, j] is model i's score less model j's. The standard errors and `beats` are laid out in the same way.
    log_ratios = scores[:, None] - scores
    # Most slices share one array of times, which is read only once.
    calendar = np.unique(np.concatenate(list({id(losses.times): losses.times for losses in slices}.values())))
    slice_components, degrees_of_freedom = _error_components(slices, calendar, means)
    if degrees_of_freedom < MIN_TERMS:
        margins = np.full(len(scores), np.nan)
        beats = np.zeros(log_ratios.shape, dtype=bool)
    else:
        components = np.mean(slice_components, axis=0)
        errors = np.sqrt(np.sum((components[:, :, None] - components[:, None, :]) ** 2, axis=0))
        if slices[0].is_heavy_tailed:
            errors = np.maximum(errors, _errors_of_loss_differences(slice_components, means, log_ratios))
        if len(slices) == 1:
            errors = np.maximum(errors, _errors_of_dm_tests(slices[0], log_ratios, degrees_of_freedom))
        margins = special.stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2) * errors[benchmark]
        beats = _significant_pairs(log_ratios, errors, degrees_of_freedom, benchmark) & (log_ratios < 0)
    return Ranking(
        benchmark,
        log_ratios[:, benchmark],
        margins,
        beats,
        _deciding_day(slices, calendar, means, scores),
        _deciding_asset(slices, log_means),
    )


def _ranking_terms(n: float, memory: float) -> int:
    """Return the number of cosine components for a ranking of n targets, which is also its degrees of freedom."""
    # The 1e-9 keeps a whole number from being rounded down because of floating-point error.
    return min(cosine_terms(n, memory), int(TERMS_PER_ROOT_TARGET * np.sqrt(n) + 1e-9))


def _error_components(slices: Sequence[SliceLosses], calendar: Times, means: Floats) -> tuple[list[Floats], int]:
    """Return each slice's cosine components of the sampling error in its log means, and their degrees of freedom.

    A slice's components have the shape (components, models). The squares of a column add up to the variance of that
    model's log mean, and those of a difference of two columns to the variance of their log ratio. All slices are
    projected on cosines over one `calendar`, the union of their times. Adding their components therefore allows for
    assets and horizons having the same bad days. With too few targets the result is no components and 0.
    """
    calendar_rows = [np.searchsorted(calendar, losses.times) for losses in slices]

    # A short slice counts as much as a long one, so the variance is concentrated on its dates, and fewer dates inform
    # the estimate. A slice's spacing is the number of calendar rows that it spans for each of its targets.
    variance_weights = np.zeros(len(calendar))
    spacings = []
    for rows in calendar_rows:
        span = rows[-1] + 1 - rows[0]
        variance_weights[rows[0] : rows[-1] + 1] += 1 / (span * len(rows))
        spacings.append(span / len(rows))
    effective_length = variance_weights.sum() ** 2 / (variance_weights @ variance_weights)
    longest_memory = max(losses.memory * spacing for losses, spacing in zip(slices, spacings, strict=True))
    degrees_of_freedom = _ranking_terms(effective_length / max(spacings), longest_memory / max(spacings))
    if all(losses.is_testable for losses in slices):
        degrees_of_freedom = max(degrees_of_freedom, MIN_TERMS)
    if degrees_of_freedom < MIN_TERMS or min(map(len, calendar_rows)) < 2:
        return [], 0

    # The whole calendar needs more cosines than the effective length does to reach the same highest frequency.
    frequencies = np.arange(1, round(degrees_of_freedom * len(calendar) / effective_length) + 1)
    cosines = np.cos(np.outer(np.pi * (np.arange(len(calendar)) + 0.5) / len(calendar), frequencies))
    components = []
    for losses, rows, mean in zip(slices, calendar_rows, means, strict=True):
        # The basis is centred and scaled on the slice's own dates, so that white noise gets its true variance whatever
        # its span. Dividing by the mean turns the error of a mean into that of its logarithm.
        basis = cosines[rows]
        basis -= basis.mean(axis=0)
        components.append(basis.T @ np.asarray(losses.values) / mean / np.sqrt(len(rows) * np.vdot(basis, basis)))
    return components, degrees_of_freedom


def _errors_of_loss_differences(slice_components: Sequence[Floats], means: Floats, log_ratios: Floats) -> Floats:
    """Return standard errors of the log ratios that reproduce each pair's t statistic of (a - b) / (a + b).

    Here a and b are two models' mean losses in a slice. The quotients are summed over the slices, and their
    denominators are taken as fixed. A crisis that dominates both models' losses cancels out of the error of their
    ratio, although it decides that ratio. It does not cancel out of the error of their difference.
    """
    differences = np.zeros(log_ratios.shape)
    difference_components = np.zeros((len(slice_components[0]), *log_ratios.shape))
    for components, mean in zip(slice_components, means, strict=True):
        shares = mean[:, None] / (mean[:, None] + mean)
        differences += shares - shares.T
        difference_components += components[:, :, None] * shares - components[:, None, :] * shares.T
    # Near zero, a log ratio is twice the difference over the sum, which gives the limit of this quotient.
    conversion = np.divide(
        log_ratios,
        differences,
        out=np.full(log_ratios.shape, 2 / len(means)),
        where=np.abs(differences) > LOG_RATIO_TOLERANCE,
    )
    return np.asarray(np.sqrt(np.sum(difference_components**2, axis=0)) * np.abs(conversion))


def _errors_of_dm_tests(losses: SliceLosses, log_ratios: Floats, degrees_of_freedom: int) -> Floats:
    """Return standard errors of the log ratios that reproduce each pair's Diebold-Mariano p-value.

    With these errors as a lower limit, the ranking of one slice claims no difference that the table `dm` does not show.
    """
    errors = np.zeros(log_ratios.shape)
    values = np.asarray(losses.values)
    horizon = losses.memory - losses.overlap
    for i, j in combinations(range(len(log_ratios)), 2):
        p_value = diebold_mariano(values[:, i], values[:, j], horizon, losses.dm_test, losses.overlap).p_value
        if 0 < p_value < 1:
            errors[i, j] = errors[j, i] = abs(log_ratios[i, j] / special.stdtrit(degrees_of_freedom, p_value / 2))
    return errors


def _significant_pairs(log_ratios: Floats, errors: Floats, degrees_of_freedom: int, benchmark: int) -> Flags:
    """Flag the pairs whose scores differ significantly in two-sided t tests. The result is symmetric.

    A pair with the benchmark is decided at 5%, by Holm's procedure over the benchmark's pairs. Any other pair is
    decided by Holm's procedure over all pairs. That runs at half the level, because `separated_from_best` is exposed to
    the false rejections of both procedures.
    """
    p_values = 2 * special.stdtr(degrees_of_freedom, -np.abs(log_ratios) / np.maximum(errors, LOG_RATIO_TOLERANCE))
    # Two models with the same forecasts do not count as a test.
    p_values[(np.abs(log_ratios) < LOG_RATIO_TOLERANCE) & (errors < LOG_RATIO_TOLERANCE)] = np.nan
    pairs = np.triu_indices(len(log_ratios), 1)
    is_significant = np.zeros(log_ratios.shape, dtype=bool)
    is_significant[pairs] = holm(p_values[pairs]) < SIGNIFICANCE_LEVEL / 2
    is_significant |= is_significant.T
    is_significant[benchmark] = is_significant[:, benchmark] = holm(p_values[benchmark]) < SIGNIFICANCE_LEVEL
    return is_significant


def _deciding_day(slices: Sequence[SliceLosses], calendar: Times, means: Floats, scores: Floats) -> str:
    """Return a date without whose losses another model would lead, or an empty string."""
    dates = np.unique(calendar.astype("datetime64[D]"))
    score_changes = np.zeros((len(dates), len(scores)))
    for losses, mean in zip(slices, means, strict=True):
        # An intraday slice has several targets on each date.
        target_dates = losses.times.astype("datetime64[D]")
        first_rows = np.flatnonzero(np.concatenate([[True], target_dates[1:] != target_dates[:-1]]))
        shares_of_total = np.add.reduceat(np.asarray(losses.values), first_rows) / (mean * len(target_dates))
        date_rows = np.searchsorted(dates, target_dates[first_rows])
        score_changes[date_rows] += np.log(np.maximum(1 - shares_of_total, MIN_LOSS_SHARE))
    return _deciding_label(dates, scores + score_changes / len(slices), scores)


def _deciding_asset(slices: Sequence[SliceLosses], log_means: Floats) -> str:
    """Return an asset without which another model would lead, or an empty string."""
    assets, asset_of_slice = np.unique([losses.asset for losses in slices], return_inverse=True)
    asset_totals = np.zeros((len(assets), log_means.shape[1]))
    np.add.at(asset_totals, asset_of_slice, log_means)
    totals_without = log_means.sum(axis=0) - asset_totals
    return _deciding_label(assets, totals_without, log_means.mean(axis=0)) if len(assets) > 1 else ""


def _deciding_label(labels: NDArray, scores_without: Floats, scores: Floats) -> str:
    """Return the date or asset whose removal puts the leader furthest behind, or an empty string if none does.

    Row k of `scores_without`, which has the shape (labels, models), leaves out the targets of `labels[k]`.
    """
    leader_deficits = scores_without[:, scores.argmin()] - scores_without.min(axis=1)
    return str(labels[leader_deficits.argmax()]) if leader_deficits.max() > LOG_RATIO_TOLERANCE else ""


def balanced_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of a set of models and a set of series such that every model has completed every series.

    A series on which any model failed is dropped, as long as more than half of the series remain. Otherwise the model
    with the most failures is dropped instead, and so on. The benchmark has no failures, so it always stays.
    """
    series_codes = table.groupby(SERIES, sort=False).ngroup().to_numpy()
    model_codes = pd.factorize(table["model"], sort=True)[0]
    row_counts = np.zeros((series_codes.max() + 1, model_codes.max() + 1), dtype=int)
    np.add.at(row_counts, (series_codes, model_codes), 1)
    # Entry [i, j] says whether model j has as many rows on series i as any model has.
    is_complete = row_counts == row_counts.max(axis=1, keepdims=True)
    is_compared = np.ones(is_complete.shape[1], dtype=bool)
    while is_complete[:, is_compared].all(axis=1).mean() <= 0.5:
        is_compared[np.argmax(is_compared * (~is_complete).sum(axis=0))] = False
    return table[is_compared[model_codes] & is_complete[series_codes][:, is_compared].all(axis=1)]


def short_assets(slices: Sequence[SliceLosses]) -> list[str]:
    """List the assets that a ranking leaves out as too short to test alone, or as far shorter than the median asset.

    If that describes more than half of the assets, the list is empty.
    """
    span_days: dict[str, float] = {}
    for losses in slices:
        span_days[losses.asset] = max(span_days.get(losses.asset, 0), (losses.times[-1] - losses.times[0]) / ONE_DAY)
    untestable = {losses.asset for losses in slices if not losses.is_testable}
    median_days = sorted(span_days.values())[len(span_days) // 2]
    short = [asset for asset, days in span_days.items() if asset in untestable or days < SHORT_SPAN_SHARE * median_days]
    return short if 2 * len(short) <= len(span_days) else []
