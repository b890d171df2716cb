"""Small numerical helpers that several model families use when they fit."""

from typing import TYPE_CHECKING

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.core.winsorising import winsorised_mean

if TYPE_CHECKING:
    from volgrid.models.base import History


def round_to_step(values: Floats, step: float) -> Floats:
    """Round to the nearest multiple of `step`, which should be a small power of two.

    When a dividend rescales all earlier prices, their returns change in the last bits. An optimiser or a tree can
    magnify that into a different forecast, so models round their inputs first.
    """
    return np.round(values / step) * step


def estimator_ratio(history: "History") -> float:
    """Return mean(estimator) / mean(squared return) over a training window, with both means winsorised.

    A model of close-to-close returns multiplies its variances by this ratio to forecast the estimator, which may
    leave out the overnight move, for instance.
    """
    return float(winsorised_mean(history.variance) / winsorised_mean(history.returns**2))
