"""Arrange the rows of a result table in the paper's usual shape: models down, estimators and horizons across.

The modules `*_tables` call these functions, and supply a function that formats one row of results. Such a row is a
named tuple from `DataFrame.itertuples`, with the result table's columns as its attributes.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from volgrid.core.wording import join_sentences
from volgrid.report.captions import failed_models_note
from volgrid.report.findings import Findings
from volgrid.report.latex import Markup
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel, TableRow

ESTIMATOR_HORIZON = ["estimator", "horizon"]


def horizon_column(group: str, horizon: int) -> TableColumn:
    """The column that is headed "h = 5", say, under the upper heading `group`."""
    return TableColumn(Markup(f"$h={horizon}$"), group)


def estimator_horizon_column(findings: Findings, row: Any) -> TableColumn:
    """The column for a row of results, by its estimator and horizon."""
    return horizon_column(findings.label(row.estimator), row.horizon)


def estimator_horizon_columns(findings: Findings) -> list[TableColumn]:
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


def estimator_horizon_rows(
    findings: Findings, results: pd.DataFrame, to_cell: Callable[[Any], TableCell]
) -> list[TableRow]:
    """A table row for each model, in which each row of `results` fills the column of its estimator and horizon."""
    return model_rows(findings, results, lambda row: {estimator_horizon_column(findings, row): to_cell(row)})


def mark_lowest(results: pd.DataFrame, column: str, within: list[str]) -> pd.DataFrame:
    """Add the column `is_lowest`, which marks the minimum of `column` among rows that agree in `within`.

    A value that is alone in its group is not marked.
    """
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
