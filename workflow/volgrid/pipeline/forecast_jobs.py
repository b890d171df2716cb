"""The work of the forecasting rules: `train_panel`, the `fit_*` rules and `build_proxy_history`.

Each job handles one model and one estimator, and gets its walks (walk-forward forecasts of one series each) from a
`WalkCache`. Its output folder has a file for each result, and a `FitReport` of the failures. The rules' scripts call
these functions, and so does `volgrid update`.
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
from volgrid.run.walk_tasks import WalkTask, tasks_for_asset

# A function that carries out a task. For each asset's task, it returns the file of forecasts or the reason for none.
TaskRunner = Callable[[WalkTask], Mapping[WalkTask, Path | Notice]]


def train_panel(walk_cache: WalkCache, output: str | Path) -> None:
    """Train a model such as `pooled` on all assets. The output has one file for each window spec."""
    tasks = _tasks(walk_cache, walk_cache.stored.data.assets)
    failed = {}
    with store.new_folder(output) as folder:
        for window_spec in dict.fromkeys(task.window_spec for task in tasks):
            try:
                store.link(walk_cache.training_file(window_spec), folder / window_spec_name(window_spec))
            except VolgridError as error:
                failed[window_spec_name(window_spec)] = failure_notice(error)
        FitReport(failed, walk_cache.user_modules).write(folder)


def forecast_shard(
    walk_cache: WalkCache,
    assets: Sequence[str],
    training: Sequence[str],
    output: str | Path,
    gpus: int = 0,
    is_last_attempt: bool = False,
) -> None:
    """Write a file for each walk of these assets.

    `training` holds the output folder of `train_panel` if the model has one, and is otherwise empty.
    A crash or a lack of memory fails the job, so that Snakemake tries it again with more memory. At the last attempt,
    it fails only the walk that caused it.
    """
    os.environ[GPU_VARIABLE] = str(min(gpus, 1))
    run_task: TaskRunner = walk_cache.forecast_files
    if training:
        run_task = partial(walk_cache.files_from_training, _training_loader(training[0]))
    # A panel model without a separate training makes all assets' walks in one shared task.
    to_run = {task: task if training else task.shared for task in _tasks(walk_cache, assets)}
    crashes = _find_crashes(run_task, dict.fromkeys(to_run.values()), walk_cache.stored.root) if is_last_attempt else {}
    files: dict[WalkTask, Path | Notice] = {}
    failed = {}
    with store.new_folder(output) as folder:
        for task, shared_task in to_run.items():
            if task not in files and shared_task not in crashes:
                files |= run_task(shared_task)
            file = crashes.get(shared_task) or files.pop(task)
            stem = walk_file_stem(walk_cache.stored.study, task)
            if isinstance(file, Path):
                store.link(file, folder / f"{stem}.parquet")
                proxy_file = file.with_stem(file.stem + PROXY_SUFFIX)
                if proxy_file.exists():
                    store.link(proxy_file, folder / f"{stem}{PROXY_SUFFIX}.parquet")
            elif file.kind == OUT_OF_MEMORY and not is_last_attempt:
                raise MemoryError(file.text)
            else:
                failed[stem] = file
        FitReport(failed, walk_cache.user_modules).write(folder)


def build_proxy_history(walk_cache: WalkCache, training: str, forecasts: Sequence[str], output: str | Path) -> None:
    """Write each young asset's proxy history: the past forecast errors that it takes from similar, older assets.

    `training` is the output folder of `train_panel`, and `forecasts` are those of all the model's shards.
    """
    stored = walk_cache.stored
    load_training = _training_loader(training)
    folders = ForecastFolders(stored.study, forecasts)
    finished_tasks = [task for task in _tasks(walk_cache, stored.data.assets) if folders.has_file(task)]

    def write_histories(window_spec: WindowSpec, folder: Path) -> None:
        tasks = {task.asset: task for task in finished_tasks if task.window_spec == window_spec}
        walks = LazyMapping(tasks, lambda asset: folders.as_run(stored).walk(tasks[asset]))
        young = load_training(window_spec).training.schedule.young
        walker = walk_cache.walker(WalkTask("", walk_cache.estimator, walk_cache.leaf, window_spec))
        for asset, history in proxy_histories(walks, young, walker.panel(walker.series, walker.markets)):
            write_proxy_history(folder / f"{walk_file_stem(stored.study, tasks[asset])}{PROXY_SUFFIX}.parquet", history)

    with store.new_folder(output) as folder:
        for window_spec in dict.fromkeys(task.window_spec for task in finished_tasks):
            write_histories(window_spec, folder)


def _tasks(walk_cache: WalkCache, assets: Iterable[str]) -> list[WalkTask]:
    """Return these assets' tasks for the cache's model and estimator."""
    tasks = (
        task for asset in assets for task in tasks_for_asset(walk_cache.stored.study, walk_cache.stored.data, asset)
    )
    return [task for task in tasks if task.estimator == walk_cache.estimator and task.leaf == walk_cache.leaf]


def _training_loader(folder: str) -> Callable[[WindowSpec], LoadedTraining]:
    """Return a function that reads a window spec's training from an output of `train_panel`, or raises its failure."""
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
    """Run each task in a process of its own, and return a notice for each that kills its process.

    The other tasks save their walks, so running them again afterwards costs little.
    """

    def attempt(task: WalkTask) -> None:
        exit_when_run_ends(root)
        run_task(task)

    crashes = {}
    for task in tasks:
        process = multiprocessing.get_context("fork").Process(target=attempt, args=(task,))
        process.start()
        process.join()
        if status := process.exitcode:
            how = f"the signal {signal.Signals(-status).name}" if status < 0 else f"the exit status {status}"
            crashes[task] = Notice(ERROR, f"its process ended with {how}, as when it crashes or runs out of memory")
    return crashes
