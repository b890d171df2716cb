"""A study's model entries."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from volgrid.core.errors import VolgridError, about
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.plugins import model_class, plugin_file
from volgrid.models.base import Mixing, Model
from volgrid.models.learners.learner import GivenRegressor, Regressor, is_regressor
from volgrid.models.registry import BENCHMARK
from volgrid.study.keys import StudyFile, absolute, by_name

MAX_CANDIDATES = 100


def model_entries(settings: StudyFile, folder: Path, refit_every: int | None = None) -> dict[str, ModelSpec]:
    """`refit_every` is a variant's, and replaces every model's own."""
    entries = list(settings.models)
    names = [entry.get("name", entry.get("kind")) for entry in entries]
    if settings.benchmark not in names and None not in names:
        entries.insert(0, {"name": settings.benchmark})
    if refit_every:
        entries = [_refitted(entry, refit_every) for entry in entries]
    models = by_name("model", entries, lambda name, entry: _model_spec(name, entry, settings, folder))
    if models[settings.benchmark].file:
        raise VolgridError(f"the benchmark cannot be imported; use a fitted model such as {BENCHMARK}")
    imported = [name for name, spec in models.items() if spec.file]
    if imported and "target" not in settings.model_fields_set:
        raise VolgridError(
            f"model {imported[0]} reads its forecasts from a file, so the study must say what they forecast. Set "
            "`target: point` if each is the variance of the one period at its horizon, or `target: mean` if it is the "
            "mean variance up to that period"
        )
    fitted = {name: spec for name, spec in models.items() if spec.has_own_fits}
    for name in [name for name in models if name not in fitted]:
        with about(f"model {name}"):
            models[name] = models[name].with_parts(fitted)
    return models


def _refitted(entry: dict[str, Any], every: int) -> dict[str, Any]:
    candidates = {"candidates": [_refitted(own, every) for own in entry["candidates"]]} if "candidates" in entry else {}
    return entry | candidates | {"refit_every": every, "refit_growth": 0.0}


def _model_spec(name: str, entry: dict[str, Any], settings: StudyFile, folder: Path) -> ModelSpec:
    if "candidates" in entry:
        return _tuned(name, entry, settings, folder)
    given = entry.pop("kind", name)
    shared = {"refit_every": settings.refit_every} if settings.refit_every else {}
    if is_regressor(given) and not isinstance(given, str):
        regressor = given() if isinstance(given, type) else given
        return _checked(GivenRegressor.parse(shared | _with_options(entry) | {"given": regressor}), None, settings)
    if isinstance(given, str) and ":" in given and not plugin_file(given):
        given, entry = "regressor", _with_options(entry) | {"source": given}
    if isinstance(given, Model):
        own = {key: getattr(given, key) for key in given.model_fields_set}
        return _checked(type(given).parse(shared | own | entry) if shared or entry else given, None, settings)
    if isinstance(given, type) and issubclass(given, Model):
        return _checked(given.parse(shared | entry), None, settings)
    kind = absolute(folder, str(given)) if plugin_file(str(given)) else str(given)
    if model_class(kind).has_path and isinstance(entry.get("path"), str):
        entry["path"] = absolute(folder, entry["path"])
    return _checked(model_class(kind).parse(shared | entry), kind, settings)


def _with_options(entry: dict[str, Any]) -> dict[str, Any]:
    """The keys that a learner does not have are its regressor's."""
    options = {key: value for key, value in entry.items() if key not in Regressor.model_fields}
    own = {key: value for key, value in entry.items() if key not in options}
    return own | {"options": own.get("options", {}) | options} if options else own


def _checked(model: Model, kind: str | None, settings: StudyFile) -> ModelSpec:
    needed = model.min_window(settings.max_horizon)
    if any(min(window_spec.min_train, window_spec.window or needed) < needed for window_spec in settings.window_specs):
        raise VolgridError(
            f"it needs {needed} periods to train on; raise min_train (and a rolling window) to that, "
            "or lower max_horizon or the model's lookback or lags"
        )
    return ModelSpec.of(model, kind)


def _tuned(name: str, entry: dict[str, Any], settings: StudyFile, folder: Path) -> ModelSpec:
    candidates = entry.pop("candidates")
    if not isinstance(candidates, list | tuple) or not all(isinstance(own, dict) for own in candidates):
        raise VolgridError("`candidates` is a list of settings, as in [{lags: [1, 5]}, {lags: [1, 5, 22]}]")
    if not 2 <= len(candidates) <= MAX_CANDIDATES or any("candidates" in own for own in candidates):
        raise VolgridError(f"`candidates` takes 2 to {MAX_CANDIDATES} entries, which have no candidates of their own")
    parts = []
    for own in candidates:
        spec = _model_spec(name, entry | own, settings, folder)
        if not spec.has_own_fits:
            raise VolgridError(f"a model of the kind {spec.kind} cannot be a candidate")
        values = json.loads(spec.settings) | {"kind": Path(spec.kind).name}
        shown = {key: (values.get("options", {}) | values)[key] for key in own}
        parts.append((yaml.safe_dump(shown, default_flow_style=True, width=10**6).strip(), spec))
    return replace(parts[0][1], parts=tuple(parts), mixing=Mixing("best"))
