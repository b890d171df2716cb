"""The study's assets as a portfolio sees them, and the matching of a holding's symbol to one of them.

`run/loading.py` makes one `AssetUniverse` for the study, and `construction.py` builds each portfolio against it.
"""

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
        Every asset's symbol in its price file, even if its data are unusable.
    facts
        A summary of each asset whose data are usable.
    min_periods_for_var
        The fewest periods with which an asset can have a VaR without help from the history of other assets.
    constant_assets
        The assets whose price never moves, which count as cash.
    load_closes
        Loads a usable asset's table for `closes`.
    """

    symbols: Mapping[str, str]
    facts: Mapping[str, AssetFacts] = field(default_factory=dict)
    min_periods_for_var: int = 0
    constant_assets: Collection[str] = ()
    load_closes: Callable[[str], pd.DataFrame] | None = None

    def find(self, text: str) -> str | None:
        """Return the name of the asset with this name or symbol, or None if there is none.

        An exact match wins over one that ignores letter case, and that over one that also treats separators alike.
        Raises VolgridError if several assets match equally well.
        """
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
        """Return the asset's closes by time, or None if its data are unusable or have only returns.

        The columns are `adjusted` (for corporate actions), `quoted` (as on the day) and `shares` (the number of shares
        into which one share of the first day has split).
        """
        has_closes = name in self.facts and self.facts[name].has_closes
        return self.load_closes(name) if self.load_closes and has_closes else None

    @cached_property
    def currency_pairs(self) -> dict[str, tuple[str, str]]:
        """The two currencies of each asset that is an exchange rate."""
        return {name: pair for name, symbol in self.symbols.items() if (pair := currency_pair(name, symbol))}


def _plain_spelling(symbol: str) -> str:
    """Spell BRK.B, BRK-B, BRK/B and BRK B alike, and drop the stars with which brokers mark footnotes."""
    return re.sub(r"[-./ ]+", ".", symbol.rstrip("*").upper())
