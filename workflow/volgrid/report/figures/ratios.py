"""Figures of each model's loss divided by the benchmark's: the leaderboard, its spread over assets, and its regimes.

A ratio below 1 beats the benchmark. The leaderboard has one ranking for each group of estimators: each rolling-window
estimator alone, and all others together. A model's verdict says whether it is significantly better or worse than the
benchmark, or "not separated" from it.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from volgrid.core.wording import join_sentences
from volgrid.evaluation.regimes import regime_ratios
from volgrid.evaluation.verdict import ranked_rows
from volgrid.report.captions import group_label, left_out_note, loss_caveat, not_shown_note, unknown_name_warnings
from volgrid.report.figures.drawing import BLACK, BLUE, GREY, SKY_BLUE, SMALL_FONT_POINTS, VERMILION, Drawing, LineStyle
from volgrid.report.figures.grid import (
    AXIS_INCHES,
    LINE_HEIGHT_INCHES,
    ColourScale,
    keeping_row_labels,
    panel_grid,
    text_width,
)
from volgrid.report.figures.horizon_pages import horizon_grid, horizons_per_page, paginate
from volgrid.report.figures.model_display import model_labels, shown_models
from volgrid.report.figures.scales import draw_heatmap, format_compact, set_ratio_scale
from volgrid.report.findings import DEFAULT_FEATURED_ASSETS, Findings, select
from volgrid.report.recommendations import VERSUS_BENCHMARK_LABELS

# The marker for each value of the leaderboard's column `versus_benchmark`.
VERDICT_MARKERS: dict[str, LineStyle] = {
    "better": {"marker": "o", "color": BLUE},
    "not separated": {"marker": "o", "color": BLACK, "markerfacecolor": "white"},
    "worse": {"marker": "X", "color": VERMILION, "markersize": 4.5, "markeredgewidth": 0},
    "benchmark": {"marker": "s", "color": BLACK},
}
# A ratio beyond this, or its inverse, would squeeze the others together, so it is marked at the panel's edge.
MAX_PLOTTED_RATIO = 3.0
# The ticks of the regimes' colour bar. Its ends are reciprocals, so 1 is white on the logarithmic scale.
REGIME_RATIO_TICKS = (0.7, 0.85, 1, 1.2, 1 / 0.7)
# The width that a heatmap cell needs for a ratio.
REGIME_CELL_INCHES = 0.42
# Regime names that are wider would touch their neighbours, so they are slanted.
MAX_UPRIGHT_NAME_INCHES = 0.4
# Slanted names need this share of their length under a panel: about the sine of their angle of 35 degrees.
SLANTED_HEIGHT_SHARE = 0.6
# Slanted names also need this much for the height of their letters and a margin.
SLANTED_MARGIN_INCHES = 0.2
# The room for row labels and cells in a figure as wide as the page, after its margins and the gap between panels.
PAGE_ROOM_INCHES = 6
# The room for row labels and cells in a figure as wide as one column of a journal.
COLUMN_ROOM_INCHES = 3


def draw(findings: Findings) -> Iterator[Drawing]:
    yield draw_leaderboard(findings)
    model_count = len(shown_models(findings))
    if len(findings.assets) > DEFAULT_FEATURED_ASSETS and model_count > 1:
        per_page = horizons_per_page(
            len(findings.horizons), len(findings.group_by_estimator), LINE_HEIGHT_INCHES * model_count
        )
        yield from paginate(findings.horizons, per_page, partial(draw_distribution, findings))
    yield draw_regimes(findings)


def draw_leaderboard(findings: Findings) -> Drawing:
    """Each model's overall ratio with its 95% interval, and a marker for the verdict against the benchmark."""
    models = _shown_models_by_rank(findings)
    figure, panels = panel_grid(
        [group_label(findings, group) for group in findings.leaderboards],
        columns=2,
        row_labels=model_labels(findings, models),
        xlabel=_ratio_label(findings),
        legend=[
            (VERSUS_BENCHMARK_LABELS[verdict], marker | {"linestyle": ""})
            for verdict, marker in VERDICT_MARKERS.items()
            if verdict != "benchmark"
        ],
    )
    for axes, ranking in zip(panels, findings.leaderboards.values(), strict=True):
        ranking = ranking[ranking["model"].isin(models)]
        for entry in ranking.itertuples():
            row = models.index(entry.model)
            if _is_on_scale(entry.loss_ratio):
                marker = VERDICT_MARKERS[entry.versus_benchmark]
                axes.plot([entry.low, entry.loss_ratio, entry.high], [row] * 3, markevery=[1], **marker)
            else:
                _write_at_edge(axes, row, entry.loss_ratio)
        plotted = ranking.loc[_is_on_scale(ranking["loss_ratio"]), ["loss_ratio", "low", "high"]]
        set_ratio_scale(axes, plotted.clip(1 / MAX_PLOTTED_RATIO, MAX_PLOTTED_RATIO))
    leaderboard = findings.tables["leaderboard"]
    caption = join_sentences(
        f"Each model's {findings.loss_label} error over that of the benchmark, {findings.benchmark_label}, as a "
        "geometric mean over assets, estimators and horizons, with its 95% interval. Left of the line is better. "
        "The marker gives the verdict, which allows for the number of models and so is stricter than the interval.",
        "A ratio without an interval has too few forecasts for a test." if leaderboard["low"].isna().any() else "",
        "" if _is_on_scale(leaderboard["loss_ratio"]).all() else "A ratio far from 1 is written at the edge.",
        not_shown_note(findings, models=shown_models(findings)),
        left_out_note(findings, leaderboard),
        loss_caveat(findings),
        *unknown_name_warnings(findings),
    )
    return Drawing("leaderboard", figure, caption)


