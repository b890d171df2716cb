"""Heatmaps whose cells carry their values, so that they can be read in grey."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.cm import ScalarMappable
from matplotlib.font_manager import FontProperties

from volgrid.arrays import Floats
from volgrid.report.figures.common import SMALL
from volgrid.report.figures.grid import text_width


class _CellTexts(Artist):
    """All the numbers of a heatmap. A `Text` for each would take most of a figure's time."""

    zorder = 3

    def __init__(self, texts: Sequence[Sequence[str]], is_dark: Any) -> None:
        super().__init__()
        self.texts, self.is_dark, self.font = texts, is_dark, FontProperties(size=SMALL)

    def draw(self, renderer: Any) -> None:
        context, scale = renderer.new_gc(), renderer.points_to_pixels(1)
        rows, columns = np.indices(self.is_dark.shape).reshape(2, -1)
        centres = self.get_transform().transform(np.column_stack([columns, rows]))
        widths = {
            letter: 72 * text_width([letter]) for letter in {c for row in self.texts for text in row for c in text}
        }
        for row, column, (x, y) in zip(rows, columns, centres, strict=True):
            if text := self.texts[row][column]:
                context.set_foreground("white" if self.is_dark[row, column] else "black")
                x, y = x - scale * sum(map(widths.__getitem__, text)) / 2, y - scale * SMALL / 3
                y = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
                renderer.draw_text(context, x, y, text, self.font, 0)
        context.restore()


def heatmap(axes: Any, values: Floats, texts: Sequence[Sequence[str]], colours: ScalarMappable) -> None:
    """Onto a panel with labelled rows. Column i is centred on i. NaN is left white."""
    edges = [np.arange(count + 1) - 0.5 for count in values.shape[::-1]]
    axes.pcolormesh(*edges, np.ma.masked_invalid(values), cmap=colours.cmap, norm=colours.norm)
    lightness = colours.to_rgba(np.nan_to_num(values))[..., :3] @ [0.3, 0.6, 0.1]
    axes.add_artist(_CellTexts(texts, np.isfinite(values) & (lightness < 0.5)))
    axes.set_xlim(-0.5, values.shape[1] - 0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def number(value: float) -> str:
    """A loss or a ratio, in at most seven characters."""
    if not np.isfinite(value):
        return ""
    if 0.1 <= value < 1e5:
        return f"{value:.{3 if value < 10 else 1 if value < 1000 else 0}f}"
    if 1e-3 <= value < 0.1:
        return f"{value:#.3g}"
    return f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e")
