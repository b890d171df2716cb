"""Compare volgrid's speed and loss with those of other tools, on the same series, origins and refit dates.

Each tool, or *side*, runs in a process of its own on one thread, as `forecast_task.py` describes. `performance.py`
calls this for the tables under "Beside other tools" in docs/performance.md.
"""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from forecast_task import SERIES_FILE, ForecastTask
from measure import BENCHMARKS, measure

from volgrid.core.qlike import qlike
from volgrid.data.series import FLOOR_SHARE

NIXTLA_PYTHON = os.environ.get("NIXTLA_PYTHON", BENCHMARKS.parent / ".venv-nixtla/bin/python")
# The Python and the script of each side that has an environment of its own. The others run contenders.py in this one.
SEPARATE_ENVIRONMENTS = {
    "neuralforecast": (BENCHMARKS.parent / ".venv-neuralforecast/bin/python", "contender_neuralforecast.py"),
    "scivol": (NIXTLA_PYTHON, "contender_garch.py"),
    "statsforecast": (NIXTLA_PYTHON, "contender_garch.py"),
}


def run_side(folder: Path, task: ForecastTask, series: pd.DataFrame) -> dict[str, object]:
    """Run one side on one series, and return its CPU seconds, its memory and its mean QLIKE at each horizon.

    "Total" is the time of the whole process, and "Work" that of the forecasts alone. Every side's forecasts are raised
    to volgrid's floor, which is a share of the series' typical variance.
    """
    series.to_parquet(folder / SERIES_FILE)
    name = f"{task.side}-{task.kind}"
    python, script = SEPARATE_ENVIRONMENTS.get(task.side, (sys.executable, "contenders.py"))
    command = [python, BENCHMARKS / script, json.dumps(asdict(task)), name]
    usage = measure(command, folder / f"{name}.log", one_thread=True)
    output = np.load(folder / f"{name}.npz")
    realized = series["variance"].to_numpy()[task.first_origin :]
    floor = FLOOR_SHARE * series["typical"].to_numpy()[task.first_origin :]
    forecasts = np.maximum(output["forecasts"], floor[:, None])
    return {
        "Model": f"`{task.kind}`",
        "Side": task.side,
        "Total": usage.cpu_seconds,
        "Work": float(output["seconds"]),
        "Peak MB": usage.peak_mb,
        **{
            f"QLIKE {horizon}": qlike(realized[horizon:], forecasts[:-horizon, column], floor[horizon:]).mean()
            for column, horizon in enumerate(task.horizons)
        },
    }


def compare_sides(folder: Path, tasks: Sequence[ForecastTask], all_series: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return a row for each task, averaged over the series. Among the tasks of one model, volgrid's must be first."""
    rows = [run_side(folder, task, series) for series in all_series for task in tasks]
    table = pd.DataFrame(rows).groupby(["Model", "Side"], sort=False, as_index=False).mean()
    table["Work over volgrid's"] = table["Work"] / table.groupby("Model")["Work"].transform("first")
    return table
