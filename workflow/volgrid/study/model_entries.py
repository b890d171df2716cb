"""Turn the entries under a study file's `models` into `ModelSpec`s. `definition.build_study` calls this.

An entry's `kind` is a built-in name, a plug-in (`file.py:Class`) or a scikit-learn regressor (`module:Class`). From
Python it may also be a model or a regressor, as a class or an object. The entry's other keys are the model's settings.
An entry with `candidates` is a tuned model, which chooses among them as it goes.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.engine.model_spec import ModelSpec, one_line_yaml
from volgrid.engine.plugins import model_class, plugin_file
from volgrid.models.base import Model
from volgrid.models.composition import Mixing
from volgrid.models.learners.user_regressors import GivenRegressor, Regressor, is_regressor
from volgrid.models.registry import BENCHMARK
from volgrid.study.study_file import StudyFile, absolute_path, build_by_name

# Each candidate costs as much as a model, so this limit stops a grid that is far larger than intended.
MAX_CANDIDATES = 100


def model_entries(settings: StudyFile, folder: Path, refit_every: int | None = None) -> dict[str, ModelSpec]:
    """Return the study's models by name, with the benchmark first if the study leaves it out.

    Relative paths start from `folder`. A variant passes its `refit_every`, which replaces that of every model.
    """
    entries = list(settings.models)
    names = [entry.get("name", entry.get("kind")) for entry in entries]
    # An entry without a name is refused below, and its position in the message must match the file.
    if settings.benchmark not in names and None not in names:
        entries.insert(0, {"name": settings.benchmark})
    if refit_every:
        entries = [_with_refit_every(entry, refit_every) for entry in entries]
    models = build_by_name("model", entries, lambda name, entry: _model_spec(name, entry, settings, folder))
    _check_imported(models, settings)
    # A combination names other models as its parts, so it is completed once those models exist.
    fitted = {name: spec for name, spec in models.items() if spec.has_own_fits}
    for name, spec in models.items():
        with prefix_errors(f"model {name}"):
            models[name] = spec if name in fitted else spec.with_parts(fitted)
    return models


def _check_imported(models: dict[str, ModelSpec], settings: StudyFile) -> None:
    """Raise if imported forecasts are the benchmark, or if the study does not say which target they forecast."""
    imported = [name for name, spec in models.items() if spec.is_imported]
    if settings.benchmark in imported:
        raise VolgridError(f"the benchmark cannot be imported; use a fitted model such as {BENCHMARK}")
    if imported and "target" not in settings.model_fields_set:
        raise VolgridError(
            f"model {imported[0]} reads its forecasts from a file, so the study must say what they forecast. Set "
            "`target: point` if each is the variance of the one period at its horizon, or `target: mean` if it is the "
            "mean variance up to that period"
        )


def _with_refit_every(entry: dict[str, Any], periods: int) -> dict[str, Any]:
    """Return the entry, and any candidates in it, with refits exactly this many periods apart."""
    entry = entry | {"refit_every": periods, "refit_growth": 0.0}
    if "candidates" in entry:
        entry["candidates"] = [_with_refit_every(candidate, periods) for candidate in entry["candidates"]]
    return entry


def _model_spec(name: str, entry: dict[str, Any], settings: StudyFile, folder: Path) -> ModelSpec:
    """Build the spec of one entry. Raise if the study's windows are too short for the model."""
    if "candidates" in entry:
        return _tuned_spec(name, entry, settings, folder)
    defaults = {"refit_every": settings.refit_every} if settings.refit_every else {}
    model, kind = _build_model(entry.pop("kind", name), entry, defaults, folder)
    needed = model.min_window(settings.max_horizon)
    if any(min(window_spec.min_train, window_spec.window or needed) < needed for window_spec in settings.window_specs):
        raise VolgridError(
            f"it needs {needed} periods to train on; raise min_train (and a rolling window) to that, "
            "or lower max_horizon or the model's lookback or lags"
        )
    return ModelSpec.from_model(model, kind)


def _build_model(kind: Any, entry: dict[str, Any], defaults: dict[str, Any], folder: Path) -> tuple[Model, str | None]:
    """Return the model, and the text by which its class can be found again, or None for a Python class or object.

    The settings in `entry` win over a model object's settings, which win over the study's `defaults`.
    """
    if is_regressor(kind) and not isinstance(kind, str):
        regressor = kind() if isinstance(kind, type) else kind
        return GivenRegressor.parse(defaults | _with_regressor_options(entry) | {"given": regressor}), None
    if isinstance(kind, Model):
        object_settings = {key: getattr(kind, key) for key in kind.model_fields_set}
        return type(kind).parse(defaults | object_settings | entry) if defaults or entry else kind, None
    if isinstance(kind, type) and issubclass(kind, Model):
        return kind.parse(defaults | entry), None
    if plugin_file(str(kind)):
        kind = absolute_path(folder, str(kind))
    elif isinstance(kind, str) and ":" in kind:
        entry = _with_regressor_options(entry) | {"source": kind}
        kind = "regressor"
    cls = model_class(str(kind))
    if cls.has_path and isinstance(entry.get("path"), str):
        entry["path"] = absolute_path(folder, entry["path"])
    return cls.parse(defaults | entry), str(kind)


def _with_regressor_options(entry: dict[str, Any]) -> dict[str, Any]:
    """Move the keys that are not volgrid's own settings under `options`, which go to the scikit-learn regressor."""
    options = {key: value for key, value in entry.items() if key not in Regressor.model_fields}
    settings = {key: value for key, value in entry.items() if key not in options}
    return settings | {"options": settings.get("options", {}) | options} if options else settings


def _tuned_spec(name: str, entry: dict[str, Any], settings: StudyFile, folder: Path) -> ModelSpec:
    """Build a model whose parts are the entry's candidates. Its other fields are those of the first candidate."""
    candidates = entry.pop("candidates")
    if not isinstance(candidates, list | tuple) or not all(isinstance(candidate, dict) for candidate in candidates):
        raise VolgridError("`candidates` is a list of settings, as in [{lags: [1, 5]}, {lags: [1, 5, 22]}]")
    if not 2 <= len(candidates) <= MAX_CANDIDATES or any("candidates" in candidate for candidate in candidates):
        raise VolgridError(f"`candidates` takes 2 to {MAX_CANDIDATES} entries, which have no candidates of their own")
    parts = []
    for candidate in candidates:
        spec = _model_spec(name, entry | candidate, settings, folder)
        if not spec.has_own_fits:
            raise VolgridError(f"a model of the kind {spec.kind} cannot be a candidate")
        # A candidate is named after the settings that it gives, as in `{lags: [1, 5]}`.
        values = json.loads(spec.settings) | {"kind": Path(spec.kind).name}
        values = values.get("options", {}) | values
        parts.append((one_line_yaml({key: values[key] for key in candidate}, sort_keys=True), spec))
    return replace(parts[0][1], parts=tuple(parts), mixing=Mixing("best"))
