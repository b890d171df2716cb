"""The HAR family, GARCH, Realized GARCH, ARIMA and the baselines, against R, other libraries and simulations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from arch import arch_model
from scipy.optimize import approx_fprime, brentq
from simulation import daily_bars, garch_bars

from helpers import mean_qlike, periods_of, series_of, sp500, walk
from volgrid.core.errors import VolgridError
from volgrid.data.estimators import Estimator
from volgrid.models.arima import Arima
from volgrid.models.base import History
from volgrid.models.baselines import Ewma, NoChange
from volgrid.models.garch.realized_garch import RealizedGarch
from volgrid.models.garch.standard_garch import Garch, GjrGarch
from volgrid.models.har import (
    ContinuousHar,
    Har,
    HarQ,
    HarX,
    JumpHar,
    LeverageHar,
    LogHar,
    LogHarX,
    SemivarianceHar,
    WeightedHar,
)

# The columns of a path for 1, 5 and 22 steps ahead.
STEPS = [0, 4, 21]


def fit_and_forecast(model, periods, kind):
    """Fit on all the periods. Return the fit, the path from the last period, and the history."""
    history = History(series_of(periods, kind), Estimator(kind=kind), 22)
    fit = model.fit(history, None)
    return fit, model.forecast(fit, history, np.array([len(history) - 1]))[0], history


def test_har_matches_r():
    fit, *_ = fit_and_forecast(Har(), sp500(), "parkinson")
    expected = [1.07047811336e-05, 0.168411439252, 0.534054053696, 0.192169927765]
    assert list(fit.parameters.values()) == pytest.approx(expected, rel=1e-8)


def test_garch_matches_fgarch():
    fit, path, _ = fit_and_forecast(Garch(), sp500(), "close")
    estimates = [fit.parameters[name] * unit for name, unit in {"mu": 100, "omega": 1e4, "alpha": 1, "beta": 1}.items()]
    assert estimates == pytest.approx([0.052399, 0.017747, 0.102006, 0.885197], rel=0.005)
    assert 1e4 * path[STEPS] == pytest.approx([3.5428, 3.4345, 3.0319], rel=0.003)


def test_arima_matches_r():
    series = series_of(sp500(), "parkinson")
    model, history = Arima(correction=False), History(series, Estimator(kind="parkinson"), 22, floor_share=1e-9)
    fit = model.fit(history, None)
    assert [fit.parameters[name] for name in ("ar.L1", "ma.L1")] == pytest.approx([0.98203, -0.77198], abs=0.002)
    assert fit.parameters["mean"] == pytest.approx(-10.057, abs=0.03)
    path = model.forecast(fit, history, np.array([len(history) - 1]))[0]
    assert np.log(path[STEPS]) == pytest.approx([-8.726, -8.819, -9.148], abs=0.01)


@pytest.mark.parametrize("order", [(2, 0, 1), (0, 1, 1), (0, 1, 0)])
def test_arima_paths_match_statsmodels(order):
    fit, path, history = fit_and_forecast(Arima(order=order, correction=False), sp500().head(600), "parkinson")
    assert np.log(path) == pytest.approx(sm.tsa.ARIMA(history.log_variance, order=order).fit().forecast(22), abs=0.02)
    assert fit.converged


def test_gjr_paths_match_arch_and_are_scaled_to_the_estimator():
    _, path, history = fit_and_forecast(GjrGarch(), sp500().iloc[1:], "parkinson")
    plain = (
        arch_model(100 * history.returns, o=1, dist="t").fit(disp="off").forecast(horizon=22).variance.iloc[-1] / 1e4
    )
    ratio = history.variance.mean() / np.mean(history.returns**2)
    assert 0.6 < ratio < 0.75
    assert path == pytest.approx(plain.to_numpy() * ratio, rel=0.005)


def reference_winsorised_mean(values):
    """Return the mean m of the values after each is capped at max(30, n / 20) times m."""
    values = values.dropna()
    times = max(30, len(values) / 20)
    return brentq(lambda m: np.minimum(values, times * m).mean() - m, values.median(), 2 * values.mean(), xtol=1e-14)


def har_regression(model, rows, step):
    """Write out a HAR variant's regression in statsmodels. Return it, its scaled regressors, and their scales."""
    rv, floor = rows["variance"], 0.1 * rows["typical"]
    x = pd.DataFrame({lag: rv.rolling(lag).mean() for lag in model.lags})
    weights = x[model.lags[-1]].clip(lower=floor) ** -1 if isinstance(model, WeightedHar) else rv * 0 + 1
    y, logs = rv, model.log
    if logs:
        x, y = np.log(x.clip(lower=floor, axis=0)), np.log(rv.clip(lower=floor))
    if isinstance(model, LeverageHar):
        x = x.assign(**{f"r{lag}": rows["return"].rolling(lag).mean().clip(upper=0) for lag in model.lags})
    if isinstance(model, HarQ):
        x["q"] = np.sqrt(rows["quarticity"]) * rv
    if isinstance(model, SemivarianceHar):
        x = x.drop(columns=1)
        x = pd.concat([rows[["upside", "downside"]], x], axis=1)
    if isinstance(model, JumpHar):
        x["j"] = (rv - rows["bipower"]).clip(lower=0)
    if isinstance(model, ContinuousHar):
        x = pd.DataFrame({lag: rows["bipower"].rolling(lag).mean() for lag in model.lags})
    if isinstance(model, HarX):
        x["x"] = rows["x_early"]
        if rows["x_late"].count() >= min(250 + 22, len(rows)):
            x["late"] = rows["x_late"]
    scales = x.std()
    x = sm.add_constant(x / scales)
    return sm.WLS(y.shift(-step), x, weights, missing="drop"), x, np.array([1, *scales])


