"""The conditional, fluctuation and nested tests of one asset."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from volgrid.evaluation.losses import LOSS_NAMES
from volgrid.report.captions import conditional_form
from volgrid.report.findings import Findings, select
from volgrid.report.paper.spelling import (
    STARS,
    UNDEFINED,
    asset_table,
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
        f"The Giacomini-White test that a model's {findings.loss_label} loss minus that of "
        f"{findings.benchmark_label} has mean zero and is unrelated to the last such difference known at the origin. "
        f"{conditional_form(findings)} It does not say which model is better."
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
        "The Giacomini-Rossi test, with a window of 30% of the targets and a cosine variance. Each entry is the value "
        "of the rolling statistic that is largest in size: negative if the model was then ahead of "
        f"{findings.benchmark_label} under the {findings.loss_label} loss, and positive if it was behind."
    )
    return "Fluctuation tests", [TablePanel("", slice_rows(findings, table, extreme))], description


def nested(findings: Findings, table: pd.DataFrame) -> tuple[str, list[TablePanel], str]:
    panels = [TablePanel(LOSS_NAMES[loss], _pair_rows(findings, part)) for loss, part in table.groupby("loss")]
    description = (
        "One-sided Clark-West statistics, with a cosine variance. A large positive one says that the first model has "
        "information that the "
        "second, which it contains, lacks; not that it forecasts better. The MSE form is the published test, and the "
        "QLIKE form an extension."
    )
    return "Tests of nested models", panels, description


def _pair_rows(findings: Findings, table: pd.DataFrame) -> list[Row]:
    found: dict[str, dict[Column, Cell]] = {}
    for row in table.itertuples():
        label = f"{findings.label(row.large)} over {findings.label(row.small)}"
        found.setdefault(label, {})[horizon_column(findings.label(row.estimator), row.horizon)] = _statistic(row)
    return [Row(label, cells) for label, cells in found.items()]
