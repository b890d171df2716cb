"""What a book holds after each period."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.core.times import ONE_DAY, Times
from volgrid.data.calendar import LONG_WEEKEND
from volgrid.portfolio.risk.prices import Prices

ALWAYS = pd.Timestamp("1700-01-01")
# Weights that add up to more than this, without their signs, are percentages or money.
MOST_LEVERAGE = 20
# In a book of equal weights, assets whose prices begin this soon after the first are held from their start.
FOUNDING = np.timedelta64(31, "D")
# The periods that dated holdings must cover to be backtested by themselves: a year, as in the Basel rules.
SHORTEST_RECORD = 250


# What an amount counts: a fraction of the capital, the book's money, the money of the asset's own currency, or shares.
Unit = Literal["weight", "position", "local_position", "quantity"]


@dataclass(frozen=True)
class Holdings:
    """Row k of `amounts` is held from the close of `dates[k]` on. A quantity has been multiplied by its multiplier."""

    dates: Times
    amounts: Floats
    unit: Unit

    def at(self, prices: Prices) -> Floats:
        """The amounts after each period, which earn the next return.

        None is held before the first date, unless the record `is_short`. Its first holdings then stand in.
        """
        days = self.dates.astype("datetime64[D]").astype(self.dates.dtype)
        # A date without a time stands for the end of that day.
        known = np.where(self.dates == days, days + np.timedelta64(86_399, "s"), self.dates)
        order = np.argsort(known if prices.intraday else self.dates, kind="stable")
        rows = np.searchsorted((known if prices.intraday else days)[order], prices.times, side="right") - 1
        return np.where((rows[:, None] >= 0) | self.is_short(prices), self.amounts[order[np.maximum(rows, 0)]], 0.0)

    def is_short(self, prices: Prices) -> bool:
        """Whether the dated holdings cover too few periods for a backtest or an interval of their own.

        A file exported on the morning after the last close is dated after it, and counts too.
        """
        return bool(prices.times[-SHORTEST_RECORD:][0] < self.dates[0] <= prices.times[-1] + LONG_WEEKEND * ONE_DAY)


@dataclass(frozen=True)
class EqualWeights:
    """The same weight in every asset that is trading. One that lists late joins after `join_after` returns."""

    join_after: int
    unit: Unit = "weight"

    def at(self, prices: Prices) -> Floats:
        founders = prices.first <= prices.first.min() + FOUNDING
        held = prices.live & (founders | (prices.own_periods >= self.join_after))
        return np.asarray(held / np.maximum(held.sum(axis=1, keepdims=True), 1))


def weighed(values: Floats, unit: Unit, capital: float | None) -> tuple[Floats, Floats]:
    """Each row's fractions of its capital, and that capital, from weights or from values in the book's money."""
    if unit == "weight":
        return values, np.full(len(values), capital or np.nan, dtype=float)
    money = np.full(len(values), capital, dtype=float) if capital else np.abs(values).sum(axis=1)
    return values / np.where(money > 0, money, 1)[:, None], money


def dated_holdings(table: pd.DataFrame, unit: Unit) -> tuple[list[str], Holdings]:
    """The assets that are ever held, and their holdings. The rows of one date are the whole book, and are added up."""
    table = table if "date" in table else table.assign(date=ALWAYS)
    wide = table.groupby(["date", "symbol"])["amount"].sum().unstack(fill_value=0.0).astype(float)
    wide = wide.loc[:, (wide != 0).any()]
    if wide.empty:
        raise VolgridError("it holds nothing")
    amounts, gross = wide.to_numpy(), wide.abs().sum(axis=1).to_numpy()
    if unit == "weight" and gross.max() > MOST_LEVERAGE:
        raise VolgridError(
            f"the weights add up to {gross.max():,.6g} times the capital. Write 60% as 0.6, "
            "or give money as positions, with `capital` if the book is leveraged"
        )
    return list(wide.columns), Holdings(wide.index.to_numpy("datetime64[us]"), amounts, unit)
