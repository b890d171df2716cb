"""Aggregate intraday bars into hours or trading days, each with its prices, volume and realized measures.

`periods.py` calls this after cleaning. `trading_days.place_bars` first says which period each bar belongs to; its table
is called `placement` here. A period with too few bars would pass for a calm period, and is dropped. So is an unfinished
last period, unless it is a day with a large move.
"""

from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import cache, partial

import numpy as np
import pandas as pd

from volgrid.core.arrays import run_length
from volgrid.core.errors import VolgridError
from volgrid.core.robust_scale import baseline_scale, log_returns
from volgrid.core.times import HOUR, modal_spacing
from volgrid.data.asset import Asset
from volgrid.data.estimators import INTRADAY_MEASURES, Estimator
from volgrid.data.last_bar import MAX_CALM_SCALES
from volgrid.data.realized import realized_measure
from volgrid.data.selection import MAX_MISSING_AT_END
from volgrid.data.sessions import sessions_of
from volgrid.data.trading_days import place_bars
from volgrid.io.data_check import DataCheck

# A period's number of bars is compared with the median of this many recent periods, which follows a change of hours.
COVERAGE_WINDOW_PERIODS = 60
# The default number of shifted grids in a subsampled measure, as for five-minute returns from one-minute bars.
DEFAULT_GRIDS = 5
# The last period's end is compared with the ends of this many periods before it, which for days is two weeks.
COMPARED_PERIODS = 10
# A day is also compared with this many earlier days of the same weekday, since some markets close early every Friday.
COMPARED_WEEKS = 4
# The share of its usual length that the last period may lack, since a quiet market has no bar for some minutes.
END_TOLERANCE = {"day": 0.01, "hour": 0.1}


def aggregate_bars(
    bars: pd.DataFrame, asset: Asset, check: DataCheck, estimators: Iterable[Estimator] = ()
) -> pd.DataFrame:
    """Return one row for each complete period. A day is labelled by its date, and an hour by its end in UTC.

    Realized variance, bipower variation, the semivariances and the quarticity are always computed, at the asset's
    `sampling`. Each of the `estimators` that needs another measure or sampling adds a column.
    """
    bar_length = modal_spacing(bars["time"])
    if asset.period == "hour" and bar_length > HOUR:
        raise VolgridError(f"bars of {bar_length} cannot make hours; use `period: day`")
    placement = place_bars(bars, asset, bar_length)
    check.note("outside_session", bars.loc[~placement["in_session"], "time"])
    bars, placement = bars[placement["in_session"]], placement[placement["in_session"]]
    if bars.empty:
        raise VolgridError("no bar lies inside `session`; check it, `timezone` and `session_timezone`")

    # The return into a bar that follows a break, or begins a stated session, is not an intraday return.
    reopens = placement["start"].diff() - bar_length >= asset.session_break
    check.note("breaks", bars.loc[reopens, "time"])
    if asset.session:
        reopens |= placement["day"].diff() != pd.Timedelta(0)
    reopens.iloc[0] = True

    by_period = bars.groupby(placement["time"])
    aggregations = {"open": "first", "high": "max", "low": "min", "close": "last"}
    periods = by_period.agg({name: how for name, how in aggregations.items() if name in bars})
    if "high" in periods and "low" in periods:
        # A bar whose own range was discarded still has its close.
        periods["high"] = np.maximum(periods["high"], by_period["close"].max())
        periods["low"] = np.minimum(periods["low"], by_period["close"].min())
    if "volume" in bars:
        periods["volume"] = by_period["volume"].sum(min_count=1)

    returns_at = cache(partial(_sampled_returns, bars, placement, reopens))
    periods = periods.join(_standard_measures(returns_at(asset.sampling)))
    for estimator in estimators:
        if estimator.sampling and estimator.sampling < bar_length:
            raise VolgridError(
                f"an estimator's `sampling` is shorter than the bars of {bar_length.total_seconds():g}s; raise it"
            )
        if estimator.measure_column not in periods and estimator.measure in INTRADAY_MEASURES:
            periods[estimator.measure_column] = _estimator_measure(estimator, returns_at, asset.sampling)
    if asset.period == "hour":
        periods["slot"] = placement.groupby("time")["hour"].first()
    return periods[~_incomplete_periods(placement, periods, bar_length, asset, check)].reset_index()


def _sampled_returns(
    bars: pd.DataFrame,
    placement: pd.DataFrame,
    reopens: pd.Series,
    sampling: timedelta | None,
    shift: timedelta = timedelta(0),
) -> pd.Series:
    """Return the log returns between the last prices of successive sampling intervals, indexed by their period.

    A bar that `reopens` trading has only its own open-to-close return, if the file has opens. Without a `sampling`,
    every price counts. The grid of intervals begins `shift` earlier than the period.
    """
    log_close = np.log(bars["close"])
    returns = log_close.diff().mask(reopens, log_close - np.log(bars["open"]) if "open" in bars else np.nan)
    period = placement["time"]
    if sampling is None:
        return returns.set_axis(period).dropna()
    interval_start = placement["start"] - (placement["offset"] + shift) % sampling
    interval_number = (reopens | (interval_start != interval_start.shift()) | (period != period.shift())).cumsum()
    return returns.groupby(interval_number).sum(min_count=1).set_axis(period.groupby(interval_number).first()).dropna()


