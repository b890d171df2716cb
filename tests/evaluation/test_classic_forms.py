"""The textbook form of each test, against arch, statsmodels and R."""

import numpy as np
import pytest
import statsmodels.api as sm
from arch.bootstrap import MCS, SPA
from scipy import stats
from simulation import garch_bars
from statsmodels.stats.diagnostic import pesaran_timmermann
from statsmodels.stats.sandwich_covariance import S_hac_simple

import volgrid
from volgrid.core.qlike import qlike
from volgrid.evaluation.bootstrap import LossBootstrap
from volgrid.evaluation.mcs import confidence_set
from volgrid.evaluation.multi_horizon import multi_horizon_test
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.spa import superior_predictive_ability
from volgrid.risk.dynamic_quantile import dynamic_quantile

MODELS = ["log_har", "har", "ewma", "garch"]
CLASSIC = dict.fromkeys(["mcs_test", "conditional_test", "calibration_test", "direction_test"], "classic")


@pytest.fixture(scope="module", params=["range", "max"])
def study(request):
    """Return the confidence set's statistic, the tables, and the scored forecasts and losses by horizon and model."""
    settings = CLASSIC | {"mcs_statistic": request.param, "mcs_block": 20, "mcs_draws": 500, "mcs_seed": 3}
    prices = garch_bars(2000)[["time", "close"]]
    results = volgrid.backtest(prices, models=MODELS, horizons=[1, 5], target="point", **settings)
    rows = results.forecasts.sort_values("target_time")
    rows = rows.assign(loss=qlike(rows["realized"], rows["forecast"], np.nan))
    scored = {key: cell.tail(results.tables["losses"]["n"].iloc[0]) for key, cell in rows.groupby(["horizon", "model"])}
    return request.param, results.tables, scored


@pytest.mark.parametrize("horizon", [1, 5])
class TestAStudy:
    def test_the_confidence_set_matches_arch(self, study, horizon):
        statistic, tables, scored = study
        losses = np.column_stack([scored[horizon, model]["loss"] for model in MODELS])
        reference = MCS(losses, 0.1, 500, 20, {"range": "r", "max": "max"}[statistic], "circular", seed=3)
        reference.compute()
        p_values = tables["mcs"].query("horizon == @horizon").set_index("model")["p_value"][MODELS]
        assert p_values.tolist() == pytest.approx(reference.pvalues.sort_index()["Pvalue"].tolist())
        assert p_values.min() < 0.9

    def test_directional_accuracy_matches_statsmodels(self, study, horizon):
        _, tables, scored = study
        cell, bars = scored[horizon, "garch"], garch_bars(2000).set_index("time")
        previous = (np.log(bars["close"]).diff() ** 2)[cell["origin"]].to_numpy()
        test = pesaran_timmermann(cell["realized"] - previous, cell["forecast"] - previous, alternative="larger")
        row = tables["direction"].set_index(["horizon", "model"]).loc[horizon, "garch"]
        assert row["statistic"] == pytest.approx(test[0], rel=1e-9) and row["p_value"] == pytest.approx(test[1])

    def test_the_reality_check_matches_arch(self, study, horizon):
        _, tables, scored = study
        benchmark, *rivals = (scored[horizon, model]["loss"].to_numpy() for model in MODELS)
        reference = SPA(benchmark, np.column_stack(rivals), 20, 500, "circular", studentize=False, seed=3)
        reference.compute()
        assert tables["spa"].query("horizon == @horizon")["reality_check_p"].item() == reference.pvalues["upper"]

    def test_giacomini_white_is_the_papers_wald_statistic(self, study, horizon):
        _, tables, scored = study
        difference = scored[horizon, "ewma"]["loss"].to_numpy() - scored[horizon, "log_har"]["loss"].to_numpy()
        scores = sm.add_constant(difference[:-horizon]) * difference[horizon:, None]
        wald = scores.sum(axis=0) @ np.linalg.solve(S_hac_simple(scores, horizon - 1), scores.sum(axis=0))
        if horizon == 1:
            assert wald == pytest.approx(len(scores) * sm.OLS(np.ones(len(scores)), scores).fit().rsquared)
        row = tables["conditional"].query("horizon == @horizon and model == 'ewma'").iloc[0]
        assert (row["statistic"], row["p_value"]) == pytest.approx((wald, stats.chi2.sf(wald, 2)))

    def test_mincer_zarnowitz_is_least_squares_with_newey_west(self, study, horizon):
        _, tables, scored = study
        values = 1e4 * scored[horizon, "har"][["realized", "forecast"]].to_numpy()
        fit = sm.OLS(values[:, 0], sm.add_constant(values[:, 1])).fit(cov_type="HAC", cov_kwds={"maxlags": horizon - 1})
        expected = *fit.params, fit.rsquared, fit.wald_test((np.eye(2), [0, 1]), scalar=True).pvalue
        row = tables["calibration"].query("horizon == @horizon and model == 'har'").iloc[0]
        assert (1e4 * row["intercept"], row["slope"], row["r_squared"], row["p_value"]) == pytest.approx(expected)


