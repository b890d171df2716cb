"""The distribution of a portfolio's return from one origin over one horizon, with its VaR, ES and their slopes.

The historical scenarios of `scenarios.py` give the distribution its shape, and the correlation forecast its width. The
outlook, the backtests and the contributions all read this one distribution, so the printed figures come from the method
that was tested. Returns and losses are fractions of the capital.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Flags, Floats
from volgrid.portfolio.risk.correlations import OriginCorrelations
from volgrid.portfolio.risk.prices import MIN_CAPITAL_SHARE, log_return
from volgrid.portfolio.risk.quantiles import rank_weights, sample_tail, smoothed_quantiles
from volgrid.portfolio.risk.scenarios import Scenarios, ScenarioSimulator
from volgrid.risk.dependence import MIN_RANDOM_SHARE

# A hedge that leaves less than this share of its positions' volatility is perfect, and the rest is rounding error.
PERFECT_HEDGE_SHARE = 1e-9


@dataclass(frozen=True)
class TailLosses:
    """VaR and ES by level, with losses positive.

    `var` and `es` are in log returns, and are NaN where they would include a loss of all the capital. `simple_var` and
    `simple_es` are in simple returns, so multiplying them by the capital gives money.
    """

    var: Floats
    es: Floats
    simple_var: Floats
    simple_es: Floats


@dataclass(frozen=True)
class PortfolioDistribution:
    """The portfolio's scenarios, rescaled to agree with a forecast of the held assets' `correlation` matrix.

    The portfolio has a part in tight spreads (combinations of assets whose moves almost cancel) and an outright part,
    which is the rest. Its whole weights are the sum of the two parts. The portfolio's return in a scenario is

        scale * (outright gains) + (outright return from drift) + (return of the part in spreads)

    where `scale` gives the outright part the variance that `correlation` implies. `supported` marks the VaR levels for
    which the history is long enough, and the other levels get NaN. Losses are written `0 - x`, which avoids -0.0.
    """

    scenarios: Scenarios
    correlation: Floats
    supported: Flags

    @property
    def variance(self) -> float:
        """The variance over the whole horizon. The two parts are taken to be uncorrelated."""
        return self._outright_variance + self._spread_variance

    @cached_property
    def returns(self) -> Floats:
        """The portfolio's simple return in each scenario."""
        scenarios = self.scenarios
        returns = self._scale * scenarios.outright_gains + scenarios.outright_weights @ scenarios.drift_gains
        if scenarios.spread and self._spread_variance:
            returns += scenarios.spread.scenarios[scenarios.spread_indices]
        return returns

    @cached_property
    def sorted_returns(self) -> Floats:
        return np.sort(self.returns)

    @property
    def can_lose_all(self) -> bool:
        """Whether some scenario loses all the capital."""
        return bool(self.supported.any() and self.sorted_returns[0] < MIN_CAPITAL_SHARE - 1)

    def log_losses(self) -> tuple[Floats, Floats]:
        """Return VaR and ES in log returns for a backtest. A loss of all the capital counts as one of nearly all."""
        if not self.supported.any():
            return np.full(len(self.supported), np.nan), np.full(len(self.supported), np.nan)
        var = 0 - log_return(-self._simple_var)
        return var, np.maximum(self._shortfall(log_return(self._tail_returns)), var)

    def losses(self) -> TailLosses:
        """Return VaR and ES as the outlook prints them."""
        var, es = self.log_losses()
        if not self.supported.any():
            return TailLosses(var, es, var, es)
        if self.can_lose_all:
            var = np.where(self._simple_var < 1 - MIN_CAPITAL_SHARE, var, np.nan)
            es = es * np.nan
        return TailLosses(var, es, self._simple_var, np.maximum(self._shortfall(self._tail_returns), self._simple_var))

    def rank(self, outcome: float) -> float:
        """Return where a realised log return falls in the distribution, from 0 to 1."""
        if not self.supported.any():
            return np.nan
        return float((np.searchsorted(self.sorted_returns, np.expm1(outcome)) + 0.5) / (len(self.returns) + 1))

    def volatility_shares(self) -> Floats:
        """Return each held position's covariance with the portfolio, as a share of the portfolio's variance."""
        spread, weights = self.scenarios.spread, self.scenarios.whole_weights
        if not self.variance:
            return np.zeros(len(weights))
        covariances = self._to_whole_weights(self._outright_covariances) + (spread.covariances if spread else 0)
        contributions = covariances * weights
        return np.asarray(contributions / contributions.sum())

    def marginal_var(self) -> Floats:
        """Return the derivative of the simple VaR with respect to each weight, with shape (levels, held assets).

        Multiplied by the weights, each row adds up to its VaR (Euler's theorem).
        """
        scenarios = self.scenarios
        if not (self.supported.any() and self.variance):
            return np.outer(np.where(self.supported, 0.0, np.nan), np.ones(len(scenarios.outright_weights)))
        # The smoothed quantile is a weighted mean of the scenarios, so its slope is the same mean of their slopes.
        by_rank = rank_weights(len(self.returns), scenarios.levels)
        by_scenario = np.zeros((len(scenarios.levels), len(self.returns)))
        by_scenario[:, np.argsort(self.returns)[: by_rank.shape[1]]] = by_rank
        slopes = self._to_whole_weights(
            self._scale * by_scenario @ scenarios.gains.T
            + np.outer(by_scenario @ scenarios.outright_gains, self._scale_slopes())
            + scenarios.drift_gains
        )
        if scenarios.spread and self._spread_variance:
            slopes += by_scenario @ scenarios.spread.slopes[:, scenarios.spread_indices].T
        if scenarios.dominance.weight:
            slopes += self._correction_slopes()
        return np.where(self.supported[:, None], -slopes, np.nan)

    def _correction_slopes(self) -> Floats:
        """Return the derivatives of the correction in `_simple_var`, with shape (levels, held assets)."""
        scenarios, spread = self.scenarios, self.scenarios.spread
        dominant, weight, weight_slopes = scenarios.dominance
        # Row i has the derivatives of component i's variance.
        variance_slopes = np.vstack(
            [
                self._to_whole_weights(np.diag(2 * scenarios.outright_weights * scenarios.volatilities**2)),
                2 * spread.covariances if spread else 0 * scenarios.outright_weights,
            ]
        )
        # By the product rule. The correction is proportional to the root of the dominant component's variance.
        through_size = weight * variance_slopes[dominant] / (2 * scenarios.component_variances[dominant])
        return np.outer(scenarios.smoothing_correction, weight_slopes @ variance_slopes + through_size)

    @cached_property
    def _simple_var(self) -> Floats:
        """The VaR in simple returns, by level. It is minus the smoothed quantile of the scenarios (see `quantiles.py`).

        A correction moves that quantile to the sample quantile as one component (a position, or all spreads together)
        comes to make up the whole portfolio.
        """
        quantiles = smoothed_quantiles(self.sorted_returns, self.scenarios.levels)
        if self.variance and self.scenarios.dominance.weight:
            quantiles += self.scenarios.dominance.weight * self.scenarios.smoothing_correction
        return np.where(self.supported, 0 - quantiles, np.nan)

    @property
    def _tail_returns(self) -> Floats:
        """The worst returns, up to the one just above the quantile at the highest level."""
        return self.sorted_returns[: int(self.scenarios.levels[-1] * (len(self.returns) + 1)) + 2]

    def _shortfall(self, tail_returns: Floats) -> Floats:
        _, tail_means = sample_tail(tail_returns, len(self.returns), self.scenarios.levels)
        return 0 - tail_means

    @cached_property
    def _outright_covariances(self) -> Floats:
        """The covariance of each held asset with the outright part."""
        volatilities = self.scenarios.volatilities
        return volatilities * (self.correlation @ (self.scenarios.outright_weights * volatilities))

    @cached_property
    def _outright_variance(self) -> float:
        return self._zero_if_negligible(float(self.scenarios.outright_weights @ self._outright_covariances))

    @cached_property
    def _spread_variance(self) -> float:
        return self._zero_if_negligible(self.scenarios.spread.variance) if self.scenarios.spread else 0.0

    def _zero_if_negligible(self, variance: float) -> float:
        undiversified_volatility = np.abs(self.scenarios.whole_weights) @ self.scenarios.volatilities
        return variance if variance > (PERFECT_HEDGE_SHARE * undiversified_volatility) ** 2 else 0.0

    @cached_property
    def _scale(self) -> float:
        """The root of the outright part's forecast variance, net of drift, over its variance in the scenarios."""
        scenarios = self.scenarios
        from_drift = scenarios.horizon * float(scenarios.outright_weights @ scenarios.drift) ** 2
        forecast = max(self._outright_variance - from_drift, MIN_RANDOM_SHARE * self._outright_variance)
        sampled = float(np.mean(scenarios.outright_deviations**2))
        return float(np.sqrt(forecast / sampled)) if self._outright_variance and sampled else 0.0

    def _scale_slopes(self) -> Floats:
        """Return the derivative of `_scale` with respect to each outright weight.

        The log of the scale is that of the forecast volatility less that of the sampled one, and the derivative of the
        log of a portfolio's volatility is each asset's beta on that portfolio.
        """
        scenarios, weights = self.scenarios, self.scenarios.outright_weights
        if not self._scale:
            return np.zeros(len(weights))
        covariances = self._outright_covariances - scenarios.horizon * (weights @ scenarios.drift) * scenarios.drift
        if weights @ covariances > 0:
            forecast_betas = covariances / (weights @ covariances)
        else:
            forecast_betas = self._outright_covariances / self._outright_variance
        sampled = scenarios.outright_deviations
        return np.asarray(self._scale * (forecast_betas - scenarios.deviations @ sampled / (sampled @ sampled)))

    def _to_whole_weights(self, slopes: Floats) -> Floats:
        """Turn derivatives in the outright weights into derivatives in the whole weights, along the last axis."""
        spread = self.scenarios.spread
        return slopes - slopes @ spread.projection if spread else slopes


def can_forecast(is_held: Flags, variances: Floats, correlations: OriginCorrelations) -> bool:
    """Return whether something is held, and every held asset has a variance and correlations."""
    return bool(is_held.any() and correlations.covered[is_held].all() and np.isfinite(variances[is_held]).all())


def portfolio_distributions(
    simulator: ScenarioSimulator, correlations: OriginCorrelations, horizon: int
) -> dict[str, PortfolioDistribution]:
    """Return the distribution under each correlation model, or none at all if a held asset lacks a forecast."""
    origin = correlations.origin
    is_held = simulator.weights[origin] != 0
    if not can_forecast(is_held, simulator.forecasts.horizon_variances(origin, horizon), correlations):
        return {}
    scenarios = simulator.scenarios(origin, horizon)
    if scenarios is None:
        return {}
    forecasts_needed = np.array([simulator.risk_settings.forecasts_needed(level) for level in scenarios.levels])
    supported = (scenarios.history_length >= forecasts_needed) & (scenarios.shocks is not None)
    return {
        model: PortfolioDistribution(scenarios, correlations.matrix(model, horizon, is_held), supported)
        for model in correlations.dated.next_matrices
    }
