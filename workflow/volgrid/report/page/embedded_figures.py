"""Embeds static figures in the report page's Figures tab, as small PNG files in base64.

A figure is left out if the page has an interactive version, or if it does not fit the budget of bytes. The page lists
the names of the figures that are left out.
"""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from volgrid.report.figures.saved_figures import Picture

# A wider figure is scaled down to this, which is more than the page ever shows of it on an ordinary screen.
MAX_WIDTH_PIXELS = 1400
# This much is allowed for the HTML around each figure.
MARKUP_BYTES = 1_000
# The page has an interactive chart or table in place of each figure whose name starts with one of these prefixes.
INTERACTIVE_FIGURES = (
    "leaderboard",
    "forecasts_",
    "cumulative_loss",
    "risk",
    "dm_statistics",
    "dm_p_values",
    "regimes",
)


@dataclass(frozen=True)
class EmbeddedFigure:
    """A figure as the template needs it. `width` and `height` are in pixels, and `base64` holds the PNG file."""

    name: str
    title: str
    caption: str
    width: int
    height: int
    base64: str


def embed_figures(pictures: list[Picture], budget_bytes: int) -> list[EmbeddedFigure]:
    """Embed the figures in their order, skipping any that does not fit what is left of the budget."""
    figures = []
    for picture in pictures:
        if budget_bytes > 0 and not picture.name.startswith(INTERACTIVE_FIGURES):
            figure = _shrink(picture)
            size_bytes = len(figure.base64) + len(figure.caption) + MARKUP_BYTES
            if size_bytes <= budget_bytes:
                figures.append(figure)
                budget_bytes -= size_bytes
    return figures


def _shrink(picture: Picture) -> EmbeddedFigure:
    """Scale a figure down to the width of a screen, and reduce it to 256 colours."""
    image = Image.open(io.BytesIO(picture.png)).convert("RGB")
    image.thumbnail((MAX_WIDTH_PIXELS, image.height))
    png = io.BytesIO()
    image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(png, "PNG")
    return EmbeddedFigure(
        name=picture.name,
        title=picture.name.replace("_", " "),
        caption=picture.caption,
        width=image.width,
        height=image.height,
        base64=base64.b64encode(png.getvalue()).decode(),
    )
