"""A study's lists of entries, by name."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from volgrid.errors import VolgridError, about
from volgrid.settings import check_name

T = TypeVar("T")


def by_name(what: str, entries: Sequence[dict[str, Any]], build: Callable[[str, dict[str, Any]], T]) -> dict[str, T]:
    built: dict[str, T] = {}
    for position, entry in enumerate(entries, 1):
        given = entry.get("name", entry.get("kind"))
        with about(f"{what} {given or position}"):
            if given is None:
                raise VolgridError("the entry needs a `name`")
            try:
                name = check_name(given)
            except ValueError as error:
                raise VolgridError(f"{error}") from None
            # Names become file names, and some file systems ignore case.
            if name.lower() in map(str.lower, built):
                raise VolgridError("this name is used twice; give each entry its own `name`")
            built[name] = build(name, {key: value for key, value in entry.items() if key != "name"})
    return built


def absolute(folder: Path, path: str) -> str:
    return os.path.abspath(folder / os.path.expanduser(path))
