"""All the figures of a study."""

import os
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.image import imread

from volgrid.report.figures import attribution, fit_figures, loss_figures, ratios, significance, timelines
from volgrid.report.figures.common import DPI, Drawing, StyledFigure, print_style
from volgrid.report.figures.saved_figures import SavedFigure
from volgrid.report.findings import Findings


def draw(findings: Findings) -> Iterator[Drawing]:
    for module in (ratios, loss_figures, significance, timelines, fit_figures, attribution):
        with print_style():
            drawings = list(module.draw(findings))
        yield from drawings


def save_figures(findings: Findings, folder: str | os.PathLike[str]) -> list[SavedFigure]:
    """Write `figures/` as PNG and PDF, and the values behind the SHAP figures to `tables/`."""
    saved = []
    for drawing in draw(findings):
        drawing.save(Path(folder))
        saved.append(SavedFigure(drawing.name, drawing.caption, drawing.figure.get_figheight()))
    return saved


def picture_figure(png: Path) -> Figure:
    """A saved figure, at its own size."""
    pixels = imread(png)
    figure = StyledFigure((pixels.shape[1] / DPI, pixels.shape[0] / DPI))
    figure.add_axes((0, 0, 1, 1), frame_on=False, xticks=[], yticks=[]).imshow(pixels)
    return figure
