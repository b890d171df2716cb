"""Processes that do the jobs' work. One keeps its imports for the next job, and its crash harms no other."""

import atexit
import gc
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar, cast

from volgrid.errors import VolgridError
from volgrid.progress import progress

T = TypeVar("T")
# The matrices are small, and one thread gives the same sums on any core count.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class WorkerDied(VolgridError):
    """The process crashed, or was killed."""


class _Worker:
    def __init__(self, start_method: str) -> None:
        context: Any = multiprocessing.get_context(start_method)
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, os.getpid()))
        self.process.start()
        theirs.close()

    def call(self, function: Callable[..., Any], arguments: Sequence[Any], log: Path | None) -> Any:
        try:
            self.pipe.send((Path.cwd(), log, function, arguments))
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
        status = self.process.exitcode
        if status in (-signal.SIGINT, -signal.SIGTERM):
            raise VolgridError("the work was stopped")
        how = f"the signal {signal.Signals(-status).name}" if status < 0 else f"the exit status {status}"
        raise WorkerDied(f"its process ended with {how}, as when it crashes or runs out of memory")

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


_idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
_started: list[_Worker] = []


def _start(start_method: str) -> _Worker:
    _started.append(worker := _Worker(start_method))
    return worker


@atexit.register
def _stop_all() -> None:
    for worker in _started:
        worker.stop()


def fork(count: int) -> None:
    """Start workers that share this process's imports. That is safe only on Linux, and before any thread starts."""
    for _ in range(count if sys.platform == "linux" and threading.active_count() == 1 else 0):
        _idle.put(_start("fork"))


def call(function: Callable[..., T], *arguments: Any, log: Path | None = None, alone: bool = False) -> T:
    """In a worker, which prints to the `log`. With `alone`, it is a new one that does nothing else."""
    worker = None
    with suppress(queue.Empty):
        while not alone and not (worker and worker.process.is_alive()):
            worker = _idle.get_nowait()
    worker = worker if worker and worker.process.is_alive() else _start("spawn")
    result = worker.call(function, arguments, log)
    if alone:
        worker.stop()
    else:
        _idle.put(worker)
    if isinstance(result, Exception):
        raise result
    return cast(T, result)


def each(label: str, function: Callable[[Any], T], items: Sequence[Any], cores: int) -> list[T]:
    """Apply a function that uses `call` to so many items at a time."""
    threads = ThreadPoolExecutor(cores)
    try:
        done = threads.map(function, items) if min(cores, len(items)) > 1 else map(function, items)
        return list(progress(label, done, len(items)))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _serve(pipe: Connection, parent: int) -> None:
    def end_with_parent() -> None:
        """Or this process could overwrite the files of a later run."""
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.update(ONE_THREAD)
    spare_the_collector()
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_answer(*pipe.recv()))


def _answer(folder: Path, log: Path | None, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    try:
        os.chdir(folder)
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("a") as stream:
                os.dup2(stream.fileno(), 1)
                os.dup2(stream.fileno(), 2)
        return function(*arguments)
    except (VolgridError, OSError, MemoryError) as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())


def spare_the_collector() -> None:
    """Collect garbage seldom, and not at exit. Scanning libraries' objects costs a short job a third of its time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
