"""A young or thin asset borrows the history that it lacks from a basket of others.

Its variance is a multiple of the basket's. Each missing shock is the basket's of that period, mixed with noise.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.robust_scale import previous
from volgrid.models.smoothing import recurse
from volgrid.portfolio.risk.prices import Prices
from volgrid.portfolio.risk.volatilities import Volatilities


@dataclass(frozen=True)
class Guess:
    """Of an asset without returns: its correlation with the basket, and its variance over the basket's."""

    correlation: float
    ratio: float


NAMED, SIMILAR = Guess(0.95, 1.0), Guess(0.5, 9.0)
# A guess counts as so many returns at first, and as none once the asset has ten times as many of its own.
CORRELATION_WEIGHT, RATIO_WEIGHT = 10, 3
BASKET, RECENT, DECAY, NOISE_FREEDOM, LARGEST_SHOCK = 3, 250, 0.99, 5, 6.0
# The ages at which a loan is set anew. After these, it is every RECENT periods.
AGES = (0, 20, 40, 80, 160)
# An asset is young beside those that began this many periods earlier, and thin if it moves on less than this share.
HEAD_START, THIN = 21, 0.5


@dataclass(frozen=True)
class ProxyBasket:
    """The borrower's correlation with the mean return of the `lenders`, and its variance over that return's."""

    lenders: Ints
    correlation: float
    ratio: float


# Each asset that borrows, with the row at which its loan was set.
Terms = tuple[tuple[int, int], ...]


def _with_guess(measured: Floats | float, count: Ints | int, guess: float, weight: float) -> Floats:
    left = np.maximum(weight - count / 10, 0)
    return np.asarray((count * measured + left * guess) / (count + left))


def _row_means(values: Floats) -> Floats:
    counts = np.isfinite(values).sum(axis=1)
    return np.asarray(np.nansum(values, axis=1) / np.where(counts > 0, counts, np.nan))


def is_thin(prices: Prices) -> Flags:
    """By period and asset. Markets of different hours are not thin beside each other."""
    rows, totals = np.arange(len(prices.times)), np.cumsum(np.nan_to_num(prices.returns) != 0, axis=0)
    age = np.minimum(rows[:, None] - np.searchsorted(prices.times, prices.first), RECENT)
    moves = totals - totals[np.maximum(rows - RECENT, 0)]
    return np.asarray((moves < THIN * age) & (age >= HEAD_START) & (not prices.intraday))


