"""Make the tables of docs/performance.md, which gives their method. Everything goes to results/performance/.

DATA holds panel.parquet, panel_assets.csv, universe.parquet, vix.csv, sp500.csv, nasdaq100.csv and djia.csv.
Each function in TABLES takes that folder and yields its table's rows. Times are CPU seconds. A *walk* is one model's
walk-forward run on one series.
"""

import argparse
import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from arch.data import sp500
from compare import compare_sides
from forecast_task import ForecastTask
from measure import BENCHMARKS, VOLGRID, ResourceUsage, measure
from simulation import garch_bars
from threadpoolctl import threadpool_limits

from volgrid.api.arguments import prepare
from volgrid.data.estimators import Estimator
from volgrid.data.series import variance_series
from volgrid.engine.harness import walk_forward
from volgrid.engine.walk import WindowSpec
from volgrid.models.registry import KINDS

FOLDER = Path("results/performance")
DAYS_PER_YEAR = 252
# The panel's oldest stocks have about this many days, or 26 years.
LONG_HISTORY_DAYS = 6500
# An untimed walk over this many periods loads a model's imports and compiled code.
WARM_UP_PERIODS = 1000
# Each asset in a large simulated study has this many days.
SIMULATED_DAYS = 1500
TIMED_KINDS = (
    *("garch", "gjr_garch", "egarch", "aparch", "figarch", "garch_x", "realized_garch"),
    *("log_har", "blend", "har", "ewma", "arima", "boosting", "lstm"),
)

# A table's row, by column heading.
Row = dict[str, Any]


def oldest_stocks(data: Path, count: int) -> pd.DataFrame:
    """Return the bars of the panel's first US stocks that have a long history."""
    assets = pd.read_csv(data / "panel_assets.csv").query(f"`class` == 'us_stock' and rows > {LONG_HISTORY_DAYS}")
    return pd.read_parquet(data / "panel.parquet", filters=[("symbol", "in", assets["symbol"][:count])])


def simulated_bars(assets: int, days: int) -> pd.DataFrame:
    times = pd.bdate_range(end="2020-12-31", periods=days)
    return pd.concat(
        garch_bars(days, seed).loc[:, "time":"close"].assign(time=times, symbol=f"asset_{seed}")
        for seed in range(assets)
    )


def new_folder(name: str) -> Path:
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    (FOLDER / name).mkdir(parents=True)
    return FOLDER / name


def new_study(name: str, *price_tables: pd.DataFrame, **settings: object) -> Path:
    """Write study.yaml in a new folder, with the prices in prices.parquet, prices_1.parquet and so on."""
    folder = new_folder(name)
    files = ["prices.parquet", *(f"prices_{number}.parquet" for number in range(1, len(price_tables)))]
    for file, prices in zip(files, price_tables, strict=True):
        prices.to_parquet(folder / file, index=False)
    assets = [{"path": file, "symbols": "all"} for file in files]
    (folder / "study.yaml").write_text(yaml.safe_dump({"name": "study", "assets": assets, **settings}))
    return folder


def run_volgrid(folder: Path, command: str, *arguments: object) -> ResourceUsage:
    """Measure a volgrid command. It may fail, since a study has the exit status 1 if any asset is refused."""
    return measure([*VOLGRID, command, *arguments], folder / f"{command}.log", may_fail=True)


def workload_seconds(name: str, prices: pd.DataFrame, *arguments: object) -> float:
    """Time one of the calls in workloads.py, in a new process on one thread."""
    folder = new_folder(name)
    prices.to_parquet(folder / "prices.parquet")
    command = [sys.executable, BENCHMARKS / "workloads.py", name, "prices.parquet", *arguments]
    measure(command, folder / "log.txt", one_thread=True)
    return json.loads((folder / "workload.json").read_text())


def disk_megabytes(folder: Path) -> float:
    """Return the size of a folder, in which a file with several hard links counts once."""
    size_by_inode = {status.st_ino: status.st_size for status in map(Path.stat, folder.rglob("*"))}
    return sum(size_by_inode.values()) / 1e6


def walks(data: Path, kinds: Sequence[str] = TIMED_KINDS, stocks: int = 6) -> Iterator[Row]:
    """Time each model's walk on a real stock, as the mean over all stocks but the first."""
    for kind in kinds:
        predictor = data / "vix.csv" if kind == "garch_x" else ""
        yield {"Model": f"`{kind}`", "A stock": workload_seconds("walks", oldest_stocks(data, stocks), kind, predictor)}


def forecasts(data: Path, stocks: int = 50) -> Iterator[Row]:
    yield {"Model": "The default", f"{stocks} stocks": workload_seconds("forecasts", oldest_stocks(data, stocks))}


def garch_tools(data: Path, stocks: int = 4) -> Iterator[Row]:
    """Compare GARCH with other tools on real stocks, from volgrid's default first origin and with monthly refits."""
    sides = {"garch": ("volgrid", "scivol", "statsforecast", "arch"), "gjr_garch": ("volgrid", "scivol", "arch")}
    first_origin = WindowSpec().min_train - 1
    tasks = [ForecastTask(side, kind, first_origin, refit_every=22) for kind in sides for side in sides[kind]]
    panel = prepare(oldest_stocks(data, stocks), {"estimators": ["close"]}).data
    all_series = [panel.series(stock, "close") for stock in panel.assets]
    yield from compare_sides(new_folder("garch_tools"), tasks, all_series).to_dict("records")


