"""The model `boosting`: gradient-boosted trees that correct the forecasts of a log HAR.

The trees learn the ratio of the outcome to the log HAR's forecast, under the gamma loss, which is QLIKE. Steps are
grouped into *bands* (1, 2 to 4, 5 to 10 and so on), each with the mean of its steps' ratios as its label. One ensemble
covers all bands, and takes the band as a feature. docs/accuracy.md says on which data the constants were tuned.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.core.winsorising import winsorise, winsorised_mean
from volgrid.models.base import REALIZED_MEASURES, Fit, History, round_to_step
from volgrid.models.exogenous import ExogenousModel, late_predictor_note
from volgrid.models.har import LogHar
from volgrid.models.input_names import core_columns
from volgrid.models.learners.repeatability import FEATURE_ROUNDING, single_threaded
from volgrid.models.path_building import interpolate_knots
from volgrid.models.predictor_features import PredictorFeatures
from volgrid.models.setting_types import RefitEvery, RefitGrowth, Seed, UseEvents
from volgrid.models.smoothing import exponential_mean
from volgrid.works import Work

FRIEDMAN = Work(
    "Friedman, J. H.",
    2001,
    "Greedy function approximation: A gradient boosting machine",
    "Annals of Statistics",
    29,
    "1189-1232",
)

LOG_HAR = LogHar()
# The first step of each band. Bands about double in length, since far steps differ little from their neighbours.
BAND_STARTS = np.array([1, 2, 5, 11, 23, 50, 110, 250, 550])
# Features are smoothed with these decays per period: the last value, and half-lives of about a day, a week and a month.
FEATURE_DECAYS = (0.0, 0.6, 0.85, 0.97)
# The decay of the level, a mean variance by which features are divided. The half-life is about seven periods.
LEVEL_DECAY = 0.9
# The offset in log(ratio to the level + offset), which keeps the logarithm finite at zero.
LOG_RATIO_OFFSET = 0.01
# The gamma loss refuses a label of zero. Raising labels to this adds at most a thousandth to a forecast.
MIN_LABEL = 1e-3
# Each feature is cut into this many bins. Fewer bins than scikit-learn's 255 are faster, and allow only coarser splits.
FEATURE_BINS = 32


@dataclass(frozen=True)
class BoostingState:
    """The fitted log HAR, the predictors' scales, the trees, and each band's training mean of label / prediction."""

    log_har: Fit
    predictors: PredictorFeatures
    trees: Any
    corrections: Floats


class Boosting(ExogenousModel):
    """Gradient-boosted trees on QLIKE, which start from log HAR and see returns, ranges and `predictors` too.

    forecast[t+h] = log_har[t+h] * correction * exp(sum_i tree_i(features[t], band of h))
    """

    cited_works = (FRIEDMAN,)
    cold_start_every = 1
    leaves_events_to_harness = True

    refit_every: RefitEvery = 252
    refit_growth: RefitGrowth = 0.075
    trees: int = Field(default=60, ge=1, le=5000, description="The number of trees.")
    depth: int = Field(default=4, ge=1, le=12, description="The most splits from a tree's root to a leaf.")
    learning_rate: float = Field(
        default=0.05, gt=0, le=1, description="The share of each tree's correction that is kept."
    )
    min_leaf: int = Field(default=200, ge=1, description="The fewest examples in a leaf.")
    feature_share: float = Field(
        default=0.3, gt=0, le=1, description="The share of the inputs that each split may use."
    )
    use_events: UseEvents = True
    seed: Seed = 0

    @property
    def warmup(self) -> int:
        return LOG_HAR.warmup

    def columns(self, available: Sequence[str]) -> list[str]:
        extra = [name for name in ("high", "low", "close", "slot", *REALIZED_MEASURES) if name in available]
        return [*core_columns(available), *extra, *self.chosen_columns(available)]

    def fit(self, history: History, previous: Fit | None) -> Fit:
        from sklearn.ensemble import HistGradientBoostingRegressor

        log_har = LOG_HAR.fit(history, None)
        predictors = PredictorFeatures.fit(history, np.log(_level(history)))
        origins = np.arange(self.warmup, len(history))
        ratios = history.labels[origins] / LOG_HAR.forecast(log_har, history, origins)
        # A band's examples end at the last origin whose outcomes are all known. The bands' examples are then stacked.
        band_labels = [ratios[: len(origins) - band.stop, band].mean(axis=1) for band in _bands(history.max_horizon)]
        counts = [len(labels) for labels in band_labels]
        band_features = _features_by_band(history, predictors, origins)
        features = np.concatenate([rows[:count] for rows, count in zip(band_features, counts, strict=True)])
        labels = round_to_step(np.concatenate([winsorise(labels) for labels in band_labels]), FEATURE_ROUNDING)
        labels = np.maximum(labels, MIN_LABEL)
        trees = HistGradientBoostingRegressor(
            loss="gamma",
            max_iter=self.trees,
            max_depth=self.depth,
            max_leaf_nodes=None,
            learning_rate=self.learning_rate,
            min_samples_leaf=self.min_leaf,
            max_features=self.feature_share,
            # This about halves the value of a leaf of the smallest size.
            l2_regularization=self.min_leaf,
            max_bins=FEATURE_BINS,
            early_stopping=False,
            random_state=self.seed,
        )
        with single_threaded():
            outcome_ratios = labels / trees.fit(features, labels).predict(features)
        corrections = np.array([winsorised_mean(part) for part in np.split(outcome_ratios, np.cumsum(counts)[:-1])])
        return Fit(BoostingState(log_har, predictors, trees, corrections), note=late_predictor_note(history))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: BoostingState = fit.state
        steps = history.max_horizon
        band_features = _features_by_band(history, state.predictors, origins)
        with single_threaded():
            predictions = state.trees.predict(np.concatenate(band_features))
        ratios = predictions.reshape(len(band_features), -1).T * state.corrections
        log_midpoints = [np.log(np.arange(band.start, band.stop) + 1).mean() for band in _bands(steps)]
        return LOG_HAR.forecast(state.log_har, history, origins) * interpolate_knots(ratios, log_midpoints, steps)


def _bands(max_horizon: int) -> list[slice]:
    """Return the columns of a path that belong to each band."""
    starts = BAND_STARTS[max_horizon >= BAND_STARTS] - 1
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], max_horizon], strict=True)]


def _level(history: History) -> Floats:
    return np.maximum(exponential_mean(history.variance, LEVEL_DECAY), history.floor)


def _features_by_band(history: History, predictors: PredictorFeatures, origins: Ints) -> list[Floats]:
    """Return a table of shape (origins, features) for each band. Only the last column, the band, differs.

    Returns and variances are relative to the recent level. The level itself is no feature, and is left to the log HAR.
    """
    level = _level(history)
    period_variance = history.column("single")
    names = [name for name in (*REALIZED_MEASURES, "parkinson", "close") if name in history.measures]
    measures = np.array([period_variance, *(history.measures[name] for name in names)])
    measures = np.where(np.isnan(measures), period_variance, measures)
    columns: list[Any] = []
    if "return" in history.columns:
        columns += [exponential_mean(history.returns, decay) / np.sqrt(level) for decay in FEATURE_DECAYS]
    columns += [np.log(exponential_mean(measures, decay) / level + LOG_RATIO_OFFSET).T for decay in FEATURE_DECAYS]
    if "slot" in history.columns:
        columns.append(history.slots)
    columns.append(predictors.transform(history, np.log(level)))
    features = round_to_step(np.column_stack(columns)[origins], FEATURE_ROUNDING)
    return [np.column_stack([features, np.full(len(features), band.start)]) for band in _bands(history.max_horizon)]
