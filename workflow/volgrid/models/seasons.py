"""Day-of-week and time-of-day patterns in variance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.arrays import Floats, Ints

SLOTS = 24
SPIKE = 10.0


@dataclass(frozen=True)
class Seasons:
    """A factor for each slot (weekday, or hour of the session), and the slot that usually follows it."""

    factors: Floats
    successor: Ints

    @classmethod
    def fit(cls, slots: Ints, values: Floats) -> Self:
        """Each slot's mean ratio to the level around it, shrunk towards 1 as far as noise explains the pattern."""
        span = np.ones(min(2 * len(np.unique(slots)) + 1, len(values)))
        level = np.convolve(values, span, "same") / np.convolve(np.ones(len(values)), span, "same")
        ratios = np.minimum(np.divide(values, level, out=np.ones(len(values)), where=level > 0), SPIKE)
        ratios /= ratios.mean()
        counts = np.bincount(slots, minlength=SLOTS)
        means = np.divide(np.bincount(slots, ratios, SLOTS), counts, out=np.ones(SLOTS), where=counts > 0)
        logs = np.log(np.maximum(means, 1 / SPIKE**2))
        noise = np.var(ratios / np.exp(logs)[slots]) / np.maximum(counts, 1) + 1e-12
        signal = max(np.average(logs**2 - 2 * noise, weights=counts), 0.0)
        moves = np.bincount(slots[:-1] * SLOTS + slots[1:], minlength=SLOTS**2).reshape(SLOTS, SLOTS)
        return cls(
            np.exp(logs * signal / (signal + noise)), np.where(moves.any(axis=1), moves.argmax(axis=1), slots[0])
        )

    def ahead(self, slots: Ints, steps: int) -> Floats:
        """The factors of the periods expected after each slot. Future times are not known, so none are used."""
        factors = np.empty((len(slots), steps))
        for step in range(steps):
            slots = self.successor[slots]
            factors[:, step] = self.factors[slots]
        return factors
