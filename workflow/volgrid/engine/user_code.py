"""Record which of the user's own Python files a piece of work runs, so that an edit to any of them repeats the work.

Reading import statements, as `import_graph` does, misses modules that are loaded by name, as with importlib. Python's
audit events report those too. `pipeline.walk_cache` records in this way while a user's model runs, and
`study.definition` while it tries out a user's loss.
"""

import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from volgrid.core.files import file_digest
from volgrid.resources import PACKAGE

# The SHA-256 of each file, by its path.
FileDigests = dict[str, str]
# There is one record for each open `recording_user_files` block. Only the innermost is written to.
_open_records: list[FileDigests] = []


def is_user_file(path: str) -> bool:
    """Return whether this is a file that belongs neither to Python, nor to volgrid, nor to an installed library."""
    folders = (PACKAGE, sysconfig.get_path("stdlib"), sysconfig.get_path("scripts"))
    is_installed = "-packages" in path or path.startswith(tuple(f"{folder}{os.sep}" for folder in folders))
    return not is_installed and os.path.isfile(path)


@contextmanager
def recording_user_files(record: FileDigests) -> Iterator[None]:
    """Add to `record` each of the user's files that Python executes inside the block, under its absolute path."""
    _add_audit_hook_once()
    _open_records.append(record)
    try:
        yield
    finally:
        _open_records.pop()


def files_are_unchanged(record: Mapping[str, str], folder: Path) -> bool:
    """Return whether every recorded file still has its digest. Relative paths start from `folder`."""
    return all((folder / name).is_file() and file_digest(folder / name) == digest for name, digest in record.items())


@cache
def _add_audit_hook_once() -> None:
    """Start listening to audit events. A hook cannot be removed, so this waits until a study runs a user's code."""
    sys.addaudithook(_record_execution)


def _record_execution(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and _open_records:
        path = getattr(arguments[0], "co_filename", "")
        if is_user_file(path):
            _open_records[-1][os.path.abspath(path)] = file_digest(Path(path))
