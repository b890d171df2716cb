"""The walk of a model of many assets, one refit after another. `panel_training` has a quicker way for some models."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints
from volgrid.core.lazy import derived
from volgrid.core.times import Times, show_time, step
from volgrid.data.estimators import Estimator
from volgrid.engine.checkpoints import load_fit
from volgrid.engine.inputs_read import unread_columns, without_columns
from volgrid.engine.lookahead_check import after_another_future, is_own, refuse_moved, untouched
from volgrid.engine.panel_schedule import OriginsNeeded, PanelSchedule, first_change, panel_schedule, stages
from volgrid.engine.proxy_history import borrowed_records
from volgrid.engine.steps import Fitting, as_paths, floored_walk, history_for, refuse_other_units
from volgrid.engine.walk import Refit, Walk, WindowSpec
from volgrid.models.base import EARLIER_WEIGHTS, Fit, History
from volgrid.models.panel import LEAST_PERIODS, Panel, PanelModel


@dataclass(frozen=True)
class PanelCheckpoint:
    """Each asset's walk, the panel behind them, each refit's date and record, and the pickled fits by refit number.

    `unread` names the columns that a user's model receives but does not read.
    """

    walks: dict[str, Walk]
    panel: Panel
    dates: Times
    records: list[Refit]
    fits: dict[int, bytes]
    cpu_seconds: float
    unread: set[str]

    def origins_before(self, asset: str, time: np.datetime64) -> int:
        return int((self.panel.times[asset][-len(self.walks[asset].paths) :] < time).sum())


def panel_of(
    model: PanelModel,
    series: Mapping[str, pd.DataFrame],
    markets: Mapping[str, str | None],
    estimator: Estimator,
    max_horizon: int,
) -> Panel:
    """The assets that are long and lively enough, ordered by their first periods. It is lazy if `series` is."""
    beginnings, lengths = {}, {}
    for asset, frame in series.items():
        first_variances = frame["variance"].to_numpy()[:LEAST_PERIODS]
        lengths[asset] = step(frame["time"]).to_timedelta64()
        if len(frame) >= LEAST_PERIODS and first_variances.any():
            beginnings[asset] = frame["time"].iloc[0], *first_variances.round(9)
    assets = sorted(beginnings, key=beginnings.__getitem__)
    histories = derived(series, assets, lambda asset: history_for(model, series[asset], estimator, max_horizon))
    return Panel(histories, markets, lengths)


def walk_panel(
    model: PanelModel,
    panel: Panel,
    window_spec: WindowSpec,
    earlier: PanelCheckpoint | None = None,
    needed: OriginsNeeded | None = None,
) -> PanelCheckpoint:
    """Walk every asset to its end, repeating no fit of `earlier` whose data are unchanged."""
    started, schedule = time.process_time(), panel_schedule(model, panel, window_spec, needed)
    dates = schedule.dates
    changed = first_change(earlier.panel, panel) if earlier and earlier.dates[0] == dates[0] else None
    fits = {i: saved for i, saved in earlier.fits.items() if earlier.dates[i] <= changed} if earlier and changed else {}
    fit = load_fit(fits) if fits and max(fits) < len(dates) else None
    resumed = earlier if fit else None
    first = max(fits) if resumed else 0
    fitting = Fitting(fit, resumed.records[: first + 1], fits) if resumed else Fitting()
    walks = _walks(panel, _walk_on(model, panel, window_spec, schedule, first, fitting), resumed, dates[first])
    if resumed and changed and not _repeats(resumed, walks, changed):
        return walk_panel(model, panel, window_spec)
    seconds = time.process_time() - started + (resumed.cpu_seconds if resumed else 0)
    unread = resumed.unread if resumed else _unread(model, panel, dates[0], fitting)
    for asset, walk in walks.items():
        history, times = panel[asset], panel.times[asset]
        walks[asset] = finished_walk(model, walk, history, times, dates, fitting.records, seconds / len(walks), unread)
    walks = with_borrowed(walks, schedule, panel)
    # A new panel, without what the model has cached in this one.
    plain = panel.cut({asset: slice(0, len(times)) for asset, times in panel.times.items()})
    return PanelCheckpoint(walks, plain, dates, fitting.records, fitting.saved, seconds, unread)


def with_borrowed(walks: Mapping[str, Walk], schedule: PanelSchedule, panel: Panel) -> dict[str, Walk]:
    """The walks, with the track records that the young assets borrow."""
    records = dict(borrowed_records(schedule.young, walks, panel))
    return {asset: replace(walk, proxy_history=records.get(asset)) for asset, walk in walks.items()}


def finished_walk(
    model: PanelModel,
    walk: Walk,
    history: History,
    times: Times,
    dates: Times,
    records: Sequence[Refit],
    cpu_seconds: float,
    unread: Collection[str] = (),
) -> Walk:
    """One asset's paths, with the `records` of the refits on these `dates` and the inputs that the model read."""
    refuse_other_units(model, walk, history)
    own_records = _records_of(times, dates, records)
    inputs = model.stated_inputs(name for name in history.distinct_columns if name not in unread)
    if any(record.is_pretrained for record in own_records):
        inputs.append(EARLIER_WEIGHTS)
    return replace(
        walk,
        refits=len(dates),
        records=own_records,
        last_fit_failed=not records[-1].converged,
        cpu_seconds=cpu_seconds,
        inputs=tuple(inputs),
    )


