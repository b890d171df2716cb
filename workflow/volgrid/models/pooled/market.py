"""What the pooled network sees of the market: the mean state of the other assets."""

from collections.abc import Iterable

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.times import ONE_DAY, Times
from volgrid.models.blend_features import lagged, smoothed
from volgrid.models.panel import LEAST_PERIODS, Panel
from volgrid.models.pooled.inputs import CHARACTER_HALF_LIFE, AssetInputs

# What each asset adds to the state of the market, and how long a shut market's last state still counts.
STATE_SIZE, STATE_DAYS = 7, 7
# The last inputs of a row are much the same for all assets of a market.
SHARED_INPUTS = 2 * STATE_SIZE
INPUT_LIMIT = 4.0


class Group:
    """The sum of some assets' latest states. Each asset's `known` are the times at which its periods become known."""

    def __init__(self, all_known: Iterable[Times]) -> None:
        self.times = np.unique(np.concatenate(list(all_known)))
        self.sums = np.zeros((len(self.times), STATE_SIZE + 1))

    def add(self, known: Times, state: Floats) -> None:
        self.sums += _latest(known, state, self.times)

    def others(self, known: Times, state: Floats, times: Times) -> tuple[Floats, Floats]:
        """The mean state of the assets other than this one, drawn to zero where they are few, and their number."""
        rows = np.searchsorted(self.times, times, side="right") - 1
        sums = self.sums[rows] - _latest(known, state, self.times[rows])
        count = sums[:, -1] * (rows >= 0)
        return sums[:, :-1] * ((count > 0) / (count + 1))[:, None], count


def _latest(known: Times, state: Floats, times: Times) -> Floats:
    """An asset's latest state and a 1 at each of these times, or zeros where it does not count."""
    rows = np.searchsorted(known, times, side="right") - 1
    counts = (rows >= LEAST_PERIODS) & (times - known[rows] <= STATE_DAYS * ONE_DAY)
    return np.column_stack([state[rows] * counts[:, None], counts])


class Market:
    """The state of all assets as other markets know it, and of each market at its own close.

    It keeps only sums over the assets, so its size does not grow with their number.
    """

    def __init__(self, panel: Panel) -> None:
        self.everyone = Group(map(panel.passed, panel)) if len(panel) > 1 else None
        self.near: dict[tuple[str | None, np.timedelta64], Group] = {}
        for asset, history in panel.items() if self.everyone else ():
            market = panel.markets[asset], panel.lengths[asset]
            if market not in self.near and panel.markets[asset] is not None:
                self.near[market] = Group(panel.times[other] for other in panel if panel.together(asset, other))
            state = AssetInputs(history).state
            for group, known in self._groups(panel, asset):
                if group:
                    group.add(known, state)

    def _groups(self, panel: Panel, asset: str) -> list[tuple[Group | None, Times]]:
        """All assets and the asset's own market, each with the times at which it knows the asset's periods."""
        own_market = self.near.get((panel.markets[asset], panel.lengths[asset]))
        return [(self.everyone, panel.passed(asset)), (own_market, panel.times[asset])]

    def inputs(self, panel: Panel, asset: str, own: AssetInputs, rows: Ints) -> Floats:
        """All that the network sees at these origins. A lone asset has zeros for the market."""
        ties, states = np.zeros((len(rows), 2, 3)), np.zeros((len(rows), 2, STATE_SIZE))
        for i, (group, known) in enumerate(self._groups(panel, asset)):
            if group:
                mean, count = group.others(known, own.state, panel.times[asset])
                # Other markets are known a day late, so the asset is compared with them as it was then.
                moves = np.column_stack([own.shocks, own.state[:, 0]])
                products = ((lagged(moves) if group is self.everyone else moves) * mean[:, [4, 0]]).T
                kinship = 3 * smoothed(products, CHARACTER_HALF_LIFE, rows)
                ties[:, i], states[:, i] = np.column_stack([kinship, count[rows] / (count[rows] + 5)]), 2 * mean[rows]
        inputs = np.hstack([own.own(rows), ties.reshape(len(rows), -1), states.reshape(len(rows), -1)])
        return np.clip(inputs, -INPUT_LIMIT, INPUT_LIMIT, out=inputs)
