"""Losses within date spans, and in calm and turbulent times."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from volgrid.core.times import within
from volgrid.evaluation.columns import Columns, from_rows
from volgrid.evaluation.pair_tests import Comparison, against_benchmark
from volgrid.evaluation.ranking import like_with_like
from volgrid.evaluation.slices import Slice

RECENT_PERIODS = 22
TURBULENT_QUANTILE = 0.8
NO_FORECASTS = "no forecasts in this regime"
UNCOVERED = "the imported forecasts do not cover this regime"
COLUMNS = ("model", "regime", "n", "qlike", "note", "qlike_ratio", "statistic", "p_value", "test_note", "loss_ratio")


def turbulent(series: pd.DataFrame) -> pd.Series:
    """By time: was the recent mean variance above the 80th percentile of its own past?"""
    recent = series.set_index("time")["single"].rolling(RECENT_PERIODS).mean()
    return recent > recent.expanding().quantile(TURBULENT_QUANTILE)


def regime_losses(cells: Slice) -> Columns:
    """Each model's mean loss in each regime, and its DM test against the benchmark there."""
    scoring, is_turbulent = cells.scoring, cells.is_turbulent
    members = {regime.name: within(cells.times, regime.start, regime.end) for regime in scoring.regimes}
    rows = []
    for regime, inside in (members | {"calm": ~is_turbulent, "turbulent": is_turbulent}).items():
        losses, qlikes = ({model: own[inside] for model, own in of.items()} for of in (cells.losses, cells.qlikes))
        for model, own in losses.items():
            n, base = int(np.isfinite(own).sum()), losses[scoring.benchmark]
            note = NO_FORECASTS if not len(own) else UNCOVERED if n < len(own) else ""
            row, test = {"model": model, "regime": regime, "n": n, "note": note}, Comparison(note=note)
            if not note:
                test = against_benchmark(own, base, cells.horizon, scoring.dm_test, cells.overlap)
                mean = qlikes[model].mean()
                row |= {"qlike": mean, "qlike_ratio": mean / qlikes[scoring.benchmark].mean()}
                row["loss_ratio"] = own.mean() / base.mean()
            rows.append(row | {"statistic": test.statistic, "p_value": test.p_value, "test_note": test.note})
    return from_rows(rows, COLUMNS)


def regime_ratios(regimes: pd.DataFrame, benchmark: str) -> pd.DataFrame:
    """Models by regimes: the geometric-mean loss ratio to the benchmark, over the slices that reach the regime."""
    regimes = like_with_like(regimes)
    keys = ["asset", "estimator", "horizon", "regime"]
    base = regimes[regimes["model"] == benchmark].set_index(keys)["loss_ratio"].rename("base")
    reached = regimes.join(base, on=keys).dropna(subset="base")
    logs = np.log(reached["loss_ratio"])
    means = np.exp(logs.groupby([reached["model"], reached["regime"]]).mean(skipna=False)).unstack()
    return means.reindex(index=regimes["model"].unique(), columns=regimes["regime"].unique())


def regime_winners(ratios: pd.DataFrame, families: Mapping[str, str]) -> pd.DataFrame:
    """The model with the lowest ratio in each family and regime."""
    rows = []
    for regime, column in ratios.items():
        row: dict[str, object] = {"regime": regime}
        for family in sorted(set(families.values())):
            members = column[column.index.map(families) == family].dropna()
            row |= {f"best_{family}": members.idxmin() if len(members) else "", f"{family}_ratio": members.min()}
        rows.append(row | {"note": "" if column.notna().any() else NO_FORECASTS})
    return pd.DataFrame(rows)
