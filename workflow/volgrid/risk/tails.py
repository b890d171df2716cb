"""Value at risk and expected shortfall: the model's volatility times the tail of its own standardised errors."""

from dataclasses import dataclass

import numpy as np

from volgrid.arrays import Floats, Ints
from volgrid.bounded import limit
from volgrid.risk.resampling import last_renewal, revisions, simulate_sums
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
