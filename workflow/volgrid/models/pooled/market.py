"""What the pooled network sees of the market: the mean state of the other assets."""

from collections.abc import Mapping

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.models.blend_features import lagged, smoothed
from volgrid.models.panel import LEAST_PERIODS, Panel
from volgrid.models.pooled.inputs import CHARACTER_HALF_LIFE, AssetInputs
from volgrid.times import ONE_DAY, Times

# What each asset adds to the state of the market, and how long a shut market's last state still counts.
STATE_SIZE, STATE_DAYS = 7, 7
# The last inputs of a row are much the same for all assets of a market.
SHARED_INPUTS = 2 * STATE_SIZE
INPUT_LIMIT = 4.0


class Group:
    """The sum of some assets' latest states. `known` gives the times at which each asset's periods become known."""

    def __init__(self, known: Mapping[str, Times]) -> None:
        self.known, self.times = known, np.unique(np.concatenate(list(known.values())))
        self.sums = np.zeros((len(self.times), STATE_SIZE + 1))

    def add(self, asset: str, state: Floats) -> None:
        self.sums += self._latest(asset, state, self.times)

    def others(self, asset: str, state: Floats, times: Times) -> tuple[Floats, Floats]:
        """The mean state of the other assets, drawn to zero where they are few, and their number."""
        rows = np.searchsorted(self.times, times, side="right") - 1
        sums = self.sums[rows] - self._latest(asset, state, self.times[rows])
        count = sums[:, -1] * (rows >= 0)
        return sums[:, :-1] * ((count > 0) / (count + 1))[:, None], count

    def _latest(self, asset: str, state: Floats, times: Times) -> Floats:
        """The asset's latest state and a 1, or zeros where it does not count."""
        rows = np.searchsorted(self.known[asset], times, side="right") - 1
        counts = (rows >= LEAST_PERIODS) & (times - self.known[asset][rows] <= STATE_DAYS * ONE_DAY)
        return np.column_stack([state[rows] * counts[:, None], counts])


class Market:
    """The state of all assets as other markets know it, and of each market at its own close.

    It holds one asset's inputs at a time, since those of a large panel would fill the memory.
    """

    def __init__(self, panel: Panel) -> None:
        self.panel, self.near = panel, dict[str, Group]()
        self.everyone = Group({asset: panel.passed(asset) for asset in panel}) if len(panel) > 1 else None
        for asset, history in panel.items() if self.everyone else ():
            if asset not in self.near and panel.markets[asset] is not None:
                members = {other: panel.times[other] for other in panel if panel.together(asset, other)}
                self.near |= dict.fromkeys(members, Group(members))
            state = AssetInputs(history).state
            for group in filter(None, (self.everyone, self.near.get(asset))):
                group.add(asset, state)

    def inputs(self, asset: str, own: AssetInputs, rows: Ints) -> Floats:
        """All that the network sees at these origins. A lone asset has zeros for the market."""
        ties, states = np.zeros((len(rows), 2, 3)), np.zeros((len(rows), 2, STATE_SIZE))
        for i, group in enumerate((self.everyone, self.near.get(asset))):
            if group:
                mean, count = group.others(asset, own.state, self.panel.times[asset])
                # Other markets are known a day late, so the asset is compared with them as it was then.
                moves = np.column_stack([own.shocks, own.state[:, 0]])
                products = ((lagged(moves) if group is self.everyone else moves) * mean[:, [4, 0]]).T
                kinship = 3 * smoothed(products, CHARACTER_HALF_LIFE, rows)
                ties[:, i], states[:, i] = np.column_stack([kinship, count[rows] / (count[rows] + 5)]), 2 * mean[rows]
        inputs = np.hstack([own.own(rows), ties.reshape(len(rows), -1), states.reshape(len(rows), -1)])
        return np.clip(inputs, -INPUT_LIMIT, INPUT_LIMIT, out=inputs)
