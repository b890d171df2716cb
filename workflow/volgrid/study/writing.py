"""A study written out again, with every default filled in."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from volgrid.engine.entrants import Entrant
from volgrid.study import Study


def study_yaml(study: Study) -> str:
    """With absolute paths, so that it runs from any folder."""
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
        "models": [{"name": name, **_model(entrant)} for name, entrant in study.models.items()],
        "portfolios": [portfolio.model_dump(mode="json") for portfolio in study.portfolios.values()],
    }
    return yaml.safe_dump(
        _with_paths(lists | content, show), sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def _model(entrant: Entrant) -> dict[str, Any]:
    if not entrant.is_tuned:
        return {"kind": entrant.kind, **json.loads(entrant.settings)}
    candidates = [_model(part) for _, part in entrant.parts]
    shared = {k: v for k, v in candidates[0].items() if all(k in own and own[k] == v for own in candidates)}
    return shared | {"candidates": [{k: v for k, v in own.items() if k not in shared} for own in candidates]}


def _with_paths(value: Any, show: Callable[[str], str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_paths(item, show, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, show, key) for item in value]
    return show(value) if key in ("path", "kind") and isinstance(value, str) else value
