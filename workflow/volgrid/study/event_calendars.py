"""Read a calendar of scheduled events, such as earnings dates, from the file that a study's `events` entry names.

A further column could change what the calendar means: it may hold other dates, symbols, or kinds of event. A file
with such a column is refused until the user gives the column a role or ignores it. `data.events` then marks the
events in each asset's periods.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.core.settings import Name
from volgrid.core.wording import join_names
from volgrid.io.column_names import TICKER_PATTERN
from volgrid.io.records import OtherColumn, Records, read_records
from volgrid.io.source import Source

NO_HEADER_ADVICE = "write `date` above its dates, or name their column with `columns: {date: NAME}`"
# A column can divide a calendar into kinds only if two of its values have this many rows, enough to show a spacing.
MIN_EVENTS_PER_KIND = 4
# The events of one kind must be over this many times as far apart as all events together.
MIN_GAP_RATIO = 1.2
# They must also recur within this many days, as quarterly events do. Labels such as Q1 to Q4 recur only yearly.
MAX_GAP_DAYS = 100
# A spacing is regular if the median change from one gap to the next, in logs, is below this. It is irregular
# if that change is over twice this.
MAX_REGULAR_GAP_CHANGE = 0.15


class Events(Source):
    """A calendar such as results days: a file with the column `date`, and optionally `symbol` and `known_from`."""

    roles = ("date", "symbol", "known_from")

    name: Name = Field(description="The calendar's name.")
    notice: int = Field(
        default=14, ge=0, le=3650, description="Days ahead that an event without `known_from` is known."
    )


@dataclass(frozen=True)
class EventCalendar:
    """The events of one calendar.

    Attributes
    ----------
    table
        A row for each event, with its `date`, the date from which models may use it (`known_from`), and its
        `symbol`, which is blank for an event of every asset.
    unused
        The files' columns and sheets that were not used, as the data check names them.
    possible_symbol_columns
        The unused columns of files that have no symbol column, with their values indexed by the events' dates.
    """

    table: pd.DataFrame
    unused: list[str]
    possible_symbol_columns: list[OtherColumn]

    def for_asset(self, names: Collection[str]) -> pd.DataFrame:
        """Return the events of an asset that goes by any of these names or symbols, in any case."""
        return self.table[self.table["symbol"].str.upper().isin({"", *map(str.upper, names)})]


def read_events(events: Events, frame: pd.DataFrame | None = None) -> EventCalendar:
    """Read a calendar from its files, or from `frame` if the user passed a DataFrame in place of a path."""
    files = list(map(Path, events.path)) if frame is None else [frame]
    with prefix_errors(f"events {events.name}"):
        calendars = [_read_file(file, events) for file in files]
    return EventCalendar(
        table=pd.concat([calendar.table for calendar in calendars], ignore_index=True),
        unused=[name for calendar in calendars for name in calendar.unused],
        possible_symbol_columns=[column for calendar in calendars for column in calendar.possible_symbol_columns],
    )


def _read_file(file: Path | pd.DataFrame, events: Events) -> EventCalendar:
    records = read_records(file, ["date"], ["symbol", "known_from"], events, NO_HEADER_ADVICE)
    _refuse_other_dates(records, events)
    times = records.times("date", "known_from", in_utc=False)
    dates = times["date"].dt.normalize()
    if dates.isna().any():
        raise VolgridError(f"line {dates.isna().idxmax()} has no date; correct or delete it")
    known_by_notice = dates - pd.Timedelta(days=events.notice)
    table = pd.DataFrame(
        {
            "date": dates,
            "known_from": times.get("known_from", known_by_notice).dt.normalize().fillna(known_by_notice),
            "symbol": records.labels("symbol") if "symbol" in records else "",
        }
    )
    _refuse_mixed_kinds(table, records, events)
    return EventCalendar(
        table,
        unused=[f"{name} of {events.name}" for name in records.check.findings["unused"]],
        possible_symbol_columns=[
            replace(other, values=other.values.set_axis(dates[other.values.index]))
            for other in records.other_columns
            if "symbol" not in records
        ],
    )


def _refuse_other_dates(records: Records, events: Events) -> None:
    """Raise if an unused column holds dates too, unless the user has said which column has the events' dates."""
    for other in records.other_columns:
        if other.holds_dates and "date" not in events.columns:
            advice = f"If the events fall on those, set {events.offer_columns(date=other.label)}"
            if "known_from" not in records:
                advice += f"; if they were announced then, {events.offer_columns(known_from=other.label)}"
            raise VolgridError(
                f"the column {other.label} holds dates too. {advice}; "
                f"if neither, {events.offer_ignoring([other.label])}"
            )


