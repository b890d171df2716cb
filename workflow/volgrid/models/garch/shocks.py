"""The distributions of a GARCH model's shocks. Each has mean 0 and variance 1."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from volgrid.core.arrays import Floats


class Density(NamedTuple):
    """For each shock: the log density, its slope in the shock, and its slope in each shape parameter."""

    logs: Floats
    slopes: Floats
    by_shape: list[Floats]


def _normal(z: Floats) -> Density:
    return Density(z * z * -0.5 - np.log(2 * np.pi) / 2, -z, [])


def _student_constant(nu: float) -> tuple[float, float]:
    """The log density at 0, and its slope in nu."""
    constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * (nu - 2)) / 2
    return constant, (digamma((nu + 1) / 2) - digamma(nu / 2) - 1 / (nu - 2)) / 2


def _student(z: Floats, inverse: float) -> Density:
    nu = 1 / inverse
    (constant, slope), growth = _student_constant(nu), 1 + z * z / (nu - 2)
    logs, slopes = np.log(growth), z / growth * (-(nu + 1) / (nu - 2))
    by_nu = slope - (logs + z * slopes / (nu - 2)) / 2
    return Density(constant - (nu + 1) / 2 * logs, slopes, [-(nu**2) * by_nu])


def _skewed_student(z: Floats, inverse: float, skew: float) -> Density:
    """Hansen (1994): Student's density of b z + a, stretched by 1 - skew below 0 and by 1 + skew above."""
    eta = 1 / inverse
    constant, slope = _student_constant(eta)
    a_by_skew = 4 * np.exp(constant) * (eta - 2) / (eta - 1)
    a = skew * a_by_skew
    b, a_by_inverse = np.sqrt(1 + 3 * skew**2 - a**2), -(eta**2) * a * (slope + 1 / (eta - 2) - 1 / (eta - 1))
    side = np.sign(b * z + a)
    stretch = 1 + side * skew
    u = (b * z + a) / stretch
    logs, slopes, [by_inverse] = _student(u, inverse)
    by_a = slopes / stretch
    by_b = by_a * z + 1 / b
    by_skew = by_a * (a_by_skew - u * side) + by_b * (3 * skew - a * a_by_skew) / b
    return Density(logs + np.log(b), b * by_a, [by_inverse + a_by_inverse * (by_a - by_b * a / b), by_skew])


def _generalised_error(z: Floats, nu: float) -> Density:
    log_width = (gammaln(1 / nu) - gammaln(3 / nu)) / 2
    width_slope = (3 * digamma(3 / nu) - digamma(1 / nu)) / (2 * nu**2)
    z = np.where(z == 0, 1e-100, z)
    log_sizes = np.log(np.abs(z)) - log_width
    powers = np.exp(nu * log_sizes)
    by_nu = 1 / nu - width_slope + digamma(1 / nu) / nu**2 - powers * (log_sizes - nu * width_slope)
    return Density(np.log(nu / 2) - log_width - gammaln(1 / nu) - powers, -nu * powers / z, [by_nu])


@dataclass(frozen=True)
class Shocks:
    """`bounds` are by shape parameter, and are arch's. `guess` starts a search.

    The likelihood is nearly flat in many degrees of freedom, so a search works with the inverse of those `inverted`.
    """

    density: Callable[..., Density]
    bounds: dict[str, tuple[float, float]]
    guess: tuple[float, ...] = ()
    inverted: tuple[str, ...] = ()


DISTRIBUTIONS = {
    "normal": Shocks(_normal, {}),
    "t": Shocks(_student, {"nu": (1 / 500, 1 / 2.05)}, (1 / 6,), ("nu",)),
    "skewed_t": Shocks(_skewed_student, {"eta": (1 / 300, 1 / 2.05), "lambda": (-0.999, 0.999)}, (1 / 6, 0), ("eta",)),
    "ged": Shocks(_generalised_error, {"nu": (1.01, 500)}, (1.5,)),
}
