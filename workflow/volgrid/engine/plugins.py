"""Load plug-ins: the models and losses that a study names as `file.py:name`, in a user's own Python file.

A plug-in may import other files from its folder, which are called its helpers here. One process can meet several
versions of these files, as in a notebook, so they are loaded again whenever their content has changed.
`ModelSpec` finds every model's class through `model_class`, whether it is built in or not.
"""

import importlib.util
import py_compile
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from volgrid.core.errors import VolgridError, describe_exception
from volgrid.core.files import digest
from volgrid.core.settings import unknown_name_message
from volgrid.engine.import_graph import PluginSources, plugin_sources
from volgrid.models.base import Model
from volgrid.models.learners.user_regressors import is_regressor
from volgrid.models.registry import KINDS

MODULE_PREFIX = "volgrid_plugin_"
# These sets record what loading plug-ins has done to this process, so that loading the next plug-in can undo it.
_folders_added_to_path: set[str] = set()
_helper_files: set[str] = set()


def plugin_file(kind: str) -> Path | None:
    """Return the file of a kind that is written as `file.py:name`, and None for any other kind."""
    file, _, _ = kind.rpartition(":")
    return Path(file) if file.endswith(".py") else None


def model_class(kind: str) -> type[Model]:
    """Return the class of a built-in kind of model, or of a plug-in that is written as `file.py:Class`."""
    if not plugin_file(kind):
        if kind in KINDS:
            return KINDS[kind]
        raise VolgridError(
            unknown_name_message("model kind", kind, KINDS)
            + " (your own is written as file.py:Class, and a regressor as module:Class)"
        )
    file, _, name = kind.rpartition(":")
    cls = plugin_object(kind)
    if is_regressor(cls):
        raise VolgridError(f"{name} is a scikit-learn regressor; return it from a Learner, as docs/own-models.md shows")
    if not (isinstance(cls, type) and issubclass(cls, Model)):
        raise VolgridError(f"{file} has no class {name} that extends volgrid.models.base.Model")
    return cls


def plugin_object(written: str) -> object:
    """Load the file of a `file.py:name`, and return what it defines under that name, or None."""
    file, _, name = written.rpartition(":")
    if not Path(file).is_file():
        raise VolgridError(f"there is no file {file}; its path is relative to the study file")
    return getattr(_load_module(Path(file)), name, None)


def loaded_sources(kind: str) -> PluginSources:
    """Return all of a plug-in's sources. It is loaded first, since it may add folders to the import path."""
    plugin_object(kind)
    return plugin_sources(Path(kind.rpartition(":")[0]), beyond_folder=True)


def forget_plugins() -> None:
    """Have each plug-in loaded again when it is next needed, so that nothing in its globals passes between series."""
    for name in [name for name in sys.modules if name.startswith(MODULE_PREFIX)]:
        del sys.modules[name]


def _load_module(file: Path) -> ModuleType:
    """Run a plug-in's file as a module, unless this version of it is already loaded.

    The module is named after the digest of its sources. So an edit loads it anew, and a pickled fit finds its classes
    in any process that has loaded the same sources.
    """
    helpers = plugin_sources(file).files
    content = helpers.pop(file.name)
    name = MODULE_PREFIX + digest(content, sorted(helpers.items()))
    if name in sys.modules and sys.modules[name].__file__ == str(file):
        return sys.modules[name]
    _prepare_imports(file.parent, [file.parent / helper for helper in helpers])
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # Compiling the source here bypasses Python's cached bytecode, which may be stale.
        exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    except Exception as error:
        del sys.modules[name]
        raise VolgridError(f"{file} cannot be imported: {describe_exception(error)}") from error
    return module


def _prepare_imports(folder: Path, helpers: list[Path]) -> None:
    """Make imports find the current version of this folder's helpers, and no other plug-in's or older version."""
    _helper_files.update(map(str, helpers))
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and vars(module).get("__file__") in _helper_files and name != "__main__":
            del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if entry not in _folders_added_to_path]
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _folders_added_to_path.add(str(folder))
    importlib.invalidate_caches()
    for helper in helpers:
        # Python's usual bytecode misses an edit that keeps a file's size and time. Hashed bytecode does not.
        if Path(importlib.util.cache_from_source(str(helper))).exists():
            with suppress(OSError):
                py_compile.compile(str(helper), quiet=2, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)
