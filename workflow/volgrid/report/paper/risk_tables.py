"""The appendix's tables of VaR and expected shortfall backtests, and of a volatility-targeting strategy.

Each table comes in two forms, for one asset and as a summary over all assets. Both are made from the result tables
`risk` and `targeting`, which a study without prices lacks. A row with `n` = 0 could not be backtested, usually for lack
of forecasts. A VaR's `level` is the probability with which it should be exceeded, such as 0.01.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from volgrid.core.wording import format_count, join_sentences
from volgrid.evaluation.asset_backtests import BUY_AND_HOLD
from volgrid.evaluation.pair_tests import SIGNIFICANCE_LEVEL
from volgrid.evaluation.ranking import balanced_rows
from volgrid.report.captions import not_shown_note
from volgrid.report.findings import Findings, select
from volgrid.report.paper.number_formats import STARS_NOTE, format_fixed, p_value_cell, stars
from volgrid.report.paper.table_building import ESTIMATOR_HORIZON, asset_table, mark_lowest, model_rows
from volgrid.report.paper.table_notes import DASH_NOTE, dm_test_name
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel

# The heading for each backtest's p-value: unconditional and conditional coverage, dynamic quantile, and shortfall.
BACKTEST_HEADINGS = {"kupiec_p": "UC", "christoffersen_p": "CC", "dq_p": "DQ", "es_p": "ES"}
STRATEGY_COLUMNS = [
    TableColumn(heading)
    for heading in ("Return (%)", "Volatility (%)", "Sharpe ratio", "Drawdown (%)", "Turnover", "Fee (bp)")
]


def asset_tables(findings: Findings, asset: str) -> Iterator[PaperTable]:
    for name, make_table in {"risk": backtest_table, "targeting": targeting_table}.items():
        if name in findings.tables:
            results = select(findings.tables[name], asset=asset)
            if (results["n"] > 0).any():
                yield make_table(findings, asset, results)


def summary_tables(findings: Findings) -> Iterator[PaperTable]:
    for name, make_table in {"risk": backtest_summary_table, "targeting": targeting_summary_table}.items():
        if name in findings.tables and (findings.tables[name]["n"] > 0).any():
            yield make_table(findings, findings.tables[name].query("n > 0"))


def backtest_table(findings: Findings, asset: str, backtests: pd.DataFrame) -> PaperTable:
    """At each VaR level: a model's violation rate, the p-values of four backtests, and its Fissler-Ziegel loss."""

    def to_cells(row: Any) -> dict[TableColumn, TableCell]:
        cells = [
            TableCell(format_fixed(100 * row.violation_rate, 2)),
            *(p_value_cell(getattr(row, test)) for test in BACKTEST_HEADINGS),
            TableCell(format_fixed(row.fz_loss), stars(row.fz_p), row.is_lowest),
        ]
        return dict(zip(_level_columns(row.level, "FZ"), cells, strict=True))

    backtests = mark_lowest(backtests, "fz_loss", [*ESTIMATOR_HORIZON, "level"])
    return asset_table(
        findings,
        asset,
        name="risk",
        caption="Backtests of value at risk and expected shortfall",
        columns=[column for level in findings.scoring.risk.levels for column in _level_columns(level, "FZ")],
        panels=[
            TablePanel(_backtest_title(findings, estimator, horizon), model_rows(findings, results, to_cells))
            for (estimator, horizon), results in backtests.groupby(ESTIMATOR_HORIZON, sort=False)
        ],
        notes=join_sentences(
            "Rate is the percentage of losses beyond the VaR, over at most "
            f"{format_count(backtests['n'].max(), 'origin')}. The next four columns are p-values.",
            _backtests_note(findings),
            "FZ is the Fissler-Ziegel loss of VaR and ES together, with the lowest in bold. Its stars are from the "
            f"{dm_test_name(findings)} against {findings.benchmark_label}:",
            STARS_NOTE,
            DASH_NOTE if (backtests["n"] == 0).any() else "",
        ),
    )


def backtest_summary_table(findings: Findings, backtests: pd.DataFrame) -> PaperTable:
    """At each VaR level: a model's mean violation rate, and the number of assets on which each backtest rejects it."""

    def to_cells(row: Any) -> dict[TableColumn, TableCell]:
        cells = [
            TableCell(format_fixed(100 * row.mean_rate, 2)),
            *(TableCell(f"{getattr(row, test)}/{row.assets}") for test in BACKTEST_HEADINGS),
        ]
        return dict(zip(_level_columns(row.level), cells, strict=True))

    # `balanced_rows` drops failed models or assets until all the remaining models have the same assets.
    comparable = pd.concat(balanced_rows(results) for _, results in backtests.groupby(ESTIMATOR_HORIZON, sort=False))
    panels = []
    for (estimator, horizon), results in comparable.groupby(ESTIMATOR_HORIZON, sort=False):
        rejections = results.assign(**{test: results[test] < SIGNIFICANCE_LEVEL for test in BACKTEST_HEADINGS})
        totals = rejections.groupby(["model", "level"], as_index=False).agg(
            mean_rate=("violation_rate", "mean"),
            assets=("n", "size"),
            **{test: (test, "sum") for test in BACKTEST_HEADINGS},
        )
        panels.append(TablePanel(_backtest_title(findings, estimator, horizon), model_rows(findings, totals, to_cells)))
    return PaperTable(
        name="risk",
        caption="Backtests of value at risk and expected shortfall across assets",
        columns=[column for level in findings.scoring.risk.levels for column in _level_columns(level)],
        panels=panels,
        notes=join_sentences(
            "Rate is the percentage of losses beyond the VaR, as a mean over assets. The other columns count the "
            "assets on which a test rejects at the 5% level.",
            _backtests_note(findings),
            _comparable_note(findings, comparable),
        ),
    )


