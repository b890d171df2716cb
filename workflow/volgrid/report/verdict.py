"""The answer in plain sentences. No sentence claims more than a test supports."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from volgrid.evaluation.leaderboard import rivals, winner
from volgrid.evaluation.scoring import OVERALL
from volgrid.report.advice import Advice, Label, Standing, advices, alone, deciders, omissions, quoted_rows
from volgrid.report.findings import Findings, select
from volgrid.report.risk_verdict import failure_sentences
from volgrid.report.wording import NAMED, level_name, listing, period_name, span_name, words_in
from volgrid.times import show_time


def ranking_sentences(board: pd.DataFrame, benchmark: str, label: Label = str) -> list[str]:
    """The verdict of one ranking in `leaderboard` or `rankings`, and what it leaves out."""
    best, base = board.iloc[0], label(benchmark)
    if len(board) == 1:
        return [alone(board, base), *omissions(board)]
    name, ratio = label(best["model"]), "it is the benchmark" if best["model"] == benchmark else _ratio(best, base)
    lowest = f"{name} has the lowest QLIKE loss ({ratio})"
    if words_in(best, "note"):
        return [f"{lowest}, but there are too few targets to test whether that is more than chance.", *omissions(board)]
    if winner(board):
        other = "other ranked" if words_in(best, "left_out_models") else "other"
        first = f"{name} forecasts best. {lowest}, and the tests separate it from every {other} model."
    else:
        others = listing(map(label, rivals(board)))
        first = f"There is no clear winner. {lowest}, but the tests cannot separate it from {others}."
    better = list(map(label, board.loc[board["versus_benchmark"] == "better", "model"]))
    beating = f"{listing(better)} {'beats' if len(better) == 1 else 'beat'}" if better else "none is shown to beat"
    second = f"Allowing for the number of models tried, {beating} the benchmark, {base}."
    return [first, second, *deciders(board), *omissions(board)]


def _ratio(row: Any, benchmark: str) -> str:
    interval = f", 95% interval {row['low']:.3f} to {row['high']:.3f}" if pd.notna(row["low"]) else ""
    return f"{row['qlike_ratio']:.3f} times {benchmark}'s{interval}"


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
    return listing([*(str(advice.horizon) for advice in alike[:-1]), span_name(findings, alike[-1].horizon)])


def _outlook_sentences(findings: Findings, estimator: str) -> Iterator[str]:
    """The recommended forecasts at the shortest horizon, so that a model that merely leads is not quoted."""
    rows = select(quoted_rows(findings), estimator=estimator).dropna(subset="volatility")
    if rows.empty:
        return
    horizon = rows["horizon"].min()
    rows = select(rows, horizon=horizon).sort_values("level", kind="stable").drop_duplicates("asset")
    # Portfolios come first.
    rows = rows.sort_values("asset", key=lambda names: names.isin(findings.tables["assets"]["asset"]), kind="stable")
    span = period_name(findings) if horizon == 1 else span_name(findings, horizon)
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
