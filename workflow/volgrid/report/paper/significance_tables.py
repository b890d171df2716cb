"""The appendix's tables of three further tests on one asset: Giacomini-White, Giacomini-Rossi and Clark-West.

Each table has a starred statistic for every estimator and horizon, and is made from one of the result tables
`conditional` (Giacomini-White), `fluctuation` (Giacomini-Rossi) and `nested` (Clark-West).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from volgrid.core.wording import join_sentences
from volgrid.evaluation.losses import LOSS_LABELS
from volgrid.report.findings import Findings, select
from volgrid.report.paper.number_formats import STARS_NOTE, starred_cell
from volgrid.report.paper.table_building import (
    asset_table,
    estimator_horizon_column,
    estimator_horizon_columns,
    estimator_horizon_rows,
)
from volgrid.report.paper.table_notes import DASH_NOTE, conditional_test_note, sample_note
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel, TableRow


class SignificanceContent(NamedTuple):
    """The parts of a table that differ from test to test. The `description` opens its notes."""

    caption: str
    panels: list[TablePanel]
    description: str


def asset_tables(findings: Findings, asset: str) -> Iterator[PaperTable]:
    """A table for each of the tests that was run on the asset."""
    for name, arrange in {"conditional": _conditional, "fluctuation": _fluctuation, "nested": _nested}.items():
        tests = select(findings.tables.get(name, pd.DataFrame(columns=["asset"])), asset=asset)
        if len(tests):
            content = arrange(findings, tests)
            yield asset_table(
                findings,
                asset,
                name=name,
                caption=content.caption,
                columns=estimator_horizon_columns(findings),
                panels=content.panels,
                notes=join_sentences(
                    content.description,
                    STARS_NOTE,
                    "They are not adjusted for the number of models.",
                    DASH_NOTE if tests["statistic"].isna().any() else "",
                    sample_note(findings, asset),
                ),
            )


def _conditional(findings: Findings, tests: pd.DataFrame) -> SignificanceContent:
    return SignificanceContent(
        caption="Tests of conditional predictive ability",
        panels=[
            TablePanel(
                "", estimator_horizon_rows(findings, tests, lambda test: starred_cell(test.statistic, test.p_value))
            )
        ],
        description=f"The Giacomini-White test that a model's {findings.loss_label} loss minus that of "
        f"{findings.benchmark_label} has mean zero and is unrelated to the last such difference known at the origin. "
        f"{conditional_test_note(findings)} It does not say which model is better.",
    )


def _fluctuation(findings: Findings, tests: pd.DataFrame) -> SignificanceContent:
    def signed_extreme(test: Any) -> TableCell:
        """Show whichever of the rolling statistic's minimum and maximum is larger in size."""
        return starred_cell(test.lowest if -test.lowest > test.highest else test.highest, test.p_value)

    return SignificanceContent(
        caption="Fluctuation tests",
        panels=[TablePanel("", estimator_horizon_rows(findings, tests, signed_extreme))],
        description="The Giacomini-Rossi test, with a window of 30% of the targets and a cosine variance. Each entry "
        "is the value of the rolling statistic that is largest in size: negative if the model was then ahead of "
        f"{findings.benchmark_label} under the {findings.loss_label} loss, and positive if it was behind.",
    )


def _nested(findings: Findings, tests: pd.DataFrame) -> SignificanceContent:
    return SignificanceContent(
        caption="Tests of nested models",
        panels=[TablePanel(LOSS_LABELS[loss], _pair_rows(findings, pairs)) for loss, pairs in tests.groupby("loss")],
        description="One-sided Clark-West statistics, with a cosine variance. A large positive one says that the first "
        "model has information that the second, which it contains, lacks; not that it forecasts better. The MSE form "
        "is the published test, and the QLIKE form an extension.",
    )


def _pair_rows(findings: Findings, tests: pd.DataFrame) -> list[TableRow]:
    """A row for each pair of a `large` model and the `small` model that it nests."""
    cells_by_label: dict[str, dict[TableColumn, TableCell]] = {}
    for test in tests.itertuples():
        label = f"{findings.label(test.large)} over {findings.label(test.small)}"
        cells_by_label.setdefault(label, {})[estimator_horizon_column(findings, test)] = starred_cell(
            test.statistic, test.p_value
        )
    return [TableRow(label, cells) for label, cells in cells_by_label.items()]
