"""mlforecast's side of a comparison: python contender_nixtla.py TASK

It runs in an environment made from envs/nixtla.txt. contender_mlforecast.py starts it, with TASK in
JSON. It reads series.parquet and writes forecasts.parquet, in which `origin` counts periods as `ds` does.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import ExponentiallyWeightedMean, RollingMean

HORIZONS = [1, 5, 22]
# By horizon: on assets that were not set aside, up to 2018, more trees gained nothing at 22 periods and little at 1.
ROUNDS = {1: 120, 5: 90, 22: 60}
TREES = {"learning_rate": 0.08, "num_leaves": 31, "min_child_samples": 300, "max_bin": 63}
TREES |= {"objective": "gamma", "colsample_bytree": 0.5, "force_col_wise": True, "n_jobs": 1, "verbose": -1}


def recent(series: pd.DataFrame, column: str, lags: list[int], windows: list[int], halves: list[float]) -> pd.DataFrame:
    """A column's lags, rolling means and exponential means by half-life. Each row knows only the rows before it."""
    means = [RollingMean(window, min_samples=1) for window in windows]
    means += [ExponentiallyWeightedMean(1 - 0.5 ** (1 / half)) for half in halves]
    frame = series[["unique_id", "ds"]].assign(y=series[column])
    table = MLForecast([], freq=1, lags=lags, lag_transforms={1: means}).preprocess(frame, dropna=False)
    return table.drop(columns=list(frame)).add_prefix(f"{column}_")


def features(series: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """The inputs, and the recent level to which they and the labels are relative."""
    origin = series.groupby("unique_id")[["floor", "time"]].shift()
    level = np.maximum(recent(series, "variance", [], [], [10, 60]).mean(axis=1), origin["floor"])
    variances = [
        recent(series, "variance", [1, 2], [5, 22, 66], [2, 10, 250, 1000]),
        recent(series, "other", [1], [5], [2, 10, 60]),
    ]
    volumes = np.log1p(recent(series, "volume", [1], [5], [60]))
    parts = [
        np.log(pd.concat(variances, axis=1).clip(lower=origin["floor"] / 10, axis=0).div(level, axis=0)),
        recent(series, "return", [1], [], [2, 8, 32]).div(np.sqrt(level), axis=0),
        volumes.iloc[:, :2].sub(volumes.iloc[:, 2], axis=0),
    ]
    inputs = pd.concat(parts, axis=1).assign(level=np.log(level), weekday=origin["time"].dt.weekday)
    return inputs.astype(np.float32).assign(kind=series["kind"].astype("category")), level


def lightgbm(series: pd.DataFrame, since: str, rows: int) -> pd.DataFrame:
    """A direct model for each horizon and year of origins, trained on at most `rows` labels from before that year."""
    (inputs, level), by_asset, made = features(series), series.groupby("unique_id"), []
    frame = series[["unique_id", "ds"]].assign(y=series["variance"])
    years = by_asset["time"].shift().dt.year
    for h in HORIZONS:
        forecaster = MLForecast(LGBMRegressor(n_estimators=ROUNDS[h], **TREES), freq=1)
        labels = forecaster.preprocess(frame, horizons=[h], dropna=False)
        # The gamma objective, which is QLIKE and so aims at the mean, refuses zeros.
        ratio, times = np.maximum(labels[f"y{h - 1}"] / level, 0.001), by_asset["time"].shift(1 - h)
        observed = by_asset["observed"].shift(1 - h, fill_value=False)
        for year, wanted in series[series["aside"] & observed & (times >= since)].groupby(years):
            known = series.index[observed & (times.dt.year < year) & (series["ds"] > 22)]
            train = np.sort(np.random.default_rng(int(year)).permutation(known)[:rows])
            (model,) = forecaster.fit_models(inputs.loc[train], ratio[train].to_numpy()).models_.values()
            forecast = model.predict(inputs.loc[wanted.index]) * level[wanted.index]
            made.append(wanted[["unique_id"]].assign(origin=wanted["ds"] - 1, horizon=h, forecast=forecast))
    return pd.concat(made)


def main() -> None:
    task, series = json.loads(sys.argv[1]), pd.read_parquet("series.parquet")
    started = time.process_time()
    made = lightgbm(series, **task)
    Path("seconds.txt").write_text(str(time.process_time() - started))
    made.to_parquet("forecasts.parquet", index=False)


if __name__ == "__main__":
    main()
