"""Calendars of scheduled events, and how they join an asset's periods."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from volgrid.arrays import Ints
from volgrid.errors import VolgridError, about
from volgrid.io.reader import read_columns
from volgrid.io.source import Source
from volgrid.models.events import FURTHEST_STEP, weekmask
from volgrid.settings import Name
from volgrid.times import step

DAY = np.timedelta64(1, "D")


class Events(Source):
    """A calendar such as results days: a file with the column `date`, and optionally `symbol` and `known_from`."""

    name: Name = Field(description="The calendar's name.")
    notice: int = Field(14, ge=0, le=3650, description="Days ahead that an event without `known_from` is known.")


def read_events(events: Events, frame: pd.DataFrame | None = None) -> pd.DataFrame:
    """`date`, `known_from` and `symbol`, which is empty for an event of every asset."""
    with about(f"events {events.name}"):
        tables = (
            read_columns(given, "date", [], ["symbol"], events.date_format, ["known_from"], events)
            for given in (map(Path, events.path) if frame is None else [frame])
        )
        frame = pd.concat(tables, ignore_index=True)
        dates = pd.to_datetime(frame["date"]).dt.tz_localize(None).dt.normalize()
        known = pd.to_datetime(frame.get("known_from", dates.where(dates.isna()))).dt.tz_localize(None).dt.normalize()
        known = known.fillna(dates - pd.Timedelta(days=events.notice))
        symbols = frame["symbol"].fillna("").astype("str").str.strip() if "symbol" in frame else ""
        return pd.DataFrame({"date": dates, "known_from": known, "symbol": symbols}).dropna(subset="date")


def events_of(table: pd.DataFrame, names: set[str]) -> pd.DataFrame:
    """The events of an asset that goes by any of these names."""
    return table[table["symbol"].str.upper().isin({"", *map(str.upper, names)})]


def event_marks(events: pd.DataFrame, times: pd.Series) -> Ints:
    """For each period, bit k is set if an event was then known to fall k periods later.

    Later holidays are not known at that time, so the periods ahead are counted as weekdays.
    """
    if step(times) != pd.Timedelta(days=1):
        raise VolgridError("events need daily periods; remove them from this study")
    days = times.to_numpy("datetime64[D]")
    marks, mask = np.zeros(len(days), dtype=np.int64), weekmask(days)
    for date, known in events[["date", "known_from"]].to_numpy("datetime64[D]"):
        row, first = np.searchsorted(days, [date, known])
        if 0 < row < len(days) and first <= row and days[row] - date < 5 * DAY:
            marks[row] |= 1
        before = np.arange(max(first, row - FURTHEST_STEP), row)
        steps = np.busday_count(days[before] + DAY, date, weekmask=mask) + 1
        near = steps <= FURTHEST_STEP
        marks[before[near]] |= 1 << steps[near]
    return marks


def upcoming_events(name: str, events: pd.DataFrame, times: pd.Series) -> list[tuple[int, str]]:
    """The step and a sentence for each event that is known at the last period and whose move may be still to come."""
    days = times.to_numpy("datetime64[D]")
    known = events[(events["date"] >= days[-1]) & (events["known_from"] <= days[-1])]
    dates = np.unique(known["date"].to_numpy("datetime64[D]"))
    steps = np.busday_count(days[-1] + DAY, dates, weekmask=weekmask(days)) + 1
    return [
        (max(int(ahead), 1), f"The event {name} of {date} falls within the horizon.")
        for ahead, date in zip(np.where(dates > days[-1], steps, 1), dates, strict=True)
        if ahead <= FURTHEST_STEP
    ]
