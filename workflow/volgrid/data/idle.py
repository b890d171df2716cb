"""Find the rows that would pass for calm periods: filled-in weekends, holidays, halts and an unfinished last row."""

from datetime import date

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, count_before, following, previous, run_length
from volgrid.core.errors import CONSTANT_PRICE, Notice, VolgridError
from volgrid.core.robust_scale import baseline_scale, log_returns, times_usual
from volgrid.core.times import DAY, SATURDAY, is_intraday, weekdays
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.calendar import THIN_SHARE
from volgrid.data.sessions import AsOf, sessions_of
from volgrid.io.data_check import DataCheck
from volgrid.io.names import PRICES
from volgrid.io.offers import written

MEMORY = 250
# A run of unchanged rows is a halt once the asset's own habits make it less likely than this.
UNLIKELY = 1e-3
SINGLE_PRICE_SHARE = 0.01
# A price is constant if, in a file of so many rows, it repeats on this share of them and stays within this range.
CONSTANT_ROWS, CONSTANT_SHARE, CONSTANT_RANGE = 20, 0.5, 0.001
# Of this many weekends on which the price moves, so many must be straight lines for them to count as made up.
WEEKENDS, STRAIGHT_WEEKENDS = 12, 10

# A price is a slower one if it moves this many times running at a steady interval of at least so many rows.
SLOW_MOVES, SLOW_ROWS = 12, 4
# It is interpolated if on this share of so many rows it changes as it did before, to within this share of the change.
LINE_SHARE, LINE_ROWS, STRAIGHT = 0.55, 120, 0.05
# Or if on this share of twice as many rows two changes differ by less than this share of their sum. By chance, 30% do.
CURVE_SHARE, GENTLE = 0.6, 0.5
# A cash fund or a crawling peg is smooth too, but its moves one way outnumber the others by this share of all.
ACCRUING_SHARE = 0.8


def idle_rows(bars: Bars, asset: Asset) -> Flags:
    """Each row is judged on itself and on earlier rows, so the first rows of a halt may stay."""
    still, volume = _unchanged(bars), bars["volume"]
    if not still.any():
        return still
    copied = volume == previous(volume)
    traded = (volume > 0) & ~copied
    has_volume = np.maximum.accumulate(volume > 0)
    weekend = (weekdays(bars.clock) >= 5) & (bars.step <= DAY)
    shut = still & weekend & (count_before(weekend & ~still, MEMORY) <= count_before(weekend & still, MEMORY))
    no_volume = still & has_volume & (volume == 0)

    quiet = still & ~traded
    run = run_length(quiet)
    share = (count_before((run == 1) & ~shut, MEMORY) + 1) / (count_before(~still, MEMORY) + 20)
    halted = (run >= 2) & (np.minimum(share, 0.9) ** run < UNLIKELY)
    if bars.intraday:
        return no_volume | (halted & (run >= asset.session_break / bars.step))

    # A whole bar that stands still is rare, unless the asset has days with a single price.
    has_range = np.isfinite(bars["high"] - bars["low"])
    single_price = (bars["high"] == bars["low"]) & ~still
    has_single_prices = np.cumsum(single_price) > SINGLE_PRICE_SHARE * np.arange(len(bars))
    telling = (has_range & ~has_single_prices) | (count_before(shut, 10) > 0)
    telling |= copied & (count_before(traded, 10) > 5)
    return shut | no_volume | halted | (quiet & telling & (share < THIN_SHARE))


def refuse_constant_price(bars: pd.DataFrame) -> None:
    """A money market fund keeps one price. It has no volatility to forecast, and a portfolio counts it as cash."""
    if "close" not in bars or len(bars) < CONSTANT_ROWS or {"return", "realized"} & set(bars):
        return
    prices, close = bars.filter(PRICES).to_numpy(), bars["close"].to_numpy()
    is_narrow = np.nanmax(prices) - np.nanmin(prices) <= CONSTANT_RANGE * close[-1]
    if is_narrow and np.mean(close[1:] == close[:-1]) >= CONSTANT_SHARE and not is_intraday(bars["time"]):
        text = f"its price stays at {close[-1]:g}, so it has no volatility to forecast"
        raise VolgridError(Notice(CONSTANT_PRICE, text, "a portfolio that holds it counts it as cash"))


def without_repeats(bars: Bars, asset: Asset, check: DataCheck) -> Bars:
    """Weekly or monthly prices on daily rows stop the asset, until `drop_repeats` leaves only the new ones."""
    still = _unchanged(bars)
    if asset.drop_repeats:
        check.note("no_trading", bars.time[still])
        return bars.only(~still)
    if bars.intraday:
        return bars
    if (slow := _slower_rhythm(bars, still)).any():
        check.note("slow_prices", bars.time[slow])
        text = (
            f"up to {written(bars.moments(slow)[-1])} the price is new only every few rows, at a steady rhythm, "
            "and repeated between, so those rows are not periods"
        )
        advice = f"Use only the new prices, with {asset.offer('drop_repeats', True)}"
        raise VolgridError(Notice("slow_prices", text, advice, tuple(bars.moments(slow))))
    changes = np.diff(bars["close"])
    straight = np.abs(np.diff(changes)) < STRAIGHT * np.abs(changes[1:])
    is_line = (count_before(straight, LINE_ROWS) > LINE_SHARE * LINE_ROWS).any()
    sizes = np.abs(changes[1:]) + np.abs(changes[:-1])
    gentle = count_before(np.abs(np.diff(changes)) < GENTLE * sizes, 2 * LINE_ROWS) > 2 * CURVE_SHARE * LINE_ROWS
    accrues = abs(np.nansum(np.sign(changes))) > ACCRUING_SHARE * np.count_nonzero(changes)
    if "close" not in asset.columns and not accrues and (is_line or (bars.step == DAY and gentle.any())):
        check.note("slow_prices", bars.time[2:][straight])
        raise VolgridError(
            "the closes run in lines or curves, as when weekly or monthly prices are interpolated, so they hide the "
            "true moves. Supply only the observed prices. If these are, name their column with `columns: {close: NAME}`"
        )
    return bars


