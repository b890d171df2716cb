"""The quick look-ahead test that runs within the walk of every model that a user wrote."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.data.estimators import OHLC
from volgrid.models.base import Fit, History

# Wide enough for single precision, and far below what a leak needs to matter.
TOLERANCE = 1e-5
UNREPEATABLE = (
    "it gives other forecasts when asked again with the same data, so it cannot be tested for look-ahead; "
    "seed its random numbers in each call, as with `np.random.default_rng(0)`"
)

Seen = TypeVar("Seen")


class Peeking(VolgridError):
    """A forecast depends on data after its origin."""


def is_own(model: object) -> bool:
    return not type(model).__module__.startswith("volgrid.")


def untouched(fit: Fit) -> Fit:
    """A copy, so that a cache or a random generator in the state cannot make one forecast hide what the next reads."""
    with suppress(Exception):  # Copying runs the code of whatever a user's state holds.
        return deepcopy(fit)
    return fit


def with_another_future(periods: pd.DataFrame, last: int, factor: float = 3.0) -> pd.DataFrame:
    """The same periods up to row `last`, and after it moves `factor` times as large, in the other direction."""
    past, future = periods.iloc[: last + 1], periods.iloc[last + 1 :]
    changed = {name: factor**2 * values for name, values in future.select_dtypes("float").items()}
    if "return" in future:
        changed["return"] = -factor * future["return"]
    if "close" in future:
        close = past["close"].iloc[-1]
        changed |= {name: close * (future[name] / close) ** -factor for name in OHLC if name in future}
    if "high" in future and "low" in future:
        changed["high"], changed["low"] = changed["low"], changed["high"]
    return pd.concat([past, future.assign(**changed)])


def after_another_future(history: History, last: int, factor: float = 3.0) -> History:
    return history.of(with_another_future(history.frame, last, factor))


def refuse_moved(forecast: Callable[[Seen], Any], seen: Seen, changed: Seen, paths: Floats, fault: str) -> None:
    """Raise if the first `paths` move on data with a `changed` future, or do not repeat on the same data."""

    def moves(data: Seen) -> bool:
        again = forecast(data)
        return again is not None and not np.allclose(again[: len(paths)], paths, TOLERANCE, 0, equal_nan=True)

    if moves(changed):
        raise VolgridError(UNREPEATABLE) if moves(seen) else Peeking(f"it looks ahead: {fault}")
