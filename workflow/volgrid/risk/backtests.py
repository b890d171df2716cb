"""Tests of value at risk and expected shortfall. `hits` is 1 where the loss exceeded VaR."""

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

BASEL_PERIODS = 250
NULL_PERIODS, NULL_FREEDOM = 400_000, 4


def _log_likelihood(hits: Floats, rate: float | None = None) -> float:
    rate = (hits.mean() if len(hits) else 0.0) if rate is None else rate
    return float(xlogy(hits.sum(), rate) + xlogy(len(hits) - hits.sum(), 1 - rate))


def kupiec(hits: Floats, level: float) -> float:
    """The likelihood ratio for the violation rate; chi-squared(1)."""
    return 2 * (_log_likelihood(hits) - _log_likelihood(hits, level))


def christoffersen(hits: Floats, lag: int = 1) -> float:
    """The likelihood ratio for independence of the hit `lag` periods before, against a Markov chain; chi-squared(1)."""
    before, after = hits[:-lag] == 1, hits[lag:]
    return 2 * (_log_likelihood(after[before]) + _log_likelihood(after[~before]) - _log_likelihood(after))


def _zone(violations: float, level: float) -> str:
    probability = bdtr(violations, BASEL_PERIODS, level)
    return "green" if probability < 0.95 else "yellow" if probability < 0.9999 else "red"


def traffic_lights(hits: Floats, level: float) -> dict[str, float | str]:
    """The Basel zones of the last 250 periods and of the worst: at 1%, green up to 4 violations and red from 10."""
    if len(hits) < BASEL_PERIODS:
        return {"traffic_light": "", "worst_traffic_light": "", "worst_violations": np.nan}
    counts = np.convolve(hits, np.ones(BASEL_PERIODS), "valid")
    last, worst = _zone(counts[-1], level), _zone(counts.max(), level)
    return {"traffic_light": last, "worst_traffic_light": worst, "worst_violations": counts.max()}


def _depth(rank: Floats, level: float) -> Floats:
    return np.maximum(level - rank, 0) / level


def du_escanciano(rank: Floats, level: float) -> float:
    """The unconditional ES test: standard normal, and positive if losses run deep."""
    return float(np.sqrt(len(rank)) * (_depth(rank, level).mean() - level / 2) / np.sqrt(level * (1 / 3 - level / 4)))


def fissler_ziegel(returns: Floats, var: Floats, es: Floats, level: float) -> Floats:
    """The FZ0 loss, for VaR and ES given as positive losses."""
    es = np.where(es > 0, es, np.nan)
    return np.maximum(-returns - var, 0) / (level * es) + var / es + np.log(es) - 1


class Overlap(NamedTuple):
    """How many times the overlap of windows multiplies the variance behind each test."""

    hits: float = 1.0
    pairs: float = 1.0
    depth: float = 1.0


@cache
def overlap_of(level: float, horizon: int) -> Overlap:
    """That of a right VaR for sums of independent, fat-tailed returns, which are simulated."""
    if horizon == 1:
        return Overlap()
    totals = np.cumsum(np.random.default_rng(0).standard_t(NULL_FREEDOM, NULL_PERIODS))
    sums = totals[horizon:] - totals[:-horizon]
    lowest = np.sort(sums[sums <= np.quantile(sums, level)])
    rank = np.where(sums <= lowest[-1], (np.searchsorted(lowest, sums) + 0.5) / len(sums), 1.0)
    hits, depths = (
        _autocorrelations(values, horizon) for values in ((rank < level).astype(np.float64), _depth(rank, level))
    )
    return Overlap(1 + 2 * hits.sum(), 1 + 2 * (hits**2).sum(), 1 + 2 * depths.sum())


def _autocorrelations(values: Floats, below: int) -> Floats:
    centred = values - values.mean()
    return np.array([centred[lag:] @ centred[:-lag] for lag in range(1, below)]) / (centred @ centred)


def backtest(returns: Floats, var: Floats, rank: Floats, level: float, horizon: int = 1) -> dict[str, float | str]:
    """Every origin counts. Windows of several periods overlap, so each statistic is divided by what that adds to it."""
    hits = (returns < -var).astype(float)
    overlap = overlap_of(level, horizon)
    coverage = max(kupiec(hits, level), 0) / overlap.hits
    independence = max(christoffersen(hits, horizon), 0) / overlap.pairs
    shortfall = du_escanciano(rank, level) / np.sqrt(overlap.depth)
    return {
        "n": len(hits),
        "violation_rate": hits.mean(),
        "violations": hits.sum(),
        "kupiec": coverage,
        "kupiec_p": chdtrc(1, coverage),
        "independence_p": chdtrc(1, independence),
        "christoffersen": coverage + independence,
        "christoffersen_p": chdtrc(2, coverage + independence),
        **traffic_lights(hits if horizon == 1 else hits[:0], level),
        "es_statistic": shortfall,
        "es_p": 2 * ndtr(-abs(shortfall)),
    }
