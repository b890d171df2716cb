"""Joint scenarios of the held assets' returns, by filtered historical simulation.

A one-period scenario is one past period's shocks (standardised returns) of all held assets, multiplied by today's
volatility forecasts. Assets that crashed together therefore do so again. A scenario of several periods is a random
chain of such periods. `distribution.py` scales the scenarios to the forecast correlations, and gives VaR and ES.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.winsorising import cap_multiple, winsorised_mean
from volgrid.portfolio.risk.aligned_variances import AlignedVariances
from volgrid.portfolio.risk.correlations import MIN_SHOCKS
from volgrid.portfolio.risk.quantiles import Dominance, measure_dominance, rank_weights, sample_tail, smoothed_quantiles
from volgrid.portfolio.risk.spreads import SpreadModel, SpreadPart
from volgrid.risk.dependence import random_share
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import last_renewal, simulate_sums
from volgrid.risk.windows import Windows


@dataclass(frozen=True)
class Scenarios:
    """The scenarios from one origin over one horizon. The first axis of each array runs over the held assets.

    Attributes
    ----------
    horizon, levels
        The number of periods, and the tail probabilities of the VaR in rising order.
    outright_weights
        The fractions of the capital that lie outside tight spreads, which are combinations of assets whose moves almost
        cancel. Without a `spread`, these are the whole weights.
    volatilities
        The root of each asset's expected squared log return over the whole horizon.
    drift
        Each asset's expected log return per period.
    shocks
        Standardised returns over the horizon, with shape (assets, scenarios). None if the history is too short.
    history_length
        The number of past periods in which all held assets have a shock.
    spread
        The portfolio's part in tight spreads, if any, which has scenarios of its own.
    """

    horizon: int
    levels: tuple[float, ...]
    outright_weights: Floats
    volatilities: Floats
    drift: Floats
    shocks: Floats | None
    history_length: int
    spread: SpreadPart | None

    @cached_property
    def whole_weights(self) -> Floats:
        return self.outright_weights + self.spread.weights if self.spread else self.outright_weights

    @cached_property
    def drift_gains(self) -> Floats:
        """Each asset's simple return from its drift alone."""
        return np.expm1(self.horizon * self.drift)

    @cached_property
    def deviations(self) -> Floats:
        """Each asset's log return less its drift, with shape (assets, scenarios)."""
        assert self.shocks is not None
        random_shares = random_share(self.drift, self.volatilities**2 / self.horizon)
        return (self.volatilities * np.sqrt(random_shares))[:, None] * self.shocks

    @cached_property
    def gains(self) -> Floats:
        """Each asset's simple return less `drift_gains`, with shape (assets, scenarios)."""
        gains = np.expm1(self.deviations)
        return gains * (1 + self.drift_gains[:, None]) if self.drift.any() else gains

    @cached_property
    def outright_deviations(self) -> Floats:
        return self.outright_weights @ self.deviations

    @cached_property
    def outright_gains(self) -> Floats:
        return self.outright_weights @ self.gains

    @cached_property
    def spread_indices(self) -> Ints:
        """The spread's scenario for each outright scenario: the same day at horizon 1, and otherwise unrelated."""
        assert self.spread and self.shocks is not None
        return np.arange(self.shocks.shape[1]) * len(self.spread.scenarios) // self.shocks.shape[1]

    @cached_property
    def component_variances(self) -> Floats:
        """The variance of each outright position by itself, followed by that of the part in spreads."""
        return np.append((self.outright_weights * self.volatilities) ** 2, self.spread.variance if self.spread else 0.0)

    @cached_property
    def dominance(self) -> Dominance:
        return measure_dominance(self.component_variances)

    @cached_property
    def smoothing_correction(self) -> Floats:
        """By level, the sample quantile of the dominant component's return alone, less its smoothed quantile."""
        component = self.dominance.component
        if self.spread and component == len(self.outright_weights):
            ordered = np.sort(self.spread.scenarios[self.spread_indices])
            return sample_tail(ordered, len(ordered), self.levels)[0] - smoothed_quantiles(ordered, self.levels)
        # The sample quantile is interpolated between log returns, as it is in a single asset's VaR.
        side = np.sign(self.outright_weights[component])
        ordered = np.sort(side * self.deviations[component])
        sample = np.expm1(side * sample_tail(ordered, len(ordered), self.levels)[0])
        weights = rank_weights(len(ordered), self.levels)
        smoothed = weights @ np.expm1(side * ordered[: weights.shape[1]])
        return np.asarray(self.outright_weights[component] * (1 + self.drift_gains[component]) * (sample - smoothed))


