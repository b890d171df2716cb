"""Heatmaps of the Diebold-Mariano tests between all pairs of models.

Each group of estimators in the leaderboard gets one figure of the statistics and one of the p-values. A figure has a
matrix of models by models for each horizon and, if there are several horizons, one more for all of them together. An
entry is a mean over the group's estimators and the assets in its ranking.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.wording import join_sentences
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.verdict import both_orders, ranked_rows
from volgrid.report.captions import dm_variance_name, group_label, left_out_note, not_shown_note
from volgrid.report.figures.drawing import Drawing
from volgrid.report.figures.grid import (
    LINE_HEIGHT_INCHES,
    PAGE_HEIGHT_INCHES,
    PAGE_WIDTH_INCHES,
    ROW_PANEL_GAP_INCHES,
    ColourScale,
    panel_grid,
    text_width,
)
from volgrid.report.figures.horizon_pages import paginate
from volgrid.report.figures.model_display import shown_models
from volgrid.report.figures.scales import draw_heatmap
from volgrid.report.findings import Findings, select

# The width that a cell needs for four characters, such as "-2.6".
CELL_WIDTH_INCHES = 0.215
# The height that a matrix needs for its title, its x axis and its share of the colour bar.
MATRIX_FRAME_INCHES = 0.65
# The most matrices side by side, however small they are.
MAX_MATRIX_COLUMNS = 3
# The most matrices in one figure. Further horizons continue in another.
MAX_MATRICES = 6
# A single matrix of more models than this is too wide for one column of a journal.
MAX_MODELS_IN_NARROW_FIGURE = 7


class DmQuantity(NamedTuple):
    """What the cells of one figure show: the statistic or the p-value."""

    # The quantity's column in the table `dm`.
    column: str
    colour_scale: ColourScale
    format_cell: Callable[[float], str]
    # The caption's name for the values, and its advice on how to read them.
    plural_name: str
    explanation: str


def _format_statistic(value: float) -> str:
    """One decimal, or none if the value rounds to 10 or more."""
    return f"{value:z.{0 if abs(value) >= 9.95 else 1}f}".replace("-", "−")


def _format_p_value(value: float) -> str:
    return "<.01" if value < 0.01 else f"{value:.2f}".removeprefix("0")


QUANTITIES = (
    DmQuantity(
        column="statistic",
        colour_scale=ColourScale(
            colormap="RdBu_r",
            label="DM statistic (negative: the row is better)",
            ticks={-6: "−6", -4: "−4", -2: "−2", 0: "0", 2: "2", 4: "4", 6: "6"},
            extend="both",
        ),
        format_cell=_format_statistic,
        plural_name="statistics",
        explanation="Negative (blue) means that the row's model has a lower error than the column's. Beyond about 2 a "
        "single test is significant, but a mean of several is not itself a test. A blank is undefined.",
    ),
    DmQuantity(
        column="p_value",
        colour_scale=ColourScale(
            colormap="Greens_r",
            label="p-value",
            ticks={0: "0", 0.05: "0.05", 0.1: "0.1", 0.15: "0.15", 0.2: "0.2"},
            extend="max",
        ),
        format_cell=_format_p_value,
        plural_name="p-values",
        explanation="Dark cells are small. A mean of p-values describes the tests and is not itself one.",
    ),
)


def draw(findings: Findings) -> Iterator[Drawing]:
    for group, ranking in findings.leaderboards.items():
        models = shown_models(findings, among=list(ranking["model"]))
        if len(models) < 2:
            continue
        tests = ranked_rows(both_orders(findings.rows_in_group(findings.tables["dm"], group)), ranking)
        # None stands for the mean over all horizons.
        horizons: Sequence[int | None] = [*findings.horizons, None] if len(findings.horizons) > 1 else findings.horizons
        matrix_rows = max(int(PAGE_HEIGHT_INCHES // (LINE_HEIGHT_INCHES * len(models) + MATRIX_FRAME_INCHES)), 1)
        per_page = min(_matrices_across(findings, models) * matrix_rows, MAX_MATRICES)
        for quantity in QUANTITIES:
            yield from paginate(horizons, per_page, partial(_draw_matrices, findings, group, tests, models, quantity))


def _draw_matrices(
    findings: Findings,
    group: str,
    tests: pd.DataFrame,
    models: list[str],
    quantity: DmQuantity,
    horizons: Sequence[int | None],
) -> Drawing:
    """One figure, with a matrix for each horizon. The horizon None stands for the mean over all of them."""
    columns = _matrices_across(findings, models)
    figure, panels = panel_grid(
        ["Mean over all horizons" if horizon is None else f"Horizon {horizon}" for horizon in horizons],
        columns=min(columns, 2) if len(horizons) == 4 else columns,  # Four matrices look better as a square.
        row_labels=_numbered_labels(findings, models),
        xlabel="Compared with",
        colour_scale=quantity.colour_scale,
        full_width=len(models) > MAX_MODELS_IN_NARROW_FIGURE,
    )
    column_labels = [f"({number})" for number in range(1, len(models) + 1)]
    for axes, horizon in zip(panels, horizons, strict=True):
        averaged_tests = tests if horizon is None else select(tests, horizon=horizon)
        means = averaged_tests.groupby(["model", "rival"])[quantity.column].mean().unstack()
        values = means.reindex(index=models, columns=models).to_numpy(dtype=float)
        texts = [[quantity.format_cell(value) if np.isfinite(value) else "" for value in row] for row in values]
        draw_heatmap(axes, values, texts, quantity.colour_scale, column_labels)
    caption = join_sentences(
        f"Diebold-Mariano {quantity.plural_name} under the {loss_label(tests['loss'].iloc[0])} error, as means over "
        f"assets and over {group_label(findings, group)}. The tests have the {dm_variance_name(findings)}.",
        quantity.explanation,
        not_shown_note(findings, models=models),
        left_out_note(findings, findings.leaderboards[group]),
    )
    return Drawing(f"dm_{quantity.column}s_{group}", figure, caption)


def _numbered_labels(findings: Findings, models: list[str]) -> list[str]:
    """Row labels such as "garch (3)". The narrow columns show only the numbers."""
    return [f"{findings.label(model)} ({number})" for number, model in enumerate(models, 1)]


def _matrices_across(findings: Findings, models: list[str]) -> int:
    """The number of matrices that fit side by side on a page."""
    room = PAGE_WIDTH_INCHES - text_width(_numbered_labels(findings, models))
    return int(np.clip(room // (CELL_WIDTH_INCHES * len(models) + ROW_PANEL_GAP_INCHES), 1, MAX_MATRIX_COLUMNS))
