"""Heatmaps whose cells carry their values, so that they can be read in grey."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.cm import ScalarMappable

from volgrid.arrays import Floats
from volgrid.report.figures.common import SMALL


def heatmap(axes: Any, values: Floats, texts: Any, colours: ScalarMappable, columns: Sequence[object]) -> None:
    """Onto a panel with labelled rows. NaN is left white."""
    rows, xlabel = [label.get_text() for label in axes.get_yticklabels()], axes.get_xlabel()
    look = {"cmap": colours.cmap, "norm": colours.norm, "cbar": False, "annot_kws": {"size": SMALL}}
    sns.heatmap(values, annot=np.asarray(texts), fmt="", xticklabels=False, yticklabels=False, ax=axes, **look)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.set_xlabel(xlabel)
    axes.tick_params(length=0)


def number(value: float) -> str:
    """A loss or a ratio, in at most seven characters."""
    if not np.isfinite(value):
        return ""
    if 0.1 <= value < 1e5:
        return f"{value:.{3 if value < 10 else 1 if value < 1000 else 0}f}"
    if 1e-3 <= value < 0.1:
        return f"{value:#.3g}"
    return f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e")
