"""Variance equations that arch lacks, in the form that it estimates."""

import numpy as np
from arch.univariate import EGARCH, GARCH

from volgrid.arrays import Floats
from volgrid.models.smoothing import recurse

# Of the log intercept, for one standard deviation of a predictor.
LARGEST_SLOPE = 3.0


class EgarchProcess(EGARCH):
    """With alpha below 0 a variance that is too low makes the next lower still, and forecasts collapse."""

    def bounds(self, resids: Floats) -> list[tuple[float, float]]:
        omega, _, gamma, beta = super().bounds(resids)
        return [omega, (0.0, np.inf), gamma, beta]


class GarchXProcess(GARCH):
    """`scores` holds each period's standardised predictors, which act on the next period's variance."""

    def __init__(self, names: list[str], scores: Floats) -> None:
        super().__init__(1, 0, 1)
        self.names, self.scores, self.plain = names, scores, GARCH(1, 0, 1)

    @property
    def num_params(self) -> int:
        return 3 + len(self.names)

    def parameter_names(self) -> list[str]:
        return [*self.plain.parameter_names(), *self.names]

    def bounds(self, resids: Floats) -> list[tuple[float, float]]:
        return [*self.plain.bounds(resids), *[(-LARGEST_SLOPE, LARGEST_SLOPE)] * len(self.names)]

    def constraints(self) -> tuple[Floats, Floats]:
        loadings, limits = self.plain.constraints()
        return np.pad(loadings, ((0, 0), (0, len(self.names)))), limits

    def starting_values(self, resids: Floats) -> Floats:
        return np.append(self.plain.starting_values(resids), np.zeros(len(self.names)))

    def compute_variance(  # type: ignore[override]
        self, parameters: Floats, resids: Floats, sigma2: Floats, backcast: float, var_bounds: Floats
    ) -> Floats:
        omega, alpha, beta = parameters[:3]
        news = omega * np.exp(self.scores[:-1] @ parameters[3:]) + alpha * resids[:-1] ** 2
        variances = recurse(np.concatenate([[omega + (alpha + beta) * backcast], news]), beta)
        sigma2[:] = np.clip(variances, var_bounds[:, 0], var_bounds[:, 1])
        return sigma2
