"""The fit job: one model, series and seed, walked forward to the last bar."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from volgrid.data.estimators import Estimator
from volgrid.files import atomic
from volgrid.models.harness import Protocol, Walk, walk_forward
from volgrid.models.registry import model_class
from volgrid.qlike import STAND_IN_SHARE


def fit_model(spec: dict[str, Any], series_file: Path, output: Path) -> None:
    os.environ["VOLGRID_GPU"] = str(int(spec["gpu"]))
    model, series = model_class(spec["kind"]).parse(spec["settings"]), pd.read_parquet(series_file)
    save_walk(
        output, walk_forward(model, series, Estimator.parse(spec["estimator"]), Protocol(**spec["protocol"])), series
    )


def save_walk(path: Path, walk: Walk, series: pd.DataFrame, is_path: bool = True) -> None:
    """Store the paths with what happened, so that a cell needs no other file.

    Unless `is_path`, column h already forecasts the study's target at horizon h.
    """
    periods = series.tail(len(walk.paths))
    record = {"refits": walk.refits, "records": walk.records, "cpu_seconds": walk.cpu_seconds}
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(
            file,
            paths=walk.paths,
            floored=walk.floored,
            is_path=is_path,
            time=periods["time"].to_numpy("datetime64[us]"),
            variance=periods["variance"].to_numpy(),
            stand_in=STAND_IN_SHARE * periods["typical"].to_numpy(),
            record=np.frombuffer(json.dumps(record).encode(), np.uint8),
        )
