"""What a run would make of each symbol in an asset's files, for `check` and `init`."""

from dataclasses import dataclass

import pandas as pd

from volgrid.data.asset import Asset
from volgrid.data.cleaning import clean
from volgrid.data.periods import to_periods
from volgrid.errors import VolgridError
from volgrid.io.data_check import DataCheck
from volgrid.io.parsing import SymbolTable
from volgrid.io.reader import read_panel
from volgrid.progress import progress
from volgrid.run.sources import Files
from volgrid.study.asset_entries import AssetEntry


@dataclass
class Examined:
    """`bars` and `periods` are None from the step on that ended in `error`."""

    check: DataCheck
    bars: pd.DataFrame | None = None
    periods: pd.DataFrame | None = None
    error: str = ""

    @property
    def stops(self) -> list[str]:
        """Every reason for which a run would stop."""
        return [*map(str, self.check.stops), *filter(None, [self.error])]


def examine_all(entry: AssetEntry) -> dict[str, Examined]:
    """By symbol, each with its own `overrides`."""
    files = Files()
    panel: dict[str, Examined] = {}
    parts = read_panel(entry) if entry.symbol else files.panel(entry)
    for symbol, part in progress("Checking", parts.items()):
        member = entry.member(symbol, entry.name, len(parts) > 1)
        panel[symbol] = _examine(files.panel(member)[symbol] if symbol in entry.overrides else part, member)
    return panel


def _examine(part: SymbolTable, asset: Asset) -> Examined:
    check = part.check.copy()
    examined = Examined(check, error=part.fault)
    if part.table is not None:
        try:
            examined.bars = clean(part.table, asset, check)
            examined.periods = to_periods(examined.bars, asset, check)
        except VolgridError as error:
            examined.error = str(error)
    return examined


def main_estimators(usable: list[str]) -> list[str]:
    """Of the usable kinds, those that a first study forecasts."""
    wanted = ["realized"] if "realized" in usable else ["close", "parkinson"]
    return [kind for kind in wanted if kind in usable]


def show_symbol(symbol: str) -> str:
    return "".join(character if character.isprintable() else " " for character in symbol) or "(none)"
