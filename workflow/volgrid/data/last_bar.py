"""Tell whether a daily file's last row is unfinished, and would pass for a calm day."""

from datetime import date

import numpy as np

from volgrid.arrays import Floats
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.io.check import DataCheck
from volgrid.times import DAY
from volgrid.usual import log_returns, times_usual

# Shares of the usual range and volume. A half day before a holiday has about a third of each.
TINY_RANGE, TINY_VOLUME, PARTIAL = 0.2, 0.15, 0.6


def is_unfinished(bars: Bars, asset: Asset, usual: Floats, check: DataCheck) -> bool:
    if bars.intraday or len(bars) < 20:
        return False
    last = np.arange(len(bars)) == len(bars) - 1
    widths = np.log(bars["high"] / bars["low"]) if "high" in bars and "low" in bars else np.sqrt(bars["realized"])
    width = 0.0 if widths[-1] == 0 else times_usual(widths, last)[-1]
    volume = times_usual(bars["volume"], last)[-1]
    move = np.nan_to_num(abs(log_returns(bars["close"])[-1]) / usual[-1])
    tiny = width < TINY_RANGE and _is_rare(widths) and not volume > PARTIAL
    tiny |= volume < TINY_VOLUME and _is_rare(bars["volume"]) and not width > 1
    # A download holds today's bar only once the market has closed.
    today = bars.step <= DAY and not asset.ticker and bars.moment(-1).date() >= date.today()
    partial = today and (move < 1 if np.isnan(width) and np.isnan(volume) else np.fmin(width, volume) < PARTIAL)
    if (tiny or partial) and move < 2:
        check.note("unfinished_period", bars.time[last])
        return True
    check.note("possibly_unfinished", bars.time[last & (tiny or today)])
    return False


def _is_rare(values: Floats) -> bool:
    """Whether the last value is below nearly all of the 60 before it, as it is not in a thinly traded asset."""
    return bool((values[-61:-1] <= values[-1]).sum() <= 2)
