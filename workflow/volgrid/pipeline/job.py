"""What every job's script starts with."""

import atexit
import gc
import os
import sys
import threading
import time


def spare_the_collector() -> None:
    """Collect garbage seldom, and not at exit. Scanning libraries' objects costs a short job a third of its time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def start_job() -> list[str]:
    """Return the script's arguments, and end the job if the scheduler dies, so that it cannot overwrite a later run."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    spare_the_collector()
    return sys.argv[1:]
