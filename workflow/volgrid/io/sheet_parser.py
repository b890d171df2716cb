"""Convert a sheet's cells into a table of times and numbers for each symbol.

`reader` calls `parse_sheet` with the layouts that `layout` found. The date format and the decimal mark are decided once
for the whole sheet. A cell that cannot be read costs only its own symbol wherever possible, so that one bad row does
not lose a file of many symbols. A column's *role* is its meaning, such as `time` or `close`, and a series without a
symbol has the symbol "". Cells are held in a frame whose columns are positions from 0, and whose index is the line
number.
"""

import unicodedata
from dataclasses import dataclass

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.times import is_intraday
from volgrid.io.cell_text import NUMERIC_TAG, BadCellsError, column_to_text, is_text
from volgrid.io.clocks import resolve_times
from volgrid.io.column_names import (
    ADJUSTMENT,
    CRSP_PRICE_HEADERS,
    EVIDENCE_ROLES,
    LONG_ROLES,
    NUMBER_ROLES,
    PRICE_ROLES,
    normalise_header,
)
from volgrid.io.column_roles import MAX_FIELDS, RoleColumns
from volgrid.io.contracts import futures_and_contracts
from volgrid.io.data_check import DataCheck
from volgrid.io.dates import join_date_and_clock, parse_times
from volgrid.io.layout import Layout, is_long
from volgrid.io.limits import check_symbols
from volgrid.io.numbers import MISSING_PATTERN, infer_decimal_mark, parse_leniently, parse_numbers, standardise
from volgrid.io.sheets import Sheet
from volgrid.io.source import Source
from volgrid.io.symbol_column import with_inferred_symbol

# A split's ratio, such as 5:4, 5/4 or 5-for-4.
SPLIT_RATIO_PATTERN = r"([1-9]\d{0,2})[ -]*(?:[:/]|for)[ -]*([1-9]\d{0,2})"
# A price that has lost a digit is about a tenth of its size. A fall by more than this factor is taken for that.
CUT_OFF_FACTOR = 5


@dataclass
class SymbolTable:
    """What was read for one symbol.

    `table` has a column `time` and a column for each role that the file has. It is None if the symbol's rows cannot be
    read, and `fault` then says why. `check` records what reading dropped, inferred or left unused.
    """

    table: pd.DataFrame | None
    check: DataCheck
    fault: str = ""


@dataclass(frozen=True)
class UnusedColumn:
    """The key, in a symbol's table, of a column that has no role. `label` is what a setting can call the column.

    The type keeps its header from clashing with a role. `reader` examines and removes it once the files are joined.
    """

    label: str | int


def parse_sheet(
    sheet: Sheet, layouts: list[Layout], source: Source, check: DataCheck
) -> tuple[dict[str, SymbolTable], list[str]]:
    """Return each symbol's table, in the file's order of rows, and all the symbols that the sheet has.

    If `source.symbol` is set, only that symbol gets a table. Each table gets its own copy of `check`.
    """
    head = layouts[0].head
    columns_by_block = [sorted({*layout.used, *layout.unused[:MAX_FIELDS]}) for layout in layouts]
    cells = sheet.read_columns(len(head.rows_above), sorted(set().union(*columns_by_block)), head.width)
    tables: dict[str, SymbolTable] = {}
    symbols: list[str] = []
    for layout, columns in zip(layouts, columns_by_block, strict=True):
        block = cells if len(layouts) == 1 else cells[columns]
        parser = BlockParser(sheet, with_inferred_symbol(layout, block, source), source, check.copy())
        tables |= parser.parse(block)
        symbols += parser.symbols
    return tables, symbols


