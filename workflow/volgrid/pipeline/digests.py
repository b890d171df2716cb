"""Digests of the source code and library versions that each job runs.

The digests go into the jobs' keys and into the saved walks (walk-forward runs). So an edit to a module, or a new
version of a library, reruns only the work that imports it. The modules are found by following import statements from
the modules named here. A `leaf` is the spec of a model that has no parts, and a plug-in is a model in a user's file.
"""

import sys
import sysconfig
from functools import cache
from pathlib import Path
from typing import NamedTuple

from volgrid.core.files import digest, file_digest
from volgrid.core.versions import library_version
from volgrid.engine.import_graph import imported_names, plugin_sources
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.plugins import loaded_sources, plugin_file
from volgrid.models.registry import KINDS
from volgrid.resources import PACKAGE, bundled
from volgrid.study.definition import Study

SERIES_HARNESS = "volgrid.engine.harness"
PANEL_HARNESS = "volgrid.engine.panel_training"
# For a built-in model, imports are followed only through these packages: the models, the engine, and the readers of any
# file that a model opens. A module of another package counts if these import it, but its own imports do not.
WALK_PACKAGES = ("volgrid.models", "volgrid.engine", "volgrid.io")
# A plug-in that imports `volgrid` itself may extend a class from any of these, which that package loads on demand.
EXPORTED_MODEL_MODULES = ("volgrid.models.learners", "volgrid.models.networks.kinds", "volgrid.models.panel")
# These modules start the walks and save them. Their text counts, but their imports cannot change a forecast.
WALK_RUNNERS = (
    "volgrid.engine.imported_walk",
    "volgrid.run.walker",
    "volgrid.pipeline.walk_cache",
    "volgrid.pipeline.forecast_files",
    "volgrid.pipeline.store",
)
# These modules read and write for the rules after the forecasts. Their text counts too, without their imports.
RULE_RUNNERS = (
    "volgrid.pipeline.asset_jobs",
    "volgrid.pipeline.table_files",
    "volgrid.pipeline.forecast_files",
    "volgrid.pipeline.store",
)
# The rules after the forecasts all depend on these modules, and on everything that these import.
SCORING_MODULES = ("volgrid.results.scores", "volgrid.results.result_files")
# Some of those rules also run a further module, or read a folder that ships with volgrid.
RULE_MODULES = {
    "rank_models": ("volgrid.monitoring.issue_scores",),
    "draw_figures": ("volgrid.report.figures.gallery",),
    "write_paper": ("volgrid.report.paper.writing",),
    "write_report": ("volgrid.report.page.rendering",),
}
RULE_FOLDERS = {"rank_models": bundled("data/published"), "write_report": PACKAGE / "report" / "templates"}


class CodeDependencies(NamedTuple):
    """The SHA-256 of each of volgrid's modules that some work runs, and the names of the libraries that they import."""

    files: dict[str, str]
    libraries: frozenset[str]

    @property
    def versions(self) -> dict[str, str]:
        return {name: library_version(name) for name in self.libraries} | {"python": sysconfig.get_python_version()}


@cache
def code_dependencies(*modules: str, follow: tuple[str, ...] = ("volgrid",)) -> CodeDependencies:
    """Collect these modules and what they import. Only the imports of modules in the packages `follow` are followed."""
    files = {}
    libraries = {"scipy"}  # SciPy is the optimiser inside arch and statsmodels.
    pending = list(modules)
    while pending:
        module = pending.pop()
        libraries.add(module.split(".")[0])
        if module.startswith("volgrid.") and module not in files and (file := _module_file(module)):
            files[module] = _cached_file_digest(file)
            if module.startswith(follow):
                pending += _imports_of(file)
    return CodeDependencies(files, frozenset(libraries - {"", "volgrid", *sys.stdlib_module_names}))


@cache
def _module_file(module: str) -> Path | None:
    """Return the file of one of volgrid's modules, or None if the name is that of something inside a module."""
    base = PACKAGE.parent.joinpath(*module.split("."))
    return next((file for file in (base.with_name(f"{base.name}.py"), base / "__init__.py") if file.is_file()), None)


# volgrid's own files are taken not to change while it runs. A user's files may, so they never go through this cache.
_cached_file_digest = cache(file_digest)


@cache
def _imports_of(file: Path) -> frozenset[str]:
    return imported_names(file.read_bytes())


def source_digest(*modules: str) -> str:
    """Return a digest of these modules, of all of volgrid that they import, and of their libraries' versions."""
    code = code_dependencies(*modules)
    return digest(code.files, code.versions)


def model_source_digest(leaf: ModelSpec) -> str:
    """Return a digest of the files behind a model's walks: its code, and any file that its setting `path` names.

    That file holds its weights, or its imported forecasts. A user's files are read anew at each call, so that a job can
    tell whether they have changed since it was planned. Libraries are left out, since a job's versions may differ.
    """
    parts: list[object] = [_model_code(leaf).files, code_dependencies(*WALK_RUNNERS, follow=()).files]
    if leaf.path and Path(leaf.path).is_file():
        parts.append(file_digest(leaf.path))
    if file := plugin_file(leaf.kind):
        # The plug-in's own file counts by its content alone, so that renaming it refits nothing.
        helpers = loaded_sources(leaf.kind).files
        parts += [helpers.pop(file.name), helpers]
    return digest(leaf.kind.rpartition(":")[2], parts)  # Of a kind `file.py:Class`, this takes only the class.


def model_digest(leaf: ModelSpec) -> str:
    """Return a digest of a model's files, of its libraries' versions, and of whatever else it says it depends on."""
    return digest(model_source_digest(leaf), _model_code(leaf).versions, leaf.model.dependency_versions())


def _model_code(leaf: ModelSpec) -> CodeDependencies:
    """Collect volgrid's modules and the libraries that a model and its walk-forward loop import."""
    harness = PANEL_HARNESS if leaf.is_panel else SERIES_HARNESS
    if plugin_file(leaf.kind):
        modules = loaded_sources(leaf.kind).external_modules
        exported = EXPORTED_MODEL_MODULES if "volgrid" in modules else ()
        return code_dependencies(*sorted(modules), *exported, harness)
    return code_dependencies(KINDS[leaf.kind].__module__, harness, follow=WALK_PACKAGES)


def loss_digests(study: Study) -> list[str]:
    """Return the digests of the files behind a user's own loss, whether import statements name them or not."""
    if not study.loss_file:
        return []
    imported = plugin_sources(study.loss_file, beyond_folder=True).files
    return sorted({*imported.values(), *study.loss_modules.values()})


def rule_digest(rule: str) -> str:
    """Return a digest of the code of a rule after the forecasts, and of the shipped files that it reads."""
    shipped_files = sorted(RULE_FOLDERS[rule].glob("*.*")) if rule in RULE_FOLDERS else []
    return digest(
        source_digest(*SCORING_MODULES, *RULE_MODULES.get(rule, ())),
        [file_digest(path) for path in shipped_files],
        code_dependencies(*RULE_RUNNERS, follow=()).files,
    )
