"""The paper's tables that summarise over all assets a result that was computed on each asset by itself.

In a study of one asset, a cell holds that asset's result. With several assets, most tables give the median result, and
in parentheses a count of assets, such as the number on which the test rejects. `importance_table` gives means instead,
and `rejections_table` percentages. MCS is the model confidence set, and SPA the test of superior predictive ability.
"""

from typing import Any

import pandas as pd

from volgrid.core.wording import join_sentences
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.pair_tests import SIGNIFICANCE_LEVEL
from volgrid.evaluation.verdict import both_orders, first_tested_loss_rows
from volgrid.report.captions import input_label, left_out_note, list_all
from volgrid.report.findings import Findings, select
from volgrid.report.paper import table_notes
from volgrid.report.paper.number_formats import STARS_NOTE, format_fixed, p_value_cell, stars
from volgrid.report.paper.ranking_tables import ranked_only
from volgrid.report.paper.table_building import (
    ESTIMATOR_HORIZON,
    estimator_horizon_column,
    estimator_horizon_columns,
    estimator_horizon_rows,
    model_rows,
)
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel, TableRow

ESTIMATOR_HORIZON_MODEL = [*ESTIMATOR_HORIZON, "model"]


def _summarise(
    tests: pd.DataFrame, keys: list[str], value_column: str, p_column: str = "p_value", size: float = SIGNIFICANCE_LEVEL
) -> pd.DataFrame:
    """Aggregate the assets' tests to one row for each combination of `keys`.

    The result has the medians `value` and `p_value`, the number of assets that were `tested` (that have a p-value),
    and the number on which the test `rejected` its null hypothesis at this `size`.
    """
    flagged = tests.assign(rejected=tests[p_column] < size)
    return flagged.groupby(keys, sort=False, as_index=False).agg(
        value=(value_column, "median"),
        p_value=(p_column, "median"),
        tested=(p_column, "count"),
        rejected=("rejected", "sum"),
    )


def _summary_cell(findings: Findings, row: Any, text: str) -> TableCell:
    """The cell for a row of `_summarise`: the text, with stars for one asset or the count of rejections for several."""
    if len(findings.assets) == 1:
        return TableCell(text, stars(row.p_value))
    return TableCell(text, parenthetical=str(row.rejected) if row.tested else "")


def _summary_note(findings: Findings, summary: pd.DataFrame, hypothesis: str) -> str:
    """Explain the cells of `_summary_cell`. `hypothesis` follows "the test", as in "the test against chance"."""
    if len(findings.assets) == 1:
        explanation = f"Stars are from the test {hypothesis}: {STARS_NOTE}"
    else:
        explanation = (
            f"Each entry is a median over the {summary['tested'].max()} assets. In parentheses is the number on which "
            f"the test {hypothesis} rejects at the 5% level."
        )
    return join_sentences(
        explanation,
        "The tests are not adjusted for their number.",
        "Some tests are undefined, as when there are too few targets." if summary["tested"].nunique() > 1 else "",
        left_out_note(findings, findings.tables["rankings"]),
    )


