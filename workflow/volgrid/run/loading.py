"""Read a study's assets into a `Dataset`: parse each file, check its periods, and make a variance series per estimator.

`read_entry` does this for one entry of the study's `assets`. A fault there costs only its own asset, which becomes a
`RefusedAsset`. `build_dataset` then checks the assets as a whole, and reads the portfolios. `load_data` does both
steps in memory, and `pipeline.stored_prices` does them with a cache.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.core.errors import CONSTANT_PRICE, PROVISIONAL, Notice, VolgridError, failure_notice, prefix_errors
from volgrid.core.files import frame_digest
from volgrid.core.progress import progress
from volgrid.core.settings import to_valid_name, unknown_name_message
from volgrid.core.times import Times, is_intraday, modal_spacing, to_utc_array
from volgrid.data.calendar import periods_per_year, periods_spanned
from volgrid.data.corporate_actions import action_table
from volgrid.data.events import EVENT_PREFIX, calendar_end_warnings, event_marks, upcoming_events
from volgrid.data.facts import AssetFacts, Provisional, SeriesFacts
from volgrid.data.idle import current_through
from volgrid.data.periods import check_asset
from volgrid.data.rules import audit_notices, audit_rows, data_warnings
from volgrid.data.series import variance_series
from volgrid.data.sessions import weekmask
from volgrid.data.staleness import find_repeated_close, mark_frozen_feeds
from volgrid.evaluation.scored_series import why_not_scored
from volgrid.evaluation.scoring import Scoring
from volgrid.io.data_check import DataCheck
from volgrid.io.reader import safe_names
from volgrid.models.panel import MIN_PANEL_PERIODS
from volgrid.portfolio.holdings.asset_universe import AssetUniverse
from volgrid.portfolio.holdings.construction import build_portfolio
from volgrid.run.dataset import Dataset, FrameStore, RefusedAsset
from volgrid.run.joining import check_predictor, join_measures, predictor_tables, with_default_measure
from volgrid.run.source_files import SourceFiles
from volgrid.study.asset_entries import UNNAMED_PANEL, AssetEntry
from volgrid.study.definition import Study
from volgrid.study.event_calendars import check_calendar

# Without `test_start`, the test period is this last share of each asset's periods, as in the customary 80/20 split.
DEFAULT_TEST_SHARE = 0.2


def load_data(study: Study, files: SourceFiles) -> Dataset:
    """Read all of a study's assets and portfolios into memory."""
    frames: dict[str, pd.DataFrame] = {}
    all_assets = [asset for entry in study.assets.values() for asset in read_entry(entry, study, files, frames)]
    data = build_dataset(study, all_assets, files, frames)
    data.require_all_portfolios()
    return data


def build_dataset(
    study: Study, all_assets: Sequence[AssetFacts | RefusedAsset], files: SourceFiles, frames: FrameStore
) -> Dataset:
    """Check the assets as a whole, together with their calendars and predictors, and read the portfolios."""
    if message := study.settings.too_many_cells(len(all_assets)):
        raise VolgridError(message)
    lower_names: set[str] = set()
    for name in (asset.name for asset in all_assets):
        if name.lower() in lower_names:
            raise VolgridError(f"two assets are called {name}; rename one with `overrides: {{{name}: {{name: NEW}}}}`")
        lower_names.add(name.lower())
    symbols = {asset.name: asset.symbol for asset in all_assets}
    for events in study.events.values():
        check_calendar(events, files.events(events), list(dict.fromkeys(chain(*symbols.items()))))

    assets = mark_frozen_feeds({asset.name: asset for asset in all_assets if isinstance(asset, AssetFacts)})
    refused = {asset.name: asset for asset in all_assets if isinstance(asset, RefusedAsset)}
    if not assets:
        reasons = [f"{name}: {asset.reason}" if len(refused) > 1 else asset.reason for name, asset in refused.items()]
        raise VolgridError("\n".join(reasons))
    predictors = {
        (predictor.name, predictor.path): predictor for entry in study.assets.values() for predictor in entry.predictors
    }
    for predictor in predictors.values():
        with prefix_errors(f"predictor {predictor.name}"):
            check_predictor(predictor, assets.values(), files)

    data = Dataset(assets, refused, portfolios={}, frames=frames, asset_count=len(all_assets), longest_series={})
    for name in study.estimators:
        data.longest_series[name] = max(
            (facts.series[name].periods for facts in data.panel_assets(name).values()), default=0
        )
    constant_assets = [name for name, asset in refused.items() if asset.notices[0].kind == CONSTANT_PRICE]
    periods_for_var = study.settings.min_train + study.settings.risk.min_history
    universe = AssetUniverse(symbols, assets, periods_for_var, constant_assets, cache(data.closes))
    for name, portfolio in study.portfolios.items():
        try:
            data.portfolios[name] = build_portfolio(portfolio, universe, files.frames.get(portfolio.path or ""))
        except VolgridError as error:
            data.unread_portfolios[name] = failure_notice(error)
    return data


