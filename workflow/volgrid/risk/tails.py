"""Value at risk and expected shortfall: the model's volatility times the tail of its own standardised errors."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.bounded import bounded_mean, limit
from volgrid.risk.track import Track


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


def tails(track: Track, origins: Ints, horizon: int) -> Tails:
    risk, (mean_square, factor) = track.risk, track.scale(origins)
    volatility = np.sqrt(factor * track.paths[origins, :horizon].sum(axis=1))
    outcomes = track.outcome(horizon)[origins] / volatility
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
    size = np.where(supported, volatility[:, None], np.nan)
    return Tails(var * size, es * size, rank, volatility)


def violation_rates(track: Track, horizon: int) -> list[float]:
    """By level, how often the VaR was exceeded so far; NaN if it was never tested."""
    var, returns = tails(track, np.arange(len(track)), horizon).var, track.outcome(horizon)[:, None]
    tested = np.isfinite(var + returns).sum(axis=0)
    return list(map(float, (returns < -var).sum(axis=0) / np.where(tested > 0, tested, np.nan)))


def _one_period(track: Track, origins: Ints, mean_square: Floats, outcomes: Floats) -> Tails:
    """The tails of the past shocks, cut as in their bounded mean square and divided by its root."""
    levels, parts, done = np.array(track.risk.levels), [], 0
    depth = int(levels[-1] * (track.risk.window + 1)) + 2
    for counts, shocks in track.known(track.shocks, origins, 1, np.inf):
        rows = slice(done, done := done + len(counts))
        spread, largest = np.sqrt(mean_square[rows, None]), np.sqrt(limit(counts))[:, None]
        ranks = ((shocks < outcomes[rows, None] * spread).sum(axis=1) + 0.5) / (counts + 1)
        shocks.sort(axis=1)
        parts.append((*lower_tail(np.maximum(shocks[:, :depth] / spread, -largest), counts, levels), ranks))
    quantiles, shortfalls, ranks = map(np.concatenate, zip(*parts, strict=True))
    return Tails(-quantiles, -shortfalls, ranks, np.ones(len(origins)))


def _several_periods(track: Track, origins: Ints, horizon: int, outcomes: Floats) -> Tails:
    risk, renewals = track.risk, last_renewal(origins, track.risk.min_history)
    var, es = np.empty((2, len(origins), len(risk.levels)))
    rank = np.empty(len(origins))
    for renewal in np.unique(renewals):
        first, served = max(renewal - risk.window, 0), renewals == renewal
        revised = revisions(track.paths[first : renewal + 1], horizon)
        shocks = track.shocks[first:renewal]
        sums = np.sort(simulate_sums(shocks[~np.isnan(shocks)], revised[~np.isnan(shocks)], horizon))
        quantiles, shortfalls = lower_tail(sums[None], np.array([len(sums)]), np.array(risk.levels))
        var[served], es[served] = -quantiles, -shortfalls
        rank[served] = (np.searchsorted(sums, outcomes[served]) + 0.5) / (len(sums) + 1)
    return Tails(var, es, rank, np.ones(len(origins)))


DRAWS = 8000
# The simulation is renewed after this many origins, since the shape of the distribution changes slowly.
RENEW_EVERY = 63
LARGEST_REVISION = 4.0


def last_renewal(origins: Ints, first: int) -> Ints:
    return origins - (origins - first) % RENEW_EVERY


def unit_shocks(shocks: Floats) -> Floats:
    """Shocks along the last axis with no mean and a variance of 1, in which no one period rules."""
    largest = np.sqrt(limit(shocks.shape[-1]) * bounded_mean(shocks**2))[..., None]
    clipped = np.clip(shocks, -largest, largest)
    centred = clipped - clipped.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-300))


def revisions(paths: Floats, horizon: int) -> Floats:
    """Row t: the factor by which the period after origin t changed the forecast of the periods that follow it."""
    steps = max(2 * (horizon - 1) // 3, 1)
    ratios = paths[1:, :steps].sum(axis=1) / paths[:-1, 1 : steps + 1].sum(axis=1)
    return np.asarray(np.clip(ratios, 1 / LARGEST_REVISION, LARGEST_REVISION))


@lru_cache(maxsize=8)
def _drawn_periods(count: int, horizon: int) -> Ints:
    """Shape (horizon, DRAWS). At each step every past period is drawn about equally often."""
    even = np.arange(DRAWS) * count // DRAWS
    return np.random.default_rng(0).permuted(np.tile(even, (horizon, 1)), axis=1)


def simulate_sums(shocks: Floats, revised: Floats, horizon: int) -> Floats:
    """DRAWS returns over `horizon` periods, with a variance of 1, from the past periods' shocks and revisions.

    Chaining whole periods lets a bad day raise the volatility of the days after it, as much as the model itself does.
    """
    shocks, growth = unit_shocks(shocks), np.sqrt(revised / revised.mean())
    total, volatility = np.zeros(DRAWS), np.ones(DRAWS)
    for periods in _drawn_periods(len(shocks), horizon):
        total += volatility * shocks[periods]
        volatility *= growth[periods]
    return np.asarray((total - total.mean()) / max(total.std(), 1e-300))
