"""What the GARCH family shares: maximum likelihood on returns in units of their standard deviation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats
from volgrid.models.base import Classical, Coefficient, Fit, History, RefitGrowth, Scaled, estimator_ratio, steady
from volgrid.models.garch.shocks import DISTRIBUTIONS, Density
from volgrid.models.search import Limits, Peak, Point, maximise
from volgrid.models.standard_errors import Likelihood, small_steps

Distribution = Literal["normal", "t", "skewed_t", "ged"]
SHOCKS = "The distribution of the shocks."
Parameters = Mapping[str, float]
FREE = (-np.inf, np.inf)
# The variance before a window is a weighted mean of its first squared residuals.
PRESAMPLE_WEIGHTS = 0.94 ** np.arange(75)
# A shock's size puts a kink in the likelihood wherever the mean equals a return. A shorter step, such as arch's,
# measures one kink and not the curvature.
MEAN_STEP = 0.01
# Of the log intercept, for one standard deviation of a predictor.
LARGEST_SLOPE = 3.0
ROUNDING = 2.0**-26


class Sample(NamedTuple):
    """Returns and the variance before them, in units of a window's. `predictors` are standard scores, by name."""

    returns: Floats
    presample: float
    predictors: Mapping[str, Floats]


class Filtered(NamedTuple):
    """The variance of every period and of the one after the last.

    `slopes` are those of its logarithm, with a row for the mean and for each parameter of the variance equation.
    """

    variances: Floats
    slopes: Floats


@dataclass(frozen=True)
class Estimate:
    """`standard` holds the parameters for returns divided by `sd`. `ratio` scales their variance to the estimator."""

    standard: dict[str, float]
    sd: float
    presample: float
    ratio: float
    log_likelihood: float
    peak: Peak

    @property
    def converged(self) -> bool:
        return self.peak.converged

    def sample(self, history: History, predictors: Mapping[str, Floats] | None = None) -> Sample:
        return Sample(history.returns / self.sd, self.presample, predictors or {})


@dataclass(frozen=True)
class State:
    """`shocks` is what a model's path needs to know of the training window's standardised residuals."""

    estimate: Estimate
    shocks: Floats = field(default_factory=lambda: np.empty(0))


class Equation(NamedTuple):
    """Each parameter's range, weighted sums with their upper limits, and first guesses."""

    bounds: dict[str, tuple[float, float]]
    sums: list[tuple[dict[str, float], float]]
    guesses: list[tuple[float, ...]]


