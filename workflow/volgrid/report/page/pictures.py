"""The static figures that the page has no chart of its own for."""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from volgrid.report.figures.saved_figures import Picture

WIDTH = 1400
# The HTML around a picture, in bytes.
MARKUP = 1_000
# The starts of the names of figures that a live chart or table replaces.
REPLACED = ("leaderboard", "forecasts_", "cumulative_loss", "risk", "dm_statistics", "dm_p_values", "regimes")


@dataclass(frozen=True)
class Embedded:
    name: str
    title: str
    caption: str
    width: int
    height: int
    base64: str


@dataclass(frozen=True)
class Gallery:
    shown: list[Embedded]
    elsewhere: list[str]


def gallery_of(pictures: list[Picture], room: int) -> Gallery:
    """As many as fit in `room` bytes."""
    gallery, left = Gallery([], []), room
    for picture in pictures:
        embedded = None if left <= 0 or picture.name.startswith(REPLACED) else _embedded(picture)
        if embedded and (size := len(embedded.base64) + len(embedded.caption) + MARKUP) <= left:
            gallery.shown.append(embedded)
            left -= size
        else:
            gallery.elsewhere.append(picture.name)
    return gallery


def _embedded(picture: Picture) -> Embedded:
    """No wider than a screen needs, and in 256 colours."""
    image, smaller = Image.open(io.BytesIO(picture.png)).convert("RGB"), io.BytesIO()
    image.thumbnail((WIDTH, image.height))
    image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(smaller, "PNG")
    title, content = picture.name.replace("_", " "), base64.b64encode(smaller.getvalue()).decode()
    return Embedded(picture.name, title, picture.caption, image.width, image.height, content)
