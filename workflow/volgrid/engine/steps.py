"""The steps that both harnesses take: refit, check what a model returned, and floor it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.errors import UNSUITABLE, Notice, VolgridError
from volgrid.core.times import Times, show_time
from volgrid.data.estimators import Estimator
from volgrid.data.events import EVENT_PREFIX
from volgrid.data.series import FLOOR_SHARE
from volgrid.engine.checkpoints import save_fit
from volgrid.engine.lookahead_check import is_own
from volgrid.engine.walk import Refit, Walk
from volgrid.models.base import Fit, History, Model
from volgrid.models.reactions import Uneventful

STAND_IN_PERIODS = 22
# A forecast is seldom this many times the typical variance, or that many times below it.
PLAUSIBLE_RATIO = 30
UNITS = "give squared log returns per period, not their logarithms, percentages, volatilities or annual figures"


@dataclass
class Fitting:
    """A walk's fits so far: the one in force, the record of each, and their pickles by the refit's row or number."""

    fit: Fit | None = None
    records: list[Refit] = field(default_factory=list)
    saved: dict[int, bytes] = field(default_factory=dict)

    @property
    def last_failed(self) -> bool:
        return bool(self.records) and not self.records[-1].converged

    def refit(self, model: Model, window: Any, row: int, afresh: bool = False) -> Fit:
        is_warm = self.fit and self.fit.converged and not afresh
        return self.keep(model.fit(window, self.fit if is_warm else None), row)

    def keep(self, attempt: Fit, row: int) -> Fit:
        """An attempt that did not converge leaves the last good fit in force."""
        good = self.fit if self.fit and self.fit.converged else None
        if not isinstance(attempt, Fit):
            raise VolgridError(f"fit must return a Fit, not {type(attempt).__name__}")
        fit = self.fit = attempt if attempt.converged or good is None else good
        save_fit(self.saved, row, fit)
        parameters = {name: float(value) for name, value in fit.parameters.items()}
        curves = {} if self.records else fit.curves
        record = Refit(row, bool(attempt.converged), fit.note, parameters, curves)
        self.records.append(replace(record, is_sure=fit.is_sure, is_pretrained=fit.is_pretrained))
        return fit


def needed_columns(model: Model, available: Collection[str]) -> list[str]:
    columns = model.columns(list(available))
    if missing := [column for column in columns if column not in available]:
        advice = "supply intraday bars, name the column in `columns`, or remove the model"
        raise VolgridError(Notice(UNSUITABLE, f"it needs the measure {' and '.join(missing)}", advice))
    return columns


def history_for(model: Model, series: pd.DataFrame, estimator: Estimator, max_horizon: int) -> History:
    return History({name: series[name] for name in needed_columns(model, series)}, estimator, max_horizon, model.floor)


def without_events(model: Model, history: History) -> Uneventful | None:
    """For a model that leaves its calendars to the harness."""
    has_events = any(name.startswith(EVENT_PREFIX) for name in history.columns)
    return Uneventful.of(history) if model.leaves_events_to_harness and has_events else None


def as_paths(returned: object, origins: Ints, history: History) -> Floats:
    paths, expected = np.array(returned, dtype=np.float64), (len(origins), history.max_horizon)
    if paths.shape != expected:
        raise VolgridError(f"forecast must return the shape (origins, max_horizon) = {expected}, not {paths.shape}")
    return paths


def floored_walk(raw: Floats, history: History, times: Times) -> Walk:
    """From a model's paths at the last origins. `times` are those of the history."""
    broken = times[len(times) - len(raw) :][~np.isfinite(raw).all(axis=1)]
    if len(broken):
        first = show_time(pd.Timestamp(broken[0]))
        raise VolgridError(f"the forecast is missing or not finite at {len(broken)} origins, first on {first}")
    return Walk(*floored_paths(raw, history))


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


def refuse_other_units(model: Model, walk: Walk, history: History) -> None:
    """Raise if the model is a user's, and most of its forecasts cannot be variances of this series."""
    if not is_own(model):
        return
    if (share := walk.floored[:, 0].mean()) > 0.5:
        raise VolgridError(
            f"{share:.0%} of its forecasts are negative or under the floor, as log variances would be; {UNITS}"
        )
    check_ratio(walk.paths[:, 0] / history.column("typical")[-len(walk.paths) :])


def check_ratio(ratios: Floats) -> None:
    """`ratios` are forecasts over the typical variance."""
    ratio = float(np.median(ratios))
    if not 1 / PLAUSIBLE_RATIO < ratio < PLAUSIBLE_RATIO:
        raise VolgridError(f"the forecasts are {ratio:.3g} times the typical variance; {UNITS}")