def read_entry(
    entry: AssetEntry, study: Study, files: SourceFiles, frames: FrameStore
) -> Iterator[AssetFacts | RefusedAsset]:
    """Yield each asset of an entry, and put its periods and variance series into `frames`."""
    for events in study.events.values():
        files.events(events)  # A bad calendar raises here, and so stops the study instead of refusing each asset.
    entry = with_default_measure(entry, study.estimators.values(), files)
    try:
        assets = [entry] if entry.symbols is None else _assets_of_entry(entry, study, files)
    except VolgridError as error:
        yield RefusedAsset(entry.name, entry.name, _notices_without_folders(error, entry))
        return
    for asset in progress("Checking prices", assets) if len(assets) > 1 else assets:
        try:
            yield _read_allowing_provisional_row(asset, study, files, frames)
        except VolgridError as error:
            can_train_panel = study.has_panel_model and error.notices[0].kind != CONSTANT_PRICE
            usable_start = _read_usable_start(asset, study, files, frames) if can_train_panel else None
            yield RefusedAsset(asset.name, asset.source_symbol, _notices_without_folders(error, asset), usable_start)


def first_scored_time(scoring: Scoring, times: Times) -> pd.Timestamp:
    """Return the start of the test period for a series with these `times`."""
    return pd.Timestamp(scoring.test_start or times[int((1 - DEFAULT_TEST_SHARE) * len(times))])


def _assets_of_entry(entry: AssetEntry, study: Study, files: SourceFiles) -> list[AssetEntry]:
    """Return one asset for each of an entry's `symbols`, except a symbol that has its own entry for this file."""
    all_symbols = [*files.panel(entry), *entry.overrides]
    wanted = dict.fromkeys(all_symbols if entry.symbols == "all" else entry.symbols or ())
    if unwanted := entry.overrides.keys() - wanted.keys():
        raise VolgridError(f"overrides: {unknown_name_message('symbol', next(iter(unwanted)), wanted)}")
    if message := study.settings.too_many_cells(len(wanted)):
        raise VolgridError(message)
    listed_apart = {other.symbol for other in study.assets.values() if other.path == entry.path and other.symbol}
    names = safe_names([symbol for symbol in wanted if symbol not in listed_apart])
    if "" in names:
        # The file gives this series no symbol, so it is named after the entry, or else after the file.
        names[""] = to_valid_name(Path(entry.path[0]).stem) if entry.name.startswith(UNNAMED_PANEL) else entry.name
    return [entry.member(symbol, name, has_siblings=len(names) > 1) for symbol, name in names.items()]


