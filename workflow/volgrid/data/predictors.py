"""Align a predictor, such as the VIX or a monthly figure, with an asset's periods, without look-ahead.

Each period gets the latest value that could have been published by its end. By default a daily value counts from the
next date, since its market may close later than the asset's. A weekly value counts after its week, and a monthly or
quarterly one after the following month or quarter. The setting `lag` overrides that. `periods.py` calls this module.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import Notice, VolgridError
from volgrid.core.times import (
    DAY,
    FRIDAY,
    ONE_DAY,
    SPACING_SAMPLE_TIMES,
    Times,
    is_intraday,
    modal_spacing,
    to_utc_array,
    weekdays,
)
from volgrid.data.asset import Asset, Predictor
from volgrid.data.bars import Bars
from volgrid.data.jumps import predictor_spikes
from volgrid.data.selection import drop_repeated_times, stop_at_suspect_rows
from volgrid.data.sessions import closing_group
from volgrid.io.data_check import DataCheck
from volgrid.io.setting_offers import format_moment

# A value older than this many of the predictor's own periods is refused, so that it cannot pass for current.
STALE_PERIODS = 15
# There is a warning sooner, once the last value has been in use for more than this many periods.
LATE_PERIODS = 2
# This much more time is allowed before the warning, for a long weekend.
HOLIDAY_ALLOWANCE = 3 * DAY

# Values that are spaced at least this far apart cover a week or more.
MIN_WEEKLY_SPACING = 5 * DAY
# From this spacing on, values cover several weeks, so a Friday stamp need not be the end of its period.
MIN_MULTI_WEEK_SPACING = 9 * DAY
# From this spacing on, values cover a month or more. It is just under the length of February.
MIN_MONTHLY_SPACING = 27 * DAY
MEAN_MONTH_DAYS = 30.4
# Two spacings within this share of each other are the same frequency, since months differ in length.
SAME_FREQUENCY_TOLERANCE = 0.2
# Holidays delay a weekly stamp by up to this many days, but not the end of its week.
MAX_STAMP_DELAY_DAYS = 2
# A monthly stamp less than this far into its month, such as a first business day, marks the month's start.
MONTH_START_WITHIN = 5 * ONE_DAY
# A monthly stamp at least this far into its month, such as a last business day, marks the month's end.
MONTH_END_FROM = 24 * ONE_DAY


def align_predictor(
    predictor: Predictor, table: pd.DataFrame, asset: Asset, times: pd.Series, check: DataCheck
) -> Floats:
    """Return the predictor's value for each of the asset's periods, as a logarithm if it asks for that.

    `table` holds the predictor's values in its column `close`, and `times` are the times of the asset's periods. The
    result is NaN until the first value is known.
    """
    bars = _predictor_bars(predictor, table)
    if bars.intraday and not is_intraday(times):
        raise VolgridError("intraday values cannot be matched to a day's close; supply one value a day")
    # A market's close is shared by its daily and weekly values. A monthly figure is published later in any market.
    closes_together = predictor.market and closing_group(predictor.market) == closing_group(asset.market)
    if predictor.lag is None and closes_together and bars.spacing < MIN_MONTHLY_SPACING:
        predictor = predictor.model_copy(update={"lag": 0})

    period_ends = to_utc_array(times if is_intraday(times) else times + DAY)
    known_from = _known_from(bars, predictor, modal_spacing(times))
    same_moment_counts = predictor.lag is not None or bars.intraday
    # For each period: the predictor's latest known row, and the row that is used after any lag.
    latest_rows = np.searchsorted(known_from, period_ends, side="right" if same_moment_counts else "left") - 1
    used_rows = latest_rows - (predictor.lag or 0)

    ages = period_ends - known_from[latest_rows]
    predictor_period = max(bars.spacing, DAY)
    has_value = (used_rows >= 0) & (ages <= (STALE_PERIODS * predictor_period).to_timedelta64())
    if not has_value.any():
        raise VolgridError("none of its values is known within the asset's dates; check its file and its `lag`")
    stale = ~has_value & np.maximum.accumulate(has_value)
    if stale.any():
        time = times.iloc[int(stale.argmax())]
        advice = f"extend it, or give the asset {asset.offer('end', (time - DAY).normalize())}"
        raise VolgridError(
            Notice("late_predictors", f"it has no recent value on {format_moment(time)}", advice, (time,))
        )
    is_old = ages[-1] > (LATE_PERIODS * predictor_period + HOLIDAY_ALLOWANCE).to_timedelta64()
    # A daily predictor of a daily asset needs no allowance, since the asset's own rows show the trading days.
    periods_on_last_value = len(times) - np.searchsorted(latest_rows, latest_rows[-1])
    is_overused = periods_on_last_value > LATE_PERIODS and bars.spacing <= DAY <= modal_spacing(times)
    if latest_rows[-1] == len(bars) - 1 and (is_old or is_overused):
        check.note("late_predictors", [f"{predictor.name} ends on {bars.date_text(-1)}"])

    values = np.where(has_value, bars["close"][np.maximum(used_rows, 0)], np.nan)
    if not predictor.log:
        return values
    # Only a positive series has log returns, by which its spikes can be judged as a price's are.
    _refuse_spikes(bars, predictor, is_used=np.isin(np.arange(len(bars)), used_rows[has_value]))
    return np.log(values)


def _predictor_bars(predictor: Predictor, table: pd.DataFrame) -> Bars:
    """Return one value for each time, without the rows that the user dropped."""
    if "close" not in table or table["close"].isna().all():
        raise VolgridError("it has no values; name their column with `columns: {close: NAME}`")
    if "contract" in table:
        raise VolgridError("it holds several futures contracts; pick one with `symbol`, or supply one value a day")
    bars = Bars.from_table(table[["time", "close"]].dropna())
    bars = drop_repeated_times(bars.select(~bars.listed_in(predictor.drop_rows)), predictor, DataCheck())
    if predictor.log and (bars["close"] <= 0).any():
        raise VolgridError("it has values at or below zero; set `log: false`")
    return bars


def _refuse_spikes(bars: Bars, predictor: Predictor, is_used: Flags) -> None:
    """Raise if a value that some period uses looks like a typo, unless the predictor's `keep_rows` lists it."""
    check = DataCheck()
    suspects = {"the value is far from its neighbours": predictor_spikes(bars["close"]) & is_used}
    stop_at_suspect_rows(bars, predictor, suspects, bars.listed_in(predictor.keep_rows), check)
    if check.stops:
        [stop] = check.stops
        raise VolgridError(replace(stop, advice=f"{stop.advice}. Either goes in the predictor's own entry"))


