"""Reference text that is generated from the code, so that it cannot go out of date.

The command `volgrid models` and the manual's page docs/settings.md are made from the pydantic settings classes.
The page docs/references.md is made from the published works that the modules declare. `make docs` writes both pages.
"""

import json
import re
from datetime import timedelta
from importlib import import_module
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from volgrid.cli.terminal import console, print_table
from volgrid.core.settings import Settings
from volgrid.data.asset import Predictor
from volgrid.data.estimators import Estimator
from volgrid.engine.plugins import model_class
from volgrid.evaluation.scoring import Regime, Variant
from volgrid.io.source import Reading, Source
from volgrid.models.base import Model
from volgrid.models.networks.kinds import Network
from volgrid.models.registry import BENCHMARK, DEFAULT_KINDS, KINDS
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.risk.stress import Stress
from volgrid.resources import PACKAGE
from volgrid.risk.risk_settings import RiskSettings
from volgrid.study.asset_entries import AssetEntry
from volgrid.study.event_calendars import Events
from volgrid.study.study_file import StudyFile
from volgrid.works import Work, sort_works

FILE_KEYS = "These keys apply to an asset and to a predictor, and most to a calendar and a portfolio."
# The family under which `volgrid models` lists a kind, by the module or package under `models` that defines it.
FAMILIES = {
    **dict.fromkeys(("pooled", "blend"), "Defaults"),
    "har": "HAR",
    **dict.fromkeys(("arima", "arfima"), "ARIMA"),
    "garch": "GARCH",
    "learners": "Machine learning",
    "baselines": "Simple baselines",
    "networks": "Neural networks",
    "foundation": "Foundation models",
    **dict.fromkeys(("combination", "imported"), "Made from other forecasts"),
}
ENTRY_KEYS = (
    "An entry also has a `name` and a `kind`; either defaults to the other. "
    "`candidates` lists [settings to choose among](models.md#tuning)."
)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if isinstance(field.default, timedelta):
        return f"{field.default.total_seconds() / 60:g}min"
    is_empty = field.default_factory or field.default in (None, (), {})
    return "" if is_empty else json.dumps(field.default).replace('"', "")


def _meaning(field: FieldInfo) -> str:
    literals = [part for part in (field.annotation, *get_args(field.annotation)) if get_origin(part) is Literal]
    choices = [f"`{choice}`" for literal in literals for choice in get_args(literal)]
    return f"{field.description} One of {', '.join(choices)}." if len(choices) > 1 else str(field.description or "")


def settings_rows(settings: type[Settings], base: type[Settings] = Settings) -> list[tuple[str, str, str]]:
    """List each setting's key, default and meaning, except those that it has unchanged from its `base`."""
    inherited = settings_rows(base) if base is not Settings else []
    fields = sorted(settings.model_fields.items(), key=lambda item: not item[1].is_required())
    rows = [(name, _default(field), _meaning(field)) for name, field in fields]
    return [row for row in rows if row not in inherited]


def _summary(model: type[Model]) -> str:
    return model.summary_line() + "".join(f" See {work.citation}." for work in model.cited_works)


def print_models(kind: str | None) -> None:
    if kind:
        console.print(f"{kind}: {_summary(model_class(kind))}\n")
        print_table(["Setting", "Default", "Meaning"], settings_rows(model_class(kind)))
        return

    families: dict[str, list[str]] = {}
    for name, model in KINDS.items():
        families.setdefault(FAMILIES[model.__module__.split(".")[2]], []).append(name)
    print_table(["Family", "Models"], [(family, ", ".join(names)) for family, names in families.items()])
    console.print(f"\nThe default model is {DEFAULT_KINDS[0]}, and the benchmark is {BENCHMARK}.")
    console.print("`volgrid models NAME` describes one model and its settings.")


def settings_page() -> str:
    # Each section has a title, an introduction, a class of settings, and a base whose keys are described elsewhere.
    sections: list[tuple[str, str, type[Settings], type[Settings]]] = [
        ("## Study", "", StudyFile, Settings),
        ("## Files", FILE_KEYS, Source, Settings),
        ("## Asset", "", AssetEntry, Source),
        ("## Predictor", "", Predictor, Source),
        ("## Events", "An entry has the keys of a file, and these.", Events, Source),
        ("## Estimator", "", Estimator, Settings),
        ("## Regime", "", Regime, Settings),
        ("## Portfolio", "An entry has the keys that say how to read a file, and these.", PortfolioSettings, Reading),
        ("## Stress", Stress.__doc__ or "", Stress, Settings),
        ("## Variant", Variant.__doc__ or "", Variant, Settings),
        ("## Risk", "", RiskSettings, Settings),
        ("## Every model", ENTRY_KEYS, Model, Settings),
        ("## Every network", "", Network, Model),
        ("## Model kinds", "", Settings, Settings),
        *(
            (f"### `{kind}`", _summary(model), model, Network if issubclass(model, Network) else Model)
            for kind, model in KINDS.items()
        ),
    ]
    parts = ["# Settings", "`make docs` writes this page from the settings classes. [Studies](study.md) has examples."]
    for title, text, settings, base in sections:
        rows = [
            f"| `{key}` | {default and f'`{default}`'} | {meaning} |"
            for key, default, meaning in settings_rows(settings, base)
        ]
        table = "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows]) if rows else ""
        parts += filter(None, [title, text, table])
    return "\n\n".join(parts) + "\n"


def declared_works() -> list[Work]:
    """Collect the works that models, estimators and tests cite, by importing each module that declares a `Work`."""
    files = [
        file for file in PACKAGE.rglob("*.py") if re.search(r"(?m)^\w+ = Work\(", file.read_text(encoding="utf-8"))
    ]
    names = [".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts) for file in files]
    modules = [import_module(name) for name in names]
    return sort_works(value for module in modules for value in vars(module).values() if isinstance(value, Work))


def references_page() -> str:
    start = "`make docs` writes this page from the works that the models, estimators and tests declare."
    entries = [f'- <a id="{work.key}"></a>{work.entry}' for work in declared_works()]
    return "\n".join(
        ["# References", "", f"{start} A [paper](paper.md) cites those that its study used.", "", *entries, ""]
    )
