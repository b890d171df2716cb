"""Correct shocks for markets that close at different times.

News that comes after Tokyo's close moves New York on the same date, but Tokyo only on the next. Correlations of returns
with the same date then understate how far the markets move together. `correlations.py` uses this module to find such
leads and undo them. Shocks are standardised returns of shape (periods, assets), in which a zero marks a missing value.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from volgrid.core.arrays import Floats

# The t-statistic that shows a lead between assets of two known, different markets. A market is a group of assets that
# close together. A lead is expected there, so the threshold is low.
NAMED_MARKETS_T_STATISTIC = 2.5
# For other pairs, a Bonferroni bound keeps the chance of finding any lead where there is none below this.
FALSE_LEAD_PROBABILITY = 0.01
# A lead must exceed the lead in the other direction by this many standard errors. A reversal that two assets share
# shows in both directions, and is no lead.
ONE_WAY_STANDARD_ERRORS = 2


def lead_slopes(shocks: Floats, markets: Sequence[str | None]) -> Floats:
    """Return the matrix whose row i has the slopes of asset i's shock on the other assets' previous shocks.

    A slope is zero between assets of the same market, and wherever the data show no clear lead.
    """
    current, previous = shocks[1:], shocks[:-1]
    cross_products = current.T @ previous
    standard_errors = np.sqrt((current**2).T @ previous**2)
    names = np.array([market or "" for market in markets])
    is_named = names != ""
    bonferroni = -ndtri(FALSE_LEAD_PROBABILITY / 2 / max(len(markets) ** 2 - len(markets), 1))
    thresholds = np.where(np.outer(is_named, is_named), NAMED_MARKETS_T_STATISTIC, bonferroni)
    is_lead = (
        ((names[:, None] != names) | ~is_named)
        & (np.abs(cross_products) > thresholds * standard_errors)
        & (np.abs(cross_products) - np.abs(cross_products.T) > ONE_WAY_STANDARD_ERRORS * standard_errors)
    )
    # A follower's leaders move together, so it is regressed on one weighted sum of them, and not on each.
    slopes = np.where(is_lead, cross_products, 0.0)
    followers = slopes.any(axis=1)
    regressors = previous @ slopes[followers].T * (current[:, followers] != 0)
    slopes[followers] *= ((regressors * current[:, followers]).sum(axis=0) / (regressors**2).sum(axis=0))[:, None]
    return slopes


def synchronise(shocks: Floats, slopes: Floats) -> Floats:
    """Return the shocks as if all markets closed with the last one: z[t] + slopes (z[t] - z[t-1]).

    Each asset that follows another market thus gets today's news in place of yesterday's. Before an asset's first shock
    it stays at zero.
    """
    changes = np.diff(shocks, axis=0, prepend=np.zeros((1, shocks.shape[1])))
    return np.asarray(shocks + (changes @ slopes.T) * np.maximum.accumulate(shocks != 0))
