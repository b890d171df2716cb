"""How often each test rejects a true null at the 5% level, and how often the leaderboard's 95% interval misses.

python benchmarks/sizes.py [--targets 1275] [--draws 3000]

Log variance follows a persistent AR(1), and each day's measure is that variance times skewed noise. The target is the
mean of the estimator over the horizon, whose errors overlap more than those of a point target.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy import optimize, signal, special

from volgrid.core.arrays import Floats, trailing_mean, trailing_sum
from volgrid.core.qlike import qlike
from volgrid.evaluation.bootstrap import LossBootstrap
from volgrid.evaluation.calibration import mincer_zarnowitz
from volgrid.evaluation.direction import directional_accuracy
from volgrid.evaluation.losses import LOSSES, ROBUST_LOSSES
from volgrid.evaluation.mcs import confidence_set
from volgrid.evaluation.multi_horizon import multi_horizon_test
from volgrid.evaluation.pair_tests import clark_west, diebold_mariano, fluctuation_test, giacomini_white
from volgrid.evaluation.ranking import SliceLosses, rank
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.spa import superior_predictive_ability
from volgrid.risk.dynamic_quantile import dynamic_quantile

LEVEL, LOWEST, HIGHEST = 0.05, 0.03, 0.08
CASES = [(1, 1), (22, 1), (1, 21), (22, 21)]
PERSISTENCE, LOG_VARIANCE_SD, NOISE_SHAPE = 0.97, 0.7, 2.5
# Each model's forecast is off by its own persistent error, in logs.
ERROR_PERSISTENCE, ERROR_SD = 0.9, 0.2
MODELS, TRAINING, WARMUP = 4, 1000, 100
FORMS = {"": "ewc", ", `classic`": "classic"}
OTHER_SETS = {"`classic`": Scoring(mcs_test="classic"), "`max`": Scoring(mcs_statistic="max")}
# Forecasts of OVER and UNDER times the true mean have the same expected QLIKE.
OVER = 1.25
UNDER = optimize.brentq(lambda ratio: 1 / ratio + np.log(ratio) - 1 / OVER - np.log(OVER), 0.1, 1)


def autoregression(random: np.random.Generator, persistence: float, *shape: int) -> Floats:
    """Stationary along the last axis, with variance 1."""
    shocks = random.standard_normal(shape)
    shocks[..., 1:] *= np.sqrt(1 - persistence**2)
    return signal.lfilter([1], [1, -persistence], shocks)


@dataclass(frozen=True)
class Market:
    """By origin: the target, its true conditional mean, and the estimator's recent level.

    `blind` is the target's conditional mean before any of its days was seen. Like GARCH, it ignores the part of a
    rolling window that is known, so its errors overlap across the whole window.
    """

    target: Floats
    mean: Floats
    blind: Floats
    recent: Floats


def simulate(random: np.random.Generator, state: Floats, horizon: int, window: int) -> Market:
    """From a standardised log variance, of which the first and last WARMUP days are not origins."""
    state = LOG_VARIANCE_SD * state
    measure = np.exp(state) * random.gamma(NOISE_SHAPE, 1 / NOISE_SHAPE, len(state))
    weights = np.convolve(np.ones(horizon) / horizon, np.ones(window) / window)
    origins, known = np.arange(WARMUP, len(state) - WARMUP), window - 1

    def expected(rows: Floats, shares: Floats) -> Floats:
        decay = PERSISTENCE ** np.arange(1, len(shares) + 1)
        return np.exp(np.outer(state[rows], decay) + LOG_VARIANCE_SD**2 * (1 - decay**2) / 2) @ shares

    days = np.lib.stride_tricks.sliding_window_view(measure, len(weights))[origins + 1 - known]
    mean = days[:, :known] @ weights[:known] + expected(origins, weights[known:])
    return Market(days @ weights, mean, expected(origins - known, weights), trailing_mean(measure, 22)[origins])


def equally_good(random: np.random.Generator, market: Market, count: int) -> Floats:
    return market.blind * np.exp(ERROR_SD * autoregression(random, ERROR_PERSISTENCE, count, len(market.blind)))


def slice_rejections(
    random: np.random.Generator, n: int, horizon: int, window: int, with_sets: bool
) -> Iterator[tuple[str, float]]:
    memory, overlap = horizon + window - 1, window - 1
    whole = simulate(random, autoregression(random, PERSISTENCE, TRAINING + n + 2 * WARMUP), horizon, window)
    market = Market(*(values[TRAINING:] for values in vars(whole).values()))
    y, forecasts = market.target, equally_good(random, market, MODELS)

    # The large model of a nested pair adds noise to the true one, or fits a useless predictor on a rolling window.
    useless = autoregression(random, ERROR_PERSISTENCE, TRAINING + n)
    rows = TRAINING - horizon
    coefficient = trailing_sum(useless * (whole.target / whole.blind - 1), rows) / trailing_sum(useless**2, rows)
    fitted = market.blind * np.exp(coefficient[rows:-horizon] * useless[TRAINING:])

    for loss in ROBUST_LOSSES:
        losses, name = LOSSES[loss].per_period(y, forecasts, y), loss.upper()
        yield f"Diebold-Mariano, {name}", diebold_mariano(*losses[:2], horizon, "ewc", overlap).p_value
        for how, large in {"fitted": fitted, "noisy": forecasts[0]}.items():
            yield f"Clark-West, {name}, {how}", clark_west(y, market.blind, large, y, LOSSES[loss], memory).p_value
        if with_sets:
            found = confidence_set(LossBootstrap(dict(zip("abcd", losses, strict=True)), memory, Scoring()))
            yield f"Confidence set, {name}", found["p_value"].min()
    for label, scoring in OTHER_SETS.items() if with_sets else ():
        found = confidence_set(LossBootstrap(dict(zip("abcd", qlike(y, forecasts, y), strict=True)), memory, scoring))
        yield f"Confidence set, {label}", found["p_value"].min()
    if with_sets:
        found = superior_predictive_ability(
            LossBootstrap(dict(zip("abcd", qlike(y, forecasts, y), strict=True)), memory, Scoring()), "a"
        )
        yield from {"Superior predictive ability": found.p_value, "Reality check": found.reality_check_p}.items()
    a, b = qlike(y, forecasts[:2], y)
    yield "Diebold-Mariano, `classic`", diebold_mariano(a, b, horizon, "classic", overlap).p_value
    yield "Fluctuation", fluctuation_test(a, b, memory).p_value
    yield "Calibration", mincer_zarnowitz(y, market.blind, memory)["p_value"]
    yield "Calibration, `classic`", mincer_zarnowitz(y, market.blind, memory, "classic")["p_value"]
    # Regimes are scored on all out-of-sample forecasts.
    turbulent = whole.recent > np.quantile(whole.recent, 0.8)
    a, b = qlike(whole.target, equally_good(random, whole, 2), whole.target)
    for regime, inside in {"calm": ~turbulent, "turbulent": turbulent}.items():
        yield f"Within a regime, {regime}", diebold_mariano(a[inside], b[inside], horizon, "ewc", overlap).p_value

    # Here neither model may be better at any origin, so they take turns to be too high and too low.
    high = autoregression(random, ERROR_PERSISTENCE, n) > 0
    a, b = (qlike(y, market.mean * np.where(side, OVER, UNDER), y) for side in (high, ~high))
    for label, method in {"QLIKE": "ewc", "`classic`": "classic"}.items():
        last_known = np.maximum(np.arange(n) - horizon, -1)
        yield f"Giacomini-White, {label}", giacomini_white(a, b, last_known, memory, method).p_value

    # The textbook null: losses that are moving sums of normal noise, and so overlap in full.
    a, b, *others = (np.convolve(row, np.ones(memory), "valid") for row in random.normal(size=(MODELS, n + memory - 1)))
    yield "Diebold-Mariano, moving sums", diebold_mariano(a, b, horizon, "ewc", overlap).p_value
    yield "Giacomini-White, moving sums", giacomini_white(a, b, np.arange(n) - memory, memory).p_value
    if with_sets:
        found = confidence_set(LossBootstrap(dict(zip("abcd", [a, b, *others], strict=True)), memory, Scoring()))
        yield "Confidence set, moving sums", found["p_value"].min()


def direction_rejections(random: np.random.Generator, n: int, horizon: int, window: int) -> Iterator[tuple[str, float]]:
    """The forecasts are right, but about another market."""
    states = autoregression(random, PERSISTENCE, 2, n + 2 * WARMUP)
    own, other = (simulate(random, state, horizon, window) for state in states)
    rises, said = own.target > own.recent, other.mean > other.recent
    for label, method in FORMS.items():
        yield f"Directional accuracy{label}", directional_accuracy(rises, said, horizon + window - 1, method).p_value


def horizon_rejections(random: np.random.Generator, n: int, horizon: int, window: int) -> Iterator[tuple[str, float]]:
    """Over the horizons 1, 5 and this one. With "one tie" the model is truly better at all but the last."""
    if horizon == 1:
        return
    horizons, seed = (1, 5, horizon), random.integers(2**32)
    state = autoregression(random, PERSISTENCE, n + 2 * WARMUP)
    markets = [simulate(np.random.default_rng(seed), state, h, window) for h in horizons]
    y, blind = np.column_stack([own.target for own in markets]), np.column_stack([own.blind for own in markets])
    errors = ERROR_SD * autoregression(random, ERROR_PERSISTENCE, 2, n)[:, :, None]
    own, base, better = (qlike(y, blind * np.exp(error), y) for error in (*errors, errors[0] * [0, 0, 1]))
    for label, method in FORMS.items():
        memories, scoring = [h + window - 1 for h in horizons], Scoring(horizons_test=method)
        test = multi_horizon_test(own, base, memories, scoring)
        yield f"Quaedvlieg, average{label}", test.average_p
        yield f"Quaedvlieg, uniform{label}", test.uniform_p
        yield f"Quaedvlieg, uniform, one tie{label}", multi_horizon_test(better, base, memories, scoring).uniform_p


def quantile_rejections(random: np.random.Generator, n: int, horizon: int, window: int) -> Iterator[tuple[str, float]]:
    """Of a VaR that is right, on overlapping returns. The estimator's overlap does not bear on it."""
    if window > 1:
        return
    volatility = np.exp(LOG_VARIANCE_SD / 2 * autoregression(random, PERSISTENCE, n))
    returns = (
        volatility * np.convolve(random.normal(size=n + horizon - 1), np.ones(horizon), "valid") / np.sqrt(horizon)
    )
    for level in (0.01, 0.05):
        for label, method in FORMS.items():
            _, p_value = dynamic_quantile(returns, -special.ndtri(level) * volatility, level, horizon, method)
            yield f"Dynamic quantile, {level:.0%} VaR{label}", p_value


