"""The correlation models `dcc`, `ewma` and `constant`, and how each is fitted to one window of shocks.

A shock is a return divided by its forecast volatility. Shocks come in arrays of shape (periods, assets), in which a
zero marks a missing value. All three models are cases of one recursion around a long-run correlation matrix, which is
called the target. `correlations.py` refits them on a rolling window.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt
from scipy.special import expit, logit

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel
from volgrid.core.settings import Settings, as_list

# More folds would estimate each eigenvector from more data, at the cost of one eigendecomposition each.
SHRINKAGE_FOLDS = 5
# This floor on the eigenvalues keeps a correlation matrix invertible, even if two assets are identical.
MIN_EIGENVALUE = 1e-6
# The target's weight in `ewma`. It keeps the matrix positive definite when assets outnumber the periods in the
# average's memory.
EWMA_TARGET_SHARE = 0.05
# DCC is fitted on at most this many pairs of assets, so that the cost of a fit does not grow with the portfolio.
MAX_PAIRS = 100
# From one sampled pair to the next, the distance between the two assets grows by this many places, wrapping around.
# The sample then has both similar and dissimilar assets.
PAIR_STRIDE = 7
# The starting simplex of DCC's search, as (dynamic_share, decay). These are typical values for daily returns.
DCC_SIMPLEX = ((0.5, 0.97), (0.75, 0.97), (0.5, 0.99))
# The lower and upper bounds of dynamic_share, and then of decay. Both stay below 1, so that DCC reverts to its target.
DCC_BOUNDS = ((0.01, 0.99), (0.7, 0.998))
# The search stops early, trading precision for speed, since it runs at every refit. `xatol` is on the logit scale.
DCC_STOPPING_RULE = {"xatol": 0.1, "fatol": 1e-4, "maxfev": 80}

CorrelationModelNames = Annotated[
    tuple[Literal["dcc", "ewma", "constant"], ...],
    BeforeValidator(as_list),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]


class CorrelationSettings(Settings):
    """How a portfolio's correlations are forecast and compared."""

    correlations: CorrelationModelNames = Field(
        default=("dcc", "ewma", "constant"),
        min_length=1,
        description="The correlation models to backtest: `dcc`, `ewma` or `constant`. The outlook uses the first.",
    )
    correlation_window: int = Field(
        default=1000, ge=100, le=10_000, description="Periods in a fit of the correlations."
    )
    refit_every: int = Field(default=63, ge=5, description="Periods between fits of the correlations.")
    decay: float = Field(
        default=0.99, ge=0.8, lt=1, description="The share of its correlations that `ewma` keeps each period."
    )
    rebalance_every: PositiveInt = Field(
        default=5, description="Periods between new weights of the minimum-variance backtest."
    )


@dataclass(frozen=True)
class CorrelationRecursion:
    """The parameters of the recursion that all correlation models share.

    With shocks z, the moving average M starts at the target, and the forecast is Q rescaled to a unit diagonal:

        M[t] = decay * M[t-1] + (1 - decay) * z[t] z[t]'
        Q[t] = (1 - dynamic_share) * target + dynamic_share * M[t]

    This is Engle's DCC with a = dynamic_share * (1 - decay) and b = decay. While `dynamic_share` is below 1, Q is
    positive definite if the target is. If the model `reverts`, forecasts of later steps approach the target.
    """

    dynamic_share: float
    decay: float
    reverts: bool = True

    @property
    def a(self) -> float:
        """DCC's weight on the newest product of shocks."""
        return self.dynamic_share * (1 - self.decay)

    def moving_average(self, shocks: Floats, target: Floats) -> Floats:
        """Return M after all these shocks."""
        weights = (1 - self.decay) * self.decay ** np.arange(len(shocks))[::-1]
        weighted_shocks = shocks * np.sqrt(weights)[:, None]
        return np.asarray(self.decay ** len(shocks) * target + weighted_shocks.T @ weighted_shocks)

    def update(self, average: Floats, shock: Floats) -> Floats:
        """Return M after one more period. A constant model skips the work, since it never reads M."""
        return self.decay * average + (1 - self.decay) * np.outer(shock, shock) if self.dynamic_share else average

    def correlation(self, average: Floats, target: Floats) -> Floats:
        """Return the next period's correlation matrix, given M."""
        share = self.dynamic_share
        return unit_diagonal((1 - share) * target + share * average) if share else target

    def mean_persistence(self, horizon: int) -> float:
        """Return the share of the next period's distance from the target that remains, on average over the horizon."""
        return float(np.mean((self.a + self.decay) ** np.arange(horizon))) if self.reverts else 1.0


def unit_diagonal(matrix: Floats) -> Floats:
    """Rescale a covariance matrix to a correlation matrix."""
    scale = 1 / np.sqrt(np.diag(matrix))
    return np.asarray(matrix * np.outer(scale, scale))


