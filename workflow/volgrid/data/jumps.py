"""Tell real moves of the close from typos, changes of unit and missed splits.

`cleaning.py` calls `check_jumps` once all prices are adjusted. Nothing is repaired here, since the evidence often lies
in later rows: a suspect close *stops* the asset, which gets no forecast until the user drops or confirms the row. A
large move is *corroborated*, and passes, if the bar's range, volume or realized variance shows that the market really
was in turmoil.

Returns and ranges are in log prices. A *scale* is the robust standard deviation of a row's return (see
`core/robust_scale.py`). Lower thresholds would catch more typos, and stop more real crashes. A missing range or volume
is NaN, so a test written as `~(x > limit)` holds where the file has no such evidence.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, following, previous
from volgrid.core.robust_scale import log_returns, median_of_last_three, ratio_to_recent_median, robust_scale
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.calendar import HABIT_ROWS
from volgrid.data.likely_splits import (
    ALWAYS_SUSPECT_LOG_RETURN,
    RECENT_ROWS,
    SPLIT_SCALES,
    SPLIT_SIZED_LOG_RETURN,
    looks_like_split,
    stop_at_splits,
)
from volgrid.io.data_check import DataCheck


class JumpThreshold(NamedTuple):
    """A move exceeds this if it is larger both than a fixed log return and than a number of scales."""

    log_return: float
    scales: float

    def size(self, scale: Floats) -> Floats:
        return np.maximum(self.log_return, self.scales * scale)


# A jump of this size is a typo if the next row reverses it.
SPIKE = JumpThreshold(log_return=0.03, scales=10)
# The last rows dominate the forecast, so there a smaller spike is suspect if the bar has no range.
RECENT_SPIKE = JumpThreshold(log_return=0.03, scales=5)
# Intraday returns are small, so a smaller close that the next open reverses is suspect.
INTRADAY_SPIKE = JumpThreshold(log_return=0.01, scales=10)
# A jump of this size may start several rows in a wrong unit, so its reversal may come later than the next row.
LONG_SPIKE = JumpThreshold(log_return=0.03, scales=15)
# A jump as large as a split may also be reversed later than the next row.
SPLIT_SIZED = JumpThreshold(log_return=SPLIT_SIZED_LOG_RETURN, scales=SPLIT_SCALES)
# The first or last close has only one neighbour. Without a range, it is suspect if it is this far from that neighbour.
END_JUMP = JumpThreshold(log_return=0.1, scales=12)
# An intraday open or close that is this far from the prices around it is a bad tick.
BAD_TICK = JumpThreshold(log_return=0.03, scales=12)
# An uncorroborated move of this size is kept, but reported.
REPORTED_MOVE = JumpThreshold(log_return=0.03, scales=8)
# Adjusting for a real dividend or split makes a move smaller, so an adjusted close that adds this much is wrong.
ADDED_BY_ADJUSTMENT = JumpThreshold(log_return=0.03, scales=3)

# A long spike must be reversed within this many rows, two weeks of daily bars.
MAX_SPIKE_ROWS = 10
# A jump is reversed if no more than this share of it remains. Ranges below this share of a jump count as calm.
RESIDUAL_SHARE = 1 / 4
# What remains of a spike must also be within this many standard deviations of the returns since it began.
RESIDUAL_SCALES = 3
# The reversal must come in one return of at least this share of the jump, since a real recovery is gradual.
REVERSAL_SHARE = 0.7
# A panic continues if the next bar's range is over the jump divided by this.
CONTINUED_RANGE_DIVISOR = 3

# A range of this share of the return corroborates it, since much of the move then traded within the bar.
CORROBORATING_RANGE_SHARE = 1 / 2
# A range of this share of the return corroborates it if the range is also unusually wide. So does a realized variance
# of this share of the squared return.
MIN_TRADED_SHARE = 1 / 8
# A range or a volume is unusual above this multiple of its recent median.
UNUSUAL_MULTIPLE = 2.5
# The range's multiple times the volume's is unusual above this. In a bar that has no range, so is the volume's alone.
STRONG_MULTIPLE = 3

# A collapse, such as a bank failure, passes at any size if the day's range is over this (35%). No split has that.
COLLAPSE_LOG_RANGE = 0.3
# The three days before a collapse must have had a median range over this, as in a crisis.
CRISIS_LOG_RANGE = 0.08
# A fall by more than this is a change of unit, as from pence to pounds, even in a crisis.
MAX_COLLAPSE_LOG_RETURN = np.log(50)
# A series such as an implied volatility is in a crisis above this multiple of its median of the last year.
CRISIS_LEVEL_MULTIPLE = 2
# The median of the last year needs this many rows, about a quarter.
MIN_LEVEL_ROWS = 60


@dataclass(frozen=True)
class CloseMoves:
    """A series' close-to-close log returns, with the evidence on each row."""

    returns: Floats
    scale: Floats
    # Whether the bar's range, volume or realized variance shows a large return to be real.
    corroborated: Flags
    has_no_range: Flags

    @classmethod
    def from_bars(cls, bars: Bars, close: Floats, scale: Floats) -> Self:
        returns = log_returns(close)
        size, log_range = np.abs(returns), bars.log_ranges
        # The multiples are costly, so they are computed only for the moves that could be suspected.
        large = size > RECENT_SPIKE.scales * scale
        range_multiple = ratio_to_recent_median(log_range, large)
        # A split multiplies the volume by its ratio, so only what exceeds that counts.
        volume_multiple = ratio_to_recent_median(bars["volume"], large) * np.exp(-size)
        is_unusual = (range_multiple > UNUSUAL_MULTIPLE) | (range_multiple * volume_multiple > STRONG_MULTIPLE)
        has_evidence = (
            (log_range > CORROBORATING_RANGE_SHARE * size)
            | ((log_range > MIN_TRADED_SHARE * size) & is_unusual)
            | (np.isnan(log_range) & (volume_multiple > STRONG_MULTIPLE))
            | (bars["realized"] > MIN_TRADED_SHARE * size**2)
        )
        collapse = (returns < 0) & (size < MAX_COLLAPSE_LOG_RETURN) & (log_range > COLLAPSE_LOG_RANGE)
        collapse &= (median_of_last_three(log_range) > CRISIS_LOG_RANGE) & _has_heavy_volume(bars, collapse)
        return cls(returns, scale, (has_evidence & (size < ALWAYS_SUSPECT_LOG_RETURN)) | collapse, np.isnan(log_range))

    @property
    def is_recent(self) -> Flags:
        return np.arange(len(self.returns)) >= len(self.returns) - RECENT_ROWS

    def exceed(self, threshold: JumpThreshold) -> Flags:
        return np.abs(self.returns) > threshold.size(self.scale)


