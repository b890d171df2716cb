"""Print the checks that docs/replication.md quotes: python benchmarks/replication_evidence.py

Run it in the folder in which the studies equity_published and copper_daily have been run. It reads only their results.
"""

import numpy as np
import pandas as pd

from volgrid.core.qlike import qlike

# A published loss counts as reproduced if ours is within this share of it.
RELATIVE_TOLERANCE = 0.05
# This is `test_start` in config/copper_daily.yaml.
COPPER_TEST_START = "2016-05-19"


def garch_forecasts(study: str, asset: str, horizon: int) -> pd.DataFrame:
    """Read GARCH's forecasts of an asset's squared returns from every origin, beside what happened."""
    return pd.read_parquet(f"results/{study}/forecasts/{asset}/close/h{horizon}/garch.parquet")


def equity_tables() -> None:
    """Compare our losses and Diebold-Mariano statistics with the equity paper's."""
    losses = pd.read_csv("results/equity_published/tables/replication.csv")
    # The estimator yang_zhang is a rolling mean, so its targets overlap. It is summarised apart from the others.
    losses["overlaps"] = losses["estimator"] == "yang_zhang"
    summary = losses.groupby(["metric", "overlaps", "model"])["ratio"].agg(
        median="median", within=lambda ratios: (abs(ratios - 1) <= RELATIVE_TOLERANCE).sum(), size="size"
    )
    print(f"Ours over published: median, and cells within {RELATIVE_TOLERANCE:.0%}\n{summary.round(3).to_string()}")
    qlikes = losses.query("metric == 'qlike'").pivot(index=["asset", "estimator", "horizon"], columns="model")
    for source in ("published", "ours"):
        print(f"Lowest QLIKE, {source}:", qlikes[source].idxmin(axis=1).value_counts().to_dict())
    tests = pd.read_csv("results/equity_published/tables/replication_dm.csv")
    print(f"DM statistics with the same sign: {(tests['published'] * tests['ours'] > 0).sum()} of {len(tests)}")


def equity_garch() -> None:
    """Show that the paper's GARCH losses match ours when every horizon is scored against the next day's variance."""
    one_day = garch_forecasts("equity_published", "sp500", 1)
    for horizon in (1, 5, 22):
        forecasts = garch_forecasts("equity_published", "sp500", horizon)
        proper, next_day = (
            qlike(targets["realized"], forecasts["forecast"], targets["stand_in"]).mean()
            for targets in (forecasts, one_day.head(len(forecasts)))
        )
        print(f"S&P close, GARCH at h = {horizon}, all origins: {proper:.3f}, against the next day {next_day:.3f}")
    # The paper's ARIMA does worse than this constant forecast.
    log_variances = np.log(one_day["realized"][one_day["realized"] > 0])
    print(f"Log MAE of a constant: {(log_variances - log_variances.mean()).abs().mean():.3f}")


def copper_garch() -> None:
    """Show the loss of a forecast that leaks one day, which is near the copper paper's for Realized GARCH."""
    garch = garch_forecasts("copper_daily", "copper", 1)
    scored = garch[garch["target_time"] >= COPPER_TEST_START]
    print(f"Copper: the target's sd is {scored['realized'].std():.3e}")
    for label, forecast in {"on time": scored["forecast"], "a day late": scored["forecast"].shift(-1)}.items():
        print(f"Half MSE of GARCH {label}: {((scored['realized'] - forecast) ** 2).mean() / 2:.3e}")


if __name__ == "__main__":
    equity_tables()
    equity_garch()
    copper_garch()
