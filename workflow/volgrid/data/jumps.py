"""Tell real moves of the close from typos, changes of unit and missed splits."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from volgrid.arrays import Flags, Floats
from volgrid.data.advice import rows_setting, splits_setting, written
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.usual import log_returns, previous, times_usual
from volgrid.io.check import DataCheck

# Sizes of a move, in log prices. Nothing in a file proves a move of INCREDIBLE size.
SPIKE, LONE_MOVE, THREE_FOR_TWO, SPLIT, INCREDIBLE = 0.03, 0.1, np.log(1.5), np.log(1.8), np.log(5)
# The same, in usual moves.
SPLIT_MOVES, LARGE_MOVES, SPIKE_MOVES, LONE_MOVES, STRETCH_MOVES = 6, 8, 10, 12, 15
LONGEST_STRETCH = 10
# The last rows rule the forecast, so less is enough to doubt them: a smaller spike, or a 5-for-4 or 4-for-3 split.
RECENT_ROWS, RECENT_SPIKE_MOVES = 44, 5
SMALL_SPLITS = (5 / 4, 4 / 3)
# No dividend or split adds this much to a move.
ADDED_MOVE, ADDED_MOVES = 0.03, 3


@dataclass(frozen=True)
class Moves:
    """`proven` marks the large moves for which the bar's range or volume vouches, and `alone` bars with no range."""

    returns: Floats
    usual: Floats
    proven: Flags
    alone: Flags

    @classmethod
    def of(cls, bars: Bars, close: Floats, usual: Floats) -> Self:
        returns = log_returns(close)
        size, width = np.abs(returns), np.log(bars["high"] / bars["low"])
        large = size > RECENT_SPIKE_MOVES * usual
        wide = times_usual(width, large)
        # A split multiplies the volume by its ratio, so only what exceeds that counts.
        busy = times_usual(bars["volume"], large) * np.exp(-size)
        turmoil = (width > size / 8) & ((wide > 2.5) | (wide * busy > 3))
        proven = (width > size / 2) | turmoil | (np.isnan(width) & (busy > 3)) | (bars["realized"] > size**2 / 8)
        return cls(returns, usual, proven & (size < INCREDIBLE), np.isnan(width))

    @property
    def recent(self) -> Flags:
        return np.arange(len(self.returns)) >= len(self.returns) - RECENT_ROWS

    def over(self, least: float, moves: float) -> Flags:
        return np.abs(self.returns) > np.maximum(least, moves * self.usual)


def check_jumps(
    bars: Bars, asset: Asset, usual: Floats, confirmed: Flags, bad_closes: Flags, check: DataCheck
) -> Flags:
    """Stop at likely splits, and return the other rows whose close is doubtful.

    `bad_closes` are doubted already. The middle of their range stands in, so that they are not reported twice.
    """
    close = np.where(bad_closes, np.sqrt(bars["high"] * bars["low"]), bars["close"])
    moves = Moves.of(bars, np.where(np.isnan(close), bars["close"], close), usual)
    doubtful, explained = _spikes(moves, confirmed)
    open_question = ~(moves.proven | confirmed | explained)
    like_split = _like_split(bars, moves) & open_question
    lone = moves.over(LONE_MOVE, LONE_MOVES) & open_question & moves.alone
    if len(bars) > 2:
        # With nothing on its other side, the first or last close may be a typo.
        doubtful[0] |= (lone[1] or like_split[1]) and not (confirmed[0] or "return" in bars)
        like_split[1] &= not (doubtful[0] or confirmed[0])
        doubtful[-1] |= lone[-1] and not like_split[-1]
    if "return" in bars:
        return doubtful | like_split
    if not asset.has_splits:
        like_split &= np.abs(moves.returns) >= INCREDIBLE
    _stop_at_splits(bars, asset, moves, like_split, check)
    check.note("unproven_move", bars.time[moves.over(SPIKE, LARGE_MOVES) & open_question & ~like_split & ~doubtful])
    return doubtful


