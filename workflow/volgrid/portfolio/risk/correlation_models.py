"""The correlation models: their settings, the recursion that they share, and the fit of each."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt
from scipy.special import expit, logit

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel
from volgrid.core.settings import Settings, as_list

Correlation = Literal["dcc", "ewma", "constant"]
Correlations = Annotated[
    tuple[Correlation, ...], BeforeValidator(as_list), AfterValidator(lambda names: tuple(dict.fromkeys(names)))
]


class CorrelationSettings(Settings):
    """How a portfolio's correlations are forecast and compared."""

    correlations: Correlations = Field(
        ("dcc", "ewma", "constant"),
        min_length=1,
        description="The correlation models to backtest: `dcc`, `ewma` or `constant`. The outlook uses the first.",
    )
    correlation_window: int = Field(1000, ge=100, le=10_000, description="Periods in a fit of the correlations.")
    refit_every: int = Field(63, ge=5, description="Periods between fits of the correlations.")
    decay: float = Field(0.99, ge=0.8, lt=1, description="The share of its correlations that `ewma` keeps each period.")
    rebalance_every: PositiveInt = Field(5, description="Periods between new weights of the minimum-variance backtest.")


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


def fit_constant(shocks: Floats, target: Floats, options: CorrelationSettings) -> Recursion:
    """The shrunken target, until the next fit."""
    return Recursion(share=0.0, decay=0.0)


# A little of the target keeps the matrix positive definite when the assets outnumber the periods that count.
TARGET_SHARE = 0.05


def fit_ewma(shocks: Floats, target: Floats, options: CorrelationSettings) -> Recursion:
    return Recursion(1 - TARGET_SHARE, options.decay, reverts=False)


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
        self.shocks, self.target = np.ascontiguousarray(shocks[:, used]), target[first, second]

    def __call__(self, recursion: Recursion) -> float:
        return _mean_loss(self.shocks, self.first, self.second, self.target, recursion.a, recursion.decay)


@kernel
def _mean_loss(shocks: Floats, first: Ints, second: Ints, target: Floats, a: float, decay: float) -> float:
    """The logarithm is taken of many determinants at a time, since it would cost more than all the rest."""
    own_news, shared_news = np.zeros(shocks.shape[1]), np.zeros(len(target))
    scale, total, determinants, count = np.ones(shocks.shape[1]), 0.0, 1.0, 0
    for row in shocks:
        for i in range(len(row)):
            scale[i] = 1 / np.sqrt(1 + a * own_news[i])
            own_news[i] = decay * own_news[i] + row[i] ** 2 - 1
        for pair in range(len(target)):
            x, y = row[first[pair]], row[second[pair]]
            rho = (target[pair] + a * shared_news[pair]) * scale[first[pair]] * scale[second[pair]]
            shared_news[pair] = decay * shared_news[pair] + x * y - target[pair]
            if x * y != 0:
                total, count = total + (x * x + y * y - 2 * rho * x * y) / (1 - rho**2), count + 1
                determinants *= 1 - rho**2
            if determinants < 1e-200:
                total, determinants = total + np.log(determinants), 1.0
    return float((total + np.log(determinants)) / max(count, 1))


def fit_dcc(shocks: Floats, target: Floats, options: CorrelationSettings) -> Recursion:
    """Dynamic conditional correlation, by the composite likelihood of a bounded number of pairs."""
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


FITS = {"dcc": fit_dcc, "ewma": fit_ewma, "constant": fit_constant}
