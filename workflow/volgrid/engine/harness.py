"""The walk-forward harness: the one place that decides what a model knows when."""

import time
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from volgrid.arrays import Floats, Ints, running_mean
from volgrid.data.estimators import Estimator
from volgrid.engine.peeking import is_own, refuse_peeking, untouched
from volgrid.engine.resuming import Bookmark, load_fit, save_fit, scale_free, unchanged_rows
from volgrid.engine.steps import floored_paths, refuse_other_units
from volgrid.engine.walk import Protocol, Refit, Walk
from volgrid.errors import VolgridError
from volgrid.models.base import Fit, History, Model, Schedule
from volgrid.qlike import STAND_IN_SHARE, qlike
from volgrid.times import show_time

IN_SAMPLE_EVERY = 1008
# Origins left out of the in-sample loss, so that models with different lags are scored on the same ones.
IN_SAMPLE_SKIP = 250
# A saved fit must repeat the forecasts that it made to this tolerance, or it is not continued.
REPEAT_TOLERANCE = 1e-3
PEEK_TEST_EVERY = 3


@dataclass
class Stretch:
    """A walk's work from refit number `first` on. `fit` is the fit in force, if that refit is already done."""

    first: int = 0
    fit: Fit | None = None
    records: list[Refit] = field(default_factory=list)
    fits: dict[int, bytes] = field(default_factory=dict)


def walk_forward(model: Model, series: pd.DataFrame, estimator: Estimator, protocol: Protocol) -> Walk:
    """The walk of one model with one seed."""
    return continue_walk(model, series, estimator, protocol, None).walk


def needed_columns(model: Model, series: pd.DataFrame) -> list[str]:
    columns = model.columns(list(series))
    if missing := [column for column in columns if column not in series]:
        raise VolgridError(
            f"it needs the measure {' and '.join(missing)}: supply intraday bars, name the column in `columns`, "
            "or remove the model"
        )
    return columns


def continue_walk(
    model: Model, series: pd.DataFrame, estimator: Estimator, protocol: Protocol, earlier: Bookmark | None
) -> Bookmark:
    """Walk to the series' end, repeating no fit of `earlier` whose data are unchanged."""
    started = time.process_time()
    history = History(series[needed_columns(model, series)], estimator, protocol.max_horizon, model.floor)
    schedule, inputs = protocol.schedule(len(history), model.refit_every), scale_free(history.frame)
    inputs.setdefault("time", series["time"].to_numpy())
    unchanged = unchanged_rows(earlier.inputs, inputs) if earlier else 0
    stretch = _valid_part(earlier, unchanged, schedule, _forecasts_at_once(model)) if earlier else Stretch()
    skipped, resumed = stretch.first * model.refit_every, bool(stretch.records)
    raw = _walk_on(model, history, schedule, stretch)
    broken = schedule.origins[skipped:][~np.isfinite(raw).all(axis=1)]
    if len(broken):
        first = show_time(series["time"].iloc[broken[0]])
        raise VolgridError(f"the forecast is missing or not finite at {len(broken)} origins, first on {first}")
    (paths, floored), seconds = floored_paths(raw, history), time.process_time() - started
    if earlier and resumed:
        made = earlier.walk.paths[skipped : unchanged - schedule.origins[0]]
        if not np.allclose(paths[: len(made)], made, rtol=REPEAT_TOLERANCE, atol=0):
            return continue_walk(model, series, estimator, protocol, None)
        paths = np.concatenate([earlier.walk.paths[:skipped], paths])
        floored = np.concatenate([earlier.walk.floored[:skipped], floored])
        seconds += earlier.walk.cpu_seconds
    if is_own(model):
        refuse_other_units(paths, floored, history)
    return Bookmark(Walk(paths, floored, len(schedule.ends), stretch.records, seconds), inputs, stretch.fits)


def _valid_part(earlier: Bookmark, unchanged: int, schedule: Schedule, at_once: bool) -> Stretch:
    fits = {row: fit for row, fit in earlier.fits.items() if row < unchanged}
    fit = load_fit(fits)
    if fit is None:
        return Stretch()
    last = unchanged - 1 if at_once else max(fits)
    first = int(np.searchsorted(schedule.ends, last, side="right")) - 1
    return Stretch(first, fit, [record for record in earlier.walk.records if record.row <= max(fits)], fits)


