"""Turn a sheet's cells into a table of times and numbers for each symbol."""

import unicodedata
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import pandas as pd

from volgrid.errors import VolgridError
from volgrid.io.cells import STORED, BadCells, is_text, text_of
from volgrid.io.check import DataCheck
from volgrid.io.clocks import on_one_clock
from volgrid.io.contracts import futures_of
from volgrid.io.dates import parse_times, with_clock
from volgrid.io.layout import Layout, Roles, is_long
from volgrid.io.names import EXTRAS, LONG_KEYS, MIDPOINT_CLOSES, NUMBERS, PRICES, normalise
from volgrid.io.numbers import MISSING, decide_decimal, parse_leniently, parse_numbers, tidy
from volgrid.io.sheets import Sheet
from volgrid.io.source import Source


@dataclass
class SymbolTable:
    """One symbol's rows and what reading them found. Where they cannot be read, `fault` says why."""

    table: pd.DataFrame | None
    check: DataCheck
    fault: str = ""


class SheetParser:
    """Decides a sheet's date format and decimal mark once, and lets a bad cell cost only its symbol."""

    def __init__(self, sheet: Sheet, layout: Layout, source: Source) -> None:
        self.sheet, self.layout, self.source = sheet, layout, source
        self.values = [i for roles in layout.series.values() for role, i in roles.items() if role in NUMBERS]
        self.check = DataCheck()
        self.symbols: list[str] = list(layout.series)

    def tables(self) -> dict[str, SymbolTable]:
        """Each symbol's rows in the file's order, or only those of `source.symbol`. Sets `symbols` to all there are."""
        layout, head = self.layout, self.layout.head
        used = {*layout.keys.values(), *(i for roles in layout.series.values() for i in roles.values())}
        cells = self.sheet.cells(len(head.above), sorted(used), head.width)
        titles = [f"line {line}" for line, row in zip(self.sheet.head, head.above, strict=False) if any(row)]
        ragged = cells.loc[list(self.sheet.ragged)]
        if len(ragged) and not (is_long(layout.keys) and len(ragged) < len(cells)):
            raise VolgridError(self.sheet.ragged[ragged.index[0]])
        cells, text_rows = self._data_rows(cells.drop(ragged.index) if len(ragged) else cells)
        self.check.note("text_rows", titles[:-1] + text_rows)
        if layout.inferred:
            self.check.note("inferred_columns", [f"{head.name(i)} as {role}" for role, i in layout.inferred.items()])
        return self._long(cells, ragged) if is_long(layout.keys) else self._by_columns(cells)

    def _data_rows(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """Without blank rows, repeated headers and what follows the data, of which the last two are returned."""
        stamps = cells[self.layout.keys["time"]]
        plain = stamps.str.match(rf"{STORED}?(?:\d|[A-Za-z]{{3}} \d)") if is_text(stamps) else stamps.notna()
        if plain.all():
            return cells, []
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
        return cells[dated | cells.index.isin(undated)], [f"line {line}" for line in rest.index.difference(undated)]

    def _long(self, cells: pd.DataFrame, ragged: pd.DataFrame) -> dict[str, SymbolTable]:
        [roles] = self.layout.series.values()
        symbols, contracts = self._labels(cells)
        symbols = _one_spelling(symbols.astype("category"), cells[self.layout.keys["time"]], self.source.symbol)
        self.symbols = list(symbols.unique())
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
            rows = rows[times["wall"].between(listed.min(), listed.max())]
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
        return pd.DataFrame(numbers | extras)

    def _table(self, rows: pd.DataFrame, roles: Roles, last_line: int) -> SymbolTable:
        check = deepcopy(self.check)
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
        return SymbolTable(None, deepcopy(self.check), fault)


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
