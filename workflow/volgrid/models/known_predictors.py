"""Which predictors a window can use, when some start later than the asset."""

from collections.abc import Iterable

import numpy as np

from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.errors import VolgridError
from volgrid.models.base import History

# A predictor that starts within a window is used once it has this many periods, plus the horizon.
LEAST_KNOWN = 250
LEFT_OUT = f"A predictor was left out of the fits that had fewer than {LEAST_KNOWN} periods of it, plus the horizon."


def predictor_names(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if name.startswith(PREDICTOR_PREFIX)]


def required_predictors(columns: Iterable[str]) -> list[str]:
    if names := predictor_names(columns):
        return names
    raise VolgridError("it needs `predictors`; add one to the study or the asset, or remove the model")


def first_rows(history: History) -> dict[str, int]:
    """For each predictor, the row from which it has values."""
    missing = {name: np.isnan(history.column(name)) for name in predictor_names(history.columns)}
    return {name: len(history) if flags.all() else int(flags.argmin()) for name, flags in missing.items()}


def usable(history: History) -> dict[str, int]:
    """The `first_rows` of the predictors that this window can use."""
    latest = max(len(history) - LEAST_KNOWN - history.max_horizon, 0)
    return {name: row for name, row in first_rows(history).items() if row <= latest}


def note_on(history: History) -> str:
    return LEFT_OUT if len(usable(history)) < len(first_rows(history)) else ""
