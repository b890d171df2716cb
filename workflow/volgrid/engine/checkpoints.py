"""What a walk keeps so that it can continue, and how much of it new data leave valid."""

import pickle
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from volgrid.core.arrays import Flags
from volgrid.data.estimators import OHLC
from volgrid.engine.walk import Walk
from volgrid.models.base import Fit

# Of a log price. Vendors keep adjusted prices in single precision, so each dividend moves them all by about this.
PRICE_NOISE = 3e-7
VARIANCES = ("variance", "single", "typical")
MAX_SAVED_BYTES = 20 * 10**6
Inputs = dict[str, NDArray]


@dataclass(frozen=True)
class Checkpoint:
    """A walk, the series that it was made from, and the pickled fit in force after each refit, by the refit's row."""

    walk: Walk
    series: pd.DataFrame
    fits: dict[int, bytes]


def scale_free(columns: Inputs) -> Inputs:
    """The columns, with prices and volume in units of their first value, which a split or dividend leaves alone."""
    inputs = dict(columns)
    for group in (OHLC, ("volume",)):
        names = [name for name in group if name in inputs]
        if names and len(positive := inputs[names[-1]][inputs[names[-1]] > 0]):
            inputs |= {name: inputs[name] / positive[0] for name in names}
    return inputs


def unchanged_rows(old: Inputs, new: Inputs) -> int:
    """The count of leading rows in which every column is the same."""
    if list(old) != list(new):
        return 0
    rows = min(len(old["time"]), len(new["time"]))
    old, new = ({name: values[:rows] for name, values in inputs.items()} for inputs in (old, new))
    same = np.all([_same(name, old, new) for name in new], axis=0)
    return rows if same.all() else int(same.argmin())


def _same(name: str, old: Inputs, new: Inputs) -> Flags:
    before, after = old[name], new[name]
    if after.dtype.kind != "f":
        return np.asarray(before == after)
    if name in VARIANCES:
        moves = np.maximum(after, new.get("return", 0.0) ** 2) + new.get("typical", 0.0)
        allowed = 8 * PRICE_NOISE * np.sqrt(moves)
    else:
        allowed = 2 * PRICE_NOISE * (1.0 if name == "return" else np.abs(after))
    return np.asarray((np.abs(after - before) <= allowed) | (np.isnan(before) & np.isnan(after)))


def save_fit(fits: dict[int, bytes], row: int, fit: Fit) -> None:
    """Add a fit, and forget the oldest when they grow large. One that cannot be pickled is refitted when needed."""
    with suppress(Exception):  # Pickling runs the code of whatever a user's state holds.
        fits[row] = pickle.dumps(fit)
    # Sizes differ little within a walk, and adding them all up at every refit would be quadratic.
    while len(fits) > 1 and len(fits) * len(fits.get(row, b"")) > MAX_SAVED_BYTES:
        del fits[next(iter(fits))]


def load_fit(fits: dict[int, bytes]) -> Fit | None:
    """The latest fit, if it still opens."""
    with suppress(Exception):
        return pickle.loads(fits[max(fits)])
    return None
