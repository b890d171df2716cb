"""Tests of value at risk and expected shortfall. `hits` is 1 where the loss exceeded VaR."""

import numpy as np
from scipy import stats
from scipy.special import xlogy

from volgrid.arrays import Floats

BASEL_PERIODS = 250


def _log_likelihood(hits: Floats, rate: float | None = None) -> float:
    rate = (hits.mean() if len(hits) else 0.0) if rate is None else rate
    return float(xlogy(hits.sum(), rate) + xlogy(len(hits) - hits.sum(), 1 - rate))


def kupiec(hits: Floats, level: float) -> float:
    """The likelihood ratio for the violation rate; chi-squared(1)."""
    return 2 * (_log_likelihood(hits) - _log_likelihood(hits, level))


def christoffersen(hits: Floats) -> float:
    """The likelihood ratio for independence against a Markov chain; chi-squared(1)."""
    before, after = hits[:-1] == 1, hits[1:]
    return 2 * (_log_likelihood(after[before]) + _log_likelihood(after[~before]) - _log_likelihood(after))


def traffic_light(hits: Floats, level: float) -> str:
    """The Basel zone of the last 250 periods: at 1%, green up to 4 violations and red from 10."""
    if len(hits) < BASEL_PERIODS:
        return ""
    probability = stats.binom.cdf(hits[-BASEL_PERIODS:].sum(), BASEL_PERIODS, level)
    return "green" if probability < 0.95 else "yellow" if probability < 0.9999 else "red"


def du_escanciano(rank: Floats, level: float) -> float:
    """The unconditional ES test of Du and Escanciano (2017): standard normal, and positive if losses run deep."""
    depth = np.maximum(level - rank, 0) / level
    return float(np.sqrt(len(rank)) * (depth.mean() - level / 2) / np.sqrt(level * (1 / 3 - level / 4)))


def fissler_ziegel(returns: Floats, var: Floats, es: Floats, level: float) -> Floats:
    """The FZ0 loss of Patton, Ziegel and Chen (2019), for VaR and ES given as positive losses."""
    es = np.where(es > 0, es, np.nan)
    return np.maximum(-returns - var, 0) / (level * es) + var / es + np.log(es) - 1


def backtest(returns: Floats, var: Floats, rank: Floats, level: float) -> dict[str, float | str]:
    hits = (returns < -var).astype(float)
    coverage, independence, shortfall = kupiec(hits, level), christoffersen(hits), du_escanciano(rank, level)
    return {
        "n": len(hits),
        "violation_rate": hits.mean(),
        "violations": hits.sum(),
        "kupiec": coverage,
        "kupiec_p": stats.chi2.sf(coverage, 1),
        "independence_p": stats.chi2.sf(independence, 1),
        "christoffersen": coverage + independence,
        "christoffersen_p": stats.chi2.sf(coverage + independence, 2),
        "traffic_light": traffic_light(hits, level),
        "es_statistic": shortfall,
        "es_p": 2 * stats.norm.sf(abs(shortfall)),
    }
