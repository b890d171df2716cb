"""APARCH(1,1), estimated by arch. With s = h^(delta / 2): s' = omega + (alpha (|z| - gamma z)^delta + beta) s."""

from typing import Any

import numpy as np
from pydantic import Field

from volgrid.arrays import Floats, Ints
from volgrid.bounded import bounded
from volgrid.models.arch_model import ArchModel, State
from volgrid.models.base import Fit, History

# The log variances, relative to the window's, from which means are worked out.
GRID = np.linspace(-16, 16, 97)
BINS = 100


class Aparch(ArchModel):
    """Asymmetric GARCH for a fitted power of volatility (Ding, Granger and Engle 1993), scaled to the estimator."""

    refit_seconds = 0.035

    refit_every: int = Field(63, ge=1, description="Periods between refits.")

    def process(self, history: History) -> Any:
        from arch.univariate import APARCH

        return APARCH(1, 1, 1)

    def raw(self, standard: dict[str, float], sd: float, history: History) -> dict[str, float]:
        return standard | {"mu": standard["mu"] * sd, "omega": standard["omega"] * sd ** standard["delta"]}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        estimate = self.search(history, previous)
        p, z = estimate.standard, self.shocks(estimate, history)
        sizes = np.sqrt(bounded(z**2)) * (1 - p["gamma"] * np.sign(z))
        # What multiplies s: its mean in each bin of the shocks' sizes, and that bin's probability.
        counts, sums = np.histogram(sizes, BINS)[0], np.histogram(sizes, BINS, weights=sizes ** p["delta"])[0]
        growth = p["beta"] + p["alpha"] * sums[counts > 0] / counts[counts > 0]
        return self.finished(State(estimate, np.array([growth, counts[counts > 0] / len(z)])), history)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """The mean of h is no power of the mean of s. Its mean k steps from a state is the mean, over the next
        shock, of its mean k - 1 steps from the state that follows."""
        from scipy.interpolate import CubicSpline

        estimate, (growth, chances) = fit.state.estimate, fit.state.shocks
        omega, power = estimate.standard["omega"], estimate.standard["delta"] / 2
        successors = np.maximum(omega + np.outer(np.exp(power * GRID), growth), np.finfo(float).tiny)
        successors = np.clip(np.log(successors) / power, GRID[0], GRID[-1])
        following = np.clip(np.log(self.filtered(estimate, history)[origins + 1]), GRID[0], GRID[-1])
        log_means, logs = GRID, []
        for _ in range(history.max_horizon):
            curve = CubicSpline(GRID, log_means)
            logs.append(curve(following))
            log_means = np.log(np.exp(curve(successors)) @ chances)
        return estimate.ratio * estimate.sd**2 * np.exp(np.transpose(logs))
