"""Diebold-Mariano matrices."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from volgrid.core.wording import sentences
from volgrid.evaluation.explain import both_orders
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.verdict import ranked_rows
from volgrid.report.captions import dm_variance, group_label, left_out, not_shown
from volgrid.report.figures.common import Drawing, labels_of, shown_models
from volgrid.report.figures.grid import COLOUR_BAR, PAGE_HEIGHT, PAGE_WIDTH, ROW, colour_bar, paged, panels, text_width
from volgrid.report.figures.scales import heatmap
from volgrid.report.findings import Findings

CELL_WIDTH = 0.215
MOST_PANELS = 6


class Look(NamedTuple):
    column: str
    label: str
    colours: str
    ticks: tuple[float, ...]
    extend: str
    spell: Callable[[float], str]
    plural: str
    meaning: str


def _statistic(value: float) -> str:
    return f"{value:z.{0 if abs(value) >= 9.95 else 1}f}".replace("-", "−")


def _p_value(value: float) -> str:
    return "<.01" if value < 0.01 else f"{value:.2f}".removeprefix("0")


STATISTIC = Look(
    "statistic",
    "DM statistic (negative: the row is better)",
    "RdBu_r",
    (-6, -4, -2, 0, 2, 4, 6),
    "both",
    _statistic,
    "statistics",
    "Negative (blue) means that the row's model has a lower error than the column's. Beyond about 2 a single test is "
    "significant, but a mean of several is not itself a test. A blank is undefined.",
)
P_VALUE = Look(
    "p_value",
    "p-value",
    "Greens_r",
    (0, 0.05, 0.1, 0.15, 0.2),
    "max",
    _p_value,
    "p-values",
    "Dark cells are small. A mean of p-values describes the tests and is not itself one.",
)


def draw(findings: Findings) -> Iterator[Drawing]:
    for group, board in findings.boards.items():
        models = shown_models(findings, among=list(board["model"]))
        if len(models) < 2:
            continue
        tests = ranked_rows(both_orders(findings.in_group(findings.tables["dm"], group)), board)
        columns = _columns(findings, models)
        room = min(columns * max(int(PAGE_HEIGHT // (ROW * len(models) + 0.65)), 1), MOST_PANELS)
        # Zero stands for the mean over all horizons.
        horizons = findings.horizons + [0] * (len(findings.horizons) > 1)
        for look in (STATISTIC, P_VALUE):
            yield from paged(horizons, room, partial(_drawing, findings, group, tests, models, look))


def _labels(findings: Findings, models: list[str]) -> list[str]:
    return [f"{label} ({i})" for i, label in enumerate(labels_of(findings, models), 1)]


def _columns(findings: Findings, models: list[str]) -> int:
    room = PAGE_WIDTH - text_width(_labels(findings, models))
    return int(np.clip(room // (CELL_WIDTH * len(models) + 0.2), 1, 3))


def _drawing(
    findings: Findings, group: str, tests: pd.DataFrame, models: list[str], look: Look, horizons: Sequence[int]
) -> Drawing:
    parts = {f"Horizon {horizon}": tests[tests["horizon"] == horizon] for horizon in horizons if horizon}
    parts |= {"Mean over all horizons": tests} if 0 in horizons else {}
    columns = min(_columns(findings, models), 2 if len(parts) == 4 else 3)
    caption = sentences(
        f"Diebold-Mariano {look.plural} under the {loss_label(tests['loss'].iloc[0])} error, as means over assets and "
        f"over {group_label(findings, group)}. The tests have the {dm_variance(findings)}.",
        look.meaning,
        not_shown(findings, models=models),
        left_out(findings, findings.boards[group]),
    )
    figure = _matrices(parts, models, _labels(findings, models), columns, look)
    return Drawing(f"dm_{look.column}s_{group}", figure, caption)


def _matrices(parts: dict[str, pd.DataFrame], models: list[str], labels: list[str], columns: int, look: Look) -> Figure:
    figure, made = panels(
        list(parts), columns, rows=labels, xlabel="Compared with", footer=COLOUR_BAR, wide=len(models) > 7
    )
    colours = ScalarMappable(Normalize(look.ticks[0], look.ticks[-1]), look.colours)
    for axes, part in zip(made, parts.values(), strict=True):
        means = part.groupby(["model", "rival"])[look.column].mean().unstack()
        values = means.reindex(index=models, columns=models).to_numpy(dtype=float)
        texts = [[look.spell(v) if np.isfinite(v) else "" for v in row] for row in values]
        heatmap(axes, values, texts, colours, [f"({i})" for i in range(1, len(models) + 1)])
    colour_bar(figure, colours, look.label, {tick: f"{tick:g}".replace("-", "−") for tick in look.ticks}, look.extend)
    return figure
