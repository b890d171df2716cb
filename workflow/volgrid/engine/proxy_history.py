"""A young asset's track record: the earlier forecasts and returns of the assets that are most like it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.engine.walk import ProxyHistory, Walk
from volgrid.models.base import History, estimator_ratio
from volgrid.models.panel import Panel

BORROWED_PERIODS = 1000
MOST_LENDERS = 8
LARGEST_RATIO = 3.0


def borrowed_records(
    young: Sequence[str], walks: Mapping[str, Walk], panel: Panel
) -> Iterator[tuple[str, ProxyHistory]]:
    """The record of each young asset that has lenders: the assets whose volatility was nearest to its first forecast.

    It holds one walk at a time, so `walks` may load them on demand.
    """
    borrowers = [asset for asset in young if asset in walks and "return" in panel[asset].columns]
    if not borrowers:
        return
    first_rows, levels = [], []
    for asset in borrowers:
        paths = walks[asset].paths
        first_rows.append(len(panel.times[asset]) - len(paths))
        levels.append(paths[0, 0])
    first_times = np.array([panel.times[asset][row] for asset, row in zip(borrowers, first_rows, strict=True)])
    candidates = [asset for asset in panel if asset in walks]
    distances = np.full((len(candidates), len(borrowers)), np.inf)
    for row, other in zip(distances, candidates, strict=True):
        paths = walks[other].paths
        made = panel.passed(other).searchsorted(first_times, side="right") - (len(panel.times[other]) - len(paths))
        can_lend = (made >= BORROWED_PERIODS // MOST_LENDERS) & ("return" in panel[other].columns)
        row[can_lend] = np.abs(np.log(paths[made[can_lend] - 1].mean(axis=1) / np.array(levels)[can_lend]))
    for asset, first_row, level, column in zip(borrowers, first_rows, levels, distances.T, strict=True):
        nearest = np.argsort(column, kind="stable")[:MOST_LENDERS]
        if lenders := [candidates[i] for i in nearest if np.isfinite(column[i])]:
            yield asset, _record(asset, first_row, level, lenders, walks, panel)


def _record(
    asset: str, first_row: int, level: float, lenders: Sequence[str], walks: Mapping[str, Walk], panel: Panel
) -> ProxyHistory:
    """A stretch from each lender, scaled to end at the level at which the next begins."""
    paths: list[Floats] = []
    returns: list[Floats] = []
    young = panel[asset][: first_row + 1]
    for other in lenders:
        all_paths, end = walks[other].paths, panel.rows_passed(other, panel.times[asset][first_row])
        made = end - (len(panel.times[other]) - len(all_paths))
        theirs = all_paths[:made][-(BORROWED_PERIODS // len(lenders)) :]
        periods = panel[other][end - len(theirs) : end]
        moves = periods.returns * np.sqrt(_squares_over_estimator(young, periods))
        scale = level / theirs[-1, 0]
        paths.insert(0, theirs * scale)
        returns.insert(0, moves * np.sqrt(scale))
        level = paths[0][0, 0]
    return ProxyHistory(np.concatenate(paths), np.concatenate(returns))


def _squares_over_estimator(young: History, lender: History) -> float:
    """The young asset's ratio over its lender's. A range misses a stock's overnight gaps, but nothing of a currency."""
    with np.errstate(all="ignore"):
        ratio = np.nan_to_num(np.divide(estimator_ratio(lender), estimator_ratio(young)), nan=1.0)
    return float(np.clip(ratio, 1 / LARGEST_RATIO, LARGEST_RATIO))
