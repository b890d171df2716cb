"""Lines up forecasts with the outcomes that they are scored against.

A cell is one model's forecasts of one asset and estimator at one horizon. A slice is all models' cells side by side,
on the same targets. `ScoredSeries` builds both, and the functions in `slice_tables.py` compute tables from a slice.
A target is the realized variance against which one forecast is scored, and its origin is the last period that the
forecast uses. Variances are in squared log returns per period.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, future_windows
from volgrid.core.qlike import STAND_IN_SHARE
from volgrid.core.times import Times
from volgrid.engine.walk import Walk
from volgrid.evaluation.bootstrap import LossBootstrap
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.loss_choice import LossSpec, resolve_loss
from volgrid.evaluation.scoring import Scoring

# Maps each model to an array with a value for each target.
ByModel = dict[str, Floats]
# A table with a column for each model puts this before the models' names, to keep them apart from its other columns.
MODEL_PREFIX = ":"


class CellKey(NamedTuple):
    asset: str
    estimator: str
    horizon: int
    model: str


class Targets:
    """The outcomes of a variance series at one horizon h, for every origin t whose outcome was fully observed.

    With `target="mean"` the outcome is the mean variance of the periods t+1 to t+h, and with "point" that of t+h.
    """

    def __init__(self, series: pd.DataFrame, horizon: int, target: str) -> None:
        self.horizon = horizon
        self.times = series["time"].to_numpy()
        # The steps of a forecast path that the target averages, counted from 0.
        self.steps = slice(0 if target == "mean" else horizon - 1, horizon)
        observed_ahead = future_windows(series["observed"].to_numpy(dtype=float), horizon)[:, self.steps]
        self.origin_rows = np.flatnonzero(observed_ahead.min(axis=1) == 1)
        self.origins, self.target_times = self.times[self.origin_rows], self.times[self.origin_rows + horizon]
        self.realized = future_windows(series["variance"].to_numpy(), horizon)[self.origin_rows, self.steps].mean(
            axis=1
        )
        # A small variance that replaces an outcome of zero inside QLIKE's logarithm.
        self.stand_in = STAND_IN_SHARE * series["typical"].to_numpy()[self.origin_rows + horizon]

    def cell(self, walk: Walk) -> Columns:
        """Pair the forecasts of a model's walk-forward run with these outcomes, from the run's first origin on.

        The forecast is NaN where an imported file has none. `floored` is 1 if any of its steps was raised to the floor
        or replaced.
        """
        first_origin_row = len(self.times) - len(walk.paths)
        covered = slice(np.searchsorted(self.origin_rows, first_origin_row), None)
        path_rows = self.origin_rows[covered] - first_origin_row
        # An imported file may forecast the target itself in place of single steps.
        steps = slice(self.horizon - 1, self.horizon) if walk.holds_targets else self.steps
        return {
            "origin": self.origins[covered],
            "target_time": self.target_times[covered],
            "forecast": walk.paths[path_rows, steps].mean(axis=1),
            "realized": self.realized[covered],
            "stand_in": self.stand_in[covered],
            "floored": walk.floored[path_rows, steps].any(axis=1).astype(np.int8),
        }


@dataclass(frozen=True)
class Slice:
    """All models' forecasts of one asset and estimator at one horizon. Every array has a value for each target.

    Attributes
    ----------
    overlap
        The estimator's window less one. It is 0 unless the estimator is a rolling one.
    times, origins
        The time of each target's last period, and the time from which it was forecast.
    realized
        The outcomes.
    stand_in
        The small variances that replace an outcome of zero inside QLIKE's logarithm.
    forecasts
        Each model's forecasts, with NaN where an imported file has none.
    floored
        For each model, 1 where its forecast was raised to the floor or replaced.
    is_turbulent
        Whether the market was turbulent at the origin.
    previous
        The same measure as the target, over the periods up to the origin. A rise or fall is judged against it.
    test_start
        The first target time that is scored. A slice also holds earlier forecasts, and `scored` drops them.
    kinds
        Each model's kind, by which nested models are paired. Any `equation_form` of the model is appended, so that a
        model that is fitted in another form matches no built-in kind.
    failed_fits
        Each model's number of fits that did not converge.
    left_out
        The number of targets from `test_start` on that were not observed.
    extreme
        For each model, the number of scored forecasts far above the highest variance seen until their origin.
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
        """Return the number of periods over which successive forecast errors overlap."""
        return self.horizon + self.overlap

    def losses_under(self, loss: LossSpec) -> ByModel:
        loss_function = resolve_loss(loss).per_period
        return {
            model: loss_function(self.realized, forecast, self.stand_in) for model, forecast in self.forecasts.items()
        }

    @cached_property
    def losses(self) -> ByModel:
        """Return each model's losses under the loss that ranks the study's models."""
        return self.losses_under(self.scoring.loss)

    @cached_property
    def qlikes(self) -> ByModel:
        return self.losses if self.scoring.loss == "qlike" else self.losses_under("qlike")

    @cached_property
    def tested_losses(self) -> dict[str, ByModel]:
        """Map the name of each loss that the tests use to each model's losses at the targets."""
        return {
            name: self.losses if name == self.scoring.loss_name else self.losses_under(loss)
            for name, loss in self.scoring.tested_losses.items()
        }

    @cached_property
    def bootstraps(self) -> dict[str, LossBootstrap]:
        """Map the name of each loss that the tests use to a bootstrap, which the tables `mcs` and `spa` share."""
        return {name: LossBootstrap(losses, self.memory, self.scoring) for name, losses in self.tested_losses.items()}

    def ratios_to_benchmark(self, losses: ByModel) -> Floats:
        """Return each model's mean loss over the benchmark's."""
        return np.array([values.mean() for values in losses.values()]) / losses[self.scoring.benchmark].mean()

    @cached_property
    def scored(self) -> "Slice":
        """Return the part of the slice from `test_start` on."""
        return self.between(self.test_start)

    def between(self, start: datetime, end: datetime | None = None) -> "Slice":
        """Keep the targets from `start` to `end` inclusive, and the models that have a forecast of all of them."""
        rows = pd.DatetimeIndex(self.times).slice_indexer(start, end)
        models = [model for model, forecast in self.forecasts.items() if np.isfinite(forecast[rows]).all()]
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


def per_target_table(times: Times, values: ByModel) -> Columns:
    """Build a table with a row for each `target_time` and a prefixed column for each model."""
    return {"target_time": times} | {MODEL_PREFIX + model: column for model, column in values.items()}


def model_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return the models' columns of a `per_target_table` without their prefix, indexed by target time."""
    columns = table.set_index("target_time").filter(regex=f"^{MODEL_PREFIX}")
    return columns.rename(columns=lambda name: name.removeprefix(MODEL_PREFIX))
