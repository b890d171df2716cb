"""Figures of average losses."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from volgrid.core.wording import sentences
from volgrid.evaluation.losses import LOSS_NAMES, LOSSES
from volgrid.report.captions import left_out, not_shown
from volgrid.report.figures.common import GREY, PALE, SMALL, Drawing, labels_of, line_styles, model_legend, shown_models
from volgrid.report.figures.grid import (
    COLOUR_BAR,
    PAGE_HEIGHT,
    PAGE_WIDTH,
    ROW,
    by_row,
    colour_bar,
    paged,
    panels,
    text_width,
)
from volgrid.report.figures.scales import heatmap, log_axis, number, plain_axis
from volgrid.report.findings import Findings

PAPER_METRICS = ("mae_log", "rmse_log", "qlike")
TREND_METRICS = ("rmse", "mape", "mae", "qlike")
MOST_LINES = 6
CELL_WIDTH = 0.36


def draw(findings: Findings) -> Iterator[Drawing]:
    losses = findings.compared(findings.tables["losses"])
    means = losses.groupby(["estimator", "model", "horizon"])[list({*PAPER_METRICS, *TREND_METRICS})].mean()
    yield mean_losses(findings, means)
    yield from loss_heatmaps(findings, means)
    if len(findings.horizons) > 1:
        yield loss_by_horizon(findings, means)
    if "replication" in findings.tables:
        table = findings.tables["replication"]
        if len(table := table[(table["published"] > 0) & table["model"].isin(shown_models(findings))]):
            yield replication(findings, table)


def _by_horizon(means: pd.DataFrame, estimator: str, metric: str, models: Sequence[str]) -> pd.DataFrame:
    return means.loc[estimator, metric].unstack().reindex(models)


def mean_losses(findings: Findings, means: pd.DataFrame) -> Drawing:
    models, keys = shown_models(findings), list(product(findings.groups, PAPER_METRICS))
    figure, made = panels([findings.label(estimator) for estimator, _ in keys], 3, rows=labels_of(findings, models))
    for axes, (estimator, metric) in zip(made, keys, strict=True):
        values = _by_horizon(means, estimator, metric, models).mean(axis=1).to_numpy()
        longest = np.nanmax(values[values <= 4 * np.nanmedian(values)], initial=1e-12)
        with by_row(axes):
            sns.barplot(x=np.where(values > longest, 1.5 * longest, values), y=models, color=PALE, width=0.67, ax=axes)
        for row, value in enumerate(values):
            text = number(value) + " →" * int(value > longest)
            axes.text(1, row, text, size=SMALL, ha="right", va="center_baseline", transform=axes.get_yaxis_transform())
        axes.set(xlabel=LOSS_NAMES[metric], xlim=(0, 1.3 * longest))
        plain_axis(axes.xaxis)
    caption = sentences(
        "Mean errors over assets and horizons. Shorter is better, and an arrow marks a bar that is cut off. Compare "
        "only within a panel.",
        not_shown(findings, models=models),
        left_out(findings),
    )
    return Drawing("mean_losses", figure, caption)


def loss_heatmaps(findings: Findings, means: pd.DataFrame) -> Iterator[Drawing]:
    labels, count = labels_of(findings, shown_models(findings)), len(findings.groups) * len(PAPER_METRICS)
    cells = int((PAGE_WIDTH - 0.6 - text_width(labels)) / CELL_WIDTH)
    is_stacked = 3 * len(findings.horizons) > cells and count * (ROW * len(labels) + 0.55) < PAGE_HEIGHT
    most = max(cells if is_stacked else cells // 3, 1)
    return paged(findings.horizons, most, partial(_heatmaps, findings, means, is_stacked))


def _heatmaps(findings: Findings, means: pd.DataFrame, is_stacked: bool, horizons: Sequence[int]) -> Drawing:
    models, keys = shown_models(findings), list(product(findings.groups, PAPER_METRICS))
    labels = labels_of(findings, models)
    titles = [f"{findings.label(estimator)}: {LOSS_NAMES[metric]}" for estimator, metric in keys]
    figure, made = panels(
        titles, 1 if is_stacked else 3, rows=labels, xlabel="Horizon (periods)", footer=COLOUR_BAR, wide=True
    )
    colours = ScalarMappable(Normalize(0, 25), "Blues_r")
    for axes, (estimator, metric) in zip(made, keys, strict=True):
        values = _by_horizon(means, estimator, metric, models)[list(horizons)]
        heatmap(axes, 100 * (values / values.min() - 1).to_numpy(), values.map(number).to_numpy(), colours, horizons)
    colour_bar(figure, colours, "Error above the column's lowest (%)", {n: str(n) for n in range(0, 26, 5)}, "max")
    caption = sentences(
        "Mean error over assets. The darkest cell of a column has its lowest error.",
        not_shown(findings, models=models),
        left_out(findings),
    )
    return Drawing("loss_heatmaps", figure, caption)


def loss_by_horizon(findings: Findings, means: pd.DataFrame) -> Drawing:
    models, keys = shown_models(findings, MOST_LINES), list(product(findings.groups, TREND_METRICS))
    styles, horizons = line_styles(findings, models, markers=True), findings.horizons
    titles = [findings.label(estimator) for estimator, _ in keys]
    columns = 2 if len(horizons) > 5 and len(findings.groups) < 3 else 4
    figure, made = panels(titles, columns, xlabel="Horizon (periods)", legend=model_legend(findings, styles))
    ticks = range(0, len(horizons), -(-len(horizons) * columns // 24))
    for axes, (estimator, metric) in zip(made, keys, strict=True):
        values, name = _by_horizon(means, estimator, metric, models), LOSS_NAMES[metric]
        if LOSSES[metric].in_variance_units and (typical := values.median(axis=None)) > 0:
            power = int(np.floor(np.log10(typical)))
            values, name = values / 10.0**power, f"{name} (units of 1e{power})".replace("-", "−")
        for model, line in values.iterrows():
            axes.plot(line.to_numpy(), markersize=2.5, **styles[model])
        if values.max(axis=None) > 5 * values.min(axis=None):
            log_axis(axes.yaxis, values)
        else:
            plain_axis(axes.yaxis)
        axes.set_xticks(ticks, [horizons[i] for i in ticks])
        axes.set_ylabel(name)
    caption = sentences(
        "Mean error over assets against the horizon. Lower is better. The horizons are spaced evenly, and an error "
        "axis with a wide range is logarithmic.",
        not_shown(findings, models=models),
        left_out(findings),
    )
    return Drawing("loss_by_horizon", figure, caption)


def replication(findings: Findings, table: pd.DataFrame) -> Drawing:
    metrics, models = list(table["metric"].unique()), list(table["model"].unique())
    styles = {
        m: style | {"linestyle": "", "fillstyle": "none"} for m, style in line_styles(findings, models, True).items()
    }
    columns = 3 if len(metrics) == 3 else 2
    titles, legend = [LOSS_NAMES[metric] for metric in metrics], model_legend(findings, styles)
    figure, made = panels(titles, columns, height=5 / columns, xlabel="Published", ylabel="Ours", legend=legend)
    for axes, metric in zip(made, metrics, strict=True):
        part = table[table["metric"] == metric]
        for model, own in part.groupby("model"):
            axes.plot(own["published"], own["ours"], **styles[model])
        both = part[["published", "ours"]].to_numpy()
        log_axis(axes.xaxis, both)
        log_axis(axes.yaxis, both)
        axes.plot(axes.get_xlim(), axes.get_xlim(), color=GREY, linewidth=0.6, zorder=0)
    caption = sentences(
        "Each marker is one asset, estimator, horizon and model. On the line we match the paper; below it our error is "
        "lower. Values that the paper prints as 0 are left out.",
        not_shown(findings, models=models),
    )
    return Drawing("replication", figure, caption)
