"""The assets' returns on one calendar, which is the book's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.times import DAY, Times, instants, is_intraday, step, weekdays
from volgrid.data.calendar import LONGEST_HOLIDAY

# A scenario or an outcome that leaves less than this share of the capital is taken to leave this much.
LEAST_LEFT = 1e-4
LEAST_FOR_SPACING = 20
Key = TypeVar("Key")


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

    @property
    def listed(self) -> Flags:
        return self.times[:, None] >= self.first

    def names(self, chosen: Flags) -> list[str]:
        return [asset for asset, is_chosen in zip(self.assets, chosen, strict=True) if is_chosen]


def align(returns: Mapping[str, pd.Series], calendar: Times | None = None) -> Prices:
    """`returns` are each asset's log returns by time, from its first price on. The `calendar` is theirs by default."""
    own = [instants(series.index.to_series()) for series in returns.values()]
    times = calendar_of(list(returns.values())) if calendar is None else calendar
    spacing, intraday = step(pd.Series(times)), is_intraday(pd.Series(times))
    rows, _, live = _latest_rows(own, times, spacing)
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


def _latest_rows(own: Sequence[Times], times: Times, spacing: pd.Timedelta) -> tuple[Ints, Flags, Flags]:
    """By time and asset: its latest row or -1, whether that is of this very time, and whether the asset is live."""
    rows = np.column_stack([np.searchsorted(its, times, side="right") - 1 for its in own])
    waited = np.column_stack([times - its[its_rows] for its, its_rows in zip(own, rows.T, strict=True)])
    patience = max(LONGEST_HOLIDAY * DAY, 3 * spacing).to_timedelta64()
    return rows, waited == np.timedelta64(0, "us"), (rows >= 0) & (waited <= patience)


def calendar_of(returns: Sequence[pd.Series]) -> Times:
    """Every time at which one of the assets has a price. A weekend counts only if all of them trade on it."""
    own = [instants(series.index.to_series()) for series in returns]
    if len(own) == 1:
        return own[0]
    times, spacing = np.unique(np.concatenate(own)), min(spacings(dict(enumerate(returns))).values())
    _, is_priced, live = _latest_rows(own, times, spacing)
    return np.asarray(times[(weekdays(times) < 5) | (spacing != DAY) | (~live | is_priced).all(axis=1)])


def spacings(returns: Mapping[Key, pd.Series]) -> dict[Key, pd.Timedelta]:
    """The length of each asset's periods. A few rows do not show it, so those count only if there are no others."""
    known = {key: series for key, series in returns.items() if len(series) >= LEAST_FOR_SPACING} or returns
    return {key: step(series.index.to_series()) for key, series in known.items()}


def slower_assets(returns: Mapping[str, pd.Series]) -> dict[str, str]:
    """Those whose periods are longer than another's, with the reason that they cannot be held beside it."""
    own = spacings(returns)
    shortest = min(own, key=own.__getitem__, default="")
    reason = "the periods of {} are longer than those of {}; a portfolio needs one length of period"
    return {asset: reason.format(asset, shortest) for asset in own if own[asset] > 1.2 * own[shortest]}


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
