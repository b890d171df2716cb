"""The sentences on which model to use, and on its backtests."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from page_helpers import Run, panel
from volgrid.evaluation.pair_tests import diebold_mariano
from volgrid.evaluation.ranking import Losses
from volgrid.evaluation.verdict import Verdict, rank_models
from volgrid.report.answer import Standing, advices, answer
from volgrid.report.risk_verdict import risk_paragraphs
from volgrid.wording import listing


@pytest.fixture(scope="module")
def findings():
    return Run(panel(a=900, b=900), estimators=["close", "parkinson"]).findings


def changed(findings, **tables):
    return replace(findings, tables=findings.tables | tables)


def quoting(findings, model):
    outlook = findings.tables["outlook"]
    return changed(findings, outlook=outlook.assign(recommended=outlook["model"] == model))


def ranked(findings, order, separated, versus="not separated", low=0.8):
    """Every ranking becomes this one."""
    board = pd.DataFrame({"model": order, "qlike_ratio": [0.9, 0.95, 1.0], "separated_from_best": separated})
    board = board.assign(versus_benchmark=[versus, "not separated", "benchmark"], low=low, high=low + 0.15)
    keys = findings.tables["rankings"][["estimator", "horizon"]].drop_duplicates()
    return changed(findings, outlook_rankings=keys.merge(board, how="cross"))


@pytest.mark.parametrize(
    ("quoted", "separated", "standing", "words"),
    [
        ("har", [False, True, True], Standing.WINNER, "use har: the tests separate it from every other"),
        ("har", [False, False, True], Standing.LEADS, "use har: it has the lowest loss over the whole span, but is no"),
        ("log_har", [False, False, False], Standing.TIED, "use log_har: there is no clear winner, and this default"),
        (
            "ewma",
            [False, False, True],
            Standing.BEATS_DEFAULT,
            "use ewma: there is no clear winner, and it is the best",
        ),
    ],
)
def test_the_model_to_use_is_the_one_quoted_and_its_standing_is_told(findings, quoted, separated, standing, words):
    made = ranked(quoting(findings, quoted), ["har", "ewma", "log_har"], separated, "better")
    assert {(advice.model, advice.standing) for advice in advices(made)} == {(quoted, standing)}
    paragraphs = answer(made)
    assert len(paragraphs) == 3
    assert f"Over 1 and 5 days, {words}" in paragraphs[0]
    assert paragraphs[-1].startswith(f"For the next day, by {quoted} on close")


def test_a_beaten_default_gives_way_to_the_best_that_beats_it():
    random, noise = np.random.default_rng(0), np.random.default_rng(1).normal(0, 1, 900)
    default = 5 + random.normal(0, 0.1, 900)
    steady = default - 0.05 + random.normal(0, 0.1, 900)
    values = np.column_stack([default, steady, steady + 0.02, default - 0.07 + 3 * (noise - noise.mean())])
    piece = Losses("a", pd.bdate_range("2020", periods=900).to_numpy(), values, 1)
    board = pd.DataFrame(rank_models([piece], ["default", "steady", "second", "erratic"], "default"))
    assert (board["model"][0], Verdict.of(board).winner) == ("erratic", None)
    assert [Verdict.of(board).recommended(default, set(board["model"])) for default in ("default", "steady")] == [
        "steady"
    ] * 2


def test_the_model_of_a_horizon_is_chosen_on_the_mean_that_is_quoted(findings):
    of_means = Run(panel(a=900, b=900), estimators=["close", "parkinson"], target="mean").tables
    keys = ["estimator", "horizon", "model"]
    ours, theirs = (t.set_index(keys).sort_index() for t in (findings.tables["outlook_rankings"], of_means["rankings"]))
    pd.testing.assert_frame_equal(ours, theirs)
    assert findings.tables["outlook"]["recommended"].equals(of_means["outlook"]["recommended"])


def test_every_printed_var_is_backtested(findings):
    keys = ["asset", "estimator", "model", "horizon", "level"]
    printed, tested = findings.tables["outlook"], findings.tables["risk"].query("n > 0")
    assert set(printed[keys].itertuples(index=False)) == set(tested[keys].itertuples(index=False))


@pytest.mark.parametrize("form", ["ewc", "classic"])
def test_one_slices_verdict_claims_no_more_than_its_dm_test(form):
    times, claims = pd.bdate_range("2020", periods=400).to_numpy(), 0
    for seed in range(150):
        random = np.random.default_rng(seed)
        values = random.lognormal(0, 1.5, (400, 1)) * random.lognormal([0, -0.1], 0.2, (400, 2))
        board = pd.DataFrame(rank_models([Losses("a", times, values, 1, 0, form)], ["base", "own"], "base")).set_index(
            "model"
        )
        if board["versus_benchmark"]["own"] == "better" or board["high"]["own"] < 1:
            claims += 1
            assert diebold_mariano(values[:, 0], values[:, 1], 1, form).p_value < 0.05
    assert claims > 30


def test_a_model_is_said_to_beat_the_benchmark_only_after_a_test(findings):
    def reasons(**board):
        made = ranked(quoting(findings, "har"), ["har", "ewma", "log_har"], [False] * 3, **board)
        return " ".join(advices(made)[0].reasons)

    assert "har beats the benchmark" in reasons(versus="better")
    assert "0.900 times log_har's, 95% interval 0.800 to 0.950" in reasons()
    assert "none is shown to beat the benchmark" in reasons()
    assert "too few targets to test" in reasons(low=np.nan)
    assert "beat" not in reasons(low=np.nan)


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
