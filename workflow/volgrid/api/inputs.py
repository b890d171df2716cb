"""From a study's asset entries to checked periods and variance series. A fault costs only its own asset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.api.files import Files
from volgrid.data.calendar import periods_per_year, periods_spanned
from volgrid.data.events import EVENT_PREFIX, event_marks, run_out, upcoming_events
from volgrid.data.facts import AssetFacts
from volgrid.data.periods import checked_periods
from volgrid.data.rules import check_table, doubts
from volgrid.data.series import variance_series
from volgrid.errors import VolgridError, about
from volgrid.files import frame_digest
from volgrid.io.data_check import DataCheck
from volgrid.io.reader import safe_names
from volgrid.io.source import Source
from volgrid.models.panel import LEAST_PERIODS
from volgrid.settings import unknown, usable_name
from volgrid.study import Study
from volgrid.study.asset_entries import UNNAMED_PANEL, AssetEntry
from volgrid.study.calendars import check_calendar
from volgrid.times import instants, is_intraday, step

TEST_SHARE = 0.2


@dataclass(frozen=True)
class Prepared:
    """One asset's data. Each estimator has either a series or, in `faults`, the reason that it has none."""

    facts: AssetFacts
    periods: pd.DataFrame
    check: pd.DataFrame
    series: dict[str, pd.DataFrame]
    faults: dict[str, str]

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def symbol(self) -> str:
        return self.facts.symbol

    @property
    def returns(self) -> pd.Series | None:
        """Log returns by time, with NaN for any that is not one period's. None without prices."""
        if "return" not in self.periods:
            return None
        times = self.periods["time"]
        is_one = periods_spanned(instants(times), step(times)) == 1
        return pd.Series(np.where(is_one, self.periods["return"], np.nan), times.to_numpy().copy())


@dataclass(frozen=True)
class Refused:
    """An asset whose data cannot be used.

    A panel model still learns from its `earlier` periods, so that a bad bar does not change the others' past forecasts.
    """

    name: str
    reason: str
    symbol: str = ""
    earlier: Prepared | None = None


def prepare_entry(entry: AssetEntry, study: Study, files: Files) -> Iterator[Prepared | Refused]:
    for events in study.events.values():
        files.events(events)  # A bad calendar is the study's fault, and not each asset's.
    if entry.symbols is None:
        yield _prepare(entry, study, files)
        return
    try:
        symbols = _symbols(entry, study, files)
    except VolgridError as error:
        yield Refused(entry.name, _without_folders(str(error), entry))
        return
    for symbol, name in safe_names(symbols).items():
        yield _prepare(entry.member(symbol, name if symbol else _lone_name(entry), len(symbols) > 1), study, files)


def check_assets(symbols: Sequence[tuple[str, str]], study: Study, files: Files) -> None:
    """Refuse what is wrong with the assets as a whole, given each one's name and symbol."""
    if excess := study.settings.excess_cells(len(symbols)):
        raise VolgridError(excess)
    seen: set[str] = set()
    for name, _ in symbols:
        if name.lower() in seen:
            raise VolgridError(f"two assets are called {name}; rename one with `overrides: {{{name}: {{name: NEW}}}}`")
        seen.add(name.lower())
    for events in study.events.values():
        check_calendar(events, files.events(events), list(dict.fromkeys(word for pair in symbols for word in pair)))


def _lone_name(entry: AssetEntry) -> str:
    """Of a series that its file gives no symbol."""
    return usable_name(Path(entry.path[0]).stem) if entry.name.startswith(UNNAMED_PANEL) else entry.name


def _symbols(entry: AssetEntry, study: Study, files: Files) -> list[str]:
    """Those that the entry asks for, less any that has an entry of its own for the same file."""
    present = [*files.panel(entry), *entry.overrides]
    own = {other.symbol for other in study.assets.values() if other.path == entry.path and other.symbol}
    wanted = dict.fromkeys(present if entry.symbols == "all" else entry.symbols or ())
    for symbol in entry.overrides.keys() - wanted.keys():
        raise VolgridError(f"overrides: {unknown('symbol', symbol, wanted)}")
    if excess := study.settings.excess_cells(len(wanted)):
        raise VolgridError(excess)
    return [symbol for symbol in wanted if symbol not in own]


def _without_folders(reason: str, entry: AssetEntry) -> str:
    """A reason goes into tables and reports that are shared. Only a missing file needs its whole path."""
    for path in (Path(path) for source in entry.sources for path in source.path):
        reason = reason.replace(str(path), path.name) if path.exists() else reason
    return reason


