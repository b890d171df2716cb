"""Make the tables of docs/performance.md, which gives their method. Everything goes to results/performance/.

DATA holds panel.parquet, panel_assets.csv, universe.parquet, vix.csv and the three indices' files.
"""

import argparse
import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from arch.data import sp500
from compare import HERE, Contest, compared
from measure import ONE_THREAD, VOLGRID, Usage, measure
from simulation import garch_bars
from threadpoolctl import threadpool_limits

from volgrid.api.arguments import prepare
from volgrid.data.estimators import Estimator
from volgrid.data.series import variance_series
from volgrid.engine.harness import walk_forward
from volgrid.engine.walk import WindowSpec
from volgrid.models.registry import KINDS

FOLDER = Path("results/performance").resolve()
YEAR, LONG = 252, 6500
WALKS = ["garch", "gjr_garch", "egarch", "aparch", "figarch", "garch_x", "realized_garch", "log_har", "blend"]
WALKS += ["har", "ewma", "arima", "boosting", "lstm"]
Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Setup:
    data: Path

    def stocks(self, count: int) -> pd.DataFrame:
        """The panel's first US stocks that have 26 years."""
        assets = pd.read_csv(self.data / "panel_assets.csv").query(f"`class` == 'us_stock' and rows > {LONG}")
        return pd.read_parquet(self.data / "panel.parquet", filters=[("symbol", "in", assets["symbol"][:count])])


def new_folder(name: str) -> Path:
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    (FOLDER / name).mkdir(parents=True)
    return FOLDER / name


def new_study(name: str, prices: pd.DataFrame, **settings: object) -> Path:
    prices.to_parquet((folder := new_folder(name)) / "prices.parquet", index=False)
    study = {"name": "study", "assets": [{"path": "prices.parquet", "symbols": "all"}], **settings}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder


def command(folder: Path, *arguments: object) -> Usage:
    """A study of real prices ends with the exit status 1 if any asset is refused."""
    return measure([*VOLGRID, *arguments], folder / f"{arguments[0]}.log", may_fail=True)


def simulated(assets: int, days: int) -> pd.DataFrame:
    times = pd.bdate_range(end="2020-12-31", periods=days)
    return pd.concat(garch_bars(days, i).iloc[:, :5].assign(time=times, symbol=f"asset_{i}") for i in range(assets))


def workload(name: str, prices: pd.DataFrame, *arguments: object) -> float:
    prices.to_parquet((folder := new_folder(name)) / "prices.parquet")
    measure(
        [sys.executable, HERE / "workloads.py", name, "prices.parquet", *arguments], folder / "log.txt", **ONE_THREAD
    )
    return json.loads((folder / "workload.json").read_text())


def walks(setup: Setup) -> Rows:
    for kind in WALKS:
        predictor = setup.data / "vix.csv" if kind == "garch_x" else ""
        yield {"Model": f"`{kind}`", "A stock": workload("walks", setup.stocks(6), kind, predictor)}


def forecasts(setup: Setup) -> Rows:
    yield {"Model": "The default", "50 stocks": workload("forecasts", setup.stocks(50))}


def garch_tools(setup: Setup) -> Rows:
    data = prepare(setup.stocks(4), {"estimators": ["close"]}).data
    contests = [Contest("garch", 22, ("scivol", "statsforecast", "arch")), Contest("gjr_garch", 22, ("scivol", "arch"))]
    series = [data.series(name, "close") for name in data.assets]
    yield from compared(FOLDER / "garch_tools", contests, series, 749).to_dict("records")


def other_tools(setup: Setup) -> Rows:
    series = prepare(sp500.load(), {"name": "index", "estimators": ["parkinson"]}).data.series("index", "parkinson")
    contests = [Contest(kind, YEAR, ("keras", "neuralforecast")) for kind in ("lstm", "patchtst")]
    contests += [
        Contest(kind, every, ("statsmodels",)) for kind, every in (("har", 1), ("log_har", 1), ("arima", YEAR))
    ]
    yield from compared(FOLDER / "other_tools", contests, [series], len(series) - 6 * YEAR).to_dict("records")


