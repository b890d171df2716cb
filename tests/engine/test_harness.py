"""The walk-forward loop: its schedule, its checks of a user's model, resuming, and its robustness to a crash."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulation import garch_bars

import volgrid
from helpers import OHLC, periods_of, series_of, walk
from volgrid.core.errors import VolgridError
from volgrid.core.winsorising import winsorised_mean
from volgrid.data.estimators import Estimator
from volgrid.engine.harness import continue_walk, walk_forward
from volgrid.engine.lookahead_check import LookaheadError
from volgrid.engine.walk import WindowSpec
from volgrid.models.arima import Arima
from volgrid.models.base import Fit, Model
from volgrid.models.blend import Blend
from volgrid.models.har import Har, LogHar

PERIODS = periods_of(garch_bars(200))


class WindowLength(Model):
    """Forecasts a millionth of the length of the window that it was fitted on."""

    fails_at: int = 0

    def fit(self, history, previous):
        return Fit(len(history), converged=len(history) != self.fails_at)

    def forecast(self, fit, history, origins):
        return np.full((len(origins), history.max_horizon), fit.state / 1e6)


def window_lengths(model, **window_spec):
    """Return the training window's length at each origin, and whether each refit converged."""
    result = walk(model, PERIODS, "parkinson", min_train=100, **window_spec)
    return (1e6 * result.paths[:, 0]).round().tolist(), [record.converged for record in result.records]


def test_refits_count_from_the_start_and_run_to_the_last_bar():
    assert window_lengths(WindowLength(refit_every=40))[0] == [100] * 40 + [140] * 40 + [180] * 21


def test_a_rolling_window_stops_growing():
    assert window_lengths(WindowLength(refit_every=40), window=150)[0] == [100] * 40 + [140] * 40 + [150] * 21


def test_a_failed_fit_keeps_the_last_good_one_and_is_counted():
    assert window_lengths(WindowLength(refit_every=40, fails_at=140)) == ([100] * 80 + [180] * 21, [True, False, True])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("shape", "value", "message"), [(22, np.nan, "not finite"), (3, 1.0, "shape")])
def test_a_missing_forecast_is_an_error(shape, value, message):
    class Broken(Model):
        def forecast(self, fit, history, origins):
            return np.full((len(origins), shape), value)

    with pytest.raises(VolgridError, match=message):
        walk(Broken(), PERIODS, "close", min_train=100)


def test_forecasting_all_at_once_equals_the_refit_loop():
    class Plain(LogHar):
        def forecast_all(self, history, schedule):
            return None

    fast, plain = (walk(cls(refit_every=7), PERIODS, "close", min_train=100, window=120) for cls in (LogHar, Plain))
    np.testing.assert_allclose(fast.paths, plain.paths, rtol=1e-8)


def test_in_sample_loss_is_that_of_the_window():
    record = walk(WindowLength(), PERIODS, "parkinson", min_train=90, max_horizon=2).records[0]
    ratios = series_of(PERIODS, "parkinson")["variance"][31:90] / 90e-6
    assert record.in_sample["point"][1] == pytest.approx((ratios - np.log(ratios) - 1).mean())


def test_plain_exp_is_far_too_low_on_squared_returns():
    periods = periods_of(garch_bars(3000, 0, 0, 0))
    assert walk(LogHar(correction=False, floor=1e-9), periods, "close").paths.mean() == pytest.approx(0.28e-4, rel=0.1)


def test_a_subclasss_own_forecast_wins_over_an_inherited_shortcut():
    class Doubled(LogHar):
        def forecast(self, fit, history, origins):
            return 2 * super().forecast(fit, history, origins)

    plain, doubled = (walk(cls(refit_every=30), PERIODS, "close", min_train=100) for cls in (LogHar, Doubled))
    np.testing.assert_allclose(doubled.paths, 2 * plain.paths, rtol=1e-8)


class Centred(Model):
    def forecast(self, fit, history, origins):
        means = history.frame["variance"].rolling(5, center=True, min_periods=1).mean().to_numpy()
        return means[origins, None] * np.ones(history.max_horizon)


class CentredHar(Har):
    def regressors(self, history):
        return {"centred": history.frame["variance"].rolling(3, center=True, min_periods=1).mean().to_numpy()}


class StatefulCentred(Centred):
    """Its state changes with each forecast: a cache, or a seeded generator."""

    cached: bool = True

    def fit(self, history, previous):
        return Fit({"random": np.random.default_rng(0)})

    def forecast(self, fit, history, origins):
        paths = super().forecast(fit, history, origins)
        if self.cached:
            return fit.state.setdefault(len(history), paths) if len(origins) == 22 else paths
        return paths * fit.state["random"].uniform(0.9, 1.1)


