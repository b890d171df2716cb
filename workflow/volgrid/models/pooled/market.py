"""What the pooled network sees of the market: the mean state of the other assets."""

from collections.abc import Iterable

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.models.blend_features import lagged, smoothed
from volgrid.models.panel import LEAST_PERIODS, Panel
from volgrid.models.pooled.inputs import CHARACTER_HALF_LIFE, AssetInputs
from volgrid.times import ONE_DAY, Times

# What each asset adds to the state of the market, and how long a shut market's last state still counts.
STATE_SIZE, STATE_DAYS = 7, 7
# The last inputs of a row are the same for all assets of a market.
MARKET_INPUTS = 2 * STATE_SIZE
INPUT_LIMIT = 4.0


class MeanState:
    """The mean of some assets' latest states, at each time at which one of those became known."""

    def __init__(self, times: Iterable[Times]) -> None:
        self.times = np.unique(np.concatenate(list(times)))
        self.sums, self.counts = np.zeros((len(self.times), STATE_SIZE)), np.zeros(len(self.times))

    def add(self, known: Times, state: Floats) -> None:
        rows = np.searchsorted(known, self.times, side="right") - 1
        current = (rows >= LEAST_PERIODS) & (self.times - known[rows] <= STATE_DAYS * ONE_DAY)
        self.sums += state[rows] * current[:, None]
        self.counts += current

    def at(self, times: Times) -> Floats:
        rows = np.searchsorted(self.times, times, side="right") - 1
        return np.asarray(self.sums[rows] * ((rows >= 0) / np.maximum(self.counts[rows], 1))[:, None])


class Market:
    """The state of all assets as other markets know it, and of each market at its own close.

    It holds one asset's inputs at a time, since those of a large panel would fill the memory.
    """

    def __init__(self, panel: Panel) -> None:
        self.panel, self.everyone = panel, MeanState(map(panel.passed, panel))
        self.near: dict[str, MeanState] = {}
        for asset, history in panel.items():
            if asset not in self.near and panel.markets[asset] is not None:
                members = [other for other in panel if panel.together(asset, other)]
                self.near |= dict.fromkeys(members, MeanState(panel.times[member] for member in members))
            state = AssetInputs(history).state
            self.everyone.add(panel.passed(asset), state)
            if asset in self.near:
                self.near[asset].add(panel.times[asset], state)

    def inputs(self, asset: str, own: AssetInputs, rows: Ints) -> Floats:
        """All that the network sees at these origins, but for what differs by step."""
        times = self.panel.times[asset]
        overall, near = self.everyone.at(times), self.near.get(asset, self.everyone).at(times[rows])
        products = np.array([lagged(own.shocks) * overall[:, 4], lagged(own.state[:, 0]) * overall[:, 0]])
        kinship = 3 * smoothed(products, CHARACTER_HALF_LIFE)[rows]
        columns = [own.own(rows), kinship, 2 * overall[rows], 2 * (near - overall[rows])]
        return np.clip(np.hstack(columns), -INPUT_LIMIT, INPUT_LIMIT)
