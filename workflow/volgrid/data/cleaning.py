"""The data check of one asset: `clean` runs every check and repair on the table that the reader made.

The checks themselves are in the neighbouring modules, and this module fixes their order. `periods.py` calls `clean`,
and turns the result into the days or hours that are forecast. No repair changes a return or a range on the evidence of
later rows. Where only a later row shows that a price is suspect, the asset is stopped instead: it gets no forecast
until a setting settles the case.
"""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, previous
from volgrid.core.robust_scale import robust_scale
from volgrid.core.times import DAY, SATURDAY, SUNDAY, weekdays
from volgrid.data import corporate_actions, filled_prices, ranges, selection, units
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.calendar import follows_pause, missing_sessions, periods_spanned
from volgrid.data.futures import join_contracts
from volgrid.data.idle import idle_rows
from volgrid.data.jumps import check_jumps, jumps_from_adjustment
from volgrid.data.last_bar import is_unfinished
from volgrid.data.sessions import DEFAULT_AS_OF, AsOf
from volgrid.io.column_names import CONTRACT_ROLES, PRICE_ROLES
from volgrid.io.data_check import DataCheck

# Weekend rows are normal, and are not reported, if Saturdays and Sundays are each over this share of the rows. That is
# about a third of their share in a market that trades every day.
NORMAL_WEEKEND_DAY_SHARE = 0.05


def clean(table: pd.DataFrame, asset: Asset, check: DataCheck, as_of: AsOf = DEFAULT_AS_OF) -> pd.DataFrame:
    """Return the table's rows, repaired and adjusted for corporate actions.

    Every finding is recorded in `check`, and suspect prices are added to `check.stops`. A fault that makes further
    checks pointless raises a VolgridError. The new column `used` is False for the rows that make no period: those
    without trading, and an unfinished last row.
    """
    # Reduce the table to one row for each time, with a usable value.
    contracts = table.filter(CONTRACT_ROLES)
    bars = Bars.from_table(table.drop(columns=contracts.columns))
    last_time_in_file = bars.local_time[-1]
    wanted = selection.wanted_rows(bars, asset, as_of, check)
    bars = bars.select(wanted)
    if "contract" in contracts:
        bars = join_contracts(bars, contracts[wanted], asset, check)
        asset = asset.model_copy(update={"has_splits": False})
    bars = selection.drop_repeated_times(bars, asset, check)
    units.reinterpret_closes(bars, asset)
    if "return" in bars:
        units.convert_returns(bars, asset)
    bars = selection.drop_missing(bars, asset, check)

    # Set aside the rows without trading, which would pass for calm periods.
    bars = filled_prices.drop_or_refuse_repeats(bars, asset, check)
    selection.check_frequency(bars, asset, check)
    filled_prices.check_weekends(bars, asset, check)
    idle = idle_rows(bars, asset) & ~bars.listed_in(asset.keep_rows)
    idle[0] = False  # At least one row must remain.
    check.note("no_trading", bars.time[idle])
    idle_bars, bars = bars.select(idle), bars.select(~idle)

    # Adjust for splits and dividends. Opens must be adjusted before they become the closes of other rows, and the
    # second call of `apply_adjusted_close` then does nothing.
    if asset.close_from_next_open:
        corporate_actions.apply_adjusted_close(bars, check)
        bars = ranges.close_from_next_open(bars, check)
    unadjusted_close = bars["close"]
    corporate_actions.apply_adjusted_close(bars, check)
    adjusted_close = bars["close"]
    real_moves = corporate_actions.apply_splits(bars, asset, check)
    corporate_actions.apply_previous_close(bars, check)
    units.convert_measures(bars, asset, check)

    # Look for bad prices. A return across a gap is expected to be larger.
    user_kept = bars.listed_in(asset.keep_rows)
    scale = robust_scale(bars["close"]) * np.sqrt(periods_spanned(bars.local_time, bars.spacing, asset.market))
    suspects = {
        "its date is in the future, after a gap": _mistyped_future_dates(bars),
        "its realized measure leaps, and nothing else does": units.measure_spikes(bars),
    }
    if "close" in bars:
        suspects |= _check_prices(bars, asset, scale, user_kept, real_moves, check)
        suspects["the adjusted close jumps, and the close does not"] = jumps_from_adjustment(
            unadjusted_close, adjusted_close, scale
        )
    _stop_at_suspected_actions(bars, user_kept | bars.listed_in(tuple(asset.splits)), check)
    selection.stop_at_suspect_rows(bars, asset, suspects, user_kept | real_moves, check)
    _note_calendar_findings(bars, asset, check)

    used = np.ones(len(bars), dtype=bool)
    if bars.local_time[-1] == last_time_in_file and not user_kept[-1]:
        used[-1] = not is_unfinished(bars, asset, as_of, check)
    return _restore_idle_rows(bars.to_table().assign(used=used), idle_bars)


