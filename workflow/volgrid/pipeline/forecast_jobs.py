"""The work of the forecasting rules. Their scripts call these functions, and so does `volgrid update`.

A job handles the one model and estimator of its `WalkCache`, and fills an output folder. `forecast_shard` writes the
walks (the model's walk-forward forecasts of one series each) of a shard, which is a group of assets. For a model such
as `pooled`, `train_panel` runs before the shards and `build_proxy_history` after them. A series can have several walks,
one for each window spec (first training length and rolling window). A `FitReport` lists the walks or fits that failed.
"""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from volgrid.core.errors import ERROR, OUT_OF_MEMORY, Notice, VolgridError, failure_notice
from volgrid.core.lazy import LazyMapping
from volgrid.engine.proxy_history import proxy_histories
from volgrid.engine.walk import WindowSpec
from volgrid.models.networks.device import GPU_VARIABLE
from volgrid.pipeline import store
from volgrid.pipeline.forecast_files import (
    PROXY_SUFFIX,
    ForecastFolders,
    walk_file_stem,
    window_spec_name,
    write_proxy_history,
)
from volgrid.pipeline.locking import exit_when_run_ends
from volgrid.pipeline.outputs import FitReport
from volgrid.pipeline.walk_cache import LoadedTraining, WalkCache
from volgrid.run.walk_tasks import ALL_ASSETS, WalkTask, tasks_for_asset

# A function that makes the walk of one task, or the walks of all assets at once. It returns the file of forecasts, or
# the reason for none, under each single asset's task.
TaskRunner = Callable[[WalkTask], Mapping[WalkTask, Path | Notice]]


def train_panel(walk_cache: WalkCache, output: str | Path, is_last_attempt: bool = False) -> None:
    """Make all the refits of a model such as `pooled` on all assets, and write one file of fits for each window spec.

    A lack of memory fails the job, so that Snakemake tries it again with more. The last attempt only reports it.
    """
    tasks = _tasks(walk_cache, walk_cache.stored.data.assets)
    failed = {}
    with store.new_folder(output) as folder:
        for window_spec in dict.fromkeys(task.window_spec for task in tasks):
            try:
                store.link(walk_cache.training_file(window_spec), folder / window_spec_name(window_spec))
            except VolgridError as error:
                failed[window_spec_name(window_spec)] = _final_failure(failure_notice(error), is_last_attempt)
        FitReport(failed, walk_cache.user_modules).write(folder)


def forecast_shard(
    walk_cache: WalkCache,
    assets: Sequence[str],
    training_folders: Sequence[str],
    output: str | Path,
    gpus: int = 0,
    is_last_attempt: bool = False,
) -> None:
    """Write a file for each walk of these assets.

    `training_folders` holds the output of `train_panel` if the model has such a job, and is otherwise empty.
    A crash or a lack of memory fails the job, so that Snakemake tries it again with more memory. At the last attempt,
    only the walk that caused it fails, or every walk if a panel model makes them all at once.
    """
    os.environ[GPU_VARIABLE] = str(min(gpus, 1))  # "1" says that the job was given a GPU, and "0" that it was not.
    run_task: TaskRunner = walk_cache.forecast_files
    if training_folders:
        run_task = partial(walk_cache.files_from_training, _training_loader(training_folders[0]))
    # Each asset's task is run itself, unless a panel model without a training job makes all assets' walks in one task.
    made_by = {task: task if training_folders else task.shared for task in _tasks(walk_cache, assets)}
    crashes = _find_crashes(run_task, made_by.values(), walk_cache.stored.root) if is_last_attempt else {}
    files: dict[WalkTask, Path | Notice] = {}
    failed = {}
    with store.new_folder(output) as folder:
        for task, task_to_run in made_by.items():
            if task not in files and task_to_run not in crashes:
                files |= run_task(task_to_run)
            file = crashes.get(task_to_run) or files.pop(task)
            stem = walk_file_stem(walk_cache.stored.study, task)
            if isinstance(file, Path):
                store.link(file, folder / f"{stem}.parquet")
                # A panel model that makes all walks at once has saved any proxy histories with them.
                proxy_file = file.with_stem(file.stem + PROXY_SUFFIX)
                if proxy_file.exists():
                    store.link(proxy_file, folder / f"{stem}{PROXY_SUFFIX}.parquet")
            else:
                failed[stem] = _final_failure(file, is_last_attempt)
        FitReport(failed, walk_cache.user_modules).write(folder)


