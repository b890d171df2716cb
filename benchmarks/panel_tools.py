"""volgrid beside statsforecast and mlforecast: OMP_NUM_THREADS=1 python benchmarks/panel_tools.py DATA [ASSETS]

Every side forecasts the squared returns of the same US stocks from the same origins, on an expanding window. DATA is
as for pooled.py, and the other tools' environment as for contender_mlforecast.py.
"""

import sys
import time
from pathlib import Path

import arch.univariate  # noqa: F401  (volgrid imports it at its first fit, and imports are timed on no side)
import pandas as pd
from contender_mlforecast import run_nixtla, scored, stacked
from pooled import HORIZONS, classes

import volgrid
from volgrid.api import prepare
from volgrid.engine.harness import walk_forward
from volgrid.engine.walk import Protocol
from volgrid.models.garch import Garch
from volgrid.models.har import LogHar

PERIODS, ORIGINS, REFIT = 2000, 250, 22
# The tools need a whole horizon after their last origin, so volgrid's series stop there.
SEEN = PERIODS - max(HORIZONS)
MIN_TRAIN = SEEN - ORIGINS + 1


def stocks(data: Path, count: int) -> pd.DataFrame:
    """The last bars of the first US stocks, by symbol, whose dates are those of the first."""
    symbols = classes(data).query("`class` == 'us_stock'").index
    panel = pd.read_parquet(data / "panel.parquet").groupby("symbol").tail(PERIODS + 1)
    dates = panel.groupby("symbol")["date"].agg(tuple)
    return panel[panel["symbol"].isin([symbol for symbol in symbols if dates[symbol] == dates[symbols[0]]][:count])]


def show(side: str, seconds: str, made: pd.DataFrame, series: pd.DataFrame) -> None:
    losses = scored(made, series).groupby("horizon")["loss"]
    means = ", ".join(f"{loss:.3f}" for loss in losses.mean())
    print(f"{side}: {seconds}; QLIKE {means} on {losses.size().sum():,} targets", flush=True)


def main(folder: str, count: str = "20") -> None:
    prices = stocks(Path(folder), int(count))
    study_run = prepare(prices, {"estimators": ["close"]})
    own = {name: study_run.data.series(name, "close") for name in study_run.data.assets}
    assert all(len(one) == PERIODS for one in own.values())
    series, origins = stacked(own), range(MIN_TRAIN - 1, SEEN)
    dates = series["time"].dt.date
    print(f"{len(own)} assets from {dates[0]}, origins from {dates[origins[0]]} to {dates[origins[-1]]}")
    for name, model in {"garch": Garch(refit_every=REFIT), "log_har": LogHar(refit_every=REFIT)}.items():
        started, estimator = time.process_time(), study_run.study.estimators["close"]
        walks = {asset: walk_forward(model, one[:SEEN], estimator, Protocol(MIN_TRAIN)) for asset, one in own.items()}
        walked = time.process_time()
        settings = {"models": {name: model}, "benchmark": name, "estimators": ["close"], "min_train": MIN_TRAIN}
        volgrid.backtest(prices, end=dates[origins[-1]], horizons=HORIZONS, **settings)
        seconds = f"{walked - started:.2f} CPU s of walks, {time.process_time() - walked:.2f} of the whole backtest"
        made = pd.concat(
            pd.DataFrame({"unique_id": asset, "origin": origins, "horizon": h, "forecast": walk.paths[:, h - 1]})
            for asset, walk in walks.items()
            for h in HORIZONS
        )
        show(f"volgrid {name}", seconds, made, series)
    for side in ("garch", "mended_garch", "regression"):
        made, _, work = run_nixtla(series, Path("results/panel_tools", side), side=side, origins=ORIGINS, refit=REFIT)
        assert set(made["origin"]) == set(origins)
        show(f"Nixtla {side}", f"{work:.2f} CPU s of cross_validation", made, series)


if __name__ == "__main__":
    main(*sys.argv[1:])
