"""What the pooled network sees of the other assets, and the assembly of all its inputs.

Each asset has a *state*: a few means of its variance relative to the recent mean, and a few trends in its returns. The
network sees the mean state of the other assets in two groups. One group is all assets, as they are known a day later.
The other is the assets of the same market, which close at the same time and so are known at once.

The shipped weights were trained on exactly these inputs. Any change here needs a new `FORMAT` in `vintages`, and new
weights.
"""

from collections.abc import Iterable

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.times import ONE_DAY, Times
from volgrid.models.panel import MIN_PANEL_PERIODS, Panel
from volgrid.models.pooled.asset_inputs import TRAIT_HALF_LIFE, AssetInputs
from volgrid.models.smoothing import half_life_means, lagged

# The number of columns of `AssetInputs.state`, and those that hold its fastest variance and its latest shock.
STATE_SIZE = 7
VARIANCE_COLUMN = 0
SHOCK_COLUMN = 4
# The number of the last inputs, the two groups' mean states, which are nearly the same for all assets of a market.
SHARED_INPUTS = 2 * STATE_SIZE
# An asset's last state counts for this many days. That bridges holidays, but drops an asset that has stopped trading.
MAX_STATE_AGE_DAYS = 7
# A group's size enters as n / (n + this), which is a half at this many other assets and levels off towards 1.
HALF_GROUP_ASSETS = 5
# These factors give the comovements and the mean states sizes like those of the other inputs.
COMOVEMENT_SCALE = 3
STATE_SCALE = 2
# Every input is clipped at this size, so that the network never extrapolates far beyond its training data.
MAX_INPUT = 4.0


class StateSums:
    """The sum of the latest states of a group of assets, at every time at which any state changes.

    Attributes
    ----------
    times : ndarray of shape (times,)
    sums : ndarray of shape (times, STATE_SIZE + 1)
        The last column counts the assets in the sum.
    """

    def __init__(self, known_times_by_asset: Iterable[Times]) -> None:
        self.times = np.unique(np.concatenate(list(known_times_by_asset)))
        self.sums = np.zeros((len(self.times), STATE_SIZE + 1))

    def add(self, known_times: Times, state: Floats) -> None:
        """Add an asset, whose rows of `state` become known to this group at the `known_times`."""
        self.sums += _latest_state(known_times, state, self.times)

    def mean_of_others(self, known_times: Times, state: Floats, times: Times) -> tuple[Floats, Floats]:
        """Take one added asset out again. Return the mean state of the others at these `times`, and their number.

        The sum is divided by their number plus 1, which shrinks the mean of a small group towards zero.
        """
        rows = np.searchsorted(self.times, times, side="right") - 1
        sums = self.sums[rows] - _latest_state(known_times, state, self.times[rows])
        count = sums[:, -1] * (rows >= 0)
        return sums[:, :-1] * ((count > 0) / (count + 1))[:, None], count


def _latest_state(known_times: Times, state: Floats, times: Times) -> Floats:
    """Return an asset's latest state and a 1 at each of the `times`, in the shape (times, STATE_SIZE + 1).

    A row is all zeros while the asset's history is too short, or its latest state is out of date.
    """
    rows = np.searchsorted(known_times, times, side="right") - 1
    is_counted = (rows >= MIN_PANEL_PERIODS) & (times - known_times[rows] <= MAX_STATE_AGE_DAYS * ONE_DAY)
    return np.column_stack([state[rows] * is_counted[:, None], is_counted])


class MarketSummary:
    """All that one asset's forecasts need of a panel. It holds only sums, not a series for each asset.

    Attributes
    ----------
    all_assets : StateSums or None
        The sums over the whole panel. A panel of one asset has none.
    by_market : dict
        The sums over the assets that close together, by their market and the length of their periods.
    """

    def __init__(self, panel: Panel) -> None:
        self.all_assets: StateSums | None = None
        self.by_market: dict[tuple[str | None, np.timedelta64], StateSums] = {}
        if len(panel) < 2:
            return
        self.all_assets = StateSums(map(panel.publication_times, panel))
        for asset, history in panel.items():
            market = panel.markets[asset], panel.period_lengths[asset]
            if market not in self.by_market and panel.markets[asset] is not None:
                self.by_market[market] = StateSums(
                    panel.times[other] for other in panel if panel.close_together(asset, other)
                )
            state = AssetInputs(history).state
            for group, known_times in self._groups(panel, asset):
                if group:
                    group.add(known_times, state)

    def _groups(self, panel: Panel, asset: str) -> list[tuple[StateSums | None, Times]]:
        """Return the asset's two groups, each with the times at which it gets to know the asset's periods."""
        same_market = self.by_market.get((panel.markets[asset], panel.period_lengths[asset]))
        return [(self.all_assets, panel.publication_times(asset)), (same_market, panel.times[asset])]

    def network_inputs(self, panel: Panel, asset: str, asset_inputs: AssetInputs, origins: Ints) -> Floats:
        """Return everything that the network sees at these origins, in the shape (origins, inputs).

        After the asset's own inputs come three relations to each group: how its shocks and its variance have moved with
        the group's, and the group's size. Each group's mean state comes last. A group that does not exist gives zeros.
        """
        relations = np.zeros((len(origins), 2, 3))
        mean_states = np.zeros((len(origins), 2, STATE_SIZE))
        for i, (group, known_times) in enumerate(self._groups(panel, asset)):
            if not group:
                continue
            mean_state, count = group.mean_of_others(known_times, asset_inputs.state, panel.times[asset])
            moves = np.column_stack([asset_inputs.shocks, asset_inputs.state[:, VARIANCE_COLUMN]])
            if group is self.all_assets:
                # This group is known a day late, so it is compared with the asset as that was a day earlier.
                moves = lagged(moves)
            products = (moves * mean_state[:, [SHOCK_COLUMN, VARIANCE_COLUMN]]).T
            relations[:, i, :2] = COMOVEMENT_SCALE * half_life_means(products, (TRAIT_HALF_LIFE,), origins)
            relations[:, i, 2] = count[origins] / (count[origins] + HALF_GROUP_ASSETS)
            mean_states[:, i] = STATE_SCALE * mean_state[origins]
        inputs = np.hstack(
            [
                asset_inputs.at_origins(origins),
                relations.reshape(len(origins), -1),
                mean_states.reshape(len(origins), -1),
            ]
        )
        return np.clip(inputs, -MAX_INPUT, MAX_INPUT, out=inputs)
