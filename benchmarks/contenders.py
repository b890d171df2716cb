"""One side of a comparison: volgrid, or a plain loop over Keras, statsmodels or arch. compare.py runs this."""

import importlib
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.core.processes import reduce_garbage_collection
from volgrid.core.winsorising import winsorised_mean
from volgrid.data.estimators import Estimator
from volgrid.engine.harness import walk_forward
from volgrid.engine.walk import WindowSpec
from volgrid.models.base import History
from volgrid.models.registry import KINDS

ESTIMATOR = Estimator(kind="parkinson")


@dataclass(frozen=True)
class Task:
    side: str
    kind: str
    first: int
    refit_every: int
    horizons: list[int]

    def blocks(self, periods: int) -> Iterator[tuple[int, int]]:
        """The last row of each training window, and the row after the last origin that it serves."""
        return ((end, min(end + self.refit_every, periods)) for end in range(self.first, periods, self.refit_every))


def volgrid(task: Task, series: pd.DataFrame) -> Floats:
    model = KINDS[task.kind](refit_every=task.refit_every)
    return walk_forward(model, series, ESTIMATOR, WindowSpec(task.first + 1)).paths[:, np.array(task.horizons) - 1]


def plain_keras(task: Task, series: pd.DataFrame) -> Floats:
    """The same layers, inputs, loss and optimiser, with one `fit` from scratch for each horizon and refit."""
    from volgrid.models.networks import layers
    from volgrid.models.networks.network_transform import NetworkTransform
    from volgrid.models.networks.runtime import keras
    from volgrid.models.networks.trainer import NetworkExamples, build, losses

    settings, history = KINDS[task.kind](), History(series, ESTIMATOR, max(task.horizons))
    layers.LastStateLstm = keras.layers.LSTM
    keras.utils.set_random_seed(0)
    blocks = []
    for end, stop in task.blocks(len(series)):
        window, origins = history[: end + 1], np.arange(end, stop)
        parts = settings.split(window)
        framing = NetworkTransform(settings.lookback, settings.scaling, settings.loss, settings.use_returns).fitted(
            window, parts[0]
        )
        training, validation = (NetworkExamples.of(framing, window, part) for part in parts)
        outputs = np.zeros((len(origins), history.max_horizon))
        for h in task.horizons:
            keras.backend.clear_session()
            network, spread = build(settings, (*training.shapes[:2], (1,))), float(training.output_scale[h - 1])
            adam = keras.optimizers.Adam(
                settings.learning_rate, weight_decay=settings.weight_decay, global_clipnorm=settings.clip_norm
            )
            network.compile(adam, lambda y, output, spread=spread: losses("qlike", y, output, spread))
            network.fit(
                [training.sequences, training.context],
                training.labels[:, h - 1 : h],
                validation_data=([validation.sequences, validation.context], validation.labels[:, h - 1 : h]),
                batch_size=settings.batch_size,
                epochs=settings.epochs,
                callbacks=[keras.callbacks.EarlyStopping(patience=settings.patience, restore_best_weights=True)],
                verbose=2,
            )
            outputs[:, h - 1] = network.predict(list(framing.inputs(history, origins)), 256, verbose=0)[:, 0]
        blocks.append(framing.variances(history, origins, outputs))
    return np.concatenate(blocks)[:, np.array(task.horizons) - 1]


def plain_har(task: Task, series: pd.DataFrame) -> Floats:
    import statsmodels.api as sm

    history, logs = History(series, ESTIMATOR, 1), task.kind == "log_har"
    means = [series["variance"].rolling(lag).mean().to_numpy() for lag in (1, 5, 22)]
    x = sm.add_constant(np.column_stack([history.log(mean) for mean in means] if logs else means))
    y = history.log_variance if logs else history.variance
    forecasts = np.empty((len(series) - task.first, len(task.horizons)))
    for end, _ in task.blocks(len(series)):
        for i, h in enumerate(task.horizons):
            result = sm.OLS(y[21 + h : end + 1], x[21 : end + 1 - h]).fit()
            forecast = x[end] @ result.params
            if logs:
                forecast = np.exp(forecast) * np.mean(history.variance[21 + h : end + 1] / np.exp(result.fittedvalues))
            forecasts[end - task.first, i] = forecast
    return forecasts


def plain_garch(task: Task, series: pd.DataFrame) -> Floats:
    from arch import arch_model

    returns, blocks, start = 100 * series["return"].to_numpy(), [], None
    options = {"o": 1, "dist": "t"} if task.kind == "gjr_garch" else {}
    for end, stop in task.blocks(len(series)):
        model = arch_model(returns[:stop], rescale=False, **options)
        result = model.fit(last_obs=end + 1, disp="off", starting_values=start, show_warning=False)
        ratio, start = series["variance"][: end + 1].mean() / (returns[: end + 1] ** 2).mean(), result.params
        blocks.append(ratio * result.forecast(horizon=max(task.horizons), start=end).variance.to_numpy())
    return np.concatenate(blocks)[:, np.array(task.horizons) - 1]


def plain_arima(task: Task, series: pd.DataFrame) -> Floats:
    """One filter for each block and the ARMA(1,1) formula beyond it, which beats calling `append` at each origin."""
    from statsmodels.tsa.arima.model import ARIMA

    history, blocks = History(series, ESTIMATOR, 1), []
    for end, stop in task.blocks(len(series)):
        result = ARIMA(history.log_variance[: end + 1], order=(1, 0, 1)).fit()
        (mean, ar), following = result.params[:2], result.apply(history.log_variance[:stop]).predict(1, stop)
        plain = {h: np.exp(mean + ar ** (h - 1) * (following - mean)) for h in task.horizons}
        blocks.append([f[end:] * np.mean(history.variance[h : end + 1] / f[: end + 1 - h]) for h, f in plain.items()])
    return np.concatenate(blocks, axis=1).T


def main() -> None:
    task, series = Task(**json.loads(sys.argv[1])), pd.read_parquet("series.parquet")
    plain = {
        "har": plain_har,
        "log_har": plain_har,
        "garch": plain_garch,
        "gjr_garch": plain_garch,
        "arima": plain_arima,
    }
    forecaster = volgrid if task.side == "volgrid" else plain.get(task.kind, plain_keras)
    if task.side == "volgrid":
        reduce_garbage_collection()  # As its jobs do.
    if KINDS[task.kind].trains_network:
        importlib.import_module("volgrid.models.networks.trainer")
        winsorised_mean(np.ones(1))  # Starts numba.
    else:
        forecaster(task, series[: task.first + 1])  # Its imports, and any compiled code.
    started = time.process_time()
    forecasts = forecaster(task, series)
    np.savez(sys.argv[2], forecasts=forecasts, seconds=time.process_time() - started)


if __name__ == "__main__":
    main()
