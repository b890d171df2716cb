"""The SHAP figures, which show whether the asset, the estimator, the horizon or the model matters most for a score.

`shap_values` fits boosted trees to a table of results, and attributes each row's score to its features, such as
"model: garch". This module draws the SHAP values for two scores: the QLIKE loss and the Diebold-Mariano statistic.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import LinearSegmentedColormap

from volgrid.core.wording import join_sentences
from volgrid.evaluation.shap_analysis import MAX_FITTED_ROWS, shap_values
from volgrid.evaluation.verdict import both_orders
from volgrid.report.figures.drawing import GREY, Drawing
from volgrid.report.figures.grid import ColourScale, keeping_row_labels, panel_grid
from volgrid.report.figures.scales import set_linear_ticks
from volgrid.report.findings import Findings

# Only the most important features get a row, which keeps the figure short.
MAX_FEATURE_ROWS = 15
# The density of the dots is counted in this many bins along the x axis. More bins give a rougher outline.
SWARM_BINS = 80
# The furthest that a dot lies from the middle of its row, in rows. Below 0.5, neighbouring rows do not touch.
MAX_JITTER_ROWS = 0.4
# The colours run from light to dark, so that they still differ in greyscale print.
FEATURE_COLOURS = ColourScale(
    colormap=LinearSegmentedColormap.from_list("low_to_high", ["#f0b94d", "#00336b"]),
    label="The factor's value",
    ticks={0.0: "absent or low", 1.0: "present or high"},
)


def draw(findings: Findings) -> Iterator[Drawing]:
    yield from _draw_shap(findings, "shap_qlike", findings.tables["losses"], "qlike", "QLIKE")
    yield from _draw_shap(findings, "shap_dm", both_orders(findings.tables["dm"]), "statistic", "DM statistic")


def _draw_shap(findings: Findings, name: str, table: pd.DataFrame, score: str, score_label: str) -> Iterator[Drawing]:
    """Explain the column `score` by bars of mean absolute SHAP values and a beeswarm plot, unless all are zero."""
    values = shap_values(table, score)
    if not values["shap"].any():
        return
    importance = values["shap"].abs().groupby(values["feature"]).mean().nlargest(MAX_FEATURE_ROWS)
    importance = importance[importance > 0]
    figure, (bars, swarm) = panel_grid(
        titles=["", ""],
        columns=2,
        row_labels=[_feature_label(findings, feature) for feature in importance.index],
        colour_scale=FEATURE_COLOURS,
    )

    with keeping_row_labels(bars):
        sns.barplot(x=importance.to_numpy(), y=importance.index, color=GREY, width=0.67, ax=bars)
    bars.set(xlabel=f"Mean absolute SHAP value ({score_label})", xlim=(0, None))
    set_linear_ticks(bars.xaxis)

    dots = values[values["feature"].isin(importance.index)]
    with keeping_row_labels(swarm):
        sns.scatterplot(
            dots.assign(height=_swarm_heights(dots["shap"], importance.index.get_indexer(dots["feature"]))),
            x="shap",
            y="height",
            hue="value",
            hue_norm=(0, 1),
            palette=FEATURE_COLOURS.colormap,
            s=3,
            linewidth=0,
            legend=False,
            ax=swarm,
        )
    swarm.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    swarm.set_xlabel(f"SHAP value ({score_label})")
    set_linear_ticks(swarm.xaxis)

    caption = join_sentences(
        f"Which matters most for the {score_label}: the asset, the estimator, the horizon or the model? A longer bar "
        "matters more. A dark dot to the right means that the factor goes with a worse score. These are SHAP values of "
        f"boosted trees that were fitted to the table of results (R² {values['r_squared'].iloc[0]:.2f}).",
        f"The trees saw a sample of {MAX_FITTED_ROWS:,} of its rows." if len(table) > MAX_FITTED_ROWS else "",
    )
    yield Drawing(name, figure, caption, data=values)


def _feature_label(findings: Findings, feature: str) -> str:
    """Put the user's label into a feature such as "asset: SPY". The feature "horizon" has no name to replace."""
    dimension, _, name = feature.partition(": ")
    if not name:
        return dimension
    return f"{dimension}: {findings.asset_label(name) if dimension == 'asset' else findings.label(name)}"


def _swarm_heights(shap: pd.Series, rows: np.ndarray) -> pd.Series:
    """Each dot's y position: its feature's row, plus a random jitter that is wider where the dots are dense.

    The jitter's range is proportional to the square root of the number of dots in the same row and bin.
    """
    bins = pd.cut(shap, SWARM_BINS, labels=False)
    bin_counts = bins.groupby([rows, bins]).transform("size")
    relative_widths = np.sqrt(bin_counts / bin_counts.groupby(rows).transform("max"))
    jitter = np.random.default_rng(0).uniform(-MAX_JITTER_ROWS, MAX_JITTER_ROWS, len(shap))
    return rows + jitter * relative_widths