def _mistyped_future_dates(bars: Bars) -> Flags:
    """Flag the rows after tomorrow, if a pause precedes them. Simulated prices run into the future without a pause."""
    future = bars.local_time > (pd.Timestamp.now() + DAY).to_datetime64()
    return future & follows_pause(bars.local_time, bars.spacing)[future.argmax()]


def _restore_idle_rows(table: pd.DataFrame, idle_bars: Bars) -> pd.DataFrame:
    """Put the rows without trading back, marked as unused, with all their prices at the last adjusted close."""
    if not len(idle_bars):
        return table
    idle_table = idle_bars.to_table().filter(table.columns).assign(used=False)
    if "close" in table:
        last_close = table["close"].to_numpy()[table["time"].searchsorted(idle_table["time"]) - 1]
        idle_table = idle_table.assign(**{name: last_close for name in PRICE_ROLES if name in table})
    return pd.concat([table, idle_table]).sort_values("time", ignore_index=True)


def _check_prices(
    bars: Bars, asset: Asset, scale: Floats, user_kept: Flags, real_moves: Flags, check: DataCheck
) -> dict[str, Flags]:
    """Repair opens, highs and lows in place, and return the rows with a suspect close, keyed by the reason.

    `scale` is each return's robust scale. `user_kept` and `real_moves` flag the rows that the user has confirmed, in
    `keep_rows` and with a ratio of 1 in `splits`.
    """
    check.note("zero_return", bars.time[bars["close"] == previous(bars["close"])])
    if "open" in bars and not bars.intraday:
        check.note("stale_open", bars.time[bars["open"] == previous(bars["close"])])
    ranges.refuse_mixed_adjustment(bars, asset)
    ranges.check_alignment(bars, asset, check)
    outside = ranges.repair_ranges(bars, scale, user_kept, check)
    jumps = check_jumps(bars, asset, scale, user_kept | real_moves, outside, check)
    ranges.complete_ranges(bars, user_kept, check)
    return {"the close lies far outside the bar's high-low": outside, "a price is far from its neighbours": jumps}


def _stop_at_suspected_actions(bars: Bars, settled: Flags, check: DataCheck) -> None:
    """Stop the asset if a column that was not used, such as a split factor, accounts for a jump in the price.

    `settled` flags the rows that a setting already covers. The stop goes first in the list, since a column of the file
    is better evidence than any guess from the prices.
    """
    for action in check.suspected_actions:
        rows = bars.time.isin(action.times) & ~settled
        if rows[1:].any():  # The first row has no return.
            check.note("explained_jumps", bars.time[rows])
            check.stops.insert(0, action.notice)


def _note_calendar_findings(bars: Bars, asset: Asset, check: DataCheck) -> None:
    """Record gaps, missing sessions and unusual weekend rows for the audit. Nothing is changed."""
    missing = missing_sessions(bars.local_time, bars.spacing, asset.market)
    check.note("gaps", bars.time[follows_pause(bars.local_time, bars.spacing) & np.isnan(missing)])
    if np.isfinite(missing).any():
        check.note("missing_sessions", bars.time[missing > 0])
    if not bars.intraday:
        weekday = weekdays(bars.local_time)
        trades_weekends = min((weekday == SATURDAY).mean(), (weekday == SUNDAY).mean()) > NORMAL_WEEKEND_DAY_SHARE
        check.note("weekend_rows", bars.time[(weekday >= SATURDAY) & (bars.spacing <= DAY and not trades_weekends)])
