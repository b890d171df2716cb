"""The data that the page embeds, from which it draws the reader's choice of asset, estimator and horizon."""

import base64
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from volgrid.evaluation.summary import by_model
from volgrid.report.findings import Findings, select
from volgrid.report.tables import is_numeric, show, shown_rows

CELL = ["asset", "estimator", "horizon", "model"]
# Lines are thinned to keep the page small: this many points in all, and between these many for each line.
POINT_BUDGET, MIN_POINTS, MAX_POINTS = 1_800_000, 40, 2000
LEVELS = 65534


def page_tables(findings: Findings) -> dict[str, dict[str, Any]]:
    tables = findings.tables
    confident = tables["mcs"].rename(columns={"p_value": "mcs_p", "included": "in_mcs"})
    accuracy = tables["losses"].drop(columns="mse").merge(confident, on=CELL).sort_values("qlike", kind="stable")
    first = ["asset", "estimator", "horizon", "model", "qlike", "qlike_ratio", "in_mcs", "mcs_p"]
    shown = {
        "accuracy": accuracy[[*first, *accuracy.columns.drop(first)]],
        "risk": tables["risk"].drop(columns=["kupiec", "christoffersen", "es_statistic"]),
        "regimes": _regimes_across(tables["regimes"]),
        "audit": tables["audit"].query("count > 0"),
    }
    names = "dm winners calibration targeting train_test seeds fits descriptive replication replication_dm"
    shown |= {name: tables[name] for name in names.split() if name in tables}
    return {name: pack_table(table) for name, table in shown.items()}


def _regimes_across(regimes: pd.DataFrame) -> pd.DataFrame:
    """A column for each regime, and a last row with its number of targets."""
    counts = regimes.groupby([*CELL[:-1], "regime"], as_index=False)["n"].max()
    counts = counts.assign(model="(targets)", qlike=counts["n"], note="")
    long = pd.concat([regimes, counts]).assign(regime=lambda table: table["regime"] + " ")  # No clash with a key.
    wide = long.pivot(index=CELL, columns="regime", values="qlike")[long["regime"].unique()]
    return long.groupby(CELL, sort=False)["note"].max().to_frame().join(wide).reset_index()


def pack_table(table: pd.DataFrame) -> dict[str, Any]:
    return {"columns": list(table), "numeric": [is_numeric(table[name]) for name in table], "rows": shown_rows(table)}


def _pack(values: Any) -> list[Any]:
    """A line as its range and 16-bit steps within it, in base64. The top step stands for a blank."""
    numbers = np.asarray(values, dtype=float)
    known = numbers[np.isfinite(numbers)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    steps = np.where(np.isfinite(numbers), np.round((numbers - low) / ((high - low) or 1) * LEVELS), LEVELS + 1)
    return [low, high, base64.b64encode(steps.astype("<u2").tobytes()).decode()]


def _chart(lines: pd.DataFrame, points: int, **extra: Any) -> dict[str, Any]:
    kept = lines.iloc[np.unique(np.linspace(0, len(lines) - 1, points).round().astype(int))]
    x = _milliseconds(kept.index) if isinstance(kept.index, pd.DatetimeIndex) else kept.index
    packed = {name: _pack(line) for name, line in kept.items()}
    return {"x": _pack(x), "lines": packed, "thinned": len(kept) < len(lines), **extra}


def _milliseconds(times: pd.Index) -> Any:
    return times.to_numpy("datetime64[ms]").astype(np.int64)


def page_charts(findings: Findings) -> dict[str, dict[str, Any]]:
    """Charts by `name|asset|estimator` or `name|asset|estimator|horizon`."""
    lines = 2 * len(findings.assets) * len(findings.groups) * (len(findings.horizons) + 1) * (len(findings.models) + 2)
    points = int(np.clip(POINT_BUDGET // lines, MIN_POINTS, MAX_POINTS))
    return {
        "|".join(map(str, [name, asset, *keys])): chart
        for asset in findings.assets
        for name, keys, chart in _asset_charts(findings, asset, points)
    }


def _asset_charts(findings: Findings, asset: str, points: int) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    def parts(name: str, *keys: str) -> Any:
        table = findings.per_target(asset, name)
        return () if table is None else table.groupby(list(keys))

    for keys, part in parts("scored_forecasts", "estimator", "horizon"):
        lines = by_model(part).assign(**{"what happened": part["realized"].to_numpy()})
        yield "forecast", keys, _chart(findings.annual_percent(asset, lines), points, date=show(lines.index[0]))
    for keys, part in parts("scored_losses", "estimator", "horizon"):
        losses = by_model(part)
        yield "cumulative", keys, _chart(losses.sub(losses[findings.benchmark], axis=0).cumsum(), points)
    for keys, part in parts("scored_wealth", "estimator"):
        yield "wealth", keys, _chart(by_model(part), points)
    for keys, part in parts("scored_var", "estimator"):
        limits, returns = -100 * by_model(part), 100 * part.set_index("target_time")["return"]
        hits = {model: returns[returns < limit] for model, limit in limits.items()}
        marks = {model: [_pack(_milliseconds(hit.index)), _pack(hit)] for model, hit in hits.items()}
        yield "var", keys, _chart(limits.assign(**{"what happened": returns}), points, marks=marks)
    for keys, part in select(findings.tables["latest"], asset=asset).groupby(["estimator"]):
        lines = 100 * part.pivot(index="horizon", columns="model", values="volatility")
        yield "latest", keys, _chart(lines, MAX_POINTS, date=show(part["origin"].iloc[0]))
