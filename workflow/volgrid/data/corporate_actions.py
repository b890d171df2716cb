"""Corporate actions: splits and payouts, and the table of them that cleaning, valuation and updates share.

The actions come from a file's adjusted close or previous close, or from the setting `splits`. Cleaning calls the
`apply_` functions, which adjust earlier prices so that no action shows as a return, and record the factors in the
`DataCheck`. `action_table` multiplies those factors together, so that a portfolio can value quantities at the quoted
price, and carry them through splits.
"""

from datetime import datetime
from typing import Literal

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, previous
from volgrid.core.errors import VolgridError
from volgrid.core.robust_scale import log_returns
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.io.data_check import DataCheck, Rescaling
from volgrid.io.setting_offers import format_moment

# A smaller log difference between two prices or factors comes from rounding or a small dividend, and is ignored.
MIN_LOG_ADJUSTMENT = 0.01
# An adjustment by more than this ratio is a split, since hardly any dividend is as large.
MAX_PAYOUT_RATIO = 1.2
# A smaller adjustment is a split (a bonus issue) if this many old shares become a whole number of new shares. An
# 11-for-10 issue turns 20 shares into 22.
BONUS_DENOMINATOR = 20
# The ratio may miss that fraction by this much, since prices are rounded.
BONUS_TOLERANCE = 5e-4
# A restatement is ln(the file's previous close / the close of the row before). It undoes that row's return if
# |restatement + return| is less than this share of |restatement|.
UNDONE_SHARE = 0.3


def is_split(ratios: Floats | float) -> Flags:
    """Flag the adjustments that are splits rather than payouts.

    Each ratio is the old share price over the new, leaving the market's own move aside: 2 for a 2-for-1 split, and
    about 1.03 for a dividend of 3%.
    """
    nearest_bonus = np.round(np.multiply(ratios, BONUS_DENOMINATOR)) / BONUS_DENOMINATOR
    is_bonus_issue = (nearest_bonus > 1) & (np.abs(ratios - nearest_bonus) < BONUS_TOLERANCE)
    return np.asarray(is_bonus_issue | (np.abs(np.log(ratios)) > np.log(MAX_PAYOUT_RATIO)))


def apply_adjusted_close(bars: Bars, check: DataCheck) -> None:
    """Scale all prices by the adjusted close over the close, and remove the adjusted close."""
    if "adj_close" in bars:
        factors = bars.columns.pop("adj_close") / bars["close"]
        check.note("adjusted", bars.time[factors != 1])
        rescale(bars, check, factors, "file")


def apply_splits(bars: Bars, asset: Asset, check: DataCheck) -> Flags:
    """Divide the prices before each date in the setting `splits` by its ratio, and flag the rows of real moves.

    With a ratio of 1, the user confirms that the jump on that date was a real return and no split. The result is True
    at those dates' rows, so that the checks for bad prices accept them. An entry that would make the day's move larger
    is refused.
    """
    real_moves = np.zeros(len(bars), dtype=bool)
    for date, ratio in asset.splits.items():
        row = int((bars.local_time < np.datetime64(date)).sum())
        if not 0 < row < len(bars) or (ratio != 1 and _is_adjusted_already(date, ratio, check)):
            continue
        observed_ratio = bars["close"][row - 1] / bars["close"][row]
        if abs(np.log(observed_ratio / ratio)) > abs(np.log(observed_ratio)):
            raise VolgridError(
                f"`splits` gives {ratio:g} for {format_moment(date)}, but the price was divided by "
                f"{observed_ratio:.3g} then; check the date, or remove the entry if the prices are already adjusted"
            )
        if ratio == 1:
            real_moves[row] = True
        else:
            rescale(bars, check, np.where(np.arange(len(bars)) < row, 1 / ratio, 1.0), "splits")
            check.note("splits", [bars.time[row]])
    return real_moves


def _is_adjusted_already(date: datetime, ratio: float, check: DataCheck) -> bool:
    """Whether the file's adjusted close has already adjusted the prices by this ratio on this date.

    The entry in `splits` then changes no price. It only makes `action_table` count the adjustment as a split, where its
    size alone might suggest a payout.
    """
    # The factors are looked up by time, since `close_from_next_open` drops a bar after they are recorded.
    ratios_in_file = [
        factors[factors.index >= date].iloc[0] / factors[factors.index < date].iloc[-1]
        for factors in (rescaling.factors for rescaling in check.rescalings if rescaling.source == "file")
    ]
    return any(abs(np.log(ratio_in_file / ratio)) < MIN_LOG_ADJUSTMENT for ratio_in_file in ratios_in_file)


def apply_previous_close(bars: Bars, check: DataCheck) -> None:
    """Adjust earlier prices where the file's previous close differs from the close of the row before.

    An exchange restates the previous close on the day of a split, a bonus issue or a dividend. A restatement is applied
    only if it makes that day's return smaller.
    """
    if "previous_close" not in bars:
        return
    last_close = previous(bars["close"])
    returns = log_returns(bars["close"])
    restatement = np.log(bars.columns.pop("previous_close") / last_close)
    is_action = (np.abs(restatement) > MIN_LOG_ADJUSTMENT) & (np.abs(returns - restatement) < np.abs(returns))
    # A restatement that undoes the previous row's return shows a typo in that row's close, which `jumps.py` is left to
    # find. It still counts as an action if that close lies within its own bar's range, and so is no typo.
    undoes_last_return = np.abs(restatement + previous(returns)) < UNDONE_SHARE * np.abs(restatement)
    is_action &= ~undoes_last_return | ((previous(bars["low"]) <= last_close) & (last_close <= previous(bars["high"])))
    check.note("restated_close", bars.time[is_action])
    # Each row is scaled by all the actions that come after it.
    log_steps = np.where(is_action, restatement, 0.0)
    rescale(bars, check, np.exp(log_steps[::-1].cumsum()[::-1] - log_steps), "file")


def rescale(bars: Bars, check: DataCheck, factors: Floats, source: Literal["file", "splits", "roll"]) -> None:
    """Multiply each row's prices by its factor, and record the factors for `action_table`.

    `source` says what called for them: the file's own columns, the setting `splits`, or a roll of futures contracts.
    """
    check.rescalings.append(Rescaling(pd.Series(factors, bars.local_time), source))
    for name in bars.price_columns:
        bars.columns[name] = bars[name] * factors


def action_table(times: pd.Series, asset: Asset, check: DataCheck) -> pd.DataFrame:
    """Return the table of corporate actions, with a row for each of the `times` of the asset's days or hours.

    The column `basis` is the file's quoted price divided by the adjusted price. The column `split` is the number of new
    shares per old share in that period, and is 1 where there was no split.
    """
    days = pd.DatetimeIndex(times).normalize()
    basis, splits = np.ones(len(times)), np.ones(len(times))
    for rescaling in check.rescalings:
        # With intraday bars, a day takes the factor of its last bar.
        by_day = rescaling.factors.groupby(pd.DatetimeIndex(rescaling.factors.index).normalize()).last().dropna()
        factors = by_day.reindex(days, method="ffill").bfill().to_numpy()
        basis /= factors
        if rescaling.source == "file":
            ratios = np.nan_to_num(factors / previous(factors), nan=1.0)
            splits *= np.where(is_split(ratios), ratios, 1.0)
    for date, ratio in asset.splits.items():
        row = days.searchsorted(pd.Timestamp(date).normalize())
        if 0 < row < len(days) and ratio != 1:
            splits[row] = ratio
    return pd.DataFrame({"basis": basis, "split": splits})
