"""The walk-forward loop for a model of one series.

The loop refits the model on a schedule, and asks each fit for the paths (forecasts for the steps 1..max_horizon) from
every origin up to the next refit. The result is a `Walk`. `continue_walk` can resume from a checkpoint, and
`recent_walk` makes only the latest forecasts. A user's model is also checked for look-ahead on the way. A refit
starts from the last good fit (a warm start), except at the model's regular cold starts.
`run.walker` calls both functions, and `panel_harness` is the counterpart for models of many assets.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints, round_down_to_bits, running_mean
from volgrid.core.errors import VolgridError
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.core.times import show_time
from volgrid.data.estimators import Estimator
from volgrid.engine.checkpoints import Checkpoint, FitSequence, count_matching_rows, unpickle_latest_fit
from volgrid.engine.inputs_read import unread_columns, without_columns
from volgrid.engine.lookahead_check import (
    FUTURE_FACTOR,
    check_forecasts_unmoved,
    copy_fit,
    history_with_changed_future,
    is_user_model,
)
from volgrid.engine.model_calls import (
    as_paths,
    check_units,
    columns_read,
    event_free_history,
    floored_paths,
    floored_walk,
    history_for,
)
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.models.base import Fit, History, Model
from volgrid.models.refit_schedule import Schedule

# Scoring a fit in sample means forecasting its whole window, so only one fit in so many origins (four years of trading
# days) is scored.
IN_SAMPLE_EVERY_ORIGINS = 1008
# The count of such intervals is rounded down to this many binary digits. So the gap doubles after 8, 16, 32... of
# them, and a very long series stays cheap.
IN_SAMPLE_INTERVAL_BITS = 3
# The in-sample loss skips a window's first origins, so that models with different lags are scored on the same origins.
IN_SAMPLE_SKIPPED_ORIGINS = 250
# In a short window, it skips at most this fraction of the origins: one in so many.
IN_SAMPLE_SKIPPED_ONE_IN = 3
# The look-ahead check repeats a forecast twice, so it runs at only one refit in so many.
LOOKAHEAD_CHECK_EVERY_REFITS = 3


def walk_forward(model: Model, series: pd.DataFrame, estimator: Estimator, window_spec: WindowSpec) -> Walk:
    """Walk a model over a whole variance series, from the first origin to the last period."""
    return continue_walk(model, series, estimator, window_spec, None).walk


def continue_walk(
    model: Model, series: pd.DataFrame, estimator: Estimator, window_spec: WindowSpec, earlier: Checkpoint | None
) -> Checkpoint:
    """Walk to the end of the series, and repeat no fit of the `earlier` checkpoint whose data are unchanged.

    If the saved fit does not reproduce the forecasts that it made, the walk starts again from the beginning.
    """
    started = time.process_time()
    history = history_for(model, series, estimator, window_spec.max_horizon)
    schedule = window_spec.schedule(len(history), model)
    valid_rows = count_matching_rows(columns_read(model, earlier.series), columns_read(model, series)) if earlier else 0
    first_refit, fitting = _resume_point(model, earlier, valid_rows, schedule) if earlier else (0, FitSequence())
    resumed = earlier.walk if earlier and fitting.records else None

    paths = _paths_from_refit(model, history, schedule, first_refit, fitting)
    walk = floored_walk(paths, history, series["time"].to_numpy())
    cpu_seconds = time.process_time() - started
    if resumed:
        walk = walk.preceded_by(resumed, schedule.ends[first_refit] - schedule.ends[0])
        cpu_seconds += resumed.cpu_seconds
        if not walk.reproduces(resumed, valid_rows - schedule.origins[0]):
            return continue_walk(model, series, estimator, window_spec, None)

    check_units(model, walk, history)
    walk = replace(
        walk,
        refits=len(schedule.ends),
        records=fitting.records,
        cpu_seconds=cpu_seconds,
        last_fit_failed=fitting.last_failed,
        # Finding the inputs of a user's model takes further fits, so a resumed walk keeps the earlier answer.
        inputs=resumed.inputs if resumed and is_user_model(model) else _inputs(model, history, schedule, fitting.fit),
    )
    return Checkpoint(walk, series, fitting.pickled)


def recent_walk(
    model: Model, series: pd.DataFrame, estimator: Estimator, window_spec: WindowSpec, origin_count: int
) -> Walk:
    """Return the last `origin_count` paths of the whole walk, and make only the fits that they depend on.

    Warm starts chain each fit to the one before, so this begins at the last cold start before those origins.
    """
    history = history_for(model, series, estimator, window_spec.max_horizon)
    schedule = window_spec.schedule(len(history), model)
    first_needed = int(schedule.refit_of_origin[-origin_count])
    first_refit = next(refit for refit in range(first_needed, -1, -1) if _is_cold_start(model, refit))
    fitting = FitSequence()
    paths = _paths_from_refit(model, history, schedule, first_refit, fitting, score_in_sample=False)
    if first_refit and fitting.records and not fitting.records[0].converged:
        # In the whole walk an earlier fit would replace this failed fit, so the earlier fits are needed after all.
        fitting = FitSequence()
        paths = _paths_from_refit(model, history, schedule, 0, fitting, score_in_sample=False)
    walk = floored_walk(paths[-origin_count:], history, series["time"].to_numpy())
    return replace(walk, last_fit_failed=fitting.last_failed)


def can_start_late(model: Model) -> bool:
    """Return whether the model has regular cold starts, so that its late forecasts need none of its early fits."""
    return bool(model.cold_start_every) and not is_user_model(model)


def _is_cold_start(model: Model, refit: int) -> bool:
    return can_start_late(model) and refit % model.cold_start_every == 0


def _resume_point(model: Model, earlier: Checkpoint, valid_rows: int, schedule: Schedule) -> tuple[int, FitSequence]:
    """Return the number of the refit to resume at, and the saved fits that saw only the first `valid_rows`."""
    pickled = {row: fit for row, fit in earlier.fits.items() if row < valid_rows}
    fit = unpickle_latest_fit(pickled)
    if fit is None:
        return 0, FitSequence()
    last_fit_row = max(pickled)
    # `forecast_all` makes its own fits, so it can resume at any refit, and not only at a saved fit.
    resume_row = valid_rows - 1 if _has_forecast_all(model) else last_fit_row
    records = [record for record in earlier.walk.records if record.row <= last_fit_row]
    return int(np.searchsorted(schedule.ends, resume_row, side="right")) - 1, FitSequence(fit, records, pickled)


def _has_forecast_all(model: Model) -> bool:
    """Return whether the model can forecast a whole schedule at once.

    An inherited `forecast_all` does not count once a subclass overrides `fit` or `forecast`, since it would skip them.
    """
    for cls in type(model).__mro__:
        if vars(cls).keys() & {"forecast_all", "fit", "forecast"}:
            return cls is not Model and "forecast_all" in vars(cls)
    return False


def _paths_from_refit(
    model: Model,
    history: History,
    schedule: Schedule,
    first_refit: int,
    fitting: FitSequence,
    score_in_sample: bool = True,
) -> Floats:
    """Return the unfloored paths from refit number `first_refit` to the end, and add the new fits to `fitting`."""
    event_free = event_free_history(model, history)
    history = event_free.history if event_free else history
    intervals = (schedule.ends - schedule.ends[0]) // IN_SAMPLE_EVERY_ORIGINS
    starts_interval = np.diff(round_down_to_bits(intervals, IN_SAMPLE_INTERVAL_BITS), prepend=-1) > 0
    is_scored_in_sample = starts_interval & score_in_sample
    last_saved_row = fitting.records[-1].row if fitting.records else -1

    def fit_unless_saved(refit: int) -> None:
        start, end = int(schedule.starts[refit]), int(schedule.ends[refit])
        if end > last_saved_row:
            window = history[start : end + 1]
            fit = fitting.refit(model, window, end, cold_start=_is_cold_start(model, refit))
            if is_scored_in_sample[refit]:
                fitting.records[-1].in_sample.update(_in_sample_qlike(model, fit, window))

    remaining = schedule.since(first_refit)
    paths = model.forecast_all(history, remaining) if _has_forecast_all(model) else None
    if paths is not None:
        if is_user_model(model):
            _check_lookahead(lambda visible: model.forecast_all(visible, remaining), history, remaining.origins, paths)
        # The forecasts are complete. These few fits only supply the diagnostics.
        for refit in np.flatnonzero(is_scored_in_sample).tolist():
            fit_unless_saved(refit)
    elif 0 <= last_saved_row < remaining.ends[0]:
        # The saved walk used `forecast_all`, so it has no fit to resume from here.
        raise VolgridError("forecast_all must return paths for every schedule, or None for every one")
    else:
        blocks = []
        block_ends = [*schedule.ends[1:], len(history)]
        for refit in range(first_refit, len(schedule.ends)):
            fit_unless_saved(refit)
            assert fitting.fit
            visible = history[schedule.starts[refit] : block_ends[refit]]
            origins = np.arange(schedule.ends[refit] - schedule.starts[refit], len(visible))
            is_checked = is_user_model(model) and (refit - first_refit) % LOOKAHEAD_CHECK_EVERY_REFITS == 0
            blocks.append(_forecast_block(model, fitting.fit, visible, origins, is_checked))
        paths = np.concatenate(blocks)
    return event_free.restore_events(paths) if event_free else paths


def _forecast_block(model: Model, fit: Fit, visible: History, origins: Ints, check_lookahead: bool) -> Floats:
    """Return one fit's paths. `visible` runs from the start of its training window to the last of the `origins`."""
    unused_fit = copy_fit(fit) if check_lookahead else fit
    paths = as_paths(model.forecast(fit, visible, origins), origins, visible)
    if check_lookahead:
        _check_lookahead(lambda other: model.forecast(copy_fit(unused_fit), other, origins), visible, origins, paths)
    return paths


