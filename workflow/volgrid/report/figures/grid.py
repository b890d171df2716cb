"""A grid of panels at a journal's widths. Margins are worked out from the texts, which is far cheaper than a layout
engine. Lengths are in inches.
"""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from volgrid.report.figures.common import NORMAL, SMALL, Drawing, LineStyle, StyledFigure

PAGE_WIDTH, COLUMN_WIDTH, PAGE_HEIGHT = 6.5, 3.3, 8.4
ROW, LINE, MARGIN = 0.135, 0.135, 0.1
X_AXIS, Y_AXIS, COLOUR_BAR = 0.38, 0.52, 0.45
NARROWEST_PLOT, FOOTER, MOST_COLUMNS = 2.0, 0.3, 4


def text_width(texts: Sequence[str], size: float = SMALL) -> float:
    font = FontProperties(size=size)
    return max((text_to_path.get_text_width_height_descent(text, font, False)[0] for text in texts), default=0) / 72


def panels(
    titles: Sequence[str],
    columns: int,
    *,
    height: float = 1.3,
    rows: Sequence[str] = (),
    xlabel: str = "",
    ylabel: str = "",
    legend: Sequence[tuple[str, LineStyle]] = (),
    below: float = X_AXIS,
    footer: float = 0.0,
    wide: bool = False,
) -> tuple[Figure, list[Any]]:
    """One panel for each title. With `rows`, each has those labelled rows from the top, in place of a y axis.

    `below` is the room under each panel, and `footer` that under them all. A single column is narrow unless `wide`.
    """
    columns = min(columns, len(titles))
    left, gap = (text_width(rows) + MARGIN, 0.2) if rows else (Y_AXIS, 0.38 if ylabel else Y_AXIS + 0.05)
    width = PAGE_WIDTH if wide or columns > 1 or left + NARROWEST_PLOT > COLUMN_WIDTH else COLUMN_WIDTH
    own_width = (width - left - MARGIN - gap * (columns - 1)) / columns
    wrapped = [_wrapped(title, own_width + 0.1) for title in titles]
    above = 0.05 + LINE * max(title.count("\n") + bool(title) for title in wrapped)
    own_height = ROW * max(len(rows), 3) if rows else height
    legend_columns = max(int(width / (0.6 + text_width([label for label, _ in legend], NORMAL))), 1)
    footer += 0.17 * -(-len(legend) // legend_columns) + 0.06 * bool(legend)
    step = above + own_height + below
    total = step * -(-len(titles) // columns) + footer

    figure, made = StyledFigure((width, total)), []
    for i, title in enumerate(wrapped):
        row, column = divmod(i, columns)
        x, y = left + column * (own_width + gap), total - row * step - above - own_height
        axes = figure.add_axes((x / width, y / total, own_width / width, own_height / total))
        axes.set(title=title, xlabel=_wrapped(xlabel, own_width + 0.1), ylabel="" if column else ylabel)
        axes.xaxis.set_label_coords(0.5, -0.17 / own_height)
        axes.yaxis.set_label_coords(-0.37 / own_width, 0.5)
        if rows:
            axes.set_ylim(len(rows) - 0.5, -0.5)
            labels = () if column else rows
            axes.set_yticks(range(len(labels)), labels)
        made.append(axes)
    if legend:
        handles, labels = [Line2D([], [], **style) for _, style in legend], [label for label, _ in legend]
        options = {"handlelength": 2.8, "columnspacing": 1.2, "labelspacing": 0.3, "borderaxespad": 0.1}
        figure.legend(handles, labels, loc="lower center", ncols=legend_columns, **options)
    return figure, made


@contextmanager
def by_row(axes: Any) -> Iterator[None]:
    """Draw with seaborn on a panel with labelled rows. It would put its own labels on them."""
    ticks, labels = axes.get_yticks(), [label.get_text() for label in axes.get_yticklabels()]
    kept = {"xlabel": axes.get_xlabel(), "ylabel": "", "ylim": axes.get_ylim()}
    axes.set_yticks(np.arange(0, kept["ylim"][0]))
    yield
    axes.set_yticks(ticks, labels)
    axes.set(**kept)


def _wrapped(text: str, room: float) -> str:
    width = text_width([text], NORMAL)
    return text if width <= room else textwrap.fill(text, max(int(0.9 * len(text) * room / width), 8))


def colour_bar(figure: Figure, colours: Any, label: str, ticks: dict[float, str], extend: str = "neither") -> None:
    """Into a `footer` of `COLOUR_BAR`."""
    width, height = figure.get_size_inches()
    place = figure.add_axes((0.5 - 1.2 / width, 0.33 / height, 2.4 / width, 0.07 / height))
    bar = figure.colorbar(colours, cax=place, orientation="horizontal", extend=extend, label=label)
    bar.set_ticks(list(ticks), labels=list(ticks.values()))
    place.xaxis.set_label_coords(0.5, -2.3)


def columns_for(horizons: int) -> int:
    return horizons if horizons <= MOST_COLUMNS else 3 if horizons in (5, 6, 9) else MOST_COLUMNS


def horizon_panels(
    keys: Iterable[str], label: Callable[[str], str], horizons: Sequence[int], **look: Any
) -> tuple[Figure, dict[tuple[str, int], Any]]:
    """A row of panels for each key, and a column for each horizon. Those of a single key may fill several rows."""
    places = list(product(keys, horizons))
    titles = [f"{label(key)}, horizon {horizon}" for key, horizon in places]
    figure, made = panels(titles, columns_for(len(horizons)), **look)
    return figure, dict(zip(places, made, strict=True))


def horizons_on_a_page(horizons: int, keys: int, height: float) -> int:
    """Of `horizon_panels` that are this high."""
    rows = 1 if keys > 1 else max(int((PAGE_HEIGHT - FOOTER) // (height + X_AXIS + 2 * LINE)), 1)
    return columns_for(horizons) * rows


def paged(horizons: Sequence[int], most: int, draw: Callable[[Sequence[int]], Drawing]) -> Iterator[Drawing]:
    """A figure of every horizon. If a page cannot hold them all, it goes on in `<name>_part2` and so on."""
    count = -(-len(horizons) // most)
    size = -(-len(horizons) // count)
    for part, first in enumerate(range(0, len(horizons), size), 1):
        drawing = draw(horizons[first : first + size])
        caption = f"Part {part} of {count}. " * (count > 1) + drawing.caption
        yield replace(drawing, name=drawing.name + f"_part{part}" * (part > 1), caption=caption)
