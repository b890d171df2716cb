"""The leaderboard, the rankings, the winners and the sentences about them."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from scoring_helpers import cosine_t, losses_of, simulated_slice, study_of
from volgrid.evaluation.ranking import SliceLosses
from volgrid.evaluation.verdict import Verdict, rank_models, verdicts
from volgrid.report.verdict_text import ranking_caveats, verdict_sentences

MODELS = {"log_har": 0.3, "good": 0.1, "bad": 0.5}
WITHOUT_GOOD = {"log_har": 0.3, "bad": 0.5}
DAYS = pd.bdate_range("2020", periods=1296).to_numpy()

NO_FAILURES = pd.DataFrame(columns=["model", "reason"])


def ranking_of(*frames, memory=1):
    """Rank the models from one frame of losses for each asset. All frames end on the last day."""
    slices = [SliceLosses(f"asset{i}", DAYS[-len(frame) :], frame.to_numpy(), memory) for i, frame in enumerate(frames)]
    return pd.DataFrame(rank_models(slices, list(frames[0]), "base"))


def noisy_losses(n=1296, seed=0, **means):
    random = np.random.default_rng(seed)
    common = random.gamma(2, 0.5, n)
    return pd.DataFrame({model: common * mean * random.gamma(20, 0.05, n) for model, mean in means.items()})


def verdict_text(ranking):
    return " ".join(
        [
            *verdict_sentences(Verdict.from_ranking(ranking)),
            *ranking_caveats(Verdict.from_ranking(ranking), NO_FAILURES),
        ]
    )


def recommended_models(rankings, default):
    return {
        key: verdict.recommended(default, [*verdict.models, default]) for key, verdict in verdicts(rankings).items()
    }


def test_the_leaderboard_by_hand():
    # The log ratio's error is one cosine of amplitude 0.1 among 18: a standard error of 0.1 / sqrt(2 x 18) = 1 / 60.
    wave = 1 + 0.1 * np.cos(3 * np.pi * (np.arange(1296) + 0.5) / 1296)
    ranking = ranking_of(pd.DataFrame({"base": 2.0, "good": 1.6 * wave}))
    assert ranking["model"].tolist() == ["good", "base"]
    margin = 2.100922 / 60
    assert ranking.loc[0, ["loss_ratio", "low", "high"]].tolist() == pytest.approx(0.8 * np.exp([0, -margin, margin]))
    assert ranking.loc[1, ["loss_ratio", "low", "high"]].tolist() == [1, 1, 1]
    assert verdict_text(ranking) == (
        "good has the lowest forecast error (QLIKE): 0.800 times that of base (95% interval 0.772 to 0.829). "
        "It is significantly better than every other model."
    )


def test_a_studys_leaderboard_is_the_geometric_mean_over_its_slices_with_rolling_estimators_apart():
    slices = {tuple(key): simulated_slice(MODELS, seed=seed) for seed, key in enumerate(["ac", "ap", "bc", "bp"])}
    tables = study_of(slices | {("a", "yz"): simulated_slice(MODELS, seed=9, overlap=20)})
    ranking = tables["leaderboard"].set_index(["group", "model"])
    losses = [losses_of(cells) for cells in slices.values()]
    ratio = stats.gmean([frame["good"].mean() / frame["log_har"].mean() for frame in losses])
    errors = sum(frame["good"] / frame["good"].mean() - frame["log_har"] / frame["log_har"].mean() for frame in losses)
    margin = stats.t.ppf(0.975, 12) / cosine_t(1 + errors / 4, 12)
    row = ranking.loc["overall", "good"]
    assert row[["qlike_ratio", "low", "high"]].tolist() == pytest.approx(ratio * np.exp([0, -margin, margin]))
    assert row[["versus_benchmark", "cells", "mcs_share", "cpu_seconds", "assets"]].tolist() == ["better", 4, 1, 4, 2]
    assert ranking.loc["overall"]["versus_benchmark"].tolist() == ["better", "benchmark", "worse"]
    assert ranking["cells"]["yz", "good"] == 1
    assert recommended_models(tables["rankings"], "blend") == {(estimator, 1): "good" for estimator in ("c", "p", "yz")}


@pytest.mark.parametrize("lengths", [[1296], [1296, 1296, 300]])
def test_intervals_cover_the_truth_with_persistent_errors(lengths):
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        shocks = [signal.lfilter([0.2], [1, -0.9], random.standard_normal((2, n + 50)))[:, 50:] for n in lengths]
        ranking = ranking_of(*(pd.DataFrame({"base": np.exp(a), "b": 0.5 * np.exp(b)}) for a, b in shocks))
        covered.append(ranking["low"][0] < 0.5 < ranking["high"][0])
    assert 0.92 <= np.mean(covered) <= 0.98


def test_equal_models_seldom_get_a_verdict_even_when_slices_repeat():
    rankings = [ranking_of(*[noisy_losses(300, seed, base=1, b=1, c=1, d=1)] * 3) for seed in range(200)]
    assert np.mean([ranking["separated_from_best"].any() for ranking in rankings]) <= 0.08
    assert "no clear winner" in verdict_text(rankings[0])


def test_no_verdict_contradicts_another():
    seen = set()
    for seed in range(300):
        losses = noisy_losses(300, seed, base=1, near=0.96, far=0.95, worse=1.04)
        losses["steady"] = 0.99 * losses["base"] * np.random.default_rng(seed).normal(1, 0.05, 300)
        ranking = ranking_of(losses)
        versus, rivals = ranking["versus_benchmark"], Verdict.from_ranking(ranking).rivals
        if ranking["model"][0] == "base":
            assert (ranking["separated_from_best"] == (versus == "worse")).all()
        else:
            assert ("base" in rivals) == ("better" not in set(versus))
            assert rivals or versus[0] == "better"
        assert (ranking["high"][versus == "better"] < 1).all()
        assert (ranking["low"][versus == "worse"] > 1).all()
        seen.add((versus[0], "better" in set(versus)))
    assert seen >= {("better", True), ("not separated", True), ("not separated", False)}


@pytest.mark.parametrize("seed", range(6))
def test_one_slice_has_the_same_verdict_in_every_table(seed):
    tables = study_of({"a": simulated_slice({"log_har": 0.3, "x": 0.26, "y": 0.24, "z": 0.35}, seed=seed)})
    (row,) = tables["winners"].itertuples()
    for ranking in (tables["leaderboard"], tables["rankings"]):
        assert (ranking["model"][0], Verdict.from_ranking(ranking).rivals) == (row.best, row.not_separated_from.split())
        assert ranking["model"][ranking["versus_benchmark"] == "better"].tolist() == row.beat_benchmark.split()
    assert recommended_models(tables["rankings"], "blend") == {
        ("close", 1): "blend" if Verdict.from_ranking(ranking).rivals else row.best
    }


def test_identical_models_are_not_separated_and_a_perfect_forecast_wins():
    losses = noisy_losses(base=1, good=0.5)
    assert Verdict.from_ranking(ranking_of(losses.assign(twin=losses["good"]))).rivals == ["twin"]
    assert verdict_text(ranking_of(losses.assign(oracle=0.0))).startswith("oracle has the lowest")


def test_a_ranking_that_one_day_decides_is_flagged():
    losses = noisy_losses(base=1, lucky=1.05)
    assert "decides" not in verdict_text(ranking_of(losses))
    losses.loc[53, "base"] = 200
    assert "One day decides this ranking: without 2020-03-16" in verdict_text(ranking_of(losses))


def test_a_ranking_that_one_asset_decides_is_flagged():
    frames = [noisy_losses(seed=seed, base=1, lucky=ratio) for seed, ratio in enumerate([1.05, 0.5, 1.05])]
    assert "One asset decides this ranking: without asset1" in verdict_text(ranking_of(*frames))
    assert "decides" not in verdict_text(ranking_of(*frames, frames[1]))


def test_a_rare_failure_leaves_out_its_asset():
    whole = {name: simulated_slice(MODELS, seed=seed) for seed, name in enumerate("ab")}
    tables = study_of(
        whole | {"c": simulated_slice(WITHOUT_GOOD, seed=2)}, [("c", "close", "good"), ("broken", "", "")]
    )
    without = study_of(whole)
    for name in ("leaderboard", "rankings"):
        pd.testing.assert_frame_equal(*(study[name].drop(columns="left_out_assets") for study in (tables, without)))
        assert verdict_text(tables[name]).endswith(
            "Left out of the ranking: c and broken, for bad or too few data, or a failed model."
        )
    pd.testing.assert_frame_equal(tables["regime_winners"], without["regime_winners"])
    assert len(tables["losses"]) == 8


def test_a_failure_under_one_estimator_keeps_the_assets_other_estimators():
    slices = {
        (asset, estimator): simulated_slice(WITHOUT_GOOD if asset + estimator == "bp" else MODELS)
        for asset in "abc"
        for estimator in "cp"
    }
    tables = study_of(slices, [("b", "p", "good")])
    assert tables["leaderboard"].iloc[0][["cells", "assets", "left_out_assets"]].tolist() == [5, 3, "b/p"]
    assert tables["rankings"].groupby("estimator")["left_out_assets"].first().to_dict() == {"c": "", "p": "b"}


def test_a_model_that_fails_on_most_assets_or_all_is_left_out_itself():
    slices = {name: simulated_slice(MODELS if name == "a" else WITHOUT_GOOD, seed=i) for i, name in enumerate("abc")}
    failures = [(name, "close", "good") for name in "bc"] + [(name, "close", "never") for name in "abc"]
    ranking = study_of(slices, failures)["leaderboard"]
    assert ranking[["model", "cells", "left_out_assets"]].to_numpy().tolist() == [["log_har", 3, ""], ["bad", 3, ""]]
    assert "good is not ranked" in verdict_text(ranking) and "never is not ranked" in verdict_text(ranking)
    assert verdict_text(pd.read_csv(io.StringIO(ranking.to_csv()))) == verdict_text(ranking)


@pytest.mark.parametrize(("n", "horizon"), [(1, 1), (20, 1), (100, 1), (150, 22)])
def test_one_short_asset_does_not_erase_the_verdict(n, horizon):
    slices = {"long": simulated_slice(MODELS, horizon=horizon), "new": simulated_slice(MODELS, n, horizon=horizon)}
    sentences = verdict_text(study_of(slices)["leaderboard"])
    assert sentences.startswith("good has the lowest")
    assert sentences.endswith("Left out of the ranking: new, for too few scored forecasts.")


def test_assets_on_different_calendars_are_all_ranked():
    early, late = simulated_slice(MODELS, end="2019-12-31"), simulated_slice(MODELS, 250, seed=1)
    hourly = (late.times[0] + pd.to_timedelta(np.arange(250) * 19, "h")).to_numpy()
    frames = {"times": hourly, "origins": hourly - np.timedelta64(19, "h")}
    ranking = study_of({"early": early, "late": late, "hourly": replace(late, **frames)})["leaderboard"]
    assert ranking["assets"][0] == 3
    assert verdict_text(ranking).startswith("good has the lowest")


def test_a_study_that_is_too_short_names_no_winner():
    tables = study_of({name: simulated_slice(MODELS, 30) for name in "ab"})
    assert "too few forecasts" in verdict_text(tables["leaderboard"])
    assert tables["leaderboard"]["low"].isna().all()
    assert recommended_models(tables["rankings"], "blend") == {("close", 1): "blend"}