def _has_heavy_volume(bars: Bars, rows: Flags) -> Flags:
    return ratio_to_recent_median(bars["volume"], rows) > UNUSUAL_MULTIPLE


def check_jumps(
    bars: Bars, asset: Asset, scale: Floats, confirmed: Flags, bad_closes: Flags, check: DataCheck
) -> Flags:
    """Add a stop to `check` for any likely splits, and flag the other rows whose close is suspect.

    `confirmed` flags the rows that the user has accepted. `bad_closes` flags the closes already found to lie outside
    their range. The middle of the range replaces those closes, so that they are not reported twice.
    """
    mid_range = np.sqrt(bars["high"] * bars["low"])
    moves = CloseMoves.from_bars(bars, np.where(bad_closes & ~np.isnan(mid_range), mid_range, bars["close"]), scale)

    # A bad close explains both the return into its row and the return out of it.
    suspect, explained = _reversed_spikes(moves, confirmed)
    reversed_closes = _closes_reversed_by_open(bars, moves) & ~explained
    suspect |= reversed_closes
    explained |= reversed_closes | np.roll(reversed_closes, 1)
    if bars.intraday:
        suspect |= _bad_ticks(bars, moves) & ~explained

    unexplained = ~(moves.corroborated | confirmed | explained)
    like_split = looks_like_split(bars, moves.returns, scale) & unexplained
    if len(bars) > 2:
        # No reversal can show a typo in the first or last close. A jump into the second row is blamed on the first.
        end_jump = moves.exceed(END_JUMP) & unexplained & moves.has_no_range
        suspect[0] |= (end_jump[1] or like_split[1]) and not (confirmed[0] or "return" in bars)
        like_split[1] &= not (suspect[0] or confirmed[0])
        suspect[-1] |= end_jump[-1] and not like_split[-1]
    if "return" in bars:  # The setting `splits` adjusts prices, so it cannot correct a file of returns.
        return suspect | like_split
    if not asset.has_splits:
        like_split &= np.abs(moves.returns) >= ALWAYS_SUSPECT_LOG_RETURN
    stop_at_splits(bars, asset, moves.returns, scale, like_split, check)
    check.note("unproven_move", bars.time[moves.exceed(REPORTED_MOVE) & unexplained & ~like_split & ~suspect])
    return suspect


def predictor_spikes(values: Floats) -> Flags:
    """Flag the rows from a very large jump until it is reversed, in a series that may move as fast as the VIX.

    A spike is real, and is not flagged, if it begins in a crisis and the values keep moving for as long as it lasts.
    """
    returns = log_returns(values)
    no_rows = np.zeros(len(values), dtype=bool)
    moves = CloseMoves(returns, robust_scale(values), corroborated=no_rows, has_no_range=no_rows)
    in_spike, _ = _reversed_spikes(moves, confirmed=no_rows)
    yearly_median = pd.Series(values).rolling(HABIT_ROWS, min_periods=MIN_LEVEL_ROWS).median().to_numpy()
    in_crisis = previous(values) > CRISIS_LEVEL_MULTIPLE * yearly_median
    for first, end in np.flatnonzero(np.diff(in_spike, prepend=False, append=False)).reshape(-1, 2):
        keeps_moving = end - first > 1 and returns[first + 1 : end].all()
        if in_crisis[first] and keeps_moving and returns[first] < ALWAYS_SUSPECT_LOG_RETURN:
            in_spike[first:end] = False
    return in_spike


