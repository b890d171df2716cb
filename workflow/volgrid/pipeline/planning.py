"""Resolve a study into a plan. Every fault in its data is found here, before any fit."""

import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from volgrid.data.series import CORE_COLUMNS, check_history, variance_series
from volgrid.errors import VolgridError, about
from volgrid.evaluation.options import Scoring
from volgrid.files import digest, file_digest
from volgrid.models.base import Model
from volgrid.models.harness import Walk
from volgrid.models.imported import Imported, align
from volgrid.models.registry import plugin_file
from volgrid.pipeline.fitting import save_walk
from volgrid.pipeline.plan import FIGURE_SECTIONS, Plan
from volgrid.pipeline.preparation import MIN_TARGETS, check_targets, prepare_asset, store_series
from volgrid.pipeline.sources import library_version, source_digest
from volgrid.resources import PACKAGE, bundled
from volgrid.study import Entrant, Study
from volgrid.times import show_time

LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "arch", "keras", "tensorflow", "shap", "snakemake")


def make_plan(study: Study) -> Plan:
    settings = study.settings
    plan = Plan(
        name=settings.name,
        horizons=list(settings.horizons),
        scoring=settings.model_dump(mode="json", include=set(Scoring.model_fields)),
        estimators={name: estimator.model_dump() for name, estimator in study.estimators.items()},
        models={name: {"kind": Path(e.kind).name, "family": e.model.family} for name, e in study.models.items()},
        cell_code=source_digest("volgrid.pipeline.cells"),
        provenance=_provenance(study),
    )
    imported = {name: e.model.read() for name, e in study.models.items() if isinstance(e.model, Imported)}
    for name, asset in study.assets.items():
        with about(f"asset {name}"):
            periods, plan.assets[name] = prepare_asset(asset, settings, plan)
        plan.entries[name] = {}
        for estimator in study.estimators:
            with about(f"asset {name}, estimator {estimator}"):
                _add_series(plan, study, name, estimator, periods, imported)
    _add_summary_keys(plan)
    return plan


def _add_series(
    plan: Plan, study: Study, asset: str, estimator: str, periods: pd.DataFrame, imported: dict[str, pd.DataFrame]
) -> None:
    settings, facts = study.settings, plan.assets[asset]
    series = variance_series(periods, study.estimators[estimator])
    check_history(series, settings.min_train, settings.min_train + settings.horizons[-1] + MIN_TARGETS)
    check_targets(series, facts["test_start"])
    stored: dict[tuple[str, ...], str] = {CORE_COLUMNS: store_series(series[list(CORE_COLUMNS)], plan)}
    facts["series"][estimator] = stored[CORE_COLUMNS]
    entries = plan.entries[asset][estimator] = {}
    for name, entrant in study.models.items():
        with about(f"model {name}"):
            columns = tuple(needed_columns(entrant.model, series))
            if name in imported:
                rows = _rows_for(imported[name], {"asset": asset, "estimator": estimator}, study)
                entries[name] = [
                    _import(plan, study, entrant.model, rows, series, facts["test_start"], stored[columns])
                ]
                continue
        stored[columns] = stored.get(columns) or store_series(series[list(columns)], plan)
        shared = {"series": stored[columns], "periods": len(series), "estimator": plan.estimators[estimator]}
        shared["protocol"] = asdict(settings.protocol)
        label = f"model {name} on {asset}, {estimator}"
        entries[name] = [
            _add_fit(plan, entrant, member, shared, settings.gpu, label) for member in entrant.model.members()
        ]


def needed_columns(model: Model, series: pd.DataFrame) -> list[str]:
    columns = model.columns(list(series))
    if missing := [column for column in columns if column not in series]:
        raise VolgridError(
            f"it needs the measure {' and '.join(missing)}: supply intraday bars, name the column in `columns`, "
            "or remove the model"
        )
    return columns