def test_a_block_that_the_sample_cannot_fill_gets_a_note():
    losses = dict(zip("ab", np.random.default_rng(0).exponential(size=(2, 200)), strict=True))
    result = confidence_set(LossBootstrap(losses, 1, Scoring(mcs_block=50)))
    assert np.isnan(result["p_value"]).all()
    assert "`mcs_block` is too long" in result["note"][0]


@pytest.mark.parametrize("seed", range(4))
def test_superior_predictive_ability_is_close_to_arch(seed):
    """arch estimates each resample's variance anew, where Hansen keeps the bootstrap's."""
    values = np.random.default_rng(seed).normal([5, 4.95, 5.06, 5.6], [1, 0.5, 1, 3], (1500, 4))
    bootstrap = LossBootstrap(dict(zip("abcd", values.T, strict=True)), 1, Scoring(mcs_block=5))
    result = superior_predictive_ability(bootstrap, "a")
    reference = SPA(values[:, 0], values[:, 1:], 5, 1000, "circular", seed=0)
    reference.compute()
    assert (result.p_lower, result.p_value, result.p_upper) == pytest.approx(tuple(reference.pvalues), abs=0.015)


def test_a_copy_of_the_benchmark_is_no_rival():
    losses = np.random.default_rng(0).exponential(size=300)
    result = superior_predictive_ability(LossBootstrap({"a": losses, "b": losses.copy()}, 1, Scoring()), "a")
    assert np.isnan(result.p_value) and "no other model" in result.note


def test_quaedvliegs_tests_equal_those_computed_in_r():
    """The statistics follow the R package MultiHorizonSPA. The p-values are from 9,999 whole-block resamples in R."""
    t, h = np.arange(1, 301)[:, None], np.arange(1, 4)
    gains = np.sin(t**2 * h / 7) + 0.5 * np.sin((t - 1) ** 2 * h / 7) + 0.02 * h
    scoring = Scoring(horizons_test="classic", mcs_block=3, mcs_draws=20_000)
    test = multi_horizon_test(np.full(gains.shape, 2.0), 2 + gains, [1, 1, 1], scoring)
    assert [test.uniform_statistic, test.average_statistic] == pytest.approx([0.80368126649, 1.92149962112])
    assert [test.uniform_p, test.average_p] == pytest.approx([0.0137, 0.0215], abs=0.004)


def test_a_gain_at_two_horizons_of_three_is_not_uniform():
    random = np.random.default_rng(0)
    losses = 5 + random.normal(size=(1000, 3))
    noise = random.normal(size=losses.shape)
    test = multi_horizon_test(losses, losses + noise - noise.mean(axis=0) + [0.5, 0.5, 0], [1, 5, 22], Scoring())
    assert test.uniform_p == pytest.approx(0.5) and test.average_p < 0.001


def test_the_dynamic_quantile_statistic_equals_that_computed_in_r():
    """The reference is the regression of `DQOOStest` in R's package GAS, on a constant, the VaR and four lags."""
    t = np.arange(1, 1001)
    returns, var = 1.25 * np.sin(t**2 / 11), 1.3 + 0.3 * np.sin(t / 40)
    statistic, p_value = dynamic_quantile(returns, var, 0.05, 1, "classic")
    assert statistic == pytest.approx(104.2159111) and p_value == pytest.approx(stats.chi2.sf(statistic, 6))


def test_the_dynamic_quantile_test_holds_its_size_with_few_violations():
    random = np.random.default_rng(0)
    volatilities = np.exp(0.3 * np.sin(np.arange(500) / 30))
    draws = volatilities * random.normal(size=(2000, 500))
    simulated, classic = (
        np.mean([dynamic_quantile(returns, 2.3263 * volatilities, 0.01, 1, form)[1] < 0.05 for returns in draws])
        for form in ("simulated", "classic")
    )
    assert 0.03 < simulated < 0.07 and classic > 0.09
