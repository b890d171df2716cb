"""Train the weights that volgrid ships: python benchmarks/pooled_weights.py DATA

DATA holds universe.parquet, panel.parquet, panel_assets.csv (symbol, class), earnings.csv, vix.csv, sp500.csv,
spx_realized.csv and the folder realized. It writes results/pooled/weights.npz, which belongs in the package's folder
models/pooled.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

FOLDER = Path("results/pooled")
DAILY = ["close", "parkinson"]


def thirds(table: pd.DataFrame) -> pd.DataFrame:
    """Every third asset, in the order of class and symbol, is set aside."""
    table = table.sort_values(["class", "symbol"], ignore_index=True)
    return table.assign(aside=table.index % 3 == 1).set_index("symbol")


def panel_assets(data: Path) -> pd.DataFrame:
    table = thirds(pd.read_csv(data / "panel_assets.csv"))
    return table.assign(us=table["class"].str.startswith(("us_", "etf_")), group=table["class"].str.split("_").str[0])


def universe_assets(data: Path) -> pd.DataFrame:
    symbols = pd.read_parquet(data / "universe.parquet", columns=["symbol"])["symbol"].drop_duplicates()
    table = thirds(pd.DataFrame({"symbol": symbols, "class": symbols.str.endswith("USD")}))
    return table.assign(us=~table["class"], group=np.where(table["class"], "coins", "stocks"))


def world_assets(data: Path) -> pd.DataFrame:
    return thirds(pd.DataFrame({"symbol": pd.read_csv(data / "realized/world_rv5.csv").columns[1:], "class": ""}))


def prices_entry(file: Path, table: pd.DataFrame) -> dict[str, object]:
    overrides = {symbol: {"market": "us"} for symbol in table.index[table["us"]]}
    return {"path": str(file), "symbols": list(table.index), "overrides": overrides}


def dow_entry(data: Path) -> dict[str, object]:
    """The Dow stocks whose daily bars the panel has, with their realized measures."""
    measures = {"realized": str(data / "realized/dow_rv5.csv"), "bipower": str(data / "realized/dow_bpv5.csv")}
    dates = pd.read_csv(measures["realized"], index_col=0)
    symbols = [symbol for symbol in dates if symbol in panel_assets(data).index]
    entry = {"path": str(data / "panel.parquet"), "symbols": symbols, "measures": measures, "end": dates.index[-1]}
    return entry | {"realized_units": "percent_variance", "market": "us"}


def train_weights(data: Path) -> None:
    """On what was not set aside. Stocks abound, so half of the universe's are left out, and the rest count twice."""
    panel, universe, world = (t[~t["aside"]] for t in (panel_assets(data), universe_assets(data), world_assets(data)))
    universe = universe[~universe["us"] | (np.arange(len(universe)) % 2 == 0)]
    spx = {"name": "spx_rv", "path": str(data / "spx_realized.csv")}
    studies = {
        "panel": ([*DAILY, "garman_klass"], [prices_entry(data / "panel.parquet", panel)]),
        "others": (DAILY, [prices_entry(data / "panel.parquet", panel[~panel["class"].str.endswith("_stock")])]),
        "universe": (DAILY, [prices_entry(data / "universe.parquet", universe)]),
        "dow": (["realized"], [dow_entry(data)]),
        "measures": (
            ["realized"],
            [
                {
                    "path": str(data / "realized/world_rv5.csv"),
                    "symbols": list(world.index),
                    "realized_units": "variance",
                },
                {"path": str(data / "realized/dow_rv5.csv"), "symbols": "all", "realized_units": "percent_variance"},
                spx | {"columns": {"realized": "rv5", "bipower": "bv"}},
            ],
        ),
    }
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, (estimators, assets) in studies.items():
        (FOLDER / f"{name}.yaml").write_text(yaml.safe_dump({"name": name, "estimators": estimators, "assets": assets}))
    files = [f"{name}.yaml" for name in studies]
    subprocess.run([sys.executable, "-m", "volgrid", "train", *files], cwd=FOLDER, check=True)


if __name__ == "__main__":
    train_weights(Path(sys.argv[1]).resolve())
