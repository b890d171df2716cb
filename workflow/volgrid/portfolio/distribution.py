"""The book's distribution from one origin. The outlook and the backtests both read it from here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.arrays import Flags, Floats
from volgrid.portfolio.correlations import Correlations
from volgrid.portfolio.prices import LEAST_LEFT, log_return
from volgrid.portfolio.scenarios import Scenarios, Simulator
from volgrid.risk.tails import lower_tail


@dataclass(frozen=True)
class TailLosses:
    """By level. `var` and `es` are log-return losses, and the others simple ones, which scale to money.

    A loss of all the capital has no log return, so `var` and `es` are NaN where they would rest on one.
    """

    var: Floats
    es: Floats
    simple_var: Floats
    simple_es: Floats


@dataclass(frozen=True)
class Distribution:
    """The scenarios. Their part outside spreads is multiplied by `stretch`: its volatility at the forecast
    correlations over that at the long-run ones. `supported` says at which of the `levels` the history is long enough.
    """

    scenarios: Scenarios
    stretch: float
    levels: Floats
    supported: Flags

    @property
    def variance(self) -> float:
        """Over the whole horizon."""
        return self.stretch**2 * self.scenarios.variance + self.scenarios.spread_variance

    @cached_property
    def ordered(self) -> Floats:
        """The simple returns, worst first."""
        return np.sort(self.stretch * self.scenarios.total + self.scenarios.spread_total)

    @property
    def can_ruin(self) -> bool:
        return bool(self.supported.any() and self.ordered[0] < LEAST_LEFT - 1)

    def log_losses(self) -> tuple[Floats, Floats]:
        """VaR and ES for the backtests, in which a ruinous loss counts as nearly all the capital."""
        if not self.supported.any():
            return np.full(len(self.levels), np.nan), np.full(len(self.levels), np.nan)
        return self._tail(log_return(self.ordered))

    def losses(self) -> TailLosses:
        var, es = self.log_losses()
        if not self.supported.any():
            return TailLosses(var, es, var, es)
        simple_var, simple_es = self._tail(self.ordered)
        if not self.can_ruin:
            return TailLosses(var, es, 0 - np.expm1(-var), simple_es)
        survived = np.where(simple_var < 1 - LEAST_LEFT, simple_var, np.nan)
        return TailLosses(-np.log1p(-survived), es * np.nan, simple_var, simple_es)

    def rank(self, outcome: float) -> float:
        """Where a log return falls in the distribution, from 0 to 1."""
        if not self.supported.any():
            return np.nan
        return float((np.searchsorted(self.ordered, np.expm1(outcome)) + 0.5) / (len(self.ordered) + 1))

    def shares(self) -> Floats:
        """Each held position's covariance with the book, as a share of the book's variance.

        They split VaR and ES too. A split by the few worst scenarios would change greatly with any small trade.
        """
        own, spread = self.scenarios, self.scenarios.spread
        if not self.variance:
            return np.zeros(len(own.weights))
        covariances = own.volatilities * (own.shocks @ (own.exposures @ own.shocks)) / own.shocks.shape[1]
        covariances *= self.stretch**2 * own.echo
        if spread:
            covariances += spread.covariances - spread.projection.T @ covariances
        parts = covariances * (own.weights + (spread.weights if spread else 0))
        return np.asarray(parts / parts.sum())

    def _tail(self, ordered: Floats) -> tuple[Floats, Floats]:
        quantiles, means = lower_tail(ordered[None], np.array([len(ordered)]), self.levels)
        return np.where(self.supported, 0 - quantiles[0], np.nan), np.where(self.supported, 0 - means[0], np.nan)


def variances_of(
    forecast: Correlations, held: Flags, exposures: Floats, horizon: int
) -> tuple[float, dict[str, float]]:
    """The variance of the held assets' exposures at the long-run correlations, and at each model's over the horizon."""
    of_all = np.zeros(len(held))
    of_all[held] = exposures
    known = of_all[forecast.known]
    usual = float(known @ forecast.target @ known)
    return usual, {
        model: usual + forecast.recursions[model].remaining(horizon) * (float(known @ matrix @ known) - usual)
        for model, matrix in forecast.next_period.items()
    }


def is_covered(held: Flags, variances: Floats, forecast: Correlations) -> bool:
    """Whether something is held, and every held asset has a variance and correlations."""
    return bool(held.any() and forecast.known[held].all() and np.isfinite(variances[held]).all())


def distributions(simulator: Simulator, forecast: Correlations, horizon: int) -> dict[str, Distribution]:
    """By correlation model. There are none if any held asset lacks a forecast."""
    origin, risk, held = forecast.origin, simulator.risk, simulator.weights[forecast.origin] != 0
    if not is_covered(held, simulator.found.variances(origin, horizon), forecast):
        return {}
    if (scenarios := simulator.scenarios(origin, horizon, forecast.has_leads)) is None:
        return {}
    needed = np.array([risk.history_for(level) for level in risk.levels])
    supported = (scenarios.shocks.shape[1] >= needed) & (scenarios.moves is not None)
    usual, variances = variances_of(forecast, held, scenarios.exposures, horizon)
    return {
        model: Distribution(scenarios, float(np.sqrt(own / usual)) if usual else 1.0, np.array(risk.levels), supported)
        for model, own in variances.items()
    }
