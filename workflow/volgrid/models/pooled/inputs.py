"""What the pooled network sees at an origin: the asset's own past, and the state of the market."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from volgrid.arrays import Floats, Ints, running_mean
from volgrid.data.events import weekmask
from volgrid.models.base import History
from volgrid.models.blend_features import LEVEL_HALF_LIVES, OFFSET, jump_limits, lagged, smoothed, tamed
from volgrid.models.known_predictors import predictor_names
from volgrid.models.panel import LEAST_PERIODS, Panel
from volgrid.models.reactions import EventEffects
from volgrid.times import ONE_DAY, Times

TARGET_HALF_LIVES = (0.1, 1, 2.5, 5, 10, 25, 64, 250, 1000)
MEASURE_HALF_LIVES = (1, 5, 25, 125)
TREND_HALF_LIVES = (0.1, 2, 8, 32, 128)
CHARACTER_HALF_LIFE = (500,)
MEASURES = ("close", "parkinson", "garman_klass", "overnight", "realized", "bipower")
PREDICTOR_SLOTS = 3
RETURN_LIMIT, INPUT_LIMIT = 5.0, 4.0
# Results days recur every 13 weeks, so the shocks of that many weeks before a day say whether it may be one.
QUARTER_WEEKS = 13


@dataclass(frozen=True)
class AssetInputs:
    """One asset by itself. `by_day` has a row for each day of its calendar, and `days` gives each period's row."""

    level: Floats
    mean: Floats
    own: NDArray[np.float32]
    state: Floats
    shocks: Floats
    days: Ints
    by_day: Floats
    reach: int
    events: EventEffects

    @classmethod
    def of(cls, history: History) -> Self:
        single, frame = history.column("single"), history.frame
        events = EventEffects.learn(frame, single, history.floor)
        limits = jump_limits(single / events.factors, history.column("typical"))
        target = tamed(single / events.factors, limits)
        level = np.maximum(smoothed(target, LEVEL_HALF_LIVES).mean(axis=1), history.floor)
        returns = history.returns / np.sqrt(events.factors) if "return" in frame else np.zeros(len(frame))
        squares = tamed(returns**2, limits)
        shocks = np.clip(
            returns / np.sqrt(lagged(smoothed(squares, (25,))[:, 0]) + history.floor), -RETURN_LIMIT, RETURN_LIMIT
        )

        def relative(values: Floats, half_lives: tuple[float, ...]) -> Floats:
            return np.log(smoothed(values, half_lives) / level[:, None] + OFFSET)

        levels = relative(target, TARGET_HALF_LIVES)
        columns: list[Floats] = []
        for name in MEASURES:
            values = np.maximum(history.measures.get(name, np.full(len(history), np.nan)), 0)
            known = np.isfinite(values)
            filled = np.where(known, tamed(values / events.factors, limits), target)
            seen = smoothed(known * 1.0, (5,))
            columns += (
                [relative(filled, MEASURE_HALF_LIVES) * seen, seen] if known.any() else [np.zeros((len(level), 5))]
            )
        trends = smoothed(shocks, TREND_HALF_LIVES) * np.sqrt(np.maximum(TREND_HALF_LIVES, 0.3))
        falls = relative(2 * target * (returns < 0), (5, 25))
        surprise = np.minimum(single / lagged(level), 30.0)
        own = [levels, *columns, trends, falls, _volume(history), _character(target, level, shocks, surprise)]
        own += [_predictors(history, level), history.slots[:, None] == np.arange(5)]
        state = np.column_stack([levels[:, [1, 3, 5, 7]], trends[:, :3]])
        days, week = _calendar(history)
        by_day = _by_day(surprise / events.factors, days, week, history.max_horizon)
        mean = running_mean(target)
        inputs, reach = np.column_stack(own).astype(np.float32), week * (QUARTER_WEEKS - 1)
        return cls(level, mean, inputs, state, shocks, days, by_day, reach, events)

    def by_step(self, origins: Ints, steps: int) -> Floats:
        """Shape (origins, steps, inputs): what is known of each day ahead."""
        ahead = np.arange(1, steps + 1)
        days = self.by_day[self.days[origins, None] + ahead] * (ahead <= self.reach)[:, None]
        return np.concatenate([days, np.log(self.events.ahead(origins, steps))[:, :, None]], axis=2)


def _known_mean(values: Floats, half_life: float) -> Floats:
    """The running mean of the values that are known."""
    sums, weights = (smoothed(own, (half_life,))[:, 0] for own in (np.nan_to_num(values), np.isfinite(values) * 1.0))
    return sums / np.maximum(weights, 1e-12)


def _departures(values: Floats, half_life: float) -> Floats:
    """From that mean, and 0 where the value is not known."""
    return np.nan_to_num(values - _known_mean(values, half_life))


def _volume(history: History) -> Floats:
    volume = history.column("volume") if "volume" in history.frame else np.zeros(len(history))
    logs = np.log(np.where(volume > 0, volume, np.nan))
    surprises = 2 * smoothed(np.clip(_departures(logs, 64), -2, 2), (0.1, 2, 8))
    return np.column_stack([surprises, smoothed(np.isfinite(logs) * 1.0, (5,))])


