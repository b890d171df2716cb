"""HAR with the asset's predictors as further regressors."""

from collections.abc import Sequence

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.models.base import Coefficient, History
from volgrid.models.har import Har, LogHar
from volgrid.models.known_predictors import LEAST_KNOWN, first_rows, note_on, required_predictors, usable


class HarX(Har):
    """HAR plus the latest value of each of the asset's `predictors`."""

    refit_seconds = 3e-5

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *required_predictors(available)]

    def regressors(self, history: History) -> dict[str, Floats]:
        return super().regressors(history) | {name: np.nan_to_num(history.column(name)) for name in first_rows(history)}

    def note(self, history: History) -> str:
        return note_on(history)

    def solve(self, history: History, x: Floats, starts: Ints, ends: Ints) -> tuple[Floats, Floats]:
        """Each window takes the predictors that it can use, and the rows in which it has them all."""
        firsts = np.array(list(first_rows(history).values()))
        # `starts` are past the warm-up.
        latest = np.maximum(ends + 1 - LEAST_KNOWN - history.max_horizon, starts - self.warmup)
        used = firsts <= latest[:, None]
        coefficients = np.empty((len(ends), history.max_horizon, x.shape[1]))
        corrections = np.empty(coefficients.shape[:2])
        for choice in np.unique(used, axis=0):
            windows = (used == choice).all(axis=1)
            kept = np.concatenate([np.ones(x.shape[1] - len(choice)), choice])
            later = np.maximum(starts[windows], firsts[choice].max(initial=0))
            coefficients[windows], corrections[windows] = super().solve(history, x * kept, later, ends[windows])
        return coefficients, corrections

    def coefficients(self, history: History) -> list[Coefficient]:
        rows = usable(history)
        unused = first_rows(history).keys() - rows.keys()
        regressors = {name: values for name, values in self.regressors(history).items() if name not in unused}
        return self.regression(history, regressors, max([self.warmup, *rows.values()]))


class LogHarX(HarX, LogHar):
    """Log HAR plus the latest value of each of the asset's `predictors`."""

    refit_seconds = 1e-4
