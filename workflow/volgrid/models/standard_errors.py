"""Standard errors that allow for shocks of any distribution. One that cannot be computed is NaN."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.models.base import Coefficient
from volgrid.works import Work

NEWEY_WEST = Work(
    "Newey, W. K. and West, K. D.",
    1987,
    "A simple, positive semi-definite, heteroskedasticity and autocorrelation consistent covariance matrix",
    "Econometrica",
    55,
    "703-708",
)
SANDWICH = Work(
    "Bollerslev, T. and Wooldridge, J. M.",
    1992,
    "Quasi-maximum likelihood estimation and inference in dynamic models with time-varying covariances",
    "Econometric Reviews",
    11,
    "143-172",
)

# Of a matrix with a unit diagonal. Beyond it the data do not tell some coefficients apart.
LARGEST_CONDITION = 1e12


def _inverse(matrix: Floats) -> Floats:
    sizes = np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    if not np.isfinite(sizes).all() or (sizes == 0).any() or np.linalg.cond(matrix / sizes) > LARGEST_CONDITION:
        return np.full(matrix.shape, np.nan)
    return np.asarray(np.linalg.inv(matrix / sizes) / sizes)


def newey_west(x: Floats, residuals: Floats, overlap: int) -> Floats:
    """The errors of least squares, with Bartlett weights on 4 (n / 100)^(2/9) lags plus the `overlap`."""
    lags = int(4 * (len(x) / 100) ** (2 / 9)) + overlap
    influence = x @ _inverse(x.T @ x) * residuals[:, None]
    variances = np.einsum("tk,tk->k", influence, influence)
    for lag in range(1, lags + 1):
        variances += 2 * (1 - lag / (lags + 1)) * np.einsum("tk,tk->k", influence[lag:], influence[:-lag])
    return np.sqrt(variances)


def small_steps(theta: Floats) -> Floats:
    """For numerical derivatives in parameters that are not far below 1."""
    return 1e-4 * np.maximum(np.abs(theta), 0.1)


def _slopes(function: Callable[[Floats], Floats], theta: Floats, moves: Floats) -> Floats:
    """A column of central differences for each row of `moves`."""
    return np.column_stack([(function(theta + move) - function(theta - move)) / (2 * move.sum()) for move in moves])


@dataclass(frozen=True)
class Likelihood:
    """`of` gives each period's log-likelihood. It is greatest at `theta`, within the `bounds`."""

    of: Callable[[Floats], Floats]
    theta: Floats
    bounds: Floats
    steps: Floats

    def coefficients(
        self, convert: Callable[[Floats], dict[str, float]], converged: bool, robust: bool = True
    ) -> list[Coefficient]:
        """The coefficients `convert(theta)`, with sandwich errors, or if not `robust` those of the Hessian alone.

        An estimate on a bound is not normally distributed: it has no error, and the others' take it as fixed.
        """
        estimates = convert(self.theta)
        errors = np.full(len(estimates), np.nan)
        if converged:
            with suppress(ValueError, ArithmeticError), warnings.catch_warnings(action="ignore"):
                errors = self._errors(lambda at: np.array(list(convert(at).values())), robust)
        return [Coefficient(name, float(estimates[name]), float(e)) for name, e in zip(estimates, errors, strict=True)]

    def _errors(self, convert: Callable[[Floats], Floats], robust: bool) -> Floats:
        lows, highs = np.transpose(self.bounds)
        free = (self.theta - 2 * self.steps > lows) & (self.theta + 2 * self.steps < highs)
        moves = np.diag(self.steps)[free]
        hessian = _slopes(lambda at: _slopes(self.of, at, moves).sum(axis=0), self.theta, moves)
        covariance = _inverse(-hessian) if np.linalg.eigvalsh(hessian).max() < 0 else np.nan * hessian
        if robust:
            scores = _slopes(self.of, self.theta, moves)
            covariance = covariance @ scores.T @ scores @ covariance
        slopes = _slopes(convert, self.theta, moves)
        return np.where(free, np.sqrt(np.diag(slopes @ covariance @ slopes.T)), np.nan)
