"""Read and check a study's data into the store, unless the files, their settings and the reader are unchanged."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

from volgrid.api.files import Files
from volgrid.api.inputs import Prepared, Refused, prepare_entry
from volgrid.files import digest
from volgrid.pipeline import store
from volgrid.pipeline.job import new_processes, watch_parent
from volgrid.pipeline.sources import source_digest
from volgrid.study import Study
from volgrid.study.asset_entries import AssetEntry

# Fewer files than this are read sooner than another process starts.
FILES_FOR_A_PROCESS = 20
Listing = list[Path]
Tell = Callable[[str], None]


def stored_assets(study: Study, folder: Path, cores: int, tell: Tell) -> Iterator[tuple[Path, Prepared | Refused]]:
    """Each asset's data with the file that holds them, in the study's order. One is in memory at a time."""
    files = Files()
    places = {name: folder / _key(entry, study, files) for name, entry in study.assets.items()}
    unread: dict[tuple[str, ...], list[str]] = {}
    for name, place in places.items():
        listing: Listing | None = store.find(place / "listing")
        if listing is None or not all(map(store.is_whole, listing)):
            unread.setdefault(study.assets[name].path, []).append(name)
    groups = [{name: places[name] for name in names} for names in unread.values()]
    workers = min(cores, len(groups) // FILES_FOR_A_PROCESS)
    if workers > 1:
        chunks = [groups[i : i + FILES_FOR_A_PROCESS // 2] for i in range(0, len(groups), FILES_FOR_A_PROCESS // 2)]
        with ProcessPoolExecutor(workers, new_processes(), watch_parent) as pool:
            for done, _ in enumerate(pool.map(partial(_read, study, tell=None), chunks), 1):
                tell(f"Reading prices: {min(done * len(chunks[0]), len(groups))} of {len(groups)} files")
    else:
        _read(study, groups, tell)
    for place in places.values():
        for item in store.load(place / "listing"):
            yield item, store.load(item)


def _key(entry: AssetEntry, study: Study, files: Files) -> str:
    paths = [path for source in (*entry.sources, *study.events.values()) for path in source.path]
    contents = [(Path(path).name, files.digest(path)) for path in paths]
    siblings = [o.symbol for o in study.assets.values() if o.path == entry.path] if entry.symbols else []
    settings = study.settings.model_dump(mode="json", include={"min_train", "test_start", "horizons", "models"})
    settings["models"] = len(settings["models"]) * len(settings.pop("horizons")) if entry.symbols else 0
    estimators = [(name, estimator.model_dump()) for name, estimator in study.estimators.items()]
    settings["shared"] = any(leaf.is_panel for entrant in study.models.values() for leaf in entrant.leaves)
    # Whether a last row is finished depends on the day on which it is read.
    settings["today"] = f"{pd.Timestamp.now():%F} {pd.Timestamp.now('UTC'):%F}"
    return digest(
        entry.model_dump_json(), contents, siblings, repr(study.events), settings, estimators, source_digest(__name__)
    )


def _read(study: Study, groups: list[dict[str, Path]], tell: Tell | None) -> None:
    """A group is the entries of one file, which is parsed once."""
    count, files = 0, Files()
    for group in groups:
        files.forget([study.assets[name] for name in group])
        for name, place in group.items():
            listing: Listing = []
            for asset in prepare_entry(study.assets[name], study, files):
                listing.append(place / f"asset-{len(listing)}")
                store.save(listing[-1], asset)
                if tell:
                    tell(f"Reading prices: {(count := count + 1)} assets so far")
            store.save(place / "listing", listing)
