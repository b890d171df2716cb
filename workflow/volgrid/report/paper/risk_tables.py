"""Tables of the VaR backtests and of volatility targeting."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from volgrid.core.wording import counted, sentences
from volgrid.evaluation.decisions import BUY_AND_HOLD
from volgrid.evaluation.pair_tests import SIZE
from volgrid.evaluation.ranking import like_with_like
from volgrid.report.captions import not_shown, quantile_form
from volgrid.report.findings import Findings, select
from volgrid.report.paper.spelling import (
    STARS,
    UNDEFINED,
    asset_table,
    dm_name,
    fixed,
    model_rows,
    p_value,
    starred,
    stars,
    with_best,
)
from volgrid.report.paper.typesetting import Cell, Column, PaperTable, TablePanel

TESTS = {"kupiec_p": "UC", "christoffersen_p": "CC", "dq_p": "DQ", "es_p": "ES"}
TARGETING = [
    Column("", h) for h in ("Return (%)", "Volatility (%)", "Sharpe ratio", "Drawdown (%)", "Turnover", "Fee (bp)")
]


def tables(findings: Findings, asset: str) -> Iterator[PaperTable]:
    if len(table := _made(findings, "risk", asset=asset)):
        yield risk(findings, asset, table)
    if len(table := _made(findings, "targeting", asset=asset)):
        yield targeting(findings, asset, table)


def summaries(findings: Findings) -> Iterator[PaperTable]:
    if len(table := _made(findings, "risk")):
        yield risk_summary(findings, table[table["n"] > 0])
    if len(table := _made(findings, "targeting")):
        yield targeting_summary(findings, table[table["n"] > 0])


def _made(findings: Findings, name: str, **keys: str) -> pd.DataFrame:
    """Empty unless some of the rows have results. A study without prices has no such table."""
    table = findings.tables.get(name, pd.DataFrame(columns=["asset", "n"]))
    table = select(table, **keys) if keys else table
    return table if (table["n"] > 0).any() else table.iloc[:0]


def _test_names(findings: Findings) -> str:
    return (
        "UC is Kupiec's test of that rate, CC Christoffersen's of the rate and independence together, and ES Du and "
        "Escanciano's of the expected shortfall. Beyond one period, these allow for the overlap of returns. DQ is "
        "Engle and Manganelli's test with four lags and the VaR, on returns that do not overlap. "
        + quantile_form(findings)
    )


def _level_columns(level: float, last: list[str]) -> list[Column]:
    return [Column(f"{100 * level:.4g}% VaR", heading) for heading in ["Rate", *TESTS.values(), *last]]


def _risk_title(findings: Findings, estimator: str, horizon: int) -> str:
    return f"{findings.label(estimator)}, returns over {counted(horizon, 'period')}"


def risk(findings: Findings, asset: str, table: pd.DataFrame) -> PaperTable:
    def cells(row: Any) -> dict[Column, Cell]:
        tests = [p_value(getattr(row, name)) for name in TESTS]
        rate, loss = Cell(fixed(100 * row.violation_rate, 2)), Cell(fixed(row.fz_loss), stars(row.fz_p), row.best)
        return dict(zip(_level_columns(row.level, ["FZ"]), [rate, *tests, loss], strict=True))

    table = with_best(table, "fz_loss", ["estimator", "horizon", "level"])
    panels = [
        TablePanel(_risk_title(findings, estimator, horizon), model_rows(findings, part, cells))
        for (estimator, horizon), part in table.groupby(["estimator", "horizon"], sort=False)
    ]
    notes = sentences(
        f"Rate is the percentage of losses beyond the VaR, over at most {counted(table['n'].max(), 'origin')}. The "
        "next four columns are p-values.",
        _test_names(findings),
        f"FZ is the Fissler-Ziegel loss of VaR and ES together, with the lowest in bold. Its stars are from the "
        f"{dm_name(findings)} against {findings.benchmark_label}:",
        STARS,
        UNDEFINED if (table["n"] == 0).any() else "",
    )
    columns = [column for level in findings.scoring.risk.levels for column in _level_columns(level, ["FZ"])]
    return asset_table(
        findings, asset, "risk", "Backtests of value at risk and expected shortfall", columns, panels, notes
    )


def risk_summary(findings: Findings, table: pd.DataFrame) -> PaperTable:
    def cells(row: Any) -> dict[Column, Cell]:
        counts = [Cell(f"{getattr(row, name)}/{row.assets}") for name in TESTS]
        return dict(zip(_level_columns(row.level, []), [Cell(fixed(100 * row.rate, 2)), *counts], strict=True))

    panels, used = [], []
    for (estimator, horizon), part in table.groupby(["estimator", "horizon"], sort=False):
        used.append(part := like_with_like(part))
        flags = part.assign(**{name: part[name] < SIZE for name in TESTS}).groupby(["model", "level"], as_index=False)
        totals = flags.agg(
            rate=("violation_rate", "mean"), assets=("n", "size"), **{name: (name, "sum") for name in TESTS}
        )
        panels.append(TablePanel(_risk_title(findings, estimator, horizon), model_rows(findings, totals, cells)))
    notes = sentences(
        "Rate is the percentage of losses beyond the VaR, as a mean over assets. The other columns count the assets on "
        "which a test rejects at the 5% level.",
        _test_names(findings),
        _scope(findings, used),
    )
    columns = [column for level in findings.scoring.risk.levels for column in _level_columns(level, [])]
    return PaperTable("risk", "Backtests of value at risk and expected shortfall across assets", columns, panels, notes)


def _scope(findings: Findings, used: list[pd.DataFrame]) -> str:
    rows = pd.concat(used)
    absent = not_shown(findings, models=list(rows["model"].unique()), assets=list(rows["asset"].unique()))
    return sentences("A panel uses the assets on which all of its models have results.", absent)


def _targeting_cells(sharpe: Callable[[Any], Cell]) -> Callable[[Any], dict[Column, Cell]]:
    def cells(row: Any) -> dict[Column, Cell]:
        values = [
            Cell(fixed(100 * row.annual_return, 2)),
            Cell(fixed(100 * row.realized_volatility, 2)),
            sharpe(row),
            Cell(fixed(100 * row.max_drawdown, 1)),
            Cell(fixed(row.turnover, 1)),
            Cell(fixed(1e4 * row.performance_fee, 0)),
        ]
        return dict(zip(TARGETING, values, strict=True))

    return cells


def _targeting_note(findings: Findings) -> str:
    settings = findings.scoring.risk
    return (
        f"The position aims at a volatility of {100 * settings.target_volatility:.4g}% a year, with leverage of at "
        f"most {settings.max_leverage:g} and costs of {settings.cost_bps:g} basis points; {BUY_AND_HOLD} may carry "
        "much more or less risk. All columns but the largest drawdown are annual, and turnover is a multiple of "
        f"capital. The performance fee is what an investor with risk aversion {settings.risk_aversion:g} would pay to "
        f"use the model in place of {findings.benchmark_label}. It is not tested."
    )


def targeting(findings: Findings, asset: str, table: pd.DataFrame) -> PaperTable:
    cells = _targeting_cells(lambda row: starred(row.sharpe, row.sharpe_p))
    parts = table.groupby("estimator", sort=False)
    panels = [TablePanel(findings.label(estimator), model_rows(findings, part, cells)) for estimator, part in parts]
    notes = sentences(
        _targeting_note(findings),
        "Stars are from a two-sided test that the Sharpe ratio equals the benchmark's:",
        STARS,
        UNDEFINED if (table["n"] == 0).any() else "",
    )
    return asset_table(findings, asset, "targeting", "Volatility targeting", TARGETING, panels, notes)


def targeting_summary(findings: Findings, table: pd.DataFrame) -> PaperTable:
    cells, panels, used = _targeting_cells(lambda row: Cell(fixed(row.sharpe, 2))), [], []
    for estimator, part in table.groupby("estimator", sort=False):
        used.append(part := like_with_like(part))
        medians = part.groupby("model", as_index=False).median(numeric_only=True)
        title = f"{findings.label(estimator)}: {counted(part['asset'].nunique(), 'asset')}"
        panels.append(TablePanel(title, model_rows(findings, medians, cells)))
    notes = sentences("Each entry is a median over assets.", _targeting_note(findings), _scope(findings, used))
    return PaperTable("targeting", "Volatility targeting across assets", TARGETING, panels, notes)
