"""What every model in the registry must do: avoid look-ahead, resume exactly, be unbiased, and ignore units."""

import pickle
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter
from simulation import daily_bars, garch_bars

from helpers import OHLC, mean_qlike, periods_of, series_of, walk
from pretrained import tiny_pretrained
from volgrid.data.estimators import Estimator
from volgrid.engine.harness import continue_walk
from volgrid.engine.lookahead_audit import find_lookahead
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import WindowSpec
from volgrid.models.garch.returns_model import ReturnsModel
from volgrid.models.registry import KINDS
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import tail_forecasts
from volgrid.risk.targeting import target_positions

# The kinds that are fitted on one series at a time.
FITTED = [
    name
    for name, kind in KINDS.items()
    if name not in ("imported", "combination", "pooled")
    and "PanelModel" not in [base.__name__ for base in kind.__mro__]
]
SMALL = {"min_train": 400, "max_horizon": 5}
MEASURES = ["realized", "bipower", "downside", "quarticity"]
# With SMALL, the refits are at the rows 399, 549 and 699.
DAYS, REFIT_EVERY = 702, 150


@cache
def bars(n, seed=0, alpha=0.08, beta=0.9):
    prices = garch_bars(n, seed, alpha, beta)
    return prices.assign(bipower=prices["realized"] * np.random.default_rng(seed).uniform(0.7, 1.1, n))


def periods_from(prices):
    """Return the periods, with a predictor that starts so late that the first fit under SMALL cannot use it."""
    periods = periods_of(prices)
    predictor = np.log(periods["realized"].rolling(5).mean())
    return periods.assign(x_other=predictor.where(periods.index >= 200))


# The scope runs one kind's scenarios together, so that a network is compiled once.
@pytest.fixture(params=FITTED, scope="module")
def model(request):
    kind = KINDS[request.param]
    if kind.family == "network":
        return kind(lookback=24, refit_every=REFIT_EVERY, epochs=8)
    if kind.family == "foundation":
        return kind(path=tiny_pretrained("mixer"), lookback=64, refit_every=REFIT_EVERY)
    return kind(refit_every=1 if kind().refit_every == 1 else REFIT_EVERY)


def tolerance(model):
    return 1e-5 if model.trains_network else 1e-9


def resume(model, prices, earlier=None):
    """Run the model to the end of the prices, from a pickled copy of the `earlier` checkpoint if there is one."""
    series = series_of(periods_from(prices), "parkinson")
    stored = pickle.loads(pickle.dumps(earlier))
    return continue_walk(model, series, Estimator(kind="parkinson"), WindowSpec(**SMALL), stored)


@cache
def reference_walk(model):
    """Return the walk-forward run, made in one go, that several tests compare with."""
    return resume(model, bars(DAYS)).walk


@pytest.mark.parametrize(("kind", "window"), [("close", None), ("yang_zhang", 400)])
def test_no_look_ahead(model, kind, window):
    window_spec = WindowSpec(window=window, **SMALL)
    assert (
        find_lookahead(ModelSpec.from_model(model), periods_from(bars(600)), Estimator(kind=kind), window_spec) is None
    )


def test_no_look_ahead_from_the_bars_to_var_es_and_positions(model):
    risk = RiskSettings(levels=[0.05], min_history=100, window=150)

    def outputs(prices, result):
        returns = periods_of(prices)["return"].to_numpy()[-len(result.paths) :]
        past, origins = ForecastHistory(result.paths, returns, False, risk), np.arange(121)
        one, several = tail_forecasts(past, origins, 1), tail_forecasts(past, origins, 5)
        weights = target_positions(one.volatility, 252, risk)
        return np.column_stack([result.paths[origins], one.var, one.es, several.var, several.es, weights])

    whole, replaced = bars(DAYS), bars(DAYS).copy()
    replaced.iloc[520:, 1:] = bars(DAYS, 9).iloc[520:, 1:]
    replaced.loc[520:, OHLC[1:]] *= whole["close"][519] / bars(DAYS, 9)["close"][519]
    expected = outputs(whole, reference_walk(model))
    assert np.isfinite(expected[-1]).all()
    for prices in (replaced.head(560), whole.head(520)):
        np.testing.assert_allclose(outputs(prices, resume(model, prices).walk), expected, rtol=tolerance(model))


def test_a_walk_resumes_without_repeating_a_fit(model, monkeypatch):
    expected, fit, fitted = reference_walk(model), type(model).fit, []

    def counted(self, history, previous):
        if self is model:
            fitted.append(len(history) - 1)
        return fit(self, history, previous)

    def assert_same(actual, wanted):
        np.testing.assert_allclose(actual.paths, wanted.paths[: len(actual.paths)], rtol=tolerance(model))
        assert np.array_equal(actual.floored, wanted.floored[: len(actual.paths)])

    # Patched where it is defined, since a subclass with a `fit` of its own is walked differently.
    monkeypatch.setattr(next(kind for kind in type(model).__mro__ if "fit" in vars(kind)), "fit", counted)
    # The HAR family solves all its windows at once, and calls `fit` only for its diagnostics.
    refits = [399] if model.refit_every == 1 else [399, 549, 699]
    checkpoint = None
    for days in range(DAYS - 4, DAYS + 1):
        prices = bars(DAYS).head(days).copy()
        prices[OHLC[1:]] *= 0.97 ** (days - DAYS)
        checkpoint = resume(model, prices, checkpoint)
        assert fitted == [row for row in refits if row < days]
        assert len(checkpoint.walk.paths) == days - 399
        assert_same(checkpoint.walk, expected)
    assert [record.row for record in checkpoint.walk.records] == refits
    assert max(map(len, checkpoint.fits.values())) < 200_000

    fitted.clear()
    prices.loc[600, "high"] *= 1.02
    corrected = resume(model, prices, checkpoint).walk
    assert fitted == [row for row in refits if row >= 600]
    assert_same(corrected, resume(model, prices).walk)
    assert (corrected.paths.shape, corrected.refits) == (expected.paths.shape, expected.refits)
    assert not np.array_equal(corrected.paths, expected.paths)


