"""The steps of cleaning that choose which rows to use.

The rows must lie between the asset's `start` and `end`, have one row for each time, have a usable value, and be of one
frequency. What is dropped is recorded in the `DataCheck`. Where dropping rows would mislead, a *stop* is recorded
instead: the asset gets no forecast, and the message offers the settings that would settle the case.
"""

from typing import NamedTuple

import numpy as np

from volgrid.core.arrays import Flags, run_length
from volgrid.core.errors import Notice, VolgridError
from volgrid.core.times import ONE_DAY, SATURDAY, is_between, weekdays
from volgrid.data.asset import Asset, DatedSource
from volgrid.data.bars import Bars
from volgrid.data.sessions import AsOf, exchange_code, sessions_of
from volgrid.io.column_names import MEASURE_ROLES, PRICE_ROLES
from volgrid.io.data_check import DataCheck
from volgrid.io.setting_offers import format_moment, format_moments

# More days or periods than this without a value, at the end of the data, stop the asset, since its forecast would be
# old.
MAX_MISSING_AT_END = 5
# A few negative closes may be typos or a future's settlement. More than this suggest a yield or a spread.
MAX_NEGATIVE_CLOSES = 5
# A message lists at most this many repeated times, since a file of several tickers repeats them all.
MAX_REPEATS_LISTED = 20
REPEATED_DATES_ADVICE = (
    "Choose the row that counts, in the file's order, with `repeated_dates: last` or `repeated_dates: first`"
)


class BarFrequency(NamedTuple):
    """Bars have this frequency once `min_run` successive spacings lie between `min_days` and `max_days`."""

    name: str
    min_days: float
    max_days: float
    min_run: int


# The bounds allow for clock changes, weekends and holidays. The runs keep a few irregular rows from counting.
FREQUENCIES = (
    BarFrequency("intraday", min_days=0, max_days=0.5, min_run=4),
    BarFrequency("daily", min_days=0.9, max_days=4, min_run=8),
    BarFrequency("weekly", min_days=6, max_days=8, min_run=4),
    BarFrequency("monthly", min_days=27, max_days=34, min_run=3),
    BarFrequency("quarterly", min_days=88, max_days=95, min_run=3),
)


def wanted_rows(bars: Bars, asset: Asset, as_of: AsOf, check: DataCheck) -> Flags:
    """Flag the rows that remain after `start`, `end`, `drop_rows` and `drop_weekends`, and that are not too new."""
    in_span = is_between(bars.local_time, asset.start, asset.end)
    if not in_span.any():
        raise VolgridError(
            f"no row lies between `start` and `end`; the file covers {bars.date_text(0)} to {bars.date_text(-1)}"
        )
    in_span &= ~_too_new(bars, in_span, asset, as_of, check)
    if not in_span.any():
        raise VolgridError(
            f"its first row, of {bars.date_text(0)}, comes after the close that is expected; check --as-of"
        )
    dropped = in_span & bars.listed_in(asset.drop_rows)
    check.note("dropped_rows", bars.time[dropped])
    if asset.drop_weekends and not bars.intraday:
        weekend = in_span & ~dropped & (weekdays(bars.local_time) >= SATURDAY)
        check.note("no_trading", bars.time[weekend])
        dropped |= weekend
    if (dropped == in_span).all():
        raise VolgridError("`drop_rows` or `drop_weekends` leaves no row; remove it")
    return in_span & ~dropped


def _too_new(bars: Bars, in_span: Flags, asset: Asset, as_of: AsOf, check: DataCheck) -> Flags:
    """Flag the rows after the close that `volgrid update` expects, and an open session's daily row."""
    sessions = sessions_of(asset.market)
    days = bars.local_time.astype("datetime64[D]")
    later = np.zeros(len(bars), dtype=bool)
    if as_of.day:
        later = in_span & (days > np.datetime64(as_of.day))
    elif as_of.is_update and exchange_code(asset.market):
        later = in_span & (days > sessions.next_to_close())
    unclosed = in_span & sessions.unclosed(days) & ~bars.listed_in(asset.keep_rows) & (not bars.intraday)
    # In prices that run on into the future, as simulated ones may, today's row is like any other.
    ends_the_data = (unclosed | later | ~in_span)[unclosed.argmax() :].all()
    unclosed &= ~later & ends_the_data
    # Unlike most rules, `later_rows` and `session_open` appear in the audit only if they find something.
    if later.any():
        check.note("later_rows", bars.time[later])
    if unclosed.any():
        check.note("session_open", bars.time[unclosed])
    return later | unclosed


def drop_repeated_times(bars: Bars, source: DatedSource, check: DataCheck) -> Bars:
    """Keep one row for each time as `repeated_dates` says, or raise. The reader has already merged identical rows."""
    surplus = bars.time.duplicated(keep=source.repeated_dates or "first")
    if surplus.any() and not source.repeated_dates:
        repeated = sorted(set(bars.timestamps(surplus)))
        more = " and more" if len(repeated) > MAX_REPEATS_LISTED else ""
        text = f"duplicate times have conflicting values: {format_moments(repeated[:MAX_REPEATS_LISTED])}{more}"
        advice = (
            f"{REPEATED_DATES_ADVICE}. If the data hold several tickers, name their column in `columns` and set "
            "`symbol`"
        )
        if bars.intraday:
            advice += "; if a clock change repeats an hour, set `timezone`"
        raise VolgridError(Notice("repeated_dates", text, advice, tuple(repeated)))
    check.note("repeated_dates", bars.time[surplus])
    return bars.select(~surplus)


