"""Joint scenarios: whole past periods of the held assets' standardised returns, at today's volatilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.winsorising import limit, winsorised_mean
from volgrid.portfolio.risk.correlations import LEAST_SHOCKS
from volgrid.portfolio.risk.quantiles import Dominance, dominance, rank_weights, sample_tail, smoothed_quantiles
from volgrid.portfolio.risk.spreads import SpreadPart, Spreads
from volgrid.portfolio.risk.volatilities import Volatilities
from volgrid.risk.dependence import random_share
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import last_renewal, simulate_sums
from volgrid.risk.windows import Windows


@dataclass(frozen=True)
class Scenarios:
    """For one origin and horizon. Arrays have a row for each held asset.

    `weights` leave out the book's part in spreads, which `spread` holds. `volatilities` are over the whole horizon, and
    `drift` is per period. `moves` are standardised returns over the horizon, with a column for each scenario, or None
    if the history is too short. They rest on `count` past periods.
    """

    horizon: int
    levels: tuple[float, ...]
    weights: Floats
    volatilities: Floats
    drift: Floats
    moves: Floats | None
    count: int
    spread: SpreadPart | None

    @cached_property
    def whole_weights(self) -> Floats:
        return self.weights + self.spread.weights if self.spread else self.weights

    @cached_property
    def mean_gains(self) -> Floats:
        """Each asset's simple return from its drift alone."""
        return np.expm1(self.horizon * self.drift)

    @cached_property
    def deviations(self) -> Floats:
        """Each asset's log return less its drift, by scenario."""
        assert self.moves is not None
        shares = random_share(self.drift, self.volatilities**2 / self.horizon)
        return (self.volatilities * np.sqrt(shares))[:, None] * self.moves

    @cached_property
    def gains(self) -> Floats:
        """Each asset's simple return less that of its drift, by scenario."""
        return (
            np.expm1(self.deviations) * (1 + self.mean_gains[:, None])
            if self.drift.any()
            else np.expm1(self.deviations)
        )

    @cached_property
    def book_deviations(self) -> Floats:
        return self.weights @ self.deviations

    @cached_property
    def book_gains(self) -> Floats:
        return self.weights @ self.gains

    @cached_property
    def spread_columns(self) -> Ints:
        """The spread's scenario in each of these. Over one period it is the same day, and otherwise independent."""
        assert self.spread and self.moves is not None
        return np.arange(self.moves.shape[1]) * len(self.spread.scenarios) // self.moves.shape[1]

    @cached_property
    def part_variances(self) -> Floats:
        """Of each position by itself, and last of the book's part in spreads."""
        return np.append((self.weights * self.volatilities) ** 2, self.spread.variance if self.spread else 0.0)

    @cached_property
    def dominance(self) -> Dominance:
        return dominance(self.part_variances)

    @cached_property
    def unsmoothing(self) -> Floats:
        """By level: the sample quantile of the dominant part alone, less its smoothed quantile."""
        part = self.dominance.part
        if self.spread and part == len(self.weights):
            ordered = np.sort(self.spread.scenarios[self.spread_columns])
            return sample_tail(ordered, len(ordered), self.levels)[0] - smoothed_quantiles(ordered, self.levels)
        # An asset's own quantile is that of its log returns.
        size, sign = self.weights[part] * (1 + self.mean_gains[part]), np.sign(self.weights[part])
        ordered = np.sort(sign * self.deviations[part])
        weights = rank_weights(len(ordered), self.levels)
        sample = np.expm1(sign * sample_tail(ordered, len(ordered), self.levels)[0])
        return np.asarray(size * (sample - weights @ np.expm1(sign * ordered[: weights.shape[1]])))


class Simulator:
    """Makes scenarios for origins in rising order, and keeps what one origin shares with the next."""

    def __init__(self, found: Volatilities, weights: Floats, risk: RiskSettings) -> None:
        self.found, self.weights, self.risk = found, weights, risk
        self.spreads = Spreads(found, risk.window)
        self._shocks = np.ascontiguousarray(found.shocks.T)
        self._held, self._whole = np.zeros(0, dtype=bool), np.zeros(0, dtype=np.int64)
        self._last_window: tuple[int, Floats | None] = -1, None
        self._sums: dict[int, tuple[bytes, dict[int, Floats]]] = {}

    def periods(self, held: Flags, origin: int) -> Ints:
        """The periods before the origin in which all held assets have a shock: the model's own, once it has enough."""
        if not np.array_equal(held, self._held):
            self._held, self._whole = held, np.flatnonzero(~np.isnan(self._shocks[held]).any(axis=0))
        first = max(origin - self.risk.window, self.found.start if self._is_mature(origin) else 0)
        return self._whole[slice(*np.searchsorted(self._whole, [first, origin]))]

    def scenarios(self, origin: int, horizon: int) -> Scenarios | None:
        held = self.weights[origin] != 0
        periods, weights = self.periods(held, origin), self.weights[origin, held]
        if len(periods) < LEAST_SHOCKS or (shocks := self._standardised(held, origin, periods)) is None:
            return None
        volatilities = np.sqrt(self.found.variances(origin, horizon)[held])
        spread = self.spreads.part(self.weights[origin], origin, horizon, periods)
        weights = weights - spread.weights if spread else weights
        # One period's past shocks keep their own mean. Simulated sums have none, so the drift is added to them.
        drift, moves = self.found.drift[origin, held] * (horizon > 1), None
        if self._is_mature(origin) and len(periods) >= self.risk.min_history:
            moves = shocks if horizon == 1 else self._several_periods(held, origin, horizon)
        return Scenarios(horizon, self.risk.levels, weights, volatilities, drift, moves, len(periods), spread)

    def _standardised(self, held: Flags, origin: int, periods: Ints) -> Floats | None:
        """The window's shocks, capped and with a mean square of 1, or None if an asset never moved in it."""
        if self._last_window[0] != origin:
            shocks = self._window(held, periods)
            mean_square = winsorised_mean(shocks**2, np.full(len(shocks), len(periods)))
            largest = float(np.sqrt(limit(len(periods))))
            scaled = np.clip(shocks / np.sqrt(mean_square)[:, None], -largest, largest) if mean_square.all() else None
            self._last_window = origin, scaled
        return self._last_window[1]

    def _is_mature(self, origin: int) -> bool:
        return origin - self.found.start >= self.risk.min_history

    def _window(self, held: Flags, periods: Ints) -> Floats:
        span = self._shocks[:, periods[0] : periods[-1] + 1]
        span = span if held.all() else span[held]
        return span if span.shape[1] == len(periods) else span[:, periods - periods[0]]

    def _several_periods(self, held: Flags, origin: int, horizon: int) -> Floats | None:
        """Every asset goes through the same draws of periods, with its own revisions of volatility."""
        periods = self.periods(held, int(last_renewal(np.array(origin), self.found.start + self.risk.min_history)))
        if len(periods) < self.risk.min_history:
            return None
        if horizon not in self._sums or self._sums[horizon][0] != periods.tobytes():
            self._sums[horizon] = periods.tobytes(), {}
        sums, assets = self._sums[horizon][1], np.flatnonzero(held).tolist()
        for i in set(assets) - sums.keys():
            shocks = Windows(self._shocks[i, periods], np.array([0]), np.array([len(periods)]))
            [sums[i]] = simulate_sums(shocks, self.found.revised[horizon][periods, i], horizon)
        return np.array([sums[i] for i in assets])
