"""Read and write the files and folders of the store, which is the cache in results/<name>/store.

Files are written atomically and with checksums. Since the store is only a cache, a file that is found damaged when a
run is planned counts as absent, and is made again. The Snakefile imports this module, so numerical libraries are
imported only where they are needed.
"""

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
from volgrid.core.files import atomic_path, file_digest, remove

if TYPE_CHECKING:
    import pandas as pd

# An object is saved as a zip archive with this one member. The archive serves only to give it a CRC.
ARCHIVE_MEMBER = "pickle.zst"
# What zipfile raises on a missing or damaged file.
ARCHIVE_ERRORS = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)
# In each folder from `new_folder`, this file lists the SHA-256 of all the other files.
CONTENTS = ".contents.json"
# The subfolder of a job's output that is for other jobs, and is never published.
PRIVATE = ".private"
# Each of an asset's models asks for the same few frames, so this many stay in memory. More would only take memory.
CACHED_FRAMES = 4


def save(path: Path, content: object) -> None:
    """Pickle an object, compressed and with a checksum."""
    import pyarrow as pa

    with (
        atomic_path(path, sync=False) as temporary,
        zipfile.ZipFile(temporary, "w") as archive,
        pa.output_stream(archive.open(zipfile.ZipInfo(ARCHIVE_MEMBER), "w", force_zip64=True), "zstd") as stream,
    ):
        pickle.dump(content, stream, protocol=5)


def load(path: Path) -> Any:
    """Return a saved object that this run has already written or checked. Raise if it has been damaged since."""
    content = load_if_intact(path)
    if content is None:
        raise VolgridError(f"{path} was changed during this run; run the study again")
    return content


def load_if_intact(path: Path) -> Any:
    """Return a saved object, or None if its file is missing or damaged.

    A file that outlasts a run has a digest of the writing code in its path, so its pickle fits the present classes.
    """
    import pyarrow as pa

    compressed = _compressed_pickle(path)
    return None if compressed is None else pickle.loads(pa.input_stream(pa.py_buffer(compressed), "zstd").read())


def is_intact(path: Path) -> bool:
    """Return whether a saved object passes its checksum, without unpickling it."""
    return _compressed_pickle(path) is not None


def _compressed_pickle(path: Path) -> bytes | None:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(ARCHIVE_MEMBER)
    except ARCHIVE_ERRORS:
        return None


_load_frame = lru_cache(maxsize=CACHED_FRAMES)(load)


@dataclass(frozen=True)
class FrameFolder:
    """The assets' periods and variance series on disk, each in a file that is named after the digest of its content."""

    folder: Path

    def __getitem__(self, key: str) -> "pd.DataFrame":
        return _load_frame(self.folder.absolute() / key)

    def __setitem__(self, key: str, frame: "pd.DataFrame") -> None:
        if not is_intact(self.folder / key):
            save(self.folder / key, frame)


def link(source: Path, target: Path) -> None:
    """Make `target` a hard link to `source`, in place of any earlier file. If linking fails, make it a copy."""
    with atomic_path(target, sync=False) as temporary:
        try:
            os.link(source, temporary)
        except OSError:
            shutil.copyfile(source, temporary)


@contextmanager
def new_folder(path: str | Path) -> Iterator[Path]:
    """Yield an empty folder to fill. At the end it gets a list of its files' digests, and replaces `path` whole."""
    with atomic_path(Path(path), sync=False) as folder:
        folder.mkdir()
        yield folder
        files = sorted(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
        digests = {file.removeprefix(f"{folder}/"): file_digest(file) for file in files}
        (folder / CONTENTS).write_text(json.dumps(digests))
        remove(Path(path))


def listed_digests(folder: Path) -> dict[str, str]:
    """Return the SHA-256 that `new_folder` recorded for each file, by the file's path inside the folder."""
    return dict(json.loads((folder / CONTENTS).read_bytes()))


def has_files(folder: Path, digests: Mapping[str, str]) -> bool:
    """Return whether the folder has all these files, with these digests."""
    try:
        return all(file_digest(os.path.join(folder, name)) == digest for name, digest in digests.items())
    except OSError:
        return False


def is_intact_folder(folder: Path) -> bool:
    """Return whether a folder from `new_folder` still has all its files as they were written."""
    try:
        return has_files(folder, listed_digests(folder))
    except (OSError, ValueError):
        return False