@pytest.mark.parametrize("model", [Centred(), CentredHar(), StatefulCentred(), StatefulCentred(cached=False)], ids=repr)
def test_a_users_model_that_looks_ahead_fails(model):
    with pytest.raises(LookaheadError, match="it looks ahead"):
        walk(model, PERIODS, "parkinson", min_train=100)


class Level(Model):
    """Keeps a price in its state, or something that cannot be pickled."""

    unpicklable: bool = False

    def fit(self, history, previous):
        FITTED_LENGTHS.append(len(history))
        return Fit((history.column("close")[-1], (lambda: 0) if self.unpicklable else None))

    def forecast(self, fit, history, origins):
        return (history.column("close")[origins, None] / fit.state[0]) * np.full(history.max_horizon, 1e-4)


FITTED_LENGTHS = []


@pytest.mark.parametrize(("unpicklable", "scale", "refits"), [(False, 1, 0), (True, 1, 3), (False, 0.5, 3)])
def test_a_state_that_cannot_be_continued_gets_a_whole_walk(unpicklable, scale, refits):
    model = Level(refit_every=40, unpicklable=unpicklable)
    settings = Estimator(kind="close"), WindowSpec(min_train=100)
    earlier = continue_walk(model, series_of(PERIODS.head(190), "close"), *settings, None)
    later = series_of(PERIODS.assign(**{name: scale * PERIODS[name] for name in OHLC[1:]}), "close")
    FITTED_LENGTHS.clear()
    resumed = continue_walk(model, later, *settings, earlier).walk
    # Two more fits on the first window find which columns the model reads.
    assert len(FITTED_LENGTHS) == (refits + 2 if refits else 0)
    np.testing.assert_allclose(resumed.paths, walk_forward(model, later, *settings).paths, rtol=1e-12)


@given(st.integers(0, 999), st.floats(1e2, 1e9))
def test_one_value_supplies_at_most_a_twentieth_of_a_winsorised_mean(index, size):
    values = np.linspace(0.5, 1.5, 1000)
    assert winsorised_mean(values) == pytest.approx(1)
    values[index] = size
    assert winsorised_mean(values) == pytest.approx(np.delete(values, index).sum() / 1000 / 0.95)


@pytest.mark.parametrize("model", [LogHar(), Blend(), Arima()], ids=repr)
@pytest.mark.parametrize("kind", ["close", "parkinson"])
def test_a_crash_two_years_ago_leaves_todays_forecast_alone(model, kind):
    bars = garch_bars(1300, 3)[OHLC]
    crashed = bars.copy()
    crashed.loc[800:, ["low", "close"]] *= 0.4
    crashed.loc[801:, ["open", "high"]] *= 0.4
    calm, after = (walk(model, periods_of(prices), kind, min_train=1299).paths[-1] for prices in (bars, crashed))
    assert np.sqrt(after) == pytest.approx(np.sqrt(calm), rel=0.12)


def test_blend_does_not_take_a_broken_peg_for_a_calm_day():
    returns = np.random.default_rng(0).normal(0, 5e-4, 1000)
    returns[-1] = -0.2
    bars = pd.DataFrame({"time": pd.bdate_range("2011", periods=1000), "close": np.exp(returns.cumsum())})
    row = volgrid.forecast(bars, has_splits=False, keep_rows=[bars["time"].iloc[-1]]).iloc[0]
    assert row["volatility"] > 8 * 5e-4 * np.sqrt(260)
    assert "times its forecast volatility" in row["warnings"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (np.log, "log variances"),
        (np.sqrt, "times the typical variance"),
        (lambda paths: 252 * paths, "times the typical variance"),
        (lambda paths: paths * np.random.default_rng().lognormal(0, 0.01, paths.shape), "asked again"),
    ],
)
def test_a_plug_in_with_other_units_or_unseeded_noise_fails(change, message):
    class Changed(LogHar):
        def forecast(self, fit, history, origins):
            return change(super().forecast(fit, history, origins))

    with pytest.raises(VolgridError, match=message):
        walk(Changed(refit_every=20), PERIODS, "parkinson", min_train=100)


def test_a_long_window_is_refitted_less_often_unless_refit_every_is_changed():
    growing, fixed = (WindowSpec().schedule(20_000, model).ends for model in (Blend(), Blend(refit_every=60)))
    assert (set(np.diff(fixed)), set(np.diff(growing[growing < 1300]))) == ({60}, {63})
    assert (np.diff(growing) <= np.maximum(0.1 * (growing[:-1] + 1), 63)).all()
    assert len(growing) < len(fixed) / 4
    np.testing.assert_array_equal(WindowSpec().schedule(9000, Blend()).ends, growing[growing < 9000])
