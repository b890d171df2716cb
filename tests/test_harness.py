import numpy as np
import pytest

from helpers import periods_of, series_of, walk
from volgrid.data.simulation import garch_bars
from volgrid.errors import VolgridError
from volgrid.models.base import Fit, Model
from volgrid.models.har import LogHar

PERIODS = periods_of(garch_bars(200))


class WindowLength(Model):
    """Forecasts the length of the window that it was fitted on."""

    fails_at: int = 0

    def fit(self, history, previous):
        return Fit(len(history), converged=len(history) != self.fails_at)

    def forecast(self, fit, history, origins):
        return np.full((len(origins), history.max_horizon), float(fit.state))


def lengths(model, **protocol):
    result = walk(model, PERIODS, "parkinson", min_train=100, **protocol)
    return result.paths[:, 0].tolist(), [record["converged"] for record in result.records]


def test_refits_count_from_the_start_and_run_to_the_last_bar():
    assert lengths(WindowLength(refit_every=40))[0] == [100] * 40 + [140] * 40 + [180] * 21


def test_a_rolling_window_stops_growing():
    assert lengths(WindowLength(refit_every=40), window=150)[0] == [100] * 40 + [140] * 40 + [150] * 21


def test_a_failed_fit_keeps_the_last_good_one_and_is_counted():
    assert lengths(WindowLength(refit_every=40, fails_at=140)) == ([100] * 80 + [180] * 21, [True, False, True])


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

    fast, plain = (walk(m(refit_every=7), PERIODS, "close", min_train=100, window=120) for m in (LogHar, Plain))
    np.testing.assert_allclose(fast.paths, plain.paths, rtol=1e-8)


def test_in_sample_loss_is_that_of_the_window():
    record = walk(WindowLength(), PERIODS, "parkinson", min_train=90, max_horizon=2).records[0]
    ratios = series_of(PERIODS, "parkinson")["variance"][31:90] / 90
    assert record["in_sample"]["point"][1] == pytest.approx((ratios - np.log(ratios) - 1).mean())


def test_plain_exp_is_far_too_low_on_squared_returns():
    periods = periods_of(garch_bars(3000, 0, 0, 0))
    assert walk(LogHar(correction=False, floor=1e-9), periods, "close").paths.mean() == pytest.approx(0.28e-4, rel=0.1)
