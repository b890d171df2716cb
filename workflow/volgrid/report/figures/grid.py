"""Lay out an empty grid of panels at a journal's width, with a legend or a colour bar under it.

Every figure starts from `panel_grid`. All lengths are in inches.

The margins are fixed, or computed from the width of the labels, because matplotlib's layout engines are slower. On
the 19 figures of a study of three assets (matplotlib 3.11), running the engine only once before saving both formats
added 23% to the CPU time with constrained layout, and 20% with tight layout. Hiding the data from the engine and
placing the axis labels by hand still left 10% and 5.5%. Nor does an engine choose a figure's size, so the sums below
would be needed with an engine too.
"""

import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from volgrid.report.figures.drawing import FONT_POINTS, SMALL_FONT_POINTS, LineStyle, StyledFigure

# The width of a journal's text block, and of the paper that volgrid writes.
PAGE_WIDTH_INCHES = 6.5
# The width of one column in a two-column journal, which a single column of panels gets.
COLUMN_WIDTH_INCHES = 3.3
# The tallest figure that leaves room on its page for a caption.
PAGE_HEIGHT_INCHES = 8.4
# A single column of panels takes the page's width if its row labels would leave less than this for the data.
MIN_PANEL_WIDTH_INCHES = 2.0
# The usual height of a panel that has a y axis.
PANEL_HEIGHT_INCHES = 1.3
# The height of a line of text, and so of a labelled row.
LINE_HEIGHT_INCHES = 0.135
# A panel with fewer labelled rows is still this tall, so that it does not shrink to a strip.
MIN_PANEL_ROWS = 3
# The margin at the figure's right edge, and between its left edge and the row labels.
MARGIN_INCHES = 0.1
# The space between neighbouring panels that share their row labels.
ROW_PANEL_GAP_INCHES = 0.2
# The space that keeps a title or a y label clear of the neighbouring panel.
PADDING_INCHES = 0.05
# The room for tick labels and an axis label under a panel, and for tick labels alone beside it.
AXIS_INCHES = 0.38
# The room for tick labels and an axis label beside a panel.
LABELLED_Y_AXIS_INCHES = 0.52
# The distance from a panel to its x label, which clears one line of tick labels.
X_LABEL_OFFSET_INCHES = 0.17
# The distance from a panel to its y label, which clears the widest usual tick label.
Y_LABEL_OFFSET_INCHES = 0.37
# The width of a legend entry apart from its label: the line sample and the spaces around it.
LEGEND_HANDLE_INCHES = 0.6
# The height of a row of the legend.
LEGEND_ROW_INCHES = 0.17
# The space between the legend and the panels.
LEGEND_GAP_INCHES = 0.06
# The room under the panels for a colour bar with its tick labels and its label.
COLOUR_BAR_ROOM_INCHES = 0.45
# Text is wrapped by its number of characters. Filling only this share of a line allows for wide letters.
LINE_FILL_SHARE = 0.9
# Shorter lines would break most words.
MIN_LINE_CHARACTERS = 8


class ColourScale(NamedTuple):
    """A mapping from values to colours, and the colour bar that explains it."""

    colormap: str | Colormap
    label: str
    # The label of each tick, by its value. The scale runs from the lowest tick to the highest.
    ticks: dict[float, str]
    # The ends of the bar that get an arrow, because values can lie beyond them.
    extend: Literal["neither", "max", "both"] = "neither"

    @property
    def norm(self) -> Normalize:
        return Normalize(min(self.ticks), max(self.ticks))


