"""Which predictors and event calendars each model uses, how the tables report that, and scikit-learn regressors."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from simulation import daily_bars
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor

import volgrid
from helpers import run_jobs, run_update, table, write_study
from volgrid.api.arguments import prepare
from volgrid.core.errors import VolgridError
from volgrid.engine.lookahead_audit import find_lookahead

DAYS = 1300
SMALL = {"estimators": ["parkinson"], "horizons": [1], "max_horizon": 5, "min_train": 600, "test_start": "1900-01-01"}


@cache
def market(seed=0):
    """Return prices, a predictor of tomorrow's variance, a predictor that is noise, and the dates of events."""
    random = np.random.default_rng(seed)
    state = lfilter([1], [1, -0.8], random.normal(0, 0.5, DAYS + 1))
    variance = 1e-4 * np.exp(state[:-1]) * np.where(np.arange(DAYS) % 40 == 20, 6, 1)
    prices = daily_bars(np.sqrt(variance) * random.standard_normal(DAYS), variance, seed)[
        ["time", "open", "high", "low", "close"]
    ]
    signal, noise = (
        pd.DataFrame({"time": prices["time"], "close": values}) for values in (state[1:], random.normal(size=DAYS))
    )
    return prices, signal, noise, pd.DataFrame({"date": prices["time"][20::40]})


def exogenous_settings():
    """Return a study's settings with both predictors and the calendar of `market`."""
    _, signal, noise, dates = market()
    predictors = [
        {"name": name, "path": frame, "log": False, "lag": 0} for name, frame in (("iv", signal), ("noise", noise))
    ]
    return {"predictors": predictors, "events": [{"name": "results", "path": dates}], **SMALL}


def forecasts_of(results, model):
    return results.forecasts.query("model == @model")["forecast"].to_numpy()


@pytest.mark.parametrize("kind", ["log_har_x", "lasso", "random_forest", "boosting", "blend", "rnn"])
def test_importance_finds_the_useful_inputs_and_is_the_loss_without_them(kind):
    base = {"kind": kind, "use_predictors": True, "use_events": True} | (
        {"lookback": 22, "epochs": 2} if kind == "rnn" else {}
    )
    results = volgrid.backtest(
        market()[0],
        models={"all": base, "less": base | {"use_predictors": "noise"}},
        importance=["all"],
        **exogenous_settings(),
    )
    importance = results.tables["importance"].set_index("input")
    losses = results.tables["losses"].set_index("model")["qlike"]
    assert importance.at["iv", "importance"] > 0.1 and importance.at["results", "importance"] > 0.03
    assert abs(importance.at["noise", "importance"]) < 0.04
    assert importance.at["iv", "importance"] == pytest.approx(1 - losses["all"] / losses["less"])
    assert ("mean_5" in importance.index) == (kind in ("log_har_x", "lasso", "random_forest"))


@pytest.mark.parametrize("kind", ["log_har_x", "ridge", "boosting", "blend", "garch_x", "garch_midas"])
def test_an_input_that_is_not_chosen_changes_nothing(kind):
    settings = exogenous_settings()
    no_events = {} if kind.startswith("garch") else {"use_events": False}
    chosen = volgrid.backtest(
        market()[0], models={"m": {"kind": kind, "use_predictors": ["iv"], **no_events}}, **settings
    )
    alone = volgrid.backtest(market()[0], models={"m": kind}, predictors=settings["predictors"][:1], **SMALL)
    np.testing.assert_array_equal(forecasts_of(chosen, "m"), forecasts_of(alone, "m"))
    assert chosen.tables["coefficients"].equals(alone.tables["coefficients"])


@pytest.mark.parametrize("estimator", ["parkinson", "yang_zhang"])
def test_events_are_taken_out_and_put_back_without_bias_or_look_ahead(estimator):
    settings = exogenous_settings() | {
        "estimators": [estimator],
        "predictors": [],
        "models": ["log_har_x"],
        "horizons": [1, 5],
    }
    results, run = volgrid.backtest(market()[0], **settings), prepare(market()[0], settings)
    rows = results.forecasts.query("model == 'log_har_x'")
    on_the_day = rows[rows["target_time"].isin(market()[3]["date"])]
    assert (on_the_day["realized"] / on_the_day["forecast"]).mean() == pytest.approx(1, abs=0.3)
    assert (rows["realized"] / rows["forecast"]).mean() == pytest.approx(1, abs=0.08)
    assert (results.tables["importance"]["importance"] > 0).all()
    study = run.study
    assert (
        find_lookahead(
            study.models["log_har_x"],
            run.data.periods("prices"),
            study.estimators[estimator],
            study.settings.window_spec,
        )
        is None
    )


