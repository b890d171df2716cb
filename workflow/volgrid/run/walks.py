"""The walks that a study needs, and how one is made."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from volgrid.data.series import why_unusable
from volgrid.engine.entrants import Entrant
from volgrid.engine.harness import can_start_late, continue_walk, recent_walk, recorded_walk
from volgrid.engine.panel_harness import PanelBookmark, panel_of, walk_panel
from volgrid.engine.plugins import forget_plugins, plugin_file
from volgrid.engine.resuming import Bookmark
from volgrid.engine.steps import history_for, needed_columns
from volgrid.engine.walk import Protocol, Walk
from volgrid.errors import TOO_SHORT, Notice, VolgridError, notice_of
from volgrid.evaluation.scoring import MAIN
from volgrid.models.base import Model, Recorded
from volgrid.models.information import is_outside, outside_name
from volgrid.models.networks.device import choose_device
from volgrid.models.panel import PanelModel
from volgrid.risk.outlook import origins_needed
from volgrid.run.loading import Dataset
from volgrid.study import Study

NOT_IN_PANEL = Notice(
    TOO_SHORT, "the history is too short or too flat, or it ends before any asset has min_train periods"
)
# Earlier forecasts give the outlook its factor, interval and VaR. A short history starts early to have this many.
WANTED_HISTORY, SHORT_HISTORY = 400, 100


@dataclass(frozen=True)
class Task:
    """One walk: an entrant without parts, on one series."""

    asset: str
    estimator: str
    leaf: Entrant
    protocol: Protocol

    @property
    def shared(self) -> "Task":
        """A panel model walks all assets at once, so its task for any of them is the same."""
        return replace(self, asset="") if self.leaf.is_panel else self


# A walk, or the reason that it failed.
Walked = Walk | Notice
Saved = Bookmark | PanelBookmark
# Gets a task, the columns that its model reads, and a function that walks them from a saved state or from nothing.
Resume = Callable[[Task, Mapping[str, Mapping[str, pd.Series]], Callable[[Any], Saved]], Saved]


def least_periods(entrant: Entrant) -> int:
    """The shortest history that gives an outlook."""
    if entrant.needs_no_training:
        return entrant.min_window
    return max(SHORT_HISTORY, *(leaf.min_window for leaf in entrant.leaves)) + SHORT_HISTORY


def early_protocols(
    study: Study, data: Dataset, asset: str, estimator: str, entrant: Entrant
) -> dict[Entrant, Protocol]:
    """By leaf: a smaller first window, if `min_train` leaves too few earlier forecasts for a VaR.

    Only the outlook uses them. The parts of a led mixture begin when each can.
    """
    if entrant.is_led:
        own = [early_protocols(study, data, asset, estimator, part) for _, part in entrant.parts]
        return {leaf: protocol for protocols in own for leaf, protocol in protocols.items()}
    settings, is_panel, least = study.settings, any(leaf.is_panel for leaf in entrant.leaves), least_periods(entrant)
    periods = data.longest[estimator] if is_panel else data.assets[asset].series[estimator].periods
    first = max(
        periods - WANTED_HISTORY, least - SHORT_HISTORY, SHORT_HISTORY if periods >= 2 * SHORT_HISTORY else least
    )
    is_short = least <= periods < settings.min_train + settings.risk.min_history and first < settings.min_train
    return dict.fromkeys(entrant.leaves if is_short else (), replace(settings.protocol, min_train=first))


def reduced_models(study: Study, columns: Collection[str]) -> Iterator[tuple[str, str, Entrant]]:
    """Each model, an input that a series with these columns has, and the model without that input."""
    for model, entrants in study.reduced.items():
        for left_out, entrant in entrants.items():
            if left_out in columns or not is_outside(left_out):
                yield model, outside_name(left_out), entrant


def tasks_of(study: Study, data: Dataset, asset: str) -> list[Task]:
    tasks, settings = [], study.settings
    for estimator in data.assets[asset].series:
        for variant in (MAIN, *settings.variants):
            leaves = [leaf for entrant in study.models_of(variant).values() for leaf in entrant.leaves]
            tasks += [Task(asset, estimator, leaf, settings.protocol_of(variant)) for leaf in leaves]
        for _, _, entrant in reduced_models(study, data.assets[asset].series[estimator].columns):
            tasks += [Task(asset, estimator, leaf, settings.protocol) for leaf in entrant.leaves]
        for entrant in study.models.values():
            early = early_protocols(study, data, asset, estimator, entrant)
            tasks += [Task(asset, estimator, leaf, protocol) for leaf, protocol in early.items()]
    return list(dict.fromkeys(tasks))


def make_walks(
    study: Study, data: Dataset, task: Task, resume: Resume = lambda task, series, walk: walk(None)
) -> dict[Task, Walked]:
    """For every asset that a `shared` task serves."""
    members = data.panel(task.estimator) if task.leaf.is_panel else {task.asset: data.assets[task.asset]}
    series = {name: data.frames[facts.series[task.estimator].digest] for name, facts in members.items()}
    walks: dict[str, Walked] = {}
    try:
        with _as_failure():
            if plugin_file(task.leaf.kind):
                forget_plugins()
            model = task.leaf.model
            walks |= {name: fault for name in members if (fault := _unfit(task, model, series[name]))}
            series = {name: own for name, own in series.items() if name not in walks}
            read = {name: {c: own[c] for c in ("time", *needed_columns(model, own))} for name, own in series.items()}
        if series:
            saved = resume(task, read, partial(_walk, study, data, task, model, series))
            walks |= saved.walks if isinstance(saved, PanelBookmark) else {task.asset: saved.walk}
    except VolgridError as error:
        walks = dict.fromkeys(members, notice_of(error)) | walks
    return {replace(task, asset=name): walks.get(name, NOT_IN_PANEL) for name in members}


@contextmanager
def _as_failure() -> Iterator[None]:
    """A user's model can raise anything, or call sys.exit."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise VolgridError(notice_of(error)) from error


