"""SHAP analysis: which axes of the grid explain a score."""

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from volgrid.works import Work

SHAP = Work(
    "Lundberg, S. M. and Lee, S.-I.",
    2017,
    "A unified approach to interpreting model predictions",
    "Advances in Neural Information Processing Systems",
    30,
    kind="inproceedings",
)

TREES = 200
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
    from shap import TreeExplainer
    from sklearn.ensemble import GradientBoostingRegressor

    horizons = table["horizon"] - table["horizon"].min()
    features = pd.get_dummies(table[FEATURES], prefix_sep=": ").assign(horizon=horizons / (horizons.max() or 1))
    features = features.loc[:, features.nunique() > 1].astype(np.float32)
    sparse = csc_array(features.to_numpy())
    trees = GradientBoostingRegressor(n_estimators=TREES, random_state=0).fit(sparse, table[score])
    shown = _sample(features, MAX_EXPLAINED)
    shares = TreeExplainer(trees).shap_values(shown.to_numpy())
    kept = np.sort(np.argsort(-np.abs(shares).mean(axis=0), kind="stable")[:MAX_FEATURES])
    return pd.DataFrame(
        {
            "row": np.repeat(np.arange(len(shown)), len(kept)),
            "feature": np.tile(features.columns[kept], len(shown)),
            "value": shown.to_numpy(dtype=float)[:, kept].ravel(),
            "shap": shares[:, kept].ravel(),
            "r_squared": trees.score(sparse.tocsr(), table[score]),
        }
    )


def _sample(table: pd.DataFrame, count: int) -> pd.DataFrame:
    return table.sample(count, random_state=0).sort_index() if len(table) > count else table


def main_loss_rows(tests: pd.DataFrame) -> pd.DataFrame:
    """The rows of `dm`, `mcs` or `spa` under the first loss that is tested."""
    return tests[tests["loss"].isin(tests["loss"].head(1))]


def both_orders(dm: pd.DataFrame) -> pd.DataFrame:
    """Each DM test under the main loss, from both sides: `statistic` is negative when `model` beats `rival`."""
    dm = main_loss_rows(dm)
    first = dm.rename(columns={"model_a": "model", "model_b": "rival"})
    second = dm.rename(columns={"model_b": "model", "model_a": "rival"}).assign(statistic=-dm["statistic"])
    return pd.concat([first, second], ignore_index=True)
