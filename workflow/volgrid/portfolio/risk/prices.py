"""Put the log returns of several assets on one calendar, and compute what holdings in them earned.

Assets have different holidays, listing dates and trading weeks. The rest of the portfolio code works on the arrays of
`AlignedPrices`, which have a row for each of the portfolio's periods and a column for each asset.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.times import DAY, Times, is_intraday, modal_spacing, to_utc_array, weekdays
from volgrid.data.calendar import LONGEST_HOLIDAY_DAYS

# Losing all the capital has no log return, so a loss of all or more is taken to leave this share of the capital.
MIN_CAPITAL_SHARE = 1e-4
# A series with fewer rows than this does not reliably show the length of its periods.
MIN_ROWS_FOR_PERIOD_LENGTH = 20
# An asset has stopped trading once it has had no price for longer than both this many periods and any holiday.
MAX_UNPRICED_PERIODS = 3
# Period lengths within this ratio count as equal, since calendar months, for example, differ in length.
SAME_LENGTH_RATIO = 1.2

Key = TypeVar("Key")


@dataclass(frozen=True)
class AlignedPrices:
    """The price histories of several assets on one calendar. Two-dimensional arrays have shape (periods, assets).

    Attributes
    ----------
    assets
        The name of each column.
    times
        The time of each row.
    returns
        Log returns since the row before. They are 0 on an asset's holiday. They are NaN before it listed, after it has
        stopped trading, and where a return spans a gap in its data.
    live
        True from an asset's first price until it has had none for longer than both any holiday and
        `MAX_UNPRICED_PERIODS`. It uses no later data.
    return_counts
        The number of returns that each asset has had so far, on its own calendar.
    first_times
        The time of each asset's first price.
    intraday
        Whether the periods are shorter than a day.
    in_gap
        True on the rows that a gap in the data spans, and after an asset's last price. This is known only afterwards,
        so it may be used to leave outcomes unscored, but never in a forecast.
    """

    assets: list[str]
    times: Times
    returns: Floats
    live: Flags
    return_counts: Ints
    first_times: Times
    intraday: bool
    in_gap: Flags

    def names(self, selected: Flags) -> list[str]:
        """Return the names of the assets that a boolean mask selects."""
        return [asset for asset, is_selected in zip(self.assets, selected, strict=True) if is_selected]


def align_returns(returns: Mapping[str, pd.Series], calendar: Times | None = None) -> AlignedPrices:
    """Put each asset's log returns on the `calendar`, which is their joint calendar by default.

    Each series is indexed by time, and begins with NaN at its asset's first price. Any later NaN marks a return across
    a gap. Returns that fall between two times of the calendar, such as a cryptocurrency's at the weekend, are added up.
    """
    asset_times = [to_utc_array(series.index.to_series()) for series in returns.values()]
    times = joint_calendar(list(returns.values())) if calendar is None else calendar
    latest_rows, _, live = _latest_prices(asset_times, times, modal_spacing(pd.Series(times)))
    aligned = np.full(live.shape, np.nan)
    in_gap = np.zeros(live.shape, dtype=bool)
    for column, series in enumerate(returns.values()):
        calendar_rows = np.searchsorted(times, asset_times[column])
        # The extra bin takes the returns that come after the calendar's end.
        aligned[:, column] = np.bincount(calendar_rows, series.to_numpy(), len(times) + 1)[:-1]
        for before_gap in np.flatnonzero(np.isnan(series.to_numpy()[1:])):
            last_priced, next_priced = calendar_rows[before_gap : before_gap + 2]
            in_gap[min(last_priced + 1, next_priced) : next_priced + 1, column] = True
        in_gap[calendar_rows[-1] + 1 :, column] = True
    # A return needs a live price in the row before.
    aligned[0] = np.nan
    aligned[1:][~live[:-1]] = np.nan
    return AlignedPrices(
        assets=list(returns),
        times=times,
        returns=aligned,
        live=live,
        return_counts=np.maximum(latest_rows, 0),
        first_times=np.array([stamps[0] for stamps in asset_times]),
        intraday=is_intraday(pd.Series(times)),
        in_gap=in_gap,
    )


def _latest_prices(asset_times: Sequence[Times], times: Times, period: pd.Timedelta) -> tuple[Ints, Flags, Flags]:
    """Find each asset's latest price at each of the `times`. All three results have shape (times, assets).

    They are the price's row in the asset's own series (-1 before the first), whether the price is of that very time,
    and whether it is recent enough for the asset to be live.
    """
    rows = np.column_stack([np.searchsorted(stamps, times, side="right") - 1 for stamps in asset_times])
    ages = np.column_stack([times - stamps[rows[:, column]] for column, stamps in enumerate(asset_times)])
    max_age = max(LONGEST_HOLIDAY_DAYS * DAY, MAX_UNPRICED_PERIODS * period).to_timedelta64()
    return rows, ages == np.timedelta64(0, "us"), (rows >= 0) & (ages <= max_age)


def joint_calendar(returns: Sequence[pd.Series]) -> Times:
    """Return every time at which any series has a price. Daily data keep a weekend only if all live assets trade."""
    asset_times = [to_utc_array(series.index.to_series()) for series in returns]
    if len(asset_times) == 1:
        return asset_times[0]
    times = np.unique(np.concatenate(asset_times))
    period = min(period_lengths(dict(enumerate(returns))).values())
    _, is_priced, live = _latest_prices(asset_times, times, period)
    all_trade = (~live | is_priced).all(axis=1)
    return np.asarray(times[(weekdays(times) < 5) | (period != DAY) | all_trade])


def period_lengths(returns: Mapping[Key, pd.Series]) -> dict[Key, pd.Timedelta]:
    """Return the length of each series' periods. Very short series are left out, unless all are short."""
    long_enough = {key: series for key, series in returns.items() if len(series) >= MIN_ROWS_FOR_PERIOD_LENGTH}
    return {key: modal_spacing(series.index.to_series()) for key, series in (long_enough or returns).items()}


