"""How a job's processes start and end."""

import atexit
import gc
import multiprocessing
import os
import sys
import threading
import time
from typing import Any


def spare_the_collector() -> None:
    """Collect garbage seldom, and not at exit. Scanning libraries' objects costs a short job a third of its time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def watch_parent() -> None:
    """End this process if its parent dies, so that it cannot overwrite a later run."""
    started_by = multiprocessing.parent_process()
    parent = started_by.pid if started_by else os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    spare_the_collector()


def new_processes(fresh: bool = False) -> Any:
    """A multiprocessing context. A fork saves the imports, but is safe only on Linux and without users' libraries."""
    return multiprocessing.get_context("fork" if sys.platform == "linux" and not fresh else "spawn")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
