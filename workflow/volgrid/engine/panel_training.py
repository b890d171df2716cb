"""The walk of an `IndependentRefits` model in two steps: train on all assets, and then forecast each one alone."""

import os
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from volgrid.engine.panel_harness import finished_walk, walk_panel, with_borrowed
from volgrid.engine.panel_schedule import OriginsNeeded, PanelSchedule, first_change, panel_schedule, stages
from volgrid.engine.steps import Fitting, floored_walk
from volgrid.engine.walk import Refit, Walk, WindowSpec
from volgrid.models.base import Fit
from volgrid.models.panel import IndependentRefits, Panel, PanelModel


@dataclass(frozen=True)
class Training:
    """All that one asset's forecasts need of the other assets. Each list has an entry for each refit.

    A refit keeps its entry in `versions` for as long as no data before its date change.
    """

    schedule: PanelSchedule
    fits: list[Fit]
    records: list[Refit]
    summaries: list[Any]
    versions: list[str]
    cpu_seconds: float


@dataclass(frozen=True)
class AssetCheckpoint:
    """One asset's walk, the `versions` of the refits behind it, and its CPU seconds apart from the training."""

    walk: Walk
    versions: list[str]
    cpu_seconds: float


def train(
    model: IndependentRefits,
    panel: Panel,
    window_spec: WindowSpec,
    earlier: tuple[Training, Panel] | None = None,
    needed: OriginsNeeded | None = None,
) -> Training:
    """Make every refit, except those of an `earlier` training whose data are the same in this panel as in its own."""
    started, schedule = time.process_time(), panel_schedule(model, panel, window_spec, needed)
    saved, kept = Training(schedule, [], [], [], [], 0.0), 0
    if earlier and earlier[0].schedule.dates[0] == schedule.dates[0]:
        saved, changed = earlier[0], first_change(earlier[1], panel)
        kept = int((saved.schedule.dates[: len(schedule.dates)] <= changed).sum())
    fits, first = saved.fits[:kept], max(kept - 1, 0)
    fitting, summaries = Fitting(fits[-1] if fits else None, saved.records[:kept]), saved.summaries[:first]
    for stage in stages(panel, schedule, first, window_spec.window, joined=True):
        for fit in model.fit_all(stage.seen, schedule.dates[len(fits) : stage.refits.stop]):
            fits.append(fitting.keep(fit, len(fits)))
        summaries += [model.summarise(stage.seen)] * len(stage.dates)
    if not window_spec.window:
        summaries = summaries[-1:] * len(fits)
    versions = saved.versions[:kept] + [os.urandom(8).hex() for _ in fits[kept:]]
    seconds = time.process_time() - started + (saved.cpu_seconds if kept else 0)
    return Training(schedule, fits, fitting.records, summaries, versions, seconds)


def walk_member(
    model: IndependentRefits,
    training: Training,
    alone: Panel,
    window_spec: WindowSpec,
    earlier: AssetCheckpoint | None = None,
) -> AssetCheckpoint | None:
    """Forecast the only asset of the panel `alone`, or return None if it has no origin.

    What `earlier` forecast before the last refit that is still current is kept.
    """
    [(asset, history)], schedule = alone.items(), training.schedule
    started, times, first_row = time.process_time(), alone.times[asset], schedule.first_rows[asset]
    if first_row >= len(times):
        return None
    current = [old == new for old, new in zip(earlier.versions, training.versions, strict=False)] if earlier else []
    first, blocks = max(sum(current) - 1, 0), [np.empty((0, window_spec.max_horizon))]
    for stage in stages(alone, schedule, first, window_spec.window, joined=True):
        if stage.origins:
            fits, summary = training.fits[stage.refits], training.summaries[stage.refits.start]
            blocks.append(model.forecast_each(fits, stage.dates, summary, stage.seen, stage.origins)[asset])
    walk, seconds = floored_walk(np.concatenate(blocks), history, times), time.process_time() - started
    if earlier and any(current):
        walk = walk.after(earlier.walk, len(times) - first_row - len(walk.paths))
        seconds += earlier.cpu_seconds
    with_training = seconds + training.cpu_seconds / len(schedule.first_rows)
    walk = finished_walk(model, walk, history, times, schedule.dates, training.records, with_training)
    return AssetCheckpoint(walk, training.versions, seconds)


def panel_walks(
    model: PanelModel, panel: Panel, window_spec: WindowSpec, needed: OriginsNeeded | None = None
) -> dict[str, Walk]:
    """Every asset's walk under any panel model, made in memory from the start."""
    if not isinstance(model, IndependentRefits):
        return walk_panel(model, panel, window_spec, needed=needed).walks
    training = train(model, panel, window_spec, needed=needed)
    members = {asset: walk_member(model, training, panel.only(asset), window_spec) for asset in panel}
    walks = {asset: member.walk for asset, member in members.items() if member}
    return with_borrowed(walks, training.schedule, panel)