def _standard_measures(returns: pd.Series) -> pd.DataFrame:
    """Return each period's realized variance, bipower variation, semivariances and quarticity (M/3 sum of r^4)."""
    squares = returns**2
    terms = {
        "realized": squares,
        "bipower": np.pi / 2 * returns.abs() * returns.abs().groupby(level=0).shift(),
        "downside": squares.where(returns < 0, 0),
        "upside": squares.where(returns > 0, 0),
        "quarticity": squares**2,
    }
    measures = pd.DataFrame({name: values.groupby(level=0).sum() for name, values in terms.items()})
    return measures.assign(quarticity=measures["quarticity"] * returns.groupby(level=0).size() / 3)


def _estimator_measure(
    estimator: Estimator, returns_at: Callable[..., pd.Series], asset_sampling: timedelta
) -> pd.Series:
    """Return an estimator's realized measure by period. `returns_at(sampling, shift)` gives the intraday returns."""
    if estimator.measure == "subsampled":
        sampling = estimator.sampling or asset_sampling
        grids = estimator.bandwidth or DEFAULT_GRIDS
        shifts = [sampling * grid / grids for grid in range(grids)]
        return sum((returns_at(sampling, shift) ** 2).groupby(level=0).sum() for shift in shifts) / grids
    # The two measures that correct for noise use every price by default.
    default_sampling = None if estimator.measure in ("kernel", "two_scale") else asset_sampling
    coarse_returns = {time: returns.to_numpy() for time, returns in returns_at(asset_sampling).groupby(level=0)}
    return pd.Series(
        {
            time: realized_measure(estimator, returns.to_numpy(), coarse_returns[time])
            for time, returns in returns_at(estimator.sampling or default_sampling).groupby(level=0)
        }
    )


def _incomplete_periods(
    placement: pd.DataFrame, periods: pd.DataFrame, bar_length: pd.Timedelta, asset: Asset, check: DataCheck
) -> pd.Series:
    """Flag the periods that have too few bars or are unfinished. A scheduled half day needs fewer bars."""
    offsets = placement.groupby("time")["offset"]
    bar_counts = offsets.size()
    user_kept = periods.index.isin(asset.keep_rows)
    session_shares = np.ones(len(periods))
    if asset.period == "day":
        session_shares = sessions_of(asset.market).relative_length(periods.index.to_numpy())
    bars_needed = asset.min_coverage * session_shares * bar_counts.rolling(COVERAGE_WINDOW_PERIODS, 1).median()
    incomplete = periods["realized"].isna() | ((bar_counts < bars_needed) & ~user_kept)
    check.note("thin_periods", periods.index[incomplete])
    check.note("unfinished_period", [])  # The audit lists the rule even if it finds nothing.
    if not (incomplete.iloc[-1] or user_kept[-1]):
        ends_early = _last_ends_early(offsets.min(), offsets.max() + bar_length, asset, session_shares[-1])
        rule = _rule_for_last_period(periods, ends_early, asset)
        if rule:
            check.note(rule, periods.index[-1:])
            incomplete.iloc[-1] = rule != "possibly_unfinished"

    lost_at_end = run_length(incomplete.to_numpy())[-1]
    if asset.period == "day" and MAX_MISSING_AT_END < lost_at_end < len(periods):
        check.stop(
            "thin_periods",
            periods.index[-lost_at_end:],
            f"the last {lost_at_end} days have too few bars, so a forecast would start from an old one",
            f"Use them with {asset.offer('min_coverage', 0)}, or accept that with "
            f"{asset.offer('end', periods.index[-lost_at_end - 1])}",
        )
    return incomplete


def _rule_for_last_period(periods: pd.DataFrame, ends_early: bool, asset: Asset) -> str | None:
    """Return the rule of the data check (see `rules.py`) that flags the last period, or None if it is finished.

    A day that ends early but holds a large move is only "possibly_unfinished", and is kept, since a crash must count.
    """
    if asset.period == "day" and sessions_of(asset.market).unclosed(periods.index.to_numpy()[-1:]):
        return "session_open"
    if not ends_early:
        return None
    close = periods["close"].to_numpy()
    has_large_move = abs(log_returns(close)[-1]) > MAX_CALM_SCALES * baseline_scale(close)[-1]
    return "possibly_unfinished" if has_large_move and asset.period == "day" else "unfinished_period"


def _last_ends_early(starts: pd.Series, ends: pd.Series, asset: Asset, session_share: float) -> bool:
    """Whether the last period both ends earlier and is shorter than recent periods, and than the same weekday's.

    `starts` and `ends` are the offsets of each period's first and last trading. `session_share` is the last period's
    scheduled length as a share of a regular session.
    """
    extents = pd.DataFrame({"end": ends, "length": ends - starts})
    earlier = extents.iloc[:-1].tail(COVERAGE_WINDOW_PERIODS)
    comparisons = [earlier.tail(COMPARED_PERIODS)]
    if asset.period == "day":
        comparisons.append(earlier[earlier.index.day_of_week == extents.index[-1].day_of_week].tail(COMPARED_WEEKS))
    allowance = END_TOLERANCE[asset.period] + 1 - session_share
    medians = [others.median() for others in comparisons if len(others)]
    return bool(medians) and all((extents.iloc[-1] < median - allowance * median["length"]).all() for median in medians)
