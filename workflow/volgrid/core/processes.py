"""Process-level tuning, and a parallel map for the work that is done outside Snakemake's jobs.

The commands and the jobs apply the thread and garbage-collector settings at start-up. Reading prices and `volgrid
update` use `parallel_map`.
"""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any, TypeVar

from volgrid.core.errors import VolgridError

Result = TypeVar("Result")
# Environment variables that give linear algebra one thread. The matrices are small, and a single thread rounds its sums
# in the same way on any number of cores.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# Net allocations between garbage collections. Scanning the libraries' objects at Python's default rate, and again at
# exit, costs a short job a third of its time.
ALLOCATIONS_PER_COLLECTION = 100_000


def reduce_garbage_collection() -> None:
    """Make this process collect garbage seldom, and not at all when it exits."""
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)


def available_cores() -> int:
    """Count the cores that this process may use, which on a cluster can be fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def parallel_map(label: str, function: Callable[[Any], Result], items: Sequence[Any], cores: int) -> list[Result]:
    """Apply a function to each item in up to `cores` processes, with a progress bar. The results keep their order."""
    from volgrid.core.progress import progress

    workers = min(cores, len(items))
    if workers <= 1:
        return list(progress(label, map(function, items), len(items)))

    # A forked process need not import the libraries again, which would take as long as much of the work.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), initializer=_end_with_parent) as pool:
        try:
            return list(progress(label, pool.map(function, items), len(items)))
        except BrokenExecutor:
            raise VolgridError("a process crashed or ran out of memory; try again with fewer --cores") from None


def _end_with_parent() -> None:
    """Make a worker exit at Ctrl-C or when its parent ends. An orphan would keep the lock on the results folder."""

    def wait_for_parent() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait_for_parent, daemon=True).start()