def _notices_without_folders(error: VolgridError, entry: AssetEntry) -> tuple[Notice, ...]:
    """Return the error's notices with file names in place of paths, since they go into tables that users share.

    A missing file keeps its whole path.
    """
    notices = error.notices
    for path in (Path(path) for source in entry.sources for path in source.path if Path(path).exists()):
        notices = tuple(replace(notice, text=notice.text.replace(str(path), path.name)) for notice in notices)
    return notices


def _read_allowing_provisional_row(
    asset: AssetEntry, study: Study, files: SourceFiles, frames: FrameStore
) -> AssetFacts:
    """Read an asset. `volgrid update` accepts a suspect newest row, since a market crash is when figures are needed.

    The asset is then read both with and without that row, and marked as provisional. A row that cannot be used at all,
    such as a negative price, is left out of both.
    """
    try:
        return _read_asset(asset, study, files, frames)
    except VolgridError as error:
        # Only a fault whose notices all concern one and the same row can be provisional.
        suspect_days = {day for notice in error.notices for day in notice.dates}
        if not study.as_of.is_update or len(suspect_days) != 1 or not all(notice.dates for notice in error.notices):
            raise
        fault = error
    [day] = suspect_days
    try:
        without_row = _read_asset(asset.model_copy(update={"drop_rows": (*asset.drop_rows, day)}), study, files, frames)
    except VolgridError:
        raise fault from None
    if without_row.last >= day:  # The suspect row is not the newest.
        raise fault
    for series in without_row.series.values():
        series.warnings[:] = [notice for notice in series.warnings if notice.dates != (day,)]
    facts = without_row
    with suppress(VolgridError):
        # A split ratio of 1 says that the move of that day is no split.
        as_real_move = {"keep_rows": (*asset.keep_rows, day), "splits": {day: 1.0} | asset.splits}
        facts = _read_asset(asset.model_copy(update=as_real_move), study, files, frames)
    cause = _notices_without_folders(fault, asset)[0]
    treatment = "leave that row out" if facts is without_row else "include that row"
    notice = Notice(PROVISIONAL, f"PROVISIONAL: {cause.text}. The figures {treatment}", f"{cause.advice}.", (day,))
    return replace(facts, provisional=Provisional(notice, without_row))


def _read_usable_start(asset: AssetEntry, study: Study, files: SourceFiles, frames: FrameStore) -> AssetFacts | None:
    """Read a refused asset up to the row before its first fault, which is found by bisection on the setting `end`."""
    try:
        times = files.table(asset)[0]["time"].dt.tz_localize(None)
    except VolgridError:
        return None
    times = times[times <= (asset.end or times.max())]
    longest_usable = None
    # The first fault lies after `low` rows, and within `high` rows. A panel model has no use for a shorter start.
    low, high = MIN_PANEL_PERIODS - 1, len(times)
    while high - low > 1:
        row_count = (low + high) // 2
        shortened = asset.model_copy(update={"end": times.iloc[row_count - 1]})
        try:
            _read_asset(shortened, study, files, {})
            longest_usable = shortened
            low = row_count
        except VolgridError:
            # A cut that leaves too few rows after `start` fails for that reason, and the fault lies later.
            is_too_early = asset.start and times.iloc[max(row_count - MIN_PANEL_PERIODS, 0)] < asset.start
            low, high = (row_count, high) if is_too_early else (low, row_count)
    return _read_asset(longest_usable, study, files, frames) if longest_usable else None


