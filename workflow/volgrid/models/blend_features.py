"""The regressors of the model `blend`: smoothed measures of variance, trends in the returns, and predictors.

Seasonal patterns and scheduled events are first divided out of the variances and returns, and their jumps are damped.
Given the seasonal pattern, row t of each array uses only the periods up to t. docs/accuracy.md says on which data the
constants were tuned.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.models.base import History
from volgrid.models.event_effects import EventEffects
from volgrid.models.exogenous import predictor_names
from volgrid.models.predictor_features import RECENT_HALF_LIFE
from volgrid.models.seasonality import Seasonality
from volgrid.models.smoothing import half_life_means
from volgrid.models.variance_level import LEVEL_HALF_LIVES, LOG_RATIO_OFFSET, damp_jumps, jump_thresholds, recent_level

# Each measure of variance is smoothed at these half-lives, in periods: about the day, week and month of a HAR.
MEASURE_HALF_LIVES = (1, 5, 25)
# The standardised returns are smoothed at these half-lives, in periods, into short and long *trends*.
TREND_HALF_LIVES = (2, 8, 32)
# A return is clipped at this many standard deviations, so that one crash does not make a trend.
MAX_STANDARDISED_RETURN = 6.0


@dataclass(frozen=True)
class BlendFeatures:
    """Everything that `blend` derives from a history. Each array has a row for each period.

    Attributes
    ----------
    adjusted_variance : ndarray of shape (periods,)
        Each period's variance without seasonality and events. It is what the regressions forecast, so it alone holds
        jumps in full.
    level : ndarray of shape (periods,)
        The recent mean of that variance, with its jumps damped.
    multiplicative : ndarray of shape (periods, regressors)
        The regressors of the log-link regression: the log level, the log of each smoothed measure over the level, the
        trends, and their negative parts.
    additive : ndarray of shape (periods, regressors)
        The regressors of the additive regression, which are all variances: the smoothed measures, a slow mean, the
        smoothed variance of falling periods, and the squares of negative trends.
    predictors : ndarray of shape (periods, 2 x predictors)
        Each predictor, and then each predictor less its recent mean. Both are NaN before the predictor starts.
    events : EventEffects
        The effects of events that were divided out.
    """

    adjusted_variance: Floats
    level: Floats
    multiplicative: Floats
    additive: Floats
    predictors: Floats
    events: EventEffects

    @classmethod
    def of(cls, history: History, seasonality: Seasonality) -> Self:
        seasonal_factors = seasonality.factors[history.slots]
        events = EventEffects.estimate(history.columns, history.column("single") / seasonal_factors, history.floor)
        adjustment = seasonal_factors * events.factors
        variance = history.column("single") / adjustment
        thresholds = jump_thresholds(variance, history.column("typical"))

        returns = history.returns / np.sqrt(adjustment) if "return" in history.columns else np.zeros(len(variance))
        returns = np.sign(returns) * np.sqrt(damp_jumps(returns**2, thresholds))
        other_measures = [
            np.where(np.isnan(values), variance, values / adjustment)
            for name, values in history.measures.items()
            if name != history.estimator.kind
        ]
        measures = damp_jumps(np.array([variance, *other_measures]), thresholds)
        level = recent_level(measures[0], history.floor)

        means = half_life_means(measures, MEASURE_HALF_LIVES)
        shocks = np.clip(returns / np.sqrt(level), -MAX_STANDARDISED_RETURN, MAX_STANDARDISED_RETURN)
        trends = half_life_means(shocks, TREND_HALF_LIVES)
        down_trends = np.minimum(trends, 0)
        # About half of all periods are falls, so doubling puts this on the scale of the other measures.
        downside = 2 * np.array([measures.mean(axis=0), returns**2]) * (returns < 0)
        multiplicative = [np.log(level), np.log(means / level[:, None] + LOG_RATIO_OFFSET), trends, down_trends]
        additive = [
            means,
            half_life_means(measures[0], LEVEL_HALF_LIVES[-1:]),
            half_life_means(downside, MEASURE_HALF_LIVES),
            # The variance of a trend is inversely proportional to its half-life, which the product undoes.
            down_trends**2 * TREND_HALF_LIVES * level[:, None],
        ]
        return cls(variance, level, np.column_stack(multiplicative), np.hstack(additive), _predictors(history), events)


def _predictors(history: History) -> Floats:
    names = predictor_names(history.columns)
    if not names:
        return np.empty((len(history), 0))
    values = history.frame[names]
    return np.hstack([values, values - values.ewm(halflife=RECENT_HALF_LIFE).mean()])
