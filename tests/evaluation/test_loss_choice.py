"""Ranking the models by a loss other than QLIKE: a built-in one, a member of Patton's family or the user's own."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, signal
from simulation import garch_bars

import volgrid
from helpers import run_jobs, table, write_panel, write_study
from volgrid.evaluation.losses import patton
from volgrid.evaluation.ranking import SliceLosses, rank
from volgrid.report.paper.writing import write_paper

PRICES = pd.concat([garch_bars(700, seed)[["time", "close"]].assign(symbol=symbol) for seed, symbol in enumerate("AB")])
SMALL_STUDY = {"models": ["ewma", "no_change"], "min_train": 200, "max_horizon": 5, "horizons": [1, 5]}
SMALL_STUDY |= {"test_start": "2000-01-01", "variants": [{"name": "same", "target": "point"}]}
RATIO_COLUMNS = ["loss_ratio", "low", "high"]
variances = st.floats(0.05, 20)


def backtest(prices=PRICES, **changes):
    return volgrid.backtest(prices, **SMALL_STUDY | changes)


@pytest.fixture(scope="module")
def under_mse():
    return backtest(loss="mse")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from([-5, -3, -2, -1.5, -1, -0.5, 0, 1, 2]), variances, variances)
def test_pattons_family_is_the_integral_that_defines_it(b, y, f):
    expected = integrate.quad(lambda z: (y - z) * z**b, f, y)[0]
    assert patton(b, np.array([y]), np.array([f]), np.ones(1))[0] == pytest.approx(expected, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("b", [-5, -2.5, -2, -1.5, -1, 1])
def test_a_zero_outcome_has_a_positive_loss_with_exact_differences(b):
    forecasts, stand_in = np.array([0.1, 1.0]), np.full(2, 1 / 30)
    losses = patton(b, np.zeros(2), forecasts, stand_in)
    assert (losses > 0).all() and np.diff(losses)[0] == pytest.approx(integrate.quad(lambda z: z ** (b + 1), 0.1, 1)[0])


def test_the_loss_ranks_every_table_and_qlike_keeps_its_column(under_mse):
    rows = under_mse.forecasts.assign(error=lambda rows: (rows["forecast"] - rows["realized"]) ** 2)
    means = rows.groupby(["asset", "horizon", "model"])["error"].mean().unstack()
    expected = np.exp(np.log(means.div(means["log_har"], axis=0)).mean()).sort_values()
    leaderboard, under_qlike = (results.tables["leaderboard"].set_index("model") for results in (under_mse, backtest()))
    assert list(leaderboard.index) == list(expected.index) and list(leaderboard["loss_ratio"]) == pytest.approx(
        list(expected)
    )
    assert leaderboard["qlike_ratio"].to_dict() == pytest.approx(under_qlike["qlike_ratio"].to_dict())
    assert (leaderboard["low"] <= leaderboard["loss_ratio"]).all() and (
        leaderboard["loss_ratio"] <= leaderboard["high"]
    ).all()
    for name in ("leaderboard", "rankings", "robustness", "dm", "mcs", "spa", "multi_horizon"):
        assert set(under_mse.tables[name]["loss"]) == {"mse"}
    assert "lowest forecast error (MSE)" in under_mse.verdict and "robust" not in under_mse.verdict


@pytest.mark.parametrize("loss", [{"patton": 0}, lambda y, f: 1e-12 * (y - f) ** 2], ids=["patton", "function"])
def test_a_multiple_of_a_loss_gives_the_same_results_at_any_scale(under_mse, loss):
    results = backtest(loss=loss)
    columns = {
        "leaderboard": RATIO_COLUMNS,
        "robustness": RATIO_COLUMNS,
        "regimes": ["loss_ratio", "p_value"],
        "mcs": ["p_value"],
    }
    for name, compared in (columns | {"conditional": ["p_value", "slope"], "multi_horizon": ["average_p"]}).items():
        np.testing.assert_allclose(results.tables[name][compared], under_mse.tables[name][compared], rtol=1e-6)
    assert "robust" not in results.verdict


def test_a_further_tested_loss_gets_the_ranking_that_it_would_get_alone(under_mse):
    others = backtest(test_losses=["qlike", "mse"]).tables["other_rankings"]
    pd.testing.assert_frame_equal(others, under_mse.tables["rankings"])


@pytest.mark.parametrize("loss", ["mae", lambda y, f: (np.sqrt(y) - np.sqrt(f)) ** 2], ids=["mae", "function"])
def test_a_loss_that_can_misrank_says_so_wherever_it_ranks(loss, tmp_path):
    results = backtest(loss=loss)
    write_paper(results.findings, tmp_path, figures=False)
    texts = [(tmp_path / f"tables/paper/{name}.tex").read_text() for name in ("paper", "leaderboard", "ratios")]
    for text in [results.verdict, volgrid.load(results.save(tmp_path / "saved")).verdict, *texts]:
        assert "is not robust to the noise in an estimator" in text


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("msee", "did you mean 'mse'"),
        ("rmse", "cannot rank"),
        ({"patton": 9}, "less than or equal to 2"),
        ("absent.py:loss", "there is no file"),
        (lambda y, f: np.mean((y - f) ** 2), "a loss for each period"),
        (lambda y, f: np.log(f) + y / f, "finite and not negative"),
        (lambda y: y, "it gets two arrays"),
    ],
)
def test_a_loss_that_cannot_rank_is_refused(loss, message):
    with pytest.raises(volgrid.VolgridError, match=message):
        backtest(loss=loss)


def test_editing_a_loss_file_rescores_without_refitting(tmp_path):
    write_panel(tmp_path / "p.csv", ["A"])
    study = write_study(tmp_path, assets=[{"path": "p.csv", "symbols": "all"}], loss="mine.py:error")
    for code, built_in in {"abs(y - f)": "mae", "(y - f) ** 2": "mse"}.items():
        (tmp_path / "mine.py").write_text(f"def error(y, f):\n    return {code}\n")
        assert bool(run_jobs(study)) == (built_in == "mae")
        losses = table(tmp_path, "losses")
        assert list(losses["own_error"]) == pytest.approx(list(losses[built_in]))


def test_a_crisis_that_dominates_all_squared_errors_makes_no_false_winner():
    """Two equally good models forecast four assets, which share a turbulent variance and most of each model's error."""
    random = np.random.default_rng(0)
    times = np.datetime64("2020-01-01") + np.arange(1000)
    rejections = []
    for _ in range(300):
        variance = np.exp(signal.lfilter([0.24], [1, -0.97], random.normal(size=1000)))
        errors = signal.lfilter([0.09], [1, -0.9], random.normal(size=(2, 1000)))
        outcomes = variance * random.gamma(2.5, 0.4, (4, 1000))
        slices = [
            SliceLosses(str(i), times, ((y - variance * np.exp(errors)) ** 2).T, 1) for i, y in enumerate(outcomes)
        ]
        rejections.append(
            [
                rank([replace(losses, is_heavy_tailed=flag) for losses in slices], 0).beats.any()
                for flag in (False, True)
            ]
        )
    uncorrected, corrected = np.mean(rejections, axis=0)
    assert corrected < 0.06 and uncorrected > 0.1


def test_a_functions_arguments_may_come_in_either_order_by_name():
    results = backtest(loss=lambda forecast, realized: realized / forecast)
    rows = results.forecasts.query("asset == 'A' and horizon == 1 and model == 'ewma'")
    mean = results.tables["losses"].query("asset == 'A' and horizon == 1 and model == 'ewma'")["own_lambda"].item()
    assert mean == pytest.approx((rows["realized"] / rows["forecast"]).mean())