def _check_lookahead(
    forecast: Callable[[History], Floats | None], history: History, origins: Ints, paths: Floats
) -> None:
    """Raise if the `paths` that `forecast` gave on this history move when the data after their origins are changed.

    The price moves are enlarged after the first origin, and then shrunk after the middle origin, since a median or
    a maximum of later periods may follow only a rise or only a fall.
    """
    if len(origins) <= 1:
        return
    for origin_count, factor in ((1, FUTURE_FACTOR), ((len(origins) + 1) // 2, 1 / FUTURE_FACTOR)):
        last_row = int(origins[origin_count - 1])
        when = show_time(history.frame["time"].iloc[last_row]) if "time" in history.columns else f"row {last_row}"
        message = (
            f"a forecast made by {when} moved when later data were changed. "
            "The row for an origin may use only the rows up to it"
        )
        changed = history_with_changed_future(history, last_row, factor)
        check_forecasts_unmoved(forecast, history, changed, paths[:origin_count], message)


def _in_sample_qlike(model: Model, fit: Fit, window: History) -> dict[str, list[float]]:
    """Return a fit's mean QLIKE on its training window at each horizon, for the targets "point" and "mean"."""
    # These rows have all their outcomes inside the window.
    labelled_rows = len(window) - window.max_horizon
    skipped = min(labelled_rows // IN_SAMPLE_SKIPPED_ONE_IN, IN_SAMPLE_SKIPPED_ORIGINS)
    origins = np.arange(max(model.warmup, skipped), labelled_rows)
    if not len(origins):
        return {}
    paths, _ = floored_paths(as_paths(model.forecast(fit, window, origins), origins, window), window[:labelled_rows])
    has_forecast = np.isfinite(paths[:, 0])
    origins, paths = origins[has_forecast], paths[has_forecast]
    outcomes = window.labels[origins]
    # Where an outcome is zero, this share of the typical variance replaces it in QLIKE's logarithm.
    stand_in = STAND_IN_SHARE * window.column("typical")[origins, None]
    return {
        "point": qlike(outcomes, paths, stand_in).mean(axis=0).tolist(),
        "mean": qlike(running_mean(outcomes), running_mean(paths), stand_in).mean(axis=0).tolist(),
    }


def _inputs(model: Model, history: History, schedule: Schedule, last_fit: Fit | None) -> tuple[str, ...]:
    """Name the model's inputs. A user's model receives every column by default, and is tested for which it reads."""
    unread: set[str] = set()
    if last_fit and is_user_model(model):
        last_origins = schedule.origins[schedule.origins >= schedule.ends[-1]] - schedule.starts[-1]

        def forecast(withheld: Collection[str]) -> Floats:
            visible = without_columns(history[schedule.starts[-1] :], withheld)
            return model.forecast(copy_fit(last_fit), visible, last_origins)

        def fit_and_forecast(withheld: Collection[str]) -> Floats:
            first_window = without_columns(history[schedule.starts[0] : schedule.ends[0] + 1], withheld)
            return model.forecast(model.fit(first_window, None), first_window, np.array([len(first_window) - 1]))

        unread = unread_columns(history.distinct_columns, forecast, fit_and_forecast)
    return tuple(model.stated_inputs(name for name in history.distinct_columns if name not in unread))
