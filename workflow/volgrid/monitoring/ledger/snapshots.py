"""Record which positions a forecast was made for, and find those positions in a study's prices later.

A study can change after it issues a forecast: a portfolio trades, an asset's name passes to another symbol, or a vendor
restates prices. So each issue in the ledger carries a `PositionSnapshot`, and is scored on that. `StudyPrices` takes
the snapshots, and matches old ones with today's prices. A single asset counts as one holding with a weight of 1.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.portfolio.holdings.currencies import CurrencyConversion, Instrument, Rate
from volgrid.portfolio.holdings.positions import AmountUnit
from volgrid.portfolio.risk.prices import AlignedPrices, align_returns, joint_calendar, log_return
from volgrid.portfolio.tables.valuation import Valuation
from volgrid.run.dataset import Dataset

# A snapshot keeps the returns of so many periods, which is enough to recognise a series.
RECENT_PERIODS = 10
# Two series are the same if the median difference of those returns is under this share of their mean size.
SAME_SERIES_TOLERANCE = 0.1
# Returns that differ by less than this differ only by rounding, as those of a perfect hedge do.
RETURN_ROUNDING = 1e-9
# The aligned prices of so many portfolios stay in memory, beside those of every single asset.
CACHED_PORTFOLIOS = 8
SNAPSHOT_COLUMNS = ("holdings", "recent_returns", "yearly_squares")
SYMBOL_GONE = "the study has no usable prices of this symbol now"
OTHER_PRICES = "the study's prices of this symbol are not those that it was issued on"

# One row of the ledger, by column.
LedgerRow: TypeAlias = Mapping[Any, Any]


class Holding(NamedTuple):
    """One position at a forecast's origin. The fields' names are keys in the ledger's JSON, and must not change.

    Attributes
    ----------
    weight
        The position's value as a share of the capital.
    amount, unit
        A portfolio's position as its holdings state it: a quantity, money or a weight.
    rates
        The symbol of each exchange rate that converts it to the portfolio's currency, with its power (1 or -1).
    reference
        For a quantity of shares: a recent time, and the price then of one of the origin's shares. If the vendor's
        price for that time changes later, the share has split.
    pending_split
        The ratio by which volgrid multiplied a quantity that had not been adjusted for a split.
    """

    asset: str
    symbol: str
    weight: float
    amount: float | None = None
    unit: AmountUnit | None = None
    currency: str = ""
    rates: Sequence[tuple[str, int]] = ()
    is_future: bool = False
    reference: tuple[str, float] | None = None
    pending_split: float = 1.0


@dataclass(frozen=True)
class PositionSnapshot:
    """What a forecast was made for. Each field is a JSON column of the ledger.

    Attributes
    ----------
    holdings
        The positions at the origin.
    recent_returns
        The last log returns of those positions up to the origin, by time.
    yearly_squares
        A single asset's sum of squared log returns in each year, which shows a restatement further back.
    """

    holdings: list[Holding]
    recent_returns: dict[str, float]
    yearly_squares: dict[str, float] = field(default_factory=dict)

    def to_columns(self) -> dict[str, str]:
        """Write each field as JSON. A holding's fields that have their default are left out."""
        holdings = [
            {key: value for key, value in holding._asdict().items() if value != Holding._field_defaults.get(key)}
            for holding in self.holdings
        ]
        return {name: json.dumps(value) for name, value in (vars(self) | {"holdings": holdings}).items()}

    @classmethod
    def from_row(cls, row: LedgerRow) -> Self | None:
        """Read the snapshot in a row of the ledger. Rows of format 1 have none."""
        fields = [json.loads(row[name]) for name in SNAPSHOT_COLUMNS if isinstance(row.get(name), str)]
        return cls([Holding(**holding) for holding in fields[0]], *fields[1:]) if fields else None


