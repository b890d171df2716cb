"""Read every symbol of a file or a DataFrame at once."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from volgrid.core.errors import VolgridError, about
from volgrid.core.settings import NAME, usable_name
from volgrid.core.times import is_intraday
from volgrid.io.clocks import with_true_dates
from volgrid.io.data_check import PARTS_OF_A_FILE, DataCheck
from volgrid.io.formats import open_sheets
from volgrid.io.head import find_head
from volgrid.io.layout import find_layouts
from volgrid.io.limits import within_memory
from volgrid.io.names import ADJUSTMENT, CONTRACT_KEYS, EXTRAS, LONG_KEYS, MEASURES, NUMBERS
from volgrid.io.offers import choices
from volgrid.io.parsing import SymbolTable, Unused, sheet_tables
from volgrid.io.sheets import FrameSheet, Sheet, sheet_check
from volgrid.io.source import Source
from volgrid.io.unused import adjusted_close, find_clues, find_currency

LONG_COLUMNS = ("symbol", "time", *CONTRACT_KEYS, *NUMBERS, *EXTRAS, "utc_offset")


def read_panel(source: Source) -> dict[str, SymbolTable]:
    """Each symbol's table, oldest row first, or only that of `source.symbol`. A series with no symbol is under ""."""
    files, symbols = [], []
    for path in map(Path, source.path):
        with about(path), within_memory():
            tables, own = _read_sheets(open_sheets(path, source), source)
        files.append(tables)
        symbols += own
        for part in tables.values():
            part.fault = part.fault and f"{path}: {part.fault}"
    with about(", ".join(source.path)):
        return _join(files, symbols, source)


def frame_panel(frame: pd.DataFrame | pd.Series, source: Source) -> dict[str, SymbolTable]:
    """As `read_panel`, for a long, wide or single frame, which is left as it is."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("close" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise VolgridError(f"prices must be a pandas DataFrame or Series, not a {type(frame).__name__}")
    if list(frame.columns[:2]) == ["symbol", "time"] and set(frame.columns) <= set(LONG_COLUMNS):
        frame, source = _own_form(frame, source)
    tables, symbols = _read_sheets([FrameSheet(frame)], source)
    panel = _join([tables], symbols, source)
    for part in panel.values():
        part.fault = re.sub(r"^line\b", "row", part.fault)
    if "utc_offset" in frame and not source.timezone:
        _restore_offsets(panel, frame)
    return panel


def long_frame(panel: Mapping[str, SymbolTable]) -> pd.DataFrame:
    """The tables one below another, with a `symbol` column first. Symbols with a fault have no rows."""
    tables = [part.table.assign(symbol=symbol) for symbol, part in panel.items() if part.table is not None]
    if not tables:
        raise VolgridError(next((part.fault for part in panel.values()), "there are no symbols"))
    frame = pd.concat(tables, ignore_index=True)
    return frame[[column for column in LONG_COLUMNS if column in frame]]


def safe_names(symbols: Iterable[str]) -> dict[str, str]:
    """A name for each symbol that can be a file's. Symbols that would share one get a suffix from their own text."""
    names = {symbol: symbol if NAME.fullmatch(symbol) else usable_name(symbol) for symbol in symbols}
    counts = Counter(name.lower() for name in names.values())
    taken = {name.lower() for name in names.values() if counts[name.lower()] == 1}
    for symbol in sorted(names, key=lambda symbol: (names[symbol] != symbol, symbol)):
        name = names[symbol]
        if counts[name.lower()] > 1:
            stem, is_free = name[:33], name == symbol
            while not is_free or name.lower() in taken:
                name, is_free = f"{stem}_{hashlib.sha256(f'{symbol} {name}'.encode()).hexdigest()[:6]}", True
            names[symbol] = name
            taken.add(name.lower())
    return names


def _own_form(frame: pd.DataFrame, source: Source) -> tuple[pd.DataFrame, Source]:
    """In a frame like `long_frame`'s, columns are named by their roles, whatever the file once called them."""
    given = {role: name for role, name in source.columns.items() if name in frame and role not in ("clock", *LONG_KEYS)}
    own = {role: role for role in ("symbol", "return", *MEASURES) if role in frame and role not in given.values()}
    ignored = ("utc_offset", *(column for column in source.ignore_columns if isinstance(column, str)))
    return frame, source.model_copy(update={"columns": own | given, "ignore_columns": ignored})


def _restore_offsets(panel: Mapping[str, SymbolTable], frame: pd.DataFrame) -> None:
    """`long_frame` has intraday times in UTC, and the clock that the file wrote them on in `utc_offset`."""
    if list(frame.columns[:2]) != ["symbol", "time"] or frame["utc_offset"].dtype.kind != "m":
        return
    for symbol, rows in frame.drop_duplicates(["symbol", "time"]).groupby("symbol"):
        table = panel[symbol].table if symbol in panel else None
        if table is not None and "utc_offset" in table:
            table["utc_offset"] = table["time"].map(rows.set_index("time")["utc_offset"]).fillna(table["utc_offset"])