def shrunken_target(shocks: Floats) -> Floats:
    """Estimate a positive definite long-run correlation matrix, by cross-validated shrinkage of its eigenvalues.

    A sample matrix spreads its eigenvalues too far, so that some combinations of many assets look safer than they are.
    Each eigenvalue is therefore replaced by the variance that its eigenvector had on periods left out of the estimate.
    An isotonic regression then restores the eigenvalues' order.
    """
    from scipy.optimize import isotonic_regression

    # Each pair is scaled over the periods in which both were listed, so that a late listing does not look uncorrelated.
    moved = shocks != 0
    is_listed = np.maximum.accumulate(moved) & np.maximum.accumulate(moved[::-1])[::-1]
    overlap_squares = (shocks**2).T @ is_listed.astype(float)
    scale = np.sqrt(np.maximum(overlap_squares * overlap_squares.T, 1e-300))
    sample = shocks.T @ shocks / scale
    eigenvalues = np.zeros(shocks.shape[1])
    for fold in range(SHRINKAGE_FOLDS):
        left_out = shocks[fold::SHRINKAGE_FOLDS].T @ shocks[fold::SHRINKAGE_FOLDS] / scale
        eigenvectors = np.linalg.eigh(sample - left_out).eigenvectors
        eigenvalues += (eigenvectors * (left_out @ eigenvectors)).sum(axis=0)
    eigenvalues = np.maximum(isotonic_regression(eigenvalues).x, MIN_EIGENVALUE)
    root = np.linalg.eigh(sample).eigenvectors * np.sqrt(eigenvalues)
    return unit_diagonal(root @ root.T)


def fit_recursion(model: str, shocks: Floats, target: Floats, settings: CorrelationSettings) -> CorrelationRecursion:
    """Return the parameters of the named correlation model. Only `dcc` is fitted; with one asset it is constant."""
    if model == "ewma":
        return CorrelationRecursion(1 - EWMA_TARGET_SHARE, settings.decay, reverts=False)
    if model == "dcc" and len(target) > 1:
        return fit_dcc(shocks, target)
    return CorrelationRecursion(dynamic_share=0.0, decay=0.0)


def fit_dcc(shocks: Floats, target: Floats) -> CorrelationRecursion:
    """Fit dynamic conditional correlation to two or more assets, by the composite likelihood of pairs of them."""
    from scipy.optimize import minimize

    loss = CompositeLikelihood(shocks, target)
    # Nelder-Mead only compares values, so the last digits of the data cannot move the result.
    optimum = minimize(
        lambda logits: loss(CorrelationRecursion(*expit(logits))),
        logit(DCC_SIMPLEX[0]),
        method="Nelder-Mead",
        bounds=logit(DCC_BOUNDS),
        options={"initial_simplex": logit(DCC_SIMPLEX), **DCC_STOPPING_RULE},
    )
    return CorrelationRecursion(*expit(optimum.x).tolist())


class CompositeLikelihood:
    """DCC's loss function: minus twice the bivariate Gaussian log-likelihood, averaged over pairs and periods."""

    def __init__(self, shocks: Floats, target: Floats) -> None:
        first_assets, second_assets = _sample_pairs(target)
        used_assets, columns = np.unique([first_assets, second_assets], return_inverse=True)
        self.first_columns, self.second_columns = columns.reshape(2, -1)
        self.shocks = np.ascontiguousarray(shocks[:, used_assets])
        self.targets = target[first_assets, second_assets]

    def __call__(self, recursion: CorrelationRecursion) -> float:
        return _mean_pair_loss(
            self.shocks, self.first_columns, self.second_columns, self.targets, recursion.a, recursion.decay
        )


def _sample_pairs(target: Floats) -> tuple[Ints, ...]:
    """Return the first and the second asset of each pair: of all pairs if they are few, and otherwise of a sample.

    The sample is spread evenly over the assets, ranked by their mean correlation, so that it does not depend on their
    names or order.
    """
    count = len(target)
    if count * (count - 1) // 2 <= MAX_PAIRS:
        return np.triu_indices(count, 1)
    ranked = np.argsort(target.sum(axis=1), kind="stable")
    first_ranks = np.arange(MAX_PAIRS) * count // MAX_PAIRS
    distances = 1 + np.arange(MAX_PAIRS) * PAIR_STRIDE % (count - 1)
    return ranked[first_ranks], ranked[(first_ranks + distances) % count]


@kernel
def _mean_pair_loss(shocks: Floats, first: Ints, second: Ints, targets: Floats, a: float, b: float) -> float:
    """Average log(1 - rho^2) + (x^2 + y^2 - 2 rho x y) / (1 - rho^2) over the periods and pairs with no missing shock.

    Pair k has the shocks x and y of the columns first[k] and second[k], and the long-run correlation targets[k]. rho is
    its DCC forecast. Each entry of DCC's Q is its target plus a times its `news`, which is the sum of the past products
    of shocks less that target, discounted by b.
    """
    variance_news = np.zeros(shocks.shape[1])
    covariance_news = np.zeros(len(targets))
    scale = np.ones(shocks.shape[1])
    total, count = 0.0, 0
    determinants = 1.0
    for row in shocks:
        for asset in range(len(row)):
            scale[asset] = 1 / np.sqrt(1 + a * variance_news[asset])
            variance_news[asset] = b * variance_news[asset] + row[asset] ** 2 - 1
        for pair in range(len(targets)):
            x, y = row[first[pair]], row[second[pair]]
            rho = (targets[pair] + a * covariance_news[pair]) * scale[first[pair]] * scale[second[pair]]
            covariance_news[pair] = b * covariance_news[pair] + x * y - targets[pair]
            if x * y != 0:
                total += (x * x + y * y - 2 * rho * x * y) / (1 - rho**2)
                count += 1
                determinants *= 1 - rho**2
            # A logarithm costs more than all the rest, so it is taken only when the product is about to underflow.
            if determinants < 1e-200:
                total += np.log(determinants)
                determinants = 1.0
    return float((total + np.log(determinants)) / max(count, 1))
