"""Figures of the models' mean losses in their own units: bars, heatmaps, lines over the horizon, and a replication.

Losses are averaged over the assets that all the compared models completed, but not across variance estimators, whose
losses differ in scale. The replication figure averages nothing: it sets each loss against a published paper's.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import seaborn as sns

from volgrid.core.wording import join_sentences
from volgrid.evaluation.losses import LOSS_LABELS, LOSSES
from volgrid.report.captions import left_out_note, not_shown_note
from volgrid.report.figures.drawing import GREY, LIGHT_GREY, SMALL_FONT_POINTS, Drawing
from volgrid.report.figures.grid import (
    LINE_HEIGHT_INCHES,
    PAGE_HEIGHT_INCHES,
    PAGE_WIDTH_INCHES,
    ColourScale,
    keeping_row_labels,
    panel_grid,
    text_width,
)
from volgrid.report.figures.horizon_pages import paginate
from volgrid.report.figures.model_display import line_styles, model_labels, model_legend, shown_models
from volgrid.report.figures.scales import (
    draw_heatmap,
    format_compact,
    set_horizon_ticks,
    set_linear_ticks,
    set_log_scale,
)
from volgrid.report.findings import Findings

# The losses of the bars and heatmaps. This list and the next follow the papers in docs/replication.md.
SUMMARY_LOSSES = ("mae_log", "rmse_log", "qlike")
# The losses that are drawn as lines over the horizon.
HORIZON_LOSSES = ("rmse", "mape", "mae", "qlike")
# A bar longer than this multiple of the median is cut off, so that it does not shrink the others.
MAX_BAR_TO_MEDIAN = 4
# The axis is this multiple of the longest whole bar, which leaves room for the numbers at its right.
BAR_AXIS_FACTOR = 1.3
# A bar that is cut off is drawn at this multiple of the longest whole bar, and so runs past the end of the axis.
CUT_BAR_FACTOR = 1.5
# The width that a heatmap cell needs for a loss.
HEATMAP_CELL_INCHES = 0.36
# The width that the margins and gaps take from a row of heatmaps.
HEATMAP_MARGINS_INCHES = 0.6
# The height that a heatmap needs for its title and x axis.
HEATMAP_FRAME_INCHES = 0.55
EXCESS_LOSS_COLOURS = ColourScale(
    "Blues_r", "Error above the column's lowest (%)", {percent: str(percent) for percent in range(0, 26, 5)}, "max"
)
# The most models in a panel of lines. More would be hard to follow.
MAX_LINES = 6
# More horizons than this get panels of double width, unless three or more estimators would make the figure too tall.
MAX_HORIZONS_IN_NARROW_PANEL = 5
# The most horizons that are labelled across the page, in all its panels together.
MAX_HORIZON_TICKS = 24
# An axis is logarithmic if the largest loss is more than this multiple of the smallest.
LOG_SCALE_RATIO = 5
# A row of the replication's panels has about this width. A panel's share of it is also its height, so it is square.
REPLICATION_ROW_INCHES = 5


def draw(findings: Findings) -> Iterator[Drawing]:
    losses = findings.comparable_rows(findings.tables["losses"])
    # The functions below take these means over assets: a column for each loss, by estimator, model and horizon.
    means = losses.groupby(["estimator", "model", "horizon"])[list({*SUMMARY_LOSSES, *HORIZON_LOSSES})].mean()
    yield draw_mean_losses(findings, means)
    yield from draw_loss_heatmaps(findings, means)
    if len(findings.horizons) > 1:
        yield draw_loss_by_horizon(findings, means)
    if "replication" in findings.tables:
        replication = findings.tables["replication"]
        replication = replication[(replication["published"] > 0) & replication["model"].isin(shown_models(findings))]
        if len(replication):
            yield draw_replication(findings, replication)


def _models_by_horizons(means: pd.DataFrame, estimator: str, loss: str, models: Sequence[str]) -> pd.DataFrame:
    return means.loc[estimator, loss].unstack().reindex(models)


def draw_mean_losses(findings: Findings, means: pd.DataFrame) -> Drawing:
    """A bar for each model's mean loss over all horizons, with a panel for each estimator and loss."""
    models = shown_models(findings)
    keys = list(product(findings.group_by_estimator, SUMMARY_LOSSES))
    titles = [findings.label(estimator) for estimator, _ in keys]
    figure, panels = panel_grid(titles, len(SUMMARY_LOSSES), row_labels=model_labels(findings, models))
    for axes, (estimator, loss) in zip(panels, keys, strict=True):
        values = _models_by_horizons(means, estimator, loss, models).mean(axis=1).to_numpy()
        # `initial` gives the axis a length even if no value is positive.
        longest = np.nanmax(values[values <= MAX_BAR_TO_MEDIAN * np.nanmedian(values)], initial=1e-12)
        lengths = np.where(values > longest, CUT_BAR_FACTOR * longest, values)
        with keeping_row_labels(axes):
            sns.barplot(x=lengths, y=models, color=LIGHT_GREY, width=0.67, ax=axes)
        for row, value in enumerate(values):
            axes.text(
                x=1,
                y=row,
                s=f"{format_compact(value)} →" if value > longest else format_compact(value),
                size=SMALL_FONT_POINTS,
                ha="right",
                va="center_baseline",
                transform=axes.get_yaxis_transform(),
            )
        axes.set(xlabel=LOSS_LABELS[loss], xlim=(0, BAR_AXIS_FACTOR * longest))
        set_linear_ticks(axes.xaxis)
    caption = join_sentences(
        "Mean errors over assets and horizons. Shorter is better, and an arrow marks a bar that is cut off. Compare "
        "only within a panel.",
        not_shown_note(findings, models=models),
        left_out_note(findings),
    )
    return Drawing("mean_losses", figure, caption)