def _level_columns(level: float, *further_headings: str) -> list[TableColumn]:
    headings = ["Rate", *BACKTEST_HEADINGS.values(), *further_headings]
    return [TableColumn(heading, group=f"{100 * level:.4g}% VaR") for heading in headings]


def _backtest_title(findings: Findings, estimator: str, horizon: int) -> str:
    return f"{findings.label(estimator)}, returns over {format_count(horizon, 'period')}"


def _backtests_note(findings: Findings) -> str:
    is_classic = findings.scoring.quantile_test == "classic"
    return (
        "UC is Kupiec's test of that rate, CC Christoffersen's of the rate and independence together, and ES Du and "
        "Escanciano's of the expected shortfall. Beyond one period, these allow for the overlap of returns. DQ is "
        "Engle and Manganelli's test with four lags and the VaR, on returns that do not overlap. "
        f"Its p-value is {'chi-squared, as in the textbook' if is_classic else 'simulated for the sample size'}."
    )


def targeting_table(findings: Findings, asset: str, strategies: pd.DataFrame) -> PaperTable:
    """The performance of a position that is scaled to a target volatility by each model's forecasts."""

    return asset_table(
        findings,
        asset,
        name="targeting",
        caption="Volatility targeting",
        columns=STRATEGY_COLUMNS,
        panels=[
            TablePanel(
                findings.label(estimator),
                model_rows(findings, results, lambda row: _targeting_cells(row, stars(row.sharpe_p))),
            )
            for estimator, results in strategies.groupby("estimator", sort=False)
        ],
        notes=join_sentences(
            _targeting_note(findings),
            "Stars are from a two-sided test that the Sharpe ratio equals the benchmark's:",
            STARS_NOTE,
            DASH_NOTE if (strategies["n"] == 0).any() else "",
        ),
    )


def targeting_summary_table(findings: Findings, strategies: pd.DataFrame) -> PaperTable:
    """The columns of `targeting_table`, as medians over assets."""
    comparable = pd.concat(balanced_rows(results) for _, results in strategies.groupby("estimator", sort=False))
    panels = []
    for estimator, results in comparable.groupby("estimator", sort=False):
        medians = results.groupby("model", as_index=False).median(numeric_only=True)
        title = f"{findings.label(estimator)}: {format_count(results['asset'].nunique(), 'asset')}"
        panels.append(TablePanel(title, model_rows(findings, medians, _targeting_cells)))
    return PaperTable(
        name="targeting",
        caption="Volatility targeting across assets",
        columns=STRATEGY_COLUMNS,
        panels=panels,
        notes=join_sentences(
            "Each entry is a median over assets.", _targeting_note(findings), _comparable_note(findings, comparable)
        ),
    )


def _targeting_cells(row: Any, sharpe_stars: str = "") -> dict[TableColumn, TableCell]:
    """One strategy's cells. The results are fractions, which are printed as percent and, for the fee, basis points."""
    cells = [
        TableCell(format_fixed(100 * row.annual_return, 2)),
        TableCell(format_fixed(100 * row.realized_volatility, 2)),
        TableCell(format_fixed(row.sharpe, 2), sharpe_stars),
        TableCell(format_fixed(100 * row.max_drawdown, 1)),
        TableCell(format_fixed(row.turnover, 1)),
        TableCell(format_fixed(1e4 * row.performance_fee, 0)),
    ]
    return dict(zip(STRATEGY_COLUMNS, cells, strict=True))


def _targeting_note(findings: Findings) -> str:
    settings = findings.scoring.risk
    return (
        f"The position aims at a volatility of {100 * settings.target_volatility:.4g}% a year, with leverage of at "
        f"most {settings.max_leverage:g} and costs of {settings.cost_bps:g} basis points; {BUY_AND_HOLD} may carry "
        "much more or less risk. All columns but the largest drawdown are annual, and turnover is a multiple of "
        f"capital. The performance fee is what an investor with risk aversion {settings.risk_aversion:g} would pay to "
        f"use the model in place of {findings.benchmark_label}. It is not tested."
    )


def _comparable_note(findings: Findings, comparable: pd.DataFrame) -> str:
    """Say that a summary compares the models on the same assets, and name the models and assets it lacks."""
    return join_sentences(
        "A panel uses the assets on which all of its models have results.",
        not_shown_note(findings, models=set(comparable["model"]), assets=set(comparable["asset"])),
    )
