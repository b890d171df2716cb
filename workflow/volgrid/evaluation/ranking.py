"""The one procedure behind every verdict, for one slice or for many.

A model's score is the mean over slices of its log mean loss. Each pair of models gets one decision, and the winner,
its rivals and the comparisons with the benchmark are all read from those decisions.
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
from volgrid.evaluation.cosine import MIN_TERMS, cosine_terms
from volgrid.evaluation.pair_tests import SIZE, diebold_mariano, holm

# A perfect forecast has no loss, and no logarithm. It counts as this share of the slice's highest.
TINY = 1e-12
# Log ratios nearer than this are the same forecasts, up to rounding.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Losses:
    """One slice's losses: a row for each of the ascending `times`, and a column for each model.

    The `values` may lie on disk until NumPy asks for them, so that a ranking holds one slice at a time.
    `memory` is the slice's horizon plus its estimator's `overlap`, and `dm_test` the form of its rows in `dm`.
    Under a loss that `is_spiky`, one episode may hold most of every model's total.
    """

    asset: str
    times: Times
    values: ArrayLike
    memory: int
    overlap: int = 0
    dm_test: str = "ewc"
    is_spiky: bool = False

    @property
    def testable(self) -> bool:
        return _ranking_terms(len(self.times), self.memory) >= MIN_TERMS


@dataclass(frozen=True)
class Ranking:
    """Arrays by model. `beats[i, j]` says that the tests show model i to have a lower loss than model j.

    `margins` are the half-widths of the 95% intervals of the log ratios, and NaN if there are too few targets.
    """

    benchmark: int
    log_ratios: Floats
    margins: Floats
    beats: Flags
    deciding_day: str
    deciding_asset: str

    @property
    def tested(self) -> bool:
        return bool(np.isfinite(self.margins).all())

    @property
    def order(self) -> list[int]:
        return list(np.argsort(self.log_ratios, kind="stable"))

    @property
    def separated_from_best(self) -> Flags:
        """Beaten by the model with the lowest loss. The benchmark cannot be the best once any model beats it, nor can
        a model that the benchmark beats.
        """
        separated = self.beats[self.order[0]] | self.beats[self.benchmark]
        separated[self.benchmark] = self.beats[:, self.benchmark].any()
        return np.asarray(separated)


def _ranking_terms(n: float, memory: float) -> int:
    """Fewer components than a DM test takes, since a model can stay ahead or behind for months."""
    return min(cosine_terms(n, memory), int(np.sqrt(n) / 2 + 1e-9))


def rank(slices: Sequence[Losses], benchmark: int) -> Ranking:
    """`benchmark` is a column of the slices' values."""
    means = np.array([np.asarray(piece.values).mean(axis=0) for piece in slices])
    means = np.maximum(means, TINY * means.max(axis=1, keepdims=True)).clip(min=1e-300)
    logs = np.log(means)
    scores = logs.mean(axis=0)
    calendar = np.unique(np.concatenate(list({id(piece.times): piece.times for piece in slices}.values())))
    by_slice, freedom = _error_components(slices, calendar, means)
    gaps = scores[:, None] - scores
    margins, beats = np.full(len(scores), np.nan), np.zeros(gaps.shape, dtype=bool)
    if freedom >= MIN_TERMS:
        components = np.mean(by_slice, axis=0)
        errors = np.sqrt(np.sum((components[:, :, None] - components[:, None, :]) ** 2, axis=0))
        if slices[0].is_spiky:
            errors = np.maximum(errors, _errors_by_differences(by_slice, means, gaps))
        if len(slices) == 1:
            errors = np.maximum(errors, _errors_by_dm(slices[0], gaps, freedom))
        margins = special.stdtrit(freedom, 1 - SIZE / 2) * errors[benchmark]
        beats = _significant(gaps, errors, freedom, benchmark) & (gaps < 0)
    day, asset = _deciding_day(slices, calendar, means, scores), _deciding_asset(slices, logs)
    return Ranking(benchmark, gaps[:, benchmark], margins, beats, day, asset)


def _error_components(slices: Sequence[Losses], calendar: Times, means: Floats) -> tuple[list[Floats], int]:
    """Each slice's cosine components of its log means' errors, a column for each model, and their degrees of freedom.

    The squares in a column, or in a difference of two, add up to its variance. All slices lie on one calendar and
    their components can be added, because assets and horizons suffer the same bad days.
    """
    places = [np.searchsorted(calendar, piece.times) for piece in slices]

    # A short slice counts as much as a long one, so the variance gathers on its dates, and fewer dates inform it.
    weights, stretches = np.zeros(len(calendar)), []
    for place in places:
        span = place[-1] + 1 - place[0]
        weights[place[0] : place[-1] + 1] += 1 / (span * len(place))
        stretches.append(span / len(place))
    length = weights.sum() ** 2 / (weights @ weights)
    memory = max(piece.memory * stretch for piece, stretch in zip(slices, stretches, strict=True))
    freedom = _ranking_terms(length / max(stretches), memory / max(stretches))
    if all(piece.testable for piece in slices):
        freedom = max(freedom, MIN_TERMS)
    if freedom < MIN_TERMS or min(map(len, places)) < 2:
        return [], 0

    angles = np.pi * (np.arange(len(calendar)) + 0.5) / len(calendar)
    cosines, components = np.cos(np.outer(angles, np.arange(1, round(freedom * len(calendar) / length) + 1))), []
    for piece, place, mean in zip(slices, places, means, strict=True):
        # Centred and scaled on the slice's own dates, so that white noise gets its true variance whatever its span.
        basis = cosines[place]
        basis -= basis.mean(axis=0)
        components.append(basis.T @ np.asarray(piece.values) / mean / np.sqrt(len(place) * np.vdot(basis, basis)))
    return components, freedom