def reference_har_forecast(model, rows, step):
    regression, x, _ = har_regression(model, rows, step)
    result = regression.fit()
    forecast = result.predict(x.tail(1)).item()
    if not model.log:
        return forecast
    # The correction uses only the first origins: their count is rounded down to six binary digits.
    origins = len(x.dropna())
    rows = rows.head(len(rows) - origins % 2 ** (origins.bit_length() - 6))
    fitted = sm.OLS(regression.endog[: len(rows) - len(x) or None], regression.exog[: len(rows) - len(x) or None]).fit()
    return np.exp(forecast) * reference_winsorised_mean(
        rows["variance"].tail(len(fitted.resid)) / np.exp(fitted.fittedvalues)
    )


def har_periods(model):
    """Return periods with realized measures and two predictors, and an estimator that suits the model."""
    random, bars = np.random.default_rng(0), garch_bars(400)
    periods = periods_of(bars.assign(bipower=bars["realized"] * random.uniform(0.7, 1.1, 400)))
    late = np.log(periods["realized"].rolling(61).mean())
    return periods.assign(x_early=random.standard_normal(400), x_late=late), "realized" if model.measures else "close"


HARS = [Har(lags=(1, 3, 10)), LogHar(), WeightedHar(), LeverageHar(), HarQ(), SemivarianceHar()]
HARS += [JumpHar(), ContinuousHar(), HarX(), LogHarX()]


@pytest.mark.parametrize("model", HARS, ids=lambda model: type(model).__name__)
def test_har_coefficients_match_statsmodels(model):
    periods, kind = har_periods(model)
    series = series_of(periods, kind)
    regression, _, scales = har_regression(model, series, 1)
    result = regression.fit(cov_type="HAC", cov_kwds={"maxlags": 5, "use_correction": False})
    table = pd.DataFrame(model.coefficients(History(series, Estimator(kind=kind), 1)))
    assert table["estimate"].tolist() == pytest.approx((result.params / scales).tolist(), rel=1e-7, abs=0)
    assert table["standard_error"].tolist() == pytest.approx((result.bse / scales).tolist(), rel=1e-7, abs=0)


def test_coefficients_that_the_data_cannot_tell_apart_have_no_errors():
    history = History(series_of(sp500().assign(x_same=2.0), "close"), Estimator(kind="close"), 1)
    assert np.isnan([row.standard_error for row in HarX().coefficients(history)]).all()


def test_the_models_window_setting_equals_a_rolling_window_in_the_study():
    set_by_model = walk(LogHar(window=300), sp500().head(900), "close")
    set_by_study = walk(LogHar(), sp500().head(900), "close", window=300)
    np.testing.assert_allclose(set_by_model.paths, set_by_study.paths, rtol=1e-9)
    with pytest.raises(VolgridError, match="at least 73 periods"):
        Har(window=50).min_window(22)


