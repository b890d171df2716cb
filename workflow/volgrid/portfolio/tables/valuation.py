"""Value a portfolio: its assets' returns in its own currency, and its weights and capital after each period.

No volatility model is involved. The outlook, the stress tests, the backtests and `volgrid update` all start from a
`Valuation`. Splits come from the study's table of corporate actions, through `Dataset.closes`.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import ERROR, Notice, VolgridError, failure_notice
from volgrid.core.times import DAY, Times, show_time, to_utc_array
from volgrid.core.wording import join_names
from volgrid.data.calendar import periods_per_year
from volgrid.data.staleness import missed_sessions
from volgrid.portfolio.holdings.currencies import CurrencyConversion, Instrument
from volgrid.portfolio.holdings.positions import UNDATED, Allocation, Holdings, weights_and_capital
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio
from volgrid.portfolio.risk.prices import align_returns, joint_calendar, period_lengths, slower_assets
from volgrid.run.dataset import Dataset


class Valuation:
    """A portfolio on its own calendar, with the study's prices. Arrays have a row for each of its periods.

    An asset that cannot be valued is left out, which matters only while it is held: `check` raises an error if it is
    held after the last period. The constructor raises VolgridError if nothing can be valued. `returns_of` loads an
    asset's log returns, so that the caller can cache them.

    Attributes
    ----------
    returns
        The log returns of each asset that the portfolio needs, on the asset's own calendar.
    load_errors
        For each needed asset that `returns` lacks, the notice that says why.
    unusable
        For each asset that is ever held but cannot be valued, the notice that says why. The fault may lie with its
        exchange rate, or with its named proxy (the similar asset that fills in a short history).
    instruments
        The instruments that can be valued.
    local_prices
        The `returns` on the portfolio's calendar, in the assets' own currencies. It includes exchange rates, proxies,
        and the assets that a stress test shocks.
    prices
        The returns of the `instruments` in the portfolio's currency.
    conversion
        It takes arrays with the columns of `local_prices` to arrays with those of `prices`.
    """

    def __init__(self, portfolio: Portfolio, data: Dataset, returns_of: Callable[[str], pd.Series]) -> None:
        if portfolio.error:
            raise VolgridError(portfolio.error)
        self.portfolio = portfolio
        self.data = data
        absent = {
            name: Notice(ERROR, reason) for name, reason in portfolio.unvalued_assets.items() if name not in data.assets
        }
        self.returns, errors = load_returns(
            [name for name in portfolio.needed_assets if name not in absent], returns_of
        )
        self.load_errors = absent | errors
        self._drop_slower_assets()
        self.unusable = {
            instrument.asset: notice
            for instrument in portfolio.instruments
            if (notice := self._why_unusable(instrument))
        }
        self._is_usable = np.array([asset not in self.unusable for asset in portfolio.assets])
        self.instruments = [instrument for instrument in portfolio.instruments if instrument.asset not in self.unusable]
        if not self.instruments:
            raise failed_assets_error(self.unusable)
        self.local_prices = align_returns(self.returns, self._calendar())
        self.conversion = CurrencyConversion(self.instruments, self.local_prices.assets)
        self.prices = self.conversion.prices(self.local_prices)

    def _drop_slower_assets(self) -> None:
        """Drop the assets whose periods are longer than the others', unless they are held and just thinly traded.

        An asset counts as thinly traded only among daily prices: if it is usually priced more often than weekly, or if
        the user has named a proxy for it.
        """
        period_length_of = period_lengths(self.returns)
        for name, reason in slower_assets(self.returns).items():
            is_thin = min(period_length_of.values()) == DAY and (
                period_length_of[name] < 7 * DAY or name in self.portfolio.proxies
            )
            if not (is_thin and name in self.portfolio.assets):
                self.load_errors[name] = Notice(ERROR, reason)
                del self.returns[name]

    def _why_unusable(self, instrument: Instrument) -> Notice | None:
        asset = instrument.asset
        if asset in self.load_errors:
            return self.load_errors[asset]
        if asset in self.portfolio.unvalued_assets:
            return Notice(ERROR, self.portfolio.unvalued_assets[asset])
        needs = [*(("rate", rate.asset) for rate in instrument.rates), ("proxy", self.portfolio.proxies.get(asset))]
        for role, name in needs:
            if name in self.load_errors:
                return replace(self.load_errors[name], text=f"its {role} {name}: {self.load_errors[name].text}")
        if self.portfolio.holdings.unit == "quantity" and not self.data.assets[asset].has_closes:
            return Notice(ERROR, "its file has returns, and a quantity needs prices", "give its position in money")
        return None

    def _calendar(self) -> Times:
        """Return the joint calendar of the instruments.

        The proxies' dates extend it backwards. If all instruments are thinly traded, those dates also fill its gaps.
        """
        times = joint_calendar([self.returns[instrument.asset] for instrument in self.instruments])
        if self.portfolio.unfinished_day:
            times = times[times < self.portfolio.unfinished_day.to_datetime64()]
        proxy_returns = [self.returns[name] for name in self.portfolio.outside_proxies if name in self.returns]
        if not proxy_returns:
            return times
        proxy_times = joint_calendar(proxy_returns)
        all_are_thin = all(instrument.asset in slower_assets(self.returns) for instrument in self.instruments)
        return np.union1d(times, proxy_times if all_are_thin else proxy_times[proxy_times < times[0]])

    @property
    def origin(self) -> pd.Timestamp:
        """The last period, from which the outlook is made."""
        return pd.Timestamp(self.prices.times[-1])

    def periods_per_year(self, recent_periods: int) -> float:
        """Return the number of periods in a year, for annualising.

        If an instrument's last `recent_periods` times are also the portfolio's, that instrument's number is used, since
        the user may have set it.
        """
        times = self.prices.times[-recent_periods:]
        for instrument in self.instruments:
            if np.array_equal(self.returns[instrument.asset].index[-recent_periods:], times):
                return self.data.assets[instrument.asset].periods_per_year
        return periods_per_year(pd.Series(times))

    @cached_property
    def _log_closes(self) -> dict[str, Floats]:
        """The logs of the `adjusted` and `quoted` closes and of `shares` (splits so far), each (periods, assets)."""
        tables = {
            column: np.full(self.local_prices.returns.shape, np.nan) for column in ("adjusted", "quoted", "shares")
        }
        for index, name in enumerate(self.local_prices.assets):
            closes = np.log(self.data.closes(name))
            rows = np.searchsorted(to_utc_array(closes.index.to_series()), self.local_prices.times, side="right") - 1
            for column, table in tables.items():
                table[:, index] = np.where(rows >= 0, closes[column].to_numpy()[rows], np.nan)
        return tables

    @property
    def returns_across_gaps(self) -> Floats:
        """The returns of `local_prices`, but with the moves across halts and gaps, which stress tests need."""
        return np.diff(self._log_closes["adjusted"], axis=0, prepend=np.nan)

    @cached_property
    def _all_amounts(self) -> Floats:
        """The amounts as the holdings state them, with a column for each of the portfolio's assets, usable or not."""
        holdings = self.portfolio.holdings
        if isinstance(holdings, Holdings):
            return holdings.by_period(self.prices)
        amounts = np.zeros((len(self.prices.times), len(self._is_usable)))
        amounts[:, self._is_usable] = holdings.by_period(self.prices)
        # Whether an unusable asset belongs among the equal weights is not known, so it counts as held now.
        amounts[-1, ~self._is_usable] = np.nan
        return amounts

    @cached_property
    def amounts(self) -> Floats:
        """The amount of each of the `instruments`. A quantity follows every split since the date of its holdings."""
        amounts, holdings = self._all_amounts[:, self._is_usable], self.portfolio.holdings
        if not (isinstance(holdings, Holdings) and holdings.unit == "quantity"):
            return amounts
        log_shares = np.nan_to_num(self._log_closes["shares"][:, self.conversion.columns])
        # A dated quantity is in the shares of its date's last period, and an undated one in today's.
        date_rows = np.maximum(np.searchsorted(self.prices.times, holdings.dates.astype("datetime64[D]") + 1) - 1, 0)
        log_shares_by_date = log_shares[np.where(holdings.dates == UNDATED, -1, date_rows)]
        log_shares_when_stated = replace(holdings, amounts=log_shares_by_date).by_period(self.prices)
        return np.asarray(amounts * np.exp(log_shares - log_shares_when_stated))

    @cached_property
    def _values(self) -> Floats:
        """The amounts as weights, or as money in the portfolio's currency. No asset is held before its first price."""
        unit, values = self.portfolio.holdings.unit, self.amounts
        if unit in ("local_position", "quantity"):
            quoted = self._log_closes["quoted"]
            log_prices = quoted[:, self.conversion.columns] if unit == "quantity" else 0
            values = values * np.exp(log_prices + self.conversion.log_rates(quoted))
        is_listed = self.prices.times[:, None] >= self.prices.first_times
        return np.where(is_listed & (self.amounts != 0), values, 0.0)

    @cached_property
    def allocation(self) -> Allocation:
        """The weights of the `instruments` and the capital. A position without a value in a period counts as 0."""
        return weights_and_capital(
            np.nan_to_num(self._values), self.portfolio.holdings.unit, self.portfolio.settings.capital
        )

    @cached_property
    def is_fully_valued(self) -> Flags:
        """By period, whether every position has a value."""
        holds_only_usable = (self._all_amounts[:, ~self._is_usable] == 0).all(axis=1)
        return np.asarray(np.isfinite(self._values).all(axis=1) & holds_only_usable)

    @cached_property
    def backtest_weights(self) -> Floats:
        """The weights for a backtest. They are all 0 while any position has no value, so those periods go unscored."""
        return np.asarray(self.allocation.weights * self.is_fully_valued[:, None])

    @property
    def held_assets(self) -> list[str]:
        """The assets with a weight after the last period."""
        return self.prices.names(self.allocation.weights[-1] != 0)

    @cached_property
    def current_assets(self) -> list[str]:
        """The assets whose prices the last period's value depends on: the positions and their exchange rates."""
        held_now = [instrument for instrument, amount in zip(self.instruments, self.amounts[-1], strict=True) if amount]
        rates = [rate.asset for instrument in held_now for rate in instrument.rates]
        return list(dict.fromkeys([*(instrument.asset for instrument in held_now), *rates]))

    @property
    def unpriced_assets(self) -> list[str]:
        """The `current_assets` that lack a price for a session of their exchange, up to the last period."""
        return [
            name for name in self.current_assets if len(missed_sessions(self.data.assets[name], self.prices.times[-1]))
        ]

    @property
    def assumed_history_note(self) -> str:
        """A sentence for the user if the first dated holdings are assumed to have been held before, or else ""."""
        holdings = self.portfolio.holdings
        if not (isinstance(holdings, Holdings) and holdings.has_short_history(self.prices)):
            return ""
        first_date = show_time(pd.Timestamp(holdings.dates[0]))
        affected = "all figures" if holdings.dates[0] >= self.origin + DAY else "backtests and intervals"
        return f"The holdings begin on {first_date}, so {affected} assume that those were held before."

    def check(self) -> None:
        """Raise VolgridError unless something is held after the last period, and all of it can be valued."""
        last_amounts = dict(zip(self.portfolio.assets, self._all_amounts[-1], strict=True))
        if still_held := {name: notice for name, notice in self.unusable.items() if last_amounts[name] != 0}:
            raise failed_assets_error(still_held)
        if not self.amounts[-1].any():
            raise VolgridError(f"it holds nothing after the last period, {show_time(self.origin)}")
        if stopped := [
            name for name in self.local_prices.names(~self.local_prices.live[-1]) if name in self.current_assets
        ]:
            verb = "still holds" if stopped[0] in self.prices.assets else "needs the rate"
            raise VolgridError(
                f"it {verb} {join_names(stopped)}, but the data of {stopped[0]} end on "
                f"{show_time(self.data.assets[stopped[0]].last)}, while others run to {show_time(self.origin)}; "
                "supply the prices, or close the position with dated holdings"
            )


def load_returns(
    assets: Iterable[str], returns_of: Callable[[str], pd.Series]
) -> tuple[dict[str, pd.Series], dict[str, Notice]]:
    """Return the log returns of the assets that have any, and the reason for each of the others."""
    returns, errors = {}, {}
    for name in assets:
        try:
            returns[name] = returns_of(name)
        except VolgridError as error:
            errors[name] = failure_notice(error)
    return returns, errors


def failed_assets_error(reasons: dict[str, Notice]) -> VolgridError:
    """Return a portfolio's error, which names all the assets that failed and gives the first one's reason."""
    name, notice = next(iter(reasons.items()))
    reason = f"{name}: {notice.text}" if len(reasons) > 1 else notice.text
    return VolgridError(replace(notice, text=f"it needs {join_names(reasons)}, which failed: {reason}"))