def test_the_tables_and_the_verdict_state_each_models_inputs():
    models = [
        {"name": "lasso", "use_predictors": ["iv"], "use_events": "false"},
        {"name": "har", "window": 500},
        "blend",
    ]
    results = volgrid.backtest(market()[0], models=models, importance=False, **exogenous_settings())
    stated = results.tables["specifications"].set_index("model")[["inputs", "window", "refit_every", "settings"]]
    assert stated.loc["lasso"].tolist() == ["variance, iv", "expanding", 126, "use_predictors: [iv], use_events: false"]
    assert stated.loc["har"].tolist() == ["variance", "500", 1, "window: 500"]
    assert stated.at["blend", "inputs"] == "variance, ranges, returns, iv, noise, results"
    assert (
        "on iv, noise and results; lasso used the data on iv; har and log_har used no outside data." in results.verdict
    )
    assert "importance" not in results.tables
    alike = volgrid.backtest(market()[0], models=["blend", "log_har_x"], benchmark="log_har_x", **exogenous_settings())
    assert "different inputs" not in alike.verdict


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"name": "lasso", "use_predictors": ["iw"]}, "use_predictors: unknown name 'iw'; choose from iv, noise"),
        ({"name": "blend", "use_events": "result"}, "did you mean 'results'"),
        ({"name": "blend", "use_events": 2}, "true, false or a list"),
        ({"kind": "sklearn.svm:SVR", "c": 3}, "unexpected keyword argument 'c'"),
        ({"kind": "os:system"}, "no scikit-learn regressor system"),
        ({"kind": "nowhere:Thing"}, "nowhere cannot be imported"),
        (LogisticRegression(), "classifier"),
    ],
)
def test_a_mistaken_entry_is_refused(model, message):
    with pytest.raises(VolgridError, match=message):
        prepare(market()[0], {"models": [model], **exogenous_settings()})


@pytest.mark.parametrize("wide", [False, True])
def test_each_symbol_gets_its_own_predictor_from_one_file(wide):
    prices = pd.concat(market(seed)[0].assign(symbol=name) for seed, name in enumerate("ABC"))
    values = pd.concat(market(seed)[1].assign(symbol=name) for seed, name in enumerate("ab"))
    values = (
        values.pivot(index="time", columns="symbol", values="close") if wide else values.rename(columns={"close": "iv"})
    )
    settings = {"predictors": [{"name": "iv", "path": values, "log": False, "lag": 0}], "models": ["ridge"], **SMALL}
    run, results = prepare(prices, settings), volgrid.backtest(prices, **settings)
    np.testing.assert_array_equal(run.data.periods("B")["x_iv"], market(1)[1]["close"])
    assert results.tables["specifications"]["note"].iloc[-1] == "Only 2 of 3 assets have iv."
    assert results.tables["notices"].query("kind == 'no_predictor'")["asset"].tolist() == ["C"]
    with pytest.raises(VolgridError, match="none is an asset's"):
        prepare(prices.query("symbol == 'C'"), settings)
    lone = settings["predictors"][0] | {"path": market()[1].assign(symbol="A")}
    with pytest.raises(VolgridError, match="holds only A"):
        prepare(prices, {"predictors": [lone]})
    assert "x_iv" in prepare(prices, {"predictors": [lone | {"symbol": "A"}]}).data.periods("C")


def test_any_regressor_works_by_object_or_by_path_and_is_left_unfitted():
    regressor, prices = BayesianRidge(alpha_1=1e-3), market()[0]
    models = {"object": regressor, "path": {"kind": "sklearn.linear_model:BayesianRidge", "alpha_1": "1e-3"}}
    models |= {"pipeline": make_pipeline(StandardScaler(), BayesianRidge(alpha_1=1e-3))}
    results = volgrid.backtest(prices, models=models, **SMALL)
    np.testing.assert_array_equal(forecasts_of(results, "object"), forecasts_of(results, "path"))
    np.testing.assert_allclose(forecasts_of(results, "pipeline"), forecasts_of(results, "path"), rtol=0.05)
    assert results.tables["losses"]["qlike_ratio"].to_numpy() == pytest.approx(1, abs=0.03)
    assert not hasattr(regressor, "coef_")
    assert volgrid.forecast(prices, ExtraTreeRegressor()).equals(volgrid.forecast(prices, ExtraTreeRegressor()))


@pytest.mark.parametrize("model", [KNeighborsRegressor(50, weights="distance"), ExtraTreeRegressor()])
def test_a_regressor_that_memorises_its_window_is_still_corrected_to_a_mean(model):
    rows = volgrid.backtest(market()[0], models={"memoriser": model}, **SMALL | {"estimators": ["close"]}).forecasts
    rows = rows[rows["model"] == "memoriser"]
    assert (rows["realized"] / rows["forecast"]).mean() == pytest.approx(1, abs=0.2)
    assert rows["realized"].mean() / rows["forecast"].mean() == pytest.approx(1, abs=0.2)


def test_a_predictor_that_starts_too_late_is_reported_as_unused():
    late = {"name": "iv", "path": market()[1].tail(200), "log": False}
    tables = volgrid.backtest(market()[0], models=["ridge"], predictors=[late], **SMALL).tables
    assert tables["importance"]["note"].tolist() == ["no fit used it"]
    assert "was left out" in tables["specifications"]["note"].iloc[-1]


def test_a_study_keeps_the_walks_behind_importance_and_an_update_makes_none(tmp_path):
    prices, signal, _, _ = market()
    prices.to_csv(tmp_path / "a.csv", index=False)
    signal.to_csv(tmp_path / "iv.csv", index=False)
    tuned = {"name": "svr", "kind": "sklearn.svm:LinearSVR", "candidates": [{"C": 0.1}, {"C": 0.01}]}
    study = write_study(tmp_path, models=[tuned], predictors=[{"name": "iv", "log": False, "lag": 0}], min_train=1000)
    run_update(study)
    assert run_jobs(study) == [("a", "regressor")] * 2
    assert table(tmp_path, "importance")[["model", "input"]].to_numpy().tolist() == [["svr", "iv"]]
    assert run_jobs(study) == []
