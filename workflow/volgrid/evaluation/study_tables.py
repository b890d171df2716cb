"""The tables that span all of a study's assets: the rankings of the models, and summaries of other tables.

A function that `evaluation/tables.py` names takes a `StudyScores`, which holds all assets' tables. It returns the table
of its own name, or None if the study has no such table. docs/tests.md explains the columns of the rankings.

A series is one asset under one volatility estimator (the columns `SERIES`), and a slice is a series at one horizon
(`SLICE`). A cell is one model's forecasts of a slice, and has one row in the table `losses`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from volgrid.evaluation.loss_choice import resolve_loss
from volgrid.evaluation.pretraining import pretrained_on
from volgrid.evaluation.ranking import SERIES, SLICE
from volgrid.evaluation.regimes import best_by_family, regime_ratios
from volgrid.evaluation.scoring import MAIN_VARIANT, OVERALL, Scoring
from volgrid.evaluation.study_scores import StudyScores
from volgrid.evaluation.verdict import first_tested_loss_rows, ranked_rows
from volgrid.models.exogenous import exogenous_name, is_exogenous
from volgrid.models.input_names import PRETRAINING, PRETRAINING_ON_EARLIER_YEARS

# The columns of the published rankings, in order. First, after a ranking's keys, come the ratios and the tests.
VERDICT_COLUMNS = ("model", "qlike_ratio", "low", "high", "versus_benchmark", "separated_from_best")
# The assets that a ranking covers or depends on, what it leaves out, and the models that beat each model.
COVERAGE_COLUMNS = ("deciding_asset", "assets", "left_out_models", "left_out_assets", "short_assets", "beaten_by")
# What was scored and under which loss, and the caveats about each model.
CONTEXT_COLUMNS = (
    *("through", "outside_inputs", "loss_ratio", "loss", "loss_is_robust", "extreme"),
    *("target", "is_pretrained", "pretrained_on", "fell_back_to"),
)


def estimator_groups(windows: Mapping[str, int]) -> dict[str, str]:
    """Map each estimator to its group in the leaderboard, from the estimators' windows in periods.

    Part of a rolling estimator's future value is already known, which favours some models. Each such estimator
    is therefore a group by itself, and all other estimators are in the group `overall`.
    """
    return {estimator: OVERALL if window == 1 else estimator for estimator, window in windows.items()}


def specifications(study: StudyScores) -> pd.DataFrame:
    """State each scored model's inputs and settings, and how it was fitted."""
    fits = study.tables["fits"]
    rows = []
    for model, inputs in study.tables["model_inputs"].groupby("model", sort=False):
        spec = study.models[model]
        # Some models are refitted by the calendar, and not after `refit_every` periods.
        refit_months = spec.description.refit_months
        asset_count = inputs["asset"].nunique()
        assets_by_input = inputs.groupby("input", sort=False)["asset"].nunique()
        notes = [
            f"Only {count} of {asset_count} assets have {exogenous_name(name)}."
            for name, count in assets_by_input.items()
            if count < asset_count
        ]
        if refit_months:
            notes.append(f"It is refitted every {refit_months} months.")
        notes.extend(fits.loc[(fits["model"] == model) & (fits["note"] != ""), "note"].unique())
        # Pretraining is listed among a model's inputs.
        if PRETRAINING in assets_by_input:
            notes.append("It was pretrained on other data, which may include the test period.")
        # The study and the model may each limit the training window, and the shorter limit applies.
        window = min(filter(None, (study.window_spec.window, spec.description.longest_window)), default="expanding")
        # volgrid did not fit imported forecasts, so they have no window and no refits.
        rows.append(
            {
                "model": model,
                "inputs": ", ".join(map(exogenous_name, assets_by_input.index)),
                "window": "" if spec.is_imported else str(window),
                "refit_every": None if spec.is_imported or refit_months else spec.refit_every,
                "settings": spec.changed_settings_text,
                # A plug-in's kind is the path of its file and its class, and the folders are dropped.
                "kind": "an object" if spec.model_object else Path(spec.kind).name,
                "note": " ".join(notes),
            }
        )
    return pd.DataFrame(rows).astype({"refit_every": "Int64"})


