"""The variance series of one asset and estimator: the frame that models receive."""

import numpy as np
import pandas as pd

from volgrid.arrays import Floats
from volgrid.data.estimators import Estimator
from volgrid.errors import VolgridError

FLOOR_SHARE = 0.1
FLOOR_WINDOW = 250
CORE_COLUMNS = ("time", "return", "variance", "single", "typical", "observed")
PREDICTOR_PREFIX = "x_"


def typical_level(values: Floats) -> Floats:
    """The median positive value of the last 250 periods, of which the floor is a share.

    Zeros at the very start take the first positive value, which every origin already knows.
    """
    positive = pd.Series(np.where(values > 0, values, np.nan))
    return positive.rolling(FLOOR_WINDOW, min_periods=1).median().ffill().bfill().to_numpy()


def variance_series(periods: pd.DataFrame, estimator: Estimator) -> pd.DataFrame:
    """The periods on which the estimator is defined, with `variance`, `single` and `typical` added."""
    missing = [name for name in estimator.columns if name not in periods or periods[name].isna().all()]
    if missing == ["realized"]:
        raise VolgridError("this needs intraday bars, or a realized measure named in `columns: {realized: NAME}`")
    if missing:
        raise VolgridError(
            f"the file has no {' or '.join(missing)} prices; name them with `columns`, or use the estimator close"
        )
    series = periods.dropna(subset=list(estimator.columns)).copy()
    if len(series) < estimator.window:
        raise VolgridError(f"{len(series)} periods are too few; supply a longer history")
    series["variance"] = estimator.variance(series)
    series["single"] = estimator.single(series)
    series = series.dropna(subset="variance").reset_index(drop=True)
    series["typical"] = typical_level(series["variance"].to_numpy())
    # The first bar has no previous close, but a range estimator still has a value there.
    series["return"] = series["return"].fillna(0.0)
    series["observed"] = True
    return series


def check_history(series: pd.DataFrame, min_train: int, needed: int) -> None:
    """Refuse a series that has fewer than `needed` periods, or nothing to learn from in the first window."""
    if len(series) < needed:
        raise VolgridError(
            f"the history is too short: {len(series):,} periods, where min_train {min_train:,} and the horizons need "
            f"{needed:,}; supply more data or lower min_train"
        )
    first = series.iloc[:min_train]
    if min((first["variance"] > 0).mean(), (first["return"] != 0).mean()) < 0.1:
        raise VolgridError(
            f"the variance or the return is zero in over 90% of the first {min_train:,} periods; "
            "set the asset's `start` after them, or choose another estimator"
        )
