"""What a result was made from: the settings, the files and the libraries."""

import json
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from volgrid.core.files import file_digest
from volgrid.core.versions import library_version
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.plugins import plugin_file, plugin_sources
from volgrid.models.pooled.pooled_model import Pooled
from volgrid.report.page.rendering import Provenance
from volgrid.resources import VERSION
from volgrid.results.file_names import STUDY_FILE
from volgrid.run.loading import Dataset
from volgrid.study.definition import Study

LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "arch", "sklearn", "keras", "tensorflow", "snakemake")


def versions() -> dict[str, str]:
    return {"volgrid": VERSION, "python": platform.python_version()} | {n: library_version(n) for n in LIBRARIES}


def report_provenance(study: Study) -> Provenance:
    return Provenance(shareable_yaml(study), versions())


def provenance_files(study: Study, data: Dataset) -> dict[str, str]:
    """The texts of study.yaml, and of provenance.json with the SHA-256 of every file that the study read."""
    plugins, libraries, imported, weights = {}, versions(), {}, {}
    for leaf in study.leaves:
        if (file := plugin_file(leaf.kind)) and file.is_file():
            sources = plugin_sources(file, everywhere=True)
            plugins[Path(leaf.kind).name] = sources.files
            libraries |= {n: library_version(n) for n in sorted(sources.outside) if n and library_version(n)}
        if leaf.file and Path(leaf.file).is_file():
            imported[Path(leaf.file).name] = file_digest(Path(leaf.file))
        if leaf.is_panel and isinstance(model := leaf.model, Pooled) and model.path:
            weights[Path(model.path).name] = file_digest(Path(model.path))
    if study.loss_file:
        plugins[Path(str(study.settings.loss)).name] = plugin_sources(study.loss_file, everywhere=True).files
    files = {name: {"files": facts.files, "data_hash": facts.data_hash} for name, facts in data.assets.items()}
    record = {"versions": libraries, "data": files, "plugins": plugins, "imported": imported, "weights": weights}
    return {STUDY_FILE: study_yaml(study), "provenance.json": json.dumps(record, indent=1)}


def study_yaml(study: Study) -> str:
    """With every default filled in and absolute paths, so that it runs from any folder."""
    return _as_yaml(study, str)


def shareable_yaml(study: Study) -> str:
    """With file names in place of paths, so that a shared report shows none of its author's folders."""
    return _as_yaml(study, lambda path: Path(path).name)


def _as_yaml(study: Study, show: Callable[[str], str]) -> str:
    entries = {"assets", "predictors", "events", "estimators", "models", "portfolios"}
    content = study.settings.model_dump(mode="json", exclude=entries)
    assets = [
        asset.model_dump(mode="json", exclude={"path"} if asset.sample else None) for asset in study.assets.values()
    ]
    lists = {
        "name": content.pop("name"),
        "assets": assets,
        "events": [events.model_dump(mode="json") for events in study.events.values()],
        "estimators": [{"name": name, **estimator.model_dump()} for name, estimator in study.estimators.items()],
        "models": [{"name": name, **_model(spec)} for name, spec in study.models.items()],
        "portfolios": [portfolio.model_dump(mode="json") for portfolio in study.portfolios.values()],
    }
    return yaml.safe_dump(
        _with_paths(lists | content, show), sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def _model(spec: ModelSpec) -> dict[str, Any]:
    if not spec.is_tuned:
        return {"kind": spec.kind, **json.loads(spec.settings)}
    candidates = [_model(part) for _, part in spec.parts]
    shared = {k: v for k, v in candidates[0].items() if all(k in own and own[k] == v for own in candidates)}
    return shared | {"candidates": [{k: v for k, v in own.items() if k not in shared} for own in candidates]}


def _with_paths(value: Any, show: Callable[[str], str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_paths(item, show, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, show, key) for item in value]
    return show(value) if key in ("path", "kind", "loss") and isinstance(value, str) else value
