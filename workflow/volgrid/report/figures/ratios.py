"""Figures of loss ratios to the benchmark."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from volgrid.core.wording import sentences
from volgrid.evaluation.regimes import regime_ratios
from volgrid.evaluation.verdict import ranked_rows
from volgrid.report.answer import VERSUS_BENCHMARK
from volgrid.report.captions import group_label, left_out, loss_caveat, not_shown, unknown_names
from volgrid.report.figures.common import COLOURS, GREY, INK, SMALL, Drawing, LineStyle, labels_of, shown_models
from volgrid.report.figures.grid import (
    COLOUR_BAR,
    ROW,
    X_AXIS,
    by_row,
    colour_bar,
    horizon_panels,
    horizons_on_a_page,
    paged,
    panels,
    text_width,
)
from volgrid.report.figures.scales import OFF_SCALE, heatmap, number, ratio_axis
from volgrid.report.findings import DEFAULT_ASSETS, Findings, select

VERDICTS: dict[str, LineStyle] = {
    "better": {"marker": "o", "color": COLOURS[1]},
    "not separated": {"marker": "o", "color": INK, "markerfacecolor": "white"},
    "worse": {"marker": "X", "color": COLOURS[0], "markersize": 4.5, "markeredgewidth": 0},
    "benchmark": {"marker": "s", "color": INK},
}
RATIO_TICKS = (0.7, 0.85, 1, 1.2, 1 / 0.7)


def draw(findings: Findings) -> Iterator[Drawing]:
    yield leaderboard(findings)
    if len(findings.assets) > DEFAULT_ASSETS and len(shown_models(findings)) > 1:
        most = horizons_on_a_page(len(findings.horizons), len(findings.groups), ROW * len(shown_models(findings)))
        yield from paged(findings.horizons, most, partial(distribution, findings))
    yield regimes(findings)


def _axis_label(findings: Findings) -> str:
    return f"{findings.loss_label} ratio to the benchmark"


def _by_rank(findings: Findings) -> list[str]:
    shown = shown_models(findings)
    return [model for model in dict.fromkeys(findings.tables["leaderboard"]["model"]) if model in shown]


def _is_on_scale(ratios: Any) -> Any:
    return (ratios <= OFF_SCALE) & (ratios >= 1 / OFF_SCALE)


def _write_at_edge(axes: Any, row: int, ratio: float) -> None:
    x, side, text = (1, "right", f"{number(ratio)} →") if ratio > 1 else (0.01, "left", f"← {number(ratio)}")
    axes.text(x, row, text, ha=side, va="center", size=SMALL, transform=axes.get_yaxis_transform())


def leaderboard(findings: Findings) -> Drawing:
    models, table = _by_rank(findings), findings.tables["leaderboard"]
    figure, made = panels(
        [group_label(findings, group) for group in findings.boards],
        2,
        rows=labels_of(findings, models),
        xlabel=_axis_label(findings),
        legend=[
            (VERSUS_BENCHMARK[verdict], style | {"linestyle": ""})
            for verdict, style in VERDICTS.items()
            if verdict != "benchmark"
        ],
    )
    for axes, board in zip(made, findings.boards.values(), strict=True):
        board = board[board["model"].isin(models)]
        for entry in board.itertuples():
            row, style = models.index(entry.model), VERDICTS[entry.versus_benchmark]
            if _is_on_scale(entry.loss_ratio):
                axes.plot([entry.low, entry.loss_ratio, entry.high], [row] * 3, markevery=[1], **style)
            else:
                _write_at_edge(axes, row, entry.loss_ratio)
        near = board.loc[_is_on_scale(board["loss_ratio"]), ["loss_ratio", "low", "high"]]
        ratio_axis(axes, near.clip(1 / OFF_SCALE, OFF_SCALE))
    caption = sentences(
        f"Each model's {findings.loss_label} error over that of the benchmark, {findings.benchmark_label}, as a "
        "geometric mean over assets, estimators and horizons, with its 95% interval. Left of the line is better. "
        "The marker gives the verdict, which allows for the number of models and so is stricter than the interval.",
        "A ratio without an interval has too few forecasts for a test." if table["low"].isna().any() else "",
        "" if _is_on_scale(table["loss_ratio"]).all() else "A ratio far from 1 is written at the edge.",
        not_shown(findings, models=shown_models(findings)),
        left_out(findings, table),
        loss_caveat(findings),
        *unknown_names(findings),
    )
    return Drawing("leaderboard", figure, caption)


def distribution(findings: Findings, horizons: Sequence[int]) -> Drawing:
    models = [model for model in shown_models(findings) if model != findings.benchmark]
    rankings = findings.tables["rankings"]
    look = {"rows": labels_of(findings, models), "xlabel": _axis_label(findings)}
    figure, made = horizon_panels(findings.groups, findings.label, horizons, **look)
    for (estimator, horizon), axes in made.items():
        losses, board = (select(t, estimator=estimator, horizon=horizon) for t in (findings.tables["losses"], rankings))
        ratios = ranked_rows(losses, board).pivot(index="asset", columns="model", values="loss_ratio")
        _boxes(axes, ratios.reindex(columns=models))
    caption = sentences(
        f"The distribution across assets of each model's {findings.loss_label} error over that of "
        f"{findings.benchmark_label}. A "
        "box spans the quartiles around the median, its line the 5th to the 95th percentile, and dots are the assets "
        f"beyond. Left of 1 is better. Any ratio above {OFF_SCALE:g} or under 1/{OFF_SCALE:g} is marked at the edge.",
        not_shown(findings, models=shown_models(findings)),
        left_out(findings, rankings),
    )
    return Drawing("ratio_distribution", figure, caption)


def _boxes(axes: Any, ratios: pd.DataFrame) -> None:
    medians = ratios.median().to_numpy()
    for row in np.flatnonzero(np.isfinite(medians) & ~_is_on_scale(medians)):
        _write_at_edge(axes, int(row), medians[row])
    drawn = ratios.clip(1 / OFF_SCALE, OFF_SCALE).loc[:, _is_on_scale(medians)].reindex(columns=ratios.columns)
    dots = {"marker": ".", "markerfacecolor": GREY, "markeredgewidth": 0}
    look = {"color": COLOURS[5], "linecolor": INK, "linewidth": 0.6, "showcaps": False, "flierprops": dots}
    if drawn.notna().any(axis=None):
        with by_row(axes):
            sns.boxplot(drawn, orient="h", whis=(5, 95), width=0.6, ax=axes, **look)
    for marker, beyond in {">": ratios > OFF_SCALE, "<": ratios < 1 / OFF_SCALE}.items():
        edges = drawn.where(beyond).max().to_numpy()
        axes.plot(edges, np.arange(len(edges)), marker, color=GREY, markeredgewidth=0)
    ratio_axis(axes, drawn)


def regimes(findings: Findings) -> Drawing:
    models, names = _by_rank(findings), list(findings.tables["regimes"]["regime"].unique())
    labels, needed = labels_of(findings, models), len(names) * 0.42
    is_slanted = text_width(names) > 0.4
    figure, made = panels(
        [group_label(findings, group) for group in findings.boards],
        2 if text_width(labels) + 2 * needed < 6 else 1,
        rows=labels,
        xlabel="" if is_slanted else "Regime",
        below=0.2 + 0.6 * text_width(names) if is_slanted else X_AXIS,
        footer=COLOUR_BAR,
        wide=text_width(labels) + needed > 3,
    )
    colours = ScalarMappable(Normalize(*np.log([RATIO_TICKS[0], RATIO_TICKS[-1]])), "RdBu_r")
    for axes, group in zip(made, findings.boards, strict=True):
        ratios = regime_ratios(findings.ranked_in("regimes", group), findings.benchmark).reindex(
            index=models, columns=names
        )
        heatmap(axes, np.log(ratios.to_numpy()), ratios.map(number).to_numpy(), colours, names)
        if is_slanted:
            axes.tick_params("x", labelrotation=35, labelrotation_mode="xtick")
    colour_bar(figure, colours, _axis_label(findings), {np.log(r): f"{r:.3g}" for r in RATIO_TICKS}, "both")
    caption = sentences(
        f"Each model's {findings.loss_label} error over that of {findings.benchmark_label} in each regime, as a "
        "geometric mean, from all out-of-sample forecasts. Below 1 is better, and a blank has no forecasts. These "
        "means are not tested.",
        not_shown(findings, models=shown_models(findings)),
        left_out(findings, findings.tables["leaderboard"]),
    )
    return Drawing("regimes", figure, caption)
