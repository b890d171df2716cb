"""`pooled` on the assets that were set aside: python benchmarks/pooled.py DATA PART...

The parts are universe, classes, far, realized, crises, events, vix, rivals and young. pooled_weights.py says what DATA
holds and what is set aside. Losses by date are kept in results/pooled/, so that each part reuses the earlier ones;
delete that folder to start afresh.
"""

import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pooled_weights import DAILY, FOLDER, dow_entry, panel_assets, prices_entry, universe_assets, world_assets
from scipy import stats

from volgrid.api.arguments import prepare
from volgrid.core.qlike import qlike
from volgrid.evaluation.ranking import SliceLosses
from volgrid.evaluation.slices import Targets
from volgrid.evaluation.verdict import rank_models
from volgrid.run.study_run import Run

NEAR, FAR, SINCE = (1, 5, 22), (63, 252), "2015"
KEYS = ["asset", "estimator", "horizon", "time", "target"]
ALL = ["log_har", "blend", "pooled"]


def run_of(entry: dict[str, Any], models: list[str], **settings: Any) -> Run:
    asset = {key: value for key, value in entry.items() if key != "path"}
    return prepare(entry["path"], {"estimators": DAILY, "models": models, "benchmark": models[0]} | asset | settings)


def losses(
    label: str,
    entry: dict[str, Any],
    models: list[str],
    assets: Sequence[str],
    alone: bool = False,
    horizons: Sequence[int] = NEAR,
    **settings: Any,
) -> list[pd.Series]:
    """Each model's QLIKE at each date since 2015, under both targets. The far horizons have only the mean."""
    file = FOLDER / f"{label}.parquet"
    if not file.exists():
        started, parts = time.process_time(), []
        whole = run_of(entry, models, horizons=list(horizons), **settings)
        for estimator in whole.study.estimators:
            whole.walks.clear()
            for asset in (name for name in assets if name in whole.data.assets):
                if estimator not in whole.data.assets[asset].series:
                    continue
                run = replace(whole, data=whole.data.only(asset), walks={}) if alone else whole
                forecasts = run.forecasts(asset, estimator)
                for model, outcome in forecasts.by_model.items():
                    for horizon, target in product(horizons, ["mean"] if horizons == FAR else ["mean", "point"]):
                        cell = Targets(forecasts.series, horizon, target).cell(outcome.walk)
                        loss = qlike(cell["realized"], cell["forecast"], cell["stand_in"])
                        keys = dict(zip(KEYS, (asset, estimator, horizon, cell["target_time"], target), strict=True))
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
        SliceLosses(a, part.index.get_level_values("time").to_numpy(), part.to_numpy(), h) for (a, _, h), part in cells
    ]
    board = pd.DataFrame(rank_models(slices, list(table), table.columns[0])).set_index("model")
    ratios = cells.mean().div(cells.mean().iloc[:, 0], axis=0)
    print(f"{title}, {ratios.index.get_level_values('asset').nunique()} assets")
    for model in table.columns[1:]:
        ratio, low, high = board.loc[model, ["loss_ratio", "low", "high"]]
        worst = f"{ratios[model].max():.3f} {ratios[model].idxmax()}"
        print(f"  {model}: {ratio:.3f} ({low:.3f} to {high:.3f}); worst {worst}", flush=True)


def show_far(title: str, table: pd.DataFrame) -> None:
    """As `show`. A ranking's test has too few separate quarters here, so the interval is a jackknife's by year."""
    years = table.index.get_level_values("time").year

    def log_ratios(rows: pd.DataFrame) -> pd.DataFrame:
        logs = np.log(rows.groupby(KEYS[:3]).mean())
        return logs.iloc[:, 1:].sub(logs.iloc[:, 0], axis=0)

    cells, others = log_ratios(table), pd.DataFrame([log_ratios(table[years != year]).mean() for year in set(years)])
    margins = stats.t.ppf(0.975, len(others) - 1) * others.std(ddof=0) * np.sqrt(len(others) - 1)
    print(f"{title}, {cells.index.get_level_values('asset').nunique()} assets")
    for model, logs in cells.items():
        ratio, low, high, worst = np.exp([*(logs.mean() + side * margins[model] for side in (0, -1, 1)), logs.max()])
        print(f"  {model}: {ratio:.3f} ({low:.3f} to {high:.3f}); worst {worst:.3f} {logs.idxmax()}", flush=True)


def report(title: str, columns: Sequence[pd.Series], groups: pd.Series | None = None, since: str = SINCE) -> None:
    for target, rows in pd.concat(columns, axis=1).query("time >= @since").sort_index().groupby("target"):
        table, heading = rows.dropna(axis=1, how="all"), f"{title}, {target} target"
        if table.shape[1] < 2:
            continue
        show(heading, table)
        for horizon, part in table.groupby("horizon"):
            show(f"{heading}, h = {horizon}", part)
        if groups is not None:
            for group, part in table.groupby(groups[table.index.get_level_values("asset")].to_numpy()):
                show(f"{heading}, {group}", part)


