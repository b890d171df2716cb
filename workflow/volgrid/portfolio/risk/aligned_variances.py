"""One volatility model's forecasts of a portfolio's assets, in the form that the portfolio code needs.

A model forecasts a path of variances, for steps 1..max_horizon, from each origin (the last period that the forecast
uses). `summarise_history` reduces an asset's paths to a few arrays, so that many assets fit in memory.
`align_variances` then puts all assets side by side on the portfolio's calendar, for the correlation models and the
scenarios. Variances are squared log returns.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, following
from volgrid.core.times import Times, to_utc_array
from volgrid.data.series import FLOOR_SHARE
from volgrid.models.smoothing import exponential_mean
from volgrid.portfolio.risk.prices import AlignedPrices
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.tails import forecast_revisions

# RiskMetrics' published decay per period, for an exponentially weighted mean of squared daily returns.
RISKMETRICS_DECAY = 0.94
# Returns from before a model's first forecast are standardised by such a mean, which lengthens the history of shocks
# (standardised returns). The mean's first values come from too few returns to be used.
EARLY_AVERAGE_WARMUP_PERIODS = 20
# An asset's trading frequency is measured over about a year, so that the window has every holiday once.
FREQUENCY_WINDOW_PERIODS = 250
# In a plain mean of the shocks' squares or products, a shock is capped at this, so that one crash cannot dominate.
MAX_SHOCK = 6.0


@dataclass(frozen=True)
class AssetVariances:
    """One asset's forecasts on its own calendar. Arrays end at the last of `times`, and may start later.

    Attributes
    ----------
    origin_count
        The number of origins from which the model made a forecast.
    next_variance, close_to_close_scale, variance_ratios
        These mean what they do in `AlignedVariances`.
    drift
        The expected log return per period of the asset.
    path_sums
        By horizon, the sum of each path over that many of the asset's periods.
    cumulative_log_revisions
        By horizon, the running sum of the logs of `AlignedVariances.revisions`. Unlike the revisions themselves, a
        running sum can be resampled on another calendar.
    """

    times: Times
    origin_count: int
    next_variance: Floats
    close_to_close_scale: Floats
    drift: Floats
    path_sums: dict[int, Floats]
    variance_ratios: dict[int, Floats]
    cumulative_log_revisions: dict[int, Floats]


def summarise_history(
    history: ForecastHistory, series: pd.DataFrame, origin_limits: Mapping[int, int]
) -> AssetVariances:
    """Reduce the forecast history of one asset. `series` has the asset's `time`, `variance` and `typical` variance.

    `origin_limits` says, for each horizon, how many of the last origins to keep. Only `next_variance` is kept for the
    whole series, since the shocks need it.
    """
    # A newly listed asset's history may begin with forecasts of similar older assets, from unrelated dates. They serve
    # that asset's own VaR, and a portfolio drops them.
    model_paths = history.paths[history.proxy_rows :]
    floor = FLOOR_SHARE * series["typical"].to_numpy()
    early_average = np.maximum(exponential_mean(series["variance"].to_numpy(), RISKMETRICS_DECAY), floor)
    early_average[:EARLY_AVERAGE_WARMUP_PERIODS] = np.nan
    early_paths = np.repeat(early_average[: len(series) - len(model_paths), None], model_paths.shape[1], axis=1)
    paths = np.concatenate([early_paths, model_paths])
    origins = np.arange(len(history))[-min(len(model_paths), max(origin_limits.values())) :]
    return AssetVariances(
        times=to_utc_array(series["time"]),
        origin_count=len(model_paths),
        # The copy lets the rest of the paths be freed.
        next_variance=paths[:, 0].copy(),
        close_to_close_scale=history.scale(origins).close_to_close_scale,
        drift=history.drift(origins),
        path_sums={
            horizon: model_paths[-limit:, :horizon].sum(axis=1) * (1 if history.covers(horizon) else np.nan)
            for horizon, limit in origin_limits.items()
        },
        variance_ratios={
            horizon: history.variance_ratio(origins, horizon)[-limit:] for horizon, limit in origin_limits.items()
        },
        cumulative_log_revisions={
            horizon: np.append(0.0, np.nan_to_num(np.log(forecast_revisions(paths[-limit:], horizon))).cumsum())
            for horizon, limit in origin_limits.items()
            if horizon > 1
        },
    )


@dataclass(frozen=True)
class AlignedVariances:
    """The forecasts of several assets. Arrays have shape (origins, assets), and dictionaries are keyed by horizon.

    Attributes
    ----------
    prices
        The calendar, and the returns as they were observed.
    markets
        Each asset's market, if it is known. Assets of one market close at the same time.
    first_origin
        The first row at which the model has a forecast of one of the portfolio's assets or their proxies.
    returns
        The log returns of `prices`, until `proxy_backfill.py` fills in missing returns from similar assets.
    next_variance
        The variance forecast of the next period, or a moving average before the model's first forecast. NaN if there is
        neither.
    close_to_close_scale
        The multiple that turns a path into a variance of close-to-close returns. NaN if it is not known yet.
    drift
        The expected log return per period of the portfolio, or 0 if it is not known.
    path_sums
        Each path's sum over the horizon, multiplied by the asset's `trading_frequency`. NaN without a forecast.
    variance_ratios
        The multiple by which autocorrelation changes the variance over the horizon, or 1 if it is not known.
    revisions
        For horizons above 1: the variance forecast of the next few periods as made one period after each origin,
        divided by the forecast of the same periods as made at the origin. It is 1 if it is not known.
    """

    prices: AlignedPrices
    markets: Sequence[str | None]
    first_origin: int
    returns: Floats
    next_variance: Floats
    close_to_close_scale: Floats
    drift: Floats
    path_sums: dict[int, Floats]
    variance_ratios: dict[int, Floats]
    revisions: dict[int, Floats]

    @cached_property
    def shocks(self) -> Floats:
        """The return after each origin, divided by its forecast volatility. The last row is NaN."""
        return following(self.returns) / np.sqrt(self.next_variance)

    @cached_property
    def trading_frequency(self) -> Floats:
        return _trading_frequency(self.prices)

    def horizon_variances(self, origin: int, horizon: int) -> Floats:
        """Return the variance of each asset's log return over the whole horizon."""
        ratios = self.variance_ratios[horizon][origin]
        return np.asarray(self.close_to_close_scale[origin] * self.path_sums[horizon][origin] * ratios)

    def copy_columns(self, columns: list[int], prices: AlignedPrices, returns: Floats) -> "AlignedVariances":
        """Copy these assets' forecasts. `prices` and `returns` must already have just the same `columns`."""
        return AlignedVariances(
            prices=prices,
            markets=[self.markets[column] for column in columns],
            first_origin=self.first_origin,
            returns=returns,
            next_variance=self.next_variance[:, columns],
            close_to_close_scale=self.close_to_close_scale[:, columns],
            drift=self.drift[:, columns],
            path_sums={horizon: sums[:, columns] for horizon, sums in self.path_sums.items()},
            variance_ratios={horizon: ratios[:, columns] for horizon, ratios in self.variance_ratios.items()},
            revisions={horizon: factors[:, columns] for horizon, factors in self.revisions.items()},
        )


