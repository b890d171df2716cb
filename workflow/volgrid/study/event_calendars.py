"""Read a calendar of scheduled events. A column that could change its meaning stops the file."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from volgrid.core.errors import VolgridError, about
from volgrid.core.settings import Name
from volgrid.core.wording import listing
from volgrid.io.names import TICKER
from volgrid.io.records import OtherColumn, Records, read_records
from volgrid.io.source import Source

LAYOUT = "write `date` above its dates, or name their column with `columns: {date: NAME}`"
# In days: the longest usual gap of one kind of event. In a steady rhythm, most gaps differ by under this share.
LONGEST_GAP, STEADY = 100, 0.15


class Events(Source):
    """A calendar such as results days: a file with the column `date`, and optionally `symbol` and `known_from`."""

    roles = ("date", "symbol", "known_from")

    name: Name = Field(description="The calendar's name.")
    notice: int = Field(14, ge=0, le=3650, description="Days ahead that an event without `known_from` is known.")


@dataclass(frozen=True)
class Calendar:
    """`table` has `date`, `known_from` and `symbol`, which is empty for an event of every asset.

    `unused` names the files' further columns. `could_be_symbols` are those of a file without symbols, by date.
    """

    table: pd.DataFrame
    unused: list[str]
    could_be_symbols: list[OtherColumn]

    def of(self, names: Collection[str]) -> pd.DataFrame:
        """The events of an asset that goes by any of these names."""
        return self.table[self.table["symbol"].str.upper().isin({"", *map(str.upper, names)})]


def read_events(events: Events, frame: pd.DataFrame | None = None) -> Calendar:
    tables, unused, unnamed = [], [], []
    with about(f"events {events.name}"):
        for given in map(Path, events.path) if frame is None else [frame]:
            records = read_records(given, ["date"], ["symbol", "known_from"], events, LAYOUT)
            _refuse_second_dates(records, events)
            times = {
                role: own.dt.normalize() for role, own in records.times("date", "known_from", in_utc=False).items()
            }
            if times["date"].isna().any():
                raise VolgridError(f"line {times['date'].isna().idxmax()} has no date; correct or delete it")
            by_notice = times["date"] - pd.Timedelta(days=events.notice)
            symbols = records.labels("symbol") if "symbol" in records else ""
            known = times.get("known_from", by_notice).fillna(by_notice)
            tables.append(pd.DataFrame({"date": times["date"], "known_from": known, "symbol": symbols}))
            _refuse_mixed_kinds(tables[-1], records, events)
            unused += [f"{name} of {events.name}" for name in records.check.found.get("unused", [])]
            unnamed += [] if "symbol" in records else [_by_date(other, times["date"]) for other in records.others]
    return Calendar(pd.concat(tables, ignore_index=True), unused, unnamed)


def _by_date(other: OtherColumn, dates: pd.Series) -> OtherColumn:
    return replace(other, values=other.values.set_axis(dates[other.values.index]))


def _refuse_second_dates(records: Records, events: Events) -> None:
    for other in records.others:
        if other.holds_dates and "date" not in events.columns:
            known = (
                ""
                if "known_from" in records
                else f" if they were announced then, {events.offer_columns(known_from=other.label)};"
            )
            raise VolgridError(
                f"the column {other.label} holds dates too. If the events fall on those, set "
                f"{events.offer_columns(date=other.label)};{known} if neither, {events.offer_ignoring([other.label])}"
            )


def _refuse_mixed_kinds(table: pd.DataFrame, records: Records, events: Events) -> None:
    """Stop at a column whose values part the rows into calendars of their own, or into days with and without events."""
    gap, scatter = _rhythm(table, ["symbol"])
    for other in records.others:
        kinds = table.assign(kind=other.values).fillna({"kind": ""})
        counts = kinds["kind"].value_counts()
        if len(counts) < 2 or counts.iloc[1] < 4:
            continue
        own_gap, own_scatter = _rhythm(kinds, ["symbol", "kind"])
        is_flag = gap <= 1 and len(counts) == 2
        if is_flag or (1.2 * gap < own_gap <= LONGEST_GAP and own_scatter < STEADY < scatter / 2):
            raise VolgridError(
                f"the column {other.label} parts the rows into kinds, such as {listing(list(counts.index[:3]))}. Keep "
                f"one kind in a calendar. If it names the assets, set {events.offer_columns(symbol=other.label)}; if "
                f"every row is the same kind of event, {events.offer_ignoring([other.label])}"
            )


def _rhythm(table: pd.DataFrame, keys: list[str]) -> tuple[float, float]:
    """The median gap in days between the events of a group, and its median relative change from one to the next."""
    table = table.drop_duplicates([*keys, "date"]).sort_values("date")
    gaps = table.groupby(keys)["date"].diff().dt.days
    changes = table.assign(gap=np.log(gaps)).groupby(keys)["gap"].diff().abs()
    return gaps.median(), changes.median()


def check_calendar(events: Events, calendar: Calendar, names: Collection[str]) -> None:
    """Refuse a calendar that fits none of the assets' names and symbols, or that may give them each other's events."""
    with about(f"events {events.name}"):
        if calendar.of(names).empty:
            raise VolgridError(
                f"none is for {listing(names)}; give the asset the `name` that the calendar uses, such as "
                f"{calendar.table['symbol'].iloc[0]}, or remove the calendar"
            )
        for other in calendar.could_be_symbols:
            values = other.values
            is_ticker = not other.holds_numbers and values.str.fullmatch(TICKER).all()
            tells_apart = is_ticker and (values.groupby(level=0).nunique() > 1).any()
            if tells_apart or values.str.upper().isin([name.upper() for name in names]).any():
                raise VolgridError(
                    f"the column {other.label} may hold symbols. If it does, set "
                    f"{events.offer_columns(symbol=other.label)}; if every event is for every asset, "
                    f"{events.offer_ignoring([other.label])}"
                )
