"""The wider GARCH family and boosting, against arch, plain loops and simulations."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from scipy.integrate import quad
from simulation import garch_bars

from helpers import mean_qlike, periods_of, series_of, sp500, walk
from volgrid.core.errors import UNSUITABLE, VolgridError
from volgrid.data.estimators import Estimator
from volgrid.data.series import typical_level
from volgrid.models.base import History
from volgrid.models.exogenous import LEFT_OUT_NOTE
from volgrid.models.garch.aparch import Aparch
from volgrid.models.garch.egarch import Egarch
from volgrid.models.garch.figarch import Figarch
from volgrid.models.garch.garch_x import GarchX
from volgrid.models.garch.realized_garch import RealizedGarch
from volgrid.models.garch.standard_garch import Garch, GjrGarch
from volgrid.models.har import HarX, LogHar
from volgrid.models.learners.boosting import Boosting

RETURNS = sp500()["return"].to_numpy()[-1500:]
# The arguments of `arch_model` for each class.
ARCH_ARGUMENTS = {
    Garch: {},
    GjrGarch: {"o": 1},
    Egarch: {"vol": "EGARCH", "o": 1},
    Figarch: {"vol": "FIGARCH"},
    Aparch: {"vol": "APARCH", "o": 1},
}


def history_of(returns, **predictors):
    squares = {"variance": returns**2, "single": returns**2, "typical": typical_level(returns**2)}
    return History(pd.DataFrame({"return": returns, **squares, **predictors}), Estimator(kind="close"), 22)


def last_path(model, history):
    fit = model.fit(history, None)
    assert fit.converged
    return fit, model.forecast(fit, history, np.array([len(history) - 1]))[0]


@cache
def arch_result(kind, distribution):
    """Return arch's fit of the same model, on returns in percent."""
    return arch_model(100 * RETURNS, dist=distribution.replace("ed_", ""), **ARCH_ARGUMENTS[kind]).fit(disp="off")


@pytest.mark.parametrize("distribution", ["normal", "t", "skewed_t", "ged"])
@pytest.mark.parametrize("kind", ARCH_ARGUMENTS)
def test_the_next_variance_matches_arch(kind, distribution):
    _, path = last_path(kind(distribution=distribution), history_of(RETURNS))
    expected = arch_result(kind, distribution).forecast().variance.iloc[-1, 0]
    # APARCH's likelihood is so flat in delta that two searches stop at different points.
    assert 1e4 * path[0] == pytest.approx(expected, rel=0.02 if kind is Aparch else 0.005)


def test_figarch_paths_match_arch_from_every_origin():
    history = history_of(RETURNS)
    paths = Figarch().forecast(Figarch().fit(history, None), history, np.array([100, 1200, 1499]))
    expected = arch_result(Figarch, "normal").forecast(horizon=22, start=0).variance.loc[[100, 1200, 1499]]
    np.testing.assert_allclose(1e4 * paths, expected, rtol=0.005)


def egarch_step(p, h, z):
    """Return the next variance from the parameters p, the variance h and the shock z."""
    return np.exp(p["omega"] + p["alpha"] * (abs(z) - np.sqrt(2 / np.pi)) + p["gamma"] * z + p["beta"] * np.log(h))


def aparch_step(p, h, z):
    growth = p["alpha"] * (abs(z) - p["gamma"] * z) ** p["delta"] + p["beta"]
    return (p["omega"] + growth * h ** (p["delta"] / 2)) ** (2 / p["delta"])


@pytest.mark.parametrize(("kind", "step"), [(Egarch, egarch_step), (Aparch, aparch_step)])
def test_a_path_is_the_mean_of_a_simulation_from_the_residuals(kind, step):
    fit, path = last_path(kind(distribution="t"), history_of(RETURNS))
    random, h, means = np.random.default_rng(0), np.full(200_000, path[0]), []
    for _ in path:
        means.append(h.mean())
        h = step(fit.parameters, h, random.choice(arch_result(kind, "t").std_resid, len(h)))
    assert path == pytest.approx(means, rel=0.015)
    assert path[-1] > 1.2 * np.median(h)


