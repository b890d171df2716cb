"""The scores of all of a study's assets, and the ranking of the models over any part of them.

`results/scores.py` builds a `StudyScores` once every asset is scored, and the functions in `study_tables.py` and
`replication.py` receive it. A cell is one model's forecasts of one asset, estimator and horizon, and has one row in the
table `losses`. A series is one asset under one estimator, a slice is a series at one horizon, and a target is the
realized variance against which one forecast is scored.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import WindowSpec
from volgrid.evaluation.ranking import SERIES, SLICE, SliceLosses, balanced_rows, short_assets
from volgrid.evaluation.scoring import MAIN_VARIANT, Scoring
from volgrid.evaluation.target_losses import SliceKey, TargetLosses
from volgrid.evaluation.verdict import rank_models


@dataclass
class StudyScores:
    """Everything that the tables across assets are computed from."""

    # All assets' tables, stacked. Each table across assets is added as soon as it is computed.
    tables: dict[str, pd.DataFrame]
    # Every model's loss at every target. These are too many to stack in `tables`.
    target_losses: TargetLosses
    # Each volatility estimator's window in periods. It is 1 unless the estimator is a rolling one.
    estimator_windows: Mapping[str, int]
    models: Mapping[str, ModelSpec]
    scoring: Scoring
    # The study's settings for the models' training windows.
    window_spec: WindowSpec

    def rank_cells(
        self, cells: pd.DataFrame, estimators: list[str], loss: str | None = None, variant: str = MAIN_VARIANT
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Rank the models over `cells`, some rows of `losses`, and return the ranking and the rows that entered it.

        The ranking has the columns of `rank_models`, the geometric-mean `qlike_ratio`, the number of `assets`, and
        three columns that name what was left out. `estimators` selects no cells: it says whose failures those columns
        name. `loss` names a tested loss to use in place of the study's `loss`. `variant` names the robustness check of
        the rows.
        """
        # Keep only such models and series that every model finished every series.
        complete = balanced_rows(cells)
        models = list(complete["model"].unique())
        slices = [
            self._slice_losses(SliceKey(asset, estimator, horizon, loss, variant), models)
            for asset, estimator, horizon in complete[SLICE].drop_duplicates().to_numpy()
        ]
        short = short_assets(slices)
        long_slices = [losses for losses in slices if losses.asset not in short]
        ranking = pd.DataFrame(rank_models(long_slices, models, self.scoring.benchmark))

        ranked_cells = complete[~complete["asset"].isin(short)]
        qlike_ratios = np.exp(np.log(ranked_cells["qlike_ratio"]).groupby(ranked_cells["model"]).mean())
        # A failure may leave its asset or its model blank, and a blank is never named as left out.
        attempted = pd.concat([cells[[*SERIES, "model"]], self._failures_under(estimators)])
        ranking = ranking.assign(
            qlike_ratio=ranking["model"].map(qlike_ratios),
            assets=ranked_cells["asset"].nunique(),
            left_out_models=" ".join(model for model in attempted["model"].unique() if model and model not in models),
            left_out_assets=" ".join(_left_out_series(attempted, complete)),
            short_assets=" ".join(short),
        )
        return ranking, ranked_cells

    def _slice_losses(self, key: SliceKey, models: list[str]) -> SliceLosses:
        times, values = self.target_losses.get(key, models)
        overlap = self.estimator_windows[key.estimator] - 1
        return SliceLosses(
            key.asset,
            times,
            values,
            memory=key.horizon + overlap,
            overlap=overlap,
            dm_test=self.scoring.dm_test,
            is_heavy_tailed=(key.loss or self.scoring.loss_name) != "qlike",
        )

    def _failures_under(self, estimators: list[str]) -> pd.DataFrame:
        """List the failures under these estimators. A failure that names no estimator counts under each of them."""
        failures = self.tables["failures"][[*SERIES, "model"]].astype(object).fillna("")
        rows = [
            (asset, estimator, model)
            for asset, failed_estimator, model in failures.itertuples(index=False)
            for estimator in estimators
            if failed_estimator in ("", estimator)
        ]
        return pd.DataFrame(rows, columns=[*SERIES, "model"])


def _left_out_series(attempted: pd.DataFrame, complete: pd.DataFrame) -> list[str]:
    """Name the attempted series that are not complete: as `asset/estimator`, or as `asset` if none of its series is."""
    complete_series = set(zip(complete["asset"], complete["estimator"], strict=True))
    complete_assets = set(complete["asset"])
    names = (
        f"{asset}/{estimator}" if asset in complete_assets else asset
        for asset, estimator in attempted[SERIES].drop_duplicates().to_numpy()
        if asset and (asset, estimator) not in complete_series
    )
    return list(dict.fromkeys(names))
