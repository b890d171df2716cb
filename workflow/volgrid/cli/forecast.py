"""volgrid forecast"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from volgrid.api.functions import prepare_model
from volgrid.cli.terminal import (
    console,
    first_rows,
    percent,
    print_json,
    print_rows,
    print_table,
    print_warnings,
    status,
    symbols_of,
)
from volgrid.core.errors import VolgridError
from volgrid.core.progress import progress
from volgrid.core.settings import usable_name
from volgrid.core.times import show_time
from volgrid.core.wording import level_name
from volgrid.data.calendar import spans
from volgrid.evaluation.columns import Columns
from volgrid.models.registry import KINDS
from volgrid.report.causes import outlook_causes
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.intervals import COVERAGE, intervals
from volgrid.risk.outlook import last_factor
from volgrid.risk.tails import violation_rates
from volgrid.run.outlook_rows import asset_rows, outlook_tables
from volgrid.run.study_run import Run
from volgrid.run.walks import early_window_specs

MODEL = "model"


@dataclass(frozen=True)
class Question:
    """The command's options. Without `horizons`, the spans are the asset's own day, week and month."""

    model: str
    estimator: str | None
    min_train: int
    horizons: Sequence[int]
    levels: Sequence[float]
    model_settings: dict[str, Any]
    events: Sequence[Path]
    is_short: bool = False


def forecast(files: Sequence[Path], settings: dict[str, Any], question: Question, as_json: bool) -> None:
    if question.model in KINDS and not KINDS[question.model].has_own_fits:
        raise VolgridError(f"a model of the kind {question.model} needs a study")
    entry = {**question.model_settings, "name": MODEL, "kind": question.model}
    run = prepare_model([str(file) for file in files], entry, question.estimator, settings | _keys(question))
    faults = {name: refused.reason for name, refused in run.data.refused.items()}
    records, pieces, is_panel = [], [], run.data.count > 1
    for name in progress("Forecasting", run.data.assets):
        try:
            record, rows = _answer(run, name, question)
            records.append(record)
            pieces.append(rows)
        except VolgridError as error:
            faults[name] = str(error)
        for task in [task for task in run.walks if task.asset == name]:
            del run.walks[task]
    for parts in dict.fromkeys(filter(None, (facts.parts_read for facts in run.data.assets.values()))):
        (status if as_json else console).print(parts)
    if not is_panel and faults:
        raise VolgridError("\n".join(faults.values()))
    tables = outlook_tables(run.study, run.data, pieces, {})
    for record in records:
        own = tables["warnings"].loc[tables["warnings"]["asset"] == record["asset"], "notice"]
        record["warnings"] = list(dict.fromkeys(map(str, own)))
    if as_json:
        print_json(records if is_panel else records[0])
    elif not is_panel:
        print_one(records[0])
    elif records:
        if question.is_short:
            console.print("VaR and ES are those of a short position: the price's rise, as a log return.")
        shown = first_rows(tables["outlook"])
        print_rows(shown.assign(model=Path(question.model).name))
        print_warnings(outlook_causes(tables["warnings"], shown), symbols_of(shown))
    if faults:
        raise VolgridError("there is no forecast for:\n" + "\n".join(f"{a}: {why}" for a, why in faults.items()))


def _keys(question: Question) -> dict[str, Any]:
    return {
        "min_train": question.min_train,
        "horizons": list(question.horizons) or [1],
        "events": [{"name": usable_name(file.stem), "path": file} for file in question.events],
        "risk": {"levels": list(question.levels)} if question.levels else {},
    }


def _spans(run: Run, asset: str, estimator: str, question: Question) -> dict[str, int]:
    """By name: the horizons that were asked for, or else the usual ones that the first window can teach."""
    named, spec = spans(run.data.series(asset, estimator)["time"]), run.study.models[MODEL]
    if question.horizons:
        names = {periods: name for name, periods in named.items()}
        return {names.get(h, f"{h} periods"): h for h in run.study.settings.horizons}
    leaf = spec.leaves[0]
    window_spec = early_window_specs(run.study, run.data, asset, estimator, spec).get(
        leaf, run.study.settings.window_spec
    )
    return {name: n for name, n in named.items() if leaf.model.min_window(n) <= window_spec.min_train}


def _answer(run: Run, asset: str, question: Question) -> tuple[dict[str, Any], Columns]:
    """One asset's forecast, as the JSON has it and as rows of an outlook."""
    [estimator], facts = run.study.estimators, run.data.assets[asset]
    if estimator in facts.faults:
        raise VolgridError(facts.faults[estimator])
    named, settings = _spans(run, asset, estimator, question), run.study.settings
    settings = settings.model_copy(update={"max_horizon": max(settings.max_horizon, *named.values())})
    run = replace(run, study=replace(run.study, settings=settings))
    forecasts = run.forecasts(asset, estimator)
    current, series = run.current(forecasts), forecasts.series
    if MODEL in current.failed:
        raise VolgridError(current.failed[MODEL])
    track = current.histories[MODEL]
    if question.is_short and track.returns is not None:
        track = replace(track, returns=-track.returns)
    columns = dict(asset_rows(run.study, forecasts, MODEL, track, list(named.values())))["outlook"]
    rows = pd.DataFrame(columns)
    by_horizon = {int(h): part.to_dict("records") for h, part in rows.groupby("horizon")}

    @cache
    def losses(horizon: int) -> list[dict[str, float]]:
        return [
            {key: row[key] for key in ("level", "var", "es", "horizon")} | {"violation_rate": rate}
            for row, rate in zip(by_horizon[horizon], violation_rates(track, horizon), strict=True)
        ]

    record = {
        "asset": asset,
        "model": question.model,
        "estimator": estimator,
        "last_bar": show_time(series["time"].iloc[-1]),
        "periods_per_year": facts.periods_per_year,
        "earlier_forecasts": min(len(track) - 1, track.risk.window),
        "volatility": {name: _span(track, by_horizon[n][0]) | {"risk": losses(n)} for name, n in named.items()},
        "interval": COVERAGE,
        "risk": [row for horizon in (by_horizon if question.horizons else [1]) for row in losses(horizon)],
        "variance_path": track.paths[-1].tolist(),
        "factor": last_factor(track),
        "symbol": facts.symbol,
        "side": "short" if question.is_short else "long",
    }
    return record, columns


