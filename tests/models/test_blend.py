"""The model `blend`: its two QLIKE regressions, and its accuracy on real and simulated prices."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from simulation import daily_bars, garch_bars, garch_returns

from helpers import OHLC, mean_qlike, periods_of, series_of, sp500, walk
from volgrid.models.blend import Blend
from volgrid.models.har import LogHar
from volgrid.models.qlike_regression import log_link_qlike, nonnegative_qlike


def loss_ratio(model, periods, kind, rival=None):
    """Return the model's one-step QLIKE over that of the rival, by default the log HAR."""
    series = series_of(periods, kind)
    return mean_qlike(walk(model, periods, kind), series) / mean_qlike(walk(rival or LogHar(), periods, kind), series)


def test_the_log_link_fit_is_a_gamma_regression():
    random = np.random.default_rng(0)
    x = sm.add_constant(random.normal(size=(2000, 2)))
    y = np.exp(x @ [0.3, 0.5, -0.2]) * random.chisquare(1, 2000)
    expected = sm.GLM(y, x, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-12).params
    assert log_link_qlike(x, y, 0.0, np.zeros(3)) == (pytest.approx(expected, abs=1e-5), True)


def test_the_additive_fit_recovers_weights_and_keeps_them_non_negative():
    random = np.random.default_rng(0)
    x = random.uniform(0.5, 1.5, (50_000, 3))
    assert nonnegative_qlike(x, x @ [0.7, 0.3, 0] * random.gamma(9, 1 / 9, len(x)), 0.0) == pytest.approx(
        [0.7, 0.3, 0], abs=0.02
    )
    assert nonnegative_qlike(x, x @ [1.5, 0, -0.4], 0.0)[2] == 0


@pytest.mark.parametrize(("kind", "limit"), [("close", 0.98), ("parkinson", 0.97), ("yang_zhang", 0.75)])
def test_blend_beats_the_benchmark_on_the_sp500(kind, limit):
    assert loss_ratio(Blend(), sp500().tail(2500), kind) < limit


def test_close_only_data_is_enough():
    assert loss_ratio(Blend(), periods_of(sp500()[["time", "close"]].tail(2500)), "close") < 1


def test_blend_learns_the_time_of_day():
    times = pd.date_range("2020-01-01", periods=1500, freq="h")
    variances = 1e-5 * np.where(times.hour == 14, 6, 1)
    returns = np.random.default_rng(0).normal(0, np.sqrt(variances))
    paths = walk(Blend(), periods_of(daily_bars(returns, variances, 0).assign(time=times)), "realized").paths
    for step in (1, 5):
        assert paths[:-step, step - 1] == pytest.approx(variances[749 + step :], rel=0.3)


def test_an_informative_predictor_helps_even_if_it_starts_late():
    returns, variances = garch_returns(2000, 0)
    news = np.random.default_rng(1).normal(0, 0.6, 2001)
    periods = periods_of(daily_bars(returns * np.exp(news[:-1] / 2), variances * np.exp(news[:-1]), 0)[OHLC])
    periods["x_news"] = np.where(np.arange(2000) < 800, np.nan, news[1:])
    assert loss_ratio(Blend(), periods, "parkinson", Blend(use_predictors=False)) < 0.8


def test_the_path_does_not_depend_on_its_length():
    periods = periods_of(garch_bars(900))
    short, long = (walk(Blend(), periods, "close", max_horizon=steps).paths for steps in (4, 30))
    np.testing.assert_allclose(long[:, :4], short, rtol=1e-10)
