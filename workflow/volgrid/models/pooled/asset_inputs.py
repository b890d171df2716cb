"""What the pooled network sees of an asset's own past: smoothed variances, returns, volume and predictors.

One network forecasts assets of every kind, so no input has a unit. Most are logarithms of ratios to the asset's
*level*, its recent mean variance. An input that an asset lacks is zero. The inputs at t use only the periods up to t.

All half-lives are in periods, and a half-life of 0.1 gives in effect the last value alone. Most series are smoothed at
several half-lives, so that the network can weigh short memory against long. A constant named SHIFT or SCALE only moves
an input towards a mean of 0 or the size of the other inputs, since training adds the same noise to each.

The shipped weights were trained on exactly these inputs. Any change here needs a new `FORMAT` in `vintages`, and new
weights. docs/accuracy.md says on which data the constants were tuned.
"""

from functools import cached_property

import numpy as np

from volgrid.core.arrays import Floats, Ints, running_mean
from volgrid.data.estimators import overnight_return
from volgrid.models.base import History
from volgrid.models.event_effects import EventEffects
from volgrid.models.exogenous import predictor_names
from volgrid.models.pooled.day_inputs import SEASONAL_INPUTS, DayInputs
from volgrid.models.smoothing import ALL_ROWS, half_life_mean, half_life_means, lagged
from volgrid.models.variance_level import LOG_RATIO_OFFSET, damp_jumps, jump_thresholds, recent_level

# --- The variance that is forecast ---
# The means of the variance reach from the last value to about four years.
VARIANCE_HALF_LIVES = (0.1, 1, 2.5, 5, 10, 25, 64, 250, 1000)
# A *surprise*, a period's variance over the level before it, is capped here, which bounds a crash's influence.
MAX_SURPRISE = 30.0
# The median variance lies below the mean, so the log of its ratio to the level is shifted up.
MEDIAN_SHIFT = 1
# Means of the volatility, which react less to a single large move than means of the variance do.
VOLATILITY_HALF_LIVES = (1, 4, 16, 64)
# The offset in log(mean volatility / sqrt(level) + offset), which keeps the logarithm finite at zero.
VOLATILITY_OFFSET = 0.1
VOLATILITY_SHIFT = 0.3
# Means of the logarithm of the least noisy measure, which react less still.
LOG_HALF_LIVES = (1, 3, 10, 40, 200)
# That measure is floored at this share of the forecasts' floor, which keeps more variation among calm periods.
LOG_FLOOR_SHARE = 0.5
LOG_SHIFT = 0.5

# --- Other measures of variance ---
MEASURES = ("close", "parkinson", "garman_klass", "overnight", "realized", "bipower")
# About a day, a week, a month and half a year.
MEASURE_HALF_LIVES = (1, 5, 25, 125)
# A measure or the volume may start or stop. The share of recent periods that have it is smoothed at this half-life.
AVAILABILITY_HALF_LIFE = 5

# --- Returns ---
# A shock is a return over the standard deviation of the returns before it, at this half-life of about a month.
SHOCK_SD_HALF_LIFE = 25
# A shock is clipped at this size, so that one crash does not make a trend.
MAX_SHOCK = 5.0
# Trends are means of the shocks, from the last one to about half a year.
TREND_HALF_LIVES = (0.1, 2, 8, 32, 128)
# A trend is multiplied by the root of its half-life, which evens out their sizes. A shorter half-life counts as this.
MIN_TREND_HALF_LIFE = 0.3
# The leverage effect enters through the variance of the falling periods, and through the latest negative shocks.
DOWNSIDE_HALF_LIVES = (5, 25)
NEGATIVE_SHOCK_HALF_LIVES = (0.1, 2)
# The shape of the last few bars: the distances from the close to the high and the low, and the overnight return.
BAR_SHAPE_HALF_LIVES = (0.1, 3)
# Each of the three is clipped at this many standard deviations, which bounds the effect of a wrong high or low.
MAX_BAR_SHAPE_SDS = 4

# --- Volume ---
# The volume's surprise is its logarithm less the mean at this half-life, about a quarter.
USUAL_VOLUME_HALF_LIFE = 64
# That surprise is clipped at this size, about seven times or a seventh of the usual volume.
MAX_VOLUME_SURPRISE = 2
VOLUME_HALF_LIVES = (0.1, 2, 8)
VOLUME_SCALE = 2
# The excess volume is measured against the mean at this shorter half-life, so that it picks out single days.
EXCESS_VOLUME_HALF_LIFE = 10

