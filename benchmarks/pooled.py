"""Score the model `pooled` on the assets that were set aside: python benchmarks/pooled.py DATA PART...

The parts are universe, classes, far, realized, crises, events, vix, rivals and young. They print the figures under
"Assets that were set aside" in docs/accuracy.md. `pooled_data.py` says what DATA holds and what is set aside.
Losses by date are kept in results/pooled/, so that each part reuses the earlier ones; delete that folder to start
afresh. A *cell* is one asset, estimator and horizon.
"""

import sys
import time
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pooled_data import (
    DAILY_ESTIMATORS,
    FIRST_SCORED_YEAR,
    FOLDER,
    LOSS_KEYS,
    dow_entry,
    dow_variance_entry,
    panel_assets,
    prices_entry,
    universe_assets,
    world_entry,
    world_indices,
)
from scipy import stats

from volgrid.api.arguments import prepare
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.data.series import FLOOR_SHARE
from volgrid.evaluation.ranking import SliceLosses
from volgrid.evaluation.slices import Targets
from volgrid.evaluation.verdict import rank_models
from volgrid.run.study_run import Run

# The first model is the benchmark.
MODELS = ["log_har", "blend", "pooled"]
DAYS_PER_YEAR = 252
NEAR_HORIZONS = (1, 5, 22)
FAR_HORIZONS = (63, DAYS_PER_YEAR)
CELL_KEYS = ["asset", "estimator", "horizon"]
# The part `young` forecasts from each asset's 60th day to its 250th.
FIRST_YOUNG_DAY = 60
LAST_YOUNG_DAY = 250
# Its benchmark is RiskMetrics' exponential mean, which gives the latest day this weight.
EWMA_WEIGHT = 0.06
# The part `crises` counts the days on which the VIX closed above this.
CRISIS_VIX = 40


def prepare_run(settings: dict[str, Any], models: list[str]) -> Run:
    """Load a study. `settings` has the keys of one asset entry, with its `path`, and any keys of the study itself."""
    return prepare(
        settings["path"], {"estimators": DAILY_ESTIMATORS, "models": models, "benchmark": models[0]} | settings
    )


def compute_losses(panel: Run, assets: Sequence[str], alone: bool) -> pd.DataFrame:
    """Return every model's QLIKE on these assets at each scored date. Far horizons have only the mean target.

    With `alone`, each asset is forecast as if it were the only one in the study.
    """
    horizons = panel.study.settings.horizons
    targets = ["mean"] if min(horizons) > max(NEAR_HORIZONS) else ["mean", "point"]
    pieces = []
    for estimator in panel.study.estimators:
        panel.walks.clear()  # This frees the last estimator's forecasts.
        for asset in assets:
            if asset not in panel.data.assets or estimator not in panel.data.assets[asset].series:
                continue
            run = Run(panel.study, panel.data.only(asset)) if alone else panel
            forecasts = run.forecasts(asset, estimator)
            for model, horizon, target in product(forecasts.by_model, horizons, targets):
                cell = Targets(forecasts.series, horizon, target).cell(forecasts.by_model[model].walk)
                keys = dict(zip(LOSS_KEYS, (asset, estimator, horizon, cell["target_time"], target), strict=True))
                loss = qlike(cell["realized"], cell["forecast"], cell["stand_in"])
                pieces.append(
                    pd.DataFrame(keys | {"model": model, "loss": loss}).query(f"time >= '{FIRST_SCORED_YEAR}'")
                )
    return pd.concat(pieces)


def read_losses(label: str) -> list[pd.Series]:
    """Return each model's saved QLIKE, indexed by LOSS_KEYS. mlforecast's file has no column `model`."""
    table = pd.read_parquet(FOLDER / f"{label}.parquet").set_index(LOSS_KEYS)
    by_model = table.groupby("model", sort=False) if "model" in table else [("", table)]
    return [rows["loss"].rename(f"{model} ({label})") for model, rows in by_model]


def cached_losses(
    label: str, settings: dict[str, Any], models: list[str], assets: Sequence[str], alone: bool = False
) -> list[pd.Series]:
    """Return the losses that are saved under `label`, and first compute them if there are none."""
    file = FOLDER / f"{label}.parquet"
    if not file.exists():
        started = time.process_time()
        FOLDER.mkdir(parents=True, exist_ok=True)
        panel = prepare_run({"horizons": NEAR_HORIZONS} | settings, models)
        compute_losses(panel, assets, alone).to_parquet(file, index=False)
        print(f"{label}: {time.process_time() - started:.0f} CPU s", flush=True)
    return read_losses(label)


def losses_alone_and_as_panel(label: str, settings: dict[str, Any], assets: Sequence[str]) -> list[pd.Series]:
    """Return the losses of MODELS on each asset alone, followed by those of `pooled` when it sees all assets."""
    return [
        *cached_losses(f"{label} alone", settings, MODELS, assets, alone=True),
        *cached_losses(f"{label} as a panel", settings, ["pooled"], assets),
    ]


