"""Models and losses from users' own files, and the files that they import."""

import ast
import importlib.util
import py_compile
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from volgrid.core.errors import VolgridError, described
from volgrid.core.files import digest, file_digest
from volgrid.core.settings import unknown
from volgrid.models.base import Model
from volgrid.models.learners.learner import is_regressor
from volgrid.models.registry import KINDS

MODULE_PREFIX = "volgrid_plugin_"
# The folders that plug-ins added to the import path, and the helper files found there.
_folders: set[str] = set()
_helpers: set[str] = set()


@dataclass(frozen=True)
class Sources:
    """The digest of each file reached by imports, by its path below the root, and the other modules imported."""

    files: dict[str, str]
    outside: frozenset[str]


def plugin_file(kind: str) -> Path | None:
    """The file of a kind written as `file.py:Class`."""
    file, _, _ = kind.rpartition(":")
    return Path(file) if file.endswith(".py") else None


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth. Passing over the expressions saves most of the time."""
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for statement in getattr(node, block, ()):
            yield statement
            yield from _statements(statement)


@lru_cache(maxsize=1024)
def imported_names(source: bytes) -> frozenset[str]:
    """What a file's import statements may load. Relative names keep their dots."""
    names: set[str] = set()
    with suppress(SyntaxError, ValueError):  # Importing the file reports these.
        for node in _statements(ast.parse(source)):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                prefix = f"{module}." if node.module else module
                names.update([module, *(prefix + alias.name for alias in node.names)])
    return frozenset(names)


def module_files(name: str, importer: Path, root: Path) -> Iterator[Path]:
    """The files below `root` that importing this name runs: the module, and each package above it."""
    dots = len(name) - len(name.lstrip("."))
    place = importer.parents[min(dots, len(importer.parents)) - 1] if dots else root
    candidates = [place / "__init__.py"] if dots else []
    for part in filter(None, name.split(".")):
        candidates += [place / f"{part}.py", place / part / "__init__.py"]
        place /= part
    return (file for file in candidates if file.is_file() and file.is_relative_to(root))


def plugin_sources(file: Path, everywhere: bool = False) -> Sources:
    """Follow imports in the file's folder, and with `everywhere` into any other code that is not installed."""
    files, outside, pending = {}, set(), [(file, file.parent)]
    while pending:
        path, root = pending.pop()
        if (name := ("" if root == file.parent else ".../") + str(path.relative_to(root))) not in files:
            files[name] = file_digest(path)
            for module in imported_names(path.read_bytes()):
                roots = [root, *(_uninstalled_root(module) if everywhere else [])]
                found = next(filter(None, ([(f, r) for f in module_files(module, path, r)] for r in roots)), [])
                pending += found
                outside.update([] if found else [module])
    return Sources(files, frozenset(outside))


def _uninstalled_root(module: str) -> list[Path]:
    """The folder from which a module is imported, unless it belongs to Python, volgrid or an installed library."""
    top = module.split(".")[0]
    if top in ("", "volgrid", "__main__", *sys.stdlib_module_names):
        return []
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            places = spec.submodule_search_locations or [spec.origin or "site-packages"]
            return [Path(p).parent for p in places if not {"site-packages", "dist-packages"} & set(Path(p).parts)]
    return []


def loaded_sources(kind: str) -> Sources:
    """A plug-in's sources once it has run, since it may add to the import path."""
    plugin_object(kind)
    return plugin_sources(Path(kind.rpartition(":")[0]), everywhere=True)


def plugin_object(written: str) -> object:
    """What `file.py:name` stands for, or None."""
    file, _, name = written.rpartition(":")
    if not Path(file).is_file():
        raise VolgridError(f"there is no file {file}; its path is relative to the study file")
    return getattr(_load(Path(file)), name, None)


def plugin_class(kind: str) -> type[Model]:
    (file, _, name), found = kind.rpartition(":"), plugin_object(kind)
    if is_regressor(found):
        raise VolgridError(f"{name} is a scikit-learn regressor; return it from a Learner, as docs/own-models.md shows")
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise VolgridError(f"{file} has no class {name} that extends volgrid.models.base.Model")
    return found


def _load(file: Path) -> ModuleType:
    """The module's name follows from its sources, so that an edit loads it anew and saved fits find their classes."""
    files = plugin_sources(file).files
    name = f"{MODULE_PREFIX}{digest(files[file.name], sorted(item for item in files.items() if item[0] != file.name))}"
    if name in sys.modules and sys.modules[name].__file__ == str(file):
        return sys.modules[name]
    _use_helpers(file.parent, [file.parent / helper for helper in files if helper != file.name])
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    except Exception as error:
        del sys.modules[name]
        raise VolgridError(f"{file} cannot be imported: {described(error)}") from error
    return module


def forget_plugins() -> None:
    """Load each file anew when it is next needed, so that no walk sees what another left in its globals."""
    for name in [name for name in sys.modules if name.startswith(MODULE_PREFIX)]:
        del sys.modules[name]


def _use_helpers(folder: Path, helpers: list[Path]) -> None:
    """Make imports find this folder's files as they are now, and not another plug-in's or an earlier version."""
    _helpers.update(map(str, helpers))
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and vars(module).get("__file__") in _helpers and name != "__main__":
            del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if entry not in _folders]
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _folders.add(str(folder))
    importlib.invalidate_caches()
    for helper in helpers:
        # Python's usual bytecode misses an edit that keeps a file's size and time; this kind checks the content.
        if Path(importlib.util.cache_from_source(str(helper))).exists():
            with suppress(OSError):
                py_compile.compile(str(helper), quiet=2, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)


def model_class(kind: str) -> type[Model]:
    if plugin_file(kind):
        return plugin_class(kind)
    if kind not in KINDS:
        raise VolgridError(
            unknown("model kind", kind, KINDS)
            + " (your own is written as file.py:Class, and a regressor as module:Class)"
        )
    return KINDS[kind]
