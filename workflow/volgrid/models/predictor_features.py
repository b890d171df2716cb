"""Turn predictors, such as the VIX, into input features for the `Learner` models, for boosting and for the networks.

These models already know the asset's *level*, its recent mean variance, with which a predictor is often highly
correlated. So each predictor gives two features that carry what is new in it: the part that the level does not
explain, and its distance from its own recent mean. All scales are estimated on the training window.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.models.base import History
from volgrid.models.exogenous import MAX_PREDICTOR_Z_SCORE, predictor_names, usable_predictor_starts

# The half-life of a predictor's recent mean, in periods. It is short, so that the distance from it shows fresh news.
RECENT_HALF_LIFE = 5


@dataclass(frozen=True)
class PredictorScale:
    """A predictor's mean and standard deviation, and the regression of its z-score on the log level of variance."""

    mean: float
    sd: float
    slope: float
    mean_log_level: float

    @classmethod
    def fit(cls, values: Floats, log_level: Floats) -> Self:
        sd = float(values.std()) if np.ptp(values) else 1.0
        centred_level = log_level - log_level.mean()
        slope = np.mean(centred_level * values / sd) / (centred_level.var() + 1e-12)
        return cls(float(values.mean()), sd, float(slope), float(log_level.mean()))

    def features(self, values: Floats, log_level: Floats) -> list[Floats]:
        """Return the z-score's residual from its regression on the log level, and the z-score less its recent mean."""
        z_scores = pd.Series((values - self.mean) / self.sd)
        residuals = z_scores - self.slope * (log_level - self.mean_log_level)
        surprises = z_scores - z_scores.ewm(halflife=RECENT_HALF_LIFE).mean()
        return [residuals.to_numpy(), surprises.to_numpy()]


@dataclass(frozen=True)
class PredictorFeatures:
    """The scales of the predictors that a training window could use, by column."""

    scales: dict[str, PredictorScale]

    @classmethod
    def fit(cls, history: History, log_level: Floats, first_row: int = 0) -> Self:
        """Estimate the scales from `first_row` on. `log_level` has the shape (periods,), and may be NaN before."""
        starts = {name: max(row, first_row) for name, row in usable_predictor_starts(history).items()}
        return cls(
            {name: PredictorScale.fit(history.column(name)[row:], log_level[row:]) for name, row in starts.items()}
        )

    def transform(self, history: History, log_level: Floats) -> Floats:
        """Return features of shape (periods, 2 x predictors). They are 0 where a predictor is unknown or unused."""
        columns = [np.empty((len(history), 0))]
        for name in predictor_names(history.columns):
            scale = self.scales.get(name)
            columns += scale.features(history.column(name), log_level) if scale else [np.zeros((len(history), 2))]
        return np.clip(np.nan_to_num(np.column_stack(columns)), -MAX_PREDICTOR_Z_SCORE, MAX_PREDICTOR_Z_SCORE)
