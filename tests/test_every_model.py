"""Scenarios that every kind in the registry must pass."""

from functools import cache

import numpy as np
import pytest

from helpers import OHLC, mean_qlike, periods_of, series_of, walk
from volgrid.data.estimators import Estimator
from volgrid.data.simulation import garch_bars
from volgrid.evaluation.options import Risk
from volgrid.evaluation.outlook import following_returns
from volgrid.evaluation.risk import simulate_tails
from volgrid.evaluation.targeting import positions
from volgrid.models.harness import Protocol
from volgrid.models.lookahead import find_lookahead
from volgrid.models.registry import KINDS

FITTED = [kind for kind in KINDS if kind != "imported"]
SMALL = {"min_train": 400, "max_horizon": 5}
MEASURES = ["realized", "downside", "quarticity"]
bars = cache(garch_bars)


@pytest.fixture(params=FITTED)
def model(request):
    kind = KINDS[request.param]
    if kind.family == "network":
        return kind(lookback=24, refit_every=150, epochs=8)
    return kind(refit_every=1 if kind().refit_every == 1 else 150)


def tolerance(model):
    return 1e-5 if model.family == "network" else 1e-9


@pytest.mark.parametrize(("kind", "window"), [("close", None), ("yang_zhang", 400)])
def test_no_look_ahead(model, kind, window):
    periods = periods_of(bars(750))
    periods["x_other"] = np.log(periods["realized"].rolling(5).mean())
    assert find_lookahead(model, periods, Estimator(kind=kind), Protocol(window=window, **SMALL)) is None


def test_no_look_ahead_from_the_bars_to_var_es_and_positions(model):
    risk = Risk(min_history=100, window=150)

    def outputs(prices):
        periods = periods_of(prices)
        paths = walk(model, periods, "parkinson", **SMALL).paths
        following = following_returns(periods, len(paths))
        tails = simulate_tails(paths[:, 0], following, risk)
        return np.column_stack([paths, tails.var, tails.es, positions(paths[:, 0], following, 252, risk)])[:201]

    whole, replaced = bars(750), bars(750).copy()
    replaced.iloc[600:, 1:] = bars(750, 9).iloc[600:, 1:]
    expected = outputs(whole)
    assert np.isfinite(expected[-1]).all()
    np.testing.assert_allclose(outputs(replaced), expected, rtol=tolerance(model))
    np.testing.assert_allclose(outputs(whole.head(600)), expected, rtol=tolerance(model))


def test_a_shock_moves_the_forecast_on_its_day_and_not_before(model):
    calm = bars(1100)
    shocked = calm.copy()
    shocked.loc[1080:, ["low", "close"]] *= 0.9
    shocked.loc[1081:, ["open", "high"]] *= 0.9
    shocked.loc[1080, MEASURES] += [0.004, 0.004, 1e-5]
    before, after = (
        walk(model, periods_of(b), "parkinson", min_train=1000, max_horizon=5).paths for b in (calm, shocked)
    )
    np.testing.assert_allclose(after[:81], before[:81], rtol=tolerance(model))
    assert after[81, 0] > 1.05 * before[81, 0]


def test_constant_variance_is_forecast_without_bias(model):
    periods = periods_of(bars(3000, 1, 0, 0))
    ratios = periods["return"][1501:] ** 2 / 1e-4
    ideal = np.mean(ratios - np.log(ratios) - 1)
    assert ideal == pytest.approx(1.27, abs=0.1)
    result = walk(model, periods, "close", min_train=1500, max_horizon=5)
    assert result.paths.mean(axis=0) == pytest.approx(1e-4, rel=0.1)
    if type(model) is not KINDS["no_change"]:
        assert mean_qlike(result, series_of(periods, "close")) == pytest.approx(ideal, abs=0.04)


def test_forecasts_scale_with_the_square_of_log_prices(model):
    small = bars(750).copy()
    small[OHLC[1:]] **= 0.1
    small[MEASURES] *= [1e-2, 1e-2, 1e-4]
    results = [
        (walk(model, p, "parkinson", **SMALL), series_of(p, "parkinson")) for p in map(periods_of, (bars(750), small))
    ]
    np.testing.assert_allclose(results[1][0].paths, 0.01 * results[0][0].paths, rtol=2e-3)
    assert mean_qlike(*results[1]) == pytest.approx(mean_qlike(*results[0]), rel=1e-3)


@pytest.mark.parametrize("kind", ["close", "parkinson"])
def test_zeros_and_bad_ranges_stay_in_the_sample(model, kind):
    dirty = bars(1100).copy()
    for start in range(40, 1100, 130):
        dirty.loc[start : start + 7, OHLC[1:]] = dirty.loc[start - 1, "close"]
    dirty.loc[::17, "high"] = dirty["close"] * 0.999
    periods = periods_of(dirty)
    series, result = series_of(periods, kind), walk(model, periods, kind, **SMALL)
    assert len(series) >= 1099
    assert (series["variance"] == 0).sum() > 50
    assert np.isfinite(mean_qlike(result, series))
    assert result.paths[:, 0].mean() == pytest.approx(series["variance"][400:].mean(), rel=0.25)
