"""Choose the rows to use: between `start` and `end`, one for each time, with a value, and of one frequency."""

import numpy as np

from volgrid.core.arrays import Flags, run_length
from volgrid.core.errors import Notice, VolgridError
from volgrid.core.times import ONE_DAY, weekdays, within
from volgrid.data.asset import Asset, DatedSource
from volgrid.data.bars import Bars
from volgrid.data.sessions import AsOf, exchange_code, sessions_of
from volgrid.io.data_check import DataCheck
from volgrid.io.names import MEASURES, PRICES
from volgrid.io.offers import dates_of, written

# More periods than this without a value, at the end of the data, stop the asset.
LONGEST_MISSING_END = 5
MOST_NEGATIVE_ROWS = 5
# The shortest and longest spacing in days, and how many such spacings in a row establish the frequency.
FREQUENCIES = {
    "intraday": (0, 0.5, 4),
    "daily": (0.9, 4, 8),
    "weekly": (6, 8, 4),
    "monthly": (27, 34, 3),
    "quarterly": (88, 95, 3),
}


CHOOSE_A_ROW = "Choose the row that counts, in the file's order, with `repeated_dates: last` or `repeated_dates: first`"


def wanted_rows(bars: Bars, asset: Asset, as_of: AsOf, check: DataCheck) -> Flags:
    inside = within(bars.clock, asset.start, asset.end)
    if not inside.any():
        raise VolgridError(f"no row lies between `start` and `end`; the file covers {bars.date(0)} to {bars.date(-1)}")
    inside &= ~_not_closed(bars, inside, asset, as_of, check)
    if not inside.any():
        raise VolgridError(f"its first row, of {bars.date(0)}, comes after the close that is expected; check --as-of")
    dropped = inside & bars.named_in(asset.drop_rows)
    check.note("dropped_rows", bars.time[dropped])
    if asset.drop_weekends and not bars.intraday:
        weekend = inside & ~dropped & (weekdays(bars.clock) >= 5)
        check.note("no_trading", bars.time[weekend])
        dropped |= weekend
    if (dropped == inside).all():
        raise VolgridError("`drop_rows` or `drop_weekends` leaves no row; remove it")
    return inside & ~dropped


def _not_closed(bars: Bars, inside: Flags, asset: Asset, as_of: AsOf, check: DataCheck) -> Flags:
    """The rows after the close that an update expects, and the daily row of a session that is still under way."""
    sessions, days = sessions_of(asset.market), bars.clock.astype("datetime64[D]")
    unclosed = inside & sessions.unclosed(days) & ~bars.named_in(asset.keep_rows) & (not bars.intraday)
    later = np.zeros(len(bars), dtype=bool)
    if as_of.day:
        later = inside & (days > np.datetime64(as_of.day))
    elif as_of.is_update and exchange_code(asset.market):
        later = inside & (days > sessions.next_to_close())
    # In prices that run on into the future, as simulated ones may, today's row is like any other.
    unclosed &= ~later & (unclosed | later | ~inside)[unclosed.argmax() :].all()
    if later.any():
        check.note("later_rows", bars.time[later])
    if unclosed.any():
        check.note("session_open", bars.time[unclosed])
    return later | unclosed


def one_row_a_time(bars: Bars, source: DatedSource, check: DataCheck) -> Bars:
    """The reader has merged the rows that agree, so these conflict."""
    surplus = bars.time.duplicated(keep=source.repeated_dates or "first")
    if surplus.any() and not source.repeated_dates:
        repeated = sorted(set(bars.moments(surplus)))
        text = f"duplicate times have conflicting values: {dates_of(repeated[:20])}{' and more' * (len(repeated) > 20)}"
        advice = f"{CHOOSE_A_ROW}. If the data hold several tickers, name their column in `columns` and set `symbol`"
        advice += "; if a clock change repeats an hour, set `timezone`" * bars.intraday
        raise VolgridError(Notice("repeated_dates", text, advice, tuple(repeated)))
    check.note("repeated_dates", bars.time[surplus])
    return bars.only(~surplus)


