"""Read a small table that is not prices, such as holdings, an event calendar or imported forecasts.

The file formats, dates and numbers are those of price files. The caller says which roles (such as `date` or `weight`)
the header must name, and gets `Records`, whose cells it converts role by role. Columns are counted from 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.io.cell_text import NUMERIC_TAG, column_to_text, quote_row
from volgrid.io.clocks import resolve_times
from volgrid.io.column_names import SPELLINGS, UserColumns, normalise_header
from volgrid.io.column_roles import RoleColumns, columns_with_labels
from volgrid.io.data_check import DataCheck
from volgrid.io.dates import parse_times
from volgrid.io.formats import open_sheets
from volgrid.io.numbers import (
    CURRENCY_SIGN,
    MISSING_PATTERN,
    infer_decimal_mark,
    parse_leniently,
    parse_numbers,
    standardise,
)
from volgrid.io.setting_offers import format_choices
from volgrid.io.sheets import HEAD_ROWS, FrameSheet, Sheet, new_data_check
from volgrid.io.source import Reading
from volgrid.io.table_head import NUMBER_PATTERN, TableHead


@dataclass(frozen=True)
class RoleSpec:
    """The roles that a kind of table has.

    Its header must name all the `required` roles, may name the `optional` ones, and must name at least one of `one_of`
    if that is given. A role goes by its own name or else by one of its `synonyms`, which are normalised headers in
    order of preference.
    """

    required: Sequence[str]
    optional: Sequence[str]
    one_of: Sequence[str] = ()
    synonyms: Mapping[str, Sequence[str]] = field(
        default_factory=lambda: {
            "date": SPELLINGS["time"],
            "symbol": SPELLINGS["symbol"],
            "asset": ["symbol", "ticker"],
        }
    )


@dataclass(frozen=True)
class OtherColumn:
    """A column without a role. `label` is what a setting calls it, and `values` are its cells that are not blank."""

    label: str | int
    values: pd.Series
    holds_dates: bool
    holds_numbers: bool


@dataclass(frozen=True)
class Records:
    """The rows below a table's header.

    Attributes
    ----------
    table
        Every cell as text, indexed by line number, with the columns labelled by position.
    columns
        The position of each role that the table has.
    raw_header
        The header as the file has it.
    head
        The table's first rows, in which the columns that `ignore_columns` names are blank.
    check
        The record of which sheet was read, and of what was not used.
    sheet
        The sheet that the rows come from.
    reading
        The user's settings.
    """

    table: pd.DataFrame
    columns: RoleColumns
    raw_header: list[str]
    head: TableHead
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
        """The header of each role's column."""
        return {role: self.raw_header[i] for role, i in self.columns.items()}

    @cached_property
    def other_columns(self) -> list[OtherColumn]:
        """The columns that have a header and values, but no role, and that no setting ignores."""
        head = replace(self.head, body=self.table.head(HEAD_ROWS).to_numpy().tolist())
        values_by_column = {
            i: self.table[i][self.table[i] != ""]
            for i in range(head.width)
            if head.name(i) and i not in self.columns.values()
        }
        return [
            OtherColumn(
                label=head.label(i),
                values=values.str.removeprefix(NUMERIC_TAG),
                holds_dates=head.holds_written_dates(i),
                holds_numbers=all(map(NUMBER_PATTERN.fullmatch, _without_missing(values).unique())),
            )
            for i, values in values_by_column.items()
            if len(values)
        ]

    def select_rows(self, rows: pd.Series) -> "Records":
        """Return the records of the rows that are flagged."""
        return replace(self, table=self.table[rows])

    def labels(self, role: str) -> pd.Series:
        """Return a role's cells as plain text."""
        return self.cells[role].str.removeprefix(NUMERIC_TAG)

    def numbers(self, *roles: str) -> dict[str, pd.Series]:
        """Return each role's numbers, or raise for a cell that is no number. A percent sign divides by 100."""
        decimal = self._decimal_mark(roles)
        return {role: parse_numbers(self._number_texts(role), decimal, role) / self._divisors(role) for role in roles}

    def lenient_numbers(self, role: str) -> pd.Series:
        """Return a role's numbers, with NaN for a cell that is no number. A percent sign divides by 100."""
        return parse_leniently(self._number_texts(role), self._decimal_mark([role])) / self._divisors(role)

    def _number_texts(self, role: str) -> pd.Series:
        return standardise(self.cells[role].str.removesuffix("%").str.strip())

    def _divisors(self, role: str) -> pd.Series:
        """Return 100 for each cell that ends in a percent sign, and 1 for the others."""
        return 100 ** self.cells[role].str.endswith("%").astype(int)

    def _decimal_mark(self, roles: Sequence[str]) -> str:
        """Return the user's decimal mark, or else the mark that these roles' cells or the other cells show."""
        first_cells = pd.Series(self.table.head(HEAD_ROWS).to_numpy().ravel(), dtype="str")
        other_cells = first_cells.str.replace(CURRENCY_SIGN, "", regex=True).str.strip().tolist()
        return self.reading.decimal or infer_decimal_mark(
            [self._number_texts(role) for role in roles], other_cells, self.sheet.separator
        )

    def times(self, *roles: str, in_utc: bool = True) -> dict[str, pd.Series]:
        """Return the times of those roles that the table has, without a zone, and with NaT for a blank cell.

        The columns are parsed together, so that each helps to settle the order of day and month. Intraday times that
        have an offset or a `timezone` are converted to UTC. With `in_utc` false, they stay in local time.
        """
        stamps = {role: _without_missing(self.cells[role]) for role in roles if role in self}
        if not any(map(len, stamps.values())):
            return {role: pd.Series(pd.NaT, self.cells.index, "datetime64[us]") for role in stamps}
        zone = self.reading.timezone
        remaining = parse_times(pd.concat(stamps.values()), self.reading.date_format, zone, self.sheet.epoch)
        columns = {}
        for role, cells in stamps.items():
            parsed, remaining = remaining.iloc[: len(cells)], remaining.iloc[len(cells) :]
            times = resolve_times(parsed, zone, DataCheck()) if in_utc or zone else parsed["wall"]
            if times.dt.tz:
                times = times.dt.tz_convert(None) if in_utc else times.dt.tz_localize(None)
            columns[role] = times.reindex(self.cells.index)
        return columns