def confidence_sets_table(findings: Findings) -> PaperTable:
    """Each model's p-value in the MCS, and the p-values of SPA and of White's reality check."""
    size = findings.scoring.mcs_size
    mcs_rows = ranked_only(findings, first_tested_loss_rows(findings.tables["mcs"]))
    mcs_summary = _summarise(mcs_rows, ESTIMATOR_HORIZON_MODEL, "p_value", size=size)
    # The rows of `spa` name no model, but `ranked_only` filters by model too. The benchmark is always ranked.
    spa_tests = ranked_only(findings, first_tested_loss_rows(findings.tables["spa"]).assign(model=findings.benchmark))

    def counted_cell(row: Any, asset_count: int) -> TableCell:
        if len(findings.assets) == 1:
            return p_value_cell(row.value)
        return p_value_cell(row.value, decimals=2)._replace(parenthetical=str(asset_count) if row.tested else "")

    def membership_cell(row: Any) -> TableCell:
        return counted_cell(row, row.tested - row.rejected)._replace(bold=row.value >= size)

    def spa_row(label: str, p_column: str) -> TableRow:
        summary = _summarise(spa_tests, ESTIMATOR_HORIZON, p_column, p_column)
        return TableRow(
            label,
            {estimator_horizon_column(findings, row): counted_cell(row, row.rejected) for row in summary.itertuples()},
        )

    counts_note = (
        f"Each is a median over the {mcs_summary['tested'].max()} assets. In parentheses is the number of assets whose "
        "set holds the model or, in the last two rows, on which the test rejects at the 5% level."
    )
    return PaperTable(
        name="confidence_sets",
        caption="Model confidence sets",
        columns=estimator_horizon_columns(findings),
        panels=[
            TablePanel("Model confidence set", estimator_horizon_rows(findings, mcs_summary, membership_cell)),
            TablePanel(
                f"Does any model beat {findings.benchmark_label}?",
                [spa_row("Hansen's SPA", "p_value"), spa_row("Reality check", "reality_check_p")],
            ),
        ],
        notes=join_sentences(
            f"p-values under the {loss_label(mcs_rows['loss'].iloc[0])} loss. A model whose p-value is {size:g} or "
            f"more, in bold, is in the {table_notes.confidence_set_name(findings)}. The last two rows have the same "
            "form and resamples. A small p-value there says that some model beats the benchmark, allowing for the "
            "number tried.",
            counts_note if len(findings.assets) > 1 else "",
            table_notes.DASH_NOTE if mcs_summary["value"].isna().any() else "",
            left_out_note(findings, findings.tables["rankings"]),
        ),
    )


def calibration_table(findings: Findings) -> PaperTable:
    """The slopes of the Mincer-Zarnowitz regressions, which are 1 for a calibrated forecast."""
    summary = _summarise(ranked_only(findings, findings.tables["calibration"]), ESTIMATOR_HORIZON_MODEL, "slope")
    rows = estimator_horizon_rows(
        findings, summary, lambda row: _summary_cell(findings, row, format_fixed(row.value, 2))
    )
    return PaperTable(
        name="calibration",
        caption="Calibration of the forecasts",
        columns=estimator_horizon_columns(findings),
        panels=[TablePanel("", rows)],
        notes=join_sentences(
            "The slope of the Mincer-Zarnowitz regression of the outcome on its forecast. Below 1, the forecasts move "
            "too much.",
            table_notes.calibration_test_note(findings),
            _summary_note(findings, summary, "of a zero intercept and a unit slope"),
        ),
    )


def direction_table(findings: Findings) -> PaperTable:
    """The percentage of forecasts that have the right direction, with the Pesaran-Timmermann test."""
    summary = _summarise(ranked_only(findings, findings.tables["direction"]), ESTIMATOR_HORIZON_MODEL, "hit_rate")
    rows = estimator_horizon_rows(
        findings, summary, lambda row: _summary_cell(findings, row, format_fixed(100 * row.value, 1))
    )
    return PaperTable(
        name="direction",
        caption="Directional accuracy",
        columns=estimator_horizon_columns(findings),
        panels=[TablePanel("", rows)],
        notes=join_sentences(
            "The percentage of forecasts that say rightly whether the target will be above its own value at the "
            "origin. The noise in an estimator makes that easy, so a model should be read against the benchmark's row.",
            table_notes.direction_test_note(findings),
            _summary_note(findings, summary, "against chance"),
        ),
    )


def multi_horizon_table(findings: Findings) -> PaperTable:
    """Quaedvlieg's statistics of uniform and of average superior predictive ability over all horizons."""
    tests = findings.comparable_rows(first_tested_loss_rows(findings.tables["multi_horizon"]))
    kinds = ("uniform", "average")
    summary = pd.concat(
        _summarise(tests, ["estimator", "model"], f"{kind}_statistic", f"{kind}_p").assign(kind=kind) for kind in kinds
    )

    def to_cells(row: Any) -> dict[TableColumn, TableCell]:
        column = TableColumn(row.kind.title(), group=findings.label(row.estimator))
        return {column: _summary_cell(findings, row, format_fixed(row.value, 2))}

    return PaperTable(
        name="multi_horizon",
        caption="Tests over all horizons",
        columns=[
            TableColumn(kind.title(), group=findings.label(name))
            for name in findings.group_by_estimator
            for kind in kinds
        ],
        panels=[TablePanel("", model_rows(findings, summary, to_cells))],
        notes=join_sentences(
            f"Quaedvlieg's one-sided statistics over the horizons {list_all(findings.horizons)}, under the "
            f"{loss_label(tests['loss'].iloc[0])} loss. A large one says that the model beats "
            f"{findings.benchmark_label} at every horizon (uniform), or in the mean over horizons (average).",
            table_notes.multi_horizon_test_note(findings),
            _summary_note(findings, summary, "of no such gain"),
        ),
    )


