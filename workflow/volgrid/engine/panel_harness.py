"""The walk-forward loop for a panel model, which is fitted on all of a study's assets at once.

At each date of the `PanelSchedule` the loop refits the model, and asks it for every asset's paths (forecasts for the
steps 1..max_horizon) up to the next date. The result is a `Walk` for each asset. A user's model is also checked for
look-ahead. All assets are held in memory. `panel_training` needs less memory, but suits only models such as `pooled`.
`run.walker` calls both modules.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints
from volgrid.core.lazy import derive_mapping
from volgrid.core.times import Times, modal_spacing, show_time
from volgrid.data.estimators import Estimator
from volgrid.engine.checkpoints import FitSequence, unpickle_latest_fit
from volgrid.engine.inputs_read import unread_columns, without_columns
from volgrid.engine.lookahead_check import check_forecasts_unmoved, copy_fit, history_with_changed_future, is_user_model
from volgrid.engine.model_calls import as_paths, check_units, floored_walk, history_for
from volgrid.engine.panel_schedule import NEVER, OriginsNeeded, PanelSchedule, first_change, panel_schedule, stages
from volgrid.engine.proxy_history import with_proxy_histories
from volgrid.engine.walk import Refit, Walk, WindowSpec
from volgrid.models.base import Fit, History
from volgrid.models.input_names import PRETRAINING_ON_EARLIER_YEARS
from volgrid.models.panel import MIN_PANEL_PERIODS, Panel, PanelModel

# Variances are rounded to this many decimals when they order the assets, so that rounding noise changes no order.
ORDERING_DECIMALS = 9


@dataclass(frozen=True)
class PanelCheckpoint:
    """The walks of a panel model, with all that it takes to resume them.

    Attributes
    ----------
    walks
        The walk of each asset that has an origin.
    panel
        The data that the walks were made from.
    dates, records
        The date and the diagnostics of each refit.
    fits
        The pickled fit in force after each recent refit, by the refit's number.
    unread_columns
        The columns that a user's model receives but does not read.
    """

    walks: dict[str, Walk]
    panel: Panel
    dates: Times
    records: list[Refit]
    fits: dict[int, bytes]
    cpu_seconds: float
    unread_columns: set[str]

    def count_origins_before(self, asset: str, time: np.datetime64) -> int:
        return int((self.panel.times[asset][-len(self.walks[asset].paths) :] < time).sum())


def build_panel(
    model: PanelModel,
    series: Mapping[str, pd.DataFrame],
    markets: Mapping[str, str | None],
    estimator: Estimator,
    max_horizon: int,
) -> Panel:
    """Build the panel that a model receives, without the assets that are too short or start with no moves.

    The assets are ordered by their first time and their first variances, so that no forecast depends on a name. If
    `series` loads its frames on demand, so does the panel.
    """
    sort_keys = {}
    period_lengths = {}
    for asset, frame in series.items():
        first_variances = frame["variance"].to_numpy()[:MIN_PANEL_PERIODS]
        period_lengths[asset] = modal_spacing(frame["time"]).to_timedelta64()
        if len(frame) >= MIN_PANEL_PERIODS and first_variances.any():
            sort_keys[asset] = frame["time"].iloc[0], *first_variances.round(ORDERING_DECIMALS)
    assets = sorted(sort_keys, key=sort_keys.__getitem__)
    histories = derive_mapping(series, assets, lambda asset: history_for(model, series[asset], estimator, max_horizon))
    return Panel(histories, markets, period_lengths)


def walk_panel(
    model: PanelModel,
    panel: Panel,
    window_spec: WindowSpec,
    earlier: PanelCheckpoint | None = None,
    needed: OriginsNeeded | None = None,
) -> PanelCheckpoint:
    """Walk every asset to its end, and repeat no fit of the `earlier` checkpoint whose data are unchanged.

    If the saved fit does not reproduce the forecasts that it made, the walk starts again from the beginning.
    """
    started = time.process_time()
    schedule = panel_schedule(model, panel, window_spec, needed)
    dates = schedule.dates
    changed_at: np.datetime64 = NEVER
    fitting = FitSequence()
    if earlier and earlier.dates[0] == dates[0]:
        changed_at = first_change(earlier.panel, panel)
        fitting = _valid_fits(earlier, changed_at, len(dates))
    resumed = earlier if fitting.fit else None
    first_refit = max(fitting.pickled, default=0)

    raw_paths = _paths_from_refit(model, panel, window_spec, schedule, first_refit, fitting)
    walks = _floored_walks(panel, raw_paths, resumed, dates[first_refit])
    if resumed and not _reproduces(walks, resumed, changed_at):
        return walk_panel(model, panel, window_spec)

    cpu_seconds = time.process_time() - started + (resumed.cpu_seconds if resumed else 0)
    unread = resumed.unread_columns if resumed else _find_unread_columns(model, panel, dates[0], fitting.fit)
    for asset, walk in walks.items():
        walks[asset] = with_diagnostics(
            model, walk, panel[asset], panel.times[asset], dates, fitting.records, cpu_seconds / len(walks), unread
        )
    walks = with_proxy_histories(walks, schedule.short_history_assets, panel)
    # The checkpoint gets a new panel, without what the model has cached in `panel`.
    plain_panel = panel.slice_rows({asset: slice(0, len(times)) for asset, times in panel.times.items()})
    return PanelCheckpoint(walks, plain_panel, dates, fitting.records, fitting.pickled, cpu_seconds, unread)


def with_diagnostics(
    model: PanelModel,
    walk: Walk,
    history: History,
    times: Times,
    refit_dates: Times,
    records: Sequence[Refit],
    cpu_seconds: float,
    unread: Collection[str] = (),
) -> Walk:
    """Check the units of one asset's walk, and add the model's inputs and the `records` of the panel's refits to it.

    `history` and `times` are the asset's, and `unread` names the columns that do not count as inputs.
    """
    check_units(model, walk, history)
    # Refits after the asset's end are put at its last row, with the reliability of the last refit before its end.
    rows = times.searchsorted(refit_dates).clip(max=len(times) - 1)
    last_used = refit_dates.searchsorted(times[-1], side="right") - 1
    asset_records = [
        replace(record, row=int(rows[refit]), curves={}, is_reliable=records[min(refit, last_used)].is_reliable)
        for refit, record in enumerate(records)
    ]
    inputs = model.stated_inputs(name for name in history.distinct_columns if name not in unread)
    if any(record.is_pretrained for record in records):
        inputs.append(PRETRAINING_ON_EARLIER_YEARS)
    return replace(
        walk,
        refits=len(refit_dates),
        records=asset_records,
        last_fit_failed=not records[-1].converged,
        cpu_seconds=cpu_seconds,
        inputs=tuple(inputs),
    )


def _valid_fits(earlier: PanelCheckpoint, changed_at: np.datetime64, refit_count: int) -> FitSequence:
    """Return the saved fits whose dates are not after the first change, or none if the last of them cannot be used."""
    pickled = {refit: fit for refit, fit in earlier.fits.items() if earlier.dates[refit] <= changed_at}
    fit = unpickle_latest_fit(pickled) if pickled and max(pickled) < refit_count else None
    return FitSequence(fit, earlier.records[: max(pickled) + 1], pickled) if fit else FitSequence()


def _paths_from_refit(
    model: PanelModel,
    panel: Panel,
    window_spec: WindowSpec,
    schedule: PanelSchedule,
    first_refit: int,
    fitting: FitSequence,
) -> dict[str, Floats]:
    """Return each asset's unfloored paths from refit number `first_refit` on, and add the new fits to `fitting`."""
    paths: dict[str, Floats] = {}
    for stage in stages(panel, schedule, first_refit, window_spec.window, merge=False):
        refit = stage.refits.start
        is_saved = refit < len(fitting.records)
        fit = fitting.fit if fitting.fit and is_saved else fitting.refit(model, stage.training_window, refit)
        for asset, block in _forecast_block(model, fit, stage.visible, stage.origins).items():
            # Each asset has one array up to its end, since joining blocks would double the memory.
            origins_left = len(panel[asset]) - stage.starts[asset] - stage.origins[asset][0]
            if asset not in paths:
                paths[asset] = np.full((origins_left, window_spec.max_horizon), np.nan)
            paths[asset][-origins_left:][: len(block)] = block
    return paths


