"""Read a small table that is not prices, such as holdings or a calendar, by the same rules as prices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.io.cells import STORED, show_row, text_of
from volgrid.io.clocks import on_one_clock
from volgrid.io.data_check import DataCheck
from volgrid.io.dates import parse_times
from volgrid.io.formats import open_sheets
from volgrid.io.head import NUMBER, Head
from volgrid.io.names import SPELLINGS, normalise
from volgrid.io.numbers import CURRENCY_SIGN, MISSING, decide_decimal, parse_leniently, parse_numbers, tidy
from volgrid.io.offers import choices
from volgrid.io.roles import columns_called
from volgrid.io.sheets import HEAD_ROWS, FrameSheet, Sheet, sheet_check
from volgrid.io.source import Reading

# By role, the other headers that it may have, as `normalise` leaves them. An earlier one wins.
Synonyms = Mapping[str, Sequence[str]]
SYNONYMS = {"date": SPELLINGS["time"], "symbol": SPELLINGS["symbol"], "asset": ["symbol", "ticker"]}


@dataclass(frozen=True)
class OtherColumn:
    """A column without a role. `label` is what a setting calls it, and `values` are its cells that are not blank."""

    label: str | int
    values: pd.Series
    holds_dates: bool
    holds_numbers: bool


@dataclass(frozen=True)
class Records:
    """The rows below a header. `table` has every cell as text, by line and position. `columns` places each role.

    `names` are the headers as the file has them, while `head` lacks the columns that a setting ignores.
    """

    table: pd.DataFrame
    columns: dict[str, int]
    names: list[str]
    head: Head
    check: DataCheck
    sheet: Sheet
    reading: Reading

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A column of text for each role."""
        return pd.DataFrame({role: self.table[i] for role, i in self.columns.items()})

    @property
    def headers(self) -> dict[str, str]:
        return {role: self.names[i] for role, i in self.columns.items()}

    @cached_property
    def others(self) -> list[OtherColumn]:
        """The columns that have values, but no role, and that no setting ignores."""
        head, others = replace(self.head, body=self.table.head(HEAD_ROWS).to_numpy().tolist()), []
        for i in range(head.width):
            values = self.table[i][self.table[i] != ""]
            if head.name(i) and i not in self.columns.values() and len(values):
                text = values.str.removeprefix(STORED)
                others.append(OtherColumn(head.label(i), text, head.holds_written_dates(i), _are_numbers(values)))
        return others

    def only(self, rows: pd.Series) -> "Records":
        return replace(self, table=self.table[rows])

    def labels(self, role: str) -> pd.Series:
        return self.cells[role].str.removeprefix(STORED)

    def numbers(self, *roles: str) -> dict[str, pd.Series]:
        """Each role's numbers, with an error for a cell that is none. A percent sign divides by 100."""
        decimal = self._decimal(roles)
        return {role: parse_numbers(self._plain(role), decimal, role) / self._divisors(role) for role in roles}

    def numbers_if_any(self, role: str) -> pd.Series:
        """The same, with NaN for a cell that is no number."""
        return parse_leniently(self._plain(role), self._decimal([role])) / self._divisors(role)

    def _plain(self, role: str) -> pd.Series:
        return tidy(self.cells[role].str.removesuffix("%").str.strip())

    def _divisors(self, role: str) -> pd.Series:
        return 100 ** self.cells[role].str.endswith("%").astype(int)

    def _decimal(self, roles: Sequence[str]) -> str:
        """These columns settle the decimal mark or, if they cannot, the table's other numbers."""
        others = pd.Series(self.table.head(HEAD_ROWS).to_numpy().ravel(), dtype="str")
        others = others.str.replace(CURRENCY_SIGN, "", regex=True).str.strip().tolist()
        return self.reading.decimal or decide_decimal(list(map(self._plain, roles)), others, self.sheet.separator)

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
    """The rows that have a cell in some role. `layout` is advice for when no header fits.

    A required `date` may have any name, if no other column holds dates.
    """
    records = read_all_rows(table, Wanted(required, optional), reading, layout)
    for fault in records.sheet.ragged.values():
        raise VolgridError(fault)
    records = records.only((records.cells != "").any(axis=1))
    if records.table.empty:
        raise VolgridError("the file has a header but no data rows")
    records.check.note("unused", [other.label for other in records.others])
    return records


