"""Split a table's first rows into titles, a header and data, and say what kind of value each column holds.

Exports often start with titles, or have several header rows or none. The `TableHead` that `find_table_head` returns is
a sample of the table, from which `layout` and `column_roles` decide what each column means. Cells are text throughout,
and columns are counted from 0.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.io.cell_text import NUMERIC_TAG, quote_row
from volgrid.io.column_names import UserColumns, columns_by_name
from volgrid.io.dates import COUNT_PATTERN, FIRST_UNIX_SECONDS, LAST_SERIAL_DAY, looks_like_time
from volgrid.io.numbers import MISSING_PATTERN

# A number with either decimal mark, and perhaps a currency sign, brackets or a percent sign.
NUMBER_PATTERN = re.compile(rf"{NUMERIC_TAG}.*|(?:US|R|C|A|HK)?[^\w]*\d[\d.,'\s]*([eE][-+]?\d+)?[^\w]*")
# A time of day: 93000, 9:30, 9 AM, or a spreadsheet's fraction of a day.
CLOCK_PATTERN = re.compile(rf"{NUMERIC_TAG}?\d{{1,6}}(?:\.0)?|.*\d:\d\d.*|\d+[- ]?[AaPp][Mm]|{NUMERIC_TAG}0\.\d+")

# A column of dates must show one within this many cells. Most other columns are then dismissed quickly.
FIRST_DATE_WITHIN_CELLS = 5
# In a column of serial days or Unix times, the steps in one direction must exceed those in the other by this share of
# all steps. It is below 1, because in a table of many symbols the dates start again at each symbol.
MIN_NET_DIRECTION_SHARE = 0.6
# A column without a name needs this many steps before their size is taken as evidence of serial days.
MIN_SERIAL_DAY_STEPS = 5
# Dates that run across a table are looked for in this many rows and columns of its top left corner.
CORNER_ROWS = 10
CORNER_COLUMNS = 20


@dataclass(frozen=True)
class TableHead:
    """The first rows of a table.

    Attributes
    ----------
    rows_above
        All the rows above the data, the header among them.
    header
        The row that names the columns. It is empty if the table has none.
    body
        The first rows of data.
    date_format
        The user's setting, which widens what counts as a date.
    width
        The number of columns.
    """

    rows_above: list[list[str]]
    header: list[str]
    body: list[list[str]]
    date_format: str | None
    width: int

    def with_blanks(self, columns: Collection[int]) -> Self:
        """Return a copy in which these columns are blank. The other columns keep their positions."""

        def blank(row: list[str]) -> list[str]:
            return ["" if i in columns else cell for i, cell in enumerate(row)]

        if not columns:
            return self
        return replace(
            self,
            rows_above=list(map(blank, self.rows_above)),
            header=blank(self.header),
            body=list(map(blank, self.body)),
        )

    def name(self, column: int) -> str:
        return self.header[column] if column < len(self.header) else ""

    def label(self, column: int) -> str | int:
        """Return what a setting can call a column: its name if no other has it, or else its position from 1."""
        name = self.name(column)
        is_unique = [cell.casefold() for cell in self.header].count(name.casefold()) == 1
        return name if name and is_unique and "`" not in name else column + 1

    def cells(self, column: int) -> list[str]:
        """Return a column's cells in the first rows of data, without the blank ones."""
        return [row[column] for row in self.body if column < len(row) and row[column]]

    def holds_numbers(self, column: int) -> bool:
        """Return whether a column has a number, or has no value yet, as when its symbol was listed later."""
        cells = self.cells(column)
        return any(map(NUMBER_PATTERN.fullmatch, cells)) or all(re.fullmatch(MISSING_PATTERN, cell) for cell in cells)

    def holds_prices(self, column: int) -> bool:
        """Return whether most cells are numbers with decimals, which no symbol or time of day has."""
        return _majority([re.fullmatch(rf"{NUMERIC_TAG}?\d+[.,]\d*[1-9]\d*", cell) for cell in self.cells(column)])

    def holds_clocks(self, column: int) -> bool:
        """Return whether most cells are times of day, or whole timestamps."""
        return _majority([CLOCK_PATTERN.fullmatch(cell) or looks_like_time(cell) for cell in self.cells(column)])

    def holds_written_dates(self, column: int) -> bool:
        """Return whether most cells are dates that are written out, and not counts of days or seconds."""
        cells = self.cells(column)
        starts_with_date = any(_is_written_date(cell, self.date_format) for cell in cells[:FIRST_DATE_WITHIN_CELLS])
        return starts_with_date and _majority([_is_written_date(cell, self.date_format) for cell in cells])

    def holds_counted_dates(self, column: int) -> bool:
        """Return whether a column holds serial days or Unix times.

        Unlike volumes and times of day, these run mostly one way, and their size is that of a plausible date.
        """
        cells = self.cells(column)
        if not cells or not all(re.match(COUNT_PATTERN, cell) for cell in cells):
            return False
        counts = self._counts(column)
        directions = np.sign(np.diff(counts))
        runs_one_way = abs(directions.sum()) >= MIN_NET_DIRECTION_SHARE * np.count_nonzero(directions)
        return bool(runs_one_way and (counts.max() < LAST_SERIAL_DAY or counts.min() >= FIRST_UNIX_SECONDS))

    def holds_serial_days(self, column: int) -> bool:
        """Return whether a column holds serial days, which step one way, mostly by a day or a week, unlike prices."""
        if not self.holds_counted_dates(column):
            return False
        steps = np.diff(self._counts(column))
        return (
            len(steps) >= MIN_SERIAL_DAY_STEPS
            and _majority([abs(step) in (1, 7) for step in steps])
            and len(set(np.sign(steps))) == 1
        )

    def _counts(self, column: int) -> Floats:
        return np.array([float(cell.removeprefix(NUMERIC_TAG).replace(",", ".")) for cell in self.cells(column)])


