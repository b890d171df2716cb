"""Give CSV text, worksheets and DataFrames one interface: a grid of cells whose header is yet to be found.

Reading has two passes. A sheet's `first_rows`, which are text, show where the header is and which columns matter.
`read_columns` then reads only those columns in full. Rows are known by their line numbers, which messages quote.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas.api.types import is_any_real_numeric_dtype, is_datetime64_any_dtype, is_integer_dtype

from volgrid.core.errors import VolgridError
from volgrid.io.cell_text import NUMERIC_TAG, cell_to_text, column_to_text
from volgrid.io.column_names import SPELLINGS, normalise_header
from volgrid.io.data_check import DataCheck
from volgrid.io.dates import SPREADSHEET_EPOCH, TIMESTAMP_PATTERN, looks_like_time
from volgrid.io.limits import check_shape

# The header and the columns' roles are judged from this many first rows. More would be safer, but slower.
HEAD_ROWS = 200
# Rows are converted in chunks of about this many cells, so that a large file is never held as Python strings at once.
CHUNK_CELLS = 200_000
# An unnamed index of integers below this holds row numbers. Dates such as 20240131 and Unix times are larger.
MAX_ROW_NUMBER = 10**7

# Each row's line number, and its cells.
NumberedRows = Iterator[tuple[int, list[str]]]


class Sheet:
    """One table of a file, or a DataFrame.

    Attributes
    ----------
    first_rows
        The first rows as text, by line number. A cell that the file stores as a number starts with `NUMERIC_TAG`.
    name
        The name of the worksheet, or of the file inside a zip. It is blank for other sheets.
    epoch
        The date from which serial days count.
    ragged_rows
        By line number, a message for each row that has too few or too many cells. `read_columns` fills it.
    separator
        The mark between the cells of a text file. It is blank for other sheets.
    ends_mid_line
        Whether a text file lacks its last line end, so that its last cell may be cut off.
    """

    separator = ""
    ends_mid_line = False

    def __init__(
        self, first_rows: dict[int, list[str]], name: str = "", epoch: pd.Timestamp = SPREADSHEET_EPOCH
    ) -> None:
        self.first_rows = first_rows
        self.name = name
        self.epoch = epoch
        self.ragged_rows: dict[int, str] = {}

    def read_columns(self, skip_rows: int, columns: list[int], width: int) -> pd.DataFrame:
        """Return these columns, labelled by their positions from 0 and indexed by line number.

        The first `skip_rows` of the `first_rows` are left out. `width` is the number of cells that a row should have. A
        sheet can be read only once.
        """
        raise NotImplementedError


def new_data_check(sheet: Sheet, sheets: list[Sheet]) -> DataCheck:
    """Return a new data check that names the sheet that is read, and any other of the `sheets` that has content."""
    if not sheet.name:
        return DataCheck()
    skipped = [other for other in sheets if other is not sheet and any(map(any, other.first_rows.values()))]
    return DataCheck({"sheet": [sheet.name], "unused": [f"sheet {other.name}" for other in skipped]})


class RowSheet(Sheet):
    """A sheet that is read row by row, as a worksheet is."""

    def __init__(self, name: str, rows: NumberedRows, epoch: pd.Timestamp = SPREADSHEET_EPOCH) -> None:
        super().__init__(dict(islice(rows, HEAD_ROWS)), name, epoch)
        self._later_rows = rows

    def read_columns(self, skip_rows: int, columns: list[int], width: int) -> pd.DataFrame:
        rows = chain(islice(self.first_rows.items(), skip_rows, None), self._later_rows)
        width = max(width, max(columns) + 1)
        chunks = []
        row_count = min_cells = 0
        while chunk := dict(islice(rows, max(CHUNK_CELLS // width, HEAD_ROWS))):
            row_count += len(chunk)
            check_shape(row_count, width)
            for line, row in chunk.items():
                # The first data row sets the fewest cells allowed, since the header may be longer than every row.
                min_cells = min_cells or min(len(row), width)
                if len(row) != width:
                    self._note_if_ragged(line, row, min_cells, width)
                    chunk[line] = row + [""] * (width - len(row))
            texts = {i: [row[i].strip() for row in chunk.values()] for i in columns}
            chunks.append(pd.DataFrame(texts, index=list(chunk), dtype="str"))
        if not chunks:
            raise VolgridError("the file has a header but no data rows")
        return pd.concat(chunks)

    def _note_if_ragged(self, line: int, row: list[str], min_cells: int, max_cells: int) -> None:
        """Record a text file's data row that has too few or too many cells, since its values may be misplaced."""
        # A row in which no cell starts with a digit is a note or a footer, and may have any length.
        if not self.separator or not any(cell.strip()[:1].isdigit() for cell in row):
            return
        if len(row) < min_cells:
            self.ragged_rows[line] = (
                f"line {line} has {len(row)} of {min_cells} cells, as when a file is cut off mid-row; "
                "download it again, or complete or delete that line"
            )
        elif any(cell.strip() for cell in row[max_cells:]):
            self.ragged_rows[line] = (
                f"line {line} has more cells than the header; is there a separator inside a number?"
            )


