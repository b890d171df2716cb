"""From a study's asset entries to checked periods and variance series. A fault costs only its own asset."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from volgrid.core.errors import CONSTANT_PRICE, PROVISIONAL, Notice, VolgridError, about, notice_of
from volgrid.core.files import frame_digest
from volgrid.core.progress import progress
from volgrid.core.settings import unknown, usable_name
from volgrid.core.times import Times, instants, is_intraday, step
from volgrid.data.calendar import periods_per_year, periods_spanned
from volgrid.data.corporate_actions import action_table
from volgrid.data.events import EVENT_PREFIX, event_marks, run_out, upcoming_events
from volgrid.data.facts import AssetFacts, Provisional, SeriesFacts
from volgrid.data.idle import last_seen
from volgrid.data.periods import examine
from volgrid.data.rules import audit_of, data_warnings, found_by
from volgrid.data.series import variance_series
from volgrid.data.sessions import weekmask
from volgrid.data.staleness import last_repeat, with_frozen_feeds
from volgrid.evaluation.scored_series import why_not_scored
from volgrid.evaluation.scoring import Scoring
from volgrid.io.data_check import DataCheck
from volgrid.io.reader import safe_names
from volgrid.io.source import Source
from volgrid.models.panel import LEAST_PERIODS
from volgrid.portfolio.holdings.construction import AssetUniverse, Portfolio, build_portfolio
from volgrid.run.joining import check_predictor, join_measures, predictor_tables, with_a_measure
from volgrid.run.sources import Files
from volgrid.study.asset_entries import UNNAMED_PANEL, AssetEntry
from volgrid.study.definition import Study
from volgrid.study.event_calendars import check_calendar

TEST_SHARE = 0.2
NO_PRICES = "it has no prices, and so no returns"


class Frames(Protocol):
    """Periods and series by their digest: a dictionary, or a folder of the store."""

    def __getitem__(self, key: str, /) -> pd.DataFrame: ...

    def __setitem__(self, key: str, frame: pd.DataFrame, /) -> None: ...


@dataclass(frozen=True)
class RefusedAsset:
    """An asset whose data cannot be used.

    A panel model still learns from its `earlier` periods, so that a bad bar does not change the others' past forecasts.
    """

    name: str
    symbol: str
    notices: tuple[Notice, ...]
    earlier: AssetFacts | None = None

    @property
    def reason(self) -> str:
        return str(VolgridError(*self.notices))


@dataclass(frozen=True)
class Dataset:
    """A study's data. `stale` has a warning for each asset whose earlier download serves, since a new one failed.

    `count` is the number of the study's assets, and `longest` the most periods that any has, by estimator.
    `unread` says why any portfolio is not among the `books`.
    """

    assets: dict[str, AssetFacts]
    refused: dict[str, RefusedAsset]
    portfolios: dict[str, Portfolio]
    frames: Frames
    count: int
    longest: dict[str, int]
    failed_downloads: dict[str, Notice] = field(default_factory=dict)
    unread_portfolios: dict[str, Notice] = field(default_factory=dict)

    def refuse_unread(self) -> None:
        for name, notice in self.unread_portfolios.items():
            with about(f"portfolio {name}"):
                raise VolgridError(notice)

    def periods(self, asset: str) -> pd.DataFrame:
        if asset in self.refused:
            raise VolgridError(*self.refused[asset].notices)
        return self.frames[self.assets[asset].data_hash]

    def series(self, asset: str, estimator: str) -> pd.DataFrame:
        return self.frames[self.assets[asset].series[estimator].digest]

    def returns(self, asset: str) -> pd.Series:
        """Log returns by time, with NaN for any that is not one period's."""
        periods = self.periods(asset)
        if "return" not in periods:
            raise VolgridError(NO_PRICES)
        returns = periods["return"].to_numpy(copy=True)
        returns[list(self.assets[asset].gap_rows)] = np.nan
        return pd.Series(returns, periods["time"].to_numpy().copy())

    def closes(self, asset: str) -> pd.DataFrame:
        """By time: the `adjusted` closes, the same as they were `quoted`, and the `shares` that one has split into."""
        periods, key = self.periods(asset), self.assets[asset].actions
        actions = self.frames[key] if key else pd.DataFrame(1.0, periods.index, ["basis", "split"])
        closes = {"adjusted": periods["close"], "quoted": periods["close"] * actions["basis"]}
        return pd.DataFrame(closes | {"shares": actions["split"].cumprod()}).set_axis(periods["time"].to_numpy().copy())

    def panel(self, estimator: str) -> dict[str, AssetFacts]:
        """The assets that a panel model learns from."""
        earlier = {name: refused.earlier for name, refused in self.refused.items() if refused.earlier}
        return {name: facts for name, facts in (self.assets | earlier).items() if estimator in facts.series}

    @property
    def digests(self) -> list[str]:
        """Of every frame."""
        return frame_keys([*self.assets.values(), *self.refused.values()])

    def only(self, asset: str) -> "Dataset":
        """What another process needs for one asset."""
        facts = self.assets[asset]
        frames = {key: self.frames[key] for key in facts.digests}
        return replace(self, assets={asset: facts}, refused={}, portfolios={}, unread_portfolios={}, frames=frames)


