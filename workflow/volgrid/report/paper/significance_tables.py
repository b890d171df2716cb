"""The conditional, fluctuation and nested tests of one asset, and how often each test rejects over all assets."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from volgrid.evaluation.explain import both_orders
from volgrid.evaluation.losses import LOSS_NAMES
from volgrid.evaluation.pair_tests import SIZE
from volgrid.report.captions import conditional_form
from volgrid.report.findings import Findings, select
from volgrid.report.paper.ranking_tables import RANKING
from volgrid.report.paper.spelling import (
    STARS,
    UNDEFINED,
    asset_table,
    dm_name,
    horizon_column,
    sample_note,
    slice_columns,
    slice_rows,
    starred,
)
from volgrid.report.paper.typesetting import Cell, Column, PaperTable, Row, TablePanel

UNADJUSTED = "They are not adjusted for the number of models."


def tables(findings: Findings, asset: str) -> Iterator[PaperTable]:
    for name, make in {"conditional": conditional, "fluctuation": fluctuation, "nested": nested}.items():
        if name in findings.tables and len(table := select(findings.tables[name], asset=asset)):
            caption, panels, description = make(findings, table)
            undefined = UNDEFINED if table["statistic"].isna().any() else ""
            notes = description, STARS, UNADJUSTED, undefined, sample_note(findings, asset)
            yield asset_table(findings, asset, name, caption, slice_columns(findings), panels, *notes)


def _statistic(row: Any) -> Cell:
    return starred(row.statistic, row.p_value)


def conditional(findings: Findings, table: pd.DataFrame) -> tuple[str, list[TablePanel], str]:
    description = (
        f"The Giacomini-White test that a model's QLIKE minus that of {findings.benchmark_label} has mean "
        f"zero and is unrelated to the last such difference known at the origin. {conditional_form(findings)} It does "
        "not say which model is better."
    )
    return (
        "Tests of conditional predictive ability",
        [TablePanel("", slice_rows(findings, table, _statistic))],
        description,
    )


def fluctuation(findings: Findings, table: pd.DataFrame) -> tuple[str, list[TablePanel], str]:
    def extreme(row: Any) -> Cell:
        return starred(row.lowest if -row.lowest > row.highest else row.highest, row.p_value)

    description = (
        "The Giacomini-Rossi test, with a window of 30% of the targets. Each entry is the value of the rolling "
        "statistic that is largest in size: negative if the model was then ahead of "
        f"{findings.benchmark_label} under QLIKE, and positive if it was behind."
    )
    return "Fluctuation tests", [TablePanel("", slice_rows(findings, table, extreme))], description


def nested(findings: Findings, table: pd.DataFrame) -> tuple[str, list[TablePanel], str]:
    panels = [
        TablePanel(LOSS_NAMES[loss], _pair_rows(findings, part, _statistic)) for loss, part in table.groupby("loss")
    ]
    description = (
        "One-sided Clark-West statistics. A large positive one says that the first model has information that the "
        "second, which it contains, lacks; not that it forecasts better. The MSE form is the published test, and the "
        "QLIKE form an extension."
    )
    return "Tests of nested models", panels, description


def _pair_rows(findings: Findings, table: pd.DataFrame, cell: Callable[[Any], Cell]) -> list[Row]:
    found: dict[str, dict[Column, Cell]] = {}
    for row in table.itertuples():
        label = f"{findings.label(row.large)} over {findings.label(row.small)}"
        found.setdefault(label, {})[horizon_column(findings.label(row.estimator), row.horizon)] = cell(row)
    return [Row(label, cells) for label, cells in found.items()]


def _count(row: Any) -> Cell:
    return Cell(f"{row.rejected}/{row.tested}" if row.tested else "")


def _rejections(table: pd.DataFrame, keys: list[str], side: pd.Series | bool = True) -> pd.DataFrame:
    flags = table.assign(rejected=(table["p_value"] < SIZE) & side, tested=table["p_value"].notna())
    return flags.groupby([*RANKING, *keys], sort=False, as_index=False)[["rejected", "tested"]].sum()


def rejections(findings: Findings) -> PaperTable:
    def panel(title: str, table: pd.DataFrame, side: pd.Series | bool = True) -> TablePanel:
        return TablePanel(title, slice_rows(findings, _rejections(table, ["model"], side), _count))

    panels = []
    for loss in findings.scoring.test_losses:
        tests = select(both_orders(select(findings.tables["dm"], loss=loss)), rival=findings.benchmark)
        panels.append(panel(f"Diebold-Mariano, {LOSS_NAMES[loss]}: better", tests, tests["statistic"] < 0))
        panels.append(panel(f"Diebold-Mariano, {LOSS_NAMES[loss]}: worse", tests, tests["statistic"] > 0))
    panels.append(panel("Giacomini-White conditional test", findings.tables["conditional"]))
    panels.append(panel("Giacomini-Rossi fluctuation test", findings.tables["fluctuation"]))
    for name, part in findings.tables["nested"].groupby("loss"):
        rows = _pair_rows(findings, _rejections(part, ["small", "large"]), _count)
        panels.append(TablePanel(f"Clark-West, {LOSS_NAMES[name]}", rows))
    notes = (
        "The assets on which a test rejects at the 5% level, out of those on which it could be made. All but "
        f"Clark-West compare with {findings.benchmark_label}. Better and worse are from the "
        f"{dm_name(findings)}. Nothing is adjusted for the number of tests, and assets share their bad days, so these "
        "counts describe the tests and are not themselves one."
    )
    return PaperTable("rejections", "Rejections across assets", slice_columns(findings), panels, notes)
