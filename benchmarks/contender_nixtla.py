"""One LightGBM model for all assets, through mlforecast: python contender_nixtla.py SINCE ROWS

`contender_mlforecast.py` runs this in the environment of envs/nixtla.txt, which lacks volgrid. It reads series.parquet,
where `unique_id` is the asset and `ds` counts its periods from 0. It writes forecasts.parquet, where `origin` counts
periods in the same way. Each row's inputs come from the rows before it, so the origin of row t is t - 1.
"""

import sys
from collections.abc import Sequence

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import ExponentiallyWeightedMean, RollingMean

# On assets that were not set aside, up to 2018, more trees gained nothing at 22 periods and little at 1.
TREES_BY_HORIZON = {1: 120, 5: 90, 22: 60}
LIGHTGBM_SETTINGS = {
    # The gamma deviance is QLIKE, so the model aims at the mean.
    "objective": "gamma",
    "learning_rate": 0.08,
    "num_leaves": 31,
    "min_child_samples": 300,
    "max_bin": 63,
    "colsample_bytree": 0.5,
    "force_col_wise": True,
    "n_jobs": 1,
    "verbose": -1,
}
# A label is at least this share of the recent level, since the gamma objective refuses zeros.
MIN_LABEL = 0.001
# An asset's first month is not trained on, since its inputs are means of few periods.
WARMUP_PERIODS = 22


def lag_features(
    series: pd.DataFrame,
    column: str,
    lags: Sequence[int] = (),
    windows: Sequence[int] = (),
    half_lives: Sequence[float] = (),
) -> pd.DataFrame:
    """Return a column's lags, rolling means and exponential means, in that order. All lengths are in periods."""
    means = [RollingMean(window, min_samples=1) for window in windows]
    means += [ExponentiallyWeightedMean(1 - 0.5 ** (1 / half_life)) for half_life in half_lives]
    frame = series[["unique_id", "ds"]].assign(y=series[column])
    table = MLForecast([], freq=1, lags=list(lags), lag_transforms={1: means}).preprocess(frame, dropna=False)
    return table.drop(columns=list(frame)).add_prefix(f"{column}_")


def inputs_and_level(series: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Return the model's inputs, and the recent level of variance to which they and the labels are relative."""
    at_origin = series.groupby("unique_id")[["floor", "time"]].shift()
    level = np.maximum(lag_features(series, "variance", half_lives=[10, 60]).mean(axis=1), at_origin["floor"])
    variances = pd.concat(
        [
            lag_features(series, "variance", lags=[1, 2], windows=[5, 22, 66], half_lives=[2, 10, 250, 1000]),
            lag_features(series, "other", lags=[1], windows=[5], half_lives=[2, 10, 60]),
        ],
        axis=1,
    )
    log_volumes = np.log1p(lag_features(series, "volume", lags=[1], windows=[5], half_lives=[60]))
    inputs = pd.concat(
        [
            # The lower limit keeps the logarithm of a day without a move finite.
            np.log(variances.clip(lower=at_origin["floor"] / 10, axis=0).div(level, axis=0)),
            lag_features(series, "return", lags=[1], half_lives=[2, 8, 32]).div(np.sqrt(level), axis=0),
            # The last day's and week's volumes are relative to the slow mean.
            log_volumes.iloc[:, :2].sub(log_volumes.iloc[:, 2], axis=0),
        ],
        axis=1,
    ).assign(level=np.log(level), weekday=at_origin["time"].dt.weekday)
    return inputs.astype(np.float32).assign(kind=series["kind"].astype("category")), level


def lightgbm_forecasts(series: pd.DataFrame, since: str, max_training_rows: int) -> pd.DataFrame:
    """Forecast the assets that were set aside, for every observed target from the date `since` on.

    Each horizon and each year of origins has a direct model, trained on a random draw of all assets' earlier targets.
    """
    inputs, level = inputs_and_level(series)
    by_asset = series.groupby("unique_id")
    frame = series[["unique_id", "ds"]].assign(y=series["variance"])
    origin_years = by_asset["time"].shift().dt.year
    pieces = []
    for horizon, trees in TREES_BY_HORIZON.items():
        forecaster = MLForecast(LGBMRegressor(n_estimators=trees, **LIGHTGBM_SETTINGS), freq=1)
        targets = forecaster.preprocess(frame, horizons=[horizon], dropna=False)[f"y{horizon - 1}"]
        labels = np.maximum(targets / level, MIN_LABEL)
        target_times = by_asset["time"].shift(1 - horizon)
        is_observed = by_asset["observed"].shift(1 - horizon, fill_value=False)
        for year, scored in series[series["aside"] & is_observed & (target_times >= since)].groupby(origin_years):
            earlier = series.index[is_observed & (target_times.dt.year < year) & (series["ds"] > WARMUP_PERIODS)]
            training = np.sort(np.random.default_rng(int(year)).permutation(earlier)[:max_training_rows])
            (model,) = forecaster.fit_models(inputs.loc[training], labels[training].to_numpy()).models_.values()
            forecast = model.predict(inputs.loc[scored.index]) * level[scored.index]
            pieces.append(scored[["unique_id"]].assign(origin=scored["ds"] - 1, horizon=horizon, forecast=forecast))
    return pd.concat(pieces)


if __name__ == "__main__":
    forecasts = lightgbm_forecasts(pd.read_parquet("series.parquet"), sys.argv[1], int(sys.argv[2]))
    forecasts.to_parquet("forecasts.parquet", index=False)
