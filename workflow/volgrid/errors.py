"""The error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class VolgridError(Exception):
    """A fault in a study or a file. The message says what to change, and is shown without a traceback."""


class VolgridWarning(UserWarning):
    """Part of what was asked for is left out. The message says which part, and why."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the subject, such as a file or an asset, in front of any VolgridError raised inside."""
    try:
        yield
    except VolgridError as error:
        raise VolgridError(f"{subject}: {error}") from error
