"""Tables of the rankings over all assets. Their stars are the verdict's, and no other test's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from volgrid.core.wording import counted, sentences
from volgrid.evaluation.explain import main_loss_rows
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.regimes import regime_ratios
from volgrid.evaluation.verdict import ranked_rows
from volgrid.report.captions import group_label, left_out, loss_caveat, named, replaced
from volgrid.report.findings import Findings, select
from volgrid.report.paper.spelling import (
    confidence_set,
    fixed,
    model_rows,
    sample_note,
    slice_columns,
    slice_rows,
    target_note,
    with_best,
)
from volgrid.report.paper.typesetting import Cell, Column, PaperTable, Row, TablePanel

RANKING = ["estimator", "horizon"]
INSIGNIFICANT = "not significant"
VERDICT = (
    "** marks a ratio that differs from 1 at the 5% level, by a two-sided t test of the log ratio with a cosine "
    "long-run variance, and Holm's adjustment for the number of models. No other level is tested."
)
CHANGES = {
    "window": "a rolling window of {:,} periods",
    "min_train": "a first window of {:,} periods",
    "refit_every": "refits at intervals of {:,}",
    "target": "the {} target",
    "test_start": "the targets from {:%Y-%m-%d}",
    "test_end": "the targets up to {:%Y-%m-%d}",
}
QUANTILES = {"Lowest": 0, "10%": 0.1, "25%": 0.25, "Median": 0.5, "75%": 0.75, "90%": 0.9, "Highest": 1}


def _ratio(row: Any) -> Cell:
    return Cell(fixed(row.loss_ratio), "**" * (row.versus_benchmark in ("better", "worse")), row.best)


def _definition(findings: Findings, over: str, loss: str = "") -> str:
    loss = loss or findings.scoring.loss_name
    ratio = f"a model's {loss_label(loss)} loss over that of {findings.benchmark_label}"
    mean = f"A ratio is {ratio}, as a geometric mean over {over}. The lowest is in bold."
    return sentences(mean, loss_caveat(findings) * (loss == findings.scoring.loss_name))


def _untested(boards: pd.DataFrame) -> str:
    return "Some ratios have too few targets for a test." if boards["low"].isna().any() else ""


def leaderboard(findings: Findings) -> PaperTable:
    headings = [
        f"{findings.loss_label} ratio",
        "95% interval",
        "Against the benchmark",
        "Against the best",
        "In the set (%)",
    ]
    columns, panels = [Column("", heading) for heading in headings], []
    for group, board in findings.boards.items():
        rows = []
        for i, row in enumerate(with_best(board, "loss_ratio", ["group"]).itertuples()):
            tested, is_benchmark = not np.isnan(row.low), row.model == findings.benchmark
            versus_best = "lowest loss" if i == 0 else "worse" if row.separated_from_best else INSIGNIFICANT
            versus_benchmark = INSIGNIFICANT if row.versus_benchmark == "not separated" else row.versus_benchmark
            cells = [
                _ratio(row),
                Cell(f"[{fixed(row.low)}, {fixed(row.high)}]" * (tested and not is_benchmark), is_text=True),
                Cell(versus_benchmark * (tested or is_benchmark), is_text=True),
                Cell(versus_best * (tested or i == 0), is_text=True),
                Cell(fixed(100 * row.mcs_share, 0)),
            ]
            rows.append(Row(findings.label(row.model), dict(zip(columns, cells, strict=True))))
        panels.append(TablePanel(f"{group_label(findings, group)}: {counted(board['assets'].iloc[0], 'asset')}", rows))
    table, loss = findings.tables["leaderboard"], main_loss_rows(findings.tables["mcs"])["loss"].iloc[0]
    notes = sentences(
        _definition(findings, "assets, estimators and horizons"),
        VERDICT,
        "An interval is not adjusted, so it can exclude 1 without a star. A model is worse than the best if the one "
        "with the lowest loss is significantly better; the benchmark is worse if any model is. That test allows for "
        "all pairs of models, so it is the stricter of the two. The last column is the share of "
        f"assets, estimators and horizons in which the model is in the {confidence_set(findings)} under "
        f"the {loss_label(loss)} loss.",
        _untested(table),
        left_out(findings, table),
        replaced(findings, table),
    )
    return PaperTable("leaderboard", "Ranking of the models", columns, panels, notes)


def ranked_assets(findings: Findings, table: pd.DataFrame) -> pd.DataFrame:
    """A table's rows of the assets and models that the ranking of their estimator and horizon rests on."""
    boards = findings.tables["rankings"].groupby(RANKING, sort=False)
    return pd.concat(ranked_rows(select(table, estimator=e, horizon=h), board) for (e, h), board in boards)


