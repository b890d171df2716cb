"""Each statistical test against R, statsmodels, arch or its formula written out."""

import warnings

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import MCS
from arch.data import sp500
from scipy import optimize, stats
from statsmodels.stats.diagnostic import acorr_ljungbox, het_arch
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.stattools import acf, adfuller

from scoring_helpers import cosine_t
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.evaluation.bootstrap import LossBootstrap
from volgrid.evaluation.calibration import mincer_zarnowitz
from volgrid.evaluation.descriptive import describe
from volgrid.evaluation.losses import LOSSES
from volgrid.evaluation.mcs import confidence_set
from volgrid.evaluation.pair_tests import (
    clark_west,
    diebold_mariano,
    fluctuation_test,
    giacomini_white,
    holm,
    nested_pairs,
)
from volgrid.evaluation.regimes import is_turbulent
from volgrid.evaluation.scoring import Scoring
from volgrid.risk.targeting import performance_fee


@pytest.fixture(scope="module")
def prices():
    return sp500.load()


@pytest.fixture(scope="module")
def parkinson(prices):
    return np.log(prices["High"] / prices["Low"]) ** 2 / (4 * np.log(2))


@pytest.fixture(scope="module")
def two_models_losses(parkinson):
    """Return the QLIKE losses of a weekly and a monthly moving average."""
    return [qlike(parkinson, parkinson.rolling(days).mean().shift(), parkinson).to_numpy()[22:] for days in (5, 22)]


def noisy_losses(n=1000, seed=0, **means):
    random = np.random.default_rng(seed)
    common = random.gamma(2, 0.5, n)
    return {model: common * mean * random.gamma(20, 0.05, n) for model, mean in means.items()}


def moving_sum_noise(random, n, memory):
    return np.convolve(random.standard_normal(n + memory - 1), np.ones(memory), "valid") / np.sqrt(memory)


def test_losses_by_hand():
    values = np.array([2.0, 0.0, 1.0]), np.array([1.0, 2.0, 4.0]), np.full(3, 0.5)
    means = {name: loss.mean(*values) for name, loss in LOSSES.items()}
    assert means["qlike"] == pytest.approx((2 - np.log(2) - 1 + 0 - np.log(0.25) - 1 + 0.25 - np.log(0.25) - 1) / 3)
    assert [means[name] for name in ("mse", "mae", "mape")] == pytest.approx([14 / 3, 2, 1.75])
    assert [means["mae_log"], means["rmse_log"]] == pytest.approx([1.5 * np.log(2), np.sqrt(2.5) * np.log(2)])


def test_a_forecast_of_a_zero_at_the_default_floor_still_has_a_positive_loss():
    assert qlike(np.zeros(1), np.array([0.1]), np.array([STAND_IN_SHARE])) > 0


# R 4.2.2, forecast 8.20: dm.test(power = 1, varestimator = "bartlett").
@pytest.mark.parametrize(
    ("horizon", "expected"),
    [
        (1, (-0.743475638855, 0.457228642145)),
        (5, (-0.659314359691, 0.509724238316)),
        (22, (-0.638734651167, 0.523024776273)),
    ],
)
def test_classic_dm_matches_r(two_models_losses, horizon, expected):
    assert [losses.mean() for losses in two_models_losses] == pytest.approx([0.417737921524, 0.425222598599], rel=1e-9)
    assert diebold_mariano(*two_models_losses, horizon, "classic")[:2] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("horizon", "overlap", "terms"), [(1, 0, 117), (22, 0, 75), (1, 20, 79), (22, 20, 39)])
def test_cosine_dm_matches_its_formula(two_models_losses, horizon, overlap, terms):
    statistic = cosine_t(two_models_losses[0] - two_models_losses[1], terms)
    assert diebold_mariano(*two_models_losses, horizon, overlap=overlap)[:2] == pytest.approx(
        (statistic, 2 * stats.t.sf(abs(statistic), terms))
    )


