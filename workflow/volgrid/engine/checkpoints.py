"""What lets a walk (one model's walk-forward run on one series) resume on new data without repeating its fits.

The walk-forward loops collect their fits in a `FitSequence`, and return them pickled in a checkpoint, which
`pipeline.walk_cache` saves. On the next run, `count_matching_rows` says up to which row those fits are still valid.
"""

import pickle
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from volgrid.core.arrays import Flags
from volgrid.core.errors import VolgridError
from volgrid.data.estimators import OHLC
from volgrid.engine.walk import Refit, Walk
from volgrid.models.base import Fit, Model

# The rounding error of a log price. Vendors keep adjusted prices in single precision, so each new dividend moves all
# earlier log prices by about this much.
LOG_PRICE_NOISE = 3e-7
# A return is the difference of two log prices, so it has up to twice their error.
RETURN_NOISE = 2 * LOG_PRICE_NOISE
# The error of a variance, per unit of volatility. A squared return r^2 is off by up to 2 |r| RETURN_NOISE, and this
# allows twice as much.
VARIANCE_NOISE = 4 * RETURN_NOISE
# The columns in units of variance: the estimator, its value in the single period, and its recent median.
VARIANCE_COLUMNS = ("variance", "single", "typical")
# The limit on one walk's pickled fits. A higher limit takes more disk, but lets a walk resume after older changes.
MAX_PICKLED_BYTES = 20 * 10**6


@dataclass(frozen=True)
class Checkpoint:
    """A walk, the series that it was made from, and the pickled fit in force after each recent refit, by its row."""

    walk: Walk
    series: pd.DataFrame
    fits: dict[int, bytes]


@dataclass
class FitSequence:
    """The fits that a walk has made so far.

    Attributes
    ----------
    fit
        The fit in force, which makes the forecasts until the next refit.
    records
        The diagnostics of each refit.
    pickled
        The fit in force after each recent refit, by the refit's row or, for a panel model, its number.
    """

    fit: Fit | None = None
    records: list[Refit] = field(default_factory=list)
    pickled: dict[int, bytes] = field(default_factory=dict)

    @property
    def last_failed(self) -> bool:
        return bool(self.records) and not self.records[-1].converged

    @property
    def _converged_fit(self) -> Fit | None:
        return self.fit if self.fit and self.fit.converged else None

    def refit(self, model: Model, window: Any, row: int, cold_start: bool = False) -> Fit:
        """Fit the model on a `History` or a `Panel`, starting from the last good fit. Return the fit in force."""
        return self.add(model.fit(window, None if cold_start else self._converged_fit), row)

    def add(self, attempt: Fit, row: int) -> Fit:
        """Record a refit, and return the fit in force. Without convergence, any last good fit stays in force."""
        if not isinstance(attempt, Fit):
            raise VolgridError(f"fit must return a Fit, not {type(attempt).__name__}")
        fit = self.fit = attempt if attempt.converged else self._converged_fit or attempt
        # A user's state can raise anything when it is pickled. Such a fit is made again when it is needed.
        with suppress(Exception):
            self.pickled[row] = pickle.dumps(fit)
        # Drop the oldest fits over the limit. All are taken to be as large as the newest, since sizes differ little,
        # and adding them up at every refit would take quadratic time.
        while len(self.pickled) > 1 and len(self.pickled) * len(self.pickled.get(row, b"")) > MAX_PICKLED_BYTES:
            del self.pickled[next(iter(self.pickled))]
        self.records.append(
            Refit(
                row,
                converged=bool(attempt.converged),
                note=fit.note,
                parameters={name: float(value) for name, value in fit.parameters.items()},
                curves={} if self.records else fit.curves,
                is_reliable=fit.is_reliable,
                is_pretrained=fit.is_pretrained,
            )
        )
        return fit


def unpickle_latest_fit(pickled: dict[int, bytes]) -> Fit | None:
    """Return the fit with the highest key, or None if there is none or it can no longer be unpickled."""
    with suppress(Exception):
        return pickle.loads(pickled[max(pickled)])
    return None


def count_matching_rows(old_columns: Mapping[str, ArrayLike], new_columns: Mapping[str, ArrayLike]) -> int:
    """Count the leading rows in which two versions of a series agree in every column.

    A vendor's adjustment of past prices and volume for a new split or dividend does not count as a change.
    """
    if list(old_columns) != list(new_columns):
        return 0
    old, new = _scale_free(old_columns), _scale_free(new_columns)
    row_count = min(len(old["time"]), len(new["time"]))
    old = {name: values[:row_count] for name, values in old.items()}
    new = {name: values[:row_count] for name, values in new.items()}
    agrees = np.all([_agrees_within_rounding(name, old, new) for name in new], axis=0)
    return row_count if agrees.all() else int(agrees.argmin())


def _scale_free(columns: Mapping[str, ArrayLike]) -> dict[str, NDArray]:
    """Return the columns, with prices in units of the first close and volume in units of its first positive value."""
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    for group in (OHLC, ("volume",)):
        names = [name for name in group if name in arrays]
        reference = arrays[names[-1]] if names else np.empty(0)
        positive = reference[reference > 0]
        if len(positive):
            arrays |= {name: arrays[name] / positive[0] for name in names}
    return arrays


def _agrees_within_rounding(name: str, old: Mapping[str, NDArray], new: Mapping[str, NDArray]) -> Flags:
    """Flag the rows in which one column differs by no more than the rounding of prices can explain."""
    before, after = old[name], new[name]
    if after.dtype.kind != "f":
        return np.asarray(before == after)
    if name in VARIANCE_COLUMNS:
        # The error grows with the price's move, which can exceed what the estimator shows. Adding the typical variance
        # keeps the tolerance above zero in a flat period.
        squared_move = np.maximum(after, new.get("return", 0.0) ** 2) + new.get("typical", 0.0)
        tolerance = VARIANCE_NOISE * np.sqrt(squared_move)
    else:
        # The tolerance is absolute for a return, and relative for any other column.
        tolerance = RETURN_NOISE * (1.0 if name == "return" else np.abs(after))
    return np.asarray((np.abs(after - before) <= tolerance) | (np.isnan(before) & np.isnan(after)))
