"""Figures of how the models were fitted.

The figures compare the error in training with that in the test period, and show what each input adds, how GARCH
parameters move from refit to refit, and the networks' learning curves. A figure is drawn only if some model has such
results. The last two kinds show only featured assets: those of the setting `figures.assets`, or else the first few.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from volgrid.core.wording import join_sentences
from volgrid.report.captions import group_label, input_label, left_out_note, not_shown_note
from volgrid.report.figures.drawing import BLACK, BLUE, DASHES, GREY, VERMILION, Drawing, LineStyle
from volgrid.report.figures.grid import LINE_HEIGHT_INCHES, panel_grid
from volgrid.report.figures.horizon_pages import horizon_columns, horizon_grid, horizons_per_page, paginate
from volgrid.report.figures.model_display import MAX_MODEL_ROWS, model_labels, shown_models
from volgrid.report.figures.scales import (
    set_date_ticks,
    set_horizon_ticks,
    set_linear_ticks,
    set_log_scale,
    set_ratio_scale,
)
from volgrid.report.findings import Findings, select

TRAIN_MARKER: LineStyle = {"marker": "o", "linestyle": "", "color": BLACK, "markerfacecolor": "white"}
TEST_MARKER: LineStyle = {"marker": "o", "linestyle": "", "color": BLUE, "markersize": 2.8}
TRAIN_TEST_LEGEND = [("Training QLIKE", TRAIN_MARKER), ("Test QLIKE", TEST_MARKER)]
SOLID: LineStyle = {"color": BLACK}
DASHED: LineStyle = {"color": VERMILION, "linestyle": DASHES[0]}
# The legend entry of each GARCH parameter that has no unit. These parameters share a panel.
COEFFICIENT_LEGEND: dict[str, tuple[str, LineStyle]] = {
    "persistence": ("Persistence", SOLID),
    "beta": ("β", DASHED),
    "alpha": ("α", {"color": BLUE, "linestyle": DASHES[1]}),
}
# The most pairs of an input and a model that get a row. This many fill most of a page.
MAX_IMPORTANCE_ROWS = 40
# The most horizons that are labelled under a panel a third of the page wide.
MAX_HORIZON_TICKS = 11
# The most networks whose learning curves are drawn. Each takes a row of panels.
MAX_NETWORKS = 6
# The height of a learning curve's panel, at which `MAX_NETWORKS` rows fit on a page.
CURVE_HEIGHT_INCHES = 0.78


def draw(findings: Findings) -> Iterator[Drawing]:
    yield from _train_test_figures(findings)
    if "importance" in findings.tables:
        per_page = horizon_columns(len(findings.horizons))
        yield from paginate(findings.horizons, per_page, partial(draw_importance, findings))
    yield from _garch_figure(findings)
    yield from _learning_curve_figures(findings)


def _train_test_figures(findings: Findings) -> Iterator[Drawing]:
    errors = findings.comparable_rows(findings.tables["train_test"])
    # Under each estimator, a model is shown only if it has a training error on every asset and horizon.
    errors = errors[errors["train"].notna().groupby([errors["estimator"], errors["model"]]).transform("all")]
    models = shown_models(findings, among=set(errors["model"]))
    if models:
        per_page = horizons_per_page(
            len(findings.horizons), len(findings.group_by_estimator), LINE_HEIGHT_INCHES * len(models)
        )
        for draw_figure in (draw_train_test, draw_train_test_ratio):
            yield from paginate(findings.horizons, per_page, partial(draw_figure, findings, errors, models))


def draw_train_test(findings: Findings, errors: pd.DataFrame, models: list[str], horizons: Sequence[int]) -> Drawing:
    """Each model's mean QLIKE in training and in the test period. `errors` holds rows of the table `train_test`."""
    figure, panels = horizon_grid(
        findings.group_by_estimator,
        findings.label,
        horizons,
        row_labels=model_labels(findings, models),
        xlabel="QLIKE (log scale)",
        legend=TRAIN_TEST_LEGEND,
    )
    rows = np.arange(len(models))
    for (estimator, horizon), axes in panels.items():
        means = select(errors, estimator=estimator, horizon=horizon).groupby("model")[["train", "test"]].mean()
        train, test = means.reindex(models).to_numpy().T
        axes.hlines(rows, train, test, GREY, linewidth=0.7)
        axes.plot(train, rows, **TRAIN_MARKER)
        axes.plot(test, rows, **TEST_MARKER)
        set_log_scale(axes.xaxis, [train, test])
    caption = join_sentences(
        "QLIKE in training and in the scored (test) period, as means over assets. A test error far to the right "
        "suggests overfitting, unless all models shift alike: then the two periods differ.",
        not_shown_note(findings, models=models),
        left_out_note(findings),
    )
    return Drawing("train_test", figure, caption)


