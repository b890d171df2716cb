"""Which model the outlook quotes at each estimator and horizon, and how sure that choice is."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import pandas as pd

from volgrid.evaluation.leaderboard import rivals, winner
from volgrid.report.findings import Findings, select
from volgrid.report.wording import listing, span_name, words_in

Label = Callable[[str], str]


class Standing(Enum):
    """What the tests say of the quoted model: in two or three words, and in a clause."""

    WINNER = "Clear winner", "the tests separate it from every other ranked model"
    LEADS = "No clear winner", "it has the lowest loss over the whole span, but is no clear winner"
    TIED = "No clear winner", "there is no clear winner, and this default is not shown to be worse than the leader"
    BEATS_DEFAULT = "No clear winner", "there is no clear winner, and it is the best of those that beat the default"
    UNTESTED = "Too few data", "it is the default, and there are too few targets for a test"
    UNRANKED = "Not ranked", "it is the default, but failed too often to be ranked"
    ALONE = "Only model", "there is no other to compare it with"
    NOT_COMPARED = "Not compared", "it is the default, and the models were not compared there"

    def __init__(self, badge: str, clause: str) -> None:
        self.badge, self.clause = badge, clause


@dataclass(frozen=True)
class Advice:
    """`reasons` are the whole account. `caveats` are those of them that even the shortest account must give."""

    estimator: str
    horizon: int
    span: str
    model: str
    standing: Standing
    reasons: list[str]
    caveats: list[str]


def quoted_rows(findings: Findings) -> pd.DataFrame:
    """The outlook of the recommended models."""
    outlook = findings.tables["outlook"]
    return outlook[outlook["recommended"].astype(bool)]


def advices(findings: Findings) -> list[Advice]:
    """For the estimators that were ranked, those of the main ranking first."""
    quoted = quoted_rows(findings).drop_duplicates(["asset", "estimator", "horizon"])
    quoted = quoted[quoted["asset"].isin(list(findings.assets))]
    return [
        _advice(findings, estimator, int(horizon), rows)
        for group in findings.boards
        for estimator in findings.estimators_in(group)
        for horizon, rows in select(quoted, estimator=estimator).groupby("horizon")
    ]


def _advice(findings: Findings, estimator: str, horizon: int, quoted: pd.DataFrame) -> Advice:
    board = select(findings.tables["outlook_rankings"], estimator=estimator, horizon=horizon)
    model = winner(board) or str(quoted["model"].value_counts().index[0])
    standing, label = _standing(board, model, findings.default_model), findings.label
    caveats = [
        f"{label(str(other))} stands in for {listing(map(findings.asset_label, rows['asset']))}, "
        f"where {label(model)} has no forecast."
        for other, rows in quoted[quoted["model"] != model].groupby("model", sort=False)
    ]
    if len(board):
        caveats += [*deciders(board), *omissions(board)]
    reasons = [*_evidence(board, model, standing, findings.benchmark, label), *caveats]
    return Advice(estimator, horizon, span_name(findings, horizon), model, standing, reasons, caveats)


def _standing(board: pd.DataFrame, model: str, default: str) -> Standing:
    if board.empty:
        return Standing.NOT_COMPARED
    if model not in set(board["model"]):
        return Standing.UNRANKED
    if len(board) == 1:
        return Standing.ALONE
    if words_in(board.iloc[0], "note"):
        return Standing.UNTESTED
    if board["model"].iloc[0] == model:
        return Standing.WINNER if winner(board) else Standing.LEADS
    return Standing.TIED if model == default else Standing.BEATS_DEFAULT


def _evidence(board: pd.DataFrame, model: str, standing: Standing, benchmark: str, label: Label) -> list[str]:
    if standing is Standing.NOT_COMPARED:
        return ["The models were not compared at this horizon, so it has the default model."]
    if standing is Standing.ALONE:
        return [alone(board, label(benchmark))]
    leader, others = label(board["model"].iloc[0]), list(map(label, rivals(board)))
    if standing is Standing.UNRANKED:
        return [f"It is the default, but has no place in the ranking, where {leader} has the lowest loss."]
    verdict = {
        Standing.WINNER: "Tests show that it beats every other ranked model.",
        Standing.LEADS: f"It has the lowest loss, but tests cannot separate it from {listing(others)}.",
        Standing.TIED: f"{leader} has the lowest loss, but tests cannot separate the two, so the default stays.",
        Standing.BEATS_DEFAULT: f"Tests show that it beats the default, and not that the leader, {leader}, does.",
        Standing.UNTESTED: f"It is the default. {leader} has the lowest loss, but there are too few targets to test.",
    }[standing]
    return [verdict, _against_benchmark(select(board, model=model).iloc[0], label(model), standing)]


def _against_benchmark(row: pd.Series, name: str, standing: Standing) -> str:
    if row["versus_benchmark"] == "benchmark":
        return f"{name} is the benchmark."
    gap = row["qlike_ratio"] - 1
    sure = ", which may be chance" if row["versus_benchmark"] == "not separated" else ", which is more than chance"
    tested = "" if standing is Standing.UNTESTED else sure
    return f"The loss of {name} is {abs(gap):.1%} {'below' if gap < 0 else 'above'} the benchmark's{tested}."


def alone(board: pd.DataFrame, benchmark: str) -> str:
    state = "can be ranked" if words_in(board.iloc[0], "left_out_models") else "was run"
    return f"Only {benchmark} {state}, so there is nothing to compare it with."


def deciders(board: pd.DataFrame) -> list[str]:
    return [
        f"One {what} decides this ranking: without {name}, another model leads."
        for what in ("day", "asset")
        for name in words_in(board.iloc[0], f"deciding_{what}")
    ]


def omissions(board: pd.DataFrame) -> list[str]:
    reasons = {
        "left_out_models": "which failed too often to be ranked",
        "left_out_assets": "where the data or a model failed",
        "short_assets": "with too few scored periods",
    }
    row = board.iloc[0]
    parts = [f"{listing(names)}, {reason}" for column, reason in reasons.items() if (names := words_in(row, column))]
    return [f"This ranking leaves out {'; and '.join(parts)}."] if parts else []