def find_table_head(rows: list[list[str]], user_columns: UserColumns, date_format: str | None) -> TableHead:
    """Find the header and the start of the data among a sheet's first rows, or raise if they hold no prices."""
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise VolgridError("the file is empty; export it again")
    _refuse_transposed(rows, date_format)
    is_data, has_date = _classify_rows(rows, date_format)
    texts = [[cell.removeprefix(NUMERIC_TAG) for cell in row] for row in rows]

    # The likeliest header is the undated row with the most known names, such as Date or Close. Among equals, it has the
    # most cells filled.
    scores = [
        (0, 0) if dated else (len(columns_by_name(row, user_columns)), _count_filled(row))
        for row, dated in zip(texts, has_date, strict=True)
    ]
    roles_named, cells_filled = max(scores)
    header_row = scores.index(max(scores)) if roles_named else -1  # With -1, the data may start at row 0.

    first_data = next((i for i in range(header_row + 1, len(rows)) if is_data[i]), None)
    if first_data is None:
        example = next((row for row in rows[header_row + 1 :] if any(row)), None)
        if example is None:
            raise VolgridError("the file has a header but no data rows")
        raise VolgridError(
            f"found no row with a date and a price in rows like {quote_row(example)}; if these have dates, "
            "give their `date_format`, such as `date_format: '%d/%m/%Y %H:%M'`"
        )
    # The data may start with rows that have a date but no price yet.
    while (
        first_data > header_row + 1 and has_date[first_data - 1] and len(rows[first_data - 1]) == len(rows[first_data])
    ):
        first_data -= 1

    # A header of nothing but tickers has no known name, while a title above it may hold one word such as Name. The
    # header is then the last row before the data that has text beyond its first cell, which pandas leaves blank.
    last_text_row = next((row for row in reversed(texts[:first_data]) if any(row[1:])), [])
    is_title = roles_named == 1 and cells_filled < _count_filled(last_text_row)
    header = texts[header_row] if roles_named and not is_title else last_text_row
    body = [rows[i] for i in range(first_data, len(rows)) if is_data[i]]
    width = max(i + 1 for row in ([header] if any(header) else body) for i, cell in enumerate(row) if cell)
    return TableHead(texts[:first_data], header, body, date_format, width)


def _refuse_transposed(rows: list[list[str]], date_format: str | None) -> None:
    """Raise if a row has more than two dates with numbers or blanks beneath them, and the next row has no date."""
    corner = [row[:CORNER_COLUMNS] for row in rows[:CORNER_ROWS]]
    for i, (row, below) in enumerate(pairwise(corner)):
        dates_over_numbers = sum(
            _is_written_date(cell, date_format) and bool(NUMBER_PATTERN.fullmatch(beneath) or not beneath)
            for cell, beneath in zip(row, below, strict=False)
        )
        if dates_over_numbers > 2 and not any(_is_written_date(cell, date_format) for cell in below):
            raise VolgridError(
                f"the dates run across the table, in {quote_row(rows[i])}; transpose it, so that each row is one date"
            )


def _classify_rows(rows: list[list[str]], date_format: str | None) -> tuple[list[bool], list[bool]]:
    """Return which rows are data (they have a date and a number), and which have a date where the data rows do."""
    is_data = [_has_date_and_number(row, date_format) for row in rows]
    if not any(is_data):
        # In a table of many symbols, the first symbol may be blank for years, so a date and a missing value must do.
        is_data = [
            any(_is_written_date(cell, date_format) for cell in row) and bool(re.fullmatch(MISSING_PATTERN, row[-1]))
            for row in rows
        ]
    date_columns = Counter(
        next((i for i, cell in enumerate(row) if _is_written_date(cell, date_format)), None)
        for row, data in zip(rows, is_data, strict=True)
        if data
    )
    date_column = date_columns.most_common(1)[0][0] if date_columns else None
    if date_column is None:
        return is_data, is_data
    # The date must be in that column, or a header of symbols such as 10001 would pass for a serial day and prices.
    has_date = [date_column < len(row) and looks_like_time(row[date_column], date_format) for row in rows]
    return [data and dated for data, dated in zip(is_data, has_date, strict=True)], has_date


def _has_date_and_number(row: list[str], date_format: str | None) -> bool:
    time_column = next((i for i, cell in enumerate(row) if looks_like_time(cell, date_format)), None)
    return time_column is not None and any(
        NUMBER_PATTERN.fullmatch(cell) for i, cell in enumerate(row) if i != time_column
    )


def _is_written_date(cell: str, date_format: str | None) -> bool:
    """Return whether a cell is a date other than a count of days or seconds.

    A bare number must spell a date such as 20240131, or any volume of eight digits would pass.
    """
    number = re.fullmatch(rf"{NUMERIC_TAG}?(\d+)(?:[.,]\d+)?", cell)
    if number and not date_format:
        return bool(re.fullmatch(r"(1[89]|20)\d\d(0\d|1[0-2])[0-3]\d(\d{4}|\d{6})?", number[1]))
    return looks_like_time(cell, date_format) and not re.match(COUNT_PATTERN, cell)


def _count_filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _majority(results: Collection[object]) -> bool:
    """Return whether more than half of the results are true."""
    return 2 * sum(map(bool, results)) > len(results)
