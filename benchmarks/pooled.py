"""`pooled` on the assets that were set aside: python benchmarks/pooled.py DATA prices|events|vix|rivals|young|realized

DATA holds panel.parquet, panel_assets.csv (symbol, class), earnings.csv, vix.csv and realized/dow_rv5.csv. Losses by
target are kept in results/pooled/, so that each part reuses the earlier ones; delete that folder to start afresh.
"""

import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from volgrid.api import prepare
from volgrid.evaluation.ranking import Losses
from volgrid.evaluation.slices import Targets
from volgrid.evaluation.verdict import rank_models
from volgrid.qlike import qlike

FOLDER, HORIZONS, SINCE = Path("results/pooled"), (1, 5, 22), "2015"
KEYS = ["asset", "estimator", "horizon", "time"]
DAILY = ["close", "parkinson"]


def classes(data: Path) -> pd.DataFrame:
    """Every third asset, in the order of class and symbol, is set aside."""
    table = pd.read_csv(data / "panel_assets.csv").sort_values(["class", "symbol"], ignore_index=True)
    us = table["class"].str.startswith(("us_", "etf_"))
    return table.assign(aside=table.index % 3 == 1, us=us, group=table["class"].str.split("_").str[0]).set_index(
        "symbol"
    )


def losses(label: str, prices: Any, models: list[str], assets: Sequence[str], **settings: Any) -> list[pd.Series]:
    """Each model's QLIKE on each target since 2015."""
    file = FOLDER / f"{label}.parquet"
    if not file.exists():
        started, parts = time.process_time(), []
        run = prepare(prices, {"estimators": DAILY, "models": models, "benchmark": models[0]} | settings)
        for estimator in run.study.estimators:
            run.walks.clear()
            for asset in (name for name in assets if name in run.data.assets):
                series, protocol = run.data.series(asset, estimator), run.study.settings.protocol
                if "pooled" not in models:
                    # These learn nothing from their own earlier forecasts, so they can begin just before the targets.
                    protocol = replace(protocol, min_train=max(int((series["time"] < SINCE).sum()) - 22, 750))
                for model, outcome in run.forecasts(asset, estimator, protocol).made.items():
                    for horizon in HORIZONS:
                        cell = Targets(series, horizon, "point").cell(outcome.walk)
                        loss = qlike(cell["realized"], cell["forecast"], cell["stand_in"])
                        keys = dict(zip(KEYS, (asset, estimator, horizon, cell["target_time"]), strict=True))
                        parts.append(pd.DataFrame(keys | {"model": model, "loss": loss}).query("time >= @SINCE"))
        FOLDER.mkdir(parents=True, exist_ok=True)
        pd.concat(parts).to_parquet(file, index=False)
        print(f"{label}: {time.process_time() - started:.0f} CPU s", flush=True)
    table = pd.read_parquet(file).set_index(KEYS)
    by_model = table.groupby("model", sort=False) if "model" in table else [("", table)]
    return [rows["loss"].rename(f"{model} ({label})") for model, rows in by_model]


def show(title: str, table: pd.DataFrame) -> None:
    """Each column's geometric-mean ratio to the first, with its 95% interval and its worst cell."""
    cells = table.dropna().groupby(KEYS[:3])
    slices = [
        Losses(a, part.index.get_level_values("time").to_numpy(), part.to_numpy(), h) for (a, _, h), part in cells
    ]
    board = pd.DataFrame(rank_models(slices, list(table), table.columns[0])).set_index("model")
    ratios = cells.mean().div(cells.mean().iloc[:, 0], axis=0)
    print(f"{title}, {ratios.index.get_level_values('asset').nunique()} assets")
    for model in table.columns[1:]:
        ratio, low, high = board.loc[model, ["qlike_ratio", "low", "high"]]
        worst = f"{ratios[model].max():.3f} {ratios[model].idxmax()}"
        print(f"  {model}: {ratio:.3f} ({low:.3f} to {high:.3f}); worst {worst}", flush=True)


