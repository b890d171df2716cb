"""Figures of one asset through time: its forecasts, each model's gain over the benchmark, and its VaR and wealth.

The figures are drawn from the asset's long tables, such as `scored_forecasts`. A long table has a row for each
estimator and `target_time` (the date that was forecast), and in most tables each horizon. `model_columns` extracts its
column for each model. The assets are those of the setting `figures.assets`, or else the first few ("featured").
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from volgrid.core.wording import join_sentences
from volgrid.evaluation.asset_backtests import BUY_AND_HOLD
from volgrid.evaluation.slices import model_columns
from volgrid.report.captions import failed_models_note, not_shown_note
from volgrid.report.figures.drawing import BLACK, GREY, LIGHT_GREY, Drawing, LineStyle
from volgrid.report.figures.grid import PANEL_HEIGHT_INCHES, panel_grid
from volgrid.report.figures.horizon_pages import horizon_columns, horizons_per_page, paginate
from volgrid.report.figures.model_display import line_styles, model_legend, shown_models
from volgrid.report.figures.scales import set_date_ticks, set_linear_ticks, set_log_scale
from volgrid.report.findings import Findings, select

# Forecasts lie close together and hide one another, so a panel shows only this many.
MAX_FORECAST_LINES = 3
# The most models' lines in a panel of the other figures, whose lines are further apart.
MAX_LINES = 4
# The share of realized values that may lie below the logarithmic axis. A squared return can be arbitrarily small.
SHARE_BELOW_AXIS = 0.1
REALIZED_STYLE: LineStyle = {"color": LIGHT_GREY, "linewidth": 0.5}
CRITICAL_VALUE_STYLE: LineStyle = {"color": BLACK, "linewidth": 0.6}
BUY_AND_HOLD_STYLE: LineStyle = {"color": LIGHT_GREY, "linewidth": 1.2}

# The rows of one long table, by estimator and horizon. The rows of one estimator and horizon are a slice, with a panel.
Slices = dict[tuple[str, int], pd.DataFrame]


def draw(findings: Findings) -> Iterator[Drawing]:
    for asset in findings.featured_assets:
        yield from _forecast_figures(findings, asset)
    # Unless the setting `figures.assets` asks for several assets, the other figures show only one. The first asset's
    # figures have plain names, and a later asset's end with its name.
    for index, asset in enumerate(findings.requested_assets or findings.featured_assets[:1]):
        yield from _loss_difference_figures(findings, asset, suffix=f"_{asset}" if index > 0 else "")
    traded_assets = (asset for asset in findings.requested_assets or findings.assets if _has_targeting(findings, asset))
    for index, asset in enumerate(traded_assets):
        yield draw_risk(findings, asset, name=f"risk_{asset}" if index > 0 else "risk")
        if not findings.requested_assets:
            break


def _forecast_figures(findings: Findings, asset: str) -> Iterator[Drawing]:
    """One figure for the classical models, and one for the neural networks beside the benchmark."""
    slices = _load_slices(findings, asset, "scored_forecasts", list(findings.group_by_estimator))
    networks = _models_in(slices) & set(findings.network_models)
    classical_models = shown_models(findings, MAX_FORECAST_LINES, among=_models_in(slices) - networks)
    if classical_models:
        yield from _paginate_slices(slices, partial(draw_forecasts, findings, asset, "classical", classical_models))
    network_models = shown_models(findings, MAX_FORECAST_LINES, among=networks | {findings.benchmark})
    if networks.intersection(network_models):
        yield from _paginate_slices(slices, partial(draw_forecasts, findings, asset, "networks", network_models))


def _loss_difference_figures(findings: Findings, asset: str, suffix: str) -> Iterator[Drawing]:
    slices = _load_slices(findings, asset, "scored_losses", findings.estimators_in(findings.main_group))
    models = shown_models(findings, MAX_LINES + 1, among=_models_in(slices))  # The benchmark needs no line.
    if len(models) > 1:
        for draw_figure in (draw_cumulative_loss, draw_fluctuation):
            yield from _paginate_slices(slices, partial(draw_figure, findings, asset, suffix, models))


def draw_forecasts(findings: Findings, asset: str, family: str, models: list[str], slices: Slices) -> Drawing:
    """The models' forecasts over the realized values, as annualised volatility.

    `family` is "classical" or "networks", and goes into the figure's name.
    """
    styles = line_styles(findings, models, linewidth=0.6)
    legend = [("Realized", REALIZED_STYLE | {"linewidth": 1.5}), *model_legend(findings, styles)]
    figure, panels = _slice_grid(findings, slices, "Volatility (% a year)", legend)
    for axes, rows in zip(panels, slices.values(), strict=True):
        times = rows["target_time"].to_numpy()
        realized = findings.annualised_percent(asset, rows["realized"].to_numpy())
        forecasts = {
            model: findings.annualised_percent(asset, variances.to_numpy())
            for model, variances in model_columns(rows).filter(models).items()
        }
        lowest = np.min([np.quantile(realized[realized > 0], SHARE_BELOW_AXIS), *map(np.min, forecasts.values())])
        # Zero has no logarithm, so the lowest realized values are raised, to a level that is still below the axis.
        axes.plot(times, np.maximum(realized, lowest / 2), **REALIZED_STYLE)
        for model, forecast in forecasts.items():
            axes.plot(times, forecast, **styles[model])
        axes.margins(x=0)
        set_date_ticks(axes)
        set_log_scale(axes.yaxis, [lowest, realized.max(), *map(np.max, forecasts.values())])
    caption = join_sentences(
        f"Forecasts for {findings.asset_label(asset)} at the dates that they are about, over what happened, as "
        "annualised volatility on a logarithmic axis. The lowest realized values lie below it.",
        _omissions_note(findings, asset, models, slices, assets_with_figure=findings.featured_assets),
    )
    return Drawing(f"forecasts_{family}_{asset}", figure, caption)


def draw_cumulative_loss(findings: Findings, asset: str, suffix: str, models: list[str], slices: Slices) -> Drawing:
    """The running sum of each model's loss minus the benchmark's."""
    styles = line_styles(findings, [model for model in models if model != findings.benchmark])
    figure, panels = _slice_grid(findings, slices, "Summed loss difference", model_legend(findings, styles))
    for axes, rows in zip(panels, slices.values(), strict=True):
        axes.plot(rows["target_time"].to_numpy()[[0, -1]], [0, 0], color=BLACK, linewidth=0.5)
        for model, running_sum in _loss_differences(findings, rows, models).cumsum().items():
            axes.plot(running_sum.index.to_numpy(), running_sum.to_numpy(), **styles[model])
        _set_ticks(axes)
    caption = join_sentences(
        f"Each model's {findings.loss_label} loss minus that of {findings.benchmark_label} on "
        f"{findings.asset_label(asset)}, summed over time. A steady fall is a steady gain; a single step is one day's "
        "luck.",
        _omissions_note(findings, asset, models, slices, assets_with_figure=findings.requested_assets or [asset]),
    )
    return Drawing(f"cumulative_loss{suffix}", figure, caption)


def draw_fluctuation(findings: Findings, asset: str, suffix: str, models: list[str], slices: Slices) -> Drawing:
    """The rolling statistic of the Giacomini-Rossi fluctuation test for each model, between its critical values."""
    styles = line_styles(findings, [model for model in models if model != findings.benchmark])
    legend = [*model_legend(findings, styles), ("5% critical values", CRITICAL_VALUE_STYLE)]
    figure, panels = _slice_grid(findings, slices, "Fluctuation statistic", legend)
    asset_tests = select(findings.tables["fluctuation"], asset=asset).dropna(subset="statistic")
    for axes, ((estimator, horizon), rows) in zip(panels, slices.items(), strict=True):
        tests = select(asset_tests, estimator=estimator, horizon=horizon)
        differences = _loss_differences(findings, rows, models)
        window = int(tests["window"].iloc[0]) if len(tests) else 1
        times = rows["target_time"].to_numpy()[window - 1 :]
        axes.plot(times[[0, -1]], [0, 0], color=LIGHT_GREY, linewidth=0.6)
        for test in tests[tests["model"].isin(differences.columns)].itertuples():
            # The rolling statistic is not stored. It is a multiple of the rolling sum, and the test's statistic is its
            # largest absolute value, which gives the multiple.
            sums = differences[test.model].rolling(window).sum().to_numpy()[window - 1 :]
            axes.plot(times, sums * test.statistic / np.abs(sums).max(), **styles[test.model])
        if len(tests):
            bound = tests["critical_value"].iloc[0]
            axes.plot(times[[0, -1]], [[-bound, bound], [-bound, bound]], **CRITICAL_VALUE_STYLE)
        else:
            axes.text(0.5, 0.7, "No test", ha="center", color=GREY, transform=axes.transAxes)
            axes.set_ylim(-3, 3)
        _set_ticks(axes)
    caption = join_sentences(
        f"The Giacomini-Rossi fluctuation test on {findings.asset_label(asset)}: each model's {findings.loss_label} "
        f"error minus that of {findings.benchmark_label} in a moving window of 30% of the forecasts, standardised. "
        "A path that falls below the lower line was ahead for a while; one that rises above the upper line was behind. "
        "A model without a path has too few forecasts, or the same errors as the benchmark.",
        _omissions_note(findings, asset, models, slices, assets_with_figure=findings.requested_assets or [asset]),
    )
    return Drawing(f"fluctuation{suffix}", figure, caption)


def draw_risk(findings: Findings, asset: str, name: str) -> Drawing:
    """Two panels: the returns against the best model's one-period VaR, and wealth under volatility targeting."""
    wealth_rows = _long_table(findings, asset, "scored_wealth")
    estimator = wealth_rows["estimator"].iloc[0]
    wealth = model_columns(select(wealth_rows, estimator=estimator))
    models = shown_models(findings, MAX_LINES, among=list(wealth.dropna(axis=1)))
    best_model = next(
        model for model in findings.leaderboards[findings.group_by_estimator[estimator]]["model"] if model in models
    )
    styles = line_styles(findings, models)
    figure, (var_axes, wealth_axes) = panel_grid(
        titles=[
            f"{100 * findings.scoring.risk.levels[0]:.4g}% VaR of {findings.label(best_model)}",
            "Volatility targeting, after costs",
        ],
        columns=2,
        panel_height=1.9,
        xlabel="Date",
        legend=[(BUY_AND_HOLD, BUY_AND_HOLD_STYLE), *model_legend(findings, styles)],
    )

    var_rows = select(_long_table(findings, asset, "scored_var"), estimator=estimator)
    var_percent = 100 * model_columns(var_rows)[best_model]
    return_percent = 100 * var_rows.set_index("target_time")["return"]
    var_axes.plot(return_percent, **REALIZED_STYLE)
    var_axes.plot(-var_percent, color=styles[best_model]["color"], linewidth=0.7)
    var_axes.plot(return_percent[return_percent < -var_percent], "x", color=BLACK)
    var_axes.set_ylabel("Log return (%)")
    _set_ticks(var_axes)

    for strategy, style in ({BUY_AND_HOLD: BUY_AND_HOLD_STYLE} | styles).items():
        wealth_axes.plot(wealth[strategy], **style)
    wealth_axes.set_ylabel("Value of 1 invested")
    _set_ticks(wealth_axes)

    caption = join_sentences(
        f"{findings.asset_label(asset)}, with forecasts of {findings.label(estimator)}. Left: returns (grey) and the "
        "VaR set one period earlier. Crosses are violations, which should be rare and not bunched. Right: capital "
        "under volatility targeting, beside buy and hold, which may carry much more or less risk.",
        "The VaR is missing where too few earlier forecasts exist for its level." if var_percent.isna().any() else "",
        not_shown_note(findings, models=models, assets=findings.requested_assets or [asset], estimators=[estimator]),
    )
    return Drawing(name, figure, caption)