def long_series(setup: Setup) -> Rows:
    bars, estimator = garch_bars(10 * LONG), Estimator(kind="parkinson")
    series = variance_series(bars.assign(slot=bars.index % 5, **{"return": np.log(bars["close"]).diff()}), estimator)
    for kind in [kind for kind in WALKS if kind != "garch_x"]:
        seconds = []
        for periods in (1000, LONG, 10 * LONG):
            started = time.process_time()
            with threadpool_limits(1):
                walk_forward(KINDS[kind](), series[:periods], estimator, WindowSpec())
            seconds.append(time.process_time() - started)
        yield {"Model": f"`{kind}`", "6,500": seconds[1], "65,000": seconds[2], "Ratio": seconds[2] / seconds[1]}


def studies(setup: Setup) -> Rows:
    grid = {"estimators": ["close", "parkinson", "yang_zhang"], "models": ["log_har", "har", "har_wls", "leverage_har"]}
    yield study_row("`demo`, 234 cells", new_folder("demo"), "demo", "--data-dir", setup.data)
    yield study_row(
        "500 simulated assets, 18,000 cells", new_study("assets", simulated(500, 1500), **grid), "study.yaml"
    )


def many_assets(setup: Setup) -> Rows:
    """Each file has 500 assets."""
    for count in (500, 5000):
        folder, prices, assets = new_folder("many_assets"), simulated(count, 1500), []
        for first in range(0, len(prices), 500 * 1500):
            prices.iloc[first : first + 500 * 1500].to_parquet(folder / f"{first}.parquet", index=False)
            assets.append({"path": f"{first}.parquet", "symbols": "all"})
        study = {"name": "study", "assets": assets, "models": ["garch", "pooled"]}
        (folder / "study.yaml").write_text(yaml.safe_dump(study))
        yield study_row(f"{count:,} simulated assets: `garch` and `pooled`", folder, "study.yaml")


def universe(setup: Setup) -> Rows:
    folder = new_study("universe", pd.read_parquet(setup.data / "universe.parquet"), models=["garch", "pooled"])
    yield study_row("The universe: `garch` and `pooled`", folder, "study.yaml")


def study_row(label: str, folder: Path, *arguments: object) -> dict[str, object]:
    first, again = command(folder, "run", *arguments), command(folder, "run", *arguments)
    [report] = folder.glob("results/*/report.html")
    sizes = {"Disk MB": disk_megabytes(folder / "results"), "Report MB": report.stat().st_size / 1e6}
    return {
        "Study": label,
        "First run": first.cpu_seconds,
        "Again": again.cpu_seconds,
        "Peak MB": first.peak_mb,
    } | sizes


def disk_megabytes(folder: Path) -> float:
    """A file with several hard links counts once."""
    sizes = {status.st_ino: status.st_size for status in map(Path.stat, folder.rglob("*"))}
    return sum(sizes.values()) / 1e6


def new_day(setup: Setup) -> Rows:
    panel = pd.read_parquet(setup.data / "panel.parquet")
    indices = [pd.read_csv(setup.data / f"{name}.csv").assign(symbol=name) for name in ("sp500", "nasdaq100", "djia")]
    yield day_row("The panel: `garch` and `blend`", panel, ["garch", "blend"])
    yield day_row("Three indices: `lstm`", pd.concat(indices), ["lstm"])


def day_row(label: str, prices: pd.DataFrame, models: list[str]) -> dict[str, object]:
    folder = new_study("_".join(models), prices, models=models)
    from_end = prices.groupby("symbol").cumcount(ascending=False).to_numpy()
    usages = {}
    for column, name, withheld in (("First run", "run", 2), ("`update`", "update", 1), ("Next run", "run", 0)):
        prices[from_end >= withheld].to_parquet(folder / "prices.parquet", index=False)
        usages[column] = command(folder, name, "study.yaml")
    sizes = {"Peak MB": max(usage.peak_mb for usage in usages.values()), "Disk MB": disk_megabytes(folder / "results")}
    return {"Study": label, **{column: usage.cpu_seconds for column, usage in usages.items()}, **sizes}


