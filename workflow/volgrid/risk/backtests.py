"""Tests of value at risk and expected shortfall. `hits` is 1 where the loss exceeded VaR."""

import numpy as np
from scipy.special import bdtr, chdtrc, ndtr, xlogy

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
    probability = bdtr(hits[-BASEL_PERIODS:].sum(), BASEL_PERIODS, level)
    return "green" if probability < 0.95 else "yellow" if probability < 0.9999 else "red"


def du_escanciano(rank: Floats, level: float) -> float:
    """The unconditional ES test of Du and Escanciano (2017): standard normal, and positive if losses run deep."""
    depth = np.maximum(level - rank, 0) / level
    return float(np.sqrt(len(rank)) * (depth.mean() - level / 2) / np.sqrt(level * (1 / 3 - level / 4)))


def fissler_ziegel(returns: Floats, var: Floats, es: Floats, level: float) -> Floats:
    """The FZ0 loss of Patton, Ziegel and Chen (2019), for VaR and ES given as positive losses."""
    es = np.where(es > 0, es, np.nan)
    return np.maximum(-returns - var, 0) / (level * es) + var / es + np.log(es) - 1


def backtest(returns: Floats, var: Floats, rank: Floats, level: float, horizon: int = 1) -> dict[str, float | str]:
    """The rate counts every origin. The tests take every `horizon`-th, whose windows do not overlap."""
    hits = (returns < -var).astype(float)
    apart = hits[::horizon]
    coverage, independence = max(kupiec(apart, level), 0), max(christoffersen(apart), 0)
    shortfall = du_escanciano(rank[::horizon], level)
    return {
        "n": len(hits),
        "violation_rate": hits.mean(),
        "violations": hits.sum(),
        "kupiec": coverage,
        "kupiec_p": chdtrc(1, coverage),
        "independence_p": chdtrc(1, independence),
        "christoffersen": coverage + independence,
        "christoffersen_p": chdtrc(2, coverage + independence),
        "traffic_light": traffic_light(hits, level) if horizon == 1 else "",
        "es_statistic": shortfall,
        "es_p": 2 * ndtr(-abs(shortfall)),
    }
