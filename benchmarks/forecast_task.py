"""The task that `compare.py` gives to each tool in a comparison of speed, and how that tool's process carries it out.

A contender is started as `python SCRIPT TASK OUTPUT`, where TASK is a `ForecastTask` in JSON. It reads a variance
series from its working folder, and saves its forecasts and its CPU time in OUTPUT.npz. This file does not import
volgrid, since some tools run in environments of their own.
"""

import json
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

SERIES_FILE = "series.parquet"


@dataclass(frozen=True)
class ForecastTask:
    """A walk-forward run on an expanding window, with a forecast from every row of the series from `first_origin` on.

    Attributes
    ----------
    side
        The tool that forecasts, such as "volgrid" or "arch".
    kind
        The model, by its name in volgrid.
    first_origin
        The last row of the first training window.
    refit_every
        The number of periods between refits.
    horizons
        How many periods ahead to forecast. Each forecast is of that single period's variance.
    settings
        Changes to the default settings of volgrid's model, which plain Keras follows too.
    """

    side: str
    kind: str
    first_origin: int
    refit_every: int
    horizons: Sequence[int] = (1, 5, 22)
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def path_columns(self) -> np.ndarray:
        """The positions of the horizons among the forecasts for 1, 2, 3, ... periods ahead."""
        return np.array(self.horizons) - 1

    def refits(self, periods: int) -> list[tuple[int, int]]:
        """Return each refit's (end, stop): it trains on the rows up to `end`, and forecasts from `end` to stop - 1."""
        ends = range(self.first_origin, periods, self.refit_every)
        return [(end, min(end + self.refit_every, periods)) for end in ends]


# A forecaster returns variances of shape (origins, horizons).
Forecaster = Callable[[ForecastTask, pd.DataFrame], np.ndarray]


def task_from_command_line() -> ForecastTask:
    return ForecastTask(**json.loads(sys.argv[1]))


def time_and_save(forecaster: Forecaster, task: ForecastTask, warm_up: bool) -> None:
    """Time the forecaster. With `warm_up` it first makes one untimed fit, which loads its imports and compiled code."""
    series = pd.read_parquet(SERIES_FILE)
    if warm_up:
        forecaster(task, series[: task.first_origin + 1])
    started = time.process_time()
    forecasts = forecaster(task, series)
    np.savez(sys.argv[2], forecasts=forecasts, seconds=time.process_time() - started)
