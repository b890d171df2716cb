"""The appendix's tables of one asset's losses: their means, their ratios to the benchmark, and tests between models.

The stars here come from single Diebold-Mariano tests, unlike the stars in `ranking_tables`, which allow for the number
of models. MCS is the model confidence set, and "targets" are the realized variances that were forecast.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from volgrid.core.wording import join_sentences
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.losses import LOSS_LABELS, LOSSES, SHOWN_LOSSES
from volgrid.evaluation.verdict import both_orders
from volgrid.report.captions import not_shown_note
from volgrid.report.findings import Findings, select
from volgrid.report.latex import Markup
from volgrid.report.paper import table_notes
from volgrid.report.paper.number_formats import STARS_NOTE, format_fixed, format_significant, starred_cell, stars
from volgrid.report.paper.table_building import (
    ESTIMATOR_HORIZON,
    asset_table,
    estimator_horizon_columns,
    estimator_horizon_rows,
    horizon_column,
    mark_lowest,
    model_rows,
)
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel, TableRow

# The matrices of tests and the table of regimes would be very large with every horizon, so they show only this many.
MAX_SAMPLED_HORIZONS = 3
UNADJUSTED_NOTE = (
    "They are not adjusted for the number of comparisons, so they are less strict than the ranking's stars."
)


def asset_tables(findings: Findings, asset: str) -> Iterator[PaperTable]:
    yield losses_table(findings, asset)
    if len(findings.models) > 1:
        yield from (ratios_table(findings, asset, loss) for loss in findings.scoring.tested_losses)
        yield from (dm_table(findings, asset, loss) for loss in findings.scoring.tested_losses)
        yield regimes_table(findings, asset)


def losses_table(findings: Findings, asset: str) -> PaperTable:
    """Each model's mean loss by estimator and horizon, with a panel for each loss function."""
    losses = select(findings.tables["losses"], asset=asset)
    return asset_table(
        findings,
        asset,
        name="losses",
        caption="Out-of-sample losses",
        columns=estimator_horizon_columns(findings),
        panels=[_loss_panel(findings, losses, loss) for loss in SHOWN_LOSSES],
        notes=join_sentences(
            "Mean losses, with the lowest of each column in bold. Variances are squared log returns per period. MAPE "
            "is a fraction of the realized variance; it and the log errors use the periods in which that is positive.",
            table_notes.target_note(findings),
            table_notes.sample_note(findings, asset),
            table_notes.adjusted_forecasts_note(findings, losses),
        ),
    )


def _loss_panel(findings: Findings, losses: pd.DataFrame, loss: str) -> TablePanel:
    """The panel of the column `loss` of one asset's `losses`.

    A loss in units of variance is tiny, so it is divided by the power of ten that puts its median from 1 to 10.
    """
    median = losses[loss].median()
    exponent = math.floor(math.log10(median)) if LOSSES[loss].in_variance_units and 0 < median < math.inf else 0
    scaled = mark_lowest(losses.assign(value=losses[loss] / 10.0**exponent), "value", ESTIMATOR_HORIZON)
    return TablePanel(
        title=Markup(rf"{LOSS_LABELS[loss]}, in units of $10^{{{exponent}}}$") if exponent else LOSS_LABELS[loss],
        rows=estimator_horizon_rows(
            findings, scaled, lambda row: TableCell(format_significant(row.value), bold=row.is_lowest)
        ),
    )


def ratios_table(findings: Findings, asset: str, loss: str) -> PaperTable:
    """Each model's loss over the benchmark's, with Diebold-Mariano stars and a dagger for a model in the MCS."""
    keys = [*ESTIMATOR_HORIZON, "model"]
    losses = select(findings.tables["losses"], asset=asset)
    benchmark_losses = select(losses, model=findings.benchmark).rename(columns={loss: "benchmark_loss"})
    tests = select(_dm_tests(findings, asset, loss), rival=findings.benchmark)
    mcs_rows = select(findings.tables["mcs"], asset=asset, loss=loss)
    results = (
        losses[[*keys, loss]]
        .merge(benchmark_losses[[*ESTIMATOR_HORIZON, "benchmark_loss"]])
        .merge(tests[[*keys, "p_value"]], how="left")
        .merge(mcs_rows[keys].assign(in_mcs=mcs_rows["included"] & mcs_rows["p_value"].notna()))
        .assign(ratio=lambda merged: merged[loss] / merged["benchmark_loss"])
    )

    def to_cell(row: Any) -> TableCell:
        return TableCell(format_fixed(row.ratio), stars(row.p_value) + ("†" if row.in_mcs else ""), row.is_lowest)

    return asset_table(
        findings,
        asset,
        name=f"ratios_{loss}",
        caption=f"{loss_label(loss)} loss relative to {findings.benchmark_label}",
        columns=estimator_horizon_columns(findings),
        panels=[
            TablePanel("", estimator_horizon_rows(findings, mark_lowest(results, loss, ESTIMATOR_HORIZON), to_cell))
        ],
        notes=join_sentences(
            f"Each model's {loss_label(loss)} loss over that of {findings.benchmark_label}, with the lowest in bold. "
            f"Stars are from the {table_notes.dm_test_name(findings)} against {findings.benchmark_label}:",
            STARS_NOTE,
            UNADJUSTED_NOTE,
            f"† marks the {table_notes.confidence_set_name(findings)} under that loss.",
            "Some of the tests are undefined, and give no star." if tests["p_value"].isna().any() else "",
            table_notes.target_note(findings),
            table_notes.sample_note(findings, asset),
            table_notes.adjusted_forecasts_note(findings, losses),
        ),
    )


