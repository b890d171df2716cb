"""The circular block bootstrap of the models' mean losses on one asset, estimator and horizon.

The model confidence set (`mcs.py`) and the test of superior predictive ability (`spa.py`) share one `LossBootstrap`.
The `classic` multi-horizon test draws its blocks in the same way. `memory` is the number of periods over which
forecast errors overlap: the horizon plus the volatility estimator's window, less one. A target is the realized
variance against which one forecast is scored.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from volgrid.core.arrays import Floats, Ints
from volgrid.evaluation.long_run_variance import MIN_DIVISOR, TOO_FEW_TARGETS_NOTE, cosine_projections, cosine_terms
from volgrid.evaluation.scoring import Scoring

# The sample must fill this many blocks. With fewer, the resamples hardly differ from each other.
MIN_BLOCKS = 5
# By default a block is at least this multiple of `memory`, so that most overlapping errors stay in one block.
MEMORIES_PER_BLOCK = 2
# A standard error is at least this share of its estimate, so that a constant loss difference has a finite statistic.
MIN_RELATIVE_ERROR = 1e-14


def choose_block_length(n: int, memory: int, scoring: Scoring) -> tuple[int, str]:
    """Return the block length for n targets, and the reason that they cannot be resampled, or an empty string.

    The length is max(2 memory, n^(1/3)) unless the study sets `mcs_block`.
    """
    default_length = max(MEMORIES_PER_BLOCK * memory, round(n ** (1 / 3)))
    block_length = scoring.mcs_block or default_length
    if n < MIN_BLOCKS * default_length:
        return block_length, TOO_FEW_TARGETS_NOTE
    if n < MIN_BLOCKS * block_length:
        return block_length, f"`mcs_block` is too long: the targets must fill {MIN_BLOCKS} blocks"
    return block_length, ""


def draw_block_starts(n: int, block_length: int, scoring: Scoring) -> Ints:
    """Draw the first row of each block. The shape is (draws, blocks), with enough blocks to cover n targets."""
    return np.random.default_rng(scoring.mcs_seed).integers(n, size=(scoring.mcs_draws, -(-n // block_length)))


class Contrasts(NamedTuple):
    """Test statistics of weighted sums of the models' mean losses, such as one model's mean less another's."""

    # Each contrast's studentised value. The shape is (contrasts,).
    statistics: Floats
    # The bootstrap distribution of those statistics, centred at zero. The shape is (contrasts, draws).
    null_draws: Floats
    # Each contrast's bootstrap standard error, in units of the loss. The shape is (contrasts,).
    standard_errors: Floats


class LossBootstrap:
    """The models' losses on the same targets, and the bootstrap distribution of their means.

    `losses` maps each model to its loss at each target, and `loss_matrix` holds the same with the shape
    (targets, models). `note` says why no test can be made, and is empty if one can.
    """

    def __init__(self, losses: Mapping[str, Floats], memory: int, scoring: Scoring) -> None:
        self.losses = losses
        self.memory = memory
        self.scoring = scoring
        self.loss_matrix = np.column_stack(list(losses.values()))
        self.means = self.loss_matrix.mean(axis=0)
        self.block_length, self.note = choose_block_length(len(self.loss_matrix), memory, scoring)

    def contrasts(self, weights: Floats) -> Contrasts:
        """Studentise `weights @ means`, where `weights` has the shape (contrasts, models).

        When errors overlap, the blocks are few and understate the variance. The default form (`mcs_test: ewc`) then
        takes each statistic from its Diebold-Mariano t test, converted to a standard normal quantile, and uses the
        bootstrap only for the distribution of the largest statistic.
        """
        estimates = weights @ self.means
        deviations = weights @ self._resampled_deviations
        min_errors = MIN_RELATIVE_ERROR * np.abs(estimates) + MIN_DIVISOR
        standard_errors = np.maximum(np.sqrt(np.mean(deviations**2, axis=1)), min_errors)
        statistics = estimates / standard_errors
        if self.memory > 1 and self.scoring.mcs_test == "ewc":
            variances = np.mean((self._cosine_components @ weights.T) ** 2, axis=0) / len(self.loss_matrix)
            t_sizes = np.abs(estimates) / np.maximum(np.sqrt(variances), min_errors)
            statistics = -np.sign(estimates) * special.ndtri(special.stdtr(len(self._cosine_components), -t_sizes))
        return Contrasts(statistics, deviations / standard_errors[:, None], standard_errors)

    @cached_property
    def _cosine_components(self) -> Floats:
        return cosine_projections(self.loss_matrix, cosine_terms(len(self.loss_matrix), self.memory))

    @cached_property
    def _resampled_deviations(self) -> Floats:
        """Return each resample's mean loss less the sample's, with the shape (models, draws).

        A resample's last block is cut short, so that the resample is as long as the sample.
        """
        centred = self.loss_matrix - self.means
        n, length = len(centred), self.block_length
        starts = draw_block_starts(n, length, self.scoring)
        whole_starts, last_starts = np.ascontiguousarray(starts[:, :-1]), starts[:, -1]
        last_ends = last_starts + (n % length or length)
        # A block's sum is the difference of two running totals. The first rows are repeated so that blocks wrap around.
        running_totals = np.cumulative_sum(np.concatenate([centred, centred[:length]]).T, axis=1, include_initial=True)
        sums = [
            (totals[length:] - totals[:-length])[whole_starts].sum(axis=1) + totals[last_ends] - totals[last_starts]
            for totals in running_totals
        ]
        return np.array(sums) / n
