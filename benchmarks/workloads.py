"""Time one call of volgrid's Python interface. `performance.py` runs this in a new process for each figure.

    python workloads.py walks PRICES KIND [PREDICTOR]
    python workloads.py forecasts PRICES

PRICES is a parquet file of several assets' bars. The CPU seconds go to workload.json in the working folder.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd

import volgrid

# The last date of the VIX's file, which is the only predictor that is timed.
PREDICTOR_END = "2026-02-27"


def walk_seconds(prices: pd.DataFrame, kind: str, predictor: str = "") -> float:
    """Return the mean time of one asset's walk-forward run. The first asset pays for imports, and is left out."""
    results = volgrid.backtest(
        prices,
        models=[kind],
        benchmark=kind,
        estimators=["close"],
        predictors=[{"name": "predictor", "path": predictor}] if predictor else None,
        end=PREDICTOR_END if predictor else None,
    )
    return results.tables["fits"]["cpu_seconds"].iloc[1:].mean()


def forecast_seconds(prices: pd.DataFrame) -> float:
    """Return the time of the default model's latest forecasts of all the assets."""
    started = time.process_time()
    volgrid.forecast(prices)
    return time.process_time() - started


if __name__ == "__main__":
    prices = pd.read_parquet(sys.argv[2])
    seconds = walk_seconds(prices, *sys.argv[3:]) if sys.argv[1] == "walks" else forecast_seconds(prices)
    Path("workload.json").write_text(json.dumps(seconds))