def load_data(study: Study, files: Files) -> Dataset:
    """Into memory."""
    frames: dict[str, pd.DataFrame] = {}
    found = [asset for entry in study.assets.values() for asset in read_entry(entry, study, files, frames)]
    data = gather_assets(study, found, files, frames)
    data.refuse_unread()
    return data


def gather_assets(study: Study, found: Sequence[AssetFacts | RefusedAsset], files: Files, frames: Frames) -> Dataset:
    """Refuse what is wrong with the assets as a whole, and read the portfolios."""
    if excess := study.settings.excess_cells(len(found)):
        raise VolgridError(excess)
    seen: set[str] = set()
    for name in (asset.name for asset in found):
        if name.lower() in seen:
            raise VolgridError(f"two assets are called {name}; rename one with `overrides: {{{name}: {{name: NEW}}}}`")
        seen.add(name.lower())
    symbols = {asset.name: asset.symbol for asset in found}
    for events in study.events.values():
        check_calendar(events, files.events(events), list(dict.fromkeys(chain(*symbols.items()))))
    assets = with_frozen_feeds({asset.name: asset for asset in found if isinstance(asset, AssetFacts)})
    refused = {asset.name: asset for asset in found if isinstance(asset, RefusedAsset)}
    if not assets:
        raise VolgridError("\n".join(f"{name}: " * (len(found) > 1) + own.reason for name, own in refused.items()))
    predictors = {(own.name, own.path): own for entry in study.assets.values() for own in entry.predictors}
    for predictor in predictors.values():
        with about(f"predictor {predictor.name}"):
            check_predictor(predictor, assets.values(), files)
    data = Dataset(assets, refused, {}, frames, len(found), {})
    constant = [name for name, own in refused.items() if own.notices[0].kind == CONSTANT_PRICE]
    mature = study.settings.min_train + study.settings.risk.min_history
    listed = AssetUniverse(symbols, assets, mature, constant, cache(data.closes))
    for name, portfolio in study.portfolios.items():
        try:
            data.portfolios[name] = build_portfolio(portfolio, listed, files.frames.get(portfolio.path or ""))
        except VolgridError as error:
            data.unread_portfolios[name] = notice_of(error)
    for name in study.estimators:
        data.longest[name] = max((facts.series[name].periods for facts in data.panel(name).values()), default=0)
    return data


