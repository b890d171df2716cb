"""One table across a study's variants."""

from collections.abc import Mapping

import pandas as pd

from volgrid.evaluation.coverage import SERIES, like_with_like, short_assets
from volgrid.evaluation.leaderboard import rank_models
from volgrid.evaluation.ranking import Losses
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.summary import SLICE, by_model

KEYS = ["variant", "estimator", "horizon"]
SHOWN = ["model", "qlike_ratio", "low", "high", "versus_benchmark", "separated_from_best"]


def robustness(losses: pd.DataFrame, variants: list[str], windows: Mapping[str, int], scoring: Scoring) -> pd.DataFrame:
    """The ranking of each variant, estimator and horizon, from losses by target like those of `scored_losses`."""
    boards = []
    for (variant, estimator, horizon), rows in losses.groupby(KEYS, sort=False):
        frames = {key[0]: by_model(part).dropna(axis=1) for key, part in rows.groupby(SLICE, sort=False)}
        done = [(asset, estimator, model) for asset, frame in frames.items() for model in frame]
        complete = like_with_like(pd.DataFrame(done, columns=[*SERIES, "model"]))
        models, overlap = list(complete["model"].unique()), windows[estimator] - 1
        form = horizon + overlap, overlap, scoring.dm_test
        slices = [
            Losses(asset, frames[asset].index.to_numpy(), frames[asset][models].to_numpy(), *form)
            for asset in complete["asset"].unique()
        ]
        short = short_assets(slices)
        slices = [piece for piece in slices if piece.asset not in short]
        board = rank_models(slices, models, scoring.benchmark)
        scope = {"assets": len(slices), "targets": sum(len(piece.times) for piece in slices), "note": board["note"]}
        boards.append(board[SHOWN].assign(variant=variant, estimator=estimator, horizon=horizon, **scope))
    absent = [name for name in variants if name not in set(losses["variant"])]
    if absent:
        boards.append(pd.DataFrame({"variant": absent, "note": "no asset has enough targets in this variant"}))
    table = pd.concat(boards, ignore_index=True).astype({"horizon": "Int64"})
    return table[[*KEYS, *table.columns.drop(KEYS)]]
