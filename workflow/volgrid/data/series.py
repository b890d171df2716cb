"""The variance series of one asset and estimator: the frame that models receive."""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, count_before, run_length
from volgrid.core.errors import TOO_SHORT, UNSUITABLE, Notice, VolgridError
from volgrid.core.times import instants, step
from volgrid.core.wording import counted
from volgrid.data.asset import Asset
from volgrid.data.calendar import periods_spanned
from volgrid.data.estimators import INTRADAY_MEASURES, MEASURE_PREFIX, Estimator
from volgrid.data.selection import LONGEST_MISSING_END
from volgrid.io.names import MEASURES
from volgrid.io.offers import written

FLOOR_SHARE = 0.1
FLOOR_WINDOW = 250
# A sound model can forecast a little above the record on the day that sets it, but not twice as much.
EXTREME_MULTIPLE = 2
CORE_COLUMNS = ("time", "return", "variance", "single", "typical", "observed")
PREDICTOR_PREFIX = "x_"
STAND_IN_PERIODS = 10
LONGEST_MISSING_RUN = 66


def typical_level(values: Floats) -> Floats:
    """The median positive value of the last 250 periods, of which the floor is a share.

    Zeros at the very start take the first positive value, which every origin already knows.
    """
    positive = pd.Series(np.where(values > 0, values, np.nan))
    return positive.rolling(FLOOR_WINDOW, min_periods=1).median().ffill().bfill().to_numpy()


def extreme_limits(variance: Floats) -> Floats:
    """By origin: the level above which a forecast is extreme, which is a multiple of the highest variance so far."""
    return EXTREME_MULTIPLE * np.maximum.accumulate(variance)


def variance_series(periods: pd.DataFrame, estimator: Estimator, asset: Asset | None = None) -> pd.DataFrame:
    """The periods from the estimator's first value on, with `variance`, `single`, `typical` and `observed` added.

    `observed` is False where the variance is not a measurement of its period: it holds a stand-in for a missing
    value, or a return across a long gap. Periods without prices have no `return`; otherwise it is always finite.
    """
    _check_columns(periods, estimator)
    single = estimator.single(periods)
    missing = np.isnan(single)
    first = int(missing.argmin())
    if (~missing).sum() < estimator.window:
        raise _too_short((~missing).sum())
    unobserved = missing.copy()
    if "return" in estimator.columns:
        unobserved |= (
            periods_spanned(instants(periods["time"]), step(periods["time"]), asset.market if asset else None) > 1
        )
    others = [name for name in periods if name.startswith(MEASURE_PREFIX) and name not in estimator.columns]
    series = periods.iloc[first:].drop(columns=others).reset_index(drop=True)
    single, missing, unobserved = single[first:], missing[first:], unobserved[first:]
    if "return" in series:
        # The first bar has no previous close, but a range estimator still has a value there.
        series["return"] = series["return"].fillna(0.0)
    if missing.any():
        _refuse_long_runs(series["time"], missing, estimator, asset or Asset(name="asset"))
        single = _fill(series, single, missing, estimator)
    series["single"] = single
    series.insert(len(series.columns) - 1, "variance", estimator.variance(series))
    observed = ~unobserved & (count_before(unobserved, estimator.window - 1) == 0)
    series = series.iloc[estimator.window - 1 :].reset_index(drop=True)
    return series.assign(typical=typical_level(series["variance"].to_numpy()), observed=observed[-len(series) :])


def _too_short(periods: int) -> VolgridError:
    text = f"the history is too short: it has {counted(periods, 'period')}"
    return VolgridError(Notice(TOO_SHORT, text, "supply a longer history"))


