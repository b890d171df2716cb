"""Files that are whole or absent, and their digests."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PARTIAL = ".partial"


@contextmanager
def atomic(path: Path, workplace: Path | None = None, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary path, which takes the final name only once it is complete and, with `sync`, on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = (workplace or path.parent) / f".{path.name}.{os.urandom(4).hex()}{PARTIAL}"
    try:
        yield temporary
        if sync:
            with temporary.open("rb") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(content), encoding="utf-8")


def digest(*parts: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def frame_digest(frame: "pd.DataFrame") -> str:
    """A short hash of a frame's column names and values, which must not be text."""
    return digest([(name, hashlib.sha256(frame[name].to_numpy().tobytes()).hexdigest()) for name in frame])
