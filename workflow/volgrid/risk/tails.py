"""Value at risk (VaR) and expected shortfall (ES) of one asset, by filtered historical simulation.

A *shock* is a past return divided by the volatility that the model forecast for it. For one period, VaR and ES are
today's volatility times the tail of the recent shocks. For several periods, the tail is that of simulated sums of
shocks. The outlook and the backtests both call `tail_forecasts`, and portfolios reuse the simulation.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel
from volgrid.core.winsorising import cap_multiple
from volgrid.risk.dependence import random_share
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.windows import Windows

# The number of simulated sums, which puts 80 beyond a 1% VaR. More would be more precise, and slower.
DRAWS = 8000
# The simulation is renewed after this many origins, about a quarter, since the distribution's shape changes slowly.
RENEWAL_PERIODS = 63
# One period may multiply or divide the simulated variance by at most this, so that a crash cannot compound unchecked.
MAX_REVISION = 4.0
# This many simulations are held in memory at a time.
SIMULATIONS_PER_BATCH = 32


@dataclass(frozen=True)
class Tails:
    """Risk forecasts for one horizon, at several forecast origins. They are NaN where the history is too short.

    Attributes
    ----------
    var, es
        VaR and ES as positive log-return losses over the horizon, of shape (origins, levels).
    rank
        Where the return that followed fell in the forecast distribution, from 0 to 1.
    volatility
        The forecast volatility over the whole horizon, not annualised.
    """

    var: Floats
    es: Floats
    rank: Floats
    volatility: Floats


def lower_tail(sorted_samples: Floats, counts: Ints, levels: Floats) -> tuple[Floats, Floats]:
    """Return the quantile at each level, and the mean below it, each of shape (samples, levels).

    Row i of `sorted_samples` holds a sample of counts[i] values in ascending order. Only its lowest values are read.
    """
    # A new draw falls below the k-th smallest of n values with probability k / (n + 1).
    position = np.maximum(levels * (counts[:, None] + 1), 1)
    k = (position + 1e-9).astype(int)
    fraction = position - k
    low, high = np.take_along_axis(sorted_samples, k - 1, axis=1), np.take_along_axis(sorted_samples, k, axis=1)
    quantiles = low + fraction * (high - low)
    sum_of_lowest = np.take_along_axis(sorted_samples[:, : k.max()].cumsum(axis=1), k - 1, axis=1)
    return quantiles, (sum_of_lowest + fraction * quantiles) / position


def tail_forecasts(history: ForecastHistory, origins: Ints, horizon: int) -> Tails:
    """Return VaR and ES over the horizon at each of the `origins`, which are ascending rows of the history."""
    risk_settings = history.risk
    mean_square, close_to_close_scale = history.scale(origins)
    summed_forecast = history.paths[origins, :horizon].sum(axis=1)
    volatility = np.sqrt(close_to_close_scale * summed_forecast * history.variance_ratio(origins, horizon))
    # One period's past shocks keep their own mean. Simulated sums have none, so the drift is added to them.
    drift = history.drift(origins) if horizon > 1 else np.zeros(len(origins))
    mean = horizon * drift
    deviation = volatility * np.sqrt(random_share(drift, volatility**2 / horizon))

    # Find the tails of the standardised return, and then scale and shift them.
    outcomes = (history.horizon_return(horizon)[origins] - mean) / deviation
    var, es = np.full((2, len(origins), len(risk_settings.levels)), np.nan)
    rank = np.full(len(origins), np.nan)
    ready = np.isfinite(mean_square * volatility)
    if ready.any():
        var[ready], es[ready], rank[ready] = (
            _historical_tails(history, origins[ready], mean_square[ready], outcomes[ready])
            if horizon == 1
            else _simulated_tails(history, origins[ready], horizon, outcomes[ready])
        )
    has_enough_history = np.minimum(origins, risk_settings.window)[:, None] >= [
        risk_settings.forecasts_needed(level) for level in risk_settings.levels
    ]
    multiplier = np.where(has_enough_history, deviation[:, None], np.nan)
    return Tails(var * multiplier - mean[:, None], es * multiplier - mean[:, None], rank, volatility)


def violation_rates(history: ForecastHistory, horizon: int) -> list[float]:
    """Return, for each level, the share of past VaRs that were exceeded, or NaN if none has been tested."""
    var = tail_forecasts(history, np.arange(len(history)), horizon).var
    returns = history.horizon_return(horizon)[:, None]
    tested = np.isfinite(var + returns).sum(axis=0)
    return list(map(float, (returns < -var).sum(axis=0) / np.where(tested > 0, tested, np.nan)))


def _historical_tails(
    history: ForecastHistory, origins: Ints, mean_square: Floats, outcomes: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the VaR, the ES and the outcome's rank among the past shocks, scaled to a mean square of 1."""
    levels = np.array(history.risk.levels)
    shocks = history.known_windows(history.shocks, origins, delay=1)
    root_mean_square = np.sqrt(mean_square)
    # `lower_tail` reads up to the value just above the quantile at the highest level.
    ranks_needed = np.arange(int(levels[-1] * (history.risk.window + 1)) + 2)
    lowest, counts_below = shocks.order_statistics(ranks_needed, thresholds=outcomes * root_mean_square)
    # The shocks are capped where their squares were in the winsorised mean square.
    lowest = np.maximum(lowest / root_mean_square[:, None], -np.sqrt(cap_multiple(shocks.counts))[:, None])
    quantiles, tail_means = lower_tail(lowest, shocks.counts, levels)
    return -quantiles, -tail_means, (counts_below + 0.5) / (shocks.counts + 1)


