"""Atomic writes, and digests (hashes) of files and values.

Results and cached work are written atomically, so that a killed run never leaves half a file under a final name. The
digests are the keys by which the workflow recognises work that it has already done.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# The ending of a file or folder that is still being written, or that a killed process left behind.
PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_path(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary path at which to write a file or folder, and rename it to `path` if the block succeeds.

    With `sync`, the file is flushed to disk first, so that it also survives a power cut. A folder needs `sync=False`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}")
    try:
        yield temporary
        if sync:
            with temporary.open("rb") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        remove(temporary)


def remove(path: Path) -> None:
    """Delete a file or a whole folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_if_changed(path: Path, content: bytes, sync: bool = True) -> None:
    """Write a file atomically, unless it already has this content and so can keep its modification time."""
    if not path.is_file() or path.read_bytes() != content:
        with atomic_path(path, sync) as temporary:
            temporary.write_bytes(content)


def digest(*parts: object) -> str:
    """Return the first 20 hexadecimal digits of the SHA-256 of any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: str | Path) -> str:
    """Return the whole SHA-256 of a file's bytes."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def frame_digest(frame: "pd.DataFrame | Mapping[str, pd.Series]") -> str:
    """Return the `digest` of a frame's column names and values. No column may hold text, whose bytes are pointers."""
    return digest([(name, hashlib.sha256(frame[name].to_numpy().tobytes()).hexdigest()) for name in frame])
