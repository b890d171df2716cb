"""A young asset's track record: the earlier forecasts and returns of the assets that are most like it."""

from collections.abc import Mapping

import numpy as np

from volgrid.arrays import Floats
from volgrid.engine.walk import Borrowed, Walk
from volgrid.models.panel import Panel

BORROWED_PERIODS = 1000
MOST_LENDERS = 8


def borrowed_record(asset: str, walks: Mapping[str, Walk], panel: Panel) -> Borrowed | None:
    first = len(panel[asset]) - len(walks[asset].paths)
    known = {}
    for other, walk in walks.items():
        rows = panel.rows_passed(other, panel.times[asset][first])
        made = rows - (len(panel[other]) - len(walk.paths))
        if made >= BORROWED_PERIODS // MOST_LENDERS and "return" in panel[other].columns:
            known[other] = walk.paths[:made], panel[other].returns[rows - made : rows]
    # The lenders are those whose volatility was nearest to the young asset's.
    level = walks[asset].paths[0, 0]
    lenders = sorted(known, key=lambda other: abs(np.log(known[other][0][-1].mean() / level)))[:MOST_LENDERS]
    paths: list[Floats] = []
    returns: list[Floats] = []
    for other in lenders:
        # Each stretch is scaled to end at the level at which the next begins.
        theirs, moves = (values[-(BORROWED_PERIODS // len(lenders)) :] for values in known[other])
        scale = level / theirs[-1, 0]
        paths.insert(0, theirs * scale)
        returns.insert(0, moves * np.sqrt(scale))
        level = paths[0][0, 0]
    return Borrowed(np.concatenate(paths), np.concatenate(returns)) if lenders else None
