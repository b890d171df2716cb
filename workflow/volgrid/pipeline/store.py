"""The files of `store/`. It is a cache, so one that is damaged counts as absent."""

import json
import os
import pickle
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from volgrid.core.errors import VolgridError
from volgrid.core.files import atomic, file_digest, remove

if TYPE_CHECKING:
    import pandas as pd

# What zipfile raises on a missing or damaged file. It checks a CRC as it reads.
DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)
MEMBER = "pickle.zst"
CONTENTS = ".contents.json"
# The part of a job's output that is for other jobs, and is never published.
PRIVATE = ".private"


def save(path: Path, content: object) -> None:
    """Pickle an object, compressed and with a checksum."""
    import pyarrow as pa

    with (
        atomic(path, sync=False) as temporary,
        zipfile.ZipFile(temporary, "w") as archive,
        pa.output_stream(archive.open(zipfile.ZipInfo(MEMBER), "w", force_zip64=True), "zstd") as stream,
    ):
        pickle.dump(content, stream, protocol=5)


def _compressed_pickle(path: Path) -> bytes | None:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(MEMBER)
    except DAMAGE:
        return None


def is_whole(path: Path) -> bool:
    return _compressed_pickle(path) is not None


def find(path: Path) -> Any:
    """The object, or None. A file's path holds a digest of the code that wrote it, so a whole one can be trusted."""
    import pyarrow as pa

    content = _compressed_pickle(path)
    return None if content is None else pickle.loads(pa.input_stream(pa.py_buffer(content), "zstd").read())


def load(path: Path) -> Any:
    content = find(path)
    if content is None:
        raise VolgridError(f"{path} was changed during this run; run the study again")
    return content


@lru_cache(maxsize=4)
def _recent_frame(path: Path) -> "pd.DataFrame":
    """Each of an asset's models asks for its series."""
    return load(path)


@dataclass(frozen=True)
class FrameFolder:
    """Periods and series, each in a file that is named after its digest."""

    folder: Path

    def __getitem__(self, key: str) -> "pd.DataFrame":
        return _recent_frame(self.folder.absolute() / key)

    def __setitem__(self, key: str, frame: "pd.DataFrame") -> None:
        if not is_whole(self.folder / key):
            save(self.folder / key, frame)


def link(source: Path, target: Path) -> None:
    """Give a file a further name, which takes no more disk. A file system without hard links gets a copy."""
    with atomic(target, sync=False) as temporary:
        try:
            os.link(source, temporary)
        except OSError:
            shutil.copyfile(source, temporary)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder that appears whole, in place of any earlier one, with the digest of each of its files."""
    with atomic(path, sync=False) as folder:
        folder.mkdir()
        yield folder
        files = sorted(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
        digests = {file.removeprefix(f"{folder}/"): file_digest(file) for file in files}
        (folder / CONTENTS).write_text(json.dumps(digests))
        remove(path)


def contents(folder: Path) -> dict[str, str]:
    """The digest of each file of a `new_folder`, by its path below the folder."""
    return dict(json.loads((folder / CONTENTS).read_bytes()))


def holds(folder: Path, files: Mapping[str, str]) -> bool:
    """Whether the folder has these files, with these digests."""
    try:
        return all(file_digest(os.path.join(folder, name)) == content for name, content in files.items())
    except OSError:
        return False


def is_whole_folder(folder: Path) -> bool:
    try:
        return holds(folder, contents(folder))
    except (OSError, ValueError):
        return False
