"""A table as it comes: numbered rows of text cells from a file, or a frame whose columns have types already."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas.api.types import is_any_real_numeric_dtype, is_datetime64_any_dtype, is_integer_dtype

from volgrid.core.errors import VolgridError
from volgrid.io.cells import STORED, as_text, text_of
from volgrid.io.data_check import DataCheck
from volgrid.io.dates import SPREADSHEET_EPOCH, STAMP, looks_like_time
from volgrid.io.limits import check_shape
from volgrid.io.names import SPELLINGS, normalise

HEAD_ROWS = 200
CHUNK_CELLS = 200_000

Rows = Iterator[tuple[int, list[str]]]


class Sheet:
    """A table whose header is yet to be found in `head`, its first rows by line. Serial dates count from `epoch`."""

    separator = ""
    ends_mid_line = False

    def __init__(self, head: dict[int, list[str]], name: str = "", epoch: pd.Timestamp = SPREADSHEET_EPOCH) -> None:
        self.head, self.name, self.epoch = head, name, epoch
        self.ragged: dict[int, str] = {}

    def cells(self, first: int, columns: list[int], width: int) -> pd.DataFrame:
        """These columns, by line, without the `first` rows. Call it once.

        A row has `width` cells. Those that do not are in `ragged` afterwards, each with its fault.
        """
        raise NotImplementedError


def sheet_check(sheet: Sheet, sheets: list[Sheet]) -> DataCheck:
    """A check that names the sheet that is read, and the others that have any content."""
    check = DataCheck()
    if sheet.name:
        check.note("sheet", [sheet.name])
        check.note("unused", [f"sheet {s.name}" for s in sheets if s is not sheet and any(map(any, s.head.values()))])
    return check


class RowSheet(Sheet):
    def __init__(self, name: str, rows: Rows, epoch: pd.Timestamp = SPREADSHEET_EPOCH) -> None:
        super().__init__(dict(islice(rows, HEAD_ROWS)), name, epoch)
        self._rest = rows

    def cells(self, first: int, columns: list[int], width: int) -> pd.DataFrame:
        rows = chain(islice(self.head.items(), first, None), self._rest)
        span = max(width, max(columns) + 1)
        chunks, total, usual = [], 0, 0
        while chunk := dict(islice(rows, max(CHUNK_CELLS // span, HEAD_ROWS))):
            total += len(chunk)
            check_shape(total, span)
            for line, row in chunk.items():
                usual = usual or min(len(row), span)
                if len(row) != span:
                    if self.separator and (fault := _length_fault(line, row, usual, span)):
                        self.ragged[line] = fault
                    chunk[line] = row + [""] * (span - len(row))
            texts = {i: [row[i].strip() for row in chunk.values()] for i in columns}
            chunks.append(pd.DataFrame(texts, index=list(chunk), dtype="str"))
        if not chunks:
            raise VolgridError("the file has a header but no data rows")
        return pd.concat(chunks)


class TextSheet(RowSheet):
    def __init__(self, name: str, text: str) -> None:
        lines = text[: 10**6].splitlines()[:HEAD_ROWS]
        self.separator = _separator([line for line in lines if any(map(str.isdigit, line))])
        self.ends_mid_line = not text.endswith(("\n", "\r"))
        self._lines = max(text.count("\n"), text.count("\r")) + self.ends_mid_line
        check_shape(rows=self._lines - HEAD_ROWS, cells=text.count(self.separator))
        self._content = text.encode()
        super().__init__(name, self._rows())

    def cells(self, first: int, columns: list[int], width: int) -> pd.DataFrame:
        regular = self._regular_cells(first, columns, width)
        return super().cells(first, columns, width) if regular is None else regular

    def _rows(self) -> Rows:
        lines = io.TextIOWrapper(io.BytesIO(self._content), encoding="utf-8", newline="")
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        line = 1
        try:
            for row in reader:
                check_shape(columns=len(row))
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise VolgridError(
                f"line {line} cannot be split into cells ({error}); look for an unclosed quote"
            ) from error

    def _regular_cells(self, first: int, columns: list[int], width: int) -> pd.DataFrame | None:
        """The same cells ten times faster, for a long text whose every line is one row of `width` cells."""
        if len(self.head) < HEAD_ROWS or self.separator == " " or b' "' in self._content or max(columns) >= width:
            return None
        start, names = list(self.head)[first], [str(i) for i in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(self._content),
                pyarrow.csv.ReadOptions(skip_rows=start - 1, column_names=names, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.separator),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), include_columns=[names[i] for i in columns]
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != self._lines - start + 1:
            return None
        texts = {i: pd.array(pc.utf8_trim_whitespace(table[names[i]]), dtype="str") for i in columns}
        return pd.DataFrame(texts, index=pd.RangeIndex(start, self._lines + 1))


def _separator(lines: list[str]) -> str:
    """The first that most lines contain. The comma comes late, because it also occurs inside numbers."""
    stamps = [re.match(STAMP, line.strip('" ')) for line in lines]
    if 2 * sum(bool(stamp and not (stamp["clock"] or "").isdigit()) for stamp in stamps) > len(lines):
        return "\t"  # One column of times, whose commas and spaces part no cells.
    lines = [re.sub(r'"[^"]*"', "", line) for line in lines]
    parts = lines, lines[len(lines) // 2 :]  # A title may fill half of a short file.
    return next((mark for mark in "\t;|, " for own in parts if 2 * sum(mark in line for line in own) > len(own)), ",")


def _length_fault(line: int, row: list[str], usual: int, span: int) -> str:
    """A data row with too few or too many cells would put its values in the wrong columns."""
    if not any(cell.strip()[:1].isdigit() for cell in row):
        return ""
    if len(row) < usual:
        return (
            f"line {line} has {len(row)} of {usual} cells, as when a file is cut off mid-row; "
            "download it again, or complete or delete that line"
        )
    if any(cell.strip() for cell in row[span:]):
        return f"line {line} has more cells than the header; is there a separator inside a number?"
    return ""


class FrameSheet(Sheet):
    """The index becomes the first columns, and each level of the column labels a header row. Lines count from 1."""

    def __init__(self, frame: pd.DataFrame) -> None:
        if frame.empty:
            raise VolgridError("the table has no data rows")
        levels = _index_levels(frame)
        self._columns = [pd.Series(level) for level in levels] + [column for _, column in frame.items()]
        self._top = frame.columns.nlevels
        labels = [[_label(label) for label in frame.columns.get_level_values(i)] for i in range(self._top)]
        header = [[_label(level.name) for level in levels] + row for row in labels]
        texts = [[as_text(value) for value in _plain(column.iloc[:HEAD_ROWS])] for column in self._columns]
        super().__init__(dict(enumerate(header + [list(row) for row in zip(*texts, strict=True)], 1 - self._top)))

    def cells(self, first: int, columns: list[int], width: int) -> pd.DataFrame:
        cells = pd.DataFrame({i: _plain(self._columns[i]).array for i in columns})
        return cells.set_axis(cells.index + 1).iloc[max(first - self._top, 0) :]


def _label(label: object) -> str:
    return as_text(label).removeprefix(STORED)


def _index_levels(frame: pd.DataFrame) -> list[pd.Index]:
    """The levels that are more than row numbers. Text beside the dates holds symbols, whatever it is called."""
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    if len(levels) == 1 and levels[0].name is None and is_integer_dtype(levels[0]) and levels[0].max() < 10**7:
        return []
    names = {normalise(str(name)) for name in [*frame.index.names, *frame.columns]}
    dated = [looks_like_time(as_text(level[0])) or isinstance(level, pd.PeriodIndex) for level in levels]
    if sorted(dated) == [False, True] and not names & {*SPELLINGS["symbol"], *SPELLINGS["clock"][1:]}:
        other = dated.index(False)
        if isinstance(levels[other][0], str) and ":" not in levels[other][0][:3]:
            levels[other] = levels[other].rename("symbol")
    return levels


def _plain(column: pd.Series) -> pd.Series:
    """A column as numbers, times or text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if isinstance(column.dtype, pd.ArrowDtype) and not is_any_real_numeric_dtype(column):
        return text_of(column.astype(object))
    if is_any_real_numeric_dtype(column) or is_datetime64_any_dtype(column):
        return column
    try:
        return text_of(column.astype("category"))
    except TypeError:  # Lists and the like, which have no hash.
        return column.map(as_text).astype("str")
