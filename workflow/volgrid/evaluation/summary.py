"""The tables that span assets."""

from collections.abc import Mapping

import pandas as pd

from volgrid.evaluation.leaderboard import Losses, rank_models
from volgrid.evaluation.options import OVERALL, Scoring
from volgrid.evaluation.regimes import regime_ratios, regime_winners

PER_TARGET = ("scored_losses", "scored_forecasts", "scored_var", "scored_wealth")


def estimator_groups(windows: Mapping[str, int]) -> dict[str, str]:
    """The ranking that each estimator belongs to: `overall`, or its own if it overlaps."""
    return {name: OVERALL if window == 1 else name for name, window in windows.items()}


def by_model(table: pd.DataFrame) -> pd.DataFrame:
    """The model columns of a per-target table, indexed by target time."""
    return table.set_index("target_time").filter(regex="^:").rename(columns=lambda name: name[1:])


def summary_tables(
    tables: Mapping[str, pd.DataFrame], windows: Mapping[str, int], families: Mapping[str, str], scoring: Scoring
) -> dict[str, pd.DataFrame]:
    benchmark = scoring.benchmark
    groups = estimator_groups(windows)
    slices = {
        (asset, estimator, horizon): Losses(by_model(part), horizon + windows[estimator] - 1)
        for (asset, estimator, horizon), part in tables["scored_losses"].groupby(
            ["asset", "estimator", "horizon"], sort=False
        )
    }
    boards, winners = {}, {}
    for group in sorted(dict.fromkeys(groups.values()), key=lambda name: name != OVERALL):
        losses, sets, fits, regimes = (
            tables[name][tables[name]["estimator"].map(groups) == group]
            for name in ("losses", "mcs", "fits", "regimes")
        )
        winners[group] = regime_winners(regime_ratios(regimes, benchmark), families)
        counts = {
            "cells": losses.groupby("model").size(),
            "mcs_share": sets.dropna(subset="p_value").groupby("model")["included"].mean(),
            "failed_fits": fits.groupby("model")["failed_fits"].sum(),
            "floored": losses.groupby("model")["floored"].sum(),
            "cpu_seconds": fits.groupby("model")["cpu_seconds"].sum(min_count=1),
        }
        ranking = rank_models([piece for (_, e, _), piece in slices.items() if groups[e] == group], benchmark)
        board = ranking.join(pd.DataFrame(counts), on="model")
        boards[group] = board.assign(note=board.pop("note"))
    rankings = {
        key: rank_models([piece for (_, *rest), piece in slices.items() if tuple(rest) == key], benchmark)
        for key in dict.fromkeys(key[1:] for key in slices)
    }
    keys = ["asset", "estimator", "model"]
    return {
        "leaderboard": pd.concat(boards, names=["group"]).reset_index("group"),
        "rankings": pd.concat(rankings, names=["estimator", "horizon"]).reset_index(["estimator", "horizon"]),
        "losses": tables["losses"].merge(tables["fits"][[*keys, "failed_fits"]], on=keys),
        "regime_winners": pd.concat(winners, names=["group"]).reset_index("group"),
        "loss_by_horizon": _loss_by_horizon(tables["losses"]),
    }


def _loss_by_horizon(losses: pd.DataFrame) -> pd.DataFrame:
    keys = ["asset", "estimator", "metric", "model"]
    long = losses.melt(["asset", "estimator", "horizon", "model"], ["rmse", "mape", "mae", "qlike"], "metric")
    return long.set_index([*keys, "horizon"])["value"].unstack().add_prefix("h").reset_index().rename_axis(columns=None)


def recommended_models(rankings: pd.DataFrame, default: str) -> dict[tuple[str, int], str]:
    """For each estimator and horizon: the winner if the tests separate it from every other model, else `default`."""
    return {
        (estimator, int(horizon)): board["model"].iloc[0]
        if len(board) > 1 and board["separated_from_best"].iloc[1:].all()
        else default
        for (estimator, horizon), board in rankings.groupby(["estimator", "horizon"], sort=False)
    }
