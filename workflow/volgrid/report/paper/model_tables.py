"""The paper's tables about the models themselves: their inputs and settings, and their estimated coefficients."""

from typing import Any

import pandas as pd
import yaml

from volgrid.core.wording import join_sentences
from volgrid.models.exogenous import SETTING_BY_PREFIX
from volgrid.report.captions import list_all
from volgrid.report.findings import Findings
from volgrid.report.latex import Markup, latex_text
from volgrid.report.paper.equations import model_equation
from volgrid.report.paper.number_formats import STARS_NOTE, format_significant, stars
from volgrid.report.paper.symbols import parameter_notation
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel, TableRow

# The table of specifications shows these settings in its columns, so its notes do not repeat them.
SETTINGS_IN_COLUMNS = (*SETTING_BY_PREFIX.values(), "refit_every", "refit_growth")
LETTERS_NOTE = (
    r"Here $y_t$ is the estimator, $h_t$ the variance of the return $r_t$, $e_t = r_t - \mu$, "
    r"$z_t = e_t / \sqrt{h_t}$, and $L$ the lag operator."
)


def specifications_table(findings: Findings) -> PaperTable:
    """Each model's inputs, estimation window and refit interval. The notes give its other changed settings."""
    rows = []
    labels_by_remark: dict[str, list[str]] = {}
    for spec in findings.tables["specifications"].itertuples():
        cells = {
            **{TableColumn(name, group="Inputs"): TableCell("yes", is_text=True) for name in spec.inputs.split(", ")},
            TableColumn("Window"): TableCell(spec.window, is_text=True),
            TableColumn("Refits"): TableCell("" if pd.isna(spec.refit_every) else str(spec.refit_every)),
        }
        rows.append(TableRow(findings.label(spec.model), cells))
        for remark in filter(None, [_settings_remark(spec.settings), spec.note]):
            labels_by_remark.setdefault(remark, []).append(findings.label(spec.model))
    columns = dict.fromkeys(column for row in rows for column in row.cells)
    return PaperTable(
        name="specifications",
        caption="What each model was given",
        columns=sorted(columns, key=lambda column: column.group != "Inputs"),
        panels=[TablePanel("", rows)],
        notes=join_sentences(
            "Variance is the estimator's own past. Refits gives the periods between them, which some models lengthen "
            "in a long window. Settings that are not named here are the defaults.",
            *(f"{list_all(labels)}: {remark}" for remark, labels in labels_by_remark.items()),
        ),
    )


def _settings_remark(settings_text: str) -> str:
    """Turn a model's settings, such as "lookback: 10, epochs: 2", into a remark on the settings without a column."""
    settings = yaml.safe_load(f"{{{settings_text}}}")
    assignments = [f"{name} = {value}" for name, value in settings.items() if name not in SETTINGS_IN_COLUMNS]
    return f"{', '.join(assignments)}." if assignments else ""


def coefficients_table(findings: Findings, asset: str, coefficients: pd.DataFrame) -> PaperTable:
    """A column of full-sample estimates for each model, from this asset's rows of the table `coefficients`."""
    columns = {model: TableColumn(findings.label(model)) for model in findings.models}
    notes = join_sentences(
        "Each model's one-step equation, fitted on the whole series of raw log returns; no forecast uses these "
        "estimates. In parentheses are Newey-West standard errors for a HAR, and Bollerslev-Wooldridge errors "
        "otherwise. Stars are from a two-sided test that the coefficient is zero:",
        latex_text(STARS_NOTE),
        _notation_note(findings, coefficients),
        "Models that report no coefficients have no column." if coefficients["model"].nunique() < len(columns) else "",
    )
    return PaperTable(
        name=f"coefficients_{asset}",
        caption=f"Coefficients: {findings.asset_label(asset)}",
        row_heading="Parameter",
        columns=list(columns.values()),
        panels=[
            TablePanel(findings.label(estimator), _coefficient_rows(estimates, columns))
            for estimator, estimates in coefficients.groupby("estimator", sort=False)
        ],
        notes=Markup(notes),
    )


def _coefficient_rows(estimates: pd.DataFrame, columns: dict[str, TableColumn]) -> list[TableRow]:
    """For each symbol, a row of estimates and a row of standard errors. The sample sizes come last."""
    rows = []
    symbols = estimates["parameter"].map(lambda parameter: parameter_notation(parameter).symbol)
    for symbol, same_symbol in estimates.groupby(symbols, sort=False):
        by_column = {columns[estimate.model]: estimate for estimate in same_symbol.itertuples()}
        rows += [
            TableRow(Markup(symbol), {column: _estimate_cell(estimate) for column, estimate in by_column.items()}),
            TableRow("", {column: _standard_error_cell(estimate) for column, estimate in by_column.items()}),
        ]
    sample_sizes = {columns[estimate.model]: TableCell(f"{estimate.n:.0f}") for estimate in estimates.itertuples()}
    return [*rows, TableRow("Periods", sample_sizes)]


def _estimate_cell(row: Any) -> TableCell:
    return TableCell(format_significant(row.estimate), stars(row.p_value))


def _standard_error_cell(row: Any) -> TableCell:
    return TableCell(f"({format_significant(row.standard_error)})" if pd.notna(row.standard_error) else "")


def _notation_note(findings: Findings, coefficients: pd.DataFrame) -> str:
    """LaTeX that gives the models' equations, and defines the symbols that appear in none of them."""
    equations = {model: model_equation(findings.models[model]) for model in coefficients["model"].unique()}
    definitions = [parameter_notation(parameter).definition for parameter in coefficients["parameter"].unique()]
    definitions = list(dict.fromkeys(filter(None, definitions)))
    return join_sentences(
        *(
            f"{latex_text(findings.label(model))} has ${equation}$."
            for model, equation in equations.items()
            if equation
        ),
        LETTERS_NOTE if any(equations.values()) else "",
        f"{'; '.join(definitions)}." if definitions else "",
    )