def _slower_rhythm(bars: Bars, still: Flags) -> Flags:
    """The price moves at a steady interval of rows, or on some weekdays and never on two others."""
    moves, slow = np.flatnonzero(~still), np.zeros(len(bars), dtype=bool)
    rows = np.diff(moves)
    is_regular = (rows[1:] >= SLOW_ROWS) & (np.abs(np.diff(rows)) <= 1 + rows[1:] // 5)
    slow[moves[2:]] = run_length(is_regular) >= SLOW_MOVES
    days, (never, always) = weekdays(bars.clock), np.zeros((2, len(bars)), dtype=bool)
    for own in (days == weekday for weekday in range(5)):
        never[own], always[own] = run_length(still[own]) >= SLOW_MOVES, run_length(~still[own]) >= SLOW_MOVES
    return slow | (always & (count_before(never, 4) >= 2))


def check_weekends(bars: Bars, asset: Asset, check: DataCheck) -> None:
    """Stop where weekends are interpolated, or copied from Monday. Only a later row shows that, so none is repaired."""
    if bars.step != DAY:
        return
    sunday = bars["close"]
    saturday, monday, days = previous(sunday), following(sunday), weekdays(bars.clock).astype(float)
    friday = previous(saturday)
    moved = np.flatnonzero((days == 6) & (previous(days) == 5) & (np.abs(saturday - friday) > 0))
    straight = (np.abs(sunday - (saturday + monday) / 2) < 0.03 * np.abs(monday - friday))[moved]
    if (count_before(np.append(straight, False), WEEKENDS) >= STRAIGHT_WEEKENDS).any():
        check.note("made_up_weekends", bars.time[moved[straight]])
        check.stop(
            "made_up_weekends",
            bars.moments(moved[straight]),
            f"weekends such as that of {bars.date(moved[straight][-1])} hold prices made from Monday's, by "
            "copying or interpolation, and no trading",
            f"Leave them out with {asset.offer('drop_weekends', True)}",
        )


def _unchanged(bars: Bars) -> Flags:
    """The row has no price but the previous close, or is a copy of the previous row."""
    measure = bars["realized"]
    no_new_measure = (measure == 0) | (measure == previous(measure))
    if "close" not in bars:
        return no_new_measure
    close = bars["close"]
    flat = copy = close == previous(close)
    for name in ("open", "high", "low"):
        values = bars[name]
        flat = flat & (np.isnan(values) | (values == close))
        copy = copy & (np.isnan(values) | (values == previous(values)))
    return (flat | copy) & (no_new_measure | np.isnan(measure))


# Shares of the usual range and volume. A half day before a holiday has about a third of each.
TINY_RANGE, TINY_VOLUME, PARTIAL = 0.2, 0.15, 0.6
# A return within this many typical moves is calm. A larger one is kept, since a crash or a limit day must count.
CALM_MOVES = 2


def is_unfinished(bars: Bars, asset: Asset, as_of: AsOf, check: DataCheck) -> bool:
    """Whether a daily file's last row looks as if it was saved during trading hours, and would pass for a calm day."""
    if bars.intraday or len(bars) < 20:
        return False
    last, sessions = np.arange(len(bars)) == len(bars) - 1, sessions_of(asset.market)
    if sessions.share_of(bars.clock[-1:]) < 1:  # A half day is quiet by nature.
        return False
    widths = bars.widths if "high" in bars and "low" in bars else np.sqrt(bars["realized"])
    width = 0.0 if widths[-1] == 0 else times_usual(widths, last)[-1]
    volume = times_usual(bars["volume"], last)[-1]
    tiny = width < TINY_RANGE and _is_rare(widths) and not volume > PARTIAL
    tiny |= volume < TINY_VOLUME and _is_rare(bars["volume"]) and not width > 1
    # A download holds today's bar only once the market has closed, and a calendar has removed any unclosed one.
    has_closed = asset.ticker or as_of.day or sessions.is_known(bars.clock[-1])
    today = bars.step <= DAY and not has_closed and bars.moment(-1).date() >= date.today()
    if not (tiny or today):
        return False
    move = np.nan_to_num(abs(log_returns(bars["close"])[-1]) / baseline_scale(bars["close"])[-1])
    partial = today and (move < 1 if np.isnan(width) and np.isnan(volume) else np.fmin(width, volume) < PARTIAL)
    if (tiny or partial) and move < CALM_MOVES:
        check.note("unfinished_period", bars.time[last])
        return True
    check.note("possibly_unfinished", bars.time[last])
    return False


def _is_rare(values: Floats) -> bool:
    """Whether the last value is below nearly all of the 60 before it, as it is not in a thinly traded asset."""
    return bool((values[-61:-1] <= values[-1]).sum() <= 2)


def last_seen(times: pd.Series, check: DataCheck) -> pd.Timestamp:
    """The time of the last period or, for a thinly traded asset, of any later row that only repeats its price.

    For any other asset, such rows mean a halt or a frozen feed.
    """
    recent, last = times.tail(MEMORY), times.iloc[-1]
    idle = pd.DatetimeIndex(check.found.get("no_trading", [])).tz_localize(None)
    habitual = (idle > recent.iloc[0]) & (idle < last) & (idle.day_of_week < SATURDAY)
    return max(last, idle.max()) if habitual.sum() > THIN_SHARE * MEMORY else last
