"""Carry out one task: give its model and series to the right loop of the engine, and turn any failure into a notice.

The result is a walk (a model's walk-forward forecasts of one series) for each asset of the task. `make_walks` does
this in memory and from the start. `pipeline.walk_cache` calls a `Walker`'s steps itself, to resume from checkpoints.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import pandas as pd

from volgrid.core.errors import TOO_SHORT, Notice, VolgridError, failure_notice
from volgrid.core.files import frame_digest
from volgrid.core.lazy import LazyMapping
from volgrid.core.times import Times
from volgrid.data.series import why_unusable
from volgrid.engine.checkpoints import Checkpoint
from volgrid.engine.harness import can_start_late, continue_walk, recent_walk
from volgrid.engine.imported_walk import imported_walk
from volgrid.engine.model_calls import columns_read, needed_columns
from volgrid.engine.panel_harness import PanelCheckpoint, build_panel, walk_panel
from volgrid.engine.panel_schedule import OriginsNeeded
from volgrid.engine.panel_training import AssetCheckpoint, PanelTraining, panel_walks, train, walk_asset
from volgrid.engine.plugins import forget_plugins, plugin_file
from volgrid.engine.walk import Walk
from volgrid.models.base import Model
from volgrid.models.imported import Imported
from volgrid.models.networks.device import choose_device
from volgrid.models.panel import IndependentRefits, Panel, PanelModel
from volgrid.risk.outlook import origins_needed
from volgrid.run.dataset import Dataset
from volgrid.run.walk_tasks import ALL_ASSETS, WalkTask, series_labels
from volgrid.study.definition import Study

NOT_IN_PANEL = Notice(
    TOO_SHORT, "the history is too short or too flat, or it ends before any asset has min_train periods"
)
# A walk, or the reason that it failed.
WalkOrFailure = Walk | Notice
Result = TypeVar("Result")


def make_walks(study: Study, data: Dataset, task: WalkTask) -> dict[WalkTask, WalkOrFailure]:
    """Make the walk of a task's asset, or the walks of all assets for a panel model's task of `ALL_ASSETS`."""
    walker = Walker(study, data, task)
    return walker.results_by_task(walker.walk_all_from_start)


class Walker:
    """Runs one task's model. Whatever the model raises comes out as a `VolgridError`.

    `assets` holds the task's one asset or, for `ALL_ASSETS`, every asset that a panel model learns from. The task's
    `leaf` is the spec of the model, which is never a combination of other models.
    """

    def __init__(self, study: Study, data: Dataset, task: WalkTask) -> None:
        self.study = study
        self.data = data
        self.task = task
        self.assets = (
            data.panel_assets(task.estimator) if task.asset == ALL_ASSETS else {task.asset: data.assets[task.asset]}
        )
        self.estimator = study.estimators[task.estimator]

    def results_by_task(self, run: Callable[[], Mapping[str, Result]]) -> dict[WalkTask, Result | Notice]:
        """Call `run`, which returns results by asset. Return each asset's result, or the reason that it has none."""
        results: dict[str, Result | Notice] = {}
        try:
            results |= self._unusable_assets
            if self.series:
                results |= run()
        except VolgridError as error:
            results = dict.fromkeys(self.assets, failure_notice(error)) | results
        return {replace(self.task, asset=asset): results.get(asset, NOT_IN_PANEL) for asset in self.assets}

    @cached_property
    def model(self) -> Model:
        """The task's model. A plug-in's file is run anew, so that no walk sees what another left in its globals."""
        with _as_volgrid_error():
            if plugin_file(self.task.leaf.kind):
                forget_plugins()
            return self.task.leaf.model

    @cached_property
    def series(self) -> LazyMapping[pd.DataFrame]:
        """The variance series of the assets that the model can be run on. Each is loaded when it is asked for."""
        return LazyMapping([asset for asset in self.assets if asset not in self._unusable_assets], self._load_series)

    @cached_property
    def markets(self) -> dict[str, str | None]:
        """For each asset, a name that it shares with the assets that close at the same time."""
        return {asset: facts.closing_group for asset, facts in self.assets.items()}

    def series_digest(self, asset: str) -> str:
        return self.assets[asset].series[self.task.estimator].digest

    def input_digest(self, asset: str) -> str:
        """Return a digest of only those columns of an asset's series that the model receives."""
        series = self.series[asset]
        with _as_volgrid_error():
            return frame_digest(columns_read(self.model, series))

    def times(self, asset: str) -> Times:
        return self.series[asset]["time"].to_numpy()

    def panel(self, series: Mapping[str, pd.DataFrame], markets: Mapping[str, str | None]) -> Panel:
        """Build the `Panel` that the task's model receives, from these assets' series and their `markets`."""
        assert isinstance(self.model, PanelModel)
        return build_panel(self.model, series, markets, self.estimator, self.task.window_spec.max_horizon)

    def lazy_panel(self) -> Panel:
        """Build the panel of the task's assets, which loads each series on demand instead of holding all in memory."""
        return self.panel(self.series, self.markets)

    def walk_all_from_start(self) -> dict[str, Walk]:
        """Return the walk of each of the task's assets that has one, made without any checkpoint."""
        if not isinstance(self.model, PanelModel):
            return {self.task.asset: self.walk_one(None).walk}
        with self._running_model():
            panel = self.panel(dict(self.series), self.markets)
            return panel_walks(self.model, panel, self.task.window_spec, self._origins_needed)

    def walk_one(self, earlier: Checkpoint | None) -> Checkpoint:
        """Walk a model of one series, and resume from the `earlier` checkpoint as far as it is still valid."""
        model = self.model
        series = self.series[self.task.asset]
        window_spec = self.task.window_spec
        with self._running_model():
            # Only imported forecasts have labels, by which their rows are found in their file.
            if labels := series_labels(self.study, self.data, self.task):
                assert isinstance(model, Imported)
                return Checkpoint(imported_walk(model, series, self.estimator, window_spec, labels), series, fits={})
            if self._origins_needed:
                origin_count = self._origins_needed(len(series) - window_spec.min_train + 1)
                walk = recent_walk(model, series, self.estimator, window_spec, origin_count)
                return Checkpoint(walk, series, fits={})
            return continue_walk(model, series, self.estimator, window_spec, earlier)

    def walk_whole_panel(self, earlier: PanelCheckpoint | None) -> PanelCheckpoint:
        """Walk a panel model that needs all assets in memory to forecast any of them."""
        assert isinstance(self.model, PanelModel)
        with self._running_model():
            return walk_panel(self.model, self.panel(dict(self.series), self.markets), self.task.window_spec, earlier)

    def train(self, earlier: tuple[PanelTraining, Panel] | None) -> PanelTraining:
        """Make the refits of an `IndependentRefits` model, such as `pooled`. The series are loaded one at a time."""
        assert isinstance(self.model, IndependentRefits)
        with self._running_model():
            return train(self.model, self.lazy_panel(), self.task.window_spec, earlier)

    def walk_from_training(self, training: PanelTraining, earlier: AssetCheckpoint | None) -> AssetCheckpoint:
        """Forecast the task's asset from the refits that `train` made."""
        assert isinstance(self.model, IndependentRefits)
        with self._running_model():
            panel = self.panel(dict(self.series), self.markets)
            checkpoint = walk_asset(self.model, training, panel, self.task.window_spec, earlier) if panel else None
        if checkpoint is None:
            raise VolgridError(NOT_IN_PANEL)
        return checkpoint

    @property
    def _origins_needed(self) -> OriginsNeeded | None:
        """The rule for how many of the last origins the outlook needs, or None if all origins must be forecast."""
        settings = self.study.settings
        can_skip = self.study.outlook_only and can_start_late(self.model)
        return partial(origins_needed, settings.risk, settings.outlook_horizons[-1]) if can_skip else None

    @contextmanager
    def _running_model(self) -> Iterator[None]:
        """Choose a network's device, and turn whatever the block raises into a `VolgridError`."""
        with _as_volgrid_error():
            if self.task.leaf.trains_network:
                choose_device(self.study.settings.gpu)
            yield

    def _load_series(self, asset: str) -> pd.DataFrame:
        return self.data.frames[self.series_digest(asset)]

    @cached_property
    def _unusable_assets(self) -> dict[str, Notice]:
        """The reason for each asset on which the model cannot be run at all."""
        with _as_volgrid_error():
            reasons = {asset: self._why_unusable(asset) for asset in self.assets}
        return {asset: reason for asset, reason in reasons.items() if reason}

    def _why_unusable(self, asset: str) -> Notice | None:
        window_spec = self.task.window_spec
        if self.model.min_window(window_spec.max_horizon) > window_spec.min_train:
            text = f"the history is too short for a horizon of {window_spec.max_horizon}"
            return Notice(TOO_SHORT, text, "choose a shorter one")
        if not self.task.leaf.is_panel and (reason := why_unusable(self._load_series(asset), window_spec.min_train)):
            return reason
        try:
            needed_columns(self.model, self.assets[asset].series[self.task.estimator].columns)
        except VolgridError as error:
            return failure_notice(error)
        return None


@contextmanager
def _as_volgrid_error() -> Iterator[None]:
    """Turn whatever is raised into a `VolgridError`. A user's model can raise anything, or call sys.exit."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise VolgridError(failure_notice(error)) from error
