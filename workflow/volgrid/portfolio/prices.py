"""The assets' returns on one calendar, which is the book's."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from volgrid.arrays import Flags, Floats, Ints
from volgrid.data.calendar import LONGEST_HOLIDAY
from volgrid.errors import VolgridError
from volgrid.times import DAY, Times, instants, is_intraday, step, weekdays

# A scenario or an outcome that leaves less than this share of the capital is taken to leave this much.
LEAST_LEFT = 1e-4


@dataclass(frozen=True)
class Prices:
    """Arrays have a row for each of the book's periods and a column for each asset.

    `returns` are log returns since the row before: 0 on the asset's holiday, and NaN before it listed or once it has
    stopped. An asset is `live` from its first price until it has had none for longer than any holiday, so that the
    flag is known at its own row. `own_periods` counts the asset's returns so far.

    A return that is not one period's is NaN too. `in_gap` marks its row, those that it spans and those after the
    last price. That is known only afterwards, so it serves to leave outcomes unscored, and no forecast may use it.
    """

    assets: list[str]
    times: Times
    returns: Floats
    live: Flags
    own_periods: Ints
    first: Times
    last: Times
    intraday: bool
    in_gap: Flags

    def names(self, chosen: Flags) -> list[str]:
        return [asset for asset, is_chosen in zip(self.assets, chosen, strict=True) if is_chosen]


def align(returns: Mapping[str, pd.Series]) -> Prices:
    """`returns` are each asset's log returns by time, from its first price on."""
    spacing, intraday = _shared_spacing(returns)
    own = [instants(series.index.to_series()) for series in returns.values()]
    times, patience = np.unique(np.concatenate(own)), max(LONGEST_HOLIDAY * DAY, 3 * spacing).to_timedelta64()
    rows = np.column_stack([np.searchsorted(its, times, side="right") - 1 for its in own])
    waited = np.column_stack([times - its[its_rows] for its, its_rows in zip(own, rows.T, strict=True)])
    live = (rows >= 0) & (waited <= patience)
    # A weekend counts only if every asset trades on it. Otherwise its moves belong to the Monday.
    kept = (weekdays(times) < 5) | (spacing != DAY) | (~live | (waited == np.timedelta64(0, "us"))).all(axis=1)
    times, rows, live = times[kept], rows[kept], live[kept]
    moves, in_gap = np.full(rows.shape, np.nan), np.zeros(rows.shape, dtype=bool)
    for i, series in enumerate(returns.values()):
        period, values = np.searchsorted(times, own[i]), series.to_numpy()
        moves[:, i] = np.bincount(period, values, len(times) + 1)[:-1]
        for row in np.flatnonzero(np.isnan(values[1:])):
            in_gap[min(period[row] + 1, period[row + 1]) : period[row + 1] + 1, i] = True
        in_gap[period[-1] + 1 :, i] = True
    moves[1:][~live[:-1]], moves[0] = np.nan, np.nan
    first, last = (np.array([its[end] for its in own]) for end in (0, -1))
    return Prices(list(returns), times, moves, live, np.maximum(rows, 0), first, last, intraday, in_gap)


def _shared_spacing(returns: Mapping[str, pd.Series]) -> tuple[pd.Timedelta, bool]:
    times = {asset: series.index.to_series() for asset, series in returns.items()}
    spacings = {asset: step(its) for asset, its in times.items()}
    shortest, longest = min(spacings, key=spacings.__getitem__), max(spacings, key=spacings.__getitem__)
    if spacings[longest] > 1.2 * spacings[shortest]:
        raise VolgridError(
            f"the periods of {longest} are longer than those of {shortest}; a portfolio needs one length of period"
        )
    return spacings[shortest], is_intraday(times[shortest])


def log_return(simple: Floats) -> Floats:
    return np.log1p(np.maximum(simple, LEAST_LEFT - 1))


def sums_ahead(values: NDArray, horizon: int) -> Floats:
    """Row t holds the sum of the rows t+1..t+horizon, for every t that has them."""
    return np.asarray(sum(values[k : len(values) - horizon + k] for k in range(1, horizon + 1)))


def outcomes(prices: Prices, weights: Floats, horizon: int) -> Floats:
    """The log return of each origin's holdings, left alone for `horizon` periods; NaN where it is not known."""
    periods, held = len(weights) - horizon, weights != 0
    found = np.full(len(weights), np.nan)
    if periods > 0:
        moves, gaps = (sums_ahead(values, horizon) for values in (np.nan_to_num(prices.returns), prices.in_gap))
        gains = log_return((weights[:periods] * np.expm1(moves)).sum(axis=1))
        found[:periods] = np.where((held[:periods] & (gaps > 0)).any(axis=1), np.nan, gains)
    return np.where(held.any(axis=1) & (prices.live | ~held).all(axis=1), found, np.nan)