def book_day(setup: Setup) -> Rows:
    assets = pd.read_csv(setup.data / "panel_assets.csv").query("last >= '2022-12-30' and first < '2012'")
    symbols = assets.loc[assets["class"].str.contains("us_stock|etf"), "symbol"][:100]
    panel = pd.read_parquet(setup.data / "panel.parquet", filters=[("symbol", "in", symbols)])
    days = pd.to_datetime(panel["date"])
    stress = [{"name": "covid", "start": "2020-02-19", "end": "2020-03-23"}]
    book = {"name": "book", "path": "holdings.csv", "currency": "USD", "stress": stress}
    for years, models in ((23, ["pooled", "blend"]), (10, ["pooled", "blend"]), (23, ["blend"])):
        folder = new_study("book_day", panel, models=models, portfolios=[book])
        holdings = pd.DataFrame({"symbol": symbols, "quantity": np.random.default_rng(0).integers(-2000, 6000, 100)})
        for name, last in (("run", "2022-12-29"), ("update", "2022-12-30")):
            panel[days.between(str(2023 - years), last)].to_parquet(folder / "prices.parquet", index=False)
            holdings.iloc[0, 1] += 500
            holdings.to_csv(folder / "holdings.csv", index=False)
            usage = command(folder, name, "study.yaml")
        yield {"Models": ", ".join([*models, "log_har"]), "Years of prices": years, "`update`": usage.cpu_seconds}


def minute_bars(folder: Path, rows: int) -> Path:
    close = 100 * np.exp(np.random.default_rng(0).normal(0, 3e-4, rows).cumsum())
    prices = {"open": close, "high": close * 1.0002, "low": close * 0.9998, "close": close, "volume": 10}
    pd.DataFrame(prices, pd.date_range("2010", periods=rows, freq="min", name="time")).round(4).to_csv(folder / "a.csv")
    return folder


def commands(setup: Setup) -> Rows:
    estimators = ["close", "parkinson", "garman_klass", "rogers_satchell", "yang_zhang"]
    book = {"models": ["log_har"], "portfolios": [{"name": "book", "weights": "equal"}]}

    def one_asset(times: int) -> Path:
        return new_study("commands", simulated(1, 2600 * times), estimators=estimators, models=["garch", "blend"])

    cases: dict[str, tuple[Callable[[int], Path], str, str]] = {
        "`check`, 2,600 days": (one_asset, "check", "prices.parquet"),
        "`forecast`, 2,600 days": (one_asset, "forecast", "prices.parquet"),
        "`run`, 2,600 days and five estimators": (one_asset, "run", "study.yaml"),
        "`run`, a book of 20 assets": (
            lambda n: new_study("commands", simulated(20 * n, 2600), **book),
            "run",
            "study.yaml",
        ),
        "`check`, 350,000 minute bars": (lambda n: minute_bars(new_folder("commands"), 350_000 * n), "check", "a.csv"),
    }
    for label, (make, *arguments) in cases.items():
        usual, large = (command(make(times), *arguments) for times in (1, 10))
        yield {
            "Command": label,
            "As given": usual.cpu_seconds,
            "Ten times": large.cpu_seconds,
            "Peak MB": large.peak_mb,
        }


TABLES = [walks, forecasts, garch_tools, other_tools, long_series, commands]
TABLES += [studies, many_assets, universe, new_day, book_day]


def shown(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}" if value >= 2 else f"{value:.3f}"


def main() -> None:
    parser, tables = argparse.ArgumentParser(description=__doc__), {table.__name__: table for table in TABLES}
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    options = parser.parse_args()
    for name in options.only:
        rows = list(tables[name](Setup(options.data.resolve())))
        lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(shown, row.values()) for row in rows)]
        text = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
        FOLDER.mkdir(parents=True, exist_ok=True)
        (FOLDER / f"{name}.md").write_text(text)
        print(f"{name}\n\n{text}", flush=True)


if __name__ == "__main__":
    main()
