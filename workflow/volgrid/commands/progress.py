"""One line that says what a long command is doing."""

import os
import threading
from types import TracebackType
from typing import Self

from volgrid.commands.shared import status

LINE_EVERY_SECONDS = 5


class Progress:
    """On a terminal the line is rewritten in place. In a log, the newest is printed every few seconds."""

    def __init__(self) -> None:
        self.text, self.ended = "", threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._show, daemon=True).start()
        return self

    def __call__(self, text: str) -> None:
        self.text = text

    def _show(self) -> None:
        shown, live = "", status.is_terminal
        while not self.ended.wait(0.2 if live else LINE_EVERY_SECONDS):
            if self.text != shown:
                shown = self.text
                self._write(f"\r\x1b[K{shown}" if live else f"{shown}\n")

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.ended.set()
        self._write("\r\x1b[K" if status.is_terminal else "")

    @staticmethod
    def _write(text: str) -> None:
        # Not through a buffered stream, whose lock a forked worker could inherit while it is held.
        os.write(2, text.encode())