def panel_grid(
    titles: Sequence[str],
    columns: int,
    *,
    panel_height: float = PANEL_HEIGHT_INCHES,
    row_labels: Sequence[str] = (),
    xlabel: str = "",
    ylabel: str = "",
    legend: Sequence[tuple[str, LineStyle]] = (),
    colour_scale: ColourScale | None = None,
    x_axis_height: float = AXIS_INCHES,
    full_width: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A new figure, and its empty panels in reading order, one for each title.

    Parameters
    ----------
    columns : The most panels side by side.
    row_labels : If given, each panel has these rows in place of a y axis, at y = 0, 1, ... from the top, and they
        decide its height. Only the leftmost panels print them.
    xlabel, ylabel : The axis labels. Only the leftmost panels get `ylabel`. With neither `ylabel` nor `row_labels`,
        there is room for the caller to give every panel a y label of its own.
    legend : The label and style of each entry in a legend under the panels.
    colour_scale : Its colour bar is drawn under the panels. A figure cannot have a legend as well.
    x_axis_height : The room under each panel.
    full_width : Take the page's width even for a single column of panels.
    """
    columns = min(columns, len(titles))
    if row_labels:
        left_margin = text_width(row_labels) + MARGIN_INCHES
        gap = ROW_PANEL_GAP_INCHES
        panel_height = LINE_HEIGHT_INCHES * max(len(row_labels), MIN_PANEL_ROWS)
    else:
        left_margin = LABELLED_Y_AXIS_INCHES
        gap = AXIS_INCHES if ylabel else LABELLED_Y_AXIS_INCHES + PADDING_INCHES
    needs_page_width = full_width or columns > 1 or left_margin + MIN_PANEL_WIDTH_INCHES > COLUMN_WIDTH_INCHES
    width = PAGE_WIDTH_INCHES if needs_page_width else COLUMN_WIDTH_INCHES
    panel_width = (width - left_margin - MARGIN_INCHES - gap * (columns - 1)) / columns

    titles = [_wrap(title, panel_width + MARGIN_INCHES) for title in titles]
    title_height = PADDING_INCHES + LINE_HEIGHT_INCHES * max(len(title.splitlines()) for title in titles)
    legend_entry_width = LEGEND_HANDLE_INCHES + text_width([label for label, _ in legend], FONT_POINTS)
    legend_columns = max(int(width / legend_entry_width), 1)
    footer_height = COLOUR_BAR_ROOM_INCHES if colour_scale else 0.0
    if legend:
        footer_height += LEGEND_ROW_INCHES * math.ceil(len(legend) / legend_columns) + LEGEND_GAP_INCHES
    grid_row_height = title_height + panel_height + x_axis_height
    height = grid_row_height * math.ceil(len(titles) / columns) + footer_height

    figure = StyledFigure((width, height))
    for index, title in enumerate(titles):
        row, column = divmod(index, columns)
        left = left_margin + column * (panel_width + gap)
        bottom = height - row * grid_row_height - title_height - panel_height
        axes = figure.add_axes((left / width, bottom / height, panel_width / width, panel_height / height))
        axes.set(title=title, xlabel=_wrap(xlabel, panel_width + MARGIN_INCHES), ylabel=ylabel if column == 0 else "")
        axes.xaxis.set_label_coords(0.5, -X_LABEL_OFFSET_INCHES / panel_height)
        axes.yaxis.set_label_coords(-Y_LABEL_OFFSET_INCHES / panel_width, 0.5)
        if row_labels:
            axes.set_ylim(len(row_labels) - 0.5, -0.5)
            printed_labels = row_labels if column == 0 else ()
            axes.set_yticks(range(len(printed_labels)), printed_labels)
    panels = figure.get_axes()
    if legend:
        figure.legend(
            handles=[Line2D([], [], **style) for _, style in legend],
            labels=[label for label, _ in legend],
            loc="lower center",
            ncols=legend_columns,
            handlelength=2.8,
            columnspacing=1.2,
            labelspacing=0.3,
            borderaxespad=0.1,
        )
    if colour_scale:
        _add_colour_bar(figure, colour_scale)
    return figure, panels


def _add_colour_bar(
    figure: Figure, scale: ColourScale, length: float = 2.4, thickness: float = 0.07, bottom: float = 0.33
) -> None:
    """Centre a horizontal bar in the footer. Its tick labels and its label take the `bottom` inches under it."""
    width, height = figure.get_size_inches()
    axes = figure.add_axes((0.5 - length / 2 / width, bottom / height, length / width, thickness / height))
    colours = ScalarMappable(scale.norm, scale.colormap)
    bar = figure.colorbar(colours, cax=axes, orientation="horizontal", extend=scale.extend, label=scale.label)
    bar.set_ticks(list(scale.ticks), labels=list(scale.ticks.values()))
    axes.xaxis.set_label_coords(x=0.5, y=-2.3)  # In multiples of the bar's thickness, just under the tick labels.


@contextmanager
def keeping_row_labels(axes: Axes) -> Iterator[None]:
    """Draw with seaborn on a panel with labelled rows, and then restore the labels and limits that it replaces."""
    ticks = axes.get_yticks()
    labels = [label.get_text() for label in axes.get_yticklabels()]
    xlabel = axes.get_xlabel()
    bottom, top = axes.get_ylim()
    axes.set_yticks(range(math.ceil(bottom)))  # Seaborn needs a tick on every row, even where none is printed.
    yield
    axes.set_yticks(ticks, labels)
    axes.set(xlabel=xlabel, ylabel="", ylim=(bottom, top))


def text_width(texts: Sequence[str], font_points: float = SMALL_FONT_POINTS) -> float:
    """The width of the widest text in inches (of 72 points), or 0 if there is none."""
    font = FontProperties(size=font_points)
    return max((text_to_path.get_text_width_height_descent(text, font, False)[0] for text in texts), default=0) / 72


def _wrap(text: str, max_width: float) -> str:
    """Break a title or an axis label into lines if it is too wide."""
    width = text_width([text], FONT_POINTS)
    if width <= max_width:
        return text
    return textwrap.fill(text, max(int(LINE_FILL_SHARE * len(text) * max_width / width), MIN_LINE_CHARACTERS))