def _has_targeting(findings: Findings, asset: str) -> bool:
    """Whether volatility targeting was backtested on the asset, which needs prices and enough forecasts."""
    targeting = findings.tables.get("targeting")
    return targeting is not None and bool((select(targeting, asset=asset)["n"] > 0).any())


def _long_table(findings: Findings, asset: str, name: str) -> pd.DataFrame:
    table = findings.load_long_table(asset, name)
    assert table is not None
    return table


def _load_slices(findings: Findings, asset: str, name: str, estimators: Sequence[str]) -> Slices:
    """Load the asset's long table `name`, and split it by estimator and horizon.

    Only the `estimators` are kept, unless the asset has none of them. A slice has no column for a model that failed.
    """
    table = _long_table(findings, asset, name)
    is_wanted = table["estimator"].isin(estimators)
    if is_wanted.any():
        table = table[is_wanted]
    return {key: rows.dropna(axis=1, how="all") for key, rows in table.groupby(["estimator", "horizon"], sort=False)}


def _models_in(slices: Slices) -> set[str]:
    return {model for rows in slices.values() for model in model_columns(rows)}


def _loss_differences(findings: Findings, rows: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    """Each model's loss minus the benchmark's, by target time."""
    losses = model_columns(rows)
    rivals = [model for model in models if model in losses and model != findings.benchmark]
    return losses[rivals].sub(losses[findings.benchmark], axis=0)


def _paginate_slices(slices: Slices, draw_page: Callable[[Slices], Drawing]) -> Iterator[Drawing]:
    """Draw the slices in one figure, or in several if there are too many horizons for a page."""
    estimators = {estimator for estimator, _ in slices}
    horizons = list(dict.fromkeys(horizon for _, horizon in slices))

    def draw_horizons(page: Sequence[int]) -> Drawing:
        return draw_page(
            {(estimator, horizon): rows for (estimator, horizon), rows in slices.items() if horizon in page}
        )

    return paginate(horizons, horizons_per_page(len(horizons), len(estimators), PANEL_HEIGHT_INCHES), draw_horizons)


def _slice_grid(
    findings: Findings, slices: Slices, ylabel: str, legend: list[tuple[str, LineStyle]]
) -> tuple[Figure, list[Axes]]:
    return panel_grid(
        [f"{findings.label(estimator)}, horizon {horizon}" for estimator, horizon in slices],
        columns=horizon_columns(len({horizon for _, horizon in slices})),
        xlabel="Target date",
        ylabel=ylabel,
        legend=legend,
        full_width=True,
    )


def _set_ticks(axes: Axes) -> None:
    axes.margins(x=0)
    set_date_ticks(axes)
    set_linear_ticks(axes.yaxis, max_intervals=5)


def _omissions_note(
    findings: Findings, asset: str, models: list[str], slices: Slices, assets_with_figure: list[str]
) -> str:
    """Name the models, estimators and assets that have no such figure, and the models that failed on this asset."""
    estimators = [estimator for estimator, _ in slices]
    return join_sentences(
        not_shown_note(findings, models=models, assets=assets_with_figure, estimators=estimators),
        failed_models_note(findings, asset),
    )
