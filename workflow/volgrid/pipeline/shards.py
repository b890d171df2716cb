"""Divide a study's assets into shards, which are the groups that one job handles, and estimate what each job needs.

`planning` uses the estimated CPU seconds to choose the number of shards, and the progress bar uses them too. The memory
and the run time are what a cluster is asked for at first, and a retry doubles them. No result depends on any of this.
A walk is one model's walk-forward run on one series, and a `leaf` is the spec of a model that has no parts.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from volgrid.core.files import digest
from volgrid.data.facts import AssetFacts
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.plugins import loaded_sources, plugin_file
from volgrid.engine.user_code import is_user_file
from volgrid.evaluation.tables import Topic
from volgrid.models.base import Model
from volgrid.models.learners.user_regressors import Regressor
from volgrid.pipeline.plan import JobResources
from volgrid.run.walk_tasks import WalkTask
from volgrid.study.definition import Study

# The software that a model needs. Each has its own rule, `fit_<environment>`, with its own resources.
Environment = Literal["builtin", "network", "foundation", "plugin"]
GPU_ENVIRONMENTS = ("network", "foundation")
NETWORK_LIBRARIES = {"keras", "tensorflow", "torch", "jax"}


class JobOverhead(NamedTuple):
    """What a job with no work needs, and the minutes that a cluster is asked for per estimated second of work."""

    start_seconds: float
    megabytes: float
    minutes: float
    minutes_per_second: float

    def with_work(self, seconds: float, megabytes: float, gpus: int = 0) -> JobResources:
        return JobResources(
            seconds=self.start_seconds + seconds,
            megabytes=self.megabytes + megabytes,
            minutes=self.minutes + self.minutes_per_second * seconds,
            gpus=gpus,
        )


# The run times allow a dozen times the estimate or more, since a job that is killed costs more than a generous request.
FIT_JOBS = {
    "builtin": JobOverhead(start_seconds=1, megabytes=900, minutes=5, minutes_per_second=0.2),
    "network": JobOverhead(start_seconds=7, megabytes=2000, minutes=10, minutes_per_second=0.4),
    "foundation": JobOverhead(start_seconds=7, megabytes=2000, minutes=10, minutes_per_second=0.4),
    "plugin": JobOverhead(start_seconds=1, megabytes=2000, minutes=20, minutes_per_second=0.4),
}
TRAINING_JOB = JobOverhead(start_seconds=1, megabytes=1500, minutes=10, minutes_per_second=0.2)
SCORING_JOB = JobOverhead(start_seconds=1, megabytes=900, minutes=5, minutes_per_second=0.5)
STUDY_JOB = JobOverhead(start_seconds=3, megabytes=1200, minutes=5, minutes_per_second=2)
FIGURES_JOB = STUDY_JOB._replace(minutes=10)

# Where work is divided, a shard's mean work is this many times what its process takes to start, or up to twice that.
# Smaller shards would spread better over cores, but waste more on starting.
WORK_PER_START = 20

# The measured CPU seconds of one refit. A model takes the figure of the nearest built-in kind that it extends.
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
# The seconds of a refit of a model that extends none of those kinds.
NETWORK_REFIT_SECONDS = 0.15
OTHER_REFIT_SECONDS = 0.02
# A refit is taken to cost those seconds times (1 + the periods in its window / this number).
PERIODS_PER_REFIT_COST = 1000
# What any walk of one series costs beside its refits.
WALK_OVERHEAD_SECONDS = 0.01
# The seconds to train a panel model, and to forecast with one, for each period of each asset.
TRAINING_SECONDS_PER_PERIOD = 2e-5
PANEL_SECONDS_PER_PERIOD = 2e-5
# The seconds to score one forecast, which is one period of one model, estimator and horizon.
TOPIC_SECONDS_PER_FORECAST: dict[Topic, float] = {"losses": 1.2e-6, "tests": 1.2e-6, "regimes": 0.5e-6, "risk": 2e-6}
PORTFOLIO_SECONDS_PER_FORECAST = 2e-5
# The seconds of a rule that gathers all assets, for each cell (one asset, estimator, horizon and model).
STUDY_SECONDS_PER_CELL = 1e-3

# The memory of a job that holds one asset at a time, for each period of its longest asset.
FIT_MEGABYTES_PER_PERIOD = 0.03
SCORING_MEGABYTES_PER_PERIOD = 0.04
# The memory of a panel model that holds all assets' paths, for each period. It grows in proportion once the paths
# are longer than `PANEL_MEMORY_STEPS`.
PANEL_MEGABYTES_PER_PERIOD = 1e-3
PANEL_MEMORY_STEPS = 22
# The memory of the job that trains a panel model, for each period of all assets.
TRAINING_MEGABYTES_PER_PERIOD = 5e-5
# The memory of a portfolio, which holds all its assets' forecasts at once.
PORTFOLIO_MEGABYTES_PER_FORECAST = 6e-5
# The memory of the rules that gather all assets.
STUDY_MEGABYTES_PER_CELL = {
    "rank_models": 0.03,
    "tabulate_regimes": 0.01,
    "draw_figures": 0.03,
    "write_paper": 0.02,
    "write_report": 0.04,
}

# `volgrid update` spends this long on adding a day to one walk, and on the forecasts from that day.
NEW_DAY_SECONDS = 0.03
# An update with less work than this stays in one process, since further processes would not repay their start.
MIN_PARALLEL_UPDATE_SECONDS = 6
# A longer update gives each core this many batches of assets, so that the cores finish at about the same time.
BATCHES_PER_CORE = 4


def environment_of(leaf: ModelSpec) -> Environment:
    """Return the environment that a model needs. A plug-in that imports a neural network library needs "network"."""
    if "foundation" in leaf.description.builtin_kinds:
        return "foundation"
    if leaf.trains_network:
        return "network"
    if plugin_file(leaf.kind):
        libraries = {name.split(".")[0] for name in loaded_sources(leaf.kind).external_modules}
        return "network" if libraries & NETWORK_LIBRARIES else "plugin"
    model = leaf.model
    return "plugin" if isinstance(model, Regressor) and is_user_file(model.source_file) else "builtin"


def uses_gpu(study: Study, leaf: ModelSpec) -> bool:
    return study.settings.gpu and environment_of(leaf) in GPU_ENVIRONMENTS


def shard_count(seconds: float, environment: Environment = "builtin") -> int:
    """Return the number of shards for this much work.

    It is a power of two, so that a finer division only splits the shards of a coarser division.
    """
    shard_seconds = WORK_PER_START * FIT_JOBS[environment].start_seconds
    return int(2 ** math.floor(math.log2(max(seconds / shard_seconds, 1))))


def divide(assets: Sequence[str], count: int) -> dict[str, list[str]]:
    """Divide the assets into about `count` shards, with names such as `3of8`.

    An asset's shard follows from a hash of its name, so that a new asset moves no other asset. With at most two to a
    shard, hashing would be too uneven, so each asset is then a shard of its own.
    """
    if count > 1 and len(assets) <= 2 * count:
        return {asset: [asset] for asset in assets}
    shards: dict[str, list[str]] = {}
    for asset in assets:
        shards.setdefault(f"{int(digest(asset), 16) % count + 1}of{count}", []).append(asset)
    return shards


def walk_seconds(task: WalkTask, model: Model, periods: int) -> float:
    """Estimate the CPU seconds of one task's walk, on a series of this many periods."""
    if task.leaf.is_panel:
        return PANEL_SECONDS_PER_PERIOD * periods
    measured = (REFIT_SECONDS[kind] for kind in task.leaf.description.builtin_kinds if kind in REFIT_SECONDS)
    refit_seconds = next(measured, NETWORK_REFIT_SECONDS if task.leaf.trains_network else OTHER_REFIT_SECONDS)
    schedule = task.window_spec.schedule(periods, model)
    relative_costs = 1 + (schedule.ends - schedule.starts) / PERIODS_PER_REFIT_COST
    return float(WALK_OVERHEAD_SECONDS + refit_seconds * relative_costs.sum())