def ranking_errors(random: np.random.Generator, n: int, horizon: int, window: int) -> Iterator[tuple[str, bool]]:
    """Three assets share half of their volatility and of each model's errors. One has a third of the targets."""
    times = np.datetime64("2020-01-01") + np.arange(n)
    states = autoregression(random, PERSISTENCE, 4, n + 2 * WARMUP)
    errors = autoregression(random, ERROR_PERSISTENCE, 4, MODELS, n)
    slices, squares = [], []
    for asset, start in enumerate([0, 0, n - n // 3]):
        market = simulate(random, (states[asset] + states[-1]) / np.sqrt(2), horizon, window)
        forecasts = market.blind * np.exp(ERROR_SD * (errors[asset] + errors[-1]) / np.sqrt(2))
        losses = qlike(market.target, forecasts, market.target).T
        slices.append(SliceLosses(str(asset), times[start:], losses[start:], horizon + window - 1))
        squared = ((market.target - forecasts) ** 2).T[start:]
        squares.append(replace(slices[-1], values=squared, is_spiky=True))
    for scope, chosen in {"one asset": slices[:1], "three assets": slices, "three assets, MSE": squares}.items():
        ranking = rank(chosen, benchmark=0)
        if ranking.is_tested:
            yield f"Interval misses, {scope}", abs(ranking.log_ratios[1]) > ranking.margins[1]
            yield f"Any `better` or `worse`, {scope}", (ranking.beats[0] | ranking.beats[:, 0]).any()
            yield f"Any `separated_from_best`, {scope}", ranking.separated_from_best.any()


def sizes(n: int, draws: int, horizon: int, window: int) -> dict[str, float]:
    """Shares of the draws in which the test is defined. Tests that resample are slow, and get half of the draws."""
    random, rejected = np.random.default_rng([horizon, window]), defaultdict(list)
    for draw in range(draws):
        tests = [direction_rejections, quantile_rejections, *[horizon_rejections] * (draw % 2)]
        others = (test(random, n, horizon, window) for test in tests)
        for name, p_value in chain(slice_rejections(random, n, horizon, window, with_sets=draw % 2 == 0), *others):
            rejected[name] += [p_value < LEVEL] if np.isfinite(p_value) else []
        for name, wrong in ranking_errors(random, n, horizon, window):
            rejected[name].append(wrong)
    return {name: float(np.mean(found)) for name, found in rejected.items() if found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=1275)
    parser.add_argument("--draws", type=int, default=3000)
    given = parser.parse_args()
    table = pd.DataFrame(
        {f"h = {h}" + ", overlap" * (window > 1): sizes(given.targets, given.draws, h, window) for h, window in CASES}
    )
    print(f"| Test | {' | '.join(table)} |\n|---|{'---|' * len(CASES)}")
    for name, row in table.sort_index().iterrows():
        cells = [f"{size:.1%}" if LOWEST <= round(size, 3) <= HIGHEST else f"**{size:.1%}**" for size in row]
        print(f"| {name} | {' | '.join(cells).replace('**nan%**', '')} |")


if __name__ == "__main__":
    main()
