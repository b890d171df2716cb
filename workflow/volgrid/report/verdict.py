"""The answer in plain sentences. No sentence claims more than a test supports."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from volgrid.evaluation.decisions import BUY_AND_HOLD
from volgrid.evaluation.dm import holm
from volgrid.evaluation.leaderboard import rivals, winner
from volgrid.evaluation.options import OVERALL
from volgrid.report.findings import Findings, select
from volgrid.times import show_time

NAMED = 5
SIZE = 0.05
# Gaps that would change no decision. An FZ gap of 0.05 is like an ES that is 5% larger.
SMALL_FZ, SMALL_SHARPE = 0.05, 0.1


def listing(names: Iterable[str]) -> str:
    shown = list(names)
    if len(shown) > NAMED + 1:
        shown = [*shown[:NAMED], f"{len(shown) - NAMED} others"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _ratio(row: Any, benchmark: str) -> str:
    interval = f", 95% interval {row['low']:.3f} to {row['high']:.3f}" if pd.notna(row["low"]) else ""
    return (
        "it is the benchmark"
        if row["model"] == benchmark
        else f"{row['qlike_ratio']:.3f} times {benchmark}'s{interval}"
    )


def ranking_sentences(board: pd.DataFrame, benchmark: str) -> list[str]:
    """The verdict of one ranking in `leaderboard` or `rankings`, and what it leaves out."""
    best, omissions = board.iloc[0], _omissions(board.iloc[0])
    if len(board) == 1:
        state = "can be ranked" if _words(best, "left_out_models") else "was run"
        return [f"Only {benchmark} {state}, so there is nothing to compare it with.", *omissions]
    lowest = f"{best['model']} has the lowest QLIKE loss ({_ratio(best, benchmark)})"
    if _words(best, "note"):
        return [f"{lowest}, but there are too few targets to test whether that is more than chance.", *omissions]
    if winner(board):
        other = "other ranked" if _words(best, "left_out_models") else "other"
        sentences = [f"{best['model']} forecasts best. {lowest}, and the tests separate it from every {other} model."]
    else:
        sentences = [
            f"There is no clear winner. {lowest}, but the tests cannot separate it from {listing(rivals(board))}."
        ]
    better = list(board.loc[board["versus_benchmark"] == "better", "model"])
    verb = "beats" if len(better) == 1 else "beat"
    sentences.append(
        f"Allowing for the number of models tried, {listing(better)} {verb} the benchmark, {benchmark}."
        if better
        else f"Allowing for the number of models tried, none is shown to beat the benchmark, {benchmark}."
    )
    for what in ("day", "asset"):
        for name in _words(best, f"deciding_{what}"):
            sentences.append(f"One {what} decides this ranking: without {name}, another model leads.")
    return [*sentences, *omissions]


def _words(row: pd.Series, column: str) -> list[str]:
    """The words in a cell. A blank that was read back from CSV is NaN."""
    return str(row[column]).split() if pd.notna(row.get(column)) else []


def _omissions(row: pd.Series) -> list[str]:
    reasons = {
        "left_out_models": "which failed too often to be ranked",
        "left_out_assets": "where the data or a model failed",
        "short_assets": "with too few scored periods",
    }
    parts = [f"{listing(names)}, {reason}" for column, reason in reasons.items() if (names := _words(row, column))]
    return [f"This ranking leaves out {'; and '.join(parts)}."] if parts else []


def answer(findings: Findings) -> list[str]:
    """One paragraph for each ranking, and one on the next period."""
    paragraphs = []
    for group, board in findings.boards.items():
        scope = f"On {listing(findings.estimators_in(group))}"
        scope += ":" if group == OVERALL else ", ranked apart because its rolling window is partly known at the origin:"
        paragraphs.append(" ".join([scope, *ranking_sentences(board, findings.benchmark)]))
    return paragraphs + _outlook_sentences(findings.tables["outlook"], findings.estimators_in(findings.main_group)[0])


def _outlook_sentences(outlook: pd.DataFrame, estimator: str) -> list[str]:
    """The recommended forecasts at the shortest horizon, so that a model that merely leads is not quoted."""
    rows = select(outlook, estimator=estimator, recommended=True).dropna(subset="volatility")
    sentences, horizon = [], rows["horizon"].min()
    span = "period" if horizon == 1 else f"{horizon} periods"
    for model, own in select(rows, horizon=horizon).drop_duplicates("asset").groupby("model", sort=False):
        views = [f"{row.volatility:.1%} for {row.asset} (after {show_time(row.origin)})" for row in own.itertuples()]
        sentences.append(
            f"For the next {span}, {model} on {estimator} gives an annualised volatility of {listing(views)}."
        )
    return [" ".join(sentences)] if sentences else []


def risk_sentences(findings: Findings) -> list[str]:
    if "risk" not in findings.tables:
        return ["There are no prices, so there is no backtest."]
    risk = findings.in_group(findings.tables["risk"], findings.main_group).query("n > 0")
    if risk.empty:
        return ["There are too few out-of-sample periods for a backtest."]
    horizon, level = min(zip(risk["horizon"], risk["level"], strict=True))
    rates = select(risk, horizon=horizon, level=level)["violation_rate"]
    name = f"{level:.1%} VaR" + ("" if horizon == 1 else f" over {horizon} periods")
    sentences = [f"The {name} was exceeded in {rates.min():.2%} to {rates.max():.2%} of periods."]
    trading = findings.in_group(findings.tables["targeting"], findings.main_group).query("n > 0")
    trading = trading[trading["model"] != BUY_AND_HOLD]
    comparisons = [
        _against_benchmark("VaR and ES loss", risk, -_gaps(risk, "fz_loss", findings.benchmark), "fz_p", SMALL_FZ),
        _against_benchmark(
            "Sharpe ratio", trading, _gaps(trading, "sharpe", findings.benchmark), "sharpe_p", SMALL_SHARPE
        ),
    ]
    return [*sentences, *filter(None, comparisons)]


def _gaps(table: pd.DataFrame, column: str, benchmark: str) -> pd.Series:
    keys = list(table.columns.intersection(["asset", "estimator", "horizon", "level"]))
    base = table[table["model"] == benchmark].set_index(keys)[column].rename("base")
    return table[column] - table.join(base, on=keys)["base"]


def _against_benchmark(what: str, table: pd.DataFrame, gains: pd.Series, p_column: str, small: float) -> str:
    if table[p_column].isna().all():
        return ""
    significant = holm(table[p_column].to_numpy(dtype=float)) < SIZE
    sides = {"better": significant & (gains > 0), "worse": significant & (gains < 0)}
    found = [f"{side} for {listing(table['model'][rows].unique())}" for side, rows in sides.items() if rows.any()]
    outcome = f"in some tests {', and '.join(found)}" if found else "not significantly different for any model"
    gap = gains[table[p_column].notna()].abs().median()
    weight = "too small to matter" if gap < small else "large enough to matter" + ("" if found else ", if it is real")
    return f"Against the benchmark, the {what} is {outcome} (Holm-adjusted). The median gap, {gap:.3f}, is {weight}."