@dataclass(frozen=True)
class PricedPosition:
    """Holdings together with the study's prices of them. `weights` are those at the row `origin_row` of `prices`."""

    prices: AlignedPrices
    weights: Floats
    origin_row: int

    def recent_returns(self) -> dict[str, float]:
        """Give the holdings' last log returns up to the origin, by time, to four significant digits."""
        rows = slice(max(self.origin_row + 1 - RECENT_PERIODS, 0), self.origin_row + 1)
        returns = log_return(np.expm1(np.nan_to_num(self.prices.returns[rows])) @ self.weights)
        times = np.datetime_as_string(self.prices.times[rows], "m")
        return {str(time): float(f"{value:.4g}") for time, value in zip(times, returns, strict=True)}

    def yearly_squares(self) -> dict[str, float]:
        """Sum the first asset's squared log returns in each year up to the origin."""
        rows = slice(self.origin_row + 1)
        years, year_of_row = np.unique(self.prices.times[rows].astype("datetime64[Y]"), return_inverse=True)
        sums = np.bincount(year_of_row, np.nan_to_num(self.prices.returns[rows, 0]) ** 2)
        return {str(year): float(f"{total:.5g}") for year, total in zip(years, sums, strict=True)}

    def cumulative_returns(self, periods: int) -> Floats:
        """Give the buy-and-hold log return over 1, 2, ... `periods` periods after the origin, or NaN if unknown."""
        rows = slice(self.origin_row + 1, self.origin_row + 1 + periods)
        asset_returns = np.where(self.prices.in_gap[rows], np.nan, self.prices.returns[rows])
        cumulative = np.full(periods, np.nan)
        cumulative[: len(asset_returns)] = log_return(np.expm1(asset_returns.cumsum(axis=0)) @ self.weights)
        return cumulative


