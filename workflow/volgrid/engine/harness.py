"""The walk of a model of one series. It refits after every so many periods."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints, leading_bits, running_mean
from volgrid.core.errors import VolgridError, about
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.core.times import show_time
from volgrid.data.estimators import Estimator
from volgrid.engine.checkpoints import Checkpoint, Inputs, load_fit, scale_free, unchanged_rows
from volgrid.engine.inputs_read import unread_columns, without_columns
from volgrid.engine.lookahead_check import after_another_future, is_own, refuse_moved, untouched
from volgrid.engine.steps import (
    Fitting,
    as_paths,
    check_ratio,
    floored_paths,
    floored_walk,
    history_for,
    needed_columns,
    refuse_other_units,
    without_events,
)
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.models.base import ExternalForecasts, Fit, History, Model, Schedule

# Origins between the fits that are scored in sample, at first.
IN_SAMPLE_EVERY = 1008
# Origins left out of the in-sample loss, so that models with different lags are scored on the same ones.
IN_SAMPLE_SKIP = 250
PEEK_TEST_EVERY = 3


def walk_forward(model: Model, series: pd.DataFrame, estimator: Estimator, window_spec: WindowSpec) -> Walk:
    """The walk of one model with one seed."""
    return continue_walk(model, series, estimator, window_spec, None).walk


def continue_walk(
    model: Model, series: pd.DataFrame, estimator: Estimator, window_spec: WindowSpec, earlier: Checkpoint | None
) -> Checkpoint:
    """Walk to the series' end, repeating no fit of `earlier` whose data are unchanged."""
    started = time.process_time()
    history, times = history_for(model, series, estimator, window_spec.max_horizon), series["time"].to_numpy()
    schedule = window_spec.schedule(len(history), model)
    unchanged = unchanged_rows(_columns_read(model, earlier.series), _columns_read(model, series)) if earlier else 0
    first, fitting = _valid_part(earlier, unchanged, schedule, model) if earlier else (0, Fitting())
    resumed = earlier if fitting.records else None
    walk = floored_walk(_walk_on(model, history, schedule, first, fitting), history, times)
    seconds = time.process_time() - started
    if resumed:
        walk = walk.after(resumed.walk, schedule.ends[first] - schedule.ends[0])
        seconds += resumed.walk.cpu_seconds
        if not walk.repeats(resumed.walk, unchanged - schedule.origins[0]):
            return continue_walk(model, series, estimator, window_spec, None)
    refuse_other_units(model, walk, history)
    given = resumed.walk.inputs if resumed and is_own(model) else _inputs(model, history, schedule, fitting)
    walk = replace(walk, refits=len(schedule.ends), records=fitting.records, cpu_seconds=seconds)
    return Checkpoint(replace(walk, last_fit_failed=fitting.last_failed, inputs=given), series, fitting.saved)


def _columns_read(model: Model, series: pd.DataFrame) -> Inputs:
    return scale_free({name: series[name].to_numpy() for name in ("time", *needed_columns(model, series))})


def _inputs(model: Model, history: History, schedule: Schedule, fitting: Fitting) -> tuple[str, ...]:
    """What the model forecasts from. A user's model receives every column by default, and may read few of them."""
    unread: set[str] = set()
    if is_own(model) and (last_fit := fitting.fit):
        origins = schedule.origins[schedule.origins >= schedule.ends[-1]] - schedule.starts[-1]
        latest, first = (
            history[int(schedule.starts[-1]) :],
            history[int(schedule.starts[0]) : int(schedule.ends[0]) + 1],
        )

        def forecast(withheld: Collection[str]) -> Floats:
            return model.forecast(untouched(last_fit), without_columns(latest, withheld), origins)

        def fit_and_forecast(withheld: Collection[str]) -> Floats:
            window = without_columns(first, withheld)
            return model.forecast(model.fit(window, None), window, np.array([len(window) - 1]))

        unread = unread_columns(history.distinct_columns, forecast, fit_and_forecast)
    return tuple(model.stated_inputs(name for name in history.distinct_columns if name not in unread))


def recent_walk(
    model: Model, series: pd.DataFrame, estimator: Estimator, window_spec: WindowSpec, origins: int
) -> Walk:
    """The last so many paths of the whole walk, from only the fits that they rest on."""
    history = history_for(model, series, estimator, window_spec.max_horizon)
    schedule = window_spec.schedule(len(history), model)
    first = int(schedule.refit_of_origin[-origins])
    first = next(i for i in range(first, -1, -1) if _starts_afresh(model, i))
    paths = _walk_on(model, history, schedule, first, fitting := Fitting(), with_diagnostics=False)
    if first and fitting.records and not fitting.records[0].converged:
        # In the whole walk, an earlier fit stands in for this one.
        paths = _walk_on(model, history, schedule, 0, fitting := Fitting(), with_diagnostics=False)
    walk = floored_walk(paths[-origins:], history, series["time"].to_numpy())
    return replace(walk, last_fit_failed=fitting.last_failed)


def can_start_late(model: Model) -> bool:
    return bool(model.fresh_every) and not is_own(model)


def _starts_afresh(model: Model, refit: int) -> bool:
    return can_start_late(model) and refit % model.fresh_every == 0