def draw_train_test_ratio(
    findings: Findings, errors: pd.DataFrame, models: list[str], horizons: Sequence[int]
) -> Drawing:
    """The median and range of each model's training error over its test error, by estimator group and horizon."""
    figure, panels = horizon_grid(
        findings.leaderboards,
        partial(group_label, findings),
        horizons,
        row_labels=model_labels(findings, models),
        xlabel="Training over test QLIKE",
    )
    for (group, horizon), axes in panels.items():
        ratios = findings.rows_in_group(select(errors, horizon=horizon), group).groupby("model")["ratio"]
        ranges = ratios.agg(["min", "median", "max"]).reindex(models)
        _draw_ranges(axes, ranges)
        set_ratio_scale(axes, ranges)
    caption = join_sentences(
        "The error in training divided by that in the scored period: the median, and the range over assets and "
        "estimators. Below 1 a model did worse out of sample. A shift that all models share is a difference between "
        "the periods, not overfitting.",
        not_shown_note(findings, models=models),
        left_out_note(findings),
    )
    return Drawing("train_test_ratio", figure, caption)


def draw_importance(findings: Findings, horizons: Sequence[int]) -> Drawing:
    """The percentage by which each input lowers a model's QLIKE, under the first estimator that has such results."""
    table = findings.tables["importance"]
    estimator = next(name for name in findings.group_by_estimator if name in set(table["estimator"]))
    table = select(table, estimator=estimator)
    measured_models = list(table["model"].unique())
    models = shown_models(findings, among=measured_models) or measured_models[:MAX_MODEL_ROWS]
    means = table[table["model"].isin(models)].groupby(["input", "model"], sort=False)["importance"].mean()
    largest = means.abs().nlargest(MAX_IMPORTANCE_ROWS).index
    pairs = [(name, model) for name in means.index.unique("input") for model in models if (name, model) in largest]
    figure, panels = horizon_grid(
        [estimator],
        findings.label,
        horizons,
        row_labels=[f"{input_label(name)} in {findings.label(model)}" for name, model in pairs],
        xlabel="Lowers QLIKE by (%)",
    )
    for (_, horizon), axes in panels.items():
        importances = select(table, horizon=horizon).groupby(["input", "model"])["importance"]
        axes.axvline(0, color=GREY, linewidth=0.6, linestyle=":")
        _draw_ranges(axes, 100 * importances.agg(["min", "mean", "max"]).reindex(pairs))
        set_linear_ticks(axes.xaxis)
    caption = join_sentences(
        "How much each input lowers a model's error, against the same model fitted without it: the mean and the range "
        "over the assets that have the input. Left of zero, the model is better without it.",
        f"The {len(pairs)} largest of {len(means)} are shown." if len(pairs) < len(means) else "",
        not_shown_note(findings, estimators=[estimator]),
    )
    return Drawing("importance", figure, caption)


def _draw_ranges(axes: Axes, ranges: pd.DataFrame) -> None:
    """Draw each row of `ranges`, whose three columns are a low, a central and a high value, as a line with a dot."""
    low, centre, high = ranges.to_numpy().T
    rows = np.arange(len(ranges))
    axes.hlines(rows, low, high, GREY, linewidth=0.7)
    axes.plot(centre, rows, "o", color=BLACK)


def _garch_figure(findings: Findings) -> Iterator[Drawing]:
    """The parameters of the first GARCH or GJR-GARCH model that was fitted on a featured asset, if there is one."""
    fits = select(findings.tables["parameters"], parameter="persistence")
    fits = fits[fits["asset"].isin(findings.featured_assets)]
    garch_models = {name for name, spec in findings.models.items() if spec.kind in ("garch", "gjr_garch")}
    models = shown_models(findings, among=garch_models.intersection(fits["model"]))
    if models:
        yield draw_garch_parameters(findings, models[0], select(fits, model=models[0])["estimator"].iloc[0])