def jumps_from_adjustment(unadjusted_close: Floats, adjusted_close: Floats, scale: Floats) -> Flags:
    """Flag the rows where the adjusted close jumps and the close does not, but not the rows where it jumps back."""
    added = np.abs(log_returns(adjusted_close)) - np.abs(log_returns(unadjusted_close))
    jumps = added > ADDED_BY_ADJUSTMENT.size(scale)
    # A jump into the second row that does not come back means that the first row is the wrong one.
    if len(jumps) > 2 and jumps[1] and not jumps[2]:
        jumps[:2] = True, False
    jumps[1:] &= ~jumps[:-1]
    return jumps


def _reversed_spikes(moves: CloseMoves, confirmed: Flags) -> tuple[Flags, Flags]:
    """Find jumps that a later return reverses.

    The first result flags the suspect closes, from the jump to just before the reversal. The second flags the returns
    that are thereby explained, which include the reversal, and also those of spikes that the user has confirmed.
    """
    suspect, explained = np.zeros((2, len(moves.returns)), dtype=bool)
    split_sized = moves.exceed(SPLIT_SIZED)
    may_last = split_sized | moves.exceed(LONG_SPIKE)
    recent_spike = moves.is_recent & moves.exceed(RECENT_SPIKE) & moves.has_no_range
    for row in np.flatnonzero(moves.exceed(SPIKE) | split_sized | recent_spike):
        if explained[row]:
            continue
        size = abs(moves.returns[row])
        returns = moves.returns[row : row + 1 + (MAX_SPIKE_ROWS if may_last[row] else 1)]
        tolerance = RESIDUAL_SHARE * size
        if not split_sized[row]:
            tolerance = np.minimum(tolerance, RESIDUAL_SCALES * moves.scale[row] * np.sqrt(np.arange(len(returns)) + 1))
        reverses = (np.abs(returns.cumsum()) < tolerance) & (np.abs(returns) > REVERSAL_SHARE * size)
        if not reverses.any():
            continue
        reversal_row = row + int(reverses.argmax())
        # Evidence at either end clears a spike, but a spike as large as a split needs evidence at both.
        evidence = moves.corroborated[[row, reversal_row]]
        if confirmed[row]:
            explained[row : reversal_row + 1] = True
        elif not (evidence.all() if split_sized[row] else evidence.any()):
            suspect[row:reversal_row] = explained[row : reversal_row + 1] = True
    return suspect, explained


def _closes_reversed_by_open(bars: Bars, moves: CloseMoves) -> Flags:
    """Flag the closes that the next open reverses. The bar's range is no evidence, as it may contain the same typo."""
    size = np.abs(moves.returns)
    suspect = moves.exceed(INTRADAY_SPIKE if bars.intraday else SPIKE)
    # Thinly traded shares do close on outlying trades, which matter only if they are recent or large.
    suspect &= bars.intraday | moves.is_recent | (size > END_JUMP.log_return)
    suspect &= np.abs(moves.returns + following(bars.overnight_returns)) < RESIDUAL_SHARE * size
    # A real panic shows in the volume, or in the range of the next bar.
    return suspect & ~_has_heavy_volume(bars, suspect) & ~(following(bars.log_ranges) > size / CONTINUED_RANGE_DIVISOR)


def _bad_ticks(bars: Bars, moves: CloseMoves) -> Flags:
    """Flag intraday typos that also got into the bar's range or the next open, and so seem to corroborate themselves.

    The typos are an open that the bar's close reverses, a close that the next close reverses, and the very last close.
    In each case the bars around it are calm.
    """
    returns, log_range = moves.returns, bars.log_ranges
    opening_gap = np.abs(bars.overnight_returns)
    open_to_close = np.abs(np.log(bars["close"] / bars["open"]))
    bad_open = (
        (opening_gap > BAD_TICK.size(moves.scale))
        & (np.abs(returns) < RESIDUAL_SHARE * opening_gap)
        & (following(log_range) < RESIDUAL_SHARE * opening_gap)
    )
    calm = RESIDUAL_SHARE * open_to_close
    bad_close = (
        moves.exceed(BAD_TICK)
        & (open_to_close > BAD_TICK.size(moves.scale))
        & ~(previous(log_range) > calm)
        & ~(np.abs(returns + following(returns)) > calm)
        & ~(following(following(log_range)) > calm)
    )
    bad_close &= ~_has_heavy_volume(bars, bad_close)
    copied_open = (previous(bad_close.astype(float)) > 0) & (opening_gap < calm)
    return bad_open | bad_close | copied_open