# --- Days that look like earnings announcements ---
# Such a day has an excess log volume above this, which is about 35% more than usual, and a large overnight move.
EARNINGS_MIN_EXCESS_VOLUME = 0.3
# Without opening prices, this share of the squared return stands in for the squared overnight return.
OVERNIGHT_SHARE = 0.3
# The usual overnight variance is a mean at this half-life, about a month.
OVERNIGHT_HALF_LIFE = 25
# In that mean, a value is capped at the jump threshold over this, so that one announcement does not hide the next.
OVERNIGHT_CAP_DIVISOR = 3
# The earnings score is smoothed at these half-lives. The last tells the network whether the asset has such days at all.
EARNINGS_HALF_LIVES = (0.1, 3, 10, 250)
EARNINGS_SCALES = (3, 6, 12, 10)

# --- The asset's long-run character ---
# The traits are means at this half-life, about two years, so that they describe the asset and not its current state.
TRAIT_HALF_LIFE = 500
TRAIT_SCALES = (1, 3, 2, 10)
# The trait of jumpiness counts the variance of the periods above this multiple of the level.
TRAIT_JUMP_SURPRISE = 8
# The level's swing is its logarithm less the mean at this half-life, about a year.
SWING_HALF_LIFE = 250
# The trait of asymmetry relates the trend at this half-life, about a week, to the next log surprise.
ASYMMETRY_HALF_LIFE = 5
# The offset in that log(surprise + offset), so that a period without any move does not dominate.
ASYMMETRY_OFFSET = 0.3
# An input of AGE_SCALE / sqrt(age + AGE_OFFSET_PERIODS) tells the network how noisy the long means still are.
AGE_SCALE = 10
AGE_OFFSET_PERIODS = 60

# --- Predictors ---
# The network has a fixed size, with inputs for this many predictors.
PREDICTOR_SLOTS = 3
# A predictor is compared with its mean over about two years and over about a week.
PREDICTOR_SLOW_HALF_LIFE = 500
PREDICTOR_FAST_HALF_LIFE = 5
# The distance from the slow mean is divided by this, and the smaller distance from the fast mean is multiplied by it.
PREDICTOR_SCALE = 2
# A predictor's gap to the log level is compared with that gap's mean over about a year, which removes its unit.
PREMIUM_HALF_LIFE = 250


