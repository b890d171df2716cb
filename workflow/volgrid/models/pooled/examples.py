"""The examples from which the pooled network learns, for several dates in one pass over the assets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from volgrid.core.arrays import Ints, ahead
from volgrid.models.base import History
from volgrid.models.panel import LEAST_PERIODS, Panel
from volgrid.models.pooled.days import DAY_INPUTS
from volgrid.models.pooled.inputs import AssetInputs
from volgrid.models.pooled.market import Market
from volgrid.models.pooled.network import BATCH, INPUTS, SPANS, UNIT, Examples

WARMUP, REACH = 32, SPANS[-1][1]
# A span's mean counts as at most this many times the level. Every value must stay under 32, to fit in 16 bits.
LABEL_LIMIT = 25.0


@dataclass(frozen=True)
class Draw:
    """Up to so many origins of each asset, whose labels every market knew on this date."""

    date: np.datetime64
    origins: int


def teachers(panel: Panel, date: np.datetime64) -> list[str]:
    """The assets that have an example by then."""
    return [asset for asset in panel if panel.rows_passed(asset, date) > WARMUP + REACH]


def drawn_examples(panels: Sequence[Panel], draws: Sequence[Draw], seed: int) -> tuple[Examples, list[Ints]]:
    """All the draws' examples in UNIT, and each draw's places among them."""
    chosen = [{asset: _drawn(panel, asset, draws, seed) for asset in panel} for panel in panels]
    count = sum(len(rows) for own in chosen for rows, _ in own.values())
    shapes = (count, INPUTS), (count, len(SPANS), DAY_INPUTS), (count, len(SPANS))
    examples, start = Examples(*(np.empty(shape, np.int16) for shape in shapes)), 0
    places: list[list[Ints]] = [[] for _ in draws]
    for panel, by_asset in zip(panels, chosen, strict=True):
        market = Market(panel)
        for asset, (rows, by_draw) in by_asset.items():
            for joined, own in zip(places, by_draw, strict=True):
                joined.append(start + own)
            if len(rows):
                for whole, part in zip(examples, _examples(market, panel, asset, rows), strict=True):
                    whole[start : start + len(rows)] = np.rint(part / UNIT)
            start += len(rows)
    return examples, [np.concatenate(own) for own in places]


def _drawn(panel: Panel, asset: str, draws: Sequence[Draw], seed: int) -> tuple[Ints, list[Ints]]:
    """The rows that any draw takes, and each one's places among those."""
    order = _order(panel[asset], seed)
    rows = [order[order < panel.rows_passed(asset, draw.date) - REACH][: draw.origins] for draw in draws]
    taken = np.unique(np.concatenate(rows))
    return taken, [np.searchsorted(taken, own) for own in rows]


def _order(history: History, seed: int) -> Ints:
    """The origins in a random order that depends on neither the asset's name nor its later rows."""
    random = np.random.default_rng([seed, *np.argsort(history.variance[:LEAST_PERIODS].round(12), kind="stable")])
    return WARMUP + np.argsort(random.random(max(len(history) - WARMUP, 0)))


def _examples(market: Market, panel: Panel, asset: str, rows: Ints) -> Examples:
    own = AssetInputs(panel[asset])
    ratios = ahead(own.single, REACH)[rows] / own.level[rows, None]
    labels = np.column_stack([ratios[:, first - 1 : last].mean(axis=1) for first, last in SPANS])
    inputs = market.inputs(panel, asset, own, rows)
    return Examples(inputs, own.days.means(rows, SPANS), np.minimum(labels, LABEL_LIMIT))


def batches(places: Ints, steps: int, most_passes: int, random: np.random.Generator) -> NDArray:
    """A row of places for each step of training."""
    steps = min(steps, most_passes * len(places) // BATCH)
    passes = [random.permutation(places) for _ in range(steps * BATCH // max(len(places), 1) + 1)]
    return np.concatenate(passes)[: steps * BATCH].reshape(steps, BATCH)
