"""The walk-forward run of a panel model such as `pooled`, in two steps: train on all assets, then forecast each alone.

This works for an `IndependentRefits` model, whose refits do not start from one another. Neither step needs all assets
in memory, and the second can be divided among jobs. Both steps resume from their earlier results when new data arrive.
The result is a `Walk` for each asset. `run.walker` calls this module, and `panel_harness` runs any other panel model.
"""

import os
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from volgrid.engine.checkpoints import FitSequence
from volgrid.engine.model_calls import floored_walk
from volgrid.engine.panel_harness import walk_panel, with_diagnostics
from volgrid.engine.panel_schedule import OriginsNeeded, PanelSchedule, first_change, panel_schedule, stages
from volgrid.engine.proxy_history import with_proxy_histories
from volgrid.engine.walk import Refit, Walk, WindowSpec
from volgrid.models.base import Fit
from volgrid.models.panel import IndependentRefits, Panel, PanelModel


@dataclass(frozen=True)
class PanelTraining:
    """All that one asset's forecasts need from the other assets. Each list has one entry for each refit.

    Attributes
    ----------
    fits, records
        The fit in force after the refit, and its diagnostics.
    summaries
        What the model's `summarise` kept of all assets, such as their mean state on each date.
    fit_ids
        A random name for the fit. It stays the same when `train` resumes, until data before the refit's date change.
    """

    schedule: PanelSchedule
    fits: list[Fit]
    records: list[Refit]
    summaries: list[Any]
    fit_ids: list[str]
    cpu_seconds: float


@dataclass(frozen=True)
class AssetCheckpoint:
    """One asset's walk, the ids of the fits that made it, and the CPU seconds that it took apart from `train`."""

    walk: Walk
    fit_ids: list[str]
    cpu_seconds: float


def train(
    model: IndependentRefits,
    panel: Panel,
    window_spec: WindowSpec,
    earlier: tuple[PanelTraining, Panel] | None = None,
    needed: OriginsNeeded | None = None,
) -> PanelTraining:
    """Make every refit. `earlier` is a past result with its panel, whose fits are reused until the data differ."""
    started = time.process_time()
    schedule = panel_schedule(model, panel, window_spec, needed)
    saved = PanelTraining(schedule, fits=[], records=[], summaries=[], fit_ids=[], cpu_seconds=0.0)
    reused_count = 0
    if earlier and earlier[0].schedule.dates[0] == schedule.dates[0]:
        saved, saved_panel = earlier
        reused_count = int((saved.schedule.dates[: len(schedule.dates)] <= first_change(saved_panel, panel)).sum())

    fits = saved.fits[:reused_count]
    fitting = FitSequence(fits[-1] if fits else None, saved.records[:reused_count])
    # The last reused fit forecasts the changed periods too, so its summary is made again.
    first_refit = max(reused_count - 1, 0)
    summaries = saved.summaries[:first_refit]
    for stage in stages(panel, schedule, first_refit, window_spec.window, merge=True):
        for fit in model.fit_all(stage.visible, schedule.dates[len(fits) : stage.refits.stop]):
            fits.append(fitting.add(fit, len(fits)))
        summaries += [model.summarise(stage.visible)] * len(stage.dates)
    if not window_spec.window:
        # In an expanding window, the last summary covers all periods.
        summaries = summaries[-1:] * len(fits)
    return PanelTraining(
        schedule,
        fits,
        fitting.records,
        summaries,
        fit_ids=saved.fit_ids[:reused_count] + [os.urandom(8).hex() for _ in fits[reused_count:]],
        cpu_seconds=time.process_time() - started + (saved.cpu_seconds if reused_count else 0),
    )


def walk_asset(
    model: IndependentRefits,
    training: PanelTraining,
    single_asset: Panel,
    window_spec: WindowSpec,
    earlier: AssetCheckpoint | None = None,
) -> AssetCheckpoint | None:
    """Forecast the only asset of a panel from the fits in `training`, or return None if that asset has no origin.

    The `earlier` forecasts are kept up to the date of the last fit that they share with `training`.
    """
    [(asset, history)] = single_asset.items()
    started = time.process_time()
    schedule = training.schedule
    times = single_asset.times[asset]
    origin_count = len(times) - schedule.first_rows[asset]
    if origin_count <= 0:
        return None
    shared_fit_count = len(set(earlier.fit_ids) & set(training.fit_ids)) if earlier else 0
    blocks = [np.empty((0, window_spec.max_horizon))]
    for stage in stages(single_asset, schedule, max(shared_fit_count - 1, 0), window_spec.window, merge=True):
        if stage.origins:
            fits, summary = training.fits[stage.refits], training.summaries[stage.refits.start]
            blocks.append(model.forecast_each(fits, stage.dates, summary, stage.visible, stage.origins)[asset])
    walk = floored_walk(np.concatenate(blocks), history, times)
    cpu_seconds = time.process_time() - started
    if earlier and shared_fit_count:
        walk = walk.preceded_by(earlier.walk, origin_count - len(walk.paths))
        cpu_seconds += earlier.cpu_seconds
    with_share_of_training = cpu_seconds + training.cpu_seconds / len(schedule.first_rows)
    walk = with_diagnostics(model, walk, history, times, schedule.dates, training.records, with_share_of_training)
    return AssetCheckpoint(walk, training.fit_ids, cpu_seconds)


def panel_walks(
    model: PanelModel, panel: Panel, window_spec: WindowSpec, needed: OriginsNeeded | None = None
) -> dict[str, Walk]:
    """Return every asset's walk under any panel model, made in memory and without a checkpoint."""
    if not isinstance(model, IndependentRefits):
        return walk_panel(model, panel, window_spec, needed=needed).walks
    training = train(model, panel, window_spec, needed=needed)
    checkpoints = {asset: walk_asset(model, training, panel.single_asset(asset), window_spec) for asset in panel}
    walks = {asset: checkpoint.walk for asset, checkpoint in checkpoints.items() if checkpoint}
    return with_proxy_histories(walks, training.schedule.short_history_assets, panel)
