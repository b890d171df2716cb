"""The files of `store/`: zips of pickled objects. The store is a cache, so a file that does not open is absent."""

import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from volgrid.errors import VolgridError
from volgrid.files import atomic

MAIN = "main"
# What zipfile raises on a missing or damaged file. It checks each part's CRC as it reads.
DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)


def save(path: Path, content: object, parts: Mapping[str, object] | None = None) -> None:
    """Each of the further `parts` can be read alone."""
    with atomic(path, sync=False) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, value in {MAIN: content, **(parts or {})}.items():
            archive.writestr(name, pickle.dumps(value))


def is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None and MAIN in archive.namelist()
    except DAMAGE:
        return False


def find(path: Path, part: str = MAIN) -> Any:
    """The object, or None. A file's name holds a digest of the code that wrote it, so a whole one can be trusted."""
    try:
        with zipfile.ZipFile(path) as archive:
            content = archive.read(part)
    except DAMAGE:
        return None
    return pickle.loads(content)


def load(path: Path, part: str = MAIN) -> Any:
    content = find(path, part)
    if content is None:
        raise VolgridError(f"{path} was changed during this run; run the study again")
    return content
