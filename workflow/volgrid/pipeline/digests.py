"""Digests of the source code and library versions that a job runs."""

import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from volgrid.engine.entrants import Entrant
from volgrid.engine.plugins import imported_names, loaded_sources, plugin_file, plugin_sources
from volgrid.engine.user_code import is_user_file
from volgrid.files import digest, file_digest
from volgrid.models.learners import Regressor
from volgrid.models.registry import KINDS
from volgrid.resources import PACKAGE, bundled
from volgrid.study import Study

DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "tensorflow": ("tensorflow", "tensorflow-cpu"), "yaml": ("pyyaml",)}
NETWORK_LIBRARIES = {"keras", "tensorflow", "torch", "jax"}
# A walk runs a model and the engine. Of other packages it needs only the modules that those two name.
WALK_PACKAGES = ("volgrid.models", "volgrid.engine")
# These start every walk, but what they import does not bear on it.
WALK_RUNNERS = ("run/walks.py", "pipeline/walk_cache.py", "pipeline/store.py")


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
def source_digest(*modules: str, within: tuple[str, ...] = ("volgrid",)) -> str:
    """Of these modules, of all that those `within` some packages import, and of the versions of their libraries."""
    files, libraries, pending = {}, {"scipy"}, list(modules)  # SciPy is the optimiser inside arch and statsmodels.
    while pending:
        module = pending.pop()
        libraries.add(module.split(".")[0])
        if module.startswith("volgrid.") and module not in files and (file := _own_file(module)):
            files[module], imports = _contents(file)
            pending += imports if module.startswith(within) else ()
    versions = {name: library_version(name) for name in libraries - {"", "volgrid", *sys.stdlib_module_names}}
    return digest(files, versions, sys.version_info[:2])


def model_digest(leaf: Entrant) -> str:
    """Of all the code that a walk runs, and of any file of forecasts. A user's files are read anew at each call."""
    runners = [_contents(PACKAGE / name)[0] for name in WALK_RUNNERS]
    harness = "volgrid.engine.panel_harness" if leaf.is_panel else "volgrid.engine.harness"
    within = ("volgrid",) if leaf.file else WALK_PACKAGES
    if leaf.file and Path(leaf.file).is_file():
        runners.append(file_digest(Path(leaf.file)))
    runners += leaf.model.dependency_versions()
    if (file := plugin_file(leaf.kind)) is None:
        return digest(leaf.kind, source_digest(KINDS[leaf.kind].__module__, harness, within=within), runners)
    sources = loaded_sources(leaf.kind)
    helpers = {name: content for name, content in sources.files.items() if name != file.name}
    libraries = source_digest(*sorted(sources.outside), harness)
    return digest(leaf.kind.rpartition(":")[2], sources.files[file.name], helpers, libraries, runners)


def runs_user_code(leaf: Entrant) -> bool:
    """Whether the model is a plug-in, or a regressor from a package of the user's own."""
    if plugin_file(leaf.kind):
        return True
    return isinstance(model := leaf.model, Regressor) and is_user_file(model.source_file)


def loss_digests(study: Study) -> list[str]:
    """Of the files behind a user's own loss: those that it imports, and any others that it was seen to load."""
    if not study.loss_file:
        return []
    imported = plugin_sources(study.loss_file, everywhere=True).files
    return sorted({*imported.values(), *study.loss_modules.values()})


def runtime_of(leaf: Entrant) -> str:
    if not plugin_file(leaf.kind):
        return "network" if leaf.trains_network else "plugin" if runs_user_code(leaf) else "builtin"
    libraries = {name.split(".")[0] for name in loaded_sources(leaf.kind).outside}
    return "network" if leaf.trains_network or libraries & NETWORK_LIBRARIES else "plugin"


def stage_digest(stage: str) -> str:
    """Of the code of a job after the forecasts, and of the files that ship with it."""
    modules, folder = {
        "scores": (["run.scores", "result_files"], None),
        "tables": (["run.scores", "ledger.issue_scores", "result_files"], bundled("data/published")),
        "figures": (["report.paper"], None),
        "report": (["report.page"], PACKAGE / "report" / "templates"),
    }[stage]
    shipped = [file_digest(path) for path in sorted(folder.glob("*.*"))] if folder else []
    runners = [_contents(PACKAGE / "pipeline" / name)[0] for name in ("jobs.py", "forecast_files.py", "store.py")]
    return digest(source_digest(*(f"volgrid.{module}" for module in modules)), shipped, runners)
