"""Tables from whole series: descriptive statistics, and the models' specifications and coefficients."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import yaml

from volgrid.core.wording import counted, sentences
from volgrid.models.information import CHOSEN_BY
from volgrid.report.captions import named, not_shown
from volgrid.report.findings import Findings, select
from volgrid.report.latex import Markup, latex_text, markup
from volgrid.report.paper.equations import model_equation
from volgrid.report.paper.spelling import STARS, fixed, p_value, significant, stars
from volgrid.report.paper.symbols import symbol
from volgrid.report.paper.typesetting import Cell, Column, PaperTable, Row, TablePanel

SCALES = {"return": 100, "variance": 1e4, "log_variance": 1}
IN_UNITS = {"mean": "Mean", "sd": "SD", "min": "Min", "max": "Max"}
SHAPES = {"skewness": "Skew", "excess_kurtosis": "Kurt.", "acf_1": "AC(1)"}
TESTS = {"jarque_bera_p": "JB", "ljung_box_p": "LB", "adf_p": "ADF"}


def descriptive(findings: Findings) -> PaperTable:
    table, assets, panels = findings.tables["descriptive"], findings.shown_assets, []
    table = table[table["asset"].isin(list(findings.assets))]
    if len(assets) < len(findings.assets):
        medians = table.groupby(["estimator", "series"], sort=False, as_index=False).median(numeric_only=True)
        rows = [_series_row(findings, row, with_tests=False) for row in medians.itertuples()]
        panels.append(
            TablePanel(f"Median over the {counted(len(findings.assets), 'asset')}, where they have the series", rows)
        )
    for asset in assets:
        facts = findings.assets[asset]
        rows = [_series_row(findings, row, with_tests=True) for row in select(table, asset=asset).itertuples()]
        panels.append(
            TablePanel(f"{findings.asset_label(asset)}, {facts.first:%Y-%m-%d} to {facts.last:%Y-%m-%d}", rows)
        )
    columns = [Column("", heading) for heading in ["Obs.", *IN_UNITS.values(), *SHAPES.values()]]
    notes = sentences(
        "Log returns are in percent." if (table["series"] == "return").any() else "",
        "Variances are in squared percent per period. Their logarithms are of squared log returns, after a floor. "
        "Kurtosis is in excess of the normal's, and AC(1) is the first autocorrelation. JB is the Jarque-Bera test of "
        "normality, LB the Ljung-Box test with 20 lags, and ADF the augmented Dickey-Fuller test of a unit root.",
        not_shown(findings, assets=assets, start="Not shown singly"),
    )
    columns += [Column("p-value", heading) for heading in TESTS.values()]
    return PaperTable("descriptive", "Descriptive statistics", columns, panels, notes, "Series")


def _series_row(findings: Findings, row: Any, with_tests: bool) -> Row:
    cells = {Column("", "Obs."): Cell(f"{row.n:.0f}")}
    for name, heading in IN_UNITS.items():
        value = SCALES[row.series] * getattr(row, name)
        is_tiny = name != "min" and abs(value) < 0.01
        cells[Column("", heading)] = Cell(significant(value) if is_tiny else fixed(value))
    cells |= {Column("", heading): Cell(fixed(getattr(row, name), 2)) for name, heading in SHAPES.items()}
    cells |= {Column("p-value", heading): p_value(getattr(row, name)) for name, heading in TESTS.items() if with_tests}
    if row.series == "return":
        return Row("Return", cells)
    return Row(findings.label(row.estimator) + ", log" * (row.series == "log_variance"), cells)


def specifications(findings: Findings) -> PaperTable:
    table, rows = findings.tables["specifications"], []
    models_by_remark: dict[str, list[str]] = {}
    for row in table.itertuples():
        label = findings.label(row.model)
        cells = {Column("Inputs", name): Cell("yes", is_text=True) for name in row.inputs.split(", ")}
        cells[Column("", "Window")] = Cell(row.window, is_text=True)
        cells[Column("", "Refits")] = Cell("" if pd.isna(row.refit_every) else str(row.refit_every))
        rows.append(Row(label, cells))
        for remark in filter(None, [_other_settings(row), row.note]):
            models_by_remark.setdefault(remark, []).append(label)
    notes = [f"{named(models)}: {remark}" for remark, models in models_by_remark.items()]
    columns = sorted(dict.fromkeys(column for row in rows for column in row.cells), key=lambda column: not column.group)
    method = (
        "Variance is the estimator's own past. Refits gives the periods between them, which some models lengthen in a "
        "long window. Settings that are not named here are the defaults."
    )
    return PaperTable(
        "specifications", "What each model was given", columns, [TablePanel("", rows)], sentences(method, *notes)
    )


def _other_settings(row: Any) -> str:
    """Those that the table's columns do not show."""
    settings, shown_already = (
        yaml.safe_load(f"{{{row.settings}}}"),
        [*CHOSEN_BY.values(), "refit_every", "refit_growth"],
    )
    shown = [f"{name} = {value}" for name, value in settings.items() if name not in shown_already]
    return f"{', '.join(shown)}." if shown else ""


def coefficients(findings: Findings, asset: str) -> Iterator[PaperTable]:
    table = select(findings.tables.get("coefficients", pd.DataFrame(columns=["asset"])), asset=asset)
    if not len(table):
        return
    columns, panels = {model: Column("", findings.label(model)) for model in findings.models}, []
    for estimator, part in table.groupby("estimator", sort=False):
        rows = []
        for sign, own in part.groupby(part["parameter"].map(lambda name: symbol(name)[0]), sort=False):
            entries = {columns[row.model]: row for row in own.itertuples()}
            estimates = {c: Cell(significant(r.estimate), stars(r.p_value)) for c, r in entries.items()}
            rows += [Row(Markup(sign), estimates), Row("", {c: _error(r.standard_error) for c, r in entries.items()})]
        rows.append(Row("Periods", {columns[row.model]: Cell(f"{row.n:.0f}") for row in part.itertuples()}))
        panels.append(TablePanel(findings.label(estimator), rows))
    notes = markup(
        "Each model's one-step equation, fitted on the whole series of raw log returns; no forecast uses these "
        "estimates. In parentheses are Newey-West standard errors for a HAR, and Bollerslev-Wooldridge errors "
        "otherwise. Stars are from a two-sided test that the coefficient is zero:",
        STARS,
        _notation(findings, table),
        "Models that report no coefficients have no column." if table["model"].nunique() < len(columns) else "",
    )
    caption = f"Coefficients: {findings.asset_label(asset)}"
    yield PaperTable(f"coefficients_{asset}", caption, list(columns.values()), panels, notes, "Parameter")


def _notation(findings: Findings, table: pd.DataFrame) -> Markup:
    meanings = list(dict.fromkeys(filter(None, (symbol(name)[1] for name in table["parameter"].unique()))))
    formulas = {model: model_equation(findings.models[model]) for model in table["model"].unique()}
    equations = [
        f"{latex_text(findings.label(model))} has ${formula}$." for model, formula in formulas.items() if formula
    ]
    letters = (
        r"Here $y_t$ is the estimator, $h_t$ the variance of the return $r_t$, $e_t = r_t - \mu$, "
        r"$z_t = e_t / \sqrt{h_t}$, and $L$ the lag operator."
    )
    return Markup(sentences(*equations, letters * bool(equations), f"{'; '.join(meanings)}." * bool(meanings)))


def _error(value: float) -> Cell:
    return Cell(f"({significant(value)})" if pd.notna(value) else "")
