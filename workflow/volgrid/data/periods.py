"""From an asset's table to its periods: one row for each day or hour that is forecast, with returns and predictors.

`check_asset` is the entry point of the `data` package, for studies and for `volgrid check`. `series.py` then makes a
variance series of the periods for each estimator.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.core.robust_scale import log_returns
from volgrid.core.times import is_intraday, modal_spacing, to_utc_array, weekdays
from volgrid.data.asset import Asset
from volgrid.data.calendar import periods_spanned
from volgrid.data.cleaning import clean
from volgrid.data.estimators import Estimator
from volgrid.data.idle import refuse_constant_price
from volgrid.data.intraday import aggregate_bars
from volgrid.data.predictors import align_predictor
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.data.sessions import DEFAULT_AS_OF, AsOf
from volgrid.io.data_check import DataCheck


@dataclass
class CheckedAsset:
    """The outcome of an asset's data check, whether it passed or not.

    `check` holds the findings, and in `check.stops` every reason why the asset cannot be used. `bars` (the cleaned
    rows) and `periods` are None if the work failed before it reached them.
    """

    check: DataCheck
    asset: Asset
    bars: pd.DataFrame | None = None
    periods: pd.DataFrame | None = None

    @property
    def stops(self) -> list[str]:
        """The reasons why the asset cannot be used, as text."""
        return list(map(str, self.check.stops))

    def periods_or_raise(self) -> pd.DataFrame:
        """Return the periods, or raise a VolgridError with every reason why they cannot be used."""
        if self.periods is None or self.check.stops:
            raise VolgridError(*self.check.stops)
        return self.periods


def check_asset(
    table: pd.DataFrame,
    asset: Asset,
    check: DataCheck,
    predictors: Mapping[str, pd.DataFrame] | None = None,
    estimators: Iterable[Estimator] = (),
    as_of: AsOf = DEFAULT_AS_OF,
) -> CheckedAsset:
    """Clean a table that the reader made, and turn it into periods. Faults are recorded in `check`, and not raised."""
    result = CheckedAsset(check, asset)
    try:
        result.bars = clean(table, asset, check, as_of)
        refuse_constant_price(result.bars)
        result.periods = to_periods(result.bars, asset, check, predictors, estimators)
    except VolgridError as error:
        check.stops += error.notices
    return result


def to_periods(
    bars: pd.DataFrame,
    asset: Asset,
    check: DataCheck,
    predictors: Mapping[str, pd.DataFrame] | None = None,
    estimators: Iterable[Estimator] = (),
) -> pd.DataFrame:
    """Turn cleaned bars into periods. Intraday bars are aggregated, with the realized measures of the `estimators`.

    `predictors` holds the table of each of the asset's predictors, by name. Beside the bars' columns, the result has:

    - `return`: the close-to-close log return. Across a gap of n periods it is divided by the square root of n.
    - `slot`: the weekday, or for intraday periods the hour, from which models learn seasonal patterns.
    - `x_<name>`: each predictor, as it was known at the end of the period.
    """
    intraday = is_intraday(bars["time"])
    bars = bars[bars["used"]].drop(columns="used").reset_index(drop=True)
    # The column `unlinked` marks a futures roll across which the return is not known.
    return_unknown = bars["unlinked"].to_numpy() == 1 if "unlinked" in bars and not intraday else False
    bars = bars.drop(columns="unlinked", errors="ignore")
    if intraday and "close" in bars and "realized" not in bars:
        bars = aggregate_bars(bars, asset, check, estimators)
    elif asset.period == "hour" and not intraday:
        raise VolgridError("`period: hour` needs intraday bars, and this file is daily")
    if bars.empty:
        raise VolgridError("no period has enough bars; check `session` and `min_coverage`")

    times = pd.Series(to_utc_array(bars["time"]))
    columns = {name: bars[name].to_numpy() for name in bars.columns if name not in ("time", "utc_offset")}
    if "volume" in columns:
        # Until a volume has been recorded, a zero means that it is unknown.
        columns["volume"] = np.where(np.maximum.accumulate(columns["volume"] > 0), columns["volume"], np.nan)
    if "close" in columns and "return" not in columns:
        spanned = periods_spanned(to_utc_array(times), modal_spacing(times), asset.market)
        check.note("long_gaps", times[spanned > 1])
        columns["return"] = np.where(return_unknown, np.nan, log_returns(columns["close"]) / np.sqrt(spanned))
    if "slot" not in columns:
        columns["slot"] = times.dt.hour.to_numpy() if is_intraday(times) else weekdays(to_utc_array(times))
    for predictor in asset.predictors:
        with prefix_errors(f"predictor {predictor.name}"):
            table = (predictors or {})[predictor.name]
            columns[PREDICTOR_PREFIX + predictor.name] = align_predictor(predictor, table, asset, times, check)
    return pd.DataFrame({"time": times, **columns})
