"""Boosted trees of depth 3 on the axes of a grid, and their exact Tree SHAP values (Lundberg et al., 2020)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from volgrid.arrays import Flags, Floats, Ints

TREES = 200
DEPTH = 3
LEARNING_RATE = 0.1


@dataclass(frozen=True)
class Grid:
    """`levels` has a column for each axis, and numbers all axes' levels in one sequence.

    Each level is a one-hot feature, up to `first_ordered`. From there on they are the values of one ordered feature.
    """

    levels: Ints
    first_ordered: int

    @classmethod
    def of(cls, codes: Sequence[Ints]) -> Self:
        """From each axis's levels, counted from 0. The last axis is the ordered one."""
        starts = np.cumsum([0, *(axis.max() + 1 for axis in codes[:-1])])
        return cls(np.column_stack(codes) + starts, int(starts[-1]))

    def passes(self, level: int) -> Flags:
        """The rows that have this level, or at most this level of the ordered feature."""
        if level >= self.first_ordered:
            return self.levels[:, -1] <= level
        return np.asarray((self.levels == level).any(axis=1))

    def totals(self, weights: Floats) -> Floats:
        """For each level, the sum of the weights of the rows that pass it."""
        sums = np.bincount(self.levels.ravel(), np.repeat(weights, self.levels.shape[1]))
        return np.concatenate([sums[: self.first_ordered], sums[self.first_ordered :].cumsum()])


class Branch(NamedTuple):
    """`share` is the fraction of the parent's rows that go this way."""

    level: int
    passed: bool
    share: float


class Leaf(NamedTuple):
    value: float
    path: tuple[Branch, ...]


def boost(grid: Grid, scores: Floats) -> tuple[list[Leaf], float]:
    """The leaves of all trees, fitted by least squares around the mean score, and their R squared."""
    residuals, leaves = scores - scores.mean(), []
    for _ in range(TREES):
        for leaf, rows in list(_grow(grid, np.arange(len(scores)), residuals, ())):
            residuals[rows] -= leaf.value
            leaves.append(leaf)
    return leaves, float(1 - residuals.var() / scores.var())


def _grow(node: Grid, rows: Ints, residuals: Floats, path: tuple[Branch, ...]) -> Iterator[tuple[Leaf, Ints]]:
    own, n = residuals[rows], len(rows)
    if len(path) < DEPTH:
        counts, sums = node.totals(np.ones(n)), node.totals(own - own.mean())
        gains = np.divide(sums**2, counts * (n - counts), out=np.zeros(len(sums)), where=(counts > 0) & (counts < n))
        if gains[level := int(gains.argmax())] > 0:
            passes = node.passes(level)
            for passed, side in ((True, passes), (False, ~passes)):
                child, branch = Grid(node.levels[side], node.first_ordered), Branch(level, passed, side.sum() / n)
                yield from _grow(child, rows[side], residuals, (*path, branch))
            return
    yield Leaf(LEARNING_RATE * own.mean(), path), rows


def tree_shap(leaves: Sequence[Leaf], grid: Grid) -> Floats:
    """Rows by features, the ordered one last. A row adds up to its fitted value less the mean score.

    A leaf is a game of at most three features. Each multiplies the leaf's value by whether the row follows the
    feature's branches if it is known, and by their share if it is not.
    """
    values = np.zeros((grid.first_ordered + 1, len(grid.levels)))
    passes = {level: grid.passes(level) for level in {branch.level for leaf in leaves for branch in leaf.path}}
    for leaf in leaves:
        factors: dict[int, tuple[Floats, float]] = {}
        neutral = np.ones(len(grid.levels)), 1.0
        for level, passed, share in leaf.path:
            known, unknown = factors.get(feature := min(level, grid.first_ordered), neutral)
            factors[feature] = known * (passes[level] == passed), unknown * share
        for feature, (known, unknown) in factors.items():
            others = [factor for other, factor in factors.items() if other != feature]
            (a, a_unknown), (b, b_unknown) = [*others, neutral, neutral][:2]
            weight = (a * b + a_unknown * b_unknown) / 3 + (a * b_unknown + a_unknown * b) / 6
            values[feature] += leaf.value * (known - unknown) * weight
    return values.T
