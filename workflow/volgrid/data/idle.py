"""Find the rows without trading: weekends, holidays and halts that a vendor filled with the last price.

Such an *idle* row would pass for a period of zero variance, so `cleaning.py` sets it aside. A day that traded and
closed unchanged is real, and stays. Idle rows are told from such days by volume, and by how often the asset has stood
still.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, count_before, previous, run_length
from volgrid.core.errors import CONSTANT_PRICE, Notice, VolgridError
from volgrid.core.times import DAY, SATURDAY, is_intraday, weekdays
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.calendar import HABIT_ROWS, THIN_SHARE
from volgrid.io.column_names import PRICE_ROLES
from volgrid.io.data_check import DataCheck

# Unchanged prices are not put down to chance if the asset's own history makes them less likely than this.
MIN_CHANCE_PROBABILITY = 1e-3
# The rate of standing still is estimated as if one stall (a run of unchanged rows) had been seen in this many extra
# rows, which steadies it in a short history.
PRIOR_ROWS = 20
# That rate is capped below 1, so that a long enough run is a halt in any asset.
MAX_STALL_RATE = 0.9
# If high equals low on more than this share of the rows so far, a bar without a range is normal for the asset.
SINGLE_PRICE_SHARE = 0.01
# A file's way of filling rows is judged on this many earlier rows, which is enough to include a weekend.
RECENT_ROWS = 10

# A shorter file is too short to call its price constant.
CONSTANT_MIN_ROWS = 20
# A constant price repeats on at least this share of the rows, which allows for a last digit that flickers.
CONSTANT_REPEAT_SHARE = 0.5
# A constant price's highest and lowest values differ by at most this share of the last close.
CONSTANT_MAX_RANGE = 0.001


def unchanged_rows(bars: Bars) -> Flags:
    """Flag the rows that show nothing new: they have no price but the previous close, or copy the previous row."""
    measure = bars["realized"]
    no_new_measure = (measure == 0) | (measure == previous(measure))
    if "close" not in bars:
        return no_new_measure
    close = bars["close"]
    is_flat = is_copy = close == previous(close)
    for name in ("open", "high", "low"):
        prices = bars[name]
        is_flat = is_flat & (np.isnan(prices) | (prices == close))
        is_copy = is_copy & (np.isnan(prices) | (prices == previous(prices)))
    return (is_flat | is_copy) & (no_new_measure | np.isnan(measure))


def idle_rows(bars: Bars, asset: Asset) -> Flags:
    """Flag the unchanged rows that had no trading.

    Each row is judged on itself and on earlier rows, so the first rows of a halt may go unflagged.
    """
    unchanged = unchanged_rows(bars)
    if not unchanged.any():
        return unchanged
    volume = bars["volume"]
    volume_copied = volume == previous(volume)
    traded = (volume > 0) & ~volume_copied
    # A zero says nothing in a file that has never recorded a volume.
    zero_volume = unchanged & np.maximum.accumulate(volume > 0) & (volume == 0)
    weekend = (weekdays(bars.local_time) >= SATURDAY) & (bars.spacing <= DAY)
    weekends_closed = count_before(weekend & ~unchanged, HABIT_ROWS) <= count_before(weekend & unchanged, HABIT_ROWS)
    closed_weekend = unchanged & weekend & weekends_closed

    # A stall is a run of unchanged rows without new volume. It is a halt if it is too long for the asset's usual rate.
    stalled = unchanged & ~traded
    stall_length = run_length(stalled)
    earlier_stalls = count_before((stall_length == 1) & ~closed_weekend, HABIT_ROWS)
    stall_rate = (earlier_stalls + 1) / (count_before(~unchanged, HABIT_ROWS) + PRIOR_ROWS)
    halted = (stall_length >= 2) & (np.minimum(stall_rate, MAX_STALL_RATE) ** stall_length < MIN_CHANCE_PROBABILITY)
    if bars.intraday:
        return zero_volume | (halted & (stall_length >= asset.session_break / bars.spacing))

    # In a liquid asset, even one stalled row is a holiday if there is further evidence. That is a whole bar standing
    # still where bars normally have a range, a file that also fills weekends, or a copied volume where most are new.
    single_price = (bars["high"] == bars["low"]) & ~unchanged
    single_prices_are_normal = np.cumsum(single_price) > SINGLE_PRICE_SHARE * np.arange(len(bars))
    looks_filled = (
        (np.isfinite(bars["high"] - bars["low"]) & ~single_prices_are_normal)
        | (count_before(closed_weekend, RECENT_ROWS) > 0)
        | (volume_copied & (count_before(traded, RECENT_ROWS) > RECENT_ROWS / 2))
    )
    return closed_weekend | zero_volume | halted | (stalled & looks_filled & (stall_rate < THIN_SHARE))


def refuse_constant_price(table: pd.DataFrame) -> None:
    """Raise if cleaned bars keep one price, as a money market fund's do. A portfolio counts such an asset as cash."""
    if "close" not in table or len(table) < CONSTANT_MIN_ROWS or {"return", "realized"} & set(table):
        return
    prices, close = table.filter(PRICE_ROLES).to_numpy(), table["close"].to_numpy()
    is_narrow = np.nanmax(prices) - np.nanmin(prices) <= CONSTANT_MAX_RANGE * close[-1]
    if is_narrow and np.mean(close[1:] == close[:-1]) >= CONSTANT_REPEAT_SHARE and not is_intraday(table["time"]):
        text = f"its price stays at {close[-1]:g}, so it has no volatility to forecast"
        raise VolgridError(Notice(CONSTANT_PRICE, text, "a portfolio that holds it counts it as cash"))


def current_through(times: pd.Series, check: DataCheck) -> pd.Timestamp:
    """Return the time up to which an asset's data are current, given the times of its periods.

    That is the last period or, for a thinly traded asset, any later idle row. In other assets, idle rows at the end
    mean a halt or a frozen feed.
    """
    year_start, last_period = times.tail(HABIT_ROWS).iloc[0], times.iloc[-1]
    idle_times = pd.DatetimeIndex(check.findings.get("no_trading", [])).tz_localize(None)
    idle_weekdays = (idle_times > year_start) & (idle_times < last_period) & (idle_times.day_of_week < SATURDAY)
    return max(last_period, idle_times.max()) if idle_weekdays.sum() > THIN_SHARE * HABIT_ROWS else last_period
