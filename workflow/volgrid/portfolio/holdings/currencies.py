"""Exchange rates, and what they add to the returns and the variance forecasts of a book's positions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.io.names import CURRENCIES
from volgrid.models.smoothing import smooth
from volgrid.portfolio.risk.prices import Prices, log_return
from volgrid.portfolio.risk.volatilities import Volatilities

PENCE = ("GBp", "GBX")
PAIR = re.compile(r"([A-Z]{3})[^A-Z0-9]?([A-Z]{3})(?:[=_]X)?")
# Of the running correlation between an asset and its rate, in which no shock counts as larger than this.
DECAY, LARGEST_SHOCK = 0.99, 6.0
# However closely a rate hedges an asset, this share of the asset's variance is taken to remain.
LEAST_SHARE = 0.05


class Rate(NamedTuple):
    """An asset whose price, to this `power`, is a factor of an exchange rate."""

    asset: str
    power: int


@dataclass(frozen=True)
class Instrument:
    """What a position is in. The `rates` take its `currency` to the book's. A future has no value but its gains."""

    asset: str
    currency: str = ""
    rates: tuple[Rate, ...] = ()
    is_future: bool = False

    def gain(self, own: Floats, rate: Floats) -> Floats:
        """The simple return in the book's currency, from the log returns of the price and of the exchange rate."""
        return np.asarray(np.expm1(own) * np.exp(rate) if self.is_future else np.expm1(own + rate))


def pair_of(*names: str) -> tuple[str, str] | None:
    """The two currencies that an asset is named for, as in EURUSD, EUR/USD or EURUSD=X."""
    matches = filter(None, (PAIR.fullmatch(name.upper()) for name in names))
    return next(((match[1], match[2]) for match in matches if match[2] in CURRENCIES), None)


def rates_between(currency: str, base: str, pairs: Mapping[str, tuple[str, str]]) -> tuple[Rate, ...] | None:
    """By one pair, or else by two that share a third currency. `pairs` is by asset."""
    if currency == base:
        return ()
    steps = {(second, first): Rate(asset, -1) for asset, (first, second) in sorted(pairs.items(), reverse=True)}
    steps |= {pair: Rate(asset, 1) for asset, pair in sorted(pairs.items(), reverse=True)}
    if (currency, base) in steps:
        return (steps[currency, base],)
    thirds = sorted(third for first, third in steps if first == currency and (third, base) in steps)
    third = "USD" if "USD" in thirds else next(iter(thirds), "")
    return (steps[currency, third], steps[third, base]) if third else None


class Conversion:
    """From arrays with a column for each of the `assets` to arrays with one for each of the `instruments`."""

    def __init__(self, instruments: Sequence[Instrument], assets: Sequence[str]) -> None:
        self.instruments, self._place = instruments, {asset: i for i, asset in enumerate(assets)}
        self.columns = [self._place[own.asset] for own in instruments]
        self._foreign = [(i, own) for i, own in enumerate(instruments) if own.rates]

    def rates(self, logs: Floats) -> Floats:
        """The logarithm of each instrument's exchange rate, or its change, from those of the assets."""
        found = np.zeros((len(logs), len(self.columns)))
        for i, own in self._foreign:
            found[:, i] = sum(rate.power * logs[:, self._place[rate.asset]] for rate in own.rates)
        return found

    def gains(self, moves: Floats) -> Floats:
        """Simple returns in the book's currency, from the assets' log returns."""
        own, rates = moves[:, self.columns], self.rates(moves)
        return np.column_stack([each.gain(own[:, i], rates[:, i]) for i, each in enumerate(self.instruments)])

    def returns(self, moves: Floats) -> Floats:
        """The same as log returns."""
        found, rates = moves[:, self.columns], self.rates(moves)
        for i, own in self._foreign:
            found[:, i] = log_return(own.gain(found[:, i], rates[:, i]))
        return found

    def prices(self, prices: Prices) -> Prices:
        live, in_gap = prices.live[:, self.columns], prices.in_gap[:, self.columns]
        for i, own in self._foreign:
            legs = [self._place[rate.asset] for rate in own.rates]
            live[:, i] &= prices.live[:, legs].all(axis=1)
            in_gap[:, i] |= prices.in_gap[:, legs].any(axis=1)
        return replace(
            prices,
            assets=[own.asset for own in self.instruments],
            returns=self.returns(prices.returns),
            live=live,
            own_periods=prices.own_periods[:, self.columns],
            first=prices.first[self.columns],
            last=prices.last[self.columns],
            in_gap=in_gap,
        )

    def volatilities(self, found: Volatilities) -> Volatilities:
        """A foreign share's variance is that of the sum of its own return and its rate's."""
        own = found.of_columns(self.columns, self.prices(found.prices), self.returns(found.returns))
        for i, instrument in self._foreign:
            returns = found.returns[:, self.columns[i]]
            for rate in () if instrument.is_future else instrument.rates:
                _add_rate(own, i, returns, found, self._place[rate.asset], rate.power)
                returns = returns + rate.power * found.returns[:, self._place[rate.asset]]
        return own


def _add_rate(own: Volatilities, i: int, returns: Floats, found: Volatilities, rate: int, power: int) -> None:
    """To the forecasts in column i, which are so far those of these `returns`."""
    shocks = np.array([returns[1:] / np.sqrt(own.next_period[:-1, i]), power * found.shocks[:-1, rate]])
    shocks = np.where(np.isfinite(shocks).all(axis=0), shocks, 0).clip(-LARGEST_SHOCK, LARGEST_SHOCK)
    # Each row has the shocks that are known at its origin.
    products = np.pad([shocks[0] ** 2, shocks[1] ** 2, shocks[0] * shocks[1]], ((0, 0), (1, 0)))
    own_square, rate_square, product = smooth(products, DECAY) + np.array([[1e-6], [1e-6], [0]])
    correlation = product / np.sqrt(own_square * rate_square)

    def relative(own_variances: Floats, rate_variances: Floats) -> Floats:
        return np.asarray(rate_square * rate_variances / (own_square * own_variances))

    def growth(ratio: Floats) -> Floats:
        return np.asarray(np.maximum(1 + ratio + 2 * correlation * np.sqrt(ratio), LEAST_SHARE))

    ratio = relative(own.next_period[:, i], found.next_period[:, rate])
    own.next_period[:, i] *= growth(ratio)
    for horizon, sums in own.sums.items():
        sums[:, i] *= growth(relative(sums[:, i], found.sums[horizon][:, rate]))
    share = np.nan_to_num(ratio / (1 + ratio))
    own.drift[:, i] += power * found.drift[:, rate]
    for horizon, ratios in own.ratios.items():
        ratios[:, i] += share * (found.ratios[horizon][:, rate] - ratios[:, i])
    for horizon, revised in own.revised.items():
        revised[:, i] = revised[:, i] ** (1 - share) * found.revised[horizon][:, rate] ** share
