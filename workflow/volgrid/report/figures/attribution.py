"""SHAP figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize

from volgrid.core.wording import sentences
from volgrid.evaluation.explain import MAX_FITTED, both_orders, shap_values
from volgrid.report.figures.common import GREY, Drawing
from volgrid.report.figures.grid import COLOUR_BAR, by_row, colour_bar, panels
from volgrid.report.figures.scales import plain_axis
from volgrid.report.findings import Findings

TOP_FEATURES = 15
LOW_TO_HIGH = LinearSegmentedColormap.from_list("low_to_high", ["#f0b94d", "#00336b"])


def draw(findings: Findings) -> Iterator[Drawing]:
    scores = {
        "shap_qlike": (findings.tables["losses"], "qlike", "QLIKE"),
        "shap_dm": (both_orders(findings.tables["dm"]), "statistic", "DM statistic"),
    }
    for name, (table, column, label) in scores.items():
        if len(values := shap_values(table, column)) and values["shap"].any():
            yield _bars_and_swarm(findings, name, values, label, is_sampled=len(table) > MAX_FITTED)


def _feature_label(findings: Findings, feature: str) -> str:
    axis, _, name = feature.partition(": ")
    return f"{axis}: {findings.asset_label(name) if axis == 'asset' else findings.label(name)}" if name else axis


def _bars_and_swarm(findings: Findings, name: str, values: pd.DataFrame, label: str, is_sampled: bool) -> Drawing:
    importance = values["shap"].abs().groupby(values["feature"]).mean().nlargest(TOP_FEATURES)
    importance = importance[importance > 0]
    rows = [_feature_label(findings, feature) for feature in importance.index]
    figure, (bars, swarm) = panels(["", ""], 2, rows=rows, footer=COLOUR_BAR)
    dots = values[values["feature"].isin(importance.index)]
    row, bins = importance.index.get_indexer(dots["feature"]), pd.cut(dots["shap"], 80, labels=False)
    crowd = bins.groupby([row, bins]).transform("size")
    widths = np.sqrt(crowd / crowd.groupby(row).transform("max"))
    dots = dots.assign(height=row + np.random.default_rng(0).uniform(-0.4, 0.4, len(dots)) * widths)
    look = {"palette": LOW_TO_HIGH, "hue_norm": (0, 1), "s": 3, "linewidth": 0, "legend": False}
    with by_row(bars):
        sns.barplot(x=importance.to_numpy(), y=importance.index, color=GREY, width=0.67, ax=bars)
    with by_row(swarm):
        sns.scatterplot(dots, x="shap", y="height", hue="value", ax=swarm, **look)
    bars.set(xlabel=f"Mean absolute SHAP value ({label})", xlim=(0, None))
    swarm.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    swarm.set_xlabel(f"SHAP value ({label})")
    plain_axis(bars.xaxis)
    plain_axis(swarm.xaxis)
    ticks = {0.0: "absent or low", 1.0: "present or high"}
    colour_bar(figure, ScalarMappable(Normalize(0, 1), LOW_TO_HIGH), "The factor's value", ticks)
    caption = sentences(
        f"Which matters most for the {label}: the asset, the estimator, the horizon or the model? A longer bar matters "
        "more. A dark dot to the right means that the factor goes with a worse score. These are SHAP values of boosted "
        f"trees that were fitted to the table of results (R² {values['r_squared'].iloc[0]:.2f}).",
        f"The trees saw a sample of {MAX_FITTED:,} of its rows." if is_sampled else "",
    )
    return Drawing(name, figure, caption, values)
