"""A study with its data in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from volgrid.api.inputs import Prepared
from volgrid.api.portfolios import Book, open_book
from volgrid.api.walks import Walker
from volgrid.data.facts import AssetFacts
from volgrid.errors import VolgridError, about
from volgrid.study import Study


@dataclass(frozen=True)
class Session:
    """`refused` gives the reason for each asset that cannot be used, and `earlier` its periods before the fault."""

    study: Study
    assets: dict[str, Prepared]
    refused: dict[str, str]
    books: dict[str, Book]
    earlier: dict[str, Prepared]

    @cached_property
    def facts(self) -> dict[str, AssetFacts]:
        return {name: prepared.facts for name, prepared in self.assets.items()}

    def walker(self) -> Walker:
        return Walker(self.study, self.assets | self.earlier, keep=bool(self.books))

    def asset(self, name: str) -> Prepared:
        if name in self.refused:
            raise VolgridError(self.refused[name])
        return self.assets[name]


def open_books(
    study: Study, symbols: Mapping[str, str], frames: Mapping[str, pd.DataFrame] | None = None
) -> dict[str, Book]:
    """`symbols` gives the symbol of every asset by its name."""
    books = {}
    for name, portfolio in study.portfolios.items():
        with about(f"portfolio {name}"):
            if name.lower() in map(str.lower, symbols):
                raise VolgridError("an asset has this name too; choose another")
            books[name] = open_book(portfolio, frames or {}, symbols)
    return books
