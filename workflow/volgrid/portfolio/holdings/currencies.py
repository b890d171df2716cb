"""Exchange rates, and what they add to the returns and the variance forecasts of foreign positions.

An exchange rate is an ordinary asset of the study that is named for its pair, such as EURUSD. An `Instrument` is a held
asset together with the rates that take its currency to the portfolio's. `CurrencyConversion` applies those rates.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.io.column_names import CURRENCIES
from volgrid.models.smoothing import exponential_mean
from volgrid.portfolio.risk.aligned_variances import MAX_SHOCK, AlignedVariances
from volgrid.portfolio.risk.prices import AlignedPrices, log_return

PENCE = ("GBp", "GBX")
PAIR_PATTERN = re.compile(r"([A-Z]{3})[^A-Z0-9]?([A-Z]{3})(?:[=_]X)?")
# The correlation between an asset and its exchange rate is exponentially weighted, with a half-life of 69 periods.
CORRELATION_DECAY = 0.99
# This is added to the mean squared shocks (standardised returns), so that the correlation is 0, and not undefined,
# before there are any.
MIN_MEAN_SQUARE = 1e-6
# However closely a rate seems to hedge an asset, at least this share of the asset's variance is taken to remain.
MIN_VARIANCE_SHARE = 0.05


class Rate(NamedTuple):
    """One factor of an exchange rate: the price of the currency pair `asset`, raised to a `power` of 1 or -1."""

    asset: str
    power: int


@dataclass(frozen=True)
class Instrument:
    """An asset as a portfolio holds it. The product of the `rates` converts its `currency` to the portfolio's.

    A share has currency risk on its whole value. A future or a forward (`is_future`) has it only on its gains.
    """

    asset: str
    currency: str = ""
    rates: tuple[Rate, ...] = ()
    is_future: bool = False

    def simple_return(self, price_return: Floats, rate_return: Floats) -> Floats:
        """Return the simple return in the portfolio's currency, from the log returns of the price and of the rate."""
        if self.is_future:
            return np.expm1(price_return) * np.exp(rate_return)
        return np.expm1(price_return + rate_return)


def currency_pair(*names: str) -> tuple[str, str] | None:
    """Return the two currencies of the first name that is a pair, such as EURUSD, EUR/USD or EURUSD=X."""
    matches = [PAIR_PATTERN.fullmatch(name.upper()) for name in names]
    return next(((match[1], match[2]) for match in matches if match and match[2] in CURRENCIES), None)


def rates_between(currency: str, base: str, pairs: Mapping[str, tuple[str, str]]) -> tuple[Rate, ...] | None:
    """Return the rates that convert `currency` to `base`, or None if the `pairs`, which are keyed by asset, cannot.

    A single pair is preferred, in either order. Otherwise two pairs cross a third currency, the dollar if possible.
    """
    if currency == base:
        return ()
    # Later entries win: a pair in the right order over an inverted one, and then the first asset in the alphabet.
    ordered = sorted(pairs.items(), reverse=True)
    inverted = {(second, first): Rate(asset, -1) for asset, (first, second) in ordered}
    rates = inverted | {pair: Rate(asset, 1) for asset, pair in ordered}
    if (currency, base) in rates:
        return (rates[currency, base],)
    crosses = [target for source, target in rates if source == currency and (target, base) in rates]
    cross = "USD" if "USD" in crosses else min(crosses, default="")
    return (rates[currency, cross], rates[cross, base]) if cross else None