def report(title: str, columns: Sequence[pd.Series], groups: pd.Series | None = None, since: str = SINCE) -> None:
    table = pd.concat(columns, axis=1).query("time >= @since").sort_index()
    show(title, table)
    for horizon, part in table.groupby("horizon"):
        show(f"{title}, h = {horizon}", part)
    if groups is not None:
        for group, part in table.groupby(groups[table.index.get_level_values("asset")].to_numpy()):
            show(f"{title}, {group}", part)


def young(panel: pd.DataFrame, aside: Sequence[str], markets: dict[str, Any]) -> None:
    """The assets set aside are listed anew on dates from 2015 on, and scored from their 60th to their 250th period."""
    starts = dict(zip(aside, pd.date_range("2015-01-01", "2022-01-01", periods=len(aside)), strict=True))
    late = panel[panel["date"] >= panel["symbol"].map(starts)].groupby("symbol").head(272)
    prices = pd.concat([panel[~panel["symbol"].isin(aside) & panel["date"].between("2008", "2023-06")], late])
    overrides = {symbol: own for symbol, own in markets.items() if symbol in set(prices["symbol"])}
    data, plain = prepare(late, {"estimators": DAILY}).data, []
    for name, facts in data.assets.items():
        for estimator in facts.series:
            series = data.series(name, estimator)
            forecast = np.maximum(series["single"].ewm(alpha=0.06).mean(), 0.1 * series["typical"])
            for h in HORIZONS:
                loss = qlike(series["variance"], forecast.shift(h), series["typical"] / 30)[59 + h : 250 + h]
                keys = dict(zip(KEYS, (name, estimator, h, series["time"][loss.index]), strict=True))
                plain.append(pd.DataFrame(keys | {"ewma": loss}))
    pooled = losses("young", prices, ["pooled"], aside, overrides=overrides)
    report("Young", [pd.concat(plain).set_index(KEYS)["ewma"], *pooled])


def main(folder: str, *parts: str) -> None:
    data = Path(folder).resolve()
    table, panel = classes(data), data / "panel.parquet"
    aside, stocks = (
        list(table.index[table["aside"]]),
        list(table.index[table["aside"] & (table["class"] == "us_stock")]),
    )
    markets = {symbol: {"market": "us"} for symbol in table.index[table["us"]]}

    def both(label: str, assets: Sequence[str], **settings: Any) -> list[pd.Series]:
        return losses(label, panel, ["blend", "pooled"], assets, overrides=markets, **settings)

    for part in parts:
        if part == "young":
            young(pd.read_parquet(panel), aside, markets)
            continue
        if part == "realized":
            measures = {"realized": data / "realized/dow_rv5.csv", "bipower": data / "realized/dow_bpv5.csv"}
            dates = pd.read_csv(measures["realized"], index_col=0)
            symbols = [symbol for symbol in dates if symbol in table.index]
            settings = {"symbols": symbols, "measures": measures, "realized_units": "percent_variance", "market": "us"}
            settings |= {"estimators": ["realized"], "end": dates.index[-1]}
            columns = losses("realized", panel, ["log_har", "blend", "pooled"], symbols, **settings)
            report("Realized variance", columns, table["aside"].map({True: "set aside", False: "others"}))
            continue
        plain = [*losses("log_har", panel, ["log_har"], aside), *both("prices", aside)]
        if part == "prices":
            report("Prices and volume", plain, table["group"])
        elif part == "events":
            events = [{"name": "earnings", "path": data / "earnings.csv"}]
            report("Results dates", [*plain, *both("events", stocks, events=events)], since="2019")
        elif part == "vix":
            vix = [{"name": "vix", "path": data / "vix.csv", "market": "us"}]
            report("VIX", [*plain, *both("vix", aside, predictors=vix, end="2026-02-27")])
        elif part == "rivals":
            rivals = losses("rivals", panel, ["gjr_garch", "boosting"], aside)
            rivals += losses("mlforecast", None, [], []) if (FOLDER / "mlforecast.parquet").exists() else []
            report("Rivals", [*plain, *rivals], table["group"])


if __name__ == "__main__":
    main(*sys.argv[1:])
