"""The model `blend`: a weighted mean of a multiplicative and an additive regression, both fitted on QLIKE.

Both forecast the ratio of a future period's variance to the *level*, which is the recent mean variance, from the
regressors of `blend_features`. They are fitted at a few steps ahead, up to a month (the knots), and interpolated
between the knots. The path of forecasts then reverts to the long-run level, and seasonality and events are multiplied
back in. docs/models.md describes each stage.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats, Ints, trailing_mean
from volgrid.core.winsorising import winsorise, winsorised_mean
from volgrid.models.base import MIN_TRAINING_ORIGINS, Fit, History
from volgrid.models.blend_features import BlendFeatures
from volgrid.models.event_effects import EventEffects
from volgrid.models.exogenous import ExogenousModel
from volgrid.models.path_building import interpolate_knots, knots_for, to_estimator_paths
from volgrid.models.qlike_regression import log_link_qlike, nonnegative_qlike
from volgrid.models.reversion import revert_to_long_run
from volgrid.models.seasonality import Seasonality
from volgrid.models.setting_types import RefitEvery, RefitGrowth, UseEvents
from volgrid.models.smoothing import ALL_ROWS, lagged

# The last step with regressions of its own. A window holds too few separate months to fit later steps.
LAST_FITTED_STEP = 22
# The first rows are not used as origins, since their smoothed regressors average too few periods.
WARMUP_PERIODS = 21
# The ridge penalties, in observations. They are multiplied by the step, since the labels of later steps overlap more
# and so hold less information.
MULTIPLICATIVE_RIDGE = 300.0
ADDITIVE_RIDGE = 5.0
# The multiplicative regression's weight in the forecast. The rest goes to the additive one, which cannot explode.
MULTIPLICATIVE_WEIGHT = 0.6
# A regressor's z-score is clipped here, since the exponential would magnify a value beyond the training range.
MAX_Z_SCORE = 5.0


@dataclass(frozen=True)
class BlendScaler:
    """Standardises the regressors of the multiplicative regression, as estimated on a training window.

    Attributes
    ----------
    predictor_slopes
        Each predictor column's slope on the log level. Only the part that the level does not explain is a regressor.
    mean, sd
        Each regressor's mean and standard deviation. A constant regressor gets an infinite `sd`, and so the score 0.
    """

    predictor_slopes: Floats
    mean: Floats
    sd: Floats

    @classmethod
    def fit(cls, features: BlendFeatures) -> Self:
        predictors = features.predictors[WARMUP_PERIODS:]
        log_level = np.where(~np.isnan(predictors), np.log(features.level)[WARMUP_PERIODS:, None], np.nan)
        centred = log_level - _column_means(log_level)
        slopes = _column_means(centred * predictors) / np.maximum(_column_means(centred**2), 1e-12)
        regressors = _multiplicative_regressors(features, slopes)[WARMUP_PERIODS:]
        mean = _column_means(regressors)
        sd = np.sqrt(_column_means((regressors - mean) ** 2))
        return cls(slopes, mean, np.where(sd > 1e-9, sd, np.inf))

    def design(self, features: BlendFeatures, rows: Ints | slice) -> Floats:
        """Return a constant and the z-scores at these rows. A predictor that has not started has the score 0."""
        regressors = _multiplicative_regressors(features, self.predictor_slopes)[rows]
        z_scores = np.clip((regressors - self.mean) / self.sd, -MAX_Z_SCORE, MAX_Z_SCORE)
        z_scores[np.isnan(z_scores)] = 0
        return np.column_stack([np.ones(len(z_scores)), z_scores])


def _column_means(table: Floats) -> Floats:
    """Return each column's mean without its NaN, and 0 for a column that has nothing else."""
    means = table.mean(axis=0)
    for column in np.flatnonzero(np.isnan(means)):
        known = table[~np.isnan(table[:, column]), column]
        means[column] = known.sum() / max(len(known), 1)
    return np.asarray(means)


def _multiplicative_regressors(features: BlendFeatures, predictor_slopes: Floats) -> Floats:
    residuals = features.predictors - np.log(features.level)[:, None] * predictor_slopes
    return np.hstack([features.multiplicative, residuals])


