"""Ticks, scales and heatmaps for the small panels of the figures.

Matplotlib's automatic ticks crowd a panel that is an inch or two wide, and are computed again at each drawing. The
`set_...` functions fix a few round ticks once. The linear and date ticks follow the axis's limits, so call those
functions after plotting. `format_compact` formats the numbers that are written inside a panel.
"""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.dates as mdates
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.ticker import MaxNLocator, NullLocator

from volgrid.core.arrays import Floats
from volgrid.report.figures.drawing import GREY, SMALL_FONT_POINTS
from volgrid.report.figures.grid import ColourScale

# Ticks are a power of ten times one of these apart.
ROUND_STEPS = [1, 2, 5, 10]
# A tick closer to zero than this share of the axis is zero with a rounding error.
ZERO_TOLERANCE = 1e-9
# A logarithmic axis extends past the data by this share of their range in logarithms, so no marker is cut off.
LOG_MARGIN_SHARE = 0.06
# The axis extends by at least this factor, so that equal values still get an axis of some length.
MIN_LOG_MARGIN_FACTOR = 1.002
# A logarithmic axis whose upper limit is under this multiple of its lower is close to linear, and gets even ticks.
NEARLY_LINEAR_RATIO = 4
# From this multiple on, ticks at 1, 2 and 5 in each decade would crowd, so only powers of ten get one.
POWERS_OF_TEN_RATIO = 60
# The most ticks at powers of ten. A wider range skips some powers.
MAX_POWER_TICKS = 4
# An axis of ratios covers at least this range, so that it always shows 1.
MIN_RATIO_RANGE = (0.995, 1.005)
# The styles of a date axis, from years down to hours. Each row is
#     days that the axis must exceed: (pandas frequency of the ticks, format of a label, inches that a label needs)
# and the first row that applies is used. The numbers of days leave room for at least two years, months or days.
DATE_STYLE_BY_MIN_DAYS = {
    740: ("YS", "%Y", 0.36),
    65: ("MS", "%b %Y", 0.55),
    2: ("D", "%d %b", 0.55),
    -math.inf: ("h", "%H:%M", 0.55),
}


def set_linear_ticks(axis: XAxis | YAxis, max_intervals: int = 4) -> None:
    low, high = axis.get_view_interval()
    ticks = [
        tick for tick in MaxNLocator(max_intervals, steps=ROUND_STEPS).tick_values(low, high) if low <= tick <= high
    ]
    axis.set_ticks(ticks, [_tick_label(tick if abs(tick) > ZERO_TOLERANCE * (high - low) else 0) for tick in ticks])


def set_log_scale(axis: XAxis | YAxis, values: Any) -> None:
    """Make the axis logarithmic, and fit it to the positive finite values, which may be an array of any shape."""
    values = np.asarray(values, dtype=float)
    values = values[np.isfinite(values) & (values > 0)]
    low, high = (values.min(), values.max()) if len(values) else (1.0, 1.0)
    margin = max((high / low) ** LOG_MARGIN_SHARE, MIN_LOG_MARGIN_FACTOR)
    low, high = low / margin, high * margin
    axis.axes.set(**{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": (low, high)})
    if high / low < NEARLY_LINEAR_RATIO:
        ticks = np.asarray(MaxNLocator(nbins=6, steps=ROUND_STEPS).tick_values(low, high))
    elif high / low < POWERS_OF_TEN_RATIO:
        decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high))
        ticks = np.outer(decades, [1, 2, 5]).ravel()
    else:
        # The exponents are multiples of the stride, so 1 gets a tick if it is in range.
        stride = np.ceil(np.log10(high / low) / MAX_POWER_TICKS)
        ticks = 10.0 ** (stride * np.arange(np.floor(np.log10(low) / stride), np.log10(high) / stride))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    axis.set_ticks(ticks, list(map(_tick_label, ticks)))
    axis.set_minor_locator(NullLocator())


def set_ratio_scale(axes: Axes, ratios: Any) -> None:
    """Give the panel a logarithmic x axis for these ratios, with a vertical line at 1."""
    set_log_scale(axes.xaxis, np.append(np.asarray(ratios, dtype=float), MIN_RATIO_RANGE))
    axes.axvline(1, color=GREY, linewidth=0.6, zorder=0)


def set_date_ticks(axes: Axes) -> None:
    """Label the x axis with as many years, months, days or hours as fit."""
    first, last = (pd.Timestamp(mdates.num2date(limit)).tz_localize(None) for limit in axes.get_xlim())
    frequency, date_format, label_inches = next(
        style for min_days, style in DATE_STYLE_BY_MIN_DAYS.items() if (last - first).days > min_days
    )
    # `axes.figure` may be a subfigure. Its `figure` is the whole figure, which knows its width in inches.
    panel_inches = axes.get_position().width * axes.figure.figure.get_figwidth()
    max_ticks = max(int(panel_inches / label_inches), 2)
    ticks = pd.date_range(first.normalize(), last, freq=frequency)
    ticks = ticks[ticks >= first]
    ticks = ticks[:: max(math.ceil(len(ticks) / max_ticks), 1)]
    axes.set_xticks(mdates.date2num(ticks), ticks.strftime(date_format))


def set_horizon_ticks(axes: Axes, horizons: Sequence[int], max_ticks: int) -> None:
    """Label an x axis whose positions 0, 1, ... stand for the horizons. Labels are skipped evenly if too many."""
    step = math.ceil(len(horizons) / max_ticks)
    axes.set_xticks(range(0, len(horizons), step), list(map(str, horizons[::step])))


def draw_heatmap(axes: Axes, values: Floats, texts: Any, scale: ColourScale, column_labels: Sequence[Any]) -> None:
    """Fill a panel that has labelled rows with coloured cells. Each cell has a text too, for greyscale print.

    `values` decide the colours, and NaN is left white. `values` and `texts` have the shape (rows, columns).
    """
    row_labels = [label.get_text() for label in axes.get_yticklabels()]
    xlabel = axes.get_xlabel()
    sns.heatmap(
        values,
        cmap=scale.colormap,
        norm=scale.norm,
        cbar=False,
        annot=np.asarray(texts),
        annot_kws={"size": SMALL_FONT_POINTS},
        fmt="",
        xticklabels=False,
        yticklabels=False,
        ax=axes,
    )
    # Seaborn clears the labels, and centres cell i on i + 0.5.
    axes.set_xticks(np.arange(len(column_labels)) + 0.5, column_labels)
    axes.set_yticks(np.arange(len(row_labels)) + 0.5, row_labels)
    axes.set_xlabel(xlabel)
    axes.tick_params(length=0)


def format_compact(value: float) -> str:
    """Format a positive loss or ratio briefly, as 0.00123, 1.234, 12.3 or 1.2e-5, or as a blank if it is not finite."""
    if not np.isfinite(value):
        return ""
    if 1e-3 <= value < 0.1:
        return f"{value:#.3g}"
    if 0.1 <= value < 10:
        return f"{value:.3f}"
    if 10 <= value < 1e5:
        return f"{value:.1f}" if value < 1000 else f"{value:.0f}"
    return _shorten_exponent(f"{value:.1e}")


def _tick_label(value: float) -> str:
    """The tick's shortest form, with a typographic minus sign."""
    return _shorten_exponent(f"{value:zg}").replace("-", "−")


def _shorten_exponent(number: str) -> str:
    return number.replace("e-0", "e-").replace("e+0", "e")
