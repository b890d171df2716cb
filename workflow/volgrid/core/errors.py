"""What volgrid tells a user: a notice of a doubt, a repair, a stop or a failure, and the error that carries it."""

import os
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from volgrid.resources import PACKAGE

# The kinds that code acts on. The data check's are in `data/rules.py`, and the outlook's in `run/outlook_rows.py`.
ERROR, OUT_OF_MEMORY, TOO_SHORT, UNSUITABLE = "error", "out_of_memory", "too_short", "unsuitable"
CONSTANT_PRICE, PROVISIONAL, HELD_WARNINGS = "constant_price", "provisional", "held_warnings"
LIBRARY_FOLDERS = ("stdlib", "scripts")


@dataclass(frozen=True)
class Notice:
    """`text` says what happened, on the `dates`, and `advice` what settles it."""

    kind: str
    text: str
    advice: str = ""
    dates: tuple[datetime, ...] = ()

    def __str__(self) -> str:
        if not self.advice:
            return self.text
        return f"{self.text}{'.' if self.advice[0].isupper() else ';'} {self.advice}"


class VolgridError(Exception):
    """A fault in a study or a file. The message says what to change, and is shown without a traceback.

    It takes a message, or one or more notices.
    """

    @property
    def notices(self) -> tuple[Notice, ...]:
        return tuple(fault if isinstance(fault, Notice) else Notice(ERROR, fault) for fault in self.args)

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


class VolgridWarning(UserWarning):
    """Part of what was asked for is left out. The message says which part, and why."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the subject, such as a file or an asset, in front of any VolgridError raised inside."""
    try:
        yield
    except VolgridError as error:
        first, *others = error.notices
        raise VolgridError(replace(first, text=f"{subject}: {first.text}"), *others) from error


def notice_of(error: BaseException) -> Notice:
    """Why something failed, in one notice."""
    if not isinstance(error, VolgridError):
        return Notice(OUT_OF_MEMORY if isinstance(error, MemoryError) else ERROR, described(error))
    return error.notices[0] if len(error.notices) == 1 else Notice(ERROR, str(error))


def described(error: BaseException) -> str:
    """Its type and message, and the last line of a user's own code that it passed through."""
    libraries = tuple(f"{folder}{os.sep}" for folder in (PACKAGE, *map(sysconfig.get_path, LIBRARY_FOLDERS)))
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if f.line and not f.filename.startswith(libraries) and "-packages" not in f.filename]
    place = f" (in {Path(own[-1].filename).name}, line {own[-1].lineno}: {own[-1].line})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
