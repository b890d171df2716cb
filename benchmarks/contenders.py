"""The sides of a speed comparison that run in volgrid's environment: volgrid, and Keras, statsmodels or arch.

The rivals are the plain loops that a careful user would write for the same model. Each function takes a task and a
variance series, and returns variance forecasts of shape (origins, horizons). `compare.py` runs this, as
`forecast_task.py` describes.
"""

import importlib
from functools import partial

import numpy as np
import pandas as pd
from forecast_task import Forecaster, ForecastTask, task_from_command_line, time_and_save

from volgrid.core.arrays import Floats
from volgrid.core.processes import reduce_garbage_collection
from volgrid.core.winsorising import winsorised_mean
from volgrid.data.estimators import Estimator
from volgrid.engine.harness import walk_forward
from volgrid.engine.walk import WindowSpec
from volgrid.models.base import History
from volgrid.models.networks.kinds import Network
from volgrid.models.networks.network_transform import NetworkTransform
from volgrid.models.registry import KINDS

# volgrid needs an estimator beside each series. Squared returns get this one too, since both measure a single period.
ESTIMATOR = Estimator(kind="parkinson")
# A HAR's regressors are the mean variances of the last day, week and month.
HAR_LAGS = (1, 5, 22)
PREDICTION_BATCH_SIZE = 256


def volgrid_forecasts(task: ForecastTask, series: pd.DataFrame) -> Floats:
    model = KINDS[task.kind](refit_every=task.refit_every, **task.settings)
    return walk_forward(model, series, ESTIMATOR, WindowSpec(task.first_origin + 1)).paths[:, task.path_columns]


def plain_keras(task: ForecastTask, series: pd.DataFrame) -> Floats:
    """Use volgrid's architecture, inputs, loss and optimiser, but fit from scratch for each horizon and refit."""
    from volgrid.models.networks import layers, trainer
    from volgrid.models.networks.runtime import keras

    settings = KINDS[task.kind](**task.settings)
    assert isinstance(settings, Network)
    # Keras's own LSTM replaces volgrid's faster one, for the rest of this process.
    layers.LastStateLstm = keras.layers.LSTM  # type: ignore[misc]
    keras.utils.set_random_seed(0)
    history = History(series, ESTIMATOR, max(task.horizons))
    unfitted_transform = NetworkTransform(settings.lookback, settings.scaling, settings.loss, settings.use_returns)
    blocks = []
    for end, stop in task.refits(len(series)):
        window = history[: end + 1]
        training_origins, validation_origins = settings.split(window)
        transform = unfitted_transform.fitted(window, training_origins)
        training = trainer.NetworkExamples.of(transform, window, training_origins)
        validation = trainer.NetworkExamples.of(transform, window, validation_origins)
        origins = np.arange(end, stop)
        outputs = np.zeros((len(origins), history.max_horizon))
        for step in task.path_columns:
            keras.backend.clear_session()
            network = trainer.build(settings, (*training.shapes[:2], (1,)))
            loss = partial(trainer.losses, "qlike", output_scale=float(training.output_scale[step]))
            network.compile(
                keras.optimizers.Adam(
                    settings.learning_rate, weight_decay=settings.weight_decay, global_clipnorm=settings.clip_norm
                ),
                loss,
            )
            network.fit(
                [training.sequences, training.context],
                training.labels[:, [step]],
                validation_data=([validation.sequences, validation.context], validation.labels[:, [step]]),
                batch_size=settings.batch_size,
                epochs=settings.epochs,
                callbacks=[keras.callbacks.EarlyStopping(patience=settings.patience, restore_best_weights=True)],
                verbose=2,
            )
            inputs = list(transform.inputs(history, origins))
            outputs[:, step] = network.predict(inputs, PREDICTION_BATCH_SIZE, verbose=0)[:, 0]
        blocks.append(transform.variances(history, origins, outputs))
    return np.concatenate(blocks)[:, task.path_columns]


