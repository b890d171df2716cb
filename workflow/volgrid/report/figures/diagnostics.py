"""Figures of how the models were fitted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator

from volgrid.report.figures.common import (
    PANEL_LIMIT,
    Drawing,
    date_axis,
    grid,
    model_legend,
    plain_log_axis,
    rows_height,
    spread,
)
from volgrid.report.findings import Findings, select


def draw(findings: Findings) -> Iterator[Drawing]:
    yield from (train_test(findings), train_test_ratio(findings))
    garch = [name for name, model in findings.models.items() if model.kind in ("garch", "gjr_garch")]
    if garch:
        yield garch_parameters(findings, garch[0])
    if len(findings.tables["learning_curves"]):
        yield learning_curves(findings)


def train_test(findings: Findings) -> Drawing:
    table, horizons = findings.tables["train_test"], spread(findings.horizons)
    figure, panels = grid(len(findings.groups), len(horizons), rows_height(len(findings.models)), sharey=True)
    for row, estimator in zip(panels, findings.groups, strict=True):
        for axes, horizon in zip(row, horizons, strict=True):
            part = select(table, estimator=estimator, horizon=horizon)
            means = part.groupby("model", sort=False)[["train", "test"]].mean()
            rows, colours = np.arange(len(means)), [findings.colours[model] for model in means.index]
            axes.hlines(rows, means["train"], means["test"], colours, linewidth=1)
            axes.scatter(means["train"], rows, facecolors="white", edgecolors=colours, linewidths=1, zorder=3)
            axes.scatter(means["test"], rows, color=colours, zorder=4)
            plain_log_axis(axes.xaxis, means)
            axes.set_yticks(rows, means.index)
            axes.set(title=f"{estimator}, h = {horizon}", xlabel="QLIKE (log scale)", ylim=(len(rows) - 0.5, -0.5))
    caption = (
        "QLIKE in training (open) and on the test period (filled), averaged over assets. A test loss far to the right "
        "suggests overfitting, unless all models shift alike: then the two periods differ."
    )
    return Drawing("train_test", "diagnostics", figure, caption)


def train_test_ratio(findings: Findings) -> Drawing:
    table, horizons = findings.tables["train_test"], spread(findings.horizons)
    figure, panels = grid(len(findings.boards), len(horizons), rows_height(len(findings.models)), sharey=True)
    for row, group in zip(panels, findings.boards, strict=True):
        for axes, horizon in zip(row, horizons, strict=True):
            part = findings.in_group(table[table["horizon"] == horizon], group)
            style = {"hue": "model", "palette": findings.colours, "saturation": 1, "legend": False}
            sns.barplot(part, x="ratio", y="model", errorbar=("pi", 100), err_kws={"color": "grey"}, ax=axes, **style)
            axes.axvline(1, color="black", linewidth=0.8, linestyle="--")
            axes.set(
                title=f"{findings.group_title(group)}, h = {horizon}", xlabel="Train QLIKE / test QLIKE", ylabel=""
            )
    caption = (
        "Training loss over test loss: the mean, and the range over assets and estimators. Below 1 a model did worse "
        "out of sample. Compare each with the benchmark, which has too few parameters to overfit."
    )
    return Drawing("train_test_ratio", "diagnostics", figure, caption)


def garch_parameters(findings: Findings, model: str) -> Drawing:
    assets, estimator = list(findings.assets)[:PANEL_LIMIT], next(iter(findings.groups))
    figure, panels = grid(len(assets), 3, 2.5, width_ratios=(3, 3, 2))
    colour = findings.colours[model]
    for (left, middle, right), asset in zip(panels, assets, strict=True):
        parameters, losses = (
            select(findings.tables[name], asset=asset, estimator=estimator, model=model)
            for name in ("parameters", "train_test")
        )
        paths = parameters.pivot_table("value", "time", "parameter")
        for name, style in {"persistence": "-", "beta": "--", "alpha": ":"}.items():
            left.plot(paths[name], style, color=colour, label=name)
        left.legend(loc="center", ncols=3, columnspacing=0.8, fontsize=7)
        left.set(title=f"{asset}: {model}", ylabel="Coefficient")
        middle.plot(paths["omega"], color=colour)
        middle.set(title="omega", ylabel="Variance per period")
        date_axis(left)
        date_axis(middle)
        bars = losses[losses["horizon"].isin(spread(findings.horizons))].melt("horizon", ["train", "test"], "sample")
        sns.barplot(bars, x="horizon", y="value", hue="sample", palette=["#c4c4c4", colour], saturation=1, ax=right)
        right.legend(ncols=2, loc="upper center", fontsize=7)
        right.set(title=estimator, xlabel="Horizon (periods)", ylabel="QLIKE", ylim=(0, 1.3 * bars["value"].max()))
    caption = (
        "GARCH parameters at each refit, with the training and test loss. Persistence below 1 means that variance "
        "reverts to a finite level; smooth paths mean stable estimates."
    )
    return Drawing("garch_parameters", "diagnostics", figure, caption)


def learning_curves(findings: Findings) -> Drawing:
    table, horizons = findings.tables["learning_curves"], spread(findings.horizons)
    asset, estimator = table.iloc[0][["asset", "estimator"]]
    table = select(table, asset=asset, estimator=estimator)
    models = list(pd.unique(table["model"]))[:6]
    figure, panels = grid(len(models), len(horizons), 1.9)
    for row, model in zip(panels, models, strict=True):
        for axes, horizon in zip(row, horizons, strict=True):
            for part, line in select(table, model=model, horizon=horizon).groupby("part"):
                axes.plot(
                    line["epoch"], line["loss"], "-" if part == "training" else "--", color=findings.colours[model]
                )
            axes.set(title=f"{model}, h = {horizon}", xlabel="Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        row[0].set_ylabel("Training objective")
    model_legend(figure, findings, models)
    caption = (
        f"Each network's first fit on {asset}, {estimator}: its own loss on the training block (solid) and on any "
        "validation block (dashed). The epoch with the lowest validation loss over all steps is kept."
    )
    return Drawing("learning_curves", "diagnostics", figure, caption)
