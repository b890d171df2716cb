"""What the times of a series say about it: where it has gaps, and how many periods make a year.

The return across a holiday counts as one period's. The return across a longer gap, such as a halt or missing data, is
scaled down, and an estimator that uses that return is not scored there. This module tells holidays from gaps: by the
exchange's calendar (see `sessions.py`) if the asset has one, and otherwise by the series' own dates. `spacing` is
always the usual time between two rows.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, count_before
from volgrid.core.times import (
    DAILY_PERIODS_A_YEAR,
    DAY,
    ONE_DAY,
    SATURDAY,
    Times,
    modal_spacing,
    to_utc_array,
    weekdays,
)
from volgrid.data.sessions import exchange_code, sessions_of

YEAR_DAYS = 365.25
# An asset's trading habits are judged on this many earlier rows, about a year of daily bars.
HABIT_ROWS = 250
# An asset with a shorter history is judged as if it had this many rows, so that a few early absences do not make a
# habit.
MIN_HABIT_ROWS = 50
# An asset is thinly traded if it has no new price on more than this share of its days.
THIN_SHARE = 0.06
# A market trades every day, and has no holidays, if more than this share of its rows are Saturdays (1/7 at most).
SEVEN_DAY_SATURDAY_SHARE = 0.1

# The most days from one row to the next across a long weekend, such as Easter.
LONG_WEEKEND_DAYS = 5
# A gap must also exceed this many spacings, so that weekly or monthly rows are not gaps.
GAP_SPACINGS = 3
# A pause of up to this many days passes for a holiday in any market that has holidays.
ORDINARY_HOLIDAY_DAYS = 7
# A pause of up to this many days passes for a holiday if it recurs yearly, as the Lunar New Year does in Taiwan.
LONGEST_HOLIDAY_DAYS = 13
# A yearly holiday may move by this many days from one year to the next.
HOLIDAY_DRIFT_DAYS = 25
# Vendors and calendars disagree about single days, so one missing session is not a gap.
TOLERATED_MISSING_SESSIONS = 1

# The customary periods a year: exchange days, weekday markets, seven-day markets, weeks and months.
CUSTOMARY_YEARS = (252, 260, 365, 52, 12)
# A measured count within this share of a customary count is rounded to that count.
CUSTOMARY_YEAR_TOLERANCE = 0.03
# A series' current frequency is judged on this many of its last periods, about three years of daily bars.
FREQUENCY_PERIODS = 750
# A series with at least this many periods a year has several a day.
INTRADAY_PERIODS_A_YEAR = 400


def _days_since_previous(times: Times) -> Floats:
    return np.diff(times, prepend=times[:1]) / ONE_DAY


def follows_pause(times: Times, spacing: pd.Timedelta) -> Flags:
    """Flag the rows that follow a pause longer than a long weekend, which may be a holiday or a gap."""
    return _days_since_previous(times) > max(LONG_WEEKEND_DAYS, GAP_SPACINGS * spacing / DAY)


def _recurs_yearly(times: Times, after_pause: Flags) -> Flags:
    """Flag the pauses for which there was another at about the same date, one or two years earlier."""
    recurs = np.zeros(len(times), dtype=bool)
    pause_days = (times[after_pause] - times[0]) / ONE_DAY
    for years in (1, 2):
        anniversaries = pause_days - years * YEAR_DAYS
        first, end = np.searchsorted(
            pause_days, [anniversaries - HOLIDAY_DRIFT_DAYS, anniversaries + HOLIDAY_DRIFT_DAYS]
        )
        recurs[after_pause] |= end > first
    return recurs


def missing_sessions(times: Times, spacing: pd.Timedelta, market: str | None) -> Floats:
    """Count the exchange's sessions between each daily row and the one before. It is NaN without a calendar."""
    if spacing != DAY or not exchange_code(market):
        return np.full(len(times), np.nan)
    sessions = sessions_of(market)
    previous_times = np.concatenate([times[:1], times[:-1]])
    missing = np.maximum(sessions.count(previous_times, times - ONE_DAY), 0)
    return np.where(sessions.has_calendar(previous_times) & sessions.has_calendar(times), missing, np.nan)


