"""The tables that span assets."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.evaluation.coverage import SERIES, like_with_like, short_assets
from volgrid.evaluation.explain import main_loss_rows
from volgrid.evaluation.leaderboard import rank_models, winner
from volgrid.evaluation.options import OVERALL, Scoring
from volgrid.evaluation.ranking import Losses
from volgrid.evaluation.regimes import regime_ratios, regime_winners

SLICE = [*SERIES, "horizon"]
PER_TARGET = ("scored_losses", "scored_forecasts", "scored_var", "scored_wealth")


def estimator_groups(windows: Mapping[str, int]) -> dict[str, str]:
    """The ranking that each estimator belongs to: `overall`, or its own if it overlaps."""
    return {name: OVERALL if window == 1 else name for name, window in windows.items()}


def by_model(table: pd.DataFrame) -> pd.DataFrame:
    """The model columns of a per-target table, indexed by target time."""
    return table.set_index("target_time").filter(regex="^:").rename(columns=lambda name: name[1:])


class _ScoredLosses:
    """The table `scored_losses`, from which any slice is quick to take."""

    def __init__(self, table: pd.DataFrame, windows: Mapping[str, int]) -> None:
        self.windows = windows
        self.times = table["target_time"].to_numpy()
        self.values = {name[1:]: table[name].to_numpy() for name in table if name.startswith(":")}
        self.rows = table.groupby(SLICE, sort=False).indices

    def take(self, asset: str, estimator: str, horizon: int, models: list[str]) -> Losses:
        rows = self.rows[asset, estimator, horizon]
        values = np.array([self.values[model][rows] for model in models]).T
        return Losses(asset, self.times[rows], values, horizon + self.windows[estimator] - 1)


@dataclass(frozen=True)
class _Ranked:
    """A ranking, the rows of `losses` that it rests on, and the columns that name what it leaves out."""

    board: pd.DataFrame
    cells: pd.DataFrame
    scope: dict[str, object]

    def rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table's rows of the ranked models and series."""
        return table.merge(self.cells[[*SERIES, "model"]].drop_duplicates())


def summary_tables(
    tables: Mapping[str, pd.DataFrame], windows: Mapping[str, int], families: Mapping[str, str], scoring: Scoring
) -> dict[str, pd.DataFrame]:
    """`tables` are all assets' tables, stacked. `windows` is by estimator, and `families` by model."""
    losses, groups = tables["losses"], estimator_groups(windows)
    scored = _ScoredLosses(tables["scored_losses"], windows)
    failures = tables.get("failures", pd.DataFrame(columns=[*SERIES, "model"]))

    def ranked(cells: pd.DataFrame, estimators: list[str]) -> _Ranked:
        return _rank(cells, scored, _failed_cells(failures, estimators), scoring.benchmark)

    boards, winners, rankings = {}, {}, {}
    for group in sorted(dict.fromkeys(groups.values()), key=lambda name: name != OVERALL):
        estimators = [name for name in groups if groups[name] == group]
        if len(cells := losses[losses["estimator"].isin(estimators)]):
            result = ranked(cells, estimators)
            boards[group] = _leaderboard(result, tables)
            ratios = regime_ratios(result.rows_of(tables["regimes"]), scoring.benchmark)
            winners[group] = regime_winners(ratios, families)
    for (estimator, horizon), cells in losses.groupby(["estimator", "horizon"], sort=False):
        result = ranked(cells, [estimator])
        rankings[estimator, horizon] = result.board.assign(**result.scope)
    keys = [*SERIES, "model"]
    return {
        "leaderboard": pd.concat(boards, names=["group"]).reset_index("group"),
        "rankings": pd.concat(rankings, names=["estimator", "horizon"]).reset_index(["estimator", "horizon"]),
        "losses": losses.merge(tables["fits"][[*keys, "failed_fits"]], how="left", on=keys),
        "regime_winners": pd.concat(winners, names=["group"]).reset_index("group"),
        "loss_by_horizon": _loss_by_horizon(losses),
    }


def recommended_models(rankings: pd.DataFrame, default: str) -> dict[tuple[str, int], str]:
    """For each estimator and horizon: the winner where the tests name one, else `default`."""
    boards = rankings.groupby(["estimator", "horizon"], sort=False)
    return {(estimator, int(horizon)): winner(board) or default for (estimator, horizon), board in boards}


def _failed_cells(failures: pd.DataFrame, estimators: list[str]) -> pd.DataFrame:
    """The failures under some estimators. One without an estimator is under each of them."""
    rows = failures[[*SERIES, "model"]].astype(object).fillna("").itertuples(index=False)
    cells = [(asset, name, model) for asset, given, model in rows for name in estimators if given in ("", name)]
    return pd.DataFrame(cells, columns=[*SERIES, "model"])


def _rank(cells: pd.DataFrame, scored: _ScoredLosses, failed: pd.DataFrame, benchmark: str) -> _Ranked:
    """Rank some rows of `losses`."""
    complete = like_with_like(cells)
    models = list(complete["model"].unique())
    keys = complete[SLICE].drop_duplicates().to_numpy()
    slices = [scored.take(asset, estimator, horizon, models) for asset, estimator, horizon in keys]
    short = short_assets(slices)
    board = rank_models([piece for piece in slices if piece.asset not in short], models, benchmark)
    used, asked = complete[~complete["asset"].isin(short)], pd.concat([cells[failed.columns], failed])
    scope = {
        "assets": used["asset"].nunique(),
        "left_out_models": " ".join(name for name in asked["model"].unique() if name and name not in models),
        "left_out_assets": " ".join(_missing_series(asked, complete)),
        "short_assets": " ".join(short),
    }
    return _Ranked(board, used, scope)


def _missing_series(asked: pd.DataFrame, complete: pd.DataFrame) -> list[str]:
    """An asset's name if all of it is missing, and otherwise `asset/estimator`."""
    present, assets = set(zip(complete["asset"], complete["estimator"], strict=True)), set(complete["asset"])
    series = asked[SERIES].drop_duplicates().to_numpy()
    names = [f"{a}/{e}" if a in assets else a for a, e in series if a and (a, e) not in present]
    return list(dict.fromkeys(names))


def _leaderboard(ranked: _Ranked, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    sets, fits = ranked.rows_of(main_loss_rows(tables["mcs"])), ranked.rows_of(tables["fits"])
    counts = {
        "cells": ranked.cells.groupby("model").size(),
        "mcs_share": sets.dropna(subset="p_value").groupby("model")["included"].mean(),
        "failed_fits": fits.groupby("model")["failed_fits"].sum(),
        "floored": ranked.cells.groupby("model")["floored"].sum(),
        "cpu_seconds": fits.groupby("model")["cpu_seconds"].sum(min_count=1),
    }
    board = ranked.board.join(pd.DataFrame(counts), on="model")
    last = {name: board.pop(name) for name in ("note", "deciding_asset")}
    return board.assign(**last, **ranked.scope)


def _loss_by_horizon(losses: pd.DataFrame) -> pd.DataFrame:
    keys = ["asset", "estimator", "metric", "model"]
    long = losses.melt(["asset", "estimator", "horizon", "model"], ["rmse", "mape", "mae", "qlike"], "metric")
    return long.set_index([*keys, "horizon"])["value"].unstack().add_prefix("h").reset_index().rename_axis(columns=None)
