"""One run at a time in a results folder, and no job that outlives its run."""

import fcntl
import os
import platform
import threading
from pathlib import Path

from volgrid.core.errors import Notice, VolgridError

BUSY = "busy"
# It holds the name of the machine whose run last took the lock.
LOCK_FILE = ".lock"


def hold_lock(root: Path) -> None:
    """Lock the folder until this process ends, however it ends."""
    root.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(root / LOCK_FILE, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise VolgridError(Notice(BUSY, f"another run is using {root}", "wait for it to end, or stop it")) from None
    os.ftruncate(descriptor, 0)
    os.write(descriptor, platform.node().encode())


def end_with_run(root: Path) -> None:
    """End this process as soon as the lock's holder ends. Otherwise it could write among the files of a later run.

    A job on another machine is left to the cluster, since a lock may not be visible there.
    """
    file = root / LOCK_FILE
    if not file.is_file() or file.read_text() != platform.node():
        return

    def wait_for_lock() -> None:
        fcntl.flock(os.open(file, os.O_RDONLY), fcntl.LOCK_SH)
        os._exit(1)

    threading.Thread(target=wait_for_lock, daemon=True).start()
