"""GARCH(1,1) and GJR-GARCH(1,1) on close-to-close returns, estimated by arch."""

import warnings
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from volgrid.arrays import Floats, Ints
from volgrid.models.base import Classical, Fit, History, estimator_ratio, steady
from volgrid.models.smoothing import recurse, revert


class Garch(Classical):
    """GARCH(1,1) with a constant mean (Bollerslev 1986), scaled to the estimator."""

    refit_seconds = 0.006
    asymmetric: ClassVar[bool] = False

    distribution: Literal["normal", "t"] = Field("normal", description="The distribution of the innovations.")
    scale: bool = Field(True, description="Scale to the estimator by its training ratio to squared returns.")

    def fit(self, history: History, previous: Fit | None) -> Fit:
        from arch import arch_model

        # On raw returns arch's optimiser can report convergence at its starting values.
        returns = steady(history.returns, 2.0**-30)
        sd = returns.std() or 1.0
        model = arch_model(returns / sd, o=int(self.asymmetric), dist=self.distribution, rescale=False)
        for start in [_standardised(previous.parameters, sd), None] if previous else [None]:
            with warnings.catch_warnings(action="ignore"):
                result = model.fit(disp="off", starting_values=start, show_warning=False)
            converged = result.convergence_flag == 0 and np.isfinite(result.loglikelihood)
            if converged:
                break
        found = {name.removesuffix("[1]"): value for name, value in result.params.items()}
        found |= {"mu": found["mu"] * sd, "omega": found["omega"] * sd**2}
        found["persistence"] = found["alpha"] + found.get("gamma", 0) / 2 + found["beta"]
        first_variance = (np.asarray(result.conditional_volatility)[0] * sd) ** 2
        return Fit((first_variance, estimator_ratio(history) if self.scale else 1.0), found, bool(converged))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        (first_variance, ratio), p = fit.state, fit.parameters
        shocks = history.returns - p["mu"]
        news = p["omega"] + (p["alpha"] + p.get("gamma", 0) * (shocks < 0)) * shocks**2
        following = recurse(np.concatenate([[first_variance], news]), p["beta"])[1:]
        return ratio * revert(following[origins], p["omega"], p["persistence"], history.max_horizon)


class GjrGarch(Garch):
    """GARCH in which a fall raises the variance more than a rise (Glosten, Jagannathan and Runkle 1993)."""

    asymmetric = True

    distribution: Literal["normal", "t"] = Field("t", description="The distribution of the innovations.")


def _standardised(parameters: dict[str, float], sd: float) -> Floats:
    values = parameters | {"mu": parameters["mu"] / sd, "omega": parameters["omega"] / sd**2}
    return np.array([value for name, value in values.items() if name != "persistence"])
