"""volgrid forecast"""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from volgrid.arrays import Floats
from volgrid.commands.shared import console, print_table
from volgrid.data.asset import Asset
from volgrid.data.calendar import periods_per_year
from volgrid.data.estimators import Estimator
from volgrid.data.periods import load_periods
from volgrid.data.series import check_history, variance_series
from volgrid.errors import VolgridError, about
from volgrid.evaluation.options import Risk
from volgrid.evaluation.outlook import outlook, spans
from volgrid.models.base import Model
from volgrid.models.harness import Protocol, walk_forward
from volgrid.models.registry import model_class, plugin_file
from volgrid.pipeline.planning import needed_columns
from volgrid.times import show_time

# Earlier forecasts give the scale, the interval and the VaR.
WANTED_HISTORY, SHORT_HISTORY = 400, 100


def current_forecast(asset: Asset, kind: str, estimator_kind: str, min_train: int) -> dict[str, Any]:
    if kind == "imported":
        raise VolgridError("imported forecasts need a study")
    model = model_class(str(Path(kind).absolute()) if plugin_file(kind) else kind).parse({})
    estimator = Estimator.parse({"kind": estimator_kind})
    periods, _ = load_periods(asset)
    with about(asset.name):
        series = variance_series(periods, estimator)
        needed_columns(model, series)
        earliest = max(model.min_window(Protocol.max_horizon), SHORT_HISTORY)
        if min(len(series) - SHORT_HISTORY, min_train) < earliest:
            raise VolgridError(
                f"the history is too short: {len(series)} periods and a min_train of {min_train}, where {kind} needs "
                f"{earliest + SHORT_HISTORY} and {earliest}; supply more data, or --set period=hour for intraday bars"
            )
        per_year = asset.periods_per_year or periods_per_year(periods["time"].tail(min_train))
        first = min(min_train, max(len(series) - WANTED_HISTORY, earliest))
        check_history(series, first, first)
        lengths = [n for n in spans(series["time"]).values() if model.min_window(n) <= first]
        paths = _paths(model, series, estimator, Protocol(min_train, None, max(Protocol.max_horizon, *lengths)), first)
    risk = Risk() if len(paths) > WANTED_HISTORY else Risk(min_history=SHORT_HISTORY)
    return {
        "asset": asset.name,
        "model": kind,
        "estimator": estimator_kind,
        "last_bar": show_time(series["time"].iloc[-1]),
        "periods_per_year": per_year,
        "earlier_forecasts": min(len(paths) - 1, risk.window),
        **outlook(paths, series, per_year, risk),
    }


def _paths(model: Model, series: pd.DataFrame, estimator: Estimator, protocol: Protocol, first: int) -> Floats:
    """A study's paths, preceded in a short history by paths from `first` periods on."""
    parts = []
    if first < protocol.min_train:
        parts.append((series.head(protocol.min_train - 1), replace(protocol, min_train=first)))
    if len(series) >= protocol.min_train:
        parts.append((series, protocol))
    return np.concatenate([walk_forward(model, frame, estimator, rules).paths for frame, rules in parts])


def _json_ready(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _json_ready(item) for key, item in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value


def print_forecast(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(_json_ready(result), indent=2))
        return
    console.print("{asset}: model {model}, estimator {estimator}, last bar {last_bar}.".format(**result))
    console.print(f"Close-to-close volatility, annualised at {result['periods_per_year']:g} periods a year:\n")
    rows = [
        (
            f"{span} ({view['periods']})",
            f"{view['volatility']:.1%}",
            "too little history" if math.isnan(view["low"]) else f"{view['low']:.1%} to {view['high']:.1%}",
            "" if math.isnan(view["coverage"]) else f"{view['coverage']:.0%}",
            f"{view['percentile']:.0%} of the past",
        )
        for span, view in result["volatility"].items()
    ]
    print_table(
        ["Next (periods)", "Volatility", f"{result['interval']:.0%} interval", "Held so far", "Higher than"], rows
    )
    console.print(f"\nLoss over the next {next(iter(result['volatility']))}, as a log return:\n")
    print_table(
        ["Level", "VaR", "ES"], [(f"{r['level']:.1%}", f"{r['var']:.2%}", f"{r['es']:.2%}") for r in result["risk"]]
    )
    console.print(
        f"\nThe interval is for the volatility that will be realized. "
        f"It, VaR and ES rest on {result['earlier_forecasts']:,} earlier forecasts.",
        soft_wrap=False,
    )
    if Estimator.parse({"kind": result["estimator"]}).overlaps:
        console.print(
            "This estimator is a rolling window, so its path lags the market; close or parkinson reacts sooner."
        )
