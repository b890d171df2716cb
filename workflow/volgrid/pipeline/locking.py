"""Allow one run at a time in a results folder, and let no job outlive its run.

The process that plans a run holds an exclusive `flock` on a file in the folder. The system releases the lock when the
process ends, even by `kill -9`, so it is never left behind. In each job on that machine, a background thread waits for
the release, and then ends the job.
"""

import fcntl
import os
import platform
import threading
from pathlib import Path

from volgrid.core.errors import Notice, VolgridError

# The kind of the notice that another run holds the lock.
BUSY = "busy"
# This file holds the name of the machine whose run last took the lock.
LOCK_FILE = ".lock"


def hold_lock(root: Path) -> None:
    """Lock a results folder until this process ends. Raise if another process has locked it."""
    root.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(root / LOCK_FILE, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise VolgridError(Notice(BUSY, f"another run is using {root}", "wait for it to end, or stop it")) from None
    os.ftruncate(descriptor, 0)
    os.write(descriptor, platform.node().encode())


def exit_when_run_ends(root: Path) -> None:
    """Have this process exit as soon as the lock's holder does, so that it cannot write among a later run's files.

    A job on another machine is left to the cluster, since the lock may not be visible there.
    """
    file = root / LOCK_FILE
    if not file.is_file() or file.read_text() != platform.node():
        return

    def exit_on_release() -> None:
        fcntl.flock(os.open(file, os.O_RDONLY), fcntl.LOCK_SH)
        os._exit(1)

    threading.Thread(target=exit_on_release, daemon=True).start()
