"""Baselines with nothing to estimate."""

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Classical, Fit, History, RefitGrowth
from volgrid.models.smoothing import smooth


class NoChange(Classical):
    """The last value of the estimator, at every step."""

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        return np.repeat(history.variance[origins, None], history.max_horizon, axis=1)


class Ewma(Classical):
    """An exponentially weighted mean of past variances. With the estimator `close`, this is RiskMetrics."""

    refit_growth: RefitGrowth = 0.05
    decay: float = Field(0.94, gt=0, lt=1, description="The weight that the previous mean keeps.")

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        return np.repeat(smooth(history.column("single"), self.decay)[origins, None], history.max_horizon, axis=1)
