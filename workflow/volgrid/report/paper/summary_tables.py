"""Each test over all assets: one asset's own result, or else a median and a count."""

from typing import Any

import pandas as pd

from volgrid.core.wording import sentences
from volgrid.evaluation.explain import both_orders, main_loss_rows
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.pair_tests import SIZE
from volgrid.report.captions import (
    calibration_form,
    conditional_form,
    direction_form,
    horizons_form,
    input_label,
    left_out,
    named,
)
from volgrid.report.findings import Findings, select
from volgrid.report.paper.ranking_tables import RANKING, ranked_assets
from volgrid.report.paper.spelling import (
    STARS,
    UNDEFINED,
    confidence_set,
    dm_name,
    fixed,
    horizon_column,
    model_rows,
    p_value,
    slice_columns,
    slice_rows,
    stars,
)
from volgrid.report.paper.typesetting import Cell, Column, PaperTable, Row, TablePanel

SLICE_AND_MODEL = [*RANKING, "model"]
UNADJUSTED = "The tests are not adjusted for their number."


def _summary(table: pd.DataFrame, keys: list[str], value: str, p: str = "p_value", size: float = SIZE) -> pd.DataFrame:
    """The median `value` and `p`, and the assets on which the test was `made`, and `rejected` or `kept` its null."""
    flags = table.assign(value=table[value], p=table[p], rejected=table[p] < size, kept=table[p] >= size)
    totals = {"made": ("p", "count"), "rejected": ("rejected", "sum"), "kept": ("kept", "sum")}
    return flags.groupby(keys, sort=False, as_index=False).agg(value=("value", "median"), p=("p", "median"), **totals)


def _has_several(findings: Findings) -> bool:
    return len(findings.assets) > 1


def _tested(findings: Findings, text: str, row: Any) -> Cell:
    if _has_several(findings):
        return Cell(text, aside=str(row.rejected) if row.made else "")
    return Cell(text, stars(row.p))


def _tested_note(findings: Findings, table: pd.DataFrame, null: str) -> str:
    """Explains `_tested`."""
    how = f"Stars are from the test {null}: {STARS}"
    if _has_several(findings):
        how = (
            f"Each entry is a median over the {table['made'].max()} assets. In parentheses is the number on which the "
            f"test {null} rejects at the 5% level."
        )
    untested = "Some tests are undefined, as when there are too few targets." * (table["made"].nunique() > 1)
    return sentences(how, UNADJUSTED, untested, left_out(findings, findings.tables["rankings"]))


def confidence_sets(findings: Findings) -> PaperTable:
    sets = ranked_assets(findings, main_loss_rows(findings.tables["mcs"]))
    spa = ranked_assets(findings, main_loss_rows(findings.tables["spa"]).assign(model=findings.benchmark))
    size, several = findings.scoring.mcs_size, _has_several(findings)
    table = _summary(sets, SLICE_AND_MODEL, "p_value", size=size)

    def cell(row: Any, count: int) -> Cell:
        return p_value(row.value, 2)._replace(aside=str(count) * bool(row.made)) if several else p_value(row.value)

    def member(row: Any) -> Cell:
        return cell(row, row.kept)._replace(bold=row.value >= size)

    def superiority(label: str, column: str) -> Row:
        rows = _summary(spa, RANKING, column, column).itertuples()
        return Row(label, {horizon_column(findings.label(r.estimator), r.horizon): cell(r, r.rejected) for r in rows})

    tests = [superiority("Hansen's SPA", "p_value"), superiority("Reality check", "reality_check_p")]
    panels = [
        TablePanel("Model confidence set", slice_rows(findings, table, member)),
        TablePanel(f"Does any model beat {findings.benchmark_label}?", tests),
    ]
    counts = (
        f"Each is a median over the {table['made'].max()} assets. In parentheses is the number of assets whose set "
        "holds the model or, in the last two rows, on which the test rejects at the 5% level."
    )
    notes = sentences(
        f"p-values under the {loss_label(sets['loss'].iloc[0])} loss. A model whose p-value is {size:g} or more, in "
        f"bold, is in the {confidence_set(findings)}. The last two rows have the same form and resamples. A small "
        "p-value there says that some model beats the benchmark, allowing for the number tried.",
        counts * several,
        UNDEFINED * bool(table["value"].isna().any()),
        left_out(findings, findings.tables["rankings"]),
    )
    return PaperTable("confidence_sets", "Model confidence sets", slice_columns(findings), panels, notes)


def calibration(findings: Findings) -> PaperTable:
    table = _summary(ranked_assets(findings, findings.tables["calibration"]), SLICE_AND_MODEL, "slope")
    rows = slice_rows(findings, table, lambda row: _tested(findings, fixed(row.value, 2), row))
    notes = sentences(
        "The slope of the Mincer-Zarnowitz regression of the outcome on its forecast. Below 1, the forecasts move too "
        "much.",
        calibration_form(findings),
        _tested_note(findings, table, "of a zero intercept and a unit slope"),
    )
    return PaperTable(
        "calibration", "Calibration of the forecasts", slice_columns(findings), [TablePanel("", rows)], notes
    )


