"""Records of figures that have been drawn, for the paper and the report page, which do not import matplotlib."""

from typing import NamedTuple


class SavedFigure(NamedTuple):
    """A figure that was written to `figures/<name>.png` and `.pdf`. The paper scales it down if it is too tall."""

    name: str
    caption: str
    height_inches: float


class Picture(NamedTuple):
    """A figure as the bytes of a PNG file, which the report page embeds."""

    name: str
    caption: str
    png: bytes