def _read_asset(asset: AssetEntry, study: Study, files: SourceFiles, frames: FrameStore) -> AssetFacts:
    """Read and check one asset, put its frames into `frames`, and return what is known of it. Raise at any fault."""
    settings = study.settings
    table, check = files.table(asset)
    periods = _checked_periods(table, check, asset, study, files)
    upcoming, calendar_warnings = _add_event_columns(periods, check, asset, study, files)
    times = periods["time"]
    test_start = first_scored_time(settings, times.to_numpy())

    def save_frame(frame: pd.DataFrame) -> str:
        key = frame_digest(frame)
        frames[key] = frame
        return key

    data_hash = save_frame(periods)
    series_facts = {}
    faults = {}
    for name, estimator in study.estimators.items():
        try:
            series = variance_series(periods, estimator, asset)
        except VolgridError as error:
            faults[name] = failure_notice(error)
            continue
        series_facts[name] = SeriesFacts(
            digest=save_frame(series),
            times_digest=frame_digest({"time": series["time"]}),
            columns=tuple(series),
            periods=len(series),
            warnings=data_warnings(check, periods, estimator, asset) + calendar_warnings,
            unscored_reason=why_not_scored(series, settings.min_train, settings.horizons[-1], test_start),
        )
    spacing = modal_spacing(times)
    paths = [path for source in (*asset.sources, *study.events.values()) for path in source.path]
    return AssetFacts(
        name=asset.name,
        symbol=asset.source_symbol,
        market=asset.market,
        files={Path(path).name: files.digest(path) for path in paths},
        data_hash=data_hash,
        has_prices="return" in periods,
        periods=len(times),
        first=times.iloc[0],
        last=times.iloc[-1],
        test_start=test_start,
        intraday=is_intraday(times),
        periods_per_year=asset.periods_per_year or periods_per_year(times.tail(settings.min_train)),
        initial_periods_per_year=asset.periods_per_year or periods_per_year(times.head(settings.min_train)),
        series=series_facts,
        faults=faults,
        actions_digest=save_frame(action_table(times, asset, check)) if check.rescalings else None,
        audit=audit_rows(check),
        notices=audit_notices(check),
        parts_read=check.parts_read,
        upcoming_events=upcoming,
        event_calendars=tuple(name for name in study.events if EVENT_PREFIX + name in periods),
        currency=check.currency,
        has_closes="close" in table and ("return" in table or not asset.return_units),
        has_contracts="contract" in table,
        gap_rows=tuple(np.flatnonzero(periods_spanned(to_utc_array(times), spacing, asset.market) > 1).tolist()),
        spacing=spacing,
        weekmask=weekmask(np.unique(times.to_numpy("datetime64[D]"))[::-1]),
        current_through=current_through(times, check),
        has_end=asset.end is not None,
        repeated_close=find_repeated_close(periods),
    )


def _checked_periods(
    table: pd.DataFrame, check: DataCheck, asset: AssetEntry, study: Study, files: SourceFiles
) -> pd.DataFrame:
    """Join the realized measures and predictors to an asset's rows, and turn the rows into checked periods."""
    estimators = study.estimators.values()
    join_measures(table, check, asset, estimators, files)
    tables = predictor_tables(asset, check, files)
    available = tuple(predictor for predictor in asset.predictors if predictor.name in tables)
    asset = asset.model_copy(update={"predictors": available})
    return check_asset(table, asset, check, tables, estimators, study.as_of).periods_or_raise()


def _add_event_columns(
    periods: pd.DataFrame, check: DataCheck, asset: AssetEntry, study: Study, files: SourceFiles
) -> tuple[list[tuple[int, Notice]], list[Notice]]:
    """Add a column to `periods` for each calendar that has events of this asset.

    Return a notice of each coming event with its step after the last period, and a warning for each calendar that has
    run out of dates.
    """
    asset_names = {asset.name, *filter(None, [asset.symbol, asset.ticker])}
    upcoming = []
    warnings = []
    for name, events in study.events.items():
        asset_events = files.events(events).for_asset(asset_names)
        if len(asset_events):
            periods[EVENT_PREFIX + name] = event_marks(asset_events, periods["time"], asset.market)
            upcoming += upcoming_events(name, asset_events, periods["time"], asset.market)
            warnings += calendar_end_warnings(name, asset_events, periods["time"], events.notice)
            check.note("unused", files.events(events).unused)
    return sorted(upcoming, key=lambda event: (event[0], event[1].text)), warnings
