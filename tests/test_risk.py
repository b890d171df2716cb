import numpy as np
import pandas as pd
import pytest
from scipy import stats

from volgrid.arrays import ahead
from volgrid.data.simulation import garch_returns
from volgrid.evaluation.backtests import backtest, christoffersen, du_escanciano, fissler_ziegel, kupiec, traffic_light
from volgrid.evaluation.dm import diebold_mariano
from volgrid.evaluation.options import Risk
from volgrid.evaluation.outlook import span_outlook, spans
from volgrid.evaluation.risk import simulate_tails
from volgrid.evaluation.targeting import performance, positions, sharpe_contributions, trade


def hits(count, n):
    return (np.arange(n) < count).astype(float)


def test_var_and_es_come_from_the_last_window_of_standardised_returns():
    returns, variances = garch_returns(1500, 0)
    tails = simulate_tails(variances, returns, Risk(levels=(0.01, 0.05), window=999))
    shocks, volatility = np.sort((returns / np.sqrt(variances))[301:1300]), np.sqrt(variances[1300])
    assert tails.var[1300] == pytest.approx(-volatility * shocks[[9, 49]])
    assert tails.es[1300] == pytest.approx([-volatility * shocks[:k].mean() for k in (10, 50)])
    early = np.quantile((returns / np.sqrt(variances))[:333], 0.01, method="weibull")
    assert tails.var[333, 0] == pytest.approx(-early * np.sqrt(variances[333]))
    assert np.isnan(tails.var[:250]).all()


def test_var_and_positions_ignore_the_estimators_scale():
    returns, variances = garch_returns(600, 0)
    np.testing.assert_allclose(*(simulate_tails(k * variances, returns, Risk()).es for k in (1, 0.6)))
    np.testing.assert_allclose(*(positions(k * variances, returns, 252, Risk()) for k in (1, 0.6)))


def test_kupiec_and_christoffersen_are_g_tests():
    assert kupiec(hits(10, 250), 0.01) == pytest.approx(stats.power_divergence([10, 240], [2.5, 247.5], lambda_=0)[0])
    assert kupiec(hits(0, 250), 0.01) == pytest.approx(-500 * np.log(0.99))
    sequence = np.array([0, 0, 1, 1, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0.0])
    assert christoffersen(sequence) == pytest.approx(stats.chi2_contingency([[7, 2], [2, 3]], False, lambda_=0)[0])


def test_basel_zones():
    assert [traffic_light(hits(k, 250), 0.01) for k in (4, 5, 9, 10)] == ["green", "yellow", "yellow", "red"]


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
    risk, rejected, fz_wins = Risk(levels=(0.025,)), {"true": [], "constant": []}, 0
    for seed in range(200):
        returns, variances = garch_returns(2500, seed, 0.1, 0.89, freedom=6)
        losses = {}
        for name, forecasts in {"true": variances, "constant": np.full(2500, 1e-4)}.items():
            tails = simulate_tails(forecasts, returns, risk)
            result = backtest(returns[1000:], tails.var[1000:, 0], tails.rank[1000:], 0.025)
            rejected[name].append(
                [result[f"{test}_p"] < 0.05 for test in ("kupiec", "independence", "christoffersen", "es")]
            )
            losses[name] = fissler_ziegel(returns, tails.var[:, 0], tails.es[:, 0], 0.025)[1000:]
        fz_wins += diebold_mariano(losses["true"], losses["constant"], 1).statistic < 0
    assert (np.mean(rejected["true"], axis=0) <= 0.07).all()
    assert (np.mean(rejected["constant"], axis=0) >= 0.3).all()
    assert fz_wins > 190


def test_trading_by_hand():
    returns, traded = trade(np.array([2.0, 0.5]), np.log([1.1, 0.8]), 10)
    assert traded == pytest.approx([2, 2.2 / 1.2 - 0.5])
    assert returns == pytest.approx([0.2 - 0.002, -0.1 - 0.001 * (2.2 / 1.2 - 0.5)])
    found = performance(np.array([0.1, -0.2, 0.1, 0.2]), np.array([1.0, 0, 0, 1]), 4)
    expected = {"max_drawdown": 0.2, "turnover": 2, "annual_return": 0.1616, "sharpe": 0.2 / np.sqrt(0.12)}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_targeting_realizes_its_target_within_the_cap():
    returns, variances = garch_returns(6000, 0)
    weights = positions(0.65 * variances, returns, 252, Risk())[250:]
    assert performance(*trade(weights, returns[250:], 0), 252)["realized_volatility"] == pytest.approx(0.1, rel=0.04)
    assert np.nanmax(positions(variances, returns, 252, Risk(max_leverage=0.7))) == 0.7


def test_sharpe_contributions_have_the_ratios_mean_and_variance():
    returns = np.random.default_rng(0).normal(0.5, 1, 200_000)
    parts = sharpe_contributions(returns)
    assert (parts.mean(), parts.var()) == pytest.approx((returns.mean() / returns.std(), 1 + 0.5**2 / 2), rel=0.01)


def test_intervals_cover_what_they_claim():
    returns, variances = garch_returns(8000, 0)
    paths = np.repeat(np.nan_to_num(ahead(variances, 1), nan=4e-4), 5, axis=1) / 2
    view = span_outlook(paths, pd.DataFrame({"return": returns}), 5, 252, Risk())
    assert view["coverage"] == pytest.approx(0.8, abs=0.02)
    assert view["low"] < view["volatility"] == pytest.approx(np.sqrt(4e-4 * 252), rel=0.05)
    assert view["percentile"] > 0.95


def test_spans_follow_the_calendar():
    weekdays, days, hours = (pd.Series(pd.date_range("2020", periods=500, freq=step)) for step in "BDh")
    assert spans(weekdays) == {"day": 1, "week": 5, "month": 22}
    assert spans(days) == {"day": 1, "week": 7, "month": 30}
    assert spans(hours) == {"hour": 1, "day": 24, "week": 168, "month": 730}
