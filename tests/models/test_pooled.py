"""The model `pooled`: its network, its pretrained weights, newly listed assets, and its forecasts out to a year."""

import pickle
import subprocess
import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from simulation import daily_bars, garch_bars, garch_returns

import volgrid
from helpers import OHLC, periods_of, series_of, sp500
from volgrid.cli.train import train
from volgrid.core.errors import VolgridError
from volgrid.data.estimators import Estimator
from volgrid.engine import panel_training
from volgrid.engine.lookahead_audit import OtherAsset, find_lookahead
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.panel_harness import build_panel
from volgrid.engine.panel_training import panel_walks, walk_asset
from volgrid.engine.walk import WindowSpec
from volgrid.models.pooled import network
from volgrid.models.pooled.pooled_model import Pooled
from volgrid.models.pooled.vintages import SHIPPED_WEIGHTS, Vintages, train_vintages

CLOSE, WINDOW_SPEC = Estimator(kind="close"), WindowSpec(300, None, 5)
SMALL = {"min_train": 300, "max_horizon": 5, "horizons": [1, 5], "estimators": ["close"]}
QUICK = Pooled(steps=100)


@cache
def periods(seed, n=700):
    return periods_of(garch_bars(n, seed)[OHLC])


def panel(tables, model=QUICK):
    series = {name: series_of(table, "close") for name, table in tables.items()}
    return build_panel(model, series, dict.fromkeys(series), CLOSE, 5)


def long_frame(count, n=700):
    return pd.concat([garch_bars(n, seed)[OHLC].assign(symbol=f"s{seed}") for seed in range(count)])


def forecasts(prices, models, **settings):
    rows = volgrid.backtest(prices, models=models, **SMALL | {"test_start": "1900-01-01"} | settings).forecasts
    return rows.pivot(index=["asset", "horizon", "origin"], columns="model", values="forecast")


def test_the_gradient_is_that_of_the_loss():
    random = np.random.default_rng(0)
    weights, spans = random.normal(0, 0.05, network.WEIGHT_COUNT), len(network.SPANS)
    shapes = (9, network.INPUTS), (9, spans, network.DAY_INPUTS)
    batch = network.PooledExamples(
        *(random.normal(0, 0.5, shape) for shape in shapes), random.exponential(1, (9, spans))
    )

    def loss(weights):
        logs = network.ForwardPass.of(weights, batch.inputs).log_ratios(batch.day_inputs)
        return np.mean((batch.labels * np.exp(-logs) + logs) @ network.SPAN_WEIGHTS)

    for first, end in zip([0, *network.LAYER_ENDS], network.LAYER_ENDS, strict=False):
        move = np.zeros(network.WEIGHT_COUNT)
        move[first:end] = random.normal(0, 1e-6, end - first)
        assert 2 * network.loss_gradient(weights, batch) @ move == pytest.approx(
            loss(weights + move) - loss(weights - move)
        )


def test_the_shipped_weights_are_small_plain_and_yearly():
    vintages = Vintages.load(SHIPPED_WEIGHTS)
    assert SHIPPED_WEIGHTS.stat().st_size < 2e6
    assert np.isfinite(vintages.weights).all()
    assert set(np.diff(vintages.dates.astype("M8[M]")).astype(int)) == {12}


