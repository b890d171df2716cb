"""The Pesaran-Timmermann (1992) test of whether a forecast tells a rise in variance from a fall.

`slice_tables.py` calls it for each model on each asset, estimator and horizon, to fill the table `direction`.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from volgrid.core.arrays import Flags, Floats
from volgrid.evaluation.long_run_variance import MIN_TERMS, TOO_FEW_TARGETS_NOTE, cosine_terms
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

# A rise must exceed this relative change, so that rounding never turns a forecast of no change into a rise.
MIN_RELATIVE_RISE = 1e-9


class DirectionResult(NamedTuple):
    """The fields are columns of the table `direction`. If the statistic and p-value are NaN, `note` says why."""

    # The share of the targets whose direction was forecast rightly.
    hit_rate: float
    # The hit rate to expect from forecasts that predict a rise as often, but at random.
    chance_rate: float
    statistic: float = np.nan
    p_value: float = np.nan
    note: str = ""


def is_rise(values: Floats, previous: Floats) -> Flags:
    return values > previous * (1 + MIN_RELATIVE_RISE)


def directional_accuracy(rises: Flags, predicted_rises: Flags, memory: int, method: str = "ewc") -> DirectionResult:
    """Test the null hypothesis that the predicted direction is independent of the actual one.

    The statistic is the covariance of the two indicators over its standard error. The test is one-sided: a positive
    statistic means that the forecasts are right more often than by chance. By default the standard error allows for
    errors that overlap for `memory` periods. With `method="classic"` the periods count as independent.
    """
    n = len(rises)
    rise_share, predicted_share = rises.mean(), predicted_rises.mean()
    result = DirectionResult(
        hit_rate=float(np.mean(rises == predicted_rises)),
        chance_rate=rise_share * predicted_share + (1 - rise_share) * (1 - predicted_share),
    )
    if rise_share in (0, 1) or predicted_share in (0, 1):
        return result._replace(note="the forecast or the target always has the same direction")
    if cosine_terms(n, memory) < MIN_TERMS:
        return result._replace(note=TOO_FEW_TARGETS_NOTE)
    # The mean of these products is half of the hit rate's excess over the chance rate.
    products = (rises - rise_share) * (predicted_rises - predicted_share)
    if method == "classic":
        statistic = float(products.mean() * np.sqrt(n) / (rises.std() * predicted_rises.std()))
        return result._replace(statistic=statistic, p_value=special.ndtr(-statistic))
    # A Diebold-Mariano test against zeros is a t test of the mean with a long-run variance.
    return result._replace(**diebold_mariano(products, np.zeros(n), memory).one_sided()._asdict())
