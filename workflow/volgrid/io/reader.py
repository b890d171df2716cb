"""Read one asset's prices, or a small table of another kind."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from volgrid.errors import VolgridError
from volgrid.io.advice import choices
from volgrid.io.cells import STORED, text_of
from volgrid.io.check import DataCheck
from volgrid.io.clocks import on_one_clock
from volgrid.io.dates import parse_times
from volgrid.io.formats import open_sheets
from volgrid.io.frames import FrameSheet
from volgrid.io.names import SPELLINGS, normalise
from volgrid.io.numbers import MISSING, decide_decimal, parse_numbers, tidy
from volgrid.io.panel import read_panel
from volgrid.io.sheets import Sheet
from volgrid.io.source import Source

SYNONYMS = {"date": SPELLINGS["time"], "symbol": SPELLINGS["symbol"], "asset": ["symbol", "ticker"]}


def read_table(source: Source, check: DataCheck) -> pd.DataFrame:
    """`time` and the number columns that the files have. Daily times are dates; intraday ones may have a zone."""
    panel = read_panel(source)
    if len(panel) > 1:
        raise VolgridError(
            f"{', '.join(source.path)}: the data hold several tickers; choose one with "
            f"{choices('symbol', list(filter(None, panel)))}, or take them all in a study with `symbols: all`. "
            "If these are no tickers, name the close with `columns`"
        )
    [part] = panel.values()
    if part.table is None:
        raise VolgridError(part.fault)
    for rule, findings in part.check.found.items():
        check.note(rule, findings)
    return part.table


def read_columns(
    path: Path | pd.DataFrame,
    time: str | None,
    numbers: Sequence[str],
    labels: Sequence[str],
    date_format: str | None,
    dates: Sequence[str] = (),
    source: Source | None = None,
) -> pd.DataFrame:
    """A table that is not prices, by the same rules, indexed by line. Times with an offset come in UTC.

    `time` and `numbers` must be there. The `labels` and the further `dates` may be absent, and their cells blank.
    `source` gives the encoding, sheet and decimal mark.
    """
    source = source or Source()
    required = [*filter(None, [time]), *numbers]
    sheets: list[Sheet] = [FrameSheet(path)] if isinstance(path, pd.DataFrame) else open_sheets(path, source)
    sheet, top, columns = _find_header(sheets, required, [*labels, *dates])
    width = len(list(sheet.head.values())[top])
    found = sheet.cells(top + 1, list(columns.values()), width)
    for fault in sheet.ragged.values():
        raise VolgridError(fault)
    cells = pd.DataFrame({name: text_of(found[i]) for name, i in columns.items()})
    cells = cells[~cells.isin(["", f"{STORED}nan"]).all(axis=1)]
    if cells.empty:
        raise VolgridError("the file has a header but no data rows")
    values = {name: tidy(cells[name]) for name in numbers}
    decimal = source.decimal or decide_decimal(list(values.values()), [], sheet.separator)
    table = cells.assign(
        **{name: parse_numbers(column, decimal, name) for name, column in values.items()},
        **{name: cells[name].str.removeprefix(STORED) for name in labels if name in cells},
    )
    stamps = {name: cells[name][~cells[name].str.fullmatch(MISSING)] for name in dates if name in cells}
    return table.assign(**_dates(({time: cells[time]} if time else {}) | stamps, date_format, sheet))


def _find_header(sheets: list[Sheet], required: list[str], optional: list[str]) -> tuple[Sheet, int, dict[str, int]]:
    wanted = [*required, *optional]
    for sheet in sheets:
        for top, row in enumerate(sheet.head.values()):
            header = [normalise(cell) for cell in row]
            columns = {name: header.index(normalise(name)) for name in wanted if normalise(name) in header}
            for name in wanted:
                others = [header.index(other) for other in SYNONYMS.get(name, []) if other in header]
                if name not in columns and (free := [i for i in others if i not in columns.values()]):
                    columns[name] = free[0]
            # A title such as "Date, 1 March" has the one required word, and a header below it.
            is_title = len(columns) == 1 and any(cell[:1].isdigit() for cell in header)
            if columns and set(required) <= columns.keys() and not is_title:
                return sheet, top, {name: columns[name] for name in wanted if name in columns}
    raise VolgridError(f"found no header with the columns {', '.join(required)}")


def _dates(stamps: dict[str, pd.Series], date_format: str | None, sheet: Sheet) -> dict[str, pd.Series]:
    """All the columns together settle the order of day and month."""
    if not stamps:
        return {}
    times = parse_times(pd.concat(stamps.values()), date_format, None, sheet.epoch)
    columns, start = {}, 0
    for name, cells in stamps.items():
        own = times.iloc[start : start + len(cells)]
        start += len(cells)
        column = on_one_clock(own, None, DataCheck())
        columns[name] = column.dt.tz_convert(None) if column.dt.tz else column
    return columns
