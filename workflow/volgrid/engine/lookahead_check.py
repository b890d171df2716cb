"""The quick check for look-ahead, which the walk-forward loops run on each model that a user wrote.

The data after an origin are changed, and the model is asked for the same forecast again. If the forecast moves, it
used data from the future. `lookahead_audit` has the slower and fuller test of `volgrid audit`.
"""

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

# A forecast may change by this share. That allows for single precision, and is far below a leak that could matter.
MOVE_TOLERANCE = 1e-5
# Later price moves are made this many times as large, so that any use of them shows far above the tolerance.
FUTURE_FACTOR = 3.0
UNREPEATABLE = (
    "it gives other forecasts when asked again with the same data, so it cannot be tested for look-ahead; "
    "seed its random numbers in each call, as with `np.random.default_rng(0)`"
)

# What a model receives: a `History` or a `Panel`.
ModelData = TypeVar("ModelData")


class LookaheadError(VolgridError):
    """A forecast depends on data after its origin."""


def is_user_model(model: object) -> bool:
    """Return whether the model's class is defined outside volgrid, as a user's subclass of a built-in model is too."""
    return not type(model).__module__.startswith("volgrid.")


def copy_fit(fit: Fit) -> Fit:
    """Return a deep copy of a fit, or the fit itself if it cannot be copied.

    A forecast may fill a cache or advance a random generator in the fit's state. The check repeats forecasts on copies,
    since such a state would otherwise hide a leak.
    """
    with suppress(Exception):  # Copying runs the code of whatever a user's state holds.
        return deepcopy(fit)
    return fit


def with_changed_future(periods: pd.DataFrame, last_row: int, factor: float = FUTURE_FACTOR) -> pd.DataFrame:
    """Return the periods unchanged up to `last_row`, and with the later moves reversed and `factor` times as large.

    A later return r becomes -factor * r, and a later price p becomes c * (p / c) ** -factor, where c is the last
    unchanged close. Every other column of floats is multiplied by factor ** 2, as a variance would be.
    """
    past, future = periods.iloc[: last_row + 1], periods.iloc[last_row + 1 :]
    changed = {name: factor**2 * values for name, values in future.select_dtypes("float").items()}
    if "return" in future:
        changed["return"] = -factor * future["return"]
    if "close" in future:
        last_close = past["close"].iloc[-1]
        changed |= {name: last_close * (future[name] / last_close) ** -factor for name in OHLC if name in future}
    if "high" in future and "low" in future:
        changed["high"], changed["low"] = changed["low"], changed["high"]
    return pd.concat([past, future.assign(**changed)])


def history_with_changed_future(history: History, last_row: int, factor: float = FUTURE_FACTOR) -> History:
    return history.with_columns(with_changed_future(history.frame, last_row, factor))


def check_forecasts_unmoved(
    forecast: Callable[[ModelData], Any], original: ModelData, changed: ModelData, paths: Floats, message: str
) -> None:
    """Raise a `LookaheadError` with this message if `forecast` no longer begins with `paths` on the `changed` data.

    `paths` are the forecasts that it gave on the `original` data, from the origins before the change. If they do not
    even repeat on the original data, the model is random, and the error says so instead.
    """

    def differs_on(data: ModelData) -> bool:
        repeated = forecast(data)
        return repeated is not None and not np.allclose(
            repeated[: len(paths)], paths, rtol=MOVE_TOLERANCE, atol=0, equal_nan=True
        )

    if differs_on(changed):
        raise VolgridError(UNREPEATABLE) if differs_on(original) else LookaheadError(f"it looks ahead: {message}")
