"""Estimate how wide a table of the paper will be, and split its columns into parts that fit the line.

`typesetting` must decide this without running LaTeX, so widths are estimated by counting characters. They are in
points, for a table in 8 pt type.
"""

import re

from volgrid.report.latex import Markup
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, column_groups

# The width of a digit or an ordinary lower-case letter.
CHARACTER_POINTS = 4.3
# The width of a capital, and of other wide characters such as "m" and "%".
WIDE_CHARACTER_POINTS = 6.6
# The width of a star, a dagger, or a digit of a parenthetical, all of which are in smaller type.
SMALL_CHARACTER_POINTS = 3.8
# The width of the parentheses around a count or a rank, with the thin space before them.
PARENTHESES_POINTS = 7
# The least space between two columns.
COLUMN_GAP_POINTS = 5
# How much wider than a digit these characters of a number are set. An "e" becomes a multiplication by a power of ten.
EXTRA_POINTS = {"-": 2.3, "<": 2.3, ".": -2, "e": 10}
# A bold number is this many times as wide.
BOLD_FACTOR = 1.15
# The end of Unicode's Greek block. pdflatex prints most later characters as a code such as "[U+65E5]".
LAST_NARROW_CODE_POINT = 0x3FF


class TableWidths:
    """The estimated widths of a table's row labels, and of each column that has any cell."""

    def __init__(self, table: PaperTable) -> None:
        rows = table.rows
        self.labels = max(map(estimate_text_width, [table.row_heading, *(row.label for row in rows)]))
        # The room that a column needs for the marks and parentheticals, which hang to the right of its aligned numbers.
        self.overhangs: dict[TableColumn, float] = {}
        self.columns: dict[TableColumn, float] = {}
        for column in table.columns:
            cells = [row.cells[column] for row in rows if column in row.cells]
            if cells:
                self.overhangs[column] = max(map(_overhang_width, cells))
                content_width = max(estimate_text_width(column.heading), *map(_cell_width, cells))
                self.columns[column] = COLUMN_GAP_POINTS + self.overhangs[column] + content_width

    def total(self, columns: list[TableColumn]) -> float:
        """The width of the row labels and these columns. An upper heading may be wider than the columns under it."""
        return self.labels + sum(
            max(estimate_text_width(run[0].group) + COLUMN_GAP_POINTS, sum(self.columns[column] for column in run))
            for run in column_groups(columns)
        )

    def split(self, line_width: float) -> list[list[TableColumn]]:
        """Divide the columns, in order, into parts that each fit on the line beside the row labels."""
        parts: list[list[TableColumn]] = [[]]
        for run in column_groups(self.columns):
            for piece in self._split_evenly(run, line_width):
                if parts[-1] and self.total(parts[-1] + piece) > line_width:
                    parts.append([])
                parts[-1] += piece
        return parts

    def _split_evenly(self, run: list[TableColumn], line_width: float) -> list[list[TableColumn]]:
        """Cut the columns under one upper heading into the fewest even pieces that fit, or else into single columns."""
        for count in range(1, len(run) + 1):
            pieces = [run[index * len(run) // count : (index + 1) * len(run) // count] for index in range(count)]
            if max(map(self.total, pieces)) <= line_width:
                break
        return pieces


def estimate_text_width(text: str) -> float:
    if isinstance(text, Markup):
        # Commands and braces print nothing themselves. One character is added for the symbols and spaces of maths.
        text = re.sub(r"\\[a-z]+|[${}^_]", "", text) + "x"
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if ord(character) > LAST_NARROW_CODE_POINT:
        return CHARACTER_POINTS * len("[U+65E5]")
    return WIDE_CHARACTER_POINTS if character.isupper() or character in "mw%&#@" else CHARACTER_POINTS


def _cell_width(cell: TableCell) -> float:
    if cell.is_text:
        return estimate_text_width(cell.text)
    extra = sum(points * cell.text.count(character) for character, points in EXTRA_POINTS.items())
    return (CHARACTER_POINTS * len(cell.text) + extra) * (BOLD_FACTOR if cell.bold else 1)


def _overhang_width(cell: TableCell) -> float:
    parenthetical_width = (
        SMALL_CHARACTER_POINTS * len(cell.parenthetical) + PARENTHESES_POINTS if cell.parenthetical else 0
    )
    return SMALL_CHARACTER_POINTS * len(cell.marks) + parenthetical_width
