"""Parse a column of dates and times, whether written out, as Unix times or as a spreadsheet's serial days.

The format is decided once, from all rows, so that day and month cannot swap part of the way through a file. If two
formats fit and disagree, the user is asked for `date_format`. The result goes to `clocks.resolve_times`.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_datetime64_any_dtype

from volgrid.core.errors import VolgridError
from volgrid.io.cell_text import NUMERIC_TAG, BadCellsError, column_to_text
from volgrid.io.clocks import localize
from volgrid.io.setting_offers import format_choices

# The zone abbreviations that have one meaning only, with their hours ahead of UTC.
ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "MSK": 3, "HKT": 8, "JST": 9}

_MONTH_NAME = r"[^\d\s.,/-]{3,9}\.?"
_DATE = (
    r"\d{1,4}[-/. 年] ?\d{1,2}[-/. 月] ?\d{1,4}日?"  # 2024-01-31, 31.1.24
    r"|\d{8}"  # 20240131
    rf"|\d{{4}}[-/ ]{_MONTH_NAME}[-/ ]\d{{1,2}}"  # 2024-Jan-31
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH_NAME},?[-/ ]?\d{{2,4}}"  # 31st January 2024
    rf"|{_MONTH_NAME}[-/ ]\d{{1,2}}(?:st|nd|rd|th)?,?[-/ ]\d{{2,4}}"  # Jan 31, 2024
)
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
# This matches 9:30, 09:30:00.5, 9:30 PM, 9-PM, 093000 and 0930.
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?|\d{1,2}[- ]?[AaPp][Mm]|\d{6}|\d{4}"
# This matches Z, +02:00, GMT-05, UTC, EST and US/Eastern.
_ZONE = rf"Z|(?:UTC|GMT)?[-+]\d\d:?(?:\d\d)?|UTC|GMT|{'|'.join(ZONE_HOURS)}|[A-Z][a-zA-Z]+/[A-Z][\w/+-]+"
# A date that is written out, with an optional time of day and zone.
TIMESTAMP_PATTERN = rf"^{NUMERIC_TAG}?{_WEEKDAY}(?P<date>{_DATE})(?:[T ,]+(?P<clock>{_CLOCK}))? ?(?P<zone>{_ZONE})?$"
# A time that is given as a count: a serial day has 5 digits, and a Unix time 9 to 19.
COUNT_PATTERN = rf"^{NUMERIC_TAG}?(?:\d{{5}}|\d{{9,19}})(?:[.,]\d+)?$"

# The formats to try on a date whose separators have all been replaced by spaces.
DATE_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%Y %b %d"),
    *(f"{order} {year}" for order in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d") for year in ("%Y", "%y")),
    "%y %m %d",
)
# A format that gives a year outside this range has misread the date, or the date has a typo.
PLAUSIBLE_YEARS = (1700, 2200)
# Day 0 of Excel's usual serial dates.
SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")
# The serial day at the end of 2099.
LAST_SERIAL_DAY = 73_050
# Unix times are accepted from 1973 to 2099. The range spans less than a factor of 1,000, so a count's size shows
# whether it is in seconds, milliseconds or a finer unit.
FIRST_UNIX_SECONDS = 10**8
LAST_UNIX_SECONDS = 4.1e9


def looks_like_time(cell: str, date_format: str | None = None) -> bool:
    """Return whether a cell fits `date_format`, is a count of days or seconds, or starts like a date or a month."""
    with suppress(ValueError, re.error):
        if date_format and datetime.strptime(cell.removeprefix(NUMERIC_TAG), date_format):
            return True
    return bool(re.match(COUNT_PATTERN, cell) or re.match(rf"{NUMERIC_TAG}?{_WEEKDAY}(?:{_DATE}|\d{{4}}-\d\d$)", cell))


def join_date_and_clock(dates: pd.Series, clocks: pd.Series) -> pd.Series:
    """Join the text of a date column and a time-of-day column. If one of them holds both, it is returned alone."""
    dates = dates.str.removesuffix("T00:00:00")
    clocks = clocks.str.removeprefix(NUMERIC_TAG)
    if dates.str.contains(":").any() or dates.str.fullmatch(rf"{NUMERIC_TAG}?\d{{9,}}").all():
        return dates
    if looks_like_time(clocks.max()) and len(clocks.max()) > len("235959"):
        return clocks
    if clocks.str.isdigit().all():
        # These are H, HHMM or HHMMSS, whose leading zeros a spreadsheet drops.
        width = clocks.str.len().max()
        clocks = clocks.str.zfill(width + width % 2).str.ljust(len("HHMMSS"), "0")
    return (dates + " " + clocks).str.strip()


def parse_times(
    cells: pd.Series, date_format: str | None, timezone: str | None, epoch: pd.Timestamp = SPREADSHEET_EPOCH
) -> pd.DataFrame:
    """Return a frame with `wall`, the time as written, and its `offset` from UTC, which is NaT if the file has none.

    `cells` is indexed by line number, and so is the result. Unix times are given as the wall time in `timezone`, and
    serial days count from `epoch`. Cells that are no times raise a `BadCellsError`.
    """
    if is_datetime64_any_dtype(cells):
        wall = cells.dt.tz_localize(None)
        return _time_frame(wall, wall - cells.dt.tz_convert(None) if cells.dt.tz else None)
    cells = column_to_text(cells)
    # With a named zone, only the order of all the rows settles the hour that a clock change repeats.
    if cells.head(1).str.contains("/[A-Z]").any():
        return _parse_texts(cells, date_format, timezone, epoch)
    # A table of many symbols repeats each time for every symbol, so each distinct text is parsed once.
    codes, _ = pd.factorize(cells)
    try:
        return _parse_texts(cells.drop_duplicates(), date_format, timezone, epoch).iloc[codes].set_axis(cells.index)
    except BadCellsError as error:
        is_bad = cells.str.removeprefix(NUMERIC_TAG).isin(error.cells)
        raise BadCellsError(cells[is_bad] if is_bad.any() else error.cells, error.template) from None


def _time_frame(wall: pd.Series, offset: pd.Series | None = None) -> pd.DataFrame:
    offset = pd.Series(pd.NaT, wall.index, "timedelta64[us]") if offset is None else offset
    return pd.DataFrame({"wall": wall.dt.as_unit("us"), "offset": offset.dt.as_unit("us")})


def _reject(cells: pd.Series, is_bad: pd.Series, reason: str) -> None:
    """Raise an error for the flagged cells, if there are any."""
    if is_bad.any():
        raise BadCellsError(cells[is_bad.to_numpy()], f"line {{line}}: '{{cell}}' {reason}")


def _parse_texts(cells: pd.Series, date_format: str | None, timezone: str | None, epoch: pd.Timestamp) -> pd.DataFrame:
    cells = cells.str.removeprefix(NUMERIC_TAG)
    if not date_format:
        # A stamp such as 202401311530 would otherwise pass for a Unix time.
        if cells.str.fullmatch(r"(19|20)\d{10}(\d\d)?").all():
            cells = cells.str[:8] + " " + cells.str[8:]
        is_count = cells.str.match(COUNT_PATTERN)
        if is_count.mean() > 0.5:
            _reject(cells, ~is_count, "is not a count of days or seconds like the other rows; correct it")
            return _parse_counts(cells, timezone, epoch)

    matches = pc.extract_regex(pa.array(cells), TIMESTAMP_PATTERN)
    date_texts, clock_texts, zone_texts = (
        pc.struct_field(matches, group).to_pandas().set_axis(cells.index) for group in ("date", "clock", "zone")
    )
    # The user's format is applied to the whole cell if it has an hour, or if the cells have no known form.
    if date_format and (date_texts.isna().any() or re.search("%[HI]", date_format)):
        return _time_frame(_apply_format(cells, cells, date_format))
    _reject(cells, date_texts.isna(), "is not a date in a known form; correct it, or set `date_format`")
    dates = _apply_format(date_texts, cells, date_format) if date_format else _infer_dates(date_texts, cells)
    clocks = _parse_durations(clock_texts, _parse_clock)
    _reject(cells, clocks.isna(), "has an impossible time of day; correct it")
    wall = dates + clocks

    offsets = _parse_durations(zone_texts, _parse_offset)
    for zone in zone_texts[zone_texts.str.contains("/")].unique():
        in_zone = zone_texts == zone
        if zone not in available_timezones():
            _reject(cells, in_zone, "has an unknown time zone; correct it")
        local = wall[in_zone].reset_index(drop=True)
        offsets[in_zone] = (local - localize(local, zone).dt.tz_convert(None)).to_numpy()
    _reject(cells, offsets.isna() & offsets.notna().any(), "has no UTC offset, unlike other rows; correct it")
    return _time_frame(wall, offsets)


def _parse_counts(cells: pd.Series, timezone: str | None, epoch: pd.Timestamp) -> pd.DataFrame:
    """Parse serial days, whose fraction is the time of day, or Unix times."""
    counts = cells.str.replace(",", ".").astype(float)
    if counts.median() < FIRST_UNIX_SECONDS:
        _reject(cells, counts > LAST_SERIAL_DAY, "is no serial day; correct it, or name the dates with `columns`")
        return _time_frame(epoch + pd.to_timedelta((counts * 86_400).round(), unit="s"))
    # Each row's unit is judged by its own size, since vendors change from seconds to milliseconds within a file.
    extra_digits = np.log10(counts.clip(lower=FIRST_UNIX_SECONDS)) - np.log10(FIRST_UNIX_SECONDS)
    seconds = counts / 1000 ** (extra_digits // 3)
    is_plausible = seconds.between(FIRST_UNIX_SECONDS, LAST_UNIX_SECONDS)
    _reject(cells, ~is_plausible, "is no Unix time; correct it, or name the dates with `columns`")
    utc = pd.to_datetime((seconds * 1000).round(), unit="ms")
    wall = utc.dt.tz_localize("UTC").dt.tz_convert(timezone or "UTC").dt.tz_localize(None)
    return _time_frame(wall, wall - utc)


def _apply_format(texts: pd.Series, cells: pd.Series, date_format: str) -> pd.Series:
    """Parse `texts` with the user's format. `cells` are the whole cells that they come from, for messages."""
    try:
        times = pd.to_datetime(texts, format=date_format, errors="coerce")
    except (ValueError, re.error) as error:
        raise VolgridError(f"`date_format` '{date_format}' cannot be used: {error}") from error
    _reject(cells, times.isna(), f"does not match `date_format` '{date_format}'")
    if times.dt.tz is not None:
        raise VolgridError("give only the date in `date_format`; the time and its offset are then read as they are")
    return _correct_century(times, date_format)