@pytest.mark.parametrize("method", ["ewc", "classic"])
@pytest.mark.parametrize("overlap", [0, 1])
def test_dm_is_finite_on_an_alternating_differential_and_ignores_scale(two_models_losses, method, overlap):
    assert np.isfinite(diebold_mariano(np.tile([2.1, 0.1], 100), np.ones(200), 2 - overlap, method, overlap).statistic)
    tiny = diebold_mariano(*(1e-12 * losses for losses in two_models_losses), 5, method, overlap)
    assert tiny.statistic == pytest.approx(diebold_mariano(*two_models_losses, 5, method, overlap).statistic)


@pytest.mark.parametrize(
    ("horizon", "overlap", "method"), [(1, 0, "ewc"), (22, 0, "ewc"), (1, 20, "ewc"), (1, 20, "classic")]
)
def test_dm_has_its_size(horizon, overlap, method):
    random = np.random.default_rng(0)
    differences = [moving_sum_noise(random, 1275, horizon + overlap) for _ in range(2000)]
    tests = [diebold_mariano(difference, np.zeros(1275), horizon, method, overlap) for difference in differences]
    assert 0.03 <= np.mean([test.p_value < 0.05 for test in tests]) <= 0.07


@pytest.mark.parametrize(("shift", "horizon", "note"), [(0, 1, "identical"), (1, 1, "no variance"), (1, 22, "too few")])
def test_an_undefined_test_is_an_explained_blank(shift, horizon, note):
    a, b = np.arange(60.0), np.arange(60.0) + shift
    for test in (
        diebold_mariano(a, b, horizon),
        giacomini_white(a, b, np.arange(60) - horizon, horizon),
        fluctuation_test(a, b, horizon),
    ):
        assert np.isnan([test.statistic, test.p_value]).all()
        assert note in test.note


def test_holm_matches_statsmodels_and_skips_blanks():
    p_values = np.random.default_rng(0).random(30).round(2) ** 3
    np.testing.assert_allclose(holm(p_values), multipletests(p_values, method="holm")[1])
    np.testing.assert_allclose(holm(np.array([0.01, np.nan, 0.04, 0.03])), [0.03, np.nan, 0.06, 0.06])
    assert not len(holm(np.array([])))


@pytest.mark.parametrize(("n", "block"), [(343, 7), (500, 8)])
def test_the_confidence_set_matches_arch(n, block):
    losses = noisy_losses(n, a=1.03, b=1, c=1.01, difference=1.06, e=1.04)
    reference = MCS(pd.DataFrame(losses), 0.1, reps=1000, block_size=block, bootstrap="circular", seed=0)
    reference.compute()
    result = confidence_set(LossBootstrap(losses, 1, Scoring()))
    assert len(set(result["p_value"])) > 2
    np.testing.assert_allclose(result["p_value"], reference.pvalues["Pvalue"][list(losses)])
    assert list(np.array(result["model"])[result["included"]]) == reference.included


def test_the_confidence_set_has_its_size_with_few_long_blocks_and_drops_the_clearly_worse():
    random = np.random.default_rng(0)
    sets = [
        confidence_set(LossBootstrap({model: moving_sum_noise(random, 400, 22) for model in "abcd"}, 22, Scoring()))
        for _ in range(400)
    ]
    assert 0.06 < np.mean([not result["included"].all() for result in sets]) < 0.15
    losses = {model: moving_sum_noise(random, 1200, 22) + shift for model, shift in {"best": 0, "bad": 1}.items()}
    assert confidence_set(LossBootstrap(losses, 22, Scoring()))["included"].tolist() == [True, False]


def test_the_confidence_set_of_identical_models_and_of_one_model():
    losses = noisy_losses(a=1, bad=2)
    duplicated = confidence_set(LossBootstrap(losses | {"b": losses["a"]}, 1, Scoring()))
    assert (duplicated["included"].tolist(), duplicated["note"]) == ([True, False, True], ["", "", "identical to a"])
    alone = confidence_set(LossBootstrap({"a": losses["a"]}, 1, Scoring()))
    assert np.isnan(alone["p_value"][0])
    assert alone["included"][0]
    assert "no other model" in alone["note"][0]


