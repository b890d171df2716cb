"""Read an asset's files into one table of times and numbers, oldest first."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from volgrid.errors import VolgridError, about
from volgrid.io.check import DataCheck
from volgrid.io.dates import parse_times, with_clock
from volgrid.io.layout import Layout, find_layout
from volgrid.io.names import EXTRAS, NUMBERS, PRICES, normalise
from volgrid.io.numbers import decide_decimal, parse_leniently, parse_numbers, tidy
from volgrid.io.sheets import HEAD_ROWS, MAX_ROWS, STORED, Rows, Sheet, open_sheets
from volgrid.io.source import Source
from volgrid.times import is_intraday

CHUNK_ROWS = 20_000


def read_table(source: Source, check: DataCheck) -> pd.DataFrame:
    """`time` and the number columns that the files have. Daily times are dates; intraday ones may have a zone."""
    tables = []
    for path in map(Path, source.path):
        with about(path):
            tables.append(_read_file(path, source, check))
    with about(", ".join(source.path)):
        if len({(*sorted({*t} - {*EXTRAS}), str(t["time"].dtype), is_intraday(t["time"])) for t in tables}) > 1:
            raise VolgridError("the files differ in their columns, frequency or time zone; export them alike")
        table = pd.concat(tables, ignore_index=True)
        if "symbol" in table:
            _refuse_several_tickers(table.pop("symbol"))
        return _merge_duplicates(table.sort_values("time", kind="stable"), check)


def read_columns(path: Path, time: str, numbers: list[str], labels: list[str], date_format: str | None) -> pd.DataFrame:
    """A table that is not prices, by the same rules, indexed by line. The label columns are optional."""
    sheet = open_sheets(path, Source())[0]
    head = list(islice(sheet.rows, HEAD_ROWS))
    headers = [[normalise(cell) for cell in row] for _, row in head]
    top = next((i for i, header in enumerate(headers) if {time, *numbers} <= set(header)), None)
    if top is None:
        raise VolgridError(f"found no header with the columns {', '.join([time, *numbers])}")
    roles = {name: headers[top].index(name) for name in (time, *numbers, *labels) if name in headers[top]}
    rows = ((line, row) for line, row in chain(head[top + 1 :], sheet.rows) if any(map(str.strip, row)))
    chunks = list(_chunks(rows, Layout(top + 1, roles, len(headers[top]), head[top][1]), sheet))
    if not chunks:
        raise VolgridError("the file has a header but no data rows")
    cells = pd.concat(chunks)
    values = {name: tidy(cells[name]) for name in numbers}
    decimal = decide_decimal(list(values.values()), [], sheet.separator)
    times = _on_one_clock(parse_times(cells[time], date_format, None), None)
    parsed = {name: parse_numbers(column, decimal, name) for name, column in values.items()}
    return cells.assign(**parsed, **{time: times.dt.tz_convert(None) if times.dt.tz else times})


def _read_file(path: Path, source: Source, check: DataCheck) -> pd.DataFrame:
    sheet, head, layout = _find_table(open_sheets(path, source), source)
    above = [f"line {line}" for line, row in head[: layout.first] if any(row)]
    check.note("text_rows", above[:-1])
    cells = pd.concat(_chunks(chain(head[layout.first :], sheet.rows), layout, sheet))
    numeric = [role for role in NUMBERS if role in cells]
    cells = _data_rows(cells, numeric, layout, check)
    if "symbol" in cells:
        cells = _one_ticker(cells, source.symbol)
    elif source.symbol:
        raise VolgridError("`symbol` is set, but no column holds tickers; name it with `columns: {symbol: NAME}`")
    used = {i for role, i in layout.roles.items() if role not in EXTRAS}
    others = [cell for _, row in head[layout.first :] for i, cell in enumerate(row) if i not in used]
    decimal = source.decimal or decide_decimal([cells[role] for role in numeric], others, sheet.separator)
    table = pd.DataFrame({role: parse_numbers(cells.pop(role), decimal, role) for role in numeric})
    table = table.assign(**{role: parse_leniently(cells[role], decimal) for role in EXTRAS if role in cells})
    stamps = with_clock(cells["time"], cells["clock"]) if "clock" in cells else cells["time"]
    times = parse_times(stamps, source.date_format, source.timezone)
    table.insert(0, "time", _on_one_clock(times, source.timezone))
    if sheet.ends_mid_line:
        _refuse_cut_cell(table, layout)
    if table["time"].dt.tz and not source.timezone:
        table["utc_offset"] = times["offset"].dt.as_unit("us")
    return table.assign(symbol=cells["symbol"].astype("category")) if "symbol" in cells else table


def _find_table(sheets: list[Sheet], source: Source) -> tuple[Sheet, list[tuple[int, list[str]]], Layout]:
    found, faults = [], []
    for sheet in sheets:
        head = list(islice(sheet.rows, HEAD_ROWS))
        try:
            found.append((sheet, head, find_layout([row for _, row in head], source.columns, source.date_format)))
        except VolgridError as fault:
            faults.append((len(head), fault))
    if len(found) > 1:
        raise VolgridError(f"several sheets hold prices; set `sheet` to one of {[sheet.name for sheet, *_ in found]}")
    if not found:
        raise max(faults, key=lambda entry: entry[0])[1]
    return found[0]


def _chunks(rows: Rows, layout: Layout, sheet: Sheet) -> Iterator[pd.DataFrame]:
    """The cells of the columns in use, indexed by line."""
    span = max(layout.width, max(layout.roles.values()) + 1)
    total, usual = 0, 0
    while chunk := list(islice(rows, CHUNK_ROWS)):
        total += len(chunk)
        usual = usual or min(len(chunk[0][1]), span)
        if total > MAX_ROWS:
            raise VolgridError(f"the file exceeds the size limit of {MAX_ROWS:,} rows; split it into several files")
        for line, row in chunk:
            if len(row) != span:
                if sheet.separator:
                    _check_length(line, row, usual, span)
                row.extend([""] * (span - len(row)))
        columns = {role: [row[i].strip() for _, row in chunk] for role, i in layout.roles.items()}
        cells = pd.DataFrame(columns, index=[line for line, _ in chunk], dtype="str")
        yield cells.assign(**{role: tidy(cells[role]) for role in NUMBERS if role in cells})


def _check_length(line: int, row: list[str], usual: int, span: int) -> None:
    """A data row with too few or too many cells would put its values in the wrong columns."""
    if not any(cell.strip()[:1].isdigit() for cell in row):
        return
    if len(row) < usual:
        raise VolgridError(
            f"line {line} has {len(row)} of {usual} cells, as when a file is cut off mid-row; "
            "download it again, or complete or delete that line"
        )
    if any(cell.strip() for cell in row[span:]):
        raise VolgridError(f"line {line} has more cells than the header; is there a separator inside a number?")


def _refuse_cut_cell(table: pd.DataFrame, layout: Layout) -> None:
    """A file that stops inside its last cell leaves a price that is far too small, or a date that is out of order."""
    for role in (*PRICES, "adj_close", "time"):
        if layout.roles.get(role) == layout.width - 1 and len(table) > 2:
            earlier, last = table[role].iloc[:-1], table[role].iloc[-1]
            if role == "time":
                is_cut = earlier.is_monotonic_increasing and last < earlier.iloc[-1]
            else:
                is_cut = earlier.iloc[-1] > 5 * (last if pd.notna(last) else 0)
            if is_cut:
                raise VolgridError(
                    f"the file is cut off in the middle of line {table.index[-1]}; "
                    "download it again, or delete that line"
                )


def _data_rows(cells: pd.DataFrame, numeric: list[str], layout: Layout, check: DataCheck) -> pd.DataFrame:
    priced = pd.concat([cells[role].str.contains(rf"^{STORED}?[-+.,]?\d") for role in numeric], axis=1).any(axis=1)
    has_digit = cells["time"].str.contains(r"\d")
    dated = has_digit & (priced | cells["time"].str.match(rf"{STORED}?(?:\d|[A-Za-z]{{3}} \d)"))
    if not dated.any():
        raise VolgridError("no row has a date in the time column; name that column with `columns: {time: NAME}`")
    lost = priced & ~dated & (cells.index < cells.index[dated][-1])
    if lost.any():
        raise VolgridError(f"line {lost.idxmax()} has prices but no date; correct or delete it")
    rest = cells[~dated].fillna("")
    rest = rest[(rest != "").any(axis=1)]
    header = [normalise(layout.header[i]) if i < len(layout.header) else "" for i in layout.roles.values()]
    for line, row in rest.loc[: cells.index[dated][-1]].iterrows():
        if list(map(normalise, row)) != header:
            raise VolgridError(
                f"line {line} is a title or another header between data rows, so the file may hold several tickers; "
                "save one file for each, or delete that line"
            )
    check.note("text_rows", [f"line {line}" for line in rest.index])
    return cells[dated].copy()


def _one_ticker(cells: pd.DataFrame, symbol: str | None) -> pd.DataFrame:
    cells["symbol"] = cells["symbol"].str.removeprefix(STORED)
    if symbol is None:
        _refuse_several_tickers(cells["symbol"])
        return cells
    if not (cells["symbol"] == symbol).any():
        raise VolgridError(
            f"no row has the symbol '{symbol}'; the file holds {', '.join(cells['symbol'].unique()[:6])}"
        )
    return cells[cells["symbol"] == symbol].copy()


def _refuse_several_tickers(symbols: pd.Series) -> None:
    tickers = [ticker for ticker in symbols.unique() if ticker]
    if len(tickers) > 1:
        raise VolgridError(f"the data hold several tickers ({', '.join(tickers[:6])}); choose one with `symbol`")


def _on_one_clock(times: pd.DataFrame, timezone: str | None) -> pd.Series:
    wall = times["wall"].dt.as_unit("us")
    instants = (wall - times["offset"]).dt.as_unit("us").dt.tz_localize("UTC").dt.tz_convert(timezone or "UTC")
    if not is_intraday(wall):
        # A date at midnight is meant as written; another time of day is an instant, which has a date in each zone.
        local = timezone and instants.notna().all() and (wall != wall.dt.normalize()).any()
        return (instants.dt.tz_localize(None) if local else wall).dt.normalize()
    if instants.notna().all():
        return instants
    if timezone is None:
        return wall
    ascending = wall if wall.iloc[0] <= wall.iloc[-1] else wall.iloc[::-1]
    try:
        return ascending.dt.tz_localize(timezone, ambiguous="infer").reindex(wall.index)
    except ValueError as error:
        raise VolgridError(
            f"a time is skipped or repeated by a clock change in {timezone} ({str(error).split('. ')[0]}); "
            "if the vendor's clock has no daylight saving, set `timezone` to a fixed one such as Etc/GMT+5"
        ) from error


def _merge_duplicates(table: pd.DataFrame, check: DataCheck) -> pd.DataFrame:
    """Drop a row that repeats the one before. Rows of one time that conflict stay, in the file's order."""
    values = table.drop(columns=list(EXTRAS), errors="ignore")
    copies = ((values == values.shift()) | (values.isna() & values.shift().isna())).all(axis=1)
    check.note("duplicates", table.loc[copies, "time"])
    return table[~copies].reset_index(drop=True)