def dm_table(findings: Findings, asset: str, loss: str) -> PaperTable:
    """The lower triangle of the matrix of Diebold-Mariano statistics, with a panel for each estimator and horizon."""
    tests = _dm_tests(findings, asset, loss)
    horizons = _sampled_horizons(findings)
    # The columns are headed only by the models' numbers, which the row labels explain.
    numbers = {model: number for number, model in enumerate(findings.models, 1)}
    columns = {model: TableColumn(f"({number})") for model, number in numbers.items()}
    panels = []
    for (estimator, horizon), slice_tests in tests[tests["horizon"].isin(horizons)].groupby(
        ESTIMATOR_HORIZON, sort=False
    ):
        # A blank on the diagonal keeps the first model's row, which has no test of its own, from being dropped.
        cells = {model: {columns[model]: TableCell(" ", is_text=True)} for model in findings.models}
        for test in slice_tests.itertuples():
            if numbers[test.rival] < numbers[test.model]:
                cells[test.model][columns[test.rival]] = starred_cell(test.statistic, test.p_value)
        rows = [TableRow(f"({numbers[model]}) {findings.label(model)}", cells[model]) for model in findings.models]
        panels.append(TablePanel(f"{findings.label(estimator)}, h = {horizon}", rows))
    return asset_table(
        findings,
        asset,
        name=f"dm_{loss}",
        caption=f"Diebold-Mariano tests under the {loss_label(loss)} loss",
        columns=list(columns.values())[:-1],  # The last model's column would hold only its diagonal.
        panels=panels,
        notes=join_sentences(
            f"Statistics of the {table_notes.dm_test_name(findings)} of equal {loss_label(loss)} loss. A negative one "
            "means that the row's model has a lower loss than the column's.",
            STARS_NOTE,
            UNADJUSTED_NOTE,
            table_notes.DASH_NOTE if tests["statistic"].isna().any() else "",
            not_shown_note(findings, horizons=horizons),
        ),
    )


def regimes_table(findings: Findings, asset: str) -> PaperTable:
    """Loss ratios by regime and horizon, in a panel for each estimator. A panel's last row counts the forecasts."""
    results = select(findings.tables["regimes"], asset=asset)
    horizons = _sampled_horizons(findings)
    has_forecasts = results.groupby("regime")["n"].transform("max") > 0
    shown = mark_lowest(
        results[results["horizon"].isin(horizons) & has_forecasts], "loss_ratio", [*ESTIMATOR_HORIZON, "regime"]
    )

    def to_cells(row: Any) -> dict[TableColumn, TableCell]:
        cell = TableCell(format_fixed(row.loss_ratio), stars(row.p_value), row.is_lowest)
        return {horizon_column(row.regime, row.horizon): cell}

    panels = []
    for estimator, ratios in shown.groupby("estimator", sort=False):
        target_counts = {
            horizon_column(row.regime, row.horizon): TableCell(str(row.n))
            for row in select(ratios, model=findings.benchmark).itertuples()
        }
        rows = [*model_rows(findings, ratios, to_cells), TableRow("Targets", target_counts)]
        panels.append(TablePanel(findings.label(estimator), rows))
    regimes = results["regime"].unique()
    return asset_table(
        findings,
        asset,
        name="regimes",
        caption=f"{findings.loss_label} ratios by regime",
        columns=[horizon_column(regime, horizon) for regime in regimes for horizon in horizons],
        panels=panels,
        notes=join_sentences(
            f"Each model's {findings.loss_label} loss over that of {findings.benchmark_label}, with the lowest in "
            f"bold. Stars are from the {table_notes.dm_test_name(findings)} within the regime, with no adjustment for "
            "the number of models or regimes:",
            STARS_NOTE,
            table_notes.regime_note(findings),
            "A regime without forecasts is left out." if shown["regime"].nunique() < len(regimes) else "",
            not_shown_note(findings, horizons=horizons),
        ),
    )


def _dm_tests(findings: Findings, asset: str, loss: str) -> pd.DataFrame:
    """The asset's tests, each listed from both sides. The `statistic` is negative if `model` beats `rival`."""
    return both_orders(select(findings.tables["dm"], asset=asset, loss=loss))


def _sampled_horizons(findings: Findings) -> list[int]:
    """A few of the study's horizons, evenly spread from the first to the last."""
    positions = np.linspace(0, len(findings.horizons) - 1, MAX_SAMPLED_HORIZONS).round().astype(int)
    return [findings.horizons[position] for position in np.unique(positions)]
