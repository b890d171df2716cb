"""Dynamic conditional correlation, fitted by the composite likelihood of a bounded number of pairs."""

import numpy as np
from scipy.special import expit, logit

from volgrid.arrays import Floats, Ints
from volgrid.models.smoothing import recurse
from volgrid.portfolio.options import Correlating
from volgrid.portfolio.recursion import Recursion

MOST_PAIRS = 100
# Each is (share, decay).
FIRST_GUESSES = ((0.5, 0.97), (0.75, 0.97), (0.5, 0.99))
LEAST, MOST = (0.01, 0.7), (0.99, 0.998)


def chosen_pairs(target: Floats) -> tuple[Ints, Ints]:
    """All pairs of a few assets. Many are ordered by their mean correlation, which no name changes, and sampled."""
    count = len(target)
    if count * (count - 1) // 2 <= MOST_PAIRS:
        first, second = np.triu_indices(count, 1)
        return first, second
    order, turn = np.argsort(target.sum(axis=1), kind="stable"), np.arange(MOST_PAIRS)
    places = turn * count // MOST_PAIRS
    return order[places], order[(places + 1 + turn * 7 % (count - 1)) % count]


class CompositeLikelihood:
    """Minus twice the Gaussian log-likelihood of the pairs' correlations, per pair and period. A zero is absent."""

    def __init__(self, shocks: Floats, target: Floats) -> None:
        first, second = chosen_pairs(target)
        used, places = np.unique([first, second], return_inverse=True)
        self.first, self.second = places.reshape(2, -1)
        self.squares = np.ascontiguousarray(shocks.T[used] ** 2)
        self.products = np.ascontiguousarray(shocks.T[first] * shocks.T[second])
        self.sums = self.squares[self.first] + self.squares[self.second]
        self.target, self.present = target[first, second][:, None], self.products != 0

    def __call__(self, recursion: Recursion) -> float:
        scale = _before_each_period(self.squares, np.ones((1, 1)), recursion) ** -0.5
        rho = _before_each_period(self.products, self.target, recursion) * scale[self.first] * scale[self.second]
        determinant = 1 - rho**2
        losses = np.log(determinant) + (self.sums - 2 * rho * self.products) / determinant
        return float(losses.sum(where=self.present) / max(np.count_nonzero(self.present), 1))


def _before_each_period(products: Floats, target: Floats, recursion: Recursion) -> Floats:
    news = np.zeros_like(products)
    news[:, 1:] = products[:, :-1] - target
    return target + recursion.a * recurse(news, recursion.decay)


def fit(shocks: Floats, target: Floats, options: Correlating) -> Recursion:
    from scipy.optimize import minimize

    if len(target) < 2:
        return Recursion(0.0, 0.0)
    loss, guesses = CompositeLikelihood(shocks, target), logit(FIRST_GUESSES)
    # The simplex only compares values, so the last digits of the data cannot move the result.
    found = minimize(
        lambda point: loss(Recursion(*expit(point))),
        guesses[0],
        method="Nelder-Mead",
        bounds=list(zip(logit(LEAST), logit(MOST), strict=True)),
        options={"initial_simplex": guesses, "xatol": 0.1, "fatol": 1e-4, "maxfev": 80},
    )
    share, decay = expit(found.x)
    return Recursion(float(share), float(decay))
