"""Issued forecasts against what followed."""

import numpy as np
import pandas as pd

from volgrid.arrays import Floats
from volgrid.qlike import STAND_IN_SHARE, qlike

KEYS = ["asset", "estimator", "model", "horizon", "level"]
SCORES = ["issued", "n", "first", "last", "qlike", "interval_held", "violations", "violation_rate"]


def score_issues(issues: pd.DataFrame, returns: pd.Series) -> pd.DataFrame:
    """One asset's rows of the ledger, against its returns by time. The first issue from an origin counts."""
    issues = issues.drop_duplicates([*KEYS, "origin"])
    start = returns.index.get_indexer(issues["origin"])
    end = start + issues["horizon"].to_numpy()
    known = (start >= 0) & (end < len(returns))

    def total(values: Floats) -> Floats:
        sums = np.nancumsum(np.append(values, 0))
        return np.where(known, sums[np.minimum(end, len(values))] - sums[start], np.nan)

    realized = np.maximum(total(returns.to_numpy() ** 2), 0) / issues["horizon"] * issues["periods_per_year"]
    forecast, volatility = issues["volatility"] ** 2, np.sqrt(realized)
    outcomes = issues[[*KEYS, "origin"]].assign(
        qlike=qlike(realized, forecast, STAND_IN_SHARE * (returns**2).median() * issues["periods_per_year"]),
        held=volatility.between(issues["low"], issues["high"]).where(known & issues["low"].notna()).astype(float),
        hit=(total(returns.to_numpy()) < -issues["var"]).where(known & issues["var"].notna()).astype(float),
    )
    by_key = outcomes.groupby(KEYS, sort=False)
    origins, hits = by_key["origin"], by_key["hit"]
    values = origins.size(), by_key["qlike"].count(), origins.min(), origins.max(), by_key["qlike"].mean()
    return pd.DataFrame(
        dict(zip(SCORES, [*values, by_key["held"].mean(), hits.sum(), hits.mean()], strict=True))
    ).reset_index()