def _forecast_block(model: PanelModel, fit: Fit, visible: Panel, origins: dict[str, Ints]) -> dict[str, Floats]:
    """Return one fit's paths from each asset's origins. A user's model is checked for look-ahead on a few assets."""
    if not origins:
        return {}
    unused_fit = copy_fit(fit) if is_user_model(model) else fit
    returned = model.forecast(fit, visible, origins)
    paths = {asset: as_paths(returned.get(asset, ()), rows, visible[asset]) for asset, rows in origins.items()}
    if is_user_model(model):
        assets = list(origins)
        # The third asset varies from one refit to the next, with the length of the data.
        varying = assets[len(visible[assets[0]]) % len(assets)]
        for asset in dict.fromkeys([assets[0], assets[-1], varying]):
            _check_lookahead(model, unused_fit, visible, origins, asset, paths[asset])
    return paths


def _check_lookahead(
    model: PanelModel, fit: Fit, visible: Panel, origins: Mapping[str, Ints], asset: str, paths: Floats
) -> None:
    """Raise if the first half of an asset's `paths` move with later data, or with another market's of the same date."""
    origin_count = (len(origins[asset]) + 1) // 2
    origin = origins[asset][origin_count - 1]
    changed = {
        other: history_with_changed_future(visible[other], max(int(visible.known_rows(asset, other)[origin]), 0))
        for other in visible
    }
    message = (
        f"a forecast of {asset} made by {show_time(pd.Timestamp(visible.times[asset][origin]))} moved with later data, "
        "or with another market's data of that date. Use `panel.as_known`"
    )
    check_forecasts_unmoved(
        forecast=lambda panel: model.forecast(copy_fit(fit), panel, origins)[asset],
        original=visible,
        changed=replace(visible, histories=changed),
        paths=paths[:origin_count],
        message=message,
    )


