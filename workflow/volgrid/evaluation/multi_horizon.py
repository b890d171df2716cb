"""Does a model beat the benchmark at every horizon, or on average over them?"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from volgrid.core.arrays import Floats
from volgrid.evaluation.bootstrap import block_starts, blocks_for
from volgrid.evaluation.pair_tests import Comparison, diebold_mariano, why_untestable
from volgrid.evaluation.scoring import Scoring
from volgrid.works import Work

QUAEDVLIEG = Work(
    "Quaedvlieg, R.",
    2021,
    "Multi-horizon forecast comparison",
    "Journal of Business & Economic Statistics",
    39,
    "40-53",
)


class MultiHorizon(NamedTuple):
    """One-sided: a statistic is positive when the model has the lower loss."""

    uniform_statistic: float = np.nan
    uniform_p: float = np.nan
    average_statistic: float = np.nan
    average_p: float = np.nan
    note: str = ""


def multi_horizon_test(own: Floats, benchmark: Floats, memories: list[int], scoring: Scoring) -> MultiHorizon:
    """From losses with a row for each origin and a column for each horizon, which has its `memories`."""
    block, note = blocks_for(len(own), max(memories), scoring)
    notes = [why_untestable(a, b, False) for a, b in zip(own.T, benchmark.T, strict=True)] if not note else [note]
    if any(notes):
        return MultiHorizon(note=next(filter(None, notes)))
    gains = benchmark - own
    average = gains.mean(axis=1, keepdims=True)
    if scoring.horizons_test == "classic":
        tests = [_bootstrapped(values, block, scoring) for values in (gains, average)]
    else:
        tests = [_weakest(gains, memories), _weakest(average, [max(memories)])]
    return MultiHorizon(*tests[0][:2], *tests[1][:2], note=tests[0].note or tests[1].note)


def _weakest(gains: Floats, memories: list[int]) -> Comparison:
    """Every column must pass its own test. That holds the size even if the model is far ahead in all but one."""
    zeros = np.zeros(len(gains))
    tests = [diebold_mariano(own, zeros, memory).one_sided() for own, memory in zip(gains.T, memories, strict=True)]
    statistics, p_values, notes = zip(*tests, strict=True)
    return Comparison(float(np.min(statistics)), float(np.max(p_values)), max(notes))


def _bootstrapped(gains: Floats, block: int, scoring: Scoring) -> Comparison:
    """The smallest t statistic of the columns. Each resample has the variance of its own whole blocks."""
    n, centred = len(gains), gains - gains.mean(axis=0)
    statistic = float(np.min(np.sqrt(n) * gains.mean(axis=0) / np.sqrt(_spectral_variance(centred))))
    totals = np.cumulative_sum(np.concatenate([centred, centred[:block]]), axis=0, include_initial=True)
    starts, rest = block_starts(n, block, scoring), n % block
    sums = (totals[block:] - totals[:-block])[starts[:, : n // block]]
    means = (sums.sum(axis=1) + totals[starts[:, -1] + rest] - totals[starts[:, -1]]) / n
    variances = np.mean((sums - block * means[:, None]) ** 2, axis=1) / block
    resampled = np.min(np.sqrt(n) * means / np.sqrt(variances.clip(min=1e-300)), axis=1)
    return Comparison(statistic, float(np.mean(resampled > statistic)))


def _spectral_variance(centred: Floats) -> Floats:
    """The long-run variance of each column, by the quadratic spectral kernel with a bandwidth of 1.3 n^(1/5)."""
    n = len(centred)
    angles = 6 * np.pi / 5 * np.arange(1, n) / (1.3 * n**0.2)
    weights = np.append(1.0, 6 * (np.sin(angles) / angles - np.cos(angles)) / angles**2)
    products = fft.irfft(np.abs(fft.rfft(centred, 2 * n, axis=0)) ** 2, axis=0)[:n]
    return np.asarray(weights @ products / n)