def _unfit(task: Task, model: Model, series: pd.DataFrame) -> Notice | None:
    """Why the model cannot be run on this series at all."""
    protocol = task.protocol
    if model.min_window(protocol.max_horizon) > protocol.min_train:
        text = f"the history is too short for a horizon of {protocol.max_horizon}"
        return Notice(TOO_SHORT, text, "choose a shorter one")
    if not task.leaf.is_panel and (reason := why_unusable(series, protocol.min_train)):
        return reason
    try:
        needed_columns(model, series)
    except VolgridError as error:
        return notice_of(error)
    return None


def _walk(
    study: Study, data: Dataset, task: Task, model: Model, series: Mapping[str, pd.DataFrame], earlier: Any
) -> Saved:
    estimator, protocol = study.estimators[task.estimator], task.protocol
    is_late = study.outlook_only and can_start_late(model)
    needed = partial(origins_needed, study.settings.risk, study.settings.outlook_horizons[-1])
    with _as_failure():
        if task.leaf.trains_network:
            choose_device(study.settings.gpu)
        if isinstance(model, PanelModel):
            markets = {name: facts.closing_group for name, facts in data.panel(task.estimator).items()}
            panel = panel_of(model, series, markets, estimator, protocol.max_horizon)
            return walk_panel(model, panel, protocol, earlier, needed if is_late else None)
        if isinstance(model, Recorded):
            history = history_for(model, series[task.asset], estimator, protocol.max_horizon)
            several = [axis for axis, n in (("asset", data.count), ("estimator", len(study.estimators))) if n > 1]
            labels = {"asset": task.asset, "estimator": task.estimator}
            return Bookmark(recorded_walk(model, history, protocol, labels, several), {}, {})
        if is_late:
            origins = needed(len(series[task.asset]) - protocol.min_train + 1)
            return Bookmark(recent_walk(model, series[task.asset], estimator, protocol, origins), {}, {})
        return continue_walk(model, series[task.asset], estimator, protocol, earlier)