def test_one_crisis_does_not_decide_the_calibration_slope():
    random = np.random.default_rng(0)
    forecast = np.exp(-9 + 0.7 * moving_sum_noise(random, 1500, 60))
    realized = forecast * np.exp(0.4 * moving_sum_noise(random, 1500, 22) - 0.08)
    calmest = forecast.argmin()
    with_crisis = realized.copy()
    with_crisis[calmest : calmest + 22] = 100 * forecast.mean()
    without_crisis, after = (mincer_zarnowitz(outcomes, forecast, 22)["slope"] for outcomes in (realized, with_crisis))
    assert np.linalg.lstsq(np.column_stack([1 / forecast, np.ones(1500)]), with_crisis / forecast)[0][1] < 0
    assert after == pytest.approx(without_crisis, abs=0.25)


@pytest.mark.parametrize("memory", [1, 21])
def test_calibration_has_its_size_and_finds_a_bias(memory):
    random = np.random.default_rng(0)
    forecast = np.exp(-9 + 0.7 * moving_sum_noise(random, 1500, 60))
    noise = [np.exp(0.4 * moving_sum_noise(random, 1500, memory) - 0.08) for _ in range(600)]
    assert (
        0.02
        < np.mean([mincer_zarnowitz(forecast * shocks, forecast, memory)["p_value"] < 0.05 for shocks in noise])
        < 0.08
    )
    biased = mincer_zarnowitz(2e-5 + 1.3 * forecast, forecast, memory)
    assert biased["slope"] == pytest.approx(1.3, abs=0.03) and biased["intercept"] == pytest.approx(2e-5, rel=0.2)
    too_flat = np.sqrt(forecast) * np.sqrt(forecast).mean()
    assert mincer_zarnowitz(forecast * noise[0], too_flat, memory)["p_value"] < 0.05


def test_giacomini_white_is_hotellings_test_of_its_two_moments(two_models_losses):
    difference = two_models_losses[0] - two_models_losses[1]
    moments = np.column_stack([difference[1:], difference[1:] * difference[:-1]])
    n, terms = len(moments), 117
    parts = np.sqrt(2 / n) * np.cos(np.pi * np.outer(np.arange(1, terms + 1), np.arange(n) + 0.5) / n) @ moments
    wald = n * moments.mean(axis=0) @ np.linalg.inv(parts.T @ parts / terms) @ moments.mean(axis=0)
    result = giacomini_white(*two_models_losses, np.arange(len(difference)) - 1, 1)
    line = stats.linregress(difference[:-1], difference[1:])
    assert result[:5] == pytest.approx(
        (n, wald, stats.f.sf(wald * (terms - 1) / (2 * terms), 2, terms - 1), line.intercept, line.slope)
    )


def test_giacomini_white_tests_its_moments_one_by_one_when_errors_overlap(two_models_losses):
    difference = two_models_losses[0] - two_models_losses[1]
    largest = max(abs(cosine_t(moment, 75)) for moment in (difference[22:], difference[22:] * difference[:-22]))
    result = giacomini_white(*two_models_losses, np.arange(len(difference)) - 22, 22)
    assert result[1:3] == pytest.approx((largest**2, 4 * stats.t.sf(largest, 75)))


def test_models_that_alternate_in_the_lead_pass_dm_and_fail_the_conditional_and_fluctuation_tests():
    difference = np.random.default_rng(0).standard_normal(3000) + np.repeat([-0.5, 0.5], 1500)
    assert diebold_mariano(difference, 0 * difference, 1).p_value > 0.5
    assert giacomini_white(difference, 0 * difference, np.arange(3000) - 1, 1).p_value < 0.001
    test = fluctuation_test(difference, 0 * difference, 1)
    assert test.path[1000] < -test.critical_value < test.critical_value < test.path[-1]
    assert test.p_value < 0.001


def test_the_fluctuation_path_and_its_published_critical_value(two_models_losses):
    difference = two_models_losses[0] - two_models_losses[1]
    test, deviation = (
        fluctuation_test(*two_models_losses, 1),
        np.sqrt(len(difference)) * difference.mean() / cosine_t(difference, 100),
    )
    expected = pd.Series(difference).rolling(1503).mean() * np.sqrt(1503) / deviation
    np.testing.assert_allclose(test.path, expected, atol=1e-9)
    assert test.statistic == pytest.approx(expected.abs().max())
    # Table 1 of Giacomini and Rossi (2010), as the R package murphydiagram has it, for a window of 30%.
    assert test.critical_value == pytest.approx(3.012, abs=0.05)


