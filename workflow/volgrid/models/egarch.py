"""EGARCH(1,1), estimated by arch: log h' = omega + alpha (|z| - sqrt(2 / pi)) + gamma z + beta log h."""

from dataclasses import replace
from typing import Any

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.bounded import bounded_mean
from volgrid.models.arch_model import LEEWAY, ArchModel, State
from volgrid.models.base import Fit, History
from volgrid.models.smoothing import revert


class Egarch(ArchModel):
    """GARCH for the log variance, with a separate effect of a shock's sign (Nelson 1991), scaled to the estimator."""

    refit_seconds = 0.012

    def process(self, history: History) -> Any:
        from volgrid.models.arch_processes import EgarchProcess

        return EgarchProcess(1, 1, 1)

    def raw(self, standard: dict[str, float], sd: float, history: History) -> dict[str, float]:
        omega = standard["omega"] + (1 - standard["beta"]) * np.log(sd**2)
        return standard | {"mu": standard["mu"] * sd, "omega": omega}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        estimate = self.search(history, previous)
        p, z = estimate.standard, self.shocks(estimate, history)
        # The mean of h is exp(mean of log h) times E exp(weight * news) for each shock still to come. Under
        # Student's t that expectation is infinite, so it is taken over the training residuals.
        news = np.minimum(p["alpha"] * (np.abs(z) - np.sqrt(2 / np.pi)) + p["gamma"] * z, np.log(LEEWAY))
        weights = p["beta"] ** np.arange(history.max_horizon - 1)
        factors = np.cumprod([1.0, *bounded_mean(np.exp(weights[:, None] * news))])
        # An error in log h is multiplied by this each period. Unless it fades, the fit is useless after its window.
        carried = np.abs(p["beta"] - (p["alpha"] * np.abs(z) + p["gamma"] * z) / 2)
        stable = bool(np.log(np.maximum(carried, 1e-12)).mean() < 0)
        return self.finished(State(replace(estimate, converged=estimate.converged and stable), factors), history)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        estimate, factors = fit.state.estimate, fit.state.shocks
        following, p = self.filtered(estimate, history)[origins + 1], estimate.standard
        logs = revert(np.log(following), p["omega"], p["beta"], history.max_horizon)
        return estimate.ratio * estimate.sd**2 * np.exp(logs) * factors
