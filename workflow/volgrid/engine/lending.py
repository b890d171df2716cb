"""A young asset's track record: the earlier forecasts and returns of the assets that are most like it."""

from collections.abc import Mapping

import numpy as np

from volgrid.arrays import Floats
from volgrid.engine.walk import Borrowed, Walk
from volgrid.models.base import History, estimator_ratio
from volgrid.models.panel import Panel

BORROWED_PERIODS = 1000
MOST_LENDERS = 8
LARGEST_RATIO = 3.0


def borrowed_record(asset: str, walks: Mapping[str, Walk], panel: Panel) -> Borrowed | None:
    first = len(panel[asset]) - len(walks[asset].paths)
    known = {}
    for other, walk in walks.items():
        rows = panel.rows_passed(other, panel.times[asset][first])
        made = rows - (len(panel[other]) - len(walk.paths))
        if made >= BORROWED_PERIODS // MOST_LENDERS and "return" in panel[other].columns:
            known[other] = walk.paths[:made], panel[other][rows - made : rows]
    # The lenders are those whose volatility was nearest to the young asset's.
    level = walks[asset].paths[0, 0]
    lenders = sorted(known, key=lambda other: abs(np.log(known[other][0][-1].mean() / level)))[:MOST_LENDERS]
    paths: list[Floats] = []
    returns: list[Floats] = []
    for other in lenders:
        # Each stretch is scaled to end at the level at which the next begins.
        last = slice(-(BORROWED_PERIODS // len(lenders)), None)
        theirs, periods = known[other][0][last], known[other][1][last]
        moves = periods.returns * np.sqrt(_squares_over_estimator(panel[asset][: first + 1], periods))
        scale = level / theirs[-1, 0]
        paths.insert(0, theirs * scale)
        returns.insert(0, moves * np.sqrt(scale))
        level = paths[0][0, 0]
    return Borrowed(np.concatenate(paths), np.concatenate(returns)) if lenders else None


def _squares_over_estimator(young: History, lender: History) -> float:
    """The young asset's ratio over its lender's. A range misses a stock's overnight gaps, but nothing of a currency."""
    with np.errstate(all="ignore"):
        ratio = np.nan_to_num(np.divide(estimator_ratio(lender), estimator_ratio(young)), nan=1.0)
    return float(np.clip(ratio, 1 / LARGEST_RATIO, LARGEST_RATIO))