def _check_columns(periods: pd.DataFrame, estimator: Estimator) -> None:
    missing = [name for name in estimator.columns if name not in periods or periods[name].isna().all()]
    if missing == ["realized"]:
        raise VolgridError("this needs intraday bars, or a realized measure named in `columns: {realized: NAME}`")
    if missing and estimator.kind == "realized":
        raise VolgridError(_why_no_measure(periods, estimator))
    if missing and "close" not in periods:
        raise VolgridError("the file has no prices; name them with `columns`, or use the estimator realized")
    if missing == ["return"]:
        raise _too_short(1)
    if missing:
        raise VolgridError(
            f"the file has no {' or '.join(missing)} prices; name them with `columns`, or use the estimator close"
        )


def _why_no_measure(periods: pd.DataFrame, estimator: Estimator) -> str:
    measure = estimator.measure
    if estimator.measure_column in periods and measure in INTRADAY_MEASURES:
        return f"no period has enough returns for {measure}; lower its `sampling` or `bandwidth`"
    if estimator.sampling or estimator.bandwidth:
        return f"`sampling` and `bandwidth` need intraday bars; remove them if {measure} is a column"
    if measure in INTRADAY_MEASURES:
        return f"this needs intraday bars, or a column called {measure}"
    return f"there is no column {measure} with values"


def _refuse_long_runs(times: pd.Series, missing: Flags, estimator: Estimator, asset: Asset) -> None:
    run = run_length(missing)
    lacking = f"{estimator.kind} needs {', '.join(estimator.columns)}, but values are missing or unusable"
    other = "" if estimator.kind == "close" else ", or use the estimator close"
    if run[-1] > LONGEST_MISSING_END:
        first, last = len(run) - run[-1], len(run) - 1
        text = f"{lacking} in the last {run[-1]} periods, from {written(times.iloc[first])}"
        advice = f"accept an old forecast with {asset.offer('end', times.iloc[first - 1])}"
    elif run.max() > LONGEST_MISSING_RUN:
        last = int(np.flatnonzero(run > LONGEST_MISSING_RUN)[-1])
        first = last + 1 - run[last]
        text = f"{lacking} from {written(times.iloc[first])} to {written(times.iloc[last])}"
        advice = f"use what follows with {asset.offer('start', times.iloc[last + 1])}"
    else:
        return
    dates = tuple(times.iloc[first : last + 1])
    raise VolgridError(Notice("missing_values", text, f"Supply them, or {advice}{other}", dates))


def _recent_mean(values: Floats) -> Floats:
    known = pd.Series(values).dropna().rolling(STAND_IN_PERIODS, min_periods=1).mean()
    return known.reindex(range(len(values))).ffill().to_numpy()


def _fill(series: pd.DataFrame, single: Floats, missing: Flags, estimator: Estimator) -> Floats:
    """`single` with stand-ins: the recent mean, or the range that the period's return proves if that is larger.

    The measures that go with a missing realized measure get stand-ins in `series` too.
    """
    proven = series["return"].to_numpy() ** 2 / (4 * np.log(2)) if "return" in series else 0.0
    single = np.where(missing, np.maximum(_recent_mean(single), proven), single)
    if estimator.kind == "realized":
        for name in {*MEASURES, *estimator.columns} & set(series.columns):
            values = series[name].to_numpy()
            stand_in = single if name in estimator.columns else _recent_mean(values)
            series[name] = np.where(missing & np.isnan(values), stand_in, values)
    return single


def why_unusable(series: pd.DataFrame, min_train: int, targets: int = 0) -> Notice | None:
    """A series may be too short for a first forecast and so many `targets`, or have nothing to learn from at first."""
    if len(series) < min_train + targets:
        lack = f"{len(series):,} periods, where a {'backtest' if targets else 'forecast'} needs {min_train + targets:,}"
        return Notice(TOO_SHORT, f"the history is too short: {lack}", "supply more data or lower min_train")
    moving = [np.mean(series[name].to_numpy()[:min_train] != 0) for name in ("variance", "return") if name in series]
    if min(moving) < 0.1:
        text = f"the variance or the return is zero in over 90% of the first {min_train:,} periods"
        return Notice(UNSUITABLE, text, "set the asset's `start` after them, or choose another estimator")
    return None