def _refuse_mixed_kinds(table: pd.DataFrame, records: Records, events: Events) -> None:
    """Raise if an unused column shows that the rows are not all the same kind of event.

    Either the file lists every day, and the column flags those that have an event. Or the file interleaves several
    calendars: the events with one value of the column are regularly spaced, while all events together are not.
    """
    gap_days, gap_change = _spacing(table, ["symbol"])
    for other in records.other_columns:
        with_kinds = table.assign(kind=other.values).fillna({"kind": ""})
        counts = with_kinds["kind"].value_counts()
        if (counts >= MIN_EVENTS_PER_KIND).sum() < 2:
            continue
        kind_gap_days, kind_gap_change = _spacing(with_kinds, ["symbol", "kind"])
        is_daily_flag = gap_days <= 1 and len(counts) == 2
        is_interleaved = (
            MIN_GAP_RATIO * gap_days < kind_gap_days <= MAX_GAP_DAYS
            and kind_gap_change < MAX_REGULAR_GAP_CHANGE
            and gap_change > 2 * MAX_REGULAR_GAP_CHANGE
        )
        if is_daily_flag or is_interleaved:
            raise VolgridError(
                f"the column {other.label} parts the rows into kinds, such as {join_names(list(counts.index[:3]))}. "
                "Keep one kind in a calendar. If it names the assets, set "
                f"{events.offer_columns(symbol=other.label)}; if every row is the same kind of event, "
                f"{events.offer_ignoring([other.label])}"
            )


def _spacing(table: pd.DataFrame, group_by: list[str]) -> tuple[float, float]:
    """Return the median gap in days between a group's events, and the median of |log(gap / previous gap)|."""
    table = table.drop_duplicates([*group_by, "date"]).sort_values("date")
    gap_days = table.groupby(group_by)["date"].diff().dt.days
    gap_changes = table.assign(log_gap=np.log(gap_days)).groupby(group_by)["log_gap"].diff().abs()
    return gap_days.median(), gap_changes.median()


def check_calendar(events: Events, calendar: EventCalendar, names: Collection[str]) -> None:
    """Refuse a calendar that fits none of the assets, or that may give them each other's events.

    `names` are the names and symbols of all the study's assets.
    """
    with prefix_errors(f"events {events.name}"):
        if calendar.for_asset(names).empty:
            raise VolgridError(
                f"none is for {join_names(names)}; give the asset the `name` that the calendar uses, such as "
                f"{calendar.table['symbol'].iloc[0]}, or remove the calendar"
            )
        # A column may hold symbols if it names one of the assets, or has several tickers on one date.
        for other in calendar.possible_symbol_columns:
            names_an_asset = other.values.str.upper().isin([name.upper() for name in names]).any()
            holds_tickers = not other.holds_numbers and other.values.str.fullmatch(TICKER_PATTERN).all()
            if names_an_asset or (holds_tickers and (other.values.groupby(level=0).nunique() > 1).any()):
                raise VolgridError(
                    f"the column {other.label} may hold symbols. If it does, set "
                    f"{events.offer_columns(symbol=other.label)}; if every event is for every asset, "
                    f"{events.offer_ignoring([other.label])}"
                )
