"""How a paper's table spells its numbers, and its usual shape: models by estimators and horizons."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from volgrid.core.wording import sentences
from volgrid.report.captions import confidence_set_form, dm_variance, failed_on
from volgrid.report.findings import Findings
from volgrid.report.latex import Markup
from volgrid.report.paper.typesetting import Cell, Column, PaperTable, Row, TablePanel

STARS = "*, ** and *** mark p-values below 0.10, 0.05 and 0.01."
UNDEFINED = "A dash marks a result that is undefined, as when there are too few targets or two models do not differ."


def fixed(value: float, decimals: int = 3) -> str:
    """Fewer decimals for a large number, and a blank for NaN."""
    if pd.isna(value):
        return ""
    if abs(value) >= 1e5:
        return f"{value:.1e}"
    return f"{value:z.{max(min(decimals, 4 - len(f'{abs(value):.0f}')), 0)}f}"


def significant(value: float) -> str:
    """At least three significant digits."""
    if pd.isna(value) or value == 0 or abs(value) >= 0.1:
        return fixed(value)
    return f"{value:#.3g}" if abs(value) >= 1e-3 else f"{value:.2e}"


def p_value(p: float, decimals: int = 3) -> Cell:
    return Cell(f"<{10.0**-decimals:g}" if p < 10.0**-decimals else fixed(p, decimals))


def stars(p: float) -> str:
    return "*" * sum(int(p < level) for level in (0.10, 0.05, 0.01))


def starred(value: float, p: float) -> Cell:
    return Cell(fixed(value, 2), stars(p))


def power_of_ten(values: pd.Series) -> int:
    """The power whose units give the median value one digit before the point."""
    median = values.median()
    return math.floor(math.log10(median)) if 0 < median < math.inf else 0


def with_best(table: pd.DataFrame, column: str, within: list[str]) -> pd.DataFrame:
    """Adds `best`, which marks the lowest value in each group that has more than one."""
    values = table.groupby(within, sort=False)[column]
    return table.assign(best=(table[column] == values.transform("min")) & (values.transform("count") > 1))


def horizon_column(group: str, horizon: int) -> Column:
    return Column(group, Markup(f"$h={horizon}$"))


def slice_columns(findings: Findings) -> list[Column]:
    return [horizon_column(findings.label(e), horizon) for e in findings.groups for horizon in findings.horizons]


def model_rows(findings: Findings, table: pd.DataFrame, cells: Callable[[Any], Mapping[Column, Cell]]) -> list[Row]:
    """A row for each model, in the study's order. `cells` turns one row of `table` into some of its cells."""
    found: dict[str, dict[Column, Cell]] = {model: {} for model in findings.models}
    for row in table.itertuples():
        found.setdefault(row.model, {}).update(cells(row))
    return [Row(findings.label(model), own) for model, own in found.items()]


def slice_rows(findings: Findings, table: pd.DataFrame, cell: Callable[[Any], Cell]) -> list[Row]:
    """Rows for `slice_columns`."""
    return model_rows(
        findings, table, lambda row: {horizon_column(findings.label(row.estimator), row.horizon): cell(row)}
    )


def target_note(findings: Findings) -> str:
    if findings.scoring.target == "point":
        return "The target is the variance h periods ahead."
    return "The target is the mean variance of the next h periods."


def sample_note(findings: Findings, *assets: str) -> str:
    spans = []
    for asset in assets:
        scored = findings.per_target(asset, "scored_losses")
        assert scored is not None
        spans.append((f"{scored['target_time'].min():%Y-%m-%d}", f"{scored['target_time'].max():%Y-%m-%d}"))
    first, last = min(span[0] for span in spans), max(span[1] for span in spans)
    return f"The targets run from {first} to {last}{', over a shorter span for some assets' * (len(set(spans)) > 1)}."


def confidence_set(findings: Findings) -> str:
    return f"{100 * (1 - findings.scoring.mcs_size):.4g}% model confidence set ({confidence_set_form(findings)})"


def asset_table(
    findings: Findings, asset: str, name: str, title: str, columns: list[Column], panels: list[TablePanel], *notes: str
) -> PaperTable:
    """Its name and caption say whose it is, and its last note which models failed there."""
    caption = f"{title}: {findings.asset_label(asset)}"
    return PaperTable(f"{name}_{asset}", caption, columns, panels, sentences(*notes, failed_on(findings, [asset])))


def dm_name(findings: Findings) -> str:
    return f"two-sided Diebold-Mariano test ({dm_variance(findings)})"