@dataclass(frozen=True)
class Wanted:
    """The roles that a header must name, those that it may name, and those of which it must name at least one."""

    required: Sequence[str]
    optional: Sequence[str]
    one_of: Sequence[str] = ()
    synonyms: Synonyms = field(default_factory=lambda: SYNONYMS)


def read_all_rows(table: Path | pd.DataFrame, wanted: Wanted, reading: Reading, layout: str = "") -> Records:
    """Every row below the header that is not empty. The sheet's `ragged` names those with too few or many cells."""
    sheets: list[Sheet] = [FrameSheet(table)] if isinstance(table, pd.DataFrame) else open_sheets(table, reading)
    found = [(sheet, header) for sheet in sheets if (header := _find_header(sheet, wanted, reading))]
    if not found:
        needed = ", ".join(wanted.required) + (" and an amount" if wanted.one_of else "")
        raise VolgridError(f"found no header with the columns {needed}" + (layout and f"; {layout}"))
    if len(found) > 1:
        raise VolgridError(f"several sheets hold such a table; set {choices('sheet', [s.name for s, _ in found])}")
    [(sheet, (head, columns))] = found
    names = [cell.strip() for cell in list(sheet.head.values())[len(head.above) - 1]]
    cells = sheet.cells(len(head.above), list(range(head.width)), head.width).apply(text_of).replace(f"{STORED}nan", "")
    return Records(cells[(cells != "").any(axis=1)], columns, names, head, sheet_check(sheet, sheets), sheet, reading)


def _are_numbers(cells: pd.Series) -> bool:
    return all(NUMBER.fullmatch(cell) for cell in cells[~cells.str.fullmatch(MISSING)].unique())


def _find_header(sheet: Sheet, wanted: Wanted, reading: Reading) -> tuple[Head, dict[str, int]] | None:
    rows = [[cell.strip() for cell in row] for row in sheet.head.values()]
    undated = None
    for top, row in enumerate(rows):
        if not any(row):
            continue
        body = [row for row in rows[top + 1 :] if any(row)]
        width = max(i + 1 for i, cell in enumerate(row) if cell)
        head = Head(rows[: top + 1], row, body, reading.date_format, width)
        head = head.without(columns_called(row, reading.ignore_columns))
        columns = named_roles_of(head.header, wanted, reading.columns)
        # A title such as "Date, 1 March" has the one required word, and a header below it.
        is_title = len(columns) <= 1 and any(cell.removeprefix(STORED)[:1].isdigit() for cell in row)
        missing = {*wanted.required, *reading.columns} - columns.keys()
        if not missing and not is_title and (not wanted.one_of or columns.keys() & set(wanted.one_of)):
            return head, columns
        # The header of a table whose dates have another name is the last row above the first date.
        if missing == {"date"} and "date" not in reading.columns and not undated and not is_title:
            below = replace(head, body=body[:1])
            undated = (head, columns) if any(map(below.holds_written_dates, range(width))) else None
    return _with_dates(*undated, reading) if undated else None


def named_roles_of(header: list[str], wanted: Wanted, given: Mapping[str, str | int]) -> dict[str, int]:
    """The position of each role that the user has `given` a column, or that the header names."""
    roles = [*wanted.required, *wanted.one_of, *wanted.optional]
    columns = {role: min(found) for role, label in given.items() if (found := columns_called(header, [label]))}
    columns = {role: i for role, i in columns.items() if i < len(header)}
    names = [normalise(cell) for cell in header]
    for spellings in ({role: [normalise(role)] for role in roles}, wanted.synonyms):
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
