"""The paper's tables that compare the models over all assets, by their mean loss divided by the benchmark's.

A ratio below 1 beats the benchmark. Ratios are combined by geometric means: over the assets in most tables, but within
each asset in `by_asset_table` and `distribution_table`. Stars come from the ranking test of `evaluation/ranking.py`,
which allows for the number of models.

The main inputs are two result tables. `rankings` ranks the models for each estimator and horizon. `leaderboard` ranks
them over all horizons, once for each group of estimators: each rolling-window estimator alone, and all others
together. In the notes, "targets" are the realized variances against which the forecasts are scored, and MCS in the
code is the model confidence set.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from volgrid.core.wording import format_count, join_sentences
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.regimes import regime_ratios
from volgrid.evaluation.verdict import first_tested_loss_rows, ranked_rows
from volgrid.report.captions import group_label, left_out_note, list_all, loss_caveat
from volgrid.report.findings import Findings, select
from volgrid.report.paper import table_notes
from volgrid.report.paper.number_formats import format_fixed
from volgrid.report.paper.table_building import (
    ESTIMATOR_HORIZON,
    estimator_horizon_columns,
    estimator_horizon_rows,
    mark_lowest,
    model_rows,
)
from volgrid.report.paper.table_parts import PaperTable, TableCell, TableColumn, TablePanel, TableRow

# The paper's words for "not separated", by which the result tables mean no significant difference.
NOT_SIGNIFICANT = "not significant"
RANKING_STARS_NOTE = (
    "** marks a ratio that differs from 1 at the 5% level, by a two-sided t test of the log ratio with a cosine "
    "long-run variance, and Holm's adjustment for the number of models. There are no stars for other levels."
)
# How the notes word each setting that a variant, which repeats the study as a robustness check, can change.
VARIANT_PHRASES = {
    "window": "a rolling window of {:,} periods",
    "min_train": "a first window of {:,} periods",
    "refit_every": "refits at intervals of {:,}",
    "target": "the {} target",
    "test_start": "the targets from {:%Y-%m-%d}",
    "test_end": "the targets up to {:%Y-%m-%d}",
}
QUANTILES_BY_HEADING = {"Lowest": 0, "10%": 0.1, "25%": 0.25, "Median": 0.5, "75%": 0.75, "90%": 0.9, "Highest": 1}


def leaderboard_table(findings: Findings) -> PaperTable:
    """The models from best to worst, with their intervals and tests, and a panel for each group of estimators."""
    columns = [
        TableColumn(f"{findings.loss_label} ratio"),
        TableColumn("95% interval"),
        TableColumn("Against the benchmark"),
        TableColumn("Against the best"),
        TableColumn("In the set (%)"),
    ]
    panels = []
    for group, ranking in findings.leaderboards.items():
        rows = []
        for place, row in enumerate(mark_lowest(ranking, "loss_ratio", ["group"]).itertuples(), 1):
            cells = _leaderboard_cells(row, is_leader=place == 1, is_benchmark=row.model == findings.benchmark)
            rows.append(TableRow(findings.label(row.model), dict(zip(columns, cells, strict=True))))
        panels.append(
            TablePanel(f"{group_label(findings, group)}: {format_count(ranking['assets'].iloc[0], 'asset')}", rows)
        )
    leaderboard = findings.tables["leaderboard"]
    mcs_loss = first_tested_loss_rows(findings.tables["mcs"])["loss"].iloc[0]
    return PaperTable(
        name="leaderboard",
        caption="Ranking of the models",
        columns=columns,
        panels=panels,
        notes=join_sentences(
            _ratio_note(findings, averaged_over="assets, estimators and horizons"),
            RANKING_STARS_NOTE,
            "An interval is not adjusted, so it can exclude 1 without a star. A model is worse than the best if the "
            "model with the lowest loss, or the benchmark, is significantly better; the benchmark is worse if any "
            "model is. A pair with the benchmark is tested as for the stars, and any other pair with Holm's "
            "adjustment over all pairs at the 2.5% level. The last column is the share of assets, "
            f"estimators and horizons in which the model is in the {table_notes.confidence_set_name(findings)} under "
            f"the {loss_label(mcs_loss)} loss.",
            _untested_note(leaderboard),
            left_out_note(findings, leaderboard),
            table_notes.adjusted_forecasts_note(findings, leaderboard),
        ),
    )


def _leaderboard_cells(row: Any, is_leader: bool, is_benchmark: bool) -> list[TableCell]:
    """Format a row of `leaderboard`. If the sample was too short for a test, the interval and comparisons are blank."""
    is_tested = not np.isnan(row.low)
    interval = f"[{format_fixed(row.low)}, {format_fixed(row.high)}]"
    versus_benchmark = NOT_SIGNIFICANT if row.versus_benchmark == "not separated" else row.versus_benchmark
    versus_best = "worse" if row.separated_from_best else NOT_SIGNIFICANT
    if is_leader:
        versus_best = "lowest loss"
    return [
        _ratio_cell(row),
        TableCell(interval if is_tested and not is_benchmark else "", is_text=True),
        TableCell(versus_benchmark if is_tested or is_benchmark else "", is_text=True),
        TableCell(versus_best if is_tested or is_leader else "", is_text=True),
        TableCell(format_fixed(100 * row.mcs_share, 0)),
    ]


def ratio_tables(findings: Findings) -> Iterator[PaperTable]:
    """Yield the ratios by estimator and horizon: under the study's `loss`, and then under each other tested loss."""
    yield _ratio_table(findings, "ratios", findings.tables["rankings"])
    if "other_rankings" in findings.tables:
        for loss, rankings in findings.tables["other_rankings"].groupby("loss", sort=False):
            yield _ratio_table(findings, f"ratios_{loss}", rankings)


