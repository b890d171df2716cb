"""Explains which model is recommended for each estimator and horizon, and why, for the terminal and the report page.

The choice itself is made earlier, by `Verdict.recommended` (a verdict is the outcome of a ranking's tests): the default
model, unless another is significantly better. It is marked in the table `outlook`, which has the latest forecasts.
This module reads that choice back and adds the reasons and the caveats.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

import pandas as pd

from volgrid.core.wording import join_names
from volgrid.evaluation.verdict import Verdict, verdicts
from volgrid.report.findings import Findings, select
from volgrid.report.verdict_text import ranking_caveats, verdict_sentences

# What a reader sees for each value of a ranking's column `versus_benchmark`.
VERSUS_BENCHMARK_LABELS = {
    "better": "significantly better",
    "worse": "significantly worse",
    "not separated": "no significant difference",
    "benchmark": "the benchmark",
}


class Standing(Enum):
    """The ground on which a model is recommended: a short `badge`, and a `clause` that can follow "because"."""

    WINNER = "Clear winner", "it is significantly better than every other ranked model"
    LEADS = "No clear winner", "it has the lowest error, but is not significantly better than every other model"
    TIED = "No clear winner", "it is the default model, and no other is significantly better than it"
    BEATS_DEFAULT = "No clear winner", "it is the best of those that are significantly better than the default model"
    UNTESTED = "Too few data", "it is the default model, and there are too few forecasts for a test"
    UNRANKED = "Not ranked", "it is the default model, although it failed on too many assets to be ranked"
    ALONE = "Only model", "there is no other to compare it with"
    NOT_COMPARED = "Not compared", "it is the default model, and the models were not compared at this horizon"

    def __init__(self, badge: str, clause: str) -> None:
        self.badge = badge
        self.clause = clause


def _standing(model: str, verdict: Verdict | None, default_model: str) -> Standing:
    if verdict is None:
        return Standing.NOT_COMPARED
    if model not in verdict.models:
        return Standing.UNRANKED
    if len(verdict.models) == 1:
        return Standing.ALONE
    if not verdict.interval:
        return Standing.UNTESTED
    if model == verdict.leader:
        return Standing.WINNER if verdict.winner else Standing.LEADS
    return Standing.TIED if model == default_model else Standing.BEATS_DEFAULT


@dataclass(frozen=True)
class Recommendation:
    """The model to use for one estimator and horizon.

    Attributes
    ----------
    horizon_label
        The horizon in words, such as "5 days".
    verdict
        The outcome of the ranking's tests, or None if the models were not compared at this horizon.
    reasons
        Sentences that give the outcome of the tests and explain the choice.
    caveats
        Sentences that give the limits of the ranking.
    """

    estimator: str
    horizon: int
    horizon_label: str
    model: str
    standing: Standing
    verdict: Verdict | None
    reasons: list[str]
    caveats: list[str]

    @property
    def ratio(self) -> float | None:
        """The model's loss divided by the benchmark's, or None if the model was not ranked."""
        return self.verdict.ratios.get(self.model) if self.verdict else None

    @property
    def versus_benchmark(self) -> str:
        """The outcome of the model's test against the benchmark, in a few words."""
        if not self.verdict or self.model not in self.verdict.models:
            return "not ranked"
        outcome = self.verdict.versus_benchmark[self.model]
        return (
            VERSUS_BENCHMARK_LABELS[outcome]
            if self.verdict.interval or outcome == "benchmark"
            else "too few data to test"
        )


def recommend_models(findings: Findings) -> list[Recommendation]:
    """Return a recommendation for each ranked estimator and each horizon of its outlook."""
    verdict_of = verdicts(findings.tables["rankings"])
    outlook = findings.recommended_outlook
    outlook = outlook[outlook["asset"].isin(list(findings.assets))].drop_duplicates(["asset", "estimator", "horizon"])
    return [
        _recommend(findings, estimator, int(horizon), rows, verdict_of.get((estimator, horizon)))
        for estimator in findings.ranked_estimators
        for horizon, rows in select(outlook, estimator=estimator).groupby("horizon")
    ]


