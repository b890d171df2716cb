"""A book's prices in its own currency, and its positions' weights through time. No model is needed for these."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import ERROR, Notice, VolgridError, notice_of
from volgrid.core.times import DAY, Times, instants, show_time
from volgrid.core.wording import listing
from volgrid.data.calendar import periods_per_year
from volgrid.data.staleness import missed_sessions
from volgrid.portfolio.holdings.construction import Portfolio
from volgrid.portfolio.holdings.currencies import Conversion
from volgrid.portfolio.holdings.positions import ALWAYS, Holdings, weighed
from volgrid.portfolio.risk.prices import align, calendar_of, slower_assets, spacings
from volgrid.run.loading import Dataset

NO_CLOSES = Notice(ERROR, "its file has returns, and a quantity needs prices", "give its position in money")


class Valuation:
    """`returns_of` gives an asset's returns. `unusable` says why any asset that the book ever holds is left out.

    `market` has a column for each asset that the book needs, and `prices` one for each usable instrument.
    """

    def __init__(self, book: Portfolio, data: Dataset, returns_of: Callable[[str], pd.Series]) -> None:
        if book.fault:
            raise VolgridError(book.fault)
        self.book, self.data = book, data
        self.returns: dict[str, pd.Series] = {}
        self.faults = {name: Notice(ERROR, reason) for name, reason in book.lacking.items() if name not in data.assets}
        for name in (name for name in book.needed if name not in self.faults):
            try:
                self.returns[name] = returns_of(name)
            except VolgridError as error:
                self.faults[name] = notice_of(error)
        self._drop_slow_assets()
        self.unusable = {own.asset: why for own in book.instruments if (why := self._why_unusable(own.asset))}
        self.instruments = [own for own in book.instruments if own.asset not in self.unusable]
        if not self.instruments:
            raise blame(self.unusable)
        self.market = align(self.returns, self._calendar())
        self.conversion = Conversion(self.instruments, self.market.assets)
        self.prices = self.conversion.prices(self.market)

    def _drop_slow_assets(self) -> None:
        """One that trades every few days is thin. Weekly prices among daily ones are so only if they have a proxy."""
        lengths = spacings(self.returns)
        for name, reason in slower_assets(self.returns).items():
            may_be_thin = min(lengths.values()) == DAY and (lengths[name] < 7 * DAY or name in self.book.proxies)
            if not (may_be_thin and name in self.book.assets):
                self.faults[name] = Notice(ERROR, reason)
                del self.returns[name]

    def _why_unusable(self, asset: str) -> Notice | None:
        if asset in self.faults:
            return self.faults[asset]
        if asset in self.book.lacking:
            return Notice(ERROR, self.book.lacking[asset])
        rates = [rate.asset for own in self.book.instruments if own.asset == asset for rate in own.rates]
        for role, name in [*(("rate", rate) for rate in rates), ("proxy", self.book.proxies.get(asset))]:
            if name in self.faults:
                return replace(self.faults[name], text=f"its {role} {name}: {self.faults[name].text}")
        return NO_CLOSES if self.book.holdings.unit == "quantity" and not self.data.assets[asset].has_closes else None

    def _calendar(self) -> Times:
        """That of the held assets. Before the first of them, and if all are thin, it is that of the lenders."""
        lenders = [name for name in [*self.book.proxies.values(), *self.book.lenders] if name in self.returns]
        times = calendar_of([self.returns[own.asset] for own in self.instruments])
        times = times[times < self.book.awaited.to_datetime64()] if self.book.awaited else times
        if not lenders:
            return times
        lent = calendar_of([self.returns[name] for name in lenders])
        is_thin = all(own.asset in slower_assets(self.returns) for own in self.instruments)
        return np.union1d(times, lent if is_thin else lent[lent < times[0]])

    @property
    def origin(self) -> pd.Timestamp:
        return pd.Timestamp(self.prices.times[-1])

    def per_year(self, recent: int) -> float:
        """That of an asset whose recent periods are the book's, so that its own `periods_per_year` counts."""
        times = self.prices.times[-recent:]
        for own in self.instruments:
            if np.array_equal(self.returns[own.asset].index[-recent:], times):
                return self.data.assets[own.asset].periods_per_year
        return periods_per_year(pd.Series(times))

    @cached_property
    def _closes(self) -> dict[str, Floats]:
        """The logarithms of the columns of `Dataset.closes`, by period and asset of the `market`."""
        found = {kind: np.full(self.market.returns.shape, np.nan) for kind in ("adjusted", "quoted", "shares")}
        for i, name in enumerate(self.market.assets):
            closes = np.log(self.data.closes(name))
            rows = np.searchsorted(instants(closes.index.to_series()), self.market.times, side="right") - 1
            for kind, table in found.items():
                table[:, i] = np.where(rows >= 0, closes[kind].to_numpy()[rows], np.nan)
        return found

    @property
    def moves(self) -> Floats:
        """The log returns of the `market`, also across a halt."""
        return np.diff(self._closes["adjusted"], axis=0, prepend=np.nan)

    @cached_property
    def _all_amounts(self) -> Floats:
        """With a column for each of the book's instruments, usable or not."""
        held, usable = self.book.holdings, [own.asset not in self.unusable for own in self.book.instruments]
        if isinstance(held, Holdings):
            return held.at(self.prices)
        amounts = np.zeros((len(self.prices.times), len(usable)))
        amounts[:, usable] = held.at(self.prices)
        # An asset that cannot be read might belong in the book.
        amounts[-1, np.logical_not(usable)] = np.nan
        return amounts

    @cached_property
    def amounts(self) -> Floats:
        """By period and usable instrument. Quantities are in the shares of their own day."""
        usable = [own.asset not in self.unusable for own in self.book.instruments]
        amounts, held = self._all_amounts[:, usable], self.book.holdings
        if not (isinstance(held, Holdings) and held.unit == "quantity"):
            return amounts
        splits = np.nan_to_num(self._closes["shares"][:, self.conversion.columns])
        days = held.dates.astype("datetime64[D]") + 1
        rows = np.where(held.dates == ALWAYS, -1, np.maximum(np.searchsorted(self.prices.times, days) - 1, 0))
        stated = replace(held, amounts=splits[rows]).at(self.prices)
        return np.asarray(amounts * np.exp(splits - stated))

    @cached_property
    def _values(self) -> Floats:
        """In the book's money, or as weights. An asset is not held before its first price."""
        unit, values = self.book.holdings.unit, self.amounts
        if unit in ("local_position", "quantity"):
            quoted = self._closes["quoted"]
            prices = quoted[:, self.conversion.columns] if unit == "quantity" else 0
            values = values * np.exp(prices + self.conversion.rates(quoted))
        return np.where(self.prices.listed & (self.amounts != 0), values, 0.0)

    @cached_property
    def weighed(self) -> tuple[Floats, Floats]:
        """The weights and the capital after each period, without any position that cannot be valued then."""
        return weighed(np.nan_to_num(self._values), self.book.holdings.unit, self.book.settings.capital)

    @cached_property
    def is_whole(self) -> Flags:
        """By period: whether every position has a value."""
        lacking = [own.asset in self.unusable for own in self.book.instruments]
        return np.asarray(np.isfinite(self._values).all(axis=1) & (self._all_amounts[:, lacking] == 0).all(axis=1))

    @cached_property
    def whole_weights(self) -> Floats:
        """For a backtest: nothing is held while a position cannot be valued."""
        return np.asarray(self.weighed[0] * self.is_whole[:, None])

    @property
    def held(self) -> list[str]:
        return self.prices.names(self.weighed[0][-1] != 0)

    @cached_property
    def priced_now(self) -> list[str]:
        """The assets that it holds after the last period, and their rates."""
        held = [own for own, amount in zip(self.instruments, self.amounts[-1], strict=True) if amount]
        return list(dict.fromkeys([*(own.asset for own in held), *(rate.asset for own in held for rate in own.rates)]))

    @property
    def late(self) -> list[str]:
        """Those of the `priced_now` that lack a session up to the book's last period."""
        origin = self.prices.times[-1]
        return [name for name in self.priced_now if len(missed_sessions(self.data.assets[name], origin))]

    @property
    def assumed_history(self) -> str:
        """A sentence that says so if the first holdings stand in for earlier ones, or nothing."""
        held = self.book.holdings
        if not (isinstance(held, Holdings) and held.is_short(self.prices)):
            return ""
        first = show_time(pd.Timestamp(held.dates[0]))
        users = "all figures" if held.dates[0] >= self.origin + DAY else "backtests and intervals"
        return f"The holdings begin on {first}, so {users} assume that those were held before."

    def check(self) -> None:
        """Raises VolgridError unless every position of the last period has a value."""
        now = zip(self.book.assets, self._all_amounts[-1] != 0, strict=True)
        if unusable := {name: self.unusable[name] for name, is_held in now if is_held and name in self.unusable}:
            raise blame(unusable)
        is_held, day = self.amounts[-1] != 0, show_time(self.origin)
        if not is_held.any():
            raise VolgridError(f"it holds nothing after the last period, {day}")
        stopped = [name for name in self.market.names(~self.market.live[-1]) if name in self.priced_now]
        if stopped:
            verb = "still holds" if stopped[0] in self.prices.assets else "needs the rate"
            raise VolgridError(
                f"it {verb} {listing(stopped)}, but the data of {stopped[0]} end on "
                f"{show_time(self.data.assets[stopped[0]].last)}, while others run to {day}; "
                "supply the prices, or close the position with dated holdings"
            )


def blame(reasons: dict[str, Notice]) -> VolgridError:
    """One reason for a book, from those of its assets."""
    (name, notice), *others = reasons.items()
    text = f"it needs {listing(reasons)}, which failed: {f'{name}: ' * bool(others)}{notice.text}"
    return VolgridError(replace(notice, text=text))