def _span(track: ForecastHistory, row: dict[str, Any]) -> dict[str, Any]:
    return {
        "periods": row["horizon"],
        **{key: row[key] for key in ("volatility", "low", "high")},
        "coverage": intervals(track, np.arange(len(track)), row["horizon"]).coverage,
        **{key: row[key] for key in ("percentile", "factor", "variance_ratio", "drift")},
    }


def print_one(result: dict[str, Any]) -> None:
    """From the record that --json prints."""
    console.print("{asset}: model {model}, estimator {estimator}, data to {last_bar}.".format(**result))
    for warning in result["warnings"]:
        console.print(f"Warning: {warning}")
    console.print(f"\nVolatility, annualised at {result['periods_per_year']:g} periods a year:\n")
    views = {
        name if name[0].isdigit() or view["periods"] == 1 else f"{name} ({view['periods']} periods)": view
        for name, view in result["volatility"].items()
    }
    rows = [
        (
            span,
            percent(view["volatility"]),
            f"{view['low']:.1%} to {view['high']:.1%}" if percent(view["low"]) else "",
            percent(view["coverage"], ".0%"),
            percent(view["percentile"], ".0%"),
        )
        for span, view in views.items()
    ]
    print_table(["Next", "Volatility", f"{result['interval']:.0%} interval", "Past coverage", "Percentile"], rows)
    console.print(
        "\nPast coverage: how often such intervals held the volatility that followed.\n"
        "Percentile: the share of past months that were calmer than this forecast."
    )
    losses = [
        (span, level_name(row["level"]), *(percent(row[name], ".2%") for name in ("var", "es", "violation_rate")))
        for span, view in views.items()
        for row in view["risk"]
        if percent(row["var"])
    ]
    if losses:
        side = " of a short position" if result["side"] == "short" else ""
        console.print(f"\nValue at risk (VaR) and expected shortfall (ES){side}, as log returns:\n")
        print_table(["Next", "Level", "VaR", "ES", "Exceeded in the past"], losses)
        count = result["earlier_forecasts"]
        console.print(f"\nVaR and ES rest on the last {count:,} returns, each divided by its forecast volatility.")
