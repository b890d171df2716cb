"""The jobs that fit models and write their forecasts."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from volgrid.core.errors import ERROR, OUT_OF_MEMORY, Notice, VolgridError, notice_of
from volgrid.core.lazy import Lazy
from volgrid.engine.panel_training import Training
from volgrid.engine.proxy_history import borrowed_records
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.models.networks.device import GPU_VARIABLE
from volgrid.pipeline import store
from volgrid.pipeline.forecast_files import BORROWED, ForecastFolders, walk_name, window_spec_name, write_borrowed
from volgrid.pipeline.locking import end_with_run
from volgrid.pipeline.outputs import FitReport
from volgrid.pipeline.walk_cache import WalkCache
from volgrid.run.study_run import Run
from volgrid.run.walker import Walker
from volgrid.run.walks import Task, tasks_of

# The files of forecasts that a shared task gives, by asset, or the reasons that it gives none.
Files = Callable[[Task], Mapping[Task, Path | Notice]]


def train_panel(saved: WalkCache, output: str | Path) -> None:
    """Train a model such as `pooled` on all assets. The output has a file for each window spec."""
    failed = {}
    with store.new_folder(Path(output)) as folder:
        for window_spec in dict.fromkeys(task.window_spec for task in _tasks(saved, saved.stored.data.assets)):
            try:
                store.link(saved.training(window_spec), folder / window_spec_name(window_spec))
            except VolgridError as error:
                failed[window_spec_name(window_spec)] = notice_of(error)
        FitReport(failed, saved.user_modules).write(folder)


def forecast_shard(
    saved: WalkCache,
    assets: Sequence[str],
    training: Sequence[str],
    output: str | Path,
    gpus: int = 0,
    is_last_attempt: bool = False,
) -> None:
    """Write a file for each walk of these assets. `training` has the output of `train_panel`, if the model needs it.

    A crash or a lack of memory fails the job, so that it is tried again. At the last attempt it costs only its walk.
    """
    os.environ[GPU_VARIABLE] = str(min(gpus, 1))
    tasks, failed = _tasks(saved, assets), {}
    files: Files = partial(_member_files, saved, _trainings(Path(training[0]))) if training else saved.files
    shared = {task: task if training else task.shared for task in tasks}
    crashed = dict(_crashes(files, dict.fromkeys(shared.values()), saved.stored.root)) if is_last_attempt else {}
    made: dict[Task, Path | Notice] = {}
    with store.new_folder(Path(output)) as folder:
        for task in tasks:
            if task not in made and shared[task] not in crashed:
                made |= files(shared[task])
            file, name = crashed.get(shared[task]) or made.pop(task), walk_name(saved.stored.study, task)
            if isinstance(file, Path):
                store.link(file, folder / f"{name}.parquet")
                if (borrowed := file.with_stem(file.stem + BORROWED)).exists():
                    store.link(borrowed, folder / f"{name}{BORROWED}.parquet")
            elif file.kind == OUT_OF_MEMORY and not is_last_attempt:
                raise MemoryError(file.text)
            else:
                failed[name] = file
        FitReport(failed, saved.user_modules).write(folder)


def lend_history(saved: WalkCache, training: str, forecasts: Sequence[str], output: str | Path) -> None:
    """Write the track record that each young asset borrows from older ones."""
    study, data, trained = saved.stored.study, saved.stored.data, _trainings(Path(training))
    folders, tasks = ForecastFolders(study, forecasts), _tasks(saved, data.assets)
    with store.new_folder(Path(output)) as folder:
        for window_spec in dict.fromkeys(task.window_spec for task in tasks):
            made = {task.asset: task for task in tasks if task.window_spec == window_spec and folders.has_file(task)}
            if made:
                walker = Walker(study, data, Task("", saved.estimator, saved.leaf, window_spec))
                young, walks = trained(window_spec)[0].schedule.young, _walks(folders.run(saved.stored), made)
                for asset, record in borrowed_records(young, walks, walker.panel(walker.series, walker.markets)):
                    write_borrowed(folder / f"{walk_name(study, made[asset])}{BORROWED}.parquet", record)


def _walks(run: Run, tasks: Mapping[str, Task]) -> Lazy[Walk]:
    return Lazy(tasks, lambda asset: run.walk(tasks[asset]))


def _tasks(saved: WalkCache, assets: Iterable[str]) -> list[Task]:
    study, data = saved.stored.study, saved.stored.data
    tasks = (task for asset in assets for task in tasks_of(study, data, asset))
    return [task for task in tasks if task.estimator == saved.estimator and task.leaf == saved.leaf]


def _trainings(folder: Path) -> Callable[[WindowSpec], tuple[Training, str]]:
    """Gives the training under a window spec, with its digest, or raises the reason that it failed."""
    failed, digests = FitReport.read(folder).failed, store.contents(folder)

    @cache
    def trained(window_spec: WindowSpec) -> tuple[Training, str]:
        name = window_spec_name(window_spec)
        if name in failed:
            raise VolgridError(failed[name])
        return store.load(folder / name)[0], digests[name]

    return trained


def _member_files(
    saved: WalkCache, trained: Callable[[WindowSpec], tuple[Training, str]], task: Task
) -> dict[Task, Path | Notice]:
    return {task: saved.member_file(task, trained)}


def _crashes(files: Files, tasks: Iterable[Task], root: Path) -> Iterator[tuple[Task, Notice]]:
    """Try each walk in a process of its own, and give those that end it. The others are then saved."""

    def attempt(task: Task) -> None:
        end_with_run(root)
        files(task)

    for task in tasks:
        process = multiprocessing.get_context("fork").Process(target=attempt, args=(task,))
        process.start()
        process.join()
        if status := process.exitcode:
            how = f"the signal {signal.Signals(-status).name}" if status < 0 else f"the exit status {status}"
            yield task, Notice(ERROR, f"its process ended with {how}, as when it crashes or runs out of memory")