def _known_from(bars: Bars, predictor: Predictor, asset_spacing: pd.Timedelta) -> Times:
    """Return the moment from which each value is known, before any `lag` in rows.

    That is the end of the value's own period or, for a monthly or quarterly figure without `lag`, of the next period.
    """
    stamps = to_utc_array(pd.Series(bars.time))
    if bars.intraday:
        return stamps + bars.spacing.to_timedelta64() if predictor.stamp == "start" else stamps
    is_monthly = bars.spacing >= MIN_MONTHLY_SPACING
    awaits_publication = is_monthly and predictor.lag is None
    # In these cases the stamp is taken at face value, and the value is known once that date is over.
    moves_with_asset = predictor.lag == 0 and abs(asset_spacing / bars.spacing - 1) < SAME_FREQUENCY_TOLERANCE
    stamped_at_end = predictor.stamp == "end" and not awaits_publication
    if bars.spacing < MIN_WEEKLY_SPACING or predictor.lag or moves_with_asset or stamped_at_end:
        return stamps + ONE_DAY
    if not is_monthly:
        return _week_ends(stamps, bars.spacing)

    period_months = np.timedelta64(round(bars.spacing / DAY / MEAN_MONTH_DAYS), "M")
    month = stamps.astype("datetime64[M]")
    into_month = stamps - month
    ends = np.select(
        [(into_month >= MONTH_END_FROM) | (predictor.stamp == "end"), into_month < MONTH_START_WITHIN],
        [month + np.timedelta64(1, "M"), month + period_months],
        # A stamp in the middle of a month begins a period that ends on the same day of a later month.
        default=month + period_months + into_month,
    )
    if awaits_publication:
        end_month = ends.astype("datetime64[M]")
        ends = end_month + period_months + (ends - end_month)
    return np.maximum.accumulate(ends)


def _week_ends(stamps: Times, spacing: pd.Timedelta) -> Times:
    """Return when each value's week or weeks are over. Friday stamps mark the end, and any others the start."""
    weekday = weekdays(stamps)
    usual_weekday = np.bincount(weekday[:SPACING_SAMPLE_TIMES]).argmax()
    if usual_weekday == FRIDAY and spacing < MIN_MULTI_WEEK_SPACING:
        return stamps + ONE_DAY
    days_late = (weekday - usual_weekday) % 7
    days_left = round(spacing / DAY) - np.where(days_late <= MAX_STAMP_DELAY_DAYS, days_late, 0)
    return np.maximum.accumulate(stamps + days_left * ONE_DAY)
