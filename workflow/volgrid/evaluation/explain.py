"""SHAP analysis: which axes of the grid explain a score."""

import numpy as np
import pandas as pd

from volgrid.evaluation.trees import Grid, boost, tree_shap

MIN_ROWS = 12
MAX_FITTED = 6000
MAX_EXPLAINED = 600
MAX_FEATURES = 50
FEATURES = ["asset", "estimator", "model"]


def shap_values(table: pd.DataFrame, score: str) -> pd.DataFrame:
    """Fit boosted trees to `score` on one-hot axes and the horizon, and attribute each row's fitted value.

    Returns `row, feature, value, shap, r_squared`, with `value` scaled to 0..1. Empty if the grid is too small.
    A large grid is sampled, and only its most important features are returned.
    """
    table = _sample(table[np.isfinite(table[score].astype(float))], MAX_FITTED)
    if len(table) < MIN_ROWS or table[score].nunique() == 1:
        return pd.DataFrame(columns=["row", "feature", "value", "shap", "r_squared"])
    axes = [pd.factorize(table[name], sort=True) for name in [*FEATURES, "horizon"]]
    grid = Grid.of([codes for codes, _ in axes])
    leaves, r_squared = boost(grid, table[score].to_numpy(dtype=float))
    rows = _sample(pd.DataFrame(index=range(len(table))), MAX_EXPLAINED).index.to_numpy()
    shown = Grid(grid.levels[rows], grid.first_ordered)

    names = [f"{name}: {level}" for name, (_, levels) in zip(FEATURES, axes, strict=False) for level in levels]
    horizons, span = table["horizon"].to_numpy(dtype=float), np.ptp(table["horizon"].to_numpy(dtype=float))
    values = [*map(shown.passes, range(len(names))), (horizons[rows] - horizons.min()) / (span or 1)]
    varies = [*(len(levels) > 1 for _, levels in axes[:-1] for _ in levels), span > 0]
    shares, varying = tree_shap(leaves, shown), np.flatnonzero(varies)
    kept = np.sort(varying[np.argsort(-np.abs(shares[:, varying]).mean(axis=0), kind="stable")[:MAX_FEATURES]])
    return pd.DataFrame(
        {
            "row": np.repeat(np.arange(len(rows)), len(kept)),
            "feature": np.tile(np.array([*names, "horizon"])[kept], len(rows)),
            "value": np.column_stack(values)[:, kept].ravel(),
            "shap": shares[:, kept].ravel(),
            "r_squared": r_squared,
        }
    )


def _sample(table: pd.DataFrame, count: int) -> pd.DataFrame:
    return table.sample(count, random_state=0).sort_index() if len(table) > count else table


def main_loss_rows(tests: pd.DataFrame) -> pd.DataFrame:
    """The rows of `dm` or `mcs` under one loss: QLIKE, unless `test_losses` leaves it out."""
    under_qlike = tests["loss"] == "qlike"
    return tests[under_qlike] if under_qlike.any() else tests


def both_orders(dm: pd.DataFrame) -> pd.DataFrame:
    """Each DM test under the main loss, from both sides: `statistic` is negative when `model` beats `rival`."""
    dm = main_loss_rows(dm)
    first = dm.rename(columns={"model_a": "model", "model_b": "rival"})
    second = dm.rename(columns={"model_b": "model", "model_a": "rival"}).assign(statistic=-dm["statistic"])
    return pd.concat([first, second], ignore_index=True)