def _recommend(
    findings: Findings, estimator: str, horizon: int, outlook: pd.DataFrame, verdict: Verdict | None
) -> Recommendation:
    """Build one recommendation. `outlook` has a row for each scored asset, with the model whose forecast it shows."""
    label = findings.label
    # Without a clear winner, the recommended model is the model that most assets show.
    model = verdict.winner if verdict and verdict.winner else str(outlook["model"].value_counts().index[0])
    standing = _standing(model, verdict, findings.default_model)
    caveats = [
        f"{label(str(substitute))} is used for {findings.list_asset_labels(rows['asset'])}, "
        f"where {label(model)} has no forecast."
        for substitute, rows in outlook[outlook["model"] != model].groupby("model", sort=False)
    ]
    reasons = []
    if verdict:
        failures = select(findings.tables["failures"], estimator=estimator)
        caveats += ranking_caveats(verdict, failures, label, findings.asset_label)
        reasons += verdict_sentences(verdict, label)
    if not verdict or model != verdict.leader:
        reasons.append(f"{label(model)} is recommended because {standing.clause}.")
    return Recommendation(
        estimator, horizon, findings.horizon_label(horizon), model, standing, verdict, reasons, caveats
    )


def at_scored_horizons(recommendations: Iterable[Recommendation], estimator: str | None = None) -> list[Recommendation]:
    """Keep the recommendations at horizons where the models were compared, for one estimator or (if None) for all."""
    return [
        choice
        for choice in recommendations
        if choice.standing is not Standing.NOT_COMPARED and estimator in (None, choice.estimator)
    ]


def recommendation_sentence(findings: Findings, recommendations: list[Recommendation]) -> str:
    """Sum up one estimator's recommendations, one for each horizon, in a sentence that begins with "Use"."""
    by_model: dict[str, list[Recommendation]] = {}
    for choice in recommendations:
        by_model.setdefault(findings.label(choice.model), []).append(choice)
    if len(by_model) > 1:
        return f"Use {'; '.join(f'{model} for {_list_horizons(choices)}' for model, choices in by_model.items())}."
    [model] = by_model
    if len({choice.standing for choice in recommendations}) == 1:
        return f"Use {model}: {recommendations[0].standing.clause}."
    # A model that is missing from a ranking gets None here, so it does not count as unbeaten.
    is_unbeaten = all(choice.verdict.beaten_by.get(choice.model) == [] for choice in recommendations if choice.verdict)
    return f"Use {model}: no other model is significantly better than it." if is_unbeaten else f"Use {model}."


def merged_caveats(recommendations: list[Recommendation]) -> list[str]:
    """Return each caveat of one estimator's recommendations once, with its horizons unless it holds at all."""
    by_caveat: dict[str, list[Recommendation]] = {}
    for choice in recommendations:
        for caveat in choice.caveats:
            by_caveat.setdefault(caveat, []).append(choice)
    return [
        caveat if len(choices) == len(recommendations) else f"{_list_horizons(choices).capitalize()} ahead: {caveat}"
        for caveat, choices in by_caveat.items()
    ]


def _list_horizons(recommendations: list[Recommendation]) -> str:
    """List the horizons with their unit once, as in "1, 5 and 22 days"."""
    *earlier, last = recommendations
    return join_names([*(str(choice.horizon) for choice in earlier), last.horizon_label], None)


def describe_target(findings: Findings) -> str:
    """Describe the target, the quantity that a forecast is scored against."""
    if findings.horizons == [1]:
        return f"the next {findings.period_word}'s variance"
    if findings.scoring.target == "point":
        return f"the variance of the last {findings.period_word} of the horizon"
    return "the mean variance over the horizon"