def ratios(findings: Findings) -> Iterator[PaperTable]:
    """Under the loss that ranks, and then under each other one that is tested."""
    yield _ratios(findings, "ratios", findings.tables["rankings"])
    if "other_rankings" in findings.tables:
        for loss, rankings in findings.tables["other_rankings"].groupby("loss", sort=False):
            yield _ratios(findings, f"ratios_{loss}", rankings)


def _ratios(findings: Findings, name: str, rankings: pd.DataFrame) -> PaperTable:
    loss, several = rankings["loss"].iloc[0], len(findings.assets) > 1
    sets = ranked_assets(findings, select(findings.tables["mcs"], loss=loss)).dropna(subset="p_value")
    inside = sets.groupby([*RANKING, "model"], as_index=False).agg(inside=("included", "sum"))
    table = with_best(rankings, "loss_ratio", RANKING).merge(inside, how="left")

    def cell(row: Any) -> Cell:
        return _ratio(row)._replace(marks=_ratio(row).marks + "†" * (row.inside == row.assets))

    dagger = (
        f"† marks a model in the {confidence_set(findings)}{' of every asset' * several}, which is a separate test."
    )
    notes = sentences(
        _definition(findings, "assets", loss),
        VERDICT,
        dagger * bool(len(sets)),
        target_note(findings),
        sample_note(findings, *ranked_assets(findings, findings.tables["losses"])["asset"].unique()),
        _untested(rankings),
        left_out(findings, rankings),
        replaced(findings, rankings),
    )
    caption = f"Out-of-sample {loss_label(loss)} loss relative to {findings.benchmark_label}"
    return PaperTable(
        name, caption, slice_columns(findings), [TablePanel("", slice_rows(findings, table, cell))], notes
    )


def _asset_ratios(findings: Findings, group: str) -> pd.DataFrame:
    losses = findings.ranked_in("losses", group)
    logs = np.log(losses["loss_ratio"]).groupby([losses["asset"], losses["model"]], sort=False).mean()
    return np.exp(logs).reset_index()


def by_asset(findings: Findings) -> PaperTable:
    def cells(row: Any) -> dict[Column, Cell]:
        return {Column("", findings.asset_label(row.asset)): Cell(fixed(row.loss_ratio), bold=row.best)}

    panels = []
    for group in findings.boards:
        table = with_best(_asset_ratios(findings, group), "loss_ratio", ["asset"])
        panels.append(TablePanel(group_label(findings, group), model_rows(findings, table, cells)))
    notes = sentences(
        _definition(findings, "estimators and horizons"),
        "These means are not tested.",
        left_out(findings, findings.tables["leaderboard"]),
    )
    columns = [Column("", findings.asset_label(asset)) for asset in findings.assets]
    return PaperTable("by_asset", f"{findings.loss_label} ratios by asset", columns, panels, notes)