def read_entry(entry: AssetEntry, study: Study, files: Files, frames: Frames) -> Iterator[AssetFacts | RefusedAsset]:
    """Each asset of the entry. Its periods and series go into `frames`."""
    for events in study.events.values():
        files.events(events)  # A bad calendar is the study's fault, and not each asset's.
    entry = with_a_measure(entry, study.estimators.values(), files)
    assets = [entry]
    if entry.symbols is not None:
        try:
            names = safe_names(_symbols(entry, study, files))
        except VolgridError as error:
            yield RefusedAsset(entry.name, entry.name, _without_folders(error, entry))
            return
        assets = [entry.member(s, name if s else _lone_name(entry), len(names) > 1) for s, name in names.items()]
    for asset in progress("Checking prices", assets) if len(assets) > 1 else assets:
        try:
            yield _read_for_today(asset, study, files, frames)
        except VolgridError as error:
            teaches = study.has_panel_model and error.notices[0].kind != CONSTANT_PRICE
            earlier = _usable_start(asset, study, files, frames) if teaches else None
            yield RefusedAsset(asset.name, asset.known_as, _without_folders(error, asset), earlier)


def _read_for_today(asset: AssetEntry, study: Study, files: Files, frames: Frames) -> AssetFacts:
    """An update does not stop at a doubtful newest row, since a crash is when its figures are needed.

    The asset is then read both with and without that row. One that cannot be used at all, such as a negative price, is
    left out of both.
    """
    try:
        return _read(asset, study, files, frames)
    except VolgridError as error:
        doubted = {date for notice in error.notices for date in notice.dates}
        if not study.as_of.is_update or len(doubted) != 1 or not all(notice.dates for notice in error.notices):
            raise
        [day], doubt = doubted, error
    try:
        without = _read(asset.model_copy(update={"drop_rows": (*asset.drop_rows, day)}), study, files, frames)
    except VolgridError:
        raise doubt from None
    if without.last >= day:
        raise doubt
    for series in without.series.values():
        series.warnings[:] = [notice for notice in series.warnings if notice.dates != (day,)]
    facts = without
    with suppress(VolgridError):
        confirmed = {"keep_rows": (*asset.keep_rows, day), "splits": {day: 1.0} | asset.splits}
        facts = _read(asset.model_copy(update=confirmed), study, files, frames)
    first = _without_folders(doubt, asset)[0]
    text = f"PROVISIONAL: {first.text}. The figures {'leave that row out' if facts is without else 'include that row'}"
    return replace(facts, provisional=Provisional(Notice(PROVISIONAL, text, f"{first.advice}.", (day,)), without))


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


def _without_folders(error: VolgridError, entry: AssetEntry) -> tuple[Notice, ...]:
    """A reason goes into tables and reports that are shared. Only a missing file needs its whole path."""
    notices = error.notices
    for path in (Path(path) for source in entry.sources for path in source.path if Path(path).exists()):
        notices = tuple(replace(notice, text=notice.text.replace(str(path), path.name)) for notice in notices)
    return notices


def _usable_start(asset: AssetEntry, study: Study, files: Files, frames: Frames) -> AssetFacts | None:
    """The asset up to the row before its first fault, found by bisection."""
    try:
        times = files.table(asset)[0]["time"].dt.tz_localize(None)
    except VolgridError:
        return None
    times = times[times <= (asset.end or times.max())]
    usable, good, bad = None, LEAST_PERIODS - 1, len(times)
    while bad - good > 1:
        rows = (good + bad) // 2
        start = asset.model_copy(update={"end": times.iloc[rows - 1]})
        try:
            _read(start, study, files, {})
            usable, good = start, rows
        except VolgridError:
            is_before_start = asset.start and times.iloc[max(rows - LEAST_PERIODS, 0)] < asset.start
            good, bad = (rows, bad) if is_before_start else (good, rows)
    return _read(usable, study, files, frames) if usable else None


