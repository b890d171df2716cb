"""The sentences on which model to use, and on its backtests."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from page_helpers import Run, panel
from volgrid.report.advice import Standing, advices
from volgrid.report.risk_verdict import risk_paragraphs
from volgrid.report.verdict import answer, listing


@pytest.fixture(scope="module")
def findings():
    return Run(panel(a=900, b=900), estimators=["close", "parkinson"]).findings


def changed(findings, **tables):
    return replace(findings, tables=findings.tables | tables)


def quoting(findings, model):
    outlook = findings.tables["outlook"]
    return changed(findings, outlook=outlook.assign(recommended=outlook["model"] == model))


def ranked(findings, order, separated, versus="not separated", note=""):
    """Every ranking becomes this one."""
    board = pd.DataFrame({"model": order, "qlike_ratio": [0.9, 0.95, 1.0], "separated_from_best": separated})
    board = board.assign(versus_benchmark=[versus, "not separated", "benchmark"], note=note)
    keys = findings.tables["rankings"][["estimator", "horizon"]].drop_duplicates()
    return changed(findings, rankings=keys.merge(board, how="cross"))


@pytest.mark.parametrize(
    ("quoted", "separated", "standing", "words"),
    [
        ("har", [False, True, True], Standing.WINNER, "use har: the tests separate it from every other"),
        ("har", [False, False, True], Standing.LEADS, "use har: it has the lowest loss, but is no clear winner"),
        ("ewma", [False, False, True], Standing.TIED, "use ewma: there is no clear winner"),
        ("log_har", [False, False, True], Standing.BEATEN, "the outlook quotes log_har: it is the default"),
    ],
)
def test_the_model_to_use_is_the_one_quoted_and_its_standing_is_told(findings, quoted, separated, standing, words):
    made = ranked(quoting(findings, quoted), ["har", "ewma", "log_har"], separated, "better")
    assert {(advice.model, advice.standing) for advice in advices(made)} == {(quoted, standing)}
    paragraphs = answer(made)
    assert len(paragraphs) == 3
    assert f"At 1 and 5 days, {words}" in paragraphs[0]
    assert paragraphs[-1].startswith(f"For the next day, by {quoted} on close")


def test_a_beaten_default_is_told_who_beats_it(findings):
    order, made = ["har", "ewma", "log_har"], quoting(findings, "log_har")
    by_leader = ranked(made, order, [False, False, True], "better")
    assert "har beats it. Consider har, which has the lowest loss." in advices(by_leader)[0].reasons[0]

    rankings = by_leader.tables["rankings"]
    versus = rankings["model"].map({"har": "not separated", "ewma": "better", "log_har": "benchmark"})
    by_second = changed(made, rankings=rankings.assign(versus_benchmark=versus))
    assert "ewma beats it. Consider ewma. har has the lowest loss, but is not" in advices(by_second)[0].reasons[0]
    assert "it is beaten by ewma." in answer(by_second)[0]


def test_a_gap_is_called_more_than_chance_only_after_a_test(findings):
    def reasons(**board):
        made = ranked(quoting(findings, "har"), ["har", "ewma", "log_har"], [False] * 3, **board)
        return " ".join(advices(made)[0].reasons)

    assert "10.0% below the benchmark's, which is more than chance" in reasons(versus="better")
    assert "10.0% below the benchmark's, which may be chance" in reasons()
    assert "too few targets to test" in reasons(note="too few")
    assert "chance" not in reasons(note="too few")


def test_each_asset_is_quoted_once_with_its_volatility_and_var(findings):
    rows = findings.tables["outlook"].query("recommended and estimator == 'close' and horizon == 1 and level == 0.01")
    assert len(rows) == 2
    for row in rows.itertuples():
        view = f"{row.asset} (after {row.origin:%Y-%m-%d}) has a volatility of {row.volatility:.1%} a year"
        assert answer(findings)[-1].count(f"{view} and a 1% VaR of {row.var:.2%}") == 1


def test_a_model_that_stands_in_is_named(findings):
    outlook = findings.tables["outlook"]
    quoted = outlook["model"] == np.where(outlook["asset"] == "b", "ewma", "har")
    made = changed(findings, outlook=outlook.assign(recommended=quoted))
    made = ranked(made, ["har", "ewma", "log_har"], [False, True, True])
    assert "ewma stands in for b, where har has no forecast." in answer(made)[0]


def test_the_risk_summary_counts_the_quoted_models_failures_under_each_estimator(findings):
    risk = findings.tables["risk"].assign(kupiec_p=0.5, es_p=0.5)
    fails = (risk["estimator"] == "close") & ((risk["asset"] == "a") | (risk["model"] == "ewma"))
    made = changed(quoting(findings, "har"), risk=risk.assign(christoffersen_p=np.where(fails, 0.01, 0.5)))
    close, parkinson = (risk_paragraphs(made, name)[0] for name in ("close", "parkinson"))
    assert close.startswith(
        "Over 1 day, the VaR and ES of har fail 3 of 6 backtests (2 assets at 3 levels). 3 fail Chris"
    )
    assert "Over all models, 12 of 18 backtests fail." in close
    assert "har fail none of 6 backtests (2 assets at 3 levels), but some have too few periods" in parkinson
    assert "har fail 3 of 6 backtests" in answer(made)[-1]


def test_the_sharpe_gap_is_the_quoted_models_own(findings):
    table = findings.tables["targeting"]
    sharpe = np.where((table["model"] == "har") & (table["asset"] == "a"), 1.24, 0.5)
    made = changed(quoting(findings, "har"), targeting=table.assign(sharpe=sharpe, sharpe_p=0.001))
    assert risk_paragraphs(made, "close")[-1].endswith(
        "by +0.00 to +0.74. It is significantly better in 1 of 2 comparisons."
    )


def test_the_benchmark_alone_is_compared_with_nothing():
    assert "Only log_har was run" in answer(Run(panel(a=300), models=["log_har"]).findings)[0]


def test_a_long_list_ends_in_a_count():
    assert [listing(names) for names in ("a", "abc", "abcdefg")] == ["a", "a, b and c", "a, b, c, d, e and 2 others"]
