"""Robust standard errors for the table `coefficients`. No forecast uses them.

The HAR regressions get Newey-West errors, and the models that are fitted by maximum likelihood get the sandwich errors
of Bollerslev and Wooldridge. An error that cannot be computed is NaN.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Floats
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

# The largest condition number of a matrix that is scaled to a unit diagonal. Beyond it, the data cannot tell some
# coefficients apart.
MAX_CONDITION_NUMBER = 1e12
# The step of a numerical derivative, as a share of the parameter. It trades rounding error against truncation error.
RELATIVE_STEP = 1e-4
# A parameter smaller than this gets the step of one of this size, so that the step is never zero.
MIN_PARAMETER_SIZE = 0.1


@dataclass(frozen=True)
class Coefficient:
    """One parameter's estimate on a whole series, and its standard error."""

    parameter: str
    estimate: float
    standard_error: float

    def divided_by(self, scale: float) -> "Coefficient":
        """Turn the slope on a z-score into the slope on the variable itself, whose standard deviation is `scale`."""
        return Coefficient(self.parameter, self.estimate / scale, self.standard_error / scale)


def _inverse(matrix: Floats) -> Floats:
    """Invert a symmetric matrix, or return a matrix of NaN if it is nearly singular."""
    scales = np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    if not np.isfinite(scales).all() or (scales == 0).any() or np.linalg.cond(matrix / scales) > MAX_CONDITION_NUMBER:
        return np.full(matrix.shape, np.nan)
    return np.asarray(np.linalg.inv(matrix / scales) / scales)


def newey_west(design: Floats, residuals: Floats, overlap: int) -> Floats:
    """Return the Newey-West standard errors of least-squares coefficients, for a `design` of shape (n, regressors).

    The Bartlett weights span 4 (n / 100)^(2/9) lags, which is the usual rule, plus `overlap`: the number of periods
    that consecutive values of a rolling estimator share.
    """
    lags = int(4 * (len(design) / 100) ** (2 / 9)) + overlap
    # Each observation's contribution to the error of each coefficient.
    influence = design @ _inverse(design.T @ design) * residuals[:, None]
    variances = np.einsum("tk,tk->k", influence, influence)
    for lag in range(1, lags + 1):
        variances += 2 * (1 - lag / (lags + 1)) * np.einsum("tk,tk->k", influence[lag:], influence[:-lag])
    return np.sqrt(variances)


def derivative_steps(theta: Floats) -> Floats:
    """Return steps for numerical derivatives, which suit parameters that are not many orders of magnitude below 1."""
    return RELATIVE_STEP * np.maximum(np.abs(theta), MIN_PARAMETER_SIZE)


def _jacobian(function: Callable[[Floats], Floats], theta: Floats, moves: Floats) -> Floats:
    """Return central differences of shape (outputs, moves). Each row of `moves` changes one parameter."""
    return np.column_stack([(function(theta + move) - function(theta - move)) / (2 * move.sum()) for move in moves])


@dataclass(frozen=True)
class MaximisedLikelihood:
    """A log-likelihood and its optimum, from which standard errors are computed by numerical derivatives.

    Attributes
    ----------
    log_likelihoods : callable
        Gives each period's log-likelihood at a vector of parameters.
    theta : ndarray of shape (parameters,)
        The parameters that maximise their sum.
    bounds : ndarray of shape (parameters, 2)
        Each parameter's lowest and highest value.
    steps : ndarray of shape (parameters,)
        The step of each parameter's derivatives.
    """

    log_likelihoods: Callable[[Floats], Floats]
    theta: Floats
    bounds: Floats
    steps: Floats

    def coefficients(
        self, to_published: Callable[[Floats], dict[str, float]], converged: bool, robust: bool = True
    ) -> list[Coefficient]:
        """Return the named parameters `to_published(theta)`, with standard errors by the delta method.

        The covariance of theta is H^-1 S'S H^-1, for the Hessian H and the periods' scores S, or -H^-1 if not
        `robust`. An estimate on a bound is not normally distributed, so it gets no error, and the others' errors treat
        it as fixed. A search that has not `converged` gets no errors at all.
        """
        estimates = to_published(self.theta)
        errors = np.full(len(estimates), np.nan)
        if converged:
            with suppress(ValueError, ArithmeticError), warnings.catch_warnings(action="ignore"):
                errors = self._standard_errors(lambda theta: np.array(list(to_published(theta).values())), robust)
        return [
            Coefficient(name, float(estimates[name]), float(error))
            for name, error in zip(estimates, errors, strict=True)
        ]

    def _standard_errors(self, to_published: Callable[[Floats], Floats], robust: bool) -> Floats:
        lower, upper = np.transpose(self.bounds)
        # A second derivative reaches two steps to either side.
        is_interior = (self.theta - 2 * self.steps > lower) & (self.theta + 2 * self.steps < upper)
        moves = np.diag(self.steps)[is_interior]
        hessian = _jacobian(lambda theta: _jacobian(self.log_likelihoods, theta, moves).sum(axis=0), self.theta, moves)
        covariance = _inverse(-hessian) if np.linalg.eigvalsh(hessian).max() < 0 else np.nan * hessian
        if robust:
            scores = _jacobian(self.log_likelihoods, self.theta, moves)
            covariance = covariance @ scores.T @ scores @ covariance
        conversion = _jacobian(to_published, self.theta, moves)
        return np.where(is_interior, np.sqrt(np.diag(conversion @ covariance @ conversion.T)), np.nan)
