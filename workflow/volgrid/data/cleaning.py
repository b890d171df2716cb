"""Turn a parsed table into bars. No step changes a return or a range by what comes after it."""

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, previous
from volgrid.core.robust_scale import robust_scale
from volgrid.core.times import DAY, weekdays
from volgrid.data import corporate_actions, ranges, selection, units
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.calendar import gaps, missing_sessions, periods_spanned
from volgrid.data.futures import roll
from volgrid.data.idle import check_weekends, idle_rows, is_unfinished, without_repeats
from volgrid.data.jumps import added_by_adjustment, check_jumps
from volgrid.data.sessions import NOW, AsOf
from volgrid.io.data_check import DataCheck
from volgrid.io.names import CONTRACT_KEYS, PRICES


def clean(table: pd.DataFrame, asset: Asset, check: DataCheck, as_of: AsOf = NOW) -> pd.DataFrame:
    """Repair what a row and the rows before it prove wrong. What stays doubtful goes to `check.stops`.

    The column `used` is False for rows without trading and for an unfinished last row, which make no period.
    """
    contracts = table.filter(CONTRACT_KEYS)
    bars = Bars.of(table.drop(columns=contracts.columns))
    file_ends = bars.clock[-1]
    wanted = selection.wanted_rows(bars, asset, as_of, check)
    bars = bars.only(wanted)
    if "contract" in contracts:
        bars = roll(bars, contracts[wanted], asset, check)
        asset = asset.model_copy(update={"has_splits": False})
    bars = selection.one_row_a_time(bars, asset, check)
    units.settle_kind(bars, asset)
    if "return" in bars:
        units.convert_returns(bars, asset)
    bars = selection.drop_missing(bars, asset, check)
    bars = without_repeats(bars, asset, check)
    selection.check_frequency(bars, asset, check)
    check_weekends(bars, asset, check)
    idle = idle_rows(bars, asset) & ~bars.named_in(asset.keep_rows)
    # The first row stays, so that something does.
    idle[0] = False
    check.note("no_trading", bars.time[idle])
    resting, bars = bars.only(idle), bars.only(~idle)
    if asset.close_from_next_open:
        corporate_actions.apply_adjusted_close(bars, check)
        bars = corporate_actions.close_from_next_open(bars, check)

    raw_close = bars["close"]
    corporate_actions.apply_adjusted_close(bars, check)
    adjusted_close = bars["close"]
    confirmed = corporate_actions.apply_splits(bars, asset, check)
    corporate_actions.apply_previous_close(bars, check)
    units.convert_measures(bars, asset, check)

    kept = bars.named_in(asset.keep_rows)
    spanned = periods_spanned(bars.clock, bars.step, asset.market)
    usual = robust_scale(bars["close"]) * np.sqrt(spanned)
    doubtful = {
        "its date is in the future, after a gap": _after_today(bars),
        "its realized measure leaps, and nothing else does": units.measure_spikes(bars),
    }
    if "close" in bars:
        doubtful |= _check_prices(bars, asset, usual, kept, confirmed, check)
        doubtful["the adjusted close jumps, and the close does not"] = added_by_adjustment(
            raw_close, adjusted_close, usual
        )
    _stop_at_clues(bars, kept | bars.named_in(tuple(asset.splits)), check)
    selection.stop_at_doubtful_rows(bars, asset, doubtful, kept | confirmed, check)
    _note_calendar(bars, asset, check)
    used = np.ones(len(bars), dtype=bool)
    used[-1] = not (bars.clock[-1] == file_ends and not kept[-1] and is_unfinished(bars, asset, as_of, check))
    return _with_idle_rows(bars.frame().assign(used=used), resting)


def _after_today(bars: Bars) -> Flags:
    """A mistyped year. Simulated prices run into the future too, but without a gap."""
    future = bars.clock > (pd.Timestamp.now() + DAY).to_datetime64()
    return future & gaps(bars.clock, bars.step)[future.argmax()]


def _with_idle_rows(frame: pd.DataFrame, idle: Bars) -> pd.DataFrame:
    """Put the rows without trading back, at the adjusted close before them."""
    if not len(idle):
        return frame
    rows = idle.frame().filter(frame.columns).assign(used=False)
    if "close" in frame:
        close = frame["close"].to_numpy()[frame["time"].searchsorted(rows["time"]) - 1]
        rows = rows.assign(**{name: close for name in PRICES if name in frame})
    return pd.concat([frame, rows]).sort_values("time", ignore_index=True)


def _check_prices(
    bars: Bars, asset: Asset, usual: Floats, kept: Flags, confirmed: Flags, check: DataCheck
) -> dict[str, Flags]:
    """Repair opens, highs and lows, and return the rows with a doubtful close, by the reason."""
    check.note("zero_return", bars.time[bars["close"] == previous(bars["close"])])
    if "open" in bars and not bars.intraday:
        check.note("stale_open", bars.time[bars["open"] == previous(bars["close"])])
    ranges.refuse_other_basis(bars, asset)
    ranges.check_alignment(bars, asset, check)
    outside = ranges.repair_ranges(bars, usual, kept, check)
    jumps = check_jumps(bars, asset, usual, kept | confirmed, outside, check)
    ranges.complete_ranges(bars, kept, check)
    return {"the close lies far outside the bar's high-low": outside, "a price is far from its neighbours": jumps}


def _stop_at_clues(bars: Bars, settled: Flags, check: DataCheck) -> None:
    """An unused column's account of a jump comes first, since it is better than any guess from the prices."""
    for clue in check.clues:
        if (rows := bars.time.isin(clue.times) & ~settled)[1:].any():
            check.note("explained_jumps", bars.time[rows])
            check.stops.insert(0, clue.stop)


def _note_calendar(bars: Bars, asset: Asset, check: DataCheck) -> None:
    missing = missing_sessions(bars.clock, bars.step, asset.market)
    check.note("gaps", bars.time[gaps(bars.clock, bars.step) & np.isnan(missing)])
    if np.isfinite(missing).any():
        check.note("missing_sessions", bars.time[missing > 0])
    if not bars.intraday:
        days = weekdays(bars.clock)
        every_day = min((days == 5).mean(), (days == 6).mean()) > 0.05
        check.note("weekend_rows", bars.time[(days >= 5) & (bars.step <= DAY and not every_day)])
