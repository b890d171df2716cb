"""The content of a table in the paper, apart from its layout.

The modules `*_tables` build a `PaperTable` from a study's results, and `typesetting` turns it into LaTeX. Every text
here is plain, and is escaped later, unless it is a `Markup`, a string that is already LaTeX.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple


class TableCell(NamedTuple):
    # A number as Python formats it, or words if `is_text`. An empty text means an undefined result, shown as a dash.
    text: str
    # Significance stars and daggers, which are set as a superscript.
    marks: str = ""
    bold: bool = False
    is_text: bool = False
    # A count or a rank, which follows the number in small type and parentheses.
    parenthetical: str = ""


class TableColumn(NamedTuple):
    heading: str
    # An upper heading, which spans the neighbouring columns that share it.
    group: str = ""


class TableRow(NamedTuple):
    label: str
    # The row is blank in any column that has no cell here.
    cells: Mapping[TableColumn, TableCell]


class TablePanel(NamedTuple):
    """A block of rows under a title in italics, which may be empty."""

    title: str
    rows: Sequence[TableRow]


@dataclass(frozen=True)
class PaperTable:
    """A table with its caption and notes. Rows, columns and panels without any cell are not printed."""

    # The table is saved as `<name>.tex`, and its LaTeX label is `tab:<name>`.
    name: str
    caption: str
    columns: Sequence[TableColumn]
    panels: Sequence[TablePanel]
    notes: str
    # The heading above the rows' labels.
    row_heading: str = "Model"

    @property
    def rows(self) -> list[TableRow]:
        """The rows that have cells, from all panels."""
        return [row for panel in self.panels for row in panel.rows if row.cells]


def column_groups(columns: Iterable[TableColumn]) -> list[list[TableColumn]]:
    """Split the columns into runs of neighbours with the same upper heading."""
    return [list(run) for _, run in groupby(columns, lambda column: column.group)]
