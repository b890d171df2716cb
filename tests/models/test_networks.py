"""The Keras networks: training, seeds, early stopping, corrections and the fast LSTM."""

import random

import numpy as np
import pytest
from simulation import garch_bars

import volgrid
from helpers import mean_qlike, periods_of, series_of, sp500, walk
from volgrid.data.estimators import Estimator
from volgrid.models.base import History
from volgrid.models.networks.architectures import Lstm
from volgrid.models.registry import KINDS
from volgrid.study.definition import find_study, load_study

PERIODS = periods_of(garch_bars(700))
HISTORY = History(series_of(PERIODS, "parkinson"), Estimator(kind="parkinson"), 5)


def trainer_of(model, state, history):
    from volgrid.models.networks.trainer import NetworkExamples, cached_trainer

    return cached_trainer(model, NetworkExamples.of(state.transform, history, np.array([model.warmup])).shapes)


@pytest.mark.parametrize("kind", ["lstm", "cnn_lstm", "transformer", "patchtst"])
def test_training_beats_the_untrained_network_and_moves_the_encoder(kind):
    periods, model = sp500().head(2600), KINDS[kind](lookback=32, short_windows=False)
    series = series_of(periods, "parkinson")
    trained = walk(model, periods, "parkinson", min_train=1200, max_horizon=5)
    history = History(series, Estimator(kind="parkinson"), 5)
    state = model.fit(history[:1200], None).state
    trainer = trainer_of(model, state, history)
    origins = np.arange(1199, len(series))
    outputs = trainer.predict(trainer.initial_state, *state.transform.inputs(history, origins))
    untrained = type(trained)(state.transform.variances(history, origins, outputs), trained.floored, 0, [], 0)
    np.testing.assert_allclose(untrained.paths[:, 0], series["variance"].rolling(22).mean()[1199:])
    assert mean_qlike(trained, series) < 0.95 * mean_qlike(untrained, series)
    assert np.abs(state.training.weights - trainer.initial_state.weights)[:16].max() > 0.01


def test_a_seed_repeats_in_a_new_trainer_and_another_seed_differs():
    from volgrid.models.networks.trainer import _trainers

    def paths(seed):
        return walk(Lstm(lookback=12, epochs=2, seed=seed), PERIODS, "close", min_train=400, max_horizon=2).paths

    first, again = paths(1), paths(1)
    _trainers.clear()
    assert np.array_equal(first, again)
    assert np.array_equal(first, paths(1))
    assert not np.allclose(first, paths(2), rtol=1e-4, atol=0)


def test_validation_is_the_last_block_and_shares_no_label_with_training():
    training, validation = Lstm().split(HISTORY)
    assert training[-1] + 5 < validation[0] + 1
    assert validation[-1] + 5 == len(HISTORY) - 1


def test_early_stopping_keeps_the_best_epoch():
    from volgrid.models.networks.trainer import NetworkExamples

    model = Lstm(lookback=12, epochs=200, patience=3, learning_rate=0.03)
    fit = model.fit(HISTORY, None)
    curve = np.mean(fit.curves["validation"] / fit.state.transform.output_scale**2, axis=1)
    assert len(curve) == curve.argmin() + 4
    examples = NetworkExamples.of(fit.state.transform, HISTORY, model.split(HISTORY)[1])
    trainer = trainer_of(model, fit.state, HISTORY)
    trainer.weights.assign(fit.state.training.weights)
    assert trainer._loss_by_step(examples).mean() == pytest.approx(curve.min())


def test_log_mse_is_corrected_to_a_mean_unless_told_not_to_be():
    periods = periods_of(garch_bars(2000, 0, 0, 0))
    model = Lstm(lookback=12, loss="log_mse", refit_every=2000, floor=1e-6)
    corrected, plain = (
        walk(model.model_copy(update={"correction": on}), periods, "close", min_train=1500, max_horizon=1).paths.mean()
        for on in (True, False)
    )
    assert corrected == pytest.approx(1e-4, rel=0.15)
    assert 0.2e-4 < plain < 0.4e-4  # The geometric mean of squared Gaussian returns is 0.28 of their mean.


def test_the_copper_papers_gru_has_its_layers_and_scaling():
    model = load_study(find_study("copper_daily")).models["gru"].model.model_copy(update={"epochs": 1})
    state = model.fit(HISTORY, None).state
    layers = [
        type(layer).__name__
        for layer in trainer_of(model, state, HISTORY).model.layers
        if "Input" not in type(layer).__name__
    ]
    assert layers == ["GRU", "Dropout", "Dense", "LeakyReLU", "Dense"]
    assert len(state.training.weights) == 3 * (16 * 17 + 32) + (16 * 4 + 4) + (4 * 5 + 5)
    sequences, _ = state.transform.inputs(HISTORY, np.arange(11, len(HISTORY)))
    assert (sequences.shape[1:], sequences.min(), sequences.max()) == ((12, 1), 0, 1)


def test_an_epoch_has_the_same_steps_on_any_window():
    def steps(periods):
        state = Lstm(lookback=12, epochs=1).fit(HISTORY[:periods], None).state
        return int(state.training.optimizer[0])

    assert steps(200) == steps(700) == 2048 // 64


def test_a_backtest_needs_no_prices_keeps_the_global_random_states_and_warns_of_a_late_gpu_choice():
    measures = garch_bars(500)[["time", "realized"]]
    settings = {"models": [Lstm(lookback=13, epochs=1)], "min_train": 400, "horizons": [1], "max_horizon": 1}
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    results = volgrid.backtest(measures, realized_units="variance", **settings)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002
    assert set(results.tables["losses"]["model"]) == {"lstm", "log_har"}
    with pytest.warns(volgrid.VolgridWarning, match="GPU"):
        volgrid.backtest(measures, realized_units="variance", gpu=True, **settings)


def test_the_fast_lstm_matches_the_keras_lstm():
    from volgrid.models.networks.layers import LastStateLstm
    from volgrid.models.networks.runtime import keras

    sequences = np.random.default_rng(0).standard_normal((7, 30, 2)).astype("float32")
    fast, reference = LastStateLstm(5, bias_initializer="random_normal"), keras.layers.LSTM(5)
    states = fast(sequences)
    reference(sequences)  # The first call creates the weights.
    reference.set_weights(fast.get_weights())
    np.testing.assert_allclose(states, reference(sequences), atol=1e-6)
