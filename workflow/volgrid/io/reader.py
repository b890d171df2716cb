"""Read every symbol of a price file or a DataFrame at once. This is the entry point of `volgrid.io` for prices.

The result is a panel: a `SymbolTable` for each symbol, with one row for each time, oldest first. The rows of several
files are joined, and the columns that have no role (no known meaning, such as `time` or `close`) are examined.
`data.cleaning` then judges the prices themselves.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.core.settings import NAME_PATTERN, to_valid_name
from volgrid.core.times import is_intraday
from volgrid.io.clocks import redate_night_sessions
from volgrid.io.column_names import ADJUSTMENT, CONTRACT_ROLES, EVIDENCE_ROLES, LONG_ROLES, MEASURE_ROLES, NUMBER_ROLES
from volgrid.io.data_check import FILE_PART_LABELS, DataCheck
from volgrid.io.formats import open_sheets
from volgrid.io.layout import find_layouts
from volgrid.io.limits import within_memory
from volgrid.io.setting_offers import format_choices
from volgrid.io.sheet_parser import SymbolTable, UnusedColumn, parse_sheet
from volgrid.io.sheets import FrameSheet, Sheet, new_data_check
from volgrid.io.source import Source
from volgrid.io.table_head import find_table_head
from volgrid.io.unused_columns import derive_adjusted_close, find_quote_currency, find_suspected_actions

# The columns that `to_long_frame` can have, in their order.
LONG_FRAME_COLUMNS = ("symbol", "time", *CONTRACT_ROLES, *NUMBER_ROLES, *EVIDENCE_ROLES, "utc_offset")
# A symbol's table loses these columns if they are all blank, as when a panel has only closes for that symbol.
OPTIONAL_ROLES = ("open", "high", "low", "adj_close", "expiry", *EVIDENCE_ROLES)


def read_panel(source: Source) -> dict[str, SymbolTable]:
    """Read the files of `source.path`, and return each symbol's table, or only that of `source.symbol` if it is set.

    A series without a symbol is under "". A fault in one symbol's rows is kept in its `SymbolTable`, while a fault in
    a file as a whole raises a `VolgridError`.
    """
    panels = []
    all_symbols = []
    for path in map(Path, source.path):
        with prefix_errors(path), within_memory():
            panel, symbols = _read_sheets(open_sheets(path, source), source)
        panels.append(panel)
        all_symbols += symbols
        for part in panel.values():
            part.fault = f"{path}: {part.fault}" if part.fault else ""
    with prefix_errors(", ".join(source.path)):
        return _join_panels(panels, all_symbols, source)


def panel_from_frame(frame: pd.DataFrame | pd.Series, source: Source) -> dict[str, SymbolTable]:
    """Return each symbol's table from a long, wide or single-series frame. The frame is not modified."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("close" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise VolgridError(f"prices must be a pandas DataFrame or Series, not a {type(frame).__name__}")
    starts_like_long_frame = list(frame.columns[:2]) == ["symbol", "time"]
    if starts_like_long_frame and set(frame.columns) <= set(LONG_FRAME_COLUMNS):
        source = _settings_for_long_frame(frame, source)
    panel, symbols = _read_sheets([FrameSheet(frame)], source)
    panel = _join_panels([panel], symbols, source)
    for part in panel.values():
        part.fault = re.sub(r"^line\b", "row", part.fault)
    has_offsets = starts_like_long_frame and "utc_offset" in frame and frame["utc_offset"].dtype.kind == "m"
    if has_offsets and not source.timezone:
        _restore_utc_offsets(panel, frame)
    return panel


def to_long_frame(panel: Mapping[str, SymbolTable]) -> pd.DataFrame:
    """Stack a panel's tables, with a `symbol` column first. Symbols with a fault have no rows."""
    tables = [part.table.assign(symbol=symbol) for symbol, part in panel.items() if part.table is not None]
    if not tables:
        raise VolgridError(next((part.fault for part in panel.values()), "there are no symbols"))
    frame = pd.concat(tables, ignore_index=True)
    return frame[[column for column in LONG_FRAME_COLUMNS if column in frame]]