def test_skewed_shocks_change_the_persistence_of_gjr():
    params = GjrGarch(distribution="skewed_t").fit(history_of(RETURNS), None).parameters
    shocks = arch_result(GjrGarch, "skewed_t").model.distribution

    def density(z):
        return np.exp(shocks.loglikelihood([params["eta"], params["lambda"]], np.array([z]), np.ones(1)))

    falls = quad(lambda z: z**2 * density(z), -np.inf, 0)[0]
    assert falls > 0.52
    assert params["persistence"] == pytest.approx(params["alpha"] + falls * params["gamma"] + params["beta"], rel=1e-6)


@pytest.mark.parametrize(
    "model", [Egarch(), Figarch(), Aparch(), GarchX(), Boosting()], ids=lambda model: type(model).__name__
)
def test_a_path_does_not_depend_on_the_other_origins(model):
    history = history_of(RETURNS[:500], x_any=np.sin(np.arange(500) / 9))
    fit = model.fit(history, None)
    together = model.forecast(fit, history, np.arange(100, 500))
    np.testing.assert_allclose(model.forecast(fit, history, np.array([300])), together[[200]], rtol=1e-12)


def test_egarch_stays_near_the_returns_after_huge_moves():
    fit = Egarch().fit(history_of(RETURNS), None)
    later = history_of(np.concatenate([RETURNS, [0.3, 0.3, 0.3, -0.3], RETURNS[:50]]))
    paths = Egarch().forecast(fit, later, np.arange(1500, 1554))
    assert 1e-7 < paths.min() < paths.max() < 10


def table_of(coefficients):
    return pd.DataFrame(coefficients).set_index("parameter")


@pytest.mark.parametrize(("kind", "distribution"), [(Garch, "normal"), (Garch, "t"), (Figarch, "normal")])
def test_coefficients_match_archs_in_raw_units(kind, distribution):
    table = table_of(kind(distribution=distribution).coefficients(history_of(RETURNS)))
    result, units = arch_result(kind, distribution), np.array([100, 1e4, 1, 1, 1])[: len(table)]
    assert (table["estimate"] * units).tolist() == pytest.approx(result.params.tolist(), rel=0.01, abs=1e-3)
    assert (table["standard_error"] * units).tolist() == pytest.approx(result.std_err.tolist(), rel=0.02)


def test_egarch_errors_are_in_raw_units_and_ignore_the_kink_in_the_mean():
    returns = sp500()["return"].to_numpy()[1:]
    errors = table_of(Egarch().coefficients(history_of(returns)))["standard_error"]
    result = arch_model(100 * returns, **ARCH_ARGUMENTS[Egarch]).fit(disp="off")
    # Raw omega is omega + (1 - beta) log(1e-4).
    slopes = np.array([0, 1, 0, 0, np.log(1e4)])
    assert errors["omega"] == pytest.approx(np.sqrt(slopes @ result.param_cov @ slopes), rel=0.15)
    weighted_mean_error = np.sum((result.conditional_volatility / 100) ** -2) ** -0.5
    assert errors["mu"] == pytest.approx(weighted_mean_error, rel=0.25)


def test_an_estimate_on_its_bound_has_no_error():
    table = table_of(GjrGarch().coefficients(history_of(sp500()["return"].to_numpy()[1:])))
    assert table.loc["alpha", "estimate"] < 1e-6
    assert table.index[table["standard_error"].isna()].tolist() == ["alpha"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [*ARCH_ARGUMENTS, GarchX, RealizedGarch])
def test_coefficients_never_raise(kind):
    for returns in (np.zeros(200), np.resize([0.01, -0.01], 200), np.append(np.zeros(199), 0.5)):
        for coefficient in kind().coefficients(history_of(returns, x_flat=np.ones(200))):
            assert not coefficient.standard_error < 0