def leaderboard(study: StudyScores) -> pd.DataFrame:
    """Rank the models over all assets and horizons, once for each group of estimators, with `overall` first."""
    losses = study.tables["losses"]
    group_by_estimator = estimator_groups(study.estimator_windows)
    by_group = {}
    for group in sorted(dict.fromkeys(group_by_estimator.values()), key=lambda name: name != OVERALL):
        estimators = [estimator for estimator in group_by_estimator if group_by_estimator[estimator] == group]
        group_cells = losses[losses["estimator"].isin(estimators)]
        if group_cells.empty:
            continue
        ranking, cells = study.rank_cells(group_cells, estimators)
        ranked_keys = cells[[*SERIES, "model"]].drop_duplicates()
        mcs_rows = first_tested_loss_rows(study.tables["mcs"]).merge(ranked_keys).dropna(subset="p_value")
        fits = study.tables["fits"].merge(ranked_keys).groupby("model")
        totals = {
            "cells": cells.groupby("model").size(),
            "mcs_share": mcs_rows.groupby("model")["included"].mean(),
            "failed_fits": fits["failed_fits"].sum(),
            "floored": cells.groupby("model")["floored"].sum(),
            "cpu_seconds": fits["cpu_seconds"].sum(min_count=1),
            "extreme": cells.groupby("model")["extreme"].sum(),
        }
        by_group[group] = ranking.join(pd.DataFrame(totals), on="model")
    table = pd.concat(by_group, names=["group"]).reset_index("group")
    columns = [
        *("group", *VERDICT_COLUMNS, "deciding_day", "cells", "mcs_share", "failed_fits", "floored", "cpu_seconds"),
        *("note", *COVERAGE_COLUMNS, *CONTEXT_COLUMNS),
    ]
    return _in_published_form(_with_context(table, study), columns, study.scoring)


def rankings(study: StudyScores, loss: str | None = None) -> pd.DataFrame:
    """Rank the models over all assets, once for each estimator and horizon. The default `loss` is the study's."""
    keys = ["estimator", "horizon"]
    by_key = {}
    for (estimator, horizon), rows in study.tables["losses"].groupby(keys, sort=False):
        ranking, cells = study.rank_cells(rows, [estimator], loss)
        by_key[estimator, horizon] = ranking.join(cells.groupby("model")[["floored", "extreme"]].sum(), on="model")
    table = pd.concat(by_key, names=keys).reset_index(keys)
    columns = [*keys, *VERDICT_COLUMNS, "note", "deciding_day", *COVERAGE_COLUMNS, "floored", *CONTEXT_COLUMNS]
    return _in_published_form(_with_context(table, study), columns, study.scoring, loss)


def other_rankings(study: StudyScores) -> pd.DataFrame | None:
    """Repeat `rankings` under each tested loss other than the study's `loss`."""
    tables = [rankings(study, loss) for loss in study.scoring.tested_losses if loss != study.scoring.loss_name]
    return pd.concat(tables) if tables else None


def robustness(study: StudyScores) -> pd.DataFrame | None:
    """Rank the models for each estimator and horizon, under the study's own settings and under each variant."""
    if not study.scoring.variants:
        return None
    keys = ["variant", "estimator", "horizon"]
    all_cells = pd.concat([study.tables["losses"].assign(variant=MAIN_VARIANT), study.tables.get("variant_cells")])
    pieces = []
    for (variant, estimator, horizon), rows in all_cells.groupby(keys, sort=False):
        ranking, cells = study.rank_cells(rows, [estimator], variant=variant)
        # The column `targets` counts the forecasts of one model that were scored, over all ranked assets.
        target_count = cells.drop_duplicates("asset")["n"].sum()
        pieces.append(
            ranking.assign(
                variant=variant, estimator=estimator, horizon=horizon, targets=target_count, rank=ranking.index + 1
            )
        )
    unscored = [variant.name for variant in study.scoring.variants if variant.name not in set(all_cells["variant"])]
    if unscored:
        pieces.append(pd.DataFrame({"variant": unscored, "note": "no asset has enough targets in this variant"}))
    table = pd.concat(pieces, ignore_index=True).astype({"horizon": "Int64", "rank": "Int64"})
    columns = [*keys, *VERDICT_COLUMNS, "assets", "targets", "note", "rank", "loss_ratio", "loss", "loss_is_robust"]
    return _in_published_form(table, columns, study.scoring)


