"""Find which columns a user's model reads, by withholding them."""

from collections.abc import Callable, Collection, Iterable

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.models.base import INPUT_WORDS, History

# Forecasts that a model makes without the given columns.
Probe = Callable[[Collection[str]], Floats]


def without_columns(history: History, names: Collection[str]) -> History:
    return history.of({name: values for name, values in history.columns.items() if name not in names})


def unread_columns(columns: Iterable[str], forecast: Probe, fit_and_forecast: Probe) -> set[str]:
    """Those without which the model runs, and gives the same forecasts.

    `forecast` uses a fit that exists, so it is cheap to try for each column. `fit_and_forecast` is tried for them all.
    """
    stated = [name for name in columns if name != "variance" and INPUT_WORDS.get(name, name)]
    unread = {name for name in stated if _is_unchanged(forecast, [name])}
    return unread if unread and _is_unchanged(fit_and_forecast, unread) else set()


def _is_unchanged(probe: Probe, withheld: Collection[str]) -> bool:
    try:
        return np.allclose(probe(withheld), probe(()), rtol=1e-9, atol=0, equal_nan=True)
    except Exception:  # A user's model can raise anything when a column that it reads is missing.
        return False