def direction(findings: Findings) -> PaperTable:
    table = _summary(ranked_assets(findings, findings.tables["direction"]), SLICE_AND_MODEL, "hit_rate")
    rows = slice_rows(findings, table, lambda row: _tested(findings, fixed(100 * row.value, 1), row))
    notes = sentences(
        "The percentage of forecasts that say rightly whether the target will be above its own value at the origin. "
        "The noise in an estimator makes that easy, so a model should be read against the benchmark's row.",
        direction_form(findings),
        _tested_note(findings, table, "against chance"),
    )
    return PaperTable("direction", "Directional accuracy", slice_columns(findings), [TablePanel("", rows)], notes)


def multi_horizon(findings: Findings) -> PaperTable:
    tests = findings.compared(main_loss_rows(findings.tables["multi_horizon"]))
    kinds = {"Uniform": "uniform", "Average": "average"}
    table = pd.concat(
        _summary(tests, ["estimator", "model"], f"{kind}_statistic", f"{kind}_p").assign(heading=heading)
        for heading, kind in kinds.items()
    )

    def cells(row: Any) -> dict[Column, Cell]:
        return {Column(findings.label(row.estimator), row.heading): _tested(findings, fixed(row.value, 2), row)}

    notes = sentences(
        f"Quaedvlieg's one-sided statistics over the horizons {named(findings.horizons)}, under the "
        f"{loss_label(tests['loss'].iloc[0])} loss. A large one says that the model beats {findings.benchmark_label} "
        "at every horizon (uniform), or in the mean over horizons (average).",
        horizons_form(findings),
        _tested_note(findings, table, "of no such gain"),
    )
    columns = [Column(findings.label(estimator), heading) for estimator in findings.groups for heading in kinds]
    panels = [TablePanel("", model_rows(findings, table, cells))]
    return PaperTable("multi_horizon", "Tests over all horizons", columns, panels, notes)


def importance(findings: Findings) -> PaperTable:
    table, panels = findings.tables["importance"], []
    shares = table.groupby(["input", *SLICE_AND_MODEL], sort=False, as_index=False)["importance"]
    means = shares.agg(mean="mean", helped=lambda own: (own > 0).sum(), assets="size")

    def cell(row: Any) -> Cell:
        return Cell(fixed(100 * row.mean, 1), aside=str(row.helped) * _has_several(findings))

    for name, own in means.groupby("input", sort=False):
        count = own["assets"].max()
        assets = f": {count} of the assets" if count < len(findings.assets) else ""
        panels.append(TablePanel(input_label(name) + assets, slice_rows(findings, own, cell)))
    notes = sentences(
        "The percentage by which an input lowers a model's QLIKE loss, against the same model fitted without it.",
        "Each entry is a mean over assets, with the number on which it is positive in parentheses."
        * _has_several(findings),
        "Two inputs that say the same can both look useless. These figures are not tested.",
    )
    return PaperTable("importance", "The importance of each input", slice_columns(findings), panels, notes)


def rejections(findings: Findings) -> PaperTable:
    """One row for each model."""
    tables = {name: ranked_assets(findings, findings.tables[name]) for name in ("conditional", "fluctuation")}
    tests: dict[Column, tuple[pd.DataFrame, pd.Series | bool]] = {}
    for loss in findings.scoring.tested:
        pairs = select(both_orders(select(findings.tables["dm"], loss=loss)), rival=findings.benchmark)
        pairs, group = ranked_assets(findings, pairs), f"Diebold-Mariano, {loss_label(loss)}"
        tests[Column(group, "Better")] = pairs, pairs["statistic"] < 0
        tests[Column(group, "Worse")] = pairs, pairs["statistic"] > 0
    tests[Column("", "Giacomini-White")] = tables["conditional"], True
    tests[Column("", "Giacomini-Rossi")] = tables["fluctuation"], True
    shares = []
    for column, (table, side) in tests.items():
        rejected = ((table["p_value"] < SIZE) & side).astype(float).where(table["p_value"].notna())
        shares += [(model, column, share) for model, share in rejected.groupby(table["model"]).mean().items()]
    table = pd.DataFrame(shares, columns=["model", "column", "share"])
    rows = model_rows(findings, table, lambda row: {row.column: Cell(fixed(100 * row.share, 0))})
    notes = sentences(
        f"The percentage of assets, estimators and horizons on which a test against {findings.benchmark_label} rejects "
        f"at the 5% level. Better and worse are from the {dm_name(findings)}. The other two tests are under the "
        f"{findings.loss_label} loss, and do not say which model is ahead. Giacomini-Rossi has a cosine variance, and "
        "Giacomini-White is made as follows.",
        conditional_form(findings),
        "Nothing is adjusted for the number of tests, and assets share their bad days, so these shares describe the "
        "tests and are not themselves one.",
        left_out(findings, findings.tables["rankings"]),
    )
    return PaperTable("rejections", "Rejections across assets", list(tests), [TablePanel("", rows)], notes)
