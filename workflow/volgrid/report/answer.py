"""A verdict in plain sentences, and the choice of a model that follows from it. No sentence claims more than a test."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

import pandas as pd

from volgrid.core.wording import listing
from volgrid.data.series import EXTREME_MULTIPLE
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.verdict import Verdict, verdicts
from volgrid.models.base import PRETRAINING
from volgrid.report.findings import Findings, select

Label = Callable[[str], str]
Join = Callable[[Iterable[str]], str]
# The values of the column `versus_benchmark`, as a reader sees them.
VERSUS_BENCHMARK = {
    "better": "significantly better",
    "worse": "significantly worse",
    "not separated": "no significant difference",
    "benchmark": "the benchmark",
}


def verdict_sentences(verdict: Verdict, label: Label = str, join: Join = listing) -> list[str]:
    """Which model has the lowest error and how sure that is, then which beat the benchmark."""
    [benchmark], leader = map(label, verdict.found("benchmark")), label(verdict.leader)
    if len(verdict.models) == 1:
        state = "can be ranked" if verdict.left_out_models else "was run"
        return [f"Only {benchmark} {state}, so there is nothing to compare it with."]
    lowest = f"has the lowest forecast error ({loss_label(verdict.loss)})"
    if leader == benchmark:
        first = f"The benchmark, {benchmark}, {lowest}."
    else:
        interval = " (95% interval {:.3f} to {:.3f})".format(*verdict.interval) if verdict.interval else ""
        first = f"{leader} {lowest}: {verdict.ratios[verdict.leader]:.3f} times that of {benchmark}{interval}."
    if not verdict.interval:
        return [first, "There are too few forecasts to test whether that is more than chance."]
    if verdict.winner:
        others = "other ranked" if verdict.left_out_models else "other"
        return [first, f"It is significantly better than every {others} model."]
    better = list(map(label, verdict.found("better")))
    subject = f"{join(better)} {'is' if len(better) == 1 else 'are'}" if better else "No model is"
    return [
        first,
        f"It is not significantly better than {join(map(label, verdict.rivals))}, so there is no clear winner.",
        f"{subject} significantly better than the benchmark, {benchmark}.",
    ]


def caveats_of(
    verdict: Verdict, failures: pd.DataFrame, label: Label = str, asset_label: Label = str, join: Join = listing
) -> list[str]:
    """What a reader must know to judge a ranking. `failures` is the study's table of that name."""
    caveats = [
        *(
            f"One {what} decides this ranking: without {asset_label(name)}, another model has the lowest error."
            for what, names in verdict.deciding.items()
            for name in names
        ),
        misranking(verdict),
        *_pretraining(verdict, label, asset_label, join),
        *(
            f"{label(model)} had neither pretrained weights nor enough assets to train its network, so its forecasts "
            f"are those of {other}."
            for model, other in verdict.fallbacks.items()
        ),
        _unequal_inputs(verdict, label, join),
        *_missing_models(verdict, failures, label),
        omitted_assets([verdict], label, asset_label, join),
        extreme_forecasts(verdict.extreme, label),
    ]
    return list(filter(None, caveats))


def _pretraining(verdict: Verdict, label: Label, asset_label: Label, join: Join) -> Iterator[str]:
    for model, assets in verdict.pretrained.items():
        if PRETRAINING in verdict.outside_inputs[model]:
            yield f"{label(model)} was pretrained on other data, which may include these assets and these dates."
            continue
        start = f"{label(model)} was pretrained without look-ahead, on the years before each forecast."
        if assets is None:
            yield f"{start} Its weights do not list their assets, which may include these."
        elif assets:
            yield f"{start} Its training assets include {join(map(asset_label, assets))}."
        else:
            yield f"{start} Its training assets have other symbols than this study's, though a name can differ."


def extreme_forecasts(counts: Mapping[str, int], label: Label) -> str:
    """How many of each model's forecasts lay far above any variance seen before, or nothing."""
    parts = [f"{count:,.0f} by {label(model)}" for model, count in counts.items() if count]
    if not parts:
        return ""
    return f"Some forecasts were over {EXTREME_MULTIPLE} times the highest variance seen until then: {listing(parts)}."


