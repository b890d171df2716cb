"""`blend`: the weighted mean of a multiplicative and an additive regression, both fitted on QLIKE."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats, Ints, trailing_mean
from volgrid.core.winsorising import winsorise, winsorised_mean
from volgrid.models.base import Fit, History, RefitEvery, RefitGrowth
from volgrid.models.blend_features import Features, Seasons, lagged
from volgrid.models.information import ExogenousModel, UseEvents, is_outside
from volgrid.models.qlike_regression import log_link_qlike, nonnegative_qlike
from volgrid.models.reactions import EventEffects
from volgrid.models.reversion import reverting
from volgrid.models.smoothing import between_knots, knots_for

# The last step with regressions of its own. A window holds too few separate months to fit later ones.
LAST_FITTED = 22
WARMUP = 21
# Penalties, in observations for each step ahead.
RIDGE = 300.0
ADDITIVE_RIDGE = 5.0
MULTIPLICATIVE_WEIGHT = 0.6
SCORE_LIMIT = 5.0


@dataclass(frozen=True)
class Scaler:
    """Standard scores of the multiplicative regressors. A predictor counts by what the level does not explain."""

    slopes: Floats
    mean: Floats
    spread: Floats

    @classmethod
    def fit(cls, features: Features) -> Self:
        known = ~np.isnan(features.predictors[WARMUP:])
        log_level = np.where(known, np.log(features.level)[WARMUP:, None], np.nan)
        centred = log_level - _known_mean(log_level)
        slopes = _known_mean(centred * features.predictors[WARMUP:]) / np.maximum(_known_mean(centred**2), 1e-12)
        columns = _regressors(features, slopes)[WARMUP:]
        mean = _known_mean(columns)
        spread = np.sqrt(_known_mean((columns - mean) ** 2))
        return cls(slopes, mean, np.where(spread > 1e-9, spread, np.inf))

    def design(self, features: Features, rows: Ints | slice) -> Floats:
        scores = np.clip(
            (_regressors(features, self.slopes)[rows] - self.mean) / self.spread, -SCORE_LIMIT, SCORE_LIMIT
        )
        scores[np.isnan(scores)] = 0
        return np.column_stack([np.ones(len(scores)), scores])


def _known_mean(columns: Floats) -> Floats:
    """Each column's mean without its NaN, and 0 for a column that has nothing else."""
    means = columns.mean(axis=0)
    for i in np.flatnonzero(np.isnan(means)):
        known = columns[~np.isnan(columns[:, i]), i]
        means[i] = known.sum() / max(len(known), 1)
    return np.asarray(means)


def _regressors(features: Features, slopes: Floats) -> Floats:
    return np.hstack([features.relative, features.predictors - np.log(features.level)[:, None] * slopes])


@dataclass(frozen=True)
class State:
    seasons: Seasons
    scaler: Scaler
    mean: float
    multiplicative: Floats
    additive: Floats


class Blend(ExogenousModel):
    """The mean of two regressions on recent ranges, returns and trends."""

    fresh_every = 1
    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.1
    use_events: UseEvents = True

    @property
    def warmup(self) -> int:
        return WARMUP

    def min_window(self, max_horizon: int) -> int:
        return WARMUP + int(_knots(max_horizon)[-1]) * 3 // 2 + 30

    def columns(self, available: Sequence[str]) -> list[str]:
        return [name for name in available if name != "volume" and (not is_outside(name) or self.chosen([name]))]

    def fit(self, history: History, previous: Fit | None) -> Fit:
        single = history.column("single")
        seasons = Seasons.fit(
            history.slots, single / EventEffects.learn(history.columns, single, history.floor).factors
        )
        features = Features.of(history, seasons)
        scaler, mean = Scaler.fit(features), float(winsorised_mean(features.target))
        # The regressions read them column by column.
        design = np.asfortranarray(scaler.design(features, slice(None)))
        terms = np.asfortranarray(_terms(features, mean, slice(None)))
        before = lagged(features.level)
        target = winsorise(features.target / before) * before
        multiplicative: list[Floats] = []
        additive, converged = [], True
        for step in _knots(history.max_horizon):
            # The label is the mean over the steps near this one, which has the same signal and less noise.
            reach = step // 2
            rows = slice(WARMUP, len(history) - step - reach)
            labels = trailing_mean(target, 2 * reach + 1)[WARMUP + step + reach :] / features.level[rows]
            start = multiplicative[-1] if multiplicative else np.zeros(design.shape[1])
            coefficients, done = log_link_qlike(design[rows], labels, RIDGE * step, start)
            multiplicative.append(coefficients)
            additive.append(nonnegative_qlike(terms[rows], labels, ADDITIVE_RIDGE * step))
            converged &= done
        return Fit(State(seasons, scaler, mean, np.array(multiplicative), np.array(additive)), converged=converged)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        features = Features.of(history, state.seasons)
        ratios = MULTIPLICATIVE_WEIGHT * np.exp(state.scaler.design(features, origins) @ state.multiplicative.T)
        ratios += (1 - MULTIPLICATIVE_WEIGHT) * _terms(features, state.mean, origins) @ state.additive.T
        ratios = between_knots(ratios, np.log(_knots(history.max_horizon)), history.max_horizon)
        paths = reverting(features.level[origins, None] * ratios, features.level, history, origins)
        paths *= state.seasons.ahead(history.slots[origins], history.max_horizon)
        paths *= features.events.ahead(origins, history.max_horizon)
        return roll(paths, history, origins) if history.estimator.overlaps else paths


def _terms(features: Features, mean: float, rows: Ints | slice) -> Floats:
    level = features.level[rows]
    return np.column_stack([mean / level, features.additive[rows] / level[:, None]])


def _knots(max_horizon: int) -> Ints:
    return knots_for(min(max_horizon, LAST_FITTED))


def roll(singles: Floats, history: History, origins: Ints) -> Floats:
    """A rolling estimator's path: the part that is already known, plus the forecasts of the periods to come."""
    estimator = history.estimator
    to_come = np.cumsum(singles, axis=1)
    to_come[:, estimator.window :] -= to_come[:, : -estimator.window].copy()
    first = max(origins[0] - estimator.window, 0)
    known = [estimator.known_part(history[first:].columns, h + 1)[origins - first] for h in range(history.max_horizon)]
    return np.transpose(known) + to_come / estimator.window