class CurrencyConversion:
    """Converts returns and forecasts to the portfolio's currency.

    Each method takes arrays with a column for each of the `assets`, which include the exchange rates, and returns
    arrays with a column for each of the `instruments`. `columns` has each instrument's column among the assets.
    """

    def __init__(self, instruments: Sequence[Instrument], assets: Sequence[str]) -> None:
        self.instruments = instruments
        self._column_of = {asset: column for column, asset in enumerate(assets)}
        self.columns = [self._column_of[instrument.asset] for instrument in instruments]
        self._foreign = [(index, instrument) for index, instrument in enumerate(instruments) if instrument.rates]

    def log_rates(self, logs: Floats) -> Floats:
        """Return each instrument's log exchange rate from the assets' log prices, or its change from their returns."""
        rates = np.zeros((len(logs), len(self.columns)))
        for index, instrument in self._foreign:
            rates[:, index] = sum(rate.power * logs[:, self._column_of[rate.asset]] for rate in instrument.rates)
        return rates

    def simple_returns(self, asset_returns: Floats) -> Floats:
        """Return the instruments' simple returns, from the assets' log returns."""
        local, rates = asset_returns[:, self.columns], self.log_rates(asset_returns)
        return np.column_stack(
            [
                instrument.simple_return(local[:, index], rates[:, index])
                for index, instrument in enumerate(self.instruments)
            ]
        )

    def log_returns(self, asset_returns: Floats) -> Floats:
        """Return the instruments' log returns. Those in the portfolio's own currency are passed on untouched."""
        returns, rates = asset_returns[:, self.columns], self.log_rates(asset_returns)
        for index, instrument in self._foreign:
            returns[:, index] = log_return(instrument.simple_return(returns[:, index], rates[:, index]))
        return returns

    def prices(self, prices: AlignedPrices) -> AlignedPrices:
        """Convert the price histories. An instrument stops, or has a gap, whenever one of its rates does."""
        live, in_gap = prices.live[:, self.columns], prices.in_gap[:, self.columns]
        for index, instrument in self._foreign:
            rate_columns = [self._column_of[rate.asset] for rate in instrument.rates]
            live[:, index] &= prices.live[:, rate_columns].all(axis=1)
            in_gap[:, index] |= prices.in_gap[:, rate_columns].any(axis=1)
        return replace(
            prices,
            assets=[instrument.asset for instrument in self.instruments],
            returns=self.log_returns(prices.returns),
            live=live,
            return_counts=prices.return_counts[:, self.columns],
            first_times=prices.first_times[self.columns],
            in_gap=in_gap,
        )

    def variances(self, forecasts: AlignedVariances) -> AlignedVariances:
        """Convert the variance forecasts.

        A foreign share gets the forecast of its return plus its exchange rate's. A future keeps its local forecast.
        """
        converted = forecasts.copy_columns(
            self.columns, self.prices(forecasts.prices), self.log_returns(forecasts.returns)
        )
        for index, instrument in self._foreign:
            if instrument.is_future:
                continue
            returns = forecasts.returns[:, self.columns[index]]
            for rate in instrument.rates:
                rate_column = self._column_of[rate.asset]
                _add_rate_risk(converted, index, returns, forecasts, rate_column, rate.power)
                returns = returns + rate.power * forecasts.returns[:, rate_column]
        return converted


def _add_rate_risk(
    converted: AlignedVariances, column: int, returns: Floats, assets: AlignedVariances, rate_column: int, power: int
) -> None:
    """Change a `column` of `converted` from a forecast of `returns` to one of those plus `power` times a rate's.

    The rate's forecasts are in `assets`. With q the rate's variance over the position's, and rho their correlation, the
    position's variance is multiplied by 1 + q + 2 rho sqrt(q).
    """
    shocks = np.array(
        [returns[1:] / np.sqrt(converted.next_variance[:-1, column]), power * assets.shocks[:-1, rate_column]]
    )
    position_shocks, rate_shocks = np.where(np.isfinite(shocks).all(axis=0), shocks, 0).clip(-MAX_SHOCK, MAX_SHOCK)
    # The padding delays the products by one row, so that each origin has only the shocks that are known at it.
    products = np.pad([position_shocks**2, rate_shocks**2, position_shocks * rate_shocks], ((0, 0), (1, 0)))
    floors = np.array([[MIN_MEAN_SQUARE], [MIN_MEAN_SQUARE], [0]])
    position_mean_square, rate_mean_square, mean_product = exponential_mean(products, CORRELATION_DECAY) + floors
    rho = mean_product / np.sqrt(position_mean_square * rate_mean_square)

    def relative_variance(position_variances: Floats, rate_variances: Floats) -> Floats:
        """Return q. Each forecast is corrected by its own mean squared shock."""
        return np.asarray(rate_mean_square * rate_variances / (position_mean_square * position_variances))

    def multiple(q: Floats) -> Floats:
        return np.asarray(np.maximum(1 + q + 2 * rho * np.sqrt(q), MIN_VARIANCE_SHARE))

    q = relative_variance(converted.next_variance[:, column], assets.next_variance[:, rate_column])
    converted.next_variance[:, column] *= multiple(q)
    for horizon, sums in converted.path_sums.items():
        sums[:, column] *= multiple(relative_variance(sums[:, column], assets.path_sums[horizon][:, rate_column]))
    converted.drift[:, column] += power * assets.drift[:, rate_column]
    # The variance ratios and the revisions are averages of the position's and the rate's, weighted by variance.
    rate_share = np.nan_to_num(q / (1 + q))
    for horizon, ratios in converted.variance_ratios.items():
        ratios[:, column] += rate_share * (assets.variance_ratios[horizon][:, rate_column] - ratios[:, column])
    for horizon, revisions in converted.revisions.items():
        rate_revisions = assets.revisions[horizon][:, rate_column]
        revisions[:, column] = revisions[:, column] ** (1 - rate_share) * rate_revisions**rate_share
