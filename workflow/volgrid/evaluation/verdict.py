"""A ranking as the rows of `leaderboard` or `rankings`, and the verdict that is read from them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from volgrid.evaluation.columns import Columns
from volgrid.evaluation.cosine import TOO_FEW
from volgrid.evaluation.pretraining import UNLISTED
from volgrid.evaluation.ranking import Losses, rank


def rank_models(slices: Sequence[Losses], models: Sequence[str], benchmark: str) -> Columns:
    """Best first. `low` and `high` bound each ratio alone; the two verdict columns allow for all comparisons."""
    base = models.index(benchmark)
    ranking = rank(slices, base)
    sides = [np.arange(len(models)) == base, ranking.beats[:, base], ranking.beats[base]]
    is_best = np.arange(len(models)) == ranking.order[0]
    table = {
        "model": models,
        "loss_ratio": np.exp(ranking.log_ratios),
        "low": np.exp(ranking.log_ratios - ranking.margins),
        "high": np.exp(ranking.log_ratios + ranking.margins),
        "versus_benchmark": np.select(sides, ["benchmark", "better", "worse"], "not separated"),
        "separated_from_best": ranking.separated_from_best,
        "note": ["" if ranking.tested else TOO_FEW] * len(models),
        "deciding_day": np.where(is_best, ranking.deciding_day, ""),
        "deciding_asset": np.where(is_best, ranking.deciding_asset, ""),
        "beaten_by": [" ".join(models[i] for i in ranking.order if ranking.beats[i, j]) for j in range(len(models))],
    }
    return {name: np.asarray(values)[ranking.order].tolist() for name, values in table.items()}


@dataclass(frozen=True)
class Verdict:
    """What the tests say in one ranking. `models` begin with the one that has the lowest loss.

    `rivals` are the others that are not significantly worse than it, and `beaten_by` gives those that beat each model.
    `ratios` are to the benchmark, and `versus_benchmark` says whether each differs from 1. The leader's `interval` is
    None if there are too few targets for a test. Without a deciding day or asset, another model would lead.
    The `loss` that ranks `can_misrank` if it is not robust to the noise in an estimator.
    `extreme` counts the forecasts far above any variance seen before, for the models that made any.
    `pretrained` gives, for each pretrained model, the study's assets that its training covered, or None if unknown.
    `fallbacks` names, by model, another that made all of its forecasts.
    """

    models: list[str]
    rivals: list[str]
    beaten_by: dict[str, list[str]]
    ratios: dict[str, float]
    versus_benchmark: dict[str, str]
    interval: tuple[float, float] | None
    deciding: dict[str, list[str]]
    left_out_models: list[str]
    left_out_assets: list[str]
    short_assets: list[str]
    outside_inputs: dict[str, list[str]]
    loss: str
    can_misrank: bool
    extreme: dict[str, int]
    pretrained: dict[str, list[str] | None]
    fallbacks: dict[str, str]

    @classmethod
    def of(cls, board: pd.DataFrame | Columns) -> Self:
        """The board may have been read back from CSV, and from a release that lacked some columns."""
        rows = [dict(zip(board, row, strict=True)) for row in zip(*(board[name] for name in board), strict=True)]

        def words(row: Mapping[str, Any], column: str) -> list[str]:
            return str(row[column]).split() if pd.notna(row.get(column)) else []

        best = rows[0]
        return cls(
            models=[row["model"] for row in rows],
            rivals=[row["model"] for row in rows[1:] if not row.get("separated_from_best")],
            beaten_by={row["model"]: words(row, "beaten_by") for row in rows},
            ratios={row["model"]: row["loss_ratio" if "loss_ratio" in row else "qlike_ratio"] for row in rows},
            versus_benchmark={row["model"]: row["versus_benchmark"] for row in rows},
            interval=(best["low"], best["high"]) if pd.notna(best["low"]) else None,
            deciding={what: words(best, f"deciding_{what}") for what in ("day", "asset")},
            left_out_models=words(best, "left_out_models"),
            left_out_assets=words(best, "left_out_assets"),
            short_assets=words(best, "short_assets"),
            outside_inputs={row["model"]: words(row, "outside_inputs") for row in rows},
            loss=best.get("loss", "qlike"),
            can_misrank=not best.get("loss_is_robust", True),
            extreme={row["model"]: int(row["extreme"]) for row in rows if row.get("extreme", 0) > 0},
            pretrained={
                row["model"]: None if row["pretrained_on"] == UNLISTED else words(row, "pretrained_on")
                for row in rows
                if row.get("is_pretrained")
            },
            fallbacks={row["model"]: other for row in rows for other in words(row, "fell_back_to")},
        )

    @property
    def leader(self) -> str:
        return self.models[0]

    @property
    def winner(self) -> str | None:
        """The model that is significantly better than every other, if there is one."""
        return self.leader if len(self.models) > 1 and not self.rivals else None

    def found(self, versus_benchmark: str) -> list[str]:
        """The models that are `better`, `worse`, `not separated` or the `benchmark` itself."""
        return [model for model in self.models if self.versus_benchmark[model] == versus_benchmark]

    def recommended(self, default: str, among: Collection[str]) -> str:
        """The winner. Without one, the best of the models that beat `default`, or else `default` itself.

        Only those `among` count, since the study may have lost some since they were ranked.
        """
        others = [model for model in self.rivals if model in among]
        if len(self.models) > 1 and self.leader in among and not others:
            return self.leader
        return next((model for model in self.beaten_by.get(default, ()) if model in among), default)


def verdicts(boards: pd.DataFrame) -> dict[tuple[str, int], Verdict]:
    """Of each estimator and horizon in `rankings`."""
    return {key: Verdict.of(board) for key, board in boards.groupby(["estimator", "horizon"], sort=False)}


def ranked_rows(table: pd.DataFrame, board: pd.DataFrame) -> pd.DataFrame:
    """A table's rows of the models and assets that one ranking of `leaderboard` or `rankings` rests on."""
    verdict = Verdict.of(board)
    absent = [*verdict.left_out_assets, *verdict.short_assets]
    is_absent = table["asset"].isin(absent) | (table["asset"] + "/" + table["estimator"]).isin(absent)
    return table[table["model"].isin(board["model"]) & ~is_absent]