def _read(asset: AssetEntry, study: Study, files: Files, frames: Frames) -> AssetFacts:
    table, check = files.table(asset)
    periods = _periods(table, check, asset, study, files)
    upcoming, ended = _add_events(periods, check, asset, study, files)
    times, settings, data_hash = periods["time"], study.settings, frame_digest(periods)
    frames[data_hash], test_start = periods, first_target(settings, times.to_numpy())
    series, faults = {}, {}
    for name, estimator in study.estimators.items():
        try:
            own = variance_series(periods, estimator, asset)
        except VolgridError as error:
            faults[name] = notice_of(error)
            continue
        unscored = why_not_scored(own, settings.min_train, settings.horizons[-1], test_start)
        warnings = data_warnings(check, periods, estimator, asset) + ended
        times_digest = frame_digest({"time": own["time"]})
        series[name] = SeriesFacts(frame_digest(own), times_digest, tuple(own), len(own), warnings, unscored)
        frames[series[name].digest] = own
    actions, spacing = None, step(times)
    if check.rescalings:
        frame = action_table(times, asset, check)
        frames[actions := frame_digest(frame)] = frame
    sources: list[Source] = [*asset.sources, *study.events.values()]
    return AssetFacts(
        name=asset.name,
        symbol=asset.known_as,
        market=asset.market,
        files={Path(path).name: files.digest(path) for source in sources for path in source.path},
        data_hash=data_hash,
        has_prices="return" in periods,
        periods=len(times),
        first=times.iloc[0],
        last=times.iloc[-1],
        test_start=test_start,
        intraday=is_intraday(times),
        periods_per_year=asset.periods_per_year or periods_per_year(times.tail(settings.min_train)),
        per_year_at_start=asset.periods_per_year or periods_per_year(times.head(settings.min_train)),
        series=series,
        faults=faults,
        audit=audit_of(check),
        notices=found_by(check),
        parts_read=check.parts_read,
        upcoming=upcoming,
        calendars=tuple(name for name in study.events if EVENT_PREFIX + name in periods),
        currency=check.currency,
        actions=actions,
        has_closes="close" in table and ("return" in table or not asset.return_units),
        has_contracts="contract" in table,
        gap_rows=tuple(np.flatnonzero(periods_spanned(instants(times), spacing, asset.market) > 1).tolist()),
        spacing=spacing,
        weekmask=weekmask(np.unique(times.to_numpy("datetime64[D]"))[::-1]),
        last_seen=last_seen(times, check),
        has_end=asset.end is not None,
        repeat=last_repeat(periods),
    )


def first_target(scoring: Scoring, times: Times) -> pd.Timestamp:
    return pd.Timestamp(scoring.test_start or times[int((1 - TEST_SHARE) * len(times))])


def _add_events(
    periods: pd.DataFrame, check: DataCheck, asset: AssetEntry, study: Study, files: Files
) -> tuple[list[tuple[int, Notice]], list[Notice]]:
    """Add a column for each calendar that has events of this asset.

    Returns the events that are still to come, and a warning for each calendar that has run out.
    """
    names, upcoming, ended = {asset.name, *filter(None, [asset.symbol, asset.ticker])}, [], []
    for name, events in study.events.items():
        own = files.events(events).of(names)
        if len(own):
            periods[EVENT_PREFIX + name] = event_marks(own, periods["time"], asset.market)
            upcoming += upcoming_events(name, own, periods["time"], asset.market)
            ended += run_out(name, own, periods["time"], events.notice)
            check.note("unused", files.events(events).unused)
    return sorted(upcoming, key=lambda event: (event[0], event[1].text)), ended


def _periods(table: pd.DataFrame, check: DataCheck, asset: AssetEntry, study: Study, files: Files) -> pd.DataFrame:
    estimators = study.estimators.values()
    join_measures(table, check, asset, estimators, files)
    predictors = predictor_tables(asset, check, files)
    asset = asset.model_copy(update={"predictors": tuple(own for own in asset.predictors if own.name in predictors)})
    return examine(table, asset, check, predictors, estimators, study.as_of).checked()


def frame_keys(assets: Iterable[AssetFacts | RefusedAsset]) -> list[str]:
    usable = [asset.earlier if isinstance(asset, RefusedAsset) else asset for asset in assets]
    return [key for facts in usable if facts for key in facts.digests]
