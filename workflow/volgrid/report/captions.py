"""Sentences that figures and paper tables share, above all about what they leave out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from volgrid.core.settings import nearest
from volgrid.core.wording import counted, listing, sentences
from volgrid.engine.steps import STAND_IN_PERIODS
from volgrid.evaluation.scoring import OVERALL
from volgrid.evaluation.verdict import Verdict
from volgrid.report.answer import extreme_forecasts, misranking, omitted_assets
from volgrid.report.findings import Findings

Item = TypeVar("Item")
# The most names that a sentence gives of what is left out of the results, and of what is only not shown.
MOST_NAMED, MOST_ABSENT = 30, 6


def named(names: Iterable[object]) -> str:
    return listing(map(str, names), None)


def named_assets(names: Iterable[str]) -> str:
    """All of them, or their number if there are too many."""
    listed = list(names)
    return named(listed) if len(listed) <= MOST_NAMED else counted(len(listed), "asset")


def spread(items: Sequence[Item], count: int = 3) -> list[Item]:
    """At most `count` of the items, from the first to the last."""
    return [items[i] for i in np.unique(np.linspace(0, len(items) - 1, count).round().astype(int))]


def group_label(findings: Findings, group: str) -> str:
    return named(map(findings.label, findings.estimators_in(group))) + ("" if group == OVERALL else " (overlapping)")


def not_shown(
    findings: Findings,
    *,
    models: Sequence[str] | None = None,
    assets: Sequence[str] | None = None,
    estimators: Sequence[str] | None = None,
    horizons: Sequence[int] | None = None,
    start: str = "Not shown",
) -> str:
    """Names the rest of each axis that is given."""
    absent = {
        "model": [findings.label(name) for name in findings.models if models is not None and name not in models],
        "asset": [findings.asset_label(name) for name in findings.assets if assets is not None and name not in assets],
        "estimator": [findings.label(e) for e in findings.groups if estimators is not None and e not in estimators],
        "horizon": [str(h) for h in findings.horizons if horizons is not None and h not in horizons],
    }
    parts = [
        f"the {kind}{'s' * (len(names) > 1)} {named(names)}"
        if len(names) <= MOST_ABSENT
        else f"the other {counted(len(names), kind)}"
        for kind, names in absent.items()
        if names
    ]
    return f"{start}: {'; '.join(parts)}." if parts else ""


def left_out(findings: Findings, boards: pd.DataFrame | None = None) -> str:
    """What these rows of `leaderboard` or `rankings` leave out. Without any, what `Findings.compared` does."""
    table = findings.tables["rankings"] if boards is None else boards
    scopes = table.drop_duplicates(["left_out_models", "left_out_assets", "short_assets"])
    found = [Verdict.of(scopes.iloc[[row]]) for row in range(len(scopes))]
    found = [replace(verdict, short_assets=[]) for verdict in found] if boards is None else found
    # A model that finished nowhere is in no table, and the verdict says why.
    partial = [model for verdict in found for model in verdict.left_out_models if model in findings.models]
    unranked = f"{findings.labels(partial)} failed on too many assets to be ranked." if partial else ""
    return sentences(unranked, omitted_assets(found, findings.label, findings.asset_label, named_assets))


def replaced(findings: Findings, table: pd.DataFrame) -> str:
    """How many of the forecasts behind these rows of `losses` or of a ranking were replaced, or were extreme."""
    counts = table.groupby("model", sort=False)[["floored", "extreme"]].sum()
    parts = [f"{count:,.0f} of {findings.label(str(model))}" for model, count in counts["floored"].items() if count]
    floored = (
        "Forecasts under the floor were raised to it, and any that were not positive were replaced by the mean "
        f"variance of the last {STAND_IN_PERIODS} periods: {named(parts)}."
    )
    return sentences(floored if parts else "", extreme_forecasts(counts["extreme"].to_dict(), findings.label))


def loss_caveat(findings: Findings) -> str:
    return misranking(Verdict.of(findings.boards[findings.main_group]))


def failed_on(findings: Findings, assets: Sequence[str]) -> str:
    """The models that lack results for some of these assets."""
    losses = findings.tables["losses"]
    counts = losses[losses["asset"].isin(assets)].groupby("model").size()
    whole = len(assets) * len(findings.groups) * len(findings.horizons)
    lacking = [findings.label(model) for model in findings.models if counts.get(model, 0) < whole]
    return f"Some or all results of {named(lacking)} are missing, since a fit or its data failed." if lacking else ""


def unknown_names(findings: Findings) -> list[str]:
    """A sentence for each name in `labels`, `groups` or `figures` that the study does not have."""
    failures, display = findings.tables["failures"], findings.display
    assets = [*findings.assets, *(facts.symbol for facts in findings.assets.values()), *failures["asset"].unique()]
    models = [*findings.models, *failures["model"].unique()]
    anything = [*models, *findings.groups, *failures["estimator"].unique(), *assets]
    checks = [
        ("labels", "name", list(display.labels), anything),
        ("figures.models", "model", list(display.figures.models), models),
        ("figures.assets", "asset", list(display.figures.assets), assets),
        ("groups", "asset", [name for own in display.groups.values() for name in own], assets),
    ]
    return [
        f"The setting {key} has an unknown {kind} '{name}', which is ignored"
        + (f"; {hint}" if (hint := nearest(name, known)) else ".")
        for key, kind, given, known in checks
        for name in given
        if name not in known
    ]


def dm_variance(findings: Findings) -> str:
    return f"{'Bartlett' if findings.scoring.dm_test == 'classic' else 'equal-weighted cosine'} long-run variance"


def resamples(findings: Findings) -> str:
    scoring = findings.scoring
    blocks = counted(scoring.mcs_block, "period") if scoring.mcs_block else "a length set by the horizon and sample"
    return f"{scoring.mcs_draws:,} circular resamples in blocks of {blocks}"


def confidence_set_form(findings: Findings) -> str:
    form = "textbook form" if findings.scoring.mcs_test == "classic" else "cosine variances where errors overlap"
    return f"{form}; {findings.scoring.mcs_statistic} statistic; {resamples(findings)}"


def conditional_form(findings: Findings) -> str:
    if findings.scoring.conditional_test == "classic":
        return "The statistic is Wald's in its textbook form, with a Newey-West variance and a chi-squared p-value."
    return (
        "The statistic has a cosine variance. It is Wald's where errors do not overlap, and otherwise the larger of "
        "two squared t statistics, with its p-value doubled."
    )


def calibration_form(findings: Findings) -> str:
    if findings.scoring.calibration_test == "classic":
        return "It is the textbook form: ordinary least squares, and Wald's test with a Newey-West variance."
    return (
        "Both sides are divided by the forecast. The coefficients cap the largest outcomes, so that one crisis cannot "
        "decide them. The test uses all outcomes, and a cosine estimate of the long-run variance."
    )


def horizons_form(findings: Findings) -> str:
    if findings.scoring.horizons_test == "classic":
        return f"They have the textbook form: quadratic spectral variances, and {resamples(findings)}."
    return "They have cosine variances, and the uniform test's p-value is the largest of the horizons' own."


def direction_form(findings: Findings) -> str:
    if findings.scoring.direction_test == "classic":
        return "Pesaran and Timmermann's test against chance has its textbook form, for independent periods."
    return "Pesaran and Timmermann's test against chance has a cosine variance."


def quantile_form(findings: Findings) -> str:
    is_classic = findings.scoring.quantile_test == "classic"
    return f"Its p-value is {'chi-squared, as in the textbook' if is_classic else 'simulated for the sample size'}."


def input_label(name: str) -> str:
    """Of a row of the table `importance`."""
    periods = name.removeprefix("mean_")
    return f"{periods}-period mean" if name.startswith("mean_") and periods.isdecimal() else name


def scenario_title(name: str, kind: str, period: str = "period") -> str:
    """The name of a stress test. Those that volgrid adds, such as `worst_10`, are put in words."""
    if kind != "worst":
        return name
    count = name.removeprefix("worst_")
    return f"worst past {period}" if count == "1" else f"worst past {count} {period}s"
