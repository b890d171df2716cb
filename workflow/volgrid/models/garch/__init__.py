"""The textbook GARCH models. Each supplies its variance recursion, and `arch_model` fits it."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from volgrid.arrays import Floats, Ints
from volgrid.bounded import bounded, bounded_mean
from volgrid.models.base import Fit, History, RefitEvery
from volgrid.models.garch.arch_model import LEEWAY, SHOCKS, ArchModel, Distribution, Estimate, State
from volgrid.models.smoothing import recurse, revert


class Garch(ArchModel):
    """GARCH(1,1) with a constant mean (Bollerslev 1986), scaled to the estimator."""

    refit_seconds = 0.006
    asymmetric: ClassVar[bool] = False

    def process(self, history: History) -> Any:
        from arch.univariate import GARCH

        return GARCH(1, int(self.asymmetric), 1)

    def warm_start(self, previous: Fit, sd: float) -> dict[str, float]:
        p = {name: value for name, value in previous.parameters.items() if name != "persistence"}
        return p | {"mu": p["mu"] / sd, "omega": p["omega"] / sd**2}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        fit = self.finished(State(self.search(history, previous)), history)
        p = fit.parameters
        # The share of the variance that falls supply.
        falls = 0.5
        if self.distribution == "skewed_t":
            shape = [p["eta"], np.clip(p["lambda"], -0.999, 0.999)]
            falls = self.shock_distribution().partial_moment(2, 0.0, shape)
        return replace(fit, parameters=p | {"persistence": p["alpha"] + p.get("gamma", 0) * falls + p["beta"]})

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        estimate: Estimate = fit.state.estimate
        p = fit.parameters
        shocks = history.returns - p["mu"]
        news = p["omega"] + (p["alpha"] + p.get("gamma", 0) * (shocks < 0)) * shocks**2
        following = recurse(np.concatenate([[estimate.first_variance], news]), p["beta"])[1:]
        return estimate.ratio * revert(following[origins], p["omega"], p["persistence"], history.max_horizon)


class GjrGarch(Garch):
    """GARCH in which a fall raises the variance more than a rise (Glosten, Jagannathan and Runkle 1993)."""

    asymmetric = True

    distribution: Distribution = Field("t", description=SHOCKS)


class Egarch(ArchModel):
    """GARCH for the log variance, with a separate effect of a shock's sign (Nelson 1991), scaled to the estimator."""

    refit_seconds = 0.012

    def process(self, history: History) -> Any:
        from volgrid.models.garch.arch_processes import EgarchProcess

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


# The log variances, relative to the window's, from which means are worked out.
GRID = np.linspace(-16, 16, 97)
BINS = 100


class Aparch(ArchModel):
    """Asymmetric GARCH for a fitted power of volatility (Ding, Granger and Engle 1993), scaled to the estimator."""

    refit_seconds = 0.035

    refit_every: RefitEvery = 63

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


LAGS = 1000


class Figarch(ArchModel):
    """GARCH whose shocks fade slowly (Baillie, Bollerslev and Mikkelsen 1996), scaled to the estimator."""

    refit_seconds = 0.025

    refit_every: RefitEvery = 63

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
