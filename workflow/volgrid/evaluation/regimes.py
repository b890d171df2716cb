"""Losses within date spans, and in calm and turbulent times."""

from collections.abc import Mapping, Sequence

import pandas as pd
from scipy import stats

from volgrid.evaluation.options import Regime

RECENT_PERIODS = 22
TURBULENT_QUANTILE = 0.8


def turbulent(series: pd.DataFrame) -> pd.Series:
    """By time: was the recent mean variance above the 80th percentile of its own past?"""
    recent = series.set_index("time")["single"].rolling(RECENT_PERIODS).mean()
    return recent > recent.expanding().quantile(TURBULENT_QUANTILE)


def regime_losses(losses: pd.DataFrame, is_turbulent: pd.Series, regimes: Sequence[Regime]) -> pd.DataFrame:
    """`model, regime, n, qlike, note`. Both inputs are indexed by target time; NaN marks a missing forecast."""
    times = losses.index.to_series()
    members = {r.name: times.between(r.start or pd.Timestamp.min, r.end or pd.Timestamp.max) for r in regimes}
    rows = []
    for regime, inside in (members | {"calm": ~is_turbulent, "turbulent": is_turbulent}).items():
        for model, values in losses[inside].items():
            note = "no forecasts in this regime" if values.empty else ""
            note = "the imported forecasts do not cover this regime" if values.isna().any() else note
            rows.append((model, regime, values.count(), values.mean(skipna=False), note))
    return pd.DataFrame(rows, columns=["model", "regime", "n", "qlike", "note"])


def regime_ratios(regimes: pd.DataFrame, benchmark: str) -> pd.DataFrame:
    """Models by regimes: the geometric-mean QLIKE ratio to the benchmark, over the slices that reach the regime."""
    keys = ["asset", "estimator", "horizon", "regime"]
    base = regimes[regimes["model"] == benchmark].set_index(keys)["qlike"].rename("base")
    ratios = regimes.join(base, on=keys).dropna(subset="base").eval("ratio = qlike / base")
    means = ratios.groupby(["model", "regime"])["ratio"].agg(stats.gmean).unstack()
    return means.reindex(index=regimes["model"].unique(), columns=regimes["regime"].unique())


def regime_winners(ratios: pd.DataFrame, families: Mapping[str, str]) -> pd.DataFrame:
    """The model with the lowest ratio in each family and regime."""
    rows = []
    for regime, column in ratios.items():
        row: dict[str, object] = {"regime": regime}
        for family in sorted(set(families.values())):
            members = column[column.index.map(families) == family].dropna()
            row |= {f"best_{family}": members.idxmin() if len(members) else "", f"{family}_ratio": members.min()}
        rows.append(row | {"note": "" if column.notna().any() else "no forecasts in this regime"})
    return pd.DataFrame(rows)