def test_the_insanity_filter_replaces_an_implausible_forecast_by_the_windows_mean():
    plain, filtered = (
        walk(Har(window=1000, floor=1e-9, insanity_filter=on), sp500(), "parkinson", min_train=1000, max_horizon=1)
        for on in (False, True)
    )
    windows = series_of(sp500(), "parkinson")["variance"].rolling(1000)
    insane = plain.floored[:, 0] | (plain.paths[:, 0] > windows.max()[999:])
    assert insane.any()
    np.testing.assert_allclose(filtered.paths[:, 0], np.where(insane, windows.mean()[999:], plain.paths[:, 0]))


@pytest.mark.parametrize("window", [None, 200])
@pytest.mark.parametrize("model", HARS, ids=lambda model: type(model).__name__)
def test_har_family_matches_a_statsmodels_loop(model, window):
    periods, kind = har_periods(model)
    series, paths = series_of(periods, kind), walk(model, periods, kind, min_train=200, window=window).paths
    for origin, step in [(199, 1), (250, 5), (333, 22), (398, 1)]:
        expected = reference_har_forecast(model, series.iloc[: origin + 1].tail(window or origin + 1), step)
        assert paths[origin - 199, step - 1] == pytest.approx(max(expected, 0.1 * series["typical"][origin]), rel=1e-7)


def test_the_floor_does_not_decide_the_loss_of_a_negative_har_forecast():
    result, lower = (walk(Har(floor=share), sp500(), "parkinson", min_train=1000, window=1000) for share in (0.1, 1e-6))
    series = series_of(sp500(), "parkinson")[999:]
    floor = 0.1 * series["typical"].to_numpy()[:, None]
    recent = series_of(sp500(), "parkinson")["variance"].rolling(22).mean()
    rows, steps = np.nonzero(lower.floored)
    assert len(rows) > 0
    np.testing.assert_allclose(lower.paths[rows, steps], recent[999 + rows])
    np.testing.assert_array_equal(result.paths[rows, steps], lower.paths[rows, steps])
    assert (result.paths >= floor).all()


def test_naive_baselines():
    series = series_of(sp500(), "parkinson")
    assert walk(NoChange(), sp500(), "parkinson").paths[-1, 7] == series["variance"].iloc[-1]
    riskmetrics = (sp500()["return"] ** 2).ewm(alpha=0.06).mean().iloc[-1]
    assert walk(Ewma(), sp500(), "close").paths[-1] == pytest.approx(riskmetrics)


def test_arima_follows_an_autoregression_between_refits():
    logs = -9 + sm.tsa.arma_generate_sample([1, -0.9], [1], 1500, 0.3, np.random.default_rng(0).standard_normal)
    bars = daily_bars(np.exp(logs / 2) * np.resize([1, -1], 1500), np.exp(logs), 0).assign(realized=np.exp(logs))
    result = walk(Arima(refit_every=10_000), periods_of(bars), "realized")
    assert np.corrcoef(np.log(result.paths[:, 0]), logs[749:])[0, 1] > 0.99
    losses = [mean_qlike(result, series_of(periods_of(bars), "realized"), horizon) for horizon in (1, 5, 22)]
    assert losses[0] < 0.5 * losses[1] < 0.4 * losses[2]


LOG_LINEAR = {
    "omega": -0.1,
    "beta": 0.55,
    "gamma": 0.42,
    "xi": -0.4,
    "phi": 1.0,
    "tau1": -0.07,
    "tau2": 0.07,
    "sigma_u": 0.38,
}


def log_linear_step(p, log_h, z, u):
    """Return log x and the next log h of a log-linear Realized GARCH with the parameters p and the shocks z and u."""
    log_x = p["xi"] + p["phi"] * log_h + p["tau1"] * z + p["tau2"] * (z**2 - 1) + p["sigma_u"] * u
    return log_x, p["omega"] + p["beta"] * log_h + p["gamma"] * log_x


def as_periods(returns, measure):
    return pd.DataFrame({"time": pd.date_range("1950", periods=len(returns)), "return": returns, "realized": measure})


@pytest.fixture(scope="module")
def log_linear_sample():
    z, u = np.random.default_rng(1).standard_normal((2, 30_000))
    log_h, log_x = np.full(len(z) + 1, -9.0), np.empty(len(z))
    for t in range(len(z)):
        log_x[t], log_h[t + 1] = log_linear_step(LOG_LINEAR, log_h[t], z[t], u[t])
    return as_periods(z * np.exp(log_h[:-1] / 2), np.exp(log_x))


