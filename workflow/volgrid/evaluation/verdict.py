"""Writes a ranking as table rows, and reads the conclusions back from those rows.

`rank_models` gives the rows of ranking tables such as `leaderboard` and `rankings`. A `Verdict` holds the conclusions
of such rows, whether they were just computed or loaded from a CSV file. It supplies the report's sentences, and the
model that is recommended for the latest forecasts. The functions at the end select rows of other tables to go with a
ranking. A slice is all models' forecasts of one asset, estimator and horizon.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from volgrid.evaluation.columns import Columns
from volgrid.evaluation.long_run_variance import TOO_FEW_TARGETS_NOTE
from volgrid.evaluation.pretraining import UNKNOWN_ASSETS
from volgrid.evaluation.ranking import SliceLosses, rank


def rank_models(slices: Sequence[SliceLosses], models: Sequence[str], benchmark: str) -> Columns:
    """Rank the `models`, which name the columns of the slices' losses, and return a row for each, lowest loss first.

    `low` and `high` are the 95% interval of one loss ratio by itself. `versus_benchmark`, `separated_from_best` and
    `beaten_by` allow for the number of comparisons, and so are stricter.
    """
    benchmark_column = models.index(benchmark)
    ranking = rank(slices, benchmark_column)
    positions = np.arange(len(models))
    is_leader = positions == ranking.order[0]
    table = {
        "model": models,
        "loss_ratio": np.exp(ranking.log_ratios),
        "low": np.exp(ranking.log_ratios - ranking.margins),
        "high": np.exp(ranking.log_ratios + ranking.margins),
        "versus_benchmark": np.select(
            [positions == benchmark_column, ranking.beats[:, benchmark_column], ranking.beats[benchmark_column]],
            ["benchmark", "better", "worse"],
            default="not separated",
        ),
        "separated_from_best": ranking.separated_from_best,
        "note": ["" if ranking.is_tested else TOO_FEW_TARGETS_NOTE] * len(models),
        "deciding_day": np.where(is_leader, ranking.deciding_day, ""),
        "deciding_asset": np.where(is_leader, ranking.deciding_asset, ""),
        "beaten_by": [
            " ".join(models[rival] for rival in ranking.order if is_beaten_by[rival])
            for is_beaten_by in ranking.beats.T
        ],
    }
    return {name: np.asarray(values)[ranking.order].tolist() for name, values in table.items()}


@dataclass(frozen=True)
class Verdict:
    """The conclusions of one ranking, with the caveats that a reader needs.

    Attributes
    ----------
    models
        The ranked models, from the lowest loss to the highest. The first is the leader.
    rivals
        The other models that the tests do not rule out as the best.
    beaten_by
        For each model, the models that are significantly better.
    ratios
        Each model's loss over the benchmark's.
    versus_benchmark
        For each model, "better", "worse", "not separated" (no significant difference) or "benchmark".
    interval
        The 95% interval of the leader's ratio, or None if there are too few targets for a test.
    deciding
        Under the keys "day" and "asset", any date or asset without which another model would lead.
    left_out_models, left_out_assets
        The models and assets that failures keep out of the ranking. "SPY/parkinson" means only that estimator of SPY.
    short_assets
        The assets that are left out for having too few scored forecasts.
    outside_inputs
        Each model's predictors, calendars and pretraining.
    loss, can_misrank
        The name of the loss that ranks, and whether it lacks robustness to the noise in a volatility estimator.
    extreme
        For each model that made any, the number of forecasts far above the highest variance seen until then.
    pretrained
        For each pretrained model, the study's assets that were in its training data, or None if that is unknown.
    fallbacks
        For each model whose forecasts were all made by another model, the name of that other model.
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
    def from_ranking(cls, ranking: pd.DataFrame | Columns) -> Self:
        """Read the rows of one ranking. Many columns are optional, since `rank_models` and older releases lack them."""
        columns = (ranking[name] for name in ranking)
        rows = [dict(zip(ranking, values, strict=True)) for values in zip(*columns, strict=True)]
        leader = rows[0]
        return cls(
            models=[row["model"] for row in rows],
            rivals=[row["model"] for row in rows[1:] if not row.get("separated_from_best")],
            beaten_by={row["model"]: _names_in(row, "beaten_by") for row in rows},
            ratios={row["model"]: row["loss_ratio" if "loss_ratio" in row else "qlike_ratio"] for row in rows},
            versus_benchmark={row["model"]: row["versus_benchmark"] for row in rows},
            interval=(leader["low"], leader["high"]) if pd.notna(leader["low"]) else None,
            deciding={"day": _names_in(leader, "deciding_day"), "asset": _names_in(leader, "deciding_asset")},
            left_out_models=_names_in(leader, "left_out_models"),
            left_out_assets=_names_in(leader, "left_out_assets"),
            short_assets=_names_in(leader, "short_assets"),
            outside_inputs={row["model"]: _names_in(row, "outside_inputs") for row in rows},
            loss=leader.get("loss", "qlike"),
            can_misrank=not leader.get("loss_is_robust", True),
            extreme={row["model"]: int(row["extreme"]) for row in rows if row.get("extreme", 0) > 0},
            pretrained={
                row["model"]: None if row["pretrained_on"] == UNKNOWN_ASSETS else _names_in(row, "pretrained_on")
                for row in rows
                if row.get("is_pretrained")
            },
            fallbacks={row["model"]: fallback for row in rows for fallback in _names_in(row, "fell_back_to")},
        )

    @property
    def leader(self) -> str:
        """Return the model with the lowest loss, whether or not its lead is significant."""
        return self.models[0]

    @property
    def winner(self) -> str | None:
        """Return the leader if the tests rule out every other model as the best. See `Ranking.separated_from_best`."""
        return self.leader if len(self.models) > 1 and not self.rivals else None

    def models_rated(self, versus_benchmark: str) -> list[str]:
        """List the models that are "better", "worse", "not separated" or the "benchmark" itself."""
        return [model for model in self.models if self.versus_benchmark[model] == versus_benchmark]

    def recommended(self, default: str, among: Collection[str]) -> str:
        """Return the winner, else the model with the lowest loss among those that beat `default`, else `default`.

        Only the models in `among` count, because the study may have dropped some since they were ranked.
        """
        has_rival = any(model in among for model in self.rivals)
        if len(self.models) > 1 and self.leader in among and not has_rival:
            return self.leader
        return next((model for model in self.beaten_by.get(default, ()) if model in among), default)


