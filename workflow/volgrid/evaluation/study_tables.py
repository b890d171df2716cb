"""The tables that span assets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import WindowSpec
from volgrid.evaluation.explain import both_orders, main_loss_rows
from volgrid.evaluation.loss_choice import loss_of
from volgrid.evaluation.pretraining import pretrained_on
from volgrid.evaluation.ranking import SERIES, SLICE, Losses, like_with_like, short_assets
from volgrid.evaluation.regimes import regime_ratios, regime_winners
from volgrid.evaluation.scoring import MAIN_VARIANT, OVERALL, Scoring
from volgrid.evaluation.target_losses import SliceName, TargetLosses
from volgrid.evaluation.verdict import rank_models, ranked_rows
from volgrid.models.base import EARLIER_WEIGHTS, PRETRAINING
from volgrid.models.information import is_outside, outside_name
from volgrid.resources import bundled
from volgrid.works import Work

MAY_HAVE_SEEN = "It was pretrained on other data, which may include the test period."
SCOPE = ("assets", "left_out_models", "left_out_assets", "short_assets")


def estimator_groups(windows: Mapping[str, int]) -> dict[str, str]:
    """The ranking that each estimator belongs to: `overall`, or its own if it overlaps."""
    return {name: OVERALL if window == 1 else name for name, window in windows.items()}


@dataclass(frozen=True)
class _Ranked:
    """A ranking, the rows of `losses` that it rests on, and the columns that name what it leaves out."""

    board: pd.DataFrame
    cells: pd.DataFrame
    scope: dict[str, object]

    def rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table's rows of the ranked models and series."""
        return table.merge(self.cells[[*SERIES, "model"]].drop_duplicates())


@dataclass
class StudyScores:
    """`tables` are all assets' tables, stacked. `target_losses` has their long ones. `windows` is by estimator."""

    tables: dict[str, pd.DataFrame]
    target_losses: TargetLosses
    windows: Mapping[str, int]
    models: Mapping[str, ModelSpec]
    scoring: Scoring
    window_spec: WindowSpec

    def with_outside_inputs(self, boards: pd.DataFrame) -> pd.DataFrame:
        """With the predictors, the calendars and any pretraining that each model was given."""
        inputs = self.tables["model_inputs"].drop_duplicates(["model", "input"])
        inputs = inputs[inputs["input"].map(is_outside) | (inputs["input"] == PRETRAINING)]
        names = {model: " ".join(sorted(map(outside_name, own))) for model, own in inputs.groupby("model")["input"]}
        return boards.assign(outside_inputs=[names.get(model, "") for model in boards["model"]])

    def with_what_ran(self, boards: pd.DataFrame) -> pd.DataFrame:
        """With the target, and for each model its pretraining and any model that it fell back to on every series."""
        inputs, fits, assets = (self.tables[name] for name in ("model_inputs", "fits", "assets"))
        pretrained = inputs["model"][inputs["input"].isin([PRETRAINING, EARLIER_WEIGHTS])].unique()
        symbols = dict(zip(assets["asset"], assets["symbol"], strict=True))
        covered = {model: pretrained_on(self.models[model], symbols) for model in pretrained}
        fallbacks = fits.groupby("model")["fell_back_to"].min()
        return boards.assign(
            target=self.scoring.target,
            is_pretrained=boards["model"].isin(pretrained),
            pretrained_on=[covered.get(model, "") for model in boards["model"]],
            fell_back_to=boards["model"].map(fallbacks),
        )

    def ranked(
        self, cells: pd.DataFrame, estimators: list[str], loss: str | None = None, variant: str = MAIN_VARIANT
    ) -> _Ranked:
        """Rank some rows of `losses`, under the study's own loss and settings unless others are named."""

        def losses_of(asset: str, estimator: str, horizon: int, models: list[str]) -> Losses:
            times, values = self.target_losses.take(SliceName(asset, estimator, horizon, loss, variant), models)
            overlap, is_spiky = self.windows[estimator] - 1, (loss or self.scoring.loss_name) != "qlike"
            return Losses(asset, times, values, horizon + overlap, overlap, self.scoring.dm_test, is_spiky)

        return _rank(cells, losses_of, _failed_cells(self.tables["failures"], estimators), self.scoring.benchmark)

    def with_loss(self, boards: pd.DataFrame, name: str | None = None) -> pd.DataFrame:
        """With the loss that ranks them named. Its ratio stands before its interval, unless QLIKE's is that ratio."""
        name = name or self.scoring.loss_name
        others = list(boards.columns.drop(["qlike_ratio", "loss_ratio"]))
        first, last = (
            ("qlike_ratio", "loss_ratio") if name == self.scoring.loss == "qlike" else ("loss_ratio", "qlike_ratio")
        )
        others.insert(others.index("model") + 1, first)
        boards = boards.assign(qlike_ratio=boards["loss_ratio"]) if name == "qlike" else boards
        loss = loss_of(self.scoring.tested.get(name, self.scoring.loss))
        return boards[[*others, last]].assign(loss=name, loss_is_robust=loss.is_robust)

    @cached_property
    def by_group(self) -> dict[str, _Ranked]:
        losses, groups, found = self.tables["losses"], estimator_groups(self.windows), {}
        for group in sorted(dict.fromkeys(groups.values()), key=lambda name: name != OVERALL):
            estimators = [name for name in groups if groups[name] == group]
            if len(cells := losses[losses["estimator"].isin(estimators)]):
                found[group] = self.ranked(cells, estimators)
        return found