def _additive_design(features: BlendFeatures, mean_variance: float, rows: Ints | slice) -> Floats:
    """Return the additive regressors over the level. The first, the window's mean variance, acts as the intercept."""
    level = features.level[rows]
    return np.column_stack([mean_variance / level, features.additive[rows] / level[:, None]])


def _fitted_steps(max_horizon: int) -> Ints:
    return knots_for(min(max_horizon, LAST_FITTED_STEP))


@dataclass(frozen=True)
class BlendState:
    """One window's estimates. `multiplicative` and `additive` are coefficients, of shape (knots, regressors)."""

    seasonality: Seasonality
    scaler: BlendScaler
    mean_variance: float
    multiplicative: Floats
    additive: Floats


class Blend(ExogenousModel):
    """The mean of two regressions on recent ranges, returns and trends.

        variance[t+h] = level[t] (0.6 exp(z[t] b_h) + 0.4 x[t] c_h), with c_h >= 0

    z are the standardised multiplicative regressors, and x the additive regressors over the level.
    """

    cold_start_every = 1

    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.1
    use_events: UseEvents = True

    @property
    def warmup(self) -> int:
        return WARMUP_PERIODS

    def min_window(self, max_horizon: int) -> int:
        # The label of step h is a mean that reaches to step 1.5 h.
        return WARMUP_PERIODS + int(_fitted_steps(max_horizon)[-1]) * 3 // 2 + MIN_TRAINING_ORIGINS

    def columns(self, available: Sequence[str]) -> list[str]:
        return [name for name in self.without_unchosen(available) if name != "volume"]

    def fit(self, history: History, previous: Fit | None) -> Fit:
        period_variance = history.column("single")
        event_factors = EventEffects.estimate(history.columns, period_variance, history.floor).factors
        seasonality = Seasonality.fit(history.slots, period_variance / event_factors)
        features = BlendFeatures.of(history, seasonality)
        scaler = BlendScaler.fit(features)
        mean_variance = float(winsorised_mean(features.adjusted_variance))
        # The regressions read these column by column.
        multiplicative_design = np.asfortranarray(scaler.design(features, ALL_ROWS))
        additive_design = np.asfortranarray(_additive_design(features, mean_variance, ALL_ROWS))
        # An outcome is winsorised relative to the level before it, so a crisis counts but a lone jump is capped.
        previous_level = lagged(features.level)
        outcomes = winsorise(features.adjusted_variance / previous_level) * previous_level

        multiplicative, additive = [], []
        coefficients = np.zeros(multiplicative_design.shape[1])
        all_converged = True
        for step in _fitted_steps(history.max_horizon):
            # The label is the mean over the steps around this one, which has the same signal and less noise.
            half_width = step // 2
            origins = slice(WARMUP_PERIODS, len(history) - step - half_width)
            mean_outcomes = trailing_mean(outcomes, 2 * half_width + 1)[WARMUP_PERIODS + step + half_width :]
            labels = mean_outcomes / features.level[origins]
            coefficients, converged = log_link_qlike(
                multiplicative_design[origins], labels, MULTIPLICATIVE_RIDGE * step, start=coefficients
            )
            multiplicative.append(coefficients)
            additive.append(nonnegative_qlike(additive_design[origins], labels, ADDITIVE_RIDGE * step))
            all_converged &= converged
        state = BlendState(seasonality, scaler, mean_variance, np.array(multiplicative), np.array(additive))
        return Fit(state, converged=all_converged)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: BlendState = fit.state
        steps = history.max_horizon
        features = BlendFeatures.of(history, state.seasonality)
        ratios = (
            MULTIPLICATIVE_WEIGHT * np.exp(state.scaler.design(features, origins) @ state.multiplicative.T)
            + (1 - MULTIPLICATIVE_WEIGHT) * _additive_design(features, state.mean_variance, origins) @ state.additive.T
        )
        ratios = interpolate_knots(ratios, np.log(_fitted_steps(steps)), steps)
        paths = revert_to_long_run(features.level[origins, None] * ratios, features.level, history, origins)
        paths *= state.seasonality.factors_ahead(history.slots[origins], steps)
        paths *= features.events.factors_ahead(origins, steps)
        return to_estimator_paths(paths, history, origins)