def draw_distribution(findings: Findings, horizons: Sequence[int]) -> Drawing:
    """Box plots of the assets' ratios, with a panel for each estimator and each of these horizons."""
    rivals = [model for model in shown_models(findings) if model != findings.benchmark]
    rankings = findings.tables["rankings"]
    figure, panels = horizon_grid(
        findings.group_by_estimator,
        findings.label,
        horizons,
        row_labels=model_labels(findings, rivals),
        xlabel=_ratio_label(findings),
    )
    for (estimator, horizon), axes in panels.items():
        losses = ranked_rows(
            select(findings.tables["losses"], estimator=estimator, horizon=horizon),
            select(rankings, estimator=estimator, horizon=horizon),
        )
        _draw_boxes(axes, losses.pivot(index="asset", columns="model", values="loss_ratio").reindex(columns=rivals))
    caption = join_sentences(
        f"The distribution across assets of each model's {findings.loss_label} error over that of "
        f"{findings.benchmark_label}. A box spans the quartiles around the median, its line the 5th to the 95th "
        f"percentile, and dots are the assets beyond. Left of 1 is better. Any ratio above {MAX_PLOTTED_RATIO:g} or "
        f"under 1/{MAX_PLOTTED_RATIO:g} is marked at the edge.",
        not_shown_note(findings, models=shown_models(findings)),
        left_out_note(findings, rankings),
    )
    return Drawing("ratio_distribution", figure, caption)


