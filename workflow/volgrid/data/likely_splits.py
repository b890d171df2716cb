"""Recognise returns that look like an unadjusted split or a change of unit, and stop the asset there.

`jumps.py` calls this for the large moves that nothing else explains. volgrid never adjusts on a guess. A stopped asset
gets no forecast, and its message offers the nearest common ratio as a `splits` setting, and the setting that confirms
the move as real. `returns` are log returns from close to close, and `scale` is their robust standard deviation at each
row.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.robust_scale import ratio_to_recent_median
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.io.data_check import DataCheck

# A move by a factor of 5 is suspect even in a volatile asset, across a halt, or with `has_splits: false`.
ALWAYS_SUSPECT_LOG_RETURN = np.log(5)
# A move by a factor of 1.8, up or down, may be a split of 2 or more together with that day's own return.
SPLIT_SIZED_LOG_RETURN = np.log(1.8)
# Short of a factor of 5, a split must also exceed this many times `scale`, or it cannot be told from the asset's
# ordinary moves.
SPLIT_SCALES = 6
# A smaller fall counts only near an exact ratio. This is the log distance allowed from 3-for-2.
THREE_FOR_TWO_TOLERANCE = 0.04
# These splits look like an ordinary crash, so they count only in a bar that has a range, and only in recent data.
SMALL_SPLITS = (5 / 4, 4 / 3)
# The log distance allowed from the small splits is tighter, since real falls of that size are more common.
SMALL_SPLIT_TOLERANCE = 0.025
# The last rows, about two months of daily bars, dominate the forecast, so weaker evidence is enough there.
RECENT_ROWS = 44
# Further back, a small split is suspected for a year, after which it barely moves a forecast.
SMALL_SPLIT_ROWS = 250
# Beyond the recent rows, the day must also be ordinary apart from its opening gap: its range and volume are within this
# multiple of the median.
ORDINARY_MULTIPLE = 2

# A move within this log distance of a power of ten is taken for a change of unit.
POWER_OF_TEN_TOLERANCE = 0.1
# A second ratio is offered too if the day's own log return would have to be no larger than this.
PLAUSIBLE_LOG_RETURN = 0.16
# In a volatile asset, the day's own return may be this many scales instead.
PLAUSIBLE_SCALES = 3


def _split_moves(bars: Bars, returns: Floats) -> Floats:
    """Return the best measure of a split's size: the opening gap if that is most of the return, or else the return."""
    return np.where(np.abs(bars.overnight_returns) > np.abs(returns) / 2, bars.overnight_returns, returns)


def looks_like_split(bars: Bars, returns: Floats, scale: Floats) -> Flags:
    """Flag the returns that are as large as a split, or near a common ratio, and far beyond the usual moves."""
    size, moves = np.abs(returns), _split_moves(bars, returns)
    rows_from_end = np.arange(len(bars), 0, -1)
    small_split = ~np.isnan(bars.log_ranges) & (
        np.abs(moves[:, None] + np.log(SMALL_SPLITS)) < SMALL_SPLIT_TOLERANCE
    ).any(axis=1)
    ordinary_range = ratio_to_recent_median(bars.log_ranges, small_split) < ORDINARY_MULTIPLE
    heavy_volume = ratio_to_recent_median(bars["volume"], small_split) > ORDINARY_MULTIPLE
    small_split &= (rows_from_end <= RECENT_ROWS) | (
        ordinary_range & ~heavy_volume & (rows_from_end <= SMALL_SPLIT_ROWS)
    )
    three_for_two = np.abs(moves + np.log(3 / 2)) < THREE_FOR_TWO_TOLERANCE
    has_split_ratio = small_split | three_for_two | (size > SPLIT_SIZED_LOG_RETURN)
    return (has_split_ratio & (size > SPLIT_SCALES * scale)) | (size >= ALWAYS_SUSPECT_LOG_RETURN)


def _guess_ratios(move: float, scale: float) -> tuple[float, float]:
    """Return the two common ratios of new shares to old that best fit a log move, or the best twice if it is clear."""
    factor = float(np.exp(abs(move)))
    power_of_ten = 10.0 ** round(np.log10(factor))
    common_ratios = {*SMALL_SPLITS, 1.5, 2.5, max(np.floor(factor), 2), max(np.ceil(factor), 2)}
    best, second = sorted(common_ratios, key=lambda ratio: abs(ratio - factor))[:2]
    if power_of_ten > 1 and abs(np.log(factor / power_of_ten)) < POWER_OF_TEN_TOLERANCE:
        best = second = power_of_ten
    elif abs(np.log(factor / second)) > max(PLAUSIBLE_LOG_RETURN, PLAUSIBLE_SCALES * scale):
        second = best
    # A rise is a reverse split.
    return (float(best), float(second)) if move < 0 else (float(1 / best), float(1 / second))


def stop_at_splits(bars: Bars, asset: Asset, returns: Floats, scale: Floats, likely: Flags, check: DataCheck) -> None:
    """Add one stop to `check` that names all the `likely` splits, with the settings that would settle them."""
    check.note("likely_splits", bars.time[likely])
    rows = np.flatnonzero(likely).tolist()
    if not rows:
        return
    dates = bars.timestamps(likely)

    def splits_setting(new_splits: dict[pd.Timestamp, float]) -> str:
        return asset.offer("splits", dict(sorted({**asset.splits, **new_splits}.items())))

    moves = _split_moves(bars, returns)
    best_and_second = zip(*(_guess_ratios(moves[row], scale[row]) for row in rows), strict=True)
    # The prices are already adjusted by any ratio that the user gave for the same date, so a guess multiplies that.
    split_settings = dict.fromkeys(
        splits_setting({date: asset.splits.get(date, 1) * ratio for date, ratio in zip(dates, ratios, strict=True)})
        for ratios in best_and_second
    )
    if_real = splits_setting(dict.fromkeys(dates, 1.0))
    if (np.abs(returns[rows]) < ALWAYS_SUSPECT_LOG_RETURN).all():
        if_real = (
            f"{asset.offer('has_splits', False)} for an asset that never splits, such as a coin, or else {if_real}"
        )
    advice = (
        f"If it is real, keep it with {if_real}. For a split or a change of unit, set {' or '.join(split_settings)}. "
        "The ratio is a guess from the move, which holds that day's own return too, so look it up"
    )
    if check.findings.get("splits"):
        advice += ". This comes after the splits already given, so check those"
    if likely[-1]:
        advice += f". If the last row is a typo, leave it out with {asset.offer_rows('drop_rows', dates[-1:])}"
    close = bars["close"]
    places = "; ".join(f"{bars.date_text(row)} (from {close[row - 1]:g} to {close[row]:g})" for row in rows)
    text = f"likely split on {places}, unless the move is real: nothing in the file tells which"
    check.stop("likely_splits", dates, text, advice)
