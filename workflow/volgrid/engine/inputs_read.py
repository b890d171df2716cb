"""Find which columns of a series a user's model really reads, by withholding them and comparing its forecasts.

A user's model receives every column by default. The walk-forward loops call this so that the table
`specifications` lists only the inputs that the model uses.
"""

from collections.abc import Callable, Collection, Iterable

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.models.base import History
from volgrid.models.input_names import INPUT_WORDS

# Forecasts within this relative difference are the same but for rounding.
SAME_FORECAST_TOLERANCE = 1e-9

# A function that takes the names of the columns to withhold, and returns the model's forecasts without them.
ForecastWithout = Callable[[Collection[str]], Floats]


def without_columns(history: History, names: Collection[str]) -> History:
    return history.with_columns({name: values for name, values in history.columns.items() if name not in names})


def unread_columns(columns: Iterable[str], forecast: ForecastWithout, fit_and_forecast: ForecastWithout) -> set[str]:
    """Return the columns without which the model still runs and gives the same forecasts.

    `forecast` uses an existing fit, so it is cheap enough to try for each column. A column may matter only to the fit,
    so `fit_and_forecast` is then tried without all the candidates at once. If that differs, none is unread.
    """
    # The variance is always an input. A column that `INPUT_WORDS` gives no name is never listed, so it needs no test.
    listed = [name for name in columns if name != "variance" and INPUT_WORDS.get(name, name)]
    candidates = {name for name in listed if _is_same_without(forecast, [name])}
    return candidates if candidates and _is_same_without(fit_and_forecast, candidates) else set()


def _is_same_without(forecast: ForecastWithout, withheld: Collection[str]) -> bool:
    try:
        return np.allclose(forecast(withheld), forecast(()), rtol=SAME_FORECAST_TOLERANCE, atol=0, equal_nan=True)
    except Exception:  # A user's model can raise anything when a column that it reads is missing.
        return False
