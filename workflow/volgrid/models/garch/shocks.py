"""The distributions of a GARCH model's shocks z, which are its returns less their mean, over their volatility.

Each has mean 0 and variance 1, and gives its log density with analytic derivatives, from which `returns_model` builds
the gradient of the likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from volgrid.core.arrays import Floats


class LogDensity(NamedTuple):
    """The log density at each shock, its derivative by the shock, and its derivative by each shape parameter."""

    values: Floats
    by_shock: Floats
    by_shape: list[Floats]


def _normal(z: Floats) -> LogDensity:
    return LogDensity(z * z * -0.5 - np.log(2 * np.pi) / 2, -z, [])


def _student_constant(nu: float) -> tuple[float, float]:
    """Return the log density at 0 of Student's t with `nu` degrees of freedom and variance 1, and its derivative."""
    constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * (nu - 2)) / 2
    return constant, (digamma((nu + 1) / 2) - digamma(nu / 2) - 1 / (nu - 2)) / 2


def _student(z: Floats, inverse_nu: float) -> LogDensity:
    """Student's t: log f = constant - (nu + 1) / 2 log(1 + z^2 / (nu - 2)). The shape parameter is 1 / nu."""
    nu = 1 / inverse_nu
    constant, constant_by_nu = _student_constant(nu)
    base = 1 + z * z / (nu - 2)
    log_base = np.log(base)
    by_shock = z / base * (-(nu + 1) / (nu - 2))
    by_nu = constant_by_nu - (log_base + z * by_shock / (nu - 2)) / 2
    return LogDensity(constant - (nu + 1) / 2 * log_base, by_shock, [-(nu**2) * by_nu])


def _skewed_student(z: Floats, inverse_eta: float, skew: float) -> LogDensity:
    """The skewed t of Hansen (1994): f(z) = b t(u), where t is Student's density with eta degrees of freedom.

    u = (b z + a) / (1 - skew) where b z + a is negative, and (b z + a) / (1 + skew) elsewhere. The constants
    a = 4 skew t(0) (eta - 2) / (eta - 1) and b = sqrt(1 + 3 skew^2 - a^2) give z the mean 0 and the variance 1. The
    shape parameters are 1 / eta and the skew.
    """
    eta = 1 / inverse_eta
    constant, constant_by_eta = _student_constant(eta)
    a_by_skew = 4 * np.exp(constant) * (eta - 2) / (eta - 1)
    a = skew * a_by_skew
    b = np.sqrt(1 + 3 * skew**2 - a**2)
    a_by_inverse_eta = -(eta**2) * a * (constant_by_eta + 1 / (eta - 2) - 1 / (eta - 1))
    side = np.sign(b * z + a)
    stretch = 1 + side * skew
    u = (b * z + a) / stretch
    student = _student(u, inverse_eta)
    by_a = student.by_shock / stretch
    by_b = by_a * z + 1 / b
    by_inverse_eta = student.by_shape[0] + a_by_inverse_eta * (by_a - by_b * a / b)
    by_skew = by_a * (a_by_skew - u * side) + by_b * (3 * skew - a * a_by_skew) / b
    return LogDensity(student.values + np.log(b), b * by_a, [by_inverse_eta, by_skew])


def _generalised_error(z: Floats, nu: float) -> LogDensity:
    """The generalised error distribution: f = nu / (2 w Gamma(1 / nu)) exp(-|z / w|^nu). At nu = 2 it is normal.

    The width w = sqrt(Gamma(1 / nu) / Gamma(3 / nu)) gives z the variance 1.
    """
    log_width = (gammaln(1 / nu) - gammaln(3 / nu)) / 2
    log_width_by_nu = (3 * digamma(3 / nu) - digamma(1 / nu)) / (2 * nu**2)
    z = np.where(z == 0, 1e-100, z)
    log_sizes = np.log(np.abs(z)) - log_width
    powers = np.exp(nu * log_sizes)
    by_nu = 1 / nu - log_width_by_nu + digamma(1 / nu) / nu**2 - powers * (log_sizes - nu * log_width_by_nu)
    return LogDensity(np.log(nu / 2) - log_width - gammaln(1 / nu) - powers, -nu * powers / z, [by_nu])


@dataclass(frozen=True)
class ShockDistribution:
    """A distribution, and how the search treats its shape parameters.

    Attributes
    ----------
    log_density : callable
        Takes the shocks, and then the shape parameters in the order of `bounds`.
    bounds : dict
        Each shape parameter's lowest and highest value, as the search sees it.
    starting_values : tuple of float
        Where the search starts, in the same order.
    inverted : tuple of str
        The parameters that the search sees as 1 / value. The likelihood is nearly flat in the degrees of freedom once
        they are many, but not in their inverse.
    """

    log_density: Callable[..., LogDensity]
    bounds: dict[str, tuple[float, float]]
    starting_values: tuple[float, ...] = ()
    inverted: tuple[str, ...] = ()


# The bounds follow the arch package. The starting values have moderately fat tails, as daily returns do.
DISTRIBUTIONS = {
    "normal": ShockDistribution(_normal, bounds={}),
    "t": ShockDistribution(_student, bounds={"nu": (1 / 500, 1 / 2.05)}, starting_values=(1 / 6,), inverted=("nu",)),
    "skewed_t": ShockDistribution(
        _skewed_student,
        bounds={"eta": (1 / 300, 1 / 2.05), "lambda": (-0.999, 0.999)},
        starting_values=(1 / 6, 0),
        inverted=("eta",),
    ),
    "ged": ShockDistribution(_generalised_error, bounds={"nu": (1.01, 500)}, starting_values=(1.5,)),
}