def _correct_century(dates: pd.Series, date_format: str) -> pd.Series:
    """Move a date with a two-digit year back a century, if it would otherwise fall after next year."""
    if "%y" not in date_format:
        return dates
    return dates.mask(dates.dt.year > pd.Timestamp.now().year + 1, dates - pd.DateOffset(years=100))


def _infer_dates(date_texts: pd.Series, cells: pd.Series) -> pd.Series:
    """Parse dates by the format that fits them all. `cells` are the whole cells that they come from, for messages."""
    codes, distinct = pd.factorize(date_texts)
    spaced = (
        pd.Series(distinct)
        .str.replace(r"(\d)(st|nd|rd|th)\b", r"\1", regex=True)
        .str.replace(r"Sept\b", "Sep", regex=True)
        .str.replace(r"([A-Za-z]+)", r" \1 ", regex=True)
        .str.replace(r"[-/., 年月日]+", " ", regex=True)
        .str.strip()
    )
    attempts = {}
    for date_format in DATE_FORMATS:
        dates = _correct_century(pd.to_datetime(spaced, format=date_format, errors="coerce"), date_format)
        attempts[date_format] = dates.where(dates.dt.year.between(*PLAUSIBLE_YEARS))
    # If no format fits every row, the rows that the best one fails on are at fault.
    best = max(attempts.values(), key=pd.Series.count)
    _reject(
        cells,
        best.isna().iloc[codes],
        "is not a date in the form of the other rows; correct it, or set `date_format`",
    )
    fitting = {date_format: dates for date_format, dates in attempts.items() if dates.notna().all()}
    if "%y %m %d" in fitting:
        # Taking days for years scatters the rows over decades, so formats that keep them in order are preferred.
        fitting = {
            date_format: dates
            for date_format, dates in fitting.items()
            if dates.is_monotonic_increasing or dates.is_monotonic_decreasing
        } or fitting
    return pd.Series(_agreed_dates(fitting, distinct).to_numpy()[codes], cells.index)