def plain_har(task: ForecastTask, series: pd.DataFrame) -> Floats:
    """Fit a HAR or a log HAR by statsmodels' OLS for each horizon. It is always refitted at every origin."""
    import statsmodels.api as sm

    history = History(series, ESTIMATOR, 1)
    in_logs = task.kind == "log_har"
    means = [series["variance"].rolling(lag).mean().to_numpy() for lag in HAR_LAGS]
    regressors = sm.add_constant(np.column_stack([history.log(mean) for mean in means] if in_logs else means))
    outcomes = history.log_variance if in_logs else history.variance
    first_full_month = max(HAR_LAGS) - 1
    forecasts = np.empty((len(series) - task.first_origin, len(task.horizons)))
    for origin in range(task.first_origin, len(series)):
        for column, horizon in enumerate(task.horizons):
            targets = slice(first_full_month + horizon, origin + 1)
            result = sm.OLS(outcomes[targets], regressors[first_full_month : origin + 1 - horizon]).fit()
            forecast = regressors[origin] @ result.params
            if in_logs:
                # The factor corrects exp(log forecast) to a mean.
                forecast = np.exp(forecast) * np.mean(history.variance[targets] / np.exp(result.fittedvalues))
            forecasts[origin - task.first_origin, column] = forecast
    return forecasts


def plain_garch(task: ForecastTask, series: pd.DataFrame) -> Floats:
    """Fit a GARCH with normal shocks, or a GJR with Student's t, by arch. Each refit starts from the last one."""
    from arch import arch_model

    returns = 100 * series["return"].to_numpy()
    is_gjr = task.kind == "gjr_garch"
    parameters = None
    blocks = []
    for end, stop in task.refits(len(series)):
        model = arch_model(returns[:stop], o=int(is_gjr), dist="t" if is_gjr else "normal", rescale=False)
        result = model.fit(last_obs=end + 1, disp="off", starting_values=parameters, show_warning=False)
        parameters = result.params
        to_series_units = series["variance"][: end + 1].mean() / (returns[: end + 1] ** 2).mean()
        blocks.append(to_series_units * result.forecast(horizon=max(task.horizons), start=end).variance.to_numpy())
    return np.concatenate(blocks)[:, task.path_columns]


def plain_arima(task: ForecastTask, series: pd.DataFrame) -> Floats:
    """Fit an ARMA(1,1) of log variance by statsmodels.

    One filter for each refit gives the one-step forecasts f, and h steps ahead is mean + ar^(h-1) (f - mean). That is
    faster than calling `append` at each origin. The training window's errors correct exp(log forecast) to a mean.
    """
    from statsmodels.tsa.arima.model import ARIMA

    history = History(series, ESTIMATOR, 1)
    forecasts = np.empty((len(series), len(task.horizons)))
    for end, stop in task.refits(len(series)):
        result = ARIMA(history.log_variance[: end + 1], order=(1, 0, 1)).fit()
        mean, ar = result.params[:2]
        one_step = result.apply(history.log_variance[:stop]).predict(1, stop)
        for column, horizon in enumerate(task.horizons):
            uncorrected = np.exp(mean + ar ** (horizon - 1) * (one_step - mean))
            correction = np.mean(history.variance[horizon : end + 1] / uncorrected[: end + 1 - horizon])
            forecasts[end:stop, column] = uncorrected[end:] * correction
    return forecasts[task.first_origin :]


# Any other kind is a network, for `plain_keras`.
PLAIN_LOOPS: dict[str, Forecaster] = {
    "har": plain_har,
    "log_har": plain_har,
    "garch": plain_garch,
    "gjr_garch": plain_garch,
    "arima": plain_arima,
}


def main(task: ForecastTask) -> None:
    forecaster = PLAIN_LOOPS.get(task.kind, plain_keras)
    if task.side == "volgrid":
        forecaster = volgrid_forecasts
        reduce_garbage_collection()  # volgrid's jobs do the same.
    trains_network = KINDS[task.kind].trains_network
    if trains_network:
        # A warm-up would leave a network's compiling out of the time. So only TensorFlow and numba are loaded first.
        importlib.import_module("volgrid.models.networks.trainer")
        winsorised_mean(np.ones(1))
    time_and_save(forecaster, task, warm_up=not trains_network)


if __name__ == "__main__":
    main(task_from_command_line())
