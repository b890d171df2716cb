"""Axes with few, plain ticks, and heatmaps whose cells carry their values, so that they can be read in grey."""

from collections.abc import Sequence
from typing import Any

import matplotlib.dates as mdates
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator, NullLocator

from volgrid.core.arrays import Floats
from volgrid.report.figures.common import GREY, SMALL

# Ratios beyond this, or its inverse, would squeeze the rest together.
OFF_SCALE = 3.0


def tick_text(value: float) -> str:
    return f"{value:zg}".replace("e-0", "e-").replace("e+0", "e").replace("-", "−")


def plain_axis(axis: Any, count: int = 4) -> None:
    """Call it after plotting. Fixed ticks are not worked out again at each drawing."""
    low, high = axis.get_view_interval()
    ticks = [tick for tick in MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high]
    axis.set_ticks(ticks, [tick_text(round(tick, 30) if abs(tick) > 1e-9 * (high - low) else 0) for tick in ticks])


def log_axis(axis: Any, values: Any) -> None:
    """A logarithmic scale over the positive values. If they span 1, it has a tick there."""
    values = np.asarray(values, dtype=float)
    values = values[np.isfinite(values) & (values > 0)]
    low, high = (values.min(), values.max()) if len(values) else (1.0, 1.0)
    margin = max((high / low) ** 0.06, 1.002)
    low, high = low / margin, high * margin
    axis.axes.set(**{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": (low, high)})
    if high / low < 4:
        ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    elif high / low < 60:
        ticks = np.outer(10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high)), [1, 2, 5]).ravel()
    else:
        stride = np.ceil(np.log10(high / low) / 4)
        ticks = 10.0 ** (stride * np.arange(np.floor(np.log10(low) / stride), np.log10(high) / stride))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    axis.set_ticks(ticks, list(map(tick_text, ticks)))
    axis.set_minor_locator(NullLocator())


def ratio_axis(axes: Any, values: Any) -> None:
    """The x axis, with a tick and a line at 1."""
    log_axis(axes.xaxis, np.append(np.asarray(values, dtype=float), [0.995, 1.005]))
    axes.axvline(1, color=GREY, linewidth=0.6, zorder=0)


def date_axis(axes: Any) -> None:
    """Call it after plotting. Each label says its year, or its month if the span is days."""
    low, high = axes.get_xlim()
    first, last = (pd.Timestamp(mdates.num2date(limit)).tz_localize(None) for limit in (low, high))
    days = (last - first).days
    unit, form = (
        ("YS", "%Y") if days > 740 else ("MS", "%b %Y") if days > 65 else ("D", "%d %b") if days > 2 else ("h", "%H:%M")
    )
    most = int(axes.get_position().width * axes.figure.get_figwidth() / (0.36 if unit == "YS" else 0.55))
    ticks = pd.date_range(first.normalize(), last, freq=unit)
    ticks = ticks[ticks >= first]
    ticks = ticks[:: max(-(-len(ticks) // max(most, 2)), 1)]
    axes.set_xticks(mdates.date2num(ticks), ticks.strftime(form))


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