def read_records(
    table: Path | pd.DataFrame, required: Sequence[str], optional: Sequence[str], reading: Reading, advice: str = ""
) -> Records:
    """Read the rows that have a value in some role. A row with too few or too many cells is an error.

    A required `date` may have any header, if no other column holds dates. `advice` ends the error for a table in which
    no header fits.
    """
    records = read_all_rows(table, RoleSpec(required, optional), reading, advice)
    if records.sheet.ragged_rows:
        raise VolgridError(next(iter(records.sheet.ragged_rows.values())))
    records = records.select_rows((records.cells != "").any(axis=1))
    if records.table.empty:
        raise VolgridError("the file has a header but no data rows")
    records.check.note("unused", [other.label for other in records.other_columns])
    return records


def read_all_rows(table: Path | pd.DataFrame, spec: RoleSpec, reading: Reading, advice: str = "") -> Records:
    """Read every row below the header that is not empty, for a caller that sorts out totals and notes itself.

    Rows with too few or too many cells are included, and are listed in the sheet's `ragged_rows`.
    """
    sheets: list[Sheet] = [FrameSheet(table)] if isinstance(table, pd.DataFrame) else open_sheets(table, reading)
    headers = {sheet: header for sheet in sheets if (header := _find_header(sheet, spec, reading))}
    if not headers:
        needed = ", ".join(spec.required) + (" and an amount" if spec.one_of else "")
        raise VolgridError(f"found no header with the columns {needed}" + (f"; {advice}" if advice else ""))
    if len(headers) > 1:
        names = [sheet.name for sheet in headers]
        raise VolgridError(f"several sheets hold such a table; set {format_choices('sheet', names)}")
    [(sheet, (head, columns))] = headers.items()
    raw_header = [cell.strip() for cell in list(sheet.first_rows.values())[len(head.rows_above) - 1]]
    cells = (
        sheet.read_columns(len(head.rows_above), list(range(head.width)), head.width)
        .apply(column_to_text)
        .replace(f"{NUMERIC_TAG}nan", "")
    )
    rows = cells[(cells != "").any(axis=1)]
    return Records(rows, columns, raw_header, head, new_data_check(sheet, sheets), sheet, reading)


