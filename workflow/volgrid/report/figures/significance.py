"""Diebold-Mariano matrices."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from volgrid.evaluation.explain import both_orders
from volgrid.evaluation.losses import LOSS_NAMES
from volgrid.report.captions import group_label, left_out, not_shown, spread
from volgrid.report.figures.common import Drawing, labels_of, shown_models
from volgrid.report.figures.grid import COLOUR_BAR, PAGE_HEIGHT, PAGE_WIDTH, ROW, colour_bar, panels, text_width
from volgrid.report.figures.scales import heatmap
from volgrid.report.findings import Findings, ranked_rows
from volgrid.wording import sentences

CELL_WIDTH = 0.215
MOST_PANELS = 6


class Look(NamedTuple):
    column: str
    label: str
    colours: str
    ticks: tuple[float, ...]
    extend: str
    spell: Callable[[float], str]


def _statistic(value: float) -> str:
    return f"{value:z.{0 if abs(value) >= 9.95 else 1}f}".replace("-", "−")


def _p_value(value: float) -> str:
    return "<.01" if value < 0.01 else f"{value:.2f}".removeprefix("0")


STATISTIC = Look(
    "statistic", "DM statistic (negative: the row is better)", "RdBu_r", (-6, -4, -2, 0, 2, 4, 6), "both", _statistic
)
P_VALUE = Look("p_value", "p-value", "Greens_r", (0, 0.05, 0.1, 0.15, 0.2), "max", _p_value)


def draw(findings: Findings) -> Iterator[Drawing]:
    for group, board in findings.boards.items():
        models = shown_models(findings, among=list(board["model"]))
        if len(models) < 2:
            continue
        tests = ranked_rows(both_orders(findings.in_group(findings.tables["dm"], group)), board)
        labels = [f"{label} ({i})" for i, label in enumerate(labels_of(findings, models), 1)]
        columns = int(np.clip((PAGE_WIDTH - text_width(labels)) // (CELL_WIDTH * len(models) + 0.2), 1, 3))
        room = min(columns * max(int(PAGE_HEIGHT // (ROW * len(models) + 0.65)), 1), MOST_PANELS)
        horizons = spread(findings.horizons, max(room - 1, 1))
        parts = {f"h = {horizon}": tests[tests["horizon"] == horizon] for horizon in horizons}
        parts |= {"Mean over all horizons": tests} if len(findings.horizons) > 1 else {}
        columns = min(columns, 2) if len(parts) == 4 else columns

        scope = (
            f"under {LOSS_NAMES[tests['loss'].iloc[0]]}, as means over assets and over {group_label(findings, group)}."
        )
        rest = sentences(not_shown(findings, models=models, horizons=horizons), left_out(findings, board))
        meanings = {
            STATISTIC: f"statistics {scope} Negative (blue) means that the row's model has a lower loss than the "
            "column's. Beyond about 2 a single test is significant, but a mean of several is not itself a test. A "
            "blank is undefined.",
            P_VALUE: f"p-values {scope} Dark cells are small. A mean of p-values describes the tests and is not "
            "itself one.",
        }
        for look, meaning in meanings.items():
            figure = _matrices(parts, models, labels, columns, look)
            yield Drawing(f"dm_{look.column}s_{group}", figure, sentences("Diebold-Mariano", meaning, rest))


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
