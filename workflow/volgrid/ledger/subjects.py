"""What an issued forecast was about, and the prices of today's study that are the same thing."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from volgrid.arrays import Floats
from volgrid.errors import VolgridError
from volgrid.portfolio.prices import Prices, align, log_return
from volgrid.run.loading import Dataset
from volgrid.study.portfolio_entries import Book

RECENT_PERIODS = 10
# Two series are one if most of their recent returns differ by less than this share of a usual one.
SAME_RETURNS = 0.1
SYMBOL_GONE = "the study has no usable prices of this symbol now"
OTHER_PRICES = "the study's prices of this symbol are not those that it was issued on"
BOOKS_KEPT = 8


class Holding(NamedTuple):
    asset: str
    symbol: str
    weight: float


@dataclass(frozen=True)
class Subject:
    """The holdings at the origin, of which an asset has one, and their last log returns up to it, by time."""

    holdings: list[Holding]
    recent_returns: dict[str, float]

    def columns(self) -> dict[str, str]:
        """As the ledger keeps it."""
        holdings = [holding._asdict() for holding in self.holdings]
        return {"holdings": json.dumps(holdings), "recent_returns": json.dumps(self.recent_returns)}

    @classmethod
    def from_columns(cls, holdings: str, recent_returns: str) -> Self:
        return cls([Holding(**holding) for holding in json.loads(holdings)], json.loads(recent_returns))


@dataclass(frozen=True)
class Position:
    """Holdings among the study's prices, at one of their rows."""

    prices: Prices
    weights: Floats
    row: int

    def recent_returns(self) -> dict[str, float]:
        rows = slice(max(self.row + 1 - RECENT_PERIODS, 0), self.row + 1)
        returns = log_return(np.expm1(np.nan_to_num(self.prices.returns[rows])) @ self.weights)
        times = np.datetime_as_string(self.prices.times[rows], "m")
        return {str(time): float(f"{value:.4g}") for time, value in zip(times, returns, strict=True)}

    def returns_since(self, periods: int) -> Floats:
        """The log return of the holdings, left alone, over 1 to `periods` periods; NaN where it is not known."""
        rows, found = slice(self.row + 1, self.row + 1 + periods), np.full(periods, np.nan)
        moves = np.where(self.prices.in_gap[rows], np.nan, self.prices.returns[rows])
        found[: len(moves)] = log_return(np.expm1(moves.cumsum(axis=0)) @ self.weights)
        return found


class Market:
    """The study's prices, from which each asset's returns are loaded once."""

    def __init__(self, data: Dataset) -> None:
        self.facts = facts = data.assets
        self._named: dict[str, list[str]] = {}
        for name, own in facts.items():
            self._named.setdefault(own.symbol, []).append(name)
        self._returns = lru_cache(maxsize=None)(data.returns)
        self.prices = lru_cache(maxsize=len(facts) + BOOKS_KEPT)(self._prices)

    def _prices(self, names: tuple[str, ...]) -> Prices:
        return align({name: self._returns(name) for name in names})

    def name_of(self, holding: Holding) -> str:
        """An asset's name can pass to another symbol, so the symbol decides."""
        names = self._named.get(holding.symbol, [])
        if not names:
            raise VolgridError(SYMBOL_GONE)
        return holding.asset if holding.asset in names else names[0]

    def position(self, holdings: list[Holding], origin: pd.Timestamp) -> Position:
        weights: dict[str, float] = {}
        for holding in holdings:
            weights[self.name_of(holding)] = weights.get(self.name_of(holding), 0.0) + holding.weight
        try:
            prices = self.prices(tuple(weights))
        except VolgridError:
            raise VolgridError(SYMBOL_GONE) from None
        row = int(np.searchsorted(prices.times, origin.to_datetime64(), side="right")) - 1
        if row < 0 or not prices.live[row].all():
            raise VolgridError(SYMBOL_GONE)
        return Position(prices, np.array(list(weights.values())), row)

    def holdings(self, name: str, book: Book | None, origin: pd.Timestamp) -> list[Holding]:
        """Of one of the study's assets or books."""
        if book is None:
            return [Holding(name, self.facts[name].symbol, 1.0)]
        prices = self.prices(tuple(book.assets))
        weights = book.holdings.at(prices)[0][np.searchsorted(prices.times, origin.to_datetime64(), side="right") - 1]
        return [Holding(a, self.facts[a].symbol, float(w)) for a, w in zip(book.assets, weights, strict=True) if w]

    def subject(self, name: str, book: Book | None, origin: pd.Timestamp) -> Subject:
        holdings = self.holdings(name, book, origin)
        try:
            return Subject(holdings, self.position(holdings, origin).recent_returns())
        except VolgridError:  # A measure without prices.
            return Subject(holdings, {})

    def find(self, subject: Subject, origin: pd.Timestamp) -> Position:
        """Raises VolgridError with the reason if the study no longer has this subject's prices."""
        position = self.position(subject.holdings, origin)
        now, then = position.recent_returns(), subject.recent_returns
        differences = [abs(now.get(time, np.inf) - value) for time, value in then.items()]
        if not then or np.median(differences) > SAME_RETURNS * np.mean(np.abs(list(then.values()))) + 1e-9:
            raise VolgridError(OTHER_PRICES)
        return position
