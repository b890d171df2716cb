"""Markets that close at different times: news after one's close reaches its price on the next date."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from volgrid.arrays import Floats

# The t-statistic that shows a lead between two markets that are known to differ.
KNOWN_THRESHOLD = 2.5
# Among assets whose markets are unknown, the chance of finding any lead where there is none.
FALSE_ALARM = 0.01


def leads(shocks: Floats, markets: Sequence[str | None]) -> Floats:
    """Row i holds the slopes of asset i's shock on the other assets' shocks of the period before.

    They are zero within a market, and wherever the data show no clear lead.
    """
    now, before, count = shocks[1:], shocks[:-1], len(markets)
    lagged, noise = now.T @ before, np.sqrt((now**2).T @ before**2)
    names, known = np.array([market or "" for market in markets]), np.array([bool(market) for market in markets])
    threshold = np.where(np.outer(known, known), KNOWN_THRESHOLD, -ndtri(FALSE_ALARM / 2 / max(count**2 - count, 1)))
    apart = (names[:, None] != names) | ~known
    # A reversal that two assets share runs both ways, and is no lead.
    one_way = np.abs(lagged) - np.abs(lagged.T) > 2 * noise
    mixtures = np.where(apart & one_way & (np.abs(lagged) > threshold * noise), lagged, 0.0)
    followers = mixtures.any(axis=1)
    # Each follower is regressed on one mixture of its leaders, since they move together.
    signals = before @ mixtures[followers].T * (now[:, followers] != 0)
    mixtures[followers] *= ((signals * now[:, followers]).sum(axis=0) / (signals**2).sum(axis=0))[:, None]
    return mixtures


def synchronised(shocks: Floats, slopes: Floats) -> Floats:
    """The shocks as if all markets closed with the last: each follower gets today's news in place of yesterday's."""
    change = np.diff(shocks, axis=0, prepend=np.zeros((1, shocks.shape[1])))
    return np.asarray(shocks + (change @ slopes.T) * np.maximum.accumulate(shocks != 0))