class TextSheet(RowSheet):
    """A sheet of delimited text, such as CSV. Its separator is found from its first lines."""

    def __init__(self, name: str, text: str) -> None:
        first_lines = text[: 10**6].splitlines()[:HEAD_ROWS]
        self.separator = _find_separator([line for line in first_lines if any(map(str.isdigit, line))])
        self.ends_mid_line = not text.endswith(("\n", "\r"))
        self._line_count = max(text.count("\n"), text.count("\r")) + self.ends_mid_line
        # Up to `HEAD_ROWS` lines may come before the data, and do not count as rows. Each separator ends one cell.
        check_shape(rows=self._line_count - HEAD_ROWS, cells=text.count(self.separator))
        self._content = text.encode()
        super().__init__(name, self._split_rows())

    def read_columns(self, skip_rows: int, columns: list[int], width: int) -> pd.DataFrame:
        """Read with Arrow, which is about ten times faster, if the text is long and each line is one full row.

        Any other text is read row by row. So is text with spaces before its quotes or as its separator, since Arrow
        cannot skip them.
        """
        has_leading_spaces = self.separator == " " or b' "' in self._content
        if len(self.first_rows) == HEAD_ROWS and not has_leading_spaces and max(columns) < width:
            lines = pd.RangeIndex(list(self.first_rows)[skip_rows], self._line_count + 1)
            names = [str(i) for i in range(width)]
            with suppress(pa.ArrowInvalid):
                table = pyarrow.csv.read_csv(
                    pa.BufferReader(self._content),
                    pyarrow.csv.ReadOptions(skip_rows=lines.start - 1, column_names=names, use_threads=False),
                    pyarrow.csv.ParseOptions(delimiter=self.separator),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.string()), include_columns=[names[i] for i in columns]
                    ),
                )
                if table.num_rows == len(lines):
                    texts = {i: pd.array(pc.utf8_trim_whitespace(table[names[i]]), dtype="str") for i in columns}
                    return pd.DataFrame(texts, index=lines)
        return super().read_columns(skip_rows, columns, width)

    def _split_rows(self) -> NumberedRows:
        lines = io.TextIOWrapper(io.BytesIO(self._content), encoding="utf-8", newline="")
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        line = 1
        try:
            for row in reader:
                check_shape(columns=len(row))
                yield line, row
                line = reader.line_num + 1  # A quoted cell can span several lines.
        except csv.Error as error:
            raise VolgridError(
                f"line {line} cannot be split into cells ({error}); look for an unclosed quote"
            ) from error


