"""The study's assets as a portfolio sees them, and the matching of a holding's symbol to one of them."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.settings import unknown_name_message
from volgrid.data.facts import AssetFacts
from volgrid.portfolio.holdings.currencies import currency_pair

# A misspelt symbol is compared with at most this many others, so that the error stays quick in a huge study.
MAX_SPELLING_CANDIDATES = 1000


@dataclass(frozen=True)
class AssetUniverse:
    """The assets that a portfolio may hold. Mappings are keyed by the asset's name in the study.

    Attributes
    ----------
    symbols
        Every asset's symbol in its price file, even if its data were refused.
    facts
        A summary of each asset whose data are usable.
    mature_periods
        The number of periods that an asset needs for a VaR of its own.
    constant_assets
        The assets whose price never moves, which count as cash.
    load_closes
        Returns a usable asset's closes by time, as `Dataset.closes` does.
    """

    symbols: Mapping[str, str]
    facts: Mapping[str, AssetFacts] = field(default_factory=dict)
    mature_periods: int = 0
    constant_assets: Collection[str] = ()
    load_closes: Callable[[str], pd.DataFrame] | None = None

    def find(self, text: str) -> str | None:
        """Return the name of the asset with this name or symbol. An exact match wins over a looser one."""
        if text in self.symbols:
            return text
        matches = (
            [name for name, symbol in self.symbols.items() if text == symbol]
            or [name for name, symbol in self.symbols.items() if text.lower() in (name.lower(), symbol.lower())]
            or [name for name, symbol in self.symbols.items() if _plain_spelling(text) == _plain_spelling(symbol)]
        )
        if len(matches) > 1:
            raise VolgridError(f"{text} could be {' or '.join(matches)}; write the asset's name")
        return matches[0] if matches else None

    def require(self, text: str) -> str:
        """Do the same as `find`, but raise VolgridError if there is no such asset."""
        name = self.find(text)
        if name is None:
            raise VolgridError(unknown_name_message("symbol", text, list(self.symbols)[:MAX_SPELLING_CANDIDATES]))
        return name

    def closes(self, name: str) -> pd.DataFrame | None:
        """Return the asset's closes, or None if it is unusable or its file has only returns."""
        has_closes = name in self.facts and self.facts[name].has_closes
        return self.load_closes(name) if self.load_closes and has_closes else None

    @cached_property
    def currency_pairs(self) -> dict[str, tuple[str, str]]:
        """The two currencies of each asset that is an exchange rate."""
        return {name: pair for name, symbol in self.symbols.items() if (pair := currency_pair(name, symbol))}


def _plain_spelling(symbol: str) -> str:
    """Spell BRK.B, BRK-B, BRK/B and BRK B alike, and drop the stars with which brokers mark footnotes."""
    return re.sub(r"[-./ ]+", ".", symbol.rstrip("*").upper())