def young(panel: pd.DataFrame, aside: Sequence[str]) -> None:
    """The assets set aside are listed anew from 2015 on, and scored alone from their 60th to their 250th day."""
    starts = dict(zip(aside, pd.date_range("2015-01-01", "2022-01-01", periods=len(aside)), strict=True))
    late = panel[panel["date"] >= panel["symbol"].map(starts)].groupby("symbol").head(272)
    data, plain = prepare(late, {"estimators": DAILY}).data, []
    for name, facts in data.assets.items():
        for estimator in facts.series:
            series = data.series(name, estimator)
            forecast = np.maximum(series["single"].ewm(alpha=0.06).mean(), 0.1 * series["typical"])
            for h in NEAR:
                loss = qlike(series["variance"], forecast.shift(h), series["typical"] / 30)[59 + h : 250 + h]
                keys = dict(zip(KEYS, (name, estimator, h, series["time"][loss.index], "point"), strict=True))
                plain.append(pd.DataFrame(keys | {"ewma": loss}))
    pooled = losses("young", {"path": late}, ["pooled"], aside, alone=True, min_train=60)
    ewma = pd.concat(plain).set_index(KEYS)["ewma"]
    report("Young", [ewma, *pooled])


def alone_and_together(label: str, entry: dict[str, Any], assets: Sequence[str], **settings: Any) -> list[pd.Series]:
    alone = losses(f"{label} alone", entry, ALL, assets, alone=True, **settings)
    return [*alone, *losses(f"{label} as a panel", entry, ["pooled"], assets, **settings)]


def prices(label: str, file: Path, table: pd.DataFrame) -> None:
    """The panel holds only the assets that were set aside."""
    table = table[table["aside"]]
    report(label, alone_and_together(label, prices_entry(file, table), list(table.index)), table["group"])


def far_ahead(label: str, file: Path, table: pd.DataFrame) -> None:
    table = table[table["aside"]]
    entry, assets = prices_entry(file, table), list(table.index)
    far = pd.concat(losses(f"{label} far", entry, ALL, assets, alone=True, horizons=FAR), axis=1).sort_index()
    for horizon, part in far.groupby("horizon"):
        groups = table["group"][part.index.get_level_values("asset")].to_numpy()
        for group, rows in [("all", part), *part.groupby(groups)]:
            show_far(f"{label}, the mean of {horizon} days, {group}", rows.dropna())


def realized(data: Path) -> None:
    world, dow, settings = world_assets(data), dow_entry(data), {"estimators": ["realized"]}
    indices = {"path": data / "realized/world_rv5.csv", "symbols": "all", "realized_units": "variance"}
    columns = alone_and_together("indices", indices, list(world.index), **settings)
    aside = world.index[world["aside"]]
    report("Indices set aside", [own[own.index.get_level_values("asset").isin(aside)] for own in columns])
    report("All indices", columns)
    report("Dow stocks", alone_and_together("dow", dow, dow["symbols"], **settings))
    measures = {"path": data / "realized/dow_rv5.csv", "symbols": dow["symbols"], "realized_units": "percent_variance"}
    report("Dow stocks without prices", alone_and_together("measures", measures, dow["symbols"], **settings))


def crises(data: Path) -> None:
    """The S&P 500's volatility of the next year, as printed on days when the VIX was above 40, over what followed."""
    run = run_of({"path": data / "sp500.csv"}, ["garch", *ALL], estimators=["close"], horizons=[252])
    forecasts, vix = run.forecasts("sp500", "close"), pd.read_csv(data / "vix.csv", index_col=0, parse_dates=True)
    for model, track in forecasts.histories.items():
        variances = {"printed": track.variance(np.arange(len(track)), 252), "followed": track.realized(252)}
        table = np.sqrt(252 * pd.DataFrame(variances, forecasts.series["time"].tail(len(track))))
        tense = table[vix.iloc[:, 0].reindex(table.index) > 40].dropna()
        ratios = tense["printed"] / tense["followed"]
        print(f"{model}: median {ratios.median():.2f} and at most {ratios.max():.2f} on {len(tense)} days;", end=" ")
        print(f"from 2020-03-16, {table.loc['2020-03-16'].round(3).to_dict()}")


def main(folder: str, *parts: str) -> None:
    data = Path(folder).resolve()
    table = panel_assets(data)
    aside = table[table["aside"]]
    entry, assets = prices_entry(data / "panel.parquet", aside), list(aside.index)
    for part in parts:
        if part == "universe":
            prices("universe", data / "universe.parquet", universe_assets(data))
        elif part == "classes":
            prices("panel", data / "panel.parquet", table)
        elif part == "far":
            far_ahead("universe", data / "universe.parquet", universe_assets(data))
            far_ahead("panel", data / "panel.parquet", table)
        elif part in ("realized", "crises"):
            {"realized": realized, "crises": crises}[part](data)
        elif part == "young":
            young(pd.read_parquet(entry["path"]), assets)
        elif part == "events":
            stocks = list(aside.index[aside["class"] == "us_stock"])
            events = [{"name": "earnings", "path": data / "earnings.csv"}]
            informed = alone_and_together("events", entry | {"events": events}, stocks)
            report("Results dates", [*alone_and_together("panel", entry, assets), *informed[1:]], since="2019")
        elif part == "vix":
            vix = {"predictors": [{"name": "vix", "path": data / "vix.csv", "market": "us"}], "end": "2026-02-27"}
            report(
                "VIX",
                [*alone_and_together("panel", entry, assets), *alone_and_together("vix", entry | vix, assets)[1:]],
            )
        elif part == "rivals":
            rivals = losses("rivals", entry, ["gjr_garch", "boosting"], assets)
            rivals += losses("mlforecast", {}, [], []) if (FOLDER / "mlforecast.parquet").exists() else []
            report("Rivals", [*alone_and_together("panel", entry, assets), *rivals], table["group"])
        else:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
