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

from volgrid.core.errors import VolgridError
from volgrid.core.processes import reduce_garbage_collection
from volgrid.core.wording import printable
from volgrid.pipeline.locking import exit_when_run_ends
from volgrid.pipeline.plan import CAUSE_HEADING, results_folder

reduce_garbage_collection()


@contextmanager
def logged(log: str) -> Iterator[TextIO]:
    """Send all output inside the block to the file `log`, and end the process when the block ends.

    So code after the block never runs. `log` is a relative path that starts with results/<name>/logs. This yields the
    original stderr, where Snakemake's own messages go. If the block raises, the exit status is 1, and the cause goes
    both to that stderr and to the end of the log, under `CAUSE_HEADING`, where `volgrid run` looks for it.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends the job at once, without a traceback.
    exit_when_run_ends(results_folder(study_name=Path(log).parts[1]))  # The job must not outlive a killed run.
    terminal = os.fdopen(os.dup(sys.stderr.fileno()), "w", buffering=1)
    with open(log, "w") as stream:
        os.dup2(stream.fileno(), sys.stdout.fileno())
        os.dup2(stream.fileno(), sys.stderr.fileno())
    try:
        yield terminal
    except Exception as error:
        sys.stdout.flush()
        is_expected = isinstance(error, VolgridError | OSError)
        if not is_expected:
            traceback.print_exc()
        cause = printable(str(error) if is_expected else f"{type(error).__name__}: {error}")
        print(CAUSE_HEADING + cause, file=sys.stderr)
        print(f"Error: {cause}", file=terminal)
        _exit_at_once(1)
    _exit_at_once(0)


def _exit_at_once(status: int) -> NoReturn:
    """Exit without Python's clean-up, since unloading the libraries one by one would take up to a second."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
