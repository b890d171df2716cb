"""A verdict in plain sentences, and the choice of a model that follows from it. No sentence claims more than a test."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import pandas as pd

from volgrid.data.series import EXTREME_MULTIPLE
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.scoring import OVERALL
from volgrid.evaluation.verdict import Verdict, verdicts
from volgrid.report.findings import Findings, select
from volgrid.report.risk_verdict import failure_sentences
from volgrid.times import show_time
from volgrid.wording import NAMED, level_name, listing

Label = Callable[[str], str]
Join = Callable[[Iterable[str]], str]


def verdict_sentences(verdict: Verdict, label: Label = str, join: Join = listing) -> list[str]:
    """Which model has the lowest loss and how sure that is, then which beat the benchmark."""
    [benchmark], name = map(label, verdict.found("benchmark")), label(verdict.leader)
    if len(verdict.models) == 1:
        state = "can be ranked" if verdict.left_out_models else "was run"
        return [f"Only {benchmark} {state}, so there is nothing to compare it with."]
    interval = ", 95% interval {:.3f} to {:.3f}".format(*verdict.interval) if verdict.interval else ""
    ratio = f"{verdict.ratios[verdict.leader]:.3f} times {benchmark}'s{interval}"
    size = "it is the benchmark" if name == benchmark else ratio
    lowest = f"{name} has the lowest {loss_label(verdict.loss)} loss ({size})"
    if not verdict.interval:
        return [f"{lowest}, but there are too few targets to test whether that is more than chance."]
    if verdict.winner:
        other = "other ranked" if verdict.left_out_models else "other"
        first = f"{name} forecasts best. {lowest}, and the tests separate it from every {other} model."
    else:
        rivals = join(map(label, verdict.rivals))
        first = f"There is no clear winner. {lowest}, but the tests cannot separate it from {rivals}."
    better = list(map(label, verdict.found("better")))
    beating = f"{join(better)} {'beats' if len(better) == 1 else 'beat'}" if better else "none is shown to beat"
    return [first, f"Allowing for the number of models tried, {beating} the benchmark, {benchmark}."]


def caveats_of(verdict: Verdict, label: Label = str, asset_label: Label = str, join: Join = listing) -> list[str]:
    deciders = [
        f"One {what} decides this ranking: without {name}, another model leads."
        for what, names in verdict.deciding.items()
        for name in names
    ]
    others = [misranking(verdict), unequal_inputs(verdict, label, join), omissions([verdict], label, asset_label, join)]
    return [*deciders, *filter(None, [*others, extreme_forecasts(verdict.extreme, label)])]


def extreme_forecasts(counts: Mapping[str, int], label: Label) -> str:
    """How many of each model's forecasts lay far above any variance seen before, or nothing."""
    parts = [f"{count:,.0f} of {label(model)}" for model, count in counts.items() if count]
    if not parts:
        return ""
    return f"Some forecasts were over {EXTREME_MULTIPLE} times the highest variance seen until then: {listing(parts)}."


def misranking(verdict: Verdict) -> str:
    if not verdict.can_misrank:
        return ""
    return (
        f"The {loss_label(verdict.loss)} loss is not robust to the noise in an estimator, so it can rank a biased "
        "forecast above the true variance."
    )


