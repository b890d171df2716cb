"""The steps that both harnesses take: refit, check what a model returned, and floor it."""

import numpy as np
import pandas as pd

from volgrid.arrays import Flags, Floats
from volgrid.data.series import FLOOR_SHARE
from volgrid.errors import VolgridError
from volgrid.models.base import History

STAND_IN_PERIODS = 22
# A forecast is seldom this many times the typical variance, or that many times below it.
PLAUSIBLE_RATIO = 30
UNITS = "give squared log returns per period, not their logarithms, percentages, volatilities or annual figures"


def floored_paths(raw: Floats, history: History) -> tuple[Floats, Flags]:
    """The paths from the history's last origins, and which of their steps were raised or replaced.

    A forecast that is not positive is none, and its loss would be the floor's doing. The recent mean variance stands
    in for it, and for any step of the same path that is under the usual floor.
    """
    origins = slice(len(history) - len(raw), None)
    floor, usual_floor = history.floor[origins, None], FLOOR_SHARE * history.column("typical")[origins, None]
    replaced = (raw <= 0).any(axis=1, keepdims=True) & (raw < usual_floor)
    if replaced.any():
        recent = pd.Series(history.variance).rolling(STAND_IN_PERIODS, min_periods=1).mean().to_numpy()
        raw = np.where(replaced, np.maximum(recent[origins, None], usual_floor), raw)
    return np.maximum(raw, floor), replaced | (raw < floor)


def refuse_other_units(paths: Floats, floored: Flags, history: History) -> None:
    """For a user's model: raise if most of its forecasts cannot be variances of this series."""
    if floored[:, 0].mean() > 0.5:
        raise VolgridError(
            f"{floored[:, 0].mean():.0%} of its forecasts are negative or under the floor, as log variances "
            f"would be; {UNITS}"
        )
    check_ratio(paths[:, 0] / history.column("typical")[-len(paths) :])


def check_ratio(ratios: Floats) -> None:
    """`ratios` are forecasts over the typical variance."""
    ratio = float(np.median(ratios))
    if not 1 / PLAUSIBLE_RATIO < ratio < PLAUSIBLE_RATIO:
        raise VolgridError(f"the forecasts are {ratio:.3g} times the typical variance; {UNITS}")
