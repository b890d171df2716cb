"""The walks that a study needs, and each model's outcome on a series."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from volgrid.api.inputs import Prepared
from volgrid.data.series import check_history
from volgrid.engine.entrants import Entrant, Outcome, assemble
from volgrid.engine.harness import continue_walk
from volgrid.engine.panel_harness import PanelBookmark, panel_of, walk_panel
from volgrid.engine.resuming import Bookmark
from volgrid.engine.walk import Protocol, Walk
from volgrid.errors import VolgridError
from volgrid.models.imported import Imported
from volgrid.models.networks.device import choose_device
from volgrid.models.panel import PanelModel
from volgrid.study import Study

NOT_IN_PANEL = "the history is too short or too flat, or it ends before any asset has min_train periods"


@dataclass(frozen=True)
class Task:
    """One walk: an entrant without parts, on one series."""

    asset: str
    estimator: str
    leaf: Entrant
    protocol: Protocol


# Raises VolgridError with the reason if the walk failed.
WalkOf = Callable[[Task], Walk]


@dataclass(frozen=True)
class Outcomes:
    """By model, on one series: each has either an outcome or the reason that it failed."""

    made: dict[str, Outcome]
    failed: dict[str, str]


def tasks_of(study: Study, asset: str, estimator: str) -> Iterator[Task]:
    leaves = dict.fromkeys(leaf for entrant in study.models.values() for leaf in entrant.leaves)
    return (Task(asset, estimator, leaf, protocol) for protocol in study.settings.protocols for leaf in leaves)


def walk_task(task: Task, study: Study, prepared: Prepared, assets: int, earlier: Bookmark | None = None) -> Bookmark:
    """`assets` counts the study's assets."""
    model, series = task.leaf.model, prepared.series[task.estimator]
    check_history(series, task.protocol.min_train, task.protocol.min_train)
    if isinstance(model, Imported):
        several = [label for label, count in (("asset", assets), ("estimator", len(study.estimators))) if count > 1]
        labels = {"asset": task.asset, "estimator": task.estimator}
        return Bookmark(model.walk(series, labels, several, task.protocol), {}, {})
    return continue_walk(model, series, study.estimators[task.estimator], task.protocol, earlier)


def walk_panel_task(
    task: Task,
    study: Study,
    series: Mapping[str, pd.DataFrame],
    markets: Mapping[str, str | None],
    earlier: PanelBookmark | None = None,
) -> PanelBookmark:
    """The walks of all assets that have the task's series."""
    model = task.leaf.model
    assert isinstance(model, PanelModel)
    panel = panel_of(model, series, markets, study.estimators[task.estimator], task.protocol.max_horizon)
    return walk_panel(model, panel, task.protocol, earlier)


def reason_of(error: BaseException) -> str:
    return str(error) if isinstance(error, VolgridError) else f"{type(error).__name__}: {error}"


class Walker:
    """Makes walks in this process, each once. Unless told to `keep` them, it forgets an asset's at the next asset."""

    def __init__(self, study: Study, assets: Mapping[str, Prepared], keep: bool = False) -> None:
        self.study, self.assets, self.keep = study, assets, keep
        self._walks: dict[Task, Mapping[str, Walk] | VolgridError] = {}

    def __call__(self, task: Task) -> Walk:
        key = replace(task, asset="") if task.leaf.is_panel else task
        if key not in self._walks:
            if not self.keep:
                self._walks = {other: walks for other, walks in self._walks.items() if other.asset in ("", task.asset)}
            try:
                self._walks[key] = self._walk(task)
            except Exception as error:  # A user's model can raise anything.
                self._walks[key] = VolgridError(reason_of(error))
        walks = self._walks[key]
        if isinstance(walks, VolgridError):
            raise walks
        if task.asset not in walks:
            raise VolgridError(NOT_IN_PANEL)
        return walks[task.asset]

    def longest(self, estimator: str) -> int:
        return max(len(prepared.series.get(estimator, ())) for prepared in self.assets.values())

    def _walk(self, task: Task) -> Mapping[str, Walk]:
        if task.leaf.family in ("network", "pooled"):
            choose_device(self.study.settings.gpu)
        if not task.leaf.is_panel:
            return {task.asset: walk_task(task, self.study, self.assets[task.asset], len(self.assets)).walk}
        series = {name: p.series[task.estimator] for name, p in self.assets.items() if task.estimator in p.series}
        return walk_panel_task(
            task, self.study, series, {name: p.facts.market for name, p in self.assets.items()}
        ).walks


def outcomes_of(study: Study, prepared: Prepared, estimator: str, protocol: Protocol, walk_of: WalkOf) -> Outcomes:
    if estimator in prepared.faults:
        return Outcomes({}, dict.fromkeys(study.models, prepared.faults[estimator]))

    def leaf_walk(leaf: Entrant) -> Walk:
        return walk_of(Task(prepared.facts.name, estimator, leaf, protocol))

    outcomes, series = Outcomes({}, {}), prepared.series[estimator]
    for name, entrant in study.models.items():
        try:
            outcomes.made[name] = assemble(entrant, series, leaf_walk, len(series) < protocol.min_train)
        except VolgridError as error:
            outcomes.failed[name] = str(error)
    return outcomes
