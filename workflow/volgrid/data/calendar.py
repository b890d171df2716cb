"""What a series' own times say about its frequency and its gaps."""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, count_before
from volgrid.core.times import DAY, ONE_DAY, Times, instants, step, weekdays
from volgrid.data.sessions import exchange_code, sessions_of

YEAR_DAYS = 365.25
# Exchange days, weekday markets, seven-day markets, weeks and months.
USUAL_YEARS = (252, 260, 365, 52, 12)
# In days from one row to the next: a long weekend, a holiday in any market, and the longest in one that has it every
# year, such as the Lunar New Year in Taiwan.
LONG_WEEKEND, ONE_WEEK, LONGEST_HOLIDAY = 5, 7, 13
# How far, in days, a holiday moves from one year to the next.
SEASON = 25
# Vendors and calendars disagree about single days, so one missing session is not a gap.
TOLERATED_SESSIONS = 1
# An asset that has no new price on more than this share of its days is thinly traded.
THIN_SHARE = 0.06


def _days_since_previous(times: Times) -> Floats:
    return np.diff(times, prepend=times[:1]) / ONE_DAY


def gaps(times: Times, spacing: pd.Timedelta) -> Flags:
    """The rows that follow a pause longer than a long weekend, and than three usual steps."""
    return _days_since_previous(times) > max(LONG_WEEKEND, 3 * spacing / DAY)


def _in_season(times: Times, after_gap: Flags) -> Flags:
    """The gaps that had one like them at the same time of the year before, or of the year before that."""
    rows, found = np.flatnonzero(after_gap), np.zeros(len(times), dtype=bool)
    days = (times[rows] - times[0]) / ONE_DAY
    for years in (1, 2):
        first, last = (np.searchsorted(days, days - years * YEAR_DAYS + slack) for slack in (-SEASON, SEASON))
        found[rows] |= last > first
    return found


def missing_sessions(times: Times, spacing: pd.Timedelta, market: str | None) -> Floats:
    """How many of the exchange's sessions lie between each daily row and the one before. NaN without a calendar."""
    if spacing != DAY or not exchange_code(market):
        return np.full(len(times), np.nan)
    sessions, before = sessions_of(market), np.concatenate([times[:1], times[:-1]])
    missing = np.maximum(sessions.count(before, times - ONE_DAY), 0)
    return np.where(sessions.is_known(before) & sessions.is_known(times), missing, np.nan)


def periods_spanned(times: Times, spacing: pd.Timedelta, market: str | None = None) -> Floats:
    """How many periods the return into each row covers: 1, except after a gap that is no holiday.

    The market's calendar decides, if it has one. A thinly traded asset skips sessions as a habit, so there the calendar
    only vouches for holidays.
    """
    missing, by_dates = missing_sessions(times, spacing, market), _spanned_by_dates(times, spacing)
    is_habit = count_before(missing > 0, 250) > THIN_SHARE * np.clip(np.arange(len(times)), 50, 250)
    by_calendar = np.where(np.isnan(missing) | is_habit, by_dates, missing + 1)
    return np.where(missing <= TOLERATED_SESSIONS, 1.0, by_calendar)


def _spanned_by_dates(times: Times, spacing: pd.Timedelta) -> Floats:
    """The same from the series' own dates, in which a short or a yearly pause is taken for a holiday."""
    days, after_gap = _days_since_previous(times), gaps(times, spacing)
    if not after_gap.any():
        return np.ones(len(times))
    has_no_holidays = count_before(weekdays(times) == 5, 250) > 0.1 * np.minimum(np.arange(len(times)), 250)
    is_holiday = (days <= ONE_WEEK) | ((days <= LONGEST_HOLIDAY) & _in_season(times, after_gap))
    after_gap &= ~is_holiday | has_no_holidays
    ordinary = ~after_gap & (days > 0)
    mean_days = (np.cumsum(days * ordinary) + spacing / DAY) / (np.cumsum(ordinary) + 1)
    return np.where(after_gap, days / mean_days, 1.0)


def periods_per_year(times: pd.Series) -> float:
    """Periods per year over the whole weeks that no gap touches, taken as a usual calendar's when within 3% of it."""
    moments, spacing = instants(times), step(times)
    weeks = (moments - moments[0]) // np.timedelta64(7, "D")
    counts = np.bincount(weeks)[:-1].astype(float)
    after_gap = gaps(moments, spacing)
    short = after_gap & (periods_spanned(moments, spacing) == 1)
    # Short gaps that come every year are holidays, and belong to the calendar.
    if short.sum() >= max(2, len(counts) // 52):
        after_gap &= ~short
    for row in np.flatnonzero(after_gap):
        counts[weeks[row - 1] : weeks[row] + 1] = np.nan
    if np.isfinite(counts).any():
        measured = float(np.nanmean(counts)) * YEAR_DAYS / 7
    else:
        days = _days_since_previous(moments)[1:][~after_gap[1:]]
        measured = YEAR_DAYS / (float(days.mean()) if days.any() else spacing / DAY)
    nearest = min(USUAL_YEARS, key=lambda usual: abs(usual - measured))
    return nearest if abs(measured / nearest - 1) < 0.03 else round(measured, 1)


CALENDAR_PERIODS = 750


def spans(times: pd.Series) -> dict[str, int]:
    """A day, a week and a month, in the series' own periods."""
    times = times.tail(CALENDAR_PERIODS)
    per_year = periods_per_year(times)
    week = max(round(per_year * 7 / YEAR_DAYS), 1)
    if per_year < 200:
        return {"period": 1}
    if per_year < 400:
        return {"day": 1, "week": week, "month": 30 if week == 7 else 22}
    day = int(times.groupby(times.dt.date).size().median())
    return {"hour": 1, "day": day, "week": week, "month": round(per_year / 12)}
