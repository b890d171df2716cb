"""The walk-forward harness for models of many assets. It refits by the calendar."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from volgrid.arrays import Floats, Ints
from volgrid.data.estimators import Estimator
from volgrid.engine.borrowing import lend_records
from volgrid.engine.harness import REPEAT_TOLERANCE, needed_columns
from volgrid.engine.peeking import TOLERANCE, UNREPEATABLE, Peeking, is_own, untouched, with_another_future
from volgrid.engine.resuming import Inputs, load_fit, save_fit, scale_free, unchanged_rows
from volgrid.engine.steps import floored_paths, refuse_other_units
from volgrid.engine.walk import Protocol, Refit, Walk
from volgrid.errors import VolgridError
from volgrid.models.base import Fit, History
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
        asset: History(series[asset][needed_columns(model, series[asset])], estimator, max_horizon, model.floor)
        for asset in sorted(series, key=start)
        if len(series[asset]) >= LEAST_PERIODS and series[asset]["variance"].iloc[:LEAST_PERIODS].any()
    }
    return Panel(histories, markets, {asset: step(frame["time"]).to_timedelta64() for asset, frame in series.items()})


def refit_dates(panel: Panel, min_train: int, months: int) -> Times:
    """The time at which the first asset has `min_train` periods, and then the start of every so many months."""
    ready = [times[min_train - 1] for times in panel.times.values() if len(times) >= min_train]
    if not ready:
        raise VolgridError(f"no asset has the {min_train:,} periods of min_train; supply more data or lower min_train")
    last = max(times[-1] for times in panel.times.values())
    starts = np.arange(min(ready).astype("datetime64[M]") + 1, last.astype("datetime64[M]") + 1)
    return np.array([min(ready), *starts[starts.astype(int) % months == 0]], dtype="datetime64[us]")


def walk_panel(
    model: PanelModel, panel: Panel, protocol: Protocol, earlier: PanelBookmark | None = None
) -> PanelBookmark:
    """Walk every asset to its end, repeating no fit of `earlier` whose data are unchanged."""
    started, dates = time.process_time(), refit_dates(panel, protocol.min_train, model.refit_months)
    inputs = {asset: scale_free(history.frame) for asset, history in panel.items()}
    changed = _first_change(earlier, inputs, panel.markets) if earlier and earlier.dates[0] == dates[0] else None
    fits = {i: saved for i, saved in earlier.fits.items() if earlier.dates[i] <= changed} if earlier and changed else {}
    fit = load_fit(fits) if fits and max(fits) < len(dates) else None
    first, fits = (max(fits), fits) if fit else (0, {})
    resumed = earlier if fit else None
    records = resumed.records[: first + 1] if resumed else []
    least = min(model.min_periods or protocol.min_train, protocol.min_train)
    blocks: dict[str, list[Floats]] = {asset: [] for asset in panel}
    for i, (date, end) in list(enumerate(zip(dates, [*dates[1:], NEVER], strict=True)))[first:]:
        known = {asset: int(np.searchsorted(panel.passed(asset), date, side="right")) for asset in panel}
        starts = {asset: max(rows - protocol.window, 0) if protocol.window else 0 for asset, rows in known.items()}
        if i >= len(records):
            fit = _refit(model, panel.cut({a: slice(starts[a], known[a]) for a in panel}), fit, records)
            save_fit(fits, i, fit)
        seen = panel.cut({a: slice(starts[a], int(np.searchsorted(panel.times[a], end))) for a in panel})
        origins = {
            asset: np.arange(max(np.searchsorted(times, date), least - 1 - starts[asset]), len(times))
            for asset, times in seen.times.items()
        }
        assert fit
        for asset, paths in _block(model, fit, seen, {a: rows for a, rows in origins.items() if len(rows)}).items():
            blocks[asset].append(paths)
    walks = _walks(panel, blocks, resumed, dates[first])
    if resumed and not _repeats(resumed, walks, changed):
        return walk_panel(model, panel, protocol)
    seconds = time.process_time() - started + (resumed.cpu_seconds if resumed else 0)
    for asset, walk in walks.items():
        if is_own(model):
            refuse_other_units(walk.paths, walk.floored, panel[asset])
        rows = np.searchsorted(panel.times[asset], dates).clip(max=len(panel[asset]) - 1)
        own = [replace(record, row=int(row)) for record, row in zip(records, rows, strict=True)]
        walks[asset] = replace(walk, refits=len(dates), records=own, cpu_seconds=seconds / len(walks))
    walks = lend_records(walks, panel, protocol.min_train)
    return PanelBookmark(walks, inputs, {a: panel.markets[a] for a in panel}, dates, records, fits, seconds)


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


def _refit(model: PanelModel, window: Panel, fit: Fit | None, records: list[Refit]) -> Fit:
    good = fit if fit and fit.converged else None
    attempt = model.fit(window, good)
    if not isinstance(attempt, Fit):
        raise VolgridError(f"fit must return a Fit, not {type(attempt).__name__}")
    fit = attempt if attempt.converged or good is None else good
    parameters = {name: float(value) for name, value in fit.parameters.items()}
    records.append(Refit(0, bool(attempt.converged), fit.note, parameters))
    return fit


def _block(model: PanelModel, fit: Fit, seen: Panel, origins: dict[str, Ints]) -> dict[str, Floats]:
    if not origins:
        return {}
    unused = untouched(fit) if is_own(model) else fit
    given = model.forecast(fit, seen, origins)
    paths = {asset: np.array(given.get(asset, ()), dtype=np.float64) for asset in origins}
    for asset, rows in origins.items():
        if paths[asset].shape != (len(rows), seen[asset].max_horizon) or not np.isfinite(paths[asset]).all():
            raise VolgridError(f"forecast must return finite paths of the shape (origins, max_horizon) for {asset}")
    if is_own(model):
        refuse_panel_peeking(model, unused, seen, origins, paths)
    return paths


def refuse_panel_peeking(
    model: PanelModel, fit: Fit, seen: Panel, origins: Mapping[str, Ints], paths: Mapping[str, Floats]
) -> None:
    """Raise if an asset's paths move with what it cannot know: its own future, or another market's same date."""
    assets = list(origins)
    for asset in dict.fromkeys([assets[0], assets[-1], assets[len(seen[assets[0]]) % len(assets)]]):
        count = (len(origins[asset]) + 1) // 2
        origin, changed = origins[asset][count - 1], {}
        for other, history in seen.items():
            last = max(int(seen.known_rows(asset, other)[origin]), 0)
            changed[other] = replace(history, frame=with_another_future(history.frame, last))
        again = model.forecast(untouched(fit), replace(seen, histories=changed), origins)[asset]
        if not np.allclose(again[:count], paths[asset][:count], TOLERANCE, 0):
            if not np.allclose(model.forecast(untouched(fit), seen, origins)[asset], paths[asset], TOLERANCE, 0):
                raise VolgridError(UNREPEATABLE)
            when = show_time(pd.Timestamp(seen.times[asset][origin]))
            raise Peeking(
                f"it looks ahead: a forecast of {asset} made by {when} moved with later data, or with another "
                "market's data of that date. Use `panel.as_known`"
            )


def _walks(
    panel: Panel, blocks: dict[str, list[Floats]], earlier: PanelBookmark | None, since: np.datetime64
) -> dict[str, Walk]:
    """The new blocks, after what `earlier` forecast before `since`. It empties `blocks`, to save memory."""
    walks = {}
    for asset, history in panel.items():
        raw = np.concatenate([np.empty((0, history.max_horizon)), *blocks.pop(asset)])
        paths, floored = floored_paths(raw, history)
        if earlier and asset in earlier.walks:
            old = earlier.walks[asset]
            kept = earlier.inputs[asset]["time"][-len(old.paths) :] < since
            paths, floored = np.concatenate([old.paths[kept], paths]), np.concatenate([old.floored[kept], floored])
        if len(paths):
            walks[asset] = Walk(paths, floored)
    return walks


def _repeats(earlier: PanelBookmark, walks: Mapping[str, Walk], changed: np.datetime64 | None) -> bool:
    """Whether the forecasts from before the change have come out as they did."""
    for asset, old in earlier.walks.items():
        made = old.paths[earlier.inputs[asset]["time"][-len(old.paths) :] < changed]
        if len(made) and not np.allclose(walks[asset].paths[: len(made)], made, REPEAT_TOLERANCE, 0):
            return False
    return True
