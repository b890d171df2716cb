"""A cache of the files that a study reads, so that a file of many assets or predictors is parsed only once.

`loading` and `joining` get every table through it. Data frames that a Python user passes take the place of files here.
A `Source` is the settings for reading a series: its paths, its symbol and its columns.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.files import file_digest
from volgrid.io.data_check import DataCheck
from volgrid.io.reader import panel_from_frame, read_panel
from volgrid.io.setting_offers import format_choices
from volgrid.io.sheet_parser import SymbolTable
from volgrid.io.source import Source
from volgrid.study.asset_entries import AssetEntry
from volgrid.study.event_calendars import EventCalendar, Events, read_events


class SourceFiles:
    """Parses price files and event calendars on demand, and remembers the results.

    `frames` are the data frames that a user passed in Python, under the made-up paths that the study has for them.
    """

    def __init__(self, frames: Mapping[str, pd.DataFrame | pd.Series] | None = None) -> None:
        self.frames = frames or {}
        # The key is a source's paths, and its reading settings as JSON. A fault is remembered too.
        self._panels: dict[tuple[tuple[str, ...], str], dict[str, SymbolTable] | VolgridError] = {}
        self._digests: dict[str, str] = {}
        self._calendars: dict[str, EventCalendar] = {}

    def panel(self, source: Source) -> dict[str, SymbolTable]:
        """Return the table of every symbol in a source's files. A series without a symbol is under ""."""
        return self._parse(source, symbol=None)

    def table(self, source: Source) -> tuple[pd.DataFrame, DataCheck]:
        """Return the table of a source's one series and what parsing it found, as copies that the caller may change."""
        try:
            panel = self.panel(source)
            panel = {source.symbol: panel[source.symbol]} if source.symbol else panel
        except (VolgridError, KeyError):
            # Parsed alone, the symbol may be free of the others' faults. If it is absent, the error lists them.
            panel = self._parse(source, source.symbol)
        if len(panel) > 1:
            raise VolgridError(
                "the data hold several tickers; choose one with "
                f"{format_choices('symbol', list(filter(None, panel)))}, or take them all with `symbols: all`. If "
                "these are no tickers, name the close with `columns`"
            )
        [parsed] = panel.values()
        if parsed.table is None:
            raise VolgridError(parsed.fault)
        return parsed.table.copy(), parsed.check.copy()

    def events(self, events: Events) -> EventCalendar:
        if events.name not in self._calendars:
            self._calendars[events.name] = read_events(events, self.frames.get(events.path[0]))
        return self._calendars[events.name]

    def digest(self, path: str) -> str:
        """Return a file's SHA-256, or "" if there is no such file."""
        if path not in self._digests:
            self._digests[path] = file_digest(Path(path)) if Path(path).is_file() else ""
        return self._digests[path]

    def keep_only(self, assets: Sequence[AssetEntry]) -> None:
        """Free the memory of the parsed files that these assets do not read."""
        needed = {source.path for asset in assets for source in asset.sources}
        self._panels = {key: panel for key, panel in self._panels.items() if key[0] in needed}

    def _parse(self, source: Source, symbol: str | None) -> dict[str, SymbolTable]:
        """Parse one symbol of a source's files, or all of them."""
        # An asset or a predictor has further settings. Dropping them lets all that read a file alike share one parse.
        settings = {name: getattr(source, name) for name in Source.model_fields if name != "symbol"}
        source = Source.model_construct(**settings, symbol=symbol)
        key = source.path, source.model_dump_json()
        if key not in self._panels:
            frame = self.frames.get(source.path[0])
            try:
                self._panels[key] = read_panel(source) if frame is None else panel_from_frame(frame, source)
            except VolgridError as error:
                self._panels[key] = error
        panel = self._panels[key]
        if isinstance(panel, VolgridError):
            raise panel
        return panel