def print_ratios(title: str, losses: pd.DataFrame) -> None:
    """Print each column's loss over the first's: the geometric mean over cells, its 95% interval and the worst cell."""
    cells = losses.dropna().groupby(CELL_KEYS)
    slices = [
        SliceLosses(asset, rows.index.get_level_values("time").to_numpy(), rows.to_numpy(), horizon)
        for (asset, _, horizon), rows in cells
    ]
    ranking = pd.DataFrame(rank_models(slices, list(losses), losses.columns[0])).set_index("model")
    ratios = cells.mean().div(cells.mean().iloc[:, 0], axis=0)
    print(f"{title}, {ratios.index.get_level_values('asset').nunique()} assets")
    for model in losses.columns[1:]:
        print_ratio(model, *ranking.loc[model, ["loss_ratio", "low", "high"]], by_cell=ratios[model])


def print_jackknife_ratios(title: str, losses: pd.DataFrame) -> None:
    """Print the same as `print_ratios`, with intervals from leaving out each year in turn.

    At far horizons there are too few separate targets for a ranking's test. The margin is a t quantile times the
    jackknife's standard error, which is sqrt(years - 1) times the standard deviation of the estimates.
    """

    def log_ratios(rows: pd.DataFrame) -> pd.DataFrame:
        log_means = np.log(rows.groupby(CELL_KEYS).mean())
        return log_means.iloc[:, 1:].sub(log_means.iloc[:, 0], axis=0)

    years = losses.index.get_level_values("time").year
    estimates = pd.DataFrame([log_ratios(losses[years != year]).mean() for year in set(years)])
    margins = stats.t.ppf(0.975, len(estimates) - 1) * estimates.std(ddof=0) * np.sqrt(len(estimates) - 1)
    print(f"{title}, {losses.index.get_level_values('asset').nunique()} assets")
    for model, by_cell in log_ratios(losses).items():
        print_ratio(model, *np.exp(by_cell.mean() + margins[model] * np.array([0, -1, 1])), by_cell=np.exp(by_cell))


def print_ratio(model: str, *ratio_low_high: float, by_cell: pd.Series) -> None:
    summary = "{:.3f} ({:.3f} to {:.3f})".format(*ratio_low_high)
    print(f"  {model}: {summary}; worst {by_cell.max():.3f} {by_cell.idxmax()}", flush=True)


def by_group(losses: pd.DataFrame, groups: pd.Series) -> list[tuple[str, pd.DataFrame]]:
    """Split the losses by their asset's group."""
    return list(losses.groupby(groups[losses.index.get_level_values("asset")].to_numpy()))


def report(
    title: str, columns: Sequence[pd.Series], groups: pd.Series | None = None, since: str = FIRST_SCORED_YEAR
) -> None:
    """Print the ratios to the first column under each target: in all, by horizon, and by the assets' `groups`."""
    for target, rows in pd.concat(columns, axis=1).query(f"time >= '{since}'").sort_index().groupby("target"):
        losses = rows.dropna(axis=1, how="all")
        if len(losses.columns) < 2:
            continue
        heading = f"{title}, {target} target"
        print_ratios(heading, losses)
        for horizon, part in losses.groupby("horizon"):
            print_ratios(f"{heading}, h = {horizon}", part)
        if groups is not None:
            for group, part in by_group(losses, groups):
                print_ratios(f"{heading}, {group}", part)


def set_aside(data: Path, source: str) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the entry and the table of the assets set aside from the "panel" or the "universe"."""
    assets = (panel_assets if source == "panel" else universe_assets)(data).query("aside")
    return prices_entry(data / f"{source}.parquet", assets), assets


def daily_losses(data: Path, source: str) -> list[pd.Series]:
    """Return the losses on the assets set aside from a source, with no predictors or events."""
    entry, _ = set_aside(data, source)
    return losses_alone_and_as_panel(source, entry, entry["symbols"])


def far_horizons(data: Path) -> None:
    for source in ("universe", "panel"):
        entry, assets = set_aside(data, source)
        columns = cached_losses(
            f"{source} far", entry | {"horizons": FAR_HORIZONS}, MODELS, entry["symbols"], alone=True
        )
        for horizon, losses in pd.concat(columns, axis=1).sort_index().groupby("horizon"):
            for group, part in [("all", losses), *by_group(losses, assets["group"])]:
                print_jackknife_ratios(f"{source}, the mean of {horizon} days, {group}", part.dropna())


def realized_variance(data: Path) -> None:
    realized = {"estimators": ["realized"]}
    indices = world_indices(data)
    columns = losses_alone_and_as_panel("indices", world_entry(data) | realized, list(indices.index))
    aside = indices.index[indices["aside"]]
    report("Indices set aside", [column[column.index.isin(aside, level="asset")] for column in columns])
    report("All indices", columns)
    dow = dow_entry(data) | realized
    report("Dow stocks", losses_alone_and_as_panel("dow", dow, dow["symbols"]))
    without_prices = dow_variance_entry(data) | realized | {"symbols": dow["symbols"]}
    report("Dow stocks without prices", losses_alone_and_as_panel("measures", without_prices, dow["symbols"]))


def crises(data: Path) -> None:
    """Compare the S&P 500's volatility of the next year, as printed on days of crisis, with what followed."""
    settings = {"path": data / "sp500.csv", "estimators": ["close"], "horizons": [DAYS_PER_YEAR]}
    forecasts = prepare_run(settings, ["garch", *MODELS]).forecasts("sp500", "close")
    vix = pd.read_csv(data / "vix.csv", index_col=0, parse_dates=True).iloc[:, 0]
    for model, history in forecasts.histories.items():
        variances = {
            "printed": history.variance(np.arange(len(history)), DAYS_PER_YEAR),
            "followed": history.realized(DAYS_PER_YEAR),
        }
        volatilities = np.sqrt(DAYS_PER_YEAR * pd.DataFrame(variances, forecasts.series["time"].tail(len(history))))
        in_crisis = volatilities[vix.reindex(volatilities.index) > CRISIS_VIX].dropna()
        ratios = in_crisis["printed"] / in_crisis["followed"]
        print(
            f"{model}: median {ratios.median():.2f} and at most {ratios.max():.2f} on {len(in_crisis)} days; "
            f"from 2020-03-16, {volatilities.loc['2020-03-16'].round(3).to_dict()}"
        )