def _prepare(asset: AssetEntry, study: Study, files: Files) -> Prepared | Refused:
    try:
        return _prepared(asset, study, files)
    except VolgridError as error:
        reason, symbol = _without_folders(str(error), asset), asset.symbol or asset.ticker or ""
    is_shared = any(leaf.is_panel for entrant in study.models.values() for leaf in entrant.leaves)
    return Refused(asset.name, reason, symbol, _usable_start(asset, study, files) if is_shared else None)


def _usable_start(asset: AssetEntry, study: Study, files: Files) -> Prepared | None:
    """The asset up to the row before its first fault, found by bisection."""
    try:
        times = files.table(asset)[0]["time"].dt.tz_localize(None)
    except VolgridError:
        return None
    times = times[times <= (asset.end or times.max())]
    found, good, bad = None, LEAST_PERIODS - 1, len(times)
    while bad - good > 1:
        rows = (good + bad) // 2
        try:
            found, good = _prepared(asset.model_copy(update={"end": times.iloc[rows - 1]}), study, files), rows
        except VolgridError:
            is_before_start = asset.start and times.iloc[max(rows - LEAST_PERIODS, 0)] < asset.start
            good, bad = (rows, bad) if is_before_start else (good, rows)
    return found


def _prepared(asset: AssetEntry, study: Study, files: Files) -> Prepared:
    periods, check = _periods(asset, files)
    upcoming, ended = _add_events(periods, check, asset, study, files)
    series, faults, times, settings = {}, {}, periods["time"], study.settings
    for name, estimator in study.estimators.items():
        try:
            series[name] = variance_series(periods, estimator, asset)
        except VolgridError as error:
            faults[name] = str(error)
    sources: list[Source] = [*asset.sources, *study.events.values()]
    facts = AssetFacts(
        name=asset.name,
        symbol=asset.symbol or asset.ticker or asset.name,
        market=asset.market,
        files={Path(path).name: files.digest(path) for source in sources for path in source.path},
        data_hash=frame_digest(periods),
        periods=len(times),
        first=times.iloc[0],
        last=times.iloc[-1],
        test_start=pd.Timestamp(settings.test_start or times.iloc[int((1 - TEST_SHARE) * len(times))]),
        intraday=is_intraday(times),
        per_year=asset.periods_per_year or periods_per_year(times.tail(settings.min_train)),
        per_year_at_start=asset.periods_per_year or periods_per_year(times.head(settings.min_train)),
        doubts={name: doubts(check, periods, study.estimators[name]) + ended for name in series},
        upcoming=upcoming,
        calendars=tuple(name for name in study.events if EVENT_PREFIX + name in periods),
        parts_read=check.parts_read,
        currency=check.currency,
    )
    return Prepared(facts, periods, check_table(check), series, faults)


def _add_events(
    periods: pd.DataFrame, check: DataCheck, asset: AssetEntry, study: Study, files: Files
) -> tuple[tuple[tuple[int, str], ...], list[str]]:
    """Add a column for each calendar that has events of this asset.

    Returns the events that are still to come, and a warning for each calendar that has run out.
    """
    names, upcoming, ended = {asset.name, *filter(None, [asset.symbol, asset.ticker])}, [], []
    for name, events in study.events.items():
        own = files.events(events).of(names)
        if len(own):
            periods[EVENT_PREFIX + name] = event_marks(own, periods["time"])
            upcoming += upcoming_events(name, own, periods["time"])
            ended += run_out(name, own, periods["time"], events.notice)
            check.note("unused", files.events(events).unused)
    return tuple(sorted(upcoming)), ended


def _periods(asset: AssetEntry, files: Files) -> tuple[pd.DataFrame, DataCheck]:
    table, check = files.table(asset)
    for measure, source in asset.measures.items():
        with about(f"measures.{measure}"):
            symbol = source.symbol or asset.symbol or asset.name
            if (panel := files.panel(source)).keys() & {symbol, ""}:
                values, _ = files.table(source.model_copy(update={"symbol": symbol if symbol in panel else None}))
                table[measure] = table["time"].map(_by_time(values, measure))
    predictors = {}
    for predictor in asset.predictors:
        with about(f"predictor {predictor.name}"):
            predictors[predictor.name], _ = files.table(predictor)
    periods = checked_periods(table, asset, check, predictors)
    if len(periods) < 2:
        raise VolgridError("the history is too short: it has one period")
    return periods, check


def _by_time(table: pd.DataFrame, measure: str) -> pd.Series:
    if not table["time"].is_unique:
        raise VolgridError(f"{table['time'][table['time'].duplicated()].iloc[0]:%Y-%m-%d} has two values; keep one")
    return table.set_index("time")[measure if measure in table else "close"]
