"""Group work into jobs that are long beside a process's start, and short enough to share among cores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from volgrid.api.walks import Task
from volgrid.engine.plugins import plugin_file
from volgrid.pipeline.plan import Batch, Plan, Runtime
from volgrid.settings import usable_name

T = TypeVar("T")
# Seconds that a job spends on imports and, for a network, on compiling.
START_SECONDS = {"builtin": 2.0, "plugin": 2.0, "network": 8.0}
# A job is split to fill the cores while its parts take this many starts, and always beyond the larger figure.
SHORTEST, LONGEST = 2, 30
# Of scoring one model's thousand periods at one horizon.
SCORE_SECONDS = 0.004


@dataclass(frozen=True)
class Work:
    """`seconds` is 0 for a walk that is already stored."""

    task: Task
    seconds: float


def split(items: Sequence[T], seconds: Sequence[float], start: float, cores: int) -> list[tuple[list[T], float]]:
    """Runs of consecutive items with about equal work. Those with no work left form one run."""
    total = sum(seconds)
    count = max(min(cores, int(total / (SHORTEST * start))), math.ceil(total / (LONGEST * start)), 1)
    count = math.ceil(count / cores) * cores if count > cores else count
    runs: dict[int, list[int]] = {}
    before = 0.0
    for i, own in enumerate(seconds):
        runs.setdefault(int(count * (before + own / 2) / total) if own else -1, []).append(i)
        before += own
    return [([items[i] for i in run], sum(seconds[i] for i in run)) for run in runs.values()]


def _add(batches: dict[str, Batch], label: str, batch: Batch) -> None:
    """Under a name that says what the job does, as in `lstm.sp500..djia`."""
    span = "..".join(dict.fromkeys([batch.assets[0], batch.assets[-1]]))
    name = stem = f"{label}.{span}" if label else span
    while name.lower() in map(str.lower, batches):
        name = f"{stem}.{len(batches)}" if name == stem else f"{name}_"
    batches[name] = batch


def fit_batches(plan: Plan, work: Sequence[Work], cores: int) -> dict[str, Batch]:
    """A batch has one runtime: the classical models, one network, or one plug-in's file."""
    users: dict[Path, dict[str, None]] = {}
    for task, walk in plan.walks.items():
        users.setdefault(walk.file, {})[task.asset] = None
    labels = {leaf: name for name, entrant in reversed(plan.study.models.items()) for leaf in entrant.leaves}
    labels |= {leaf: name for name, e in plan.study.models.items() for leaf in e.leaves if e.kind != "combination"}
    groups: dict[tuple[Runtime, object], list[Work]] = {}
    for item in work:
        leaf, runtime = item.task.leaf, plan.walks[item.task].runtime
        groups.setdefault((runtime, labels[leaf] if runtime == "network" else plugin_file(leaf.kind)), []).append(item)
    batches: dict[str, Batch] = {}
    for (runtime, source), items in groups.items():
        label = usable_name(source.stem) if isinstance(source, Path) else str(source or "classical")
        share = max(cores // sum(other == runtime for other, _ in groups), 1)
        share = cores if items[0].task.leaf.is_panel else share
        for run, seconds in split(items, [item.seconds for item in items], START_SECONDS[runtime], share):
            assets = dict.fromkeys(asset for item in run for asset in users[plan.walks[item.task].file])
            _add(batches, label, Batch(list(assets), seconds, [item.task for item in run]))
    return batches


def score_batches(plan: Plan, pending: set[str], cores: int) -> dict[str, Batch]:
    study, batches = plan.study, dict[str, Batch]()
    each = SCORE_SECONDS * len(study.estimators) * len(study.models) * (len(study.settings.horizons) + 2)
    each *= 1 + len(study.settings.outlook_horizons)
    seconds = [each * facts.periods / 2000 * (name in pending) for name, facts in plan.assets.items()]
    for assets, total in split(list(plan.assets), seconds, START_SECONDS["builtin"], cores):
        _add(batches, "", Batch(assets, total))
    for name in plan.books:
        assets = plan.assets_behind(name)
        total = (1 + each * sum(plan.assets[asset].periods for asset in assets) / 1000) * (name in pending)
        batches[f"portfolio={name}"] = Batch(assets, total, book=name)
    return batches
