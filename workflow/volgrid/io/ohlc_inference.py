"""Tell from the numbers alone which columns are the open, high, low and close, where the headers do not say.

`column_roles` and `layout` use this to read a high and a low of unknown name, to suggest `columns` for a file without a
header, and to tell the fields of one series from a table of several symbols. The functions work on `prices`, a frame of
log prices from the table's first rows, whose columns are labelled by their positions in the table.
"""

from itertools import product

import numpy as np
import pandas as pd

from volgrid.io.numbers import parse_leniently

# Real files have some bad rows, so a relation between two columns needs to hold on only this share of them.
NEARLY_ALL_SHARE = 0.9
# Absolute changes are winsorised at this quantile before they are averaged, so that a bad row cannot dominate.
WINSOR_QUANTILE = 0.9

# Two prices of one bar differ on average by at most this many typical moves of the close.
MAX_GAP_IN_MOVES = 2
# Two prices of one bar also differ by at most this much in logs, which keeps two volatile symbols at similar prices
# apart.
MAX_LOG_GAP = 0.1
# A high and a low are typically less than this many typical moves apart. Wider pairs are bands, or other series.
MAX_RANGE_IN_MOVES = 10
# A high and a low are also less than this far apart in logs, however volatile the close is.
MAX_LOG_RANGE = 0.25

# The strict test of a traded range needs this many rows.
MIN_STRICT_ROWS = 10
# A random walk's range is on average twice its absolute move. A traded range is within these multiples of the move.
TRADED_RANGE_IN_MOVES = (0.8, 5)
# A close lies anywhere in a traded range, but keeps its place between a bid and an ask, or in a band. Its position
# must change from row to row by a median of over this share of the range.
MIN_POSITION_CHANGE = 0.15

# An average price lies inside the range as an open does, but keeps to this middle part of it.
MIDDLE_OF_RANGE = (0.1, 0.9)
# An open is outside that middle part on over this share of rows.
MIN_OPENS_NEAR_ENDS_SHARE = 0.1


def log_prices(rows: list[list[str]], columns: list[int]) -> pd.DataFrame:
    """Return the logarithms of these columns of text, under the decimal mark that reads more of their cells.

    A cell that is no positive number gives NaN.
    """
    cells = pd.Series([row[i] if i < len(row) else "" for row in rows for i in columns], dtype="str")
    numbers = max((parse_leniently(cells, mark) for mark in ".,"), key=pd.Series.count)
    return pd.DataFrame(np.log(numbers.where(numbers > 0).to_numpy()).reshape(len(rows), -1), columns=columns)


def tracks_another_column(prices: pd.DataFrame, column: int) -> bool:
    """Return whether another column stays as near to `column` as the prices of one bar do, without being its copy."""
    mean_gaps = prices.drop(columns=column).sub(prices[column], axis=0).abs().mean()
    largest_gap = min(MAX_GAP_IN_MOVES * _typical_size(prices[column].diff()), MAX_LOG_GAP)
    return bool(mean_gaps.between(0, largest_gap, inclusive="right").any())


def are_ohlc(prices: pd.DataFrame) -> bool:
    """Return whether four columns can be the open, high, low and close, in that order.

    On most rows the open or the close must lie within the range, and the range must be narrow.
    """
    opens, highs, lows, closes = prices.dropna().to_numpy().T
    is_inside = ((lows <= opens) & (opens <= highs)) | ((lows <= closes) & (closes <= highs))
    return bool(2 * is_inside.sum() > len(is_inside) and np.median(highs - lows) < MAX_LOG_RANGE)


