"""Detect daily files whose prices were filled in from fewer observations.

Vendors and spreadsheets repeat or interpolate weekly prices on daily rows, and make weekend prices from Monday's. The
returns of such rows understate the variance or use the future. Only a pattern over many rows shows this, so nothing is
repaired: `cleaning.py` runs these checks, and an asset that fails one gets no forecast (it is *stopped*) until the user
changes the file or a setting.
"""

import numpy as np

from volgrid.core.arrays import Flags, count_before, following, previous, run_length
from volgrid.core.errors import Notice, VolgridError
from volgrid.core.times import DAY, MONDAY, SATURDAY, SUNDAY, weekdays
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.idle import unchanged_rows
from volgrid.io.data_check import DataCheck
from volgrid.io.setting_offers import format_moment

# A pattern of price changes must hold this many times running, which is about a quarter of weekly prices.
PATTERN_REPEATS = 12
# A weekly price changes every 5 rows, or after 4 in a week with a holiday.
MIN_INTERVAL_ROWS = 4
# Successive intervals may differ by one row, plus one for every so many rows, since months differ in length.
ROWS_PER_ROW_OF_SLACK = 5

# Linear interpolation repeats the previous change, to within this share of it, which allows for rounding.
LINE_TOLERANCE = 0.05
# The window in which rows on a straight line are counted, about half a year.
LINE_WINDOW_ROWS = 120
# Prices are interpolated if over this share of the window lies on lines. Interpolated weekly prices give 0.8.
LINE_SHARE = 0.55
# On a smooth curve, such as a spline, two successive changes differ by less than this share of their summed sizes.
CURVE_TOLERANCE = 0.5
# A curve is weaker evidence than a line, so its window is twice as long.
CURVE_WINDOW_ROWS = 240
# Prices are interpolated if over this share of the window lies on curves. By chance, 30% of rows do.
CURVE_SHARE = 0.6
# A cash fund or a crawling peg is smooth too, but its moves one way outnumber the others by this share of all moves.
ACCRUAL_SHARE = 0.8

# A made-up Sunday lies midway between Saturday and Monday, to within this share of the move from Friday to Monday.
WEEKEND_TOLERANCE = 0.03
# Weekends are judged this many at a time, counting only those on which the price moves.
WEEKEND_WINDOW = 12
# This many weekends of a window must look made up, which leaves room for rounding and holidays.
MIN_MADE_UP_WEEKENDS = 10


def drop_or_refuse_repeats(bars: Bars, asset: Asset, check: DataCheck) -> Bars:
    """With `drop_repeats`, drop the unchanged rows. Otherwise raise if the rows hold prices of a lower frequency."""
    unchanged = unchanged_rows(bars)
    if asset.drop_repeats:
        check.note("no_trading", bars.time[unchanged])
        return bars.select(~unchanged)
    if not bars.intraday:
        _refuse_repeated_prices(bars, unchanged, asset, check)
        _refuse_interpolated_prices(bars, asset, check)
    return bars


def _refuse_repeated_prices(bars: Bars, unchanged: Flags, asset: Asset, check: DataCheck) -> None:
    """Raise if the price changes at a steady interval of rows, or always on one weekday and never on two others."""
    change_rows = np.flatnonzero(~unchanged)
    intervals = np.diff(change_rows)
    slack = 1 + intervals[1:] // ROWS_PER_ROW_OF_SLACK
    is_steady = (intervals[1:] >= MIN_INTERVAL_ROWS) & (np.abs(np.diff(intervals)) <= slack)
    in_pattern, never_changes, always_changes = np.zeros((3, len(bars)), dtype=bool)
    # Comparing two intervals takes three changes, so the first result belongs to the third change.
    in_pattern[change_rows[2:]] = run_length(is_steady) >= PATTERN_REPEATS

    row_weekdays = weekdays(bars.local_time)
    for weekday in range(MONDAY, SATURDAY):
        rows = row_weekdays == weekday
        never_changes[rows] = run_length(unchanged[rows]) >= PATTERN_REPEATS
        always_changes[rows] = run_length(~unchanged[rows]) >= PATTERN_REPEATS
    # The four rows before a row are the other weekdays.
    in_pattern |= always_changes & (count_before(never_changes, 4) >= 2)

    if in_pattern.any():
        check.note("slow_prices", bars.time[in_pattern])
        dates = tuple(bars.timestamps(in_pattern))
        text = (
            f"up to {format_moment(dates[-1])} the price is new only every few rows, at a steady rhythm, "
            "and repeated between, so those rows are not periods"
        )
        advice = f"Use only the new prices, with {asset.offer('drop_repeats', True)}"
        raise VolgridError(Notice("slow_prices", text, advice, dates))


def _refuse_interpolated_prices(bars: Bars, asset: Asset, check: DataCheck) -> None:
    """Raise if the closes run in straight lines or smooth curves, unless the user named their column to accept that."""
    changes = np.diff(bars["close"])
    bends = np.abs(np.diff(changes))
    on_line = bends < LINE_TOLERANCE * np.abs(changes[1:])
    on_curve = bends < CURVE_TOLERANCE * (np.abs(changes[1:]) + np.abs(changes[:-1]))
    has_lines = (count_before(on_line, LINE_WINDOW_ROWS) > LINE_SHARE * LINE_WINDOW_ROWS).any()
    has_curves = (count_before(on_curve, CURVE_WINDOW_ROWS) > CURVE_SHARE * CURVE_WINDOW_ROWS).any()
    accrues = abs(np.nansum(np.sign(changes))) > ACCRUAL_SHARE * np.count_nonzero(changes)
    if "close" not in asset.columns and not accrues and (has_lines or (bars.spacing == DAY and has_curves)):
        check.note("slow_prices", bars.time[2:][on_line])
        raise VolgridError(
            "the closes run in lines or curves, as when weekly or monthly prices are interpolated, so they hide the "
            "true moves. Supply only the observed prices. If these are, name their column with `columns: {close: NAME}`"
        )


def check_weekends(bars: Bars, asset: Asset, check: DataCheck) -> None:
    """Add a stop to `check` if the weekends of a daily file are interpolated, or copied from Monday."""
    if bars.spacing != DAY:
        return
    # These four arrays of closes are named for what they hold at a Sunday's row, and are used only there.
    sunday = bars["close"]
    saturday, monday = previous(sunday), following(sunday)
    friday = previous(saturday)
    weekday = weekdays(bars.local_time).astype(float)
    sundays = np.flatnonzero((weekday == SUNDAY) & (previous(weekday) == SATURDAY) & (np.abs(saturday - friday) > 0))
    is_midway = (np.abs(sunday - (saturday + monday) / 2) < WEEKEND_TOLERANCE * np.abs(monday - friday))[sundays]
    # The appended flag lets the last weekend count too.
    if (count_before(np.append(is_midway, False), WEEKEND_WINDOW) >= MIN_MADE_UP_WEEKENDS).any():
        made_up = sundays[is_midway]
        check.note("made_up_weekends", bars.time[made_up])
        check.stop(
            "made_up_weekends",
            bars.timestamps(made_up),
            f"weekends such as that of {bars.date_text(made_up[-1])} hold prices made from Monday's, by "
            "copying or interpolation, and no trading",
            f"Leave them out with {asset.offer('drop_weekends', True)}",
        )
