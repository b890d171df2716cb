"""The tables that span assets."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.evaluation.coverage import SERIES, like_with_like, short_assets
from volgrid.evaluation.explain import main_loss_rows
from volgrid.evaluation.leaderboard import rank_models, recommended
from volgrid.evaluation.ranking import Losses
from volgrid.evaluation.regimes import regime_ratios, regime_winners
from volgrid.evaluation.scoring import OVERALL, Scoring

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

    def __init__(self, table: pd.DataFrame, windows: Mapping[str, int], dm_test: str) -> None:
        self.windows, self.dm_test = windows, dm_test
        self.times = table["target_time"].to_numpy()
        self.values = {name[1:]: table[name].to_numpy() for name in table if name.startswith(":")}
        self.rows = table.groupby(SLICE, sort=False).indices

    def take(self, asset: str, estimator: str, horizon: int, models: list[str]) -> Losses:
        rows = self.rows[asset, estimator, horizon]
        values = np.array([self.values[model][rows] for model in models]).T
        overlap = self.windows[estimator] - 1
        return Losses(asset, self.times[rows], values, horizon + overlap, overlap, self.dm_test)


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
    scored = _ScoredLosses(tables["scored_losses"], windows, scoring.dm_test)
    failures = tables.get("failures", pd.DataFrame(columns=[*SERIES, "model"]))

    boards, winners = {}, {}
    for group in sorted(dict.fromkeys(groups.values()), key=lambda name: name != OVERALL):
        estimators = [name for name in groups if groups[name] == group]
        if len(cells := losses[losses["estimator"].isin(estimators)]):
            result = _rank(cells, scored, _failed_cells(failures, estimators), scoring.benchmark)
            boards[group] = _leaderboard(result, tables)
            ratios = regime_ratios(result.rows_of(tables["regimes"]), scoring.benchmark)
            winners[group] = regime_winners(ratios, families)
    rankings = _rankings(losses, scored, failures, scoring.benchmark)
    # The outlook is about the mean over the horizon. At one period, or with `target: mean`, that is the target itself.
    of_outlook = rankings
    if "mean_cells" in tables:
        means = _ScoredLosses(tables["mean_losses"], windows, scoring.dm_test)
        own = _rankings(tables["mean_cells"], means, failures, scoring.benchmark)
        of_outlook = pd.concat([rankings[rankings["horizon"] == 1], own])
    keys = [*SERIES, "model"]
    return {
        "leaderboard": pd.concat(boards, names=["group"]).reset_index("group"),
        "rankings": rankings,
        "outlook_rankings": of_outlook,
        "losses": losses.merge(tables["fits"][[*keys, "failed_fits"]], how="left", on=keys),
        "regime_winners": pd.concat(winners, names=["group"]).reset_index("group"),
        "loss_by_horizon": _loss_by_horizon(losses),
    }


def _rankings(cells: pd.DataFrame, scored: _ScoredLosses, failures: pd.DataFrame, benchmark: str) -> pd.DataFrame:
    """A ranking for each estimator and horizon."""
    boards = {}
    for (estimator, horizon), own in cells.groupby(["estimator", "horizon"], sort=False):
        result = _rank(own, scored, _failed_cells(failures, [estimator]), benchmark)
        board = result.board.drop(columns="beaten_by")
        floored = board["model"].map(result.cells.groupby("model")["floored"].sum())
        boards[estimator, horizon] = board.assign(**result.scope, beaten_by=result.board["beaten_by"], floored=floored)
    return pd.concat(boards, names=["estimator", "horizon"]).reset_index(["estimator", "horizon"])


def recommended_models(rankings: pd.DataFrame, default: str) -> dict[tuple[str, int], str]:
    boards = rankings.groupby(["estimator", "horizon"], sort=False)
    return {(estimator, int(horizon)): recommended(board, default) for (estimator, horizon), board in boards}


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
    beaten_by = board.pop("beaten_by")
    return board.assign(**last, **ranked.scope, beaten_by=beaten_by)


def _loss_by_horizon(losses: pd.DataFrame) -> pd.DataFrame:
    keys = ["asset", "estimator", "metric", "model"]
    long = losses.melt(["asset", "estimator", "horizon", "model"], ["rmse", "mape", "mae", "qlike"], "metric")
    return long.set_index([*keys, "horizon"])["value"].unstack().add_prefix("h").reset_index().rename_axis(columns=None)
