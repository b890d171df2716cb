"""Corporate actions: splits and payouts, and the table of them that cleaning, valuation and updates share.

They come from a file's adjusted close or previous close, or from the setting `splits`. Cleaning uses them to put all
prices on one basis. A portfolio uses them to value quantities at the quoted price, and to carry those through splits.
"""

from typing import Literal

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, following, previous
from volgrid.core.errors import VolgridError
from volgrid.core.robust_scale import log_returns
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.io.data_check import DataCheck, Rescaling
from volgrid.io.offers import written

# A previous close within this share of the close before it differs by rounding, or by a small dividend.
SMALLEST_ADJUSTMENT = 0.01
# An adjustment by more than this ratio is a split, since hardly any dividend is as large.
LARGEST_PAYOUT = 1.2
# A smaller one is a split if, within rounding, it gives a whole number of new shares for 20, as 11-for-10 does.
BONUS_DENOMINATOR, ROUNDING = 20, 5e-4


def is_split(ratios: Floats | float) -> Flags:
    """Whether each ratio of a price before an adjustment to the price after it is that of a split, not of a payout."""
    bonus = np.round(np.multiply(ratios, BONUS_DENOMINATOR)) / BONUS_DENOMINATOR
    is_bonus_issue = (bonus > 1) & (np.abs(ratios - bonus) < ROUNDING)
    return np.asarray(is_bonus_issue | (np.abs(np.log(ratios)) > np.log(LARGEST_PAYOUT)))


def apply_adjusted_close(bars: Bars, check: DataCheck) -> None:
    if "adj_close" in bars:
        factor = bars.columns.pop("adj_close") / bars["close"]
        check.note("adjusted", bars.time[factor != 1])
        rescale(bars, check, factor, "file")


def apply_splits(bars: Bars, asset: Asset, check: DataCheck) -> Flags:
    """Divide the prices before each given split by its ratio. Returns the rows whose move is confirmed as real."""
    confirmed = np.zeros(len(bars), dtype=bool)
    for date, ratio in asset.splits.items():
        row = int((bars.clock < np.datetime64(date)).sum())
        if not 0 < row < len(bars):
            continue
        if ratio != 1 and _is_adjusted_already(bars, row, ratio, check):
            continue
        fall = bars["close"][row - 1] / bars["close"][row]
        if abs(np.log(fall / ratio)) > abs(np.log(fall)):
            raise VolgridError(
                f"`splits` gives {ratio:g} for {written(date)}, but the price was divided by {fall:.3g} then; "
                "check the date, or remove the entry if the prices are already adjusted"
            )
        if ratio == 1:
            confirmed[row] = True
        else:
            rescale(bars, check, np.where(np.arange(len(bars)) < row, 1 / ratio, 1.0), "splits")
            check.note("splits", [bars.time[row]])
    return confirmed


def _is_adjusted_already(bars: Bars, row: int, ratio: float, check: DataCheck) -> bool:
    """Whether the file's adjusted close shows this split. Its entry in `splits` then only says that it is one."""
    shown = [
        own.factors.iloc[row] / own.factors.iloc[row - 1]
        for own in check.rescalings
        if own.source == "file" and len(own.factors) == len(bars)
    ]
    return any(abs(np.log(step / ratio)) < SMALLEST_ADJUSTMENT for step in shown)


def apply_previous_close(bars: Bars, check: DataCheck) -> None:
    """An exchange restates the previous close on the day of a split, a bonus issue or a dividend."""
    if "previous_close" not in bars:
        return
    close = bars["close"]
    restated, returns = np.log(bars.columns.pop("previous_close") / previous(close)), log_returns(close)
    explains = (np.abs(restated) > SMALLEST_ADJUSTMENT) & (np.abs(returns - restated) < np.abs(returns))
    # If it undoes the move before, and no range vouches for that close, it shows a typo, which is found later.
    vouched = (previous(bars["low"]) <= previous(close)) & (previous(close) <= previous(bars["high"]))
    explains &= vouched | ~(np.abs(restated + previous(returns)) < 0.3 * np.abs(restated))
    check.note("restated_close", bars.time[explains])
    steps = np.where(explains, restated, 0.0)
    rescale(bars, check, np.exp(steps[::-1].cumsum()[::-1] - steps), "file")


def close_from_next_open(bars: Bars, check: DataCheck) -> Bars:
    """Realign bars whose close was taken at their start. The last bar's close is not known yet."""
    if "open" not in bars or len(bars) < 2:
        raise VolgridError("`close_from_next_open` needs opens, and two rows or more; remove it")
    bars.columns["close"] = following(np.where(np.isnan(bars["open"]), bars["close"], bars["open"]))
    check.note("unfinished_period", bars.time[-1:])
    return bars.only(np.isfinite(bars["close"]))


def rescale(bars: Bars, check: DataCheck, factor: Floats, source: Literal["file", "splits", "roll"]) -> None:
    check.rescalings.append(Rescaling(pd.Series(factor, bars.clock), source))
    for name in bars.prices:
        bars.columns[name] = bars[name] * factor


def action_table(times: pd.Series, asset: Asset, check: DataCheck) -> pd.DataFrame:
    """The corporate actions, with a row for each period.

    `basis` is the price as the file quotes it over the adjusted price. `split` is the number of new shares that each
    old one became in that period, which is 1 in most.
    """
    days = pd.DatetimeIndex(times).normalize()
    basis, splits = np.ones(len(times)), np.ones(len(times))
    for rescaling in check.rescalings:
        # A day's last bar speaks for that day.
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
