"""`Learner`, the base class that turns any scikit-learn regressor into a forecaster of variance.

The features are those of a log HAR, plus any predictors. The *level* is the log of the longest HAR mean, and both the
shorter means and the labels are taken relative to it, so that even a tree can forecast at a level that it never saw.
The regressor forecasts a few steps (the knots) directly, and the other steps are interpolated.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from volgrid.core.arrays import Floats, Ints, future_windows, trailing_mean
from volgrid.models.base import MIN_TRAINING_ORIGINS, Fit, History, mean_correction, round_to_step
from volgrid.models.exogenous import ExogenousModel, late_predictor_note
from volgrid.models.har import without_each_lag
from volgrid.models.learners.repeatability import FEATURE_ROUNDING, single_threaded
from volgrid.models.path_building import interpolate_knots, knots_for
from volgrid.models.predictor_features import PredictorFeatures
from volgrid.models.setting_types import Lags, RefitEvery, RefitGrowth, Seed, UseEvents

# For out-of-sample errors, the window's rows go to two folds in alternating blocks of this many periods. Blocks keep
# neighbouring rows, which are nearly alike, together, and alternating gives both folds calm and turbulent years.
FOLD_BLOCK_PERIODS = 63
# A training window spans at least this many times the furthest knot's step, to hold validation blocks and their gaps.
MIN_WINDOW_HORIZONS = 6


@dataclass(frozen=True)
class LearnerState:
    """What a learner estimated on one training window.

    Attributes
    ----------
    predictors : PredictorFeatures
    feature_mean, feature_sd : ndarray of shape (features,)
        They standardise the features. A constant feature gets an infinite `feature_sd`, and so the z-score 0.
    mean_level : float
        The window's mean level, towards which log forecasts are shrunk.
    regressor : object
        The fitted regressor, with one output for each knot.
    calibration_slopes : ndarray of shape (knots,), or 1
        The share of a log forecast's distance from `mean_level` that is kept.
    corrections : ndarray of shape (max_horizon,), or 1
        Each step's factor from exp(log forecast) to a mean.
    """

    predictors: PredictorFeatures
    feature_mean: Floats
    feature_sd: Floats
    mean_level: float
    regressor: Any = None
    calibration_slopes: Floats | float = 1.0
    corrections: Floats | float = 1.0

    def standardise(self, features: Floats) -> Floats:
        return round_to_step((features - self.feature_mean) / self.feature_sd, FEATURE_ROUNDING)

    def paths(self, level: Floats, predictions: Floats, steps: int) -> Floats:
        """Turn the regressor's predictions, of shape (origins, knots), into uncorrected variances at every step."""
        log_forecasts = self.mean_level + self.calibration_slopes * (level[:, None] + predictions - self.mean_level)
        return np.exp(interpolate_knots(log_forecasts, np.log(knots_for(steps)), steps))