def distribution(findings: Findings) -> PaperTable:
    columns = [*(Column("Quantiles over assets", heading) for heading in QUANTILES), Column("", "Below 1 (%)")]
    panels = []
    for group, board in findings.boards.items():
        by_asset = _asset_ratios(findings, group).pivot(index="asset", columns="model", values="loss_ratio")
        rows = []
        for model in board["model"][board["model"] != findings.benchmark]:
            texts = [
                *map(fixed, by_asset[model].quantile(list(QUANTILES.values()))),
                fixed(100 * (by_asset[model] < 1).mean(), 0),
            ]
            rows.append(Row(findings.label(model), dict(zip(columns, map(Cell, texts), strict=True))))
        panels.append(TablePanel(f"{group_label(findings, group)}: {counted(len(by_asset), 'asset')}", rows))
    notes = sentences(
        f"An asset's ratio is a model's {findings.loss_label} loss over that of {findings.benchmark_label}, as a "
        "geometric mean over estimators and horizons. "
        "The last column is the share of assets on which the model has the lower loss.",
        left_out(findings, findings.tables["leaderboard"]),
        replaced(findings, findings.tables["leaderboard"]),
    )
    return PaperTable(
        "distribution", f"Distribution of {findings.loss_label} ratios across assets", columns, panels, notes
    )


def regimes(findings: Findings) -> PaperTable:
    panels = []
    for group in findings.boards:
        means = regime_ratios(findings.ranked_in("regimes", group), findings.benchmark)
        long = means.rename_axis(index="model").reset_index().melt("model", var_name="regime", value_name="ratio")
        rows = model_rows(
            findings,
            with_best(long, "ratio", ["regime"]),
            lambda row: {Column("", row.regime): Cell(fixed(row.ratio), bold=row.best)},
        )
        panels.append(TablePanel(group_label(findings, group), rows))
    notes = sentences(
        _definition(findings, "the assets, estimators and horizons that reach the regime"),
        regime_note(findings),
        "These means are not tested. A dash marks a regime without forecasts.",
        left_out(findings, findings.tables["leaderboard"]),
    )
    columns = [Column("", regime) for regime in findings.tables["regimes"]["regime"].unique()]
    return PaperTable("regimes", f"{findings.loss_label} ratios by regime", columns, panels, notes)


def regime_note(findings: Findings) -> str:
    spans = [
        sentences(
            f"{regime.name} has the targets",
            f"from {regime.start:%Y-%m-%d}" if regime.start else "",
            f"up to {regime.end:%Y-%m-%d}" if regime.end else "",
        )
        for regime in findings.scoring.regimes
    ]
    return sentences(
        "All out-of-sample forecasts count, also those before the test period. A forecast is turbulent if the mean "
        "variance of the 22 periods up to its origin was above the 80th percentile of its past, and otherwise calm.",
        f"The regime {'; '.join(spans)}." if spans else "",
    )


def _change(key: str, value: Any) -> str:
    return "an expanding window" if value == "expanding" else CHANGES[key].format(value)


def robustness(findings: Findings) -> PaperTable:
    table = findings.tables["robustness"]
    scored = with_best(table.dropna(subset="loss_ratio"), "loss_ratio", ["variant", *RANKING])

    def cell(row: Any) -> Cell:
        return _ratio(row)._replace(aside=str(row.rank))

    panels = []
    for variant, rows in scored.groupby("variant", sort=False):
        counts = " to ".join(f"{n:.0f}" for n in dict.fromkeys([rows["assets"].min(), rows["assets"].max()]))
        title = f"{variant}: {counts} asset{'s' * (counts != '1')}"
        panels.append(TablePanel(title, slice_rows(findings, rows, cell)))
    changes = [
        f"{variant.name} has " + named(_change(key, value) for key, value in changed.items())
        for variant in findings.scoring.variants
        if (changed := variant.model_dump(exclude={"name"}, exclude_none=True))
    ]
    empty = table.loc[table["loss_ratio"].isna(), "variant"].unique()
    notes = sentences(
        _definition(findings, "the assets that all of a panel's models completed"),
        "The model's rank is in parentheses. A variant applies to the benchmark too.",
        VERDICT,
        f"The variant {'; '.join(changes)}." if changes else "",
        f"No asset has enough targets in the variant {named(empty)}." if len(empty) else "",
        _untested(scored),
    )
    caption = f"{findings.loss_label} ratios under other settings"
    return PaperTable("robustness", caption, slice_columns(findings), panels, notes)
