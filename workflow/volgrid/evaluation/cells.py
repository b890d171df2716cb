"""A cell: one model's forecasts of one series at one horizon, beside what happened."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from volgrid.arrays import ahead
from volgrid.engine.walk import Walk
from volgrid.evaluation.accuracy import Slice
from volgrid.evaluation.columns import Columns
from volgrid.qlike import STAND_IN_SHARE


class Targets:
    """The outcomes at one horizon, for every origin of a series whose target was observed."""

    def __init__(self, series: pd.DataFrame, horizon: int, target: str) -> None:
        self.horizon, self.periods = horizon, len(series)
        self.steps = slice(0 if target == "mean" else horizon - 1, horizon)
        times, observed = series["time"].to_numpy(), series["observed"].to_numpy(dtype=float)
        self.origins = np.flatnonzero(ahead(observed, horizon)[:, self.steps].min(axis=1) == 1)
        self.origin_times, self.times = times[self.origins], times[self.origins + horizon]
        self.realized = ahead(series["variance"].to_numpy(), horizon)[self.origins, self.steps].mean(axis=1)
        self.stand_in = STAND_IN_SHARE * series["typical"].to_numpy()[self.origins + horizon]

    def cell(self, walk: Walk) -> Columns:
        """The forecast is NaN where an imported file has none."""
        first = self.periods - len(walk.paths)
        made = slice(np.searchsorted(self.origins, first), None)
        rows = self.origins[made] - first
        steps = slice(self.horizon - 1, self.horizon) if walk.holds_targets else self.steps
        return {
            "origin": self.origin_times[made],
            "target_time": self.times[made],
            "forecast": walk.paths[rows, steps].mean(axis=1),
            "realized": self.realized[made],
            "stand_in": self.stand_in[made],
            "floored": walk.floored[rows, steps].any(axis=1).astype(np.int8),
        }


def as_slice(
    cells: Mapping[str, Columns], horizon: int, overlap: int, test_start: pd.Timestamp, kinds: Mapping[str, str]
) -> Slice:
    """The cells side by side, from the first origin that all of them have."""
    shortest = min(cells.values(), key=lambda cell: len(cell["origin"]))
    index = pd.DatetimeIndex(shortest["target_time"], name="target_time")

    def side_by_side(column: str) -> pd.DataFrame:
        values = [cell[column][len(cell[column]) - len(index) :] for cell in cells.values()]
        return pd.DataFrame(np.column_stack(values), index, list(cells))

    targets = pd.DataFrame({name: shortest[name] for name in ("origin", "realized", "stand_in")}, index)
    return Slice(horizon, overlap, targets, side_by_side("forecast"), side_by_side("floored"), test_start, kinds)