def _trading_frequency(prices: AlignedPrices) -> Floats:
    """Return how many of its own periods each asset has lately had per period of the portfolio.

    That is 1.4 for a cryptocurrency among shares, and a little below 1 for an asset with holidays of its own.
    """
    # Both are running counts since the asset's first return, of shape (periods, assets).
    asset_periods = prices.return_counts
    portfolio_periods = np.cumsum(asset_periods > 0, axis=0)
    window_starts = np.maximum(np.arange(len(asset_periods)) - FREQUENCY_WINDOW_PERIODS, 0)
    return np.asarray(
        np.maximum(asset_periods - asset_periods[window_starts], 1)
        / np.maximum(portfolio_periods - portfolio_periods[window_starts], 1)
    )


def align_variances(
    prices: AlignedPrices,
    by_asset: Mapping[str, AssetVariances],
    markets: Sequence[str | None],
    horizons: Sequence[int],
    starting_assets: Collection[str],
) -> AlignedVariances:
    """Put the assets' forecasts on the calendar of `prices`. On a holiday, an asset keeps its last forecast.

    The forecasts are NaN for an asset that `by_asset` lacks, and before an asset lists or after it stops trading. The
    earliest forecast of any of the `starting_assets` sets the first origin, so that an exchange rate with a long
    history, for example, does not.
    """
    columns = [column for column, name in enumerate(prices.assets) if name in by_asset]
    assets = [by_asset[prices.assets[column]] for column in columns]
    # At each time of the calendar, each asset's latest row, counted back from its last as -1, -2 and so on.
    rows_from_end = [
        np.searchsorted(asset.times, prices.times, side="right") - 1 - len(asset.times) for asset in assets
    ]

    def aligned(arrays: Iterable[Floats]) -> Floats:
        """Put one array of each of the `assets` on the calendar."""
        table = np.full(prices.returns.shape, np.nan)
        for column, from_end, values in zip(columns, rows_from_end, arrays, strict=True):
            rows = len(values) + from_end
            table[:, column] = np.where((rows >= 0) & prices.live[:, column], values[np.maximum(rows, 0)], np.nan)
        return table

    frequency = _trading_frequency(prices)
    first_origins = [
        np.searchsorted(from_end, -asset.origin_count)
        for column, from_end, asset in zip(columns, rows_from_end, assets, strict=True)
        if prices.assets[column] in starting_assets
    ]
    cumulative_logs = {
        horizon: aligned(asset.cumulative_log_revisions[horizon] for asset in assets)
        for horizon in horizons
        if horizon > 1
    }
    return AlignedVariances(
        prices=prices,
        markets=markets,
        first_origin=int(min(first_origins, default=len(prices.times))),
        returns=prices.returns,
        next_variance=aligned(asset.next_variance for asset in assets),
        close_to_close_scale=aligned(asset.close_to_close_scale for asset in assets),
        drift=np.nan_to_num(aligned(asset.drift for asset in assets)) * frequency,
        path_sums={horizon: aligned(asset.path_sums[horizon] for asset in assets) * frequency for horizon in horizons},
        variance_ratios={
            horizon: np.nan_to_num(aligned(asset.variance_ratios[horizon] for asset in assets), nan=1.0)
            for horizon in horizons
        },
        revisions={
            horizon: np.exp(np.nan_to_num(np.diff(logs, axis=0, append=logs[-1:])))
            for horizon, logs in cumulative_logs.items()
        },
    )
