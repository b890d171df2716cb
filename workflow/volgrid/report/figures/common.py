"""The style and the building blocks of every figure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.dates as mdates
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from volgrid.report.findings import Findings
from volgrid.report.tables import write_table

WIDTH = 11.0
PANEL_LIMIT = 3
REALIZED_COLOUR = "#c4c4c4"
METRICS = {
    "qlike": "QLIKE",
    "mae_log": "MAE of log variance",
    "rmse_log": "RMSE of log variance",
    "rmse": "RMSE (variance)",
    "mae": "MAE (variance)",
    "mape": "MAPE (fraction of realized)",
    "mape_of_forecast": "MAPE (fraction of forecast)",
    "half_mse": "Half MSE (variance squared)",
}

sns.set_theme(
    context="paper", style="whitegrid", rc={"pdf.fonttype": 42, "grid.color": "#e6e6e6", "axes.titlesize": 10}
)
mpl.rcParams["axes.formatter.limits"] = (-3, 5)


@dataclass(frozen=True)
class Drawing:
    """`topic` is the report's section. `data` holds values that exist only for this figure."""

    name: str
    topic: str
    figure: Figure
    caption: str
    data: pd.DataFrame | None = field(default=None)

    def save(self, folder: Path) -> None:
        (folder / "figures").mkdir(exist_ok=True)
        self.figure.savefig(folder / "figures" / f"{self.name}.png", dpi=150)
        self.figure.set_layout_engine("none")
        self.figure.savefig(folder / "figures" / f"{self.name}.pdf", metadata={"CreationDate": None})
        if self.data is not None:
            write_table(self.data, folder / "tables" / self.name)


def grid(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((WIDTH if columns > 1 else 0.7 * WIDTH, rows * height + 0.5), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def wrapped_grid(count: int, columns: int, height: float) -> tuple[Figure, list[Any]]:
    figure, axes = grid(-(-count // columns), min(count, columns), height)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, list(axes.flat[:count])


def rows_height(count: int) -> float:
    """The height of a panel with one labelled row for each of `count` things."""
    return 0.9 + 0.2 * count


def spread(items: Sequence[Any], count: int = PANEL_LIMIT) -> list[Any]:
    """At most `count` of the items, from the first to the last."""
    return [items[i] for i in np.unique(np.linspace(0, len(items) - 1, count).round().astype(int))]


def legend(figure: Figure, colours: dict[str, str]) -> None:
    handles = [Line2D([], [], color=colour, linewidth=2.5, label=label) for label, colour in colours.items()]
    columns = max(int(figure.get_figwidth() / (0.65 + 0.075 * max(map(len, colours)))), 1)
    figure.legend(handles=handles, loc="outside lower center", ncols=min(len(handles), columns), frameon=False)


def model_legend(figure: Figure, findings: Findings, models: Sequence[str], **extra: str) -> None:
    legend(figure, extra | {model: findings.colours[model] for model in models})


def date_axis(axes: Any) -> None:
    locator = mdates.AutoDateLocator(minticks=2, maxticks=6)
    axes.xaxis.set(major_locator=locator, major_formatter=mdates.ConciseDateFormatter(locator))


def plain_log_axis(axis: Any, values: Any) -> None:
    """A log scale with plain labels that do not crowd, however wide or narrow the range."""
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    span = np.nanmax(values) / np.nanmin(values)
    steps = (1, 2, 5) if span < 40 else (1,)
    axis.set_major_locator(mpl.ticker.MaxNLocator(4) if span < 5 else mpl.ticker.LogLocator(subs=steps, numticks=6))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(mpl.ticker.NullLocator())


def heatmap(axes: Any, values: pd.DataFrame, labels: pd.DataFrame, title: str, **options: Any) -> None:
    """Every cell carries its value, so no colour bar is needed. The text shrinks to fit the cells."""
    panel = axes.figure.get_figwidth() / axes.get_gridspec().ncols - 0.3 - 0.07 * max(len(str(i)) for i in values.index)
    size = min(8.0, 72 * panel / values.shape[1] / (0.66 * max(labels.map(len).to_numpy().max(), 1)))
    colours, limits = mpl.colormaps[options["cmap"]], mpl.colors.Normalize(*options["limits"])
    axes.pcolormesh(np.ma.masked_invalid(values.to_numpy(dtype=float)), cmap=colours, norm=limits)
    for (row, column), value in np.ndenumerate(values.to_numpy(dtype=float)):
        dark = np.isfinite(value) and np.dot(colours(limits(value))[:3], [0.3, 0.6, 0.1]) < 0.5
        style = {
            "ha": "center",
            "va": "center",
            "size": size,
            "color": "white" if dark else "black",
            "in_layout": False,
        }
        axes.text(column + 0.5, row + 0.5, labels.iat[row, column], **style)
    slanted = max(len(str(name)) for name in values.columns) * 0.075 > panel / values.shape[1]
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(np.arange(values.shape[1]) + 0.5, values.columns, **slant)
    axes.set_yticks(np.arange(len(values)) + 0.5, values.index)
    axes.set(title=title, ylim=(len(values), 0))
    axes.grid(False)


def formatted(values: pd.DataFrame, spec: str) -> pd.DataFrame:
    return values.map(lambda value: format(value, spec) if np.isfinite(value) else "")