def build_proxy_history(
    walk_cache: WalkCache, training_folder: str, forecast_folders: Sequence[str], output: str | Path
) -> None:
    """Write a proxy history for each asset with a short history, if there are older assets to take one from.

    A proxy history is the rescaled forecasts and returns of similar older assets, which supply the past forecast errors
    for the asset's VaR. `training_folder` is the output of `train_panel`, and `forecast_folders` are the outputs of
    `forecast_shard` for all the model's shards. Nothing is fitted, and there is no `FitReport`.
    """
    stored = walk_cache.stored
    load_training = _training_loader(training_folder)
    folders = ForecastFolders(stored.study, forecast_folders)
    finished_tasks = [task for task in _tasks(walk_cache, stored.data.assets) if folders.has_file(task)]

    def write_histories(window_spec: WindowSpec, folder: Path) -> None:
        tasks = {task.asset: task for task in finished_tasks if task.window_spec == window_spec}
        walks = LazyMapping(tasks, lambda asset: folders.build_run(stored).walk(tasks[asset]))
        schedule = load_training(window_spec).training.schedule
        panel = walk_cache.walker(WalkTask(ALL_ASSETS, walk_cache.estimator, walk_cache.leaf, window_spec)).lazy_panel()
        for asset, history in proxy_histories(walks, schedule.short_history_assets, panel):
            write_proxy_history(folder / f"{walk_file_stem(stored.study, tasks[asset])}{PROXY_SUFFIX}.parquet", history)

    with store.new_folder(output) as folder:
        for window_spec in dict.fromkeys(task.window_spec for task in finished_tasks):
            write_histories(window_spec, folder)


def _final_failure(failure: Notice, is_last_attempt: bool) -> Notice:
    """Return a failure for the job's report, or raise MemoryError if another attempt with more memory may cure it."""
    if failure.kind == OUT_OF_MEMORY and not is_last_attempt:
        raise MemoryError(failure.text)
    return failure


def _tasks(walk_cache: WalkCache, assets: Iterable[str]) -> list[WalkTask]:
    """Return these assets' tasks for the cache's model and estimator."""
    tasks = (
        task for asset in assets for task in tasks_for_asset(walk_cache.stored.study, walk_cache.stored.data, asset)
    )
    return [task for task in tasks if task.estimator == walk_cache.estimator and task.leaf == walk_cache.leaf]


def _training_loader(folder: str) -> Callable[[WindowSpec], LoadedTraining]:
    """Return a function that reads a window spec's fits from an output of `train_panel`, or raises why they failed."""
    failed = FitReport.read(Path(folder)).failed
    digests = store.listed_digests(Path(folder))

    @cache
    def load_training(window_spec: WindowSpec) -> LoadedTraining:
        name = window_spec_name(window_spec)
        if name in failed:
            raise VolgridError(failed[name])
        training, _markets = store.load(Path(folder, name))
        return LoadedTraining(training, digests[name])

    return load_training


def _find_crashes(run_task: TaskRunner, tasks: Iterable[WalkTask], root: Path) -> dict[WalkTask, Notice]:
    """Run each distinct task in a process of its own, and return a notice for each task that kills its process.

    The other tasks save their walks, so running them again afterwards costs little.
    """

    def attempt(task: WalkTask) -> None:
        exit_when_run_ends(root)  # A forked process does not inherit the job's thread that watches for that.
        run_task(task)

    crashes = {}
    for task in dict.fromkeys(tasks):
        process = multiprocessing.get_context("fork").Process(target=attempt, args=(task,))
        process.start()
        process.join()
        if status := process.exitcode:
            how = f"the signal {signal.Signals(-status).name}" if status < 0 else f"the exit status {status}"
            crashes[task] = Notice(ERROR, f"its process ended with {how}, as when it crashes or runs out of memory")
    return crashes
