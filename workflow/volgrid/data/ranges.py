"""Check each bar's open, high, low and close against each other.

A range estimator squares ln(high / low), so one bad tick can ruin it. `cleaning.py` calls these steps. A bad open, high
or low is discarded, and the row keeps its return. A bad close cannot be repaired, so it is reported, and *stops* the
asset: there is no forecast until a setting settles the case.

Distances are in log prices, and `scale` is the robust standard deviation of each row's return. `user_kept` flags the
rows in the setting `keep_rows`, which are trusted. A missing price or volume is NaN, which fails every comparison.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, count_before, following, previous, run_length
from volgrid.core.errors import VolgridError
from volgrid.core.robust_scale import log_returns, ratio_to_recent_median
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.io.data_check import DataCheck

# An open or a close may lie this many scales outside high-low, as an auction or a settlement price can.
OUTSIDE_SCALES = 2.5
# This distance outside is always allowed, so that rounding does not count in a very calm asset.
MIN_OUTSIDE_DISTANCE = 0.002
# Without a usable range, the open is compared with the closes on both sides, and may lie this many times as far off.
NO_RANGE_TOLERANCE_MULTIPLE = 3

# A *wick* is how far the high or low lies beyond the open, the close and the previous close. It is suspect above this
# many scales. A lower limit would catch more bad ticks, and discard more real flash crashes.
WICK_SCALES = 7
# A daily wick under this size is never suspect, however calm the asset.
MIN_DAILY_WICK = 0.01
# A smaller intraday wick is never suspect. The limit is higher, since news can move prices far beyond a bar's scale.
MIN_INTRADAY_WICK = 0.03
# Nothing excuses a wick, or a close outside its range, by a factor of 1.8, which is the size of a split.
MAX_EXCUSED_DISTANCE = np.log(1.8)
# A wick is excused if it is under this multiple of the row's return or of the widest recent range, or if the row's
# whole range is under this multiple of the recent median range.
PROPORTIONATE_MULTIPLE = WICK_SCALES / 2
# Volume above this multiple of its recent median shows a real flash crash.
HEAVY_VOLUME_MULTIPLE = 2.5
# A smaller rise in volume shows one too, if its multiple of the median times the return in scales exceeds this.
VOLUME_TIMES_SCALES = 4
# A wide range in one of this many previous rows excuses a wick too, since turmoil lasts.
TURMOIL_ROWS = 3
# Recent turmoil is no excuse if the row's volume is under this multiple of the median.
QUIET_VOLUME_MULTIPLE = 1.5

# High may equal low on this many rows running. In a longer run with a moving close, the range was not recorded.
MAX_ZERO_RANGE_ROWS = 2
# A price that is locked at its daily limit truly has no range. It repeats a log return of at least this size.
MIN_LIMIT_RETURN = 0.03
# Successive limit moves agree to within this share, since limits are rounded to a tick.
LIMIT_TOLERANCE = 0.1

# A file of up to this many rows is too short to conclude that its closes have another adjustment than its ranges.
SHORT_FILE_ROWS = 20
# Misaligned closes are looked for in windows of this many rows, since a vendor's fault may begin at any date.
ALIGNMENT_WINDOW_ROWS = 60
# A shorter window than this is no evidence.
MIN_ALIGNMENT_ROWS = 15
# In the check of alignment, prices count as equal if they differ by less than this share of the bar's range.
ALIGNMENT_TOLERANCE = 0.1
# The close must equal the open on this share of a window, far more than chance would give.
MISALIGNED_SHARE = 0.8


def _distance_outside(price: Floats, low: Floats, high: Floats) -> Floats:
    """Return the log distance of a price from a range, which is negative inside it."""
    return np.maximum(np.log(price / high), np.log(low / price))


def _distance(price: Floats, other: Floats) -> Floats:
    return np.abs(np.log(price / other))


def repair_ranges(bars: Bars, scale: Floats, user_kept: Flags, check: DataCheck) -> Flags:
    """Discard each open, high and low that its own row and the previous close show to be wrong.

    The result flags the rows in which the close is the suspect price instead.
    """
    _note_inconsistent_bars(bars, check)
    opens, close = bars["open"], bars["close"]
    last_close = previous(close)
    low, high = np.minimum(bars["low"], bars["high"]), np.maximum(bars["low"], bars["high"])
    tolerance = np.where(user_kept, np.inf, np.maximum(OUTSIDE_SCALES * scale, MIN_OUTSIDE_DISTANCE))
    close_distance = _distance_outside(close, low, high)
    # A high below the low is only a swap if the close lies between the two.
    crossed = (bars["high"] < bars["low"]) & (close_distance > 0) & ~user_kept
    close_outside = (close_distance > tolerance) & ~crossed
    # If the close is much nearer to the previous close than the range is, it is the other three prices that are wrong.
    range_displaced = close_outside & (_distance(close, last_close) < _distance_outside(last_close, low, high) / 2)
    bad_range = crossed | range_displaced | _has_bad_wick(bars, low, high, scale, user_kept)

    open_to_nearest_close = np.fmin(_distance(opens, close), _distance(opens, last_close))
    open_outside = np.where(
        np.isnan(close_distance) | crossed,
        open_to_nearest_close > NO_RANGE_TOLERANCE_MULTIPLE * tolerance,
        _distance_outside(opens, low, high) > tolerance,
    )
    bad_open = range_displaced | (open_outside & ~close_outside & ~(open_to_nearest_close < scale))
    check.note("bad_open", bars.time[bad_open & np.isfinite(opens)])
    check.note("bad_high_low", bars.time[bad_range])
    bars.discard(bad_open, "open")
    bars.discard(bad_range, "high", "low")

    # A next bar that goes on from the close shows that the close was right, as a settlement price often is.
    next_level = following(np.where(np.isnan(low), close, np.sqrt(low * high)))
    continues_from_close = _distance(next_level, close) < _distance_outside(next_level, low, high)
    return close_outside & ~range_displaced & ~(continues_from_close & (close_distance < MAX_EXCUSED_DISTANCE))


def _has_bad_wick(bars: Bars, low: Floats, high: Floats, scale: Floats, user_kept: Flags) -> Flags:
    """Flag the rows whose high or low is far out, with no large return, heavy volume or recent turmoil to excuse it."""
    body = [bars["close"], previous(bars["close"]), bars["open"]]
    wick = np.maximum(np.log(high / np.fmax.reduce(body)), np.log(np.fmin.reduce(body) / low))
    min_wick = MIN_INTRADAY_WICK if bars.intraday else MIN_DAILY_WICK
    suspect = (wick > np.maximum(WICK_SCALES * scale, min_wick)) & ~user_kept
    if not suspect.any():
        return suspect
    return_size, log_range = np.abs(log_returns(bars["close"])), np.log(high / low)
    volume_multiple = ratio_to_recent_median(bars["volume"], suspect)
    excused = (wick <= MAX_EXCUSED_DISTANCE) & (
        (wick < PROPORTIONATE_MULTIPLE * return_size)
        | (ratio_to_recent_median(log_range, suspect) < PROPORTIONATE_MULTIPLE)
        | (volume_multiple > HEAVY_VOLUME_MULTIPLE)
        | ((volume_multiple > 1) & (volume_multiple * return_size / scale > VOLUME_TIMES_SCALES))
    )
    suspect &= ~excused
    # A range that is itself suspect cannot excuse the next row's wick.
    widest_recent = pd.Series(np.where(suspect, np.nan, log_range)).rolling(TURMOIL_ROWS, min_periods=1).max()
    in_turmoil = wick < np.minimum(PROPORTIONATE_MULTIPLE * previous(widest_recent.to_numpy()), MAX_EXCUSED_DISTANCE)
    return suspect & (~in_turmoil | (volume_multiple < QUIET_VOLUME_MULTIPLE))


def _note_inconsistent_bars(bars: Bars, check: DataCheck) -> None:
    """Record for the audit every open or close outside its range, however slightly, and every range of zero."""
    if "high" not in bars or "low" not in bars:
        return
    for name in ("close", "open"):
        if name in bars:
            check.note(f"{name}_outside_range", bars.time[(bars[name] > bars["high"]) | (bars[name] < bars["low"])])
    check.note("zero_range", bars.time[bars["high"] == bars["low"]])


def refuse_mixed_adjustment(bars: Bars, asset: Asset) -> None:
    """Raise if most closes lie outside their ranges, as when the file adjusts only its closes."""
    outside = (bars["close"] > bars["high"]) | (bars["close"] < bars["low"])
    if len(bars) > SHORT_FILE_ROWS and outside.mean() > 1 / 2:
        ignored = [*asset.ignore_columns, "open", "high", "low"]
        raise VolgridError(
            "most closes lie outside high-low, as when only they are adjusted. Use the closes alone, with "
            f"{asset.offer('ignore_columns', ignored)}, or correct the roles with `columns`"
        )


def complete_ranges(bars: Bars, user_kept: Flags, check: DataCheck) -> None:
    """Discard ranges that only repeat a moving close, and widen the others to contain the open and the close."""
    if "high" not in bars or "low" not in bars:
        return
    if not bars.intraday:
        zero_range = bars["high"] == bars["low"]
        moved = zero_range & (bars["close"] != previous(bars["close"]))
        # An unchanged close counts too, if the rows just before it all moved.
        keeps_moving = moved | (count_before(moved, MAX_ZERO_RANGE_ROWS) == MAX_ZERO_RANGE_ROWS)
        returns = log_returns(bars["close"])
        repeats_last_return = np.abs(returns - previous(returns)) < LIMIT_TOLERANCE * np.abs(returns)
        at_limit = (np.abs(returns) > MIN_LIMIT_RETURN) & repeats_last_return
        unrecorded = (run_length(zero_range) > MAX_ZERO_RANGE_ROWS) & keeps_moving & ~at_limit & ~user_kept
        check.note("unrecorded_range", bars.time[unrecorded])
        bars.discard(unrecorded, "open", "high", "low")
    no_range = np.isnan(bars["high"] - bars["low"])
    prices = bars.stacked(bars.price_columns)
    bars.columns.update(high=np.fmax.reduce(prices), low=np.fmin.reduce(prices))
    bars.discard(no_range, "high", "low")


def check_alignment(bars: Bars, asset: Asset, check: DataCheck) -> None:
    """Look for daily bars whose close nearly always equals their open, and decide which price is the copy.

    If the ranges contain the next close more often than the previous close, each close was really taken at the start of
    its day, and the asset is stopped. Otherwise the open is a copy of the close, which is only recorded.
    """
    close, low, high = bars["close"], bars["low"], bars["high"]
    equals_open = np.abs(close - bars["open"]) < ALIGNMENT_TOLERANCE * (high - low)
    window = min(ALIGNMENT_WINDOW_ROWS, len(bars) - 1)
    affected = count_before(equals_open, window) >= MISALIGNED_SHARE * window
    if bars.intraday or window < MIN_ALIGNMENT_ROWS or not affected.any():
        return
    tolerance = ALIGNMENT_TOLERANCE * bars.log_ranges
    contains_next = count_before(_distance_outside(following(close), low, high) <= tolerance, window)
    contains_previous = count_before(_distance_outside(previous(close), low, high) <= tolerance, window)
    if contains_next[affected].mean() <= contains_previous[affected].mean():
        check.note("open_is_close", bars.time[affected & equals_open])
        return
    first = max(int(affected.argmax()) - window, 0)
    check.note("close_is_open", bars.time[first:][equals_open[first:]])
    check.stop(
        "close_is_open",
        [bars.timestamp(first)],
        f"from about {bars.date_text(first)} the close repeats the open, so each row's range holds the next "
        "row's return, as in Yahoo's currency bars",
        f"Realign the bars with {asset.offer('close_from_next_open', True)}",
    )


def close_from_next_open(bars: Bars, check: DataCheck) -> Bars:
    """Replace each close with the next row's open. The last bar is dropped, since its close is not known yet."""
    if "open" not in bars or len(bars) < 2:
        raise VolgridError("`close_from_next_open` needs opens, and two rows or more; remove it")
    bars.columns["close"] = following(np.where(np.isnan(bars["open"]), bars["close"], bars["open"]))
    check.note("unfinished_period", bars.time[-1:])
    return bars.select(np.isfinite(bars["close"]))
