"""Forecasts through time, and what they lead to."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from volgrid.evaluation.decisions import BUY_AND_HOLD
from volgrid.evaluation.summary import by_model
from volgrid.report.figures.common import (
    PANEL_LIMIT,
    REALIZED_COLOUR,
    Drawing,
    date_axis,
    grid,
    legend,
    model_legend,
    spread,
    wrapped_grid,
)
from volgrid.report.findings import Findings, select

LINES = 4


def draw(findings: Findings) -> Iterator[Drawing]:
    assets = list(findings.assets)[:PANEL_LIMIT]
    for label, families in {"classical": ("classical", "other"), "networks": ("network",)}.items():
        if models := findings.leading(findings.main_group, LINES, findings.family(*families)):
            yield from (forecast_panels(findings, asset, label, models) for asset in assets)
    if len(findings.models) > 1:
        yield cumulative_loss(findings, assets[0])
    if (wealth := findings.per_target(assets[0], "scored_wealth")) is not None:
        yield risk(findings, assets[0], wealth["estimator"].iloc[0])


def _slice(findings: Findings, asset: str, name: str, **keys: Any) -> pd.DataFrame:
    table = findings.per_target(asset, name)
    assert table is not None
    return select(table, **keys)


def forecast_panels(findings: Findings, asset: str, label: str, models: list[str]) -> Drawing:
    horizons = spread(findings.horizons)
    figure, panels = grid(len(findings.groups), len(horizons), 2.4, sharey="row")
    for row, estimator in zip(panels, findings.groups, strict=True):
        for axes, horizon in zip(row, horizons, strict=True):
            part = _slice(findings, asset, "scored_forecasts", estimator=estimator, horizon=horizon)
            axes.plot(
                part["target_time"],
                findings.annual_percent(asset, part["realized"]),
                color=REALIZED_COLOUR,
                linewidth=0.6,
            )
            for model, line in by_model(part)[models].items():
                axes.plot(findings.annual_percent(asset, line), color=findings.colours[model], linewidth=0.7)
            axes.set_title(f"{asset}, {estimator}, h = {horizon}")
            date_axis(axes)
        row[0].set_ylabel("Annualised volatility (%)")
    model_legend(figure, findings, models, realized=REALIZED_COLOUR)
    kind = "networks" if label == "networks" else "models other than networks"
    caption = f"Forecasts for {asset} from the leading {kind}, at the date they are about, over what happened (grey)."
    return Drawing(f"forecasts_{label}_{asset}", "panels", figure, caption)


def cumulative_loss(findings: Findings, asset: str) -> Drawing:
    estimators, horizons = findings.estimators_in(findings.main_group), spread(findings.horizons)
    models = findings.leading(findings.main_group, LINES + 1, [m for m in findings.models if m != findings.benchmark])
    figure, panels = grid(len(estimators), len(horizons), 2.4)
    for row, estimator in zip(panels, estimators, strict=True):
        for axes, horizon in zip(row, horizons, strict=True):
            losses = by_model(_slice(findings, asset, "scored_losses", estimator=estimator, horizon=horizon))
            for model in [findings.benchmark, *models]:
                axes.plot(
                    (losses[model] - losses[findings.benchmark]).cumsum(), color=findings.colours[model], linewidth=0.9
                )
            axes.set_title(f"{asset}, {estimator}, h = {horizon}")
            date_axis(axes)
        row[0].set_ylabel("Cumulative QLIKE difference")
    model_legend(figure, findings, [findings.benchmark, *models])
    caption = (
        f"The leading models' QLIKE minus the benchmark's on {asset}, summed over time. "
        "A steady fall is a steady gain; a single step is one day's luck."
    )
    return Drawing("cumulative_loss", "significance", figure, caption)


def risk(findings: Findings, asset: str, estimator: str) -> Drawing:
    table = _slice(findings, asset, "scored_var", estimator=estimator)
    var, returns = 100 * by_model(table), 100 * table.set_index("target_time")["return"]
    models, level = (
        findings.leading(findings.groups[estimator], LINES, list(var.dropna(axis=1))),
        findings.scoring.risk.levels[0],
    )
    figure, (left, right) = wrapped_grid(2, 2, 3.2)
    left.plot(returns, color=REALIZED_COLOUR, linewidth=0.6)
    left.plot(-var[models[0]], color=findings.colours[models[0]], linewidth=0.8)
    left.plot(returns[returns < -var[models[0]]], "x", color="black", markersize=5, markeredgewidth=1)
    left.set(title=f"{asset}, {estimator}: {level:.1%} VaR of {models[0]}", ylabel="Log return (%)")
    colours = {BUY_AND_HOLD: REALIZED_COLOUR} | {model: findings.colours[model] for model in models}
    for model, line in by_model(_slice(findings, asset, "scored_wealth", estimator=estimator))[list(colours)].items():
        right.plot(line, color=colours[model], linewidth=0.9)
    right.set(title="Volatility targeting, after costs", ylabel="Value of 1 invested")
    for axes in (left, right):
        date_axis(axes)
    legend(figure, colours)
    caption = (
        "Left: returns (grey) and the VaR set a period earlier. Crosses are violations, which should be rare and not "
        "bunched. Right: capital under volatility targeting, beside buy and hold, "
        "which may carry much more or less risk."
    )
    return Drawing("risk", "risk", figure, caption)