def results_dates(data: Path) -> None:
    """Score the US stocks with and without their results dates. The benchmark, which cannot use them, is shown once."""
    entry, assets = set_aside(data, "panel")
    stocks = list(assets.index[assets["class"] == "us_stock"])
    entry["events"] = [{"name": "earnings", "path": data / "earnings.csv"}]
    with_dates = losses_alone_and_as_panel("events", entry, stocks)
    report("Results dates", [*daily_losses(data, "panel"), *with_dates[1:]], since="2019")


def vix_as_predictor(data: Path) -> None:
    """Score the panel with and without the VIX, up to the end of the VIX's file."""
    entry, _ = set_aside(data, "panel")
    entry |= {"predictors": [{"name": "vix", "path": data / "vix.csv", "market": "us"}], "end": "2026-02-27"}
    report("VIX", [*daily_losses(data, "panel"), *losses_alone_and_as_panel("vix", entry, entry["symbols"])[1:]])


def rivals(data: Path) -> None:
    """Score other models beside `pooled`, and mlforecast too if `contender_mlforecast.py` has been run."""
    entry, assets = set_aside(data, "panel")
    columns = cached_losses("rivals", entry, ["gjr_garch", "boosting"], entry["symbols"])
    if (FOLDER / "mlforecast.parquet").exists():
        columns += read_losses("mlforecast")
    report("Rivals", [*daily_losses(data, "panel"), *columns], assets["group"])


def young_assets(data: Path, first_listing: str = "2015-01-01", last_listing: str = "2022-01-01") -> None:
    """Treat the assets as newly listed on evenly spaced dates, and score each alone in its first year, against EWMA."""
    symbols = set_aside(data, "panel")[0]["symbols"]
    listings = dict(zip(symbols, pd.date_range(first_listing, last_listing, periods=len(symbols)), strict=True))
    bars = pd.read_parquet(data / "panel.parquet")
    bars = (
        bars[bars["date"] >= bars["symbol"].map(listings)].groupby("symbol").head(LAST_YOUNG_DAY + max(NEAR_HORIZONS))
    )
    panel = prepare(bars, {"estimators": DAILY_ESTIMATORS}).data
    pieces = []
    for asset, facts in panel.assets.items():
        for estimator, horizon in product(facts.series, NEAR_HORIZONS):
            series = panel.series(asset, estimator)
            ewma = np.maximum(series["single"].ewm(alpha=EWMA_WEIGHT).mean(), FLOOR_SHARE * series["typical"])
            loss = qlike(series["variance"], ewma.shift(horizon), STAND_IN_SHARE * series["typical"])
            keys = dict(zip(LOSS_KEYS, (asset, estimator, horizon, series["time"], "point"), strict=True))
            pieces.append(pd.DataFrame(keys | {"ewma": loss})[FIRST_YOUNG_DAY - 1 + horizon : LAST_YOUNG_DAY + horizon])
    pooled = cached_losses("young", {"path": bars, "min_train": FIRST_YOUNG_DAY}, ["pooled"], symbols, alone=True)
    report("Young", [pd.concat(pieces).set_index(LOSS_KEYS)["ewma"], *pooled])


PARTS: dict[str, Callable[[Path], None]] = {
    "universe": lambda data: report("universe", daily_losses(data, "universe"), universe_assets(data)["group"]),
    "classes": lambda data: report("panel", daily_losses(data, "panel"), panel_assets(data)["group"]),
    "far": far_horizons,
    "realized": realized_variance,
    "crises": crises,
    "events": results_dates,
    "vix": vix_as_predictor,
    "rivals": rivals,
    "young": young_assets,
}


def main(data_folder: str, *parts: str) -> None:
    if not set(parts) <= set(PARTS):
        sys.exit(__doc__)
    for part in parts:
        PARTS[part](Path(data_folder).resolve())


if __name__ == "__main__":
    main(*sys.argv[1:])
