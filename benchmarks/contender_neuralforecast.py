"""neuralforecast's side of a comparison, in its own environment. compare.py runs this.

It gets volgrid's layer sizes, lookback and refit dates, 300 steps of its default batches, and a correction of
exp(log forecast) to a mean, learnt from its errors in the year before each refit.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MSE
from neuralforecast.models import LSTM, PatchTST

YEAR = 252
# Unless it is recurrent, the LSTM reads step 1 from a state 21 periods old, which doubles its loss there.
SIZES = {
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


def main() -> None:
    task, series = json.loads(sys.argv[1]), pd.read_parquet("series.parquet")
    started = time.process_time()
    variance, steps = series["variance"].to_numpy(), max(task["horizons"])
    logs = np.log(np.maximum(variance, 0.1 * series["typical"].to_numpy()))
    # Padding lets the last origins have a full horizon. No input reaches it.
    data = pd.DataFrame({"unique_id": "a", "y": np.pad(logs, (0, steps), "edge")}).rename_axis("ds").reset_index()
    quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False, "accelerator": "cpu"}
    blocks = []
    for end in range(task["first"], len(series), task["refit_every"]):
        stop = min(end + task["refit_every"], len(series))
        options = {"max_steps": 300, "learning_rate": 4e-3, "scaler_type": "standard", **SIZES[task["kind"]], **quiet}
        model = {"lstm": LSTM, "patchtst": PatchTST}[task["kind"]](steps, input_size=120, loss=MSE(), **options)
        forecaster = NeuralForecast([model], freq=1)
        forecaster.fit(data[: end + 1])
        windows = YEAR + stop - end
        table = forecaster.cross_validation(data[: stop + steps], n_windows=windows, step_size=1, use_fitted=True)
        paths = np.exp(table.sort_values(["cutoff", "ds"])[type(model).__name__].to_numpy().reshape(windows, steps))
        corrections = [
            np.mean(variance[end - YEAR + h : end + 1] / paths[: YEAR + 1 - h, h - 1]) for h in task["horizons"]
        ]
        blocks.append(paths[YEAR:, np.array(task["horizons"]) - 1] * corrections)
    np.savez(sys.argv[2], forecasts=np.concatenate(blocks), seconds=time.process_time() - started)


if __name__ == "__main__":
    main()
