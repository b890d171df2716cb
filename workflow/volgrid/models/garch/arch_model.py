"""What the GARCH family shares: maximum likelihood by arch, on returns in units of their standard deviation."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from volgrid.arrays import Floats
from volgrid.models.base import Classical, Coefficient, Fit, History, Scaled, estimator_ratio, steady
from volgrid.models.smoothing import smooth
from volgrid.models.standard_errors import Likelihood, small_steps

Distribution = Literal["normal", "t", "skewed_t", "ged"]
SHOCKS = "The distribution of the shocks."
# A search has gone astray if its log-likelihood for each period is below that of a constant variance by this much.
ASTRAY = 0.1
# The likelihood is nearly flat in many degrees of freedom, so a search that starts beyond these can stay there.
MOST_FREEDOM = 12.0
# A filtered variance stays within this factor of the window's variance or of the recent squared returns.
LEEWAY = 100.0
# A shock's size puts a kink in the likelihood wherever the mean equals a return. A shorter step, such as arch's,
# measures one kink and not the curvature.
MEAN_STEP = 0.01


@dataclass(frozen=True)
class Estimate:
    """`standard` holds the parameters for returns divided by `sd`, and `backcast` arch's pre-sample value."""

    standard: dict[str, float]
    sd: float
    backcast: float
    first_variance: float
    ratio: float
    converged: bool

    def residuals(self, history: History) -> Floats:
        return history.returns / self.sd - self.standard["mu"]


@dataclass(frozen=True)
class State:
    """`shocks` is what a model's path needs to know of the training window's standardised residuals."""

    estimate: Estimate
    shocks: Floats | None = None


class ArchModel(Classical):
    """A model of close-to-close returns with a constant mean, scaled to the estimator."""

    distribution: Distribution = Field("normal", description=SHOCKS)
    scale: Scaled = True
    presample: Literal["start", "mean"] = Field(
        "start", description="The variance before the window: that of its first 75 periods, or of all of it."
    )

    def process(self, history: History) -> Any:
        """arch's volatility process for this window."""
        raise NotImplementedError

    def raw(self, standard: dict[str, float], sd: float, history: History) -> dict[str, float]:
        """The parameters in the units of raw log returns."""
        return standard | {"mu": standard["mu"] * sd, "omega": standard["omega"] * sd**2}

    def warm_start(self, previous: Fit, sd: float) -> dict[str, float]:
        return dict(previous.state.estimate.standard)

    def shock_distribution(self) -> Any:
        from arch.univariate import GeneralizedError, Normal, SkewStudent, StudentsT

        kinds: dict[str, Any] = {"normal": Normal, "t": StudentsT, "skewed_t": SkewStudent, "ged": GeneralizedError}
        return kinds[self.distribution]()

    def search(self, history: History, previous: Fit | None) -> Estimate:
        from arch.univariate import ConstantMean

        # On raw returns arch's optimiser can report convergence at its starting values.
        returns = steady(history.returns, 2.0**-30)
        sd = float(returns.std()) or 1.0
        process, shocks = self.process(history), self.shock_distribution()
        model: Any = ConstantMean(returns / sd, volatility=process, distribution=shocks, rescale=False)
        names = [name.removesuffix("[1]") for name in ("mu", *process.parameter_names(), *shocks.parameter_names())]
        warm = self.warm_start(previous, sd) if previous else {}
        warm |= {name: min(warm[name], MOST_FREEDOM) for name in ("nu", "eta") if name in warm}
        given, centred = 1.0 if self.presample == "mean" else None, returns / sd - np.mean(returns / sd)
        with warnings.catch_warnings(action="ignore"):
            for start in [np.array(list(warm.values())), None] if list(warm) == names else [None]:
                result = model.fit(disp="off", starting_values=start, show_warning=False, backcast=given)
                sane = np.log(2 * np.pi * np.e) / 2 + ASTRAY > -result.loglikelihood / len(returns) > -np.inf
                converged = bool(sane and result.convergence_flag == 0)
                if converged:
                    break
            if not sane:
                guess = model.starting_values(), process.starting_values(centred), shocks.starting_values(centred)
                result = model.fix(np.concatenate(guess))
            backcast = process.backcast_transform(given) if given else process.backcast(centred)
        first_variance = (np.asarray(result.conditional_volatility)[0] * sd) ** 2
        standard = dict(zip(names, map(float, result.params), strict=True))
        ratio = estimator_ratio(history) if self.scale else 1.0
        return Estimate(standard, sd, backcast, first_variance, ratio, converged)

    def filtered(self, estimate: Estimate, history: History) -> Floats:
        """The variance of every period and of the one after the last, in units of the window's."""
        process, residuals = self.process(history), estimate.residuals(history)
        # arch's own bounds depend on later returns. Without any, EGARCH can collapse or explode after its window.
        recent = np.concatenate([[1.0], smooth(residuals**2, 0.94)])
        bounds = np.column_stack([np.clip(recent, 1e-6, 1) / LEEWAY, np.maximum(recent, 1) * LEEWAY])
        theta = np.array(list(estimate.standard.values()))[1 : 1 + process.num_params]
        variances = np.empty(len(recent))
        return np.asarray(
            process.compute_variance(theta, np.append(residuals, 0), variances, estimate.backcast, bounds)
        )

    def shocks(self, estimate: Estimate, history: History) -> Floats:
        """The standardised residuals."""
        return estimate.residuals(history) / np.sqrt(self.filtered(estimate, history)[:-1])

    def finished(self, state: State, history: History) -> Fit:
        estimate = state.estimate
        return Fit(state, self.raw(estimate.standard, estimate.sd, history), estimate.converged)

    def coefficients(self, history: History, robust: bool = True) -> list[Coefficient]:
        """With the errors of Bollerslev and Wooldridge (1992), or if not `robust` those of the Hessian alone."""
        try:
            estimate = self.search(history, None)
        except (ValueError, ArithmeticError):
            return []
        process, shocks, residuals = self.process(history), self.shock_distribution(), estimate.residuals(history)
        theta, limits = np.array(list(estimate.standard.values())), process.variance_bounds(residuals)

        def log_likelihoods(at: Floats) -> Floats:
            mu, own, shape = np.split(at, [1, 1 + process.num_params])
            errors = history.returns / estimate.sd - mu
            variances = process.compute_variance(own, errors, np.empty(len(errors)), estimate.backcast, limits)
            return np.asarray(shocks.loglikelihood(shape, errors, variances, individual=True))

        def raw(at: Floats) -> dict[str, float]:
            return self.raw(dict(zip(estimate.standard, at, strict=True)), estimate.sd, history)

        bounds = [(-np.inf, np.inf), *process.bounds(residuals), *shocks.bounds(residuals)]
        steps = np.concatenate([[MEAN_STEP], small_steps(theta[1:])])
        return Likelihood(log_likelihoods, theta, bounds, steps).coefficients(raw, estimate.converged, robust)