def _ratio_table(findings: Findings, name: str, rankings: pd.DataFrame) -> PaperTable:
    """Tabulate rows of `rankings` under one loss, with a dagger for a model that is in every ranked asset's MCS."""
    loss = rankings["loss"].iloc[0]
    mcs_rows = ranked_only(findings, select(findings.tables["mcs"], loss=loss)).dropna(subset="p_value")
    mcs_counts = mcs_rows.groupby([*ESTIMATOR_HORIZON, "model"], as_index=False).agg(assets_in_mcs=("included", "sum"))
    results = mark_lowest(rankings, "loss_ratio", ESTIMATOR_HORIZON).merge(mcs_counts, how="left")
    rows = estimator_horizon_rows(
        findings, results, lambda row: _ratio_cell(row, in_mcs=row.assets_in_mcs == row.assets)
    )
    dagger_note = (
        f"† marks a model in the {table_notes.confidence_set_name(findings)}"
        f"{' of every asset' if len(findings.assets) > 1 else ''}, which is a separate test."
    )
    return PaperTable(
        name=name,
        caption=f"Out-of-sample {loss_label(loss)} loss relative to {findings.benchmark_label}",
        columns=estimator_horizon_columns(findings),
        panels=[TablePanel("", rows)],
        notes=join_sentences(
            _ratio_note(findings, averaged_over="assets", loss=loss),
            RANKING_STARS_NOTE,
            dagger_note if len(mcs_rows) else "",
            table_notes.target_note(findings),
            table_notes.sample_note(findings, *ranked_only(findings, findings.tables["losses"])["asset"].unique()),
            _untested_note(rankings),
            left_out_note(findings, rankings),
            table_notes.adjusted_forecasts_note(findings, rankings),
        ),
    )


def by_asset_table(findings: Findings) -> PaperTable:
    """Each model's ratio on each asset, as a mean over estimators and horizons."""

    def to_cells(row: Any) -> dict[TableColumn, TableCell]:
        return {
            TableColumn(findings.asset_label(row.asset)): TableCell(format_fixed(row.loss_ratio), bold=row.is_lowest)
        }

    return PaperTable(
        name="by_asset",
        caption=f"{findings.loss_label} ratios by asset",
        columns=[TableColumn(findings.asset_label(asset)) for asset in findings.assets],
        panels=[
            TablePanel(group_label(findings, group), model_rows(findings, _asset_ratios(findings, group), to_cells))
            for group in findings.leaderboards
        ],
        notes=join_sentences(
            _ratio_note(findings, averaged_over="estimators and horizons"),
            "These means are not tested.",
            left_out_note(findings, findings.tables["leaderboard"]),
        ),
    )


def distribution_table(findings: Findings) -> PaperTable:
    """Quantiles of each model's ratio over the assets, and the share of assets on which it beats the benchmark."""
    columns = [
        *(TableColumn(heading, group="Quantiles over assets") for heading in QUANTILES_BY_HEADING),
        TableColumn("Below 1 (%)"),
    ]
    panels = []
    for group, ranking in findings.leaderboards.items():
        ratios = _asset_ratios(findings, group).pivot(index="asset", columns="model", values="loss_ratio")
        rows = []
        for model in ranking["model"][ranking["model"] != findings.benchmark]:
            texts = [
                *map(format_fixed, ratios[model].quantile(list(QUANTILES_BY_HEADING.values()))),
                format_fixed(100 * (ratios[model] < 1).mean(), 0),
            ]
            rows.append(TableRow(findings.label(model), dict(zip(columns, map(TableCell, texts), strict=True))))
        panels.append(TablePanel(f"{group_label(findings, group)}: {format_count(len(ratios), 'asset')}", rows))
    return PaperTable(
        name="distribution",
        caption=f"Distribution of {findings.loss_label} ratios across assets",
        columns=columns,
        panels=panels,
        notes=join_sentences(
            f"An asset's ratio is a model's {findings.loss_label} loss over that of {findings.benchmark_label}, as a "
            "geometric mean over estimators and horizons. The last column is the share of assets on which the model "
            "has the lower loss.",
            left_out_note(findings, findings.tables["leaderboard"]),
            table_notes.adjusted_forecasts_note(findings, findings.tables["leaderboard"]),
        ),
    )


