"""mlforecast's pooled LightGBM on the assets set aside: python benchmarks/contender_mlforecast.py DATA [ROWS]

It writes the losses that `pooled.py DATA rivals` reads. Each fit draws at most ROWS labels from all the earlier ones.
First make .venv-nixtla from envs/nixtla.txt, or set NIXTLA_PYTHON to the Python of such an environment.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from compare import HERE, NIXTLA_PYTHON
from measure import ONE_THREAD, measure
from pooled import KEYS, SINCE
from pooled_weights import DAILY, FOLDER, panel_assets

from volgrid.api.arguments import prepare
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.data.series import FLOOR_SHARE
from volgrid.run.dataset import Dataset


def stacked(series: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """volgrid's series in Nixtla's long form, with periods counted from 0."""
    table = pd.concat(series, names=["unique_id", "ds"]).sort_index().reset_index()
    return table.assign(floor=FLOOR_SHARE * table["typical"])


def run_nixtla(series: pd.DataFrame, folder: Path, **task: Any) -> tuple[pd.DataFrame, float, float]:
    """The forecasts, the process's CPU seconds, and those of them that follow its imports and reading."""
    folder.mkdir(parents=True, exist_ok=True)
    series.to_parquet(folder / "series.parquet")
    usage = measure([NIXTLA_PYTHON, HERE / "contender_nixtla.py", json.dumps(task)], folder / "log.txt", **ONE_THREAD)
    return pd.read_parquet(folder / "forecasts.parquet"), usage.cpu_seconds, float((folder / "seconds.txt").read_text())


def scored(made: pd.DataFrame, series: pd.DataFrame) -> pd.DataFrame:
    """The QLIKE of each forecast whose target was observed, under volgrid's floor."""
    rows = series.set_index(["unique_id", "ds"])
    origin, target = (
        rows.reindex([made["unique_id"], made["origin"] + ahead]).reset_index() for ahead in (0, made["horizon"])
    )
    forecast = np.maximum(made["forecast"].to_numpy(), origin["floor"])
    loss = qlike(target["variance"], forecast, STAND_IN_SHARE * target["typical"])
    return target.assign(asset=target["unique_id"], horizon=made["horizon"].to_numpy(), loss=loss).query("observed")


def exported(data: Dataset, estimator: str, table: pd.DataFrame) -> pd.DataFrame:
    """`other` is the other estimator's variance, where an asset has it."""
    parts, (other,) = {}, set(DAILY) - {estimator}
    for name, asset in data.assets.items():
        if estimator in asset.series:
            own = data.series(name, estimator)
            beside = (data.series(name, other) if other in asset.series else own).set_index("time")["variance"]
            parts[name] = own[["time", "return", "variance", "typical", "observed"]].assign(
                other=own["time"].map(beside).fillna(own["variance"]),
                volume=own["volume"].ffill().fillna(0.0) if "volume" in own else 0.0,
                kind=table.loc[asset.symbol, "class"],
                aside=table.loc[asset.symbol, "aside"],
            )
    return stacked(parts)


def main(folder: str, rows: str = "600000") -> None:
    data, parts = Path(folder).resolve(), []
    assets = prepare(data / "panel.parquet", {"estimators": DAILY}).data
    for estimator in DAILY:
        series = exported(assets, estimator, panel_assets(data))
        made, seconds, _ = run_nixtla(series, Path("results/mlforecast", estimator), since=SINCE, rows=int(rows))
        parts.append(scored(made, series).assign(estimator=estimator, target="point")[[*KEYS, "loss"]])
        print(f"{estimator}: {series['unique_id'].nunique()} assets, {seconds:.0f} CPU s", flush=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    pd.concat(parts).to_parquet(FOLDER / "mlforecast.parquet", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
