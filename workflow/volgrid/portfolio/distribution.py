"""The book's distribution from one origin. The outlook and the backtests both read it from here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.arrays import Flags, Floats
from volgrid.portfolio.correlations import Correlations
from volgrid.portfolio.prices import LEAST_LEFT, log_return
from volgrid.portfolio.scenarios import Scenarios, Simulator
from volgrid.risk.tails import lower_tail

# A position's part of VaR is its mean loss in the scenarios whose rank is within this share of the quantile's.
NEIGHBOURHOOD = 0.5


@dataclass(frozen=True)
class Losses:
    """By level. `var` and `es` are log-return losses, and the others simple ones, which scale to money."""

    var: Floats
    es: Floats
    simple_var: Floats
    simple_es: Floats


@dataclass(frozen=True)
class Distribution:
    """The scenarios, multiplied by `stretch`: the book's volatility at the forecast correlations over that at the
    long-run ones. `supported` says at which of the `levels` the history is long enough."""

    scenarios: Scenarios
    stretch: float
    levels: Floats
    supported: Flags

    @property
    def variance(self) -> float:
        """Over the whole horizon."""
        return self.stretch**2 * self.scenarios.variance

    @cached_property
    def ordered(self) -> Floats:
        """The simple returns, worst first."""
        return self.stretch * np.sort(self.scenarios.total)

    @property
    def can_ruin(self) -> bool:
        return bool(self.supported.any() and self.ordered[0] < LEAST_LEFT - 1)

    def log_losses(self) -> tuple[Floats, Floats]:
        """VaR and ES."""
        if not self.supported.any():
            return np.full(len(self.levels), np.nan), np.full(len(self.levels), np.nan)
        return self._tail(log_return(self.ordered))

    def losses(self) -> Losses:
        var, es = self.log_losses()
        if not self.supported.any():
            return Losses(var, es, var, es)
        simple_var, simple_es = self._tail(self.ordered)
        return Losses(var, es, simple_var if self.can_ruin else 0 - np.expm1(-var), simple_es)

    def rank(self, outcome: float) -> float:
        """Where a log return falls in the distribution, from 0 to 1."""
        if not self.supported.any():
            return np.nan
        return float((np.searchsorted(self.ordered, np.expm1(outcome)) + 0.5) / (len(self.ordered) + 1))

    def volatility_shares(self) -> Floats:
        """Each held asset's covariance with the book, as a share of the book's variance."""
        exposures, shocks = self.scenarios.exposures, self.scenarios.shocks
        return self._shares(exposures * (shocks @ (exposures @ shocks)))

    def tail_shares(self, level: float) -> tuple[Floats, Floats]:
        """Each held asset's share of VaR and of ES."""
        order = np.argsort(self.scenarios.total, kind="stable")
        ranks, position = np.arange(1, len(order) + 1), max(level * (len(order) + 1), 1)
        near = np.maximum(1 - np.abs(ranks - position) / (NEIGHBOURHOOD * position + 1), 0)
        beyond, gains = np.clip(position - ranks + 1, 0, 1), self.scenarios.gains[:, order]
        return self._shares(gains @ near), self._shares(gains @ beyond)

    def _shares(self, parts: Floats) -> Floats:
        return parts / parts.sum() if self.variance and parts.sum() else np.zeros(len(parts))

    def _tail(self, ordered: Floats) -> tuple[Floats, Floats]:
        quantiles, means = lower_tail(ordered[None], np.array([len(ordered)]), self.levels)
        return np.where(self.supported, 0 - quantiles[0], np.nan), np.where(self.supported, 0 - means[0], np.nan)


def exposures_at(weights: Floats, variances: Floats, forecast: Correlations) -> Floats | None:
    """Weight times volatility, for the assets of the forecast; None if a held asset is not among them or lacks one."""
    held = weights[forecast.origin] != 0
    exposures = np.where(held, weights[forecast.origin] * np.sqrt(variances), 0.0)
    is_whole = held.any() and forecast.known[held].all() and np.isfinite(exposures).all()
    return exposures[forecast.known] if is_whole else None


def distributions(simulator: Simulator, forecast: Correlations, horizon: int) -> dict[str, Distribution]:
    """By correlation model. There are none if any held asset lacks a forecast."""
    origin, risk = forecast.origin, simulator.risk
    exposures = exposures_at(simulator.weights, simulator.found.variances(origin, horizon), forecast)
    scenarios = None if exposures is None else simulator.scenarios(origin, horizon, forecast.has_leads)
    if exposures is None or scenarios is None:
        return {}
    needed = np.array([risk.history_for(level) for level in risk.levels])
    supported = (scenarios.shocks.shape[1] >= needed) & (scenarios.moves is not None)
    usual, found = exposures @ forecast.target @ exposures, {}
    for model, matrix in forecast.next_period.items():
        change = forecast.recursions[model].remaining(horizon) * (exposures @ matrix @ exposures / usual - 1)
        found[model] = Distribution(scenarios, float(np.sqrt(1 + change)), np.array(risk.levels), supported)
    return found
