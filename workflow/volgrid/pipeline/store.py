"""The files of `store/`. It is a cache, so one that is damaged counts as absent."""

import json
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from volgrid.errors import VolgridError
from volgrid.files import atomic, file_digest

# What zipfile raises on a missing or damaged file. It checks a CRC as it reads.
DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)
MEMBER = "pickle"
CONTENTS = ".contents.json"


def save(path: Path, content: object) -> None:
    """Large arrays go straight to the file, with no copy in memory."""
    with (
        atomic(path, sync=False) as temporary,
        zipfile.ZipFile(temporary, "w") as archive,
        archive.open(zipfile.ZipInfo(MEMBER), "w", force_zip64=True) as stream,
    ):
        pickle.dump(content, stream, protocol=5)


def is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist() == [MEMBER] and archive.testzip() is None
    except DAMAGE:
        return False


def find(path: Path) -> Any:
    """The object, or None. A file's path holds a digest of the code that wrote it, so a whole one can be trusted."""
    if not is_whole(path):
        return None
    with zipfile.ZipFile(path) as archive, archive.open(MEMBER) as stream:
        return pickle.load(stream)


def load(path: Path) -> Any:
    content = find(path)
    if content is None:
        raise VolgridError(f"{path} was changed during this run; run the study again")
    return content


@lru_cache(maxsize=4)
def _recent_frame(path: Path) -> pd.DataFrame:
    """Each of an asset's models asks for its series."""
    return load(path)


@dataclass(frozen=True)
class FrameFolder:
    """Periods and series, each in a file that is named after its digest."""

    folder: Path

    def __getitem__(self, key: str) -> pd.DataFrame:
        return _recent_frame(self.folder.absolute() / key)

    def __setitem__(self, key: str, frame: pd.DataFrame) -> None:
        if not is_whole(self.folder / key):
            save(self.folder / key, frame)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A job's output. It appears whole, with the digest of each of its files. Those under `.private` are for jobs."""
    with atomic(path, sync=False) as folder:
        folder.mkdir()
        yield folder
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        (folder / CONTENTS).write_text(json.dumps({f.relative_to(folder).as_posix(): file_digest(f) for f in files}))


def contents(folder: Path) -> dict[str, str]:
    return dict(json.loads((folder / CONTENTS).read_bytes()))


def holds(folder: Path, files: Mapping[str, str]) -> bool:
    """Whether the folder has these files, with these digests."""
    return all((folder / name).is_file() and file_digest(folder / name) == content for name, content in files.items())


def is_whole_folder(folder: Path) -> bool:
    try:
        return holds(folder, contents(folder))
    except (OSError, ValueError):
        return False
