"""VaR, ES, intervals, their backtests and volatility targeting, mostly on simulated GARCH with known forecasts."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulation import garch_returns

from volgrid.core.arrays import future_windows
from volgrid.data.calendar import named_horizons
from volgrid.evaluation.pair_tests import diebold_mariano
from volgrid.risk.backtests import (
    backtest,
    christoffersen_independence,
    du_escanciano,
    fissler_ziegel,
    kupiec,
    traffic_lights,
)
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.intervals import variance_intervals
from volgrid.risk.outlook import risk_forecasts
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import tail_forecasts, violation_rates
from volgrid.risk.targeting import sharpe_contributions, simulate_trading, strategy_performance, target_positions


def true_history(n, seed, steps=1, scale=1.0, is_close=True, alpha=0.08, beta=0.9, freedom=None, **risk):
    """Return the exact forecasts of a simulated GARCH, times `scale`."""
    returns, variances = garch_returns(n + 1, seed, alpha, beta, freedom)
    paths = 1e-4 + (variances[1:, None] - 1e-4) * (alpha + beta) ** np.arange(steps)
    return ForecastHistory(scale * paths, returns[:-1], is_close, RiskSettings(**risk))


def tails_at_every_origin(history, horizon=1):
    return tail_forecasts(history, np.arange(len(history)), horizon)


def hits(count, n):
    return (np.arange(n) < count).astype(float)


def test_var_and_es_are_the_volatility_times_the_tail_of_the_last_windows_unit_shocks():
    history = true_history(1500, 0, levels=(0.01, 0.05), window=999)
    tail, past = tails_at_every_origin(history), history.returns[1:] / np.sqrt(history.paths[:-1, 0])
    shocks, volatility = (
        np.sort(past[301:1300]) / np.sqrt(np.mean(past[301:1300] ** 2)),
        np.sqrt(history.paths[1300, 0]),
    )
    assert tail.volatility[1300] == volatility
    assert tail.var[1300] == pytest.approx(-volatility * shocks[[9, 49]])
    assert tail.es[1300] == pytest.approx([-volatility * shocks[:k].mean() for k in (10, 50)])
    early = np.quantile(past[:333], 0.01, method="weibull") / np.sqrt(np.mean(past[:333] ** 2))
    assert tail.var[333, 0] == pytest.approx(-early * np.sqrt(history.paths[333, 0]))
    assert np.isnan(tail.var[:250]).all()


def test_a_range_is_put_in_close_to_close_terms_whatever_its_scale():
    one, other = (tails_at_every_origin(true_history(600, 0, scale=scale, is_close=False)) for scale in (1, 0.6))
    np.testing.assert_allclose(one.es, other.es)
    np.testing.assert_allclose(one.volatility, other.volatility)


@pytest.mark.parametrize(("scale", "factor"), [(1, 1), (1 / 1.4, 1.4), (0.25, 4), (6, 1 / 6)])
def test_close_is_rescaled_only_for_a_clear_bias_and_var_agrees_with_the_volatility(scale, factor):
    outlook = risk_forecasts(true_history(3000, 0, scale=scale), [1], 252)[0]
    assert outlook.factor == pytest.approx(factor, rel=0.06)
    assert outlook.var / outlook.volatility * np.sqrt(252) == pytest.approx(stats.norm.ppf(0.99), rel=0.1)


@pytest.mark.parametrize("is_close", [True, False])
def test_one_old_crash_does_not_dominate_the_outlook(is_close):
    calm = true_history(1200, 0, 22, is_close=is_close)
    crashed = ForecastHistory(calm.paths, np.where(np.arange(1200) == 700, -0.9, calm.returns), is_close, calm.risk)
    for before, after in zip(risk_forecasts(calm, [1, 22], 252), risk_forecasts(crashed, [1, 22], 252), strict=True):
        assert after.volatility == pytest.approx(before.volatility, rel=0.03)
        assert (after.var, after.es) == pytest.approx((before.var, before.es), rel=0.2)
        assert after.low < after.volatility < after.high


def test_no_var_at_a_level_that_the_history_cannot_support():
    by_level = {
        outlook.level: outlook
        for outlook in risk_forecasts(true_history(300, 0, levels=(0.001, 0.005, 0.01)), [1], 252)
    }
    assert [np.isnan([outlook.var, outlook.es]).tolist() for outlook in by_level.values()] == [[True] * 2] * 2 + [
        [False] * 2
    ]
    assert [by_level[level].notices[0].kind for level in (0.001, 0.005)] == ["no_var", "no_var"]
    assert "need 500 earlier forecasts, and there are 299" in by_level[0.005].notices[0].text
    assert "`risk.window` is 1,000" in by_level[0.001].notices[0].text


def test_ten_day_var_is_that_of_the_true_process_and_not_a_square_root():
    history = true_history(5200, 1, 10, alpha=0.2, beta=0.75, window=5000, levels=(0.01,))
    origin = 5000 + int(history.paths[5000:, 0].argmin())
    random, variance, total = np.random.default_rng(0), np.full(400_000, history.paths[origin, 0]), 0
    for _ in range(10):
        moves = np.sqrt(variance) * random.standard_normal(len(variance))
        total, variance = total + moves, 5e-6 + 0.2 * moves**2 + 0.75 * variance
    truth, one, ten = -np.quantile(total, 0.01), *(tail_forecasts(history, np.array([origin]), h) for h in (1, 10))
    assert ten.var[0, 0] == pytest.approx(truth, rel=0.06)
    assert ten.es[0, 0] == pytest.approx(-total[total < -truth].mean(), rel=0.1)
    assert one.var[0, 0] * np.sqrt(10) < 0.85 * truth


def test_the_last_origin_alone_gets_what_the_backtest_gets():
    history = true_history(900, 0, 5)
    assert tail_forecasts(history, np.array([899]), 5).es[0] == pytest.approx(
        tails_at_every_origin(history, 5).es[-1], rel=1e-12
    )


def test_backtests_of_overlapping_windows_keep_their_size():
    random, rejected = np.random.default_rng(0), []
    for _ in range(400):
        sums = future_windows(random.standard_normal(3010), 10)[:3000].sum(axis=1) / np.sqrt(10)
        result = backtest(sums, np.full(3000, stats.norm.ppf(0.95)), stats.norm.cdf(sums), 0.05, 10)
        rejected.append([result[f"{test}_p"] < 0.05 for test in ("kupiec", "independence", "christoffersen", "es")])
    assert (np.mean(rejected, axis=0) <= 0.08).all()
    assert np.mean(rejected) > 0.02


def test_kupiec_and_christoffersen_are_g_tests():
    assert kupiec(hits(10, 250), 0.01) == pytest.approx(stats.power_divergence([10, 240], [2.5, 247.5], lambda_=0)[0])
    assert kupiec(hits(0, 250), 0.01) == pytest.approx(-500 * np.log(0.99))
    sequence = np.array([0, 0, 1, 1, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0.0])
    assert christoffersen_independence(sequence) == pytest.approx(
        stats.chi2_contingency([[7, 2], [2, 3]], False, lambda_=0)[0]
    )


def test_basel_zones():
    lights = [traffic_lights(hits(k, 250), 0.01)["traffic_light"] for k in (4, 5, 9, 10)]
    assert lights == ["green", "yellow", "yellow", "red"]
    calm_since = traffic_lights(np.concatenate([np.zeros(100), hits(10, 250), np.zeros(250)]), 0.01)
    assert calm_since == {"traffic_light": "green", "worst_traffic_light": "red", "worst_violations": 10}


def test_es_statistic_and_fz_loss_by_hand():
    assert du_escanciano(np.array([0.025, 0.5, 0.9, 0.05]), 0.1) == pytest.approx(
        2 * (1.25 / 4 - 0.05) / np.sqrt(0.1 / 3 - 0.0025)
    )
    losses = fissler_ziegel(np.array([-3.0, 1.0]), np.full(2, 1.64), np.full(2, 2.06), 0.05)
    assert losses == pytest.approx([13.2039 + 0.51882, 0.51882], abs=1e-4)


def test_fz_loss_is_lowest_at_the_true_var_and_es():
    returns, var = stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000), stats.norm.ppf(0.95)
    truth = np.array([var, stats.norm.pdf(var) / 0.05])
    means = [
        fissler_ziegel(returns, *(truth * off), 0.05).mean()
        for off in ([1, 1], [1.05, 1], [0.95, 1], [1, 1.05], [1, 0.95])
    ]
    assert np.argmin(means) == 0


def test_backtests_keep_their_size_and_reject_a_constant_variance():
    rejected, fz_wins = {"true": [], "constant": []}, 0
    for seed in range(100):
        true, losses = true_history(2500, seed, alpha=0.1, beta=0.89, freedom=6, levels=(0.025,)), {}
        constant = ForecastHistory(np.full((2500, 1), 1e-4), true.returns, False, true.risk)
        origins, returns = np.arange(1000, 2499), true.returns[1001:]
        for name, history in {"true": true, "constant": constant}.items():
            tail = tail_forecasts(history, origins, 1)
            result = backtest(returns, tail.var[:, 0], tail.rank, 0.025)
            rejected[name].append(
                [result[f"{test}_p"] < 0.05 for test in ("kupiec", "independence", "christoffersen", "es")]
            )
            losses[name] = fissler_ziegel(returns, tail.var[:, 0], tail.es[:, 0], 0.025)
        fz_wins += diebold_mariano(losses["true"], losses["constant"], 1).statistic < 0
    assert (np.mean(rejected["true"], axis=0) <= 0.08).all()
    assert (np.mean(rejected["constant"], axis=0) >= 0.3).all()
    assert fz_wins > 95


def test_trading_by_hand():
    returns, traded = simulate_trading(np.array([2.0, 0.5]), np.log([1.1, 0.8]), 10)
    assert traded == pytest.approx([2, 2.2 / 1.2 - 0.5])
    assert returns == pytest.approx([0.2 - 0.002, -0.1 - 0.001 * (2.2 / 1.2 - 0.5)])
    summary = strategy_performance(np.array([0.1, -0.2, 0.1, 0.2]), np.array([1.0, 0, 0, 1]), 4)
    expected = {"max_drawdown": 0.2, "turnover": 2, "annual_return": 0.1616, "sharpe": 0.2 / np.sqrt(0.12)}
    assert {name: summary[name] for name in expected} == pytest.approx(expected)


def test_targeting_realizes_its_target_within_the_cap():
    history = true_history(6000, 0, scale=0.65, is_close=False)
    volatility = tails_at_every_origin(history).volatility[250:-1]
    traded = simulate_trading(target_positions(volatility, 252, RiskSettings()), history.returns[251:], 0)
    assert strategy_performance(*traded, 252)["realized_volatility"] == pytest.approx(0.1, rel=0.04)
    assert target_positions(volatility, 252, RiskSettings(max_leverage=0.7)).max() == 0.7


def test_sharpe_contributions_have_the_ratios_mean_and_variance():
    returns = np.random.default_rng(0).normal(0.5, 1, 200_000)
    parts = sharpe_contributions(returns)
    assert (parts.mean(), parts.var()) == pytest.approx((returns.mean() / returns.std(), 1 + 0.5**2 / 2), rel=0.01)


@pytest.mark.parametrize("horizon", [1, 5, 22])
def test_intervals_cover_what_they_claim(horizon):
    coverages = [
        variance_intervals(true_history(5000, seed, 22), np.arange(5000), horizon).coverage for seed in range(4)
    ]
    assert np.mean(coverages) == pytest.approx(0.805, abs=0.02)


@pytest.mark.parametrize("horizon", [63, 252])
def test_intervals_hold_for_a_quarter_and_a_year(horizon):
    coverages = [
        variance_intervals(true_history(6000, seed, horizon), np.arange(6000), horizon).coverage for seed in range(12)
    ]
    assert 0.75 < np.mean(coverages) < 0.85


def test_spans_follow_the_calendar():
    weekdays, days, hours = (pd.Series(pd.date_range("2020", periods=500, freq=step)) for step in "BDh")
    assert named_horizons(weekdays) == {"day": 1, "week": 5, "month": 22}
    assert named_horizons(days) == {"day": 1, "week": 7, "month": 30}
    assert named_horizons(hours) == {"hour": 1, "day": 24, "week": 168, "month": 730}


def test_a_biased_model_gets_its_var_right_and_an_unbiased_one_is_left_alone():
    def rate(scale):
        return np.mean([violation_rates(true_history(3000, seed, scale=scale, freedom=6), 1)[0] for seed in range(6)])

    assert rate(1 / 1.4) == pytest.approx(rate(1), abs=0.0025)
    factors = [true_history(3000, seed, freedom=6).scale(np.arange(3000)).close_to_close_scale for seed in range(6)]
    assert np.abs(np.log(factors)).mean() < 0.005


def test_the_day_on_which_a_backtest_starts_hardly_moves_it():
    sums = future_windows(np.random.default_rng(5).standard_t(4, 800), 10)[:780].sum(axis=1) / np.sqrt(20)
    sums[:10] = 0
    results = [backtest(sums[k:], np.full(780 - k, 1.9), stats.norm.cdf(sums[k:]), 0.01, 10) for k in range(10)]
    assert len({result["violations"] for result in results}) == 1
    for test in ("kupiec_p", "christoffersen_p", "es_p"):
        assert np.ptp(np.log([result[test] for result in results])) < 0.3


def test_a_return_that_spans_a_gap_is_neither_learnt_from_nor_tested():
    whole = true_history(1200, 0, 5)
    with_gap = ForecastHistory(whole.paths, np.where(np.arange(1200) == 700, np.nan, whole.returns), True, whole.risk)
    assert np.isnan(with_gap.horizon_return(5)[695:700]).all()
    for before, after in zip(risk_forecasts(whole, [1, 5], 252), risk_forecasts(with_gap, [1, 5], 252), strict=True):
        assert (after.var, after.es, after.high) == pytest.approx((before.var, before.es, before.high), rel=0.05)
