"""Backtests of value at risk (VaR) and expected shortfall (ES).

`backtest` gives most statistics of a row of the table `risk`, for one model, level and horizon. Every array has one
value for each forecast origin. `hits` is 1 where the loss exceeded the VaR (a violation), and 0 elsewhere. `rank` is
the probability integral transform: the forecast probability of a return below the one that occurred. `level` is the
VaR's tail probability, such as 0.01.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, chdtrc, ndtr, xlogy

from volgrid.core.arrays import Floats
from volgrid.works import Work

KUPIEC = Work(
    "Kupiec, P. H.",
    1995,
    "Techniques for verifying the accuracy of risk measurement models",
    "Journal of Derivatives",
    3,
    "73-84",
)
CHRISTOFFERSEN = Work(
    "Christoffersen, P. F.", 1998, "Evaluating interval forecasts", "International Economic Review", 39, "841-862"
)
DU_ESCANCIANO = Work(
    "Du, Z. and Escanciano, J. C.",
    2017,
    "Backtesting expected shortfall: Accounting for tail risk",
    "Management Science",
    63,
    "940-958",
)
FZ_LOSS = Work(
    "Patton, A. J. and Ziegel, J. F. and Chen, R.",
    2019,
    "Dynamic semiparametric models for expected shortfall (and Value-at-Risk)",
    "Journal of Econometrics",
    211,
    "388-413",
)

# The Basel traffic light counts the violations in this many periods.
BASEL_PERIODS = 250
# The light turns yellow, and then red, once the probability that a correct VaR has at most the observed number of
# violations reaches these values.
YELLOW_PROBABILITY = 0.95
RED_PROBABILITY = 0.9999
# The correction for overlap is estimated on this many simulated returns. More would be more precise, and slower.
SIMULATED_PERIODS = 400_000
# They follow Student's t with these degrees of freedom, whose tails are about as fat as those of daily returns.
SIMULATED_DEGREES_OF_FREEDOM = 4


def _log_likelihood(hits: Floats, rate: float | None = None) -> float:
    """Return the Bernoulli log-likelihood of the hits at a violation rate, by default the one that maximises it."""
    if rate is None:
        rate = hits.mean() if len(hits) else 0.0
    return float(xlogy(hits.sum(), rate) + xlogy(len(hits) - hits.sum(), 1 - rate))


def kupiec(hits: Floats, level: float) -> float:
    """Return the likelihood ratio of the test that the violation rate equals the level. It is chi-squared(1)."""
    return 2 * (_log_likelihood(hits) - _log_likelihood(hits, level))


def christoffersen_independence(hits: Floats, lag: int = 1) -> float:
    """Return the likelihood ratio of the test that a hit is independent of the one `lag` periods before.

    The alternative is a Markov chain. The statistic is chi-squared(1).
    """
    follows_hit, later = hits[:-lag] == 1, hits[lag:]
    return 2 * (_log_likelihood(later[follows_hit]) + _log_likelihood(later[~follows_hit]) - _log_likelihood(later))


def _basel_zone(violations: float, level: float) -> str:
    probability = bdtr(violations, BASEL_PERIODS, level)
    if probability < YELLOW_PROBABILITY:
        return "green"
    return "yellow" if probability < RED_PROBABILITY else "red"


def traffic_lights(hits: Floats, level: float, horizon: int = 1) -> dict[str, float | str]:
    """Return the Basel zones of the last 250 periods and of the worst 250 in a row.

    At a level of 1%, up to 4 violations are green and 10 or more are red. Longer horizons than 1 have no zones.
    """
    if horizon > 1 or len(hits) < BASEL_PERIODS:
        return {"traffic_light": "", "worst_traffic_light": "", "worst_violations": np.nan}
    violations = np.convolve(hits, np.ones(BASEL_PERIODS), "valid")
    return {
        "traffic_light": _basel_zone(violations[-1], level),
        "worst_traffic_light": _basel_zone(violations.max(), level),
        "worst_violations": violations.max(),
    }


def _cumulative_violations(rank: Floats, level: float) -> Floats:
    """Return H = max(level - rank, 0) / level, which is 0 at the VaR and approaches 1 for the deepest losses."""
    return np.maximum(level - rank, 0) / level


def du_escanciano(rank: Floats, level: float) -> float:
    """Return the statistic of the unconditional ES test, which is standard normal and positive if losses run deep.

    Under a correct forecast, the cumulative violations have mean level / 2 and variance level (1/3 - level/4).
    """
    excess = _cumulative_violations(rank, level).mean() - level / 2
    return float(np.sqrt(len(rank)) * excess / np.sqrt(level * (1 / 3 - level / 4)))


def fissler_ziegel(returns: Floats, var: Floats, es: Floats, level: float) -> Floats:
    """Return the FZ0 loss of each pair of VaR and ES, given as positive losses. It is NaN unless ES is positive."""
    es = np.where(es > 0, es, np.nan)
    return np.maximum(-returns - var, 0) / (level * es) + var / es + np.log(es) - 1


class VarianceInflation(NamedTuple):
    """The factors by which overlapping horizons inflate the variance behind each test."""

    coverage: float = 1.0
    independence: float = 1.0
    shortfall: float = 1.0


@cache
def variance_inflation(level: float, horizon: int) -> VarianceInflation:
    """Estimate the factors by simulating a correct VaR for overlapping sums of independent, fat-tailed returns.

    With rho_k the autocorrelation at lag k: the coverage and ES tests are of a mean, so their factor is
    1 + 2 sum(rho_k). The independence test is of an autocorrelation, so its factor is 1 + 2 sum(rho_k^2) (Bartlett).
    """
    if horizon == 1:
        return VarianceInflation()
    log_prices = np.cumsum(np.random.default_rng(0).standard_t(SIMULATED_DEGREES_OF_FREEDOM, SIMULATED_PERIODS))
    returns = log_prices[horizon:] - log_prices[:-horizon]
    # Only the ranks in the tail matter, so only the tail is sorted.
    tail = np.sort(returns[returns <= np.quantile(returns, level)])
    rank = np.where(returns <= tail[-1], (np.searchsorted(tail, returns) + 0.5) / len(returns), 1.0)
    hit_autocorrelations = _autocorrelations((rank < level).astype(np.float64), horizon - 1)
    return VarianceInflation(
        coverage=1 + 2 * hit_autocorrelations.sum(),
        independence=1 + 2 * (hit_autocorrelations**2).sum(),
        shortfall=1 + 2 * _autocorrelations(_cumulative_violations(rank, level), horizon - 1).sum(),
    )


def _autocorrelations(values: Floats, max_lag: int) -> Floats:
    centred = values - values.mean()
    return np.array([centred[lag:] @ centred[:-lag] for lag in range(1, max_lag + 1)]) / (centred @ centred)


def backtest(returns: Floats, var: Floats, rank: Floats, level: float, horizon: int = 1) -> dict[str, float | str]:
    """Run the coverage, independence and ES tests, and return their results by column name.

    `returns` are the log returns over the horizon, and `var` is a positive loss. Every origin counts, so horizons of
    several periods overlap. Each statistic is corrected for that, and independence is tested one horizon apart.
    """
    hits = (returns < -var).astype(float)
    inflation = variance_inflation(level, horizon)
    coverage = max(kupiec(hits, level), 0) / inflation.coverage
    independence = max(christoffersen_independence(hits, horizon), 0) / inflation.independence
    shortfall = du_escanciano(rank, level) / np.sqrt(inflation.shortfall)
    return {
        "n": len(hits),
        "violation_rate": hits.mean(),
        "violations": hits.sum(),
        "kupiec": coverage,
        "kupiec_p": chdtrc(1, coverage),
        "independence_p": chdtrc(1, independence),
        # This is Christoffersen's conditional coverage test, which joins the two above.
        "christoffersen": coverage + independence,
        "christoffersen_p": chdtrc(2, coverage + independence),
        **traffic_lights(hits, level, horizon),
        "es_statistic": shortfall,
        "es_p": 2 * ndtr(-abs(shortfall)),
    }