def importance_table(findings: Findings) -> PaperTable:
    """The percentage by which each input lowers a model's QLIKE, as a mean over assets, with a panel for each input."""
    has_several_assets = len(findings.assets) > 1
    importances = findings.tables["importance"].groupby(["input", *ESTIMATOR_HORIZON_MODEL], sort=False, as_index=False)
    summary = importances["importance"].agg(mean="mean", assets_helped=lambda values: (values > 0).sum(), assets="size")

    def to_cell(row: Any) -> TableCell:
        return TableCell(
            format_fixed(100 * row.mean, 1), parenthetical=str(row.assets_helped) if has_several_assets else ""
        )

    panels = []
    for name, results in summary.groupby("input", sort=False):
        asset_count = results["assets"].max()
        coverage = f": {asset_count} of the assets" if asset_count < len(findings.assets) else ""
        panels.append(TablePanel(input_label(name) + coverage, estimator_horizon_rows(findings, results, to_cell)))
    counts_note = "Each entry is a mean over assets, with the number on which it is positive in parentheses."
    return PaperTable(
        name="importance",
        caption="The importance of each input",
        columns=estimator_horizon_columns(findings),
        panels=panels,
        notes=join_sentences(
            "The percentage by which an input lowers a model's QLIKE loss, against the same model fitted without it.",
            counts_note if has_several_assets else "",
            "Two inputs that say the same can both look useless. These figures are not tested.",
        ),
    )


def rejections_table(findings: Findings) -> PaperTable:
    """For each model, the percentage of assets, estimators and horizons where a test against the benchmark rejects."""
    rates = {}
    for loss in findings.scoring.tested_losses:
        tests = both_orders(select(findings.tables["dm"], loss=loss))
        tests = ranked_only(findings, select(tests, rival=findings.benchmark))
        group = f"Diebold-Mariano, {loss_label(loss)}"
        rates[TableColumn("Better", group)] = _rejection_rates(tests, only_where=tests["statistic"] < 0)
        rates[TableColumn("Worse", group)] = _rejection_rates(tests, only_where=tests["statistic"] > 0)
    rates[TableColumn("Giacomini-White")] = _rejection_rates(ranked_only(findings, findings.tables["conditional"]))
    rates[TableColumn("Giacomini-Rossi")] = _rejection_rates(ranked_only(findings, findings.tables["fluctuation"]))
    results = pd.DataFrame(
        [(model, column, rate) for column, by_model in rates.items() for model, rate in by_model.items()],
        columns=["model", "column", "rate"],
    )
    rows = model_rows(findings, results, lambda row: {row.column: TableCell(format_fixed(100 * row.rate, 0))})
    return PaperTable(
        name="rejections",
        caption="Rejections across assets",
        columns=list(rates),
        panels=[TablePanel("", rows)],
        notes=join_sentences(
            f"The percentage of assets, estimators and horizons on which a test against {findings.benchmark_label} "
            f"rejects at the 5% level. Better and worse are from the {table_notes.dm_test_name(findings)}. The other "
            f"two tests are under the {findings.loss_label} loss, and do not say which model is ahead. Giacomini-Rossi "
            "has a cosine variance, and Giacomini-White is made as follows.",
            table_notes.conditional_test_note(findings),
            "Nothing is adjusted for the number of tests, and assets share their bad days, so these shares describe "
            "the tests and are not themselves one.",
            left_out_note(findings, findings.tables["rankings"]),
        ),
    )


def _rejection_rates(tests: pd.DataFrame, only_where: pd.Series | bool = True) -> pd.Series:
    """Return the share of each model's tests that reject, ignoring tests without a p-value.

    A rejection counts only in the rows where `only_where` is true, but the other rows stay in the denominator.
    """
    rejected = (tests["p_value"] < SIGNIFICANCE_LEVEL) & only_where
    return rejected.astype(float).where(tests["p_value"].notna()).groupby(tests["model"]).mean()
