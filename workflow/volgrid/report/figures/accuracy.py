"""Figures of average losses."""

from collections.abc import Iterator

import numpy as np
import seaborn as sns

from volgrid.evaluation.regimes import regime_ratios
from volgrid.report.figures.common import (
    METRICS,
    Drawing,
    formatted,
    grid,
    heatmap,
    model_legend,
    plain_log_axis,
    rows_height,
    wrapped_grid,
)
from volgrid.report.findings import Findings

PAPER_METRICS = ("mae_log", "rmse_log", "qlike")
OFF_SCALE = 3.0


def draw(findings: Findings) -> Iterator[Drawing]:
    yield from (leaderboard(findings), mean_losses(findings), loss_heatmaps(findings), regimes(findings))
    if len(findings.horizons) > 1:
        yield loss_by_horizon(findings)
    if len(findings.tables.get("replication", ())):
        yield replication(findings)


def leaderboard(findings: Findings) -> Drawing:
    figure, panels = wrapped_grid(len(findings.boards), 2, rows_height(len(findings.models)) + 0.3)
    for axes, (group, board) in zip(panels, findings.boards.items(), strict=True):
        near = board[board["qlike_ratio"] <= OFF_SCALE]
        for row, entry in enumerate(board.itertuples()):
            colour = findings.colours[entry.model]
            if entry.qlike_ratio > OFF_SCALE:
                place = axes.get_yaxis_transform()
                axes.text(
                    0.99, row, f"{entry.qlike_ratio:.1f} →", ha="right", va="center", color=colour, transform=place
                )
                continue
            axes.plot([entry.low, entry.high], [row, row], color=colour, linewidth=2)
            axes.plot(entry.qlike_ratio, row, "o", color=colour)
        axes.axvline(1, color="grey", linewidth=0.8)
        plain_log_axis(axes.xaxis, near[["qlike_ratio", "low", "high"]])
        axes.set_yticks(range(len(board)), board["model"])
        axes.set(
            ylim=(len(board) - 0.5, -0.5),
            title=findings.group_title(group),
            xlabel=f"QLIKE ratio to {findings.benchmark}",
        )
    caption = (
        "Each dot is a model's geometric-mean QLIKE ratio to the benchmark, and each bar its 95% block-bootstrap "
        "interval. Left of the line is better. A ratio above 3 is written at the edge."
    )
    return Drawing("leaderboard", "leaderboard", figure, caption)


def mean_losses(findings: Findings) -> Drawing:
    means = findings.tables["losses"].groupby(["estimator", "model"], sort=False)[list(PAPER_METRICS)].mean()
    figure, panels = grid(len(findings.groups), 3, rows_height(len(findings.models)), sharey=True)
    for row, estimator in zip(panels, findings.groups, strict=True):
        for axes, metric in zip(row, PAPER_METRICS, strict=True):
            values = means.loc[estimator, metric]
            sns.barplot(
                x=values,
                y=values.index,
                hue=values.index,
                palette=findings.colours,
                saturation=1,
                ax=axes,
                legend=False,
            )
            for bars in axes.containers:
                axes.bar_label(bars, fmt="%.3f", padding=2, size=7)
            axes.set(title=estimator, xlabel=METRICS[metric], ylabel="", xlim=(0, 1.2 * values.max()))
    caption = "Mean losses over assets and horizons. Shorter is better. Compare only within a panel."
    return Drawing("mean_losses", "accuracy", figure, caption)


def loss_heatmaps(findings: Findings) -> Drawing:
    losses, metrics = findings.tables["losses"], PAPER_METRICS
    shape = (len(findings.groups), 3) if len(findings.horizons) <= 5 else (3 * len(findings.groups), 1)
    figure, panels = grid(*shape, rows_height(len(findings.models)), sharey=True)
    for axes, (estimator, metric) in zip(panels.flat, [(e, m) for e in findings.groups for m in metrics], strict=True):
        values = losses[losses["estimator"] == estimator].pivot_table(metric, "model", "horizon", sort=False)
        excess = values / values.min() - 1
        heatmap(
            axes,
            excess,
            formatted(values, "#.3g"),
            f"{estimator}: {METRICS[metric]}",
            cmap="Blues_r",
            limits=(-0.08, 0.25),
        )
        axes.set_xlabel("Horizon (periods)")
    caption = "Mean loss over assets. The darkest cell of a column is its lowest loss; white is 25% or more above that."
    return Drawing("loss_heatmaps", "accuracy", figure, caption)


def loss_by_horizon(findings: Findings) -> Drawing:
    losses, metrics = findings.tables["losses"], ("rmse", "mape", "mae", "qlike")
    figure, panels = grid(len(findings.groups), len(metrics), 2.7)
    for row, estimator in zip(panels, findings.groups, strict=True):
        for axes, metric in zip(row, metrics, strict=True):
            values = losses[losses["estimator"] == estimator].pivot_table(metric, "horizon", "model", sort=False)
            for model, line in values.items():
                axes.plot(line.to_numpy(), marker="o", markersize=3, color=findings.colours[model])
            if values.max(axis=None) > 5 * values.min(axis=None):
                plain_log_axis(axes.yaxis, values)
            axes.set_xticks(range(len(values)), values.index, size=7)
            axes.set(title=estimator, xlabel="Horizon (periods)", ylabel=METRICS[metric])
    model_legend(figure, findings, list(findings.models))
    caption = "Mean loss over assets against the horizon. Lower is better. A wide axis is logarithmic."
    return Drawing("loss_by_horizon", "accuracy", figure, caption)


def regimes(findings: Findings) -> Drawing:
    figure, panels = wrapped_grid(len(findings.boards), 2, rows_height(len(findings.models)) + 0.4)
    for axes, group in zip(panels, findings.boards, strict=True):
        ratios = regime_ratios(findings.in_group(findings.tables["regimes"], group), findings.benchmark)
        heatmap(
            axes,
            np.log(ratios),
            formatted(ratios, "#.3g"),
            findings.group_title(group),
            cmap="RdBu_r",
            limits=(-0.4, 0.4),
        )
    caption = (
        "Geometric-mean QLIKE ratio to the benchmark in each regime, over all out-of-sample forecasts. Blue beats the "
        "benchmark, red does not, and a blank regime has no forecasts. These differences are not tested."
    )
    return Drawing("regimes", "regimes", figure, caption)


def replication(findings: Findings) -> Drawing:
    table = findings.tables["replication"].query("published > 0")
    metrics = list(table["metric"].unique())
    figure, panels = wrapped_grid(len(metrics), 3 if len(metrics) == 3 else 2, 3.6)
    for axes, metric in zip(panels, metrics, strict=True):
        part = table[table["metric"] == metric]
        sns.scatterplot(
            part, x="published", y="ours", hue="model", palette=findings.colours, alpha=0.75, ax=axes, legend=False
        )
        both = part[["published", "ours"]].to_numpy()
        limits = [both.min() / 1.15, both.max() * 1.15]
        axes.plot(limits, limits, color="grey", linewidth=0.8)
        plain_log_axis(axes.xaxis, both)
        plain_log_axis(axes.yaxis, both)
        axes.set(xlabel=f"Published {METRICS[metric]}", ylabel=f"Our {METRICS[metric]}", xlim=limits, ylim=limits)
    model_legend(figure, findings, list(table["model"].unique()))
    caption = (
        "Each dot is one cell. On the line we match the paper; below it our loss is lower. "
        "Values that the paper prints as 0 are left out."
    )
    return Drawing("replication", "replication", figure, caption)
