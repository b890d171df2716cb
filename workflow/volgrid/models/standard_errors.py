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
# A smaller parameter counts as this large when its step is set, so that the step is never zero.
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


def likelihood_coefficients(
    log_likelihoods: Callable[[Floats], Floats],
    theta: Floats,
    bounds: Floats,
    to_published: Callable[[Floats], dict[str, float]],
    converged: bool,
    steps: Floats | None = None,
    robust: bool = True,
) -> list[Coefficient]:
    """Return a model's maximum-likelihood estimates, with standard errors from numerical derivatives.

    The covariance of theta is H^-1 S'S H^-1, for the Hessian H and the periods' scores S, or -H^-1 if not `robust`.
    An estimate on a bound is not normally distributed, so it gets no error, and the other errors treat it as fixed.

    Parameters
    ----------
    log_likelihoods
        Gives each period's log-likelihood at a vector of parameters.
    theta : ndarray of shape (parameters,)
        The parameters that maximise the sum over the periods.
    bounds : ndarray of shape (parameters, 2)
        Each parameter's lowest and highest value.
    to_published
        Converts theta to the named parameters that the table shows. Their errors follow by the delta method.
    converged
        Whether the search for theta converged. If not, all the errors are NaN.
    steps : ndarray of shape (parameters,), optional
        The step of each parameter's derivatives, by default `derivative_steps`.
    """
    estimates = to_published(theta)
    errors = np.full(len(estimates), np.nan)
    steps = derivative_steps(theta) if steps is None else steps
    # A second derivative reaches two steps to either side.
    is_interior = (theta - 2 * steps > bounds[:, 0]) & (theta + 2 * steps < bounds[:, 1])
    moves = np.diag(steps)[is_interior]
    if converged:
        with suppress(ValueError, ArithmeticError), warnings.catch_warnings(action="ignore"):
            covariance = _covariance(log_likelihoods, theta, moves, robust)
            conversion = _jacobian(lambda point: np.array(list(to_published(point).values())), theta, moves)
            errors = np.where(is_interior, np.sqrt(np.diag(conversion @ covariance @ conversion.T)), np.nan)
    return [
        Coefficient(name, float(estimates[name]), float(error)) for name, error in zip(estimates, errors, strict=True)
    ]


def _covariance(log_likelihoods: Callable[[Floats], Floats], theta: Floats, moves: Floats, robust: bool) -> Floats:
    """Return the covariance of the parameters that `moves` change, or NaN if theta is not a strict maximum."""
    hessian = _jacobian(lambda point: _jacobian(log_likelihoods, point, moves).sum(axis=0), theta, moves)
    inverse = _inverse(-hessian) if np.linalg.eigvalsh(hessian).max() < 0 else np.nan * hessian
    if not robust:
        return inverse
    scores = _jacobian(log_likelihoods, theta, moves)
    return inverse @ scores.T @ scores @ inverse
