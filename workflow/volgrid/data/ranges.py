"""Check the four prices of each bar against each other."""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, count_before, following, previous, run_length
from volgrid.core.errors import VolgridError
from volgrid.core.robust_scale import log_returns, times_usual
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.io.data_check import DataCheck

# In usual moves: how far an open or a close may lie outside high-low, and a high or a low beyond the other prices.
OUTSIDE_MOVES, REACH_MOVES = 2.5, 7
# In log prices: the least distance that is ever doubted, and the reach that neither volume nor habit excuses.
LEAST_OUTSIDE, LEAST_DAILY_REACH, LEAST_INTRADAY_REACH, GREATEST_REACH = 0.002, 0.01, 0.03, np.log(1.8)
# Signs of a flash crash: this many times the usual volume, or that ratio times the return in usual moves.
BUSY_VOLUME, BUSY_MOVE = 2.5, 4
# A wide range in one of the last rows is a sign too, unless the volume is quiet.
TURMOIL_ROWS, QUIET_VOLUME = 3, 1.5
LONGEST_ZERO_RANGE = 2
# A price that is locked at its daily limit truly has no range. It repeats a log return of at least this size.
SMALLEST_LIMIT = 0.03
ALIGNMENT_ROWS = 60


def _outside(price: Floats, low: Floats, high: Floats) -> Floats:
    """The log distance from a range, which is negative inside it."""
    return np.maximum(np.log(price / high), np.log(low / price))


def repair_ranges(bars: Bars, usual: Floats, kept: Flags, check: DataCheck) -> Flags:
    """Discard each open, high and low that its own row and the previous close disprove.

    Returns the rows in which the close is the doubtful price. Those cannot be repaired.
    """
    close, before = bars["close"], previous(bars["close"])
    tolerance = np.where(kept, np.inf, np.maximum(OUTSIDE_MOVES * usual, LEAST_OUTSIDE))
    _note_disorder(bars, check)
    low, high = np.minimum(bars["low"], bars["high"]), np.maximum(bars["low"], bars["high"])
    beyond = _outside(close, low, high)
    crossed = (bars["high"] < bars["low"]) & (beyond > 0) & ~kept
    far = (beyond > tolerance) & ~crossed
    # The close stays with the previous one while the other three prices leave it.
    displaced = far & (np.abs(np.log(close / before)) < _outside(before, low, high) / 2)
    bad_high, bad_low = _overreaching(bars, low, high, usual, kept)
    bad_range = crossed | displaced | bad_high | bad_low

    opens = bars["open"]
    leap = np.minimum(np.abs(np.log(opens / close)), np.nan_to_num(np.abs(np.log(opens / before)), nan=np.inf))
    stray = np.where(np.isnan(beyond) | crossed, leap > 3 * tolerance, _outside(opens, low, high) > tolerance)
    bad_open = displaced | (stray & ~far & ~(leap < usual))
    check.note("bad_open", bars.time[bad_open & np.isfinite(opens)])
    check.note("bad_high_low", bars.time[bad_range])
    bars.discard(bad_open, "open")
    bars.discard(bad_range, "high", "low")

    # A next bar that goes on from the close shows that the close was right, as a settlement price often is.
    upcoming = following(np.where(np.isnan(low), close, np.sqrt(low * high)))
    continued = np.abs(np.log(upcoming / close)) < _outside(upcoming, low, high)
    return far & ~displaced & ~(continued & (beyond < GREATEST_REACH))


