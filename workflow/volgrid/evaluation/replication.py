"""The papers' published values beside ours, in the papers' own definitions."""

from collections.abc import Mapping

import pandas as pd

from volgrid.evaluation.explain import both_orders
from volgrid.resources import bundled

CELL = ["asset", "estimator", "horizon", "model"]
COPPER_PERIODS = {"h": 1, "d": 1, "w": 7, "m": 30}
COPPER_METRICS = {"rmse": "rmse", "mae": "mae", "mape": "mape_of_forecast", "qlike": "half_mse"}


def _published(name: str) -> pd.DataFrame:
    return pd.read_csv(bundled("data/published") / f"{name}.csv")


def replication_tables(paper: str, tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Rows are matched by the names of assets, estimators and models."""
    ours = tables["losses"].merge(tables["copper_losses"], on=CELL)
    ours = ours.melt(CELL, [*COPPER_METRICS.values(), "qlike", "mae_log", "rmse_log"], "metric", "ours")
    if paper == "equity":
        published = _published("equity_losses").melt(CELL, var_name="metric", value_name="published")
    else:
        published = _published("copper_losses").rename(columns={"value": "published"})
        published = published[published.pop("frequency") == paper.removeprefix("copper_")]
        periods = published["horizon"].map(lambda label: int(label[:-1]) * COPPER_PERIODS[label[-1]])
        published = published.assign(horizon=periods, metric=published["metric"].map(COPPER_METRICS))
    table = ours.merge(published)[[*CELL, "metric", "published", "ours"]]
    results = {"replication": table.assign(ratio=table["ours"] / table["published"].where(table["published"] != 0))}
    if paper == "equity":
        tests = both_orders(tables["dm"][tables["dm"]["loss"] == "qlike"])
        tests = tests.rename(columns={"model": "model_a", "rival": "model_b", "statistic": "ours"})
        published = _published("equity_dm").rename(columns={"statistic": "published"})
        results["replication_dm"] = published.merge(tests)[[*published, "ours"]]
    return results