def test_realized_garch_recovers_simulated_parameters(log_linear_sample):
    fit, *_ = fit_and_forecast(RealizedGarch(), log_linear_sample, "realized")
    for name, value in LOG_LINEAR.items():
        # The constants multiply a log variance of -9, so they inherit nine times the slopes' error.
        assert fit.parameters[name] == pytest.approx(value, abs=0.2 if name in ("omega", "xi") else 0.02), name


def test_realized_garch_errors_match_the_spread_of_its_estimates(log_linear_sample):
    histories = (
        History(series_of(log_linear_sample[first : first + 750], "realized"), Estimator(kind="realized"), 1)
        for first in range(0, 30_000, 750)
    )
    table = pd.DataFrame([row for history in histories for row in RealizedGarch().coefficients(history)])
    scores = (table["estimate"] - table["parameter"].map(LOG_LINEAR)) / table["standard_error"]
    assert scores.notna().all()
    assert scores.groupby(table["parameter"]).std().to_dict() == pytest.approx(dict.fromkeys(LOG_LINEAR, 1), abs=0.35)


def test_realized_garch_path_is_the_monte_carlo_mean(log_linear_sample):
    fit, path, _ = fit_and_forecast(RealizedGarch(scale=False), log_linear_sample, "realized")
    random, log_h, means = np.random.default_rng(2), np.full(200_000, np.log(path[0])), []
    for _ in path:
        means.append(np.exp(log_h).mean())
        _, log_h = log_linear_step(fit.parameters, log_h, *random.standard_normal((2, len(log_h))))
    assert path == pytest.approx(means, rel=0.01)
    assert path[-1] > 1.1 * np.exp(np.mean(log_h))


def test_linear_realized_garch_recovers_simulated_parameters():
    random, n = np.random.default_rng(3), 30_000
    z, u, h, x = random.standard_normal(n), random.uniform(-0.4, 0.4, n), np.ones(n + 1), np.empty(n)
    for t in range(n):
        x[t] = 0.1 + 0.9 * h[t] + u[t]
        h[t + 1] = 0.05 + 0.05 * z[t] ** 2 * h[t] + 0.6 * h[t] + 0.3 * x[t]
    fit, path, _ = fit_and_forecast(
        RealizedGarch(form="linear", scale=False), as_periods(z * np.sqrt(h[:-1]), x), "realized"
    )
    params = fit.parameters
    assert [params["alpha"], params["beta"], params["gamma"], params["phi"]] == pytest.approx(
        [0.05, 0.6, 0.3, 0.9], abs=0.05
    )
    measure = params["xi"] + params["phi"] * path[:-1]
    assert path[1:] == pytest.approx(
        params["omega"] + (params["alpha"] + params["beta"]) * path[:-1] + params["gamma"] * measure
    )


def test_linear_form_on_squared_returns_is_garch_and_says_so():
    fit, _, history = fit_and_forecast(RealizedGarch(form="linear"), sp500(), "close")
    plain = arch_model(100 * history.returns, mean="Zero").fit(disp="off").params
    assert [fit.parameters["alpha"], fit.parameters["beta"]] == pytest.approx(plain.iloc[1:].tolist(), abs=0.002)
    assert "only alpha + gamma is identified" in fit.note


def test_log_linear_form_is_unbiased_on_squared_returns_with_zeros():
    periods = sp500().assign(**{"return": sp500()["return"].round(3)})
    paths = walk(RealizedGarch(refit_every=252), periods, "close", max_horizon=90).paths
    assert paths.mean(axis=0)[[0, 89]] / series_of(periods, "close")["variance"].mean() == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize(("form", "theta"), [("log_linear", [0.1, 0.3, 0.6]), ("linear", [0.1, 0.05, 0.2, 0.7])])
def test_realized_garch_gradient(form, theta):
    history = History(series_of(sp500().head(500), "parkinson"), Estimator(kind="parkinson"), 1)
    objective = RealizedGarch(form=form)._likelihood(history, 1e-4).objective
    assert objective(np.array(theta))[1] == pytest.approx(approx_fprime(theta, lambda t: objective(t)[0]), rel=1e-5)