class ProxyBackfill:
    """Assets are columns of `found`. Some `may_borrow` and some `may_lend`, and `proxies` names a borrower's lender.

    A loan rests only on the rows up to the one at which it is set, so a backtest does not know its future.
    """

    def __init__(
        self, found: Volatilities, may_borrow: Flags, may_lend: Flags, proxies: Mapping[int, int], window: int
    ) -> None:
        self.found, self.may_borrow, self.proxies, self.window = found, may_borrow, proxies, window
        self.may_lend = may_lend & np.isfinite(found.next_period).any(axis=0)
        self.first = np.searchsorted(found.prices.times, found.prices.first)
        self.moved, self.is_thin = np.nan_to_num(found.returns) != 0, is_thin(found.prices)

    @cached_property
    def lacks_forecast(self) -> Flags:
        return np.isnan(self.found.factor * next(iter(self.found.sums.values()))) | self.is_thin

    def terms(self, origin: int, held: Flags) -> Terms:
        age, lenders = origin - self.first, self.may_lend & ~self.lacks_forecast[origin]
        if not lenders.any():
            return ()
        is_young = (age < self.window) & (self.first > self.first[lenders].min() + HEAD_START)
        borrowers = np.flatnonzero(held & self.may_borrow & (age >= 0) & (is_young | self.lacks_forecast[origin]))
        set_at = [max(a for a in (*AGES, age[i] // RECENT * RECENT) if a <= age[i]) for i in borrowers]
        return tuple((int(i), int(self.first[i] + own)) for i, own in zip(borrowers, set_at, strict=True))

    def loan(self, asset: int, row: int, since: int) -> ProxyBasket | None:
        """As it is set at `row`, from lenders that began by the row `since` or, without any, from the oldest."""
        lenders = self._lenders(asset, row, since)
        if not len(lenders):
            return None
        returns = _row_means(self.found.returns[:, lenders])
        [measured], count = self._correlations(asset, returns[:, None], row)
        correlation = _with_guess(measured, count, self._guess(asset).correlation, CORRELATION_WEIGHT)
        return ProxyBasket(lenders, float(correlation), self._ratios(asset, returns**2)[row])

    def _guess(self, asset: int) -> Guess:
        return NAMED if asset in self.proxies else SIMILAR

    def filled(self, terms: Terms) -> tuple[Volatilities, dict[int, ProxyBasket]]:
        """The forecasts with these loans, and each loan that found a lender."""
        loans = {asset: (row, self.loan(asset, row, row - self.window)) for asset, row in terms}
        made = {asset: loan for asset, (_, loan) in loans.items() if loan}
        if not made:
            return self.found, {}
        found = self.found
        filled = found.of_columns(list(range(len(self.first))), found.prices, found.returns.copy())
        for asset, loan in made.items():
            self._fill(filled, asset, loan, loans[asset][0])
        return filled, made

    def expected_moves(self, moves: Floats, asset: int, since: int) -> Floats | None:
        """What the asset's log returns would have been from the row `since` on, given the other assets' `moves`."""
        loan = self.loan(asset, len(moves) - 1, since)
        return loan.correlation * np.sqrt(loan.ratio) * _row_means(moves[:, loan.lenders]) if loan else None

    def _lenders(self, asset: int, row: int, since: int) -> Ints:
        if asset in self.proxies:
            return np.array([self.proxies[asset]])
        able = self.may_lend & self.found.prices.live[row] & ~self.is_thin[row] & (self.first < row)
        able[asset] = False
        if not able.any():
            return np.flatnonzero(able)
        able &= self.first <= max(since, self.first[able].min() + HEAD_START)
        if self.moved[: row + 1, asset].sum() < AGES[1] - 1:
            same = able & [market == self.found.markets[asset] for market in self.found.markets]
            return np.flatnonzero(same if same.any() else able)
        others, returns = np.flatnonzero(able), self.found.returns[: row + 1]
        closest = others[np.argsort(-self._correlations(asset, returns[:, others], row)[0], kind="stable")[:BASKET]]
        baskets = np.column_stack([_row_means(returns[:, closest[: count + 1]]) for count in range(len(closest))])
        return np.sort(closest[: self._correlations(asset, baskets, row)[0].argmax() + 1])

    def _correlations(self, asset: int, others: Floats, row: int) -> tuple[Floats, int]:
        """Of the asset's recent moves with each column's returns since the move before, and the number of moves."""
        ends = np.flatnonzero(self.moved[: row + 1, asset])[-RECENT - 1 :]
        rows = slice(ends[0] if len(ends) else row, row + 1)
        totals = np.nancumsum(np.column_stack([self.found.returns[rows, asset], others[rows]]), axis=0)
        moves = np.diff(totals[ends - rows.start], axis=0)
        sizes = np.sqrt((moves**2).sum(axis=0))
        return np.clip(moves[:, 0] @ moves[:, 1:] / np.maximum(sizes[0] * sizes[1:], 1e-300), -1, 1), len(moves)

    def _basket(self, lenders: Ints, row: int) -> tuple[Floats, Floats]:
        """Its returns, and from each origin their variance."""
        returns = _row_means(self.found.returns[:, lenders])
        variances = np.exp(_row_means(np.log(self.found.next_period[:, lenders])))
        return returns, variances * self._mean_square(returns, variances, row)

    def _mean_square(self, returns: Floats, variances: Floats, row: int) -> float:
        """Of the shocks in the window up to the row. It is near 1 if there are few."""
        squares = (returns[1 : row + 1] ** 2 / variances[:row])[-self.window :].clip(max=LARGEST_SHOCK**2)
        return float((np.nansum(squares) + AGES[1]) / (np.isfinite(squares).sum() + AGES[1]))

    def _ratios(self, asset: int, squares: Floats) -> Floats:
        """Up to each row, the asset's squared returns over these, which are the basket's or their forecasts."""
        returns = self.found.returns[:, asset]
        known = np.isfinite(returns + squares)
        own, basket = recurse(np.where(known, [returns**2, squares], 0.0), DECAY)
        count = np.cumsum(known & self.moved[:, asset])
        return _with_guess(own / np.maximum(basket, 1e-300), count, self._guess(asset).ratio, RATIO_WEIGHT)

    def _fill(self, filled: Volatilities, asset: int, loan: ProxyBasket, row: int) -> None:
        found, rows = self.found, np.arange(len(self.moved))
        returns, variances = self._basket(loan.lenders, row)
        level = self._ratios(asset, previous(variances)) * variances
        thin, next_period = self.is_thin[:, asset], filled.next_period[:, asset]
        np.copyto(next_period, level, where=np.isnan(next_period) | thin)
        lacks = self.lacks_forecast[:, asset] & found.prices.live[:, asset]
        filled.factor[lacks, asset], filled.drift[lacks, asset] = 1.0, 0.0
        for horizon, sums in found.sums.items():
            shapes = _row_means(sums[:, loan.lenders] / found.next_period[:, loan.lenders])
            filled.sums[horizon][lacks, asset] = (level * shapes)[lacks]
            filled.ratios[horizon][lacks, asset] = 1.0
        is_missing = (rows <= self.first[asset]) | thin
        for horizon, revised in found.revised.items():
            rest = is_missing | np.isnan(found.next_period[:, asset])
            filled.revised[horizon][rest, asset] = revised[rest][:, loan.lenders].mean(axis=1)
        # Assets that list on one day need different noise.
        seed = [int(self.first[asset]), int((self.first[:asset] == self.first[asset]).sum())]
        noise = np.random.default_rng(seed).standard_t(NOISE_FREEDOM, len(rows) - 1) * np.sqrt(1 - 2 / NOISE_FREEDOM)
        shocks = loan.correlation * returns[1:] / np.sqrt(variances[:-1]) + np.sqrt(1 - loan.correlation**2) * noise
        # They get the size of the asset's own shocks, which a forecast of a range leaves above 1.
        size = self._mean_square(np.where(is_missing, np.nan, found.returns[:, asset]), next_period, row)
        next_period[: self.first[asset]] = loan.ratio * variances[: self.first[asset]] / size
        np.copyto(filled.returns[1:, asset], shocks * np.sqrt(size * next_period[:-1]), where=is_missing[1:])
