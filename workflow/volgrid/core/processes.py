"""How volgrid's processes use the machine."""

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
# The matrices are small, and one thread gives the same sums on any core count.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def spare_the_collector() -> None:
    """Collect garbage seldom, and not at exit. Scanning libraries' objects costs a short job a third of its time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def in_parallel(label: str, function: Callable[[Any], Result], items: Sequence[Any], cores: int) -> list[Result]:
    """Apply a function to each item, with a progress bar. One core or one item needs no further process."""
    from volgrid.core.progress import progress

    if min(cores, len(items)) <= 1:
        return list(progress(label, map(function, items), len(items)))

    # A forked process need not import the libraries again, which would take as long as much of the work.
    with ProcessPoolExecutor(min(cores, len(items)), multiprocessing.get_context("fork"), _end_with_parent) as pool:
        try:
            return list(progress(label, pool.map(function, items), len(items)))
        except BrokenExecutor:
            raise VolgridError("a process crashed or ran out of memory; try again with fewer --cores") from None


def _end_with_parent() -> None:
    """End this process at Ctrl-C, and as soon as its parent ends, whose lock on the results it would otherwise keep."""

    def wait_for_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait_for_parent, daemon=True).start()
