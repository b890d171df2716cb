"""The checks quoted in docs/replication.md. Run it where equity_published and copper_daily have their results."""

import numpy as np
import pandas as pd

from volgrid.core.qlike import qlike


def cell(study: str, asset: str, horizon: int, model: str) -> pd.DataFrame:
    return pd.read_parquet(f"results/{study}/forecasts/{asset}/close/h{horizon}/{model}.parquet")


def equity() -> None:
    table = pd.read_csv("results/equity_published/tables/replication.csv")
    print("Ours over published: median, and cells within 5%")
    grouped = table.assign(overlaps=table["estimator"] == "yang_zhang").groupby(["metric", "overlaps", "model"])[
        "ratio"
    ]
    print(grouped.agg(["median", lambda ratios: (abs(ratios - 1) <= 0.05).sum(), "size"]).round(3).to_string())
    for source in ("published", "ours"):
        losses = table[table["metric"] == "qlike"].pivot(
            index=["asset", "estimator", "horizon"], columns="model", values=source
        )
        print(f"Lowest QLIKE, {source}:", losses.idxmin(axis=1).value_counts().to_dict())
    tests = pd.read_csv("results/equity_published/tables/replication_dm.csv")
    print(f"DM statistics with the same sign: {(tests['published'] * tests['ours'] > 0).sum()} of {len(tests)}")

    first = cell("equity_published", "sp500", 1, "garch")
    for horizon in (1, 5, 22):
        own = cell("equity_published", "sp500", horizon, "garch")
        losses = [qlike(t["realized"], own["forecast"], t["stand_in"]).mean() for t in (own, first.head(len(own)))]
        print(f"S&P close, GARCH at h = {horizon}, all origins: {losses[0]:.3f}, against the next day {losses[1]:.3f}")
    logs = np.log(first["realized"][first["realized"] > 0])
    print(f"Log MAE of a constant: {(logs - logs.mean()).abs().mean():.3f}")


def copper() -> None:
    garch = cell("copper_daily", "copper", 1, "garch")
    scored = garch["target_time"] >= "2016-05-19"
    print(f"Copper: the target's sd is {garch['realized'][scored].std():.3e}")
    for label, forecast in {"on time": garch["forecast"], "a day late": garch["forecast"].shift(-1)}.items():
        print(f"Half MSE of GARCH {label}: {((garch['realized'] - forecast)[scored] ** 2).mean() / 2:.3e}")


if __name__ == "__main__":
    equity()
    copper()
