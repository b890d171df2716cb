"""Arrange the rows of a long result table in the paper's usual shape: models down, estimators and horizons across.

The modules `*_tables` supply a function that formats one row of results, as `DataFrame.itertuples` gives it. A slice
is one estimator at one horizon, and usually makes one column.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from volgrid.core.wording import join_sentences
from volgrid.report.captions import failed_models_note
from volgrid.report.findings import Findings
from volgrid.report.latex import Markup
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel, TableRow

SLICE_KEYS = ["estimator", "horizon"]


def horizon_column(group: str, horizon: int) -> TableColumn:
    return TableColumn(Markup(f"$h={horizon}$"), group)


def slice_column(findings: Findings, row: Any) -> TableColumn:
    """The column for a row of results, by its estimator and horizon."""
    return horizon_column(findings.label(row.estimator), row.horizon)


def slice_columns(findings: Findings) -> list[TableColumn]:
    """A column for each of the study's horizons under each of its estimators."""
    return [
        horizon_column(findings.label(name), horizon)
        for name in findings.group_by_estimator
        for horizon in findings.horizons
    ]


def model_rows(
    findings: Findings, results: pd.DataFrame, to_cells: Callable[[Any], Mapping[TableColumn, TableCell]]
) -> list[TableRow]:
    """A table row for each model, in the study's order. `to_cells` gives the cells that one row of `results` fills."""
    cells_by_model: dict[str, dict[TableColumn, TableCell]] = {model: {} for model in findings.models}
    for row in results.itertuples():
        cells_by_model.setdefault(row.model, {}).update(to_cells(row))
    return [TableRow(findings.label(model), cells) for model, cells in cells_by_model.items()]


def slice_rows(findings: Findings, results: pd.DataFrame, to_cell: Callable[[Any], TableCell]) -> list[TableRow]:
    """`model_rows` for a table with `slice_columns`, where each row of `results` fills one cell."""
    return model_rows(findings, results, lambda row: {slice_column(findings, row): to_cell(row)})


def mark_lowest(results: pd.DataFrame, column: str, within: list[str]) -> pd.DataFrame:
    """Add the column `is_lowest`, which is true for the minimum of each group that has more than one value."""
    values = results.groupby(within, sort=False)[column]
    return results.assign(is_lowest=(results[column] == values.transform("min")) & (values.transform("count") > 1))


def asset_table(
    findings: Findings,
    asset: str,
    *,
    name: str,
    caption: str,
    columns: list[TableColumn],
    panels: list[TablePanel],
    notes: str,
) -> PaperTable:
    """A table about one asset, whose name and caption end with the asset. Its notes name the models that failed."""
    return PaperTable(
        name=f"{name}_{asset}",
        caption=f"{caption}: {findings.asset_label(asset)}",
        columns=columns,
        panels=panels,
        notes=join_sentences(notes, failed_models_note(findings, asset)),
    )
