"""The inputs of the pooled network that come from other assets."""

from collections.abc import Mapping

import numpy as np

from volgrid.arrays import Floats
from volgrid.models.blend_features import smoothed
from volgrid.models.panel import DAY, LEAST_PERIODS, Panel, Times
from volgrid.models.pooled_features import CHARACTER_HALF_LIFE, AssetInputs, lagged

# What each asset adds to the state of the market, and how long a shut market's last state still counts.
STATE_SIZE, STATE_DAYS = 7, 7
# The last inputs of a row are the same for all assets of a market.
MARKET_INPUTS = 2 * STATE_SIZE


def market_inputs(panel: Panel, assets: Mapping[str, AssetInputs]) -> dict[str, Floats]:
    """The mean state of all assets as other markets know it, and of the asset's own market at its close."""
    everyone = _mean_state({asset: panel.passed(asset) for asset in panel}, assets)
    markets, inputs = {}, {}
    for asset, own in assets.items():
        times, key = panel.times[asset], (panel.markets[asset], panel.lengths[asset])
        overall = near = _lookup(everyone, times)
        if key[0] is not None:
            if key not in markets:
                markets[key] = _mean_state({o: panel.times[o] for o in panel if panel.together(asset, o)}, assets)
            near = _lookup(markets[key], times)
        products = np.array([lagged(own.shocks) * overall[:, 4], lagged(own.state[:, 0]) * overall[:, 0]])
        kinship = 3 * smoothed(products, CHARACTER_HALF_LIFE)
        inputs[asset] = np.column_stack([kinship, 2 * overall, 2 * (near - overall)])
    return inputs


def _mean_state(known: Mapping[str, Times], assets: Mapping[str, AssetInputs]) -> tuple[Times, Floats]:
    """The times at which any asset's state became known, and the mean of the latest states at each."""
    times = np.unique(np.concatenate(list(known.values())))
    sums, counts = np.zeros((len(times), STATE_SIZE)), np.zeros(len(times))
    for asset, own in known.items():
        rows = np.searchsorted(own, times, side="right") - 1
        current = (rows >= LEAST_PERIODS) & (times - own[rows] <= STATE_DAYS * DAY)
        sums += assets[asset].state[rows] * current[:, None]
        counts += current
    return times, sums / np.maximum(counts, 1)[:, None]


def _lookup(table: tuple[Times, Floats], times: Times) -> Floats:
    rows = np.searchsorted(table[0], times, side="right") - 1
    return np.asarray(table[1][rows] * (rows >= 0)[:, None])
