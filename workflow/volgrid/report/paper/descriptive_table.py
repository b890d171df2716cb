"""The paper's table of descriptive statistics: moments and tests of the returns and of each variance estimator."""

from typing import Any

from volgrid.core.wording import format_count, join_sentences
from volgrid.report.captions import not_shown_note
from volgrid.report.findings import Findings, select
from volgrid.report.paper.number_formats import format_fixed, format_significant, p_value_cell
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel, TableRow

# The factors that put returns into percent, and variances into squared percent.
UNIT_FACTORS = {"return": 100, "variance": 1e4, "log_variance": 1}
# Below this, three decimals would leave a statistic with one significant digit or none.
MIN_FIXED_VALUE = 0.01
COUNT_COLUMN = TableColumn("Obs.")
# The printed column for each statistic of the table `descriptive`. Only `LEVEL_COLUMNS` are in the series' units.
LEVEL_COLUMNS = {
    "mean": TableColumn("Mean"),
    "sd": TableColumn("SD"),
    "min": TableColumn("Min"),
    "max": TableColumn("Max"),
}
SHAPE_COLUMNS = {
    "skewness": TableColumn("Skew"),
    "excess_kurtosis": TableColumn("Kurt."),
    "acf_1": TableColumn("AC(1)"),
}
TEST_COLUMNS = {
    "jarque_bera_p": TableColumn("JB", group="p-value"),
    "ljung_box_p": TableColumn("LB", group="p-value"),
    "adf_p": TableColumn("ADF", group="p-value"),
}


def descriptive_table(findings: Findings) -> PaperTable:
    """A panel for each of the few assets that the paper features.

    If the study has further assets, a panel of medians over all assets comes first.
    """
    statistics = findings.tables["descriptive"]
    statistics = statistics[statistics["asset"].isin(list(findings.assets))]
    panels = []
    if len(findings.featured_assets) < len(findings.assets):
        medians = statistics.groupby(["estimator", "series"], sort=False, as_index=False).median(numeric_only=True)
        title = f"Median over the {format_count(len(findings.assets), 'asset')}, where they have the series"
        panels.append(TablePanel(title, [_series_row(findings, row, with_tests=False) for row in medians.itertuples()]))
    for asset in findings.featured_assets:
        facts = findings.assets[asset]
        title = f"{findings.asset_label(asset)}, {facts.first:%Y-%m-%d} to {facts.last:%Y-%m-%d}"
        rows = [_series_row(findings, row, with_tests=True) for row in select(statistics, asset=asset).itertuples()]
        panels.append(TablePanel(title, rows))
    return PaperTable(
        name="descriptive",
        caption="Descriptive statistics",
        row_heading="Series",
        columns=[COUNT_COLUMN, *LEVEL_COLUMNS.values(), *SHAPE_COLUMNS.values(), *TEST_COLUMNS.values()],
        panels=panels,
        notes=join_sentences(
            "Log returns are in percent." if (statistics["series"] == "return").any() else "",
            "Variances are in squared percent per period. Their logarithms are of squared log returns, after a floor. "
            "Kurtosis is in excess of the normal's, and AC(1) is the first autocorrelation. JB is the Jarque-Bera test "
            "of normality, LB the Ljung-Box test with 20 lags, and ADF the augmented Dickey-Fuller test of a unit "
            "root.",
            not_shown_note(findings, assets=findings.featured_assets, opening="Not shown singly"),
        ),
    )


def _series_row(findings: Findings, row: Any, with_tests: bool) -> TableRow:
    """The statistics of one series: the returns, a variance estimator, or its logarithm."""
    cells = {COUNT_COLUMN: TableCell(f"{row.n:.0f}")}
    for name, column in LEVEL_COLUMNS.items():
        value = UNIT_FACTORS[row.series] * getattr(row, name)
        # The smallest variance is usually next to zero, and its digits say nothing.
        needs_more_digits = name != "min" and abs(value) < MIN_FIXED_VALUE
        cells[column] = TableCell(format_significant(value) if needs_more_digits else format_fixed(value))
    cells |= {column: TableCell(format_fixed(getattr(row, name), 2)) for name, column in SHAPE_COLUMNS.items()}
    if with_tests:
        cells |= {column: p_value_cell(getattr(row, name)) for name, column in TEST_COLUMNS.items()}
    if row.series == "return":
        return TableRow("Return", cells)
    return TableRow(findings.label(row.estimator) + (", log" if row.series == "log_variance" else ""), cells)