def draw_loss_heatmaps(findings: Findings, means: pd.DataFrame) -> Iterator[Drawing]:
    """A heatmap of models by horizons for each estimator and loss.

    An estimator's heatmaps stand side by side. If that leaves too little width for the horizons, they are stacked,
    provided that the stack fits on a page. Horizons that still do not fit continue in a further figure.
    """
    labels = model_labels(findings, shown_models(findings))
    cells_across = int((PAGE_WIDTH_INCHES - HEATMAP_MARGINS_INCHES - text_width(labels)) / HEATMAP_CELL_INCHES)
    heatmap_height = LINE_HEIGHT_INCHES * len(labels) + HEATMAP_FRAME_INCHES
    is_too_wide = len(SUMMARY_LOSSES) * len(findings.horizons) > cells_across
    stack_fits = len(findings.group_by_estimator) * len(SUMMARY_LOSSES) * heatmap_height < PAGE_HEIGHT_INCHES
    columns = 1 if is_too_wide and stack_fits else len(SUMMARY_LOSSES)
    per_page = max(cells_across // columns, 1)
    return paginate(findings.horizons, per_page, partial(_draw_heatmap_page, findings, means, columns))


def _draw_heatmap_page(findings: Findings, means: pd.DataFrame, columns: int, horizons: Sequence[int]) -> Drawing:
    models = shown_models(findings)
    keys = list(product(findings.group_by_estimator, SUMMARY_LOSSES))
    figure, panels = panel_grid(
        [f"{findings.label(estimator)}: {LOSS_LABELS[loss]}" for estimator, loss in keys],
        columns,
        row_labels=model_labels(findings, models),
        xlabel="Horizon (periods)",
        colour_scale=EXCESS_LOSS_COLOURS,
        full_width=True,
    )
    for axes, (estimator, loss) in zip(panels, keys, strict=True):
        values = _models_by_horizons(means, estimator, loss, models)[list(horizons)]
        excess_percent = 100 * (values / values.min() - 1).to_numpy()
        draw_heatmap(axes, excess_percent, values.map(format_compact), EXCESS_LOSS_COLOURS, horizons)
    caption = join_sentences(
        "Mean error over assets. The darkest cell of a column has its lowest error.",
        not_shown_note(findings, models=models),
        left_out_note(findings),
    )
    return Drawing("loss_heatmaps", figure, caption)


def draw_loss_by_horizon(findings: Findings, means: pd.DataFrame) -> Drawing:
    """A line for each model's loss against the horizon, with a panel for each estimator and loss."""
    models = shown_models(findings, MAX_LINES)
    styles = line_styles(findings, models, markers=True)
    keys = list(product(findings.group_by_estimator, HORIZON_LOSSES))
    horizons = findings.horizons
    columns = 2 if len(horizons) > MAX_HORIZONS_IN_NARROW_PANEL and len(findings.group_by_estimator) < 3 else 4
    titles = [findings.label(estimator) for estimator, _ in keys]
    figure, panels = panel_grid(titles, columns, xlabel="Horizon (periods)", legend=model_legend(findings, styles))
    for axes, (estimator, loss) in zip(panels, keys, strict=True):
        values = _models_by_horizons(means, estimator, loss, models)
        axes.set_ylabel(LOSS_LABELS[loss])
        median = values.median(axis=None)
        if LOSSES[loss].in_variance_units and median > 0:
            # Variances are tiny numbers, so a power of ten moves from the ticks to the label.
            exponent = int(np.floor(np.log10(median)))
            values = values / 10.0**exponent
            axes.set_ylabel(f"{LOSS_LABELS[loss]} (units of 1e{exponent})".replace("-", "−"))
        for model, line in values.iterrows():
            axes.plot(line.to_numpy(), markersize=2.5, **styles[model])
        if values.max(axis=None) > LOG_SCALE_RATIO * values.min(axis=None):
            set_log_scale(axes.yaxis, values)
        else:
            set_linear_ticks(axes.yaxis)
        set_horizon_ticks(axes, horizons, MAX_HORIZON_TICKS // columns)
    caption = join_sentences(
        "Mean error over assets against the horizon. Lower is better. The horizons are spaced evenly, and an error "
        "axis with a wide range is logarithmic.",
        not_shown_note(findings, models=models),
        left_out_note(findings),
    )
    return Drawing("loss_by_horizon", figure, caption)


def draw_replication(findings: Findings, replication: pd.DataFrame) -> Drawing:
    """A scatter plot of this study's losses against those of the paper that it replicates, for each loss."""
    losses = list(replication["metric"].unique())
    models = list(replication["model"].unique())
    styles = line_styles(findings, models, markers=True, linestyle="", fillstyle="none")
    columns = 3 if len(losses) == 3 else 2
    figure, panels = panel_grid(
        [LOSS_LABELS[loss] for loss in losses],
        columns,
        panel_height=REPLICATION_ROW_INCHES / columns,
        xlabel="Published",
        ylabel="Ours",
        legend=model_legend(findings, styles),
    )
    for axes, (_, points) in zip(panels, replication.groupby("metric", sort=False), strict=True):
        for model, model_points in points.groupby("model"):
            axes.plot(model_points["published"], model_points["ours"], **styles[model])
        # Both axes get the same limits, so the diagonal is the line of equality.
        set_log_scale(axes.xaxis, points[["published", "ours"]])
        set_log_scale(axes.yaxis, points[["published", "ours"]])
        axes.plot(axes.get_xlim(), axes.get_xlim(), color=GREY, linewidth=0.6, zorder=0)
    caption = join_sentences(
        "Each marker is one asset, estimator, horizon and model. On the line we match the paper; below it our error is "
        "lower. Values that the paper prints as 0 are left out.",
        not_shown_note(findings, models=models),
    )
    return Drawing("replication", figure, caption)
