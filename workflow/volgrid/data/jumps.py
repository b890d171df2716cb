"""Tell real moves of the close from typos, changes of unit and missed splits."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, following, previous
from volgrid.core.robust_scale import log_returns, median_of_last_three, robust_scale, times_usual
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.io.data_check import DataCheck

# Sizes of a move, in log prices. Only a collapse in a crisis proves a move of INCREDIBLE size.
SPIKE, LONE_MOVE, THREE_FOR_TWO, SPLIT, INCREDIBLE = 0.03, 0.1, np.log(1.5), np.log(1.8), np.log(5)
# The same, in usual moves.
SPLIT_MOVES, LARGE_MOVES, SPIKE_MOVES, LONE_MOVES, STRETCH_MOVES = 6, 8, 10, 12, 15
LONGEST_STRETCH = 10
# The least typo that is looked for in intraday bars, and the volume, over the usual, that shows a move to be real.
INTRADAY_SPIKE, BUSY = 0.01, 2.5
# The largest return that a split's own day is expected to have.
OWN_MOVE = 0.16
# The last rows rule the forecast, so a smaller spike is enough to doubt them.
RECENT_ROWS, RECENT_SPIKE_MOVES = 44, 5
# These splits look like an ordinary crash. They are doubted for a year, after which they barely move a forecast.
SMALL_SPLITS, SMALL_SPLIT_ROWS = (5 / 4, 4 / 3), 250
# A collapse has a log range above this on its own day, and above that on the days before. No split comes with those.
COLLAPSE_RANGE, CRISIS_RANGE = 0.3, 0.08
# A fall by more than this log ratio is a change of unit, as from pence to pounds, even in a crisis.
LARGEST_COLLAPSE = np.log(50)
# A series such as an implied volatility is in a crisis at this many times its median of the last year.
CRISIS_LEVEL = 2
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
        size, width = np.abs(returns), bars.widths
        large = size > RECENT_SPIKE_MOVES * usual
        wide = times_usual(width, large)
        # A split multiplies the volume by its ratio, so only what exceeds that counts.
        busy = times_usual(bars["volume"], large) * np.exp(-size)
        turmoil = (width > size / 8) & ((wide > 2.5) | (wide * busy > 3))
        proven = (width > size / 2) | turmoil | (np.isnan(width) & (busy > 3)) | (bars["realized"] > size**2 / 8)
        collapse = (returns < 0) & (size < LARGEST_COLLAPSE) & (width > COLLAPSE_RANGE)
        collapse &= (median_of_last_three(width) > CRISIS_RANGE) & (times_usual(bars["volume"], collapse) > BUSY)
        return cls(returns, usual, (proven & (size < INCREDIBLE)) | collapse, np.isnan(width))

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
    stray = _stray_closes(bars, moves) & ~explained
    doubtful, explained = doubtful | stray, explained | stray | np.roll(stray, 1)
    if bars.intraday:
        doubtful |= _stray_prices(bars, moves) & ~explained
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


def lone_spikes(close: Floats) -> Flags:
    """The rows from a very large jump to the one that undoes it, in a series that may move as fast as the VIX.

    A spike is real if it begins in a crisis, and the values keep moving for as long as it lasts.
    """
    never, returns = np.zeros(len(close), dtype=bool), log_returns(close)
    spikes = _spikes(Moves(returns, robust_scale(close), proven=never, alone=never), never)[0]
    year = pd.Series(close).rolling(250, min_periods=60).median().to_numpy()
    in_crisis = previous(close) > CRISIS_LEVEL * year
    edges = np.flatnonzero(np.diff(spikes, prepend=False, append=False))
    for first, end in edges.reshape(-1, 2):
        keeps_moving = end - first > 1 and returns[first + 1 : end].all()
        if in_crisis[first] and keeps_moving and returns[first] < INCREDIBLE:
            spikes[first:end] = False
    return spikes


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


def _stray_closes(bars: Bars, moves: Moves) -> Flags:
    """A close that the next bar's open takes back. Its own range proves nothing, as the typo may be there too."""
    returns, gap = moves.returns, following(bars.overnight)
    stray = moves.over(INTRADAY_SPIKE if bars.intraday else SPIKE, SPIKE_MOVES)
    # Thin shares do close on stray trades, which matter only if they are recent or large.
    stray &= bars.intraday | moves.recent | (np.abs(returns) > LONE_MOVE)
    stray &= np.abs(returns + gap) < np.abs(returns) / 4
    # A real panic shows in the volume, or in the range of the next bar.
    stray &= ~(times_usual(bars["volume"], stray) > BUSY)
    return stray & ~(following(bars.widths) > np.abs(returns) / 3)


