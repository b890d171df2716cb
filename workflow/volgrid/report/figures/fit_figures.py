"""Figures of how the models were fitted."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from volgrid.core.wording import sentences
from volgrid.report.captions import group_label, input_label, left_out, not_shown
from volgrid.report.figures.common import (
    COLOURS,
    DASHES,
    GREY,
    INK,
    MOST_ROWS,
    Drawing,
    LineStyle,
    labels_of,
    shown_models,
)
from volgrid.report.figures.grid import ROW, columns_for, horizon_panels, horizons_on_a_page, paged, panels
from volgrid.report.figures.scales import date_axis, log_axis, plain_axis, ratio_axis
from volgrid.report.findings import Findings, select

TRAIN: LineStyle = {"marker": "o", "linestyle": "", "color": INK, "markerfacecolor": "white"}
TEST: LineStyle = {"marker": "o", "linestyle": "", "color": COLOURS[1], "markersize": 2.8}
SAMPLES = [("Training QLIKE", TRAIN), ("Test QLIKE", TEST)]
SOLID: LineStyle = {"color": INK}
DASHED: LineStyle = {"color": COLOURS[0], "linestyle": DASHES[0]}
COEFFICIENTS = {"persistence": SOLID, "beta": DASHED, "alpha": {"color": COLOURS[1], "linestyle": DASHES[1]}}
SYMBOLS = ("Persistence", "β", "α")
MOST_NETWORKS, CURVES_HEIGHT = 6, 0.78


def draw(findings: Findings) -> Iterator[Drawing]:
    table, horizons = findings.compared(findings.tables["train_test"]), findings.horizons
    table = table[table["train"].notna().groupby([table["estimator"], table["model"]]).transform("all")]
    if models := shown_models(findings, among=list(table["model"].unique())):
        most = horizons_on_a_page(len(horizons), len(findings.groups), ROW * len(models))
        for figure in (train_test, train_test_ratio):
            yield from paged(horizons, most, partial(figure, findings, table, models))
    if "importance" in findings.tables:
        yield from paged(horizons, columns_for(len(horizons)), partial(importance, findings))
    garch = [name for name, model in findings.models.items() if model.kind in ("garch", "gjr_garch")]
    parameters = findings.tables["parameters"]
    parameters = parameters[
        parameters["asset"].isin(findings.shown_assets) & (parameters["parameter"] == "persistence")
    ]
    if fitted := shown_models(findings, among=[model for model in garch if (parameters["model"] == model).any()]):
        yield garch_parameters(findings, fitted[0], select(parameters, model=fitted[0])["estimator"].iloc[0])
    curves = findings.tables["learning_curves"]
    for asset in findings.shown_assets:
        own = select(curves, asset=asset)
        if models := shown_models(findings, MOST_NETWORKS, list(own["model"].unique())):
            most = horizons_on_a_page(len(horizons), len(models), CURVES_HEIGHT)
            yield from paged(horizons, most, partial(learning_curves, findings, own[own["model"].isin(models)]))
            break


def train_test(findings: Findings, table: pd.DataFrame, models: list[str], horizons: Sequence[int]) -> Drawing:
    rows = np.arange(len(models))
    look = {"rows": labels_of(findings, models), "xlabel": "QLIKE (log scale)", "legend": SAMPLES}
    figure, made = horizon_panels(findings.groups, findings.label, horizons, **look)
    for (estimator, horizon), axes in made.items():
        means = select(table, estimator=estimator, horizon=horizon).groupby("model")[["train", "test"]].mean()
        train, test = means.reindex(models).to_numpy().T
        axes.hlines(rows, train, test, GREY, linewidth=0.7)
        axes.plot(train, rows, **TRAIN)
        axes.plot(test, rows, **TEST)
        log_axis(axes.xaxis, [train, test])
    caption = sentences(
        "QLIKE in training and in the scored (test) period, as means over assets. A test error far to the right "
        "suggests overfitting, unless all models shift alike: then the two periods differ.",
        not_shown(findings, models=models),
        left_out(findings),
    )
    return Drawing("train_test", figure, caption)


def train_test_ratio(findings: Findings, table: pd.DataFrame, models: list[str], horizons: Sequence[int]) -> Drawing:
    rows = np.arange(len(models))
    look = {"rows": labels_of(findings, models), "xlabel": "Training over test QLIKE"}
    figure, made = horizon_panels(findings.boards, partial(group_label, findings), horizons, **look)
    for (group, horizon), axes in made.items():
        ratios = findings.in_group(select(table, horizon=horizon), group).groupby("model")["ratio"]
        low, middle, high = ratios.agg(["min", "median", "max"]).reindex(models).to_numpy().T
        axes.hlines(rows, low, high, GREY, linewidth=0.7)
        axes.plot(middle, rows, "o", color=INK)
        ratio_axis(axes, [low, high])
    caption = sentences(
        "The error in training divided by that in the scored period: the median, and the range over assets and "
        "estimators. Below 1 a model did worse out of sample. A shift that all models share is a difference between "
        "the periods, not overfitting.",
        not_shown(findings, models=models),
        left_out(findings),
    )
    return Drawing("train_test_ratio", figure, caption)


def importance(findings: Findings, horizons: Sequence[int]) -> Drawing:
    table = findings.tables["importance"]
    estimator = next(name for name in findings.groups if name in set(table["estimator"]))
    table = select(table, estimator=estimator)
    models = (
        shown_models(findings, MOST_ROWS, list(table["model"].unique())) or list(table["model"].unique())[:MOST_ROWS]
    )
    every = table[table["model"].isin(models)].groupby(["input", "model"], sort=False)["importance"].mean()
    kept = every.abs().nlargest(2 * MOST_ROWS).index
    pairs = [(name, model) for name in every.index.unique("input") for model in models if (name, model) in kept]
    labels, rows = [f"{input_label(name)} in {findings.label(model)}" for name, model in pairs], np.arange(len(pairs))
    figure, made = horizon_panels([estimator], findings.label, horizons, rows=labels, xlabel="Lowers QLIKE by (%)")
    for (_, horizon), axes in made.items():
        shares = select(table, horizon=horizon).groupby(["input", "model"])["importance"]
        low, mean, high = 100 * shares.agg(["min", "mean", "max"]).reindex(pairs).to_numpy().T
        axes.axvline(0, color=GREY, linewidth=0.6, linestyle=":")
        axes.hlines(rows, low, high, GREY, linewidth=0.7)
        axes.plot(mean, rows, "o", color=INK)
        plain_axis(axes.xaxis)
    caption = sentences(
        "How much each input lowers a model's error, against the same model fitted without it: the mean and the range "
        "over the assets that have the input. Left of zero, the model is better without it.",
        f"The {len(pairs)} largest of {len(every)} are shown." if len(pairs) < len(every) else "",
        not_shown(findings, estimators=[estimator]),
    )
    return Drawing("importance", figure, caption)


def garch_parameters(findings: Findings, model: str, estimator: str) -> Drawing:
    parameters, losses = (
        select(findings.tables[name], estimator=estimator, model=model) for name in ("parameters", "train_test")
    )
    assets = [asset for asset in findings.shown_assets if (parameters["asset"] == asset).any()]
    titles, horizons = [findings.asset_label(asset) for asset in assets for _ in range(3)], findings.horizons
    figure, made = panels(
        titles, 3, xlabel="Date of the refit", legend=[*zip(SYMBOLS, COEFFICIENTS.values(), strict=True), *SAMPLES]
    )
    for i, asset in enumerate(assets):
        left, middle, right = made[3 * i : 3 * i + 3]
        paths = select(parameters, asset=asset).pivot_table("value", "time", "parameter")
        alone = {"marker": "o" if len(paths) == 1 else ""}
        for name, style in COEFFICIENTS.items():
            left.plot(paths.reindex(columns=[name]), **style, **alone)
        middle.plot(1e4 * paths.reindex(columns=["omega"]), color=GREY, **alone)
        own = select(losses, asset=asset).set_index("horizon").reindex(horizons)
        right.plot(own["train"].to_numpy(), **TRAIN)
        right.plot(own["test"].to_numpy(), **TEST)
        ticks = range(0, len(horizons), -(-len(horizons) // 11))
        right.set_xticks(ticks, [horizons[tick] for tick in ticks])
        right.set(xlabel="Horizon (periods)", xlim=(-0.5, len(horizons) - 0.5))
        for axes, label in {left: "Coefficient", middle: "ω (squared %)", right: "QLIKE"}.items():
            axes.set_ylabel(label)
            plain_axis(axes.yaxis)
        date_axis(left)
        date_axis(middle)
    caption = sentences(
        f"The parameters of {findings.label(model)} at each refit, with its error in training and in the scored period "
        f"on {findings.label(estimator)}. Persistence below 1 means that variance reverts to a finite level; smooth "
        "paths mean stable estimates.",
        not_shown(findings, assets=assets, estimators=[estimator]),
    )
    return Drawing("garch_parameters", figure, caption)


def learning_curves(findings: Findings, table: pd.DataFrame, horizons: Sequence[int]) -> Drawing:
    asset, estimator = table.iloc[0][["asset", "estimator"]]
    table = select(table, estimator=estimator)
    models = list(table["model"].unique())
    look = {"xlabel": "Epoch", "ylabel": "Objective", "legend": [("Training", SOLID), ("Validation", DASHED)]}
    figure, made = horizon_panels(models, findings.label, horizons, height=CURVES_HEIGHT, **look)
    for (model, horizon), axes in made.items():
        for part, line in select(table, model=model, horizon=horizon).groupby("part"):
            style = (SOLID if part == "training" else DASHED) | {"marker": "o" if len(line) == 1 else ""}
            axes.plot(line["epoch"].to_numpy(), line["loss"].to_numpy(), **style)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        plain_axis(axes.yaxis, 3)
    others = [model for model in findings.models if model not in findings.networks]
    caption = sentences(
        f"Each network's first fit on {findings.asset_label(asset)}, {findings.label(estimator)}: its own error on the "
        "training block and on any validation block. The epoch with the lowest validation error over all steps is "
        "kept.",
        not_shown(findings, models=[*models, *others], assets=[asset], estimators=[estimator]),
    )
    return Drawing("learning_curves", figure, caption)