def _character(target: Floats, level: Floats, shocks: Floats, surprise: Floats) -> Floats:
    """What kind of asset it is: how jumpy, how variable and how asymmetric its variance is, and its age."""
    swings = _departures(np.log(level), 250)
    traits = [
        np.log(surprise + OFFSET),
        surprise * (surprise > 8),
        swings**2,
        lagged(smoothed(shocks, (5,))[:, 0]) * np.log(surprise + 0.3),
    ]
    means = smoothed(np.array(traits), CHARACTER_HALF_LIFE) * [1, 3, 2, 10]
    return np.column_stack([means, swings, 10 / np.sqrt(np.arange(len(level)) + 60)])


def _predictors(history: History, level: Floats) -> Floats:
    """The last few, since a study's shared ones come last. A log implied volatility is set against the level."""
    names = predictor_names(history.frame)[::-1][:PREDICTOR_SLOTS]
    columns = np.zeros((len(level), PREDICTOR_SLOTS, 3))
    for slot, name in enumerate(names):
        values = history.column(name)
        slow = _departures(values, 500)
        spread = np.sqrt(_known_mean(np.where(np.isfinite(values), slow**2, np.nan), *CHARACTER_HALF_LIFE)) + 1e-12
        gap = _departures(2 * values - np.log(level), 250)
        columns[:, slot] = np.column_stack([slow / spread / 2, 2 * _departures(values, 5) / spread, gap])
    return columns.reshape(len(level), -1)


def _calendar(history: History) -> tuple[Ints, int]:
    """Each period's place among its market's weekdays, holidays included, and the days in its week.

    Periods that are not days have no such calendar, and a week of 0.
    """
    days = history.frame["time"].to_numpy("datetime64[D]")
    if len(days) < 2 or np.median(np.diff(days[:60])) != ONE_DAY:
        return np.arange(len(days)), 0
    mask = weekmask(days)
    return np.busday_count(days[0], days, weekmask=mask), mask.count("1")


def _by_day(surprise: Floats, days: Ints, week: int, steps: int) -> Floats:
    """For each day, from days at least 12 weeks before it: its weekday's pattern, and earlier quarters' shocks."""
    size = days[-1] + steps + 1
    if not week:
        return np.zeros((size, 5))
    quarter, excess = week * QUARTER_WEEKS, np.zeros(size + week)
    excess[days] = np.minimum(surprise, 8.0) - 1
    weeks = excess[: len(excess) // week * week].reshape(-1, week)
    weeks = weeks - weeks.mean(axis=1, keepdims=True)
    pattern = (weeks.cumsum(axis=0) / (np.arange(len(weeks))[:, None] + 50)).ravel()
    spikes = np.zeros(size)
    spikes[days] = np.log(np.maximum(surprise, 3.0) / 3)

    def before(values: Floats, lag: int) -> Floats:
        return np.concatenate([np.zeros(lag), values])[:size]

    quarters = sum(before(spikes, k * quarter) for k in (1, 2, 3))
    years = before(spikes, 4 * quarter) + before(spikes, 8 * quarter) / 2
    nearby = [
        sum(before(spikes, k * quarter + shift) for k in (1, 2, 3, 4) for shift in shifts) / len(shifts)
        for shifts in ((-1, 1), (-week, week))
    ]
    return np.column_stack([3 * before(pattern, quarter), quarters, years, *nearby])


def row_inputs(own: AssetInputs, market: Floats, rows: Ints) -> Floats:
    return np.clip(np.hstack([own.own[rows], market[rows]]), -INPUT_LIMIT, INPUT_LIMIT)


# What each asset adds to the state of the market, and how long a shut market's last state still counts.
STATE_SIZE, STATE_DAYS = 7, 7
# The last inputs of a row are the same for all assets of a market.
MARKET_INPUTS = 2 * STATE_SIZE


def market_inputs(panel: Panel, assets: Mapping[str, AssetInputs]) -> dict[str, Floats]:
    """The mean state of all assets as other markets know it, and of the asset's own market at its close."""
    everyone = _mean_state({asset: panel.passed(asset) for asset in panel}, assets)
    markets, inputs = {}, {}
    for asset, own in assets.items():
        times, key = panel.times[asset], (panel.markets[asset], panel.lengths[asset])
        overall = near = _lookup(everyone, times)
        if key[0] is not None:
            if key not in markets:
                markets[key] = _mean_state({o: panel.times[o] for o in panel if panel.together(asset, o)}, assets)
            near = _lookup(markets[key], times)
        products = np.array([lagged(own.shocks) * overall[:, 4], lagged(own.state[:, 0]) * overall[:, 0]])
        kinship = 3 * smoothed(products, CHARACTER_HALF_LIFE)
        inputs[asset] = np.column_stack([kinship, 2 * overall, 2 * (near - overall)])
    return inputs


def _mean_state(known: Mapping[str, Times], assets: Mapping[str, AssetInputs]) -> tuple[Times, Floats]:
    """The times at which any asset's state became known, and the mean of the latest states at each."""
    times = np.unique(np.concatenate(list(known.values())))
    sums, counts = np.zeros((len(times), STATE_SIZE)), np.zeros(len(times))
    for asset, own in known.items():
        rows = np.searchsorted(own, times, side="right") - 1
        current = (rows >= LEAST_PERIODS) & (times - own[rows] <= STATE_DAYS * ONE_DAY)
        sums += assets[asset].state[rows] * current[:, None]
        counts += current
    return times, sums / np.maximum(counts, 1)[:, None]


def _lookup(table: tuple[Times, Floats], times: Times) -> Floats:
    rows = np.searchsorted(table[0], times, side="right") - 1
    return np.asarray(table[1][rows] * (rows >= 0)[:, None])