def _errors_by_differences(by_slice: Sequence[Floats], means: Floats, gaps: Floats) -> Floats:
    """The errors that give each pair the t statistic of its losses' difference over their sum.

    An episode that rules both models' losses cancels out of the error of their ratio, although it decides that ratio.
    """
    differences, components = np.zeros(gaps.shape), np.zeros((len(by_slice[0]), *gaps.shape))
    for own, mean in zip(by_slice, means, strict=True):
        shares = mean[:, None] / (mean[:, None] + mean)
        differences += shares - shares.T
        components += own[:, :, None] * shares - own[:, None, :] * shares.T
    # For a small gap, a log ratio is twice the difference over the sum.
    stretch = np.divide(
        gaps, differences, out=np.full(gaps.shape, 2 / len(means)), where=np.abs(differences) > ROUNDING
    )
    return np.asarray(np.sqrt(np.sum(components**2, axis=0)) * np.abs(stretch))


def _errors_by_dm(piece: Losses, gaps: Floats, freedom: int) -> Floats:
    """The errors that give each pair its Diebold-Mariano p-value, which one slice's verdict must not undercut."""
    errors, horizon, values = np.zeros(gaps.shape), piece.memory - piece.overlap, np.asarray(piece.values)
    for a, b in combinations(range(len(gaps)), 2):
        test = diebold_mariano(values[:, a], values[:, b], horizon, piece.dm_test, piece.overlap)
        if 0 < test.p_value < 1:
            errors[a, b] = errors[b, a] = abs(gaps[a, b] / special.stdtrit(freedom, test.p_value / 2))
    return errors


def _significant(gaps: Floats, errors: Floats, freedom: int, benchmark: int) -> Flags:
    """Holm's procedure over the comparisons with the benchmark decides those. Over all pairs, it decides the rest.

    The second runs at half the size, because `separated_from_best` is exposed to the errors of both.
    """
    p_values = 2 * special.stdtr(freedom, -np.abs(gaps) / np.maximum(errors, ROUNDING))
    p_values[(np.abs(gaps) < ROUNDING) & (errors < ROUNDING)] = np.nan
    pairs, significant = np.triu_indices(len(gaps), 1), np.zeros(gaps.shape, dtype=bool)
    significant[pairs] = holm(p_values[pairs]) < SIZE / 2
    significant |= significant.T
    significant[benchmark] = significant[:, benchmark] = holm(p_values[benchmark]) < SIZE
    return significant


def _deciding_day(slices: Sequence[Losses], calendar: Times, means: Floats, scores: Floats) -> str:
    dates = np.unique(calendar.astype("datetime64[D]"))
    changes = np.zeros((len(dates), len(scores)))
    for piece, mean in zip(slices, means, strict=True):
        days = piece.times.astype("datetime64[D]")
        firsts = np.flatnonzero(np.concatenate([[True], days[1:] != days[:-1]]))
        shares = np.add.reduceat(np.asarray(piece.values), firsts) / (mean * len(days))
        changes[np.searchsorted(dates, days[firsts])] += np.log(np.maximum(1 - shares, TINY))
    return _decider(dates, scores + changes / len(slices), scores)


def _deciding_asset(slices: Sequence[Losses], logs: Floats) -> str:
    assets, owner = np.unique([piece.asset for piece in slices], return_inverse=True)
    own = np.zeros((len(assets), logs.shape[1]))
    np.add.at(own, owner, logs)
    return _decider(assets, logs.sum(axis=0) - own, logs.mean(axis=0)) if len(assets) > 1 else ""


def _decider(labels: NDArray, scores_without: Floats, scores: Floats) -> str:
    """The label without which another model leads by most, from the scores with each label's targets left out."""
    leads = scores_without[:, scores.argmin()] - scores_without.min(axis=1)
    return str(labels[leads.argmax()]) if leads.max() > ROUNDING else ""


# A series is one asset under one estimator.
SERIES = ["asset", "estimator"]
SLICE = [*SERIES, "horizon"]
# Of the median asset's span. Below it, an asset's noise would swamp the others in an equally weighted mean.
SHORT_SHARE = 0.2


def like_with_like(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the models that are compared, on the series that all of them completed.

    A failure costs its series, as long as more than half of the series remain. Otherwise the model with the most
    failures is left out, and so on. The benchmark has no failures, so it stays.
    """
    series, models = table.groupby(SERIES, sort=False).ngroup().to_numpy(), pd.factorize(table["model"], sort=True)[0]
    counts = np.zeros((series.max() + 1, models.max() + 1), dtype=int)
    np.add.at(counts, (series, models), 1)
    done = counts == counts.max(axis=1, keepdims=True)
    compared = np.ones(done.shape[1], dtype=bool)
    while done[:, compared].all(axis=1).mean() <= 0.5:
        compared[np.argmax(compared * (~done).sum(axis=0))] = False
    return table[compared[models] & done[series][:, compared].all(axis=1)]


def short_assets(slices: Sequence[Losses]) -> list[str]:
    """The assets too short to test alone, or far shorter than the rest. None, if that describes most assets."""
    spans: dict[str, float] = {}
    untestable = set()
    for piece in slices:
        days = (piece.times[-1] - piece.times[0]) / ONE_DAY
        spans[piece.asset] = max(spans.get(piece.asset, 0), days)
        if not piece.testable:
            untestable.add(piece.asset)
    typical = sorted(spans.values())[len(spans) // 2]
    short = [asset for asset, span in spans.items() if asset in untestable or span < SHORT_SHARE * typical]
    return short if 2 * len(short) <= len(spans) else []
