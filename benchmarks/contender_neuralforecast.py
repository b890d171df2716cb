"""neuralforecast's side of a comparison of networks. `compare.py` runs this in envs/neuralforecast.txt's environment.

It gets volgrid's layer sizes, lookback and refit dates, and trains on the squared error of log variance with its
default batches. Its exp(log forecast) is corrected to a mean, by its errors in the year before each refit.
"""

import importlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
from forecast_task import ForecastTask, task_from_command_line, time_and_save

CORRECTION_PERIODS = 252
# Before the logarithm, a variance is raised to this share of the series' typical variance, which is volgrid's floor.
FLOOR_SHARE = 0.1
# The lookback and the learning rate are volgrid's defaults.
TRAINING = {"input_size": 120, "max_steps": 300, "learning_rate": 4e-3, "scaler_type": "standard"}
QUIETLY_ON_CPU = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False, "accelerator": "cpu"}
LAYER_SIZES = {
    # Unless it is recurrent, the LSTM reads step 1 from a state 21 periods old, which doubles its loss there.
    "lstm": {"encoder_n_layers": 1, "encoder_hidden_size": 16, "recurrent": True},
    "patchtst": {
        "encoder_layers": 2,
        "n_heads": 2,
        "hidden_size": 8,
        "linear_hidden_size": 16,
        "patch_len": 16,
        "stride": 8,
    },
}


def mean_corrections(variances: np.ndarray, paths: np.ndarray, horizons: Sequence[int]) -> list[float]:
    """Return each horizon's mean ratio of the variance that followed to its forecast.

    `variances` and `paths` have a row for each of the same origins. `paths` has a column for each step ahead.
    """
    return [np.mean(variances[horizon:] / paths[:-horizon, horizon - 1]) for horizon in horizons]


def network_forecasts(task: ForecastTask, series: pd.DataFrame) -> np.ndarray:
    """Train a new network at each refit, and return variance forecasts of shape (origins, horizons)."""
    from neuralforecast import NeuralForecast, models
    from neuralforecast.losses.pytorch import MSE

    variances = series["variance"].to_numpy()
    log_variances = np.log(np.maximum(variances, FLOOR_SHARE * series["typical"].to_numpy()))
    steps = max(task.horizons)
    # Padding lets the last origins have a full horizon. No input reaches it.
    padded = np.pad(log_variances, (0, steps), "edge")
    data = pd.DataFrame({"unique_id": "a", "y": padded}).rename_axis("ds").reset_index()
    model_class = {"lstm": models.LSTM, "patchtst": models.PatchTST}[task.kind]
    blocks = []
    for end, stop in task.refits(len(series)):
        model = model_class(steps, loss=MSE(), **TRAINING, **LAYER_SIZES[task.kind], **QUIETLY_ON_CPU)
        forecaster = NeuralForecast([model], freq=1)
        forecaster.fit(data[: end + 1])
        # The origins begin a year before the refit, for the correction.
        origin_count = CORRECTION_PERIODS + stop - end
        table = forecaster.cross_validation(data[: stop + steps], n_windows=origin_count, step_size=1, use_fitted=True)
        paths = np.exp(table.sort_values(["cutoff", "ds"])[model_class.__name__].to_numpy().reshape(-1, steps))
        corrections = mean_corrections(
            variances[end - CORRECTION_PERIODS : end + 1], paths[: CORRECTION_PERIODS + 1], task.horizons
        )
        blocks.append(paths[CORRECTION_PERIODS:, task.path_columns] * corrections)
    return np.concatenate(blocks)


if __name__ == "__main__":
    # The imports are not timed.
    importlib.import_module("neuralforecast.models")
    time_and_save(network_forecasts, task_from_command_line(), warm_up=False)
