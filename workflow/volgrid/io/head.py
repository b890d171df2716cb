"""Part a table's first rows into titles, header and data, and say what each column holds."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.io.cells import STORED, show_row
from volgrid.io.dates import COUNT, FIRST_UNIX_TIME, LAST_SERIAL_DAY, looks_like_time
from volgrid.io.names import named_columns
from volgrid.io.numbers import MISSING

NUMBER = re.compile(rf"{STORED}.*|(?:US|R|C|A|HK)?[^\w]*\d[\d.,'\s]*([eE][-+]?\d+)?[^\w]*")
CLOCK = re.compile(rf"{STORED}?\d{{1,6}}(?:\.0)?|.*\d:\d\d.*|\d+[- ]?[AaPp][Mm]|{STORED}0\.\d+")
TITLE_ROWS, SAMPLED_CELLS = 10, 20


@dataclass(frozen=True)
class Head:
    """`above` holds the rows above the data, `header` among them, and `body` the first data rows."""

    above: list[list[str]]
    header: list[str]
    body: list[list[str]]
    date_format: str | None
    width: int

    def without(self, columns: Collection[int]) -> Self:
        """With these columns blank."""

        def blanked(row: list[str]) -> list[str]:
            return ["" if i in columns else cell for i, cell in enumerate(row)]

        if not columns:
            return self
        above, body = list(map(blanked, self.above)), list(map(blanked, self.body))
        return replace(self, above=above, header=blanked(self.header), body=body)

    def label(self, i: int) -> str | int:
        """What a setting can call a column: its name if no other has it, or else its position."""
        name = self.name(i)
        is_unique = [cell.casefold() for cell in self.header].count(name.casefold()) == 1
        return name if name and is_unique and "`" not in name else i + 1

    def name(self, i: int) -> str:
        return self.header[i] if i < len(self.header) else ""

    def column(self, i: int) -> list[str]:
        return [row[i] for row in self.body if i < len(row) and row[i]]

    def holds_numbers(self, i: int) -> bool:
        """Also true of a column that starts blank, as a young symbol's does."""
        cells = self.column(i)
        return any(map(NUMBER.fullmatch, cells)) or all(re.fullmatch(MISSING, cell) for cell in cells)

    def holds_prices(self, i: int) -> bool:
        """Numbers with a fraction, which no symbol or time of day has."""
        return _most([bool(re.fullmatch(rf"{STORED}?\d+[.,]\d*[1-9]\d*", cell)) for cell in self.column(i)])

    def holds_clocks(self, i: int) -> bool:
        return _most([bool(CLOCK.fullmatch(cell)) or looks_like_time(cell) for cell in self.column(i)])

    def holds_written_dates(self, i: int) -> bool:
        cells = self.column(i)
        if not any(_is_written(cell, self.date_format) for cell in cells[:5]):
            return False
        return _most([_is_written(cell, self.date_format) for cell in cells])

    def holds_counted_dates(self, i: int) -> bool:
        """Serial days or Unix times. Unlike volumes and times of day, they run one way and lie in our era."""
        cells = self.column(i)
        if not cells or not all(re.match(COUNT, cell) for cell in cells):
            return False
        counts = _counts(cells)
        steps = np.sign(np.diff(counts))
        one_way = abs(steps.sum()) >= 0.6 * np.count_nonzero(steps)
        return bool(one_way and (counts.max() < LAST_SERIAL_DAY or counts.min() >= FIRST_UNIX_TIME))

    def holds_serial_days(self, i: int) -> bool:
        """Counted dates that step as a calendar does, so that no name is needed to tell them from prices."""
        if not self.holds_counted_dates(i):
            return False
        steps = np.diff(_counts(self.column(i)))
        return len(steps) > 4 and _most(list(np.isin(np.abs(steps), (1, 7)))) and len(set(np.sign(steps))) == 1


