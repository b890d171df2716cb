"""Quaedvlieg's (2021) tests of whether a model beats the benchmark at every horizon, or on average over the horizons.

`series_tables.py` calls them for each model on each asset and estimator, to fill the table `multi_horizon`.
A model's gain is the benchmark's loss less its own, so a positive gain favours the model.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from volgrid.core.arrays import Floats
from volgrid.evaluation.bootstrap import choose_block_length, draw_block_starts
from volgrid.evaluation.long_run_variance import MIN_DIVISOR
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

# The quadratic spectral kernel's bandwidth is this multiple of n^(1/5), which reproduces R's MultiHorizonSPA.
BANDWIDTH_FACTOR = 1.3


class MultiHorizonResult(NamedTuple):
    """The fields are columns of the table `multi_horizon`. If the tests are NaN, `note` says why."""

    uniform_statistic: float = np.nan
    uniform_p: float = np.nan
    average_statistic: float = np.nan
    average_p: float = np.nan
    note: str = ""


def multi_horizon_test(
    model_losses: Floats, benchmark_losses: Floats, memories: list[int], scoring: Scoring
) -> MultiHorizonResult:
    """Run two one-sided tests, whose statistics are positive when the model has the lower loss.

    The uniform test's null hypothesis is that the expected gain is at most zero at one horizon or more. Its statistic
    is the smallest of the horizons' t statistics. The average test's null is that the expected gain, averaged over
    the horizons, is at most zero. Its statistic is the t statistic of that average.

    The losses have the shape (origins, horizons). `memories` gives, for each horizon, the number of periods over which
    its forecast errors overlap.
    """
    block_length, note = choose_block_length(len(model_losses), max(memories), scoring)
    for model_column, benchmark_column in zip(model_losses.T, benchmark_losses.T, strict=True):
        note = note or why_untestable(model_column, benchmark_column, too_few=False)
    if note:
        return MultiHorizonResult(note=note)
    gains = benchmark_losses - model_losses
    average_gains = gains.mean(axis=1, keepdims=True)
    if scoring.horizons_test == "classic":
        uniform = _bootstrap_test(gains, block_length, scoring)
        average = _bootstrap_test(average_gains, block_length, scoring)
    else:
        uniform = _intersection_union_test(gains, memories)
        average = _intersection_union_test(average_gains, [max(memories)])
    return MultiHorizonResult(
        uniform.statistic, uniform.p_value, average.statistic, average.p_value, uniform.note or average.note
    )


def _intersection_union_test(gains: Floats, memories: list[int]) -> Comparison:
    """Return the smallest statistic and the largest p-value of the columns' one-sided Diebold-Mariano tests.

    Every column must reject by itself, which holds the size even if the model is far ahead in all columns but one.
    """
    tests = [
        diebold_mariano(column, np.zeros(len(gains)), memory).one_sided()
        for column, memory in zip(gains.T, memories, strict=True)
    ]
    statistics, p_values, notes = zip(*tests, strict=True)
    return Comparison(float(np.min(statistics)), float(np.max(p_values)), max(notes))


def _bootstrap_test(gains: Floats, block_length: int, scoring: Scoring) -> Comparison:
    """Return the smallest of the columns' t statistics, with its p-value from a circular block bootstrap.

    Each resample is studentised by the variance of its own whole blocks.
    """
    n = len(gains)
    centred = gains - gains.mean(axis=0)
    statistic = float(np.min(np.sqrt(n) * gains.mean(axis=0) / np.sqrt(_quadratic_spectral_variance(centred))))

    # A block's sum is the difference of two running totals. The first rows are repeated so that blocks wrap around.
    totals = np.cumulative_sum(np.concatenate([centred, centred[:block_length]]), axis=0, include_initial=True)
    starts = draw_block_starts(n, block_length, scoring)
    whole_blocks, remainder = divmod(n, block_length)
    # The shape is (draws, blocks, columns). Part of one more block fills each resample up to n rows.
    block_sums = (totals[block_length:] - totals[:-block_length])[starts[:, :whole_blocks]]
    means = (block_sums.sum(axis=1) + totals[starts[:, -1] + remainder] - totals[starts[:, -1]]) / n
    variances = np.mean((block_sums - block_length * means[:, None]) ** 2, axis=1) / block_length
    null_statistics = np.min(np.sqrt(n) * means / np.sqrt(variances.clip(min=MIN_DIVISOR)), axis=1)
    return Comparison(statistic, float(np.mean(null_statistics > statistic)))


def _quadratic_spectral_variance(centred: Floats) -> Floats:
    """Return each column's long-run variance, by the quadratic spectral kernel.

    The autocovariance at lag j has the weight 3 (sin x / x - cos x) / x², where x = 6 pi j / (5 bandwidth).
    It counts twice, for the lags j and -j.
    """
    n = len(centred)
    x = 6 * np.pi / 5 * np.arange(1, n) / (BANDWIDTH_FACTOR * n**0.2)
    weights = np.append(1.0, 6 * (np.sin(x) / x - np.cos(x)) / x**2)
    lagged_products = fft.irfft(np.abs(fft.rfft(centred, 2 * n, axis=0)) ** 2, axis=0)[:n]
    return np.asarray(weights @ lagged_products / n)
