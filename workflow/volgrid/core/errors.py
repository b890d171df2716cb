"""Notices, and the error and the warning that volgrid raises.

A notice is one message for the user: a data warning, a repair, or the reason why an asset or a model failed. It is kept
as data, so that reports can group notices and code can react to one without parsing its text. Notices travel in lists
beside the results, or inside a `VolgridError` when the work cannot go on.
"""

import os
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from volgrid.resources import PACKAGE

# A notice's kind is a short label for its cause. Most kinds only group notices for display, and are written as plain
# strings where they arise: the data check uses the names of its rules (see `data/rules.py`), and the table of current
# forecasts has kinds such as "no_var". The kinds below have constants because other modules decide what to do by them.

# Any failure with no more specific kind, from a mistake in a study file to a bug in a model. If a model fails to
# forecast with this kind, the cause may have been passing, so the next run of the workflow tries that model again.
ERROR = "error"
# The work raised MemoryError. A forecasting job is retried within the same run, with more memory. If its last attempt
# fails too, the failure is recorded, and the next run tries again.
OUT_OF_MEMORY = "out_of_memory"
# The history is too short so far. `volgrid update` does not count that as a failure, since new data will cure it.
TOO_SHORT = "too_short"
# The series does not suit the model, as when it lacks a realized measure or a predictor, or is nearly always zero.
UNSUITABLE = "unsuitable"
# The price never moves, as with a money market fund. It gets no forecast, and a portfolio counts it as cash.
CONSTANT_PRICE = "constant_price"
# `volgrid update` suspects the newest row of prices, and gives its figures both with and without that row.
PROVISIONAL = "provisional"
# Some of a portfolio's holdings have data warnings. Reports skip this summary, since they list the holdings' own
# warnings.
HOLDINGS_HAVE_WARNINGS = "held_warnings"
# A ticker could not be downloaded again, so its earlier prices were used.
DOWNLOAD_FAILED = "stale"
# An asset's prices end before the last session that is expected of it.
PRICES_OUT_OF_DATE = "stopped"


@dataclass(frozen=True)
class Notice:
    """One message for the user.

    Attributes
    ----------
    kind
        The label of its cause: one of the constants above, or the name of a rule or check.
    text
        What happened.
    advice
        What the user can do about it, often with a setting to paste. It is printed after the text: as a new sentence
        if it begins with a capital, and otherwise after a semicolon.
    dates
        The rows of data that it concerns, if any.
    """

    kind: str
    text: str
    advice: str = ""
    dates: tuple[datetime, ...] = ()

    def __str__(self) -> str:
        if not self.advice:
            return self.text
        separator = ". " if self.advice[0].isupper() else "; "
        return self.text + separator + self.advice


class VolgridError(Exception):
    """A fault in a study or a file. The message says what to change, and is shown without a traceback.

    Its arguments are one or more notices. A plain string counts as a notice of the catch-all kind `ERROR`.
    """

    @property
    def notices(self) -> tuple[Notice, ...]:
        return tuple(fault if isinstance(fault, Notice) else Notice(ERROR, fault) for fault in self.args)

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


class VolgridWarning(UserWarning):
    """Part of what was asked for is left out. The message says which part, and why."""


@contextmanager
def prefix_errors(prefix: object) -> Iterator[None]:
    """Put a prefix, such as a file's name, before the first notice of any VolgridError raised inside the block."""
    try:
        yield
    except VolgridError as error:
        first, *others = error.notices
        raise VolgridError(replace(first, text=f"{prefix}: {first.text}"), *others) from error


def failure_notice(error: BaseException) -> Notice:
    """Turn any exception into a single notice, so that a failure can be recorded and the other work can go on.

    A VolgridError with one notice gives that notice. Several notices are joined into one text, of the kind `ERROR`.
    """
    if not isinstance(error, VolgridError):
        return Notice(OUT_OF_MEMORY if isinstance(error, MemoryError) else ERROR, describe_exception(error))
    return error.notices[0] if len(error.notices) == 1 else Notice(ERROR, str(error))


def describe_exception(error: BaseException) -> str:
    """Return an exception's type and message, and the last line of the user's own code, such as a plug-in, that ran."""
    library_folders = (PACKAGE, sysconfig.get_path("stdlib"), sysconfig.get_path("scripts"))
    library_prefixes = tuple(f"{folder}{os.sep}" for folder in library_folders)
    description = f"{type(error).__name__}: {error}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.line and not frame.filename.startswith(library_prefixes) and "-packages" not in frame.filename:
            return f"{description} (in {Path(frame.filename).name}, line {frame.lineno}: {frame.line})"
    return description