def _agreed_dates(dates_by_format: dict[str, pd.Series], texts: pd.Index) -> pd.Series:
    """Return the dates that all the formats give for `texts`. If they disagree, ask the user to choose one."""
    dates, *alternatives = dates_by_format.values()
    for alternative in alternatives:
        if (alternative != dates).any():
            row = int((alternative != dates).argmax())
            # The formats are offered with the file's own separators in place of the spaces.
            separators = [*re.findall(r"[\W年月日]+", texts[row]), "", "", ""]
            options = [
                "".join(field + separator for field, separator in zip(spaced.split(), separators, strict=False))
                for spaced in dates_by_format
            ]
            raise VolgridError(
                f"the order of day and month is ambiguous: '{texts[row]}' can be {dates[row]:%d %B %Y} or "
                f"{alternative[row]:%d %B %Y}; set {format_choices('date_format', options)}"
            )
    return dates


def _parse_durations(texts: pd.Series, parse: Callable[[str], pd.Timedelta]) -> pd.Series:
    """Apply `parse` to a column, once for each distinct text."""
    codes, distinct = pd.factorize(texts)
    return pd.Series(pd.TimedeltaIndex([parse(text) for text in distinct]).as_unit("us")[codes], texts.index)


def _parse_clock(text: str) -> pd.Timedelta:
    """Return the time since midnight: zero for a blank, and NaT for an impossible time. 24:00 is allowed."""
    if text.isdigit():
        text = ":".join(re.findall("..", text))
    hours, minutes, seconds, *_ = [*map(float, re.findall(r"[\d.]+", text.replace(",", "."))), 0, 0, 0]
    if text.lower().endswith("m"):
        hours = hours % 12 + (12 if text.lower().endswith("pm") else 0)
    is_possible = hours * 60 + minutes <= 24 * 60 and minutes < 60 and seconds <= 60
    return pd.Timedelta(milliseconds=round(1000 * (3600 * hours + 60 * minutes + seconds))) if is_possible else pd.NaT


def _parse_offset(text: str) -> pd.Timedelta:
    """Return how far a zone such as +02:00, EST or Z is ahead of UTC, or NaT for a blank."""
    if text in ZONE_HOURS:
        return pd.Timedelta(hours=ZONE_HOURS[text])
    hours, minutes, *_ = [*map(int, re.findall(r"\d\d", text)), 0, 0]
    sign = -1 if "-" in text else 1
    return sign * pd.Timedelta(hours=hours, minutes=minutes) if text else pd.NaT
