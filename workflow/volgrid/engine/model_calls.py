"""What the walk-forward loops do around a model: build the history that it receives, and check what it returns.

A model returns paths, which are variance forecasts of shape (origins, max_horizon) in squared log returns per period.
They are checked for their shape, for gaps and for their units, and raised to the floor. The floor is a share of the
series' column `typical`, which is its recent median variance.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.errors import UNSUITABLE, Notice, VolgridError
from volgrid.core.times import Times, show_time
from volgrid.data.estimators import Estimator
from volgrid.data.events import EVENT_PREFIX
from volgrid.data.series import FLOOR_SHARE
from volgrid.engine.lookahead_check import is_user_model
from volgrid.engine.walk import Walk
from volgrid.models.base import History, Model
from volgrid.models.event_effects import EventAdjustedHistory

# The mean variance of this many periods, a month of trading days, replaces a forecast that is not positive.
STAND_IN_PERIODS = 22
# Forecasts whose median is this many times above or below the typical variance are in other units. The usual mistakes
# lie beyond it: an annual variance is 252 times too large, and a daily volatility about 100 times.
MAX_RATIO_TO_TYPICAL = 30
# If more than this share of a model's forecasts are floored, they are not variances. Log variances are all floored.
MAX_FLOORED_SHARE = 0.5
UNITS_ADVICE = "give squared log returns per period, not their logarithms, percentages, volatilities or annual figures"


def needed_columns(model: Model, available: Collection[str]) -> list[str]:
    """Return the names of the columns that the model asks for. Raise if the series lacks any of them."""
    columns = model.columns(list(available))
    if missing := [column for column in columns if column not in available]:
        advice = "supply intraday bars, name the column in `columns`, or remove the model"
        raise VolgridError(Notice(UNSUITABLE, f"it needs the measure {' and '.join(missing)}", advice))
    return columns


def columns_read(model: Model, series: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the part of a series that a model's forecasts depend on: the times, and the columns that it asks for."""
    return {name: series[name] for name in ("time", *needed_columns(model, series))}


def history_for(model: Model, series: pd.DataFrame, estimator: Estimator, max_horizon: int) -> History:
    """Return the whole series as the model receives it, with only the columns that it asks for."""
    return History({name: series[name] for name in needed_columns(model, series)}, estimator, max_horizon, model.floor)


def event_free_history(model: Model, history: History) -> EventAdjustedHistory | None:
    """Return the history with the effects of scheduled events divided out, or None if that is not needed.

    It is needed if the series has events, and the model does not handle them itself.
    """
    has_events = any(name.startswith(EVENT_PREFIX) for name in history.columns)
    return EventAdjustedHistory.of(history) if model.leaves_events_to_harness and has_events else None


def as_paths(returned: object, origins: Ints, history: History) -> Floats:
    """Convert what a model's `forecast` returned to an array. Raise if it has the wrong shape."""
    paths = np.array(returned, dtype=np.float64)
    expected = (len(origins), history.max_horizon)
    if paths.shape != expected:
        raise VolgridError(f"forecast must return the shape (origins, max_horizon) = {expected}, not {paths.shape}")
    return paths


def floored_walk(raw_paths: Floats, history: History, times: Times) -> Walk:
    """Turn the paths from a history's last origins into a `Walk`. Raise if any forecast is not finite.

    `times` has one entry for each period of the history.
    """
    bad_times = times[len(times) - len(raw_paths) :][~np.isfinite(raw_paths).all(axis=1)]
    if len(bad_times):
        first = show_time(pd.Timestamp(bad_times[0]))
        raise VolgridError(f"the forecast is missing or not finite at {len(bad_times)} origins, first on {first}")
    return Walk(*floored_paths(raw_paths, history))


def floored_paths(raw_paths: Floats, history: History) -> tuple[Floats, Flags]:
    """Floor the paths from a history's last origins. Return them, and which of their steps were raised or replaced.

    Flooring a forecast that is not positive would let the floor decide its loss. So the recent mean variance replaces
    it, and also any step of the same path that is under the default floor. The model's own floor is applied last.
    """
    origins = slice(len(history) - len(raw_paths), None)
    floor = history.floor[origins, None]
    default_floor = FLOOR_SHARE * history.column("typical")[origins, None]
    replaced = (raw_paths <= 0).any(axis=1, keepdims=True) & (raw_paths < default_floor)
    if replaced.any():
        recent_mean = pd.Series(history.variance).rolling(STAND_IN_PERIODS, min_periods=1).mean().to_numpy()
        raw_paths = np.where(replaced, np.maximum(recent_mean[origins, None], default_floor), raw_paths)
    return np.maximum(raw_paths, floor), replaced | (raw_paths < floor)


def check_units(model: Model, walk: Walk, history: History) -> None:
    """Raise if the model is a user's, and most of its one-step forecasts cannot be variances of this series."""
    if not is_user_model(model):
        return
    floored_share = walk.floored[:, 0].mean()
    if floored_share > MAX_FLOORED_SHARE:
        raise VolgridError(
            f"{floored_share:.0%} of its forecasts are negative or under the floor, as log variances would be; "
            f"{UNITS_ADVICE}"
        )
    check_ratios_to_typical(walk.paths[:, 0] / history.column("typical")[-len(walk.paths) :])


def check_ratios_to_typical(ratios: Floats) -> None:
    """Raise if the median of these ratios of a forecast to the typical variance is implausibly far from 1."""
    median = float(np.median(ratios))
    if not 1 / MAX_RATIO_TO_TYPICAL < median < MAX_RATIO_TO_TYPICAL:
        raise VolgridError(f"the forecasts are {median:.3g} times the typical variance; {UNITS_ADVICE}")
