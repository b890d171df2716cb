"""One asset's losses, with their Diebold-Mariano tests and confidence sets."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from volgrid.core.wording import sentences
from volgrid.evaluation.explain import both_orders
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.losses import LOSS_NAMES, LOSSES, SHOWN_LOSSES
from volgrid.report.captions import not_shown, replaced, spread
from volgrid.report.findings import Findings, select
from volgrid.report.latex import Markup
from volgrid.report.paper.ranking_tables import RANKING, regime_note
from volgrid.report.paper.spelling import (
    STARS,
    UNDEFINED,
    asset_table,
    confidence_set,
    dm_name,
    fixed,
    horizon_column,
    model_rows,
    power_of_ten,
    sample_note,
    significant,
    slice_columns,
    slice_rows,
    starred,
    stars,
    target_note,
    with_best,
)
from volgrid.report.paper.typesetting import Cell, Column, PaperTable, Row, TablePanel

UNADJUSTED = "They are not adjusted for the number of comparisons, so they are less strict than the ranking's stars."


def tables(findings: Findings, asset: str) -> Iterator[PaperTable]:
    yield losses(findings, asset)
    if len(findings.models) > 1:
        yield from (ratios(findings, asset, loss) for loss in findings.scoring.tested)
        yield from (dm_matrices(findings, asset, loss) for loss in findings.scoring.tested)
        yield regimes(findings, asset)


def losses(findings: Findings, asset: str) -> PaperTable:
    table, panels = select(findings.tables["losses"], asset=asset), []
    for metric in SHOWN_LOSSES:
        power = power_of_ten(table[metric]) if LOSSES[metric].in_variance_units else 0
        scaled = with_best(table.assign(value=table[metric] / 10.0**power), "value", RANKING)
        title = Markup(rf"{LOSS_NAMES[metric]}, in units of $10^{{{power}}}$") if power else LOSS_NAMES[metric]
        panels.append(
            TablePanel(title, slice_rows(findings, scaled, lambda r: Cell(significant(r.value), bold=r.best)))
        )
    notes = sentences(
        "Mean losses, with the lowest of each column in bold. Variances are squared log returns per period. MAPE is a "
        "fraction of the realized variance; it and the log errors use the periods in which that is positive.",
        target_note(findings),
        sample_note(findings, asset),
        replaced(findings, select(findings.tables["losses"], asset=asset)),
    )
    return asset_table(findings, asset, "losses", "Out-of-sample losses", slice_columns(findings), panels, notes)


def _pairs(findings: Findings, asset: str, loss: str) -> pd.DataFrame:
    return both_orders(select(findings.tables["dm"], asset=asset, loss=loss))


def ratios(findings: Findings, asset: str, loss: str) -> PaperTable:
    table = select(findings.tables["losses"], asset=asset)[[*RANKING, "model", loss]]
    base = select(table, model=findings.benchmark)[[*RANKING, loss]].rename(columns={loss: "base"})
    tests = select(_pairs(findings, asset, loss), rival=findings.benchmark)[[*RANKING, "model", "p_value"]]
    sets = select(findings.tables["mcs"], asset=asset, loss=loss)
    sets = sets.assign(inside=sets["included"] & sets["p_value"].notna())[[*RANKING, "model", "inside"]]
    table = table.merge(base).merge(tests, how="left").merge(sets)

    def cell(row: Any) -> Cell:
        return Cell(fixed(row.ratio), stars(row.p_value) + "†" * row.inside, row.best)

    rows = slice_rows(findings, with_best(table.assign(ratio=table[loss] / table["base"]), loss, RANKING), cell)
    name, benchmark = f"{loss_label(loss)} loss", findings.benchmark_label
    notes = sentences(
        f"Each model's {name} over that of {benchmark}, with the lowest in bold. Stars are from the "
        f"{dm_name(findings)} against {benchmark}:",
        STARS,
        UNADJUSTED,
        f"† marks the {confidence_set(findings)} under that loss.",
        "Some of the tests are undefined, and give no star." if tests["p_value"].isna().any() else "",
        target_note(findings),
        sample_note(findings, asset),
        replaced(findings, select(findings.tables["losses"], asset=asset)),
    )
    title = f"{name} relative to {benchmark}"
    return asset_table(findings, asset, f"ratios_{loss}", title, slice_columns(findings), [TablePanel("", rows)], notes)


def dm_matrices(findings: Findings, asset: str, loss: str) -> PaperTable:
    tests, horizons = _pairs(findings, asset, loss), spread(findings.horizons)
    numbers = {model: i for i, model in enumerate(findings.models, 1)}
    columns = {model: Column("", f"({number})") for model, number in numbers.items()}
    panels = []
    for (estimator, horizon), part in tests[tests["horizon"].isin(horizons)].groupby(RANKING, sort=False):
        cells = {model: {columns[model]: Cell(" ", is_text=True)} for model in findings.models}
        for row in part.itertuples():
            if numbers[row.rival] < numbers[row.model]:
                cells[row.model][columns[row.rival]] = starred(row.statistic, row.p_value)
        rows = [Row(f"({numbers[model]}) {findings.label(model)}", own) for model, own in cells.items()]
        panels.append(TablePanel(f"{findings.label(estimator)}, h = {horizon}", rows))
    notes = sentences(
        f"Statistics of the {dm_name(findings)} of equal {loss_label(loss)} loss. A negative one means that the "
        "row's model has a lower loss than the column's.",
        STARS,
        UNADJUSTED,
        UNDEFINED if tests["statistic"].isna().any() else "",
        not_shown(findings, horizons=horizons),
    )
    title = f"Diebold-Mariano tests under the {loss_label(loss)} loss"
    return asset_table(findings, asset, f"dm_{loss}", title, list(columns.values())[:-1], panels, notes)


def regimes(findings: Findings, asset: str) -> PaperTable:
    table, horizons = select(findings.tables["regimes"], asset=asset), spread(findings.horizons)
    reached = table[table["horizon"].isin(horizons) & (table.groupby("regime")["n"].transform("max") > 0)]

    def cells(row: Any) -> dict[Column, Cell]:
        return {horizon_column(row.regime, row.horizon): Cell(fixed(row.loss_ratio), stars(row.p_value), row.best)}

    panels = []
    for estimator, part in with_best(reached, "loss_ratio", [*RANKING, "regime"]).groupby("estimator", sort=False):
        counts = select(part, model=findings.benchmark).itertuples()
        targets = Row("Targets", {horizon_column(row.regime, row.horizon): Cell(str(row.n)) for row in counts})
        panels.append(TablePanel(findings.label(estimator), [*model_rows(findings, part, cells), targets]))
    benchmark = findings.benchmark_label
    notes = sentences(
        f"Each model's {findings.loss_label} loss over that of {benchmark}, with the lowest in bold. Stars are from "
        f"the {dm_name(findings)} within the regime, with no adjustment for the number of models or regimes:",
        STARS,
        regime_note(findings),
        "A regime without forecasts is left out." if reached["regime"].nunique() < table["regime"].nunique() else "",
        not_shown(findings, horizons=horizons),
    )
    columns = [horizon_column(regime, horizon) for regime in table["regime"].unique() for horizon in horizons]
    return asset_table(findings, asset, "regimes", f"{findings.loss_label} ratios by regime", columns, panels, notes)
