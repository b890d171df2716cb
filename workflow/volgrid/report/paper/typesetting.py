"""Turn a `PaperTable` into the LaTeX of its file, with its caption and notes.

A table that is too wide for the line is split by columns into parts, which follow one another under the same number.
Each part is a float, or a longtable if one page cannot hold it. The result needs only the packages array, booktabs
and longtable, so that users can put it into papers of their own.
"""

from collections.abc import Iterator

from volgrid.report.latex import latex_number, latex_text
from volgrid.report.latex_tables import latex_row, latex_table
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel, column_groups
from volgrid.report.paper.table_widths import TableWidths, estimate_text_width

# A little less than the line of 6.5 inches (470 points), since the widths of tables are only estimates.
LINE_WIDTH_POINTS = 465
# The width of a text in 7 pt type (\scriptsize), as a share of its width in 8 pt (\footnotesize).
SMALL_TYPE_WIDTH_SHARE = 0.95
# A body with more lines leaves no room on the page for its caption and notes, and becomes a longtable.
LINES_IN_A_FLOAT = 50
# The lines that a panel takes for its title and the space above it.
PANEL_TITLE_LINES = 1.5
# A longtable breaks a page inside a panel only if it has more rows than this. Otherwise it starts a new page.
MAX_UNBROKEN_ROWS = 30
# A float's columns are spread over at most this multiple of their natural width, so that the eye can follow a row.
MAX_STRETCH = 1.8
# A float is still at least this share of the line wide, since its caption and notes have the same width.
MIN_FLOAT_SHARE = 0.6


def typeset(table: PaperTable) -> str:
    """The table's LaTeX. It is in 8 pt type, or in 7 pt if that needs fewer parts."""
    widths = TableWidths(table)
    parts = widths.split(LINE_WIDTH_POINTS)
    type_size = r"\footnotesize"
    parts_in_small_type = widths.split(LINE_WIDTH_POINTS / SMALL_TYPE_WIDTH_SHARE)
    if len(parts_in_small_type) < len(parts):
        parts = parts_in_small_type
        type_size = r"\scriptsize"
    # Each caption advances the table counter, so it is set back between the parts.
    return "\n\\addtocounter{table}{-1}\n".join(
        _typeset_part(table, columns, widths, type_size, is_first=index == 0, is_last=index == len(parts) - 1)
        for index, columns in enumerate(parts)
    )


def _typeset_part(
    table: PaperTable, columns: list[TableColumn], widths: TableWidths, type_size: str, is_first: bool, is_last: bool
) -> str:
    """A float or a longtable of these columns. The first part carries the table's label, and the last its notes."""
    panels = [TablePanel(title, [row for row in rows if row.cells.keys() & columns]) for title, rows in table.panels]
    panels = [panel for panel in panels if panel.rows]
    multipage = sum(len(panel.rows) + PANEL_TITLE_LINES for panel in panels) > LINES_IN_A_FLOAT
    continued_caption = rf"\caption[]{{{latex_text(table.caption)} (continued)}}"
    caption = rf"\caption{{{latex_text(table.caption)}}}\label{{tab:{table.name}}}" if is_first else continued_caption
    environment = latex_table(
        _column_spec([widths.overhangs[column] for column in columns]),
        header=list(_header_lines(table.row_heading, columns)),
        body=list(_body_lines(panels, columns, multipage)),
        multipage=multipage,
        full_width=True,
        captions=(caption, continued_caption),
    )
    style = type_size + r"\setlength{\tabcolsep}{2pt}"
    notes = [rf"\par\smallskip\noindent\textit{{Notes:}} {latex_text(table.notes)}\par"] if is_last else []
    if multipage:
        lines = [
            rf"\begingroup{style}\setlength{{\LTleft}}{{0pt plus 1fil}}\setlength{{\LTright}}{{0pt plus 1fil}}",
            r"\setlength{\LTpost}{0pt}\setlength{\LTcapwidth}{\linewidth}",
            environment,
            *notes,
            r"\endgroup\bigskip",
        ]
    else:
        width = max(MAX_STRETCH * widths.total(columns), *(estimate_text_width(panel.title) for panel in panels))
        line_share = min(max(width / LINE_WIDTH_POINTS, MIN_FLOAT_SHARE), 1)
        lines = [
            r"\begin{table}",
            rf"\centering\begin{{minipage}}{{{line_share:.2f}\linewidth}}",
            caption,
            style,
            environment,
            *notes,
            r"\end{minipage}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _column_spec(overhangs: list[float]) -> str:
    """Row labels on the left, then right-aligned columns, each followed by so many points of room for its marks."""
    columns = "".join(rf"r<{{\kern{points:.0f}pt}}" if points else "r" for points in overhangs)
    return r"@{\extracolsep{\fill}}l" + columns + "@{}"


def _header_lines(row_heading: str, columns: list[TableColumn]) -> Iterator[str]:
    """Any upper headings, each with a short rule under it, and then the columns' own headings."""
    if any(column.group for column in columns):
        runs = column_groups(columns)
        yield latex_row(["", *(rf"\multicolumn{{{len(run)}}}{{c}}{{{latex_text(run[0].group)}}}" for run in runs)])
        # LaTeX counts columns from 1, and the first holds the row labels.
        spans = [(columns.index(run[0]) + 2, columns.index(run[-1]) + 2) for run in runs if run[0].group]
        yield " ".join(rf"\cmidrule{{{first}-{last}}}" for first, last in spans)
    yield latex_row([latex_text(row_heading), *(latex_text(column.heading) for column in columns)])


def _body_lines(panels: list[TablePanel], columns: list[TableColumn], multipage: bool) -> Iterator[str]:
    no_break = "*" if multipage else ""  # In a longtable, a star after a row forbids a page break there.
    for index, (title, rows) in enumerate(panels):
        if index > 0:
            yield r"\addlinespace"
        if title:
            title_cell = rf"\multicolumn{{{len(columns) + 1}}}{{@{{}}l}}{{\textit{{{latex_text(title)}}}}}"
            yield latex_row([title_cell]) + no_break
        for number, row in enumerate(rows, 1):
            cells = [_latex_cell(row.cells[column]) if column in row.cells else "" for column in columns]
            line = latex_row([latex_text(row.label), *cells])
            yield line + no_break if number < len(rows) <= MAX_UNBROKEN_ROWS else line


def _latex_cell(cell: TableCell) -> str:
    r"""The cell's value, or a dash. What follows the value is in \rlap, which has no width, so the numbers align."""
    value = latex_text(cell.text) if cell.is_text else latex_number(cell.text, cell.bold)
    marks = f"$^{{{cell.marks}}}$".replace("†", r"\dagger") if cell.marks else ""
    parenthetical = rf"\,\scriptsize({cell.parenthetical})" if cell.parenthetical else ""
    return (value or "--") + (rf"\rlap{{{marks}{parenthetical}}}" if marks or parenthetical else "")