def added_by_adjustment(raw_close: Floats, close: Floats, usual: Floats) -> Flags:
    """The rows whose adjusted close makes a jump that the close does not, without those where it jumps back."""
    added = np.abs(log_returns(close)) - np.abs(log_returns(raw_close))
    jumps = added > np.maximum(ADDED_MOVE, ADDED_MOVES * usual)
    if len(jumps) > 2 and jumps[1] and not jumps[2]:
        jumps[:2] = True, False
    jumps[1:] &= ~jumps[:-1]
    return jumps


def _spikes(moves: Moves, confirmed: Flags) -> tuple[Flags, Flags]:
    """The rows from a jump to the one that undoes it: without that last row, and with it."""
    returns = moves.returns
    away, explained = np.zeros((2, len(returns)), dtype=bool)
    huge, may_last = moves.over(SPLIT, SPLIT_MOVES), moves.over(SPIKE, STRETCH_MOVES)
    recent = moves.recent & moves.over(SPIKE, RECENT_SPIKE_MOVES) & moves.alone
    for row in np.flatnonzero(moves.over(SPIKE, SPIKE_MOVES) | huge | recent):
        if explained[row]:
            continue
        size = abs(returns[row])
        path = returns[row : row + 1 + (LONGEST_STRETCH if huge[row] or may_last[row] else 1)]
        near = size / 4 if huge[row] else np.minimum(size / 4, 3 * moves.usual[row] * np.sqrt(np.arange(len(path)) + 1))
        undone = (np.abs(path.cumsum()) < near) & (np.abs(path) > 0.7 * size)
        if not undone.any():
            continue
        back = row + int(undone.argmax())
        proofs = moves.proven[[row, back]]
        if confirmed[row]:
            explained[row : back + 1] = True
        elif not (proofs.all() if huge[row] else proofs.any()):
            away[row:back] = explained[row : back + 1] = True
    return away, explained


def _like_split(bars: Bars, moves: Moves) -> Flags:
    """A split happens overnight, so the open tells its ratio best."""
    overnight = np.log(bars["open"] / previous(bars["close"]))
    gap = np.where(np.abs(overnight) > np.abs(moves.returns) / 2, overnight, moves.returns)
    small = moves.recent & ~moves.alone & (np.abs(gap[:, None] + np.log(SMALL_SPLITS)) < 0.025).any(axis=1)
    return moves.over(SPLIT, SPLIT_MOVES) | (
        moves.over(0, SPLIT_MOVES) & (small | (np.abs(gap + THREE_FOR_TWO) < 0.04))
    )


def _ratio(move: float) -> float:
    """New shares per old share: the nearest ratio that a split or a change of unit has."""
    factor = float(np.exp(abs(move)))
    power = 10.0 ** round(np.log10(factor))
    plain = min((*SMALL_SPLITS, 1.5, 2.5, max(round(factor), 2)), key=lambda ratio: abs(ratio - factor))
    factor = power if power > 1 and abs(np.log(factor / power)) < 0.1 else plain
    return factor if move < 0 else 1 / factor


def _stop_at_splits(bars: Bars, asset: Asset, moves: Moves, likely: Flags, check: DataCheck) -> None:
    check.note("likely_splits", bars.time[likely])
    rows = np.flatnonzero(likely).tolist()
    if not rows:
        return
    close = bars["close"]
    places = "; ".join(f"{written(bars.moment(row))} (from {close[row - 1]:g} to {close[row]:g})" for row in rows)
    ratios: dict[datetime, float] = dict(asset.splits)
    for row in rows:
        ratios[bars.moment(row)] = ratios.get(bars.moment(row), 1) * _ratio(moves.returns[row])
    real = splits_setting({**asset.splits, **dict.fromkeys(bars.moments(likely), 1.0)})
    if (np.abs(moves.returns[rows]) < INCREDIBLE).all():
        real = "`has_splits: false` for an asset that never splits, such as a coin, or else " + real
    check.blockers.append(
        f"likely split on {places}, unless the move is real: nothing in the file tells which. If it is real, keep it "
        f"with {real}. For a split or a change of unit, set {splits_setting(ratios)}"
        + (". This comes after the splits already given, so check those" if check.found.get("splits") else "")
        + (". If the last row is a typo, leave it out with " + _without_last(bars, asset) if likely[-1] else "")
    )


def _without_last(bars: Bars, asset: Asset) -> str:
    return rows_setting("drop_rows", asset.drop_rows, [bars.moment(-1)])
