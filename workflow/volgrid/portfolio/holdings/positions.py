"""What a portfolio holds after each period: either dated amounts, or equal weights in all assets.

`construction.py` makes a `Holdings` or an `EqualWeights` for each portfolio, and `tables/valuation.py` turns its
amounts into weights.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.core.times import ONE_DAY, Times
from volgrid.data.calendar import LONG_WEEKEND_DAYS
from volgrid.portfolio.risk.prices import AlignedPrices

# Undated holdings get this date, which comes before any price, so that they are held throughout.
UNDATED = pd.Timestamp("1700-01-01")
# Absolute weights that add up to more than this are almost certainly percentages or money, so they are refused.
MAX_LEVERAGE = 20
# With equal weights, assets whose prices begin this soon after the first are held from their start. Files that were cut
# at one date still begin some days apart.
COMMON_START_TOLERANCE = np.timedelta64(31, "D")
# Dated holdings must cover this many periods to be backtested by themselves: a year, as in the Basel rules.
MIN_HISTORY_PERIODS = 250

# What an amount counts: a fraction of the capital, money in the portfolio's currency, money in the asset's currency,
# or shares and contracts.
AmountUnit = Literal["weight", "position", "local_position", "quantity"]


@dataclass(frozen=True)
class Holdings:
    """Row k of `amounts`, which has a column for each asset, is held from the close of `dates[k]` until the next date.

    A quantity has already been multiplied by its contract's multiplier.
    """

    dates: Times
    amounts: Floats
    unit: AmountUnit

    def by_period(self, prices: AlignedPrices) -> Floats:
        """Return the amounts after each period, which earn the next period's return.

        Nothing is held before the first date, unless `has_short_history`. Then the first holdings are assumed to have
        been held all along.
        """
        days = self.dates.astype("datetime64[D]").astype(self.dates.dtype)
        if prices.intraday:
            # A date without a time stands for the last second of that day.
            starts = np.where(self.dates == days, days + ONE_DAY - np.timedelta64(1, "s"), self.dates)
        else:
            starts = days
        # Of several dated rows within one daily period, the one with the latest time wins.
        order = np.argsort(starts if prices.intraday else self.dates, kind="stable")
        rows = np.searchsorted(starts[order], prices.times, side="right") - 1
        is_held = (rows >= 0) | self.has_short_history(prices)
        return np.where(is_held[:, None], self.amounts[order[np.maximum(rows, 0)]], 0.0)

    def has_short_history(self, prices: AlignedPrices) -> bool:
        """Return whether the dated holdings cover too few periods for a backtest or an interval of their own.

        That includes a file that was exported in the days after the last close, and so covers none.
        """
        return bool(
            prices.times[-MIN_HISTORY_PERIODS:][0] < self.dates[0] <= prices.times[-1] + LONG_WEEKEND_DAYS * ONE_DAY
        )


@dataclass(frozen=True)
class EqualWeights:
    """The same weight in every asset that is trading. An asset that lists late joins after `join_after` returns."""

    join_after: int
    unit: AmountUnit = "weight"

    def by_period(self, prices: AlignedPrices) -> Floats:
        """Return the weights after each period, with shape (periods, assets)."""
        is_original = prices.first_times <= prices.first_times.min() + COMMON_START_TOLERANCE
        is_held = prices.live & (is_original | (prices.return_counts >= self.join_after))
        return np.asarray(is_held / np.maximum(is_held.sum(axis=1, keepdims=True), 1))


class Allocation(NamedTuple):
    """The `weights` of shape (periods, assets) are fractions of each period's `capital`, which is money or NaN."""

    weights: Floats
    capital: Floats


def weights_and_capital(values: Floats, unit: AmountUnit, capital: float | None) -> Allocation:
    """Convert `values` of shape (periods, assets), which are weights or money, to weights and capital.

    Without a stated `capital`, it is the sum of the absolute positions for money, and NaN for weights.
    """
    if unit == "weight":
        return Allocation(values, np.full(len(values), capital or np.nan, dtype=float))
    money = np.full(len(values), capital, dtype=float) if capital else np.abs(values).sum(axis=1)
    return Allocation(values / np.where(money > 0, money, 1)[:, None], money)


def holdings_from_rows(rows: pd.DataFrame, unit: AmountUnit) -> tuple[list[str], Holdings]:
    """Return the assets that are ever held, and their holdings, from rows of `symbol`, `amount` and perhaps `date`.

    The rows of one date are the whole portfolio. Several rows of one symbol are added up.
    """
    dated = rows if "date" in rows else rows.assign(date=UNDATED)
    amounts = dated.groupby(["date", "symbol"])["amount"].sum().unstack(fill_value=0.0).astype(float)
    amounts = amounts.loc[:, (amounts != 0).any()]
    if amounts.empty:
        raise VolgridError("it holds nothing")
    leverage = amounts.abs().sum(axis=1).max()
    if unit == "weight" and leverage > MAX_LEVERAGE:
        raise VolgridError(
            f"the weights add up to {leverage:,.6g} times the capital. Write 60% as 0.6, "
            "or give money as positions, with `capital` if the book is leveraged"
        )
    return list(amounts.columns), Holdings(amounts.index.to_numpy("datetime64[us]"), amounts.to_numpy(), unit)
