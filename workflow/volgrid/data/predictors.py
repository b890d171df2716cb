"""Join another series to an asset's periods, as it was known at the end of each."""

from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import Notice, VolgridError
from volgrid.core.times import DAY, FRIDAY, ONE_DAY, Times, instants, is_intraday, step, weekdays
from volgrid.data.asset import Asset, Predictor
from volgrid.data.bars import Bars
from volgrid.data.jumps import lone_spikes
from volgrid.data.selection import one_row_a_time, stop_at_doubtful_rows
from volgrid.data.sessions import closing_group
from volgrid.io.data_check import DataCheck
from volgrid.io.offers import written

# A predictor that has stopped must not pass for current.
STALE_STEPS = 15
# Before that, a last value that has served more periods than this gets a warning.
LATE_STEPS, HOLIDAYS = 2, 3 * DAY
MONTH = 27 * DAY
# A monthly value stamped on these days of a month is stamped at its period's start, or at its end.
MONTH_BEGINS, MONTH_ENDS = 5, 24


def as_known(predictor: Predictor, table: pd.DataFrame, asset: Asset, times: pd.Series, check: DataCheck) -> Floats:
    """The predictor's latest known value at the end of each period, and NaN before its first."""
    if "close" not in table or table["close"].isna().all():
        raise VolgridError("it has no values; name their column with `columns: {close: NAME}`")
    if "contract" in table:
        raise VolgridError("it holds several futures contracts; pick one with `symbol`, or supply one value a day")
    bars = Bars.of(table[["time", "close"]].dropna())
    bars = one_row_a_time(bars.only(~bars.named_in(predictor.drop_rows)), predictor, DataCheck())
    if predictor.log and (bars["close"] <= 0).any():
        raise VolgridError("it has values at or below zero; set `log: false`")
    if bars.intraday and not is_intraday(times):
        raise VolgridError("intraday values cannot be matched to a day's close; supply one value a day")
    # A market's close is shared by its daily and weekly values. A monthly figure is published later in any market.
    closes_together = predictor.market and closing_group(predictor.market) == closing_group(asset.market)
    if predictor.lag is None and closes_together and bars.step < MONTH:
        predictor = predictor.model_copy(update={"lag": 0})
    ends = instants(times if is_intraday(times) else times + DAY)
    known = _period_ends(bars, predictor, step(times))
    same_moment_counts = predictor.lag is not None or bars.intraday
    latest = np.searchsorted(known, ends, side="right" if same_moment_counts else "left") - 1
    rows = latest - (predictor.lag or 0)
    fresh = (rows >= 0) & (ends - known[latest] <= (STALE_STEPS * max(bars.step, DAY)).to_timedelta64())
    if not fresh.any():
        raise VolgridError("none of its values is known within the asset's dates; check its file and its `lag`")
    stale = ~fresh & np.maximum.accumulate(fresh)
    if stale.any():
        time = times.iloc[int(stale.argmax())]
        advice = f"extend it, or give the asset {asset.offer('end', (time - DAY).normalize())}"
        raise VolgridError(Notice("late_predictors", f"it has no recent value on {written(time)}", advice, (time,)))
    late = ends[-1] - known[latest[-1]] > (LATE_STEPS * max(bars.step, DAY) + HOLIDAYS).to_timedelta64()
    skipped = len(times) - np.searchsorted(latest, latest[-1]) > LATE_STEPS and bars.step <= DAY <= step(times)
    if latest[-1] == len(known) - 1 and (late or skipped):
        check.note("late_predictors", [f"{predictor.name} ends on {bars.date(-1)}"])
    _refuse_bad_prints(bars, predictor, np.isin(np.arange(len(bars)), rows[fresh]))
    values = np.where(fresh, bars["close"][np.maximum(rows, 0)], np.nan)
    return np.log(values) if predictor.log else values


def _refuse_bad_prints(bars: Bars, predictor: Predictor, used: Flags) -> None:
    """Only a series whose logarithm is taken has moves that can be judged as a price's are."""
    check = DataCheck()
    if predictor.log:
        doubtful = {"the value is far from its neighbours": lone_spikes(bars["close"]) & used}
        stop_at_doubtful_rows(bars, predictor, doubtful, bars.named_in(predictor.keep_rows), check)
    for stop in check.stops:
        raise VolgridError(replace(stop, advice=f"{stop.advice}. Either goes in the predictor's own entry"))


def _period_ends(bars: Bars, predictor: Predictor, asset_step: pd.Timedelta) -> Times:
    """When each value's own period is over, and for a monthly or quarterly figure without `lag`, the next one too.

    A stamp that could be either end of a week is taken for its start.
    """
    stamps, days = instants(pd.Series(bars.time)), bars.step / DAY
    if bars.intraday:
        return stamps + bars.step.to_timedelta64() if predictor.stamp == "start" else stamps
    alike = predictor.lag == 0 and abs(asset_step / bars.step - 1) < 0.2
    awaits_publication = bars.step >= MONTH and predictor.lag is None
    if days < 5 or predictor.lag or alike or (predictor.stamp == "end" and not awaits_publication):
        return stamps + ONE_DAY
    if bars.step < MONTH:
        weekday = weekdays(stamps)
        usual = np.bincount(weekday[:200]).argmax()
        if usual == FRIDAY and days < 9:
            return stamps + ONE_DAY
        # A holiday on the week's first day delays the stamp, but not the week's end.
        late = (weekday - usual) % 7
        return np.maximum.accumulate(stamps + (round(days) - np.where(late <= 2, late, 0)) * ONE_DAY)
    month = stamps.astype("datetime64[M]")
    into_month, months = stamps - month, np.timedelta64(round(days / 30.4), "M")
    from_start = (month + months) + np.where(into_month < MONTH_BEGINS * ONE_DAY, 0 * into_month, into_month)
    is_end = (into_month >= MONTH_ENDS * ONE_DAY) | (predictor.stamp == "end")
    ends = np.where(is_end, month + np.timedelta64(1, "M"), from_start)
    if awaits_publication:
        ends = ends.astype("datetime64[M]") + months + (ends - ends.astype("datetime64[M]"))
    return np.maximum.accumulate(ends)