def _read_sheets(sheets: list[Sheet], source: Source) -> tuple[dict[str, SymbolTable], list[str]]:
    """The tables and the symbols of the one sheet that has rows of dates and numbers."""
    heads, faults = [], []
    for sheet in sheets:
        try:
            heads.append((sheet, find_head(list(sheet.head.values()), source.columns, source.date_format)))
        except VolgridError as fault:
            faults.append((len(sheet.head), fault))
    if not heads:
        raise max(faults, key=lambda entry: entry[0])[1]
    heads = [(sheet, head) for sheet, head in heads if len(head.body) > 1] or heads
    if len(heads) > 1:
        raise VolgridError(f"several sheets hold prices; set {choices('sheet', [sheet.name for sheet, _ in heads])}")
    [(sheet, head)] = heads
    return sheet_tables(sheet, find_layouts(head, source), source, sheet_check(sheet, sheets))


def _join(files: list[dict[str, SymbolTable]], symbols: list[str], source: Source) -> dict[str, SymbolTable]:
    named = list(dict.fromkeys(filter(None, symbols)))
    if not any(files):
        if not named:
            raise VolgridError("`symbol` is set, but no column holds tickers; name it with `columns: {symbol: NAME}`")
        raise VolgridError(f"no row has the symbol '{source.symbol}'; set {choices('symbol', named)}")
    if not all(files) and "" in symbols and len(named) == 1:
        raise VolgridError("`symbol` is set, but one of the files has no tickers; export them alike")
    parts: dict[str, list[SymbolTable]] = {}
    for tables in files:
        for symbol, part in tables.items():
            parts.setdefault(named[0] if len(named) == 1 else symbol, []).append(part)
    return {symbol: _one_table(own, source) for symbol, own in parts.items()}


def _one_table(parts: list[SymbolTable], source: Source) -> SymbolTable:
    check = DataCheck()
    for part in parts:
        for rule, findings in part.check.found.items():
            known = check.found.get(rule, []) if rule in PARTS_OF_A_FILE else []
            check.note(rule, [finding for finding in findings if finding not in known])
    tables = [part.table for part in parts if part.table is not None]
    if len(tables) < len(parts):
        return SymbolTable(None, check, next(part.fault for part in parts if part.fault))
    if len(tables) > 1 and len(set(map(_kind, tables))) > 1:
        return SymbolTable(None, check, "the files differ in their columns, frequency or time zone; export them alike")
    table = pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]
    if not (table["time"].is_monotonic_increasing and table["time"].is_unique):
        table = _merge_duplicates(table.sort_values("time", kind="stable"), check)
    check.note("duplicates", [])
    # In a panel, a symbol with only closes has blanks where the others have ranges.
    optional = ("open", "high", "low", "adj_close", "expiry", *EXTRAS)
    empty = [role for role in optional if role in table and table[role].isna().all()]
    if "contract" in table and table["contract"].nunique() == 1:
        empty += [role for role in CONTRACT_KEYS if role in table]
    table = with_true_dates(table.drop(columns=empty), check).reset_index(drop=True)
    others = {name.label: table.pop(name).rename(name.label) for name in list(table) if isinstance(name, Unused)}
    if ADJUSTMENT in table and "close" in table:
        try:
            table["adj_close"], used = adjusted_close(
                table, table.pop(ADJUSTMENT).rename(source.columns[ADJUSTMENT]), others
            )
        except VolgridError as error:
            return SymbolTable(None, check, str(error))
        others = {label: column for label, column in others.items() if label not in used}
        check.found["unused"] = [name for name in check.found.get("unused", []) if name not in used]
        check.note("inferred_columns", [f"{label} as {ADJUSTMENT}" for label in used])
    check.clues, check.currency = find_clues(table, others, source), find_currency(others)
    return SymbolTable(table.set_axis(list(table), axis=1), check)


def _evidence(table: pd.DataFrame) -> list[object]:
    """The columns in which two files, or two copies of a row, may differ."""
    return [name for name in table if name in EXTRAS or isinstance(name, Unused)]


def _kind(table: pd.DataFrame) -> tuple[object, ...]:
    return *sorted({*table} - {*_evidence(table), "expiry"}), str(table["time"].dtype), is_intraday(table["time"])


def _merge_duplicates(table: pd.DataFrame, check: DataCheck) -> pd.DataFrame:
    """Drop a row that repeats the one before. Rows of one time that conflict stay, in the file's order."""
    values = table.drop(columns=_evidence(table))
    copies = ((values == values.shift()) | (values.isna() & values.shift().isna())).all(axis=1)
    check.note("duplicates", table.loc[copies, "time"])
    return table[~copies]
