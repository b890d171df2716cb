"""Records what a study's results were computed from: its settings, its input files and the libraries' versions.

The workflow publishes the record as `study.yaml` and `provenance.json`. The report and each entry of the ledger of
issued forecasts hold a part of it.
"""

import json
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from volgrid.core.files import file_digest
from volgrid.core.versions import library_version
from volgrid.engine.import_graph import plugin_sources
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.plugins import plugin_file
from volgrid.models.pooled.pooled_model import Pooled
from volgrid.report.page.rendering import Provenance
from volgrid.resources import VERSION
from volgrid.results.file_names import STUDY_FILE
from volgrid.run.dataset import Dataset
from volgrid.study.definition import Study

LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "arch", "sklearn", "keras", "tensorflow", "snakemake")
# The settings whose value may be a path. `kind` and `loss` are paths in the form "file.py:name".
PATH_SETTINGS = ("path", "kind", "loss")


def versions() -> dict[str, str]:
    """Return the versions of volgrid, Python and the main libraries."""
    return {
        "volgrid": VERSION,
        "python": platform.python_version(),
        **{library: library_version(library) for library in LIBRARIES},
    }


def report_provenance(study: Study) -> Provenance:
    """Return the settings and versions for the report. Paths become file names, so that it reveals no folders."""
    return Provenance(study_yaml(study, show_path=lambda path: Path(path).name), versions())


def provenance_files(study: Study, data: Dataset) -> dict[str, str]:
    """Return the texts of `study.yaml` and `provenance.json`, by file name.

    `provenance.json` has the libraries' versions, and the SHA-256 of every data file, plug-in, file of imported
    forecasts and file of weights that the study read.
    """
    record: dict[str, dict[str, Any]] = {
        "versions": versions(),
        "data": {name: {"files": asset.files, "data_hash": asset.data_hash} for name, asset in data.assets.items()},
        "plugins": {},
        "imported": {},
        "weights": {},
    }
    # The leaves are the study's models, with each combination or tuned model replaced by its parts.
    for spec in study.leaves:
        file = plugin_file(spec.kind)
        if file and file.is_file():
            sources = plugin_sources(file, beyond_folder=True)
            record["plugins"][Path(spec.kind).name] = sources.files
            record["versions"] |= {
                library: library_version(library)
                for library in sorted(sources.external_modules)
                if library and library_version(library)
            }
        if spec.is_imported and spec.path and Path(spec.path).is_file():
            record["imported"][Path(spec.path).name] = file_digest(Path(spec.path))
        # Only a panel model, which learns from all assets at once, can have a file of weights.
        model = spec.model if spec.is_panel else None
        if isinstance(model, Pooled) and model.path:
            record["weights"][Path(model.path).name] = file_digest(Path(model.path))
    if study.loss_file:
        record["plugins"][Path(str(study.settings.loss)).name] = plugin_sources(
            study.loss_file, beyond_folder=True
        ).files
    return {STUDY_FILE: study_yaml(study), "provenance.json": json.dumps(record, indent=1)}


def study_yaml(study: Study, show_path: Callable[[str], str] = str) -> str:
    """Write the study as a study file with every default filled in.

    Its paths are absolute, so that it runs from any folder, unless `show_path` rewrites them.
    """
    settings = study.settings.model_dump(
        mode="json", exclude={"assets", "predictors", "events", "estimators", "models", "portfolios"}
    )
    # The lists are taken from the resolved study, in which each symbol of a file is an asset with its own predictors.
    content = {
        "name": settings.pop("name"),
        "assets": [
            asset.model_dump(mode="json", exclude={"path"} if asset.sample else None) for asset in study.assets.values()
        ],
        "events": [events.model_dump(mode="json") for events in study.events.values()],
        "estimators": [{"name": name, **estimator.model_dump()} for name, estimator in study.estimators.items()],
        "models": [{"name": name, **_model_entry(spec)} for name, spec in study.models.items()],
        "portfolios": [portfolio.model_dump(mode="json") for portfolio in study.portfolios.values()],
        **settings,
    }
    return yaml.safe_dump(
        _rewrite_paths(content, show_path), sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def _model_entry(spec: ModelSpec) -> dict[str, Any]:
    """Return a model's settings. A tuned model states once what its candidates share, and lists their differences."""
    if not spec.is_tuned:
        return {"kind": spec.kind, **json.loads(spec.settings)}
    candidates = [_model_entry(part) for _, part in spec.parts]
    shared = {
        key: value
        for key, value in candidates[0].items()
        if all(key in candidate and candidate[key] == value for candidate in candidates)
    }
    return shared | {
        "candidates": [
            {key: value for key, value in candidate.items() if key not in shared} for candidate in candidates
        ]
    }


def _rewrite_paths(value: Any, show_path: Callable[[str], str], key: str = "") -> Any:
    """Apply `show_path` to the `PATH_SETTINGS` at any depth. `key` is the setting that `value` belongs to."""
    if isinstance(value, dict):
        return {name: _rewrite_paths(item, show_path, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_rewrite_paths(item, show_path, key) for item in value]
    return show_path(value) if key in PATH_SETTINGS and isinstance(value, str) else value
