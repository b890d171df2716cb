"""One asset's losses, with their Diebold-Mariano tests and confidence sets."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from volgrid.evaluation.explain import both_orders
from volgrid.evaluation.losses import LOSS_NAMES, LOSSES, SHOWN_LOSSES
from volgrid.report.captions import failed_on, not_shown, replaced, spread
from volgrid.report.findings import Findings, select
from volgrid.report.latex import Markup
from volgrid.report.paper.ranking_tables import SLICE, regime_note
from volgrid.report.paper.spelling import (
    STARS,
    UNDEFINED,
    confidence_set,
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
from volgrid.report.paper.typesetting import Cell, Column, Panel, Row, Table
from volgrid.wording import sentences

UNADJUSTED = "They are not adjusted for the number of comparisons, so they are less strict than the ranking's stars."


def tables(findings: Findings, asset: str) -> Iterator[Table]:
    yield losses(findings, asset)
    if len(findings.models) > 1:
        yield from (ratios(findings, asset, loss) for loss in findings.scoring.test_losses)
        yield from (dm_matrices(findings, asset, loss) for loss in findings.scoring.test_losses)
        yield regimes(findings, asset)


def dm_name(findings: Findings) -> str:
    classic = findings.scoring.dm_test == "classic"
    return f"two-sided Diebold-Mariano test ({'Bartlett' if classic else 'equal-weighted cosine'} long-run variance)"


def losses(findings: Findings, asset: str) -> Table:
    table, panels = select(findings.tables["losses"], asset=asset), []
    for metric in SHOWN_LOSSES:
        power = power_of_ten(table[metric]) if LOSSES[metric].in_variance_units else 0
        scaled = with_best(table.assign(value=table[metric] / 10.0**power), "value", SLICE)
        title = Markup(rf"{LOSS_NAMES[metric]}, in units of $10^{{{power}}}$") if power else LOSS_NAMES[metric]
        panels.append(Panel(title, slice_rows(findings, scaled, lambda r: Cell(significant(r.value), bold=r.best))))
    notes = sentences(
        "Mean losses, with the lowest of each column in bold. Variances are squared log returns per period. MAPE is a "
        "fraction of the realized variance; it and the log errors use the periods in which that is positive.",
        target_note(findings),
        sample_note(findings, asset),
        replaced(findings, select(findings.tables["losses"], asset=asset)),
        failed_on(findings, [asset]),
    )
    caption = f"Out-of-sample losses: {findings.asset_label(asset)}"
    return Table(f"losses_{asset}", caption, slice_columns(findings), panels, notes)


def _pairs(findings: Findings, asset: str, loss: str) -> pd.DataFrame:
    return both_orders(select(findings.tables["dm"], asset=asset, loss=loss))


def ratios(findings: Findings, asset: str, loss: str) -> Table:
    table = select(findings.tables["losses"], asset=asset)[[*SLICE, "model", loss]]
    base = select(table, model=findings.benchmark)[[*SLICE, loss]].rename(columns={loss: "base"})
    tests = select(_pairs(findings, asset, loss), rival=findings.benchmark)[[*SLICE, "model", "p_value"]]
    sets = select(findings.tables["mcs"], asset=asset, loss=loss)
    sets = sets.assign(inside=sets["included"] & sets["p_value"].notna())[[*SLICE, "model", "inside"]]
    table = table.merge(base).merge(tests, how="left").merge(sets)

    def cell(row: Any) -> Cell:
        return Cell(fixed(row.ratio), stars(row.p_value) + "†" * row.inside, row.best)

    rows = slice_rows(findings, with_best(table.assign(ratio=table[loss] / table["base"]), loss, SLICE), cell)
    name, benchmark = LOSS_NAMES[loss], findings.label(findings.benchmark)
    notes = sentences(
        f"Each model's {name} over that of {benchmark}, with the lowest in bold. Stars are from the "
        f"{dm_name(findings)} against {benchmark}:",
        STARS,
        UNADJUSTED,
        f"† marks the {confidence_set(findings)} under {name}.",
        "Some of the tests are undefined; dm.csv says why." if tests["p_value"].isna().any() else "",
        target_note(findings),
        sample_note(findings, asset),
        replaced(findings, select(findings.tables["losses"], asset=asset)),
        failed_on(findings, [asset]),
    )
    caption = f"{name} relative to {benchmark}: {findings.asset_label(asset)}"
    return Table(f"ratios_{loss}_{asset}", caption, slice_columns(findings), [Panel("", rows)], notes)


def dm_matrices(findings: Findings, asset: str, loss: str) -> Table:
    tests, horizons = _pairs(findings, asset, loss), spread(findings.horizons)
    numbers = {model: i for i, model in enumerate(findings.models, 1)}
    columns = {model: Column("", f"({number})") for model, number in numbers.items()}
    panels = []
    for (estimator, horizon), part in tests[tests["horizon"].isin(horizons)].groupby(SLICE, sort=False):
        cells = {model: {columns[model]: Cell(" ", is_text=True)} for model in findings.models}
        for row in part.itertuples():
            if numbers[row.rival] < numbers[row.model]:
                cells[row.model][columns[row.rival]] = starred(row.statistic, row.p_value)
        rows = [Row(f"({numbers[model]}) {findings.label(model)}", own) for model, own in cells.items()]
        panels.append(Panel(f"{findings.label(estimator)}, h = {horizon}", rows))
    notes = sentences(
        f"Statistics of the {dm_name(findings)} of equal {LOSS_NAMES[loss]}. A negative one means that the row's model "
        "has a lower loss than the column's.",
        STARS,
        UNADJUSTED,
        UNDEFINED if tests["statistic"].isna().any() else "",
        not_shown(findings, horizons=horizons),
        failed_on(findings, [asset]),
    )
    caption = f"Diebold-Mariano tests under {LOSS_NAMES[loss]}: {findings.asset_label(asset)}"
    return Table(f"dm_{loss}_{asset}", caption, list(columns.values())[:-1], panels, notes)


def regimes(findings: Findings, asset: str) -> Table:
    table, horizons = select(findings.tables["regimes"], asset=asset), spread(findings.horizons)
    reached = table[table["horizon"].isin(horizons) & (table.groupby("regime")["n"].transform("max") > 0)]

    def cells(row: Any) -> dict[Column, Cell]:
        return {horizon_column(row.regime, row.horizon): Cell(fixed(row.qlike_ratio), stars(row.p_value), row.best)}

    panels = []
    for estimator, part in with_best(reached, "qlike_ratio", [*SLICE, "regime"]).groupby("estimator", sort=False):
        counts = select(part, model=findings.benchmark).itertuples()
        targets = Row("Targets", {horizon_column(row.regime, row.horizon): Cell(str(row.n)) for row in counts})
        panels.append(Panel(findings.label(estimator), [*model_rows(findings, part, cells), targets]))
    benchmark = findings.label(findings.benchmark)
    notes = sentences(
        f"Each model's QLIKE over that of {benchmark}, with the lowest in bold. Stars are from the {dm_name(findings)} "
        "within the regime, with no adjustment for the number of models or regimes:",
        STARS,
        regime_note(findings),
        "A regime without forecasts is left out." if reached["regime"].nunique() < table["regime"].nunique() else "",
        not_shown(findings, horizons=horizons),
        failed_on(findings, [asset]),
    )
    columns = [horizon_column(regime, horizon) for regime in table["regime"].unique() for horizon in horizons]
    return Table(f"regimes_{asset}", f"QLIKE ratios by regime: {findings.asset_label(asset)}", columns, panels, notes)
