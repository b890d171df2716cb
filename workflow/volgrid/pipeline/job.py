"""What every job's script starts with."""

import os
import sys
import threading
import time


def start_job() -> list[str]:
    """Return the script's arguments, and end the job if the scheduler dies, so that it cannot overwrite a later run."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return sys.argv[1:]
