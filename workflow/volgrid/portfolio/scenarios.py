"""Joint scenarios: whole past periods of the held assets' standardised returns, at today's volatilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.arrays import Flags, Floats, Ints
from volgrid.bounded import bounded_mean, limit
from volgrid.portfolio.correlations import LEAST_SHOCKS
from volgrid.portfolio.spreads import SpreadPart, Spreads
from volgrid.portfolio.volatilities import Volatilities
from volgrid.risk.risk_settings import Risk
from volgrid.risk.tails import last_renewal, simulate_sums
from volgrid.risk.windows import Windows

# A hedge that leaves less than this share of its positions' volatility is perfect, and the rest is rounding.
ROUNDING = 1e-9
LARGEST_AUTOCORRELATION = 0.5


@dataclass(frozen=True)
class Scenarios:
    """For one origin and horizon. `shocks` and `moves` have a row for each held asset.

    `shocks` are past periods, with a mean square of 1. `moves` are standardised returns over the horizon, or None if
    the history is too short. `echo` is the variance over the horizon divided by the sum of its periods' variances.
    `weights` leave out the book's part in spreads, which `spread` holds.
    """

    weights: Floats
    volatilities: Floats
    shocks: Floats
    moves: Floats | None
    echo: float
    spread: SpreadPart | None

    @cached_property
    def exposures(self) -> Floats:
        return self.weights * self.volatilities

    @cached_property
    def variance(self) -> float:
        """Without the spreads, over the horizon, at the past periods' correlations."""
        return self._beyond_rounding(float(np.mean((self.exposures @ self.shocks) ** 2)) * self.echo)

    @cached_property
    def spread_variance(self) -> float:
        return self._beyond_rounding(self.spread.variance) if self.spread else 0.0

    def _beyond_rounding(self, variance: float) -> float:
        whole = self.weights + (self.spread.weights if self.spread else 0)
        return variance if variance > (ROUNDING * np.abs(whole) @ self.volatilities) ** 2 else 0.0

    @cached_property
    def total(self) -> Floats:
        """The simple return without the spreads, by scenario."""
        assert self.moves is not None
        if not self.variance:
            return np.zeros(self.moves.shape[1])
        moves = self.volatilities[:, None] * self.moves
        scale = np.sqrt(self.variance / np.mean((self.weights @ moves) ** 2))
        return np.asarray(self.weights @ np.expm1(moves, out=moves) * scale)

    @cached_property
    def spread_total(self) -> Floats | float:
        """Over one period these are the same days as in `total`. Over several, the two are independent."""
        if not (self.spread and self.spread_variance):
            return 0.0
        return self.spread.scenarios[np.arange(len(self.total)) * len(self.spread.scenarios) // len(self.total)]


class Simulator:
    """Makes scenarios for origins in rising order, and keeps what one origin shares with the next."""

    def __init__(self, found: Volatilities, weights: Floats, risk: Risk) -> None:
        self.found, self.weights, self.risk = found, weights, risk
        self.spreads = Spreads(found, risk.window)
        self._shocks = np.ascontiguousarray(found.shocks.T)
        self._held, self._whole = np.zeros(0, dtype=bool), np.zeros(0, dtype=np.int64)
        self._sums: dict[int, tuple[bytes, dict[int, Floats]]] = {}

    def periods(self, held: Flags, origin: int) -> Ints:
        """The periods before the origin in which all held assets have a shock: the model's own, once it has enough."""
        if not np.array_equal(held, self._held):
            self._held, self._whole = held, np.flatnonzero(~np.isnan(self._shocks[held]).any(axis=0))
        first = max(origin - self.risk.window, self.found.start if self._is_mature(origin) else 0)
        return self._whole[slice(*np.searchsorted(self._whole, [first, origin]))]

    def scenarios(self, origin: int, horizon: int, has_leads: bool) -> Scenarios | None:
        held = self.weights[origin] != 0
        periods, weights = self.periods(held, origin), self.weights[origin, held]
        if len(periods) < LEAST_SHOCKS:
            return None
        shocks = self._window(held, periods)
        mean_square = bounded_mean(shocks**2, np.full(len(shocks), len(periods)))
        if not mean_square.all():
            return None
        largest = float(np.sqrt(limit(len(periods))))
        shocks = np.clip(shocks / np.sqrt(mean_square)[:, None], -largest, largest)
        volatilities = np.sqrt(self.found.variances(origin, horizon)[held])
        spread = self.spreads.part(self.weights[origin], origin, horizon, periods)
        weights = weights - spread.weights if spread else weights
        echo = _echo(weights * volatilities @ shocks, horizon) if has_leads and horizon > 1 and len(weights) > 1 else 1
        moves = None
        if self._is_mature(origin) and len(periods) >= self.risk.min_history:
            moves = shocks if horizon == 1 else self._several_periods(held, origin, horizon)
        return Scenarios(weights, volatilities, shocks, moves, echo, spread)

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


def _echo(returns: Floats, horizon: int) -> float:
    """News that reaches some markets a date late makes the book's return repeat or undo part of the one before."""
    autocorrelation = returns[1:] @ returns[:-1] / max(float(returns @ returns), 1e-300)
    return float(
        1 + 2 * (1 - 1 / horizon) * np.clip(autocorrelation, -LARGEST_AUTOCORRELATION, LARGEST_AUTOCORRELATION)
    )