def recorded_walk(
    model: ExternalForecasts,
    history: History,
    window_spec: WindowSpec,
    labels: Mapping[str, str],
    required: Sequence[str],
) -> Walk:
    """Forecasts made elsewhere, floored like any other."""
    first = window_spec.min_train - 1
    paths = model.read(history, first, labels, required)
    ratios, floor = paths / history.column("typical")[first:, None], history.floor[first:, None]
    if np.isfinite(ratios).any():
        with about(Path(model.path).name):
            check_ratio(ratios[np.isfinite(ratios)])
    return Walk(
        np.maximum(paths, floor),
        paths < floor,
        holds_targets=True,
        inputs=tuple(model.stated_inputs(history.distinct_columns)),
    )


def _valid_part(earlier: Checkpoint, unchanged: int, schedule: Schedule, model: Model) -> tuple[int, Fitting]:
    """The number of the refit to go on from, and the fits up to it."""
    saved = {row: fit for row, fit in earlier.fits.items() if row < unchanged}
    fit = load_fit(saved)
    if fit is None:
        return 0, Fitting()
    last = unchanged - 1 if _forecasts_at_once(model) else max(saved)
    records = [record for record in earlier.walk.records if record.row <= max(saved)]
    return int(np.searchsorted(schedule.ends, last, side="right")) - 1, Fitting(fit, records, saved)


def _forecasts_at_once(model: Model) -> bool:
    """An inherited `forecast_all` knows nothing of a subclass's own `fit` or `forecast`, and must not replace them."""
    for kind in type(model).__mro__:
        if vars(kind).keys() & {"forecast_all", "fit", "forecast"}:
            return kind is not Model and "forecast_all" in vars(kind)
    return False


def _walk_on(
    model: Model, history: History, schedule: Schedule, first: int, fitting: Fitting, with_diagnostics: bool = True
) -> Floats:
    """The paths from refit number `first` to the end."""
    quiet = without_events(model, history)
    history = quiet.history if quiet else history
    remaining = schedule.since(first)
    at_once = model.forecast_all(history, remaining) if _forecasts_at_once(model) else None
    if at_once is not None and is_own(model):
        _refuse_peeking(lambda seen: model.forecast_all(seen, remaining), history, remaining.origins, at_once)
    in_sample = np.diff(leading_bits((schedule.ends - schedule.ends[0]) // IN_SAMPLE_EVERY, 3), prepend=-1) > 0
    in_sample &= with_diagnostics
    done = fitting.records[-1].row if fitting.records else -1
    if at_once is None and 0 <= done < remaining.ends[0]:
        raise VolgridError("forecast_all must return paths for every schedule, or None for every one")
    blocks, stops = [], [*schedule.ends[1:], len(history)]
    for i in range(first, len(schedule.ends)) if at_once is None else np.flatnonzero(in_sample):
        start, end = int(schedule.starts[i]), int(schedule.ends[i])
        if end > done:
            window = history[start : end + 1]
            fit = fitting.refit(model, window, end, afresh=_starts_afresh(model, int(i)))
            if in_sample[i]:
                fitting.records[-1].in_sample.update(_in_sample_qlike(model, fit, window))
        if at_once is None:
            test = is_own(model) and (i - first) % PEEK_TEST_EVERY == 0
            assert fitting.fit
            blocks.append(_block(model, fitting.fit, history[start : stops[i]], end - start, test))
    paths = np.concatenate(blocks) if at_once is None else at_once
    return quiet.restored(paths) if quiet else paths


def _block(model: Model, fit: Fit, seen: History, first: int, test_for_peeking: bool) -> Floats:
    origins, unused = np.arange(first, len(seen)), untouched(fit) if test_for_peeking else fit
    paths = as_paths(model.forecast(fit, seen, origins), origins, seen)
    if test_for_peeking:
        _refuse_peeking(lambda other: model.forecast(untouched(unused), other, origins), seen, origins, paths)
    return paths


def _refuse_peeking(
    forecast: Callable[[History], Floats | None], history: History, origins: Ints, paths: Floats
) -> None:
    # A median or a maximum of later periods may follow only a fall, or only a rise.
    for count, factor in ((1, 3.0), ((len(origins) + 1) // 2, 1 / 3)) if len(origins) > 1 else ():
        last = int(origins[count - 1])
        when = show_time(history.frame["time"].iloc[last]) if "time" in history.columns else f"row {last}"
        fault = (
            f"a forecast made by {when} moved when later data were changed. "
            "The row for an origin may use only the rows up to it"
        )
        refuse_moved(forecast, history, after_another_future(history, last, factor), paths[:count], fault)


def _in_sample_qlike(model: Model, fit: Fit, window: History) -> dict[str, list[float]]:
    """A fit's QLIKE on its own window at every horizon, for both kinds of target."""
    labelled = len(window) - window.max_horizon
    origins = np.arange(max(model.warmup, min(labelled // 3, IN_SAMPLE_SKIP)), labelled)
    if not len(origins):
        return {}
    paths, _ = floored_paths(as_paths(model.forecast(fit, window, origins), origins, window), window[:labelled])
    origins, paths = origins[np.isfinite(paths[:, 0])], paths[np.isfinite(paths[:, 0])]
    labels, stand_in = window.labels[origins], STAND_IN_SHARE * window.column("typical")[origins, None]
    return {
        "point": qlike(labels, paths, stand_in).mean(axis=0).tolist(),
        "mean": qlike(running_mean(labels), running_mean(paths), stand_in).mean(axis=0).tolist(),
    }
