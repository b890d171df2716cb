"""What every script of the workflow does around its work. A script imports this before the numerical libraries."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from volgrid.core.errors import VolgridError, notice_of
from volgrid.core.processes import spare_the_collector
from volgrid.core.wording import printable
from volgrid.pipeline.locking import end_with_run

spare_the_collector()


@contextmanager
def logged(log: str) -> Iterator[TextIO]:
    """Send all output to the job's log under results/<name>/logs, and give the stream of Snakemake's messages.

    A failure's cause is the log's last line, and is shown beside Snakemake's own messages too.
    The process ends with the block, since unloading the libraries one by one would take up to a second.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    end_with_run(Path(*Path(log).parts[:2]))
    terminal = os.fdopen(os.dup(sys.stderr.fileno()), "w", buffering=1)
    with open(log, "w") as stream:
        os.dup2(stream.fileno(), sys.stdout.fileno())
        os.dup2(stream.fileno(), sys.stderr.fileno())
    try:
        yield terminal
    except Exception as error:
        sys.stdout.flush()
        is_expected = isinstance(error, VolgridError | OSError)
        cause = printable(str(error) if is_expected else notice_of(error).text.partition(" (in ")[0])
        print(cause if is_expected else f"{traceback.format_exc()}{cause}", file=sys.stderr)
        print(f"Error: {cause}", file=terminal)
        _end(1)
    _end(0)


def _end(status: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