def drop_missing(bars: Bars, asset: Asset, check: DataCheck) -> Bars:
    """Drop the rows that have no close or, in a file without prices, no measure."""
    measures = [name for name in MEASURES if name in bars]
    needed = [name for name in ("close", "adj_close") if name in bars] or measures[:1]
    if not needed:
        raise VolgridError("the data have no close, return or realized measure; name the column with `columns`")
    negative = bars["close"] < 0
    _refuse_levels_through_zero(bars, negative)
    prices = [name for name in (*PRICES, "adj_close") if name in bars]
    check.note("non_positive", bars.time[(bars.stacked(prices) <= 0).any(axis=0)])
    for name in (*prices, "previous_close"):
        bars.discard((bars[name] <= 0) | np.isinf(bars[name]), name)
    for name in (*MEASURES, *bars.own_measures, "volume"):
        bars.discard((bars[name] < 0) | np.isinf(bars[name]), name)
    missing = np.isnan(bars.stacked(needed).sum(axis=0))
    if missing.all():
        raise VolgridError(f"no row has a positive {' and '.join(needed)}; name the right column with `columns`")
    _stop_at_lost_prices(bars, missing, negative, " or ".join(needed), asset, check)
    check.note("missing_close" if "close" in bars else "missing_measure", bars.time[missing])
    bars = bars.only(~missing)
    if others := [name for name in ("open", "high", "low") if name in bars]:
        check.note("missing_open_high_low", bars.time[np.isnan(bars.stacked(others).sum(axis=0))])
    return bars


def _refuse_levels_through_zero(bars: Bars, negative: Flags) -> None:
    if negative.sum() > MOST_NEGATIVE_ROWS:
        raise VolgridError(
            f"these are not prices, since they cross zero: the close is negative on {negative.sum():,} rows, from "
            f"{written(bars.moments(negative)[0])}. A yield, a spread or a power price has no log return; supply the "
            "price or the returns of something that can be held"
        )


def _stop_at_lost_prices(
    bars: Bars, missing: Flags, negative: Flags, name: str, asset: Asset, check: DataCheck
) -> None:
    last = int(np.flatnonzero(~missing)[-1])
    lost = len(np.unique(bars.clock[last + 1 :].astype("datetime64[D]")))
    if negative[last:].any() or lost > LONGEST_MISSING_END:
        cause = "is negative, which has no log return," if negative[last:].any() else "is missing or zero"
        check.stop(
            "missing_close",
            bars.moments(np.arange(last + 1, len(bars))),
            f"the {name} {cause} from {bars.date(last + 1)} to the last row, so a forecast would start "
            "from an old price",
            f"Supply positive values, or accept that with {asset.offer('end', bars.moment(last))}",
        )
    elif negative.any():
        dates, resumes = bars.moments(negative), bars.moment(np.flatnonzero(negative)[-1] + 1)
        check.stop(
            "non_positive",
            dates,
            f"the close is negative on {dates_of(dates)}, and has no log return there",
            f"Take the return across it, with {asset.offer_rows('drop_rows', dates)}, or use what follows, with "
            f"{asset.offer('start', resumes)}. For a future, a file of its contracts avoids it",
        )


def stop_at_doubtful_rows(
    bars: Bars, source: DatedSource, doubtful: dict[str, Flags], kept: Flags, check: DataCheck
) -> None:
    """`doubtful` has the rows by the reason."""
    reported, lines = kept.copy(), []
    for reason, flags in doubtful.items():
        if (rows := flags & ~reported).any():
            lines.append(f"doubtful row on {dates_of(bars.moments(rows))}: {reason}")
        reported |= flags
    rows = reported & ~kept
    check.note("doubtful_rows", bars.time[rows])
    if lines:
        dates = bars.moments(rows)
        check.stop(
            "doubtful_rows",
            dates,
            "; ".join(lines),
            f"Correct the file, or leave out what is wrong with {source.offer_rows('drop_rows', dates)}. "
            f"If the values are right, set {source.offer_rows('keep_rows', dates)}",
        )


def check_frequency(bars: Bars, asset: Asset, check: DataCheck) -> None:
    """Stop where, say, weekly bars are followed by daily ones."""
    days = np.diff(bars.clock) / ONE_DAY
    kinds = np.full(len(days), -1)
    for kind, (shortest, longest, needed) in enumerate(FREQUENCIES.values()):
        kinds[run_length((days >= shortest) & (days <= longest)) >= needed] = kind
    established = np.flatnonzero(kinds >= 0)
    changes = np.flatnonzero(np.diff(kinds[established]))
    if not len(changes):
        return
    ends, begins = established[changes[0]], established[changes[-1] + 1]
    names = list(FREQUENCIES)
    start = bars.moment(begins + 2 - FREQUENCIES[names[kinds[begins]]][2])
    check.note("frequency_change", [start])
    check.stop(
        "frequency_change",
        [start],
        f"the bars change their frequency: they are {names[kinds[ends]]} at first, and {names[kinds[begins]]} from "
        f"{written(start)}",
        f"Use the last part, with {asset.offer('start', start)}, or the first, with "
        f"{asset.offer('end', bars.moment(ends + 1))}",
    )
