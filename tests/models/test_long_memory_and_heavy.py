"""ARFIMA, HEAVY and GARCH-MIDAS recover the parameters of simulated data, and the log forms of HAR are unbiased."""

import numpy as np
import pandas as pd
import pytest
from arch.univariate import SkewStudent
from scipy.signal import lfilter
from scipy.special import binom
from simulation import garch_bars

from helpers import periods_of, series_of
from volgrid.data.estimators import Estimator
from volgrid.models.arfima import Arfima
from volgrid.models.base import History
from volgrid.models.garch.garch_midas import GarchMidas
from volgrid.models.garch.heavy import Heavy
from volgrid.models.garch.returns_model import GarchSample
from volgrid.models.registry import KINDS


def history_of(variance, kind="realized", steps=5, **columns):
    times = pd.bdate_range("1950-01-02", periods=len(variance)).to_numpy()
    columns |= {"time": times, "variance": variance, "single": variance, "typical": np.full(len(variance), 1e-12)}
    return History(columns, Estimator(kind=kind), steps)


def assert_recovered(model, history, truth):
    """Each estimate must be within 3.5 standard errors of the truth, and those errors must be small."""
    coefficients = {coefficient.parameter: coefficient for coefficient in model.coefficients(history)}
    for name, value in truth.items():
        fitted = coefficients[name]
        assert abs(fitted.estimate - value) < 3.5 * fitted.standard_error < 0.6 * abs(value), fitted


@pytest.mark.parametrize("truth", [{"d": 0.4}, {"d": 0.3, "ar": 0.5}, {"d": 0.45, "ma": -0.3}])
def test_arfima_recovers_its_parameters_and_forecasts_as_its_autoregression_does(truth):
    shocks, lags = np.random.default_rng(0).normal(0, 0.5, 6000), np.arange(6000)
    fractional = np.convolve(binom(lags + truth["d"] - 1, lags), shocks)[:6000]
    logs = lfilter([1, truth.get("ma", 0)], [1, -truth.get("ar", 0)], fractional) - 9
    model, history = Arfima(order=("ar" in truth, "ma" in truth), correction=False), history_of(np.exp(logs))
    assert_recovered(model, history, truth)
    fit = model.fit(history, None)
    params = fit.parameters
    weights = lfilter([1, -params.get("ar", 0)], [1, params.get("ma", 0)], binom(params["d"], lags) * (-1.0) ** lags)
    known = list(logs[:501] - params["mean"])
    for _ in range(5):
        known.append(-weights[1 : len(known) + 1] @ known[::-1])
    assert np.log(model.forecast(fit, history, np.array([500]))[0]) - params["mean"] == pytest.approx(
        known[-5:], abs=1e-8
    )


def test_heavy_recovers_both_equations_and_iterates_them():
    truth = {"omega": 1e-5, "alpha": 0.4, "beta": 0.65, "omega_rm": 4e-6, "alpha_rm": 0.35, "beta_rm": 0.6}
    random, h, m, returns, measures = np.random.default_rng(1), 1e-4, 8e-5, [], []
    for _ in range(60_000):
        returns.append(np.sqrt(h) * random.standard_normal())
        measures.append(x := m * random.gamma(3, 1 / 3))
        h, m = 1e-5 + 0.4 * x + 0.65 * h, 4e-6 + 0.35 * x + 0.6 * m
    columns = {"return": np.array(returns), "realized": np.array(measures)}
    history = history_of(columns["return"] ** 2, "close", **columns)
    assert_recovered(Heavy(), history, truth)
    fit, last = Heavy().fit(history, None), np.array([len(returns) - 1])
    assert Heavy().forecast(fit, history, last)[0, :2] == pytest.approx([h, 1e-5 + 0.4 * m + 0.65 * h], rel=0.05)
    of_measure = Heavy().forecast(fit, history_of(columns["realized"], **columns), last)
    assert of_measure[0, :2] == pytest.approx([m, 4e-6 + 0.95 * m], rel=0.03)