def draw_garch_parameters(findings: Findings, model: str, estimator: str) -> Drawing:
    """Three panels for each featured asset: the coefficients and ω at each refit, and the errors by horizon."""
    parameters = select(findings.tables["parameters"], estimator=estimator, model=model)
    errors = select(findings.tables["train_test"], estimator=estimator, model=model)
    assets = [asset for asset in findings.featured_assets if (parameters["asset"] == asset).any()]
    figure, panels = panel_grid(
        [findings.asset_label(asset) for asset in assets for _ in range(3)],
        columns=3,
        xlabel="Date of the refit",
        legend=[*COEFFICIENT_LEGEND.values(), *TRAIN_TEST_LEGEND],
    )
    horizons = findings.horizons
    for row, asset in enumerate(assets):
        coefficient_axes, omega_axes, error_axes = panels[3 * row : 3 * row + 3]
        refits = select(parameters, asset=asset).pivot_table("value", "time", "parameter")
        marker = "o" if len(refits) == 1 else ""  # A line through a single point would be invisible.
        for parameter, (_, style) in COEFFICIENT_LEGEND.items():
            coefficient_axes.plot(refits.reindex(columns=[parameter]), marker=marker, **style)
        omega_axes.plot(100**2 * refits.reindex(columns=["omega"]), color=GREY, marker=marker)
        set_date_ticks(coefficient_axes)
        set_date_ticks(omega_axes)

        asset_errors = select(errors, asset=asset).set_index("horizon").reindex(horizons)
        error_axes.plot(asset_errors["train"].to_numpy(), **TRAIN_MARKER)
        error_axes.plot(asset_errors["test"].to_numpy(), **TEST_MARKER)
        set_horizon_ticks(error_axes, horizons, MAX_HORIZON_TICKS)
        error_axes.set(xlabel="Horizon (periods)", xlim=(-0.5, len(horizons) - 0.5))
        for axes, label in {coefficient_axes: "Coefficient", omega_axes: "ω (squared %)", error_axes: "QLIKE"}.items():
            axes.set_ylabel(label)
            set_linear_ticks(axes.yaxis)
    caption = join_sentences(
        f"The parameters of {findings.label(model)} at each refit, with its error in training and in the scored period "
        f"on {findings.label(estimator)}. Persistence below 1 means that variance reverts to a finite level; smooth "
        "paths mean stable estimates.",
        not_shown_note(findings, assets=assets, estimators=[estimator]),
    )
    return Drawing("garch_parameters", figure, caption)


def _learning_curve_figures(findings: Findings) -> Iterator[Drawing]:
    """The learning curves on the first featured asset that has any."""
    for asset in findings.featured_assets:
        curves = select(findings.tables["learning_curves"], asset=asset)
        models = shown_models(findings, MAX_NETWORKS, among=set(curves["model"]))
        if models:
            per_page = horizons_per_page(len(findings.horizons), len(models), CURVE_HEIGHT_INCHES)
            shown_curves = curves[curves["model"].isin(models)]
            yield from paginate(findings.horizons, per_page, partial(draw_learning_curves, findings, shown_curves))
            return


def draw_learning_curves(findings: Findings, curves: pd.DataFrame, horizons: Sequence[int]) -> Drawing:
    """The training and validation loss by epoch, from one asset's rows of `learning_curves` and its first estimator."""
    asset, estimator = curves.iloc[0][["asset", "estimator"]]
    curves = select(curves, estimator=estimator)
    models = list(curves["model"].unique())
    figure, panels = horizon_grid(
        models,
        findings.label,
        horizons,
        panel_height=CURVE_HEIGHT_INCHES,
        xlabel="Epoch",
        ylabel="Objective",
        legend=[("Training", SOLID), ("Validation", DASHED)],
    )
    for (model, horizon), axes in panels.items():
        for sample, curve in select(curves, model=model, horizon=horizon).groupby("part"):
            style = SOLID if sample == "training" else DASHED
            axes.plot(
                curve["epoch"].to_numpy(), curve["loss"].to_numpy(), marker="o" if len(curve) == 1 else "", **style
            )
        axes.xaxis.set_major_locator(MaxNLocator(nbins=4, integer=True, min_n_ticks=1))
        set_linear_ticks(axes.yaxis, max_intervals=3)
    # Only networks have learning curves, so the caption does not report the other models as missing.
    other_models = [model for model in findings.models if model not in findings.network_models]
    caption = join_sentences(
        f"Each network's first fit on {findings.asset_label(asset)}, {findings.label(estimator)}: its own error on the "
        "training block and on any validation block. The epoch with the lowest validation error over all steps is "
        "kept.",
        not_shown_note(findings, models=[*models, *other_models], assets=[asset], estimators=[estimator]),
    )
    return Drawing("learning_curves", figure, caption)