def specifications(study: StudyScores) -> pd.DataFrame:
    """What each scored model was given, and how it was fitted."""
    rows, fits = [], study.tables["fits"]
    for model, given in study.tables["model_inputs"].groupby("model", sort=False):
        spec, counts = study.models[model], given.groupby("input", sort=False)["asset"].nunique()
        own, assets, is_fitted = spec.description, given["asset"].nunique(), not spec.file
        window = min(filter(None, (study.window_spec.window, own.longest_window)), default="expanding")
        notes = [f"Only {n} of {assets} assets have {outside_name(name)}." for name, n in counts.items() if n < assets]
        notes += [f"It is refitted every {own.refit_months} months."] * bool(own.refit_months)
        notes += list(fits.loc[(fits["model"] == model) & (fits["note"] != ""), "note"].unique())
        notes += [MAY_HAVE_SEEN] * (PRETRAINING in counts)
        rows.append(
            {
                "model": model,
                "inputs": ", ".join(map(outside_name, counts.index)),
                "window": str(window) if is_fitted else "",
                "refit_every": spec.refit_every if is_fitted and not own.refit_months else None,
                "settings": spec.stated_settings,
                "kind": "an object" if spec.given else Path(spec.kind).name,
                "note": " ".join(notes),
            }
        )
    return pd.DataFrame(rows).astype({"refit_every": "Int64"})


def leaderboard(study: StudyScores) -> pd.DataFrame:
    boards = {}
    for group, ranked in study.by_group.items():
        sets, fits = ranked.rows_of(main_loss_rows(study.tables["mcs"])), ranked.rows_of(study.tables["fits"])
        counts = {
            "cells": ranked.cells.groupby("model").size(),
            "mcs_share": sets.dropna(subset="p_value").groupby("model")["included"].mean(),
            "failed_fits": fits.groupby("model")["failed_fits"].sum(),
            "floored": ranked.cells.groupby("model")["floored"].sum(),
            "cpu_seconds": fits.groupby("model")["cpu_seconds"].sum(min_count=1),
            "extreme": ranked.cells.groupby("model")["extreme"].sum(),
        }
        boards[group] = ranked.board.join(pd.DataFrame(counts), on="model").assign(**ranked.scope)
    table = pd.concat(boards, names=["group"]).reset_index("group")
    table = _ending_with(table, ["note", "deciding_asset", *SCOPE, "beaten_by"]).assign(
        through=study.target_losses.through
    )
    return study.with_what_ran(_ending_with(study.with_loss(study.with_outside_inputs(table)), ["extreme"]))


def rankings(study: StudyScores) -> pd.DataFrame:
    return _by_slice(study)


def other_rankings(study: StudyScores) -> pd.DataFrame | None:
    """Under each further loss that is tested."""
    boards = [_by_slice(study, loss) for loss in study.scoring.tested if loss != study.scoring.loss_name]
    return pd.concat(boards) if boards else None


def _by_slice(study: StudyScores, loss: str | None = None) -> pd.DataFrame:
    """A ranking for each estimator and horizon."""
    boards = {}
    for (estimator, horizon), own in study.tables["losses"].groupby(["estimator", "horizon"], sort=False):
        ranked = study.ranked(own, [estimator], loss)
        counts = ranked.cells.groupby("model")[["floored", "extreme"]].sum()
        boards[estimator, horizon] = ranked.board.assign(**ranked.scope).join(counts, on="model")
    table = pd.concat(boards, names=["estimator", "horizon"]).reset_index(["estimator", "horizon"])
    table = _ending_with(table, ["beaten_by", "floored"]).assign(through=study.target_losses.through)
    return study.with_what_ran(_ending_with(study.with_loss(study.with_outside_inputs(table), loss), ["extreme"]))