def _unread(model: PanelModel, panel: Panel, first_date: np.datetime64, fitting: Fitting) -> set[str]:
    """The columns that a user's model receives but does not read."""
    last_fit = fitting.fit
    if not is_own(model) or not last_fit:
        return set()
    first = panel.cut({asset: slice(0, panel.rows_passed(asset, first_date)) for asset in panel})

    def last_paths(seen: Panel, withheld: Collection[str], fit: Fit | None) -> Floats:
        seen = replace(seen, histories={asset: without_columns(seen[asset], withheld) for asset in seen})
        origins = {asset: np.array([len(seen[asset]) - 1]) for asset in seen}
        paths = model.forecast(untouched(fit) if fit else model.fit(seen, None), seen, origins)
        return np.concatenate([paths[asset] for asset in seen])

    columns = {name for asset in panel for name in panel[asset].distinct_columns}
    return unread_columns(columns, partial(last_paths, panel, fit=last_fit), partial(last_paths, first, fit=None))


def _walk_on(
    model: PanelModel, panel: Panel, window_spec: WindowSpec, schedule: PanelSchedule, first: int, fitting: Fitting
) -> dict[str, Floats]:
    """Each asset's paths from refit number `first`, or from its first origin if that is later, to its end."""
    made: dict[str, Floats] = {}
    for stage in stages(panel, schedule, first, window_spec.window, joined=False):
        number = stage.refits.start
        is_fitted = number < len(fitting.records)
        fit = fitting.fit if fitting.fit and is_fitted else fitting.refit(model, stage.known, number)
        for asset, paths in _block(model, fit, stage.seen, stage.origins).items():
            # One array from the asset's first origin to its end, since joining pieces would double the memory.
            left = len(panel[asset]) - stage.starts[asset] - stage.origins[asset][0]
            if asset not in made:
                made[asset] = np.full((left, window_spec.max_horizon), np.nan)
            made[asset][-left:][: len(paths)] = paths
    return made


def _records_of(times: Times, dates: Times, records: Sequence[Refit]) -> list[Refit]:
    """By an asset's own rows. Refits after its end stand at its last row, where they change nothing."""
    rows, last = times.searchsorted(dates).clip(max=len(times) - 1), dates.searchsorted(times[-1], side="right") - 1
    return [
        replace(record, row=int(rows[i]), curves={}, is_sure=records[min(i, last)].is_sure)
        for i, record in enumerate(records)
    ]


def _block(model: PanelModel, fit: Fit, seen: Panel, origins: dict[str, Ints]) -> dict[str, Floats]:
    if not origins:
        return {}
    unused = untouched(fit) if is_own(model) else fit
    given = model.forecast(fit, seen, origins)
    paths = {asset: as_paths(given.get(asset, ()), rows, seen[asset]) for asset, rows in origins.items()}
    assets = list(origins)
    tested = [assets[0], assets[-1], assets[len(seen[assets[0]]) % len(assets)]] if is_own(model) else []
    for asset in dict.fromkeys(tested):
        _refuse_peeking(lambda other: model.forecast(untouched(unused), other, origins), seen, asset, origins, paths)
    return paths


def _refuse_peeking(
    forecast: Callable[[Panel], Mapping[str, Floats]],
    seen: Panel,
    asset: str,
    origins: Mapping[str, Ints],
    paths: Mapping[str, Floats],
) -> None:
    """Raise if an asset's paths move with what it cannot know: its own future, or another market's same date."""
    count = (len(origins[asset]) + 1) // 2
    origin = origins[asset][count - 1]
    changed = {o: after_another_future(seen[o], max(int(seen.known_rows(asset, o)[origin]), 0)) for o in seen}
    fault = (
        f"a forecast of {asset} made by {show_time(pd.Timestamp(seen.times[asset][origin]))} moved with later data, "
        "or with another market's data of that date. Use `panel.as_known`"
    )
    refuse_moved(lambda p: forecast(p)[asset], seen, replace(seen, histories=changed), paths[asset][:count], fault)


def _walks(
    panel: Panel, made: dict[str, Floats], earlier: PanelCheckpoint | None, since: np.datetime64
) -> dict[str, Walk]:
    """The new paths, after what `earlier` forecast before `since`. It empties `made`, to save memory."""
    walks = {}
    for asset, history in panel.items():
        walk = floored_walk(made.pop(asset, np.empty((0, history.max_horizon))), history, panel.times[asset])
        if earlier and asset in earlier.walks:
            walk = walk.after(earlier.walks[asset], earlier.origins_before(asset, since))
        if len(walk.paths):
            walks[asset] = walk
    return walks


def _repeats(earlier: PanelCheckpoint, walks: Mapping[str, Walk], changed: np.datetime64) -> bool:
    """Whether the forecasts from before the change have come out as they did."""
    counts = {asset: earlier.origins_before(asset, changed) for asset in earlier.walks}
    return all(walks[asset].repeats(earlier.walks[asset], count) for asset, count in counts.items() if count)