def find_ohlc(prices: pd.DataFrame, known: dict[str, int], strict: bool) -> dict[str, int]:
    """Return the column of each price role, or an empty dictionary if no two columns are a high and a low.

    The high and the low are the narrowest pair of columns that enclose the close. `known` holds the roles that the
    headers already give. With `strict`, the range must also behave as a traded range does, unlike a bid and an ask or a
    band around the price. The result has an open only if the open is known, or exactly one column behaves like an open.
    """
    if strict and len(prices) < MIN_STRICT_ROWS:
        return {}
    free = [i for i in prices if i not in known.values()]
    for close in [known["close"]] if "close" in known else free:
        for high, low in _enclosing_pairs(prices, close, known, free):
            if not strict or _is_traded_range(prices[close], prices[high], prices[low]):
                ohlc = known | {"high": high, "low": low, "close": close}
                opens = [i for i in free if i not in ohlc.values() and _behaves_like_open(prices, i, ohlc)]
                if "open" in known or len(opens) != 1:
                    return ohlc
                # If neither is named, the close is taken to stand to the right of the open.
                return ohlc | ({"open": opens[0]} if "close" in known else {"open": close, "close": opens[0]})
    return {}


def _enclosing_pairs(prices: pd.DataFrame, close: int, known: dict[str, int], free: list[int]) -> list[tuple[int, int]]:
    """Return the pairs of columns that could be the high and the low of `close`, narrowest first."""
    gaps = prices[[i for i in free if i != close]].sub(prices[close], axis=0)
    highs = [known["high"]] if "high" in known else [i for i in gaps if _nearly_all(gaps[i].dropna() >= 0)]
    lows = [known["low"]] if "low" in known else [i for i in gaps if _nearly_all(gaps[i].dropna() <= 0)]
    ranges = {(high, low): _typical_size(prices[high] - prices[low]) for high, low in product(highs, lows)}
    widest = np.fmin(MAX_LOG_RANGE, MAX_RANGE_IN_MOVES * _typical_size(prices[close].diff()))
    pairs = [
        pair
        for pair, width in ranges.items()
        if 0 < width < widest and not any(_nearly_all(prices[i] == prices[close]) for i in pair)
    ]
    return sorted(pairs, key=lambda pair: ranges[pair])


def _is_traded_range(close: pd.Series, high: pd.Series, low: pd.Series) -> bool:
    narrowest, widest = (multiple * _typical_size(close.diff()) for multiple in TRADED_RANGE_IN_MOVES)
    position_change = _position_in_range(close, high, low).diff().abs().median()
    return bool(narrowest < _typical_size(high - low) < widest and position_change > MIN_POSITION_CHANGE)


def _behaves_like_open(prices: pd.DataFrame, column: int, ohlc: dict[str, int]) -> bool:
    """Return whether a column lies within the range, is sometimes near its ends, and is no copy of the close."""
    positions = _position_in_range(prices[column], prices[ohlc["high"]], prices[ohlc["low"]])
    return bool(
        _nearly_all(positions.between(0, 1))
        and (~positions.between(*MIDDLE_OF_RANGE)).mean() > MIN_OPENS_NEAR_ENDS_SHARE
        and not _nearly_all(prices[column] == prices[ohlc["close"]])
    )


def are_swapped(opens: pd.Series, closes: pd.Series) -> bool:
    """Return whether two columns of log prices, oldest first, fit better with their roles exchanged.

    A true open is nearer to the previous close than a close is to the previous open.
    """
    return _typical_size(opens - closes.shift()) > _typical_size(closes - opens.shift())


def _position_in_range(price: pd.Series, high: pd.Series, low: pd.Series) -> pd.Series:
    """Return (price - low) / (high - low) for the rows that have a range: 0 at the low, and 1 at the high."""
    return ((price - low) / (high - low))[high > low].dropna()


def _typical_size(changes: pd.Series) -> float:
    """Return the winsorised mean of the absolute changes."""
    sizes = changes.abs()
    return float(sizes.clip(upper=sizes.quantile(WINSOR_QUANTILE)).mean())


def _nearly_all(flags: pd.Series) -> bool:
    return bool(flags.mean() >= NEARLY_ALL_SHARE)