def _draw_boxes(axes: Axes, ratios: pd.DataFrame) -> None:
    """Draw a box for each column of `ratios` (assets by models), or write its median if that is off the scale."""
    medians = ratios.median().to_numpy()
    for row in np.flatnonzero(np.isfinite(medians) & ~_is_on_scale(medians)):
        _write_at_edge(axes, int(row), medians[row])
    clipped = ratios.clip(1 / MAX_PLOTTED_RATIO, MAX_PLOTTED_RATIO)
    # A model without a box keeps its column, filled with NaN, so that the others stay in their rows.
    plotted = clipped.loc[:, _is_on_scale(medians)].reindex(columns=ratios.columns)
    if plotted.notna().any(axis=None):
        with keeping_row_labels(axes):
            sns.boxplot(
                plotted,
                orient="h",
                whis=(5, 95),
                width=0.6,
                color=SKY_BLUE,
                linecolor=BLACK,
                linewidth=0.6,
                showcaps=False,
                flierprops={"marker": ".", "markerfacecolor": GREY, "markeredgewidth": 0},
                ax=axes,
            )
    for arrow, is_clipped in {">": ratios > MAX_PLOTTED_RATIO, "<": ratios < 1 / MAX_PLOTTED_RATIO}.items():
        edges = plotted.where(is_clipped).max().to_numpy()
        axes.plot(edges, np.arange(len(edges)), arrow, color=GREY, markeredgewidth=0)
    set_ratio_scale(axes, plotted)


def draw_regimes(findings: Findings) -> Drawing:
    """A heatmap of the mean ratios, models by regimes, for each group of estimators."""
    models = _shown_models_by_rank(findings)
    labels = model_labels(findings, models)
    regimes = list(findings.tables["regimes"]["regime"].unique())
    cells_width = len(regimes) * REGIME_CELL_INCHES
    is_slanted = text_width(regimes) > MAX_UPRIGHT_NAME_INCHES
    ticks = {np.log(ratio): f"{ratio:.3g}" for ratio in REGIME_RATIO_TICKS}
    colour_scale = ColourScale("RdBu_r", _ratio_label(findings), ticks, extend="both")
    figure, panels = panel_grid(
        [group_label(findings, group) for group in findings.leaderboards],
        columns=2 if text_width(labels) + 2 * cells_width < PAGE_ROOM_INCHES else 1,
        row_labels=labels,
        xlabel="" if is_slanted else "Regime",
        x_axis_height=SLANTED_MARGIN_INCHES + SLANTED_HEIGHT_SHARE * text_width(regimes) if is_slanted else AXIS_INCHES,
        colour_scale=colour_scale,
        full_width=text_width(labels) + cells_width > COLUMN_ROOM_INCHES,
    )
    for axes, group in zip(panels, findings.leaderboards, strict=True):
        ratios = regime_ratios(findings.ranked_rows_in_group("regimes", group), findings.benchmark)
        ratios = ratios.reindex(index=models, columns=regimes)
        draw_heatmap(axes, np.log(ratios.to_numpy()), ratios.map(format_compact), colour_scale, regimes)
        if is_slanted:
            axes.tick_params("x", labelrotation=35, labelrotation_mode="xtick")
    caption = join_sentences(
        f"Each model's {findings.loss_label} error over that of {findings.benchmark_label} in each regime, as a "
        "geometric mean, from all out-of-sample forecasts. Below 1 is better, and a blank has no forecasts. These "
        "means are not tested.",
        not_shown_note(findings, models=shown_models(findings)),
        left_out_note(findings, findings.tables["leaderboard"]),
    )
    return Drawing("regimes", figure, caption)


def _ratio_label(findings: Findings) -> str:
    return f"{findings.loss_label} ratio to the benchmark"


def _shown_models_by_rank(findings: Findings) -> list[str]:
    shown = shown_models(findings)
    return [model for model in dict.fromkeys(findings.tables["leaderboard"]["model"]) if model in shown]


def _is_on_scale(ratios: Any) -> Any:
    """Whether a ratio, or each one in an array, is close enough to 1 to be plotted."""
    return (ratios <= MAX_PLOTTED_RATIO) & (ratios >= 1 / MAX_PLOTTED_RATIO)


def _write_at_edge(axes: Axes, row: int, ratio: float) -> None:
    """Write a ratio that is off the scale at that edge of its row, with an arrow that points outward."""
    write = partial(axes.text, va="center", size=SMALL_FONT_POINTS, transform=axes.get_yaxis_transform())
    if ratio > 1:
        write(1, row, f"{format_compact(ratio)} →", ha="right")
    else:
        write(0.01, row, f"← {format_compact(ratio)}", ha="left")