def _forecasts_at_once(model: Model) -> bool:
    """An inherited `forecast_all` knows nothing of a subclass's own `fit` or `forecast`, and must not replace them."""
    for kind in type(model).__mro__:
        if vars(kind).keys() & {"forecast_all", "fit", "forecast"}:
            return kind is not Model and "forecast_all" in vars(kind)
    return False


def _walk_on(model: Model, history: History, schedule: Schedule, stretch: Stretch) -> Floats:
    """The paths from the stretch's first refit to the end. Adds the new refits to the stretch."""
    rest = slice(stretch.first, None)
    remaining = Schedule(
        schedule.starts[rest], schedule.ends[rest], schedule.origins[stretch.first * model.refit_every :]
    )
    at_once = model.forecast_all(history, remaining) if _forecasts_at_once(model) else None
    if at_once is not None and is_own(model):
        refuse_peeking(lambda seen: model.forecast_all(seen, remaining), history, remaining.origins, at_once)
    in_sample = np.diff((schedule.ends - schedule.ends[0]) // IN_SAMPLE_EVERY, prepend=-1) > 0
    done = stretch.records[-1].row if stretch.records else -1
    if at_once is None and done < remaining.ends[0] and stretch.first:
        raise VolgridError("forecast_all must return paths for every schedule, or None for every one")
    blocks = []
    for i in range(stretch.first, len(schedule.ends)) if at_once is None else np.flatnonzero(in_sample):
        start, end = int(schedule.starts[i]), int(schedule.ends[i])
        if end > done:
            _refit(model, history[start : end + 1], end, bool(in_sample[i]), stretch)
        if at_once is None:
            test = is_own(model) and (i - stretch.first) % PEEK_TEST_EVERY == 0
            assert stretch.fit
            blocks.append(_block(model, stretch.fit, history[start : end + model.refit_every], end - start, test))
    return np.concatenate(blocks) if at_once is None else at_once


def _refit(model: Model, window: History, row: int, in_sample: bool, stretch: Stretch) -> None:
    good = stretch.fit if stretch.fit and stretch.fit.converged else None
    attempt = model.fit(window, good)
    if not isinstance(attempt, Fit):
        raise VolgridError(f"fit must return a Fit, not {type(attempt).__name__}")
    fit = stretch.fit = attempt if attempt.converged or good is None else good
    save_fit(stretch.fits, row, fit)
    parameters = {name: float(value) for name, value in fit.parameters.items()}
    losses = _in_sample_qlike(model, fit, window) if in_sample else {}
    curves = {} if stretch.records else fit.curves
    stretch.records.append(Refit(row, bool(attempt.converged), fit.note, parameters, curves, losses))


def _block(model: Model, fit: Fit, seen: History, first: int, test_for_peeking: bool) -> Floats:
    origins, unused = np.arange(first, len(seen)), untouched(fit) if test_for_peeking else fit
    paths = _forecast(model, fit, seen, origins)
    if test_for_peeking:
        refuse_peeking(lambda other: _forecast(model, untouched(unused), other, origins), seen, origins, paths)
    return paths


def _forecast(model: Model, fit: Fit, history: History, origins: Ints) -> Floats:
    paths = np.array(model.forecast(fit, history, origins), dtype=np.float64)
    expected = (len(origins), history.max_horizon)
    if paths.shape != expected:
        raise VolgridError(f"forecast must return the shape (origins, max_horizon) = {expected}, not {paths.shape}")
    return paths


def _in_sample_qlike(model: Model, fit: Fit, window: History) -> dict[str, list[float]]:
    """A fit's QLIKE on its own window at every horizon, for both kinds of target."""
    labelled = len(window) - window.max_horizon
    origins = np.arange(max(model.warmup, min(labelled // 3, IN_SAMPLE_SKIP)), labelled)
    paths, _ = floored_paths(_forecast(model, fit, window, origins), window[:labelled])
    origins, paths = origins[np.isfinite(paths[:, 0])], paths[np.isfinite(paths[:, 0])]
    labels, stand_in = window.labels[origins], STAND_IN_SHARE * window.column("typical")[origins, None]
    return {
        "point": qlike(labels, paths, stand_in).mean(axis=0).tolist(),
        "mean": qlike(running_mean(labels), running_mean(paths), stand_in).mean(axis=0).tolist(),
    }