def test_a_shock_moves_the_forecast_on_its_day_and_not_before(model):
    calm = bars(1100)
    shocked = calm.copy()
    shocked.loc[1080:, ["low", "close"]] *= 0.9
    shocked.loc[1081:, ["open", "high"]] *= 0.9
    shocked.loc[1080, MEASURES] += [0.004, 0.003, 0.004, 1e-5]
    before, after = (
        walk(model, periods_from(prices), "parkinson", min_train=1000, max_horizon=5).paths
        for prices in (calm, shocked)
    )
    np.testing.assert_allclose(after[:81], before[:81], rtol=tolerance(model))
    assert after[81, 0] > 1.05 * before[81, 0]


def test_constant_variance_is_forecast_without_bias(model):
    periods = periods_from(bars(3000, 1, 0, 0))
    ratios = periods["return"][1501:] ** 2 / 1e-4
    ideal = np.mean(ratios - np.log(ratios) - 1)
    assert ideal == pytest.approx(1.27, abs=0.1)
    result = walk(model, periods, "close", min_train=1500, max_horizon=5)
    assert result.paths.mean(axis=0) == pytest.approx(1e-4, rel=0.1)
    if type(model) is not KINDS["no_change"]:
        assert mean_qlike(result, series_of(periods, "close")) == pytest.approx(ideal, abs=0.04)


def test_forecasts_scale_with_the_square_of_log_prices(model):
    small = bars(DAYS).copy()
    small[OHLC[1:]] **= 0.1
    small[MEASURES] *= [1e-2, 1e-2, 1e-2, 1e-4]
    usual, scaled = reference_walk(model), resume(model, small).walk
    np.testing.assert_allclose(scaled.paths, 0.01 * usual.paths, rtol=2e-3)
    losses = [
        mean_qlike(result, series_of(periods_of(prices), "parkinson"))
        for result, prices in ((usual, bars(DAYS)), (scaled, small))
    ]
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


@pytest.mark.parametrize("kind", ["close", "parkinson"])
def test_zeros_and_bad_ranges_stay_in_the_sample(model, kind):
    dirty = bars(1100).copy()
    for start in range(40, 1100, 130):
        dirty.loc[start : start + 7, OHLC[1:]] = dirty.loc[start - 1, "close"]
    dirty.loc[::17, "high"] = dirty["close"] * 0.999
    periods = periods_from(dirty)
    series, result = series_of(periods, kind), walk(model, periods, kind, **SMALL)
    assert len(series) >= 1099
    assert (series["variance"] == 0).sum() > 50
    assert np.isfinite(mean_qlike(result, series))
    assert result.paths[:, 0].mean() == pytest.approx(series["variance"][400:].mean(), rel=0.25)


@cache
def predictable(seed, periods=1000, persistence=0.9, news=0.35, noise=0.2):
    """Return prices whose log realized variance is an AR(1) plus noise, and the best one-step forecast of it."""
    random = np.random.default_rng(seed)
    state = lfilter([1], [1, -persistence], random.normal(0, news, periods))
    variance = 1e-4 * np.exp(state)
    returns = np.sqrt(variance) * random.standard_normal(periods)
    measured = variance * random.lognormal(-(noise**2) / 2, noise, periods)
    measures = {"realized": measured, "bipower": measured, "downside": measured / 2, "quarticity": measured**2}
    prices = daily_bars(returns, variance, seed).assign(**measures)
    return prices, 1e-4 * np.exp(persistence * state + news**2 / 2)


def test_three_years_are_enough_to_come_near_the_best_forecast(model):
    if model.family == "foundation":
        pytest.skip("its weights are random")
    # A model of returns alone sees far less of the state, and a moving average is not fitted.
    sees_the_measure = not isinstance(model, ReturnsModel) and type(model) not in (KINDS["ewma"], KINDS["no_change"])
    model = model.model_copy(update={"epochs": type(model)().epochs}) if model.family == "network" else model
    model_losses, best_losses, flat_losses = [], [], []
    for seed in range(2):
        prices, ideal = predictable(seed)
        periods = periods_from(prices)
        paths = walk(model, periods, "realized", min_train=750, max_horizon=5).paths
        outcomes = periods["realized"][750:]
        for losses, forecast in (
            (model_losses, paths[:-1, 0]),
            (best_losses, ideal[749:-1]),
            (flat_losses, periods["realized"][:750].mean()),
        ):
            losses.append(np.mean(outcomes / forecast - np.log(outcomes / forecast) - 1))
    # The best forecast knows the state, which the noise hides, so even a log HAR has 1.22 times its loss.
    assert np.mean(model_losses) < (1.4 * np.mean(best_losses) if sees_the_measure else np.mean(flat_losses))
