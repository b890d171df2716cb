"""The command `volgrid forecast`: one model's volatility, VaR and ES from the last bar of a price file.

It needs no study file and writes nothing. Each asset's answer is a *record*: the dictionary that `--json` prints.
A file of one series is printed in full from its record, and a file of many symbols as one table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from volgrid.api.arguments import prepare_forecast
from volgrid.cli.outlook_display import headline_rows, print_forecasts, print_warnings
from volgrid.cli.terminal import console, distinct_texts, percent, print_json, print_table, status
from volgrid.core.errors import VolgridError
from volgrid.core.progress import progress
from volgrid.core.settings import to_valid_name
from volgrid.core.times import show_time
from volgrid.core.wording import format_level
from volgrid.data.calendar import named_horizons
from volgrid.evaluation.columns import Columns
from volgrid.models.registry import KINDS
from volgrid.report.causes import outlook_causes
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.intervals import COVERAGE, variance_intervals
from volgrid.risk.outlook import last_close_to_close_scale
from volgrid.risk.tails import violation_rates
from volgrid.run.outlook_rows import asset_outlook_rows, outlook_tables
from volgrid.run.study_run import Run
from volgrid.run.walk_tasks import early_window_specs

# The name of the one model in the study that this command makes.
MODEL_NAME = "model"


@dataclass(frozen=True)
class ForecastOptions:
    """The command's options. Without `horizons`, each asset is forecast for its own day, week and month."""

    model: str
    estimator: str | None
    min_train: int
    horizons: Sequence[int]
    levels: Sequence[float]
    model_settings: dict[str, Any]
    events: Sequence[Path]
    is_short: bool = False


def forecast(files: Sequence[Path], settings: dict[str, Any], options: ForecastOptions, as_json: bool) -> None:
    if options.model in KINDS and not KINDS[options.model].has_own_fits:
        raise VolgridError(f"a model of the kind {options.model} needs a study")
    entry = {**options.model_settings, "name": MODEL_NAME, "kind": options.model}
    run = prepare_forecast([str(file) for file in files], entry, options.estimator, settings | _study_settings(options))
    faults = {name: refused.reason for name, refused in run.data.refused.items()}
    is_panel = run.data.asset_count > 1
    records, outlook_parts = [], []
    for name in progress("Forecasting", run.data.assets):
        try:
            record, rows = _forecast_asset(run, name, options)
            records.append(record)
            outlook_parts.append(rows)
        except VolgridError as error:
            faults[name] = str(error)
        # Free this asset's forecasts, so that a large file does not fill the memory.
        for task in [task for task in run.walks if task.asset == name]:
            del run.walks[task]
    for parts_read in distinct_texts(facts.parts_read for facts in run.data.assets.values()):
        (status if as_json else console).print(parts_read)
    if not is_panel and faults:
        raise VolgridError("\n".join(faults.values()))
    tables = outlook_tables(run.study, run.data, outlook_parts, {})
    for record in records:
        notices = tables["warnings"].loc[tables["warnings"]["asset"] == record["asset"], "notice"]
        record["warnings"] = distinct_texts(map(str, notices))
    if as_json:
        print_json(records if is_panel else records[0])
    elif not is_panel:
        _print_record(records[0])
    elif records:
        if options.is_short:
            console.print("VaR and ES are those of a short position: the price's rise, as a log return.")
        shown = headline_rows(tables["outlook"])
        print_forecasts(shown.assign(model=Path(options.model).name))
        print_warnings(outlook_causes(tables["warnings"], shown), shown)
    if faults:
        raise VolgridError("there is no forecast for:\n" + "\n".join(f"{name}: {why}" for name, why in faults.items()))


def _study_settings(options: ForecastOptions) -> dict[str, Any]:
    return {
        "min_train": options.min_train,
        "horizons": list(options.horizons) or [1],
        "events": [{"name": to_valid_name(file.stem), "path": file} for file in options.events],
        "risk": {"levels": list(options.levels)} if options.levels else {},
    }


def _named_horizons(run: Run, asset: str, estimator: str, options: ForecastOptions) -> dict[str, int]:
    """Give the horizons in periods, by their names. The default ones are dropped where the history is too short."""
    horizons = named_horizons(run.data.series(asset, estimator)["time"])
    if options.horizons:
        names = {periods: name for name, periods in horizons.items()}
        return {names.get(periods, f"{periods} periods"): periods for periods in run.study.settings.horizons}
    spec = run.study.models[MODEL_NAME]
    leaf = spec.leaves[0]
    window_spec = early_window_specs(run.study, run.data, asset, estimator, spec).get(
        leaf, run.study.settings.window_spec
    )
    return {
        name: periods for name, periods in horizons.items() if leaf.model.min_window(periods) <= window_spec.min_train
    }


