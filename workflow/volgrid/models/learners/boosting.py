"""`boosting`: gradient-boosted trees, trained on QLIKE, that correct the forecasts of log HAR."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.core.winsorising import winsorise, winsorised_mean
from volgrid.models.base import Fit, History, RefitEvery, RefitGrowth, Seed, core_columns, steady
from volgrid.models.har import LogHar
from volgrid.models.information import ExogenousModel, PredictorFeatures, UseEvents, note_on
from volgrid.models.learners.learner import ROUNDING, repeatably
from volgrid.models.smoothing import between_knots, smooth
from volgrid.works import Work

FRIEDMAN = Work(
    "Friedman, J. H.",
    2001,
    "Greedy function approximation: A gradient boosting machine",
    "Annals of Statistics",
    29,
    "1189-1232",
)

BASE = LogHar()
# The first step of each band of steps that shares a label, the mean of their ratios to log HAR.
BANDS = np.array([1, 2, 5, 11, 23, 50, 110, 250, 550])
DECAYS = (0.0, 0.6, 0.85, 0.97)
MEASURES = ("realized", "bipower", "downside")
# The gamma loss is QLIKE, but refuses a label of zero. This adds at most a thousandth to a forecast.
LEAST_LABEL = 1e-3


@dataclass(frozen=True)
class State:
    """`corrections` are each band's ratio of labels to fitted values."""

    base: Fit
    predictors: PredictorFeatures
    trees: Any = None
    corrections: Floats | float = 1.0


class Boosting(ExogenousModel):
    """Gradient-boosted trees on QLIKE, which start from log HAR and see returns, ranges and `predictors` too."""

    cited_works = (FRIEDMAN,)
    fresh_every = 1
    leaves_events_to_harness = True
    refit_every: RefitEvery = 252
    refit_growth: RefitGrowth = 0.075
    trees: int = Field(60, ge=1, le=5000, description="The number of trees.")
    depth: int = Field(4, ge=1, le=12, description="The most splits from a tree's root to a leaf.")
    learning_rate: float = Field(0.05, gt=0, le=1, description="The share of each tree's correction that is kept.")
    min_leaf: int = Field(200, ge=1, description="The fewest examples in a leaf.")
    feature_share: float = Field(0.3, gt=0, le=1, description="The share of the inputs that each split may use.")
    use_events: UseEvents = True
    seed: Seed = 0

    @property
    def warmup(self) -> int:
        return BASE.warmup

    def columns(self, available: Sequence[str]) -> list[str]:
        others = [name for name in ("high", "low", "close", "slot", *MEASURES) if name in available]
        return [*core_columns(available), *others, *self.chosen(available)]

    def fit(self, history: History, previous: Fit | None) -> Fit:
        from sklearn.ensemble import HistGradientBoostingRegressor

        state = State(BASE.fit(history, None), PredictorFeatures.fit(history, np.log(_level(history))))
        origins, bands = np.arange(self.warmup, len(history)), _bands(history.max_horizon)
        ratios = history.labels[origins] / BASE.forecast(state.base, history, origins)
        by_band = [ratios[: len(origins) - band.stop, band].mean(axis=1) for band in bands]
        inputs = _inputs(state, history, origins)
        x = np.concatenate([rows[: len(labels)] for rows, labels in zip(inputs, by_band, strict=True)])
        y = np.maximum(steady(np.concatenate([winsorise(labels) for labels in by_band]), ROUNDING), LEAST_LABEL)
        trees = HistGradientBoostingRegressor(
            loss="gamma",
            max_iter=self.trees,
            max_depth=self.depth,
            max_leaf_nodes=None,
            learning_rate=self.learning_rate,
            min_samples_leaf=self.min_leaf,
            max_features=self.feature_share,
            l2_regularization=self.min_leaf,
            max_bins=32,
            early_stopping=False,
            random_state=self.seed,
        )
        with repeatably():
            errors = y / trees.fit(x, y).predict(x)
        edges = np.cumsum([len(labels) for labels in by_band])[:-1]
        corrections = np.array([winsorised_mean(part) for part in np.split(errors, edges)])
        return Fit(replace(state, trees=trees, corrections=corrections), note=note_on(history))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        inputs, steps = _inputs(state, history, origins), np.arange(1, history.max_horizon + 1)
        with repeatably():
            ratios = state.trees.predict(np.concatenate(inputs)).reshape(len(inputs), -1).T * state.corrections
        middles = [np.log(steps[band]).mean() for band in _bands(history.max_horizon)]
        return BASE.forecast(state.base, history, origins) * between_knots(ratios, middles, history.max_horizon)


def _bands(max_horizon: int) -> list[slice]:
    firsts = BANDS[max_horizon >= BANDS] - 1
    return [slice(first, end) for first, end in zip(firsts, [*firsts[1:], max_horizon], strict=True)]


def _level(history: History) -> Floats:
    return np.maximum(smooth(history.variance, 0.9), history.floor)


def _inputs(state: State, history: History, origins: Ints) -> list[Floats]:
    """For each band, a row for each origin. Each input is relative to the recent level, itself left to log HAR."""
    frame, level, single = history.frame, _level(history), history.column("single")
    used = [name for name in (*MEASURES, "parkinson", "close") if name in history.measures]
    measures = [single, *(history.measures[name] for name in used)]
    columns: list[Any] = [smooth(history.returns, decay) / np.sqrt(level) for decay in DECAYS if "return" in frame]
    known = np.array([np.where(np.isnan(values), single, values) for values in measures])
    columns += [row for decay in DECAYS for row in np.log(smooth(known, decay) / level + 0.01)]
    columns += [history.slots] if "slot" in frame else []
    columns += [state.predictors.of(history, np.log(level))]
    rows = steady(np.column_stack(columns)[origins], ROUNDING)
    return [np.column_stack([rows, np.full(len(rows), band.start)]) for band in _bands(history.max_horizon)]
