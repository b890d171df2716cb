"""Put all prices on one basis: by the adjusted close, the splits given and the file's previous-close column."""

import numpy as np
import pandas as pd

from volgrid.arrays import Flags, Floats
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.errors import VolgridError
from volgrid.io.data_check import DataCheck
from volgrid.io.offers import written
from volgrid.usual import following, log_returns, previous

# A previous close within this share of the close before it differs by rounding, or by a small dividend.
SMALLEST_ADJUSTMENT = 0.01


def apply_adjusted_close(bars: Bars, check: DataCheck) -> None:
    if "adj_close" in bars:
        factor = bars.columns.pop("adj_close") / bars["close"]
        check.note("adjusted", bars.time[factor != 1])
        rescale(bars, check, factor)


def apply_splits(bars: Bars, asset: Asset, check: DataCheck) -> Flags:
    """Divide the prices before each given split by its ratio. Returns the rows whose move is confirmed as real."""
    confirmed = np.zeros(len(bars), dtype=bool)
    for date, ratio in asset.splits.items():
        row = int((bars.clock < np.datetime64(date)).sum())
        if not 0 < row < len(bars):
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
            rescale(bars, check, np.where(np.arange(len(bars)) < row, 1 / ratio, 1.0))
            check.note("splits", [bars.time[row]])
    return confirmed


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
    rescale(bars, check, np.exp(steps[::-1].cumsum()[::-1] - steps))


def close_from_next_open(bars: Bars, check: DataCheck) -> Bars:
    """Realign bars whose close was taken at their start. The last bar's close is not known yet."""
    if "open" not in bars or len(bars) < 2:
        raise VolgridError("`close_from_next_open` needs opens, and two rows or more; remove it")
    bars.columns["close"] = following(np.where(np.isnan(bars["open"]), bars["close"], bars["open"]))
    check.note("unfinished_period", bars.time[-1:])
    return bars.only(np.isfinite(bars["close"]))


def rescale(bars: Bars, check: DataCheck, factor: Floats) -> None:
    check.rescalings.append(pd.Series(factor, bars.clock))
    for name in bars.prices:
        bars.columns[name] = bars[name] * factor


def basis_of(times: pd.Series, check: DataCheck) -> Floats:
    """By period, the price as the file quotes it over the adjusted one. A day's last bar speaks for that day."""
    basis, days = np.ones(len(times)), pd.DatetimeIndex(times).normalize()
    for factors in check.rescalings:
        by_day = factors.groupby(pd.DatetimeIndex(factors.index).normalize()).last().dropna()
        basis /= by_day.reindex(days, method="ffill").bfill().to_numpy()
    return basis
