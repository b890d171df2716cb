"""How volgrid's processes use the machine."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from volgrid.errors import VolgridError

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
    from volgrid.progress import progress

    if min(cores, len(items)) <= 1:
        return list(progress(label, map(function, items), len(items)))
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1, initializer=spare_the_collector):
        parallel = Parallel(cores, return_as="generator", max_nbytes=None, batch_size=1)
        try:
            return list(progress(label, parallel(map(delayed(function), items)), len(items)))
        except BrokenExecutor:
            raise VolgridError("a process crashed or ran out of memory; try again with fewer --cores") from None
