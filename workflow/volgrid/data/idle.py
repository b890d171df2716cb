"""Find the rows that a vendor filled in for time without trading: weekends, holidays and halts."""

import numpy as np

from volgrid.arrays import Flags
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.usual import count_before, previous, run_length
from volgrid.times import DAY, weekdays

MEMORY = 250
# A run of unchanged rows is a halt once the asset's own habits make it less likely than this.
UNLIKELY = 1e-3
# An asset that stands still more often than this is thinly traded, and one unchanged row proves nothing.
THIN_SHARE = 0.06
SINGLE_PRICE_SHARE = 0.01


def idle_rows(bars: Bars, asset: Asset) -> Flags:
    """Each row is judged on itself and on earlier rows, so the first rows of a halt may stay."""
    still, volume = _unchanged(bars), bars["volume"]
    if not still.any():
        return still
    copied = volume == previous(volume)
    traded = (volume > 0) & ~copied
    has_volume = np.maximum.accumulate(volume > 0)
    weekend = (weekdays(bars.clock) >= 5) & (bars.step <= DAY)
    shut = still & weekend & (count_before(weekend & ~still, MEMORY) <= count_before(weekend & still, MEMORY))
    no_volume = still & has_volume & (volume == 0)

    quiet = still & ~traded
    run = run_length(quiet)
    share = (count_before((run == 1) & ~shut, MEMORY) + 1) / (count_before(~still, MEMORY) + 20)
    halted = (run >= 2) & (np.minimum(share, 0.9) ** run < UNLIKELY)
    if bars.intraday:
        return no_volume | (halted & (run >= asset.session_break / bars.step))

    # A whole bar that stands still is rare, unless the asset has days with a single price.
    has_range = np.isfinite(bars["high"] - bars["low"])
    single_price = (bars["high"] == bars["low"]) & ~still
    has_single_prices = np.cumsum(single_price) > SINGLE_PRICE_SHARE * np.arange(len(bars))
    telling = (has_range & ~has_single_prices) | (count_before(shut, 10) > 0)
    telling |= copied & (count_before(traded, 10) > 5)
    return shut | no_volume | halted | (quiet & telling & (share < THIN_SHARE))


def _unchanged(bars: Bars) -> Flags:
    """The row has no price but the previous close, or is a copy of the previous row."""
    measure = bars["realized"]
    no_new_measure = (measure == 0) | (measure == previous(measure))
    if "close" not in bars:
        return no_new_measure
    close = bars["close"]
    flat = copy = close == previous(close)
    for name in ("open", "high", "low"):
        values = bars[name]
        flat = flat & (np.isnan(values) | (values == close))
        copy = copy & (np.isnan(values) | (values == previous(values)))
    return (flat | copy) & (no_new_measure | np.isnan(measure))