def drop_missing(bars: Bars, asset: Asset, check: DataCheck) -> Bars:
    """Blank impossible values, and drop the rows that have no close or, in a file without prices, no measure."""
    measures = [name for name in MEASURE_ROLES if name in bars]
    required = [name for name in ("close", "adj_close") if name in bars] or measures[:1]
    if not required:
        raise VolgridError("the data have no close, return or realized measure; name the column with `columns`")
    negative = bars["close"] < 0
    if negative.sum() > MAX_NEGATIVE_CLOSES:
        raise VolgridError(
            f"these are not prices, since they cross zero: the close is negative on {negative.sum():,} rows, from "
            f"{format_moment(bars.timestamps(negative)[0])}. A yield, a spread or a power price has no log return; "
            "supply the price or the returns of something that can be held"
        )

    prices = [name for name in (*PRICE_ROLES, "adj_close") if name in bars]
    check.note("non_positive", bars.time[(bars.stacked(prices) <= 0).any(axis=0)])
    for name in (*prices, "previous_close"):
        bars.discard((bars[name] <= 0) | np.isinf(bars[name]), name)
    for name in (*MEASURE_ROLES, *bars.measure_columns, "volume"):
        bars.discard((bars[name] < 0) | np.isinf(bars[name]), name)

    missing = np.isnan(bars.stacked(required).sum(axis=0))
    if missing.all():
        raise VolgridError(f"no row has a positive {' and '.join(required)}; name the right column with `columns`")
    _stop_at_unusable_closes(bars, missing, negative, " or ".join(required), asset, check)
    check.note("missing_close" if "close" in bars else "missing_measure", bars.time[missing])
    bars = bars.select(~missing)
    other_prices = [name for name in ("open", "high", "low") if name in bars]
    if other_prices:
        check.note("missing_open_high_low", bars.time[np.isnan(bars.stacked(other_prices)).any(axis=0)])
    return bars


def _stop_at_unusable_closes(
    bars: Bars, missing: Flags, negative: Flags, column_name: str, asset: Asset, check: DataCheck
) -> None:
    """Add a stop if any close is negative, or if the data end with too many days that have no usable value."""
    last_usable = int(np.flatnonzero(~missing)[-1])
    days_lost = len(np.unique(bars.local_time[last_usable + 1 :].astype("datetime64[D]")))
    ends_negative = negative[last_usable:].any()
    if ends_negative or days_lost > MAX_MISSING_AT_END:
        cause = "is negative, which has no log return," if ends_negative else "is missing or zero"
        check.stop(
            "missing_close",
            bars.timestamps(np.arange(last_usable + 1, len(bars))),
            f"the {column_name} {cause} from {bars.date_text(last_usable + 1)} to the last row, so a forecast would "
            "start from an old price",
            f"Supply positive values, or accept that with {asset.offer('end', bars.timestamp(last_usable))}",
        )
    elif negative.any():
        dates = bars.timestamps(negative)
        restart = bars.timestamp(np.flatnonzero(negative)[-1] + 1)
        check.stop(
            "non_positive",
            dates,
            f"the close is negative on {format_moments(dates)}, and has no log return there",
            f"Take the return across it, with {asset.offer_rows('drop_rows', dates)}, or use what follows, with "
            f"{asset.offer('start', restart)}. For a future, a file of its contracts avoids it",
        )


def stop_at_suspect_rows(
    bars: Bars, source: DatedSource, suspects: dict[str, Flags], confirmed: Flags, check: DataCheck
) -> None:
    """Add one stop that names every suspect row, apart from those that the user has `confirmed`.

    `suspects` maps each reason to the rows that it applies to. A row is named once, with its first reason.
    """
    unsettled = np.zeros(len(bars), dtype=bool)
    clauses = []
    for reason, rows in suspects.items():
        new_rows = rows & ~confirmed & ~unsettled
        if new_rows.any():
            clauses.append(f"doubtful row on {format_moments(bars.timestamps(new_rows))}: {reason}")
        unsettled |= new_rows
    check.note("doubtful_rows", bars.time[unsettled])
    if clauses:
        dates = bars.timestamps(unsettled)
        check.stop(
            "doubtful_rows",
            dates,
            "; ".join(clauses),
            f"Correct the file, or leave out what is wrong with {source.offer_rows('drop_rows', dates)}. "
            f"If the values are right, set {source.offer_rows('keep_rows', dates)}",
        )


def check_frequency(bars: Bars, asset: Asset, check: DataCheck) -> None:
    """Add a stop if the frequency changes, as when weekly bars are followed by daily bars."""
    # Spacing i lies between rows i and i + 1. Its label is an index into FREQUENCIES, or -1 if none is established.
    spacing_days = np.diff(bars.local_time) / ONE_DAY
    labels = np.full(len(spacing_days), -1)
    for label, frequency in enumerate(FREQUENCIES):
        fits = (spacing_days >= frequency.min_days) & (spacing_days <= frequency.max_days)
        labels[run_length(fits) >= frequency.min_run] = label
    established = np.flatnonzero(labels >= 0)
    changes = np.flatnonzero(np.diff(labels[established]))
    if not len(changes):
        return
    end_of_first, last_established_at = established[changes[0]], established[changes[-1] + 1]
    first_frequency, last_frequency = FREQUENCIES[labels[end_of_first]], FREQUENCIES[labels[last_established_at]]
    # Go back to the first spacing of the run that established the last frequency, and take the row at its end.
    start = bars.timestamp(last_established_at + 2 - last_frequency.min_run)
    check.note("frequency_change", [start])
    check.stop(
        "frequency_change",
        [start],
        f"the bars change their frequency: they are {first_frequency.name} at first, and {last_frequency.name} from "
        f"{format_moment(start)}",
        f"Use the last part, with {asset.offer('start', start)}, or the first, with "
        f"{asset.offer('end', bars.timestamp(end_of_first + 1))}",
    )
