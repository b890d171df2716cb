"""The files of `store/`: pickled objects with a checksum. The store is a cache, so one that does not open is absent."""

import pickle
import zlib
from pathlib import Path
from typing import Any

from volgrid.errors import VolgridError
from volgrid.files import atomic

CHECKSUM_BYTES = 4


def save(path: Path, content: object) -> None:
    body = pickle.dumps(content)
    with atomic(path, sync=False) as temporary, temporary.open("wb") as file:
        file.write(zlib.crc32(body).to_bytes(CHECKSUM_BYTES))
        file.write(body)


def _body(path: Path) -> memoryview | None:
    try:
        content = memoryview(path.read_bytes())
    except FileNotFoundError:
        return None
    body = content[CHECKSUM_BYTES:]
    return body if body and zlib.crc32(body).to_bytes(CHECKSUM_BYTES) == content[:CHECKSUM_BYTES] else None


def is_whole(path: Path) -> bool:
    return _body(path) is not None


def find(path: Path) -> Any:
    """The object, or None. A file's name holds a digest of the code that wrote it, so a whole one can be trusted."""
    body = _body(path)
    return None if body is None else pickle.loads(body)


def load(path: Path) -> Any:
    content = find(path)
    if content is None:
        raise VolgridError(f"{path} was changed during this run; run the study again")
    return content
