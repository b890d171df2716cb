"""Draw and save all the figures of a study.

The workflow's rule `draw_figures`, `write_paper` and `Results.plot` start here. Each module in `FIGURE_MODULES` has a
function `draw`, which yields those of its figures that apply to the study.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.image import imread

from volgrid.report.figures import attribution, fit_figures, loss_figures, ratios, significance, timelines
from volgrid.report.figures.drawing import FILE_DPI, Drawing, StyledFigure, print_style
from volgrid.report.figures.saved_figures import SavedFigure
from volgrid.report.findings import Findings

# The figures appear in the paper and on the report page in this order.
FIGURE_MODULES = (ratios, loss_figures, significance, timelines, fit_figures, attribution)


def draw_all_figures(findings: Findings) -> Iterator[Drawing]:
    """Draw the figures one module at a time, so that a caller who wants one figure can stop early."""
    for module in FIGURE_MODULES:
        # Yielding inside the context would leave the print style in force in the caller's code.
        with print_style():
            drawings = list(module.draw(findings))
        yield from drawings


def save_figures(findings: Findings, folder: str | os.PathLike[str]) -> list[SavedFigure]:
    """Write `figures/` as PNG and PDF, and the values behind the SHAP figures to `tables/`."""
    saved = []
    for drawing in draw_all_figures(findings):
        drawing.save(Path(folder))
        saved.append(SavedFigure(drawing.name, drawing.caption, drawing.figure.get_figheight()))
    return saved


def figure_from_png(png: Path) -> Figure:
    """Load a saved PNG file into a matplotlib figure of the size that it was drawn at."""
    pixels = imread(png)
    height, width = pixels.shape[:2]
    figure = StyledFigure((width / FILE_DPI, height / FILE_DPI))
    figure.add_axes((0, 0, 1, 1), frame_on=False, xticks=[], yticks=[]).imshow(pixels)
    return figure