def periods_spanned(times: Times, spacing: pd.Timedelta, market: str | None = None) -> Floats:
    """Return the number of periods that the return into each row covers, which is 1 except after a gap.

    The market's calendar decides, if it has one. A thinly traded asset skips sessions all the time, so there the
    calendar only confirms holidays, and the dates decide the rest.
    """
    missing = missing_sessions(times, spacing, market)
    rows_judged = np.clip(np.arange(len(times)), MIN_HABIT_ROWS, HABIT_ROWS)
    is_thin = count_before(missing > 0, HABIT_ROWS) > THIN_SHARE * rows_judged
    spanned = np.where(np.isnan(missing) | is_thin, _spanned_without_calendar(times, spacing), missing + 1)
    return np.where(missing <= TOLERATED_MISSING_SESSIONS, 1.0, spanned)


def _spanned_without_calendar(times: Times, spacing: pd.Timedelta) -> Floats:
    """Return the periods spanned: 1 for a short or yearly pause, and for a gap its days / mean days per row so far."""
    after_pause = follows_pause(times, spacing)
    if not after_pause.any():
        return np.ones(len(times))
    days = _days_since_previous(times)
    saturdays = count_before(weekdays(times) == SATURDAY, HABIT_ROWS)
    trades_every_day = saturdays > SEVEN_DAY_SATURDAY_SHARE * np.minimum(np.arange(len(times)), HABIT_ROWS)
    is_holiday = (days <= ORDINARY_HOLIDAY_DAYS) | ((days <= LONGEST_HOLIDAY_DAYS) & _recurs_yearly(times, after_pause))
    after_gap = after_pause & (~is_holiday | trades_every_day)
    ordinary = ~after_gap & (days > 0)
    mean_days = (np.cumsum(days * ordinary) + spacing / DAY) / (np.cumsum(ordinary) + 1)
    return np.where(after_gap, days / mean_days, 1.0)


def periods_per_year(times: pd.Series) -> float:
    """Return the number of periods in a year, for annualising.

    It is measured on the whole weeks that no gap touches, and then rounded to a customary number if one is near.
    """
    stamps, spacing = to_utc_array(times), modal_spacing(times)
    weeks = (stamps - stamps[0]) // np.timedelta64(7, "D")
    periods_by_week = np.bincount(weeks)[:-1].astype(float)  # The last week may be incomplete.
    after_gap = follows_pause(stamps, spacing)
    after_holiday = after_gap & (periods_spanned(stamps, spacing) == 1)
    # Holidays that come at least once a year are part of the market's year, so their weeks stay in.
    if after_holiday.sum() >= max(2, len(periods_by_week) // 52):
        after_gap &= ~after_holiday
    for row in np.flatnonzero(after_gap):
        periods_by_week[weeks[row - 1] : weeks[row] + 1] = np.nan
    if np.isfinite(periods_by_week).any():
        measured = float(np.nanmean(periods_by_week)) * YEAR_DAYS / 7
    else:
        days = _days_since_previous(stamps)[1:][~after_gap[1:]]
        measured = YEAR_DAYS / (float(days.mean()) if days.any() else spacing / DAY)
    customary = min(CUSTOMARY_YEARS, key=lambda count: abs(count - measured))
    return customary if abs(measured / customary - 1) < CUSTOMARY_YEAR_TOLERANCE else round(measured, 1)


def named_horizons(times: pd.Series) -> dict[str, int]:
    """Return the default horizons of `volgrid forecast` in periods, such as {"day": 1, "week": 5, "month": 22}."""
    times = times.tail(FREQUENCY_PERIODS)
    per_year = periods_per_year(times)
    per_week = max(round(per_year * 7 / YEAR_DAYS), 1)
    if per_year < DAILY_PERIODS_A_YEAR[0]:
        return {"period": 1}
    if per_year < INTRADAY_PERIODS_A_YEAR:
        return {"day": 1, "week": per_week, "month": 30 if per_week == 7 else 22}
    per_day = int(times.groupby(times.dt.date).size().median())
    return {"hour": 1, "day": per_day, "week": per_week, "month": round(per_year / 12)}