def unequal_inputs(verdict: Verdict, label: Label, join: Join) -> str:
    """Who was given which predictors and calendars, unless all had the same."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for model, inputs in sorted(verdict.outside_inputs.items(), key=lambda item: (-len(item[1]), item[0])):
        groups.setdefault(tuple(inputs), []).append(label(model))
    parts = [f"{join(models)} had {join(inputs) if inputs else 'no outside data'}" for inputs, models in groups.items()]
    return f"The models saw different inputs: {'; '.join(parts)}." if len(groups) > 1 else ""


def omissions(verdicts: Collection[Verdict], label: Label, asset_label: Label, join: Join) -> str:
    """What these rankings leave out, or nothing."""

    def series(name: str) -> str:
        asset, _, estimator = name.partition("/")
        return asset_label(asset) + (f" ({label(estimator)})" if estimator else "")

    reasons = {
        "which failed too often": [label(name) for v in verdicts for name in v.left_out_models],
        "where the data were bad or too short, or a model failed": [
            series(name) for v in verdicts for name in v.left_out_assets
        ],
        "with too few scored periods": [series(name) for v in verdicts for name in v.short_assets],
    }
    parts = [f"{join(dict.fromkeys(names))}, {reason}" for reason, names in reasons.items() if names]
    return f"Not ranked: {'; and '.join(parts)}." if parts else ""


class Standing(Enum):
    """Why a model is the quoted one: in two or three words, and in a clause."""

    WINNER = "Clear winner", "the tests separate it from every other ranked model"
    LEADS = "No clear winner", "it has the lowest loss over the whole span, but is no clear winner"
    TIED = "No clear winner", "there is no clear winner, and this default is not shown to be worse than the leader"
    BEATS_DEFAULT = "No clear winner", "there is no clear winner, and it is the best of those that beat the default"
    UNTESTED = "Too few data", "it is the default, and there are too few targets for a test"
    UNRANKED = "Not ranked", "it is the default, but failed too often to be ranked"
    ALONE = "Only model", "there is no other to compare it with"
    NOT_COMPARED = "Not compared", "it is the default, and the models were not compared at this horizon"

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
    """The model that the outlook quotes. `reasons` end with the `caveats`, which even the shortest account gives."""

    estimator: str
    horizon: int
    span: str
    model: str
    standing: Standing
    reasons: list[str]
    caveats: list[str]


def advices(findings: Findings) -> list[Advice]:
    """For the estimators that were ranked, those of the main ranking first."""
    quoted, found = findings.quoted, verdicts(findings.tables["outlook_rankings"])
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
        f"{label(str(other))} stands in for {findings.asset_labels(rows['asset'])}, "
        f"where {label(model)} has no forecast."
        for other, rows in quoted[quoted["model"] != model].groupby("model", sort=False)
    ]
    caveats += caveats_of(verdict, label, findings.asset_label) if verdict else []
    reasons = verdict_sentences(verdict, label) if verdict else []
    if not verdict or model != verdict.leader:
        reasons.append(f"The outlook quotes {label(model)}: {standing.clause}.")
    return Advice(estimator, horizon, findings.span(horizon), model, standing, [*reasons, *caveats], caveats)


def answer(findings: Findings) -> list[str]:
    """A paragraph for each estimator on which model to use, and one on what that model says of the next period."""
    compared = [advice for advice in advices(findings) if advice.standing is not Standing.NOT_COMPARED]
    estimators = list(dict.fromkeys(advice.estimator for advice in compared))
    paragraphs = [_choice_sentences(findings, [a for a in compared if a.estimator == name]) for name in estimators]
    paragraphs += [_outlook_sentences(findings, name) for name in estimators[:1]]
    return list(filter(None, map(" ".join, paragraphs)))


def _choice_sentences(findings: Findings, own: list[Advice]) -> Iterator[str]:
    """`own` is the advice of one estimator. What holds at several horizons is said once."""
    estimator = own[0].estimator
    apart = "" if findings.groups[estimator] == OVERALL else " (a rolling window, so partly known in advance)"
    yield f"Estimator {findings.label(estimator)}{apart}."
    choices: dict[tuple[str, Standing], list[Advice]] = {}
    caveats: dict[str, list[Advice]] = {}
    for advice in own:
        choices.setdefault((advice.model, advice.standing), []).append(advice)
        for caveat in advice.caveats:
            caveats.setdefault(caveat, []).append(advice)
    for (model, standing), alike in choices.items():
        verb = "the outlook quotes" if standing is Standing.UNRANKED else "use"
        choice = f"Over {_spans(findings, alike)}, {verb} {findings.label(model)}: {standing.clause}."
        yield alike[0].reasons[0] if standing is Standing.ALONE else choice
    for caveat, alike in caveats.items():
        yield caveat if len(alike) == len(own) else f"{caveat.removesuffix('.')} (over {_spans(findings, alike)})."


def _spans(findings: Findings, alike: list[Advice]) -> str:
    return listing([*(str(advice.horizon) for advice in alike[:-1]), findings.span(alike[-1].horizon)])


def _outlook_sentences(findings: Findings, estimator: str) -> Iterator[str]:
    """The recommended forecasts at the shortest horizon, so that a model that merely leads is not quoted."""
    rows = select(findings.quoted, estimator=estimator).dropna(subset="volatility")
    if rows.empty:
        return
    horizon = rows["horizon"].min()
    rows = select(rows, horizon=horizon).sort_values("level", kind="stable").drop_duplicates("asset")
    # Portfolios come first.
    rows = rows.sort_values("asset", key=lambda names: names.isin(findings.tables["assets"]["asset"]), kind="stable")
    span = findings.period if horizon == 1 else findings.span(horizon)
    for model, own in rows.head(NAMED).groupby("model", sort=False):
        views = "; ".join(_view(findings, row) for row in own.itertuples())
        yield f"For the next {span}, by {findings.label(str(model))} on {findings.label(estimator)}: {views}."
    if len(rows) > NAMED:
        yield f"outlook.csv has {len(rows) - NAMED} more."
    if horizon not in findings.horizons:
        yield "That is the default model, since none were compared at this horizon."
    yield from failure_sentences(findings, estimator)


def _view(findings: Findings, row: Any) -> str:
    var = f" and a {level_name(row.level)} VaR of {row.var:.2%}" if pd.notna(row.var) else ""
    volatility = f"a volatility of {row.volatility:.1%} a year"
    return f"{findings.asset_label(row.asset)} (after {show_time(row.origin)}) has {volatility}{var}"
