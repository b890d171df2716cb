"""Gather intraday bars into hours or trading days, with realized measures."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from volgrid.core.arrays import run_length
from volgrid.core.errors import VolgridError
from volgrid.core.robust_scale import baseline_scale, log_returns
from volgrid.core.times import DAY, HOUR, ONE_DAY, SATURDAY, Times, instants, step, weekdays
from volgrid.data.asset import Asset
from volgrid.data.estimators import INTRADAY_MEASURES, Estimator
from volgrid.data.idle import CALM_MOVES
from volgrid.data.realized import measure_of
from volgrid.data.selection import LONGEST_MISSING_END
from volgrid.data.sessions import sessions_of
from volgrid.io.clocks import find_night
from volgrid.io.data_check import DataCheck

RECENT_PERIODS = 60
# Of a subsampled measure, as with five-minute returns from one-minute bars.
GRIDS = 5
MORNING = 7 * HOUR
# The share of its usual span that the last period may lack, since a quiet market has no bar for some minutes.
SLACK = {"day": 0.01, "hour": 0.1}


def gather(bars: pd.DataFrame, asset: Asset, check: DataCheck, estimators: Iterable[Estimator] = ()) -> pd.DataFrame:
    """One row per period. A day is named by the date on which its session ends, an hour by its end in UTC."""
    size = step(bars["time"])
    if asset.period == "hour" and size > HOUR:
        raise VolgridError(f"bars of {size} cannot make hours; use `period: day`")
    placed = _place(bars, asset, size)
    check.note("outside_session", bars.loc[~placed["inside"], "time"])
    bars, placed = bars[placed["inside"]], placed[placed["inside"]]
    if bars.empty:
        raise VolgridError("no bar lies inside `session`; check it, `timezone` and `session_timezone`")
    after_break = placed["start"].diff() - size >= asset.session_break
    check.note("breaks", bars.loc[after_break, "time"])
    opens_run = after_break | (placed["day"].diff() != pd.Timedelta(0) if asset.session else False)
    opens_run.iloc[0] = True
    rules = {"open": "first", "high": "max", "low": "min", "close": "last"}
    periods = bars.groupby(placed["time"]).agg({name: rule for name, rule in rules.items() if name in bars})
    if "high" in periods and "low" in periods:
        # A bar whose own range was discarded still has its close.
        closes = bars["close"].groupby(placed["time"])
        periods["high"] = np.maximum(periods["high"], closes.max())
        periods["low"] = np.minimum(periods["low"], closes.min())
    if "volume" in bars:
        periods["volume"] = bars["volume"].groupby(placed["time"]).sum(min_count=1)
    sampled = cache(partial(_sampled_returns, bars, placed, opens_run))
    periods = periods.join(_measures(sampled(asset.sampling)))
    for estimator in estimators:
        if estimator.sampling and estimator.sampling < size:
            raise VolgridError(
                f"an estimator's `sampling` is shorter than the bars of {size.total_seconds():g}s; raise it"
            )
        if estimator.measure_column not in periods and estimator.measure in INTRADAY_MEASURES:
            periods[estimator.measure_column] = _own_measure(estimator, sampled, asset.sampling)
    if asset.period == "hour":
        periods["slot"] = placed.groupby("time")["hour"].first()
    return periods[_complete(placed, periods, size, asset, check)].reset_index()


def _place(bars: pd.DataFrame, asset: Asset, size: pd.Timedelta) -> pd.DataFrame:
    """For each bar: its `start` in UTC, its trading `day`, its period's `time` and its `offset` in that period."""
    start = bars["time"] - (size if asset.stamp == "end" else pd.Timedelta(0))
    if start.dt.tz is None and asset.session_timezone:
        raise VolgridError("`session_timezone` needs `timezone`, the zone in which the file's times are written")
    written = bars["utc_offset"] if "utc_offset" in bars and not asset.session_timezone else None
    if asset.session and written is not None and (written == pd.Timedelta(0)).all():
        raise VolgridError("the file's times are in UTC, so `session` needs `session_timezone`")
    start = start if start.dt.tz else start.dt.tz_localize("UTC")
    utc = start.dt.tz_convert(None)
    zone = asset.session_timezone or start.dt.tz
    wall = start.dt.tz_convert(zone).dt.tz_localize(None) if written is None else utc + written
    opens, closes = (pd.Timedelta(f"{clock}:00") for clock in (asset.session or "00:00-24:00").split("-"))
    length = (closes - opens) % DAY or DAY
    to_name = opens + length - pd.Timedelta(seconds=1)
    if not asset.session and asset.period == "day":
        opens = pd.Series(day_openings(instants(wall)), index=wall.index)
        # The date that holds most of the day names it.
        to_name = opens + 12 * HOUR
    opened = (wall - opens).dt.normalize()
    since_open = wall - opens - opened
    day = _friday_nights_on_monday((opened + to_name).dt.normalize(), wall)
    offset = since_open % HOUR if asset.period == "hour" else since_open
    time = utc - offset + HOUR if asset.period == "hour" else day
    placed = pd.DataFrame({"start": utc, "day": day, "time": time, "offset": offset})
    return placed.assign(hour=since_open // HOUR, inside=since_open < length)


def _friday_nights_on_monday(day: pd.Series, wall: pd.Series) -> pd.Series:
    """A Saturday that has only the night session before it is the first part of the next trading day."""
    saturdays = day[day.dt.day_of_week == SATURDAY]
    if saturdays.empty:
        return day
    spans = wall.groupby(day).agg(["min", "max"])
    following = pd.Series(spans.index, spans.index).shift(-1).fillna(pd.Series(spans.index + 2 * DAY, spans.index))
    is_night = (spans["min"] < spans.index) & (spans["max"] < spans.index + MORNING)
    has_own_night = spans["min"].shift(-1) < following + MORNING
    moved = following[(spans.index.day_of_week == SATURDAY) & is_night & ~has_own_night]
    return day.mask(day.isin(moved.index), day.map(moved)) if len(moved) else day


def _sampled_returns(
    bars: pd.DataFrame,
    placed: pd.DataFrame,
    opens_run: pd.Series,
    sampling: timedelta | None,
    shift: timedelta = timedelta(0),
) -> pd.Series:
    """Log returns between the last prices of successive sampling intervals, indexed by period.

    The first bar after a break has only its own open-to-close return, if the file has opens. Without a `sampling`
    every price counts. The intervals begin `shift` earlier than the period.
    """
    closes = np.log(bars["close"])
    returns = closes.diff().mask(opens_run, closes - np.log(bars["open"]) if "open" in bars else np.nan)
    if sampling is None:
        return returns.set_axis(placed["time"]).dropna()
    interval = placed["start"] - (placed["offset"] + shift) % sampling
    sample = (opens_run | (interval != interval.shift()) | (placed["time"] != placed["time"].shift())).cumsum()
    return returns.groupby(sample).sum(min_count=1).set_axis(placed["time"].groupby(sample).first()).dropna()


def _measures(returns: pd.Series) -> pd.DataFrame:
    squares, count = returns**2, returns.groupby(level=0).size()
    terms = {
        "realized": squares,
        "bipower": np.pi / 2 * returns.abs() * returns.abs().groupby(level=0).shift(),
        "downside": squares.where(returns < 0, 0),
        "upside": squares.where(returns > 0, 0),
        "quarticity": squares**2,
    }
    measures = pd.DataFrame({name: values.groupby(level=0).sum() for name, values in terms.items()})
    return measures.assign(quarticity=measures["quarticity"] * count / 3)


def _own_measure(estimator: Estimator, sampled: Callable[..., pd.Series], usual: timedelta) -> pd.Series:
    """By period. `sampled` gives the returns at a sampling and a shift."""
    if estimator.measure == "subsampled":
        sampling, grids = estimator.sampling or usual, estimator.bandwidth or GRIDS
        return sum((sampled(sampling, sampling * i / grids) ** 2).groupby(level=0).sum() for i in range(grids)) / grids
    own = sampled(estimator.sampling or (None if estimator.measure in ("kernel", "two_scale") else usual))
    returns, coarse = ({time: part.to_numpy() for time, part in s.groupby(level=0)} for s in (own, sampled(usual)))
    return pd.Series({time: measure_of(estimator, values, coarse[time]) for time, values in returns.items()})


def _complete(
    placed: pd.DataFrame, periods: pd.DataFrame, size: pd.Timedelta, asset: Asset, check: DataCheck
) -> pd.Series:
    """Which periods have enough bars, and are finished. A half day of the market's calendar needs fewer bars."""
    by_period, times = placed.groupby("time")["offset"], periods.index.to_numpy()
    count, kept = by_period.size(), periods.index.isin(asset.keep_rows)
    shares = sessions_of(asset.market).share_of(times) if asset.period == "day" else np.ones(len(times))
    needed = asset.min_coverage * shares * count.rolling(RECENT_PERIODS, 1).median()
    thin = periods["realized"].isna() | ((count < needed) & ~kept)
    check.note("thin_periods", periods.index[thin])
    check.note("unfinished_period", [])
    if not (thin.iloc[-1] or kept[-1]):
        is_short = _ends_early(by_period.min(), by_period.max() + size, asset, shares[-1])
        if rule := _doubt_of_last_period(periods, is_short, asset):
            check.note(rule, periods.index[-1:])
            thin.iloc[-1] = rule != "possibly_unfinished"
    lost = run_length(thin.to_numpy())[-1]
    if asset.period == "day" and LONGEST_MISSING_END < lost < len(thin):
        check.stop(
            "thin_periods",
            periods.index[-lost:],
            f"the last {lost} days have too few bars, so a forecast would start from an old one",
            f"Use them with {asset.offer('min_coverage', 0)}, or accept that with "
            f"{asset.offer('end', periods.index[-lost - 1])}",
        )
    return ~thin


def _doubt_of_last_period(periods: pd.DataFrame, is_short: bool, asset: Asset) -> str | None:
    """The audit rule that the last period falls under, if any. A short day that holds a large move is kept."""
    if asset.period == "day" and sessions_of(asset.market).unclosed(periods.index.to_numpy()[-1:]):
        return "session_open"
    if not is_short:
        return None
    close = periods["close"].to_numpy()
    is_calm = not abs(log_returns(close)[-1]) > CALM_MOVES * baseline_scale(close)[-1]
    return "unfinished_period" if is_calm or asset.period == "hour" else "possibly_unfinished"


def _ends_early(starts: pd.Series, ends: pd.Series, asset: Asset, share: float) -> bool:
    """Whether the last period ends earlier, and is shorter, than both the periods before it and the same weekday's.

    `share` is the length of its session as a share of the regular one.
    """
    spans = pd.DataFrame({"end": ends, "length": ends - starts})
    last, earlier = spans.iloc[-1], spans.iloc[:-1].tail(RECENT_PERIODS)
    alike = earlier[earlier.index.day_of_week == spans.index[-1].day_of_week]
    for others in (earlier.tail(10), alike.tail(4) if asset.period == "day" else alike[:0]):
        if len(others):
            usual = others.median()
            if (last >= usual - (SLACK[asset.period] + 1 - share) * usual["length"]).any():
                return False
    return len(earlier) > 0


ONE_HOUR = np.timedelta64(1, "h")
HALF_HOUR, MIDNIGHT = np.timedelta64(30, "m"), np.timedelta64(0, "us")
# A week, with room for a holiday. A market that goes longer without a weekend break trades every day.
WEEK = 9 * ONE_DAY


def day_openings(clock: Times) -> NDArray[np.timedelta64]:
    """For each bar of a market that trades through midnight, the time of day at which its trading day opens.

    That is when the market last reopened after a weekend, which follows daylight saving on any clock. The bars before
    the first weekend take their time from it.
    """
    pause = np.diff(clock, prepend=clock[:1])
    reopenings = np.flatnonzero((pause >= 30 * ONE_HOUR) & np.isin(weekdays(clock), (6, 0, 1)))
    openings = np.full(len(clock), MIDNIGHT)
    current = seen = None
    for row in reopenings:
        latest = _opening(clock, int(row))
        # One late opening after a holiday does not move the day.
        if current is None or latest == seen or abs(latest - current) <= ONE_HOUR or MIDNIGHT in (latest, current):
            current = latest
        first = 0 if seen is None and clock[row] - clock[0] < WEEK else row
        openings[first : np.searchsorted(clock, clock[row] + WEEK)] = current
        seen = latest
    return openings


def _opening(clock: Times, row: int) -> np.timedelta64:
    """When the day opens, for the week that begins with this bar.

    That is the start of the night session, in a market that has one and reopens in the morning. Otherwise it is this
    bar's time of day if trading goes on from it through the next midnight, or else midnight.
    """
    date = clock[row].astype("datetime64[D]")
    after, since_midnight = int(np.searchsorted(clock, date + ONE_DAY)), clock[row] - date
    is_sunday_evening = weekdays(clock[row : row + 1])[0] == 6 and since_midnight >= 15 * ONE_HOUR
    if 6 * ONE_HOUR <= since_midnight < 12 * ONE_HOUR:
        week = np.searchsorted(clock, max(clock[row] - 7 * ONE_DAY, clock[0]) + np.array([0, 7]) * ONE_DAY)
        days = clock[slice(*week)]
        night, has_small_hours = find_night(days), ((days - days.astype("datetime64[D]")) < ONE_HOUR).any()
        if night and night.pause >= (ONE_HOUR if has_small_hours else 3 * ONE_HOUR):
            return night.start // HALF_HOUR * HALF_HOUR
    crosses = after < len(clock) and clock[after] - clock[after - 1] <= 4 * ONE_HOUR
    return since_midnight // HALF_HOUR * HALF_HOUR if crosses or is_sunday_evening else MIDNIGHT
