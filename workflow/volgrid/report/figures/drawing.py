"""The print style of all figures, and `Drawing`, a finished figure with its name and caption.

The modules that draw figures take their colours and font sizes from here and return `Drawing` objects, which `gallery`
saves. The style suits a journal: small serif type, thin lines, and colours that also work in greyscale print.
"""

import base64
import html
import io
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from volgrid.report.figures.saved_figures import Picture
from volgrid.report.table_writing import write_table

# The type size of titles, axis labels and legends.
FONT_POINTS = 8
# The type size of tick labels, and of numbers written inside a panel.
SMALL_FONT_POINTS = 7
RC_PARAMS = {
    "font.family": ["STIXGeneral"],
    "font.size": FONT_POINTS,
    "axes.titlesize": FONT_POINTS,
    "axes.titlepad": 3,
    "axes.titley": 1.0,  # A fixed position spares matplotlib the search for one at each drawing.
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-3, 5),
    "legend.frameon": False,
    "lines.linewidth": 0.9,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.7,
    "pdf.fonttype": 42,  # Embed TrueType fonts, since journals often refuse Type 3.
    "text.parse_math": False,  # A "$" in a user's label is just a dollar sign.
    "xtick.labelsize": SMALL_FONT_POINTS,
    "xtick.major.size": 2,
    "xtick.major.width": 0.5,
    "xtick.major.pad": 2,
    "ytick.labelsize": SMALL_FONT_POINTS,
    "ytick.major.size": 2,
    "ytick.major.width": 0.5,
    "ytick.major.pad": 2,
}
BLACK, GREY, LIGHT_GREY = "#111111", "#777777", "#c8c8c8"
# Okabe and Ito's palette, whose colours colour-blind readers can tell apart.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
VERMILION, BLUE, GREEN, ORANGE, PURPLE, SKY_BLUE = COLOURS
# Dash patterns keep lines apart when a figure is printed in greyscale.
DASHES = ((0, (4, 1.2)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2, 2)), (0, (5, 1, 1, 1, 1, 1)))
# The resolution of the PNG files and of the report page's pictures.
FILE_DPI = 200
# A notebook shows a picture at its size in pixels, so it gets a lower resolution.
NOTEBOOK_DPI = 140

# Keyword arguments of matplotlib's `plot`, such as `color` and `marker`.
LineStyle = dict[str, Any]


def print_style() -> AbstractContextManager[None]:
    """The context in which figures are built and saved, so that a user's rcParams neither matter nor change."""
    return matplotlib.style.context(["default", RC_PARAMS])


def _render_png(figure: Figure, dpi: int) -> bytes:
    png = io.BytesIO()
    with print_style():
        # Light compression trades a larger file for a faster save.
        figure.savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    return png.getvalue()


class StyledFigure(Figure):
    """A figure that keeps the print style wherever it is drawn, and that a notebook shows without pyplot."""

    def draw(self, renderer: RendererBase) -> None:
        with print_style():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return _render_png(self, NOTEBOOK_DPI)

    def _repr_html_(self) -> str:
        """The picture, with the figure's label under it as the caption."""
        picture = base64.b64encode(self._repr_png_()).decode()
        return f'<img src="data:image/png;base64,{picture}"><p>{html.escape(str(self.get_label()))}</p>'


@dataclass(frozen=True)
class Drawing:
    """A finished figure, with the stem of its file names and a caption in plain text."""

    name: str
    figure: Figure
    caption: str
    # Plotted values that no result table holds, such as SHAP values. They are saved as a table of the same name.
    data: pd.DataFrame | None = None

    def picture(self) -> Picture:
        return Picture(self.name, self.caption, _render_png(self.figure, FILE_DPI))

    def save(self, folder: Path) -> None:
        """Write `figures/<name>.png` and `.pdf` under the folder, and any `data` to `tables/`."""
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        (folder / "figures" / f"{self.name}.png").write_bytes(self.picture().png)
        with print_style():
            # Without a creation date, the same results give the same bytes.
            self.figure.savefig(folder / "figures" / f"{self.name}.pdf", metadata={"CreationDate": None})
        if self.data is not None:
            write_table(self.data, folder / "tables" / self.name)
