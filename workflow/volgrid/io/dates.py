"""Read a column of dates and times. The format is decided once, from all rows."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NoReturn
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_datetime64_any_dtype

from volgrid.core.errors import VolgridError
from volgrid.io.cells import STORED, BadCells, text_of
from volgrid.io.clocks import localize
from volgrid.io.offers import choices

_MONTH = r"[^\d\s.,/-]{3,9}\.?"
_DAY = (
    rf"\d{{1,4}}[-/. 年] ?\d{{1,2}}[-/. 月] ?\d{{1,4}}日?|\d{{8}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d{{1,2}}"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH},?[-/ ]?\d{{2,4}}"
    rf"|{_MONTH}[-/ ]\d{{1,2}}(?:st|nd|rd|th)?,?[-/ ]\d{{2,4}}"
)
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?|\d{1,2}[- ]?[AaPp][Mm]|\d{6}|\d{4}"
# Abbreviations that have one meaning only, with their hours ahead of UTC.
ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "MSK": 3, "HKT": 8, "JST": 9}
_ZONE = rf"Z|(?:UTC|GMT)?[-+]\d\d:?(?:\d\d)?|UTC|GMT|{'|'.join(ZONE_HOURS)}|[A-Z][a-zA-Z]+/[A-Z][\w/+-]+"
STAMP = rf"^{STORED}?{_WEEKDAY}(?P<day>{_DAY})(?:[T ,]+(?P<clock>{_CLOCK}))? ?(?P<zone>{_ZONE})?$"
COUNT = rf"^{STORED}?(?:\d{{5}}|\d{{9,19}})(?:[.,]\d+)?$"
DAY_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%Y %b %d"),
    *(f"{order} {year}" for order in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d") for year in ("%Y", "%y")),
    "%y %m %d",
)
SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")
LAST_SERIAL_DAY = 73_050  # The end of 2099.
FIRST_UNIX_TIME = 10**8


def looks_like_time(cell: str, date_format: str | None = None) -> bool:
    with suppress(ValueError, re.error):
        if date_format and datetime.strptime(cell.removeprefix(STORED), date_format):
            return True
    return bool(re.match(COUNT, cell) or re.match(rf"{STORED}?{_WEEKDAY}(?:{_DAY}|\d{{4}}-\d\d$)", cell))


def with_clock(days: pd.Series, clocks: pd.Series) -> pd.Series:
    """Join a date column and a time column, unless one of them has both."""
    days, clocks = days.str.removesuffix("T00:00:00"), clocks.str.removeprefix(STORED)
    if days.str.contains(":").any() or days.str.fullmatch(rf"{STORED}?\d{{9,}}").all():
        return days
    if looks_like_time(clocks.max()) and len(clocks.max()) > len("235959"):
        return clocks
    if clocks.str.isdigit().all():  # H, HHMM or HHMMSS, whose leading zeros a spreadsheet drops.
        width = clocks.str.len().max()
        clocks = clocks.str.zfill(width + width % 2).str.ljust(6, "0")
    return (days + " " + clocks).str.strip()


def parse_times(
    cells: pd.Series, date_format: str | None, timezone: str | None, epoch: pd.Timestamp = SPREADSHEET_EPOCH
) -> pd.DataFrame:
    """The columns `wall`, the time as written, and `offset` from UTC, which is NaT where the file gives none.

    `cells` is indexed by line number. Unix times are written as if in `timezone`, and serial days count from `epoch`.
    """
    if is_datetime64_any_dtype(cells):
        wall = cells.dt.tz_localize(None)
        return _times(wall, wall - cells.dt.tz_convert(None) if cells.dt.tz else None)
    cells = text_of(cells)
    if cells.head(1).str.contains("/[A-Z]").any():  # A named zone's repeated hour is told by the order of the rows.
        return _parse(cells, date_format, timezone, epoch)
    codes, _ = pd.factorize(cells)
    try:
        return _parse(cells.drop_duplicates(), date_format, timezone, epoch).iloc[codes].set_axis(cells.index)
    except BadCells as bad:
        alike = cells.str.removeprefix(STORED).isin(bad.cells)
        raise BadCells(cells[alike] if alike.any() else bad.cells, bad.template) from None


def _times(wall: pd.Series, offset: pd.Series | None) -> pd.DataFrame:
    offset = pd.Series(pd.NaT, wall.index, "timedelta64[us]") if offset is None else offset
    return pd.DataFrame({"wall": wall.dt.as_unit("us"), "offset": offset.dt.as_unit("us")})


def _parse(cells: pd.Series, date_format: str | None, timezone: str | None, epoch: pd.Timestamp) -> pd.DataFrame:
    cells = cells.str.removeprefix(STORED)
    compact = cells.str.fullmatch(r"(19|20)\d{10}(\d\d)?").all()
    if compact and not date_format:
        cells = cells.str[:8] + " " + cells.str[8:]
    counted = cells.str.match(COUNT)
    if not date_format and counted.mean() > 0.5:
        if not counted.all():
            _refuse(cells, ~counted, "is not a count of days or seconds like the other rows; correct it")
        return _from_counts(cells, timezone, epoch)
    parts = pc.extract_regex(pa.array(cells), STAMP)
    day, clock, zone = (
        pc.struct_field(parts, name).to_pandas().set_axis(cells.index) for name in ("day", "clock", "zone")
    )
    if date_format and (day.isna().any() or re.search("%[HI]", date_format)):
        return _times(_with_format(cells, cells, date_format), None)
    if day.isna().any():
        _refuse(cells, day.isna(), "is not a date in a known form; correct it, or set `date_format`")
    days = _with_format(day, cells, date_format) if date_format else _decide_days(day, cells)
    clocks = _durations(clock, _clock)
    if clocks.isna().any():
        _refuse(cells, clocks.isna(), "has an impossible time of day; correct it")
    offsets = _durations(zone, _offset)
    for name in zone[zone.str.contains("/")].unique():
        if name not in available_timezones():
            _refuse(cells, zone == name, "has an unknown time zone; correct it")
        wall = (days + clocks)[zone == name].reset_index(drop=True)
        offsets[zone == name] = (wall - localize(wall, name).dt.tz_convert(None)).to_numpy()
    if offsets.isna().any() and offsets.notna().any():
        _refuse(cells, offsets.isna(), "has no UTC offset, unlike other rows; correct it")
    return _times(days + clocks, offsets)


def _refuse(cells: pd.Series, bad: pd.Series, why: str) -> NoReturn:
    raise BadCells(cells[bad.to_numpy()], f"line {{line}}: '{{cell}}' {why}")


def _from_counts(cells: pd.Series, timezone: str | None, epoch: pd.Timestamp) -> pd.DataFrame:
    counts = cells.str.replace(",", ".").astype(float)
    if counts.median() < FIRST_UNIX_TIME:
        if counts.max() > LAST_SERIAL_DAY:
            _refuse(cells, counts > LAST_SERIAL_DAY, "is no serial day; correct it, or name the dates with `columns`")
        return _times(epoch + pd.to_timedelta((counts * 86400).round(), unit="s"), None)
    # Each row's size tells seconds from milliseconds and finer units, since vendors change them within a file.
    seconds = counts / 1000 ** ((np.log10(counts.clip(lower=FIRST_UNIX_TIME)) - 8) // 3)
    strange = ~seconds.between(FIRST_UNIX_TIME, 4.1e9)
    if strange.any():
        _refuse(cells, strange, "is no Unix time; correct it, or name the dates with `columns`")
    utc = pd.to_datetime((seconds * 1000).round(), unit="ms")
    wall = utc.dt.tz_localize("UTC").dt.tz_convert(timezone or "UTC").dt.tz_localize(None)
    return _times(wall, wall - utc)


def _with_format(texts: pd.Series, cells: pd.Series, date_format: str) -> pd.Series:
    try:
        times = pd.to_datetime(texts, format=date_format, errors="coerce")
    except (ValueError, re.error) as error:
        raise VolgridError(f"`date_format` '{date_format}' cannot be used: {error}") from error
    if times.isna().any():
        _refuse(cells, times.isna(), f"does not match `date_format` '{date_format}'")
    if times.dt.tz is not None:
        raise VolgridError("give only the date in `date_format`; the time and its offset are then read as they are")
    return _past_century(times, date_format)


def _past_century(days: pd.Series, day_format: str) -> pd.Series:
    """Two-digit years are the latest that do not lie in the future."""
    if "%y" not in day_format:
        return days
    return days.mask(days.dt.year > pd.Timestamp.now().year + 1, days - pd.DateOffset(years=100))


def _decide_days(day: pd.Series, cells: pd.Series) -> pd.Series:
    codes, spelt = pd.factorize(day)
    plain = (
        pd.Series(spelt)
        .str.replace(r"(\d)(st|nd|rd|th)\b", r"\1", regex=True)
        .str.replace(r"Sept\b", "Sep", regex=True)
    )
    plain = (
        plain.str.replace(r"([A-Za-z]+)", r" \1 ", regex=True)
        .str.replace(r"[-/., 年月日]+", " ", regex=True)
        .str.strip()
    )
    readings = {form: _past_century(pd.to_datetime(plain, format=form, errors="coerce"), form) for form in DAY_FORMATS}
    readings = {form: days.where(days.dt.year.between(1700, 2200)) for form, days in readings.items()}
    whole = {form: days for form, days in readings.items() if days.notna().all()}
    if not whole:
        nearest = max(readings.values(), key=lambda days: days.notna().sum())
        bad = pd.Series(nearest.isna().to_numpy()[codes], cells.index)
        _refuse(cells, bad, "is not a date in the form of the other rows; correct it, or set `date_format`")
    if "%y %m %d" in whole:
        # Taking days for years scatters the rows over decades.
        ordered = {f: d for f, d in whole.items() if d.is_monotonic_increasing or d.is_monotonic_decreasing}
        whole = ordered or whole
    days, *others = whole.values()
    for other in others:
        if (other != days).any():
            i = int((other != days).argmax())
            marks = [*re.findall(r"[\W年月日]+", spelt[i]), "", "", ""]
            options = ["".join(map(str.__add__, form.split(), marks)) for form in whole]
            raise VolgridError(
                f"the order of day and month is ambiguous: '{spelt[i]}' can be {days[i]:%d %B %Y} or "
                f"{other[i]:%d %B %Y}; set {choices('date_format', options)}"
            )
    return pd.Series(days.to_numpy()[codes], cells.index)


def _durations(texts: pd.Series, parse: Callable[[str], pd.Timedelta]) -> pd.Series:
    codes, distinct = pd.factorize(texts)
    return pd.Series(pd.TimedeltaIndex([parse(text) for text in distinct]).as_unit("us")[codes], texts.index)


def _clock(text: str) -> pd.Timedelta:
    if text.isdigit():
        text = ":".join(re.findall("..", text))
    hours, minutes, seconds, *_ = [*map(float, re.findall(r"[\d.]+", text.replace(",", "."))), 0, 0, 0]
    if text[-1:] in ("m", "M"):
        hours = hours % 12 + 12 * (text[-2] in "pP")
    possible = hours * 60 + minutes <= 1440 and minutes < 60 and seconds <= 60
    return pd.Timedelta(milliseconds=round(1000 * (3600 * hours + 60 * minutes + seconds))) if possible else pd.NaT


def _offset(text: str) -> pd.Timedelta:
    if text in ZONE_HOURS:
        return pd.Timedelta(hours=ZONE_HOURS[text])
    hours, minutes, *_ = [*map(int, re.findall(r"\d\d", text)), 0, 0]
    return (-1 if "-" in text else 1) * pd.Timedelta(hours=hours, minutes=minutes) if text else pd.NaT