def match_roles(header: list[str], spec: RoleSpec, user_columns: UserColumns) -> RoleColumns:
    """Return the position of each role in a header. The user's choices come first, then exact names, then synonyms."""
    columns = {}
    for role, label in user_columns.items():
        position = min(columns_with_labels(header, [label]), default=len(header))
        if position < len(header):
            columns[role] = position
    names = [normalise_header(cell) for cell in header]
    roles = [role for role in (*spec.required, *spec.one_of, *spec.optional) if role not in user_columns]
    attempts = [(role, normalise_header(role)) for role in roles]
    attempts += [(role, synonym) for role in roles for synonym in spec.synonyms.get(role, [])]
    for role, name in attempts:
        if role not in columns and name in names and names.index(name) not in columns.values():
            columns[role] = names.index(name)
    return columns


def _find_header(sheet: Sheet, spec: RoleSpec, reading: Reading) -> tuple[TableHead, RoleColumns] | None:
    """Return the table's head and its roles, taking the first row that names all the roles that it must as the header.

    Failing that, the header is the first row that lacks only `date` and has a date right below it.
    """
    rows = [[cell.strip() for cell in row] for row in sheet.first_rows.values()]
    lacking_date = None
    for position, row in enumerate(rows):
        if not any(row):
            continue
        head = TableHead(
            rows_above=rows[: position + 1],
            header=row,
            body=[below for below in rows[position + 1 :] if any(below)],
            date_format=reading.date_format,
            width=max(i + 1 for i, cell in enumerate(row) if cell),
        ).with_blanks(columns_with_labels(row, reading.ignore_columns))
        columns = match_roles(head.header, spec, reading.columns)
        # A title such as "Date, 1 March" names one role, but has a number where a header has none.
        if len(columns) <= 1 and any(cell.removeprefix(NUMERIC_TAG)[:1].isdigit() for cell in row):
            continue
        missing = {*spec.required, *reading.columns} - columns.keys()
        if not missing and (not spec.one_of or columns.keys() & set(spec.one_of)):
            return head, columns
        if missing == {"date"} and "date" not in reading.columns and not lacking_date:
            next_row_only = replace(head, body=head.body[:1])
            lacking_date = (head, columns) if any(map(next_row_only.holds_written_dates, range(head.width))) else None
    return _add_date_column(*lacking_date, reading) if lacking_date else None


def _add_date_column(head: TableHead, columns: RoleColumns, reading: Reading) -> tuple[TableHead, RoleColumns] | None:
    """Give the role `date` to the free column that holds dates. Return None if none does, and raise if several do."""
    candidates = [i for i in range(head.width) if i not in columns.values() and head.holds_written_dates(i)]
    if len(candidates) > 1:
        offers = " or ".join(reading.offer_columns(date=head.label(i)) for i in candidates)
        raise VolgridError(f"several columns of {quote_row(head.header)} hold dates; say which counts, with {offers}")
    return (head, columns | {"date": candidates[0]}) if candidates else None


def _without_missing(cells: pd.Series) -> pd.Series:
    return cells[~cells.str.fullmatch(MISSING_PATTERN)]