def slower_assets(returns: Mapping[str, pd.Series]) -> dict[str, str]:
    """Return an error message for each asset whose periods are longer than the shortest among these."""
    lengths = period_lengths(returns)
    fastest = min(lengths, key=lengths.__getitem__, default="")
    return {
        asset: f"the periods of {asset} are longer than those of {fastest}; a portfolio needs one length of period"
        for asset, length in lengths.items()
        if length > SAME_LENGTH_RATIO * lengths[fastest]
    }


def log_return(simple: Floats) -> Floats:
    """Convert simple returns to log returns, with a floor that keeps a loss of all the capital finite."""
    return np.log1p(np.maximum(simple, MIN_CAPITAL_SHARE - 1))


def sums_ahead(values: NDArray, horizon: int) -> Floats:
    """Return in row t the sum of the rows t+1..t+horizon. The result is `horizon` rows shorter than `values`."""
    return np.asarray(sum(values[offset : len(values) - horizon + offset] for offset in range(1, horizon + 1)))


def holding_period_returns(prices: AlignedPrices, weights: Floats, horizon: int) -> Floats:
    """Return the log return that each period's holdings earned over the next `horizon` periods, without rebalancing.

    `weights` are fractions of the capital, of shape (periods, assets). The result is NaN where nothing is held, where a
    held asset is not live or has a gap within the horizon, and for the last `horizon` periods.
    """
    is_held = weights != 0
    returns = np.full(len(weights), np.nan)
    if len(weights) > horizon:
        asset_returns = np.expm1(sums_ahead(np.nan_to_num(prices.returns), horizon))
        has_gap = (is_held[:-horizon] & (sums_ahead(prices.in_gap, horizon) > 0)).any(axis=1)
        returns[:-horizon] = np.where(has_gap, np.nan, log_return((weights[:-horizon] * asset_returns).sum(axis=1)))
    return np.where(is_held.any(axis=1) & (prices.live | ~is_held).all(axis=1), returns, np.nan)
