"""The recursion that every correlation model shares."""

from dataclasses import dataclass

import numpy as np

from volgrid.arrays import Floats


@dataclass(frozen=True)
class Recursion:
    """Q = (1 - share) x the target + share x an exponentially weighted mean of the shocks' products.

    The mean starts at the target, and keeps `decay` of itself each period. This is Engle's DCC, with
    a = share x (1 - decay) and b = decay. While `share` is below 1, Q is positive definite if the target is.
    """

    share: float
    decay: float
    reverts: bool = True

    @property
    def a(self) -> float:
        return self.share * (1 - self.decay)

    def start(self, shocks: Floats, target: Floats) -> Floats:
        """The weighted mean after these shocks, of shape (periods, assets)."""
        weights = (1 - self.decay) * self.decay ** np.arange(len(shocks))[::-1]
        scaled = shocks * np.sqrt(weights)[:, None]
        return np.asarray(self.decay ** len(shocks) * target + scaled.T @ scaled)

    def advance(self, mean: Floats, shock: Floats) -> Floats:
        return self.decay * mean + (1 - self.decay) * np.outer(shock, shock) if self.share else mean

    def correlation(self, mean: Floats, target: Floats) -> Floats:
        return unit_diagonal((1 - self.share) * target + self.share * mean) if self.share else target

    def remaining(self, horizon: int) -> float:
        """The share of the next period's distance from the target that remains, on average, over the horizon."""
        return float(np.mean((self.a + self.decay) ** np.arange(horizon))) if self.reverts else 1.0


def unit_diagonal(matrix: Floats) -> Floats:
    scale = 1 / np.sqrt(np.diag(matrix))
    return np.asarray(matrix * np.outer(scale, scale))