def misranking(verdict: Verdict) -> str:
    if not verdict.can_misrank:
        return ""
    return (
        f"{loss_label(verdict.loss)} is not robust to the noise in an estimator, so it can rank a biased forecast "
        "above the true variance."
    )


def _unequal_inputs(verdict: Verdict, label: Label, join: Join) -> str:
    """Which models were given which predictors and calendars, unless all had the same."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for model, inputs in sorted(verdict.outside_inputs.items(), key=lambda item: (-len(item[1]), item[0])):
        groups.setdefault(tuple(name for name in inputs if name != PRETRAINING), []).append(label(model))
    parts = [
        f"{join(models)} used {f'the data on {join(inputs)}' if inputs else 'no outside data'}"
        for inputs, models in groups.items()
    ]
    return f"The models had different inputs: {'; '.join(parts)}." if len(groups) > 1 else ""


def _missing_models(verdict: Verdict, failures: pd.DataFrame, label: Label) -> Iterator[str]:
    """Each model that is not ranked, with the most common reason among its failures."""
    for model in verdict.left_out_models:
        reasons = failures["reason"][failures["model"] == model].value_counts()
        reason = reasons.index[0].partition("; ")[0].rstrip(".") if len(reasons) else "it failed on too many assets"
        yield f"{label(model)} is not ranked: {reason}."


def omitted_assets(verdicts: Collection[Verdict], label: Label, asset_label: Label, join: Join) -> str:
    """The assets that these rankings leave out, or nothing."""

    def series(name: str) -> str:
        asset, _, estimator = name.partition("/")
        return asset_label(asset) + (f" ({label(estimator)})" if estimator else "")

    reasons = {
        "for bad or too few data, or a failed model": [series(name) for v in verdicts for name in v.left_out_assets],
        "for too few scored forecasts": [series(name) for v in verdicts for name in v.short_assets],
    }
    parts = [f"{join(dict.fromkeys(names))}, {reason}" for reason, names in reasons.items() if names]
    return f"Left out of the ranking: {'; and '.join(parts)}." if parts else ""


class Standing(Enum):
    """Why a model is recommended: in two or three words, and in a clause."""

    WINNER = "Clear winner", "it is significantly better than every other ranked model"
    LEADS = "No clear winner", "it has the lowest error, but is not significantly better than every other model"
    TIED = "No clear winner", "it is the default model, and no other is significantly better than it"
    BEATS_DEFAULT = "No clear winner", "it is the best of those that are significantly better than the default model"
    UNTESTED = "Too few data", "it is the default model, and there are too few forecasts for a test"
    UNRANKED = "Not ranked", "it is the default model, although it failed on too many assets to be ranked"
    ALONE = "Only model", "there is no other to compare it with"
    NOT_COMPARED = "Not compared", "it is the default model, and the models were not compared at this horizon"

    def __init__(self, badge: str, clause: str) -> None:
        self.badge, self.clause = badge, clause

    @classmethod
    def of(cls, model: str, verdict: Verdict | None, default: str) -> "Standing":
        if verdict is None:
            return cls.NOT_COMPARED
        if model not in verdict.models:
            return cls.UNRANKED
        if len(verdict.models) == 1:
            return cls.ALONE
        if not verdict.interval:
            return cls.UNTESTED
        if model == verdict.leader:
            return cls.WINNER if verdict.winner else cls.LEADS
        return cls.TIED if model == default else cls.BEATS_DEFAULT


@dataclass(frozen=True)
class Advice:
    """The recommended model for one estimator and horizon. `reasons` tell the verdict, and `caveats` its limits."""

    estimator: str
    horizon: int
    span: str
    model: str
    standing: Standing
    verdict: Verdict | None
    reasons: list[str]
    caveats: list[str]

    @property
    def ratio(self) -> float | None:
        """The model's error over the benchmark's, if it was ranked."""
        return self.verdict.ratios.get(self.model) if self.verdict else None

    @property
    def versus_benchmark(self) -> str:
        if not self.verdict or self.model not in self.verdict.models:
            return "not ranked"
        outcome = self.verdict.versus_benchmark[self.model]
        return VERSUS_BENCHMARK[outcome] if self.verdict.interval or outcome == "benchmark" else "too few data to test"


def advices(findings: Findings) -> list[Advice]:
    """For the estimators that were ranked, those of the main ranking first."""
    quoted, found = findings.quoted, verdicts(findings.tables["rankings"])
    quoted = quoted[quoted["asset"].isin(list(findings.assets))].drop_duplicates(["asset", "estimator", "horizon"])
    return [
        _advice(findings, estimator, int(horizon), rows, found.get((estimator, horizon)))
        for group in findings.boards
        for estimator in findings.estimators_in(group)
        for horizon, rows in select(quoted, estimator=estimator).groupby("horizon")
    ]


def _advice(findings: Findings, estimator: str, horizon: int, quoted: pd.DataFrame, verdict: Verdict | None) -> Advice:
    model = (verdict and verdict.winner) or str(quoted["model"].value_counts().index[0])
    standing, label = Standing.of(model, verdict, findings.default_model), findings.label
    caveats = [
        f"{label(str(other))} is used for {findings.asset_labels(rows['asset'])}, where {label(model)} has no forecast."
        for other, rows in quoted[quoted["model"] != model].groupby("model", sort=False)
    ]
    reasons = []
    if verdict:
        caveats += caveats_of(
            verdict, select(findings.tables["failures"], estimator=estimator), label, findings.asset_label
        )
        reasons += verdict_sentences(verdict, label)
    if not verdict or model != verdict.leader:
        reasons.append(f"{label(model)} is recommended because {standing.clause}.")
    return Advice(estimator, horizon, findings.span(horizon), model, standing, verdict, reasons, caveats)


def compared(advices: Iterable[Advice], estimator: str | None = None) -> list[Advice]:
    """Those at the horizons that were scored: of one estimator, or of all."""
    scored = [advice for advice in advices if advice.standing is not Standing.NOT_COMPARED]
    return [advice for advice in scored if estimator in (None, advice.estimator)]


def recommendation(findings: Findings, advices: list[Advice]) -> str:
    """One sentence on which model to use, from the advice for one estimator."""
    by_model: dict[str, list[Advice]] = {}
    for advice in advices:
        by_model.setdefault(findings.label(advice.model), []).append(advice)
    if len(by_model) > 1:
        return f"Use {'; '.join(f'{model} for {_spans(alike)}' for model, alike in by_model.items())}."
    [model], standings = by_model, {advice.standing for advice in advices}
    if len(standings) == 1:
        return f"Use {model}: {standings.pop().clause}."
    is_unbeaten = not any(advice.verdict and advice.verdict.beaten_by.get(advice.model, [""]) for advice in advices)
    return f"Use {model}: no other model is significantly better than it." if is_unbeaten else f"Use {model}."


def shared_caveats(advices: list[Advice]) -> list[str]:
    """The caveats for one estimator, each once. One that does not hold at every horizon names its own."""
    by_caveat: dict[str, list[Advice]] = {}
    for advice in advices:
        for caveat in advice.caveats:
            by_caveat.setdefault(caveat, []).append(advice)
    return [
        caveat if len(alike) == len(advices) else f"{_spans(alike).capitalize()} ahead: {caveat}"
        for caveat, alike in by_caveat.items()
    ]


def _spans(advices: list[Advice]) -> str:
    return listing([*(str(advice.horizon) for advice in advices[:-1]), advices[-1].span], None)


def target_words(findings: Findings) -> str:
    """What a forecast is scored against."""
    if findings.horizons == [1]:
        return f"the next {findings.period}'s variance"
    if findings.scoring.target == "point":
        return f"the variance of the last {findings.period} of the horizon"
    return "the mean variance over the horizon"
