"""Sets a study's results beside those of the published paper that its setting `replicates` names.

The papers' values ship in `data/published`. These functions build the tables `replication` and `replication_dm`, which
`tables.py` declares. Rows are matched by the names of the assets, estimators and models. See docs/replication.md.
"""

import pandas as pd

from volgrid.evaluation.ranking import SLICE
from volgrid.evaluation.study_scores import StudyScores
from volgrid.evaluation.verdict import both_orders
from volgrid.resources import bundled
from volgrid.works import Work

EQUITY_PAPER = Work(
    "Taneva-Angelova, G. and Granchev, D.",
    2025,
    "Deep learning and Transformer architectures for volatility forecasting: Evidence from U.S. equity indices",
    "Journal of Risk and Financial Management",
    18,
    "685",
)
COPPER_PAPER = Work(
    "Wang, Z. and Lu, X.",
    2024,
    "COMEX copper futures volatility forecasting: Econometric models and deep learning",
    "arXiv 2409.08356",
)

# The copper paper labels a horizon with a count and a unit, as in "1w". These are the periods in each unit.
COPPER_PERIODS_PER_UNIT = {"h": 1, "d": 1, "w": 7, "m": 30}
# For each loss as the copper paper names it, this gives the definition that matches the published values.
COPPER_METRICS = {"rmse": "rmse", "mae": "mae", "mape": "mape_of_forecast", "qlike": "half_mse"}


def replication(study: StudyScores) -> pd.DataFrame | None:
    """List the paper's losses beside this study's, in the paper's definitions, with the ratio ours / published."""
    paper = study.scoring.replicates
    if paper is None:
        return None
    keys = [*SLICE, "model"]
    losses = study.tables["losses"]
    if paper == "equity":
        published = _read_published("equity_losses").melt(keys, var_name="metric", value_name="published")
        metrics = ["qlike", "mae_log", "rmse_log"]
    else:
        published = _read_published("copper_losses").rename(columns={"value": "published"})
        published = published[published.pop("frequency") == paper.removeprefix("copper_")]
        published = published.assign(
            horizon=published["horizon"].map(lambda label: int(label[:-1]) * COPPER_PERIODS_PER_UNIT[label[-1]]),
            metric=published["metric"].map(COPPER_METRICS),
        )
        losses = losses.merge(study.tables["copper_losses"], on=keys)
        metrics = list(COPPER_METRICS.values())
    table = losses.melt(keys, metrics, "metric", "ours").merge(published)[[*keys, "metric", "published", "ours"]]
    return table.assign(ratio=table["ours"] / table["published"].where(table["published"] != 0))


def replication_dm(study: StudyScores) -> pd.DataFrame | None:
    """List the equity paper's Diebold-Mariano statistics under QLIKE beside this study's."""
    if study.scoring.replicates != "equity":
        return None
    tests = both_orders(study.tables["dm"].query("loss == 'qlike'"))
    tests = tests.rename(columns={"model": "model_a", "rival": "model_b", "statistic": "ours"})
    published = _read_published("equity_dm").rename(columns={"statistic": "published"})
    return published.merge(tests)[[*published, "ours"]]


def _read_published(name: str) -> pd.DataFrame:
    return pd.read_csv(bundled("data/published") / f"{name}.csv")