def safe_names(symbols: Iterable[str]) -> dict[str, str]:
    """Return a name for each symbol that is safe as a file's name, and unique even if case is ignored.

    If symbols would share a name, a symbol that needed no change keeps it. The other symbols get a suffix that is a
    hash of the symbol, so that the names do not depend on the symbols' order.
    """
    names = {symbol: symbol if NAME_PATTERN.fullmatch(symbol) else to_valid_name(symbol) for symbol in symbols}
    counts = Counter(name.lower() for name in names.values())
    taken = {name for name, count in counts.items() if count == 1}
    clashing = [symbol for symbol, name in names.items() if counts[name.lower()] > 1]
    for symbol in sorted(clashing, key=lambda symbol: (names[symbol] != symbol, symbol)):
        name = shared_name = names[symbol]
        while name.lower() in taken or (name == shared_name and name != symbol):
            # The stem, the underscore and the hash together have at most the 40 characters that a name may have.
            name = f"{shared_name:.33}_{hashlib.sha256(f'{symbol} {name}'.encode()).hexdigest():.6}"
        names[symbol] = name
        taken.add(name.lower())
    return names


def _settings_for_long_frame(frame: pd.DataFrame, source: Source) -> Source:
    """Adapt the settings to a frame from `to_long_frame`, whose columns are named by their roles.

    The user may pass the settings of the original file again, so those that no longer apply are dropped.
    """
    user_columns = {
        role: label for role, label in source.columns.items() if label in frame and role not in ("clock", *LONG_ROLES)
    }
    self_named = {
        role: role
        for role in ("symbol", "return", *MEASURE_ROLES)
        if role in frame and role not in user_columns.values()
    }
    ignored = ("utc_offset", *(label for label in source.ignore_columns if isinstance(label, str)))
    return source.model_copy(update={"columns": self_named | user_columns, "ignore_columns": ignored})


def _restore_utc_offsets(panel: Mapping[str, SymbolTable], frame: pd.DataFrame) -> None:
    """Give the tables the offsets of the original file, which `to_long_frame` keeps beside its times in UTC."""
    for symbol, rows in frame.drop_duplicates(["symbol", "time"]).groupby("symbol"):
        table = panel[symbol].table if symbol in panel else None
        if table is not None and "utc_offset" in table:
            table["utc_offset"] = table["time"].map(rows.set_index("time")["utc_offset"]).fillna(table["utc_offset"])


def _read_sheets(sheets: list[Sheet], source: Source) -> tuple[dict[str, SymbolTable], list[str]]:
    """Find the one sheet that has rows of dates and numbers, and return its tables and all its symbols."""
    heads = {}
    errors = {}
    for sheet in sheets:
        try:
            heads[sheet] = find_table_head(list(sheet.first_rows.values()), source.columns, source.date_format)
        except VolgridError as error:
            errors[sheet] = error
    if not heads:
        # The longest sheet is the likeliest to be meant, so its error is the one to show.
        raise errors[max(sheets, key=lambda sheet: len(sheet.first_rows))]
    # A cover sheet may have one row with a date and a number.
    sheet, *other_sheets = [sheet for sheet, head in heads.items() if len(head.body) > 1] or list(heads)
    if other_sheets:
        names = [candidate.name for candidate in (sheet, *other_sheets)]
        raise VolgridError(f"several sheets hold prices; set {format_choices('sheet', names)}")
    return parse_sheet(sheet, find_layouts(heads[sheet], source), source, new_data_check(sheet, sheets))