class StudyPrices:
    """Today's prices of a study's assets and portfolios, each loaded once.

    A method raises VolgridError if the study has no usable prices of a symbol that it needs.
    """

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self._assets_by_symbol: dict[str, list[str]] = {}
        for name, facts in data.assets.items():
            self._assets_by_symbol.setdefault(facts.symbol, []).append(name)
        self.returns, self.closes = cache(data.returns), cache(data.closes)
        self.valuation = cache(lambda name: Valuation(data.portfolios[name], data, self.returns))
        self._aligned_prices = lru_cache(maxsize=len(data.assets) + CACHED_PORTFOLIOS)(self._align)

    def _align(self, instruments: tuple[Instrument, ...], across_gaps: bool) -> AlignedPrices:
        """Put the instruments' returns on one calendar, and convert them to the portfolio's currency."""
        returns_of = (lambda name: np.log(self.closes(name)["adjusted"]).diff()) if across_gaps else self.returns
        held = {instrument.asset: returns_of(instrument.asset) for instrument in instruments}
        rates = {rate.asset: returns_of(rate.asset) for instrument in instruments for rate in instrument.rates}
        aligned = align_returns(held | rates, joint_calendar(list(held.values())))
        return CurrencyConversion(instruments, aligned.assets).prices(aligned)

    def asset_of(self, symbol: str, former_name: str = "") -> str:
        """Name the asset that has this symbol today. If several have it, prefer the `former_name`."""
        names = self._assets_by_symbol.get(symbol, [])
        if not names:
            raise VolgridError(SYMBOL_GONE)
        return former_name if former_name in names else names[0]

    def exchange_rate(self, holding: Holding, time: pd.Timestamp) -> float:
        """Give the value of one unit of the holding's currency in the portfolio's, at the last quotes up to `time`."""
        quotes = [(self.closes(self.asset_of(symbol))["quoted"].asof(time), power) for symbol, power in holding.rates]
        return float(np.prod([float(quote) ** power for quote, power in quotes]))

    def share_price(self, asset: str, time: pd.Timestamp, origin: pd.Timestamp) -> float:
        """Give the price at `time` of a share as it is at `origin`: the quoted close, divided by any splits between."""
        closes = self.closes(asset)
        return float(closes["quoted"].asof(time) * closes["shares"].asof(time) / closes["shares"].asof(origin))

    def _reference_price(self, asset: str, origin: pd.Timestamp) -> tuple[str, float]:
        """Pick a price from some periods before the origin, since a vendor may still correct the newest ones."""
        time = self.closes(asset)[:origin].index[-RECENT_PERIODS:][0]
        return time.isoformat(), self.share_price(asset, time, origin)

    def instrument(self, holding: Holding) -> Instrument:
        """Translate a recorded holding's symbols into today's assets."""
        rates = tuple(Rate(self.asset_of(symbol), power) for symbol, power in holding.rates)
        return Instrument(self.asset_of(holding.symbol, holding.asset), holding.currency, rates, holding.is_future)

    def position(self, holdings: list[Holding], origin: pd.Timestamp, across_gaps: bool = False) -> PricedPosition:
        """Attach today's prices to holdings. A return that spans missing periods counts only with `across_gaps`."""
        weights: dict[Instrument, float] = {}
        for holding in holdings:
            instrument = self.instrument(holding)
            weights[instrument] = weights.get(instrument, 0.0) + holding.weight
        try:
            prices = self._aligned_prices(tuple(weights), across_gaps)
        except VolgridError:
            raise VolgridError(SYMBOL_GONE) from None
        row = _last_row_up_to(prices, origin)
        if row < 0 or not prices.live[row].all():
            raise VolgridError(SYMBOL_GONE)
        return PricedPosition(prices, np.array(list(weights.values())), row)

    def holdings(self, name: str, origin: pd.Timestamp) -> list[Holding]:
        """List what one of the study's assets or portfolios holds at the origin."""
        assets = self.data.assets
        if name not in self.data.portfolios:
            return [Holding(name, assets[name].symbol, 1.0)]
        portfolio, valuation = self.data.portfolios[name], self.valuation(name)
        row = _last_row_up_to(valuation.prices, origin)
        has_quantities = portfolio.holdings.unit == "quantity"
        positions = zip(valuation.instruments, valuation.allocation[0][row], valuation.amounts[row], strict=True)
        return [
            Holding(
                asset=held.asset,
                symbol=assets[held.asset].symbol,
                weight=float(weight),
                amount=float(amount),
                unit=portfolio.holdings.unit,
                currency=held.currency,
                rates=tuple((assets[rate.asset].symbol, rate.power) for rate in held.rates),
                is_future=held.is_future,
                reference=self._reference_price(held.asset, origin) if has_quantities and not held.is_future else None,
                pending_split=portfolio.pending_splits.get(held.asset, 1.0),
            )
            for held, weight, amount in positions
            if weight
        ]

    def snapshot(self, name: str, origin: pd.Timestamp) -> PositionSnapshot:
        """Take the snapshot of an asset or a portfolio at the origin."""
        holdings = self.holdings(name, origin)
        try:
            position = self.position(holdings, origin)
        except VolgridError:  # The asset is a realized measure without prices.
            return PositionSnapshot(holdings, {})
        yearly_squares = position.yearly_squares() if name in self.data.assets else {}
        return PositionSnapshot(holdings, position.recent_returns(), yearly_squares)

    def match(self, snapshot: PositionSnapshot, origin: pd.Timestamp) -> PricedPosition:
        """Find a snapshot's positions in today's prices. Raise VolgridError if their recent returns disagree."""
        position = self.position(snapshot.holdings, origin)
        current, recorded = position.recent_returns(), snapshot.recent_returns
        if not recorded:
            raise VolgridError(OTHER_PRICES)
        difference = np.median([abs(current.get(time, np.inf) - value) for time, value in recorded.items()])
        if difference > SAME_SERIES_TOLERANCE * np.mean(np.abs(list(recorded.values()))) + RETURN_ROUNDING:
            raise VolgridError(OTHER_PRICES)
        return position


def _last_row_up_to(prices: AlignedPrices, time: pd.Timestamp) -> int:
    return int(np.searchsorted(prices.times, time.to_datetime64(), side="right")) - 1
