"""Read a column of dates and times. The format is decided once, from all rows."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from volgrid.errors import VolgridError
from volgrid.io.sheets import STORED

_MONTH = r"[^\d\s.,/-]{3,9}\.?"
_DAY = (
    rf"\d{{1,4}}[-/. 年] ?\d{{1,2}}[-/. 月] ?\d{{1,4}}日?|\d{{8}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d{{1,2}}"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH},?[-/ ]?\d{{2,4}}"
    rf"|{_MONTH}[-/ ]\d{{1,2}}(?:st|nd|rd|th)?,?[-/ ]\d{{2,4}}"
)
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?|\d{6}|\d{4}"
_ZONE = r"Z|(?:UTC|GMT)?[-+]\d\d:?(?:\d\d)?|UTC|GMT"
STAMP = rf"^{STORED}?{_WEEKDAY}(?P<day>{_DAY})(?:[T ,]+(?P<clock>{_CLOCK}))? ?(?P<zone>{_ZONE})?$"
COUNT = rf"^{STORED}?(?:\d{{5}}|\d{{9,19}})(?:[.,]\d+)?$"
DAY_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%Y %b %d"),
    *(f"{order} {year}" for order in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d") for year in ("%Y", "%y")),
    "%y %m %d",
)
SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")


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


def parse_times(cells: pd.Series, date_format: str | None, timezone: str | None) -> pd.DataFrame:
    """The columns `wall`, the time as written, and `offset` from UTC, which is NaT where the file gives none.

    `cells` is indexed by line number. Unix times are written as if in `timezone`.
    """
    cells = cells.str.removeprefix(STORED)
    compact = cells.str.fullmatch(r"(19|20)\d{10}(\d\d)?").all()
    if compact and not date_format:
        cells = cells.str[:8] + " " + cells.str[8:]
    if not date_format and cells.str.match(COUNT).all():
        return _from_counts(cells.str.replace(",", ".").astype(float), timezone)
    parts = pc.extract_regex(pa.array(cells), STAMP)
    day, clock, zone = (
        pc.struct_field(parts, name).to_pandas().set_axis(cells.index) for name in ("day", "clock", "zone")
    )
    if date_format and (day.isna().any() or re.search("%[HI]", date_format)):
        wall = _with_format(cells, cells, date_format)
        return pd.DataFrame({"wall": wall, "offset": pd.Series(pd.NaT, cells.index, "timedelta64[us]")})
    if day.isna().any():
        _refuse(cells, day.isna(), "is not a date in a known form; set `date_format`, such as '%d/%m/%Y %H:%M'")
    days = _with_format(day, cells, date_format) if date_format else _decide_days(day, cells)
    clocks = _durations(clock, _clock)
    if clocks.isna().any():
        _refuse(cells, clocks.isna(), "has an impossible time of day; correct it")
    offsets = _durations(zone, _offset)
    if offsets.isna().any() and offsets.notna().any():
        _refuse(cells, offsets.isna(), "has no UTC offset, unlike other rows; correct it")
    return pd.DataFrame({"wall": days + clocks, "offset": offsets})


def _refuse(cells: pd.Series, bad: pd.Series, why: str) -> NoReturn:
    line = bad.idxmax()
    raise VolgridError(f"line {line}: '{cells[line][:40]}' {why}")


def _from_counts(counts: pd.Series, timezone: str | None) -> pd.DataFrame:
    if counts.max() < 100_000:
        wall = SPREADSHEET_EPOCH + pd.to_timedelta((counts * 86400).round(), unit="s")
        return pd.DataFrame({"wall": wall, "offset": pd.Series(pd.NaT, counts.index, "timedelta64[us]")})
    per_second = 1000 ** max(int(np.log10(counts.max()) - 8) // 3, 0)
    if counts.min() / per_second < 1e8:
        _refuse(counts.astype(str), counts == counts.min(), "is not a Unix time like the other rows; correct it")
    utc = pd.to_datetime((counts / per_second * 1000).round(), unit="ms")
    wall = utc.dt.tz_localize("UTC").dt.tz_convert(timezone or "UTC").dt.tz_localize(None)
    return pd.DataFrame({"wall": wall, "offset": wall - utc})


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
            mark = next((character for character in spelt[i] if not character.isalnum()), "/")
            options = " or ".join(f"'{form.replace(' ', mark)}'" for form in whole)
            raise VolgridError(
                f"the order of day and month is ambiguous: '{spelt[i]}' can be {days[i]:%d %B %Y} or "
                f"{other[i]:%d %B %Y}; set `date_format` to {options}"
            )
    return pd.Series(days.to_numpy()[codes], cells.index)


def _durations(texts: pd.Series, parse: Callable[[str], pd.Timedelta]) -> pd.Series:
    codes, distinct = pd.factorize(texts)
    return pd.Series(pd.TimedeltaIndex([parse(text) for text in distinct])[codes], texts.index)


def _clock(text: str) -> pd.Timedelta:
    if text.isdigit():
        text = ":".join(re.findall("..", text))
    hours, minutes, seconds, *_ = [*map(float, re.findall(r"[\d.]+", text.replace(",", "."))), 0, 0, 0]
    if text[-1:] in ("m", "M"):
        hours = hours % 12 + 12 * (text[-2] in "pP")
    possible = hours * 60 + minutes <= 1440 and minutes < 60 and seconds <= 60
    return pd.Timedelta(milliseconds=round(1000 * (3600 * hours + 60 * minutes + seconds))) if possible else pd.NaT


def _offset(text: str) -> pd.Timedelta:
    hours, minutes, *_ = [*map(int, re.findall(r"\d\d", text)), 0, 0]
    return (-1 if "-" in text else 1) * pd.Timedelta(hours=hours, minutes=minutes) if text else pd.NaT
