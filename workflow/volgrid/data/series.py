"""The variance series of one asset and one estimator, which is the frame that models receive.

It is the last step of the `data` package. It adds the estimator's values to the asset's periods, fills in the few that
are missing with *stand-ins* (recent means), and adds the typical level, from which the floor on forecasts and on
logarithms is taken.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, count_before, run_length
from volgrid.core.errors import TOO_SHORT, UNSUITABLE, Notice, VolgridError
from volgrid.core.times import modal_spacing, to_utc_array
from volgrid.core.wording import format_count
from volgrid.data.asset import Asset
from volgrid.data.calendar import periods_spanned
from volgrid.data.estimators import INTRADAY_MEASURES, MEASURE_PREFIX, Estimator
from volgrid.data.selection import MAX_MISSING_AT_END
from volgrid.io.column_names import MEASURE_ROLES
from volgrid.io.setting_offers import format_moment

# The times, the returns and the estimator's columns, to which most built-in models restrict themselves.
CORE_COLUMNS = ("time", "return", "variance", "single", "typical", "observed")
# A predictor's column is named with this prefix.
PREDICTOR_PREFIX = "x_"
# The floor is this share of the typical variance. Without a floor, a few zeros would dominate a log regression.
FLOOR_SHARE = 0.1
# The typical variance is a median over this many periods, a year of days, so that it follows slow changes of level.
TYPICAL_WINDOW_PERIODS = 250
# Just after a record variance, a sound model may forecast a little above that record, but not twice as
# much.
EXTREME_MULTIPLE = 2
# A missing value is replaced by the mean of this many earlier values, few enough to reflect the current volatility.
STAND_IN_PERIODS = 10
# A longer run of missing values, about three months of daily bars, is refused rather than filled.
MAX_MISSING_RUN = 66
# A model has nothing to learn from if a smaller share of its first training window is non-zero.
MIN_NON_ZERO_SHARE = 0.1


def typical_level(values: Floats) -> Floats:
    """Return the rolling median of the positive values, of which the floor is a share.

    Zeros at the very start take the first positive value, which is known before the first forecast.
    """
    positive = pd.Series(np.where(values > 0, values, np.nan))
    return positive.rolling(TYPICAL_WINDOW_PERIODS, min_periods=1).median().ffill().bfill().to_numpy()


def extreme_limits(variance: Floats) -> Floats:
    """Return, for each row, the level above which a forecast made there is reported as extreme."""
    return EXTREME_MULTIPLE * np.maximum.accumulate(variance)


def variance_series(periods: pd.DataFrame, estimator: Estimator, asset: Asset | None = None) -> pd.DataFrame:
    """Return the periods from the estimator's first value on, with four more columns.

    - `variance`: the estimator, in squared log returns per period. This is what models forecast.
    - `single`: the estimate from that period alone, which differs from `variance` only for a rolling estimator.
    - `typical`: the `typical_level` of the variance.
    - `observed`: False where the variance includes a stand-in or a return across a gap. Those rows are not scored.

    `return` is always finite, unless the periods have no prices and lack that column. `asset` supplies the market's
    calendar, and the settings that error messages offer.
    """
    asset = asset or Asset(name="asset")
    _require_columns(periods, estimator)
    single = estimator.single(periods)
    missing = np.isnan(single)
    if (~missing).sum() < estimator.window:
        raise _too_short((~missing).sum())
    unobserved = missing.copy()
    if "return" in estimator.columns:
        unobserved |= periods_spanned(to_utc_array(periods["time"]), modal_spacing(periods["time"]), asset.market) > 1

    first = int(missing.argmin())
    other_measures = [name for name in periods if name.startswith(MEASURE_PREFIX) and name not in estimator.columns]
    series = periods.iloc[first:].drop(columns=other_measures).reset_index(drop=True)
    single, missing, unobserved = single[first:], missing[first:], unobserved[first:]
    if "return" in series:
        # The first bar has no previous close, but a range estimator still has a value there.
        series["return"] = series["return"].fillna(0.0)
    if missing.any():
        _refuse_long_runs(series["time"], missing, estimator, asset)
        single = _fill_stand_ins(series, single, missing, estimator)
    # The estimator reads the stand-ins from `single`, so that column is set first, though it comes after `variance`.
    series["single"] = single
    series.insert(len(series.columns) - 1, "variance", estimator.variance(series))
    observed = ~unobserved & (count_before(unobserved, estimator.window - 1) == 0)
    series = series.iloc[estimator.window - 1 :].reset_index(drop=True)
    return series.assign(typical=typical_level(series["variance"].to_numpy()), observed=observed[-len(series) :])


def _too_short(period_count: int) -> VolgridError:
    text = f"the history is too short: it has {format_count(period_count, 'period')}"
    return VolgridError(Notice(TOO_SHORT, text, "supply a longer history"))


def _require_columns(periods: pd.DataFrame, estimator: Estimator) -> None:
    """Raise, with the likeliest cause, if a column that the estimator reads is absent or empty."""
    missing = [name for name in estimator.columns if name not in periods or periods[name].isna().all()]
    if not missing:
        return
    if estimator.kind == "realized":
        raise VolgridError(_why_no_measure(periods, estimator))
    if "close" not in periods:
        raise VolgridError("the file has no prices; name them with `columns`, or use the estimator realized")
    if missing == ["return"]:
        raise _too_short(1)
    raise VolgridError(
        f"the file has no {' or '.join(missing)} prices; name them with `columns`, or use the estimator close"
    )


def _why_no_measure(periods: pd.DataFrame, estimator: Estimator) -> str:
    measure = estimator.measure
    if estimator.measure_column == "realized":
        return "this needs intraday bars, or a realized measure named in `columns: {realized: NAME}`"
    if estimator.measure_column in periods and measure in INTRADAY_MEASURES:
        return f"no period has enough returns for {measure}; lower its `sampling` or `bandwidth`"
    if estimator.sampling or estimator.bandwidth:
        return f"`sampling` and `bandwidth` need intraday bars; remove them if {measure} is a column"
    if measure in INTRADAY_MEASURES:
        return f"this needs intraday bars, or a column called {measure}"
    return f"there is no column {measure} with values"


def _refuse_long_runs(times: pd.Series, missing: Flags, estimator: Estimator, asset: Asset) -> None:
    """Raise if too many values in a row are missing to be filled in. Fewer are allowed at the end."""
    run_lengths = run_length(missing)
    if run_lengths[-1] > MAX_MISSING_AT_END:
        last = len(missing) - 1
        first = last + 1 - run_lengths[last]
        where = f"in the last {run_lengths[last]} periods, from {format_moment(times.iloc[first])}"
        advice = f"accept an old forecast with {asset.offer('end', times.iloc[first - 1])}"
    elif run_lengths.max() > MAX_MISSING_RUN:
        last = int(np.flatnonzero(run_lengths > MAX_MISSING_RUN)[-1])
        first = last + 1 - run_lengths[last]
        where = f"from {format_moment(times.iloc[first])} to {format_moment(times.iloc[last])}"
        advice = f"use what follows with {asset.offer('start', times.iloc[last + 1])}"
    else:
        return
    text = f"{estimator.kind} needs {', '.join(estimator.columns)}, but values are missing or unusable {where}"
    alternative = "" if estimator.kind == "close" else ", or use the estimator close"
    dates = tuple(times.iloc[first : last + 1])
    raise VolgridError(Notice("missing_values", text, f"Supply them, or {advice}{alternative}", dates))


def _recent_mean(values: Floats) -> Floats:
    """Return the mean of the last `STAND_IN_PERIODS` values that are not missing, at each row."""
    means = pd.Series(values).dropna().rolling(STAND_IN_PERIODS, min_periods=1).mean()
    return means.reindex(range(len(values))).ffill().to_numpy()


def _fill_stand_ins(series: pd.DataFrame, single: Floats, missing: Flags, estimator: Estimator) -> Floats:
    """Return `single` with a stand-in for each missing value.

    The stand-in is the recent mean or, if larger, the Parkinson variance of a range as wide as the period's return,
    so that a crash is not hidden. For a realized estimator, the measure columns of `series` are filled in place too.
    """
    lower_bound = series["return"].to_numpy() ** 2 / (4 * np.log(2)) if "return" in series else 0.0
    single = np.where(missing, np.maximum(_recent_mean(single), lower_bound), single)
    if estimator.kind == "realized":
        for name in {*MEASURE_ROLES, *estimator.columns} & set(series.columns):
            values = series[name].to_numpy()
            stand_in = single if name in estimator.columns else _recent_mean(values)
            series[name] = np.where(missing & np.isnan(values), stand_in, values)
    return single


def why_unusable(series: pd.DataFrame, min_train: int, targets: int = 0) -> Notice | None:
    """Return the reason why a series cannot be forecast, or None if it can.

    It needs `min_train` periods to train on, which must not be nearly all zero, and `targets` more to be scored on.
    """
    if len(series) < min_train + targets:
        purpose = "backtest" if targets else "forecast"
        text = f"the history is too short: {len(series):,} periods, where a {purpose} needs {min_train + targets:,}"
        return Notice(TOO_SHORT, text, "supply more data or lower min_train")
    training = [series[name].to_numpy()[:min_train] for name in ("variance", "return") if name in series]
    if min(np.mean(values != 0) for values in training) < MIN_NON_ZERO_SHARE:
        text = f"the variance or the return is zero in over 90% of the first {min_train:,} periods"
        return Notice(UNSUITABLE, text, "set the asset's `start` after them, or choose another estimator")
    return None
