import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from volgrid.data.asset import Asset
from volgrid.data.cleaning import clean
from volgrid.data.estimators import Estimator
from volgrid.data.periods import load_periods, to_periods
from volgrid.data.series import variance_series
from volgrid.data.simulation import garch_bars
from volgrid.io.check import DataCheck
from volgrid.io.reader import read_table
from volgrid.models.harness import Protocol, walk_forward
from volgrid.qlike import qlike
from volgrid.study import locate_asset

ROOT = Path(__file__).parents[1]
OHLC = ["time", "open", "high", "low", "close"]
VOLGRID = [sys.executable, "-m", "volgrid"]
TABLES_ONLY = ["--", "--until", "write_tables"]


def asset(**settings):
    return Asset.parse({"name": "test", **settings})


def read(path, **settings):
    """The cleaned bars of a file, and its audit."""
    source, audit = asset(path=[str(p) for p in np.atleast_1d(path)], **settings), DataCheck()
    return clean(read_table(source, audit), source, audit), audit


def periods_of(bars, audit=None, **settings):
    source, audit = asset(**settings), audit or DataCheck()
    return to_periods(clean(bars, source, audit), source, audit)


@cache
def sp500():
    return load_periods(locate_asset(asset(sample="sp500"), Path()))[0]


def series_of(periods, kind):
    return variance_series(periods, Estimator(kind=kind))


def walk(model, periods, kind, **protocol):
    return walk_forward(model, series_of(periods, kind), Estimator(kind=kind), Protocol(**protocol))


def mean_qlike(result, series, horizon=1):
    tail = series.tail(len(result.paths) - horizon)
    forecasts = result.paths[:-horizon, horizon - 1]
    return qlike(tail["variance"].to_numpy(), forecasts, 0.1 * tail["typical"].to_numpy()).mean()


def write_prices(path, n=500, seed=0):
    bars = garch_bars(n, seed)[OHLC]
    bars.to_csv(path, index=False)
    return bars


def write_study(folder, **changes):
    study = {
        "name": "s",
        "assets": ["a"],
        "estimators": ["parkinson"],
        "horizons": [1],
        "models": ["har"],
        "min_train": 200,
        "max_horizon": 5,
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study | changes))
    return folder / "study.yaml"


def volgrid(folder, *arguments, ok=True, env=None):
    done = subprocess.run([*VOLGRID, *map(str, arguments)], cwd=folder, env=env, capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert (done.returncode == 0) == ok, output
    assert "Traceback" not in output
    return output


def table(folder, name):
    return pd.read_csv(folder / "results/s/tables" / f"{name}.csv")
