"""SHAP figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from volgrid.evaluation.explain import both_orders, shap_values
from volgrid.report.figures.common import Drawing, grid, rows_height
from volgrid.report.findings import Findings

TOP_FEATURES = 15


def draw(findings: Findings) -> Iterator[Drawing]:
    scores = {
        "shap_qlike": (findings.tables["losses"], "qlike", "QLIKE"),
        "shap_dm": (both_orders(findings.tables["dm"]), "statistic", "DM statistic"),
    }
    for name, (table, column, label) in scores.items():
        if len(values := shap_values(table, column)):
            yield _bars_and_swarm(name, values, label)


def _bars_and_swarm(name: str, values: pd.DataFrame, label: str) -> Drawing:
    importance = values["shap"].abs().groupby(values["feature"]).mean().nlargest(TOP_FEATURES)
    figure, ((bars, swarm),) = grid(1, 2, rows_height(len(importance)) + 0.5, sharey=True)
    bars.barh(importance.index, importance, color="#6b7a8f")
    bars.set(xlabel=f"Mean |SHAP| ({label})", ylim=(len(importance) - 0.5, -0.5))
    random = np.random.default_rng(0)
    for row, feature in enumerate(importance.index):
        part = values[values["feature"] == feature]
        crowd = part.groupby(pd.cut(part["shap"], 40), observed=True)["shap"].transform("size")
        heights = row + random.uniform(-0.4, 0.4, len(part)) * np.sqrt(crowd / crowd.max())
        dots = swarm.scatter(part["shap"], heights, 6, part["value"], cmap="coolwarm", vmin=0, vmax=1, linewidths=0)
    swarm.axvline(0, color="grey", linewidth=0.8)
    swarm.set_xlabel(f"SHAP value ({label})")
    figure.colorbar(dots, ax=swarm, ticks=[0, 1], aspect=40).set_ticklabels(["absent or low", "present or high"])
    caption = (
        f"What explains the {label} across the grid, by SHAP values of boosted trees (in-sample R² "
        f"{values['r_squared'].iloc[0]:.2f}). Bars rank the factors. A red dot to the right means that the factor "
        "goes with a worse score. This describes the results table, not the inside of any forecaster."
    )
    return Drawing(name, "diagnostics", figure, caption, values)
