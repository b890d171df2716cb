"""Draw the pooled network's training examples: random origins of each asset, with their inputs and labels.

An origin is the last period that a forecast may use. Each refit that trains needs a sample of origins whose outcomes
were known on its date. Computing an asset's inputs is the costly part, so all the samples are drawn in one pass over
the assets, and share the examples that they have in common.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Ints, future_windows
from volgrid.models.base import History
from volgrid.models.panel import MIN_PANEL_PERIODS, Panel
from volgrid.models.pooled.asset_inputs import AssetInputs
from volgrid.models.pooled.day_inputs import DAY_INPUTS
from volgrid.models.pooled.market_inputs import MarketSummary
from volgrid.models.pooled.network import INPUTS, SPANS, PooledExamples

# An asset's first rows are not used as origins, since their inputs average too few periods.
WARMUP_PERIODS = 32
# The furthest step that a label covers.
LAST_TRAINED_STEP = SPANS[-1][1]
# Examples are stored as 16-bit multiples of this. That saves memory, and hides the last bits of rescaled prices.
STORAGE_UNIT = 2.0**-10
# A label is capped at this multiple of the recent mean variance. Only values below 32 fit in that storage.
MAX_LABEL = 25.0


@dataclass(frozen=True)
class SampleRequest:
    """Asks for up to `origins_per_asset` examples of each asset, whose labels were known in every market on `date`."""

    date: np.datetime64
    origins_per_asset: int


def training_assets(panel: Panel, date: np.datetime64) -> list[str]:
    """Return the assets that have at least one example by this date."""
    return [asset for asset in panel if panel.published_row_count(asset, date) > WARMUP_PERIODS + LAST_TRAINED_STEP]


def draw_examples(
    panels: Sequence[Panel], requests: Sequence[SampleRequest], seed: int
) -> tuple[PooledExamples, list[Ints]]:
    """Return the examples of all the requests, in multiples of STORAGE_UNIT, and each request's positions among them.

    An asset sees the other assets of its own panel only.
    """
    # The origins are chosen first, so that the arrays can be allocated once at their full size.
    chosen = [{asset: _choose_origins(panel, asset, requests, seed) for asset in panel} for panel in panels]
    count = sum(len(origins) for by_asset in chosen for origins, _ in by_asset.values())
    examples = PooledExamples(
        inputs=np.empty((count, INPUTS), np.int16),
        day_inputs=np.empty((count, len(SPANS), DAY_INPUTS), np.int16),
        labels=np.empty((count, len(SPANS)), np.int16),
    )
    positions_by_request: list[list[Ints]] = [[] for _ in requests]
    start = 0
    for panel, by_asset in zip(panels, chosen, strict=True):
        market = MarketSummary(panel)
        for asset, (origins, indices_by_request) in by_asset.items():
            for positions, indices in zip(positions_by_request, indices_by_request, strict=True):
                positions.append(start + indices)
            if len(origins):
                for stored, values in zip(examples, _asset_examples(market, panel, asset, origins), strict=True):
                    stored[start : start + len(origins)] = np.rint(values / STORAGE_UNIT)
            start += len(origins)
    return examples, [np.concatenate(positions) for positions in positions_by_request]


def _choose_origins(panel: Panel, asset: str, requests: Sequence[SampleRequest], seed: int) -> tuple[Ints, list[Ints]]:
    """Return the asset's origins that any request takes, in ascending order, and each request's indices into them."""
    order = _random_order(panel[asset], seed)
    samples = [
        order[order < panel.published_row_count(asset, request.date) - LAST_TRAINED_STEP][: request.origins_per_asset]
        for request in requests
    ]
    origins = np.unique(np.concatenate(samples))
    return origins, [np.searchsorted(origins, sample) for sample in samples]


def _random_order(history: History, seed: int) -> Ints:
    """Return the origins in a random order that depends on neither the asset's name nor its later rows.

    The generator is seeded with the ranks of the asset's first variances. Each row then gets one random key, so
    further rows leave the order of the earlier rows as it is.
    """
    ranks = np.argsort(history.variance[:MIN_PANEL_PERIODS].round(12), kind="stable")
    keys = np.random.default_rng([seed, *ranks]).random(max(len(history) - WARMUP_PERIODS, 0))
    return WARMUP_PERIODS + np.argsort(keys)


def _asset_examples(market: MarketSummary, panel: Panel, asset: str, origins: Ints) -> PooledExamples:
    asset_inputs = AssetInputs(panel[asset])
    ratios = future_windows(asset_inputs.variance, LAST_TRAINED_STEP)[origins] / asset_inputs.level[origins, None]
    labels = np.column_stack([ratios[:, first - 1 : last].mean(axis=1) for first, last in SPANS])
    return PooledExamples(
        inputs=market.network_inputs(panel, asset, asset_inputs, origins),
        day_inputs=asset_inputs.days.span_means(origins, SPANS),
        labels=np.minimum(labels, MAX_LABEL),
    )
