"""The walk of imported forecasts, which were made outside volgrid and are read from a file.

A `Walk` holds one model's forecasts of one series from every origin. Here nothing is fitted: the file's rows for the
series are checked for their units, and raised to the floor. An origin or horizon that the file lacks stays NaN.
`run.walker` calls this in place of the walk-forward loop.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.core.errors import prefix_errors
from volgrid.data.estimators import Estimator
from volgrid.engine.model_calls import check_ratios_to_typical, history_for
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.models.imported import Imported, SeriesLabels


def imported_walk(
    model: Imported, series: pd.DataFrame, estimator: Estimator, window_spec: WindowSpec, labels: SeriesLabels
) -> Walk:
    """Return the file's forecasts of the series that `labels` names. Raise if they are in implausible units."""
    history = history_for(model, series, estimator, window_spec.max_horizon)
    first_origin = window_spec.min_train - 1
    paths = model.read(history, first_origin, labels)
    ratios = paths / history.column("typical")[first_origin:, None]
    if np.isfinite(ratios).any():
        with prefix_errors(Path(model.path).name):
            check_ratios_to_typical(ratios[np.isfinite(ratios)])
    floor = history.floor[first_origin:, None]
    return Walk(np.maximum(paths, floor), floored=paths < floor, holds_targets=True, inputs=("unknown",))
