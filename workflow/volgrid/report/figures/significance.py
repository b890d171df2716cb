"""Diebold-Mariano matrices."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from volgrid.evaluation.explain import both_orders
from volgrid.report.figures.common import Drawing, formatted, heatmap, rows_height, wrapped_grid
from volgrid.report.findings import Findings

STYLES = {"statistic": (".1f", "RdBu", (-6, 6)), "p_value": (".2f", "Greens_r", (-0.05, 0.2))}


def draw(findings: Findings) -> Iterator[Drawing]:
    for group in findings.boards if len(findings.models) > 1 else ():
        scope = f"averaged over assets and over {findings.group_title(group)}"
        caption = (
            f"Diebold-Mariano statistics, {scope}. As in the equity paper, positive (blue) means that the row's model "
            "beats the column's; beyond about 2 a single test is significant. A blank test is undefined."
        )
        yield Drawing(f"dm_statistics_{group}", "significance", _matrices(findings, group, "statistic"), caption)
        caption = (
            f"Diebold-Mariano p-values, {scope}. Dark cells are small. An average of p-values describes the tests "
            "and is not itself one."
        )
        yield Drawing(f"dm_p_values_{group}", "significance", _matrices(findings, group, "p_value"), caption)


def _matrices(findings: Findings, group: str, column: str) -> Figure:
    tests = both_orders(findings.in_group(findings.tables["dm"], group)).eval("statistic = -statistic")
    parts = {f"Horizon {horizon}": part for horizon, part in tests.groupby("horizon")}
    parts |= {"Mean over horizons": tests} if len(parts) > 1 else {}
    models, (spec, colours, limits) = list(findings.models), STYLES[column]
    columns = 1 if len(models) > 16 else 2 if len(models) > 8 or len(parts) <= 4 else 3
    figure, panels = wrapped_grid(len(parts), columns, rows_height(len(models)) + 0.9)
    for axes, (title, part) in zip(panels, parts.items(), strict=True):
        values = part.groupby(["model", "rival"])[column].mean().unstack().reindex(index=models, columns=models)
        heatmap(axes, values, formatted(values, spec), title, cmap=colours, limits=limits)
    return figure