def other_tools(data: Path, origins: int = 6 * DAYS_PER_YEAR) -> Iterator[Row]:
    """Compare networks, HARs and ARIMA with other tools, on the last origins of the S&P 500 prices that arch ships."""
    series = prepare(sp500.load(), {"name": "index", "estimators": ["parkinson"]}).data.series("index", "parkinson")
    # Each model's kind, the days between its refits, and its rivals.
    contests = [
        ("lstm", DAYS_PER_YEAR, ["keras", "neuralforecast"]),
        ("patchtst", DAYS_PER_YEAR, ["keras", "neuralforecast"]),
        ("har", 1, ["statsmodels"]),
        ("log_har", 1, ["statsmodels"]),
        ("arima", DAYS_PER_YEAR, ["statsmodels"]),
    ]
    tasks = [
        ForecastTask(side, kind, len(series) - origins, refit_every)
        for kind, refit_every, rivals in contests
        for side in ("volgrid", *rivals)
    ]
    yield from compare_sides(new_folder("other_tools"), tasks, [series]).to_dict("records")


def long_series(data: Path, kinds: Sequence[str] = TIMED_KINDS, periods: int = LONG_HISTORY_DAYS) -> Iterator[Row]:
    """Time each model's walk on a simulated series, and on one ten times as long. `garch_x` would need a predictor."""
    bars = garch_bars(10 * periods)
    # A variance series needs each period's log return, and its slot, which for daily bars is the weekday.
    bars["slot"] = bars.index % 5
    bars["return"] = np.log(bars["close"]).diff()
    estimator = Estimator(kind="parkinson")
    series = variance_series(bars, estimator)

    def walk_seconds(kind: str, length: int) -> float:
        started = time.process_time()
        with threadpool_limits(1):
            walk_forward(KINDS[kind](), series[:length], estimator, WindowSpec())
        return time.process_time() - started

    for kind in kinds:
        if kind != "garch_x":
            _, short, long = (walk_seconds(kind, length) for length in (WARM_UP_PERIODS, periods, 10 * periods))
            yield {"Model": f"`{kind}`", f"{periods:,}": short, f"{10 * periods:,}": long, "Ratio": long / short}


def commands(data: Path, days: int = 2600, assets: int = 20, minutes: int = 350_000, scale: int = 10) -> Iterator[Row]:
    """Time each command on simulated prices, and again on `scale` times as many days, assets or minutes."""

    def one_asset(multiple: int) -> Path:
        estimators = ["close", "parkinson", "garman_klass", "rogers_satchell", "yang_zhang"]
        prices = simulated_bars(1, days * multiple)
        return new_study("commands", prices, estimators=estimators, models=["garch", "blend"])

    def portfolio(multiple: int) -> Path:
        prices = simulated_bars(assets * multiple, days)
        return new_study("commands", prices, models=["log_har"], portfolios=[{"name": "book", "weights": "equal"}])

    def minute_bars(multiple: int) -> Path:
        times = pd.date_range("2010", periods=minutes * multiple, freq="min", name="time")
        close = 100 * np.exp(np.random.default_rng(0).normal(0, 3e-4, len(times)).cumsum())
        bars = {"open": close, "high": close * 1.0002, "low": close * 0.9998, "close": close, "volume": 10}
        folder = new_folder("commands")
        pd.DataFrame(bars, times).round(4).to_csv(folder / "a.csv")
        return folder

    for label, write_inputs, command, file in [
        (f"{days:,} days", one_asset, "check", "prices.parquet"),
        (f"{days:,} days", one_asset, "forecast", "prices.parquet"),
        (f"{days:,} days and five estimators", one_asset, "run", "study.yaml"),
        (f"a book of {assets} assets", portfolio, "run", "study.yaml"),
        (f"{minutes:,} minute bars", minute_bars, "check", "a.csv"),
    ]:
        small, large = (run_volgrid(write_inputs(multiple), command, file) for multiple in (1, scale))
        yield {
            "Command": f"`{command}`, {label}",
            "As given": small.cpu_seconds,
            "Ten times": large.cpu_seconds,
            "Peak MB": large.peak_mb,
        }


def study_row(label: str, folder: Path, arguments: Sequence[object] = ("study.yaml",)) -> Row:
    """Run a study, and then run it again with nothing changed."""
    first = run_volgrid(folder, "run", *arguments)
    again = run_volgrid(folder, "run", *arguments)
    (report,) = folder.glob("results/*/report.html")
    return {
        "Study": label,
        "First run": first.cpu_seconds,
        "Again": again.cpu_seconds,
        "Peak MB": first.peak_mb,
        "Disk MB": disk_megabytes(folder / "results"),
        "Report MB": report.stat().st_size / 1e6,
    }