class ScenarioSimulator:
    """Makes the scenarios of a portfolio whose `weights` have shape (origins, assets).

    It caches what neighbouring origins share, so it is fastest when the origins come in rising order.
    """

    def __init__(self, forecasts: AlignedVariances, weights: Floats, risk_settings: RiskSettings) -> None:
        self.forecasts = forecasts
        self.weights = weights
        self.risk_settings = risk_settings
        self.spreads = SpreadModel(forecasts, risk_settings.window)
        self._shocks = np.ascontiguousarray(forecasts.shocks.T)
        # The assets that were last held, and all origins at which each of them has a shock.
        self._last_is_held = np.zeros(0, dtype=bool)
        self._complete_origins = np.zeros(0, dtype=np.int64)
        # The last origin, with its one-period shocks.
        self._last_past_shocks: tuple[int, Floats | None] = -1, None
        # By horizon: the past origins of the last simulation, with the results of the assets simulated so far.
        self._last_chains: dict[int, tuple[bytes, dict[int, Floats]]] = {}

    def past_origins(self, is_held: Flags, origin: int) -> Ints:
        """Return the earlier origins, within the risk window, at which all held assets have a shock.

        Shocks from before the model's first forecast count only until the model has made `min_history` forecasts.
        """
        if not np.array_equal(is_held, self._last_is_held):
            self._last_is_held = is_held
            self._complete_origins = np.flatnonzero(~np.isnan(self._shocks[is_held]).any(axis=0))
        earliest = max(
            origin - self.risk_settings.window, self.forecasts.first_origin if self._has_enough_forecasts(origin) else 0
        )
        return self._complete_origins[slice(*np.searchsorted(self._complete_origins, [earliest, origin]))]

    def scenarios(self, origin: int, horizon: int) -> Scenarios | None:
        """Return the scenarios, or None if the held assets have too few joint shocks or one of them never moved."""
        is_held = self.weights[origin] != 0
        past_origins = self.past_origins(is_held, origin)
        past_shocks = (
            self._one_period_shocks(is_held, origin, past_origins) if len(past_origins) >= MIN_SHOCKS else None
        )
        if past_shocks is None:
            return None
        shocks = None
        if self._has_enough_forecasts(origin) and len(past_origins) >= self.risk_settings.min_history:
            shocks = past_shocks if horizon == 1 else self._chained_shocks(is_held, origin, horizon)
        spread = self.spreads.split_off(self.weights[origin], origin, horizon, past_origins)
        return Scenarios(
            horizon=horizon,
            levels=self.risk_settings.levels,
            outright_weights=self.weights[origin, is_held] - (spread.weights if spread else 0),
            volatilities=np.sqrt(self.forecasts.horizon_variances(origin, horizon)[is_held]),
            # One period's past shocks keep their own mean. Chains are centred, so only they need the drift.
            drift=self.forecasts.drift[origin, is_held] * (horizon > 1),
            shocks=shocks,
            history_length=len(past_origins),
            spread=spread,
        )

    def _has_enough_forecasts(self, origin: int) -> bool:
        return origin - self.forecasts.first_origin >= self.risk_settings.min_history

    def _one_period_shocks(self, is_held: Flags, origin: int, past_origins: Ints) -> Floats | None:
        """Return the held assets' past shocks, capped and with a mean square of 1, or None if one never moved."""
        if self._last_past_shocks[0] != origin:
            # Slicing copies nothing, so rows and columns are picked only if some must be left out.
            shocks = self._shocks[:, past_origins[0] : past_origins[-1] + 1]
            shocks = shocks if is_held.all() else shocks[is_held]
            shocks = shocks if shocks.shape[1] == len(past_origins) else shocks[:, past_origins - past_origins[0]]
            mean_squares = winsorised_mean(shocks**2, np.full(len(shocks), len(past_origins)))
            cap = float(np.sqrt(cap_multiple(len(past_origins))))
            scaled = np.clip(shocks / np.sqrt(mean_squares)[:, None], -cap, cap) if mean_squares.all() else None
            self._last_past_shocks = origin, scaled
        return self._last_past_shocks[1]

    def _chained_shocks(self, is_held: Flags, origin: int, horizon: int) -> Floats | None:
        """Return the held assets' standardised returns over random chains of `horizon` past periods.

        All assets go through the same chains, and after each period an asset's volatility is revised as the model
        revised it then. The simulation is renewed every few months. The result is None if the history was too short at
        the last renewal.
        """
        renewal = int(last_renewal(np.array(origin), self.forecasts.first_origin + self.risk_settings.min_history))
        past_origins = self.past_origins(is_held, renewal)
        if len(past_origins) < self.risk_settings.min_history:
            return None
        if horizon not in self._last_chains or self._last_chains[horizon][0] != past_origins.tobytes():
            self._last_chains[horizon] = past_origins.tobytes(), {}
        _, chains = self._last_chains[horizon]
        assets = np.flatnonzero(is_held).tolist()
        for asset in set(assets) - chains.keys():
            window = Windows(self._shocks[asset, past_origins], np.array([0]), np.array([len(past_origins)]))
            [chains[asset]] = simulate_sums(window, self.forecasts.revisions[horizon][past_origins, asset], horizon)
        return np.array([chains[asset] for asset in assets])
