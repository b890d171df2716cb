"""FIGARCH(1,d,1), estimated by arch: h' = omega / (1 - beta) + a weighted sum of the last 1,000 squared shocks."""

from typing import Any

import numpy as np
from pydantic import Field

from volgrid.arrays import Floats, Ints
from volgrid.models.arch_model import ArchModel, Estimate, State
from volgrid.models.base import Fit, History

LAGS = 1000


class Figarch(ArchModel):
    """GARCH whose shocks fade slowly (Baillie, Bollerslev and Mikkelsen 1996), scaled to the estimator."""

    refit_seconds = 0.025

    refit_every: int = Field(63, ge=1, description="Periods between refits.")

    def process(self, history: History) -> Any:
        from arch.univariate import FIGARCH

        return FIGARCH(1, 1, truncation=LAGS)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        return self.finished(State(self.search(history, previous)), history)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        from arch.univariate.recursions import figarch_weights

        estimate: Estimate = fit.state.estimate
        p, steps, first = estimate.standard, history.max_horizon, origins.min()
        weights = np.append(figarch_weights(np.array([p["phi"], p["d"], p["beta"]]), 1, 1, LAGS), np.zeros(steps))
        squares = np.concatenate([np.full(LAGS - 1, estimate.backcast), estimate.residuals(history) ** 2])
        paths = np.empty((len(origins), steps))
        for step in range(steps):
            known = np.convolve(squares[first : origins.max() + LAGS], weights[step : step + LAGS], "valid")
            # A squared shock still to come has its own period's variance as its mean.
            to_come = paths[:, :step] @ weights[:step][::-1]
            paths[:, step] = p["omega"] / (1 - p["beta"]) + known[origins - first] + to_come
        return estimate.ratio * estimate.sd**2 * paths