def _simulated_tails(
    history: ForecastHistory, origins: Ints, horizon: int, outcomes: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the VaR, the ES and the outcome's rank among simulated sums of shocks, which have a variance of 1.

    The simulation is redone every `RENEWAL_PERIODS` origins, which is called a renewal. Each origin uses the latest.
    """
    risk_settings = history.risk
    # Renewals are counted from the asset's own first origin, so that their dates do not depend on any rows that were
    # taken from other assets.
    latest_renewals = np.maximum(
        last_renewal(origins, history.proxy_rows + risk_settings.min_history), risk_settings.min_history
    )
    renewals, first_indices, origin_counts = np.unique(latest_renewals, return_index=True, return_counts=True)
    revision_factors = forecast_revisions(history.paths, horizon)
    batch_tails, counts_below = [], []
    for start in range(0, len(renewals), SIMULATIONS_PER_BATCH):
        batch = slice(start, start + SIMULATIONS_PER_BATCH)
        shocks = history.known_windows(history.shocks, renewals[batch], delay=1)
        simulations = np.sort(simulate_sums(shocks, revision_factors, horizon))
        batch_tails.append(lower_tail(simulations, np.full(len(simulations), DRAWS), np.array(risk_settings.levels)))
        for sums, first, count in zip(simulations, first_indices[batch], origin_counts[batch], strict=True):
            counts_below.append(sums.searchsorted(outcomes[first : first + count]))
    quantiles, tail_means = np.concatenate(batch_tails, axis=1).repeat(origin_counts, axis=1)
    return -quantiles, -tail_means, (np.concatenate(counts_below) + 0.5) / (DRAWS + 1)


def last_renewal(origins: Ints, first: int) -> Ints:
    """Return, for each origin, the latest origin at which a simulation that began at `first` was renewed."""
    return origins - (origins - first) % RENEWAL_PERIODS


def forecast_revisions(paths: Floats, horizon: int) -> Floats:
    """Return, for each origin t, the factor by which period t + 1 changed the variance forecast of later periods.

    `paths` has shape (origins, steps), and the result has one row less. The change is smaller for more distant steps,
    so the one factor is measured over the first two thirds of the steps that remain of the horizon.
    """
    steps = max(2 * (horizon - 1) // 3, 1)
    ratios = paths[1:, :steps].sum(axis=1) / paths[:-1, 1 : steps + 1].sum(axis=1)
    return np.asarray(np.clip(ratios, 1 / MAX_REVISION, MAX_REVISION))


@lru_cache(maxsize=8)
def _permutations(horizon: int) -> NDArray[np.uint32]:
    """Return an array of shape (DRAWS, horizon), in which each column is a fixed permutation of range(DRAWS).

    Scaled down to a window's length, a column draws every past period about equally often, which lowers the noise.
    """
    numbers = np.random.default_rng(0).permuted(np.tile(np.arange(DRAWS), (horizon, 1)), axis=1)
    return np.ascontiguousarray(numbers.T, np.uint32)


def simulate_sums(shocks: Windows, revision_factors: Floats, horizon: int) -> Floats:
    """Simulate returns over `horizon` periods from each window of shocks, with a mean of 0 and a variance of 1.

    Each step draws a past period, adds its winsorised shock at the current volatility, and then revises the volatility
    as the model did after that period. A bad day thus raises the volatility of the days after it, whatever the model.
    The result has the shape (windows, DRAWS).
    """
    mean_squares, _ = replace(shocks, values=shocks.values**2).winsorised_moments()
    caps = np.sqrt(cap_multiple(shocks.counts) * mean_squares)
    return _simulate(shocks.values, revision_factors, shocks.starts, shocks.ends, caps, _permutations(horizon))


@kernel
def _simulate(
    all_shocks: Floats,
    revision_factors: Floats,
    starts: Ints,
    ends: Ints,
    caps: Floats,
    permutations: NDArray[np.uint32],
) -> Floats:
    sums = np.empty((len(ends), DRAWS))
    for i in range(len(ends)):
        periods = starts[i] + np.flatnonzero(~np.isnan(all_shocks[starts[i] : ends[i]]))
        shocks = np.minimum(np.maximum(all_shocks[periods], -caps[i]), caps[i])
        shocks = shocks - shocks.mean()
        volatility_growth = np.sqrt(revision_factors[periods] / revision_factors[periods].mean())
        for draw in range(DRAWS):
            total, volatility = 0.0, 1.0
            for number in permutations[draw]:
                period = np.uint32(number * len(periods)) // np.uint32(DRAWS)
                total = total + volatility * shocks[period]
                volatility = volatility * volatility_growth[period]
            sums[i, draw] = total
        centred = sums[i] - sums[i].sum() / DRAWS
        sums[i] = centred / max(np.sqrt((centred**2).sum() / DRAWS), 1e-300)
    return sums
