"""Read and check a study's data into the store, unless the files, their settings and the reader are unchanged."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from volgrid.core.errors import Notice
from volgrid.core.files import digest
from volgrid.core.processes import in_parallel
from volgrid.data.facts import AssetFacts
from volgrid.data.sessions import sessions_of
from volgrid.io.yahoo import DownloadFailed, ensure_download
from volgrid.pipeline import store
from volgrid.pipeline.store import FrameFolder
from volgrid.run.loading import Dataset, RefusedAsset, frame_keys, gather_assets, read_entry
from volgrid.run.sources import Files
from volgrid.study.asset_entries import AssetEntry
from volgrid.study.definition import Study

Found = list[AssetFacts | RefusedAsset]
# The files that a process reads at a time. Fewer would not repay its start.
BATCH = 30


def fetch_prices(study: Study, refresh: bool = False) -> dict[str, DownloadFailed]:
    """Download what is missing. Returns the failures, by asset."""
    failed = {}
    for name, asset in study.assets.items():
        if asset.ticker:
            try:
                ensure_download(asset.ticker, Path(asset.path[0]), refresh)
            except DownloadFailed as failure:
                failed[name] = failure
    return failed


def _moment_of_reading(study: Study) -> str:
    """What decides whether a last row is finished: the day, the closed sessions, and what an update expects."""
    markets = {entry.market for entry in study.assets.values()}
    markets |= {own.get("market") for entry in study.assets.values() for own in entry.overrides.values()}
    open_sessions = sorted(f"{market} {sessions_of(market).next_to_close()}" for market in markets if market)
    return f"{pd.Timestamp.now():%F} {pd.Timestamp.now('UTC'):%F} {open_sessions} {study.as_of}"


def stored_data(study: Study, frames: FrameFolder, cores: int, failed: Mapping[str, DownloadFailed]) -> Dataset:
    """`failed` are the downloads. Each entry's assets are listed in a file beside their frames."""
    files, moment = Files(), _moment_of_reading(study)
    listings = {
        name: frames.folder / f"{_key(entry, study, files, moment)}.assets" for name, entry in study.assets.items()
    }
    found: dict[str, Found] = {name: store.find(listing) for name, listing in listings.items()}
    unread: dict[tuple[str, ...], list[str]] = {}
    for name, assets in found.items():
        if assets is None or not all(store.is_whole(frames.folder / key) for key in frame_keys(assets)):
            unread.setdefault(study.assets[name].path, []).append(name)
    groups = list(unread.values())
    batches = [groups[first : first + BATCH] for first in range(0, len(groups), BATCH)]
    for own in in_parallel("Reading prices", partial(_read, study, frames), batches, cores):
        for name, assets in own.items():
            store.save(listings[name], assets)
        found |= own
    for path in set(frames.folder.glob("*.assets")) - set(listings.values()):
        path.unlink()
    for name, failure in failed.items():
        if not failure.has_older_file:
            found[name] = [RefusedAsset(name, study.assets[name].known_as, failure.notices)]
    stale = {n: Notice("stale", f"The prices may be old: {why}.") for n, why in failed.items() if why.has_older_file}
    return replace(gather_assets(study, list(chain(*found.values())), files, frames), failed_downloads=stale)


def _key(entry: AssetEntry, study: Study, files: Files, moment: str) -> str:
    paths = [path for source in (*entry.sources, *study.events.values()) for path in source.path]
    contents = [(Path(path).name, files.digest(path)) for path in paths]
    siblings = [o.symbol for o in study.assets.values() if o.path == entry.path] if entry.symbols else []
    settings = study.settings.model_dump(mode="json", include={"min_train", "test_start", "horizons"})
    models = study.has_panel_model, len(study.models) if entry.symbols else 0
    axes = repr([study.events, study.estimators])
    return digest(entry.model_dump_json(), contents, siblings, settings, models, axes, moment)


def _read(study: Study, frames: FrameFolder, groups: list[list[str]]) -> dict[str, Found]:
    """A group is the entries of one file, which is parsed once."""
    found, files = {}, Files()
    for group in groups:
        files.forget([study.assets[name] for name in group])
        for name in group:
            found[name] = list(read_entry(study.assets[name], study, files, frames))
    return found
