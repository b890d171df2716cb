"""Download a study's missing prices, and read and check all its data into the store.

This is `run.loading` with a cache, and on several cores. The checked frames (tables of periods and variances) lie in
a folder of the store, the cache in results/<name>/store. Beside them lies a listing for each entry of the study's
`assets`. It holds what is known of the entry's assets, and is named after a digest of the entry's files and settings.
An entry with a current listing is not read again. `session` calls this before it plans the jobs.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from volgrid.core.errors import DOWNLOAD_FAILED, Notice
from volgrid.core.files import digest
from volgrid.core.processes import parallel_map
from volgrid.data.facts import AssetFacts
from volgrid.data.sessions import sessions_of
from volgrid.io.yahoo import DownloadFailed, ensure_download
from volgrid.pipeline import store
from volgrid.run.dataset import Dataset, RefusedAsset, frame_keys
from volgrid.run.loading import build_dataset, read_entry
from volgrid.run.source_files import SourceFiles
from volgrid.study.asset_entries import AssetEntry
from volgrid.study.definition import Study

# The assets that one entry of a study stands for.
EntryAssets = list[AssetFacts | RefusedAsset]
# A process reads this many files at a time. Fewer would not repay its start.
FILES_PER_BATCH = 30


def fetch_prices(study: Study, refresh: bool = False) -> dict[str, DownloadFailed]:
    """Download the prices of each asset with a `ticker`, if they are missing or with `refresh`. Return the failures."""
    failures = {}
    for name, asset in study.assets.items():
        if asset.ticker:
            try:
                ensure_download(asset.ticker, Path(asset.path[0]), refresh)
            except DownloadFailed as failure:
                failures[name] = failure
    return failures


def read_into_store(
    study: Study, frames: store.FrameFolder, cores: int, failed_downloads: Mapping[str, DownloadFailed]
) -> Dataset:
    """Return the study's data, with its frames in the store. Only entries without a current listing are read."""
    files = SourceFiles()
    moment = _moment_of_reading(study)
    listings = {
        name: frames.folder / f"{_entry_digest(entry, study, files, moment)}.assets"
        for name, entry in study.assets.items()
    }
    by_entry: dict[str, EntryAssets] = {name: store.load_if_intact(listing) for name, listing in listings.items()}

    unread_by_file: dict[tuple[str, ...], list[str]] = {}
    for name, assets in by_entry.items():
        if assets is None or not all(store.is_intact(frames.folder / key) for key in frame_keys(assets)):
            unread_by_file.setdefault(study.assets[name].path, []).append(name)
    groups = list(unread_by_file.values())
    batches = [groups[first : first + FILES_PER_BATCH] for first in range(0, len(groups), FILES_PER_BATCH)]
    for batch in parallel_map("Reading prices", partial(_read_batch, study, frames), batches, cores):
        for name, assets in batch.items():
            store.save(listings[name], assets)
        by_entry |= batch
    for outdated in set(frames.folder.glob("*.assets")) - set(listings.values()):
        outdated.unlink()

    download_warnings = {}
    for name, failure in failed_downloads.items():
        if failure.has_older_file:
            download_warnings[name] = Notice(DOWNLOAD_FAILED, f"The prices may be old: {failure}.")
        else:
            by_entry[name] = [RefusedAsset(name, study.assets[name].source_symbol, failure.notices)]
    data = build_dataset(study, list(chain(*by_entry.values())), files, frames)
    return replace(data, failed_downloads=download_warnings)


def _read_batch(study: Study, frames: store.FrameFolder, groups: list[list[str]]) -> dict[str, EntryAssets]:
    """Read some entries, by name. Each group holds the entries of one file, which is parsed once and then freed."""
    files = SourceFiles()
    by_entry = {}
    for group in groups:
        files.keep_only([study.assets[name] for name in group])
        for name in group:
            by_entry[name] = list(read_entry(study.assets[name], study, files, frames))
    return by_entry


def _moment_of_reading(study: Study) -> str:
    """Describe the present as far as it decides whether a file's last row is a finished period.

    That depends on the date, on which sessions have closed, and on the close that `volgrid update` expects.
    """
    markets = {entry.market for entry in study.assets.values()}
    markets |= {changes.get("market") for entry in study.assets.values() for changes in entry.overrides.values()}
    open_sessions = sorted(f"{market} {sessions_of(market).next_to_close()}" for market in markets if market)
    return f"{pd.Timestamp.now():%F} {pd.Timestamp.now('UTC'):%F} {open_sessions} {study.as_of}"


def _entry_digest(entry: AssetEntry, study: Study, files: SourceFiles, moment: str) -> str:
    """Return a digest of all that reading an entry depends on, but for the code, which the folder's name covers."""
    paths = [path for source in (*entry.sources, *study.events.values()) for path in source.path]
    return digest(
        entry.model_dump_json(),
        [(Path(path).name, files.digest(path)) for path in paths],
        study.settings.model_dump(mode="json", include={"min_train", "test_start", "horizons"}),
        repr([study.events, study.estimators]),
        study.has_panel_model,
        # An entry of many symbols omits the symbols that have entries of their own, and must fit the size limit.
        [other.symbol for other in study.assets.values() if other.path == entry.path] if entry.symbols else [],
        len(study.models) if entry.symbols else 0,
        moment,
    )
