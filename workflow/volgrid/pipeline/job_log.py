"""The frame around every script of the workflow: it logs the job's output, reports a failure, and ends the process.

Importing this module also tunes the garbage collector for a short process that loads large libraries.
"""

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, TextIO

from volgrid.core.errors import VolgridError, failure_notice
from volgrid.core.processes import reduce_garbage_collection
from volgrid.core.wording import printable
from volgrid.pipeline.locking import exit_when_run_ends

reduce_garbage_collection()


@contextmanager
def logged(log: str) -> Iterator[TextIO]:
    """Send all output inside the block to the file `log`, which lies under results/<name>/logs, and then exit.

    This yields the original stderr, where Snakemake's own messages go. If the block raises, the cause is written there,
    and as the last line of the log, where `volgrid run` looks for it.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends the job at once, without a traceback.
    exit_when_run_ends(root=Path(*Path(log).parts[:2]))
    terminal = os.fdopen(os.dup(sys.stderr.fileno()), "w", buffering=1)
    with open(log, "w") as stream:
        os.dup2(stream.fileno(), sys.stdout.fileno())
        os.dup2(stream.fileno(), sys.stderr.fileno())
    try:
        yield terminal
    except Exception as error:
        sys.stdout.flush()
        is_expected = isinstance(error, VolgridError | OSError)
        # An unexpected error gets a traceback, so its cause need not say where it was raised.
        cause = printable(str(error) if is_expected else failure_notice(error).text.partition(" (in ")[0])
        print(cause if is_expected else f"{traceback.format_exc()}{cause}", file=sys.stderr)
        print(f"Error: {cause}", file=terminal)
        _exit_at_once(1)
    _exit_at_once(0)


def _exit_at_once(status: int) -> NoReturn:
    """Exit without Python's clean-up, since unloading the libraries one by one would take up to a second."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
