"""A study's model entries."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from volgrid.engine.entrants import Entrant, Part
from volgrid.engine.plugins import model_class, plugin_file
from volgrid.errors import VolgridError, about
from volgrid.models.base import Model
from volgrid.models.combining import Combination
from volgrid.models.registry import BENCHMARK
from volgrid.settings import unknown
from volgrid.study.keys import StudyFile
from volgrid.study.naming import absolute, by_name

MAX_CANDIDATES = 100


def model_entries(settings: StudyFile, folder: Path) -> dict[str, Entrant]:
    entries = list(settings.models)
    names = [entry.get("name", entry.get("kind")) for entry in entries]
    if settings.benchmark not in names and None not in names:
        entries.insert(0, {"name": settings.benchmark})
    models = by_name("model", entries, lambda name, entry: _entrant(name, entry, settings, folder))
    if models[settings.benchmark].kind == "imported":
        raise VolgridError(f"the benchmark cannot be imported; use a fitted model such as {BENCHMARK}")
    fitted = {name: entrant for name, entrant in models.items() if entrant.kind not in ("combination", "imported")}
    for name, entrant in models.items():
        if entrant.kind == "combination":
            with about(f"model {name}"):
                models[name] = _combination(entrant, fitted)
    return models


def _entrant(name: str, entry: dict[str, Any], settings: StudyFile, folder: Path) -> Entrant:
    if "candidates" in entry:
        return _tuned(name, entry, settings, folder)
    given = entry.pop("kind", name)
    shared = {"refit_every": settings.refit_every} if settings.refit_every else {}
    if isinstance(given, Model):
        own = {key: getattr(given, key) for key in given.model_fields_set}
        return _checked(type(given).parse(shared | own | entry) if shared or entry else given, None, settings)
    if isinstance(given, type) and issubclass(given, Model):
        return _checked(given.parse(shared | entry), None, settings)
    kind = absolute(folder, str(given)) if plugin_file(str(given)) else str(given)
    if kind == "imported" and isinstance(entry.get("path"), str):
        entry["path"] = absolute(folder, entry["path"])
    return _checked(model_class(kind).parse(shared | entry), kind, settings)


def _checked(model: Model, kind: str | None, settings: StudyFile) -> Entrant:
    needed = model.min_window(settings.max_horizon)
    if any(min(protocol.min_train, protocol.window or needed) < needed for protocol in settings.protocols):
        raise VolgridError(
            f"it needs {needed} periods to train on; raise min_train (and a rolling window) to that, "
            "or lower max_horizon or the model's lookback or lags"
        )
    return Entrant.of(model, kind)


def _tuned(name: str, entry: dict[str, Any], settings: StudyFile, folder: Path) -> Entrant:
    candidates = entry.pop("candidates")
    if not isinstance(candidates, list | tuple) or not all(isinstance(own, dict) for own in candidates):
        raise VolgridError("`candidates` is a list of settings, as in [{lags: [1, 5]}, {lags: [1, 5, 22]}]")
    if not 2 <= len(candidates) <= MAX_CANDIDATES or any("candidates" in own for own in candidates):
        raise VolgridError(f"`candidates` takes 2 to {MAX_CANDIDATES} entries, which have no candidates of their own")
    parts = []
    for own in candidates:
        entrant = _entrant(name, entry | own, settings, folder)
        if entrant.kind in ("combination", "imported"):
            raise VolgridError(f"a model of the kind {entrant.kind} cannot be a candidate")
        shown = {key: Path(entrant.kind).name if key == "kind" else json.loads(entrant.settings)[key] for key in own}
        parts.append(Part(yaml.safe_dump(shown, default_flow_style=True, width=10**6).strip(), entrant))
    return replace(parts[0].entrant, parts=tuple(parts), mixing="tuned")


def _combination(entrant: Entrant, fitted: dict[str, Entrant]) -> Entrant:
    model = entrant.model
    assert isinstance(model, Combination)
    for name in model.of:
        if name not in fitted:
            raise VolgridError(f"`of` takes fitted models of this study: {unknown('model', name, fitted)}")
    names = dict.fromkeys(model.of or fitted)
    if len(names) < 2:
        raise VolgridError("a combination needs two or more other models")
    return replace(entrant, parts=tuple(Part(name, fitted[name]) for name in names), mixing=model.weights)