def test_a_lone_asset_needs_neither_training_nor_tensorflow():
    code = """
import sys, volgrid, volgrid.models.pooled.pooled_model
from arch.data import sp500
volgrid.models.pooled.pooled_model.train_network = None
print(*set(volgrid.forecast(sp500.load())["model"]), *{"tensorflow", "keras"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["pooled"]


def test_on_one_real_asset_pooled_beats_the_benchmark():
    results = volgrid.backtest(sp500(), estimators=["close", "parkinson"], test_start="2005-01-01")
    ratios = results.tables["leaderboard"].query("group == 'overall'").set_index("model")["qlike_ratio"]
    assert ratios["pooled"] < 0.975


def test_each_origin_uses_the_latest_vintage_and_none_before_the_first(tmp_path):
    def constant(*ratios):
        """Return a model whose vintages of 2003 and 2004 forecast these multiples of the level."""
        weights = np.zeros((2, network.WEIGHT_COUNT))
        for vintage, ratio in zip(weights, ratios, strict=True):
            network.LayerWeights.views_of(vintage).output_bias[: len(network.SPANS)] = np.log(ratio)
        Vintages(np.array(["2003", "2004"], "M8[us]"), weights).save(path := tmp_path / f"{ratios}.npz")
        return {"kind": "pooled", "path": str(path)}

    models = {"low": constant(1, 1), "high": constant(2, 4), "blend": "blend"}
    one_step = forecasts(garch_bars(1000)[OHLC], models).xs(1, level="horizon").droplevel("asset")
    np.testing.assert_allclose(one_step["high"][:"2002"], one_step["blend"][:"2002"])
    ratios = (one_step["high"] - 0.35 * one_step["blend"]) / (one_step["low"] - 0.35 * one_step["blend"])
    np.testing.assert_allclose(ratios["2003"], 2)
    np.testing.assert_allclose(ratios["2004":], 4)


def test_a_vintage_knows_nothing_of_its_own_year():
    def weights(change):
        tables = {str(seed): periods(seed, 900).copy() for seed in range(26)}
        for table in tables.values():
            table.loc[table["time"] >= change, "return"] *= 3
        return train_vintages([panel(tables)], steps=5)

    plain, later, earlier = map(weights, ("2100", "2003-01-01", "2002-12-31"))
    assert plain.dates.astype("M8[Y]").astype(str).tolist() == ["2003", "2004", "2005"]
    assert (plain.weights == later.weights).all(axis=1).tolist() == [True, False, False]
    assert (plain.weights[0] != earlier.weights[0]).any()


@pytest.mark.parametrize(("model", "window"), [(QUICK, None), (QUICK, 300), (Pooled(steps=9, pretrained=False), None)])
def test_learning_from_a_panel_does_not_look_ahead(model, window):
    others = {str(seed): OtherAsset(periods(seed)[30 * seed * (seed > 9) :], seed % 2 == 0) for seed in range(1, 14)}
    assert find_lookahead(ModelSpec.from_model(model), periods(0), CLOSE, WindowSpec(300, window, 5), others) is None


@pytest.mark.parametrize("window_spec", [WINDOW_SPEC, WindowSpec(300, 280, 5)], ids=["expanding", "rolling"])
def test_pooled_resumes_and_depends_on_neither_names_nor_order(monkeypatch, window_spec):
    def resume(assets, earlier=None, members=None):
        training = pickle.loads(pickle.dumps(panel_training.train(QUICK, assets, window_spec, earlier)))
        return (training, assets), {
            name: walk_asset(QUICK, training, assets.single_asset(name), window_spec, (members or {}).get(name))
            for name in assets
        }

    def tables(days, scale=1.0):
        bars = {f"s{seed}": garch_bars(700, seed)[OHLC][462 * (seed == 10) : days] for seed in range(11)}
        return {
            name: periods_of(table.assign(**{price: scale * table[price] for price in OHLC[1:]}))
            for name, table in bars.items()
        }

    fits, fit_all = [], Pooled.fit_all
    monkeypatch.setattr(
        Pooled, "fit_all", lambda model, assets, dates: fits.extend(dates) or fit_all(model, assets, dates)
    )
    latest = first = resume(panel(tables(521)))
    for days in range(522, 525):
        latest = resume(panel(tables(days, days / 700)), *latest)
    assert len(fits) == 2
    corrected = tables(525)
    corrected["s1"].loc[400, "return"] *= 2
    # The assets' own walks may be older than the last training, as after a run that was stopped.
    _, members = resume(panel(corrected), latest[0], first[1])
    assert len(fits) == 3
    fresh = panel_walks(QUICK, panel({name.upper(): table for name, table in reversed(corrected.items())}), window_spec)
    for name, member in members.items():
        np.testing.assert_allclose(member.walk.paths, fresh[name.upper()].paths, rtol=1e-9)


@pytest.mark.parametrize("assets", [1, 12])
def test_pooled_learns_a_predictor(assets):
    random, tables = np.random.default_rng(0), {}
    for seed in range(assets):
        logs = random.normal(0, 0.8, 2001)
        variances = 1e-4 * np.exp(logs[:-1])
        bars = daily_bars(random.normal(0, np.sqrt(variances)), variances, seed)[OHLC]
        tables[str(seed)] = periods_of(bars).assign(x_tomorrow=logs[1:] / 2)
    for model, low, high in ((Pooled(use_predictors=False), -0.2, 0.2), (Pooled(), 0.6, 1)):
        paths = panel_walks(model, panel(tables, model), WindowSpec(1800, None, 5))[str(seed)].paths
        assert low < np.corrcoef(np.log(paths[:, 0]), logs[-len(paths) :])[0, 1] < high


@pytest.mark.parametrize(("periods", "estimator"), [(60, "close"), (100, "parkinson"), (400, "close")])
def test_a_newly_listed_asset_alone_gets_a_forecast(periods, estimator):
    rows = [volgrid.forecast(garch_bars(periods + 1, seed)[OHLC], estimator=estimator).iloc[0] for seed in range(6)]
    truth = [np.sqrt(260 * garch_returns(periods + 2, seed)[1][-1]) for seed in range(6)]
    assert np.abs(np.log(np.divide([row["volatility"] for row in rows], truth))).mean() < 0.15
    assert ("An interval over 1 period needs" in rows[0]["warnings"]) == np.isnan(rows[0]["low"]) == (periods < 400)


def test_a_newly_listed_asset_keeps_its_own_ratio_of_returns_to_ranges():
    young = garch_bars(700, 9)[OHLC].tail(80).assign(symbol="young")
    wide = young.assign(**{name: young["close"] * (young[name] / young["close"]) ** 1.4 for name in ("high", "low")})
    rows = [
        volgrid.forecast(pd.concat([long_frame(3), prices]), **SMALL | {"estimators": ["parkinson"]})
        for prices in (young, wide)
    ]
    plain, widened = (outlook.query("asset == 'young'").iloc[0] for outlook in rows)
    assert widened["factor"] < 0.6 * plain["factor"]
    assert widened["volatility"] == pytest.approx(plain["volatility"], rel=0.15)


def test_a_short_history_and_a_far_horizon_raise_no_numerical_warning():
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        assert (
            volgrid.backtest(
                garch_bars(600)[OHLC], models=["pooled"], benchmark="pooled", min_train=100, max_horizon=252
            )
            .outlook["volatility"]
            .notna()
            .all()
        )


def test_a_shorter_history_is_refused():
    with pytest.raises(VolgridError, match="59 periods, where pooled needs 60"):
        volgrid.forecast(garch_bars(60)[OHLC])


@pytest.mark.parametrize("spacing", ["h", "W"])
def test_where_the_periods_are_not_days_blend_forecasts_alone(spacing):
    settings = {"period": "hour"} if spacing == "h" else {}
    prices = garch_bars(500)[OHLC].assign(time=pd.date_range("2010", periods=500, freq=spacing))
    pooled, blend = (volgrid.forecast(prices, model, **settings) for model in ("pooled", "blend"))
    pd.testing.assert_frame_equal(pooled.drop(columns="model"), blend.drop(columns="model"))
    named = volgrid.forecast(prices, {"kind": "pooled", "path": str(SHIPPED_WEIGHTS)}, **settings)
    assert named["warnings"].str.contains("weights of `path` are not for these periods").all()
    with pytest.raises(VolgridError, match=r"too short: 149 periods.*neither pretrained weights.*about 200"):
        volgrid.forecast(prices[:150], **settings)


def test_weights_are_trained_from_a_file_and_used(tmp_path):
    long_frame(30).to_parquet(prices := tmp_path / "p.parquet")
    train([prices], {}, None, weights := tmp_path / "w.npz", steps=150)
    models = {"trained": {"kind": "pooled", "path": str(weights), "with_blend": False}, "ewma": "ewma"}
    one_step = forecasts(garch_bars(1500, 99)[OHLC], models).xs(1, level="horizon").tail(600)
    errors = np.log(one_step.div(garch_returns(1500, 99)[1][-600:], axis=0)).abs().mean()
    assert errors["trained"] < min(errors["ewma"], 0.15)
    with pytest.raises(VolgridError, match="exists already"):
        train([prices], {}, None, weights, steps=1)
    long_frame(2).to_parquet(prices)
    with pytest.raises(VolgridError, match="needs 10,240 examples"):
        train([prices], {}, None, tmp_path / "few.npz", steps=1)


def test_a_file_that_holds_no_weights_is_refused(tmp_path):
    (tmp_path / "pickled.npz").write_bytes(pickle.dumps([1]))
    np.save(tmp_path / "array.npy", np.ones(3))
    np.savez(tmp_path / "other.npz", format=0, dates=np.array(["2003"], "M8[D]"), weights=np.ones((1, 3)))
    causes = {"pickled.npz": "not a file that", "array.npy": "not a file that", "other.npz": "another release"}
    for name, cause in (causes | {"none.npz": "there is no file"}).items():
        with pytest.raises(VolgridError, match=cause):
            volgrid.forecast(garch_bars(400)[OHLC], {"kind": "pooled", "path": str(tmp_path / name)})


@pytest.mark.parametrize("model", ["blend", "pooled"])
class TestForecastsForAYear:
    @staticmethod
    def volatilities(model, variances, seed):
        """Return the forecasts for a day and a year, relative to a daily volatility of 1%."""
        returns = np.random.default_rng(seed).normal(0, np.sqrt(variances))
        rows = volgrid.forecast(daily_bars(returns, variances, seed)[OHLC], model, horizons=[1, 252])
        return rows.groupby("horizon")["volatility"].first() / np.sqrt(260e-4)

    def test_a_constant_variance_is_forecast_to_stay(self, model):
        ratios = [self.volatilities(model, np.full(2000, 1e-4), seed)[252] for seed in range(4)]
        assert np.mean(ratios) == pytest.approx(1, abs=0.04)

    def test_a_crisis_is_forecast_to_fade(self, model):
        ratios = self.volatilities(model, np.append(garch_returns(2000, 0)[1], np.geomspace(2e-4, 25e-4, 25)), 0)
        assert ratios[1] > 2.5
        assert 1.1 < ratios[252] < 0.65 * ratios[1]

    def test_the_first_steps_do_not_depend_on_the_last(self, model):
        short, long = (
            volgrid.forecast(garch_bars(1200)[OHLC], model, horizons=[1, 22], max_horizon=n) for n in (22, 252)
        )
        np.testing.assert_allclose(short["volatility"], long["volatility"], rtol=1e-9)
