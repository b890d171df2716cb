"""A track record for a young asset, made of other assets' forecasts from before its own began."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from volgrid.arrays import Floats
from volgrid.engine.walk import Borrowed, Walk
from volgrid.models.panel import Panel

BORROWED_PERIODS = 1000
MOST_LENDERS = 8


def lend_records(walks: Mapping[str, Walk], panel: Panel, min_train: int) -> dict[str, Walk]:
    """The walks, with a borrowed record on each that begins before its asset has `min_train` periods."""
    return {
        asset: replace(walk, borrowed=_record_for(asset, walks, panel))
        if len(panel[asset]) - len(walk.paths) < min_train - 1 and "return" in panel[asset].frame
        else walk
        for asset, walk in walks.items()
    }


def _record_for(asset: str, walks: Mapping[str, Walk], panel: Panel) -> Borrowed | None:
    first = len(panel[asset]) - len(walks[asset].paths)
    known = {}
    for other, walk in walks.items():
        rows = int(np.searchsorted(panel.passed(other), panel.times[asset][first], side="right"))
        made = rows - (len(panel[other]) - len(walk.paths))
        if made >= BORROWED_PERIODS // MOST_LENDERS and "return" in panel[other].frame:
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
