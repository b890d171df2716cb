"""GARCH(1,1) and GJR-GARCH(1,1) on close-to-close returns, estimated by arch."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from volgrid.arrays import Floats, Ints
from volgrid.models.arch_model import SHOCKS, ArchModel, Distribution, Estimate, State
from volgrid.models.base import Fit, History
from volgrid.models.smoothing import recurse, revert


class Garch(ArchModel):
    """GARCH(1,1) with a constant mean (Bollerslev 1986), scaled to the estimator."""

    refit_seconds = 0.006
    asymmetric: ClassVar[bool] = False

    def process(self, history: History) -> Any:
        from arch.univariate import GARCH

        return GARCH(1, int(self.asymmetric), 1)

    def warm_start(self, previous: Fit, sd: float) -> dict[str, float]:
        p = {name: value for name, value in previous.parameters.items() if name != "persistence"}
        return p | {"mu": p["mu"] / sd, "omega": p["omega"] / sd**2}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        fit = self.finished(State(self.search(history, previous)), history)
        p = fit.parameters
        # The share of the variance that falls supply.
        falls = 0.5
        if self.distribution == "skewed_t":
            shape = [p["eta"], np.clip(p["lambda"], -0.999, 0.999)]
            falls = self.shock_distribution().partial_moment(2, 0.0, shape)
        return replace(fit, parameters=p | {"persistence": p["alpha"] + p.get("gamma", 0) * falls + p["beta"]})

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        estimate: Estimate = fit.state.estimate
        p = fit.parameters
        shocks = history.returns - p["mu"]
        news = p["omega"] + (p["alpha"] + p.get("gamma", 0) * (shocks < 0)) * shocks**2
        following = recurse(np.concatenate([[estimate.first_variance], news]), p["beta"])[1:]
        return estimate.ratio * revert(following[origins], p["omega"], p["persistence"], history.max_horizon)


class GjrGarch(Garch):
    """GARCH in which a fall raises the variance more than a rise (Glosten, Jagannathan and Runkle 1993)."""

    asymmetric = True

    distribution: Distribution = Field("t", description=SHOCKS)
