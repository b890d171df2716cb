"""Realized measures on simulated trades and by hand, and a user's own columns of measures."""

import numpy as np
import pandas as pd
import pytest
from simulation import garch_bars

import volgrid
from volgrid.api.arguments import prepare
from volgrid.core.errors import VolgridError

MEASURES = ["realized", "subsampled", "kernel", "two_scale", "medrv", "minrv", "bipower"]


def series_by_measure(prices, measures, **settings):
    """Map each estimator's name to its variances, or to the notice that says why it has none."""
    entries = [{"name": name, "kind": "realized", **options} for name, options in measures.items()]
    data = prepare(prices, {"estimators": entries, **settings}).data
    [facts] = data.assets.values()
    return {name: data.series(facts.name, name)["variance"].to_numpy() for name in facts.series} | facts.faults


def trades(days=40, every=10, noise=0.0, jump=0.0):
    """Return a price every so many seconds. Each day's variance is 1e-4, before any noise or jump."""
    random, count = np.random.default_rng(0), 23400 // every
    times = pd.bdate_range("2020-01-06 09:30", periods=days, normalize=False).to_numpy()[:, None]
    times = times + (np.arange(count) * every).astype("timedelta64[s]")
    returns = random.normal(0, 0.01 / np.sqrt(count), times.shape)
    returns[:, count // 2] += jump
    return pd.DataFrame(
        {"time": times.ravel(), "price": 100 * np.exp(returns.cumsum() + random.normal(0, noise, times.size))}
    )


def means(prices, **options):
    """Return each measure's mean as a multiple of the true variance."""
    variances = series_by_measure(
        prices, {name: {"measure": name, **options} for name in MEASURES}, keep_rows=prices["time"][1170::2340].tolist()
    )
    return {name: values.mean() / 1e-4 for name, values in variances.items()}


def test_every_measure_is_unbiased_on_clean_prices():
    assert means(trades()) == pytest.approx(dict.fromkeys(MEASURES, 1), abs=0.08)


def test_the_kernel_and_two_scales_are_robust_to_noise():
    ratios = means(trades(noise=3e-4), sampling="10s")
    assert ratios["realized"] == pytest.approx(1 + 2 * 2340 * 9e-8 / 1e-4, rel=0.03)
    assert (ratios["kernel"], ratios["two_scale"]) == pytest.approx((1, 1), abs=0.1)


def test_medrv_and_minrv_leave_a_jump_out():
    ratios = means(trades(jump=0.01), sampling="1min")
    assert ratios["realized"] == pytest.approx(2, abs=0.1)
    assert (ratios["medrv"], ratios["minrv"]) == pytest.approx((1, 1), abs=0.06)


def test_values_by_hand():
    returns = np.array([1, -2, 3, -1, 2, 2]) * 1e-3
    prices = pd.DataFrame(
        {
            "time": pd.date_range("2020-01-06 10:00", periods=7, freq="min"),
            "close": 100 * np.exp(np.append(0, returns.cumsum())),
        }
    )
    prices = pd.concat(prices.assign(time=prices["time"] + pd.Timedelta(days=day)) for day in range(3))
    measures = {
        "medrv": ({}, 1.41935830 * 6 / 4 * (4 + 4 + 4 + 4)),
        "minrv": ({}, 2.75193839 * 6 / 5 * (1 + 4 + 1 + 1 + 4)),
        "kernel": ({"bandwidth": 1}, 23 + 2 * 0.25 * -9),
        "two_scale": ({"bandwidth": 2}, ((1 + 1 + 4 + 1 + 16) / 2 - 3 / 7 * 23) / (1 - 3 / 7)),
        "subsampled": ({"sampling": "2min", "bandwidth": 2}, ((1 + 1 + 1 + 4) + (1 + 4 + 16)) / 2),
    }
    variances = series_by_measure(
        prices, {name: {"measure": name, **options} for name, (options, _) in measures.items()}, sampling="1min"
    )
    assert {name: 1e6 * values[0] for name, values in variances.items()} == pytest.approx(
        {name: expected for name, (_, expected) in measures.items()}
    )


@pytest.mark.parametrize("with_prices", [True, False])
def test_a_users_columns_stand_side_by_side_as_each_would_alone(with_prices):
    bars = garch_bars(400)
    frame = bars[["time", "close"][: 1 + with_prices]].assign(
        rv5=1e4 * bars["realized"], RK=1e4 * bars["realized"][::-1].to_numpy()
    )
    settings = {"realized_units": "percent_variance", "min_train": 200, "models": ["blend"]}
    estimators = [{"name": name, "kind": "realized", "measure": name} for name in ("rv5", "rk")]
    both = volgrid.backtest(frame, estimators=estimators, **settings)
    rows = both.forecasts.query("estimator == 'rk' and model == 'log_har'")
    alone = volgrid.backtest(frame, estimators="realized", columns={"realized": "RK"}, **settings).forecasts.query(
        "model == 'log_har'"
    )
    np.testing.assert_array_equal(rows[["forecast", "realized"]], alone[["forecast", "realized"]])
    assert "unused" not in set(both.tables["audit"].query("count > 0")["check"])
    variances = series_by_measure(
        frame, {"a": {"measure": "rv5"}, "b": {"measure": "rq"}}, realized_units="percent_variance"
    )
    assert "no column rq" in str(variances["b"])
    with pytest.raises(VolgridError, match="read as percent_variance, rk"):
        volgrid.backtest(frame.assign(RK=frame["RK"] * 1e-4), estimators=estimators, **settings)


def test_wide_files_of_measures_are_joined_by_symbol():
    wide = pd.DataFrame({name: garch_bars(300, seed).set_index("time")["realized"] for seed, name in enumerate("AB")})
    estimators = ["realized", {"name": "rk", "kind": "realized", "measure": "rk"}]
    data = prepare(wide, {"measures": {"rk": 0.9 * wide}, "realized_units": "variance", "estimators": estimators}).data
    np.testing.assert_allclose(data.series("B", "rk")["variance"], 0.9 * data.series("B", "realized")["variance"])
    assert "m_rk" not in data.series("B", "realized")


def test_a_setting_that_does_not_apply_is_refused():
    with pytest.raises(VolgridError, match="`bandwidth` does not apply to medrv"):
        series_by_measure(trades(2), {"m": {"measure": "medrv", "bandwidth": 3}})
    assert "needs intraday bars" in str(series_by_measure(garch_bars(300), {"m": {"measure": "kernel"}})["m"])
    assert "enough returns" in str(
        series_by_measure(trades(3), {"m": {"measure": "two_scale", "bandwidth": 5000}})["m"]
    )
    with pytest.raises(VolgridError, match="shorter than the bars of 10s"):
        series_by_measure(trades(3), {"m": {"sampling": "5s"}})
    short = prepare(trades(3), {"estimators": ["medrv", {"name": "b", "measure": "medrv"}]}).study.estimators
    assert short["medrv"] == short["b"] and short["b"].measure == "medrv"