def _asset_ratios(findings: Findings, group: str) -> pd.DataFrame:
    """Return each ranked asset's and model's geometric mean `loss_ratio` over a group's estimators and the horizons.

    The column `is_lowest` marks each asset's best model.
    """
    losses = findings.ranked_rows_in_group("losses", group)
    mean_logs = np.log(losses["loss_ratio"]).groupby([losses["asset"], losses["model"]], sort=False).mean()
    return mark_lowest(np.exp(mean_logs).reset_index(), "loss_ratio", ["asset"])


def regimes_table(findings: Findings) -> PaperTable:
    """Each model's ratio within each regime, such as the turbulent periods.

    A regime's mean covers only the assets, estimators and horizons that have forecasts in that regime.
    """
    panels = []
    for group in findings.leaderboards:
        wide = regime_ratios(findings.ranked_rows_in_group("regimes", group), findings.benchmark)
        long = wide.rename_axis(index="model").reset_index().melt("model", var_name="regime", value_name="ratio")
        rows = model_rows(
            findings,
            mark_lowest(long, "ratio", ["regime"]),
            lambda row: {TableColumn(row.regime): TableCell(format_fixed(row.ratio), bold=row.is_lowest)},
        )
        panels.append(TablePanel(group_label(findings, group), rows))
    return PaperTable(
        name="regimes",
        caption=f"{findings.loss_label} ratios by regime",
        columns=[TableColumn(regime) for regime in findings.tables["regimes"]["regime"].unique()],
        panels=panels,
        notes=join_sentences(
            _ratio_note(findings, averaged_over="the assets, estimators and horizons that reach the regime"),
            table_notes.regime_note(findings),
            "These means are not tested. A dash marks a regime without forecasts.",
            left_out_note(findings, findings.tables["leaderboard"]),
        ),
    )


def robustness_table(findings: Findings) -> PaperTable:
    """The ratios and ranks under each variant: another training window, refit interval, target or test period."""
    results = findings.tables["robustness"]
    scored = mark_lowest(results.dropna(subset="loss_ratio"), "loss_ratio", ["variant", *ESTIMATOR_HORIZON])
    panels = []
    for variant, rankings in scored.groupby("variant", sort=False):
        asset_counts = " to ".join(f"{count:.0f}" for count in rankings["assets"].agg(["min", "max"]).unique())
        title = f"{variant}: {asset_counts} {'asset' if asset_counts == '1' else 'assets'}"
        panels.append(
            TablePanel(
                title,
                estimator_horizon_rows(findings, rankings, lambda row: _ratio_cell(row, parenthetical=str(row.rank))),
            )
        )
    changes = {
        variant.name: variant.model_dump(exclude={"name"}, exclude_none=True) for variant in findings.scoring.variants
    }
    descriptions = [f"{name} has {_describe_settings(settings)}" for name, settings in changes.items() if settings]
    unscored = results.loc[results["loss_ratio"].isna(), "variant"].unique()
    return PaperTable(
        name="robustness",
        caption=f"{findings.loss_label} ratios under other settings",
        columns=estimator_horizon_columns(findings),
        panels=panels,
        notes=join_sentences(
            _ratio_note(findings, averaged_over="the assets that all of a panel's models completed"),
            "The model's rank is in parentheses. A variant applies to the benchmark too.",
            RANKING_STARS_NOTE,
            f"The variant {'; '.join(descriptions)}." if descriptions else "",
            f"No asset has enough targets in the variant {list_all(unscored)}." if len(unscored) else "",
            _untested_note(scored),
        ),
    )


def _describe_settings(settings: dict[str, Any]) -> str:
    """Word the settings that a variant changes, as in "an expanding window and the point target"."""
    return list_all(
        "an expanding window" if value == "expanding" else VARIANT_PHRASES[name].format(value)
        for name, value in settings.items()
    )


def ranked_only(findings: Findings, results: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows whose asset and model take part in the ranking of their estimator and horizon."""
    return pd.concat(
        ranked_rows(select(results, estimator=estimator, horizon=horizon), ranking)
        for (estimator, horizon), ranking in findings.tables["rankings"].groupby(ESTIMATOR_HORIZON, sort=False)
    )


def _ratio_cell(row: Any, in_mcs: bool = False, parenthetical: str = "") -> TableCell:
    """Format a ranking's ratio, with two stars if it differs significantly from 1, and a dagger if `in_mcs`."""
    stars = "**" if row.versus_benchmark in ("better", "worse") else ""
    return TableCell(
        format_fixed(row.loss_ratio), f"{stars}†" if in_mcs else stars, row.is_lowest, parenthetical=parenthetical
    )


def _ratio_note(findings: Findings, averaged_over: str, loss: str | None = None) -> str:
    """Return the note that defines a table's ratios. The default `loss` is the study's setting of that name."""
    loss = loss or findings.scoring.loss_name
    return join_sentences(
        f"A ratio is a model's {loss_label(loss)} loss over that of {findings.benchmark_label}, as a geometric mean "
        f"over {averaged_over}. The lowest is in bold.",
        loss_caveat(findings) if loss == findings.scoring.loss_name else "",
    )


def _untested_note(rankings: pd.DataFrame) -> str:
    return "Some ratios have too few targets for a test." if rankings["low"].isna().any() else ""
