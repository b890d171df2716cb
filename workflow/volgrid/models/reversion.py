"""The fixed rule by which the forecasts of `blend` and `pooled` revert to an asset's long-run variance.

A forecast f becomes (1 - s) f^(1 - w) L^w + s L, where L is the long-run level, and the weights w and s rise from 0
with the step. One asset's history holds too few crises to estimate how fast they fade, so the constants are the same
for all assets. docs/accuracy.md says on which data they were tuned.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints, running_mean
from volgrid.models.base import History

# The weight w of the long-run level in the logarithm of a forecast rises to this limit, so a crisis mostly fades.
MAX_LOG_WEIGHT = 0.75
# The weight is half of that after this many days. It starts slowly, to change the fitted first month little.
LOG_WEIGHT_HALFWAY_DAYS = 35
# A calm spell can end on any day, so the long-run level is also added in, with a share s that rises to this limit.
MAX_ADDED_SHARE = 0.1
# That share is halfway to its limit after this many days.
ADDED_SHARE_HALFWAY_DAYS = 15
# An asset's usual variance can change for good. So the long-run level follows the lowest level of this many recent
# periods, about a year, which a passing crisis does not raise.
CALM_PERIODS = 250
# The long-run level follows by this power: 0 would ignore such a change, and 1 would follow it in full.
CALM_POWER = 0.3
# The levels before this row average too few periods, and are replaced by this row's level.
FIRST_STABLE_ROW = 19
# The periods per day are counted in this many first periods, so that later data cannot change the count.
SPACING_PERIODS = 60


def long_run_level(level: Floats) -> Floats:
    """Return the long-run level L at each period, from the recent `level` of variance at the periods up to it.

        L = sqrt(A G) (M / the geometric mean of M so far)^CALM_POWER

    A and G are the arithmetic and the geometric mean of the levels so far. One crisis can dominate A, but not G. M is
    the lowest level of the last CALM_PERIODS.
    """
    level = np.concatenate([np.full(FIRST_STABLE_ROW, level[FIRST_STABLE_ROW]), level[FIRST_STABLE_ROW:]])
    log_level = np.log(level)
    log_minimum = pd.Series(log_level).rolling(CALM_PERIODS, min_periods=1).min().to_numpy()
    log_centre = (np.log(running_mean(level)) + running_mean(log_level)) / 2
    return np.asarray(np.exp(log_centre + CALM_POWER * (log_minimum - running_mean(log_minimum))))


def revert_to_long_run(paths: Floats, level: Floats, history: History, origins: Ints) -> Floats:
    """Apply the rule to variance forecasts of shape (origins, steps). The first step is left as it is.

    `level` is the recent mean variance at every row of `history`. A period longer than a day counts as one day.
    """
    dates = history.columns["time"][:SPACING_PERIODS].astype("datetime64[D]")
    days_ahead = np.arange(paths.shape[1]) * len(np.unique(dates)) / len(dates)
    log_weight = MAX_LOG_WEIGHT * days_ahead**2 / (days_ahead**2 + LOG_WEIGHT_HALFWAY_DAYS**2)
    added_share = MAX_ADDED_SHARE * days_ahead / (days_ahead + ADDED_SHARE_HALFWAY_DAYS)
    long_run = long_run_level(level)[origins, None]
    return np.asarray((1 - added_share) * paths * (long_run / paths) ** log_weight + added_share * long_run)
