"""How a study's assets are divided among jobs, and what each job needs."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from volgrid.core.files import digest
from volgrid.data.facts import AssetFacts
from volgrid.evaluation.tables import Topic
from volgrid.models.base import Model
from volgrid.pipeline.plan import Needs
from volgrid.run.walks import Task
from volgrid.study.definition import Study


class Runtime(NamedTuple):
    """What an empty job takes, and the minutes that a cluster allows it for each second of estimated work."""

    start_seconds: float
    megabytes: float
    minutes: float
    allowance: float


RUNTIMES = {
    "builtin": Runtime(1, 900, 5, 0.2),
    "network": Runtime(7, 2000, 10, 0.4),
    "foundation": Runtime(7, 2000, 10, 0.4),
    "plugin": Runtime(1, 2000, 20, 0.4),
}
# A shard's work is at least this many times what its process takes to start, and at most twice that.
WORK_PER_START = 20
# Measured CPU seconds of one refit on 1,000 periods. A model takes the figure of the nearest kind that it extends.
REFIT_SECONDS = {
    "imported": 0.0,
    **dict.fromkeys(["har", "har_wls", "harq", "shar", "har_j", "char", "har_x"], 2e-6),
    **dict.fromkeys(["log_har", "leverage_har", "log_har_x"], 5e-6),
    **dict.fromkeys(["ewma", "no_change"], 2e-4),
    **dict.fromkeys(["garch", "gjr_garch", "egarch", "garch_x"], 3e-4),
    "heavy": 4e-4,
    "realized_garch": 5e-4,
    **dict.fromkeys(["blend", "arfima", "figarch"], 0.002),
    "garch_midas": 0.004,
    "aparch": 0.005,
    "arima": 0.025,
    "boosting": 0.05,
    "random_forest": 0.08,
    **dict.fromkeys(["mlp", "regressor"], 0.1),
    "foundation": 0.5,
}
NETWORK_REFIT_SECONDS = 0.15
OTHER_REFIT_SECONDS = 0.02
# Seconds for each period of an asset: to train a panel model, and to forecast with it.
TRAINING_SECONDS, PANEL_SECONDS = 2e-5, 2e-5
# Seconds for each period, model, estimator and horizon.
TOPIC_SECONDS: dict[Topic, float] = {"losses": 1.2e-6, "tests": 1.2e-6, "regimes": 0.5e-6, "risk": 2e-6}
PORTFOLIO_SECONDS = 2e-5
# Megabytes for each period: of a panel model that holds all paths of 22 steps, of one that is trained apart,
# and of one of a portfolio's arrays.
PANEL_MEGABYTES, TRAINING_MEGABYTES, PORTFOLIO_MEGABYTES = 1e-3, 5e-5, 3e-5
# An update spends this long on one walk and its outlook. Beyond UPDATE_SECONDS in all, it shares the work among cores.
NEW_DAY_SECONDS, UPDATE_SECONDS, BATCHES_PER_CORE = 0.03, 6, 4
# For the rules that gather all assets: the megabytes for each cell, and the minutes of an empty job.
STUDY_NEEDS = {
    "rank_models": (0.03, 5),
    "tabulate_regimes": (0.01, 5),
    "draw_figures": (0.03, 10),
    "write_paper": (0.02, 5),
    "write_report": (0.04, 5),
}


def shard_count(seconds: float, runtime: str = "builtin") -> int:
    """A power of two, so that a finer division only splits the shards of a coarser one."""
    return int(2 ** math.floor(math.log2(max(seconds / (WORK_PER_START * RUNTIMES[runtime].start_seconds), 1))))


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
    schedule = task.window_spec.schedule(periods, model)
    usual = NETWORK_REFIT_SECONDS if task.leaf.trains_network else OTHER_REFIT_SECONDS
    kinds = [kind for kind in task.leaf.description.ancestors if kind in REFIT_SECONDS]
    refit_seconds = REFIT_SECONDS[kinds[0]] if kinds else usual
    return float(0.01 + refit_seconds * (1 + (schedule.ends - schedule.starts) / 1000).sum())


def fit_needs(study: Study, runtime: str, seconds: float, periods: Sequence[int], holds_all: bool) -> Needs:
    """A user's panel model `holds_all` its assets at once, and any other model one at a time."""
    empty, steps = RUNTIMES[runtime], max(study.settings.max_horizon / 22, 1)
    held = PANEL_MEGABYTES * sum(periods) * steps if holds_all else 0.03 * max(periods)
    gpus = int(study.settings.gpu and runtime in ("network", "foundation"))
    return Needs(seconds + empty.start_seconds, empty.megabytes + held, empty.minutes + empty.allowance * seconds, gpus)


def training_needs(periods: Sequence[int]) -> Needs:
    seconds = TRAINING_SECONDS * sum(periods)
    return Needs(seconds + 1, 1500 + TRAINING_MEGABYTES * sum(periods), 10 + 0.2 * seconds)


def score_needs(study: Study, periods: Sequence[int], topic: Topic | None) -> Needs:
    """Without a topic, of a portfolio."""
    forecasts = len(study.estimators) * len(study.models) * len(study.settings.outlook_horizons) * sum(periods)
    seconds = forecasts * (TOPIC_SECONDS[topic] if topic else PORTFOLIO_SECONDS)
    held = 0 if topic else 2 * PORTFOLIO_MEGABYTES * forecasts
    return Needs(seconds + 1, 900 + 0.04 * max(periods, default=0) + held, 5 + 0.5 * seconds)


def study_needs(rule: str, cells: int) -> Needs:
    megabytes, minutes = STUDY_NEEDS[rule]
    return Needs(3 + cells / 1000, 1200 + megabytes * cells, minutes + 0.002 * cells)


def update_batches(study: Study, assets: Mapping[str, AssetFacts], cores: int) -> list[list[str]]:
    """The assets of an update, in a single batch unless it is long enough to repay further processes."""
    names, walks = list(assets), len(study.leaves) * len(study.estimators)
    if NEW_DAY_SECONDS * walks * len(names) < UPDATE_SECONDS:
        return [names]
    return [batch for first in range(BATCHES_PER_CORE * cores) if (batch := names[first :: BATCHES_PER_CORE * cores])]
