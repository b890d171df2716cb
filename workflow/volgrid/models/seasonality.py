"""The pattern of variance by weekday, or by hour of the session, which `blend` divides out and multiplies back in.

A period's weekday or hour is called its *slot*, and is an integer from 0 to 23.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats, Ints

SLOTS = 24
# A period's ratio to the mean variance around it is capped here, so that one crash is not taken for a pattern.
MAX_RATIO = 10.0
# A slot's mean ratio is at least this, so that a slot without any movement still has a logarithm.
MIN_MEAN_RATIO = 1 / MAX_RATIO**2
# The pattern counts only as far as its variance exceeds this multiple of what noise alone would give. A multiple above
# 1 loses some of a weak pattern, but seldom finds a pattern where there is none.
NOISE_MULTIPLE = 2


@dataclass(frozen=True)
class Seasonality:
    """A seasonal pattern. Both arrays have one entry for each slot.

    Attributes
    ----------
    factors
        The slot's usual variance as a multiple of the mean variance around it.
    next_slot
        The slot that most often follows it.
    """

    factors: Floats
    next_slot: Ints

    @classmethod
    def fit(cls, slots: Ints, variances: Floats) -> Self:
        """Estimate the pattern from the slot and the variance of each period of a training window.

        Each variance is divided by a centred moving average over two cycles. The logarithm of a slot's mean ratio is
        then shrunk towards 0 by signal / (signal + noise), where `noise` is its sampling variance.
        """
        box = np.ones(min(2 * len(np.unique(slots)) + 1, len(variances)))
        level = np.convolve(variances, box, "same") / np.convolve(np.ones(len(variances)), box, "same")
        ratios = np.minimum(np.divide(variances, level, out=np.ones(len(variances)), where=level > 0), MAX_RATIO)
        ratios /= ratios.mean()
        counts = np.bincount(slots, minlength=SLOTS)
        means = np.divide(np.bincount(slots, ratios, SLOTS), counts, out=np.ones(SLOTS), where=counts > 0)
        log_means = np.log(np.maximum(means, MIN_MEAN_RATIO))
        noise = np.var(ratios / np.exp(log_means)[slots]) / np.maximum(counts, 1) + 1e-12
        signal = max(np.average(log_means**2 - NOISE_MULTIPLE * noise, weights=counts), 0.0)
        transitions = np.bincount(slots[:-1] * SLOTS + slots[1:], minlength=SLOTS**2).reshape(SLOTS, SLOTS)
        return cls(
            factors=np.exp(log_means * signal / (signal + noise)),
            next_slot=np.where(transitions.any(axis=1), transitions.argmax(axis=1), slots[0]),
        )

    def factors_ahead(self, slots: Ints, steps: int) -> Floats:
        """Return the factors of the periods that are expected after each of the `slots`, in the shape (slots, steps).

        The times of later periods are not known at the origin, so their slots are predicted from `next_slot`.
        """
        factors = np.empty((len(slots), steps))
        for step in range(steps):
            slots = self.next_slot[slots]
            factors[:, step] = self.factors[slots]
        return factors
