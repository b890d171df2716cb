"""Static figures. A section is a module that runs as one job; there is one, since each process costs seconds."""

from typing import NamedTuple

SECTIONS = ("gallery",)


class SavedFigure(NamedTuple):
    """`figures/<name>.png` and `.pdf`. `height` is in inches."""

    name: str
    topic: str
    caption: str
    height: float
