"""From an asset's files to its periods: one row per day or hour, with returns and predictors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError, about
from volgrid.core.robust_scale import log_returns
from volgrid.core.times import instants, is_intraday, step, weekdays
from volgrid.data.asset import Asset
from volgrid.data.calendar import periods_spanned
from volgrid.data.cleaning import clean
from volgrid.data.estimators import Estimator
from volgrid.data.idle import refuse_constant_price
from volgrid.data.intraday import gather
from volgrid.data.predictors import as_known
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.data.sessions import NOW, AsOf
from volgrid.io.data_check import DataCheck


@dataclass
class CheckedAsset:
    """`bars` and `periods` are None from the step on that failed. The `check` has every reason to stop a run."""

    check: DataCheck
    asset: Asset
    bars: pd.DataFrame | None = None
    periods: pd.DataFrame | None = None

    @property
    def stops(self) -> list[str]:
        return list(map(str, self.check.stops))

    def checked(self) -> pd.DataFrame:
        if self.periods is None or self.check.stops:
            raise VolgridError(*self.check.stops)
        return self.periods


def examine(
    table: pd.DataFrame,
    asset: Asset,
    check: DataCheck,
    predictors: Mapping[str, pd.DataFrame] | None = None,
    estimators: Iterable[Estimator] = (),
    as_of: AsOf = NOW,
) -> CheckedAsset:
    """Clean and gather a table that is already read."""
    examined = CheckedAsset(check, asset)
    try:
        examined.bars = clean(table, asset, check, as_of)
        refuse_constant_price(examined.bars)
        examined.periods = to_periods(examined.bars, asset, check, predictors, estimators)
    except VolgridError as error:
        check.stops += error.notices
    return examined


def to_periods(
    bars: pd.DataFrame,
    asset: Asset,
    check: DataCheck,
    predictors: Mapping[str, pd.DataFrame] | None = None,
    estimators: Iterable[Estimator] = (),
) -> pd.DataFrame:
    """`predictors` holds the table of each of the asset's predictors, by name."""
    intraday = is_intraday(bars["time"])
    if "used" in bars:
        bars = bars[bars["used"]].drop(columns="used").reset_index(drop=True)
    unlinked = bars["unlinked"].to_numpy() == 1 if "unlinked" in bars and not intraday else False
    bars = bars.drop(columns="unlinked", errors="ignore")
    if intraday and "close" in bars and "realized" not in bars:
        bars = gather(bars, asset, check, estimators)
    elif asset.period == "hour" and not intraday:
        raise VolgridError("`period: hour` needs intraday bars, and this file is daily")
    if bars.empty:
        raise VolgridError("no period has enough bars; check `session` and `min_coverage`")
    times = pd.Series(instants(bars["time"]))
    columns = {name: bars[name].to_numpy() for name in bars.columns if name not in ("time", "utc_offset")}
    if "volume" in columns:
        # Until a volume has been recorded, a zero means that it is unknown.
        columns["volume"] = np.where(np.maximum.accumulate(columns["volume"] > 0), columns["volume"], np.nan)
    if "close" in columns and "return" not in columns:
        spanned = periods_spanned(instants(times), step(times), asset.market)
        check.note("long_gaps", times[spanned > 1])
        columns["return"] = np.where(unlinked, np.nan, log_returns(columns["close"]) / np.sqrt(spanned))
    if "slot" not in columns:
        columns["slot"] = times.dt.hour.to_numpy() if is_intraday(times) else weekdays(instants(times))
    for predictor in asset.predictors:
        with about(f"predictor {predictor.name}"):
            table = (predictors or {})[predictor.name]
            columns[PREDICTOR_PREFIX + predictor.name] = as_known(predictor, table, asset, times, check)
    return pd.DataFrame({"time": times, **columns})