class AssetInputs:
    """The series from which one asset's inputs are computed. Each has the shape (periods,).

    Attributes
    ----------
    history : History
    events : EventEffects
        The effects of scheduled events, which are divided out of all the series below.
    variance : ndarray
        Each period's own variance, in squared log returns. The network's labels are made from it.
    thresholds : ndarray
        The variance above which a period counts as a jump.
    damped_variance : ndarray
        The variance with its jumps damped.
    level : ndarray
        The recent mean of `damped_variance`. The network forecasts ratios to this level.
    surprise : ndarray
        The variance over the previous period's level.
    returns : ndarray
        Log returns, or zeros if the asset has no prices.
    shocks : ndarray
        The returns over their recent standard deviation.
    """

    def __init__(self, history: History) -> None:
        self.history = history
        self.events = EventEffects.estimate(history.columns, history.column("single"), history.floor)
        self.variance = history.column("single") / self.events.factors
        self.thresholds = jump_thresholds(self.variance, history.column("typical"))
        self.damped_variance = damp_jumps(self.variance, self.thresholds)
        self.level = recent_level(self.damped_variance, history.floor)
        self.surprise = np.minimum(self.variance / lagged(self.level), MAX_SURPRISE)
        has_returns = "return" in history.columns
        self.returns = history.returns / np.sqrt(self.events.factors) if has_returns else np.zeros(len(history))
        mean_square = half_life_mean(damp_jumps(self.returns**2, self.thresholds), SHOCK_SD_HALF_LIFE)
        self.shocks = np.clip(self.returns / np.sqrt(lagged(mean_square) + history.floor), -MAX_SHOCK, MAX_SHOCK)

    @cached_property
    def state(self) -> Floats:
        """What other assets see of this asset, of shape (periods, 7): four log ratios of variance and three trends."""
        variances = self._log_ratios(self.damped_variance, VARIANCE_HALF_LIVES[1::2], ALL_ROWS)
        return np.column_stack([variances, self._trends(TREND_HALF_LIVES[:3], ALL_ROWS)])

    @cached_property
    def days(self) -> DayInputs:
        excess_volume = np.clip(self._excess_volume, -1, 1)
        return DayInputs.of(self.history.columns["time"], self.surprise, self._earnings_score, excess_volume)

    def at_origins(self, origins: Ints) -> Floats:
        """Return all the inputs that come from this asset, in the shape (origins, inputs)."""
        return np.column_stack(
            [
                *self._variance_inputs(origins),
                *self._measure_inputs(origins),
                *self._return_inputs(origins),
                *self._volume_inputs(origins),
                self._traits()[origins],
                self._predictor_inputs()[origins],
                # Squared returns are far noisier than the other estimators.
                np.full(len(origins), self.history.estimator.kind == "close"),
                self.days.at_step(origins, 0),
                self.days.at_step(origins, 1)[:, :SEASONAL_INPUTS],
            ]
        )

    def _variance_inputs(self, origins: Ints) -> list[Floats]:
        """Return the logs of several kinds of average variance over the level."""
        history = self.history
        level = self.level[origins]
        log_level = np.log(self.level)
        mean_volatilities = half_life_means(np.sqrt(self.damped_variance), VOLATILITY_HALF_LIVES, origins)
        least_noisy = history.measures.get("realized", history.measures.get("parkinson", self.variance))
        least_noisy = np.where(np.isnan(least_noisy), self.variance, least_noisy / self.events.factors)
        log_measure = np.log(np.maximum(least_noisy, LOG_FLOOR_SHARE * history.floor))
        return [
            self._log_ratios(self.damped_variance, VARIANCE_HALF_LIVES, origins),
            # The arithmetic and the geometric mean of the whole history so far, and the recent median.
            np.log(running_mean(self.damped_variance)[origins] / level + LOG_RATIO_OFFSET),
            (running_mean(log_level) - log_level)[origins],
            np.log(history.column("typical")[origins] / level) + MEDIAN_SHIFT,
            2 * np.log(mean_volatilities / np.sqrt(level)[:, None] + VOLATILITY_OFFSET) + VOLATILITY_SHIFT,
            half_life_means(log_measure, LOG_HALF_LIVES, origins) - log_level[origins, None] + LOG_SHIFT,
        ]

    def _measure_inputs(self, origins: Ints) -> list[Floats]:
        """Return each measure's log ratios to the level, which fade where it is missing, and its availability."""
        inputs = []
        for name in MEASURES:
            values = self.history.measures.get(name, np.full(len(self.history), np.nan))
            is_known = np.isfinite(values)
            if is_known.any():
                damped = damp_jumps(np.maximum(values, 0) / self.events.factors, self.thresholds)
                filled = np.where(is_known, damped, self.damped_variance)
                availability = half_life_means(is_known * 1.0, (AVAILABILITY_HALF_LIFE,), origins)
                inputs += [self._log_ratios(filled, MEASURE_HALF_LIVES, origins) * availability, availability]
            else:
                inputs.append(np.zeros((len(origins), len(MEASURE_HALF_LIVES) + 1)))
        return inputs

    def _return_inputs(self, origins: Ints) -> list[Floats]:
        """Return the trends, the two measures of recent falls, and the shape of the last bars."""
        columns = self.history.columns
        bar_shape = np.zeros((3, len(self.history)))
        if "high" in columns and "low" in columns:
            bar_shape[:2] = np.log([columns["high"] / columns["close"], columns["close"] / columns["low"]])
        if "overnight" in self.history.measures:
            bar_shape[2] = overnight_return(columns)
        bar_shape = np.nan_to_num(bar_shape) / np.sqrt(self.level * self.events.factors)
        return [
            self._trends(TREND_HALF_LIVES, origins),
            # About half of all periods are falls, so doubling makes this comparable with the level.
            self._log_ratios(2 * self.damped_variance * (self.returns < 0), DOWNSIDE_HALF_LIVES, origins),
            half_life_means(np.minimum(self.shocks, 0), NEGATIVE_SHOCK_HALF_LIVES, origins),
            half_life_means(np.clip(bar_shape, -MAX_BAR_SHAPE_SDS, MAX_BAR_SHAPE_SDS), BAR_SHAPE_HALF_LIVES, origins),
        ]

    def _volume_inputs(self, origins: Ints) -> list[Floats]:
        """Return the volume's recent surprises, its availability, and the recent earnings scores."""
        surprises = _departures(self._log_volume, USUAL_VOLUME_HALF_LIFE)
        surprises = np.clip(surprises, -MAX_VOLUME_SURPRISE, MAX_VOLUME_SURPRISE)
        return [
            VOLUME_SCALE * half_life_means(surprises, VOLUME_HALF_LIVES, origins),
            half_life_means(np.isfinite(self._log_volume) * 1.0, (AVAILABILITY_HALF_LIFE,), origins),
            half_life_means(self._earnings_score, EARNINGS_HALF_LIVES, origins) * EARNINGS_SCALES,
        ]

    def _traits(self) -> Floats:
        """Return what kind of asset this is, in the shape (periods, 6): four traits, the level's swing, and the age."""
        swings = _departures(np.log(self.level), SWING_HALF_LIFE)
        earlier_trend = lagged(half_life_mean(self.shocks, ASYMMETRY_HALF_LIFE))
        traits = [
            np.log(self.surprise + LOG_RATIO_OFFSET),  # Noise: a noisier estimator has a lower mean log.
            self.surprise * (self.surprise > TRAIT_JUMP_SURPRISE),  # Jumpiness.
            swings**2,  # The volatility of volatility.
            earlier_trend * np.log(self.surprise + ASYMMETRY_OFFSET),  # Asymmetry.
        ]
        means = half_life_means(np.array(traits), (TRAIT_HALF_LIFE,)) * TRAIT_SCALES
        return np.column_stack([means, swings, AGE_SCALE / np.sqrt(np.arange(len(swings)) + AGE_OFFSET_PERIODS)])

    def _predictor_inputs(self) -> Floats:
        """Return three inputs for each of the last predictors, in the shape (periods, 3 x PREDICTOR_SLOTS).

        The slots are filled from the end of the list, where the predictors that all of a study's assets share are, so
        that a slot means the same for every asset.
        """
        names = predictor_names(self.history.columns)[::-1][:PREDICTOR_SLOTS]
        inputs = np.zeros((len(self.history), PREDICTOR_SLOTS, 3))
        for slot, name in enumerate(names):
            values = self.history.column(name)
            slow = _departures(values, PREDICTOR_SLOW_HALF_LIFE)
            fast = _departures(values, PREDICTOR_FAST_HALF_LIFE)
            sd = np.sqrt(_mean_of_known(np.where(np.isfinite(values), slow**2, np.nan), TRAIT_HALF_LIFE)) + 1e-12
            # If the predictor is the log of an implied volatility, this is the log of the variance risk premium.
            premium = _departures(2 * values - np.log(self.level), PREMIUM_HALF_LIFE)
            inputs[:, slot] = np.column_stack([slow / sd / PREDICTOR_SCALE, PREDICTOR_SCALE * fast / sd, premium])
        return inputs.reshape(len(self.history), -1)

    @cached_property
    def _log_volume(self) -> Floats:
        """The log of the volume, and NaN where that is zero or missing."""
        volume = self.history.columns.get("volume", np.zeros(len(self.history)))
        return np.log(np.where(volume > 0, volume, np.nan))

    @cached_property
    def _excess_volume(self) -> Floats:
        """The log volume less its mean before that period. It is 0 where a calendar's event already explains it."""
        is_known = np.isfinite(self._log_volume)
        is_used = is_known & (is_known.cumsum() > 1) & (self.events.factors == 1)
        usual = lagged(_mean_of_known(self._log_volume, EXCESS_VOLUME_HALF_LIFE))
        return np.where(is_used, self._log_volume - usual, 0.0)

    @cached_property
    def _earnings_score(self) -> Floats:
        """How much each period looks like an earnings announcement, from 0 up: heavy volume times a gap at the open."""
        squared_gaps = np.nan_to_num(self.history.measures.get("overnight", OVERNIGHT_SHARE * self.returns**2))
        mean_gaps = half_life_mean(
            np.minimum(squared_gaps, self.thresholds / OVERNIGHT_CAP_DIVISOR), OVERNIGHT_HALF_LIFE
        )
        usual_gaps = lagged(mean_gaps + OVERNIGHT_SHARE * self.history.floor)
        heavy_volume = np.clip(self._excess_volume - EARNINGS_MIN_EXCESS_VOLUME, 0, 1)
        # Half the logarithm of a ratio of variances is the logarithm of the ratio of the moves.
        return np.asarray(heavy_volume * np.log1p(np.minimum(squared_gaps / usual_gaps, MAX_SURPRISE)) / 2)

    def _log_ratios(self, variances: Floats, half_lives: tuple[float, ...], rows: Ints | slice) -> Floats:
        """Return the log of each mean of these variances over the level, in the shape (rows, half-lives)."""
        return np.log(half_life_means(variances, half_lives, rows) / self.level[rows, None] + LOG_RATIO_OFFSET)

    def _trends(self, half_lives: tuple[float, ...], rows: Ints | slice) -> Floats:
        return half_life_means(self.shocks, half_lives, rows) * np.sqrt(np.maximum(half_lives, MIN_TREND_HALF_LIFE))


def _mean_of_known(values: Floats, half_life: float) -> Floats:
    """Return the exponentially weighted mean of the values that are not NaN, and 0 before the first of them."""
    weights = half_life_mean(np.isfinite(values) * 1.0, half_life)
    return half_life_mean(np.nan_to_num(values), half_life) / np.maximum(weights, 1e-12)


def _departures(values: Floats, half_life: float) -> Floats:
    """Return each value less the mean of the known values up to it, and 0 where the value is NaN."""
    return np.nan_to_num(values - _mean_of_known(values, half_life))