class ReturnsModel(Classical):
    """A model of close-to-close returns with a constant mean, scaled to the estimator."""

    fresh_every = 48
    uses_returns = True
    # The `Equation` without predictors.
    bounds: ClassVar[dict[str, tuple[float, float]]]
    sums: ClassVar[list[tuple[dict[str, float], float]]] = []
    guesses: ClassVar[list[tuple[float, ...]]]

    refit_growth: RefitGrowth = 0.005
    distribution: Distribution = Field("normal", description=SHOCKS)
    scale: Scaled = True
    presample: Literal["start", "mean"] = Field(
        "start", description="The variance before the window: that of its first 75 periods, or of all of it."
    )

    @property
    def ignored_columns(self) -> tuple[str, ...]:
        return ("variance",)

    def equation(self, predictors: Collection[str]) -> Equation:
        slopes = dict.fromkeys(predictors, (-LARGEST_SLOPE, LARGEST_SLOPE))
        return Equation(self.bounds | slopes, self.sums, [(*guess, *[0.0] * len(slopes)) for guess in self.guesses])

    def recursion(self, p: Parameters, sample: Sample) -> Filtered:
        raise NotImplementedError

    def is_usable(self, p: Parameters, sample: Sample) -> bool:
        """Whether a peak of the likelihood can forecast beyond its window."""
        return True

    def rescaled(self, p: Parameters, factor: float) -> dict[str, float]:
        """The parameters for returns that are so many times as large."""
        return {**p, "mu": p["mu"] * factor, "omega": p["omega"] * factor**2}

    def raw(self, standard: Parameters, sd: float) -> dict[str, float]:
        """The parameters as they are published, for raw log returns."""
        return self.rescaled(standard, sd) | {n: 1 / standard[n] for n in DISTRIBUTIONS[self.distribution].inverted}

    def search(
        self, history: History, previous: Fit | None, predictors: Mapping[str, Floats] | None = None
    ) -> Estimate:
        sd, predictors = float(history.returns.std()) or 1.0, predictors or {}
        returns = steady(history.returns / sd, ROUNDING)
        first = (returns[: len(PRESAMPLE_WEIGHTS)] - (mean := returns.mean())) ** 2
        weights = PRESAMPLE_WEIGHTS[: len(first)]
        presample = 1.0 if self.presample == "mean" else max(float(first @ weights / weights.sum()), 1e-8)
        sample, (names, limits) = Sample(returns, presample, predictors), _limits(self, tuple(predictors))
        warm, last = None, previous and previous.state.estimate
        if last and list(last.standard) == names:
            theta = list(self.rescaled(last.standard, round(last.sd / sd, 7)).values())
            warm = last.peak._replace(theta=np.clip(theta, *limits.bounds.T))
        shape = DISTRIBUTIONS[self.distribution].guess
        peak = maximise(
            lambda theta: self._point(dict(zip(names, theta.tolist(), strict=True)), sample),
            limits,
            warm,
            lambda: np.array([[mean, *guess, *shape] for guess in self.equation(predictors).guesses]),
            lambda theta: self.is_usable(dict(zip(names, theta.tolist(), strict=True)), sample),
        )
        standard, value = dict(zip(names, peak.theta.tolist(), strict=True)), peak.value - len(returns) * np.log(sd)
        ratio = estimator_ratio(history) if self.scale else 1.0
        return Estimate(standard, sd, presample, ratio, value, peak)

    def _density(self, p: Parameters, sample: Sample, variances: Floats) -> tuple[Density, Floats, Floats]:
        """That of the shocks, the shocks themselves, and what the residuals were multiplied by to give them."""
        shocks, scales = DISTRIBUTIONS[self.distribution], 1 / np.sqrt(variances[:-1])
        z = (sample.returns - p["mu"]) * scales
        return shocks.density(z, *(p[name] for name in shocks.bounds)), z, scales

    def _point(self, p: Parameters, sample: Sample) -> Point:
        variances, slopes = self.recursion(p, sample)
        density, z, scales = self._density(p, sample, variances)
        by_variance, by_mean, slopes = (z * density.slopes + 1) * -0.5, density.slopes * scales, slopes[:, :-1]
        gradient = np.array([*(slopes @ by_variance), *(own.sum() for own in density.by_shape)])
        gradient[0] -= by_mean.sum()

        def information() -> Floats:
            if not density.by_shape:
                # Returns have fatter tails than the normal, so its scores would overstate the curvature.
                expected = slopes @ slopes.T / 2
                expected[0, 0] += scales @ scales
                return expected
            scores = np.vstack([slopes * by_variance, *density.by_shape])
            scores[0] -= by_mean
            return scores @ scores.T

        return Point(density.logs.sum() + np.log(scales).sum(), gradient, information)

    def residual_shocks(self, p: Parameters, sample: Sample) -> Floats:
        """The standardised residuals."""
        return (sample.returns - p["mu"]) / np.sqrt(self.recursion(p, sample).variances[:-1])

    def finished(self, state: State) -> Fit:
        estimate = state.estimate
        return Fit(state, self.raw(estimate.standard, estimate.sd), estimate.converged)

    def coefficients(
        self, history: History, robust: bool = True, predictors: Mapping[str, Floats] | None = None
    ) -> list[Coefficient]:
        """With sandwich errors, or if not `robust` those of the Hessian alone."""
        estimate = self.search(history, None, predictors)
        sample, (names, limits) = estimate.sample(history, predictors), _limits(self, tuple(predictors or ()))

        def log_likelihoods(at: Floats) -> Floats:
            p = dict(zip(names, at.tolist(), strict=True))
            density, _, scales = self._density(p, sample, self.recursion(p, sample).variances)
            return density.logs + np.log(scales)

        def raw(at: Floats) -> dict[str, float]:
            return self.raw(dict(zip(names, at, strict=True)), estimate.sd)

        theta = np.array(list(estimate.standard.values()))
        steps = np.concatenate([[MEAN_STEP], small_steps(theta[1:])])
        return Likelihood(log_likelihoods, theta, limits.bounds, steps).coefficients(raw, estimate.converged, robust)


@cache
def _limits(model: ReturnsModel, predictors: tuple[str, ...]) -> tuple[list[str], Limits]:
    """The names of all parameters, and their limits."""
    equation = model.equation(predictors)
    bounds = {"mu": FREE} | equation.bounds | DISTRIBUTIONS[model.distribution].bounds
    return list(bounds), Limits.of(bounds, equation.sums, mean="mu")
