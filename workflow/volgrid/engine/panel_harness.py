"""The walk of a model of many assets. It refits by the calendar."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from volgrid.arrays import Floats, Ints
from volgrid.data.estimators import Estimator
from volgrid.engine.inputs_read import unread_columns, without_columns
from volgrid.engine.lending import borrowed_record
from volgrid.engine.peeking import after_another_future, is_own, refuse_moved, untouched
from volgrid.engine.resuming import Inputs, load_fit, scale_free, unchanged_rows
from volgrid.engine.steps import Fitting, as_paths, floored_walk, history_for, refuse_other_units
from volgrid.engine.walk import Protocol, Refit, Walk
from volgrid.errors import TOO_SHORT, Notice, VolgridError
from volgrid.models.base import EARLIER_WEIGHTS, Fit
from volgrid.models.panel import LEAST_PERIODS, IndependentRefits, Panel, PanelModel
from volgrid.times import Times, show_time, step

NEVER = np.datetime64("9999-01-01", "us")


@dataclass(frozen=True)
class PanelBookmark:
    """Each asset's walk and inputs, the date of each refit, its record, and the pickled fits by the refit's number.

    `unread` names the columns that a user's model receives but does not read.
    """

    walks: dict[str, Walk]
    inputs: dict[str, Inputs]
    markets: dict[str, str | None]
    dates: Times
    records: list[Refit]
    fits: dict[int, bytes]
    cpu_seconds: float
    unread: set[str]

    def origins_before(self, asset: str, time: np.datetime64 | None) -> int:
        return int((self.inputs[asset]["time"][-len(self.walks[asset].paths) :] < time).sum())


def panel_of(
    model: PanelModel,
    series: Mapping[str, pd.DataFrame],
    markets: Mapping[str, str | None],
    estimator: Estimator,
    max_horizon: int,
) -> Panel:
    def start(asset: str) -> tuple[object, ...]:
        first = series[asset].iloc[:LEAST_PERIODS]
        return first["time"].iloc[0], *first["variance"].round(9)

    histories = {
        asset: history_for(model, series[asset], estimator, max_horizon)
        for asset in sorted(series, key=start)
        if len(series[asset]) >= LEAST_PERIODS and series[asset]["variance"].iloc[:LEAST_PERIODS].any()
    }
    return Panel(histories, markets, {asset: step(frame["time"]).to_timedelta64() for asset, frame in series.items()})


def refit_dates(panel: Panel, min_train: int, months: int) -> Times:
    """The time at which the first asset has `min_train` periods, and then the start of every so many months."""
    ready = [times[min_train - 1] for times in panel.times.values() if len(times) >= min_train]
    if not ready:
        text = f"no asset has the {min_train:,} periods of min_train"
        raise VolgridError(Notice(TOO_SHORT, text, "supply more data or lower min_train"))
    last = max(times[-1] for times in panel.times.values())
    starts = np.arange(min(ready).astype("datetime64[M]") + 1, last.astype("datetime64[M]") + 1)
    return np.array([min(ready), *starts[starts.astype(int) % months == 0]], dtype="datetime64[us]")


def walk_panel(
    model: PanelModel,
    panel: Panel,
    protocol: Protocol,
    earlier: PanelBookmark | None = None,
    needed: Callable[[int], int] | None = None,
) -> PanelBookmark:
    """Walk every asset to its end, repeating no fit of `earlier` whose data are unchanged.

    `needed` says how many of an asset's last origins are wanted, out of all. The walk may then skip earlier ones.
    """
    started, dates = time.process_time(), refit_dates(panel, protocol.min_train, model.refit_months)
    least = min(model.min_periods or protocol.min_train, protocol.min_train)
    begins = {asset: max(int(times.searchsorted(dates[0])), least - 1) for asset, times in panel.times.items()}
    # These begin before they have the periods that a model is usually trained on.
    young = [asset for asset in panel if begins[asset] < max(protocol.min_train - 1, model.min_periods or 0)]
    if needed and (late := _late_start(panel, begins, young, needed)):
        since = min(panel.times[asset][row] for asset, row in late.items())
        begins, dates, young = begins | late, dates[dates.searchsorted(since, side="right") - 1 :], []
    inputs = {asset: scale_free(history.columns) for asset, history in panel.items()}
    changed = _first_change(earlier, inputs, panel.markets) if earlier and earlier.dates[0] == dates[0] else None
    fits = {i: saved for i, saved in earlier.fits.items() if earlier.dates[i] <= changed} if earlier and changed else {}
    fit = load_fit(fits) if fits and max(fits) < len(dates) else None
    resumed = earlier if fit else None
    first = max(fits) if resumed else 0
    fitting = Fitting(fit, resumed.records[: first + 1], fits) if resumed else Fitting()
    walks = _walks(panel, _walk_on(model, panel, protocol, dates, first, begins, fitting), resumed, dates[first])
    if resumed and not _repeats(resumed, walks, changed):
        return walk_panel(model, panel, protocol)
    seconds = time.process_time() - started + (resumed.cpu_seconds if resumed else 0)
    unread = resumed.unread if resumed else _unread(model, panel, dates[0], fitting)
    for asset, walk in walks.items():
        refuse_other_units(model, walk, panel[asset])
        own = _records_of(panel.times[asset], dates, fitting.records)
        walk = replace(walk, refits=len(dates), records=own, last_fit_failed=fitting.last_failed)
        inputs_read = model.stated_inputs(name for name in panel[asset].distinct_columns if name not in unread)
        if any(record.is_pretrained for record in own):
            inputs_read.append(EARLIER_WEIGHTS)
        walks[asset] = replace(walk, cpu_seconds=seconds / len(walks), inputs=tuple(inputs_read))
    for asset in young:
        if asset in walks and "return" in panel[asset].columns:
            walks[asset] = replace(walks[asset], borrowed=borrowed_record(asset, walks, panel))
    return PanelBookmark(
        walks, inputs, {a: panel.markets[a] for a in panel}, dates, fitting.records, fitting.saved, seconds, unread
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


def _late_start(
    panel: Panel, begins: Mapping[str, int], young: Sequence[str], needed: Callable[[int], int]
) -> dict[str, int]:
    """Each asset's first row that is wanted. None is skipped if a young asset still needs its lenders' past."""
    origins = {asset: len(panel[asset]) - row for asset, row in begins.items() if row < len(panel[asset])}
    if any(needed(origins[asset]) == origins[asset] for asset in young if asset in origins):
        return {}
    return {asset: len(panel[asset]) - needed(count) for asset, count in origins.items()}


def _walk_on(
    model: PanelModel,
    panel: Panel,
    protocol: Protocol,
    dates: Times,
    first: int,
    begins: Mapping[str, int],
    fitting: Fitting,
) -> dict[str, Floats]:
    """Each asset's paths from refit number `first`, or from the row at which it `begins`, to its end."""
    made: dict[str, Floats] = {}
    together = len(dates) if isinstance(model, IndependentRefits) and not protocol.window else 1
    for i in range(first, len(dates), together):
        own, end = dates[i : i + together], np.append(dates, NEVER)[min(i + together, len(dates))]
        known = {asset: panel.rows_passed(asset, own[0]) for asset in panel}
        starts = {asset: max(rows - protocol.window, 0) if protocol.window else 0 for asset, rows in known.items()}
        seen = panel.cut({a: slice(starts[a], int(np.searchsorted(panel.times[a], end))) for a in panel})
        origins = {
            asset: rows
            for asset, times in seen.times.items()
            if len(rows := np.arange(max(times.searchsorted(own[0]), begins[asset] - starts[asset]), len(times)))
        }
        fits = [fitting.fit] if fitting.fit and i < len(fitting.records) else []
        if isinstance(model, IndependentRefits):
            fits += [fitting.keep(fit, len(fitting.records)) for fit in model.fit_all(seen, own[len(fits) :])]
            block = model.forecast_each(fits, own, seen, origins)
        else:
            fits = fits or [fitting.refit(model, panel.cut({a: slice(starts[a], known[a]) for a in panel}), i)]
            block = _block(model, fits[0], seen, origins)
        for asset in origins:
            # One array from the asset's first origin to its end, since joining pieces would double the memory.
            paths, left = block.pop(asset), len(panel[asset]) - starts[asset] - origins[asset][0]
            if asset not in made:
                made[asset] = np.full((left, protocol.max_horizon), np.nan)
            made[asset][-left:][: len(paths)] = paths
    return made


