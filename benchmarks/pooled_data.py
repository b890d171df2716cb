"""Which assets train the model `pooled`, and which are set aside to score it.

`pooled_weights.py` trains on the first group, and `pooled.py` and `contender_mlforecast.py` score the second. Each
function takes the folder DATA, of vendors' files that do not come with volgrid:

    panel.parquet, panel_assets.csv     daily bars of many kinds of asset, and each symbol's `class`
    universe.parquet                    daily bars of US stocks, indices and coins
    realized/world_rv5.csv              5-minute realized variance, with a column for each stock index
    realized/dow_rv5.csv, dow_bpv5.csv  the same for Dow stocks in squared percent, and their bipower variation
    sp500.csv, spx_realized.csv         the S&P 500's daily bars, and its realized measures
    vix.csv, earnings.csv               the VIX, and the stocks' results dates

A table of assets is indexed by symbol. `aside` marks those set aside, `us` those that close with the US market, and
`group` is the heading under which their results are printed.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

FOLDER = Path("results/pooled")
DAILY_ESTIMATORS = ["close", "parkinson"]
FIRST_SCORED_YEAR = "2015"
# These columns identify a loss in FOLDER's files. `time` is that of the target, and `target` is "mean" or "point".
LOSS_KEYS = ["asset", "estimator", "horizon", "time", "target"]


def set_a_third_aside(assets: pd.DataFrame) -> pd.DataFrame:
    """Mark every third asset, in the order of class and symbol."""
    assets = assets.sort_values(["class", "symbol"], ignore_index=True)
    return assets.assign(aside=assets.index % 3 == 1).set_index("symbol")


def panel_assets(data: Path) -> pd.DataFrame:
    assets = set_a_third_aside(pd.read_csv(data / "panel_assets.csv"))
    return assets.assign(
        us=assets["class"].str.startswith(("us_", "etf_")), group=assets["class"].str.split("_").str[0]
    )


def universe_assets(data: Path) -> pd.DataFrame:
    """Return the universe's assets. Here `class` is true for a coin, whose symbol ends in USD."""
    symbols = pd.read_parquet(data / "universe.parquet", columns=["symbol"])["symbol"].drop_duplicates()
    assets = set_a_third_aside(pd.DataFrame({"symbol": symbols, "class": symbols.str.endswith("USD")}))
    return assets.assign(us=~assets["class"], group=np.where(assets["class"], "coins", "stocks"))


def world_indices(data: Path) -> pd.DataFrame:
    symbols = pd.read_csv(data / "realized/world_rv5.csv").columns[1:]
    return set_a_third_aside(pd.DataFrame({"symbol": symbols, "class": ""}))


def prices_entry(file: Path, assets: pd.DataFrame) -> dict[str, Any]:
    """Return the entry under a study's `assets` that reads these assets' bars from a file."""
    overrides = {symbol: {"market": "us"} for symbol in assets.index[assets["us"]]}
    return {"path": str(file), "symbols": list(assets.index), "overrides": overrides}


def world_entry(data: Path) -> dict[str, Any]:
    """Return the entry for the realized variance of all the world's indices."""
    return {"path": str(data / "realized/world_rv5.csv"), "symbols": "all", "realized_units": "variance"}


def dow_variance_entry(data: Path) -> dict[str, Any]:
    """Return the entry for the realized variance of all the Dow stocks, without their prices."""
    return {"path": str(data / "realized/dow_rv5.csv"), "symbols": "all", "realized_units": "percent_variance"}


def dow_entry(data: Path) -> dict[str, Any]:
    """Return the entry for the Dow stocks whose daily bars the panel has, together with their realized measures."""
    variances = pd.read_csv(data / "realized/dow_rv5.csv", index_col=0)
    return {
        "path": str(data / "panel.parquet"),
        "symbols": [symbol for symbol in variances if symbol in panel_assets(data).index],
        "measures": {"realized": str(data / "realized/dow_rv5.csv"), "bipower": str(data / "realized/dow_bpv5.csv")},
        "end": variances.index[-1],
        "realized_units": "percent_variance",
        "market": "us",
    }