class BlockParser:
    """Parses the columns that one layout describes, which are usually the whole sheet.

    `number_columns` are the columns whose cells must be numbers. Once `parse` has run, `symbols` lists every symbol of
    the block, including those that were not asked for.
    """

    def __init__(self, sheet: Sheet, layout: Layout, source: Source, check: DataCheck) -> None:
        self.sheet = sheet
        self.layout = layout
        self.source = source
        self.check = check
        self.number_columns = [
            i for roles in layout.series.values() for role, i in roles.items() if role in NUMBER_ROLES
        ]
        self.symbols: list[str] = list(layout.series)

    def parse(self, cells: pd.DataFrame) -> dict[str, SymbolTable]:
        layout = self.layout
        head = layout.head
        check_symbols(len(layout.series), len(cells))
        ragged = cells.loc[list(self.sheet.ragged_rows)]
        if len(ragged):
            # A ragged row has too few or too many cells. Only in a long table does it belong to just one symbol.
            if not is_long(layout.keys) or len(ragged) == len(cells):
                raise VolgridError(self.sheet.ragged_rows[ragged.index[0]])
            cells = cells.drop(ragged.index)
        is_data, text_lines = self._find_data_rows(cells[sorted(layout.used)])
        cells = cells if is_data.all() else cells[is_data]

        # Of the rows above the data, the last is the header, and the others are titles.
        lines_above = [line for line, row in zip(self.sheet.first_rows, head.rows_above, strict=False) if any(row)]
        self.check.note("text_rows", [f"line {line}" for line in lines_above[:-1] + text_lines])
        self.check.note("unused", dict.fromkeys(head.name(i) or f"column {i + 1}" for i in layout.unused))
        if layout.inferred:
            self.check.note("inferred_columns", [f"{head.name(i)} as {role}" for role, i in layout.inferred.items()])
        return self._parse_long(cells, ragged) if is_long(layout.keys) else self._parse_by_columns(cells)

    def _find_data_rows(self, cells: pd.DataFrame) -> tuple[pd.Series, list[int]]:
        """Return which rows are data, and the lines of text that are dropped: repeated headers, and any footer.

        A row among the data that has prices but no date counts as data, so that it is reported with its symbol.
        """
        stamps = cells[self.layout.keys["time"]]
        # A quick test passes nearly all rows, so that only the rest need a closer look.
        starts_like_date = (
            stamps.str.match(rf"{NUMERIC_TAG}?(?:\d|[A-Za-z]{{3}} \d)") if is_text(stamps) else stamps.notna()
        )
        if starts_like_date.all():
            return starts_like_date, []
        rest = pd.DataFrame({i: column_to_text(column) for i, column in cells[~starts_like_date].items()})
        has_price = pd.concat(
            [standardise(rest[i]).str.contains(rf"^{NUMERIC_TAG}?[-+.,]?\d") for i in self.number_columns], axis=1
        ).any(axis=1)
        may_have_date = has_price & rest[stamps.name].str.contains(r"\d")
        is_dated = starts_like_date | may_have_date.reindex(cells.index, fill_value=False)
        if not is_dated.any():
            raise VolgridError("no row has a date in the time column; name the right one with `columns`")

        undated = rest[~is_dated[rest.index] & (rest != "").any(axis=1)]
        header = [normalise_header(self.layout.head.name(i)) for i in cells]
        among_data = undated.loc[: cells.index[is_dated][-1]]
        unexplained = [line for line, row in among_data.iterrows() if list(map(normalise_header, row)) != header]
        for line in unexplained:
            if not has_price[line]:
                raise VolgridError(
                    f"line {line} is a title or another header between data rows, so the file may hold several "
                    "tickers; save one file for each, or delete that line"
                )
        return is_dated | cells.index.isin(unexplained), list(undated.index.difference(unexplained))

    def _parse_long(self, cells: pd.DataFrame, ragged: pd.DataFrame) -> dict[str, SymbolTable]:
        """Parse a table in which each symbol has rows of its own."""
        [roles] = self.layout.series.values()
        symbols, contracts = self._symbols_and_contracts(cells)
        symbols = _merge_spellings(symbols.astype("category"), cells[self.layout.keys["time"]], self.source.symbol)
        self.symbols = list(symbols.unique())
        check_symbols(len(self.symbols), len(cells) // len(self.symbols))
        # If the table has only one symbol, the rows without a symbol belong to it too.
        if len(set(self.symbols) - {""}) == 1 and not self.source.symbol:
            self.symbols = [max(self.symbols)]
            symbols = pd.Series(self.symbols[0], cells.index, dtype="category")
        wanted = [symbol for symbol in self.symbols if self.source.symbol in (None, symbol)]
        tables = self._fail_ragged_symbols(ragged, cells, symbols)
        if "" in wanted and len(wanted) > 1:
            tables[""] = self._failed(f"line {(symbols == '').idxmax()} has no symbol; correct or delete it")

        # All symbols are parsed together. If some cells are bad, their symbols fail, and the rest are parsed again.
        while pending := [symbol for symbol in wanted if symbol not in tables]:
            cells = cells if len(pending) == len(self.symbols) else cells[symbols[cells.index].isin(pending)]
            try:
                cells = self._standardise(cells)
                times = self._parse_times(cells)
                rows = pd.concat([times, self._parse_values(cells, roles, self._decimal_mark(cells))], axis=1)
                if contracts is not None:
                    rows = rows.assign(contract=contracts, **self._parse_expiries(cells))
            except BadCellsError as error:
                for line, symbol in symbols[error.cells.index].drop_duplicates().items():
                    tables[symbol] = self._failed(error.message_for(line))
            else:
                for symbol, symbol_rows in rows.groupby(symbols[rows.index], sort=False, observed=True):
                    tables[symbol] = self._finish_table(symbol_rows, roles, cells.index[-1])
        return {symbol: tables[symbol] for symbol in wanted}

    def _symbols_and_contracts(self, cells: pd.DataFrame) -> tuple[pd.Series, pd.Series | None]:
        """Return each row's symbol and, for futures, its contract."""
        keys = self.layout.keys
        symbols, contracts, expiries = (
            column_to_text(cells[keys[role]]).str.removeprefix(NUMERIC_TAG) if role in keys else None
            for role in LONG_ROLES
        )
        if symbols is not None and "symbol" in self.source.columns:
            contracts = expiries if contracts is None else contracts
        else:
            symbols, contracts = futures_and_contracts(symbols, contracts, expiries)
        # The setting `symbol` may name a single contract, which is then a series of its own.
        if contracts is not None and self.source.symbol and not (symbols == self.source.symbol).any():
            symbols = symbols.mask(contracts == self.source.symbol, self.source.symbol)
        return symbols, contracts

    def _fail_ragged_symbols(
        self, ragged: pd.DataFrame, cells: pd.DataFrame, symbols: pd.Series
    ) -> dict[str, SymbolTable]:
        """Return a failed table for each symbol that has a row with too few or too many cells.

        If no intact row has the same symbol cell as a ragged row, that row's symbol is unknown, and the whole file is
        refused.
        """
        column = next(self.layout.keys[role] for role in LONG_ROLES if role in self.layout.keys)
        failed: dict[str, SymbolTable] = {}
        for line, label in ragged[column].drop_duplicates().items():
            affected = symbols[cells[column] == label].unique()
            if not label or not len(affected):
                raise VolgridError(self.sheet.ragged_rows[line])
            failed |= {symbol: self._failed(self.sheet.ragged_rows[line]) for symbol in affected}
        return failed

    def _parse_expiries(self, cells: pd.DataFrame) -> dict[str, pd.Series]:
        """Return the column `expiry` under that name, or nothing if the table has no expiry dates."""
        keys = self.layout.keys
        if "expiry" not in keys:
            return {}
        texts = column_to_text(cells[keys["expiry"]])
        texts = texts[~texts.str.fullmatch(MISSING_PATTERN)]
        if texts.empty:
            return {}
        try:
            times = parse_times(texts, None, None, self.sheet.epoch)
        except VolgridError:
            # A few expiries may leave the order of day and month open, which the rows' own dates can settle.
            with_row_dates = pd.concat([texts, column_to_text(cells[keys["time"]])])
            times = parse_times(with_row_dates, self.source.date_format, None, self.sheet.epoch).iloc[: len(texts)]
        return {"expiry": times["wall"].dt.normalize()}

    def _parse_by_columns(self, cells: pd.DataFrame) -> dict[str, SymbolTable]:
        """Parse a single series or a wide table, in which all symbols share one column of times."""
        cells = self._standardise(cells)
        times = self._parse_times(cells)
        decimal = self._decimal_mark(cells)
        return {
            symbol: self._parse_symbol_columns(symbol, cells, times, decimal)
            for symbol in self.symbols
            if self.source.symbol in (None, symbol)
        }

    def _parse_symbol_columns(self, symbol: str, cells: pd.DataFrame, times: pd.DataFrame, decimal: str) -> SymbolTable:
        if symbol in self.layout.repeated_symbols:
            return self._failed(f"the header has {symbol} twice; delete or rename one of its columns")
        roles = self.layout.series[symbol]
        try:
            rows = pd.concat([times, self._parse_values(cells, roles, decimal)], axis=1)
        except BadCellsError as error:
            return self._failed(str(error))
        if self.layout.is_wide:
            wall = times["wall"]
            has_close = rows["close"].notna()
            priced = wall[has_close]
            if priced.empty:
                return self._failed(f"the column of {symbol} has no values")
            # A blank between a symbol's first and last prices is a missing close. The exception is daily bars with a
            # time of day: markets stamp them at different hours, so a blank row may be another market's.
            is_daily_with_hours = (wall != wall.dt.normalize()).any() and not is_intraday(priced)
            rows = rows[has_close if is_daily_with_hours else wall.between(priced.min(), priced.max())]
        return self._finish_table(rows, roles, cells.index[-1])

    def _standardise(self, cells: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {i: standardise(column) if i in self.number_columns else column for i, column in cells.items()}
        )

    def _parse_times(self, cells: pd.DataFrame) -> pd.DataFrame:
        keys = self.layout.keys
        stamps = cells[keys["time"]]
        is_undated = ~stamps.str.contains(r"\d") if is_text(stamps) else stamps.isna()
        if is_undated.any():
            raise BadCellsError(stamps[is_undated], "line {line} has prices but no date; correct or delete it")
        if "clock" in keys:
            stamps = join_date_and_clock(column_to_text(stamps), column_to_text(cells[keys["clock"]]))
        return parse_times(stamps, self.source.date_format, self.source.timezone, self.sheet.epoch)

    def _decimal_mark(self, cells: pd.DataFrame) -> str:
        numbers_and_keys = {*self.number_columns, *self.layout.keys.values()}
        other_cells = [cell for row in self.layout.head.body for i, cell in enumerate(row) if i not in numbers_and_keys]
        return self.source.decimal or infer_decimal_mark(
            [cells[i] for i in self.number_columns], other_cells, self.sheet.separator
        )

    def _parse_values(self, cells: pd.DataFrame, roles: RoleColumns, decimal: str) -> pd.DataFrame:
        """Return a column for each of one series' roles. Unless the table is wide, its unused columns come along."""
        values: dict[str | UnusedColumn, pd.Series] = {
            role: parse_numbers(cells[roles[role]], decimal, role) for role in NUMBER_ROLES if role in roles
        }
        values |= {role: parse_leniently(cells[roles[role]], decimal) for role in EVIDENCE_ROLES if role in roles}
        if not self.layout.is_wide:
            values |= {
                UnusedColumn(self.layout.head.label(i)): _parse_unknown_column(cells[i], decimal)
                for i in self.layout.unused
                if i in cells
            }
        if ADJUSTMENT in roles:
            values[ADJUSTMENT] = _parse_unknown_column(cells[roles[ADJUSTMENT]], decimal)
        return pd.DataFrame(values)

    def _finish_table(self, rows: pd.DataFrame, roles: RoleColumns, last_line: int) -> SymbolTable:
        """Turn one symbol's parsed rows into its table. `last_line` is the line of the sheet's last row of data."""
        head = self.layout.head
        check = self.check.copy()
        table = rows.drop(columns=["wall", "offset"])
        try:
            table.insert(0, "time", resolve_times(rows, self.source.timezone, check))
        except VolgridError as error:
            return self._failed(str(error))
        if "close" in roles and normalise_header(head.name(roles["close"])) in CRSP_PRICE_HEADERS:
            check.note("quote_midpoints", table["time"][table["close"] < 0])
            table["close"] = table["close"].abs()
        if self.sheet.ends_mid_line and table.index[-1] == last_line:
            last_roles = [role for role, i in (self.layout.keys | roles).items() if i == head.width - 1]
            if any(_ends_cut_off(table[role]) for role in last_roles if role in (*PRICE_ROLES, "adj_close", "time")):
                return self._failed(
                    f"the file is cut off in the middle of line {last_line}; download it again, or delete that line"
                )
        # Times with a zone but no `timezone` setting are in UTC. The offsets are kept, since settings name rows by the
        # local times that the file shows.
        if table["time"].dt.tz and not self.source.timezone:
            table["utc_offset"] = rows["offset"]
        return SymbolTable(table, check)

    def _failed(self, fault: str) -> SymbolTable:
        return SymbolTable(None, self.check.copy(), fault)


def _parse_unknown_column(cells: pd.Series, decimal: str) -> pd.Series:
    """Return floats if at least half the values are numbers, percentages or split ratios, and otherwise the cells."""
    if not is_text(cells):
        return cells if cells.dtype.kind == "M" else parse_leniently(cells, decimal)
    numbers = parse_leniently(cells.str.removesuffix("%"), decimal)
    is_ratio = cells.str.fullmatch(SPLIT_RATIO_PATTERN)
    if is_ratio.any():
        new_shares, old_shares = cells[is_ratio].str.extract(SPLIT_RATIO_PATTERN).astype(float).to_numpy().T
        numbers[is_ratio] = new_shares / old_shares
    return numbers if 2 * numbers.count() >= (~cells.str.fullmatch(MISSING_PATTERN)).sum() else cells


def _merge_spellings(symbols: pd.Series, stamps: pd.Series, requested: str | None) -> pd.Series:
    """Make spellings such as AAA, aaa and AAA. one symbol, unless they have rows for the same time.

    The spelling that remains is the symbol that the user `requested`, or else the most common.
    """
    groups: dict[str, list[str]] = {}
    for symbol in symbols.value_counts().index:
        groups.setdefault(unicodedata.normalize("NFKC", symbol).casefold().rstrip("."), []).append(symbol)
    replacements = {
        symbol: requested if requested in spellings else spellings[0]
        for spellings in groups.values()
        if len(spellings) > 1 and stamps[symbols.isin(spellings)].is_unique
        for symbol in spellings
    }
    return symbols.astype("str").replace(replacements).astype("category") if replacements else symbols


def _ends_cut_off(column: pd.Series) -> bool:
    """Return whether a column's last cell looks truncated: a price that is far too small, or a date out of order."""
    if len(column) <= 2:
        return False
    earlier, last = column.iloc[:-1], column.iloc[-1]
    if column.name == "time":
        return bool(earlier.is_monotonic_increasing and last < earlier.iloc[-1])
    return bool(earlier.iloc[-1] > CUT_OFF_FACTOR * (last if pd.notna(last) else 0))
