"""Turn the arguments of a Python call into the study that a study file would describe, and load its prices.

A call mixes the keys of a study with those of its one asset entry, and may pass DataFrames and model objects where a
file would have paths and names.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.settings import as_list, to_valid_name
from volgrid.models.base import Model
from volgrid.models.learners.user_regressors import is_regressor
from volgrid.models.registry import DEFAULT_KINDS, KINDS
from volgrid.run.loading import load_data
from volgrid.run.source_files import SourceFiles
from volgrid.run.study_run import Run
from volgrid.study.asset_entries import AssetEntry
from volgrid.study.definition import build_study
from volgrid.study.study_file import StudyFile

DEFAULT_MODEL = DEFAULT_KINDS[0]
Prices: TypeAlias = pd.DataFrame | pd.Series | str | os.PathLike[str]
# A kind's name, a study's entry, a model or its class, or a scikit-learn regressor, which has no common type.
AnyModel: TypeAlias = Any


def prepare(prices: Prices, settings: Mapping[str, Any]) -> Run:
    """Build the study of these prices and settings, with its data loaded and checked."""
    asset_keys = AssetEntry.model_fields.keys() - StudyFile.model_fields.keys()
    entry = {"path": prices} | {key: value for key, value in settings.items() if key in asset_keys}
    entry = ({"name": to_valid_name(str(entry["symbol"]))} if "symbol" in entry else {"symbols": "all"}) | entry
    if "name" in settings or not isinstance(prices, str | os.PathLike | list | tuple):
        # This names a lone series that has no file to be named after. The symbols of a panel name themselves.
        entry.setdefault("name", settings.get("name", "prices"))
    content = {"name": "study", **{key: value for key, value in settings.items() if key not in asset_keys}}
    content["assets"] = [entry, *as_list(content.get("assets", []))]
    if "models" in content:
        content["models"] = _model_entries(content["models"])
    frames: dict[str, pd.DataFrame | pd.Series] = {}
    content = _as_in_a_study_file(content, frames)
    if not isinstance(content["assets"][0]["path"], str | list):
        raise VolgridError(
            f"prices must be a path or a pandas or Polars frame, not a {type(prices).__name__}; "
            "convert it, as with `.collect()` or `.to_pandas()`"
        )
    horizons = [horizon for horizon in as_list(content.get("horizons", [])) if isinstance(horizon, int)]
    content.setdefault("max_horizon", max([StudyFile.model_fields["max_horizon"].default, *horizons]))
    study = build_study(content, Path.cwd(), Path.cwd())
    data = load_data(study, SourceFiles(frames))
    if "estimators" not in settings and not any(facts.has_prices for facts in data.assets.values()):
        return prepare(prices, {**settings, "estimators": ["realized"]})
    return Run(study, data)


def prepare_forecast(
    prices: Prices, model: AnyModel, estimator: str | Mapping[str, Any] | None, settings: dict[str, Any]
) -> Run:
    """Build a study of only the models that were asked for. The first is its benchmark, so that no other is fitted."""
    for key, value in (("model", model), ("estimator", estimator)):
        if value is not None and f"{key}s" in settings:
            raise VolgridError(f"give either `{key}` or `{key}s`, and not both")
    models = _model_entries(settings.get("models", [DEFAULT_MODEL if model is None else model]))
    benchmark = models[0].get("name", models[0].get("kind"))
    estimators = {"estimators": [estimator]} if estimator else {}
    return prepare(prices, {**estimators, **settings, "models": models, "benchmark": benchmark, "importance": False})


def _model_entries(models: Any) -> list[dict[str, Any]]:
    """Make a study's model entries from one model, a list of models, or a mapping of names to models."""
    if isinstance(models, Mapping) and not models.keys() & {"name", "kind"}:
        return [_model_entry(model) | {"name": name} for name, model in models.items()]
    return [_model_entry(model) for model in as_list(models)]


def _model_entry(model: AnyModel) -> dict[str, Any]:
    """Make one entry. Unless it has a name, it is named after its built-in kind or its class."""
    entry = dict(model) if isinstance(model, Mapping) else {"kind": model}
    kind = entry.get("kind")
    if isinstance(kind, Model | type) or is_regressor(kind):
        model_class = kind if isinstance(kind, type) else type(kind)
        snake_case = to_valid_name(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", model_class.__name__).lower())
        entry.setdefault("name", next((name for name in KINDS if KINDS[name] is model_class), snake_case))
    elif isinstance(kind, str) and ":" in kind:
        entry.setdefault("name", to_valid_name(kind.rpartition(":")[2]))
    return entry


def _as_in_a_study_file(value: Any, frames: dict[str, pd.DataFrame | pd.Series]) -> Any:
    """Convert settings to plain lists, mappings and strings. Each frame is put in `frames` under a placeholder path."""
    if hasattr(value, "to_pandas"):  # A Polars frame or an Arrow table.
        value = value.to_pandas()
    if isinstance(value, pd.DataFrame | pd.Series):
        path = os.path.abspath(f"/frame {len(frames) + 1}")
        frames[path] = value
        return path
    if isinstance(value, Mapping):
        # A portfolio's weights or positions may be a Series, which is a mapping and not a table of prices.
        amounts = {
            key: item.to_dict()
            for key, item in value.items()
            if key in ("weights", "positions") and isinstance(item, pd.Series)
        }
        return {key: _as_in_a_study_file(item, frames) for key, item in {**value, **amounts}.items()}
    if isinstance(value, list | tuple | range | pd.Index | np.ndarray):
        return [_as_in_a_study_file(item, frames) for item in (value.tolist() if hasattr(value, "tolist") else value)]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