def _floored_walks(
    panel: Panel, raw_paths: dict[str, Floats], earlier: PanelCheckpoint | None, since: np.datetime64
) -> dict[str, Walk]:
    """Floor each asset's new paths, and put its `earlier` paths from before `since` in front of them.

    This empties `raw_paths` as it goes, to save memory.
    """
    walks = {}
    for asset, history in panel.items():
        walk = floored_walk(raw_paths.pop(asset, np.empty((0, history.max_horizon))), history, panel.times[asset])
        if earlier and asset in earlier.walks:
            walk = walk.preceded_by(earlier.walks[asset], earlier.count_origins_before(asset, since))
        if len(walk.paths):
            walks[asset] = walk
    return walks


def _reproduces(walks: Mapping[str, Walk], earlier: PanelCheckpoint, changed_at: np.datetime64) -> bool:
    """Return whether all forecasts from before the first change have come out as they did in the checkpoint."""
    origin_counts = {asset: earlier.count_origins_before(asset, changed_at) for asset in earlier.walks}
    return all(walks[asset].reproduces(earlier.walks[asset], count) for asset, count in origin_counts.items() if count)


def _find_unread_columns(model: PanelModel, panel: Panel, first_date: np.datetime64, last_fit: Fit | None) -> set[str]:
    """Return the columns that a user's model receives but does not read."""
    if not is_user_model(model) or not last_fit:
        return set()

    def last_paths(data: Panel, withheld: Collection[str], fit: Fit | None) -> Floats:
        """Forecast from each asset's last period without some columns, after a new fit if none is given."""
        data = replace(data, histories={asset: without_columns(data[asset], withheld) for asset in data})
        origins = {asset: np.array([len(data[asset]) - 1]) for asset in data}
        paths = model.forecast(copy_fit(fit) if fit else model.fit(data, None), data, origins)
        return np.concatenate([paths[asset] for asset in data])

    first_window = panel.slice_rows({asset: slice(0, panel.published_row_count(asset, first_date)) for asset in panel})
    return unread_columns(
        columns={name for asset in panel for name in panel[asset].distinct_columns},
        forecast=partial(last_paths, panel, fit=last_fit),
        fit_and_forecast=partial(last_paths, first_window, fit=None),
    )
