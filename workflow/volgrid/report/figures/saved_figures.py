"""Static figures. Only `gallery` and what it imports load matplotlib and seaborn."""

from typing import NamedTuple


class SavedFigure(NamedTuple):
    """`figures/<name>.png` and `.pdf`. `height` is in inches."""

    name: str
    caption: str
    height: float


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes
