"""A book's distribution from one origin. The outlook, the backtests and the marginal VaR all read it from here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Flags, Floats
from volgrid.portfolio.risk.correlations import Correlations
from volgrid.portfolio.risk.prices import LEAST_LEFT, log_return
from volgrid.portfolio.risk.quantiles import rank_weights, sample_tail, smoothed_quantiles
from volgrid.portfolio.risk.scenarios import Scenarios, Simulator
from volgrid.risk.dependence import LEAST_RANDOM_SHARE

# A hedge that leaves less than this share of its positions' volatility is perfect, and the rest is rounding.
ROUNDING = 1e-9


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
    """The scenarios, scaled so that their part outside spreads has the variance that the `correlation` forecast gives.

    `supported` says at which of the `levels` the history is long enough.
    """

    scenarios: Scenarios
    correlation: Floats
    supported: Flags

    @property
    def levels(self) -> tuple[float, ...]:
        return self.scenarios.levels

    @property
    def variance(self) -> float:
        """Over the whole horizon."""
        return self._outright_variance + self._spread_variance

    @cached_property
    def returns(self) -> Floats:
        """The book's simple return in each scenario."""
        own = self.scenarios
        returns = self._scale * own.book_gains + own.weights @ own.mean_gains
        return returns + own.spread.scenarios[own.spread_columns] if own.spread and self._spread_variance else returns

    @cached_property
    def ordered(self) -> Floats:
        """The same, worst first."""
        return np.sort(self.returns)

    @property
    def can_ruin(self) -> bool:
        return bool(self.supported.any() and self.ordered[0] < LEAST_LEFT - 1)

    def log_losses(self) -> tuple[Floats, Floats]:
        """VaR and ES for the backtests, in which a ruinous loss counts as nearly all the capital."""
        if not self.supported.any():
            return np.full(len(self.levels), np.nan), np.full(len(self.levels), np.nan)
        var = 0 - log_return(-self._simple_var)
        return var, np.maximum(self._shortfall(log_return(self._worst)), var)

    def losses(self) -> TailLosses:
        var, es = self.log_losses()
        if not self.supported.any():
            return TailLosses(var, es, var, es)
        simple_es = np.maximum(self._shortfall(self._worst), self._simple_var)
        if self.can_ruin:
            var, es = np.where(self._simple_var < 1 - LEAST_LEFT, var, np.nan), es * np.nan
        return TailLosses(var, es, self._simple_var, simple_es)

    def rank(self, outcome: float) -> float:
        """Where a log return falls in the distribution, from 0 to 1."""
        if not self.supported.any():
            return np.nan
        return float((np.searchsorted(self.ordered, np.expm1(outcome)) + 0.5) / (len(self.ordered) + 1))

    def volatility_shares(self) -> Floats:
        """Each held position's covariance with the book, as a share of the book's variance."""
        own = self.scenarios
        if not self.variance:
            return np.zeros(len(own.weights))
        covariances = self._by_whole_weights(self._covariances) + (own.spread.covariances if own.spread else 0)
        parts = covariances * own.whole_weights
        return np.asarray(parts / parts.sum())

    def marginal_var(self) -> Floats:
        """Shape (levels, held assets): the simple VaR's slope in each weight. Times the weights, they sum to it."""
        own = self.scenarios
        if not (self.supported.any() and self.variance):
            return np.outer(np.where(self.supported, 0.0, np.nan), np.ones(len(own.weights)))
        by_rank, weights = rank_weights(len(self.returns), self.levels), np.zeros((len(self.levels), len(self.returns)))
        weights[:, np.argsort(self.returns)[: by_rank.shape[1]]] = by_rank
        slopes = self._scale * weights @ own.gains.T + np.outer(weights @ own.book_gains, self._scale_slopes)
        slopes = self._by_whole_weights(slopes + own.mean_gains)
        if own.spread and self._spread_variance:
            slopes += weights @ own.spread.slopes[:, own.spread_columns].T
        part, share, share_slopes = own.dominance
        if share:
            # Row i holds the slopes of part i's variance. Its unsmoothing grows with the root of that.
            of_parts = self._by_whole_weights(np.diag(2 * own.weights * own.volatilities**2))
            of_parts = np.vstack([of_parts, 2 * own.spread.covariances if own.spread else 0 * own.weights])
            growth = share_slopes @ of_parts + share * of_parts[part] / (2 * own.part_variances[part])
            slopes += np.outer(own.unsmoothing, growth)
        return np.where(self.supported[:, None], -slopes, np.nan)

    @cached_property
    def _simple_var(self) -> Floats:
        """The smoothed quantile. It goes over to the sample quantile as one position or spread makes up the book."""
        quantiles = smoothed_quantiles(self.ordered, self.levels)
        if self.variance and (share := self.scenarios.dominance.share):
            quantiles = quantiles + share * self.scenarios.unsmoothing
        return np.where(self.supported, 0 - quantiles, np.nan)

    @property
    def _worst(self) -> Floats:
        """The scenarios that the ES rests on."""
        return self.ordered[: int(self.levels[-1] * (len(self.ordered) + 1)) + 2]

    def _shortfall(self, worst: Floats) -> Floats:
        return 0 - sample_tail(worst, len(self.ordered), self.levels)[1]

    @cached_property
    def _covariances(self) -> Floats:
        """Of each asset with the book's part outside spreads."""
        own = self.scenarios
        return own.volatilities * (self.correlation @ (own.weights * own.volatilities))

    @cached_property
    def _outright_variance(self) -> float:
        return self._beyond_rounding(float(self.scenarios.weights @ self._covariances))

    @cached_property
    def _spread_variance(self) -> float:
        return self._beyond_rounding(self.scenarios.spread.variance) if self.scenarios.spread else 0.0

    def _beyond_rounding(self, variance: float) -> float:
        size = np.abs(self.scenarios.whole_weights) @ self.scenarios.volatilities
        return variance if variance > (ROUNDING * size) ** 2 else 0.0

    @cached_property
    def _random_variance(self) -> float:
        """The variance outside spreads, without the part of it that is drift."""
        own, whole = self.scenarios, self._outright_variance
        return max(whole - own.horizon * float(own.weights @ own.drift) ** 2, LEAST_RANDOM_SHARE * whole)

    @cached_property
    def _scale(self) -> float:
        sampled = float(np.mean(self.scenarios.book_deviations**2))
        return float(np.sqrt(self._random_variance / sampled)) if self._outright_variance and sampled else 0.0

    @property
    def _scale_slopes(self) -> Floats:
        own = self.scenarios
        if not self._scale:
            return np.zeros(len(own.weights))
        wanted = self._covariances - own.horizon * (own.weights @ own.drift) * own.drift
        wanted = (
            wanted / (own.weights @ wanted) if own.weights @ wanted > 0 else self._covariances / self._outright_variance
        )
        sampled = own.deviations @ own.book_deviations / (own.book_deviations @ own.book_deviations)
        return np.asarray(self._scale * (wanted - sampled))

    def _by_whole_weights(self, slopes: Floats) -> Floats:
        """Slopes in the weights outside spreads, as slopes in the whole weights. The last axis is the assets'."""
        spread = self.scenarios.spread
        return slopes - slopes @ spread.projection if spread else slopes


def held_correlation(forecast: Correlations, model: str, horizon: int, held: Flags) -> Floats:
    """The correlation matrix of the held assets' returns over the horizon."""
    chosen, matrix = held[forecast.known], forecast.over(model, horizon)
    return matrix if chosen.all() else matrix[np.ix_(chosen, chosen)]


def is_covered(held: Flags, variances: Floats, forecast: Correlations) -> bool:
    """Whether something is held, and every held asset has a variance and correlations."""
    return bool(held.any() and forecast.known[held].all() and np.isfinite(variances[held]).all())


def distributions(simulator: Simulator, forecast: Correlations, horizon: int) -> dict[str, Distribution]:
    """By correlation model. There are none if any held asset lacks a forecast."""
    origin, risk, held = forecast.origin, simulator.risk, simulator.weights[forecast.origin] != 0
    if not is_covered(held, simulator.found.variances(origin, horizon), forecast):
        return {}
    if (scenarios := simulator.scenarios(origin, horizon)) is None:
        return {}
    needed = np.array([risk.history_for(level) for level in risk.levels])
    supported = (scenarios.count >= needed) & (scenarios.moves is not None)
    return {
        model: Distribution(scenarios, held_correlation(forecast, model, horizon, held), supported)
        for model in forecast.dated.next_period
    }
