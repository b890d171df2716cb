"""A paper's table, and its LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from volgrid.report.latex import Markup, latex_number, latex_text

# In points, for 8 pt type on a line of 6.5 inches.
LINE_WIDTH, LETTER, CAPITAL, MARK, PADDING = 465, 4.3, 6.6, 3.8, 5
ASIDE, BRACKETS = 3.8, 7
# 7 pt type is this much narrower.
SMALLER = 0.95
LINES_IN_A_FLOAT, ROWS_KEPT_TOGETHER = 50, 30
MISSING = "--"


class Cell(NamedTuple):
    """`text` is a formatted number, or words if `is_text`. `marks` are stars and daggers.

    `aside` is a count or a rank, which follows in parentheses.
    """

    text: str
    marks: str = ""
    bold: bool = False
    is_text: bool = False
    aside: str = ""


class Column(NamedTuple):
    """Neighbours with the same `group` share it as an upper heading."""

    group: str
    heading: str


class Row(NamedTuple):
    """A column that `cells` lacks is left empty. A cell without text is undefined, and shows a dash."""

    label: str
    cells: Mapping[Column, Cell]


class TablePanel(NamedTuple):
    title: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class PaperTable:
    """`name` is the file's. `corner` heads the rows' labels. Columns that no row fills are not printed."""

    name: str
    caption: str
    columns: Sequence[Column]
    panels: Sequence[TablePanel]
    notes: str
    corner: str = "Model"

    @cached_property
    def rows(self) -> list[Row]:
        return [row for panel in self.panels for row in panel.rows if row.cells]

    def to_latex(self) -> str:
        """A float, or a longtable if a page cannot hold it. Columns that do not fit continue in a further one."""
        usual, small = self._parts(LINE_WIDTH), self._parts(LINE_WIDTH / SMALLER)
        parts, size = (small, r"\scriptsize") if len(small) < len(usual) else (usual, r"\footnotesize")
        return "\n".join(line for part in parts for line in self._part(part, size, part is parts[0], part is parts[-1]))

    def _cells(self, column: Column) -> list[Cell]:
        return [row.cells[column] for row in self.rows if column in row.cells]

    def _marks_width(self, column: Column) -> float:
        """With the asides, which also hang to the right of the aligned numbers."""
        cells = self._cells(column)
        return max(MARK * len(cell.marks) + (ASIDE * len(cell.aside) + BRACKETS) * bool(cell.aside) for cell in cells)

    @cached_property
    def _column_widths(self) -> dict[Column, float]:
        return {
            column: PADDING + self._marks_width(column) + max(_width(column.heading), *map(_cell_width, cells))
            for column in self.columns
            if (cells := self._cells(column))
        }

    @cached_property
    def _labels_width(self) -> float:
        return max(_width(self.corner), *(_width(row.label) for row in self.rows))

    def _width_with(self, columns: list[Column]) -> float:
        return self._labels_width + sum(
            max(_width(group[0].group) + PADDING, sum(self._column_widths[column] for column in group))
            for group in _groups(columns)
        )

    def _parts(self, room: float) -> list[list[Column]]:
        """The columns in runs that fit. A group is cut only if it does not fit alone, and then evenly."""
        parts: list[list[Column]] = [[]]
        for group in _groups(list(self._column_widths)):
            cuts = [_cut(group, count) for count in range(1, len(group) + 1)]
            for piece in next((cut for cut in cuts if max(map(self._width_with, cut)) <= room), cuts[-1]):
                if parts[-1] and self._width_with(parts[-1] + piece) > room:
                    parts.append([])
                parts[-1] += piece
        return parts

    def _part(self, columns: list[Column], size: str, is_first: bool, is_last: bool) -> Iterator[str]:
        panels = [TablePanel(title, [r for r in rows if r.cells.keys() & columns]) for title, rows in self.panels]
        panels = [panel for panel in panels if panel.rows]
        is_long = sum(len(panel.rows) + 1.5 for panel in panels) > LINES_IN_A_FLOAT
        kerns = [self._marks_width(column) for column in columns]
        form = r"@{\extracolsep{\fill}}l" + "".join(rf"r<{{\kern{k:.0f}pt}}" if k else "r" for k in kerns) + "@{}"
        continued = rf"\caption[]{{{latex_text(self.caption)} (continued)}}"
        caption = rf"\caption{{{latex_text(self.caption)}}}\label{{tab:{self.name}}}" if is_first else continued
        head, body = list(self._head(columns)), list(_body(panels, columns, is_long))
        notes = [rf"\par\smallskip\noindent\textit{{Notes:}} {latex_text(self.notes)}\par"] * is_last
        style = size + r"\setlength{\tabcolsep}{2pt}"
        if not is_first:
            yield r"\addtocounter{table}{-1}"
        if is_long:
            yield rf"\begingroup{style}\setlength{{\LTleft}}{{0pt plus 1fil}}\setlength{{\LTright}}{{0pt plus 1fil}}"
            yield r"\setlength{\LTpost}{0pt}\setlength{\LTcapwidth}{\linewidth}"
            yield from (rf"\begin{{longtable}}{{{form}}}", rf"{caption} \\", *head, r"\endfirsthead")
            yield from (rf"{continued} \\", *head, r"\endhead", r"\bottomrule", r"\endfoot")
            yield from (*body, r"\end{longtable}", *notes, "\\endgroup\\bigskip\n")
        else:
            needed = max(1.8 * self._width_with(columns), *(_width(panel.title) for panel in panels))
            share = min(max(needed / LINE_WIDTH, 0.6), 1)
            yield from (r"\begin{table}", rf"\centering\begin{{minipage}}{{{share:.2f}\linewidth}}", caption, style)
            yield from (rf"\begin{{tabular*}}{{\linewidth}}{{{form}}}", *head, *body, r"\bottomrule", r"\end{tabular*}")
            yield from (*notes, r"\end{minipage}", "\\end{table}\n")

    def _head(self, columns: list[Column]) -> Iterator[str]:
        yield r"\toprule"
        if any(column.group for column in columns):
            groups = _groups(columns)
            yield _line(["", *(rf"\multicolumn{{{len(g)}}}{{c}}{{{latex_text(g[0].group)}}}" for g in groups)])
            spans = [(columns.index(g[0]) + 2, columns.index(g[-1]) + 2) for g in groups if g[0].group]
            yield " ".join(rf"\cmidrule{{{first}-{last}}}" for first, last in spans)
        yield _line([latex_text(self.corner), *(latex_text(column.heading) for column in columns)])
        yield r"\midrule"


def _body(panels: list[TablePanel], columns: list[Column], is_long: bool) -> Iterator[str]:
    for i, (title, rows) in enumerate(panels):
        if i:
            yield r"\addlinespace"
        if title:
            yield rf"\multicolumn{{{len(columns) + 1}}}{{@{{}}l}}{{\textit{{{latex_text(title)}}}}} \\" + "*" * is_long
        for j, row in enumerate(rows, 1):
            cells = [_latex_cell(row.cells[column]) if column in row.cells else "" for column in columns]
            yield _line([latex_text(row.label), *cells]) + "*" * (is_long and j < len(rows) <= ROWS_KEPT_TOGETHER)


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_cell(cell: Cell) -> str:
    text = latex_text(cell.text) if cell.is_text else latex_number(cell.text, cell.bold)
    marks = cell.marks.replace("†", r"\dagger")
    hanging = f"$^{{{marks}}}$" * bool(marks) + rf"\,\scriptsize({cell.aside})" * bool(cell.aside)
    return (text or MISSING) + (rf"\rlap{{{hanging}}}" if hanging else "")


def _groups(columns: list[Column]) -> list[list[Column]]:
    return [list(group) for _, group in groupby(columns, lambda column: column.group)]


def _cut(columns: list[Column], count: int) -> list[list[Column]]:
    return [columns[i * len(columns) // count : (i + 1) * len(columns) // count] for i in range(count)]


def _width(text: str) -> float:
    if isinstance(text, Markup):
        text = re.sub(r"\\[a-z]+|[${}^_]", "", text) + "x"
    return sum(LETTER * 8 if ord(c) > 0x3FF else CAPITAL if c.isupper() or c in "mw%&#@" else LETTER for c in text)


def _cell_width(cell: Cell) -> float:
    if cell.is_text:
        return _width(cell.text)
    extra = 2.3 * (cell.text.count("-") + cell.text.count("<")) - 2 * cell.text.count(".") + 10 * ("e" in cell.text)
    return (LETTER * len(cell.text) + extra) * (1.15 if cell.bold else 1)