def test_clark_west_matches_its_formula(parkinson):
    realized = parkinson.to_numpy()[22:]
    small = parkinson.rolling(22).mean().shift().to_numpy()[22:]
    large = (small + parkinson.shift().to_numpy()[22:]) / 2
    adjusted = {
        "mse": (realized - small) ** 2 - ((realized - large) ** 2 - (small - large) ** 2),
        "qlike": (realized - small) * (1 / small - 1 / large),
    }
    for loss, values in adjusted.items():
        statistic = cosine_t(values, 117)
        assert statistic > 0
        assert clark_west(realized, small, large, realized, LOSSES[loss], 1)[:2] == pytest.approx(
            (statistic, stats.t.sf(statistic, 117))
        )
    assert clark_west(realized, small, small**2 / large, realized, LOSSES["qlike"], 1).p_value > 0.95


def test_nested_pairs_come_from_the_kinds_or_the_study():
    kinds = {"har": "har", "long_har": "har", "q": "harq", "g1": "garch", "g2": "garch", "gjr_garch": "gjr_garch"}
    assert nested_pairs(kinds, None) == [("har", "q")]
    assert nested_pairs(kinds, [("g1", "gjr_garch"), ("har", "failed")]) == [("g1", "gjr_garch")]
    assert nested_pairs(kinds, []) == []


@pytest.mark.parametrize("aversion", [1, 10])
def test_the_performance_fee_equates_two_utilities(aversion):
    volatile = np.random.default_rng(0).normal(4e-4, 0.012, 2000)
    steady = volatile.mean() + (volatile - volatile.mean()) / 2

    def utility(returns):
        return np.mean(1 + returns - aversion / (2 * (1 + aversion)) * (1 + returns) ** 2)

    daily = optimize.brentq(lambda fee: utility(steady - fee) - utility(volatile), -0.01, 0.01, xtol=1e-15)
    fee = performance_fee(steady, volatile, 252, aversion)
    assert fee == pytest.approx(252 * daily)
    assert fee == pytest.approx(252 * aversion / 2 * (volatile.var() - steady.var()), rel=0.02)
    assert performance_fee(volatile + 1e-4, volatile, 252, aversion) == pytest.approx(0.0252)
    assert performance_fee(volatile, volatile, 252, aversion) == 0
    assert np.isnan(performance_fee(100 * volatile, volatile, 252, aversion))


def test_turbulence_uses_only_the_past(parkinson):
    series = pd.DataFrame({"time": parkinson.index, "single": parkinson.to_numpy()})
    assert is_turbulent(series)[["2005-06-01", "2008-10-15"]].tolist() == [False, True]
    assert is_turbulent(series.head(2400)).equals(is_turbulent(series).head(2400))


@pytest.mark.parametrize("kind", ["return", "variance", "log_variance", "log_price", "growth"])
def test_descriptive_statistics_match_statsmodels(prices, parkinson, kind):
    values = {
        "return": np.log(prices["Close"]).diff(),
        "variance": parkinson,
        "log_variance": np.log(parkinson),
        "log_price": np.log(prices["Close"]),
        "growth": prices["Close"],
    }[kind].to_numpy()[:1200]
    summary = describe(values)
    values = values[np.isfinite(values)]
    standardised = (values - values.mean()) / values.std()
    with warnings.catch_warnings(action="ignore"):
        tests = [
            stats.jarque_bera(standardised),
            acorr_ljungbox(standardised, [20]).iloc[0],
            adfuller(standardised, 20),
            het_arch(standardised, nlags=20),
        ]
    expected = [
        len(values),
        values.mean(),
        np.median(values),
        values.std(ddof=1),
        values.min(),
        values.max(),
        stats.skew(values),
        stats.kurtosis(values),
    ]
    expected += [*acf(values, nlags=22)[[1, 5, 22]], *(value for test in tests for value in list(test)[:2])]
    np.testing.assert_allclose(list(summary.values()), expected, rtol=1e-6)


@pytest.mark.parametrize("values", [np.ones(100), np.arange(30.0), np.array([np.nan])])
def test_a_constant_or_short_series_has_blank_tests(values):
    assert np.isnan([describe(values)[name] for name in ("adf_p", "arch_lm_p", "skewness")]).all()