def _stray_prices(bars: Bars, moves: Moves) -> Flags:
    """Intraday typos that reach into the bar's range, or into the next bar, and so seem to prove themselves.

    They are an open that its close takes back, a close that the next close takes back, and the very last close.
    """
    returns, width = moves.returns, bars.widths
    leap, inside = np.abs(bars.overnight), np.abs(np.log(bars["close"] / bars["open"]))
    least = np.maximum(SPIKE, LONE_MOVES * moves.usual)
    opens = (leap > least) & (np.abs(returns) < leap / 4) & (following(width) < leap / 4)
    closes = moves.over(SPIKE, LONE_MOVES) & (inside > least) & ~(previous(width) > inside / 4)
    closes &= ~(np.abs(returns + following(returns)) > inside / 4) & ~(following(following(width)) > inside / 4)
    closes &= ~(times_usual(bars["volume"], closes) > BUSY)
    # The next bar's open may be a copy of such a close.
    return opens | closes | ((previous(closes.astype(float)) > 0) & (leap < inside / 4))


def _split_move(bars: Bars, moves: Moves) -> Floats:
    """A split happens overnight, so the open tells its ratio best."""
    return np.where(np.abs(bars.overnight) > np.abs(moves.returns) / 2, bars.overnight, moves.returns)


def _like_split(bars: Bars, moves: Moves) -> Flags:
    gap = _split_move(bars, moves)
    small = ~moves.alone & (np.abs(gap[:, None] + np.log(SMALL_SPLITS)) < 0.025).any(axis=1)
    # Further back, the day must also be an ordinary one apart from its gap.
    small &= moves.recent | (_is_ordinary_day(bars, small) & (np.arange(len(gap)) >= len(gap) - SMALL_SPLIT_ROWS))
    exact = moves.over(0, SPLIT_MOVES) & (small | (np.abs(gap + THREE_FOR_TWO) < 0.04))
    return exact | moves.over(SPLIT, SPLIT_MOVES) | (np.abs(moves.returns) >= INCREDIBLE)


def _is_ordinary_day(bars: Bars, rows: Flags) -> Flags:
    """Whether, at these rows, the range and the volume are both within twice the usual."""
    return (times_usual(bars.widths, rows) < 2) & ~(times_usual(bars["volume"], rows) > 2)


def _ratios(move: float, usual: float) -> tuple[float, float]:
    """New shares per old share: the nearest ratio that a split or a change of unit has, and the next if it is near."""
    factor = float(np.exp(abs(move)))
    power = 10.0 ** round(np.log10(factor))
    plain = {*SMALL_SPLITS, 1.5, 2.5, max(np.floor(factor), 2), max(np.ceil(factor), 2)}
    first, second = sorted(plain, key=lambda ratio: abs(ratio - factor))[:2]
    if power > 1 and abs(np.log(factor / power)) < 0.1:
        first = second = power
    elif abs(np.log(factor / second)) > max(OWN_MOVE, 3 * usual):
        second = first
    return (float(first), float(second)) if move < 0 else (float(1 / first), float(1 / second))


def _stop_at_splits(bars: Bars, asset: Asset, moves: Moves, likely: Flags, check: DataCheck) -> None:
    check.note("likely_splits", bars.time[likely])
    rows = np.flatnonzero(likely).tolist()
    if not rows:
        return
    close, overnight = bars["close"], _split_move(bars, moves)
    places = "; ".join(f"{bars.date(row)} (from {close[row - 1]:g} to {close[row]:g})" for row in rows)

    def offer(ratios: Iterable[float], times_given: bool = True) -> str:
        given = asset.splits if times_given else {}
        new = {day: given.get(day, 1) * ratio for day, ratio in zip(bars.moments(likely), ratios, strict=True)}
        return asset.offer("splits", dict(sorted({**asset.splits, **new}.items())))

    guesses = dict.fromkeys(map(offer, zip(*(_ratios(overnight[row], moves.usual[row]) for row in rows), strict=True)))
    real = offer([1.0] * len(rows), times_given=False)
    if (np.abs(moves.returns[rows]) < INCREDIBLE).all():
        real = f"{asset.offer('has_splits', False)} for an asset that never splits, such as a coin, or else {real}"
    typo = f". If the last row is a typo, leave it out with {asset.offer_rows('drop_rows', [bars.moment(-1)])}"
    check.stop(
        "likely_splits",
        bars.moments(likely),
        f"likely split on {places}, unless the move is real: nothing in the file tells which",
        f"If it is real, keep it with {real}. For a split or a change of unit, set {' or '.join(guesses)}. The ratio "
        "is a guess from the move, which holds that day's own return too, so look it up"
        + (". This comes after the splits already given, so check those" if check.found.get("splits") else "")
        + (typo if likely[-1] else ""),
    )
