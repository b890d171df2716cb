"""A cell is one model's forecasts of one series at one horizon. A slice is the cells of all models, side by side."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, ahead
from volgrid.core.qlike import STAND_IN_SHARE
from volgrid.core.times import Times
from volgrid.engine.walk import Walk
from volgrid.evaluation.bootstrap import Resampled
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.loss_choice import Chosen, loss_of
from volgrid.evaluation.scoring import Scoring

ByModel = dict[str, Floats]


class CellKey(NamedTuple):
    asset: str
    estimator: str
    horizon: int
    model: str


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


@dataclass(frozen=True)
class Slice:
    """Arrays by target time. A forecast is NaN where an imported file has none.

    `overlap` is the estimator's window less one, and `is_turbulent` is about each target's origin.
    `previous` is what the target measures, up to its origin.
    `kinds` and `failed_fits` are by model. `left_out` counts the periods that were due, but not observed.
    `extreme` counts, by model, the scored forecasts that lie far above any variance seen by their origin.
    """

    horizon: int
    overlap: int
    times: Times
    origins: Times
    realized: Floats
    stand_in: Floats
    forecasts: ByModel
    floored: ByModel
    is_turbulent: Flags
    previous: Floats
    test_start: pd.Timestamp
    scoring: Scoring
    kinds: Mapping[str, str]
    failed_fits: Mapping[str, int]
    left_out: int = 0
    extreme: Mapping[str, int] = field(default_factory=dict)

    @property
    def memory(self) -> int:
        """The periods over which forecast errors are shared."""
        return self.horizon + self.overlap

    def under(self, loss: Chosen) -> ByModel:
        of = loss_of(loss).of
        return {model: of(self.realized, own, self.stand_in) for model, own in self.forecasts.items()}

    @cached_property
    def losses(self) -> ByModel:
        """Under the loss that ranks."""
        return self.under(self.scoring.loss)

    @cached_property
    def qlikes(self) -> ByModel:
        return self.losses if self.scoring.loss == "qlike" else self.under("qlike")

    @cached_property
    def tested(self) -> dict[str, ByModel]:
        """By the name of each loss that is tested."""
        ranks = self.scoring.loss_name
        return {name: self.losses if name == ranks else self.under(loss) for name, loss in self.scoring.tested.items()}

    @cached_property
    def resampled(self) -> dict[str, Resampled]:
        return {name: Resampled(losses, self.memory, self.scoring) for name, losses in self.tested.items()}

    def ratios(self, losses: ByModel) -> Floats:
        """Of each model's mean to the benchmark's."""
        return np.array([own.mean() for own in losses.values()]) / losses[self.scoring.benchmark].mean()

    @cached_property
    def scored(self) -> "Slice":
        return self.between(self.test_start)

    def between(self, start: datetime, end: datetime | None = None) -> "Slice":
        """Those targets, and the models that have a forecast of each."""
        rows = pd.DatetimeIndex(self.times).slice_indexer(start, end)
        models = [model for model, own in self.forecasts.items() if np.isfinite(own[rows]).all()]
        return replace(
            self,
            times=self.times[rows],
            origins=self.origins[rows],
            realized=self.realized[rows],
            stand_in=self.stand_in[rows],
            forecasts={model: self.forecasts[model][rows] for model in models},
            floored={model: self.floored[model][rows] for model in models},
            is_turbulent=self.is_turbulent[rows],
            previous=self.previous[rows],
        )


def per_target(times: Times, values: ByModel) -> Columns:
    """Models are columns here, and the prefix keeps their names apart from the other columns'."""
    return {"target_time": times} | {f":{model}": column for model, column in values.items()}


def by_model(table: pd.DataFrame) -> pd.DataFrame:
    """The model columns of a per-target table, indexed by target time."""
    return table.set_index("target_time").filter(regex="^:").rename(columns=lambda name: name[1:])
