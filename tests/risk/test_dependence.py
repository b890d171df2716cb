"""Drift and autocorrelation over several periods, on series whose true risk is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import volgrid
from portfolio_helpers import FIGURES, prices_of
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import violation_rates

DAYS, MONTH, SIZE = pd.bdate_range("2005-01-03", periods=1600), 22, 0.003
SETTINGS = {"model": "har", "horizons": [1, MONTH], "min_train": 300, "risk": {"levels": [0.01]}}


def series(kind, count=1600):
    """Return daily returns, and the true mean and standard deviation of their sum over a month."""
    noise = SIZE * np.random.default_rng(4).standard_normal(count + 1)
    if kind == "stale":
        variance = 4 / 3 * (MONTH + 2 * sum((MONTH - lag) * 0.5**lag for lag in range(1, MONTH)))
        return lfilter([1], [1, -0.5], noise[1:]), 0.0, SIZE * np.sqrt(variance)
    if kind == "bouncing":
        return noise[1:] - 0.6 * noise[:-1], 0.0, SIZE * np.sqrt(1 + 0.36 + (MONTH - 1) * 0.16)
    drift = {"falling": -0.4, "rising": 0.3}[kind] * SIZE
    return noise[1:] + drift, MONTH * drift, SIZE * np.sqrt(MONTH)


KINDS = ["stale", "bouncing", "falling", "rising"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_months_var_is_near_the_true_one_alone_and_in_a_portfolio(kind):
    returns, mean, deviation = series(kind)
    portfolios = [{"name": "book", "weights": {"X": 1.0}}]
    outlook = volgrid.forecast(prices_of({"X": returns}, DAYS), portfolios=portfolios, **SETTINGS).set_index("asset")
    month = outlook.loc["X"].iloc[-1]
    assert month["var"] == pytest.approx(norm.isf(0.01) * deviation - mean, abs=0.4 * deviation)
    assert month["volatility"] == pytest.approx(deviation * np.sqrt(260 / MONTH), rel=0.17)
    assert month["low"] < month["volatility"] < month["high"]
    assert ("drift" if mean else "autocorrelated") in month["warnings"]
    assert outlook.loc["book", FIGURES].to_numpy() == pytest.approx(outlook.loc["X", FIGURES].to_numpy(), rel=1e-9)


def history_of(returns):
    return ForecastHistory(
        np.full((len(returns), MONTH), np.mean(returns**2)), returns, True, RiskSettings(levels=(0.05,))
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_months_var_is_violated_as_often_as_its_level_says(kind):
    assert violation_rates(history_of(series(kind, 20_000)[0]), MONTH) == pytest.approx([0.05], abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_a_lucky_stock_gets_no_drift_or_autocorrelation(seed):
    returns = np.random.default_rng(seed).standard_t(5, 1001) * 0.01
    # A Sharpe ratio of 1.9 over four years.
    history, last = history_of(returns - returns.mean() + 0.12 * returns.std()), np.array([1000])
    assert (history.drift(last), history.variance_ratio(last, MONTH)) == (0, 1)


def test_later_returns_change_no_earlier_estimate():
    returns, origins = series("stale")[0] - SIZE, np.arange(900)
    whole, cut = (ForecastHistory(np.full((n, MONTH), 2e-5), returns[:n], True, RiskSettings()) for n in (1600, 900))
    assert cut.drift(origins).min() < 0 and cut.variance_ratio(origins, 5).max() > 1
    np.testing.assert_allclose(whole.drift(origins), cut.drift(origins), rtol=1e-9)
    np.testing.assert_allclose(whole.variance_ratio(origins, 5), cut.variance_ratio(origins, 5), rtol=1e-9)