class Learner(ExogenousModel):
    """A regressor of the log ratio of variance to its longest recent mean, converted back without bias.

        log variance[t+h] - level[t] = regressor_h(features[t]) + error

    A subclass defines only `regressor`.

    Attributes
    ----------
    fits_steps_together : bool
        A class attribute that says whether the regressor takes several outputs at once. Otherwise each knot gets a
        regressor of its own.
    can_overfit : bool
        A class attribute that says whether the regressor's training errors may be much smaller than its real errors.
        Its forecasts are then calibrated and corrected on out-of-sample errors, which costs two more fits.
    """

    family = "learner"
    cold_start_every = 1
    leaves_events_to_harness = True
    ignored_columns = ("return",)
    fits_steps_together: ClassVar[bool] = False
    can_overfit: ClassVar[bool] = True

    refit_every: RefitEvery = 252
    refit_growth: RefitGrowth = 0.075
    lags: Lags = (1, 5, 22)
    use_events: UseEvents = True
    seed: Seed = 0

    def regressor(self, gap: int) -> Any:
        """Return a new, unfitted scikit-learn regressor.

        Labels reach `gap` periods ahead. So a regressor that validates itself should leave `gap` rows between its
        training rows and its validation rows.
        """
        raise NotImplementedError

    @property
    def warmup(self) -> int:
        return self.lags[-1] - 1

    def min_window(self, max_horizon: int) -> int:
        return self.warmup + MIN_WINDOW_HORIZONS * int(knots_for(max_horizon)[-1]) + MIN_TRAINING_ORIGINS

    def without_each_term(self) -> dict[str, Self]:
        return without_each_lag(self, self.lags)

    def _level(self, history: History) -> Floats:
        return history.log(trailing_mean(history.variance, self.lags[-1]))

    def _features(self, history: History, predictors: PredictorFeatures) -> Floats:
        """Return, for each period, the shorter log means less the level, the level, and the predictors' features."""
        level = self._level(history)
        means = [history.log(trailing_mean(history.variance, lag)) - level for lag in self.lags[:-1]]
        return np.column_stack([*means, level, predictors.transform(history, level)])

    def fit(self, history: History, previous: Fit | None) -> Fit:
        knots = knots_for(history.max_horizon)
        origins = np.arange(self.warmup, len(history) - knots[-1])
        levels = self._level(history)
        predictors = PredictorFeatures.fit(history, levels, self.warmup)
        level = levels[origins]
        features = self._features(history, predictors)[origins]
        sd = features.std(axis=0)
        state = LearnerState(predictors, features.mean(axis=0), np.where(sd > 1e-9, sd, np.inf), level.mean())
        inputs = state.standardise(features)
        outcomes = future_windows(history.log_variance, knots[-1])[origins][:, knots - 1]
        labels = round_to_step(outcomes - level[:, None], FEATURE_ROUNDING)
        with single_threaded():
            state = replace(state, regressor=self._fit_regressor(inputs, labels, knots[-1]))
            if self.can_overfit:
                predictions = self._out_of_fold_predictions(inputs, labels, knots[-1])
                slopes = _calibration_slopes(labels + level[:, None], predictions + level[:, None])
                state = replace(state, calibration_slopes=slopes)
            else:
                predictions = state.regressor.predict(inputs)
        corrections = mean_correction(history, origins, state.paths(level, predictions, history.max_horizon))
        return Fit(replace(state, corrections=corrections), note=late_predictor_note(history))

    def _fit_regressor(self, inputs: Floats, labels: Floats, gap: int) -> Any:
        from sklearn.multioutput import MultiOutputRegressor

        # A regressor that is given a single output would return a flat array.
        if self.fits_steps_together and labels.shape[1] > 1:
            return self.regressor(gap).fit(inputs, labels)
        return MultiOutputRegressor(self.regressor(gap)).fit(inputs, labels)

    def _out_of_fold_predictions(self, inputs: Floats, labels: Floats, gap: int) -> Floats:
        """Predict each of two folds of the rows with a regressor that was fitted on the other."""
        block = np.arange(len(inputs)) // min(FOLD_BLOCK_PERIODS, len(inputs) // 2)
        predictions = np.empty(labels.shape)
        for fold in (block % 2 == 0, block % 2 == 1):
            predictions[fold] = self._fit_regressor(inputs[~fold], labels[~fold], gap).predict(inputs[fold])
        return predictions

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: LearnerState = fit.state
        with single_threaded():
            predictions = state.regressor.predict(state.standardise(self._features(history, state.predictors)[origins]))
        return state.paths(self._level(history)[origins], predictions, history.max_horizon) * state.corrections


def _calibration_slopes(outcomes: Floats, forecasts: Floats) -> Floats:
    """Return each column's slope of the outcomes on the forecasts, within [0, 1]. A slope below 1 shrinks them."""
    centred = forecasts - forecasts.mean(axis=0)
    return np.clip((centred * outcomes).mean(axis=0) / (centred.var(axis=0) + 1e-9), 0, 1)