TRUE_X = {"omega": 2e-5, "alpha": 0.06, "beta": 0.7, "x_fear": 2.0}


def garch_x_step(h, x, z, noise):
    """Return the next variance h and the next value of the predictor x, which is an AR(1) around 3."""
    h = TRUE_X["omega"] * np.exp(TRUE_X["x_fear"] * (x - 3)) + (TRUE_X["alpha"] * z**2 + TRUE_X["beta"]) * h
    return h, 3 + 0.97 * (x - 3) + 0.07 * noise


@cache
def garch_x_sample():
    z, noise = np.random.default_rng(4).standard_normal((2, 20_000))
    h, x = np.full(len(z) + 1, 1e-4), np.full(len(z) + 1, 3.0)
    for t in range(len(z)):
        h[t + 1], x[t + 1] = garch_x_step(h[t], x[t], z[t], noise[t])
    return z * np.sqrt(h[:-1]), x[:-1], h


def test_garch_x_recovers_simulated_parameters_and_their_mean_path():
    returns, x, variances = garch_x_sample()
    history = history_of(returns, x_fear=x)
    table = table_of(GarchX().coefficients(history))
    for name, value in TRUE_X.items():
        assert abs(table.loc[name, "estimate"] - value) < 3 * table.loc[name, "standard_error"] < 0.5 * value
    origin, random, means = int(np.argsort(x)[19_000]), np.random.default_rng(5), []
    path = GarchX().forecast(GarchX().fit(history, None), history, np.array([origin]))[0]
    h, fear = np.full(50_000, variances[origin + 1]), x[origin] + np.zeros(50_000)
    fear = garch_x_step(h, fear, 0, random.standard_normal(len(h)))[1]
    for _ in path:
        means.append(h.mean())
        h, fear = garch_x_step(h, fear, *random.standard_normal((2, len(h))))
    assert path == pytest.approx(means, rel=0.08)


def test_garch_x_is_garch_until_a_late_predictor_has_enough_periods():
    returns, x, _ = (values[:1000] for values in garch_x_sample())
    fit, path = last_path(GarchX(), history_of(returns, x_fear=np.where(np.arange(1000) < 900, np.nan, x)))
    assert path == pytest.approx(last_path(Garch(), history_of(returns))[1], rel=1e-3)
    assert fit.note == LEFT_OUT_NOTE
    fit, _ = last_path(GarchX(), history_of(returns, x_fear=np.where(np.arange(1000) < 300, np.nan, x)))
    assert (fit.parameters, fit.note) == (
        last_path(GarchX(), history_of(returns[300:], x_fear=x[300:]))[0].parameters,
        "",
    )


@pytest.mark.parametrize("model", [GarchX(), HarX()], ids=["garch_x", "har_x"])
def test_a_model_of_predictors_refuses_to_run_without_one(model):
    with pytest.raises(VolgridError, match="`predictors`") as error:
        walk(model, periods_of(garch_bars(800)), "close")
    assert error.value.notices[0].kind == UNSUITABLE


def test_boosting_learns_a_pattern_that_log_har_cannot():
    periods = periods_of(garch_bars(1500))
    warning = np.random.default_rng(0).random(1500) < 0.3
    periods = periods.assign(x_warning=1.0 * warning, realized=periods["realized"] * np.roll(1 + 2 * warning, 1))
    boosted, blind, plain = (
        mean_qlike(walk(model, periods, "realized", min_train=1000, max_horizon=2), series_of(periods, "realized"))
        for model in (Boosting(), Boosting(use_predictors=False), LogHar())
    )
    assert boosted < 0.6 * plain
    assert blind == pytest.approx(plain, rel=0.1)


def test_boosting_depends_on_its_seed_alone():
    history = history_of(RETURNS[:600])
    first, again, other = (last_path(Boosting(seed=seed), history)[1] for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
