"""A progress bar on standard error, which appears only once the work has taken a few seconds.

In a terminal or a notebook it is redrawn in place. In a log file it is written as occasional whole lines.
"""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

# Work that ends sooner than this shows no bar.
DELAY_SECONDS = 3
# A bar that someone is watching is redrawn often enough to look alive.
SECONDS_BETWEEN_REDRAWS = 0.2
# A log file keeps every line, so lines are written seldom.
SECONDS_BETWEEN_LOGGED_LINES = 10
# This turns off tqdm's background thread, which would make it unsafe for a forecasting job to fork.
tqdm.monitor_interval = 0


class _LoggedBar(tqdm):
    """A bar that prints a new line at each update, since a log cannot be overwritten."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        # tqdm passes a message only to erase the bar.
        if msg is None:
            print(self, file=self.fp, flush=True)


def progress(label: str, items: Iterable[Any] | None = None, total: float | None = None) -> tqdm:
    """Return a progress bar. Iterate over it to get the `items`, or call its `update` with each amount of work done."""
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    bar_class = tqdm if is_interactive else _LoggedBar
    return bar_class(
        items,
        label,
        total,
        delay=DELAY_SECONDS,
        mininterval=SECONDS_BETWEEN_REDRAWS if is_interactive else SECONDS_BETWEEN_LOGGED_LINES,
        miniters=0,
        bar_format="{desc}: {percentage:3.0f}% |{bar:20}| {elapsed} so far",
        leave=False,
    )
