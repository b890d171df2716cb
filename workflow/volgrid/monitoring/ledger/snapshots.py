"""What an issued forecast was about, and the prices of today's study that are the same thing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.portfolio.holdings.currencies import Conversion, Instrument, Rate
from volgrid.portfolio.holdings.positions import Unit
from volgrid.portfolio.risk.prices import Prices, align, calendar_of, log_return
from volgrid.portfolio.tables.valuation import Valuation
from volgrid.run.loading import Dataset

RECENT_PERIODS = 10
# Two series are one if most of their recent returns differ by less than this share of a usual one.
SAME_RETURNS = 0.1
SYMBOL_GONE = "the study has no usable prices of this symbol now"
OTHER_PRICES = "the study's prices of this symbol are not those that it was issued on"
BOOKS_KEPT = 8
SUBJECT_COLUMNS = ("holdings", "recent_returns", "yearly_squares")


class Holding(NamedTuple):
    """A book's also has its `amount` in a `unit`, and its instrument. `rates` are symbols, each with its power.

    A quantity has a `reference`: a recent time, and the price then of one share as it is at the origin. A later split
    changes that price. `pending_split` is the ratio by which volgrid multiplied a quantity that had missed one.
    """

    asset: str
    symbol: str
    weight: float
    amount: float | None = None
    unit: Unit | None = None
    currency: str = ""
    rates: Sequence[tuple[str, int]] = ()
    is_future: bool = False
    reference: tuple[str, float] | None = None
    pending_split: float = 1.0


@dataclass(frozen=True)
class PositionSnapshot:
    """The holdings at the origin, of which an asset has one, and their last log returns up to it, by time.

    `yearly_squares` are the sums of an asset's squared returns up to it, which show a restatement further back.
    """

    holdings: list[Holding]
    recent_returns: dict[str, float]
    yearly_squares: dict[str, float] = field(default_factory=dict)

    def columns(self) -> dict[str, str]:
        """As the ledger keeps it."""
        holdings = [
            {key: value for key, value in holding._asdict().items() if value != Holding._field_defaults.get(key)}
            for holding in self.holdings
        ]
        return {name: json.dumps(value) for name, value in (vars(self) | {"holdings": holdings}).items()}

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> Self | None:
        """Of a row of the ledger, if its release kept that."""
        parts = [json.loads(row[name]) for name in SUBJECT_COLUMNS if isinstance(row.get(name), str)]
        return cls([Holding(**holding) for holding in parts[0]], *parts[1:]) if parts else None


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

    def yearly_squares(self) -> dict[str, float]:
        """Of the first asset."""
        years, places = np.unique(self.prices.times[: self.row + 1].astype("datetime64[Y]"), return_inverse=True)
        sums = np.bincount(places, np.nan_to_num(self.prices.returns[: self.row + 1, 0]) ** 2)
        return {str(year): float(f"{total:.5g}") for year, total in zip(years, sums, strict=True)}

    def returns_since(self, periods: int) -> Floats:
        """The log return of the holdings, left alone, over 1 to `periods` periods; NaN where it is not known."""
        rows, found = slice(self.row + 1, self.row + 1 + periods), np.full(periods, np.nan)
        moves = np.where(self.prices.in_gap[rows], np.nan, self.prices.returns[rows])
        found[: len(moves)] = log_return(np.expm1(moves.cumsum(axis=0)) @ self.weights)
        return found


class StudyPrices:
    """The study's prices, from which each asset's returns are loaded once."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.facts = data, data.assets
        self._named: dict[str, list[str]] = {}
        for name, own in self.facts.items():
            self._named.setdefault(own.symbol, []).append(name)
        self.returns = lru_cache(maxsize=None)(data.returns)
        self.closes = lru_cache(maxsize=None)(data.closes)
        self.prices = lru_cache(maxsize=len(self.facts) + BOOKS_KEPT)(self._prices)
        self.valuation = lru_cache(maxsize=None)(lambda name: Valuation(data.portfolios[name], data, self.returns))

    def _prices(self, instruments: tuple[Instrument, ...], across_gaps: bool = False) -> Prices:
        """With `across_gaps`, a return that spans missing periods counts in full, and is not left out."""
        returns_of = (lambda name: np.log(self.closes(name)["adjusted"]).diff()) if across_gaps else self.returns
        held = {own.asset: returns_of(own.asset) for own in instruments}
        rates = {rate.asset: returns_of(rate.asset) for own in instruments for rate in own.rates}
        market = align(held | rates, calendar_of(list(held.values())))
        return Conversion(instruments, market.assets).prices(market)

    def name_of(self, symbol: str, asset: str = "") -> str:
        """An asset's name can pass to another symbol, so the symbol decides."""
        names = self._named.get(symbol, [])
        if not names:
            raise VolgridError(SYMBOL_GONE)
        return asset if asset in names else names[0]

    def close(self, symbol: str, time: pd.Timestamp) -> float:
        """The last one up to the time, as it was quoted."""
        return float(self.closes(self.name_of(symbol))["quoted"].asof(time))

    def share_price(self, asset: str, time: pd.Timestamp, origin: pd.Timestamp) -> float:
        """The price at `time` of one share as it is at `origin`: the quoted close, divided by any splits between."""
        closes = self.closes(asset)
        return float(closes["quoted"].asof(time) * closes["shares"].asof(time) / closes["shares"].asof(origin))

    def _reference(self, asset: str, origin: pd.Timestamp) -> tuple[str, float]:
        """Some periods before the origin, since a vendor may still correct the newest prices."""
        time = self.closes(asset)[:origin].index[-RECENT_PERIODS:][0]
        return time.isoformat(), self.share_price(asset, time, origin)

    def instrument(self, holding: Holding) -> Instrument:
        rates = tuple(Rate(self.name_of(symbol), power) for symbol, power in holding.rates)
        return Instrument(self.name_of(holding.symbol, holding.asset), holding.currency, rates, holding.is_future)

    def position(self, holdings: list[Holding], origin: pd.Timestamp, across_gaps: bool = False) -> Position:
        weights: dict[Instrument, float] = {}
        for holding in holdings:
            instrument = self.instrument(holding)
            weights[instrument] = weights.get(instrument, 0.0) + holding.weight
        try:
            prices = self.prices(tuple(weights), across_gaps)
        except VolgridError:
            raise VolgridError(SYMBOL_GONE) from None
        row = int(np.searchsorted(prices.times, origin.to_datetime64(), side="right")) - 1
        if row < 0 or not prices.live[row].all():
            raise VolgridError(SYMBOL_GONE)
        return Position(prices, np.array(list(weights.values())), row)

    def holdings(self, name: str, origin: pd.Timestamp) -> list[Holding]:
        """Of one of the study's assets or books."""
        if name not in self.data.portfolios:
            return [Holding(name, self.facts[name].symbol, 1.0)]
        valuation, holdings = self.valuation(name), []
        row = np.searchsorted(valuation.prices.times, origin.to_datetime64(), side="right") - 1
        for own, weight, amount in zip(
            valuation.instruments, valuation.weighed[0][row], valuation.amounts[row], strict=True
        ):
            rates = tuple((self.facts[rate.asset].symbol, rate.power) for rate in own.rates)
            unit, symbol = valuation.book.holdings.unit, self.facts[own.asset].symbol
            if weight:
                reference = self._reference(own.asset, origin) if unit == "quantity" and not own.is_future else None
                pending = valuation.book.pending_splits.get(own.asset, 1.0)
                terms = float(amount), unit, own.currency, rates, own.is_future, reference, pending
                holdings.append(Holding(own.asset, symbol, float(weight), *terms))
        return holdings

    def subject(self, name: str, origin: pd.Timestamp) -> PositionSnapshot:
        holdings = self.holdings(name, origin)
        try:
            position = self.position(holdings, origin)
        except VolgridError:  # A measure without prices.
            return PositionSnapshot(holdings, {})
        return PositionSnapshot(
            holdings, position.recent_returns(), position.yearly_squares() if name in self.facts else {}
        )

    def find(self, subject: PositionSnapshot, origin: pd.Timestamp) -> Position:
        """Raises VolgridError with the reason if the study no longer has this subject's prices."""
        position = self.position(subject.holdings, origin)
        now, then = position.recent_returns(), subject.recent_returns
        differences = [abs(now.get(time, np.inf) - value) for time, value in then.items()]
        if not then or np.median(differences) > SAME_RETURNS * np.mean(np.abs(list(then.values()))) + 1e-9:
            raise VolgridError(OTHER_PRICES)
        return position
