"""The error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from volgrid.notices import ERROR, OUT_OF_MEMORY, Notice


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
        return Notice(OUT_OF_MEMORY if isinstance(error, MemoryError) else ERROR, f"{type(error).__name__}: {error}")
    return error.notices[0] if len(error.notices) == 1 else Notice(ERROR, str(error))
