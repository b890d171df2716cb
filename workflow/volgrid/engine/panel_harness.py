"""The walk of a model of many assets. It refits by the calendar."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from volgrid.arrays import Floats, Ints
from volgrid.data.estimators import Estimator
from volgrid.engine.peeking import after_another_future, is_own, refuse_moved, untouched
from volgrid.engine.resuming import Inputs, load_fit, scale_free, unchanged_rows
from volgrid.engine.steps import Fitting, as_paths, floored_walk, history_for, refuse_other_units
from volgrid.engine.walk import Borrowed, Protocol, Refit, Walk
from volgrid.errors import TOO_SHORT, Notice, VolgridError
from volgrid.models.base import Fit
from volgrid.models.panel import LEAST_PERIODS, Panel, PanelModel
from volgrid.times import Times, show_time, step

NEVER = np.datetime64("9999-01-01", "us")


@dataclass(frozen=True)
class PanelBookmark:
    """Each asset's walk and inputs, the date of each refit, its record, and the pickled fits by the refit's number."""

    walks: dict[str, Walk]
    inputs: dict[str, Inputs]
    markets: dict[str, str | None]
    dates: Times
    records: list[Refit]
    fits: dict[int, bytes]
    cpu_seconds: float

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
    model: PanelModel, panel: Panel, protocol: Protocol, earlier: PanelBookmark | None = None
) -> PanelBookmark:
    """Walk every asset to its end, repeating no fit of `earlier` whose data are unchanged."""
    started, dates = time.process_time(), refit_dates(panel, protocol.min_train, model.refit_months)
    inputs = {asset: scale_free(history.columns) for asset, history in panel.items()}
    changed = _first_change(earlier, inputs, panel.markets) if earlier and earlier.dates[0] == dates[0] else None
    fits = {i: saved for i, saved in earlier.fits.items() if earlier.dates[i] <= changed} if earlier and changed else {}
    fit = load_fit(fits) if fits and max(fits) < len(dates) else None
    resumed = earlier if fit else None
    first = max(fits) if resumed else 0
    fitting = Fitting(fit, resumed.records[: first + 1], fits) if resumed else Fitting()
    least = min(model.min_periods or protocol.min_train, protocol.min_train)
    made: dict[str, Floats] = {}
    for i, (date, end) in list(enumerate(zip(dates, [*dates[1:], NEVER], strict=True)))[first:]:
        known = {asset: panel.rows_passed(asset, date) for asset in panel}
        starts = {asset: max(rows - protocol.window, 0) if protocol.window else 0 for asset, rows in known.items()}
        if i >= len(fitting.records):
            fit = fitting.refit(model, panel.cut({a: slice(starts[a], known[a]) for a in panel}), i)
        seen = panel.cut({a: slice(starts[a], int(np.searchsorted(panel.times[a], end))) for a in panel})
        origins = {
            asset: np.arange(max(np.searchsorted(times, date), least - 1 - starts[asset]), len(times))
            for asset, times in seen.times.items()
        }
        assert fit
        for asset, paths in _block(model, fit, seen, {a: rows for a, rows in origins.items() if len(rows)}).items():
            # One array from the asset's first origin to its end, since joining pieces would double the memory.
            left = len(panel[asset]) - starts[asset] - origins[asset][0]
            if asset not in made:
                made[asset] = np.full((left, protocol.max_horizon), np.nan)
            made[asset][-left:][: len(paths)] = paths
    walks = _walks(panel, made, resumed, dates[first])
    if resumed and not _repeats(resumed, walks, changed):
        return walk_panel(model, panel, protocol)
    seconds = time.process_time() - started + (resumed.cpu_seconds if resumed else 0)
    for asset, walk in walks.items():
        refuse_other_units(model, walk, panel[asset])
        rows = np.searchsorted(panel.times[asset], dates).clip(max=len(panel[asset]) - 1)
        own = [replace(record, row=int(row), curves={}) for record, row in zip(fitting.records, rows, strict=True)]
        walk = replace(walk, refits=len(dates), records=own, last_fit_failed=fitting.last_failed)
        walks[asset] = replace(
            walk, cpu_seconds=seconds / len(walks), inputs=tuple(model.stated_inputs(panel[asset].distinct_columns))
        )
    walks = lend_records(walks, panel, protocol.min_train)
    return PanelBookmark(
        walks, inputs, {a: panel.markets[a] for a in panel}, dates, fitting.records, fitting.saved, seconds
    )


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


BORROWED_PERIODS = 1000
MOST_LENDERS = 8


def lend_records(walks: Mapping[str, Walk], panel: Panel, min_train: int) -> dict[str, Walk]:
    """A walk that begins before its asset has `min_train` periods gets other assets' earlier ones as its record."""
    return {
        asset: replace(walk, borrowed=_record_for(asset, walks, panel))
        if len(panel[asset]) - len(walk.paths) < min_train - 1 and "return" in panel[asset].columns
        else walk
        for asset, walk in walks.items()
    }


def _record_for(asset: str, walks: Mapping[str, Walk], panel: Panel) -> Borrowed | None:
    first = len(panel[asset]) - len(walks[asset].paths)
    known = {}
    for other, walk in walks.items():
        rows = panel.rows_passed(other, panel.times[asset][first])
        made = rows - (len(panel[other]) - len(walk.paths))
        if made >= BORROWED_PERIODS // MOST_LENDERS and "return" in panel[other].columns:
            known[other] = walk.paths[:made], panel[other].returns[rows - made : rows]
    # The lenders are those whose volatility was nearest to the young asset's.
    level = walks[asset].paths[0, 0]
    lenders = sorted(known, key=lambda other: abs(np.log(known[other][0][-1].mean() / level)))[:MOST_LENDERS]
    paths: list[Floats] = []
    returns: list[Floats] = []
    for other in lenders:
        # Each stretch is scaled to end at the level at which the next begins.
        theirs, moves = (values[-(BORROWED_PERIODS // len(lenders)) :] for values in known[other])
        scale = level / theirs[-1, 0]
        paths.insert(0, theirs * scale)
        returns.insert(0, moves * np.sqrt(scale))
        level = paths[0][0, 0]
    return Borrowed(np.concatenate(paths), np.concatenate(returns)) if lenders else None
