"""A progress bar, which appears only once the work has taken a few seconds."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

QUIET_SECONDS = 3
# A log keeps every line, so it gets few.
SECONDS_BETWEEN_LOGGED_LINES = 10
# The thread that watches for slow bars would make it unsafe for a forecasting job to fork.
tqdm.monitor_interval = 0


class _LoggedBar(tqdm):
    """A whole line for each state, since a log cannot be written over."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=self.fp, flush=True)


def progress(label: str, items: Iterable[Any] | None = None, total: float | None = None) -> tqdm:
    """Iterate over it, or call `update` with the work done."""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    bar, seconds = (tqdm, 0.2) if is_watched else (_LoggedBar, SECONDS_BETWEEN_LOGGED_LINES)
    look = {"bar_format": "{desc}: {percentage:3.0f}% |{bar:20}| {elapsed} so far", "leave": False}
    return bar(items, label, total, delay=QUIET_SECONDS, mininterval=seconds, miniters=0, **look)
