"""Turn a sheet's cells into a table of times and numbers for each symbol."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.times import is_intraday
from volgrid.io.cells import STORED, BadCells, is_text, text_of
from volgrid.io.clocks import on_one_clock
from volgrid.io.contracts import futures_of
from volgrid.io.data_check import DataCheck
from volgrid.io.dates import parse_times, with_clock
from volgrid.io.layout import Layout, Roles, is_long
from volgrid.io.limits import check_symbols
from volgrid.io.names import (
    ADJUSTMENT,
    EXTRAS,
    IDENTIFIER,
    LONG_KEYS,
    MIDPOINT_CLOSES,
    NUMBERS,
    PRICES,
    normalise,
    role_of,
)
from volgrid.io.numbers import MISSING, decide_decimal, parse_leniently, parse_numbers, tidy
from volgrid.io.roles import MOST_FIELDS
from volgrid.io.sheets import Sheet
from volgrid.io.source import Source
from volgrid.io.unused import separating_column

RATIO = r"([1-9]\d{0,2})[ -]*(?:[:/]|for)[ -]*([1-9]\d{0,2})"


@dataclass
class SymbolTable:
    """One symbol's rows and what reading them found. Where they cannot be read, `fault` says why."""

    table: pd.DataFrame | None
    check: DataCheck
    fault: str = ""


@dataclass(frozen=True)
class Unused:
    """The name, in a symbol's table, of a column that has no role. It stays there until its files are joined."""

    label: str | int


def sheet_tables(
    sheet: Sheet, layouts: list[Layout], source: Source, check: DataCheck
) -> tuple[dict[str, SymbolTable], list[str]]:
    """Each symbol's rows in the file's order, or only those of `source.symbol`; and all the symbols that there are."""
    head = layouts[0].head
    wanted = [sorted({*layout.used, *layout.unused[:MOST_FIELDS]}) for layout in layouts]
    cells = sheet.cells(len(head.above), sorted(set().union(*wanted)), head.width)
    tables: dict[str, SymbolTable] = {}
    symbols: list[str] = []
    for layout, columns in zip(layouts, wanted, strict=True):
        own = cells if len(layouts) == 1 else cells[columns]
        parser = SheetParser(sheet, _with_symbols(layout, own, source), source, check.copy())
        tables |= parser.tables(own)
        symbols += parser.symbols
    return tables, symbols


def _with_symbols(layout: Layout, cells: pd.DataFrame, source: Source) -> Layout:
    """Text that tells the rows of one time apart is their symbol. Any other column that does so stops the file."""
    head, others = layout.head, sorted((i for i in layout.unused if i in cells), key=layout.head.holds_numbers)
    i = separating_column(cells, list(layout.keys.values()), sorted(layout.used), others)
    if i is None:
        return layout
    label, values = head.label(i), head.column(i)
    if layout.is_wide and (offer := _code_and_price(layout, source)):
        advice = f"If one column of numbers is a code for it and the other is the price, set {offer}"
    elif layout.is_wide or "symbol" in layout.keys or all(map(role_of, values)) or head.holds_written_dates(i):
        advice = "Keep the rows of one of its values, or give each value columns or a symbol of its own"
    elif all(":" in value for value in values):
        advice = f"If it is the time of day, set {source.offer_columns(clock=label)}"
    elif head.holds_numbers(i) and not re.fullmatch(IDENTIFIER, normalise(head.name(i))):
        advice = (
            f"If it names the securities, set {source.offer_columns(symbol=label)}; if it is the hour, "
            f"{source.offer_columns(clock=label)}"
        )
    else:
        return replace(layout, keys=layout.keys | {"symbol": i}, inferred=layout.inferred | {"symbol": i})
    raise VolgridError(
        f"the column {label} tells apart rows that have the same time. {advice}. "
        f"If they are versions of one row, set {source.offer_ignoring([label])}"
    )


def _code_and_price(layout: Layout, source: Source) -> str:
    """The setting for a long table whose numeric code was taken for a second series, or nothing."""
    head, columns = layout.head, [roles["close"] for roles in layout.series.values()]
    prices, codes = ([i for i in columns if head.holds_prices(i) == wanted] for wanted in (True, False))
    if len(prices) == len(codes) == 1:
        return source.offer_columns(symbol=head.label(codes[0]), close=head.label(prices[0]))
    return ""