def _with_context(table: pd.DataFrame, study: StudyScores) -> pd.DataFrame:
    """Add to a ranking what was scored, and what each model had beyond the asset's own prices."""
    inputs = study.tables["model_inputs"].drop_duplicates(["model", "input"])
    # Pretraining on earlier years cannot have seen the test period, and is not listed as an outside input.
    outside = inputs[inputs["input"].map(is_exogenous) | (inputs["input"] == PRETRAINING)].groupby("model")["input"]
    outside_names = {model: " ".join(sorted(map(exogenous_name, names))) for model, names in outside}
    pretrained = inputs["model"][inputs["input"].isin([PRETRAINING, PRETRAINING_ON_EARLIER_YEARS])].unique()
    symbol_by_asset = dict(zip(study.tables["assets"]["asset"], study.tables["assets"]["symbol"], strict=True))
    training_assets = {model: pretrained_on(study.models[model], symbol_by_asset) for model in pretrained}
    return table.assign(
        through=study.target_losses.last_target_time,
        outside_inputs=[outside_names.get(model, "") for model in table["model"]],
        target=study.scoring.target,
        is_pretrained=table["model"].isin(pretrained),
        pretrained_on=[training_assets.get(model, "") for model in table["model"]],
        # For each series, `fits` names any other model that made all of this model's forecasts, or has an empty string.
        # An empty string sorts first, so the minimum names a model only if that happened on every series.
        fell_back_to=table["model"].map(study.tables["fits"].groupby("model")["fell_back_to"].min()),
    )


def _in_published_form(
    table: pd.DataFrame, columns: Sequence[str], scoring: Scoring, loss_name: str | None = None
) -> pd.DataFrame:
    """Add the name of the ranking's loss, by default the study's `loss`, and select the `columns` in order.

    The interval `low` to `high` belongs to `loss_ratio`, which should therefore stand just before it. `columns` has
    `qlike_ratio` in that place. It stays there only if both the study's loss and this ranking's are QLIKE, which makes
    the ratios equal. Otherwise `qlike_ratio` and `loss_ratio` change places.
    """
    loss_name = loss_name or scoring.loss_name
    table = table.assign(
        loss=loss_name, loss_is_robust=resolve_loss(scoring.tested_losses.get(loss_name, scoring.loss)).is_robust
    )
    if loss_name == "qlike":
        # The two ratios were computed separately, and could differ in their last digits.
        table["qlike_ratio"] = table["loss_ratio"]
    swaps = {} if loss_name == scoring.loss == "qlike" else {"qlike_ratio": "loss_ratio", "loss_ratio": "qlike_ratio"}
    return table[[swaps.get(name, name) for name in columns]]


def regime_winners(study: StudyScores) -> pd.DataFrame:
    """Name each model family's best model in each regime, over the assets and models of each group's leaderboard."""
    regimes = study.tables["regimes"]
    row_groups = regimes["estimator"].map(estimator_groups(study.estimator_windows))
    by_group = {}
    for group, ranking in study.tables["leaderboard"].groupby("group", sort=False):
        ratios = regime_ratios(ranked_rows(regimes[row_groups == group], ranking), study.scoring.benchmark)
        by_group[group] = best_by_family(ratios, {model: spec.family for model, spec in study.models.items()})
    return pd.concat(by_group, names=["group"]).reset_index("group")


def loss_by_horizon(study: StudyScores) -> pd.DataFrame:
    """Reshape four of the losses to have a column for each horizon, such as `h5`."""
    long = study.tables["losses"].melt([*SLICE, "model"], ["rmse", "mape", "mae", "qlike"], "metric")
    wide = long.set_index([*SERIES, "metric", "model", "horizon"])["value"].unstack()
    return wide.add_prefix("h").reset_index().rename_axis(columns=None)
