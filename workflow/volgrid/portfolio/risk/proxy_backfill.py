"""Fill in the missing history of a newly listed or thinly traded asset from a basket of other assets, its proxies.

Joint scenarios need a shock (a standardised return) of every held asset in every past period, so one new listing would
otherwise leave a whole portfolio without a VaR. With rho the asset's correlation with the basket, a missing shock is
rho * (the basket's shock) + sqrt(1 - rho^2) * noise. A missing variance forecast is a multiple of the basket's.

This is not the same thing as `engine/proxy_history.py`. That module gives a newly listed asset the past forecast errors
of similar assets, from any dates, for its own VaR and interval. This module makes returns that line up with the other
assets' by date, because a portfolio's risk depends on how they move together. `tables/position_forecasts.py` uses it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volgrid.core.arrays import Flags, Floats, Ints, previous
from volgrid.models.smoothing import ar1_filter
from volgrid.portfolio.risk.aligned_variances import MAX_SHOCK, AlignedVariances
from volgrid.portfolio.risk.prices import AlignedPrices


class ProxyPrior(NamedTuple):
    """What is assumed of an asset without returns: its correlation with the basket, and their ratio of variances."""

    correlation: float
    variance_multiple: float


# A proxy that the user names is taken to be nearly the same asset.
NAMED_PROXY_PRIOR = ProxyPrior(correlation=0.95, variance_multiple=1.0)
# Otherwise the asset is cautiously taken to have three times the basket's volatility.
AUTOMATIC_PROXY_PRIOR = ProxyPrior(correlation=0.5, variance_multiple=9.0)
# At first the prior correlation counts as this many returns. More would be steadier, but slower to learn.
CORRELATION_PRIOR_RETURNS = 10
# The same for the prior variance multiple.
VARIANCE_PRIOR_RETURNS = 3
# A prior loses the weight of one return for every this many real returns, so these two priors are gone after 100 and 30
# returns.
PRIOR_FADE_RETURNS = 10
# A basket's mean squared shock is shrunk towards 1, as if there were this many more shocks of that size.
SHOCK_PRIOR_RETURNS = 20
# With fewer price changes than this, correlations are too noisy to choose proxies by, and all candidates are used:
# those of the asset's own market, if it has any.
MIN_MOVES_TO_CHOOSE = 19
# The most proxies that are chosen by correlation. A larger basket is steadier, but less like the asset.
MAX_PROXIES = 3
# Thin trading is judged over this many periods, or about a year, and correlations over as many price changes.
LOOKBACK_PERIODS = 250
# The variance multiple is a ratio of exponentially weighted sums with this decay, a half-life of 69 periods.
VARIANCE_MULTIPLE_DECAY = 0.99
# The noise is Student's t with this many degrees of freedom, since returns have fat tails.
NOISE_DEGREES_OF_FREEDOM = 5
# A basket is estimated anew at these ages in periods, and then every LOOKBACK_PERIODS. Each estimate costs a backtest
# another backfill, so they grow rarer as new returns matter less.
ESTIMATION_AGES = (0, 20, 40, 80, 160)
# Assets that listed within this many periods of each other, or about a month, count as equally old.
SAME_AGE_PERIODS = 21
# An asset is thin if its price moved in less than this share of the recent periods.
MIN_MOVING_SHARE = 0.5


@dataclass(frozen=True)
class ProxyBasket:
    """An asset's proxies, as columns. The basket's return is the mean of their returns.

    `correlation` is the asset's with the basket, and `variance_multiple` is the asset's variance over the basket's.
    """

    proxies: Ints
    correlation: float
    variance_multiple: float


def is_thin(prices: AlignedPrices) -> Flags:
    """Mark, by period and asset, where an asset has lately been thinly traded.

    An intraday asset never counts as thin, since a market with shorter hours would look thin beside the others. Nor
    does an asset in its first `SAME_AGE_PERIODS` periods.
    """
    rows = np.arange(len(prices.times))
    moves_so_far = np.cumsum(np.nan_to_num(prices.returns) != 0, axis=0)
    recent_moves = moves_so_far - moves_so_far[np.maximum(rows - LOOKBACK_PERIODS, 0)]
    recent_periods = np.minimum(rows[:, None] - np.searchsorted(prices.times, prices.first_times), LOOKBACK_PERIODS)
    is_quiet = recent_moves < MIN_MOVING_SHARE * recent_periods
    return np.asarray(is_quiet & (recent_periods >= SAME_AGE_PERIODS) & (not prices.intraday))


class ProxyBackfill:
    """Chooses proxies for the assets that need them, and fills in those assets' forecasts and returns.

    An asset is identified by its column. A basket that is estimated at a row uses no later data, so a backtest has no
    look-ahead.

    Parameters
    ----------
    forecasts
        The forecasts of all assets, before any backfill.
    may_be_filled, may_be_proxy
        Masks of the assets that may get a backfill, and of those that may be chosen as proxies.
    named_proxies
        The column of the proxy that the user has named, by the asset's column.
    window
        The number of past periods from which scenarios are made. An asset with a shorter history is backfilled if a
        possible proxy is clearly older.
    """

    def __init__(
        self,
        forecasts: AlignedVariances,
        may_be_filled: Flags,
        may_be_proxy: Flags,
        named_proxies: Mapping[int, int],
        window: int,
    ) -> None:
        self.forecasts = forecasts
        self.may_be_filled = may_be_filled
        self.may_be_proxy = may_be_proxy & np.isfinite(forecasts.next_variance).any(axis=0)
        self.named_proxies = named_proxies
        self.window = window
        self.first_rows = np.searchsorted(forecasts.prices.times, forecasts.prices.first_times)
        self.moved = np.nan_to_num(forecasts.returns) != 0
        self.is_thin = is_thin(forecasts.prices)

    @cached_property
    def lacks_forecast(self) -> Flags:
        """A mask of shape (origins, assets) of where the forecast is missing, or comes from thin trading."""
        shortest_horizon_sums = next(iter(self.forecasts.path_sums.values()))
        return np.isnan(self.forecasts.close_to_close_scale * shortest_horizon_sums) | self.is_thin

    def estimation_rows(self, origin: int, is_held: Flags) -> dict[int, int]:
        """Map each held asset that needs a backfill at the origin to the row at which its basket was last estimated."""
        candidates = self.may_be_proxy & ~self.lacks_forecast[origin]
        if not candidates.any():
            return {}
        ages = origin - self.first_rows
        is_newly_listed = (ages < self.window) & (
            self.first_rows > self.first_rows[candidates].min() + SAME_AGE_PERIODS
        )
        needs_backfill = is_held & self.may_be_filled & (ages >= 0) & (is_newly_listed | self.lacks_forecast[origin])
        return {
            int(asset): int(self.first_rows[asset] + _last_estimation_age(ages[asset]))
            for asset in np.flatnonzero(needs_backfill)
        }

    def fill(self, estimation_rows: Mapping[int, int]) -> tuple[AlignedVariances, dict[int, ProxyBasket]]:
        """Return the forecasts with these assets filled in, and the basket of each one for which proxies exist."""
        attempts = {asset: self._basket(asset, row, row - self.window) for asset, row in estimation_rows.items()}
        baskets = {asset: basket for asset, basket in attempts.items() if basket}
        if not baskets:
            return self.forecasts, {}
        all_columns = list(range(len(self.first_rows)))
        filled = self.forecasts.copy_columns(all_columns, self.forecasts.prices, self.forecasts.returns.copy())
        for asset, basket in baskets.items():
            self._fill_asset(filled, asset, basket, estimation_rows[asset])
        return filled, baskets

    def expected_returns(self, returns: Floats, asset: int, since: int) -> Floats | None:
        """Return the asset's beta times its basket's log returns, for a stress test that starts at the row `since`.

        `returns` are those of all assets. The result is None if there is no proxy.
        """
        basket = self._basket(asset, len(returns) - 1, since)
        if not basket:
            return None
        return basket.correlation * np.sqrt(basket.variance_multiple) * _row_means(returns[:, basket.proxies])

    def _prior(self, asset: int) -> ProxyPrior:
        return NAMED_PROXY_PRIOR if asset in self.named_proxies else AUTOMATIC_PROXY_PRIOR

    def _basket(self, asset: int, row: int, since: int) -> ProxyBasket | None:
        """Estimate the asset's basket at `row`, with proxies whose history should reach back to the row `since`."""
        proxies = self._choose_proxies(asset, row, since)
        if not len(proxies):
            return None
        basket_returns = _row_means(self.forecasts.returns[:, proxies])
        [measured], count = self._correlations(asset, basket_returns[:, None], row)
        correlation = _shrink_to_prior(measured, count, self._prior(asset).correlation, CORRELATION_PRIOR_RETURNS)
        return ProxyBasket(proxies, float(correlation), self._variance_multiples(asset, basket_returns**2)[row])

    def _choose_proxies(self, asset: int, row: int, since: int) -> Ints:
        """Return the named proxy, or else the few assets whose mean return is most correlated with the asset's.

        The candidates trade actively at `row`. They listed by the row `since` or, if none did, are the oldest.
        """
        if asset in self.named_proxies:
            return np.array([self.named_proxies[asset]])
        eligible = self.may_be_proxy & self.forecasts.prices.live[row] & ~self.is_thin[row] & (self.first_rows < row)
        eligible[asset] = False
        if not eligible.any():
            return np.flatnonzero(eligible)
        eligible &= self.first_rows <= max(since, self.first_rows[eligible].min() + SAME_AGE_PERIODS)
        if self.moved[: row + 1, asset].sum() < MIN_MOVES_TO_CHOOSE:
            in_same_market = eligible & [market == self.forecasts.markets[asset] for market in self.forecasts.markets]
            return np.flatnonzero(in_same_market if in_same_market.any() else eligible)
        candidates = np.flatnonzero(eligible)
        returns = self.forecasts.returns[: row + 1]
        correlations, _ = self._correlations(asset, returns[:, candidates], row)
        closest = candidates[np.argsort(-correlations, kind="stable")[:MAX_PROXIES]]
        # Try the closest asset alone, then the closest two, and so on.
        baskets = np.column_stack([_row_means(returns[:, closest[: extra + 1]]) for extra in range(len(closest))])
        basket_correlations, _ = self._correlations(asset, baskets, row)
        return np.sort(closest[: basket_correlations.argmax() + 1])

    def _correlations(self, asset: int, other_returns: Floats, row: int) -> tuple[Floats, int]:
        """Return the asset's recent correlation with each column of `other_returns`, and the size of the sample.

        Returns are summed from one change of the asset's price to the next, so that thin trading does not bias the
        correlations towards zero.
        """
        move_rows = np.flatnonzero(self.moved[: row + 1, asset])[-LOOKBACK_PERIODS - 1 :]
        rows = slice(move_rows[0] if len(move_rows) else row, row + 1)
        log_prices = np.nancumsum(np.column_stack([self.forecasts.returns[rows, asset], other_returns[rows]]), axis=0)
        moves = np.diff(log_prices[move_rows - rows.start], axis=0)
        norms = np.sqrt((moves**2).sum(axis=0))
        return np.clip(moves[:, 0] @ moves[:, 1:] / np.maximum(norms[0] * norms[1:], 1e-300), -1, 1), len(moves)

    def _mean_squared_shock(self, returns: Floats, variances: Floats, row: int) -> float:
        """Return the mean of returns[t+1]^2 / variances[t] in the window up to `row`. With few data it is near 1."""
        squares = (returns[1 : row + 1] ** 2 / variances[:row])[-self.window :].clip(max=MAX_SHOCK**2)
        return float((np.nansum(squares) + SHOCK_PRIOR_RETURNS) / (np.isfinite(squares).sum() + SHOCK_PRIOR_RETURNS))

    def _variance_multiples(self, asset: int, basket_squares: Floats) -> Floats:
        """Return, at each row, the ratio of the asset's recent squared returns to the basket's, real or forecast."""
        returns = self.forecasts.returns[:, asset]
        has_both = np.isfinite(returns + basket_squares)
        asset_sums, basket_sums = ar1_filter(
            np.where(has_both, [returns**2, basket_squares], 0.0), VARIANCE_MULTIPLE_DECAY
        )
        return _shrink_to_prior(
            measured=asset_sums / np.maximum(basket_sums, 1e-300),
            count=np.cumsum(has_both & self.moved[:, asset]),
            prior=self._prior(asset).variance_multiple,
            prior_returns=VARIANCE_PRIOR_RETURNS,
        )

    def _fill_asset(self, filled: AlignedVariances, asset: int, basket: ProxyBasket, row: int) -> None:
        """Write the asset's missing forecasts and returns into `filled`, from the basket estimated at `row`."""
        original, proxies = self.forecasts, basket.proxies
        first_row = self.first_rows[asset]
        # The basket's variance is the geometric mean of the proxies' forecasts, scaled to fit its own returns.
        basket_returns = _row_means(original.returns[:, proxies])
        basket_variances = np.exp(_row_means(np.log(original.next_variance[:, proxies])))
        basket_variances *= self._mean_squared_shock(basket_returns, basket_variances, row)

        # The forecasts are a multiple of that, with the proxies' term structure, and without drift or autocorrelation.
        variances = self._variance_multiples(asset, previous(basket_variances)) * basket_variances
        next_variance = filled.next_variance[:, asset]
        np.copyto(next_variance, variances, where=np.isnan(next_variance) | self.is_thin[:, asset])
        needs_forecast = self.lacks_forecast[:, asset] & original.prices.live[:, asset]
        filled.close_to_close_scale[needs_forecast, asset] = 1.0
        filled.drift[needs_forecast, asset] = 0.0
        for horizon, sums in original.path_sums.items():
            term_structure = _row_means(sums[:, proxies] / original.next_variance[:, proxies])
            filled.path_sums[horizon][needs_forecast, asset] = (variances * term_structure)[needs_forecast]
            filled.variance_ratios[horizon][needs_forecast, asset] = 1.0
        needs_return = (np.arange(len(variances)) <= first_row) | self.is_thin[:, asset]
        needs_revision = needs_return | np.isnan(original.next_variance[:, asset])
        for horizon, revisions in original.revisions.items():
            filled.revisions[horizon][needs_revision, asset] = revisions[needs_revision][:, proxies].mean(axis=1)

        # The new shocks get the mean square of the asset's real shocks. That exceeds 1 if the model forecasts a
        # high-low range, which misses the overnight move.
        rho = basket.correlation
        noise = self._noise(asset)
        shocks = rho * basket_returns[1:] / np.sqrt(basket_variances[:-1]) + np.sqrt(1 - rho**2) * noise
        real_returns = np.where(needs_return, np.nan, original.returns[:, asset])
        mean_square = self._mean_squared_shock(real_returns, next_variance, row)
        next_variance[:first_row] = basket.variance_multiple * basket_variances[:first_row] / mean_square
        np.copyto(filled.returns[1:, asset], shocks * np.sqrt(mean_square * next_variance[:-1]), where=needs_return[1:])

    def _noise(self, asset: int) -> Floats:
        """Draw noise with a variance of 1 for every period but the first. Its seed does not depend on any name."""
        # Assets that listed on the same day need different noise.
        earlier_twins = (self.first_rows[:asset] == self.first_rows[asset]).sum()
        generator = np.random.default_rng([int(self.first_rows[asset]), int(earlier_twins)])
        draws = generator.standard_t(NOISE_DEGREES_OF_FREEDOM, len(self.moved) - 1)
        return np.asarray(draws * np.sqrt(1 - 2 / NOISE_DEGREES_OF_FREEDOM))


def _last_estimation_age(age: int) -> int:
    """Return the latest age, up to `age` periods, at which a basket is due to be estimated."""
    latest_multiple = age // LOOKBACK_PERIODS * LOOKBACK_PERIODS
    return max(scheduled for scheduled in (*ESTIMATION_AGES, latest_multiple) if scheduled <= age)


def _shrink_to_prior(measured: Floats | float, count: Ints | int, prior: float, prior_returns: float) -> Floats:
    """Average a value that was measured on `count` returns with a prior whose weight fades as the count grows."""
    prior_weight = np.maximum(prior_returns - count / PRIOR_FADE_RETURNS, 0)
    return np.asarray((count * measured + prior_weight * prior) / (count + prior_weight))


def _row_means(values: Floats) -> Floats:
    """Return each row's mean without NaN. Unlike `np.nanmean`, this does not warn about an empty row."""
    counts = np.isfinite(values).sum(axis=1)
    return np.asarray(np.nansum(values, axis=1) / np.where(counts > 0, counts, np.nan))
