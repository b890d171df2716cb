"""Tell from the numbers alone which columns make bars, for files whose headers do not say."""

from itertools import product

import numpy as np
import pandas as pd

from volgrid.io.numbers import parse_leniently

FEWEST_ROWS = 10
# Real files have some bad rows.
NEARLY_ALL = 0.9


def log_prices(body: list[list[str]], columns: list[int]) -> pd.DataFrame:
    """These columns' logarithms, under the decimal mark that reads more of them."""
    cells = pd.Series([row[i] if i < len(row) else "" for row in body for i in columns], dtype="str")
    numbers = max((parse_leniently(cells, mark) for mark in ".,"), key=lambda values: values.count())
    return pd.DataFrame(np.log(numbers.where(numbers > 0).to_numpy()).reshape(len(body), -1), columns=columns)


def moves_with_another(prices: pd.DataFrame, column: int) -> bool:
    """Whether some column stays as near to this one as the prices of one bar do."""
    gaps = prices.drop(columns=column).sub(prices[column], axis=0).abs().mean()
    return bool(gaps.between(0, min(2 * _usual(prices[column].diff()), 0.1), "right").any())


def find_bars(prices: pd.DataFrame, known: dict[str, int], strict: bool) -> dict[str, int]:
    """`known`, with the columns that bound a close as its high and low, and its open. Empty if there are none.

    With `strict`, the range must also behave as a traded one does, unlike a bid and ask, or a band around the price.
    Where the close is not known either, it is taken to stand to the right of the open.
    """
    if strict and len(prices) < FEWEST_ROWS:
        return {}
    free = [i for i in prices if i not in known.values()]
    for close in [known["close"]] if "close" in known else free:
        gaps = prices[[i for i in free if i != close]].sub(prices[close], axis=0)
        highs = [known["high"]] if "high" in known else [i for i in gaps if _mostly(gaps[i].dropna() >= 0)]
        lows = [known["low"]] if "low" in known else [i for i in gaps if _mostly(gaps[i].dropna() <= 0)]
        ranges = {(high, low): _usual(prices[high] - prices[low]) for high, low in product(highs, lows)}
        widest = np.fmin(0.25, 10 * _usual(prices[close].diff()))
        moved = [pair for pair in ranges if 0 < ranges[pair] < widest and not _repeats(prices, close, pair)]
        for high, low in sorted(moved, key=lambda pair: ranges[pair]):
            if not strict or _is_traded(prices[close], prices[high], prices[low]):
                rest = [i for i in free if i not in (close, high, low)]
                return _with_open(prices, known | {"high": high, "low": low, "close": close}, rest, "close" in known)
    return {}


def _with_open(prices: pd.DataFrame, bars: dict[str, int], free: list[int], close_known: bool) -> dict[str, int]:
    high, low = prices[bars["high"]], prices[bars["low"]]
    places = {i: _place(prices[i], high, low) for i in free if not _repeats(prices, bars["close"], (i,))}
    # An average price also lies inside the range, but keeps away from its ends.
    opens = [
        i for i, place in places.items() if _mostly(place.between(0, 1)) and (~place.between(0.1, 0.9)).mean() > 0.1
    ]
    if "open" in bars or len(opens) != 1:
        return bars
    return bars | ({"open": opens[0]} if close_known else {"open": bars["close"], "close": opens[0]})


def opens_after(prices: pd.DataFrame, open_: int, close: int) -> bool:
    """Whether, in rows from oldest to newest, the first column carries on from the second one's previous row."""
    return not _usual(prices[open_] - prices[close].shift()) > _usual(prices[close] - prices[open_].shift())


def _is_traded(close: pd.Series, high: pd.Series, low: pd.Series) -> bool:
    """A random walk's range is twice its move on average, and it ends anywhere in that range."""
    move = _usual(close.diff())
    return bool(0.8 * move < _usual(high - low) < 5 * move and _place(close, high, low).diff().abs().median() > 0.15)


def _place(price: pd.Series, high: pd.Series, low: pd.Series) -> pd.Series:
    return ((price - low) / (high - low))[high > low].dropna()


def _repeats(prices: pd.DataFrame, column: int, others: tuple[int, ...]) -> bool:
    return any(_mostly(prices[column] == prices[other]) for other in others)


def _usual(changes: pd.Series) -> float:
    size = changes.abs()
    return float(size.clip(upper=size.quantile(0.9)).mean())


def _mostly(holds: pd.Series) -> bool:
    return bool(holds.mean() >= NEARLY_ALL)
