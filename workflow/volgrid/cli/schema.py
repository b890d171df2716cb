"""The command `volgrid schema`: the JSON schema of a study file, with which an editor completes and checks its keys.

It is built from the pydantic settings classes. Pydantic's own schema would refuse the short forms that a study allows,
such as a bare word for an entry or a single entry for a list.
"""

import json
from collections.abc import Iterator
from typing import Annotated, Any, get_args

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from volgrid.core.settings import Settings
from volgrid.data.asset import Predictor
from volgrid.data.estimators import INTRADAY_MEASURES, Estimator
from volgrid.data.estimators import KINDS as ESTIMATOR_KINDS
from volgrid.models.registry import KINDS
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.study.asset_entries import AssetEntry
from volgrid.study.event_calendars import Events
from volgrid.study.study_file import StudyFile

Schema = dict[str, Any]
NAME_KEY: Schema = {"name": {"description": "The entry's name."}}
ENTRY_CLASSES: dict[str, type[Settings]] = {
    "assets": AssetEntry,
    "predictors": Predictor,
    "events": Events,
    "estimators": Estimator,
    "portfolios": PortfolioSettings,
}


def study_schema() -> str:
    schema = _settings_schema(StudyFile)
    entries = {key: _settings_schema(settings, NAME_KEY) for key, settings in ENTRY_CLASSES.items()} | {
        "models": _model_entry_schema()
    }
    entries["estimators"] |= _bare_word([*ESTIMATOR_KINDS, *INTRADAY_MEASURES[1:]])
    entries["models"] |= _bare_word(list(KINDS))
    for key, entry in entries.items():
        schema["properties"][key] = {"description": StudyFile.model_fields[key].description} | _one_or_many(entry)
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A volgrid study", "type": "object"}
    return json.dumps(head | {"required": ["name", "assets"]} | schema, indent=1)


def _settings_schema(settings: type[Settings], further_keys: Schema | None = None) -> Schema:
    """Describe the keys of a settings class. No type is required, since a bare word may stand for an entry."""
    keys = {
        name: {"description": field.description or ""} | _field_schema(field)
        for name, field in settings.model_fields.items()
    }
    return {"properties": (further_keys or {}) | keys, "additionalProperties": False}


def _bare_word(kinds: list[str]) -> Schema:
    """An entry that is only a word must name a built-in kind."""
    return {"if": {"type": "string"}, "then": {"enum": kinds}}


def _one_or_many(entry: Schema) -> Schema:
    return {"if": {"type": "array"}, "then": {"items": entry}, "else": entry}


def _field_schema(field: FieldInfo) -> Schema:
    """Describe one key's value. Any value is allowed where volgrid converts it first, as it does dates."""
    nested = [part for part in _nested_types(field.annotation) if isinstance(part, type) and issubclass(part, Settings)]
    if nested:
        is_by_name = dict in _nested_types(field.annotation)
        return (
            {"additionalProperties": _settings_schema(nested[0])}
            if is_by_name
            else _one_or_many(_settings_schema(nested[0]))
        )
    annotation: Any = Annotated[field.annotation, None, *field.metadata]
    adapter = TypeAdapter(annotation)
    is_plain = all(part not in repr(adapter.core_schema) for part in ("'function-", "'date", "'time"))
    return adapter.json_schema() if is_plain else {}


def _nested_types(annotation: Any) -> Iterator[Any]:
    """Yield a type, and every type inside it."""
    yield getattr(annotation, "__origin__", annotation)
    for argument in get_args(annotation):
        yield from _nested_types(argument)


def _model_entry_schema() -> Schema:
    """Describe an entry of `models`. A built-in kind has its own keys, and a user's model may have any."""
    shared = NAME_KEY | {
        "kind": {"description": "A built-in kind, or file.py:Class. Default: the name.", "examples": list(KINDS)},
        "candidates": {"description": "Settings to choose among, by their past forecasts."},
    }
    by_kind = [
        {
            "if": {
                "type": "object",
                "anyOf": [
                    {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
                    {"properties": {"name": {"const": kind}, "kind": False}, "required": ["name"]},
                ],
            },
            "then": _settings_schema(model, dict.fromkeys(shared, True)),
        }
        for kind, model in KINDS.items()
    ]
    return {"properties": shared, "allOf": by_kind}
