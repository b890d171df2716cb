"""From an asset's files to its periods: one row per day or hour, with returns and predictors."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from volgrid.data.asset import Asset, Predictor
from volgrid.data.cleaning import clean
from volgrid.data.intraday import DAY, gather
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.errors import VolgridError, about
from volgrid.io.check import DataCheck
from volgrid.io.reader import read_table
from volgrid.times import is_intraday, show_time, step

# A predictor that has stopped must not pass for current.
STALE_STEPS = 15


def load_periods(asset: Asset) -> tuple[pd.DataFrame, DataCheck]:
    """Read, clean and gather. A likely split that no setting explains is an error."""
    check = DataCheck()
    return checked_periods(read_table(asset, check), asset, check), check


def checked_periods(
    table: pd.DataFrame, asset: Asset, check: DataCheck, predictors: Mapping[str, pd.DataFrame] | None = None
) -> pd.DataFrame:
    """Clean and gather a table that is already read, or raise with every blocker."""
    periods = to_periods(clean(table, asset, check), asset, check, predictors)
    if check.blockers:
        raise VolgridError("\n".join(check.blockers))
    return periods


def to_periods(
    bars: pd.DataFrame, asset: Asset, check: DataCheck, predictors: Mapping[str, pd.DataFrame] | None = None
) -> pd.DataFrame:
    if is_intraday(bars["time"]) and "realized" not in bars:
        periods = gather(bars, asset, check)
    elif asset.period == "hour" and not is_intraday(bars["time"]):
        raise VolgridError("`period: hour` needs intraday bars, and this file is daily")
    else:
        periods = bars.assign(time=_in_utc(bars["time"])).drop(columns="utc_offset", errors="ignore")
    if periods.empty:
        raise VolgridError("no period has enough bars; check `session` and `min_coverage`")
    if "return" not in periods:
        periods["return"] = np.log(periods["close"] / periods["close"].shift())
    periods["time"] = periods["time"].dt.as_unit("us")
    if "slot" not in periods:
        periods["slot"] = periods["time"].dt.hour if is_intraday(periods["time"]) else periods["time"].dt.day_of_week
    for predictor in asset.predictors:
        with about(f"predictor {predictor.name}"):
            periods[PREDICTOR_PREFIX + predictor.name] = _as_known(
                predictor, (predictors or {}).get(predictor.name), periods["time"]
            )
    return periods


def _in_utc(times: pd.Series) -> pd.Series:
    return times.dt.tz_convert(None) if times.dt.tz else times


def _as_known(predictor: Predictor, table: pd.DataFrame | None, times: pd.Series) -> pd.Series:
    """The latest value at the end of each period. A daily value counts as known when its date ends."""
    table = (read_table(predictor, DataCheck()) if table is None else table).dropna(subset="close")
    values = table["close"].shift(predictor.lag)
    if predictor.log and (values <= 0).any():
        raise VolgridError("it has values at or below zero; set `log: false`")
    spacing, intraday = step(table["time"]), is_intraday(table["time"])
    if intraday and not is_intraday(times):
        raise VolgridError("intraday values cannot be matched to a day's close; supply one value a day")
    delay = (spacing if predictor.stamp == "start" else pd.Timedelta(0)) if intraday else DAY
    known = pd.DataFrame({"at": (_in_utc(table["time"]) + delay).dt.as_unit("us"), "value": values})
    ends = times if is_intraday(times) else times + DAY
    joined = pd.merge_asof(ends.to_frame("at"), known, on="at", tolerance=STALE_STEPS * max(spacing, DAY))["value"]
    if joined.isna().all():
        raise VolgridError("none of its dates fall within the asset's")
    stale = joined.isna() & joined.notna().cummax()
    if stale.any():
        raise VolgridError(
            f"it has no recent value on {show_time(times[stale].iloc[0])}; extend it, or set the asset's `end`"
        )
    return np.log(joined) if predictor.log else joined
