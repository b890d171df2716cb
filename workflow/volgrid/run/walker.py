"""How a walk is made, in memory or from a saved state."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import pandas as pd

from volgrid.core.errors import TOO_SHORT, Notice, VolgridError, notice_of
from volgrid.core.lazy import Lazy
from volgrid.core.times import Times
from volgrid.data.series import why_unusable
from volgrid.engine.checkpoints import Checkpoint
from volgrid.engine.harness import can_start_late, continue_walk, recent_walk, recorded_walk
from volgrid.engine.panel_harness import PanelCheckpoint, panel_of, walk_panel
from volgrid.engine.panel_schedule import OriginsNeeded
from volgrid.engine.panel_training import AssetCheckpoint, Training, panel_walks, train, walk_member
from volgrid.engine.plugins import forget_plugins, plugin_file
from volgrid.engine.steps import history_for, needed_columns
from volgrid.engine.walk import Walk
from volgrid.models.base import ExternalForecasts, Model
from volgrid.models.networks.device import choose_device
from volgrid.models.panel import IndependentRefits, Panel, PanelModel
from volgrid.risk.outlook import origins_needed
from volgrid.run.loading import Dataset
from volgrid.run.walks import Task
from volgrid.study.definition import Study

NOT_IN_PANEL = Notice(
    TOO_SHORT, "the history is too short or too flat, or it ends before any asset has min_train periods"
)
# A walk, or the reason that it failed.
WalkOrFailure = Walk | Notice
Result = TypeVar("Result")


def make_walks(study: Study, data: Dataset, task: Task) -> dict[Task, WalkOrFailure]:
    """In memory and from the start, for every asset that a `shared` task serves."""
    walker = Walker(study, data, task)
    return walker.outcomes(walker.all_walks)


class Walker:
    """Runs one task's model. Whatever the model raises becomes a VolgridError.

    The task names one asset, or none for all the assets of a panel model.
    """

    def __init__(self, study: Study, data: Dataset, task: Task) -> None:
        self.study, self.data, self.task = study, data, task
        self.members = {task.asset: data.assets[task.asset]} if task.asset else data.panel(task.estimator)
        self.estimator, self.window_spec = study.estimators[task.estimator], task.window_spec

    def outcomes(self, walk_all: Callable[[], Mapping[str, Result]]) -> dict[Task, Result | Notice]:
        """For each asset, what `walk_all` makes of it or the reason that there is nothing."""
        found: dict[str, Result | Notice] = {}
        try:
            found |= self.unfit
            found |= walk_all() if self.series else {}
        except VolgridError as error:
            found = dict.fromkeys(self.members, notice_of(error)) | found
        return {replace(self.task, asset=name): found.get(name, NOT_IN_PANEL) for name in self.members}

    @cached_property
    def model(self) -> Model:
        with _as_failure():
            if plugin_file(self.task.leaf.kind):
                forget_plugins()
            return self.task.leaf.model

    @cached_property
    def unfit(self) -> dict[str, Notice]:
        """Why the model cannot be run at all on some of the assets."""
        with _as_failure():
            return {name: fault for name in self.members if (fault := self._fault(name))}

    @cached_property
    def series(self) -> Lazy[pd.DataFrame]:
        """Of the assets that the model can be run on."""
        return Lazy([name for name in self.members if name not in self.unfit], self._series_of)

    @cached_property
    def markets(self) -> dict[str, str | None]:
        return {name: facts.closing_group for name, facts in self.members.items()}

    def series_digest(self, asset: str) -> str:
        return self.members[asset].series[self.task.estimator].digest

    def times(self, asset: str) -> Times:
        return self.series[asset]["time"].to_numpy()

    def columns_read(self, asset: str) -> dict[str, pd.Series]:
        series = self.series[asset]
        with _as_failure():
            return {name: series[name] for name in ("time", *needed_columns(self.model, series))}

    def panel(self, series: Mapping[str, pd.DataFrame], markets: Mapping[str, str | None]) -> Panel:
        assert isinstance(self.model, PanelModel)
        return panel_of(self.model, series, markets, self.estimator, self.window_spec.max_horizon)

    def all_walks(self) -> dict[str, Walk]:
        if not isinstance(self.model, PanelModel):
            return {self.task.asset: self.walk_one(None).walk}
        with self._running():
            panel = self.panel(dict(self.series), self.markets)
            return panel_walks(self.model, panel, self.window_spec, self._origins_needed)

    def walk_one(self, earlier: Checkpoint | None) -> Checkpoint:
        """For a model of one series."""
        model, series, window_spec = self.model, self.series[self.task.asset], self.window_spec
        with self._running():
            if isinstance(model, ExternalForecasts):
                history = history_for(model, series, self.estimator, window_spec.max_horizon)
                counts = {"asset": self.data.count, "estimator": len(self.study.estimators)}
                labels = {"asset": self.task.asset, "estimator": self.task.estimator}
                several = [axis for axis, count in counts.items() if count > 1]
                return Checkpoint(recorded_walk(model, history, window_spec, labels, several), series, {})
            if needed := self._origins_needed:
                origins = needed(len(series) - window_spec.min_train + 1)
                return Checkpoint(recent_walk(model, series, self.estimator, window_spec, origins), series, {})
            return continue_walk(model, series, self.estimator, window_spec, earlier)

    def walk_together(self, earlier: PanelCheckpoint | None) -> PanelCheckpoint:
        """For a panel model that needs all assets to forecast any."""
        assert isinstance(self.model, PanelModel)
        with self._running():
            return walk_panel(self.model, self.panel(dict(self.series), self.markets), self.window_spec, earlier)

    def train(self, earlier: tuple[Training, Panel] | None) -> Training:
        """The first step of an `IndependentRefits` model. It holds one asset's series at a time."""
        assert isinstance(self.model, IndependentRefits)
        with self._running():
            return train(self.model, self.panel(self.series, self.markets), self.window_spec, earlier)

    def walk_member(self, training: Training, earlier: AssetCheckpoint | None) -> AssetCheckpoint:
        """Its second step, for the task's asset."""
        assert isinstance(self.model, IndependentRefits)
        with self._running():
            alone = self.panel(dict(self.series), self.markets)
            if member := walk_member(self.model, training, alone, self.window_spec, earlier) if alone else None:
                return member
        raise VolgridError(NOT_IN_PANEL)

    @property
    def _origins_needed(self) -> OriginsNeeded | None:
        """None if all are."""
        settings = self.study.settings
        is_late = self.study.outlook_only and can_start_late(self.model)
        return partial(origins_needed, settings.risk, settings.outlook_horizons[-1]) if is_late else None

    @contextmanager
    def _running(self) -> Iterator[None]:
        with _as_failure():
            if self.task.leaf.trains_network:
                choose_device(self.study.settings.gpu)
            yield

    def _series_of(self, asset: str) -> pd.DataFrame:
        return self.data.frames[self.series_digest(asset)]

    def _fault(self, asset: str) -> Notice | None:
        window_spec = self.window_spec
        if self.model.min_window(window_spec.max_horizon) > window_spec.min_train:
            text = f"the history is too short for a horizon of {window_spec.max_horizon}"
            return Notice(TOO_SHORT, text, "choose a shorter one")
        if not self.task.leaf.is_panel and (reason := why_unusable(self._series_of(asset), window_spec.min_train)):
            return reason
        try:
            needed_columns(self.model, self.members[asset].series[self.task.estimator].columns)
        except VolgridError as error:
            return notice_of(error)
        return None


@contextmanager
def _as_failure() -> Iterator[None]:
    """A user's model can raise anything, or call sys.exit."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise VolgridError(notice_of(error)) from error
