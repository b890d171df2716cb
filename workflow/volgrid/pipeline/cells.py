"""The cell job: one horizon of a model's paths, joined to what happened. Cells are many, so it avoids pandas."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from volgrid.arrays import ahead
from volgrid.files import atomic


def pick_horizon(fit_files: Sequence[Path], horizon: int, target: str) -> dict[str, Any]:
    """The cell's columns. The forecast is the mean over the fits, which are one model's seeds."""
    fits = [np.load(file) for file in fit_files]
    steps = slice(0 if target == "mean" else horizon - 1, horizon)
    used = steps if fits[0]["is_path"] else slice(horizon - 1, horizon)
    times = fits[0]["time"]
    columns = {
        "origin": times[:-horizon],
        "target_time": times[horizon:],
        "forecast": np.mean([fit["paths"][:-horizon, used].mean(axis=1) for fit in fits], axis=0),
        "realized": ahead(fits[0]["variance"], horizon)[:-horizon, steps].mean(axis=1),
        "stand_in": fits[0]["stand_in"][horizon:],
        "floored": np.any([fit["floored"][:-horizon, used].any(axis=1) for fit in fits], axis=0).astype(np.int8),
    }
    # Only imported forecasts have gaps, and only outside the scored targets.
    return {name: values[~np.isnan(columns["forecast"])] for name, values in columns.items()}


def write_cell(fit_files: Sequence[Path], horizon: int, target: str, key: str, output: Path) -> None:
    columns = pick_horizon(fit_files, horizon, target)
    # pyarrow.array would import pandas, which takes longer than the rest of this job.
    arrays = [
        pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values.tobytes())])
        for values in columns.values()
    ]
    record = json.dumps({"key": key, "fits": [file.stem for file in fit_files]})
    with atomic(output) as temporary:
        pq.write_table(
            pa.Table.from_arrays(arrays, list(columns), metadata={"volgrid": record}), temporary, use_dictionary=False
        )


def recorded_key(path: Path) -> str | None:
    """The key that a cell was made with, or None for a file that is not a whole cell."""
    try:
        return str(json.loads(pq.read_metadata(path).metadata[b"volgrid"])["key"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