def _join_panels(panels: list[dict[str, SymbolTable]], symbols: list[str], source: Source) -> dict[str, SymbolTable]:
    """Join the panels of several files by symbol. `symbols` are all that the files have, whether asked for or not."""
    tickers = list(dict.fromkeys(filter(None, symbols)))
    if not any(panels):
        if not tickers:
            raise VolgridError("`symbol` is set, but no column holds tickers; name it with `columns: {symbol: NAME}`")
        raise VolgridError(f"no row has the symbol '{source.symbol}'; set {format_choices('symbol', tickers)}")
    if not all(panels) and "" in symbols and len(tickers) == 1:
        raise VolgridError("`symbol` is set, but one of the files has no tickers; export them alike")
    parts_by_symbol: dict[str, list[SymbolTable]] = {}
    for panel in panels:
        for symbol, part in panel.items():
            # If there is only one ticker, a file that names none belongs to it too.
            parts_by_symbol.setdefault(tickers[0] if len(tickers) == 1 else symbol, []).append(part)
    return {symbol: _join_parts(parts, source) for symbol, parts in parts_by_symbol.items()}


def _join_parts(parts: list[SymbolTable], source: Source) -> SymbolTable:
    """Make one symbol's finished table from its part of each file."""
    check = DataCheck()
    for part in parts:
        for rule, findings in part.check.findings.items():
            # A sheet or an unused column is named once, however many of the files have it.
            already_named = check.findings.get(rule, []) if rule in FILE_PART_LABELS else []
            check.note(rule, [finding for finding in findings if finding not in already_named])
    tables = [part.table for part in parts if part.table is not None]
    if len(tables) < len(parts):
        return SymbolTable(None, check, next(part.fault for part in parts if part.fault))
    if len(tables) > 1 and len(set(map(_schema, tables))) > 1:
        return SymbolTable(None, check, "the files differ in their columns, frequency or time zone; export them alike")

    table = _sort_and_drop_copies(pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0], check)
    uninformative = [role for role in OPTIONAL_ROLES if role in table and table[role].isna().all()]
    if "contract" in table and table["contract"].nunique() == 1:
        uninformative += [role for role in CONTRACT_ROLES if role in table]
    table = redate_night_sessions(table.drop(columns=uninformative), check).reset_index(drop=True)

    unused = {key.label: table.pop(key).rename(key.label) for key in list(table) if isinstance(key, UnusedColumn)}
    if ADJUSTMENT in table and "close" in table:
        adjustment = table.pop(ADJUSTMENT).rename(source.columns[ADJUSTMENT])
        try:
            table["adj_close"], also_used = derive_adjusted_close(table["close"], adjustment, unused)
        except VolgridError as error:
            return SymbolTable(None, check, str(error))
        unused = {label: column for label, column in unused.items() if label not in also_used}
        check.findings["unused"] = [name for name in check.findings.get("unused", []) if name not in also_used]
        check.note("inferred_columns", [f"{label} as {ADJUSTMENT}" for label in also_used])
    check.suspected_actions = find_suspected_actions(table, unused, source)
    check.currency = find_quote_currency(unused)
    # With the unused columns gone, all labels are text, and setting them anew gives them that type.
    return SymbolTable(table.set_axis(list(table), axis=1), check)


def _incidental_columns(table: pd.DataFrame) -> list[object]:
    """Return the columns in which two files, or two copies of a row, may differ: the volume and the like."""
    return [key for key in table if key in EVIDENCE_ROLES or isinstance(key, UnusedColumn)]


def _schema(table: pd.DataFrame) -> tuple[frozenset[object], str, bool]:
    """Return what the files of one series must share: their columns, their time zone and whether they are intraday."""
    columns = frozenset(table) - {*_incidental_columns(table), "expiry"}
    return columns, str(table["time"].dtype), is_intraday(table["time"])


def _sort_and_drop_copies(table: pd.DataFrame, check: DataCheck) -> pd.DataFrame:
    """Sort by time, and drop each row that repeats the one before. Conflicting rows stay, in the file's order."""
    check.note("duplicates", [])
    if table["time"].is_monotonic_increasing and table["time"].is_unique:
        return table
    table = table.sort_values("time", kind="stable")
    values = table.drop(columns=_incidental_columns(table))
    is_copy = ((values == values.shift()) | (values.isna() & values.shift().isna())).all(axis=1)
    check.note("duplicates", table.loc[is_copy, "time"])
    return table[~is_copy]
