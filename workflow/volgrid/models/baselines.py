"""Two baselines that estimate nothing, and forecast the same variance at every step ahead."""

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Fit, History
from volgrid.models.classical import Classical
from volgrid.models.setting_types import RefitGrowth
from volgrid.models.smoothing import exponential_mean


class NoChange(Classical):
    """The last value of the estimator, at every step.

    forecast[t+h] = variance[t]
    """

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        return np.repeat(history.variance[origins, None], history.max_horizon, axis=1)


class Ewma(Classical):
    """An exponentially weighted mean of past variances. With the estimator `close`, this is RiskMetrics.

        forecast[t+h] = sum_k decay^k v[t-k] / sum_k decay^k

    v is each period's own variance, the column `single`, so that a rolling estimator is not smoothed twice.
    """

    refit_growth: RefitGrowth = 0.05
    decay: float = Field(default=0.94, gt=0, lt=1, description="The weight that the previous mean keeps.")

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        means = exponential_mean(history.column("single"), self.decay)
        return np.repeat(means[origins, None], history.max_horizon, axis=1)
