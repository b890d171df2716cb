"""Train the weights of the model `pooled` that volgrid ships: python benchmarks/pooled_weights.py DATA

`pooled_data.py` says what DATA holds, and which assets are set aside. This describes the training data in five study
files, and runs `volgrid train` on them. That writes results/pooled/weights.npz, which belongs in the package's folder
models/pooled.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import yaml
from measure import VOLGRID
from pooled_data import (
    DAILY_ESTIMATORS,
    FOLDER,
    dow_entry,
    dow_variance_entry,
    panel_assets,
    prices_entry,
    universe_assets,
    world_entry,
    world_indices,
)


def train_weights(data: Path) -> None:
    """Train on the assets that were not set aside, and on the realized measures of the Dow stocks and the S&P 500.

    Stocks far outnumber the other assets. So half of the universe's stocks are left out, and the panel's other assets
    are listed a second time.
    """
    panel = panel_assets(data).query("not aside")
    not_stocks = panel[~panel["class"].str.endswith("_stock")]
    universe = universe_assets(data).query("not aside")
    universe = universe[~universe["us"] | (np.arange(len(universe)) % 2 == 0)]
    measures_without_bars = [
        world_entry(data) | {"symbols": list(world_indices(data).query("not aside").index)},
        dow_variance_entry(data),
        {"name": "spx_rv", "path": str(data / "spx_realized.csv"), "columns": {"realized": "rv5", "bipower": "bv"}},
    ]
    # Each study's estimators and asset entries.
    studies = {
        "panel": ([*DAILY_ESTIMATORS, "garman_klass"], [prices_entry(data / "panel.parquet", panel)]),
        "others": (DAILY_ESTIMATORS, [prices_entry(data / "panel.parquet", not_stocks)]),
        "universe": (DAILY_ESTIMATORS, [prices_entry(data / "universe.parquet", universe)]),
        "dow": (["realized"], [dow_entry(data)]),
        "measures": (["realized"], measures_without_bars),
    }
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, (estimators, assets) in studies.items():
        (FOLDER / f"{name}.yaml").write_text(yaml.safe_dump({"name": name, "estimators": estimators, "assets": assets}))
    subprocess.run([*VOLGRID, "train", *(f"{name}.yaml" for name in studies)], cwd=FOLDER, check=True)


if __name__ == "__main__":
    train_weights(Path(sys.argv[1]).resolve())
