"""Timed calls of the Python interface. performance.py runs this.

    python workloads.py walks|forecasts PRICES [ARGUMENT...]

It writes workload.json in the working folder.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd

import volgrid


def walks(prices: pd.DataFrame, kind: str, predictor: str = "") -> float:
    """The first asset pays for imports and compiling, so its time is left out."""
    settings = {"predictors": [{"name": "predictor", "path": predictor}], "end": "2026-02-27"} if predictor else {}
    tables = volgrid.backtest(prices, models=[kind], benchmark=kind, estimators=["close"], **settings).tables
    return tables["fits"]["cpu_seconds"].iloc[1:].mean()


def forecasts(prices: pd.DataFrame) -> float:
    started = time.process_time()
    volgrid.forecast(prices)
    return time.process_time() - started


if __name__ == "__main__":
    result = {"walks": walks, "forecasts": forecasts}[sys.argv[1]](pd.read_parquet(sys.argv[2]), *sys.argv[3:])
    Path("workload.json").write_text(json.dumps(result))
