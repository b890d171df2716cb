"""SHAP analysis: which axes of the grid explain a score."""

import numpy as np
import pandas as pd

MIN_ROWS = 12
MAX_EXPLAINED = 600
FEATURES = ["asset", "estimator", "model"]


def shap_values(table: pd.DataFrame, score: str) -> pd.DataFrame:
    """Fit boosted trees to `score` on one-hot axes and the horizon, and attribute each row's fitted value.

    Returns `row, feature, value, shap, r_squared`, with `value` scaled to 0..1. Empty if the grid is too small.
    """
    import shap
    from sklearn.ensemble import GradientBoostingRegressor

    table = table.dropna(subset=score)
    x = pd.get_dummies(table[FEATURES], prefix_sep=": ", dtype=float).assign(horizon=table["horizon"].astype(float))
    x = x.loc[:, x.nunique() > 1]
    if len(table) < MIN_ROWS or x.empty:
        return pd.DataFrame(columns=["row", "feature", "value", "shap", "r_squared"])
    trees = GradientBoostingRegressor(n_estimators=200, max_depth=3, random_state=0).fit(x, table[score])
    shown = x.sample(min(len(x), MAX_EXPLAINED), random_state=0).sort_index()
    return pd.DataFrame(
        {
            "row": np.repeat(np.arange(len(shown)), shown.shape[1]),
            "feature": np.tile(shown.columns, len(shown)),
            "value": ((shown - x.min()) / (x.max() - x.min())).to_numpy().ravel(),
            "shap": shap.TreeExplainer(trees).shap_values(shown).ravel(),
            "r_squared": trees.score(x, table[score]),
        }
    )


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
