"""Value at risk and expected shortfall: the model's volatility times the tail of its own standardised errors."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel
from volgrid.core.winsorising import limit
from volgrid.risk.dependence import random_share
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.windows import Windows


@dataclass(frozen=True)
class Tails:
    """VaR and ES as positive log-return losses, shape (origins, levels); NaN where the history is too short.

    `rank` is where the return that followed fell in the distribution, from 0 to 1, and `volatility` is the
    distribution's standard deviation.
    """

    var: Floats
    es: Floats
    rank: Floats
    volatility: Floats


def lower_tail(ordered: Floats, counts: Ints, levels: Floats) -> tuple[Floats, Floats]:
    """The quantile at each level, and the mean below it, of each sorted row of `counts` values."""
    # A new draw falls below the k-th smallest of n with probability k / (n + 1).
    position = np.maximum(levels * (counts[:, None] + 1), 1)
    whole = (position + 1e-9).astype(int)
    part = position - whole
    low, high = np.take_along_axis(ordered, whole - 1, axis=1), np.take_along_axis(ordered, whole, axis=1)
    quantiles = low + part * (high - low)
    below = np.take_along_axis(ordered[:, : whole.max()].cumsum(axis=1), whole - 1, axis=1)
    return quantiles, (below + part * quantiles) / position


def tails(track: ForecastHistory, origins: Ints, horizon: int) -> Tails:
    risk, (mean_square, factor) = track.risk, track.scale(origins)
    volatility = np.sqrt(factor * track.paths[origins, :horizon].sum(axis=1) * track.variance_ratio(origins, horizon))
    # One period's past shocks keep their own mean. Simulated sums have none, so the drift is added to them.
    drift = track.drift(origins) if horizon > 1 else np.zeros(len(origins))
    mean, deviation = horizon * drift, volatility * np.sqrt(random_share(drift, volatility**2 / horizon))
    outcomes = (track.outcome(horizon)[origins] - mean) / deviation
    var, es = np.full((2, len(origins), len(risk.levels)), np.nan)
    rank, ready = np.full(len(origins), np.nan), np.isfinite(mean_square * volatility)
    if ready.any():
        unit = (
            _one_period(track, origins[ready], mean_square[ready], outcomes[ready])
            if horizon == 1
            else _several_periods(track, origins[ready], horizon, outcomes[ready])
        )
        var[ready], es[ready], rank[ready] = unit.var, unit.es, unit.rank
    supported = np.minimum(origins, risk.window)[:, None] >= [risk.history_for(level) for level in risk.levels]
    size = np.where(supported, deviation[:, None], np.nan)
    return Tails(var * size - mean[:, None], es * size - mean[:, None], rank, volatility)


def violation_rates(track: ForecastHistory, horizon: int) -> list[float]:
    """By level, how often the VaR was exceeded so far; NaN if it was never tested."""
    var, returns = tails(track, np.arange(len(track)), horizon).var, track.outcome(horizon)[:, None]
    tested = np.isfinite(var + returns).sum(axis=0)
    return list(map(float, (returns < -var).sum(axis=0) / np.where(tested > 0, tested, np.nan)))


def _one_period(track: ForecastHistory, origins: Ints, mean_square: Floats, outcomes: Floats) -> Tails:
    """The tails of the past shocks, cut as in their bounded mean square and divided by its root."""
    levels, shocks, spread = np.array(track.risk.levels), track.known(track.shocks, origins, 1), np.sqrt(mean_square)
    lowest, below = shocks.ordered(np.arange(int(levels[-1] * (track.risk.window + 1)) + 2), outcomes * spread)
    lowest = np.maximum(lowest / spread[:, None], -np.sqrt(limit(shocks.counts))[:, None])
    (quantiles, shortfalls), ranks = lower_tail(lowest, shocks.counts, levels), (below + 0.5) / (shocks.counts + 1)
    return Tails(-quantiles, -shortfalls, ranks, np.ones(len(origins)))


def _several_periods(track: ForecastHistory, origins: Ints, horizon: int, outcomes: Floats) -> Tails:
    # Counted from the asset's own first origin, so that a record which was lent long ago no longer matters.
    renewed = np.maximum(last_renewal(origins, track.borrowed + track.risk.min_history), track.risk.min_history)
    renewals, firsts, counts = np.unique(renewed, return_index=True, return_counts=True)
    revised, parts, below = revisions(track.paths, horizon), [], []
    for start in range(0, len(renewals), BATCH):
        batch = slice(start, start + BATCH)
        sums = np.sort(simulate_sums(track.known(track.shocks, renewals[batch], 1), revised, horizon))
        parts.append(lower_tail(sums, np.full(len(sums), DRAWS), np.array(track.risk.levels)))
        for own, first, count in zip(sums, firsts[batch], counts[batch], strict=True):
            below.append(own.searchsorted(outcomes[first : first + count]))
    quantiles, shortfalls = np.concatenate(parts, axis=1).repeat(counts, axis=1)
    return Tails(-quantiles, -shortfalls, (np.concatenate(below) + 0.5) / (DRAWS + 1), np.ones(len(origins)))


DRAWS = 8000
# The simulation is renewed after this many origins, since the shape of the distribution changes slowly.
RENEW_EVERY = 63
LARGEST_REVISION = 4.0
# Simulations held at a time.
BATCH = 32


def last_renewal(origins: Ints, first: int) -> Ints:
    return origins - (origins - first) % RENEW_EVERY


def revisions(paths: Floats, horizon: int) -> Floats:
    """Row t: the factor by which the period after origin t changed the forecast of the periods that follow it."""
    steps = max(2 * (horizon - 1) // 3, 1)
    ratios = paths[1:, :steps].sum(axis=1) / paths[:-1, 1 : steps + 1].sum(axis=1)
    return np.asarray(np.clip(ratios, 1 / LARGEST_REVISION, LARGEST_REVISION))


@lru_cache(maxsize=8)
def _shuffles(horizon: int) -> NDArray[np.uint32]:
    """A column for each step, of the numbers up to DRAWS. Scaled down, they draw every period equally often."""
    numbers = np.random.default_rng(0).permuted(np.tile(np.arange(DRAWS), (horizon, 1)), axis=1)
    return np.ascontiguousarray(numbers.T, np.uint32)


def simulate_sums(shocks: Windows, revised: Floats, horizon: int) -> Floats:
    """For each window, DRAWS returns over `horizon` periods with a variance of 1, from its shocks and revisions.

    Chaining whole periods lets a bad day raise the volatility of the days after it, as much as the model itself does.
    """
    mean_squares, _ = replace(shocks, values=shocks.values**2).bounded_moments()
    largest = np.sqrt(limit(shocks.counts) * mean_squares)
    return _chained(shocks.values, revised, shocks.starts, shocks.ends, largest, _shuffles(horizon))


@kernel
def _chained(
    all_shocks: Floats, revised: Floats, starts: Ints, ends: Ints, largest: Floats, shuffles: NDArray[np.uint32]
) -> Floats:
    sums = np.empty((len(ends), DRAWS))
    for i in range(len(ends)):
        periods = starts[i] + np.flatnonzero(~np.isnan(all_shocks[starts[i] : ends[i]]))
        shocks = np.minimum(np.maximum(all_shocks[periods], -largest[i]), largest[i])
        shocks, growth = shocks - shocks.mean(), np.sqrt(revised[periods] / revised[periods].mean())
        for draw in range(DRAWS):
            total, volatility = 0.0, 1.0
            for number in shuffles[draw]:
                period = np.uint32(number * len(periods)) // np.uint32(DRAWS)
                total, volatility = total + volatility * shocks[period], volatility * growth[period]
            sums[i, draw] = total
        centred = sums[i] - sums[i].sum() / DRAWS
        sums[i] = centred / max(np.sqrt((centred**2).sum() / DRAWS), 1e-300)
    return sums