def _add_fit(plan: Plan, entrant: Entrant, member: Model, shared: dict[str, Any], gpu: bool, label: str) -> str:
    file, model_type = plugin_file(entrant.kind), type(member)
    job = "plugin" if file else "network" if member.family == "network" else "builtin"
    spec = shared | {"settings": member.model_dump(mode="json"), "gpu": gpu and member.family == "network"}
    code = source_digest(file or model_type.__module__, "volgrid.pipeline.fitting")
    name = f"{job}/{digest(spec, model_type.__name__, code)}"
    plan.fits.setdefault(name, spec | {"kind": entrant.kind, "label": label})
    return name


def _rows_for(table: pd.DataFrame, wanted: dict[str, str], study: Study) -> pd.DataFrame:
    for (column, value), count in zip(wanted.items(), (len(study.assets), len(study.estimators)), strict=True):
        if column in table:
            table = table[table[column] == value]
        elif count > 1:
            raise VolgridError(f"the study has several {column}s, so the file needs a column `{column}`")
    return table


def _import(
    plan: Plan, study: Study, model: Model, rows: pd.DataFrame, series: pd.DataFrame, test_start: str, series_key: str
) -> str:
    """Store imported forecasts as a fit, after checking that they cover every scored target."""
    first, times = study.settings.min_train - 1, series["time"]
    paths = align(rows, series, first, study.settings.max_horizon)
    for horizon in plan.horizons:
        scored = (times.iloc[first + horizon :] >= pd.Timestamp(test_start)).to_numpy()
        missing = times.iloc[first:-horizon][scored & np.isnan(paths[:-horizon, horizon - 1])]
        if len(missing):
            raise VolgridError(
                f"the file lacks {len(missing):,} of the {scored.sum():,} scored forecasts at horizon {horizon}, first "
                f"from the origin {show_time(missing.iloc[0])}; add them, or set a later test_start"
            )
    floor = model.floor * series["typical"].to_numpy()[first:, None]
    code = source_digest("volgrid.pipeline.fitting")
    name = f"imported/{digest(paths.tobytes().hex(), model.floor, series_key, code)}"
    if not plan.fit(name).exists():
        save_walk(plan.fit(name), Walk(np.maximum(paths, floor), paths < floor, 0, [], np.nan), series, is_path=False)
    return name


def _add_summary_keys(plan: Plan) -> None:
    shared = (plan.scoring, list(plan.estimators.items()), list(plan.models.items()), plan.horizons, plan.cell_code)
    for asset, facts in plan.assets.items():
        plan.score_keys[asset] = digest(facts, plan.entries[asset], shared, source_digest("volgrid.pipeline.scoring"))
    published = [file_digest(path) for path in sorted(bundled("data/published").glob("*.csv"))]
    tables = digest(list(plan.score_keys.items()), published, source_digest("volgrid.pipeline.tables"))
    plan.stage_keys["tables"] = tables
    for section in FIGURE_SECTIONS:
        plan.stage_keys[section] = digest(
            tables, source_digest(f"volgrid.report.figures.{section}", "volgrid.pipeline.figures")
        )
    templates = [file_digest(path) for path in sorted((PACKAGE / "report" / "templates").iterdir())]
    plan.stage_keys["report"] = digest(
        plan.stage_keys, plan.provenance, templates, source_digest("volgrid.pipeline.report")
    )


def _provenance(study: Study) -> dict[str, Any]:
    """Every setting, with file names in place of paths, so that a shared report shows none of its author's folders."""

    def dump(settings: Any, **options: bool) -> dict[str, Any]:
        values: dict[str, Any] = settings.model_dump(mode="json", **options)
        for entry in [values, *values.get("predictors", [])]:
            if isinstance(entry.get("path"), list | str):
                entry["path"] = [Path(path).name for path in np.atleast_1d(entry["path"])]
        return values

    settings = dump(study.settings) | {
        "assets": [dump(asset, exclude_defaults=True) for asset in study.assets.values()],
        "estimators": [{"name": name, **dump(estimator)} for name, estimator in study.estimators.items()],
        "models": [{"name": name, "kind": Path(e.kind).name, **dump(e.model)} for name, e in study.models.items()],
    }
    versions = {"volgrid": version("volgrid"), "python": platform.python_version()}
    return {
        "settings": yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100),
        "versions": versions | {name: library_version(name) for name in LIBRARIES},
    }