def _records_of(times: Times, dates: Times, records: Sequence[Refit]) -> list[Refit]:
    """By an asset's own rows. Refits after its end stand at its last row, where they change nothing."""
    rows, last = times.searchsorted(dates).clip(max=len(times) - 1), dates.searchsorted(times[-1], side="right") - 1
    return [
        replace(record, row=int(rows[i]), curves={}, is_sure=records[min(i, last)].is_sure)
        for i, record in enumerate(records)
    ]


def _first_change(
    earlier: PanelBookmark, inputs: Mapping[str, Inputs], markets: Mapping[str, str | None]
) -> np.datetime64:
    """The earliest time at which any asset's data differ, an asset that came or went included."""
    changes = [NEVER]
    for asset in {*earlier.inputs, *inputs}:
        both = [columns[asset] for columns in (earlier.inputs, inputs) if asset in columns]
        rows = unchanged_rows(*both) if len(both) == 2 and earlier.markets[asset] == markets[asset] else 0
        changes += [columns["time"][rows] for columns in both if rows < len(columns["time"])]
    return min(changes)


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
    panel: Panel, made: dict[str, Floats], earlier: PanelBookmark | None, since: np.datetime64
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


def _repeats(earlier: PanelBookmark, walks: Mapping[str, Walk], changed: np.datetime64 | None) -> bool:
    """Whether the forecasts from before the change have come out as they did."""
    counts = {asset: earlier.origins_before(asset, changed) for asset in earlier.walks}
    return all(walks[asset].repeats(earlier.walks[asset], count) for asset, count in counts.items() if count)