class SheetParser:
    """Decides a sheet's date format and decimal mark once, and lets a bad cell cost only its symbol."""

    def __init__(self, sheet: Sheet, layout: Layout, source: Source, check: DataCheck) -> None:
        self.sheet, self.layout, self.source, self.check = sheet, layout, source, check
        self.values = [i for roles in layout.series.values() for role, i in roles.items() if role in NUMBERS]
        self.symbols: list[str] = list(layout.series)

    def tables(self, cells: pd.DataFrame) -> dict[str, SymbolTable]:
        """Sets `symbols` to all that there are."""
        layout, head = self.layout, self.layout.head
        check_symbols(len(layout.series), len(cells))
        titles = [f"line {line}" for line, row in zip(self.sheet.head, head.above, strict=False) if any(row)]
        ragged = cells.loc[list(self.sheet.ragged)]
        if len(ragged) and not (is_long(layout.keys) and len(ragged) < len(cells)):
            raise VolgridError(self.sheet.ragged[ragged.index[0]])
        cells = cells.drop(ragged.index) if len(ragged) else cells
        is_data, text_rows = self._data_rows(cells[sorted(layout.used)])
        cells = cells if is_data.all() else cells[is_data]
        self.check.note("text_rows", titles[:-1] + text_rows)
        self.check.note("unused", dict.fromkeys(head.name(i) or f"column {i + 1}" for i in layout.unused))
        if layout.inferred:
            self.check.note("inferred_columns", [f"{head.name(i)} as {role}" for role, i in layout.inferred.items()])
        return self._long(cells, ragged) if is_long(layout.keys) else self._by_columns(cells)

    def _data_rows(self, cells: pd.DataFrame) -> tuple[pd.Series, list[str]]:
        """Which rows are data, and the lines of repeated headers and of what follows the data."""
        stamps = cells[self.layout.keys["time"]]
        plain = stamps.str.match(rf"{STORED}?(?:\d|[A-Za-z]{{3}} \d)") if is_text(stamps) else stamps.notna()
        if plain.all():
            return plain, []
        rest = pd.DataFrame({i: text_of(column) for i, column in cells[~plain].items()})
        priced = pd.concat([tidy(rest[i]).str.contains(rf"^{STORED}?[-+.,]?\d") for i in self.values], axis=1)
        has_price = priced.any(axis=1)
        header = [normalise(self.layout.head.name(i)) for i in cells]
        dated = plain | (has_price & rest[stamps.name].str.contains(r"\d")).reindex(cells.index, fill_value=False)
        if not dated.any():
            raise VolgridError("no row has a date in the time column; name the right one with `columns`")
        last = cells.index[dated][-1]
        rest = rest[~dated[rest.index] & (rest != "").any(axis=1)]
        undated = []
        for line, row in rest.loc[:last].iterrows():
            if list(map(normalise, row)) == header:
                continue
            if not has_price[line]:
                raise VolgridError(
                    f"line {line} is a title or another header between data rows, so the file may hold several "
                    "tickers; save one file for each, or delete that line"
                )
            undated.append(line)
        return dated | cells.index.isin(undated), [f"line {line}" for line in rest.index.difference(undated)]

    def _long(self, cells: pd.DataFrame, ragged: pd.DataFrame) -> dict[str, SymbolTable]:
        [roles] = self.layout.series.values()
        symbols, contracts = self._labels(cells)
        symbols = _one_spelling(symbols.astype("category"), cells[self.layout.keys["time"]], self.source.symbol)
        self.symbols = list(symbols.unique())
        check_symbols(len(self.symbols), len(cells) // len(self.symbols))
        if len(set(self.symbols) - {""}) == 1 and not self.source.symbol:
            self.symbols = [max(self.symbols)]
            symbols = pd.Series(self.symbols[0], cells.index, dtype="category")
        wanted = [symbol for symbol in self.symbols if self.source.symbol in (None, symbol)]
        tables = self._ragged_symbols(ragged, cells, symbols)
        if "" in wanted and len(wanted) > 1:
            tables[""] = self._fault(f"line {(symbols == '').idxmax()} has no symbol; correct or delete it")
        while sound := [symbol for symbol in wanted if symbol not in tables]:
            cells = cells if len(sound) == len(self.symbols) else cells[symbols[cells.index].isin(sound)]
            try:
                cells = self._tidied(cells)
                rows = pd.concat([self._times(cells), self._numbers(cells, roles, self._decimal(cells))], axis=1)
                if contracts is not None:
                    rows = rows.assign(contract=contracts, **self._expiries(cells))
            except BadCells as bad:
                for line, symbol in symbols[bad.cells.index].drop_duplicates().items():
                    tables[symbol] = self._fault(bad.explain(line))
            else:
                for symbol, own in rows.groupby(symbols[rows.index], sort=False, observed=True):
                    tables[symbol] = self._table(own, roles, cells.index[-1])
        return {symbol: tables[symbol] for symbol in wanted}

    def _labels(self, cells: pd.DataFrame) -> tuple[pd.Series, pd.Series | None]:
        """Each row's symbol and, for futures, its contract. A contract that is asked for is a symbol of its own."""
        keys = self.layout.keys
        symbols, contracts, expiries = (
            text_of(cells[keys[role]]).str.removeprefix(STORED) if role in keys else None for role in LONG_KEYS
        )
        if symbols is not None and "symbol" in self.source.columns:
            contracts = expiries if contracts is None else contracts
        else:
            symbols, contracts = futures_of(symbols, contracts, expiries)
        if contracts is not None and self.source.symbol and not (symbols == self.source.symbol).any():
            symbols = symbols.mask(contracts == self.source.symbol, self.source.symbol)
        return symbols, contracts

    def _ragged_symbols(self, ragged: pd.DataFrame, cells: pd.DataFrame, symbols: pd.Series) -> dict[str, SymbolTable]:
        """A row with too few or too many cells costs its symbol, if sound rows have the same label, or else all."""
        if ragged.empty:
            return {}
        column = next(self.layout.keys[role] for role in LONG_KEYS if role in self.layout.keys)
        owners: dict[str, SymbolTable] = {}
        for line, label in ragged[column].drop_duplicates().items():
            alike = symbols[cells[column] == label]
            if not label or alike.empty:
                raise VolgridError(self.sheet.ragged[line])
            owners |= {symbol: self._fault(self.sheet.ragged[line]) for symbol in alike.unique()}
        return owners

    def _expiries(self, cells: pd.DataFrame) -> dict[str, pd.Series]:
        """The dates of the rows help to settle the order of day and month."""
        keys = self.layout.keys
        if "expiry" not in keys:
            return {}
        texts = text_of(cells[keys["expiry"]])
        texts = texts[~texts.str.fullmatch(MISSING)]
        if texts.empty:
            return {}
        try:
            times = parse_times(texts, None, None, self.sheet.epoch)
        except VolgridError:
            both = pd.concat([texts, text_of(cells[keys["time"]])])
            times = parse_times(both, self.source.date_format, None, self.sheet.epoch).iloc[: len(texts)]
        return {"expiry": times["wall"].dt.normalize()}

    def _by_columns(self, cells: pd.DataFrame) -> dict[str, SymbolTable]:
        cells = self._tidied(cells)
        times, decimal = self._times(cells), self._decimal(cells)
        return {
            symbol: self._own_columns(symbol, cells, times, decimal)
            for symbol in self.symbols
            if self.source.symbol in (None, symbol)
        }

    def _own_columns(self, symbol: str, cells: pd.DataFrame, times: pd.DataFrame, decimal: str) -> SymbolTable:
        roles = self.layout.series[symbol]
        if symbol in self.layout.repeated:
            return self._fault(f"the header has {symbol} twice; delete or rename one of its columns")
        try:
            numbers = self._numbers(cells, roles, decimal)
        except BadCells as bad:
            return self._fault(str(bad))
        rows = pd.concat([times, numbers], axis=1)
        if self.layout.is_wide:
            listed = times["wall"][numbers["close"].notna()]
            if listed.empty:
                return self._fault(f"the column of {symbol} has no values")
            # Markets stamp their daily bars at different hours, and a row of another's hour is no missing close.
            is_own = times["wall"].between(listed.min(), listed.max())
            is_stamped = (times["wall"] != times["wall"].dt.normalize()).any() and not is_intraday(listed)
            rows = rows[numbers["close"].notna() if is_stamped else is_own]
        return self._table(rows, roles, cells.index[-1])

    def _tidied(self, cells: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({i: tidy(column) if i in self.values else column for i, column in cells.items()})

    def _times(self, cells: pd.DataFrame) -> pd.DataFrame:
        keys = self.layout.keys
        stamps = cells[keys["time"]]
        undated = ~stamps.str.contains(r"\d") if is_text(stamps) else stamps.isna()
        if undated.any():
            raise BadCells(stamps[undated], "line {line} has prices but no date; correct or delete it")
        if "clock" in keys:
            stamps = with_clock(text_of(stamps), text_of(cells[keys["clock"]]))
        return parse_times(stamps, self.source.date_format, self.source.timezone, self.sheet.epoch)

    def _decimal(self, cells: pd.DataFrame) -> str:
        used = {*self.values, *self.layout.keys.values()}
        others = [cell for row in self.layout.head.body for i, cell in enumerate(row) if i not in used]
        return self.source.decimal or decide_decimal([cells[i] for i in self.values], others, self.sheet.separator)

    def _numbers(self, cells: pd.DataFrame, roles: Roles, decimal: str) -> pd.DataFrame:
        numbers = {role: parse_numbers(cells[roles[role]], decimal, role) for role in NUMBERS if role in roles}
        extras = {role: parse_leniently(cells[roles[role]], decimal) for role in EXTRAS if role in roles}
        others = {Unused(self.layout.head.label(i)): i for i in self.layout.unused if i in cells}
        others = {} if self.layout.is_wide else others
        adjustment = {ADJUSTMENT: roles[ADJUSTMENT]} if ADJUSTMENT in roles else {}
        columns = numbers | extras | {name: _any_column(cells[i], decimal) for name, i in (others | adjustment).items()}
        return pd.DataFrame(columns)

    def _table(self, rows: pd.DataFrame, roles: Roles, last_line: int) -> SymbolTable:
        check = self.check.copy()
        table = rows.drop(columns=["wall", "offset"])
        try:
            table.insert(0, "time", on_one_clock(rows, self.source.timezone, check))
            if "close" in roles and normalise(self.layout.head.name(roles["close"])) in MIDPOINT_CLOSES:
                check.note("quote_midpoints", table["time"][table["close"] < 0])
                table["close"] = table["close"].abs()
            if self.sheet.ends_mid_line and table.index[-1] == last_line:
                for role in self._last_column(roles):
                    _refuse_cut_cell(table[role])
        except VolgridError as error:
            return self._fault(str(error))
        if table["time"].dt.tz and not self.source.timezone:
            table["utc_offset"] = rows["offset"]
        return SymbolTable(table, check)

    def _last_column(self, roles: Roles) -> Iterator[str]:
        for role, i in (self.layout.keys | roles).items():
            if i == self.layout.head.width - 1 and role in (*PRICES, "adj_close", "time"):
                yield role

    def _fault(self, fault: str) -> SymbolTable:
        return SymbolTable(None, self.check.copy(), fault)


def _any_column(cells: pd.Series, decimal: str) -> pd.Series:
    """Numbers, if most cells are numbers, percentages or ratios such as 5:4; otherwise the cells as they are."""
    if cells.dtype.kind == "M":
        return cells
    numbers = parse_leniently(cells.str.removesuffix("%") if is_text(cells) else cells, decimal)
    if is_text(cells) and (is_ratio := cells.str.fullmatch(RATIO)).any():
        new, old = cells[is_ratio].str.extract(RATIO).astype(float).to_numpy().T
        numbers[is_ratio] = new / old
    return cells if is_text(cells) and 2 * numbers.count() < (~cells.str.fullmatch(MISSING)).sum() else numbers


def _one_spelling(symbols: pd.Series, stamps: pd.Series, wanted: str | None) -> pd.Series:
    """Spellings such as AAA, aaa and AAA. are one symbol, unless they have rows for the same time."""
    spellings: dict[str, list[str]] = {}
    for symbol in symbols.value_counts().index:
        spellings.setdefault(unicodedata.normalize("NFKC", symbol).casefold().rstrip("."), []).append(symbol)
    usual = {
        symbol: wanted if wanted in alike else alike[0]
        for alike in spellings.values()
        if len(alike) > 1 and stamps[symbols.isin(alike)].is_unique
        for symbol in alike
    }
    return symbols.astype("str").replace(usual).astype("category") if usual else symbols


def _refuse_cut_cell(column: pd.Series) -> None:
    """A file that stops inside its last cell leaves a price that is far too small, or a date that is out of order."""
    if len(column) < 3:
        return
    earlier, last = column.iloc[:-1], column.iloc[-1]
    if column.name == "time":
        is_cut = earlier.is_monotonic_increasing and last < earlier.iloc[-1]
    else:
        is_cut = earlier.iloc[-1] > 5 * (last if pd.notna(last) else 0)
    if is_cut:
        raise VolgridError(
            f"the file is cut off in the middle of line {column.index[-1]}; download it again, or delete that line"
        )
