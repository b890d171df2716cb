"""Directional accuracy: does a forecast say whether the variance will rise or fall?"""

from typing import NamedTuple

import numpy as np
from scipy import special

from volgrid.core.arrays import Flags, Floats
from volgrid.evaluation.cosine import MIN_TERMS, TOO_FEW, cosine_terms
from volgrid.evaluation.pair_tests import diebold_mariano
from volgrid.works import Work

PESARAN_TIMMERMANN = Work(
    "Pesaran, M. H. and Timmermann, A.",
    1992,
    "A simple nonparametric test of predictive performance",
    "Journal of Business & Economic Statistics",
    10,
    "461-465",
)


class Direction(NamedTuple):
    """`chance_rate` is the hit rate of forecasts that rise as often, but at random."""

    hit_rate: float
    chance_rate: float
    statistic: float = np.nan
    p_value: float = np.nan
    note: str = ""


def is_rise(values: Floats, previous: Floats) -> Flags:
    """A forecast of no change is no rise, however it was rounded."""
    return values > previous * (1 + 1e-9)


def directional_accuracy(rises: Flags, said: Flags, memory: int, method: str = "ewc") -> Direction:
    """One-sided: the statistic is positive when the forecasts are right more often than by chance."""
    n, share, said_share = len(rises), rises.mean(), said.mean()
    rates = Direction(float(np.mean(rises == said)), share * said_share + (1 - share) * (1 - said_share))
    if share in (0, 1) or said_share in (0, 1):
        return rates._replace(note="the forecast or the target always has the same direction")
    if cosine_terms(n, memory) < MIN_TERMS:
        return rates._replace(note=TOO_FEW)
    # Their mean is half of the hit rate's excess over chance.
    products = (rises - share) * (said - said_share)
    if method == "classic":
        statistic = float(products.mean() * np.sqrt(n) / (rises.std() * said.std()))
        return rates._replace(statistic=statistic, p_value=special.ndtr(-statistic))
    return rates._replace(**diebold_mariano(products, np.zeros(n), memory).one_sided()._asdict())
