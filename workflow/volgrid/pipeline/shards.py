"""How a study's assets are divided among jobs, and what each job needs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from volgrid.files import digest
from volgrid.models.base import Model
from volgrid.run.walks import Task
from volgrid.study import Study

# Up to FEW_SHARDS, a shard has about SHORT_SECONDS of work, which keeps a workstation busy. Beyond, it may have more.
FEW_SHARDS, SHORT_SECONDS, LONG_SECONDS = 8, 10, 60
# For each period: of a panel model's whole walk, and of scoring one model at one horizon of the outlook.
PANEL_SECONDS, SCORE_SECONDS = 1e-4, 2e-6
# For each period: of a panel model with paths of 22 steps, and of one of a book's arrays.
PANEL_MEGABYTES, BOOK_MEGABYTES = 1e-3, 3e-5
# By runtime: the megabytes and minutes of an empty job, and the minutes allowed for each second of estimated work.
FIT_NEEDS = {"builtin": (900, 5, 0.2), "network": (2000, 10, 0.4), "plugin": (2000, 20, 0.4)}


class Needs(NamedTuple):
    """`seconds` is a rough estimate of the work, and the rest what a cluster is asked for."""

    seconds: float
    megabytes: float
    minutes: float


def shard_count(seconds: float) -> int:
    """A power of two, so that a finer division only splits the shards of a coarser one."""
    wanted = max(min(seconds / SHORT_SECONDS, FEW_SHARDS), seconds / LONG_SECONDS, 1)
    return int(2 ** math.ceil(math.log2(wanted)))


def shards(assets: Sequence[str], count: int) -> dict[str, list[str]]:
    """An asset's shard follows from its name, so that a new asset moves no other. A few get one each."""
    if count > 1 and 2 * count >= len(assets):
        return {asset: [asset] for asset in assets}
    found: dict[str, list[str]] = {}
    for asset in assets:
        found.setdefault(f"{int(digest(asset), 16) % count + 1}of{count}", []).append(asset)
    return found


def walk_seconds(task: Task, model: Model, periods: int) -> float:
    if task.leaf.is_panel:
        return PANEL_SECONDS * periods
    schedule = task.protocol.schedule(periods, model)
    return float(0.02 + model.refit_seconds * (1 + (schedule.ends - schedule.starts) / 1000).sum())


def fit_needs(study: Study, runtime: str, seconds: float, periods: Sequence[int], is_panel: bool) -> Needs:
    """A panel model holds all its assets at once, and any other model one at a time."""
    megabytes, minutes, allowance = FIT_NEEDS[runtime]
    steps = max(study.settings.max_horizon / 22, 1)
    held = PANEL_MEGABYTES * sum(periods) * steps if is_panel else 0.03 * max(periods)
    return Needs(seconds, megabytes + held, minutes + allowance * seconds)


def score_needs(study: Study, periods: Sequence[int], is_book: bool = False) -> Needs:
    forecasts, horizons = len(study.estimators) * len(study.models), len(study.settings.outlook_horizons)
    seconds = SCORE_SECONDS * forecasts * (len(study.settings.horizons) + 2) * (horizons + 1) * sum(periods)
    held = BOOK_MEGABYTES * forecasts * (horizons + 1) * sum(periods) * is_book
    seconds *= 1 + is_book
    return Needs(seconds, 900 + 0.04 * max(periods, default=0) + held, 5 + 0.2 * seconds)


def stage_needs(stage: str, cells: int) -> Needs:
    megabytes, minutes = {"tables": (0.3, 5), "figures": (0.1, 10), "report": (0.2, 5)}[stage]
    return Needs(5 + cells / 1000, 1200 + megabytes * cells, minutes + 0.002 * cells)
