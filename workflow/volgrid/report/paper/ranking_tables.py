"""Tables of the rankings over all assets. Their stars are the verdict's, and no other test's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from volgrid.evaluation.explain import main_loss_rows
from volgrid.evaluation.losses import LOSS_NAMES
from volgrid.evaluation.regimes import regime_ratios
from volgrid.report.captions import group_label, left_out, named, replaced
from volgrid.report.findings import DEFAULT_ASSETS, Findings, ranked_rows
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
from volgrid.wording import counted, sentences

RANKING = ["estimator", "horizon"]
VERDICT = (
    "** marks a ratio that differs from 1 at the 5% level, by a two-sided t test of the log ratio that allows for "
    "overlapping errors, with Holm's adjustment for the number of models. No other level is tested."
)
QUANTILES = {"Lowest": 0, "10%": 0.1, "25%": 0.25, "Median": 0.5, "75%": 0.75, "90%": 0.9, "Highest": 1}


def tables(findings: Findings) -> Iterator[PaperTable]:
    yield from (leaderboard(findings), ratios(findings))
    if len(findings.assets) > DEFAULT_ASSETS:
        yield distribution(findings)
    yield regimes(findings)
    if "robustness" in findings.tables:
        yield robustness(findings)


def _ratio(row: Any) -> Cell:
    return Cell(fixed(row.qlike_ratio), "**" * (row.versus_benchmark in ("better", "worse")), row.best)


def _definition(findings: Findings, over: str) -> str:
    ratio = f"a model's QLIKE over that of {findings.benchmark_label}"
    return f"A ratio is {ratio}, as a geometric mean over {over}. The lowest is in bold."


def _untested(boards: pd.DataFrame) -> str:
    return "Some ratios have too few targets for a test." if boards["low"].isna().any() else ""


def leaderboard(findings: Findings) -> PaperTable:
    headings = ["QLIKE ratio", "95% interval", "Against the benchmark", "Against the best", "In the set (%)"]
    columns, panels = [Column("", heading) for heading in headings], []
    for group, board in findings.boards.items():
        rows = []
        for i, row in enumerate(with_best(board, "qlike_ratio", ["group"]).itertuples()):
            tested, is_benchmark = not np.isnan(row.low), row.model == findings.benchmark
            versus_best = "lowest loss" if i == 0 else "separated" if row.separated_from_best else "not separated"
            cells = [
                _ratio(row),
                Cell(f"[{fixed(row.low)}, {fixed(row.high)}]" * (tested and not is_benchmark), is_text=True),
                Cell(row.versus_benchmark * (tested or is_benchmark), is_text=True),
                Cell(versus_best * (tested or i == 0), is_text=True),
                Cell(fixed(100 * row.mcs_share, 0)),
            ]
            rows.append(Row(findings.label(row.model), dict(zip(columns, cells, strict=True))))
        panels.append(TablePanel(f"{group_label(findings, group)}: {counted(board['assets'].iloc[0], 'asset')}", rows))
    table, loss = findings.tables["leaderboard"], main_loss_rows(findings.tables["mcs"])["loss"].iloc[0]
    notes = sentences(
        _definition(findings, "assets, estimators and horizons"),
        VERDICT,
        "An interval is not adjusted, so it can exclude 1 without a star. A model is separated from the best if the "
        "one with the lowest loss beats it; the benchmark is, once any model beats it. That test allows for all "
        "pairs of models, so it is the stricter of the two. The last column is the share of "
        f"assets, estimators and horizons in which the model is in the {confidence_set(findings)} under "
        f"{LOSS_NAMES[loss]}.",
        _untested(table),
        left_out(findings, table),
        replaced(findings, table),
    )
    return PaperTable("leaderboard", "Ranking of the models", columns, panels, notes)


def ratios(findings: Findings) -> PaperTable:
    rankings, sets = findings.tables["rankings"], main_loss_rows(findings.tables["mcs"])
    by_slice = dict(list(sets.groupby(RANKING)))
    ranked = pd.concat(ranked_rows(by_slice[key], board) for key, board in rankings.groupby(RANKING))
    tested = ranked.dropna(subset="p_value")
    counts = tested.groupby([*RANKING, "model"], as_index=False).agg(
        inside=("included", "sum"), sets=("included", "size")
    )
    table = with_best(rankings, "qlike_ratio", RANKING).merge(counts, how="left")

    def cell(row: Any) -> Cell:
        return _ratio(row)._replace(marks=_ratio(row).marks + "†" * (row.inside == row.assets))

    def membership(row: Any) -> Cell:
        return Cell(f"{row.inside:.0f}/{row.sets:.0f}" if row.sets > 0 else "")

    panels, several = [TablePanel("", slice_rows(findings, table, cell))], len(findings.assets) > 1
    if several:
        members = TablePanel("Assets in whose confidence set the model is", slice_rows(findings, table, membership))
        panels = [TablePanel("QLIKE ratio", panels[0].rows), members]
    notes = sentences(
        _definition(findings, "assets"),
        VERDICT,
        f"† marks a model in the {confidence_set(findings)} under {LOSS_NAMES[sets['loss'].iloc[0]]}"
        f"{' of every asset' * several}, which is a separate test.",
        target_note(findings),
        sample_note(findings, *ranked["asset"].unique()),
        _untested(rankings),
        left_out(findings, rankings),
        replaced(findings, rankings),
    )
    caption = f"Out-of-sample QLIKE relative to {findings.benchmark_label}"
    return PaperTable("ratios", caption, slice_columns(findings), panels, notes)


def distribution(findings: Findings) -> PaperTable:
    columns = [*(Column("Quantiles over assets", heading) for heading in QUANTILES), Column("", "Below 1 (%)")]
    panels = []
    for group, board in findings.boards.items():
        losses = findings.ranked_in("losses", group)
        by_asset = np.exp(np.log(losses["qlike_ratio"]).groupby([losses["asset"], losses["model"]]).mean()).unstack()
        rows = []
        for model in board["model"][board["model"] != findings.benchmark]:
            texts = [
                *map(fixed, by_asset[model].quantile(list(QUANTILES.values()))),
                fixed(100 * (by_asset[model] < 1).mean(), 0),
            ]
            rows.append(Row(findings.label(model), dict(zip(columns, map(Cell, texts), strict=True))))
        panels.append(TablePanel(f"{group_label(findings, group)}: {counted(len(by_asset), 'asset')}", rows))
    notes = sentences(
        f"An asset's ratio is a model's QLIKE over that of {findings.benchmark_label}, as a geometric mean "
        "over estimators and horizons. The last column is the share of assets on which the model has the lower loss.",
        left_out(findings, findings.tables["leaderboard"]),
        replaced(findings, findings.tables["leaderboard"]),
    )
    return PaperTable("distribution", "Distribution of QLIKE ratios across assets", columns, panels, notes)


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
    return PaperTable("regimes", "QLIKE ratios by regime", columns, panels, notes)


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


def robustness(findings: Findings) -> PaperTable:
    table = findings.tables["robustness"]
    scored = with_best(table.dropna(subset="qlike_ratio"), "qlike_ratio", ["variant", *RANKING])
    panels = []
    for variant, rows in scored.groupby("variant", sort=False):
        counts = " to ".join(f"{n:.0f}" for n in dict.fromkeys([rows["assets"].min(), rows["assets"].max()]))
        title = f"{variant}: {counts} asset{'s' * (counts != '1')}"
        panels.append(TablePanel(title, slice_rows(findings, rows, _ratio)))
    changes = [
        f"{variant.name} has " + named(f"{key} {str(value)[:10]}" for key, value in changed.items())
        for variant in findings.scoring.variants
        if (changed := variant.model_dump(exclude={"name"}, exclude_none=True))
    ]
    empty = table.loc[table["qlike_ratio"].isna(), "variant"].unique()
    notes = sentences(
        _definition(findings, "the assets that all of a panel's models completed"),
        VERDICT,
        f"The variant {'; '.join(changes)}." if changes else "",
        f"No asset has enough targets in the variant {named(empty)}." if len(empty) else "",
        _untested(scored),
    )
    return PaperTable("robustness", "QLIKE ratios under other settings", slice_columns(findings), panels, notes)