def find_head(rows: list[list[str]], given: Mapping[str, str | int], date_format: str | None) -> Head:
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise VolgridError("the file is empty; export it again")
    _refuse_dates_across(rows, date_format)
    is_data, is_dated = _data_rows(rows, date_format)
    labels = [[cell.removeprefix(STORED) for cell in row] for row in rows]
    scores = [
        (0, 0) if dated else (len(named_columns(row, given)), sum(map(bool, row)))
        for row, dated in zip(labels, is_dated, strict=True)
    ]
    top = scores.index(max(scores)) if max(scores)[0] else -1
    first = next((i for i in range(top + 1, len(rows)) if is_data[i]), None)
    if first is None:
        sample = next((row for row in rows[top + 1 :] if any(row)), None)
        if sample is None:
            raise VolgridError("the file has a header but no data rows")
        raise VolgridError(
            f"found no row with a date and a price in rows like {show_row(sample)}; if these have dates, "
            "give their `date_format`, such as `date_format: '%d/%m/%Y %H:%M'`"
        )
    while first > top + 1 and is_dated[first - 1] and len(rows[first - 1]) == len(rows[first]):
        first -= 1
    # The dates' column may have no name, as pandas writes it.
    nearest = next((row for row in reversed(labels[:first]) if any(row[1:])), [])
    # A title may hold one word such as Name, above a header of nothing but tickers.
    is_title = top < 0 or (scores[top][0] == 1 and scores[top][1] < sum(map(bool, nearest)))
    body = [row for row, data in zip(rows[first:], is_data[first:], strict=True) if data]
    header = nearest if is_title else labels[top]
    width = max(i + 1 for row in ([header] if any(header) else body) for i, cell in enumerate(row) if cell)
    return Head(labels[:first], header, body, date_format, width)


def _refuse_dates_across(rows: list[list[str]], date_format: str | None) -> None:
    for row, below in pairwise(rows[:TITLE_ROWS]):
        dates = [i for i, cell in enumerate(row[: len(below)][:SAMPLED_CELLS]) if _is_written(cell, date_format)]
        numbers = [i for i in dates if NUMBER.fullmatch(below[i]) or not below[i]]
        if len(numbers) > 2 and not any(_is_written(cell, date_format) for cell in below[:SAMPLED_CELLS]):
            raise VolgridError(
                f"the dates run across the table, in {show_row(row)}; transpose it, so that each row is one date"
            )


def _data_rows(rows: list[list[str]], date_format: str | None) -> tuple[list[bool], list[bool]]:
    """Which rows have a date and a number, and which have at least a date where the others do."""
    is_data = [_is_data(row, date_format) for row in rows]
    if not any(is_data):  # The first symbol of a panel may be blank for years.
        is_data = [
            any(_is_written(cell, date_format) for cell in row) and bool(re.fullmatch(MISSING, row[-1])) for row in rows
        ]
    written = Counter(
        next((i for i, cell in enumerate(row) if _is_written(cell, date_format)), None)
        for row, data in zip(rows, is_data, strict=True)
        if data
    )
    column = written.most_common(1)[0][0] if written else None
    if column is None:
        return is_data, is_data
    # A header of symbols such as 10001 would pass for a serial day and prices.
    is_dated = [column < len(row) and looks_like_time(row[column], date_format) for row in rows]
    return [data and dated for data, dated in zip(is_data, is_dated, strict=True)], is_dated


def _is_data(row: list[str], date_format: str | None) -> bool:
    time = next((i for i, cell in enumerate(row) if looks_like_time(cell, date_format)), None)
    return time is not None and any(NUMBER.fullmatch(cell) for i, cell in enumerate(row) if i != time)


def _is_written(cell: str, date_format: str | None) -> bool:
    """A date that is no count of days or seconds. Eight digits must spell one, or a volume would pass."""
    digits = re.fullmatch(rf"{STORED}?(\d+)(?:[.,]\d+)?", cell)
    if digits and not date_format:
        return bool(re.fullmatch(r"(1[89]|20)\d\d(0\d|1[0-2])[0-3]\d(\d{4}|\d{6})?", digits[1]))
    return looks_like_time(cell, date_format) and not (digits and re.match(COUNT, cell))


def _counts(cells: list[str]) -> Floats:
    return np.array([float(cell.removeprefix(STORED).replace(",", ".")) for cell in cells])


def _most(holds: list[bool]) -> bool:
    return 2 * sum(holds) > len(holds)
