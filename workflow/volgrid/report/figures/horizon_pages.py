"""Arrange figures that have a panel for each forecast horizon, and split those that overflow a page into parts."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from volgrid.report.figures.drawing import Drawing
from volgrid.report.figures.grid import AXIS_INCHES, LINE_HEIGHT_INCHES, PAGE_HEIGHT_INCHES, panel_grid

Item = TypeVar("Item")
# With more panels side by side, each would be too narrow for its title and ticks.
MAX_PANEL_COLUMNS = 4
# The height that is set aside for a legend when counting the panels that fit on a page.
LEGEND_ALLOWANCE_INCHES = 0.3


def horizon_columns(horizon_count: int) -> int:
    """The number of panels side by side. Five, six or nine horizons fill rows of three more evenly than of four."""
    return 3 if horizon_count in (5, 6, 9) else min(horizon_count, MAX_PANEL_COLUMNS)


def horizon_grid(
    names: Iterable[str], label: Callable[[str], str], horizons: Sequence[int], **grid_options: Any
) -> tuple[Figure, dict[tuple[str, int], Axes]]:
    """A figure with a panel for each name and horizon, and the panels by that pair.

    The names are of estimators, groups of estimators or models, and `label` gives a name's printed form.
    `grid_options` go to `panel_grid`.
    """
    keys = list(product(names, horizons))
    titles = [f"{label(name)}, horizon {horizon}" for name, horizon in keys]
    figure, panels = panel_grid(titles, horizon_columns(len(horizons)), **grid_options)
    return figure, dict(zip(keys, panels, strict=True))


def horizons_per_page(horizon_count: int, name_count: int, panel_height: float) -> int:
    """The most horizons that one `horizon_grid` may show, if its panels are this many inches tall.

    `name_count` is the number of that grid's `names`, such as estimators. With several names, each gets one row of
    panels. The panels of a single name may fill the page.
    """
    grid_row_height = panel_height + AXIS_INCHES + 2 * LINE_HEIGHT_INCHES  # A title may take two lines.
    rows_on_page = max(int((PAGE_HEIGHT_INCHES - LEGEND_ALLOWANCE_INCHES) // grid_row_height), 1)
    return horizon_columns(horizon_count) * (rows_on_page if name_count == 1 else 1)


def paginate(items: Sequence[Item], per_page: int, draw: Callable[[Sequence[Item]], Drawing]) -> Iterator[Drawing]:
    """Draw a figure of all the items, usually horizons, split evenly into parts of at most `per_page` items.

    `draw` makes one part from its items. The first part keeps the figure's name, and the next is `<name>_part2`.
    """
    part_count = math.ceil(len(items) / per_page)
    part_size = math.ceil(len(items) / part_count)
    for part, start in enumerate(range(0, len(items), part_size), 1):
        drawing = draw(items[start : start + part_size])
        yield replace(
            drawing,
            name=f"{drawing.name}_part{part}" if part > 1 else drawing.name,
            caption=f"Part {part} of {part_count}. {drawing.caption}" if part_count > 1 else drawing.caption,
        )
