"""SHAP values that show whether a score depends most on the asset, the estimator, the horizon or the model.

`report/figures/attribution.py` draws them for QLIKE and for the Diebold-Mariano statistics, and publishes them as the
tables `shap_qlike` and `shap_dm`.
"""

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

# More boosted trees fit the scores more closely, and take longer to fit and to explain.
TREE_COUNT = 200
# A table with fewer rows is not explained, since the trees would only memorise it.
MIN_ROWS = 12
# The trees are fitted to a random sample of at most this many rows, which limits the time in a large study.
MAX_FITTED_ROWS = 6000
# SHAP values are computed for at most this many of those rows. Each becomes a dot in the figure.
MAX_EXPLAINED_ROWS = 600
# Each asset is a feature, so only the most important features are returned, to keep the table small.
MAX_FEATURES = 50


def shap_values(table: pd.DataFrame, score: str) -> pd.DataFrame:
    """Fit boosted trees to the column `score`, and split each row's fitted value among its features.

    The features are indicators of the `asset`, `estimator` and `model`, and the `horizon` scaled to run from 0 to 1.
    The result has a row for each explained `row` and `feature`, with the feature's `value`, its `shap` value in the
    units of the score, and the `r_squared` of the trees. It is empty if the table is too small or the score constant.
    """
    table = _sample_rows(table[np.isfinite(table[score].astype(float))], MAX_FITTED_ROWS)
    if len(table) < MIN_ROWS or table[score].nunique() == 1:
        return pd.DataFrame(columns=["row", "feature", "value", "shap", "r_squared"])
    from shap import TreeExplainer
    from sklearn.ensemble import GradientBoostingRegressor

    horizons = table["horizon"] - table["horizon"].min()
    features = pd.get_dummies(table[["asset", "estimator", "model"]], prefix_sep=": ")
    features["horizon"] = horizons / (horizons.max() or 1)
    features = features.loc[:, features.nunique() > 1].astype(np.float32)
    sparse_features = csc_array(features.to_numpy())
    trees = GradientBoostingRegressor(n_estimators=TREE_COUNT, random_state=0).fit(sparse_features, table[score])

    explained = _sample_rows(features, MAX_EXPLAINED_ROWS)
    attributions = TreeExplainer(trees).shap_values(explained.to_numpy())
    top_features = np.sort(np.argsort(-np.abs(attributions).mean(axis=0), kind="stable")[:MAX_FEATURES])
    return pd.DataFrame(
        {
            "row": np.repeat(np.arange(len(explained)), len(top_features)),
            "feature": np.tile(features.columns[top_features], len(explained)),
            "value": explained.to_numpy(dtype=float)[:, top_features].ravel(),
            "shap": attributions[:, top_features].ravel(),
            "r_squared": trees.score(sparse_features.tocsr(), table[score]),
        }
    )


def _sample_rows(table: pd.DataFrame, max_rows: int) -> pd.DataFrame:
    return table.sample(max_rows, random_state=0).sort_index() if len(table) > max_rows else table