def test_garch_midas_recovers_a_weekly_driver():
    random, weeks, lags = np.random.default_rng(2), 3000, 12
    weekly, weights = lfilter([1], [1, -0.9], random.normal(0, 0.5, weeks)), (1 - np.arange(1, 13) / 13) ** 3
    known = np.repeat(weekly, 5)
    tau = np.append(1, np.exp(0.7 * np.repeat(lfilter(weights / weights.sum(), 1, weekly), 5))[:-1])
    g, shocks = 1.0, []
    for z in random.standard_normal(len(tau)):
        shocks.append(e := np.sqrt(g) * z)
        g = 0.08 + (0.04 + 0.1 * (e < 0)) * e**2 + 0.83 * g
    returns = 0.01 * np.sqrt(tau) * shocks
    history = history_of(returns**2, "close", **{"return": returns, "x_z": known})
    model = GarchMidas(span="week", lags=lags)
    assert_recovered(model, history, {"gamma": 0.1, "beta": 0.83, "x_z": 0.7, "log_w_x_z": np.log(4)})


def test_garch_midas_reverts_by_the_share_of_variance_that_skewed_falls_supply():
    shocks, g, returns = SkewStudent(seed=0).simulate([8.0, -0.5])(3000), 1.0, []
    for z in shocks:
        returns.append(e := np.sqrt(g) * z)
        g = 0.05 + (0.02 + 0.15 * (e < 0)) * e**2 + 0.82 * g
    returns, model = 0.01 * np.array(returns), GarchMidas(distribution="skewed_t")
    history = history_of(returns**2, "close", **{"return": returns})
    fit = model.fit(history, None)
    params, path = fit.parameters, model.forecast(fit, history, np.array([2999]))[0]
    draws = SkewStudent(seed=1).simulate([params["eta"], params["lambda"]])(400_000)
    falls = np.mean(draws**2 * (draws < 0))
    assert falls > 0.6
    assert (path[2] - path[1]) / (path[1] - path[0]) == pytest.approx(
        params["alpha"] + params["gamma"] * falls + params["beta"], 2e-3
    )


@pytest.mark.parametrize("asymmetric", [True, False])
def test_garch_midas_gradients_are_exact(asymmetric):
    model, random = GarchMidas(lags=6, asymmetric=asymmetric), np.random.default_rng(0)
    sample = GarchSample(random.standard_t(5, 300), 1.3, {name: random.standard_normal((6, 300)) for name in "ab"})
    space = model.parameter_space(sample.predictors)
    params = {"mu": 0.05, **dict(zip(space.bounds, space.starting_values[0], strict=True))}
    values = [
        [model.evaluate_likelihood(params | {name: params[name] + step}, sample).value for step in (1e-6, -1e-6)]
        for name in params
    ]
    assert model.evaluate_likelihood(params, sample).gradient == pytest.approx(
        np.array(values) @ [5e5, -5e5], rel=1e-5, abs=1e-4
    )


@pytest.mark.parametrize("kind", ["har", "har_wls", "harq", "shar", "har_j", "char"])
def test_the_log_form_of_a_har_is_unbiased_and_scales_with_the_data(kind):
    bars = garch_bars(1500)
    series = series_of(periods_of(bars.assign(bipower=bars["realized"] * np.linspace(0.7, 1.05, 1500))), "realized")
    small = series.assign(**{name: series[name] * 0.01 for name in series.select_dtypes(float)})
    small["quarticity"] *= 0.01
    model, origins, paths = KINDS[kind](log=True), np.arange(21, 1499), []
    for frame in (series, small):
        history = History(frame, Estimator(kind="realized"), 1)
        paths.append(model.forecast(model.fit(history, None), history, origins)[:, 0])
    assert np.mean(series["variance"][22:] / paths[0]) == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(paths[1], 0.01 * paths[0], rtol=1e-6)
    if kind == "har":
        benchmark = KINDS["log_har"]()
        np.testing.assert_array_equal(
            paths[1], benchmark.forecast(benchmark.fit(history, None), history, origins)[:, 0]
        )
