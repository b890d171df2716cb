"""The files and frames that a study reads. Each is parsed once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.files import file_digest
from volgrid.io.data_check import DataCheck
from volgrid.io.offers import choices
from volgrid.io.parsing import SymbolTable
from volgrid.io.reader import frame_panel, read_panel
from volgrid.io.source import Source
from volgrid.study.asset_entries import AssetEntry
from volgrid.study.event_calendars import Calendar, Events, read_events


class Files:
    """`frames` are a user's own, under the made-up paths by which the study refers to them."""

    def __init__(self, frames: Mapping[str, pd.DataFrame | pd.Series] | None = None) -> None:
        self.frames = frames or {}
        self._panels: dict[tuple[tuple[str, ...], str], dict[str, SymbolTable] | VolgridError] = {}
        self._digests: dict[str, str] = {}
        self._events: dict[str, Calendar] = {}

    def panel(self, source: Source) -> dict[str, SymbolTable]:
        """Every symbol of the source."""
        return self._parsed(Source.model_construct(**reading_settings(source)))

    def table(self, source: Source) -> tuple[pd.DataFrame, DataCheck]:
        """The source's one series, with a check of its own to add to."""
        own = Source.model_construct(**reading_settings(source), symbol=source.symbol)
        try:
            panel = self.panel(source)
            panel = {source.symbol: panel[source.symbol]} if source.symbol else panel
        except (VolgridError, KeyError):
            # Read for itself, a symbol may still be whole, or gets a message that lists the others.
            panel = self._parsed(own)
        if len(panel) > 1:
            raise VolgridError(
                f"the data hold several tickers; choose one with {choices('symbol', list(filter(None, panel)))}, "
                "or take them all with `symbols: all`. If these are no tickers, name the close with `columns`"
            )
        [part] = panel.values()
        if part.table is None:
            raise VolgridError(part.fault)
        return part.table.copy(), part.check.copy()

    def events(self, events: Events) -> Calendar:
        if events.name not in self._events:
            self._events[events.name] = read_events(events, self.frames.get(events.path[0]))
        return self._events[events.name]

    def forget(self, next_assets: Sequence[AssetEntry]) -> None:
        """Free the tables that these assets do not need."""
        needed = {source.path for asset in next_assets for source in asset.sources}
        self._panels = {key: panel for key, panel in self._panels.items() if key[0] in needed}

    def digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = file_digest(Path(path)) if Path(path).is_file() else ""
        return self._digests[path]

    def _parsed(self, source: Source) -> dict[str, SymbolTable]:
        key = source.path, source.model_dump_json()
        if key not in self._panels:
            frame = self.frames.get(source.path[0])
            try:
                self._panels[key] = read_panel(source) if frame is None else frame_panel(frame, source)
            except VolgridError as error:
                self._panels[key] = error
        found = self._panels[key]
        if isinstance(found, VolgridError):
            raise found
        return found


def reading_settings(source: Source) -> dict[str, Any]:
    """The settings that decide how a file is parsed."""
    return {name: getattr(source, name) for name in Source.model_fields if name != "symbol"}
