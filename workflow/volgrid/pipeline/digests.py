"""Digests of the source code and library versions that a job runs."""

import sys
import sysconfig
from functools import cache
from pathlib import Path
from typing import NamedTuple

from volgrid.core.files import digest, file_digest
from volgrid.core.versions import library_version
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.plugins import imported_names, loaded_sources, plugin_file, plugin_sources
from volgrid.engine.user_code import is_user_file
from volgrid.models.learners.learner import Regressor
from volgrid.models.registry import KINDS
from volgrid.resources import PACKAGE, bundled
from volgrid.study.definition import Study

NETWORK_LIBRARIES = {"keras", "tensorflow", "torch", "jax"}
# A walk runs a model and the engine. Of other packages it needs only the modules that those two name.
WALK_PACKAGES = ("volgrid.models", "volgrid.engine")
# These start every walk, but what they import does not bear on it.
WALK_RUNNERS = ("run/walker.py", "pipeline/walk_cache.py", "pipeline/forecast_files.py", "pipeline/store.py")
# The same for the later rules.
RULE_RUNNERS = ("asset_jobs.py", "table_files.py", "forecast_files.py", "store.py")


@cache
def _own_file(module: str) -> Path | None:
    base = PACKAGE.parent.joinpath(*module.split("."))
    return next((file for file in (base.with_name(f"{base.name}.py"), base / "__init__.py") if file.is_file()), None)


@cache
def _file_digest(file: Path) -> str:
    return file_digest(file)


@cache
def _imports(file: Path) -> frozenset[str]:
    return imported_names(file.read_bytes())


class Code(NamedTuple):
    """The digest of each of volgrid's modules that some work runs, and the names of the libraries that they import."""

    files: dict[str, str]
    libraries: frozenset[str]

    @property
    def versions(self) -> dict[str, str]:
        return {name: library_version(name) for name in self.libraries} | {"python": sysconfig.get_python_version()}


@cache
def code_of(*modules: str, within: tuple[str, ...] = ("volgrid",)) -> Code:
    """Of these modules, and of all that those `within` some packages import."""
    files, libraries, pending = {}, {"scipy"}, list(modules)  # SciPy is the optimiser inside arch and statsmodels.
    while pending:
        module = pending.pop()
        libraries.add(module.split(".")[0])
        if module.startswith("volgrid.") and module not in files and (file := _own_file(module)):
            files[module] = _file_digest(file)
            pending += _imports(file) if module.startswith(within) else ()
    return Code(files, frozenset(libraries - {"", "volgrid", *sys.stdlib_module_names}))


def source_digest(*modules: str) -> str:
    """Of these modules, of all of volgrid that they import, and of the versions of their libraries."""
    code = code_of(*modules)
    return digest(code.files, code.versions)


def _model_code(leaf: ModelSpec) -> Code:
    harness = "volgrid.engine.panel_training" if leaf.is_panel else "volgrid.engine.harness"
    if plugin_file(leaf.kind):
        return code_of(*sorted(loaded_sources(leaf.kind).outside), harness)
    return code_of(KINDS[leaf.kind].__module__, harness, within=("volgrid",) if leaf.file else WALK_PACKAGES)


def model_source_digest(leaf: ModelSpec) -> str:
    """Of the source files that a walk runs, and of any file of forecasts. A user's files are read anew at each call."""
    parts: list[object] = [_model_code(leaf).files, [_file_digest(PACKAGE / name) for name in WALK_RUNNERS]]
    if leaf.file and Path(leaf.file).is_file():
        parts.append(file_digest(Path(leaf.file)))
    if file := plugin_file(leaf.kind):
        sources = loaded_sources(leaf.kind).files
        parts += [sources[file.name], {name: content for name, content in sources.items() if name != file.name}]
    return digest(leaf.kind.rpartition(":")[2], parts)


def model_digest(leaf: ModelSpec) -> str:
    """Of a model's source files, and of the libraries and weights that it uses."""
    return digest(model_source_digest(leaf), _model_code(leaf).versions, leaf.model.dependency_versions())


def runs_user_code(leaf: ModelSpec) -> bool:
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


def runtime_of(leaf: ModelSpec) -> str:
    """Which rule fits the model: `fit_builtin`, `fit_network`, `fit_foundation` or `fit_plugin`."""
    if "foundation" in leaf.description.ancestors:
        return "foundation"
    if not plugin_file(leaf.kind):
        return "network" if leaf.trains_network else "plugin" if runs_user_code(leaf) else "builtin"
    libraries = {name.split(".")[0] for name in loaded_sources(leaf.kind).outside}
    return "network" if leaf.trains_network or libraries & NETWORK_LIBRARIES else "plugin"


def rule_digest(rule: str) -> str:
    """Of the code of a rule after the forecasts, and of the files that ship with it."""
    modules, folder = {
        "rank_models": (["monitoring.ledger.issue_scores"], bundled("data/published")),
        "draw_figures": (["report.figures.gallery"], None),
        "write_paper": (["report.paper.writing"], None),
        "write_report": (["report.page.rendering"], PACKAGE / "report" / "templates"),
    }.get(rule, ([], None))
    shipped = [file_digest(path) for path in sorted(folder.glob("*.*"))] if folder else []
    runners = [_file_digest(PACKAGE / "pipeline" / name) for name in RULE_RUNNERS]
    code = source_digest(*(f"volgrid.{module}" for module in ["results.scores", "results.result_files", *modules]))
    return digest(code, shipped, runners)
