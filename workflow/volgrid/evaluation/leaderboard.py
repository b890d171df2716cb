"""A ranking as the rows of `leaderboard`, `rankings` and `winners`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from volgrid.evaluation.columns import Columns, from_rows
from volgrid.evaluation.cosine import TOO_FEW
from volgrid.evaluation.ranking import Losses, rank


def rank_models(slices: Sequence[Losses], models: Sequence[str], benchmark: str) -> pd.DataFrame:
    """Best first. `low` and `high` bound each ratio alone; the two verdict columns allow for all comparisons."""
    base = models.index(benchmark)
    ranking = rank(slices, base)
    sides = [np.arange(len(models)) == base, ranking.beats[:, base], ranking.beats[base]]
    is_best = np.arange(len(models)) == ranking.order[0]
    table = {
        "model": models,
        "qlike_ratio": np.exp(ranking.log_ratios),
        "low": np.exp(ranking.log_ratios - ranking.margins),
        "high": np.exp(ranking.log_ratios + ranking.margins),
        "versus_benchmark": np.select(sides, ["benchmark", "better", "worse"], "not separated"),
        "separated_from_best": ranking.separated_from_best,
        "note": "" if ranking.tested else TOO_FEW,
        "deciding_day": np.where(is_best, ranking.deciding_day, ""),
        "deciding_asset": np.where(is_best, ranking.deciding_asset, ""),
        "beaten_by": [" ".join(models[i] for i in ranking.order if ranking.beats[i, j]) for j in range(len(models))],
    }
    return pd.DataFrame(table).iloc[ranking.order].reset_index(drop=True)


def slice_winner(losses: Losses, models: Sequence[str], benchmark: str) -> Columns:
    """The ranking of one slice, in one row."""
    ranking = rank([losses], models.index(benchmark))
    (best, *others), separated = ranking.order, ranking.separated_from_best
    row = {
        "best": models[best],
        "not_separated_from": " ".join(models[i] for i in others if not separated[i]),
        "deciding_day": ranking.deciding_day,
        "beat_benchmark": " ".join(models[i] for i in ranking.order if ranking.beats[i, ranking.benchmark]),
        "note": "" if ranking.tested else TOO_FEW,
    }
    return from_rows([row])


def rivals(board: pd.DataFrame) -> list[str]:
    """The models that the tests cannot separate from the one with the lowest loss."""
    return list(board["model"].iloc[1:][~board["separated_from_best"].iloc[1:]])


def winner(board: pd.DataFrame) -> str | None:
    """The model that the tests separate from every other, if there is one."""
    return str(board["model"].iloc[0]) if len(board) > 1 and not rivals(board) else None


def recommended(board: pd.DataFrame, default: str) -> str:
    """The winner. Without one, the best of the models that beat `default`, or else `default` itself."""
    beating = board["beaten_by"][board["model"] == default].str.split().explode().dropna()
    return winner(board) or next(iter(beating), default)
