"""Read a small table that is not prices, such as holdings or a calendar, by the same rules as prices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from volgrid.errors import VolgridError
from volgrid.io.cells import STORED, show_row, text_of
from volgrid.io.clocks import on_one_clock
from volgrid.io.data_check import DataCheck
from volgrid.io.dates import parse_times
from volgrid.io.formats import open_sheets
from volgrid.io.head import NUMBER, Head
from volgrid.io.names import SPELLINGS, normalise
from volgrid.io.numbers import MISSING, decide_decimal, parse_numbers, tidy
from volgrid.io.offers import choices
from volgrid.io.roles import columns_called
from volgrid.io.sheets import FrameSheet, Sheet, sheet_check
from volgrid.io.source import Reading

SYNONYMS = {"date": SPELLINGS["time"], "symbol": SPELLINGS["symbol"], "asset": ["symbol", "ticker"]}
SYNONYMS |= {
    "quantity": ["qty", "shares", "units", "contracts"],
    "multiplier": ["mult", "contractsize", "pointvalue"],
    "currency": ["ccy"],
}


@dataclass(frozen=True)
class OtherColumn:
    """A column without a role. `label` is what a setting calls it, and `values` are its cells that are not blank."""

    label: str | int
    values: pd.Series
    holds_dates: bool
    holds_numbers: bool


@dataclass(frozen=True)
class Records:
    """`cells` has a column of text for each role that was found, by line, and `headers` the names in the file."""

    cells: pd.DataFrame
    headers: dict[str, str]
    others: list[OtherColumn]
    check: DataCheck
    sheet: Sheet
    reading: Reading

    def __contains__(self, role: str) -> bool:
        return role in self.cells

    def labels(self, role: str) -> pd.Series:
        return self.cells[role].str.removeprefix(STORED).str.replace(r"^nan$", "", regex=True)

    def numbers(self, *roles: str) -> dict[str, pd.Series]:
        """All the columns together settle the decimal mark. A percent sign divides by 100."""
        values = {role: tidy(self.cells[role].str.removesuffix("%").str.strip()) for role in roles}
        decimal = self.reading.decimal or decide_decimal(list(values.values()), [], self.sheet.separator)
        return {
            role: parse_numbers(column, decimal, role) / 100 ** self.cells[role].str.endswith("%").astype(int)
            for role, column in values.items()
        }

    def times(self, *roles: str, in_utc: bool = True) -> dict[str, pd.Series]:
        """All the columns together settle the order of day and month. A blank cell is NaT.

        Intraday times with an offset come in UTC, or else as they are written.
        """
        stamps = {role: self.cells[role][~self.cells[role].str.fullmatch(MISSING)] for role in roles if role in self}
        columns = {role: pd.Series(pd.NaT, self.cells.index, "datetime64[us]") for role in stamps}
        if not any(map(len, stamps.values())):
            return columns
        zone = self.reading.timezone
        times = parse_times(pd.concat(stamps.values()), self.reading.date_format, zone, self.sheet.epoch)
        start = 0
        for role, cells in stamps.items():
            own, start = times.iloc[start : start + len(cells)], start + len(cells)
            column = on_one_clock(own, zone, DataCheck()) if in_utc or zone else own["wall"]
            if column.dt.tz:
                column = column.dt.tz_convert(None) if in_utc else column.dt.tz_localize(None)
            columns[role] = column.reindex(self.cells.index)
        return columns


def read_records(
    table: Path | pd.DataFrame, required: Sequence[str], optional: Sequence[str], reading: Reading, layout: str = ""
) -> Records:
    """A required `date` may have any name, if no other column holds dates. `layout` is advice for when none fits."""
    sheets: list[Sheet] = [FrameSheet(table)] if isinstance(table, pd.DataFrame) else open_sheets(table, reading)
    found = [(sheet, header) for sheet in sheets if (header := _find_header(sheet, required, optional, reading))]
    if not found:
        raise VolgridError(f"found no header with the columns {', '.join(required)}" + (layout and f"; {layout}"))
    if len(found) > 1:
        raise VolgridError(f"several sheets hold such a table; set {choices('sheet', [s.name for s, _ in found])}")
    [(sheet, (head, columns))] = found
    cells = sheet.cells(len(head.above), list(range(head.width)), head.width).apply(text_of)
    for fault in sheet.ragged.values():
        raise VolgridError(fault)
    is_blank = cells.isin(["", f"{STORED}nan"])
    rows = ~is_blank[list(columns.values())].all(axis=1)
    if not rows.any():
        raise VolgridError("the file has a header but no data rows")
    others = [
        OtherColumn(head.label(i), values.str.removeprefix(STORED), head.holds_written_dates(i), _are_numbers(values))
        for i in range(head.width)
        if head.name(i) and i not in columns.values() and len(values := cells[i][rows & ~is_blank[i]])
    ]
    check = sheet_check(sheet, sheets)
    check.note("unused", [other.label for other in others])
    used = pd.DataFrame({role: cells[i][rows] for role, i in columns.items()})
    return Records(used, {role: head.name(i) for role, i in columns.items()}, others, check, sheet, reading)


def _are_numbers(cells: pd.Series) -> bool:
    return all(NUMBER.fullmatch(cell) for cell in cells[~cells.str.fullmatch(MISSING)].unique())


def _find_header(
    sheet: Sheet, required: Sequence[str], optional: Sequence[str], reading: Reading
) -> tuple[Head, dict[str, int]] | None:
    rows = [[cell.strip() for cell in row] for row in sheet.head.values()]
    undated = None
    for top, row in enumerate(rows):
        if not any(row):
            continue
        body = [row for row in rows[top + 1 :] if any(row)]
        width = max(i + 1 for i, cell in enumerate(row) if cell)
        head = Head(rows[: top + 1], row, body, reading.date_format, width)
        head = head.without(columns_called(row, reading.ignore_columns))
        columns = _named_columns(head.header, [*required, *optional], reading.columns)
        # A title such as "Date, 1 March" has the one required word, and a header below it.
        is_title = len(columns) <= 1 and any(cell.removeprefix(STORED)[:1].isdigit() for cell in row)
        missing = {*required, *reading.columns} - columns.keys()
        if not missing and not is_title:
            return head, columns
        # The header of a table whose dates have another name is the last row above the first date.
        if missing == {"date"} and "date" not in reading.columns and not undated and not is_title:
            below = replace(head, body=body[:1])
            undated = (head, columns) if any(map(below.holds_written_dates, range(width))) else None
    return _with_dates(*undated, reading) if undated else None


def _named_columns(header: list[str], roles: Sequence[str], given: Mapping[str, str | int]) -> dict[str, int]:
    columns = {role: min(found) for role, label in given.items() if (found := columns_called(header, [label]))}
    columns = {role: i for role, i in columns.items() if i < len(header)}
    names = [normalise(cell) for cell in header]
    for spellings in ({role: [normalise(role)] for role in roles}, SYNONYMS):
        for role in (role for role in roles if role not in columns and role not in given):
            known = [names.index(name) for name in spellings.get(role, []) if name in names]
            if free := [i for i in known if i not in columns.values()]:
                columns[role] = free[0]
    return columns


def _with_dates(head: Head, columns: dict[str, int], reading: Reading) -> tuple[Head, dict[str, int]] | None:
    dated = [i for i in range(head.width) if i not in columns.values() and head.holds_written_dates(i)]
    if len(dated) > 1:
        offers = " or ".join(reading.offer_columns(date=head.label(i)) for i in dated)
        raise VolgridError(f"several columns of {show_row(head.header)} hold dates; say which counts, with {offers}")
    return (head, columns | {"date": dated[0]}) if dated else None
