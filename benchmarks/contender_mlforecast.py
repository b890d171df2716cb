"""Score mlforecast's LightGBM on the assets that were set aside: python benchmarks/contender_mlforecast.py DATA [ROWS]

This exports the panel's variance series, has `contender_nixtla.py` forecast them, and writes the losses that
`pooled.py DATA rivals` reads. Each fit draws at most ROWS labels from all the earlier ones.
First make .venv-nixtla from envs/nixtla.txt, or set NIXTLA_PYTHON to the Python of such an environment.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from compare import NIXTLA_PYTHON
from measure import BENCHMARKS, measure
from pooled_data import DAILY_ESTIMATORS, FIRST_SCORED_YEAR, FOLDER, LOSS_KEYS, panel_assets

from volgrid.api.arguments import prepare
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.data.series import FLOOR_SHARE
from volgrid.run.dataset import Dataset


def long_series(panel: Dataset, estimator: str, assets: pd.DataFrame) -> pd.DataFrame:
    """Return all assets' series in Nixtla's long form, where `unique_id` is the asset and `ds` counts its periods.

    The column `other` is the other daily estimator's variance, or this one's where an asset lacks that.
    """
    (other_estimator,) = set(DAILY_ESTIMATORS) - {estimator}
    by_asset = {}
    for name, facts in panel.assets.items():
        if estimator in facts.series:
            series = panel.series(name, estimator)
            other = panel.series(name, other_estimator) if other_estimator in facts.series else series
            by_asset[name] = series[["time", "return", "variance", "typical", "observed"]].assign(
                other=series["time"].map(other.set_index("time")["variance"]).fillna(series["variance"]),
                volume=series["volume"].ffill().fillna(0.0) if "volume" in series else 0.0,
                kind=assets.loc[facts.symbol, "class"],
                aside=assets.loc[facts.symbol, "aside"],
                floor=FLOOR_SHARE * series["typical"],
            )
    return pd.concat(by_asset, names=["unique_id", "ds"]).sort_index().reset_index()


def point_losses(forecasts: pd.DataFrame, series: pd.DataFrame) -> pd.DataFrame:
    """Return the QLIKE of each forecast whose target was observed, after raising the forecast to volgrid's floor."""
    rows = series.set_index(["unique_id", "ds"])
    origins = rows.reindex([forecasts["unique_id"], forecasts["origin"]])
    targets = rows.reindex([forecasts["unique_id"], forecasts["origin"] + forecasts["horizon"]]).reset_index()
    floored = np.maximum(forecasts["forecast"].to_numpy(), origins["floor"].to_numpy())
    return targets.assign(
        asset=targets["unique_id"],
        horizon=forecasts["horizon"].to_numpy(),
        target="point",
        loss=qlike(targets["variance"], floored, STAND_IN_SHARE * targets["typical"]),
    ).query("observed")


def main(data_folder: str, max_training_rows: str = "600000") -> None:
    data = Path(data_folder).resolve()
    panel = prepare(data / "panel.parquet", {"estimators": DAILY_ESTIMATORS}).data
    losses = []
    for estimator in DAILY_ESTIMATORS:
        folder = Path("results/mlforecast", estimator)
        folder.mkdir(parents=True, exist_ok=True)
        series = long_series(panel, estimator, panel_assets(data))
        series.to_parquet(folder / "series.parquet")
        command = [NIXTLA_PYTHON, BENCHMARKS / "contender_nixtla.py", FIRST_SCORED_YEAR, max_training_rows]
        usage = measure(command, folder / "log.txt", one_thread=True)
        losses.append(point_losses(pd.read_parquet(folder / "forecasts.parquet"), series).assign(estimator=estimator))
        print(f"{estimator}: {series['unique_id'].nunique()} assets, {usage.cpu_seconds:.0f} CPU s", flush=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    pd.concat(losses)[[*LOSS_KEYS, "loss"]].to_parquet(FOLDER / "mlforecast.parquet", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
