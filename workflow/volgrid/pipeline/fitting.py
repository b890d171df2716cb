"""Run batches of walks. Each batch has a process of its own, so that even a crash costs only one walk."""

import os
import signal
import sys
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from volgrid.api.inputs import Prepared, Refused
from volgrid.api.walks import NOT_IN_PANEL, Task, reason_of, walk_panel_task, walk_task
from volgrid.engine.panel_harness import PanelBookmark
from volgrid.engine.plugins import forget_plugins, plugin_file
from volgrid.engine.resuming import Bookmark
from volgrid.engine.walk import Walk
from volgrid.errors import VolgridError
from volgrid.files import atomic
from volgrid.models.networks.device import VARIABLE
from volgrid.pipeline import store
from volgrid.pipeline.job import new_processes, watch_parent
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.sources import model_digest

# How a worker ends when the fault is the machine's, such as a full disk, and not a model's.
CANNOT_GO_ON = 75


def run_batches(plan: Plan, names: Sequence[str], cores: int, tell: Callable[[str], None] = lambda text: None) -> None:
    """Afterwards each task has either its stored walk or a record of its failure."""
    waiting = deque(
        (name, [t for t in plan.fit_batches[name].tasks if not plan.walks[t].file.exists()]) for name in names
    )
    for _, tasks in waiting:
        for task in tasks:
            plan.failure(task).unlink(missing_ok=True)
    running: dict[int, tuple[BaseProcess, str, list[Task]]] = {}
    while waiting or running:
        while waiting and len(running) < cores:
            name, tasks = waiting.popleft()
            if tasks:
                context = new_processes(fresh=plugin_file(tasks[0].leaf.kind) is not None)
                process = context.Process(target=_work, args=(plan, tasks, _log(plan, name)))
                process.start()
                running[process.sentinel] = process, name, tasks
        tell(f"Forecasting: {len(names) - len(waiting) - len(running)} of {len(names)} batches done")
        for sentinel in wait(list(running), timeout=5) if running else ():
            assert isinstance(sentinel, int)
            process, name, tasks = running.pop(sentinel)
            process.join()
            if left := [t for t in tasks if not (plan.walks[t].file.exists() or plan.failure(t).exists())]:
                _record_failure(plan, left[0], _cause_of_death(process.exitcode or 0, _log(plan, name)))
                waiting.append((name, left[1:]))


def stored_walk(plan: Plan, task: Task) -> Walk:
    if task in plan.faults:
        raise VolgridError(plan.faults[task])
    if plan.failure(task).exists():
        raise VolgridError(plan.failure(task).read_text(encoding="utf-8"))
    file, part = plan.walks[task].file, _walk_part(task.asset if task.leaf.is_panel else "")
    walk: Walk | None = store.find(file, part)
    if walk is not None:
        return walk
    if task.leaf.is_panel and store.find(file):
        raise VolgridError(NOT_IN_PANEL)
    raise OSError(f"{file} was changed during this run; run the study again")


def _walk_part(asset: str) -> str:
    return f"walk {asset}"


def _log(plan: Plan, batch: str) -> Path:
    return plan.root / "logs" / "models" / f"{batch}.log"


def _cause_of_death(status: int, log: Path) -> str:
    if status in (CANNOT_GO_ON, -signal.SIGINT, -signal.SIGTERM):
        raise VolgridError(f"the work was stopped, or the disk is full; see {log}")
    how = f"the signal {signal.Signals(-status).name}" if status < 0 else f"the exit status {status}"
    return f"its process ended with {how}, as when it crashes or runs out of memory"


def _record_failure(plan: Plan, task: Task, reason: str) -> None:
    with atomic(plan.failure(task), sync=False) as temporary:
        temporary.write_text(reason, encoding="utf-8")


def _work(plan: Plan, tasks: list[Task], log: Path) -> None:
    watch_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a") as stream:
            os.dup2(stream.fileno(), 1)
            os.dup2(stream.fileno(), 2)
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        os.environ[VARIABLE] = str(int(plan.walks[tasks[0]].gpu))
        data = lru_cache(maxsize=1)(partial(_usable_data, plan))
        wanted = {walk.file for walk in plan.walks.values()}
        for task in tasks:
            _walk(plan, task, data, wanted)
    except (OSError, VolgridError):
        traceback.print_exc()
        os._exit(CANNOT_GO_ON)


def _usable_data(plan: Plan, asset: str) -> Prepared:
    found = store.load(plan.data_files[asset])
    usable = found.earlier if isinstance(found, Refused) else found
    assert isinstance(usable, Prepared)
    return usable


def _walk(plan: Plan, task: Task, data: Callable[[str], Prepared], wanted: set[Path]) -> None:
    place = plan.walks[task]
    earlier = earlier_bookmark(place.earlier)
    markets = plan.panels.get(replace(task, asset=""), {})
    series = {asset: data(asset).series[task.estimator] for asset in markets or [task.asset]}
    if place.runtime == "plugin":
        forget_plugins()
    bookmark: Bookmark | PanelBookmark
    try:
        _check_sources(plan, task)
        if task.leaf.is_panel:
            bookmark = walk_panel_task(task, plan.study, series, markets, earlier)
        else:
            bookmark = walk_task(task, plan.study, data(task.asset), len(plan.assets) + len(plan.refused), earlier)
        _check_sources(plan, task)
    except BaseException as error:  # A user's model can raise anything, or call sys.exit.
        print(f"{task.leaf.kind} on {task.asset}, {task.estimator}:\n{traceback.format_exc()}", flush=True)
        _record_failure(plan, task, reason_of(error))
        return
    # Scoring reads one walk at a time, and needs nothing else of the bookmark.
    if isinstance(bookmark, PanelBookmark):
        store.save(place.file, replace(bookmark, walks={}), {_walk_part(a): w for a, w in bookmark.walks.items()})
    else:
        store.save(place.file, (bookmark.inputs, bookmark.fits), {_walk_part(""): bookmark.walk})
    if place.earlier and place.earlier not in wanted:
        place.earlier.unlink(missing_ok=True)


def earlier_bookmark(file: Path | None) -> Any:
    """A Bookmark, a PanelBookmark, or None."""
    if file is None or not store.is_whole(file):
        return None
    saved = store.load(file)
    if isinstance(saved, PanelBookmark):
        walks = {asset: store.find(file, _walk_part(asset)) for asset in saved.inputs}
        return replace(saved, walks={asset: walk for asset, walk in walks.items() if walk})
    return Bookmark(store.load(file, _walk_part("")), *saved)


def _check_sources(plan: Plan, task: Task) -> None:
    """A walk is stored under the digest of the code that was planned, so other code must not make it."""
    if model_digest(task.leaf) != plan.walks[task].code:
        raise VolgridError("its source or file changed during this run; run the study again")