def studies(data: Path, assets: int = 500) -> Iterator[Row]:
    yield study_row("`demo`, 234 cells", new_folder("demo"), ["demo", "--data-dir", data])
    estimators = ["close", "parkinson", "yang_zhang"]
    models = ["log_har", "har", "har_wls", "leverage_har"]
    folder = new_study("assets", simulated_bars(assets, SIMULATED_DAYS), estimators=estimators, models=models)
    # A study has three horizons by default.
    yield study_row(f"{assets} simulated assets, {assets * len(estimators) * len(models) * 3:,} cells", folder)


def many_assets(data: Path, counts: Sequence[int] = (500, 5000), assets_per_file: int = 500) -> Iterator[Row]:
    rows_per_file = assets_per_file * SIMULATED_DAYS
    for count in counts:
        prices = simulated_bars(count, SIMULATED_DAYS)
        tables = [prices.iloc[first : first + rows_per_file] for first in range(0, len(prices), rows_per_file)]
        folder = new_study("many_assets", *tables, models=["garch", "pooled"])
        yield study_row(f"{count:,} simulated assets: `garch` and `pooled`", folder)


def universe(data: Path) -> Iterator[Row]:
    folder = new_study("universe", pd.read_parquet(data / "universe.parquet"), models=["garch", "pooled"])
    yield study_row("The universe: `garch` and `pooled`", folder)


def new_day_row(label: str, prices: pd.DataFrame, models: list[str]) -> Row:
    """Run a study without each asset's last two days. Then add one day for `update`, and the other for `run`."""
    folder = new_study("_".join(models), prices, models=models)
    days_from_end = prices.groupby("symbol").cumcount(ascending=False).to_numpy()
    usages = {}
    for heading, command, withheld_days in (("First run", "run", 2), ("`update`", "update", 1), ("Next run", "run", 0)):
        prices[days_from_end >= withheld_days].to_parquet(folder / "prices.parquet", index=False)
        usages[heading] = run_volgrid(folder, command, "study.yaml")
    return {
        "Study": label,
        **{heading: usage.cpu_seconds for heading, usage in usages.items()},
        "Peak MB": max(usage.peak_mb for usage in usages.values()),
        "Disk MB": disk_megabytes(folder / "results"),
    }


def new_day(data: Path) -> Iterator[Row]:
    yield new_day_row("The panel: `garch` and `blend`", pd.read_parquet(data / "panel.parquet"), ["garch", "blend"])
    indices = [pd.read_csv(data / f"{name}.csv").assign(symbol=name) for name in ("sp500", "nasdaq100", "djia")]
    yield new_day_row("Three indices: `lstm`", pd.concat(indices), ["lstm"])


def book_day(data: Path, positions: int = 100) -> Iterator[Row]:
    """Time the update of a portfolio of US stocks and funds with a stress test, after one new day and one trade."""
    assets = pd.read_csv(data / "panel_assets.csv").query("last >= '2022-12-30' and first < '2012'")
    symbols = assets.loc[assets["class"].str.contains("us_stock|etf"), "symbol"][:positions]
    prices = pd.read_parquet(data / "panel.parquet", filters=[("symbol", "in", symbols)])
    stress = [{"name": "covid", "start": "2020-02-19", "end": "2020-03-23"}]
    portfolio = {"name": "book", "path": "holdings.csv", "currency": "USD", "stress": stress}
    for years, models in ((23, ["pooled", "blend"]), (10, ["pooled", "blend"]), (23, ["blend"])):
        folder = new_study("book_day", prices, models=models, portfolios=[portfolio])
        quantities = np.random.default_rng(0).integers(-2000, 6000, len(symbols))
        for command, last_day in (("run", "2022-12-29"), ("update", "2022-12-30")):
            is_known = pd.to_datetime(prices["date"]).between(str(2023 - years), last_day)
            prices[is_known].to_parquet(folder / "prices.parquet", index=False)
            quantities[0] += 500  # This is the day's trade.
            pd.DataFrame({"symbol": symbols, "quantity": quantities}).to_csv(folder / "holdings.csv", index=False)
            usage = run_volgrid(folder, command, "study.yaml")
        yield {"Models": ", ".join([*models, "log_har"]), "Years of prices": years, "`update`": usage.cpu_seconds}


TABLES: dict[str, Callable[[Path], Iterator[Row]]] = {
    "walks": walks,
    "forecasts": forecasts,
    "garch_tools": garch_tools,
    "other_tools": other_tools,
    "long_series": long_series,
    "commands": commands,
    "studies": studies,
    "many_assets": many_assets,
    "universe": universe,
    "new_day": new_day,
    "book_day": book_day,
}


def format_cell(value: object) -> str:
    """Round a measurement to about two significant digits, or to three decimals below 2, which suits a QLIKE."""
    if not isinstance(value, float):
        return str(value)
    if value >= 20:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 2 else f"{value:.3f}"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args(arguments)
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        rows = list(TABLES[name](options.data.resolve()))
        lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(format_cell, row.values()) for row in rows)]
        markdown = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
        (FOLDER / f"{name}.md").write_text(markdown)
        print(f"{name}\n\n{markdown}", flush=True)


if __name__ == "__main__":
    main()