def _overreaching(bars: Bars, low: Floats, high: Floats, usual: Floats, kept: Flags) -> tuple[Flags, Flags]:
    """Highs and lows far beyond the row's other prices, with no move, volume or recent turmoil to show for it."""
    close = bars["close"]
    others = [close, previous(close), bars["open"]]
    above, below = np.log(high / np.fmax.reduce(others)), np.log(np.fmin.reduce(others) / low)
    reach = np.maximum(above, below)
    least = LEAST_INTRADAY_REACH if bars.intraday else LEAST_DAILY_REACH
    far = (reach > np.maximum(REACH_MOVES * usual, least)) & ~kept
    if not far.any():
        return far, far
    move, width, volume = np.abs(log_returns(close)), np.log(high / low), times_usual(bars["volume"], far)
    excused = (reach < REACH_MOVES / 2 * move) | (times_usual(width, far) < REACH_MOVES / 2)
    excused |= (volume > BUSY_VOLUME) | ((volume > 1) & (volume * move / usual > BUSY_MOVE))
    excused &= reach <= GREATEST_REACH
    last_widths = pd.Series(np.where(far & ~excused, np.nan, width)).rolling(TURMOIL_ROWS, min_periods=1).max()
    in_turmoil = reach < np.minimum(REACH_MOVES / 2 * previous(last_widths.to_numpy()), GREATEST_REACH)
    far &= ~excused & ~(in_turmoil & ~(volume < QUIET_VOLUME))
    return far & (above >= below), far & (above < below)


def _note_disorder(bars: Bars, check: DataCheck) -> None:
    if "high" not in bars or "low" not in bars:
        return
    for name in ("close", "open"):
        if name in bars:
            check.note(f"{name}_outside_range", bars.time[(bars[name] > bars["high"]) | (bars[name] < bars["low"])])
    check.note("zero_range", bars.time[bars["high"] == bars["low"]])


def refuse_other_basis(bars: Bars, asset: Asset) -> None:
    """Stop where only the closes are adjusted, which would otherwise make every row doubtful."""
    outside = (bars["close"] > bars["high"]) | (bars["close"] < bars["low"])
    if len(bars) > 20 and outside.mean() > 0.5:
        ignored = [*asset.ignore_columns, "open", "high", "low"]
        raise VolgridError(
            "most closes lie outside high-low, as when only they are adjusted. Use the closes alone, with "
            f"{asset.offer('ignore_columns', ignored)}, or correct the roles with `columns`"
        )


def complete_ranges(bars: Bars, kept: Flags, check: DataCheck) -> None:
    """Widen high-low to contain the open and the close, and discard ranges that only repeat a moving close."""
    if "high" not in bars or "low" not in bars:
        return
    if not bars.intraday:
        single = bars["high"] == bars["low"]
        moves = single & (bars["close"] != previous(bars["close"]))
        unrecorded = (run_length(single) > LONGEST_ZERO_RANGE) & (moves | (count_before(moves, 2) == 2)) & ~kept
        returns = log_returns(bars["close"])
        is_locked = (np.abs(returns) > SMALLEST_LIMIT) & (np.abs(returns - previous(returns)) < 0.1 * np.abs(returns))
        unrecorded &= ~is_locked
        check.note("unrecorded_range", bars.time[unrecorded])
        bars.discard(unrecorded, "open", "high", "low")
    prices, unknown = [bars[name] for name in bars.prices], np.isnan(bars["high"] - bars["low"])
    bars.columns.update(high=np.fmax.reduce(prices), low=np.fmin.reduce(prices))
    bars.discard(unknown, "high", "low")


def check_alignment(bars: Bars, asset: Asset, check: DataCheck) -> None:
    """Stop where the close repeats the open, and a row's range holds the next row's return."""
    close, low, high = bars["close"], bars["low"], bars["high"]
    repeats = np.abs(close - bars["open"]) < 0.1 * (high - low)
    window = min(ALIGNMENT_ROWS, len(bars) - 1)
    mostly = count_before(repeats, window) >= 0.8 * window
    if bars.intraday or window < 15 or not mostly.any():
        return
    holds_next, holds_last = (
        count_before(_outside(other, low, high) <= 0.1 * np.log(high / low), window)
        for other in (following(close), previous(close))
    )
    if holds_next[mostly].mean() <= holds_last[mostly].mean():
        check.note("open_is_close", bars.time[mostly & repeats])
        return
    first = max(int(mostly.argmax()) - window, 0)
    check.note("close_is_open", bars.time[first:][repeats[first:]])
    check.stop(
        "close_is_open",
        [bars.moment(first)],
        f"from about {bars.date(first)} the close repeats the open, so each row's range holds the next "
        "row's return, as in Yahoo's currency bars",
        f"Realign the bars with {asset.offer('close_from_next_open', True)}",
    )
