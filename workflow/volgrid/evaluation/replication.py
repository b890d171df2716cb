"""The papers' published values beside ours, in the papers' own definitions."""

import pandas as pd

from volgrid.evaluation.explain import both_orders
from volgrid.evaluation.study_tables import StudyScores
from volgrid.resources import bundled

CELL = ["asset", "estimator", "horizon", "model"]
COPPER_PERIODS = {"h": 1, "d": 1, "w": 7, "m": 30}
COPPER_METRICS = {"rmse": "rmse", "mae": "mae", "mape": "mape_of_forecast", "qlike": "half_mse"}


def _published(name: str) -> pd.DataFrame:
    return pd.read_csv(bundled("data/published") / f"{name}.csv")


def replication(study: StudyScores) -> pd.DataFrame | None:
    """Rows are matched by the names of assets, estimators and models."""
    paper, ours = study.scoring.replicates, study.tables["losses"]
    if paper is None:
        return None
    if paper == "equity":
        published = _published("equity_losses").melt(CELL, var_name="metric", value_name="published")
        metrics = ["qlike", "mae_log", "rmse_log"]
    else:
        published = _published("copper_losses").rename(columns={"value": "published"})
        published = published[published.pop("frequency") == paper.removeprefix("copper_")]
        periods = published["horizon"].map(lambda label: int(label[:-1]) * COPPER_PERIODS[label[-1]])
        published = published.assign(horizon=periods, metric=published["metric"].map(COPPER_METRICS))
        ours, metrics = ours.merge(study.tables["copper_losses"], on=CELL), list(COPPER_METRICS.values())
    table = ours.melt(CELL, metrics, "metric", "ours").merge(published)[[*CELL, "metric", "published", "ours"]]
    return table.assign(ratio=table["ours"] / table["published"].where(table["published"] != 0))


def replication_dm(study: StudyScores) -> pd.DataFrame | None:
    if study.scoring.replicates != "equity":
        return None
    tests = both_orders(study.tables["dm"].query("loss == 'qlike'"))
    tests = tests.rename(columns={"model": "model_a", "rival": "model_b", "statistic": "ours"})
    published = _published("equity_dm").rename(columns={"statistic": "published"})
    return published.merge(tests)[[*published, "ours"]]