def _forecast_asset(run: Run, asset: str, options: ForecastOptions) -> tuple[dict[str, Any], Columns]:
    """Forecast one asset. Return its record, and its rows of the outlook."""
    [estimator], facts = run.study.estimators, run.data.assets[asset]
    if estimator in facts.faults:
        raise VolgridError(facts.faults[estimator])
    horizons, settings = _named_horizons(run, asset, estimator, options), run.study.settings
    settings = settings.model_copy(update={"max_horizon": max(settings.max_horizon, *horizons.values())})
    run = replace(run, study=replace(run.study, settings=settings))
    forecasts = run.forecasts(asset, estimator)
    current = run.outlook_histories(forecasts)
    if MODEL_NAME in current.failed:
        raise VolgridError(current.failed[MODEL_NAME])
    history = current.histories[MODEL_NAME]
    if options.is_short and history.returns is not None:
        history = replace(history, returns=-history.returns)
    columns = dict(asset_outlook_rows(run.study, forecasts, MODEL_NAME, history, list(horizons.values())))["outlook"]
    by_horizon = {int(horizon): rows.to_dict("records") for horizon, rows in pd.DataFrame(columns).groupby("horizon")}

    @cache
    def tail_risk(horizon: int) -> list[dict[str, float]]:
        return [
            {key: row[key] for key in ("level", "var", "es", "horizon")} | {"violation_rate": rate}
            for row, rate in zip(by_horizon[horizon], violation_rates(history, horizon), strict=True)
        ]

    record = {
        "asset": asset,
        "model": options.model,
        "estimator": estimator,
        "last_bar": show_time(forecasts.series["time"].iloc[-1]),
        "periods_per_year": facts.periods_per_year,
        "earlier_forecasts": min(len(history) - 1, history.risk.window),
        "volatility": {
            name: _volatility_record(history, by_horizon[periods][0]) | {"risk": tail_risk(periods)}
            for name, periods in horizons.items()
        },
        "interval": COVERAGE,
        "risk": [row for horizon in (by_horizon if options.horizons else [1]) for row in tail_risk(horizon)],
        "variance_path": history.paths[-1].tolist(),
        "factor": last_close_to_close_scale(history),
        "symbol": facts.symbol,
        "side": "short" if options.is_short else "long",
    }
    return record, columns


def _volatility_record(history: ForecastHistory, row: dict[str, Any]) -> dict[str, Any]:
    return {
        "periods": row["horizon"],
        **{key: row[key] for key in ("volatility", "low", "high")},
        "coverage": variance_intervals(history, np.arange(len(history)), row["horizon"]).coverage,
        **{key: row[key] for key in ("percentile", "factor", "variance_ratio", "drift")},
    }


def _print_record(record: dict[str, Any]) -> None:
    console.print("{asset}: model {model}, estimator {estimator}, data to {last_bar}.".format(**record))
    for warning in record["warnings"]:
        console.print(f"Warning: {warning}")
    console.print(f"\nVolatility, annualised at {record['periods_per_year']:g} periods a year:\n")
    by_horizon = {
        name if name[0].isdigit() or horizon["periods"] == 1 else f"{name} ({horizon['periods']} periods)": horizon
        for name, horizon in record["volatility"].items()
    }
    rows = [
        (
            span,
            percent(horizon["volatility"]),
            f"{horizon['low']:.1%} to {horizon['high']:.1%}" if percent(horizon["low"]) else "",
            percent(horizon["coverage"], ".0%"),
            percent(horizon["percentile"], ".0%"),
        )
        for span, horizon in by_horizon.items()
    ]
    print_table(["Next", "Volatility", f"{record['interval']:.0%} interval", "Past coverage", "Percentile"], rows)
    console.print(
        "\nPast coverage: how often such intervals held the volatility that followed.\n"
        "Percentile: the share of past months that were calmer than this forecast."
    )
    tail_risk = [
        (span, format_level(row["level"]), *(percent(row[name], ".2%") for name in ("var", "es", "violation_rate")))
        for span, horizon in by_horizon.items()
        for row in horizon["risk"]
        if percent(row["var"])
    ]
    if tail_risk:
        side = " of a short position" if record["side"] == "short" else ""
        console.print(f"\nValue at risk (VaR) and expected shortfall (ES){side}, as log returns:\n")
        print_table(["Next", "Level", "VaR", "ES", "Exceeded in the past"], tail_risk)
        count = record["earlier_forecasts"]
        console.print(f"\nVaR and ES rest on the last {count:,} returns, each divided by its forecast volatility.")
