"""The block bootstrap of one slice's mean losses, which the confidence set and the tests of the benchmark share."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from volgrid.core.arrays import Floats, Ints
from volgrid.evaluation.cosine import TOO_FEW, cosine_projections, cosine_terms
from volgrid.evaluation.scoring import Scoring

MIN_BLOCKS = 5


def blocks_for(n: int, memory: int, scoring: Scoring) -> tuple[int, str]:
    """Their length, and any reason that n targets cannot be resampled."""
    # Blocks span twice the overlap of the targets, and grow with the sample.
    usual = max(2 * memory, round(n ** (1 / 3)))
    block = scoring.mcs_block or usual
    if n < MIN_BLOCKS * usual:
        return block, TOO_FEW
    return block, f"`mcs_block` is too long: the targets must fill {MIN_BLOCKS} blocks" * (n < MIN_BLOCKS * block)


def block_starts(n: int, block: int, scoring: Scoring) -> Ints:
    """A row for each draw, with enough blocks to cover n targets."""
    return np.random.default_rng(scoring.mcs_seed).integers(n, size=(scoring.mcs_draws, -(-n // block)))


class Contrasts(NamedTuple):
    """For each contrast of mean losses: its standard score, a row of that score's resampled errors, and its unit."""

    scores: Floats
    errors: Floats
    spreads: Floats


class Resampled:
    """`memory` is the horizon plus the estimator's overlap. `note` says why no test can be made."""

    def __init__(self, losses: Mapping[str, Floats], memory: int, scoring: Scoring) -> None:
        self.losses, self.memory, self.scoring = losses, memory, scoring
        self.values = np.column_stack(list(losses.values()))
        self.means = self.values.mean(axis=0)
        self.block, self.note = blocks_for(len(self.values), memory, scoring)

    def contrasts(self, weights: Floats) -> Contrasts:
        """Each row of `weights` has one for each model.

        Blocks understate the variance of overlapping errors, and are few. So unless the test is `classic`, a score is
        then the normal score of its Diebold-Mariano test, and the bootstrap only says how large the largest gets.
        """
        gaps, deviations, n = weights @ self.means, weights @ self._errors, len(self.values)
        tiny = 1e-14 * np.abs(gaps) + 1e-300
        spreads = np.maximum(np.sqrt(np.mean(deviations**2, axis=1)), tiny)
        scores = gaps / spreads
        if self.memory > 1 and self.scoring.mcs_test == "ewc":
            errors = np.maximum(np.sqrt(np.mean((self._components @ weights.T) ** 2, axis=0) / n), tiny)
            scores = -np.sign(gaps) * special.ndtri(special.stdtr(len(self._components), -np.abs(gaps) / errors))
        return Contrasts(scores, deviations / spreads[:, None], spreads)

    @cached_property
    def _components(self) -> Floats:
        return cosine_projections(self.values, cosine_terms(len(self.values), self.memory))

    @cached_property
    def _errors(self) -> Floats:
        """Of the means of circular blocks, shape (models, draws). A draw's last block is cut to the sample's length."""
        values, n, block = self.values - self.means, len(self.values), self.block
        starts = block_starts(n, block, self.scoring)
        whole, last, rest = np.ascontiguousarray(starts[:, :-1]), starts[:, -1], n % block or block
        totals = np.cumulative_sum(np.concatenate([values, values[:block]]).T, axis=1, include_initial=True)
        sums = [(row[block:] - row[:-block])[whole].sum(axis=1) + row[last + rest] - row[last] for row in totals]
        return np.array(sums) / n