def _find_separator(lines: list[str]) -> str:
    """Return the first of tab, semicolon, bar, comma and space that most lines contain outside quotes.

    The comma comes late, because it also occurs inside numbers. If no mark qualifies, the result is a comma. A file of
    nothing but timestamps gets a tab, which leaves its lines whole.
    """
    # A file may be one column of times, such as "Jan 31, 2024". A tab then keeps its commas and spaces from splitting
    # it. Bare digits after a date, as in "2024-01-31,1530", are more likely a price than a time of day, so such a line
    # does not count as a timestamp.
    stamps = [re.match(TIMESTAMP_PATTERN, line.strip('" ')) for line in lines]
    if 2 * sum(bool(stamp and not (stamp["clock"] or "").isdigit()) for stamp in stamps) > len(lines):
        return "\t"
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    # Lines of text above the header, such as a report's title and date, may fill half of a short file. A majority of
    # the second half of the lines is therefore enough.
    samples = (unquoted, unquoted[len(unquoted) // 2 :])
    return next(
        (mark for mark in "\t;|, " for sample in samples if 2 * sum(mark in line for line in sample) > len(sample)), ","
    )


class FrameSheet(Sheet):
    """A DataFrame as a sheet, whose numbers and times keep their types.

    The index becomes the first columns, and each level of the column labels a header row. The first row of data is
    line 1, so the header rows have numbers up to 0.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        if frame.empty:
            raise VolgridError("the table has no data rows")
        levels = _index_columns(frame)
        self._columns = [pd.Series(level) for level in levels] + [column for _, column in frame.items()]
        self._header_rows = frame.columns.nlevels
        index_names = [level.name for level in levels]
        headers = [
            [cell_to_text(label).removeprefix(NUMERIC_TAG) for label in (*index_names, *labels)]
            for labels in map(frame.columns.get_level_values, range(self._header_rows))
        ]
        texts = [list(map(cell_to_text, _with_simple_type(column.iloc[:HEAD_ROWS]))) for column in self._columns]
        rows = [list(row) for row in zip(*texts, strict=True)]
        super().__init__(dict(enumerate(headers + rows, start=1 - self._header_rows)))

    def read_columns(self, skip_rows: int, columns: list[int], width: int) -> pd.DataFrame:
        cells = pd.DataFrame({i: _with_simple_type(self._columns[i]).array for i in columns})
        return cells.set_axis(cells.index + 1).iloc[max(skip_rows - self._header_rows, 0) :]


def _index_columns(frame: pd.DataFrame) -> list[pd.Index]:
    """Return the levels of a frame's index, unless it only numbers the rows.

    In an index of dates and text, the text is named `symbol`, unless the frame already has a symbol or a time of day.
    """
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    if len(levels) == 1 and levels[0].name is None and is_integer_dtype(levels[0]) and levels[0].max() < MAX_ROW_NUMBER:
        return []
    names = {normalise_header(str(name)) for name in [*frame.index.names, *frame.columns]}
    # A level that is called `time` is usually the dates themselves.
    has_symbol_or_clock = (names - {"time"}) & {*SPELLINGS["symbol"], *SPELLINGS["clock"]}
    is_dates = [looks_like_time(cell_to_text(level[0])) or isinstance(level, pd.PeriodIndex) for level in levels]
    if sorted(is_dates) == [False, True] and not has_symbol_or_clock:
        other = is_dates.index(False)
        # A colon within the first three characters marks a time of day, as in 09:30. NYSE:IBM is a symbol.
        if isinstance(levels[other][0], str) and ":" not in levels[other][0][:3]:
            levels[other] = levels[other].rename("symbol")
    return levels


def _with_simple_type(column: pd.Series) -> pd.Series:
    """Return a column as numbers, times or text, which are the types that the parsers take."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if isinstance(column.dtype, pd.ArrowDtype) and not is_any_real_numeric_dtype(column):
        return column_to_text(column.astype(object))
    if is_any_real_numeric_dtype(column) or is_datetime64_any_dtype(column):
        return column
    try:
        return column_to_text(column.astype("category"))
    except TypeError:  # Cells such as lists have no hash, and so cannot be categories.
        return column.map(cell_to_text).astype("str")
