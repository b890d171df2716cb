"""The quick look-ahead test that runs within the walk of every model that a user wrote."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.arrays import Floats, Ints
from volgrid.errors import VolgridError
from volgrid.io.names import PRICES
from volgrid.models.base import Fit, History
from volgrid.times import show_time

# Wide enough for single precision, and far below what a leak needs to matter.
TOLERANCE = 1e-5
UNREPEATABLE = (
    "it gives other forecasts when asked again with the same data, so it cannot be tested for look-ahead; "
    "seed its random numbers in each call, as with `np.random.default_rng(0)`"
)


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
        changed |= {name: close * (future[name] / close) ** -factor for name in PRICES if name in future}
    if "high" in future and "low" in future:
        changed["high"], changed["low"] = changed["low"], changed["high"]
    return pd.concat([past, future.assign(**changed)])


def refuse_peeking(
    forecast: Callable[[History], Floats | None], history: History, origins: Ints, paths: Floats
) -> None:
    """Raise if `paths` move when the periods after their origin do, or do not repeat on the same data."""

    def moved(seen: History, count: int) -> bool:
        again = forecast(seen)
        return again is not None and not np.allclose(again[:count], paths[:count], TOLERANCE, 0, equal_nan=True)

    if len(origins) < 2:
        return
    # A median or a maximum of later periods may follow only a fall, or only a rise.
    for count, factor in ((1, 3.0), ((len(origins) + 1) // 2, 1 / 3)):
        last = int(origins[count - 1])
        other = replace(history, frame=with_another_future(history.frame, last, factor))
        if moved(other, count):
            if moved(history, count):
                raise VolgridError(UNREPEATABLE)
            when = show_time(history.frame["time"].iloc[last]) if "time" in history.frame else f"row {last}"
            raise Peeking(
                f"it looks ahead: a forecast made by {when} moved when later data were changed. "
                "The row for an origin may use only the rows up to it"
            )
