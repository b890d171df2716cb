"""The walk-forward harness: the one place that decides what is known when."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from volgrid.arrays import Flags, Floats, Ints, running_mean
from volgrid.data.estimators import Estimator
from volgrid.errors import VolgridError
from volgrid.models.base import Fit, History, Model, Schedule
from volgrid.qlike import STAND_IN_SHARE, qlike

IN_SAMPLE_EVERY = 1008
# Origins left out of the in-sample loss, so that models with different lags are scored on the same ones.
IN_SAMPLE_SKIP = 250


@dataclass(frozen=True)
class Protocol:
    """The study's settings that a fit depends on. A `window` of None expands."""

    min_train: int = 750
    window: int | None = None
    max_horizon: int = 22

    def schedule(self, periods: int, refit_every: int) -> Schedule:
        origins = np.arange(self.min_train - 1, periods)
        ends = origins[::refit_every]
        starts = np.maximum(ends + 1 - self.window, 0) if self.window else np.zeros_like(ends)
        return Schedule(starts, ends, origins)


@dataclass(frozen=True)
class Walk:
    """Paths from each of the series' last `len(paths)` periods, floored, with a record of the refits."""

    paths: Floats
    floored: Flags
    refits: int
    records: list[dict[str, Any]]
    cpu_seconds: float


def walk_forward(model: Model, series: pd.DataFrame, estimator: Estimator, protocol: Protocol) -> Walk:
    started = time.process_time()
    history = History(series[model.columns(list(series))], estimator, protocol.max_horizon, model.floor)
    schedule = protocol.schedule(len(history), model.refit_every)
    checkpoints = np.diff((schedule.ends - schedule.ends[0]) // IN_SAMPLE_EVERY, prepend=-1) > 0
    at_once = model.forecast_all(history, schedule)
    blocks, records = [], []
    good: Fit | None = None
    for i in range(len(schedule.ends)) if at_once is None else np.flatnonzero(checkpoints):
        start, end = schedule.starts[i], schedule.ends[i]
        window = history[start : end + 1]
        attempt = model.fit(window, good)
        if not isinstance(attempt, Fit):
            raise VolgridError(f"fit must return a Fit, not {type(attempt).__name__}")
        good = attempt if attempt.converged else good
        fit = good or attempt
        record = {"row": int(end), "converged": bool(attempt.converged), "note": fit.note, "curves": fit.curves}
        record["parameters"] = {name: float(value) for name, value in fit.parameters.items()}
        if checkpoints[i]:
            record["in_sample"] = _in_sample_qlike(model, fit, window)
        records.append(record)
        if at_once is None:
            seen = history[start : end + model.refit_every]
            blocks.append(_forecast(model, fit, seen, np.arange(end - start, len(seen))))
    paths = np.concatenate(blocks) if at_once is None else at_once
    broken = schedule.origins[~np.isfinite(paths).all(axis=1)]
    if len(broken):
        raise VolgridError(
            f"the forecast is missing or not finite at {len(broken)} origins, first on {series['time'].iloc[broken[0]]}"
        )
    floor = history.floor[schedule.origins, None]
    return Walk(np.maximum(paths, floor), paths < floor, len(schedule.ends), records, time.process_time() - started)


def _forecast(model: Model, fit: Fit, history: History, origins: Ints) -> Floats:
    paths = np.asarray(model.forecast(fit, history, origins), dtype=np.float64)
    expected = (len(origins), history.max_horizon)
    if paths.shape != expected:
        raise VolgridError(f"forecast must return the shape (origins, max_horizon) = {expected}, not {paths.shape}")
    return paths


def _in_sample_qlike(model: Model, fit: Fit, window: History) -> dict[str, list[float]]:
    """A fit's QLIKE on its own window at every horizon, for both kinds of target."""
    labelled = len(window) - window.max_horizon
    origins = np.arange(max(model.warmup, min(labelled // 3, IN_SAMPLE_SKIP)), labelled)
    paths = np.maximum(_forecast(model, fit, window, origins), window.floor[origins, None])
    origins, paths = origins[np.isfinite(paths[:, 0])], paths[np.isfinite(paths[:, 0])]
    labels, stand_in = window.labels[origins], STAND_IN_SHARE * window.column("typical")[origins, None]
    return {
        "point": qlike(labels, paths, stand_in).mean(axis=0).tolist(),
        "mean": qlike(running_mean(labels), running_mean(paths), stand_in).mean(axis=0).tolist(),
    }
