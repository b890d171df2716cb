"""One asset's forecasts through time, and what they lead to."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from volgrid.core.wording import sentences
from volgrid.evaluation.decisions import BUY_AND_HOLD
from volgrid.evaluation.slices import by_model
from volgrid.report.captions import failed_on, not_shown
from volgrid.report.figures.common import GREY, INK, PALE, Drawing, LineStyle, line_styles, model_legend, shown_models
from volgrid.report.figures.grid import columns_for, horizons_on_a_page, paged, panels
from volgrid.report.figures.scales import date_axis, log_axis, plain_axis
from volgrid.report.findings import Findings, select

FORECAST_LINES, LINES, HEIGHT = 3, 4, 1.3
# The share of realized values that may lie below a logarithmic axis. A squared return can be as small as it likes.
CUT_OFF = 0.1
REALIZED: LineStyle = {"color": PALE, "linewidth": 0.5}
Slices = dict[tuple[str, int], pd.DataFrame]


def draw(findings: Findings) -> Iterator[Drawing]:
    for asset in findings.shown_assets:
        slices = _slices(findings, asset, "scored_forecasts", list(findings.groups))
        networks = [model for model in _scored(slices) if model in findings.networks]
        classical = shown_models(findings, FORECAST_LINES, [m for m in _scored(slices) if m not in networks])
        if classical:
            yield from _paged(slices, partial(forecast_panels, findings, asset, "classical", classical))
        if set(models := shown_models(findings, FORECAST_LINES, [findings.benchmark, *networks])) & set(networks):
            yield from _paged(slices, partial(forecast_panels, findings, asset, "networks", models))
    for i, asset in enumerate(findings.chosen_assets or findings.shown_assets[:1]):
        suffix = f"_{asset}" if i else ""
        slices = _slices(findings, asset, "scored_losses", findings.estimators_in(findings.main_group))
        if len(models := shown_models(findings, LINES + 1, _scored(slices))) > 1:
            for figure in (cumulative_loss, fluctuation):
                yield from _paged(slices, partial(figure, findings, asset, suffix, models))
    priced = (asset for asset in findings.chosen_assets or findings.assets if _has_var(findings, asset))
    for i, asset in enumerate(priced):
        yield risk(findings, asset, f"_{asset}" if i else "")
        if not findings.chosen_assets:
            break


def _paged(slices: Slices, figure: Callable[[Slices], Drawing]) -> Iterator[Drawing]:
    estimators, horizons = (list(dict.fromkeys(axis)) for axis in zip(*slices, strict=True))
    most = horizons_on_a_page(len(horizons), len(estimators), HEIGHT)
    return paged(horizons, most, lambda shown: figure({key: own for key, own in slices.items() if key[1] in shown}))


def _has_var(findings: Findings, asset: str) -> bool:
    table = findings.tables.get("targeting")
    return table is not None and bool((select(table, asset=asset)["n"] > 0).any())


def _slices(findings: Findings, asset: str, name: str, preferred: Sequence[str]) -> Slices:
    """A per-target table, less failed models. Only the preferred estimators, if it has any."""
    table = findings.per_target(asset, name)
    assert table is not None
    is_preferred = table["estimator"].isin(preferred)
    table = table[is_preferred | ~is_preferred.any()]
    return {key: part.dropna(axis=1, how="all") for key, part in table.groupby(["estimator", "horizon"], sort=False)}


def _scored(slices: Slices) -> list[str]:
    return list({name[1:] for part in slices.values() for name in part if name.startswith(":")})


def _time_panels(
    findings: Findings, slices: Slices, ylabel: str, legend: list[tuple[str, LineStyle]]
) -> tuple[Figure, list[Any]]:
    titles = [f"{findings.label(estimator)}, horizon {horizon}" for estimator, horizon in slices]
    columns = columns_for(len({horizon for _, horizon in slices}))
    return panels(titles, columns, height=HEIGHT, xlabel="Target date", ylabel=ylabel, legend=legend, wide=True)


def _finish(made: list[Any]) -> None:
    for axes in made:
        axes.margins(x=0)
        date_axis(axes)
        plain_axis(axes.yaxis, 5)


def _rest(findings: Findings, asset: str, models: list[str], slices: Slices, other_assets: bool = True) -> str:
    estimators = [estimator for estimator, _ in slices]
    assets = (findings.chosen_assets or [asset]) if other_assets else findings.shown_assets
    absent = not_shown(findings, models=models, assets=assets, estimators=estimators)
    return sentences(absent, failed_on(findings, [asset]))


def forecast_panels(findings: Findings, asset: str, kind: str, models: list[str], slices: Slices) -> Drawing:
    styles = {model: style | {"linewidth": 0.6} for model, style in line_styles(findings, models).items()}
    legend = [("Realized", REALIZED | {"linewidth": 1.5}), *model_legend(findings, styles)]
    figure, made = _time_panels(findings, slices, "Volatility (% a year)", legend)
    for axes, part in zip(made, slices.values(), strict=True):
        times, realized = part["target_time"].to_numpy(), findings.annual_percent(asset, part["realized"].to_numpy())
        lines = {m: findings.annual_percent(asset, part[f":{m}"].to_numpy()) for m in models if f":{m}" in part}
        lowest = np.min([np.quantile(realized[realized > 0], CUT_OFF), *map(np.min, lines.values())])
        axes.plot(times, np.maximum(realized, lowest / 2), **REALIZED)
        for model, line in lines.items():
            axes.plot(times, line, **styles[model])
        axes.margins(x=0)
        date_axis(axes)
        log_axis(axes.yaxis, [lowest, realized.max(), *map(np.max, lines.values())])
    caption = sentences(
        f"Forecasts for {findings.asset_label(asset)} at the dates that they are about, over what happened, as "
        "annualised volatility on a logarithmic axis. The lowest realized values lie below it.",
        _rest(findings, asset, models, slices, other_assets=False),
    )
    return Drawing(f"forecasts_{kind}_{asset}", figure, caption)


def _differences(findings: Findings, part: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    losses = by_model(part)
    others = [model for model in models if model in losses and model != findings.benchmark]
    return losses[others].sub(losses[findings.benchmark], axis=0)


def _rival_styles(findings: Findings, models: list[str]) -> dict[str, LineStyle]:
    return line_styles(findings, [model for model in models if model != findings.benchmark])


def cumulative_loss(findings: Findings, asset: str, suffix: str, models: list[str], slices: Slices) -> Drawing:
    styles = _rival_styles(findings, models)
    figure, made = _time_panels(findings, slices, "Summed loss difference", model_legend(findings, styles))
    for axes, part in zip(made, slices.values(), strict=True):
        axes.plot(part["target_time"].to_numpy()[[0, -1]], [0, 0], color=INK, linewidth=0.5)
        for model, line in _differences(findings, part, models).cumsum().items():
            axes.plot(line.index.to_numpy(), line.to_numpy(), **styles[model])
    _finish(made)
    caption = sentences(
        f"Each model's {findings.loss_label} loss minus that of {findings.benchmark_label} on "
        f"{findings.asset_label(asset)}, summed over time. A steady fall is a steady gain; "
        "a single step is one day's luck.",
        _rest(findings, asset, models, slices),
    )
    return Drawing(f"cumulative_loss{suffix}", figure, caption)


def fluctuation(findings: Findings, asset: str, suffix: str, models: list[str], slices: Slices) -> Drawing:
    styles, bound = _rival_styles(findings, models), {"color": INK, "linewidth": 0.6}
    legend = [*model_legend(findings, styles), ("5% critical values", bound)]
    figure, made = _time_panels(findings, slices, "Fluctuation statistic", legend)
    table = select(findings.tables["fluctuation"], asset=asset).dropna(subset="statistic")
    for axes, ((estimator, horizon), part) in zip(made, slices.items(), strict=True):
        tests = select(table, estimator=estimator, horizon=horizon)
        differences, times = _differences(findings, part, models), part["target_time"].to_numpy()
        first = int(tests["window"].iloc[0]) - 1 if len(tests) else 0
        axes.plot(times[[first, -1]], [0, 0], color=PALE, linewidth=0.6)
        for test in tests[tests["model"].isin(differences.columns)].itertuples():
            # The path is a multiple of the rolling sum, and the table has its largest size.
            sums = differences[test.model].rolling(first + 1).sum().to_numpy()[first:]
            axes.plot(times[first:], sums * test.statistic / np.abs(sums).max(), **styles[test.model])
        if len(tests):
            axes.plot(times[[first, -1]], np.outer([1, 1], [-1, 1]) * tests["critical_value"].iloc[0], **bound)
        else:
            axes.text(0.5, 0.7, "No test", ha="center", color=GREY, transform=axes.transAxes)
            axes.set_ylim(-3, 3)
    _finish(made)
    caption = sentences(
        f"The Giacomini-Rossi fluctuation test on {findings.asset_label(asset)}: each model's {findings.loss_label} "
        f"error minus that of {findings.benchmark_label} in a moving window of 30% of the forecasts, standardised. "
        "A path that falls below the lower line was ahead for a while; one that rises above the upper line was behind. "
        "A model without a path has too few forecasts, or the same errors as the benchmark.",
        _rest(findings, asset, models, slices),
    )
    return Drawing(f"fluctuation{suffix}", figure, caption)


def risk(findings: Findings, asset: str, suffix: str) -> Drawing:
    limits, wealth = findings.per_target(asset, "scored_var"), findings.per_target(asset, "scored_wealth")
    assert limits is not None and wealth is not None
    estimator = wealth["estimator"].iloc[0]
    limits, capital = select(limits, estimator=estimator), by_model(select(wealth, estimator=estimator))
    var, returns = 100 * by_model(limits), 100 * limits.set_index("target_time")["return"]
    models = shown_models(findings, LINES, list(capital.dropna(axis=1)))
    best = next(model for model in findings.boards[findings.groups[estimator]]["model"] if model in models)
    styles = line_styles(findings, models)
    level, held = f"{100 * findings.scoring.risk.levels[0]:.4g}%", {"color": PALE, "linewidth": 1.2}
    titles = [f"{level} VaR of {findings.label(best)}", "Volatility targeting, after costs"]
    legend = [(BUY_AND_HOLD, held), *model_legend(findings, styles)]
    figure, (left, right) = panels(titles, 2, height=1.9, xlabel="Date", legend=legend)
    left.plot(returns, **REALIZED)
    left.plot(-var[best], color=styles[best]["color"], linewidth=0.7)
    left.plot(returns[returns < -var[best]], "x", color=INK)
    left.set_ylabel("Log return (%)")
    for model, style in ({BUY_AND_HOLD: held} | styles).items():
        right.plot(capital[model], **style)
    right.set_ylabel("Value of 1 invested")
    _finish([left, right])
    caption = sentences(
        f"{findings.asset_label(asset)}, with forecasts of {findings.label(estimator)}. Left: returns (grey) and the "
        "VaR set one period earlier. Crosses are violations, which should be rare and not bunched. Right: capital "
        "under volatility targeting, beside buy and hold, which may carry much more or less risk.",
        "The VaR is missing where too few earlier forecasts exist for its level." if var[best].isna().any() else "",
        not_shown(findings, models=models, assets=findings.chosen_assets or [asset], estimators=[estimator]),
    )
    return Drawing(f"risk{suffix}", figure, caption)
