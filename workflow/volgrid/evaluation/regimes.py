"""Compares the models within regimes: the study's own date spans, and calm and turbulent times.

`regime_losses` fills the table `regimes` for one slice, which is all models' forecasts of one asset, estimator and
horizon. The other functions summarise that table over the slices, for `regime_winners` and the report.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from volgrid.core.times import is_between
from volgrid.evaluation.columns import Columns, from_rows
from volgrid.evaluation.pair_tests import dm_against_benchmark
from volgrid.evaluation.ranking import SLICE, balanced_rows
from volgrid.evaluation.slices import Slice

# Turbulence is judged by the mean variance of this many periods: a month of trading days.
TURBULENCE_WINDOW_PERIODS = 22
# A time is turbulent if that mean is above this quantile of its own past, so about one period in five is.
TURBULENT_QUANTILE = 0.8
EMPTY_REGIME_NOTE = "no forecasts in this regime"


def is_turbulent(series: pd.DataFrame) -> pd.Series:
    """Flag the turbulent times of a variance series, using only the data up to each time.

    It reads the column `single`, each period's own variance before a rolling estimator averages it.
    """
    recent_mean = series.set_index("time")["single"].rolling(TURBULENCE_WINDOW_PERIODS).mean()
    return recent_mean > recent_mean.expanding().quantile(TURBULENT_QUANTILE)


def regime_losses(cells: Slice) -> Columns:
    """Give each model's mean loss in each regime, and its Diebold-Mariano test against the benchmark there.

    All out-of-sample forecasts count, even those before `test_start`. A date span selects forecasts by their target
    time, and `calm` and `turbulent` select them by the state at their origin.
    """
    scoring = cells.scoring
    masks = {regime.name: is_between(cells.times, regime.start, regime.end) for regime in scoring.regimes}
    masks |= {"calm": ~cells.is_turbulent, "turbulent": cells.is_turbulent}
    rows = []
    for regime, is_inside in masks.items():
        losses_by_model = {model: losses[is_inside] for model, losses in cells.losses.items()}
        benchmark_losses = losses_by_model[scoring.benchmark]
        benchmark_qlikes = cells.qlikes[scoring.benchmark][is_inside]
        for model, losses in losses_by_model.items():
            n = int(np.isfinite(losses).sum())
            row = {"model": model, "regime": regime, "n": n}
            # Either the regime is empty, or an imported file lacks some of the forecasts in it.
            if not len(losses) or n < len(losses):
                note = "the imported forecasts do not cover this regime" if len(losses) else EMPTY_REGIME_NOTE
                rows.append(row | {"note": note, "test_note": note})
                continue
            test = dm_against_benchmark(losses, benchmark_losses, cells.horizon, scoring.dm_test, cells.overlap)
            mean_qlike = cells.qlikes[model][is_inside].mean()
            rows.append(
                row
                | {
                    "qlike": mean_qlike,
                    "note": "",
                    "qlike_ratio": mean_qlike / benchmark_qlikes.mean(),
                    "statistic": test.statistic,
                    "p_value": test.p_value,
                    "test_note": test.note,
                    "loss_ratio": losses.mean() / benchmark_losses.mean(),
                }
            )
    return from_rows(
        rows,
        ["model", "regime", "n", "qlike", "note", "qlike_ratio", "statistic", "p_value", "test_note", "loss_ratio"],
    )


def regime_ratios(regimes: pd.DataFrame, benchmark: str) -> pd.DataFrame:
    """Summarise rows of the table `regimes` in a frame with a row for each model and a column for each regime.

    Each value is the geometric mean of the model's loss ratios to the benchmark, over the slices that have forecasts
    in the regime. It is NaN if the model lacks any of those slices.
    """
    regimes = balanced_rows(regimes)
    keys = [*SLICE, "regime"]
    # The benchmark's own ratio is 1 where a slice has forecasts in the regime, and NaN where it has none.
    benchmark_ratios = regimes[regimes["model"] == benchmark].set_index(keys)["loss_ratio"].rename("benchmark_ratio")
    covered = regimes.join(benchmark_ratios, on=keys).dropna(subset="benchmark_ratio")
    mean_logs = np.log(covered["loss_ratio"]).groupby([covered["model"], covered["regime"]]).mean(skipna=False)
    return np.exp(mean_logs).unstack().reindex(index=regimes["model"].unique(), columns=regimes["regime"].unique())


def best_by_family(ratios: pd.DataFrame, family_by_model: Mapping[str, str]) -> pd.DataFrame:
    """Name each family's best model in each regime, from the result of `regime_ratios`."""
    rows = []
    for regime, model_ratios in ratios.items():
        row: dict[str, object] = {"regime": regime}
        for family in sorted(set(family_by_model.values())):
            members = model_ratios[model_ratios.index.map(family_by_model) == family].dropna()
            row |= {f"best_{family}": members.idxmin() if len(members) else "", f"{family}_ratio": members.min()}
        rows.append(row | {"note": "" if model_ratios.notna().any() else EMPTY_REGIME_NOTE})
    return pd.DataFrame(rows)