def _ending_with(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return table[[*table.columns.drop(names), *names]]


def winners_by_regime(study: StudyScores) -> pd.DataFrame:
    winners, regimes = {}, study.tables["regimes"]
    groups = regimes["estimator"].map(estimator_groups(study.windows))
    for group, board in study.tables["leaderboard"].groupby("group", sort=False):
        ratios = regime_ratios(ranked_rows(regimes[groups == group], board), study.scoring.benchmark)
        winners[group] = regime_winners(ratios, {name: own.family for name, own in study.models.items()})
    return pd.concat(winners, names=["group"]).reset_index("group")


def loss_by_horizon(study: StudyScores) -> pd.DataFrame:
    long = study.tables["losses"].melt([*SLICE, "model"], ["rmse", "mape", "mae", "qlike"], "metric")
    wide = long.set_index([*SERIES, "metric", "model", "horizon"])["value"].unstack()
    return wide.add_prefix("h").reset_index().rename_axis(columns=None)


def robustness(study: StudyScores) -> pd.DataFrame | None:
    """The ranking of each variant, estimator and horizon."""
    if not study.scoring.variants:
        return None
    tables, keys, boards = study.tables, ["variant", "estimator", "horizon"], []
    cells = pd.concat([tables["losses"].assign(variant=MAIN_VARIANT), tables.get("variant_cells")])
    for (variant, estimator, horizon), own in cells.groupby(keys, sort=False):
        ranked = study.ranked(own, [estimator], variant=variant)
        targets = ranked.cells.drop_duplicates("asset")["n"].sum()
        scope = {"assets": ranked.scope["assets"], "targets": targets, "note": ranked.board["note"]}
        board = ranked.board.loc[:, "model":"separated_from_best"].assign(**scope, rank=ranked.board.index + 1)
        board["qlike_ratio"] = ranked.board["qlike_ratio"]
        boards.append(board.assign(variant=variant, estimator=estimator, horizon=horizon))
    scored = set(cells["variant"])
    if absent := [variant.name for variant in study.scoring.variants if variant.name not in scored]:
        boards.append(pd.DataFrame({"variant": absent, "note": "no asset has enough targets in this variant"}))
    table = pd.concat(boards, ignore_index=True).astype({"horizon": "Int64", "rank": "Int64"})
    return study.with_loss(table[[*keys, *table.columns.drop(keys)]])


def _failed_cells(failures: pd.DataFrame, estimators: list[str]) -> pd.DataFrame:
    """The failures under some estimators. One without an estimator is under each of them."""
    rows = failures[[*SERIES, "model"]].astype(object).fillna("").itertuples(index=False)
    cells = [(asset, name, model) for asset, given, model in rows for name in estimators if given in ("", name)]
    return pd.DataFrame(cells, columns=[*SERIES, "model"])


def _rank(cells: pd.DataFrame, losses_of: Callable[..., Losses], failed: pd.DataFrame, benchmark: str) -> _Ranked:
    complete = like_with_like(cells)
    models = list(complete["model"].unique())
    keys = complete[SLICE].drop_duplicates().to_numpy()
    slices = [losses_of(asset, estimator, horizon, models) for asset, estimator, horizon in keys]
    short = short_assets(slices)
    board = pd.DataFrame(rank_models([piece for piece in slices if piece.asset not in short], models, benchmark))
    used, asked = complete[~complete["asset"].isin(short)], pd.concat([cells[failed.columns], failed])
    board["qlike_ratio"] = board["model"].map(np.exp(np.log(used["qlike_ratio"]).groupby(used["model"]).mean()))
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


EQUITY_PAPER = Work(
    "Taneva-Angelova, G. and Granchev, D.",
    2025,
    "Deep learning and Transformer architectures for volatility forecasting: Evidence from U.S. equity indices",
    "Journal of Risk and Financial Management",
    18,
    "685",
)
COPPER_PAPER = Work(
    "Wang, Z. and Lu, X.",
    2024,
    "COMEX copper futures volatility forecasting: Econometric models and deep learning",
    "arXiv 2409.08356",
)
CELL = [*SLICE, "model"]
COPPER_PERIODS = {"h": 1, "d": 1, "w": 7, "m": 30}
COPPER_METRICS = {"rmse": "rmse", "mae": "mae", "mape": "mape_of_forecast", "qlike": "half_mse"}


def _published(name: str) -> pd.DataFrame:
    return pd.read_csv(bundled("data/published") / f"{name}.csv")


def replication(study: StudyScores) -> pd.DataFrame | None:
    """A paper's values beside ours, in its definitions. Rows are matched by asset, estimator and model names."""
    paper, ours = study.scoring.replicates, study.tables["losses"]
    if paper is None:
        return None
    if paper == "equity":
        published = _published("equity_losses").melt(CELL, var_name="metric", value_name="published")
        metrics = ["qlike", "mae_log", "rmse_log"]
    else:
        published = _published("copper_losses").rename(columns={"value": "published"})
        published = published[published.pop("frequency") == paper.removeprefix("copper_")]
        periods = published["horizon"].map(lambda label: int(label[:-1]) * COPPER_PERIODS[label[-1]])
        published = published.assign(horizon=periods, metric=published["metric"].map(COPPER_METRICS))
        ours, metrics = ours.merge(study.tables["copper_losses"], on=CELL), list(COPPER_METRICS.values())
    table = ours.melt(CELL, metrics, "metric", "ours").merge(published)[[*CELL, "metric", "published", "ours"]]
    return table.assign(ratio=table["ours"] / table["published"].where(table["published"] != 0))


def replication_dm(study: StudyScores) -> pd.DataFrame | None:
    if study.scoring.replicates != "equity":
        return None
    tests = both_orders(study.tables["dm"].query("loss == 'qlike'"))
    tests = tests.rename(columns={"model": "model_a", "rival": "model_b", "statistic": "ours"})
    published = _published("equity_dm").rename(columns={"statistic": "published"})
    return published.merge(tests)[[*published, "ours"]]