def fit_needs(
    study: Study, environment: Environment, seconds: float, periods: Sequence[int], holds_all_assets: bool
) -> JobResources:
    """Return what a job needs for so many `seconds` of walks, on assets with these numbers of `periods`."""
    if holds_all_assets:
        megabytes = PANEL_MEGABYTES_PER_PERIOD * sum(periods) * max(study.settings.max_horizon / PANEL_MEMORY_STEPS, 1)
    else:
        megabytes = FIT_MEGABYTES_PER_PERIOD * max(periods)
    return FIT_JOBS[environment].with_work(
        seconds, megabytes, gpus=int(study.settings.gpu and environment in GPU_ENVIRONMENTS)
    )


def training_needs(periods: int) -> JobResources:
    """Return what it takes to train a panel model on this many periods, counted over all assets."""
    return TRAINING_JOB.with_work(TRAINING_SECONDS_PER_PERIOD * periods, TRAINING_MEGABYTES_PER_PERIOD * periods)


def scoring_needs(study: Study, periods: Sequence[int], topic: Topic | None) -> JobResources:
    """Return what it takes to make one topic's tables for some assets or, without a topic, to score their portfolio.

    `periods` has the number of periods of each asset.
    """
    forecasts = len(study.estimators) * len(study.models) * len(study.settings.outlook_horizons) * sum(periods)
    megabytes = SCORING_MEGABYTES_PER_PERIOD * max(periods, default=0)
    if topic:
        return SCORING_JOB.with_work(forecasts * TOPIC_SECONDS_PER_FORECAST[topic], megabytes)
    return SCORING_JOB.with_work(
        forecasts * PORTFOLIO_SECONDS_PER_FORECAST, megabytes + PORTFOLIO_MEGABYTES_PER_FORECAST * forecasts
    )


def study_job_needs(rule: str, cells: int) -> JobResources:
    """Return what one of the rules that gather all assets needs, in a study with this many cells."""
    overhead = FIGURES_JOB if rule == "draw_figures" else STUDY_JOB
    return overhead.with_work(STUDY_SECONDS_PER_CELL * cells, STUDY_MEGABYTES_PER_CELL[rule] * cells)


def update_batches(study: Study, assets: Mapping[str, AssetFacts], cores: int) -> list[list[str]]:
    """Divide an update's assets among processes. They stay in one batch unless the work repays further processes."""
    names = list(assets)
    walks_per_asset = len(study.leaves) * len(study.estimators)
    if NEW_DAY_SECONDS * walks_per_asset * len(names) < MIN_PARALLEL_UPDATE_SECONDS:
        return [names]
    batch_count = min(BATCHES_PER_CORE * cores, len(names))
    return [names[first::batch_count] for first in range(batch_count)]