def _names_in(row: Mapping[str, Any], column: str) -> list[str]:
    """Split a space-separated list of names. A missing or blank value gives no names."""
    return str(row[column]).split() if pd.notna(row.get(column)) else []


def verdicts(rankings: pd.DataFrame) -> dict[tuple[str, int], Verdict]:
    """Return the verdict for each estimator and horizon of the table `rankings`."""
    return {key: Verdict.from_ranking(rows) for key, rows in rankings.groupby(["estimator", "horizon"], sort=False)}


def ranked_rows(table: pd.DataFrame, ranking: pd.DataFrame) -> pd.DataFrame:
    """Keep a table's rows of the models and assets that entered one ranking of `leaderboard` or `rankings`."""
    verdict = Verdict.from_ranking(ranking)
    left_out = [*verdict.left_out_assets, *verdict.short_assets]
    is_left_out = table["asset"].isin(left_out) | (table["asset"] + "/" + table["estimator"]).isin(left_out)
    return table[table["model"].isin(ranking["model"]) & ~is_left_out]


def first_tested_loss_rows(tests: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of a table of tests, such as `dm` or `mcs`, that belong to the first of the tested losses.

    That is the loss that ranks the models, unless QLIKE ranks them and the setting `test_losses` omits it.
    """
    return tests[tests["loss"].isin(tests["loss"].head(1))]


def both_orders(dm: pd.DataFrame) -> pd.DataFrame:
    """List each test of the table `dm` under the first tested loss twice, once from each model's side.

    The two models are called `model` and `rival`, and `statistic` is negative when `model` is better.
    """
    dm = first_tested_loss_rows(dm)
    as_listed = dm.rename(columns={"model_a": "model", "model_b": "rival"})
    swapped = dm.rename(columns={"model_b": "model", "model_a": "rival"}).assign(statistic=-dm["statistic"])
    return pd.concat([as_listed, swapped], ignore_index=True)
