"""Tests the sentences that say which model to use, and how its VaR and ES fared in the backtests."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from page_helpers import Run, panel
from volgrid.core.wording import join_names
from volgrid.evaluation.pair_tests import diebold_mariano
from volgrid.evaluation.ranking import SliceLosses
from volgrid.evaluation.verdict import Verdict, rank_models
from volgrid.report.recommendations import Standing, at_scored_horizons, recommend_models, recommendation_sentence
from volgrid.report.risk_verdict import recommended_backtests, risk_paragraphs


@pytest.fixture(scope="module")
def findings():
    return Run(panel(a=900, b=900), estimators=["close", "parkinson"]).findings


def with_tables(findings, **tables):
    return replace(findings, tables=findings.tables | tables)


def with_recommended(findings, model):
    """Mark this model as the recommended one throughout the outlook."""
    outlook = findings.tables["outlook"]
    return with_tables(findings, outlook=outlook.assign(recommended=outlook["model"] == model))


def with_ranking(findings, order, separated, versus="not separated", low=0.8):
    """Replace every ranking by one of three models in this `order`, of which the last is the benchmark.

    `separated` flags the models that the tests rule out as the best. `versus` is the first model's outcome
    against the benchmark, and `low` is the lower end of the intervals, or NaN for a ranking without tests.
    """
    ranking = pd.DataFrame({"model": order, "qlike_ratio": [0.9, 0.95, 1.0], "separated_from_best": separated})
    ranking = ranking.assign(versus_benchmark=[versus, "not separated", "benchmark"], low=low, high=low + 0.15)
    keys = findings.tables["rankings"][["estimator", "horizon"]].drop_duplicates()
    return with_tables(findings, rankings=keys.merge(ranking, how="cross"))


@pytest.mark.parametrize(
    ("model", "separated", "standing", "opening"),
    [
        ("har", [False, True, True], Standing.WINNER, "Use har: it is significantly better than every other"),
        ("har", [False, False, True], Standing.LEADS, "Use har: it has the lowest error, but is not"),
        ("log_har", [False, False, False], Standing.TIED, "Use log_har: it is the default model"),
        ("ewma", [False, False, True], Standing.BEATS_DEFAULT, "Use ewma: it is the best of those"),
    ],
)
def test_the_recommendation_names_the_outlooks_model_and_its_standing(findings, model, separated, standing, opening):
    edited = with_ranking(with_recommended(findings, model), ["har", "ewma", "log_har"], separated, "better")
    assert {(choice.model, choice.standing) for choice in recommend_models(edited)} == {(model, standing)}
    assert recommendation_sentence(edited, at_scored_horizons(recommend_models(edited), "close")).startswith(opening)


def test_a_beaten_default_gives_way_to_the_best_that_beats_it():
    random = np.random.default_rng(0)
    noise = np.random.default_rng(1).normal(0, 1, 900)
    default = 5 + random.normal(0, 0.1, 900)
    steady = default - 0.05 + random.normal(0, 0.1, 900)
    values = np.column_stack([default, steady, steady + 0.02, default - 0.07 + 3 * (noise - noise.mean())])
    losses = SliceLosses("a", pd.bdate_range("2020", periods=900).to_numpy(), values, 1)
    ranking = pd.DataFrame(rank_models([losses], ["default", "steady", "second", "erratic"], "default"))
    assert (ranking["model"][0], Verdict.from_ranking(ranking).winner) == ("erratic", None)
    for default_model in ("default", "steady"):
        assert Verdict.from_ranking(ranking).recommended(default_model, set(ranking["model"])) == "steady"


@pytest.mark.parametrize("target", [None, "point"])
def test_a_study_is_ranked_on_one_target_which_by_default_is_the_mean(target):
    prices = panel(a=500)
    run = Run(prices, **({"target": target} if target else {}))
    squares = np.log(prices.set_index("time")["close"]).diff() ** 2
    expected = squares if target else squares.rolling(5).mean()
    forecasts = run.results.forecasts.query("horizon == 5")
    np.testing.assert_allclose(forecasts["realized"], expected[forecasts["target_time"]])
    assert [name for name in run.tables if name.endswith("rankings")] == ["rankings"]
    assert set(run.tables["rankings"]["target"]) == {target or "mean"}


def test_every_printed_var_is_backtested(findings):
    keys = ["asset", "estimator", "model", "horizon", "level"]
    printed = findings.tables["outlook"]
    tested = findings.tables["risk"].query("n > 0")
    assert set(printed[keys].itertuples(index=False)) == set(tested[keys].itertuples(index=False))


@pytest.mark.parametrize("form", ["ewc", "classic"])
def test_the_ranking_of_one_asset_claims_no_more_than_its_dm_test(form):
    times = pd.bdate_range("2020", periods=400).to_numpy()
    claims = 0
    for seed in range(150):
        random = np.random.default_rng(seed)
        values = random.lognormal(0, 1.5, (400, 1)) * random.lognormal([0, -0.1], 0.2, (400, 2))
        losses = SliceLosses("a", times, values, 1, 0, form)
        ranking = pd.DataFrame(rank_models([losses], ["base", "rival"], "base")).set_index("model")
        if ranking["versus_benchmark"]["rival"] == "better" or ranking["high"]["rival"] < 1:
            claims += 1
            assert diebold_mariano(values[:, 0], values[:, 1], 1, form).p_value < 0.05
    assert claims > 30


def test_a_model_is_said_to_beat_the_benchmark_only_after_a_test(findings):
    def reasons(**ranking):
        edited = with_ranking(with_recommended(findings, "har"), ["har", "ewma", "log_har"], [False] * 3, **ranking)
        return " ".join(recommend_models(edited)[0].reasons)

    assert "har is significantly better than the benchmark" in reasons(versus="better")
    assert "0.900 times that of log_har (95% interval 0.800 to 0.950" in reasons()
    assert "No model is significantly better than the benchmark" in reasons()
    assert "too few forecasts to test" in reasons(low=np.nan)
    assert "significantly" not in reasons(low=np.nan)


def test_a_model_that_replaces_the_recommended_one_on_an_asset_is_named(findings):
    outlook = findings.tables["outlook"]
    is_recommended = outlook["model"] == np.where(outlook["asset"] == "b", "ewma", "har")
    edited = with_tables(findings, outlook=outlook.assign(recommended=is_recommended))
    edited = with_ranking(edited, ["har", "ewma", "log_har"], [False, True, True])
    assert "ewma is used for b, where har has no forecast." in recommend_models(edited)[0].caveats


def test_the_var_and_the_es_each_report_their_own_backtest_and_why_it_failed(findings):
    passing = findings.tables["risk"].assign(kupiec_p=0.5, independence_p=0.5, christoffersen_p=0.5, es_p=0.5)
    is_a, is_b = ((passing["estimator"] == "close") & (passing["asset"] == asset) for asset in "ab")
    in_test = passing.copy()
    full = passing.copy()
    in_test.loc[is_a, ["independence_p", "christoffersen_p"]] = 0.01
    full.loc[is_b, ["kupiec_p", "violation_rate", "es_p", "es_statistic"]] = [0.01, 0.2, 0.01, 2.6]
    edited = with_tables(with_recommended(findings, "har"), risk=in_test, risk_full=full)
    backtests = recommended_backtests(edited)
    flags = backtests[["asset", "estimator", "var_failed", "es_failed", "var_outcome"]]
    assert set(flags.itertuples(index=False, name=None)) == {
        ("a", "close", True, False, "failed: clustered breaches"),
        ("b", "close", True, True, "failed: too many breaches"),
        *((asset, "parkinson", False, False, "passed") for asset in "ab"),
    }
    results = backtests[["asset", "estimator", "var_result", "es_result"]]
    assert set(results.itertuples(index=False, name=None)) == {
        ("a", "close", "failed: clustered breaches (but passed over the full history)", "passed"),
        (
            "b",
            "close",
            "failed: too many breaches (over the full history)",
            "failed: it understates losses (over the full history)",
        ),
        *((asset, "parkinson", "passed", "passed") for asset in "ab"),
    }
    assert "the VaR fails 6 of 6 backtests, and the ES fails 3" in risk_paragraphs(edited, "close")[0]


def test_the_sharpe_gap_is_that_of_the_recommended_model(findings):
    table = findings.tables["targeting"]
    sharpe = np.where((table["model"] == "har") & (table["asset"] == "a"), 1.24, 0.5)
    edited = with_tables(with_recommended(findings, "har"), targeting=table.assign(sharpe=sharpe, sharpe_p=0.001))
    sentence = risk_paragraphs(edited, "close")[-1]
    assert "by +0.00 to +0.74" in sentence and "better than the benchmark in 1 of 2" in sentence


def test_the_benchmark_alone_is_compared_with_nothing():
    assert "Only log_har was run" in Run(panel(a=300), models=["log_har"]).results.verdict


def test_a_long_list_ends_in_a_count():
    assert [join_names(names) for names in ("a", "abc", "abcdefg")] == ["a", "a, b and c", "a, b, c, d, e and 2 others"]
