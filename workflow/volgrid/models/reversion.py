"""How the paths of `blend` and `pooled` return to the long-run level.

A history holds too few crises to fit this, so it has fixed constants. docs/accuracy.md says how they were chosen.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints, running_mean
from volgrid.models.base import History

# The long-run level's weight in the logarithm of a forecast rises to this limit, and is halfway after so many days.
WEIGHT_LIMIT, HALFWAY_DAYS = 0.75, 35
# A calm spell can end on any day, so the long-run level is also added in, with a share that rises likewise.
SHARE_LIMIT, SHARE_HALFWAY_DAYS = 0.1, 15
# The long-run level follows the calmest of so many periods by this power, since an asset's character can change.
CALM_PERIODS, CALM_POWER = 250, 0.3
# Before this row a level rests on too few periods.
SETTLED = 19


def long_run_level(level: Floats) -> Floats:
    """By row: between the mean of the levels so far, which one crisis can rule, and their geometric mean."""
    level = np.concatenate([np.full(SETTLED, level[SETTLED]), level[SETTLED:]])
    logs = np.log(level)
    calmest = pd.Series(logs).rolling(CALM_PERIODS, min_periods=1).min().to_numpy()
    centre = (np.log(running_mean(level)) + running_mean(logs)) / 2
    return np.asarray(np.exp(centre + CALM_POWER * (calmest - running_mean(calmest))))


def reverting(paths: Floats, level: Floats, history: History, origins: Ints) -> Floats:
    """The paths, drawn to the long-run level by a weight that grows with the step. `level` has every row's."""
    days = history.columns["time"][:60].astype("datetime64[D]")
    later = np.arange(paths.shape[1]) * len(np.unique(days)) / len(days)
    weight = WEIGHT_LIMIT * later**2 / (later**2 + HALFWAY_DAYS**2)
    share, long_run = SHARE_LIMIT * later / (later + SHARE_HALFWAY_DAYS), long_run_level(level)[origins, None]
    return np.asarray((1 - share) * paths * (long_run / paths) ** weight + share * long_run)
