"""The answer in plain sentences. No sentence claims more than a test supports."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from volgrid.evaluation.decisions import BUY_AND_HOLD
from volgrid.evaluation.dm import holm
from volgrid.evaluation.leaderboard import OVERALL
from volgrid.report.findings import Findings, select

NAMED = 5
SIZE = 0.05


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


def rivals(board: pd.DataFrame) -> list[str]:
    """The models that the tests cannot separate from the one with the lowest loss."""
    return list(board["model"].iloc[1:][~board["separated_from_best"].iloc[1:]])


def ranking_sentences(board: pd.DataFrame, benchmark: str) -> list[str]:
    if len(board) == 1:
        return [f"Only {benchmark} was run, so there is nothing to compare it with."]
    best = board.iloc[0]
    lowest = f"{best['model']} has the lowest QLIKE loss ({_ratio(best, benchmark)})"
    if best["note"]:
        return [f"{lowest}, but there are too few targets to test whether that is more than chance."]
    if rivals(board):
        sentences = [
            f"There is no clear winner. {lowest}, but the tests cannot separate it from {listing(rivals(board))}."
        ]
    else:
        sentences = [f"{best['model']} forecasts best. {lowest}, and the tests separate it from every other model."]
    better = list(board.loc[board["versus_benchmark"] == "better", "model"])
    verb = "beats" if len(better) == 1 else "beat"
    sentences.append(
        f"Allowing for the number of models tried, {listing(better)} {verb} the benchmark, {benchmark}."
        if better
        else f"Allowing for the number of models tried, none is shown to beat the benchmark, {benchmark}."
    )
    if best["deciding_day"]:
        sentences.append(f"One day decides this ranking: without {best['deciding_day']}, another model leads.")
    return sentences


def answer(findings: Findings) -> list[str]:
    """One paragraph for each ranking, and one on the next period."""
    paragraphs = []
    for group, board in findings.boards.items():
        scope = f"On {listing(findings.estimators_in(group))}"
        scope += ":" if group == OVERALL else ", ranked apart because its rolling window is partly known at the origin:"
        paragraphs.append(" ".join([scope, *ranking_sentences(board, findings.benchmark)]))
    model, estimator = findings.leading(findings.main_group, 1)[0], findings.estimators_in(findings.main_group)[0]
    latest = select(findings.tables["latest"], model=model, estimator=estimator, horizon=1)
    views = [
        f"{row.volatility:.1%} for {row.asset} (after {findings.assets[row.asset]['last']})"
        for row in latest.dropna(subset="volatility").itertuples()
    ]
    if views:
        paragraphs.append(
            f"For the next period, {model} on {estimator} gives an annualised volatility of {listing(views)}."
        )
    return paragraphs


def risk_sentences(findings: Findings) -> list[str]:
    risk = findings.in_group(findings.tables["risk"], findings.main_group).query("n > 0")
    if risk.empty:
        return ["There are too few out-of-sample periods for a backtest."]
    level = risk["level"].min()
    rates = risk.loc[risk["level"] == level, "violation_rate"]
    sentences = [f"The {level:.1%} VaR was exceeded in {rates.min():.2%} to {rates.max():.2%} of periods."]
    trading = findings.in_group(findings.tables["targeting"], findings.main_group).query("n > 0")
    trading = trading[trading["model"] != BUY_AND_HOLD]
    base = trading[trading["model"] == findings.benchmark].set_index(["asset", "estimator"])["sharpe"].rename("base")
    gains = trading["sharpe"] - trading.join(base, on=["asset", "estimator"])["base"]
    comparisons = [
        _against_benchmark("VaR and ES loss", risk["model"], -risk["fz_dm"], risk["fz_p"]),
        _against_benchmark("Sharpe ratio under targeting", trading["model"], gains, trading["sharpe_p"]),
    ]
    return [*sentences, *filter(None, comparisons)]


def _against_benchmark(what: str, models: pd.Series, gains: pd.Series, p_values: pd.Series) -> str:
    if p_values.isna().all():
        return ""
    significant = holm(p_values.to_numpy(dtype=float)) < SIZE
    sides = {"better": models[significant & (gains > 0)], "worse": models[significant & (gains < 0)]}
    found = [f"{side} for {listing(names.unique())}" for side, names in sides.items() if len(names)]
    if not found:
        return f"No model's {what} differs significantly from the benchmark's: the gaps are too small to matter here."
    return (
        f"Against the benchmark and after Holm's adjustment, the {what} is in at least one test "
        f"{', and '.join(found)}. Any other differences are too small to matter on this sample."
    )
