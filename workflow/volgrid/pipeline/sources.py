"""Digests of the source code and library versions that a job runs."""

import json
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from volgrid.engine.entrants import Entrant
from volgrid.engine.plugins import imported_names, loaded_sources, plugin_file
from volgrid.files import digest, file_digest
from volgrid.models.registry import KINDS
from volgrid.resources import PACKAGE

DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "tensorflow": ("tensorflow", "tensorflow-cpu"), "yaml": ("pyyaml",)}
NETWORK_LIBRARIES = {"keras", "tensorflow", "torch", "jax"}
# These run every model, but what they import does not bear on a walk.
WALK_RUNNERS = ("api/walks.py", "pipeline/fitting.py", "pipeline/store.py")


@cache
def library_version(module: str) -> str:
    for name in DISTRIBUTIONS.get(module, (module,)):
        for distribution in metadata.distributions(name=name):
            return distribution.version
    return ""


@cache
def _own_file(module: str) -> Path | None:
    base = PACKAGE.parent.joinpath(*module.split("."))
    return next((file for file in (base.with_name(f"{base.name}.py"), base / "__init__.py") if file.is_file()), None)


@cache
def _contents(file: Path) -> tuple[str, frozenset[str]]:
    return file_digest(file), imported_names(file.read_bytes())


@cache
def source_digest(*modules: str) -> str:
    """Of volgrid's modules of these names and all that they import, and of the versions of the libraries among them."""
    files, libraries, pending = {}, {"scipy"}, list(modules)  # SciPy is the optimiser inside arch and statsmodels.
    while pending:
        module = pending.pop()
        libraries.add(module.split(".")[0])
        if module.split(".")[0] == "volgrid" and module not in files and (file := _own_file(module)):
            files[module], imports = _contents(file)
            pending += imports
    versions = {name: library_version(name) for name in libraries - {"", "volgrid", *sys.stdlib_module_names}}
    return digest(files, versions, sys.version_info[:2])


def model_digest(leaf: Entrant) -> str:
    """Of all the code that a walk runs. A user's files are read anew at each call."""
    runners = [_contents(PACKAGE / name)[0] for name in WALK_RUNNERS]
    harness = "volgrid.engine.panel_harness" if leaf.is_panel else "volgrid.engine.harness"
    if leaf.kind == "imported":
        path = Path(json.loads(leaf.settings)["path"])
        runners.append(file_digest(path) if path.is_file() else "")
    if (file := plugin_file(leaf.kind)) is None:
        return digest(leaf.kind, source_digest(KINDS[leaf.kind].__module__, harness), runners)
    sources = loaded_sources(leaf.kind)
    helpers = {name: content for name, content in sources.files.items() if name != file.name}
    libraries = source_digest(*sorted(sources.outside), harness)
    return digest(leaf.kind.rpartition(":")[2], sources.files[file.name], helpers, libraries, runners)


def is_network(leaf: Entrant) -> bool:
    file = plugin_file(leaf.kind)
    libraries = {name.split(".")[0] for name in loaded_sources(leaf.kind).outside} if file else set()
    return leaf.family in ("network", "pooled") or bool(libraries & NETWORK_LIBRARIES)
