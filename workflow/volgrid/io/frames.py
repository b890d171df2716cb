"""A table whose columns have types already: a DataFrame, or a parquet file's."""

import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype, is_datetime64_any_dtype, is_integer_dtype

from volgrid.errors import VolgridError
from volgrid.io.cells import STORED, as_text, text_of
from volgrid.io.dates import SPREADSHEET_EPOCH, looks_like_time
from volgrid.io.names import SPELLINGS, normalise
from volgrid.io.sheets import HEAD_ROWS


class FrameSheet:
    """The index becomes the first columns, and each level of the column labels a header row. Lines count from 1."""

    name = separator = ""
    ends_mid_line = False
    epoch = SPREADSHEET_EPOCH

    def __init__(self, frame: pd.DataFrame) -> None:
        if frame.empty:
            raise VolgridError("the table has no data rows")
        self.ragged: dict[int, str] = {}
        levels = _index_levels(frame)
        self._columns = [pd.Series(level) for level in levels] + [column for _, column in frame.items()]
        self._top = frame.columns.nlevels
        labels = [[_label(label) for label in frame.columns.get_level_values(i)] for i in range(self._top)]
        header = [[_label(level.name) for level in levels] + row for row in labels]
        texts = [[as_text(value) for value in _plain(column.iloc[:HEAD_ROWS])] for column in self._columns]
        self.head = dict(enumerate(header + [list(row) for row in zip(*texts, strict=True)], 1 - self._top))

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
